"""Print the plan of `plan` or `repo plan`, and choose the exit code."""

from enum import StrEnum
from typing import TYPE_CHECKING

from krm_reloader.cli.console import FINDING, emit
from krm_reloader.cli.context import console_for
from krm_reloader.cli.flags import Options

if TYPE_CHECKING:
    from krm_reloader.plan.change import Plan

Form = StrEnum("Form", ["table", "json", "markdown"])
FailOn = StrEnum("FailOn", ["refused", "restart"])


def print_plan(planned: "Plan", form: Form, fail_on: FailOn | None, options: Options) -> int:
    """Report a plan's warnings, print it, and return the exit code."""
    from krm_reloader.cli.screen import screen
    from krm_reloader.plan.output import json_report, markdown, table

    changes = planned.changes
    console_for(options).report(list(planned.results))
    if form is Form.json:
        emit(json_report.format_json(planned))
    elif form is Form.markdown:
        emit(markdown.format_markdown(planned))
    else:
        emit(table.format_table(planned, screen()))
    is_refused = any(change.action == "refused" for change in changes)
    restarts = any(change.restarts != "no" and not change.is_ignored for change in changes)
    return FINDING if (fail_on and is_refused) or (fail_on is FailOn.restart and restarts) else 0
