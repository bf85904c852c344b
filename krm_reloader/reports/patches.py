"""The stamps as kustomize patches, for `stamp --output patches` and the stamps file.

A patch may outlive the base it was made from. So it only adds, and where it must count on the
base (a list's order, a missing parent) a `test` stops the build before anything is overwritten.
"""

from collections import Counter
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.pipeline import Outcome
from krm_reloader.results import ReloaderError, Result
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.scope import OWNER
from krm_reloader.stamping.targets.target import Addition
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import Quoted, Route, value_at, with_value
from krm_reloader.yamltext.render import dump
from krm_reloader.yamltext.secret_text import reveal

_UNPLACED = ("", "default")
_ESCAPES = str.maketrans({char: f"\\{char}" for char in r"[]\.^$*+?(){}|"})
# The lists of a pod in which the API server lets two items have one merge key.
_MERGE_KEYS = {
    "env": "name",
    "hostAliases": "ip",
    "imagePullSecrets": "name",
    "ports": "containerPort",
    "topologySpreadConstraints": "topologyKey",
}


def patches(outcome: Outcome, settings: Settings) -> str:
    """Return one patch for each object that has stamps or is claimed."""
    if outcome.rewritten or outcome.created:
        message = (
            "edits a ConfigMap, but --output patches can only output stamps; use stamp --in-place"
        )
        raise ReloaderError(settings.result("error", "setting-invalid", ("configFiles",), message))
    namesakes = Counter((w.resource.kind, w.resource.name) for w in outcome.workloads)
    ordered = sorted(
        outcome.workloads, key=lambda w: rank_patch(w.resource.name, w.resource.namespace)
    )
    listed = []
    for workload in ordered:
        resource = workload.resource
        additions = list_additions(workload, settings.id if workload.claimed else "")
        if body := make_patch(resource, additions):
            shared = namesakes[resource.kind, resource.name] > 1
            listed.append(
                {"target": target_for(resource, name_is_shared=shared), "patch": dump(body)}
            )
    return dump({"patches": listed})


def doubts(outcome: Outcome) -> list[Result]:
    """Warn, once, where the build does not show which of two namesakes' patches must go last."""
    first: dict[tuple[str, str], Workload] = {}
    for workload in outcome.workloads:
        resource = workload.resource
        if resource.namespace in _UNPLACED:
            continue
        other = first.setdefault((resource.kind, resource.name), workload)
        if other.stamps != workload.stamps:
            message = (
                f"has the same name as a workload in the namespace {other.resource.namespace}. If "
                "an overlay makes one workload as a copy of the other, kustomize applies the stamp "
                "patches of both workloads to the copy; remove the namespace from their shared "
                "base, and run krm-reloader check on the patched build"
            )
            return [resource.warning("patch-namesake", message)]
    return []


def rank_patch(name: str, namespace: str) -> tuple[int, bool]:
    """Return the key by which patches are ordered.

    A target also selects an object that had its name or namespace before a prefix or an overlay
    changed them. The patch of that object must come later, so that it wins.
    """
    return len(name), namespace not in _UNPLACED


def target_for(resource: Resource, *, name_is_shared: bool = False) -> Data:
    """Return the `target` of a patch for exactly this object."""
    target = {
        "group": resource.group,
        "version": resource.api_version.rpartition("/")[2],
        "kind": resource.kind,
        "name": _escaped(resource.name),
        "namespace": _escaped(resource.namespace) or ("default" if name_is_shared else ""),
    }
    return {key: value for key, value in target.items() if value}


def _escaped(name: str) -> str:
    """kustomize reads a target's name and namespace as regular expressions."""
    return str(reveal(name)).translate(_ESCAPES)


def list_additions(workload: Workload, owner: str) -> list[Addition]:
    """Return what a patch must add: the workload's stamps, and its `owner` if there is one."""
    additions = [a for target, _, stamps in workload.targets for a in target.additions(stamps)]
    additions.sort(key=lambda addition: addition.name)
    claim = Addition(("metadata", "annotations"), OWNER, {OWNER: Quoted(owner)})
    return [*additions, claim] if owner else additions


def make_patch(
    resource: Resource, additions: list[Addition], *, exact: bool = False
) -> Data | list[Data]:
    """Return a merge patch, or RFC 6902 operations where a list is involved, or an empty list.

    With `exact`, operations are also used where a merge would change something else.
    """
    is_altered = exact and _is_altered_by_merge(resource.data)
    if not additions or is_altered or any(map(_involves_list, additions)):
        return _operations(resource.data, additions)
    merge = {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"name": resource.name},
    }
    for addition in additions:
        present = value_at(merge, addition.route) or {}
        merge = with_value(merge, addition.route, {**present, **dict(addition.entry)})
    return merge


def _involves_list(addition: Addition) -> bool:
    return isinstance(addition.entry, list) or any(isinstance(s, int) for s in addition.route)


def has_repeated_items(value: Any) -> bool:
    """Say whether a list has two items with one merge key. Any merge patch drops the first.

    >>> has_repeated_items({"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]})
    True
    """
    return _has_repeats(_list_non_strings(value))


def _is_altered_by_merge(data: Data) -> bool:
    """Any merge patch drops a null too."""
    found = _list_non_strings(data)
    return _has_repeats(found) or None in map(itemgetter(1), found)


def _list_non_strings(root: Any) -> list[tuple[Any, Any]]:
    """List the collections and nulls at any depth, each after its key or its index."""
    found: list[tuple[Any, Any]] = [(None, root)]
    for _, node in found:
        if isinstance(node, (dict, list)):
            for entry in node.items() if isinstance(node, dict) else enumerate(node):
                if not isinstance(entry[1], str):
                    found.append(entry)
    return found


def _has_repeats(found: list[tuple[Any, Any]]) -> bool:
    return any(
        len({str(value_at(item, (_MERGE_KEYS[field],))) for item in items}) < len(items)
        for field, items in found
        if field in _MERGE_KEYS and isinstance(items, list)
    )


def _operations(data: Data, additions: list[Addition]) -> list[Data]:
    guards = {at: value for a in additions for at, value in _identities(data, a.route)}
    operations = [_operation("test", route, value) for route, value in guards.items()]
    for addition in additions:
        operations += _adding(data, addition)
        data = with_value(data, addition.route, value_at(data, addition.route) or addition.entry)
    return operations


def _identities(data: Data, route: Route) -> Iterator[tuple[Route, Any]]:
    """Yield what tells each list item on a route from the others: its names, or all of it."""
    for depth, step in enumerate(route, 1):
        if isinstance(step, int):
            at, item = route[:depth], value_at(data, route[:depth])
            names = [
                ((*at, key), value)
                for key, value in item.items()
                if isinstance(value, str) and str(key).lower().endswith("name")
            ]
            yield from names or [(at, item)]


def _adding(data: Data, addition: Addition) -> list[Data]:
    """Return the operations that add one entry, making its map or list if need be."""
    route, entry, replaces = addition.route, addition.entry, addition.replaces
    for depth in range(1, len(route) + 1):
        if value_at(data, route[:depth]) is None:
            new = with_value(None, route[depth:], entry)
            return [_operation("test", route[:depth], None), _operation("add", route[:depth], new)]
    if isinstance(entry, dict):
        return [_operation("add", (*route, name), value) for name, value in entry.items()]
    if replaces is None:
        return [_operation("add", (*route, "-"), entry[0])]
    at = (*route, replaces)
    known_by = (*at, *addition.identity)
    return [
        _operation("test", known_by, value_at(data, known_by)),
        _operation("replace", at, entry[0]),
    ]


def _operation(op: str, route: Route, value: Any) -> Data:
    steps = (str(step).replace("~", "~0").replace("/", "~1") for step in route)
    return {"op": op, "path": "".join(f"/{step}" for step in steps), "value": value}
