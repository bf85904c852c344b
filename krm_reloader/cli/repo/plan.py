"""Run `repo plan`, and print the plan."""

import os

from krm_reloader.cli.plan_output import FailOn, Form, print_plan
from krm_reloader.cli.repo.invocation import Invocation
from krm_reloader.repo.plan.planning import plan_repository


def run_plan(invocation: Invocation, base: str, form: Form, fail_on: FailOn | None) -> int:
    """Plan from the merge base with `base`."""
    # On a terminal, the warnings stand right above the table.
    shows_warnings = form is Form.table and not invocation.options.quiet and os.isatty(1)
    with invocation.open(previews_charts=True) as repository:
        whole, failed = plan_repository(repository, base, notes_stale_files=not shows_warnings)
        results = invocation.shorten(whole.results)
        code = print_plan(whole._replace(results=results), form, fail_on, invocation.options)
        return invocation.report_failures(repository, failed) or code
