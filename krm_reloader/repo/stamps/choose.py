"""Choose, for each object in the checkout, the stamps that are committed for it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.apps.warnings import collect_warnings
from krm_reloader.repo.checkout import git
from krm_reloader.repo.locations import stamps_file
from krm_reloader.repo.locations.chart_values.places import ValuesPlace
from krm_reloader.repo.locations.chart_values.text import ValuesStamps
from krm_reloader.repo.locations.location import StampLocation
from krm_reloader.repo.locations.object_edits import StampEdit
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.stamps.chart_values.choose import choose_chart_values
from krm_reloader.repo.stamps.kept import find_kept_stamps
from krm_reloader.reports import unchecked
from krm_reloader.results import Result
from krm_reloader.stamping.checks.unseen import HOMELESS, Unseen, find_unseen
from krm_reloader.stamping.decide import restamped
from krm_reloader.stamping.hashes import combined_hash
from krm_reloader.stamping.stamps import Stamp
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import Route


class Deployed(NamedTuple):
    """A workload in one cluster."""

    cluster: Cluster
    workload: Workload

    @property
    def built(self) -> BuiltApp:
        """The app that deploys the workload."""
        return self.cluster.origins[self.workload.resource.place].built

    @property
    def app_label(self) -> str:
        """The name of that app in a report."""
        return self.cluster.name_app_of(self.workload.resource)

    def with_stamps(self, stamps: list[Stamp]) -> "Deployed":
        """Return the same workload with exactly these stamps."""
        workload, catalog = self.workload, self.cluster.outcome.catalog
        return self._replace(workload=restamped(workload, workload.resource, stamps, catalog))

    def make_edit(self, stamps: list[Stamp]) -> StampEdit:
        """Return the edit that gives any version of the workload exactly these stamps."""
        owner = self.cluster.settings.id if self.workload.claimed else ""
        return StampEdit(self.workload, self.cluster.outcome.catalog, stamps, owner)


class Placement(NamedTuple):
    """The stamps for one object in the checkout, and the workloads that apps build from it."""

    location: StampLocation
    edit: StampEdit
    users: list[Deployed]


class Choice(NamedTuple):
    """The stamps of a whole repository."""

    clusters: Sequence[Cluster]
    placements: list[Placement]
    # The kustomizations whose stamps files this run decides.
    kustomizations: set[str]
    # The workloads that need stamps which cannot be committed.
    uncommitted: dict[Cluster, list[Unseen]]
    # How many stamps stay only because their source is not seen.
    kept_count: int
    results: list[Result]
    # The stamps for each place of a chart's values that this run decides.
    chart_values: Mapping[ValuesPlace, ValuesStamps]

    @property
    def unseen(self) -> list[Unseen]:
        """The objects whose pods get no stamp from the checkout."""
        found: list[Unseen] = []
        for cluster in self.clusters:
            run = cluster.outcome
            by_kind = find_unseen(run.resources, run.workloads, cluster.settings, run.rendered)
            all_unseen = [*by_kind, *cluster.unseen, *self.uncommitted[cluster]]
            found += {unseen.resource: unseen for unseen in all_unseen}.values()
        return found

    @property
    def checked_count(self) -> int:
        """How many workloads get their stamps from the checkout or from the plugin."""
        outcomes = (outcome for cluster in self.clusters for outcome in cluster.outcomes)
        stampable = sum(map(unchecked.checked_count, outcomes))
        return stampable - sum(map(len, self.uncommitted.values()))

    @property
    def unchecked_warnings(self) -> list[Result]:
        """The warnings by which `deny` can fail a run for what the run did not see."""
        return unchecked.warnings(self.checked_count, self.unseen, in_repository=True)


def choose_stamps(repository: Repository, clusters: Sequence[Cluster]) -> Choice:
    """Give each workload that has stamps, or needs some, a place in the checkout."""
    kept = find_kept_stamps(repository, clusters)
    groups: dict[Hashable, tuple[StampLocation, list[Deployed]]] = {}
    uncommitted: dict[Cluster, list[Unseen]] = {cluster: [] for cluster in clusters}
    deployed = [
        Deployed(cluster, workload)
        for cluster in clusters
        for workload in cluster.outcome.workloads
    ]
    deployed = [
        user.with_stamps([*user.workload.stamps, *kept[place]]) if place in kept else user
        for user in deployed
        for place in [user.workload.resource.place]
    ]
    is_kept = [(user.workload, user.workload.skip_code == "left-alone") for user in deployed]
    values = choose_chart_values(repository, clusters, is_kept)
    for user in deployed:
        resource = user.workload.resource
        if resource.place in values.stamps:
            user = user.with_stamps(values.stamps[resource.place])
        if not user.workload.stamps and user.workload.data is resource.data:
            continue
        location = user.cluster.locate(resource)
        obstacle = location.obstacle or values.obstacles.get(resource.place)
        if not obstacle:
            _, users = groups.setdefault(location.key, (location, []))
            users.append(user)
        elif user.workload.data is not resource.data:
            uncommitted[user.cluster].append(Unseen(resource, HOMELESS, obstacle))
    placements = [
        Placement(location, users[0].make_edit(_combine_stamps(users)), users)
        for location, users in groups.values()
    ]
    results = [
        *git.check_line_ends(repository.top),
        *repository.check_locks(clusters),
        *repository.results,
        *repository.charts.results,
        *(result for cluster in clusters for result in collect_warnings(cluster)),
        *_warn_uncommitted(uncommitted),
        *_warn_combined(placements),
        *values.results,
    ]
    kept_count = sum(unchecked.kept_count(cluster.outcome) for cluster in clusters)
    kept_count += sum(map(len, kept.values()))
    kustomizations = _list_decided_kustomizations(repository, clusters)
    return Choice(
        clusters, placements, kustomizations, uncommitted, kept_count, results, values.places
    )


def _list_decided_kustomizations(repository: Repository, clusters: Sequence[Cluster]) -> set[str]:
    builds = [built.build for cluster in clusters for built in cluster.apps]
    found = {path for build in builds for path in build.locator.kustomizations}
    if repository.list_entries(repository.settings) or any(build.gap for build in builds):
        return found
    # Every app is known. A stamped base that is no app's folder was an app's folder earlier.
    read = {path for build in builds for path in build.inputs}
    return found | (read & stamps_file.list_stamped(repository.checkout))


def _combine_stamps(users: list[Deployed]) -> list[Stamp]:
    """Return every stamp that some app wants. Where their values differ, hash them together."""
    values: dict[tuple[Route, str], list[tuple[str, str]]] = {}
    for user in users:
        for route, name, value in user.workload.stamps:
            values.setdefault((route, name), []).append((name, value))
    return [Stamp(route, name, combined_hash(pairs)) for (route, name), pairs in values.items()]


def _warn_uncommitted(uncommitted: dict[Cluster, list[Unseen]]) -> Iterator[Result]:
    apps_by_reason: dict[str, list[str]] = {}
    for cluster, workloads in uncommitted.items():
        for unseen in workloads:
            app = cluster.name_app_of(unseen.resource)
            apps_by_reason.setdefault(unseen.reason, []).append(app)
    for reason, apps in apps_by_reason.items():
        yield Result("warning", unchecked.not_committed(apps, reason)).with_code(HOMELESS)


def _warn_combined(placements: list[Placement]) -> Iterator[Result]:
    for _, edit, users in placements:
        if any(set(user.workload.stamps) != set(edit.stamps) for user in users):
            message = (
                f"is built from one place by {', '.join(user.app_label for user in users)}, "
                "whose sources differ, so an edit for one restarts all; "
                "give each app a kustomization of its own"
            )
            yield users[0].workload.resource.warning("stamps-combined", message)
