"""Compare two renders of a chart: which stamps reached pod templates, and what else changed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from krm_reloader.kinds.paths import reach
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import ObjectRef
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.stamps import is_stamp_annotation
from krm_reloader.stamping.workloads import Workload, find_workloads, is_recreated
from krm_reloader.yamltext.nodes import Route, value_at

_ANNOTATIONS_UNDER = {"podTemplates": ("metadata", "annotations"), "podAnnotations": ()}


class Change(NamedTuple):
    """A field that differs, with its new value. An empty route stands for the whole object."""

    ref: ObjectRef
    route: Route
    new: Any


def list_pod_stamps(
    objects: Sequence[Resource], settings: Settings
) -> dict[ObjectRef, dict[str, Any]]:
    """Return the stamp annotations that all the pod templates of each workload have."""
    by_ref, places = _index(objects), find_stamp_places(objects, settings)
    return {ref: _read_stamps(by_ref[ref], places[ref]) for ref in places if ref in by_ref}


def list_other_changes(
    before: Sequence[Resource],
    again: Sequence[Resource],
    after: Sequence[Resource],
    settings: Settings,
) -> list[Change]:
    """Return every change, except new stamps on pod templates that can be updated.

    `again` is a second render with the values of `before`, or is empty. A field in which those two
    differ is random, and is not compared.
    """
    old, places = _index(before), find_stamp_places(after, settings)
    random = {(c.ref, c.route) for c in _list_changes(old, _index(again))} if again else set()
    randomly_named = {ref.kind for ref, route in random if not route}
    return [
        change
        for change in _list_changes(old, _index(after))
        if (change.ref, change.route) not in random
        and (change.route or change.ref.kind not in randomly_named)
        and not _is_stamp(change, places.get(change.ref, []))
    ]


def find_stamp_places(
    objects: Sequence[Resource], settings: Settings
) -> dict[ObjectRef, list[Route]]:
    """Return the maps of annotations that can take stamps, for each workload."""
    return {
        workload.resource.ref: find_annotation_routes(workload)
        for workload in find_workloads(list(objects), settings, [])
        if not workload.kind.immutable or is_recreated(workload.resource)
    }


def _index(resources: Iterable[Resource]) -> dict[ObjectRef, Any]:
    """Leave out the chart's tests, which a sync does not apply."""
    return {r.ref: r.data for r in resources if "test" not in r.annotation("helm.sh/hook")}


def find_annotation_routes(workload: Workload) -> list[Route]:
    """Return the maps in which a changed annotation restarts the workload's pods."""
    if workload.kind.strategy == "env-vars":
        return []
    with workload.resource.checked():
        return [
            route + _ANNOTATIONS_UNDER[part.target]
            for part in workload.kind.parts
            if part.target in _ANNOTATIONS_UNDER
            for path in part.paths
            for route, _ in reach(workload.data, part.at + path, ())
            if part.target == "podAnnotations" or value_at(workload.data, route)
        ]


def _is_stamp(change: Change, routes: list[Route]) -> bool:
    return change.route[:-1] in routes and is_stamp_annotation(change.route[-1])


def _read_stamps(data: Any, routes: list[Route]) -> dict[str, Any]:
    maps = [value_at(data, route) for route in routes]
    if not maps or not all(isinstance(annotations, dict) for annotations in maps):
        return {}
    return {
        name: value
        for name, value in maps[0].items()
        if is_stamp_annotation(name) and all(other.get(name) == value for other in maps)
    }


def _list_changes(old: dict[ObjectRef, Any], new: dict[ObjectRef, Any]) -> Iterator[Change]:
    for ref in {**old, **new}:
        if ref in old and ref in new:
            yield from _diff(ref, (), old[ref], new[ref])
        else:
            yield Change(ref, (), new.get(ref))


def _diff(ref: ObjectRef, route: Route, old: Any, new: Any) -> Iterator[Change]:
    """An absent field, a null, an empty list and an empty mapping are all equal."""
    old, new = (None if value == [] else value for value in (old, new))
    if old == new:
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        old, new = old or {}, new or {}
        for key in {**old, **new}:
            yield from _diff(ref, (*route, key), old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _diff(ref, (*route, index), *pair)
    else:
        yield Change(ref, route, new)
