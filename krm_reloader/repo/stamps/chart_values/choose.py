"""Choose the stamps in the values of every chart of a repository."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.reasons import join_names
from krm_reloader.render.values_paths import ValuesRoute
from krm_reloader.render.values_paths.comparison import find_annotation_routes, find_stamp_places
from krm_reloader.render.values_paths.search import find_reached_workloads
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.locations.chart_values.location import InChartValues
from krm_reloader.repo.locations.chart_values.places import ValuesPlace
from krm_reloader.repo.locations.chart_values.source import ChartSource
from krm_reloader.repo.locations.chart_values.text import ValuesStamps
from krm_reloader.repo.locations.location import StampLocation, refuse_stamps
from krm_reloader.repo.stamps.chart_values.choice import ValuesChoice, ValuesChooser
from krm_reloader.repo.stamps.chart_values.needs import ChartNeed, ChartWorkload, find_chart_need
from krm_reloader.repo.stamps.chart_values.readers import ValuesPlaces
from krm_reloader.repo.stamps.kept import Deployed
from krm_reloader.results import ObjectRef, ReloaderError, Result, field_path
from krm_reloader.stamping.stamps import Stamp
from krm_reloader.yamltext.nodes import value_at, with_value

_Found = TypeVar("_Found")
_MOST_NAMES = 4
_OTHERS_FAIL = (
    "apps outside your ENTRY arguments may read the same values files, but those apps fail to "
    "build; fix those apps, or list all your root apps in repo.entries"
)


@dataclass
class ChartValues(ValuesChooser):
    """The values of the charts that `apps` render."""

    apps: Sequence[BuiltApp]

    def read(self, location: StampLocation) -> Resource:
        if not isinstance(location, InChartValues):
            return super().read(location)
        resource, data = location.resource, location.resource.data
        committed = self._places.list_committed(location.chart)
        for route, refs in self._reached[location.chart].items():
            if resource.ref in refs:
                places = find_stamp_places(location.chart.objects, self.repository.settings)
                for at in places[resource.ref]:
                    data = with_value(
                        data, at, {**(value_at(data, at) or {}), **committed[route].stamps}
                    )
        return resource.with_data(data)

    def choose(self, deployed: list[Deployed]) -> ValuesChoice:
        by_chart: dict[ChartSource, list[ChartWorkload]] = {chart: [] for chart in self._charts}
        for user in deployed:
            if isinstance(user.location, InChartValues):
                workload = ChartWorkload(user.location.resource.ref, user)
                by_chart[user.location.chart].append(workload)
        places, settings = self._places, self.repository.settings
        needs = self._map_charts(
            lambda c: find_chart_need(c, by_chart[c], places.list_committed(c), settings)
        )
        needed = {chart: need.stamps for chart, need in needs.items()}
        if any(needed.values()) or any(places.committed.values()):
            places = replace(places, others=self._list_other_apps())
        frozen = places.find_frozen([*self._list_kept_charts(by_chart, needed)])
        decided: dict[ValuesPlace, ValuesStamps] = {
            place: {} for c in by_chart for place in places.list_places(c) if place not in frozen
        }
        routed: dict[int, Deployed] = {}
        results: list[Result] = []
        reached = []
        for chart, need in needs.items():
            for refs in {*self._reached[chart].values(), *(p.reaches for p in need.paths.values())}:
                reached.append([user for ref, user in by_chart[chart] if ref in refs])
            place = places.choose(chart, needed, frozen) if need.stamps else None
            if isinstance(place, str):
                need = ChartNeed(obstacles=dict(need.obstacles) | dict.fromkeys(need.paths, place))
            elif place and place not in frozen:
                decided[place] = need.stamps
            routed |= {id(workload.user): _route(workload, need) for workload in by_chart[chart]}
            results += _warn_shared_paths(by_chart[chart], need)
        deployed = [routed.get(id(user), user) for user in deployed]
        return ValuesChoice(deployed, decided, results, reached)

    @cached_property
    def _charts(self) -> list[ChartSource]:
        return [chart for built in self.apps for chart in built.build.charts]

    @cached_property
    def _places(self) -> ValuesPlaces:
        return ValuesPlaces(self.repository.checkout, self.apps, others=())

    @cached_property
    def _reached(self) -> dict[ChartSource, dict[ValuesRoute, tuple[ObjectRef, ...]]]:
        """The workloads that each chart's committed stamps reach."""
        committed = {chart: self._places.list_committed(chart) for chart in self._charts}
        settings = self.repository.settings
        return self._map_charts(
            lambda c: (
                find_reached_workloads(c.release, committed[c], settings) if committed[c] else {}
            )
        )

    def _list_kept_charts(
        self,
        by_chart: Mapping[ChartSource, Sequence[ChartWorkload]],
        needed: Mapping[ChartSource, ValuesStamps],
    ) -> Iterator[ChartSource]:
        """Yield the charts whose values must stay as they are, for the sake of kept stamps."""
        for built in self.apps:
            for chart in built.build.charts:
                kept = [workload for workload in by_chart[chart] if workload.is_kept]
                is_all_kept = bool(kept) and len(kept) == len(by_chart[chart])
                has_kept_stamps = any(workload.user.committed for workload in kept)
                would_lose = has_kept_stamps and isinstance(
                    self._places.choose(chart, needed, {}), str
                )
                if not built.is_selected or is_all_kept or would_lose:
                    yield chart

    def _map_charts(self, find: Callable[[ChartSource], _Found]) -> dict[ChartSource, _Found]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return dict(zip(self._charts, pool.map(find, self._charts), strict=True))

    def _list_other_apps(self) -> list[BuiltApp]:
        """Build the apps that the command line's ENTRY leaves out, as they may read our files."""
        repository, settings = self.repository, self.repository.settings
        whole = replace(repository, request=repository.request._replace(entries=()))
        usual = whole.list_entries(settings)
        if set(usual) == set(repository.list_entries(settings)):
            return []
        known = [built.app.declaration.data for built in self.apps]
        # This is the version that `apps` were built from, so an Application equals its own copy.
        try:
            every = whole.walk(self._charts[0].workspace.checkout, settings, usual)
        except ReloaderError as error:
            first = Result("error", _OTHERS_FAIL).with_code("app-failed")
            raise ReloaderError(first, *error.results) from None
        return [built for built in every if built.app.declaration.data not in known]


def _route(workload: ChartWorkload, need: ChartNeed) -> Deployed:
    ref, user = workload
    if ref in need.obstacles and not workload.is_kept:
        return user._replace(location=refuse_stamps(user.location.resource, need.obstacles[ref]))
    stamps = [
        Stamp(route, name, value)
        for route in find_annotation_routes(user.workload)
        for name, value in need.list_arriving(ref).items()
    ]
    return user._replace(stamps=stamps)


def _warn_shared_paths(workloads: Sequence[ChartWorkload], need: ChartNeed) -> Iterator[Result]:
    """Warn where a workload restarts for a source that only another workload uses."""
    running = [w for w in workloads if not (w.is_kept or w.user.workload.kind.rollout.keeps_pods)]
    for path in dict.fromkeys(need.paths.values()):
        reached = [workload for workload in running if workload.ref in path.reaches]
        carried = need.stamps[path.route].stamps
        if any(not carried.items() <= workload.stamps.items() for workload in reached):
            names = sorted(str(ref._replace(namespace="")) for ref in path.reaches)
            message = (
                f"the chart's value {field_path(path.route)} sets the pod annotations of "
                f"{join_names(names, _MOST_NAMES)}, so these workloads restart together; give "
                "each workload its own value in the chart"
            )
            yield reached[0].user.workload.resource.warning("stamps-combined", message)
