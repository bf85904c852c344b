"""Commit the refreshed stamps on the pull request's head, and push them to its branch."""

import base64
import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile

from event import Event
from programs import Run, is_ancestor, log, name_use, run_repo

AUTHOR = "github-actions[bot]"
EMAIL = "41898282+github-actions[bot]@users.noreply.github.com"
TRAILER = "Krm-Reloader-Stamps"
CONFLICT = "they conflict with the base branch. Update this branch"
PUSH_FAILED = "the push failed. The branch has moved, or the token lacks `contents: write`"


class NotCommitted(Exception):
    """The stamps were not pushed. The message says why, in Markdown."""


@contextmanager
def commit_stamps(event: Event) -> Iterator[tuple[str, Run]]:
    """Push the stamps, and yield the new commit and the check that it passed.

    Inside the block, the new commit is merged into the checkout, so that a plan includes it.
    Afterwards the checkout is as it was, for the job's later steps.
    """
    _require_own_branch(event)
    _require_clean_checkout()
    head, start = event.pull["head"], _run_git("rev-parse", "HEAD")
    branch = _run_git("branch", "--show-current")
    try:
        _run_git("checkout", "--detach", head["sha"])
        commit = _commit_on_head()
        _run_git("checkout", "--detach", start)
        _run_git("merge", "--no-edit", "--ff", commit, reason=CONFLICT)
        # Only stamps that make the check pass are pushed, so the next run has nothing to commit.
        if (check := run_repo("check")).returncode:
            raise NotCommitted("the check would still fail after a merge. Update this branch")
        _push(commit, head["ref"], head["sha"])
        yield commit, check
    finally:
        _run_git("checkout", "--force", branch or start, "--")


def _require_own_branch(event: Event) -> None:
    """Refuse an event or a branch that the action must not push to."""
    pull = event.pull
    if event.name not in ("pull_request", "pull_request_target") or pull["state"] != "open":
        raise NotCommitted("the workflow was not started by an open pull request")
    # The repository is null if the fork was deleted.
    if (pull["head"]["repo"] or {}).get("full_name") != os.environ["GITHUB_REPOSITORY"]:
        raise NotCommitted("the branch is in a fork")
    if pull["head"]["ref"] == pull["base"]["repo"]["default_branch"]:
        raise NotCommitted("the branch is the default branch")
    if not is_ancestor(pull["head"]["sha"], "HEAD"):
        raise NotCommitted("the checkout lacks the branch's history. Set `fetch-depth: 0`")


def _require_clean_checkout() -> None:
    if _run_git("status", "--porcelain", "--untracked-files=no"):
        raise NotCommitted("a tracked file or a submodule differs from the branch's last commit")


def _commit_on_head() -> str:
    """Run `repo stamp`, and commit only the files that it wrote or removed."""
    _require_clean_checkout()
    # Two uses of the action may each add a commit, but neither adds a second one in a row.
    use = name_use()
    form = f"--format=%(trailers:key={TRAILER},valueonly,separator=%x2C)."
    trailers = _run_git("log", "--first-parent", "--max-count=100", form).split("\n")
    if f"{use}." in takewhile(lambda trailer: trailer != ".", trailers):
        raise NotCommitted("the branch already ends with a commit of stamps")
    untracked = _list_untracked()
    stamp = run_repo("stamp")
    created = "".join(f"{path}\0" for path in _list_untracked() - untracked)
    _run_git("add", "--update", "--", ":/")
    _run_git("update-index", "--add", "-z", "--stdin", stdin=created)
    if stamp.returncode:
        raise NotCommitted("`repo stamp` failed on the branch. See the job's log")
    if not _run_git("diff", "--cached", "--name-only"):
        raise NotCommitted("they are stale only after a merge. Update this branch")
    # Without the words in brackets, Dependabot would stop rebasing its branch.
    message = f"Refresh the krm-reloader stamps\n\n[dependabot skip]\n\n{TRAILER}: {use}\n"
    _run_git("commit", "--file=-", stdin=message)
    return _run_git("rev-parse", "HEAD")


def _list_untracked() -> set[str]:
    listing = _run_git("ls-files", "-z", "--others", "--exclude-standard", "--", ":/")
    return set(listing.split("\0")[:-1])


def _push(commit: str, branch: str, parent: str) -> None:
    server, ref = os.environ["GITHUB_SERVER_URL"], f"refs/heads/{branch}"
    login = base64.b64encode(f"x-access-token:{os.environ['GH_TOKEN']}".encode()).decode()
    # The empty value drops the job's token, which actions/checkout may have stored.
    headers = {
        "GIT_CONFIG_COUNT": "2",
        "GIT_CONFIG_KEY_0": f"http.{server}/.extraheader",
        "GIT_CONFIG_VALUE_0": "",
        "GIT_CONFIG_KEY_1": f"http.{server}/.extraheader",
        "GIT_CONFIG_VALUE_1": f"Authorization: Basic {login}",
        "GIT_TERMINAL_PROMPT": "0",
    }
    url = f"{server}/{os.environ['GITHUB_REPOSITORY']}.git"
    # The lease also stops a push that would bring back a deleted branch or a dropped commit.
    lease = f"--force-with-lease={ref}:{parent}"
    _run_git("push", lease, url, f"{commit}:{ref}", variables=headers, reason=PUSH_FAILED)


def _run_git(
    *arguments: str, stdin: str = "", variables: Mapping[str, str] = {}, reason: str = ""
) -> str:
    """Return Git's output. If Git fails, raise NotCommitted with `reason`."""
    settings = [f"user.name={AUTHOR}", f"user.email={EMAIL}", f"core.hooksPath={os.devnull}"]
    done = subprocess.run(
        ["git", *(word for setting in settings for word in ("-c", setting)), *arguments],
        input=os.fsencode(stdin),
        capture_output=True,
        env={**os.environ, **variables},
    )
    if done.returncode:
        log((done.stderr + done.stdout).decode(errors="replace"))
        raise NotCommitted(reason or f"`git {arguments[0]}` failed. See the job's log")
    return os.fsdecode(done.stdout).removesuffix("\n")
