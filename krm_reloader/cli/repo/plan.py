"""Run `repo plan`, and print the plan."""

from krm_reloader.cli.plan_output import FailOn, Form, print_plan
from krm_reloader.cli.repo.invocation import Invocation
from krm_reloader.repo.plan.planning import plan_repository


def run_plan(invocation: Invocation, base: str, form: Form, fail_on: FailOn | None) -> int:
    """Plan from the merge base with `base`."""
    with invocation.open(previews_charts=True) as repository:
        whole, failed = plan_repository(repository, base)
        results = invocation.shorten(whole.results)
        # A table shares the screen with the warnings, so it need not repeat them as notes.
        is_shared = form is Form.table and not invocation.options.quiet
        stale = (result for result in results if is_shared and result.code == "stamps-stale")
        said = tuple(f"{result.message}.".lower() for result in stale)
        notes = [note for note in whole.notes if not note.lower().endswith(said)]
        code = print_plan(
            whole._replace(results=results, notes=notes), form, fail_on, invocation.options
        )
        return invocation.report_failures(repository, failed) or code
