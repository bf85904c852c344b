"""Run `repo plan`, and print the plan."""

from krm_reloader.cli.plan import FailOn, Form, print_plan
from krm_reloader.cli.repo.invocation import Invocation
from krm_reloader.repo.plan.planning import plan_repository


def run_plan(invocation: Invocation, base: str, form: Form, fail_on: FailOn | None) -> int:
    """Plan from the merge base with `base`."""
    with invocation.open(previews_charts=True) as repository:
        whole, failed = plan_repository(repository, base)
        results = invocation.shorten(whole.results)
        code = print_plan(whole._replace(results=results), form, fail_on, invocation.options)
        return invocation.report_failures(repository, failed) or code
