"""Apply a patch that we committed, to learn what it gives without another build."""

from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.patterns import matches_whole
from krm_reloader.yamltext.nodes import Route, overlaid, value_at, with_value

_NAME = ("metadata", "name")


def selects(target: Any, resource: Resource) -> bool:
    """Say whether a patch's `target` selects an object. Each field is a regular expression."""
    names = ("group", "kind", "name", "namespace")
    patterns = {name: value_at(target, (name,)) for name in names}
    return all(
        matches_whole(str(pattern), getattr(resource, name))
        for name, pattern in patterns.items()
        if pattern
    )


def apply_patch(data: Data, patch: Any) -> Data:
    """Apply a merge patch or RFC 6902 operations, as `reports.patches.make_patch` makes them.

    The `test` operations are passed over. Raises `ValueError` if the patch does not fit at all.

    >>> apply_patch({"a": [1]}, [{"op": "add", "path": "/a/-", "value": 2}])
    {'a': [1, 2]}
    >>> apply_patch({}, [{"op": "replace", "path": "/a/0", "value": 2}])
    {'a': [2]}
    """
    try:
        if isinstance(patch, dict):
            # A patch's own kind and name do not count, since it has a target.
            body = {key: patch[key] for key in patch.keys() - {"apiVersion", "kind"}}
            merged: Data = with_value(overlaid(data, body), _NAME, value_at(data, _NAME))
            return merged
        for operation in patch:
            if operation["op"] != "test":
                data = _set(data, operation["path"].split("/")[1:], operation["value"])
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(error) from None
    return data


def _set(data: Data, steps: list[str], value: Any) -> Data:
    route: Route = ()
    for depth, step in enumerate(steps, 1):
        parent = value_at(data, route)
        # A list's item is absent if it comes from the stamps of a base, which were taken out.
        if step == "-" or (step.isdigit() and int(step) >= len(parent or ())):
            if depth < len(steps):
                raise LookupError(step)
            value = [*(parent or ()), value]
        elif isinstance(parent, list):
            route += (int(step),)
        else:
            route += (step.replace("~1", "/").replace("~0", "~"),)
    edited: Data = with_value(data, route, value)
    return edited
