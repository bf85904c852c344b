"""What a plan says about the workloads that enter or leave the baseline."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.change import Change
from krm_reloader.plan.reasons import Reason, Why
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.stamps.baseline.file import Entry, read_entries
from krm_reloader.repo.stamps.baseline.restart_stamp import RESTART_NAMES
from krm_reloader.repo.stamps.choose import Choice
from krm_reloader.repo.stamps.kept import Kept
from krm_reloader.reports.terminal import counted
from krm_reloader.results import ObjectRef, ReloaderError


class BaselineChange(NamedTuple):
    """The entries of the base and of the work tree, and each spared workload with its cluster."""

    old: set[Entry]
    new: set[Entry]
    spared: set[tuple[str, ObjectRef]]

    def is_spared(self, cluster: str, workload: Resource) -> bool:
        """Say whether the work tree's baseline spares a workload."""
        return (cluster, workload.ref) in self.spared

    def explain_restarts(self, cluster: str, changes: list[Change]) -> Iterator[Change]:
        """Say of each workload that loses its entry why it gets new stamps."""
        before, after = (
            {e.workload for e in side if e.cluster == cluster} for side in (self.old, self.new)
        )
        for change in changes:
            is_leaving = (change.namespace, change.kind, change.name) in before - after
            if is_leaving and change.restarts != "no":
                others = [r for r in change.reasons if not _is_restart_stamp(r)]
                why = Why.LEAVES_BASELINE if others == change.reasons else Why.RESTART_STAMP
                change = change._replace(reasons=[*others, why()])
            yield change

    def list_notes(self) -> list[str]:
        """Count the workloads that this change spares."""
        added = {(e.cluster, e.workload) for e in self.new - self.old}
        spared = counted(len(added), "workload")
        note = f"The baseline file now records the config of {spared}. Recording restarts no pods."
        return [note] if added else []


def _is_restart_stamp(reason: Reason) -> bool:
    return reason.kind is Why.UNKNOWN_STAMP and dict(reason.fields)["name"] in RESTART_NAMES


def compare_baselines(base: Checkout, work_tree: Checkout, choice: Choice) -> BaselineChange:
    """Read the baseline of both versions."""
    old = []
    # The change may be the one that repairs the file.
    with suppress(ReloaderError):
        old = read_entries(base)
    users = (user for user in choice.deployed if user.kept is Kept.SPARED)
    spared = {(user.cluster.name, user.workload.resource.ref) for user in users}
    return BaselineChange(set(old), set(read_entries(work_tree)), spared)
