"""The steps of action.yml. The main one runs `repo check` and `repo plan`, and reports."""

import json
import os
import subprocess
import sys

from cache import choose_cache
from comment import keep_comment
from commit import NotCommitted, commit_stamps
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
    if check.returncode != FINDING:
        return report_plan(event, check, CHECK_FAILED if check.returncode else "")
    if os.environ["COMMIT_STAMPS"] != "true":
        return report_plan(event, check, STALE)
    try:
        with commit_stamps(event) as (commit, new_check):
            return report_plan(
                event, new_check, f"The stamps were stale, and are now committed as {commit}."
            )
    except NotCommitted as reason:
        return report_plan(event, check, f"{STALE} They were not committed: {reason}.")


def report_plan(event: Event, check: Run, note: str) -> int:
    """Plan, publish the plan with a note on the check, and return the step's exit code."""
    flags = [f"--fail-on={os.environ['FAIL_ON']}"] if os.environ["FAIL_ON"] else []
    plan = run_repo("plan", f"--base={event.base}", "--format=markdown", *flags)
    notes, messages = [note], collect_messages([check, plan])
    if plan.returncode not in (0, FINDING):
        notes.append(PLAN_INCOMPLETE if plan.stdout else PLAN_FAILED)
    code = check.returncode or plan.returncode
    may_post = bool(os.environ["ALWAYS_COMMENT"] != "false" or code or messages)
    publish(event, build_report(notes, messages, plan.stdout), may_post or needs_review(event))
    return code


def needs_review(event: Event) -> bool:
    """Say whether the plan has a restart, a refusal, a caution, or a note such as an unseen app."""
    plan = run_repo("plan", f"--base={event.base}", "--format=json", "--fail-on=restart")
    if plan.returncode:
        return True
    report = json.loads(plan.stdout)
    return bool(report.get("notes") or report.get("unseen")) or any(
        change["restarts"] != "no" or change.get("caution") for change in report["changes"]
    )


def publish(event: Event, text: str, may_post: bool = True) -> None:
    """Write the job's summary and the comment. An earlier comment is always brought up to date."""
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        summary.write(text)
    if event.pull and (name := os.environ["COMMENT"]):
        try:
            keep_comment(event.pull["number"], name, text, may_post=may_post)
        except (OSError, subprocess.CalledProcessError):
            print(f"::warning::{NO_COMMENT}")


if __name__ == "__main__":
    if sys.argv[1:] == ["cache"]:
        choose_cache()
    else:
        sys.exit(main())
