"""List the values that a chart is likely to copy to the annotations of a pod template."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from krm_reloader.manifests.fields import Data
from krm_reloader.regex import regex
from krm_reloader.render.values_paths.chart import Chart
from krm_reloader.render.values_paths.schemas import allows

ValuesRoute = tuple[str, ...]

# These patterns are matched against the last two keys of a route, joined by a dot.
_FOR_PODS = regex(r"(?i)pod\w*\.?\w*annotations$|annotations\.pods?$")
_FOR_ANYTHING = regex(r"(?i)annotations$")
_FOR_OTHER_KINDS = regex(
    r"(?i)(?:service|account|ingress|route|gateway|persistence|volume|claim|pvc|secret|configmap"
    r"|monitor|rule|rulegroup|rbac|crd|pdb|budget|autoscaling|policy|certificate|headless|common)"
    r"s?\.?annotations$"
)
_VALUE_IN_TEMPLATE = regex(r"\.Values((?:\.\w+)+)")
_TEXT_IN_TEMPLATE = regex(r"(?:\btpl|\{\{-?) +\$?\w*\.Values((?:\.\w+)+) *(?:[.$]|\| *n?indent)")
# What a template reads from a variable, such as `$worker.podAnnotations`, and the route for that.
_RELATIVE_READS = {
    re.compile(r'(?:\$\w+\.|[ (][."])podAnnotations\b'): ("podAnnotations",),
    re.compile(r'\.pod\b|"pod"'): ("pod", "annotations"),
}
# A mapping with one of these keys may describe a workload.
_WORKLOAD_KEYS = frozenset(
    ["args", "command", "containers", "image", "replicaCount", "replicas", "resources", "schedule"]
)
_CONTAINER_MAPS = frozenset(["containers", "initContainers"])


class Likelihood(IntEnum):
    """How sure it is that a value is for pods. The surest comes first."""

    NAMED_FOR_PODS = 0
    GUESSED = 1
    ANY_ANNOTATIONS = 2


class Candidate(NamedTuple):
    """A value to try. `text` is its present text if the chart takes a string, and else None."""

    route: ValuesRoute
    likelihood: Likelihood
    text: str | None


def list_candidates(chart: Chart, values: Data) -> list[Candidate]:
    """Return the likely values in a fixed order. `values` are merged with the chart's defaults."""
    found: dict[ValuesRoute, Likelihood] = {}
    text_routes: set[ValuesRoute] = set()
    for prefix, subchart, own_values in _walk_charts(chart, values, ()):
        text_routes |= {prefix + route for route in _find_routes(_TEXT_IN_TEMPLATE, subchart)}
        for route, likelihood in _propose(subchart, own_values):
            found[prefix + route] = min(likelihood, found.get(prefix + route, likelihood))
    candidates = (
        make_candidate(values, route, likelihood, takes_text=route in text_routes)
        for route, likelihood in sorted(found.items())
    )
    return [candidate for candidate in candidates if candidate and _is_allowed(chart, candidate)]


def make_candidate(
    values: Data,
    route: ValuesRoute,
    likelihood: Likelihood = Likelihood.NAMED_FOR_PODS,
    *,
    takes_text: bool = False,
) -> Candidate | None:
    """Return None if adding an annotation at `route` would replace a value that is there."""
    value: Any = values
    for key in route:
        if not isinstance(value, dict):
            return None
        value = value.get(key, {})
    if type(value) is str or (takes_text and not value):
        return Candidate(route, likelihood, value or "")
    return Candidate(route, likelihood, None) if isinstance(value, dict) or not value else None


def _walk_charts(
    chart: Chart, values: Any, prefix: ValuesRoute
) -> Iterator[tuple[ValuesRoute, Chart, Data]]:
    if isinstance(values, dict):
        yield prefix, chart, {k: value for k, value in values.items() if k not in chart.subcharts}
        for key, subchart in chart.subcharts.items():
            yield from _walk_charts(subchart, values.get(key), (*prefix, key))


def _propose(chart: Chart, values: Data) -> Iterator[tuple[ValuesRoute, Likelihood]]:
    entries = list(_walk_values(values, ()))
    for route in {*_find_routes(_VALUE_IN_TEMPLATE, chart), *(route for route, _ in entries)}:
        if route[-1] in ("podMetadata", "podTemplateMetadata"):
            route = (*route, "annotations")
        ending = ".".join(route[-2:])
        if _FOR_PODS.search(ending):
            yield route, Likelihood.NAMED_FOR_PODS
        elif _FOR_ANYTHING.search(ending) and not _FOR_OTHER_KINDS.search(ending):
            yield route, Likelihood.ANY_ANNOTATIONS
    tails = [tail for pattern, tail in _RELATIVE_READS.items() if pattern.search(chart.templates)]
    for route, value in entries:
        if isinstance(value, dict) and not _WORKLOAD_KEYS.isdisjoint(value):
            yield from ((route + tail, Likelihood.GUESSED) for tail in tails)


def _walk_values(values: Data, at: ValuesRoute) -> Iterator[tuple[ValuesRoute, Any]]:
    for key, value in values.items():
        if type(key) is str and key not in _CONTAINER_MAPS:
            yield (*at, key), value
            if isinstance(value, dict):
                yield from _walk_values(value, (*at, key))


def _find_routes(pattern: re.Pattern[str], chart: Chart) -> set[ValuesRoute]:
    return {tuple(dotted.split(".")[1:]) for dotted in set(pattern.findall(chart.templates))}


def _is_allowed(chart: Chart, candidate: Candidate) -> bool:
    """Helm checks a subchart's values against its own schema and against its parents' schemas."""
    route, json_type = candidate.route, "object" if candidate.text is None else "string"
    while allows(chart.schema, route, json_type):
        if not route or route[0] not in chart.subcharts:
            return True
        chart, route = chart.subcharts[route[0]], route[1:]
    return False
