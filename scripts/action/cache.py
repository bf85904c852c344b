"""A step of action.yml: choose the cache's folder and key, and whether this run may save it."""

import os
import subprocess

from programs import name_use

BRANCH_EVENTS = ("push", "schedule", "workflow_dispatch")


def may_save() -> bool:
    """Say whether saving is safe: nothing from a pull request may reach a branch's cache.

    GitHub saves a cache in the scope of the run's ref. For pull_request_target, workflow_run and
    issue_comment, that ref is the default branch, even if the job checks out a pull request.
    """
    event = os.environ["GITHUB_EVENT_NAME"]
    if event == "pull_request":
        return os.environ["GITHUB_REF"].startswith("refs/pull/")
    head = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True).stdout
    return event in BRANCH_EVENTS and head.strip() == os.environ["GITHUB_SHA"]


def choose_cache() -> None:
    """Write the step's outputs."""
    # A self-hosted runner keeps the user's cache folder between jobs, but empties RUNNER_TEMP.
    default = os.path.join(os.environ["RUNNER_TEMP"], "krm-reloader-cache")
    folder = os.path.abspath(os.environ.get("KRM_RELOADER_CACHE") or default)
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as output:
        print(f"folder={folder}", file=output)
        print(f"prefix=krm-reloader-{name_use()}-", file=output)
        print(f"save={str(may_save()).lower()}", file=output)
