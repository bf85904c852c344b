"""Choose, for each object in the checkout, the stamps that are committed for it."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from krm_reloader.manifests.resource import Place
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.apps.warnings import collect_warnings
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations import stamps_file
from krm_reloader.repo.locations.chart_values.location import InChartValues
from krm_reloader.repo.locations.location import StampLocation, refuse_stamps
from krm_reloader.repo.locations.object_edits import StampEdit
from krm_reloader.repo.repository import BaselineMode, Repository
from krm_reloader.repo.rotation import may_hold_patches
from krm_reloader.repo.stamps.baseline.restart_stamp import list_restart_stamps
from krm_reloader.repo.stamps.baseline.sparing import Baseline, apply_baseline
from krm_reloader.repo.stamps.chart_values.choice import ValuesChooser
from krm_reloader.repo.stamps.hidden import find_hidden_files
from krm_reloader.repo.stamps.kept import (
    Deployed,
    Kept,
    ReadCommitted,
    View,
    choose_written_or_kept,
    keep_optional_stamps,
)
from krm_reloader.repo.stamps.releases import find_unseen_releases, warn_old_entries
from krm_reloader.reports import unchecked
from krm_reloader.results import ObjectRef, Result
from krm_reloader.stamping.carried import VARIABLES, join_annotations
from krm_reloader.stamping.checks.unseen import HOMELESS, Unseen
from krm_reloader.stamping.editions import RULE_EDITIONS
from krm_reloader.stamping.hashes import combined_hash
from krm_reloader.stamping.stamps import Stamp, stamp_names
from krm_reloader.yamltext.nodes import Route

if TYPE_CHECKING:
    from krm_reloader.repo.locations.chart_values.places import ValuesPlace
    from krm_reloader.repo.locations.chart_values.text import ValuesStamps
    from krm_reloader.repo.rotation.wiring import Wiring

_NO_ACTION = "no action is needed, because each new Job of a CronJob reads the current config"


class Placement(NamedTuple):
    """The stamps for one object in the checkout, and the workloads that apps build from it."""

    location: StampLocation
    edit: StampEdit
    users: list[Deployed]
    # The workloads that other apps build from the same object, and that want no stamp.
    stampless: list[Deployed]


class Choice(NamedTuple):
    """The stamps of a whole repository."""

    clusters: Sequence[Cluster]
    view: View
    deployed: list[Deployed]
    placements: list[Placement]
    # The kustomizations whose stamps files this run decides.
    kustomizations: set[str]
    # The workloads that need stamps which cannot be committed.
    uncommitted: dict[Cluster, list[Unseen]]
    # The warnings about the selected apps.
    results: list[Result]
    # The stamps for each place of a chart's values that this run decides.
    chart_values: Mapping["ValuesPlace", "ValuesStamps"]
    baseline: Baseline
    # The patches with which Flux follows the rotation of Secrets, if the run needs or finds any.
    rotation: "Wiring | None"

    @property
    def apps(self) -> list[BuiltApp]:
        """The apps of every cluster."""
        return [built for cluster in self.clusters for built in cluster.apps]

    @property
    def kept_count(self) -> int:
        """How many stamps stay only because their source is not seen."""
        written = [user for user in self.deployed if not user.kept]
        committed = (keep_optional_stamps(user.workload, user.committed) for user in written)
        optional = len([*chain(*committed)]) if self.view.is_partial else 0
        return optional + unchecked.kept_count(user.workload for user in written)

    @property
    def unseen(self) -> list[Unseen]:
        """The objects whose pods get no stamp from the checkout."""
        found: list[Unseen] = []
        for cluster in self.clusters:
            all_unseen = [*cluster.unseen_by_kind, *cluster.unseen, *self.uncommitted[cluster]]
            found += {
                unseen.resource: unseen
                for unseen in all_unseen
                if cluster.is_selected(unseen.resource)
            }.values()
        return found

    @property
    def checked_count(self) -> int:
        """How many workloads get their stamps from the checkout or from the plugin."""
        stampable = sum(
            not workload.skipped and cluster.is_selected(workload.resource)
            for cluster in self.clusters
            for outcome in cluster.outcomes
            for workload in outcome.workloads
        )
        return stampable - sum(map(len, self.uncommitted.values()))

    @property
    def unchecked_warnings(self) -> list[Result]:
        """The warnings by which `deny` can fail a run for what the run did not see."""
        edition = max((cluster.settings.edition for cluster in self.clusters), default=1)
        return unchecked.warnings(self.checked_count, self.unseen, edition, in_repository=True)


def choose_stamps(
    repository: Repository, clusters: Sequence[Cluster], read: ReadCommitted | None = None
) -> Choice:
    """Choose written or kept for each workload, and gather the workloads that share a location.

    `read` takes the place of the checkout as what holds the stamps of today.
    """
    checkout, request = repository.checkout, repository.request
    apps = [built for cluster in clusters for built in cluster.apps]
    is_partial = bool(request.entries) or any(built.build.gap for built in apps)
    hidden = {**find_hidden_files(checkout, apps), **find_unseen_releases(checkout, apps)}
    view = View(is_partial, hidden, bool(request.apps))
    wire = None
    if repository.settings.follow_rotation or may_hold_patches(checkout):
        from krm_reloader.repo.rotation.wiring import prepare_wiring

        clusters, wire = prepare_wiring(checkout, clusters, view, read)
    charts = _open_chart_values(repository, apps if read is None else [])
    try_out = partial(_try_out, charts, checkout, shares_locations=read is None)
    read = read or (lambda _cluster, _resource, location: charts.read(location))
    chosen = [choose_written_or_kept(cluster, view, read) for cluster in clusters]
    clusters = [cluster for cluster, _ in chosen]
    deployed = [user for _, users in chosen for user in users]
    deployed, baseline = apply_baseline(repository, clusters, deployed, view, try_out)
    values = charts.choose(deployed)
    deployed = [_spare_submodule(user, checkout) for user in values.deployed]
    kustomizations = _list_decided_kustomizations(repository, apps)
    kustomizations -= {path for path in kustomizations if checkout.find_submodule(path)}
    may_restart = request.baseline is not BaselineMode.TAKE
    rotation = wire(deployed, kustomizations, view, may_restart) if wire else None
    deployed = list(map(rotation.relocate, deployed)) if rotation else deployed
    placements = list(_place(deployed, kustomizations))
    uncommitted: dict[Cluster, list[Unseen]] = {cluster: [] for cluster in clusters}
    for user in deployed:
        resource, obstacle = user.workload.resource, user.location.obstacle
        if obstacle and not user.kept and user.workload.data is not resource.data:
            uncommitted[user.cluster].append(Unseen(resource, HOMELESS, obstacle))
    results = [
        *repository.check_locks(clusters),
        *repository.results,
        *repository.charts.results,
        *(result for cluster in clusters for result in _select_warnings(cluster)),
        *_warn_uncommitted(uncommitted),
        *_warn_shared(placements, view),
        *warn_old_entries(deployed),
        *values.results,
    ]
    places = {at: new for at, new in values.places.items() if not checkout.find_submodule(at.path)}
    return Choice(
        clusters,
        view,
        deployed,
        placements,
        kustomizations,
        uncommitted,
        results,
        places,
        baseline,
        rotation,
    )


def _open_chart_values(repository: Repository, apps: Sequence[BuiltApp]) -> ValuesChooser:
    if not any(built.build.charts for built in apps):
        return ValuesChooser(repository)
    from krm_reloader.repo.stamps.chart_values.choose import ChartValues

    return ChartValues(repository, apps)


def _try_out(
    charts: ValuesChooser, checkout: Checkout, deployed: list[Deployed], *, shares_locations: bool
) -> list[list[Deployed]]:
    """Give each workload the stamps that would reach it, and group those that share a place."""
    values = charts.choose(deployed)
    deployed = [_spare_submodule(user, checkout) for user in values.deployed]
    users = {user.workload.resource.place: user for user in deployed}
    for location, edit, written, _ in _place(deployed, set()) if shares_locations else ():
        if not isinstance(location, InChartValues):
            users |= {u.workload.resource.place: u._replace(stamps=edit.stamps) for u in written}
    by_location: dict[Hashable, list[Deployed]] = {}
    for user in deployed if shares_locations else ():
        if not user.location.obstacle:
            by_location.setdefault(user.location.key, []).append(user)
    groups: dict[Place | None, tuple[Place | None, ...]] = {place: (place,) for place in users}
    for together in (*values.reached, *by_location.values()):
        joined = {p: None for user in together for p in groups[user.workload.resource.place]}
        groups |= dict.fromkeys(joined, tuple(joined))
    return [[users[place] for place in group] for group in dict.fromkeys(groups.values())]


def _spare_submodule(user: Deployed, checkout: Checkout) -> Deployed:
    if submodule := checkout.find_submodule(user.location.path):
        obstacle = f"its files are in the submodule {submodule}; run repo stamp in that repository"
        return user._replace(location=refuse_stamps(user.workload.resource, obstacle))
    return user


def _list_decided_kustomizations(repository: Repository, apps: Sequence[BuiltApp]) -> set[str]:
    builds = [built.build for built in apps if built.is_selected]
    found = {path for build in builds for path in build.locator.kustomizations}
    settings = repository.settings
    is_narrowed = repository.list_entries(settings) or settings.exclude or repository.request.apps
    if is_narrowed or any(build.gap for build in builds):
        return found
    # Every app is known. A stamped base that is no app's folder was an app's folder earlier.
    read = {path for build in builds for path in build.inputs}
    return found | (read & stamps_file.list_stamped(repository.checkout))


def _place(deployed: list[Deployed], kustomizations: set[str]) -> Iterator[Placement]:
    """Yield each object of the checkout that has stamps or a claim, or that loses them."""
    groups: dict[Hashable, list[Deployed]] = {}
    bare: dict[Hashable, list[Deployed]] = {}
    for user in deployed:
        workload = user.workload
        has_stamps = user.stamps or user.committed or user.owner or workload.stamps
        if (
            has_stamps or workload.data is not workload.resource.data
        ) and not user.location.obstacle:
            groups.setdefault(user.location.key, []).append(user)
        elif not user.location.obstacle and user.kept is not Kept.LEFT_ALONE:
            bare.setdefault(user.location.key, []).append(user)
    for key, users in groups.items():
        # A workload that is left alone cannot hold back another that is built from the same object.
        written = [user for user in users if user.kept is not Kept.LEFT_ALONE] or users
        first = next((user for user in written if user.kept), written[0])
        if first.location.path in kustomizations or any(u.built.is_selected for u in users):
            stampless = bare.get(key, [])
            wanted = ((user, user.stamps) for user in (*written, *stampless))
            stamps = first.stamps if first.kept else _combine_stamps(wanted)
            yield Placement(first.location, first.make_edit(stamps), written, stampless)


def _combine_stamps(wanted: Iterable[tuple[Deployed, list[Stamp]]]) -> list[Stamp]:
    """Return every stamp that some app wants. Where their values differ, hash them together."""
    values: dict[tuple[Route, str], list[tuple[int, str]]] = {}
    pairs = sorted(wanted, key=lambda pair: (pair[0].cluster.name, pair[0].built.name))
    for index, (_, stamps) in enumerate(pairs):
        for route, name, value in stamps:
            values.setdefault((route, name), []).append((index, value))
    users = [user for user, _ in pairs]
    return [Stamp(*key, _combine_values(key[1], some, users)) for key, some in values.items()]


def _combine_values(name: str, values: list[tuple[int, str]], users: list[Deployed]) -> str:
    """Each of `values` follows the index in `users` of the workload that wants that value."""
    if name == VARIABLES:
        return join_annotations([value for _, value in values])
    values_differ = len({value for _, value in values}) > 1
    # The value for a missing source is the committed stamp. A hash of it would never settle.
    known = {i: value for i, value in values if not _lacks_source(users[i], name)}
    is_by_app = values_differ and len(known) < len(values)
    if users[0].cluster.settings.edition >= RULE_EDITIONS["hash-for-each-app"]:
        # A set of values would hide that one app takes on another app's value.
        is_by_app = values_differ or len(values) < len(users)
    if is_by_app and known:
        return combined_hash((str(i), known.get(i, "")) for i in range(len(users)))
    return combined_hash((name, value) for _, value in values)


def _lacks_source(user: Deployed, stamp: str) -> bool:
    missing = (d for d in user.workload.dependencies if d.state == "missing")
    return any(stamp in stamp_names(d.kind, d.name) for d in missing)


def _select_warnings(cluster: Cluster) -> list[Result]:
    """Return a cluster's warnings, less those about objects of apps that `--apps` leaves out."""
    if all(built.is_selected for built in cluster.apps):
        return collect_warnings(cluster)
    objects = [*cluster.resources, *(unseen.resource for unseen in cluster.unseen)]
    selected: set[ObjectRef | None] = {None, *(r.ref for r in objects if cluster.is_selected(r))}
    selected |= {r.ref for built, r in cluster.origins.values() if built.is_selected}
    return [result for result in collect_warnings(cluster) if result.resource in selected]


def _warn_uncommitted(uncommitted: dict[Cluster, list[Unseen]]) -> Iterator[Result]:
    by_reason: dict[str, list[tuple[str, str]]] = {}
    for cluster, workloads in uncommitted.items():
        for unseen in workloads:
            app = cluster.name_app_of(unseen.resource)
            name = f"{unseen.resource.kind}/{unseen.resource.name}"
            reason = _NO_ACTION if unseen.resource.kind == "CronJob" else unseen.reason
            by_reason.setdefault(reason, []).append((app, name))
    for reason, found in by_reason.items():
        yield Result("warning", unchecked.not_committed(found, reason)).with_code(HOMELESS)


def _warn_shared(placements: list[Placement], view: View) -> Iterator[Result]:
    """Warn where several apps build one object, and it cannot get the stamps that each wants."""
    for location, edit, stamped, stampless in placements:
        users = [*stamped, *stampless]
        resource = users[0].workload.resource
        apps = ", ".join(user.app_label for user in users)
        selected = [u for u in users if u.kept in (None, Kept.SHARED_WITH_UNSEEN)]
        if not any(user.kept for user in users):
            if any(set(user.stamps) != set(edit.stamps) for user in users):
                message = (
                    f"is built from the same files by {apps}, but these apps have different "
                    "ConfigMaps or Secrets. A config change in one app restarts the workload in "
                    "all of these apps. Adding, removing or ignoring an app can also restart the "
                    "workload; give each app its own kustomization"
                )
                yield resource.warning("stamps-combined", message)
        elif selected and {*_combine_stamps((u, u.workload.stamps) for u in users)} != (
            {*edit.stamps} - {*list_restart_stamps(edit.stamps)}
        ):
            if unseen := view.hidden.get(location.holder) or view.hidden.get(location.path):
                apps += f" and possibly {unseen} (which krm-reloader cannot render)"
            message = (
                "may have stale stamps. They were not updated, because the workload is built from "
                f"the same files by {apps}; to update the stamps, run repo stamp once, with an "
                "--apps option for every listed app that krm-reloader can render"
            )
            yield resource.warning("stamps-kept", message)
