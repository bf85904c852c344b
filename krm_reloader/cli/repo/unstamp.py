"""Run `repo unstamp`, and list the files and the restarts."""

from collections import Counter

from krm_reloader.cli.console import UsageError
from krm_reloader.cli.repo.invocation import Invocation
from krm_reloader.repo.adopt.unstamp import unstamp_repository
from krm_reloader.reports.terminal import counted
from krm_reloader.results import printable


def run_unstamp(invocation: Invocation) -> int:
    """Take all that we added out of the repository."""
    if invocation.repo_options.apps or "namespaces" in invocation.options.settings:
        raise UsageError(
            "repo unstamp always works on the whole repository; remove --apps and --namespaces"
        )
    with invocation.open() as repository:
        choice, edits, restarted = unstamp_repository(repository)
    lines = [f"{edit.path}: {'removed' if edit.new is None else 'updated'}" for edit in edits]
    unseen = Counter(
        "HelmRelease" if b.app.is_release else "app" for b in choice.apps if b.build.gap
    )
    if not edits:
        lines.append("There is nothing to remove.")
    elif restarted:
        lines.append(f"Committing this restarts {counted(len(restarted), 'workload')}:")
        lines += [f"  {user.workload.resource.ref} of {user.app_label}" for user in restarted]
    elif not unseen:
        lines.append("Committing this restarts no workload.")
    if edits and unseen:
        counts = " and ".join(counted(count, noun) for noun, count in unseen.items())
        lines.append(
            f"krm-reloader cannot render {counts}. If any of their workloads had stamps, "
            "committing this also restarts those workloads."
        )
    invocation.say("".join(f"{printable(line)}\n" for line in lines))
    return 0
