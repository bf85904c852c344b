"""The changes that cannot reach a spared workload until its stamps are written."""

from collections.abc import Iterator

from krm_reloader.repo.stamps.baseline.digests import list_waiting_rotations, list_waiting_variables
from krm_reloader.repo.stamps.kept import Deployed, Kept
from krm_reloader.stamping.dependencies import Dependency


def list_blocked_sources(user: Deployed) -> Iterator[tuple[Dependency, str]]:
    """Yield each source that can change with no commit and not restart the workload, and why."""
    if user.kept is not Kept.SPARED:
        return
    for dependency in user.workload.dependencies:
        if any(variable.is_outside_git for variable in list_waiting_variables(user, dependency)):
            yield (
                dependency,
                (
                    "the workload is in the baseline file, which defers its stamps, so a change "
                    "to a variable outside Git cannot restart it"
                ),
            )
    for dependency in list_waiting_rotations(user):
        yield (
            dependency,
            "the workload is in the baseline file, which defers its stamps, so rotating the "
            "Secret cannot restart it",
        )
