"""Run `repo stamp` or `repo check`, and list the files."""

import shlex
from collections import Counter
from pathlib import Path

from krm_reloader.cli.console import FINDING, UsageError, emit
from krm_reloader.cli.repo.invocation import Invocation
from krm_reloader.repo.checkout import git
from krm_reloader.repo.locations import stamps_file
from krm_reloader.repo.locations.location import FileEdit
from krm_reloader.repo.repository import BaselineMode, Repository
from krm_reloader.repo.stamps.baseline import file as baseline_file
from krm_reloader.repo.stamps.choose import Choice
from krm_reloader.repo.stamps.kept import Kept
from krm_reloader.repo.stamps.run import stamp_repository
from krm_reloader.reports import unchecked
from krm_reloader.reports.terminal import counted
from krm_reloader.results import printable

_MOST_SUBJECTS = 4
_KEPT = {
    Kept.LEFT_ALONE: "that your settings exclude",
    Kept.SHARED_WITH_UNSEEN: (
        "whose files may also be used by an app that krm-reloader cannot render"
    ),
}


def choose_mode(*, no_restart: bool, drop_baseline: bool) -> BaselineMode:
    """Return what the flags of `repo stamp` ask of the baseline."""
    if no_restart and drop_baseline:
        raise UsageError("--no-restart and --drop-baseline cannot be used together; pass only one")
    if no_restart:
        return BaselineMode.TAKE
    return BaselineMode.DROP if drop_baseline else BaselineMode.KEEP


def run_stamp(
    invocation: Invocation,
    mode: BaselineMode,
    *,
    require_added: bool,
    is_check: bool,
) -> int:
    """Write the stamps, or with `is_check` say which files are stale."""
    with invocation.open(baseline=mode) as repository:
        choice, edits, results, errors = stamp_repository(repository, is_dry_run=is_check)
        invocation.report(repository, [*choice.results, *results, *choice.unchecked_warnings])
        if edits and is_check:
            lines = [_describe(edit, "missing", "stale", "not needed") for edit in edits]
            emit(f"{''.join(lines)}\nTo fix it, run: {invocation.spell_command('stamp')}\n")
            return invocation.report_failures(repository, choice.apps, errors) or FINDING
        lines = [_describe(edit, "created", "updated", "removed") for edit in edits]
        for user in choice.baseline.recorded:
            spared = f"Recorded in the baseline: {user.workload.resource.ref} of {user.app_label}"
            lines.append(f"{printable(spared)}\n")
        invocation.say("".join(lines) + _summarize(repository, choice))
        code = invocation.report_failures(repository, choice.apps, errors)
        return code or (_check_added(repository) if require_added else 0)


def _summarize(repository: Repository, choice: Choice) -> str:
    apps = [b for b in choice.apps if not (b.app.is_bootstrap or b.app.is_release)]
    found = f"Found {counted(len(apps), 'app')} in {counted(len(choice.clusters), 'cluster')}"
    if repository.request.apps:
        found += f", of which --apps matches {sum(built.is_selected for built in apps)}"
    if left_out := sum(result.severity == "info" for result in repository.results):
        found += f", and skipped {left_out} more that no parent app applies (--verbose lists them)"
    checked = unchecked.summary(choice.checked_count, choice.unseen, kept=choice.kept_count)
    reasons = Counter(user.kept for user in choice.deployed if user.committed)
    for reason, words in _KEPT.items():
        if reasons[reason]:
            checked += (
                f"Not checked or updated: the stamps of {counted(reasons[reason], 'workload')} "
                f"{words}\n"
            )
    if spared := sum(user.kept is Kept.SPARED for user in choice.deployed):
        checked += (
            f"In the baseline: {counted(spared, 'workload')} (no new stamps until the config "
            "changes)\n"
        )
    return f"{found}.\n{checked}"


def _check_added(repository: Repository) -> int:
    """A commit of a kustomization without the stamps file that it lists would not build."""
    untracked = git.list_untracked(repository.top)
    paths = [p for p in untracked if Path(p).name == stamps_file.NAME or p == baseline_file.NAME]
    if paths:
        command = printable(shlex.join(["git", "add", "--", *paths]))
        emit(
            "\nSome stamps files are not added to Git. At the top of the checkout, run: "
            f"{command}\n"
        )
    return FINDING if paths else 0


def _describe(edit: FileEdit, created: str, updated: str, removed: str) -> str:
    word = created if edit.old is None else removed if edit.new is None else updated
    subjects = edit.subjects[:_MOST_SUBJECTS]
    if more := len(edit.subjects) - len(subjects):
        subjects.append(f"{more} more")
    detail = f" ({', '.join(subjects)})" if subjects else ""
    return printable(f"{edit.path}: {word}{detail}") + "\n"
