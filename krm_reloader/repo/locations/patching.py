"""Apply a patch that we committed, to learn what it gives without another build."""

from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.yamltext.nodes import Route, overlaid, value_at, with_value


def apply_patch(data: Data, patch: Any) -> Data:
    """Apply a merge patch or RFC 6902 operations, as `reports.patches.make_patch` makes them.

    The `test` operations are passed over. Raises `ValueError` if the patch does not fit at all.

    >>> apply_patch({"a": [1]}, [{"op": "add", "path": "/a/-", "value": 2}])
    {'a': [1, 2]}
    """
    try:
        if isinstance(patch, dict):
            merged: Data = overlaid(data, patch)
            return merged
        for operation in patch:
            if operation["op"] != "test":
                data = _set(data, operation["path"].split("/")[1:], operation["value"])
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(error) from None
    return data


def _set(data: Data, steps: list[str], value: Any) -> Data:
    route: Route = ()
    for step in steps:
        parent = value_at(data, route)
        if step == "-":
            value = [*(parent or ()), value]
        elif isinstance(parent, list):
            route += (int(step),)
        else:
            route += (step.replace("~1", "/").replace("~0", "~"),)
    edited: Data = with_value(data, route, value)
    return edited
