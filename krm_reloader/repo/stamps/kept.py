"""Decide for each stamp whether it is written or kept. Only the baseline keeps more after this.

A run keeps the committed stamps of what it cannot see, and of what it was told to leave alone.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.locations.location import StampLocation
from krm_reloader.repo.locations.object_edits import StampEdit
from krm_reloader.results import ReloaderError
from krm_reloader.stamping.carried import VARIABLES
from krm_reloader.stamping.decide import LEFT_ALONE
from krm_reloader.stamping.scope import OWNER
from krm_reloader.stamping.stamps import Stamp, stamp_names
from krm_reloader.stamping.workloads import Workload

# Returns a workload with the stamps that it has now, given its cluster and its location.
ReadCommitted = Callable[[Cluster, Resource, StampLocation], Resource]


class Kept(Enum):
    """Why all of a workload's stamps stay as they are committed."""

    # The settings leave the workload alone, or it has another owner.
    LEFT_ALONE = auto()
    # `--apps` does not match its app.
    NOT_SELECTED = auto()
    # An unseen app may build the same kustomization, so the stamps may hold its hashes too.
    SHARED_WITH_UNSEEN = auto()
    # The baseline says that its pods already have this config. `baseline/sparing.py` sets this.
    SPARED = auto()


class Deployed(NamedTuple):
    """A workload in one cluster, with the stamps that the run chose for it.

    `workload.stamps` are those that the rules give. `owner` is the claim that goes with the stamps.
    """

    cluster: Cluster
    workload: Workload
    location: StampLocation
    committed: list[Stamp]
    stamps: list[Stamp]
    owner: str
    kept: Kept | None

    @property
    def built(self) -> BuiltApp:
        """The app that deploys the workload."""
        return self.cluster.origins[self.workload.resource.place].built

    @property
    def app_label(self) -> str:
        """The name of that app in a report."""
        return self.cluster.name_app_of(self.workload.resource)

    def fill_in(self, stamps: list[Stamp]) -> list[Stamp]:
        """Return committed stamps as Flux applies them, with the carried variables filled in."""
        fill_in = self.cluster.outcome.catalog.provenance.find(self.workload.resource).fill_in
        return [
            stamp._replace(value=fill_in(stamp.value))
            if fill_in and stamp.name == VARIABLES
            else stamp
            for stamp in stamps
        ]

    def make_edit(self, stamps: list[Stamp]) -> StampEdit:
        """Return the edit that gives any version of the workload exactly these stamps."""
        return StampEdit(self.workload, stamps, self.owner)


class View(NamedTuple):
    """How much of the repository a run sees.

    `is_partial` says that some app is unseen, or may lie beyond the entries. `hidden` are the
    kustomizations and releases that an unseen app may build, each with the name of that app.
    `has_named_apps` says that `--apps` asks for the stamps of some apps, hidden or not.
    """

    is_partial: bool
    hidden: Mapping[Hashable, str]
    has_named_apps: bool

    def shares_with_unseen(self, location: StampLocation, committed: list[Stamp]) -> bool:
        """Say whether the stamps of a location may hold the hashes of an unseen app too."""
        if location.holder != location.path and location.holder in self.hidden:
            return True
        return bool(committed) and location.path in self.hidden and not self.has_named_apps


class _Committed(NamedTuple):
    location: StampLocation
    stamps: list[Stamp]
    # A claim that the build does not show, since it is committed along with the stamps.
    owner: str


def choose_written_or_kept(
    cluster: Cluster, view: View, read: ReadCommitted
) -> tuple[Cluster, list[Deployed]]:
    """Return each workload with its stamps, and the cluster that those workloads belong to."""
    committed = {w.resource.place: _read(cluster, w, read) for w in cluster.outcome.workloads}
    # The pipeline keeps the hash of a missing source, and honours an owner, if it is shown them.
    shown = {}
    for workload in cluster.outcome.workloads:
        _, stamps, owner = committed[workload.resource.place]
        lost = {stamp.name for stamp in stamps} - {stamp.name for stamp in workload.stamps}
        if owner or (view.is_partial and lost):
            stamps = stamps if view.is_partial else workload.present
            edit = StampEdit(workload, stamps, owner)
            shown[workload.resource.place] = edit.apply(workload.resource)
    cluster = replace(cluster, replaced=shown) if shown else cluster
    deployed = []
    for workload in cluster.outcome.workloads:
        location, present, owner = committed[workload.resource.place]
        stamps = [
            *workload.stamps,
            *(keep_optional_stamps(workload, present) if view.is_partial else ()),
        ]
        kept = _find_reason(cluster, workload, view.shares_with_unseen(location, present))
        owner = cluster.settings.id if workload.claimed and not kept else owner
        chosen = present if kept else stamps
        deployed.append(Deployed(cluster, workload, location, present, chosen, owner, kept))
    return cluster, deployed


def _find_reason(cluster: Cluster, workload: Workload, is_shared: bool) -> Kept | None:
    if workload.skip_code == LEFT_ALONE:
        return Kept.LEFT_ALONE
    if not cluster.is_selected(workload.resource):
        return Kept.NOT_SELECTED
    return Kept.SHARED_WITH_UNSEEN if is_shared else None


def _read(cluster: Cluster, workload: Workload, read: ReadCommitted) -> _Committed:
    resource = workload.resource
    location = cluster.locate(resource)
    try:
        version = read(cluster, resource, location)
    except ReloaderError:
        # After a merge conflict the old content is needed only for stamps that must be kept.
        if _find_reason(cluster, workload, is_shared=False):
            raise
        version = location.resource
    stamps = workload.read_stamps(version)
    return _Committed(
        location, stamps, "" if resource.annotation(OWNER) else version.annotation(OWNER)
    )


def keep_optional_stamps(workload: Workload, committed: list[Stamp]) -> Iterator[Stamp]:
    """Yield the stamps of optional sources that are missing, and may be in an unseen app."""
    missing = (d for d in workload.dependencies if d.state == "missing" and d.is_optional)
    names = {name for d in missing for name in stamp_names(d.kind, d.name)}
    names -= {stamp.name for stamp in workload.stamps}
    return (stamp for stamp in committed if stamp.name in names)
