"""The steps of action.yml. The main one runs `repo check` and `repo plan`, and reports."""

import os
import subprocess
import sys

from cache import choose_cache
from comment import keep_comment
from event import Event, lacks_pull_request, read_event
from programs import FINDING, Run, run_repo
from report import build_report, collect_messages

WRONG_CHECKOUT = (
    "The checkout does not contain this pull request, so nothing was checked. Run on "
    "`pull_request` with the default ref, or give `actions/checkout` the pull request's "
    "`head.sha` as its `ref`, with `fetch-depth: 0`."
)
STALE = "**The stamps are stale.** Run `krm-reloader repo stamp`, and commit."
CHECK_FAILED = "**`krm-reloader repo check` failed.**"
PLAN_FAILED = "**`krm-reloader repo plan` failed**, so the restarts are not known."
PLAN_INCOMPLETE = "**`krm-reloader repo plan` failed**, so the plan below may miss restarts."
NO_COMMENT = (
    "The comment was not written: it needs gh and pull-requests: write, which a fork's token "
    "lacks. See the job's summary."
)


def main() -> int:
    """Return the exit code of the check, or else the exit code of the plan."""
    event = read_event()
    if lacks_pull_request(event):
        print(f"::error::{WRONG_CHECKOUT}")
        publish(event, WRONG_CHECKOUT)
        return 1
    check = Run([], 0, "", "") if os.environ["CHECK"] == "false" else run_repo("check")
    if not event.base:
        return check.returncode
    return report_plan(event, check)


def report_plan(event: Event, check: Run) -> int:
    """Plan, publish the plan with what the check found, and return the step's exit code."""
    flags = [f"--fail-on={os.environ['FAIL_ON']}"] if os.environ["FAIL_ON"] else []
    plan = run_repo("plan", f"--base={event.base}", "--format=markdown", *flags)
    notes = []
    if check.returncode:
        notes.append(STALE if check.returncode == FINDING else CHECK_FAILED)
    if plan.returncode not in (0, FINDING):
        notes.append(PLAN_INCOMPLETE if plan.stdout else PLAN_FAILED)
    publish(event, build_report(notes, collect_messages([check, plan]), plan.stdout))
    return check.returncode or plan.returncode


def publish(event: Event, text: str) -> None:
    """Write the job's summary, and the comment if the event has a pull request."""
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        summary.write(text)
    if event.pull and (name := os.environ["COMMENT"]):
        try:
            keep_comment(event.pull["number"], name, text)
        except (OSError, subprocess.CalledProcessError):
            print(f"::warning::{NO_COMMENT}")


if __name__ == "__main__":
    sys.exit(choose_cache() if sys.argv[1:] == ["cache"] else main())
