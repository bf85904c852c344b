"""Decide which workloads the baseline spares, and which entries it has afterwards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from krm_reloader.manifests.resource import Place
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.locations.chart_values.location import InChartValues
from krm_reloader.repo.locations.stamps_file import path_beside
from krm_reloader.repo.repository import BaselineMode, Repository
from krm_reloader.repo.stamps.baseline import restart_stamp
from krm_reloader.repo.stamps.baseline.digests import (
    digest_stamps,
    list_changed_sources,
    list_waiting_rotations,
    make_entry,
)
from krm_reloader.repo.stamps.baseline.file import Entry, read_earlier_entries, read_entries
from krm_reloader.repo.stamps.baseline.matching import Matcher
from krm_reloader.repo.stamps.kept import Deployed, Kept, View
from krm_reloader.repo.stamps.releases import regains_items
from krm_reloader.stamping.hashes import sha256_hex

# Returns the workloads with the stamps that would reach them, in groups. The stamps of a group are
# committed in one place, so they are written together or not at all.
TryOut = Callable[[list[Deployed]], list[list[Deployed]]]


class Baseline(NamedTuple):
    """`entries` are what the file must hold. `recorded` are the workloads that this run spares."""

    entries: Sequence[Entry] = ()
    recorded: Sequence[Deployed] = ()


class _State(NamedTuple):
    """One workload. `now` describes it, and `stored` are its own entries in the file."""

    now: Entry
    stored: list[Entry]
    # The entry that still counts, which may be inherited from another cluster.
    valid: Entry | None
    # The `committed` digests of entries whose config has changed since.
    outdated: set[str]


def apply_baseline(
    repository: Repository,
    clusters: Sequence[Cluster],
    deployed: list[Deployed],
    view: View,
    try_out: TryOut,
) -> tuple[list[Deployed], Baseline]:
    """Mark the workloads that are spared, and give a restart stamp to those that need it."""
    checkout, mode = repository.checkout, repository.request.baseline
    stored, earlier = read_entries(checkout), read_earlier_entries(checkout)
    deployed = list(map(restart_stamp.keep_restart_stamp, deployed))
    _check_kept_stamps_are_readable(repository, deployed, stored)
    if not (stored or earlier or mode is BaselineMode.TAKE):
        return deployed, Baseline()
    current = {_key(user): make_entry(user, user.cluster.name) for user in deployed}
    seen = (
        current.values(),
        [c.name for c in clusters],
        checkout,
        bool(repository.request.entries),
    )
    matcher = Matcher(stored, *seen)
    judge = _Judge(current, matcher, Matcher(earlier, *seen), view, mode)
    users = {_key(user): user for user in deployed}
    groups = _keep_lost_locations(try_out(deployed), users)
    if forced := {k: user for group in groups for k, user in judge.force_restart(group, users)}:
        users |= forced
        # In a chart's values, the new stamp may reach more workloads.
        groups = _keep_lost_locations(try_out(list(users.values())), users)
    entries, recorded = list(_keep_unseen(stored, current, matcher, clusters, view)), []
    for group in groups:
        states = judge.read_states(group)
        is_spared = judge.is_spared(group, states, users)
        is_held = any(user.kept not in (None, Kept.LEFT_ALONE) for user in group)
        for user, state in zip(group, states, strict=True):
            if is_spared and _is_in_scope(user):
                users[_key(user)] = _spare(users[_key(user)])
                sources = (state.valid or state.now).sources
                cluster = matcher.name_cluster(state.now.cluster)
                entries.append(state.now._replace(cluster=cluster, sources=sources))
                recorded += [] if state.valid else [users[_key(user)]]
            elif is_held or not _is_in_scope(user):
                cluster = matcher.name_cluster(state.now.cluster)
                entries += [entry._replace(cluster=cluster) for entry in state.stored]
    return list(users.values()), Baseline(entries, recorded)


@dataclass
class _Judge:
    """Compares the workloads with their entries, one group at a time.

    The `earlier` entries spare nothing. They show a change that comes with the loss of its entry.
    """

    current: dict[Place | None, Entry]
    stored: Matcher
    earlier: Matcher
    view: View
    mode: BaselineMode

    def read_states(self, group: list[Deployed]) -> list[_State]:
        states = []
        described = [self.current[_key(user)] for user in group]
        for user, now in zip(group, described, strict=True):
            own = entries = self.stored.find(now)
            if self.stored.is_new(now.cluster):
                entries = [entry for other in described for entry in self.stored.find(other)]
            changed = {
                entry
                for entry in (*entries, *self.earlier.find(now))
                if list_changed_sources(entry, now, user, is_partial=self.view.is_partial)
            }
            valid = (e for e in entries if e not in changed and e.committed == now.committed)
            states.append(_State(now, own, next(valid, None), {e.committed for e in changed}))
        return states

    def force_restart(
        self, group: list[Deployed], users: dict[Place | None, Deployed]
    ) -> Iterator[tuple[Place | None, Deployed]]:
        """Yield a group with a new restart stamp, if its stamps alone would hide a change."""
        states = self.read_states(group)
        if any(
            _is_in_scope(user) and not state.valid and digest_stamps(user.stamps) in state.outdated
            for user, state in zip(group, states, strict=True)
        ):
            # `committed` covers the previous restart stamp, so no value comes twice.
            parts = sorted(f"{s.now.committed} {dict(s.now.sources)}" for s in states)
            value = sha256_hex("\n".join(parts).encode())
            for key in (_key(user) for user in group if not user.kept):
                yield key, restart_stamp.set_restart_stamp(users[key], value)

    def is_spared(
        self, group: list[Deployed], states: list[_State], users: dict[Place | None, Deployed]
    ) -> bool:
        """Say whether the stamps of a group stay as they are committed."""
        pairs = [(u, state) for u, state in zip(group, states, strict=True) if _is_in_scope(u)]
        has_entry = any(state.valid for _, state in pairs)
        if self.mode is BaselineMode.TAKE:
            return has_entry or any(
                _would_restart(u, users[_key(u)]) or regains_items(self.stored.checkout, u)
                for u, _ in pairs
            )
        return (
            self.mode is BaselineMode.KEEP
            and has_entry
            and all(s.valid or _is_current(users[_key(u)], s) for u, s in pairs)
        )


def _key(user: Deployed) -> Place | None:
    return user.workload.resource.place


def _keep_lost_locations(
    groups: list[list[Deployed]], users: dict[Place | None, Deployed]
) -> list[list[Deployed]]:
    """A chart's workload loses its stamps if no value file fits the new ones. That is a restart."""

    def keep(tried: Deployed) -> Deployed:
        location = users[_key(tried)].location
        is_lost = (
            tried.committed and tried.location.obstacle and isinstance(location, InChartValues)
        )
        return tried._replace(location=location, stamps=[]) if is_lost else tried

    return [list(map(keep, group)) for group in groups]


def _is_in_scope(user: Deployed) -> bool:
    return user.kept in (None, Kept.SHARED_WITH_UNSEEN) and not user.location.obstacle


def _would_restart(tried: Deployed, user: Deployed) -> bool:
    """Stamps that are kept now, for the sake of another app, would be written by a later run."""
    if list_waiting_rotations(user):
        return True
    if tried.kept:
        restart = restart_stamp.list_restart_stamps(user.committed)
        return {*user.workload.stamps, *restart} != {*user.committed}
    return {*tried.stamps} != {*tried.committed}


def _is_current(user: Deployed, state: _State) -> bool:
    return {*user.stamps} == {*user.committed} and state.now.committed not in state.outdated


def _spare(user: Deployed) -> Deployed:
    """Some operators copy the owner annotation to the pods, so that claim must wait too."""
    claim_restarts = user.workload.claimed and user.workload.kind.annotations_reach_pods
    owner = "" if claim_restarts else user.owner
    return user._replace(stamps=user.committed, kept=Kept.SPARED, owner=owner)


def _keep_unseen(
    stored: Sequence[Entry],
    current: dict[Place | None, Entry],
    matcher: Matcher,
    clusters: Sequence[Cluster],
    view: View,
) -> Iterator[Entry]:
    """Yield the entries of workloads that the run does not see, unless it knows they are gone."""
    matched = {entry for now in current.values() for entry in matcher.find(now)}
    is_whole: dict[tuple[str, str, bool], bool] = {}
    for cluster in clusters:
        name = matcher.former_names.get(cluster.name, cluster.name)
        for built in cluster.apps:
            app = built.app.plain_name if built.app.is_release else built.name
            key = (name, str.__str__(app), built.app.is_release)
            is_whole[key] = is_whole.get(key, True) and built.is_selected and not built.build.gap
    renamed = {old: matcher.name_cluster(new) for new, old in matcher.former_names.items()}
    sees_all = not view.is_partial and not view.has_named_apps
    for entry in (entry for entry in stored if entry not in matched):
        sees_app = is_whole.get((entry.cluster, entry.app, False), sees_all)
        if not is_whole.get((entry.cluster, entry.find_release(), True), sees_app):
            yield entry._replace(cluster=renamed.get(entry.cluster, entry.cluster))


def _check_kept_stamps_are_readable(
    repository: Repository, deployed: list[Deployed], stored: Sequence[Entry]
) -> None:
    """A damaged stamps file is usually written anew. That would lose the stamps that must stay."""
    checkout = repository.checkout
    stamped = {entry.workload for entry in stored if entry.committed}
    marked = checkout.find_files_containing(restart_stamp.RESTART_SOURCE.encode())
    for user in (user for user in deployed if not user.committed):
        resource = user.workload.resource
        is_spared = (resource.namespace, resource.kind, resource.name) in stamped
        if is_spared or path_beside(user.location.path) in marked:
            user.location.read(checkout)
