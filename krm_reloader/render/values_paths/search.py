"""Render a chart with a marker in each likely value, and choose a value for each workload."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.render.programs import ProgramError
from krm_reloader.render.values_paths.candidates import (
    Candidate,
    Likelihood,
    ValuesRoute,
    list_candidates,
    make_candidate,
)
from krm_reloader.render.values_paths.chart import Chart
from krm_reloader.render.values_paths.comparison import Change, list_other_changes, list_pod_stamps
from krm_reloader.results import ObjectRef, field_path
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.hashes import sha256_hex
from krm_reloader.stamping.stamps import annotation_name
from krm_reloader.yamltext.nodes import Quoted, Route, strings_in, with_value
from krm_reloader.yamltext.render import dump

MOST_RENDERS = 4
# Extra values that change nothing. A render with these shows what changes with time, as `now` does.
CONTROL_VALUES = "{}\n"

_MARKER_ID = regex(r"marker-[0-9a-f]{12}")


class Release(NamedTuple):
    """A chart as one app or HelmRelease renders it.

    `values` are the user's, merged. `objects` are what the chart renders with those values, and
    `again` is a second such render, or is empty. `render` takes YAML to put on top of the values.
    """

    chart: Chart
    values: Data
    objects: Sequence[Resource]
    again: Sequence[Resource]
    render: Callable[[str], Sequence[Resource]]


class ValuesPath(NamedTuple):
    """A value whose entries become annotations of a workload's pod templates, and nothing else.

    `reaches` has every workload that gets the entries, this workload included. With `is_text`, the
    chart takes the value as a string of YAML lines, and not as a mapping.
    """

    route: ValuesRoute
    reaches: tuple[ObjectRef, ...]
    is_text: bool = False


class NoValuesPath(NamedTuple):
    """Why a workload has no values path.

    `route` is the best value that was tried, or is empty if no value reaches the workload. That
    value also changes `field` of the object `changed`, or else the render `failed`.
    """

    route: ValuesRoute = ()
    changed: ObjectRef | None = None
    field: Route = ()
    failed: bool = False

    def __str__(self) -> str:
        value = f"the value {field_path(self.route)}" if self.route else ""
        if self.failed:
            return (
                f"the chart fails to render when an annotation is added to {value or 'its values'}"
            )
        if self.changed:
            field = f"{field_path(self.field)} of " if self.field else ""
            return f"adding an annotation to {value} also changes {field}{self.changed}"
        if value:
            return f"the chart does not copy {value} to the pod template"
        return "the chart has no value that sets annotations on the pod template"


def find_values_paths(
    release: Release,
    workloads: Collection[ObjectRef],
    settings: Settings,
    *,
    preferred: Collection[ValuesRoute] = (),
    overrides: Mapping[ObjectRef, ValuesRoute] | None = None,
) -> dict[ObjectRef, ValuesPath | NoValuesPath]:
    """Find the narrowest values path of each workload, in at most `MOST_RENDERS` renders.

    A workload keeps a `preferred` route that still works, and `overrides` is the only route that
    its workload may have. A last render shows that the chosen paths work together.
    """
    search = _Search(release, workloads, settings, preferred, overrides or {})
    trying = (search.list_asked() or search.list_untried()) if workloads else set()
    while trying and search.renders_left:
        trying = search.step(trying)
    return {workload: search.conclude(workload) for workload in workloads}


def find_reached_workloads(
    release: Release, routes: Collection[ValuesRoute], settings: Settings
) -> dict[ValuesRoute, tuple[ObjectRef, ...]]:
    """Say which workloads each route reaches. A search that prefers them makes the same render."""
    search = _Search(release, (), settings, routes, {})
    if trying := search.list_asked():
        search.probe(trying)
    return search.reached


class _Search:
    """What the renders so far have shown."""

    def __init__(
        self,
        release: Release,
        workloads: Collection[ObjectRef],
        settings: Settings,
        preferred: Collection[ValuesRoute],
        overrides: Mapping[ObjectRef, ValuesRoute],
    ) -> None:
        self.renders_left = MOST_RENDERS
        self._release = release
        self._workloads = workloads
        self._settings = settings
        self._preferred = preferred
        self._overrides = overrides
        self.reached: dict[ValuesRoute, tuple[ObjectRef, ...]] = {}
        self._rejected: dict[ValuesRoute, NoValuesPath] = {}
        self._confirmed: dict[ObjectRef, ValuesPath] = {}
        self._has_tried_all = False
        self._has_failed = False
        self._has_control = False

    @cached_property
    def _candidates(self) -> dict[ValuesRoute, Candidate]:
        chart = self._release.chart
        values = chart.merge_values(self._release.values)
        asked = (make_candidate(values, r) for r in [*self._preferred, *self._overrides.values()])
        return {c.route: c for c in [*asked, *list_candidates(chart, values)] if c}

    def list_asked(self) -> set[ValuesRoute]:
        """Return the preferred routes and the overrides, where they can hold annotations."""
        return {*self._preferred, *self._overrides.values()} & set(self._candidates)

    def list_untried(self) -> set[ValuesRoute]:
        """Return all routes that are not rejected, for a render that tries them all."""
        self._has_tried_all = True
        return set(self._candidates) - set(self._rejected)

    def probe(self, trying: set[ValuesRoute]) -> Sequence[Resource] | None:
        """Render with markers at these routes, and note their reach. Returns None for a failure."""
        try:
            marked = self._render(_write_markers(self._candidates[r] for r in sorted(trying)))
        except ProgramError:
            return None
        stamps = list_pod_stamps(marked, self._settings)
        for route in trying:
            name = annotation_name("ConfigMap", _name_marker(route))
            self.reached[route] = tuple(ref for ref in stamps if name in stamps[ref])
        return marked

    def step(self, trying: set[ValuesRoute]) -> set[ValuesRoute]:
        """Try these routes. Return the routes to try next, which are none if the search is done."""
        marked = self.probe(trying)
        if marked is None:
            return self._retreat(trying)
        changes = self._compare(marked)
        is_narrowed = trying == set(self._choose().values())
        is_unexplained = any(c.new and not _find_markers(c) for c in changes)
        if is_narrowed and is_unexplained and self.renders_left and not self._has_control:
            self._has_control = True
            self._release = self._release._replace(again=self._render(CONTROL_VALUES))
            changes = self._compare(marked)
        hid_others = self._reject(trying, changes, is_narrowed)
        chosen = self._choose()
        if set(chosen.values()) == trying and not changes:
            self._confirmed = {
                workload: ValuesPath(r, self.reached[r], self._candidates[r].text is not None)
                for workload, r in chosen.items()
            }
        lacking = set(self._workloads) - set(chosen) - set(self._overrides)
        if lacking and (hid_others or not self._has_tried_all):
            return self.list_untried()
        is_done = {path.route for path in self._confirmed.values()} == set(chosen.values())
        return set() if is_done else set(chosen.values())

    def conclude(self, workload: ObjectRef) -> ValuesPath | NoValuesPath:
        """Return the workload's confirmed path, or the fault of its best route."""
        if workload in self._confirmed:
            return self._confirmed[workload]
        override = self._overrides.get(workload, ())
        for route in [override, *self._rank(workload, self.reached)]:
            if route in self._rejected:
                return self._rejected[route]
        return NoValuesPath(override, failed=self._has_failed and not override)

    def _render(self, extra_values: str) -> Sequence[Resource]:
        self.renders_left -= 1
        return self._release.render(extra_values)

    def _compare(self, marked: Sequence[Resource]) -> list[Change]:
        return list_other_changes(
            self._release.objects, self._release.again, marked, self._settings
        )

    def _retreat(self, trying: set[ValuesRoute]) -> set[ValuesRoute]:
        """After a failed render, give up the least likely of its routes."""
        self._has_failed = True
        worst = max(self._candidates[route].likelihood for route in trying)
        for route in trying:
            if self._candidates[route].likelihood == worst:
                self._rejected[route] = NoValuesPath(route, failed=True)
        if worst == Likelihood.NAMED_FOR_PODS and not self._has_tried_all:
            return self.list_untried()
        return trying - set(self._rejected)

    def _reject(self, trying: set[ValuesRoute], changes: list[Change], is_narrowed: bool) -> bool:
        """Reject the routes that changed anything but stamps.

        Returns whether a rejected route reached a workload, where it may have hidden another
        route, as in `$worker.podAnnotations | default .Values.podAnnotations`.
        """
        route_of = {_name_marker(route): route for route in trying}
        blamed: dict[ValuesRoute, Change] = {}
        unmarked = []
        for change in changes:
            found = _find_markers(change)
            blamed = {route_of[name]: change for name in found if name in route_of} | blamed
            unmarked += [] if found else [change]
        has_strays = bool(blamed)
        for change in unmarked:
            suspects = {route for route in trying if change.ref in self.reached[route]}
            # With many markers in a render, a stray marker can be the cause, through a checksum.
            was_removed = change.new is None and len(suspects) == 1
            if was_removed or (is_narrowed and not has_strays):
                blamed = dict.fromkeys(suspects or trying, change) | blamed
        for route, change in blamed.items():
            self._rejected[route] = NoValuesPath(route, change.ref, _cut_at_marker(change.route))
        return any(self.reached[r] for r, change in blamed.items() if change in unmarked)

    def _choose(self) -> dict[ObjectRef, ValuesRoute]:
        usable = self.reached.keys() - self._rejected.keys()
        ranked = {workload: self._rank(workload, usable) for workload in self._workloads}
        return {workload: routes[0] for workload, routes in ranked.items() if routes}

    def _rank(self, workload: ObjectRef, routes: Iterable[ValuesRoute]) -> list[ValuesRoute]:
        """Return the routes that reach the workload, the best first."""
        return sorted(
            (
                route
                for route in routes
                if workload in self.reached[route] and self._overrides.get(workload, route) == route
            ),
            key=lambda route: (
                route not in self._preferred,
                len(self.reached[route]),
                self._candidates[route].likelihood == Likelihood.ANY_ANNOTATIONS,
                -len(route),
                route,
            ),
        )


def _name_marker(route: ValuesRoute) -> str:
    return f"marker-{sha256_hex(repr(route).encode())[:12]}"


def _find_markers(change: Change) -> list[str]:
    return _MARKER_ID.findall(" ".join(strings_in([*change.route, change.new])))


def _cut_at_marker(field: Route) -> Route:
    return tuple(takewhile(lambda step: not _MARKER_ID.search(str(step)), field))


def _write_markers(candidates: Iterable[Candidate]) -> str:
    """Return values with a marker in each candidate. A marker has the form of a stamp."""
    values: Data = {}
    for route, _, text in candidates:
        marker = _name_marker(route)
        entry = {annotation_name("ConfigMap", marker): Quoted(marker)}
        lines = text and text.rstrip("\n") + "\n"
        values = with_value(values, route, entry if lines is None else lines + dump(entry))
    return dump(values)
