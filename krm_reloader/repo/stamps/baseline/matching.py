"""Find the entries of each workload, also in a cluster that is renamed or new."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from krm_reloader.repo.checkout.copies import Checkout, is_within
from krm_reloader.repo.stamps.baseline.file import Entry


@dataclass
class Matcher:
    """Matches stored `entries` with `current`, which describes each workload as it is now.

    `clusters` are those that the run sees. With `has_entry_paths`, an ENTRY may hide others.
    """

    entries: Sequence[Entry]
    current: Collection[Entry]
    clusters: Collection[str]
    checkout: Checkout
    has_entry_paths: bool

    def find(self, now: Entry) -> list[Entry]:
        """Return a workload's entries. There can be several after a merge."""
        cluster = self.former_names.get(now.cluster, now.cluster)
        return self._by_workload.get((cluster, *now.workload), [])

    def is_new(self, cluster: str) -> bool:
        """Say whether a cluster has no entry at all."""
        return cluster not in self._by_cluster and cluster not in self.former_names

    def name_cluster(self, cluster: str) -> str:
        """Return the name to store. A run with an ENTRY keeps the name that other runs use."""
        former = self.former_names.get(cluster, cluster)
        return former if self.has_entry_paths and self._is_path(former) else cluster

    @cached_property
    def former_names(self) -> dict[str, str]:
        """For each renamed cluster, the stored cluster that has most of its apps and config."""
        current = _group_by_cluster(self.current)
        likeness = {
            (new, old): _compare_clusters(self._by_cluster[old], current[new])
            for new in sorted(current.keys() - self._by_cluster.keys())
            for old in sorted(self._by_cluster.keys() - set(self.clusters))
            if self._may_be_renamed(old, new)
        }
        names: dict[str, str] = {}
        for new, old in sorted(likeness, key=likeness.__getitem__, reverse=True):
            if likeness[new, old] and new not in names and old not in names.values():
                names[new] = old
        return names

    def _may_be_renamed(self, old: str, new: str) -> bool:
        """An ENTRY names its cluster, and hides the clusters of other folders."""
        if not self.has_entry_paths or is_within(old, new) or is_within(new, old):
            return True
        return self._is_path(new) and not self._is_path(old)

    def _is_path(self, cluster: str) -> bool:
        return bool(self.checkout.list_under(cluster.partition(" via ")[0]))

    @cached_property
    def _by_cluster(self) -> dict[str, list[Entry]]:
        return _group_by_cluster(self.entries)

    @cached_property
    def _by_workload(self) -> dict[tuple[str, ...], list[Entry]]:
        found: dict[tuple[str, ...], list[Entry]] = {}
        for entry in self.entries:
            found.setdefault((entry.cluster, *entry.workload), []).append(entry)
        return found


def _group_by_cluster(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for entry in entries:
        found.setdefault(entry.cluster, []).append(entry)
    return found


def _compare_clusters(olds: list[Entry], news: list[Entry]) -> int:
    """Count the workloads that are in the same app, and twice those that are unchanged."""
    same_app = {(e.app, e.workload) for e in olds} & {(e.app, e.workload) for e in news}
    return len(same_app) + len({e[1:] for e in olds} & {e[1:] for e in news})
