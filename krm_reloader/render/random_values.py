"""Find the keys to which a chart gives another value on every render."""

from collections.abc import Iterable, Sequence
from typing import Any

from krm_reloader.kinds.producers import CONFIG_MAP, SECRET
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.manifests.wanted import Wanted

_KINDS = frozenset({CONFIG_MAP, SECRET})
_CONTENT_FIELDS = ("data", "stringData", "binaryData")


def random_keys(
    resources: Iterable[Resource], again: Sequence[Text]
) -> dict[Resource, frozenset[str]]:
    """Compare the ConfigMaps and Secrets of two renders.

    Objects are paired by kind, namespace and name, and duplicates in their order.
    """
    twins: dict[tuple[str, str, str], list[Resource]] = {}
    for text in again:
        for twin in Manifest(text.text, text.file, Wanted(_KINDS)).resources():
            twins.setdefault((twin.kind, twin.namespace, twin.name), []).append(twin)
    found = {}
    for resource in resources:
        waiting = twins.get((resource.kind, resource.namespace, resource.name))
        if not waiting or (resource.group, resource.kind) not in _KINDS:
            continue
        ours, theirs = _content(resource), _content(waiting.pop(0))
        keys = frozenset(key for key in {*ours, *theirs} if ours.get(key) != theirs.get(key))
        if keys:
            found[resource] = keys
    return found


def _content(resource: Resource) -> dict[str, Any]:
    """Return the values as written. `stringData` wins over `data`, as in the API server."""
    sections = (resource.data.get(field) for field in _CONTENT_FIELDS)
    return {
        str(key): value
        for section in sections
        if isinstance(section, dict)
        for key, value in section.items()
    }
