"""Choose the stamps in the values of every chart of a repository."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from krm_reloader.manifests.resource import Place
from krm_reloader.plan.reasons import join_names
from krm_reloader.render.values_paths.comparison import find_annotation_routes
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.locations.chart_values.places import ValuesPlace
from krm_reloader.repo.locations.chart_values.source import ChartSource
from krm_reloader.repo.locations.chart_values.text import ValuesStamps
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.stamps.chart_values.needs import ChartNeed, ChartWorkload, find_chart_need
from krm_reloader.repo.stamps.chart_values.readers import ValuesPlaces
from krm_reloader.results import Result, field_path
from krm_reloader.stamping.stamps import Stamp
from krm_reloader.stamping.workloads import Workload

_MOST_NAMES = 4


class ValuesChoice(NamedTuple):
    """`places` has each place that this run decides, with no stamps if that place must have none.

    A workload is named by its place in its build. It has all the `stamps` that reach it, which can
    be those of other workloads too, or else an obstacle.
    """

    places: dict[ValuesPlace, ValuesStamps]
    stamps: dict[Place | None, list[Stamp]]
    obstacles: dict[Place | None, str]
    results: list[Result]


def choose_chart_values(
    repository: Repository,
    clusters: Sequence[Cluster],
    workloads: Iterable[tuple[Workload, bool]],
) -> ValuesChoice:
    """`workloads` have the stamps that they need, and each says whether its stamps are kept."""
    choice = ValuesChoice({}, {}, {}, [])
    apps = [built for cluster in clusters for built in cluster.apps]
    by_chart = _group_by_chart(apps, workloads)
    if not by_chart:
        return choice
    places = ValuesPlaces(repository.checkout, apps, _list_other_apps(repository, apps))

    def find_need(chart: ChartSource) -> ChartNeed:
        committed = [places.committed[place] for place in places.list_places(chart)]
        merged = {route: stamps for some in committed for route, stamps in some.items()}
        return find_chart_need(chart, by_chart[chart], merged, repository.settings)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        needs = dict(zip(by_chart, pool.map(find_need, by_chart), strict=True))
    frozen = places.find_frozen([c for c, some in by_chart.items() if _are_all_kept(some)])
    needed = {chart: need.stamps for chart, need in needs.items()}
    for chart in by_chart:
        choice.places.update({p: {} for p in places.list_places(chart) if p not in frozen})
    for chart, need in needs.items():
        place = places.choose(chart, needed, frozen) if need.stamps else None
        if isinstance(place, str):
            need = ChartNeed(obstacles=dict(need.obstacles) | dict.fromkeys(need.paths, place))
        elif place and place not in frozen:
            choice.places[place] = need.stamps
        _record(choice, by_chart[chart], need)
        choice.results.extend(_warn_shared_paths(by_chart[chart], need))
    return choice


def _group_by_chart(
    apps: Sequence[BuiltApp], workloads: Iterable[tuple[Workload, bool]]
) -> dict[ChartSource, list[ChartWorkload]]:
    by_chart: dict[ChartSource, list[ChartWorkload]] = {
        chart: [] for built in apps for chart in built.build.charts
    }
    origins = {r.place: (chart, r.ref) for chart in by_chart for r in chart.objects}
    for workload, is_kept in workloads if origins else ():
        if workload.resource.place in origins:
            chart, ref = origins[workload.resource.place]
            by_chart[chart].append(ChartWorkload(ref, workload, is_kept))
    return by_chart


def _are_all_kept(workloads: Sequence[ChartWorkload]) -> bool:
    return bool(workloads) and all(workload.is_kept for workload in workloads)


def _list_other_apps(repository: Repository, apps: Sequence[BuiltApp]) -> list[BuiltApp]:
    """Build the apps that the command line's ENTRY leaves out, since they may read our files."""
    if not repository.request.entries:
        return []
    whole = replace(repository, request=repository.request._replace(entries=()))
    usual = whole.list_entries(repository.settings)
    if set(usual) == set(repository.list_entries(repository.settings)):
        return []
    known = [built.app.declaration.data for built in apps]
    # The same version as `apps` has, so that an Application with stamps equals its own copy.
    checkout = next(chart for built in apps for chart in built.build.charts).workspace.checkout
    every = whole.walk(checkout, repository.settings, usual)
    return [built for built in every if built.app.declaration.data not in known]


def _record(choice: ValuesChoice, workloads: Sequence[ChartWorkload], need: ChartNeed) -> None:
    for ref, workload, is_kept in workloads:
        if ref in need.obstacles and not is_kept:
            choice.obstacles[workload.resource.place] = need.obstacles[ref]
            continue
        choice.stamps[workload.resource.place] = [
            Stamp(route, name, value)
            for route in find_annotation_routes(workload)
            for name, value in need.list_arriving(ref).items()
        ]


def _warn_shared_paths(workloads: Sequence[ChartWorkload], need: ChartNeed) -> Iterator[Result]:
    """Warn where a workload restarts for a source that only another workload uses."""
    running = [w for w in workloads if not w.workload.kind.rollout.keeps_pods]
    for path in dict.fromkeys(need.paths.values()):
        reached = [w for w in running if w.ref in path.reaches]
        carried = need.stamps[path.route].stamps
        if any(not carried.items() <= workload.stamps.items() for workload in reached):
            names = sorted(str(ref._replace(namespace="")) for ref in path.reaches)
            message = (
                f"the value {field_path(path.route)} reaches {join_names(names, _MOST_NAMES)}, so "
                "they restart together; give each workload a value of its own in the chart"
            )
            yield reached[0].workload.resource.warning("stamps-combined", message)
