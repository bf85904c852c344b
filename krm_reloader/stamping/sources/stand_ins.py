"""Producers, as sources that stand in for the ConfigMaps and Secrets that they become."""

import json
from collections.abc import Iterator
from typing import Any

from krm_reloader.kinds.paths import find, parse_path, value_of
from krm_reloader.kinds.producers import PRODUCERS, SEALED_SECRET
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.sources.producer_inputs import MORE_INPUTS, Producer, is_self_contained
from krm_reloader.stamping.sources.source import Content, Source, SourceLookup, scalars
from krm_reloader.yamltext.nodes import Route
from krm_reloader.yamltext.secret_text import reveal


class StandIn(Source):
    """A producer, such as an ExternalSecret, in the place of the source that it makes.

    It is hashed by the fields that decide that source's content.
    """

    def __init__(self, producer: Producer, name: str) -> None:
        resource, row, at, item, _ = self._producer = producer
        kind = _text(item, row["makesAt"], at) if "makesAt" in row else ""
        super().__init__(kind or row.get("makes", "Secret"), resource, name)
        self.is_stand_in = True
        self.is_in_namespace = not row.get("clusterScoped")
        self.is_hashed = any(map(row.get, ("hashed", "unordered", "keys")))

    @property
    def is_pointer(self) -> bool:
        """Whether it only says where the content comes from."""
        return self._producer.row.get("pointer", True) and not is_self_contained(self.resource)

    def metadata(self, field: str) -> Data:
        """Return the producer's own `labels` or `annotations`, under those it gives the source."""
        _, row, at, item, _ = self._producer
        given = item if "each" in row else {}
        if "metadata" in row:
            with self.resource.checked():
                given = _mapping(item, row["metadata"], at)
        own = given.get(field)
        return {**super().metadata(field), **(own if isinstance(own, dict) else {})}

    def _read(self) -> Content:
        row, item, data = self._producer.row, self._producer.item, self.resource.data
        if "keys" in row:
            texts: dict[str, str] = {}
            for *steps, field in map(parse_path, row["keys"]):
                for at, parent in find(item, tuple(steps), self._producer.at):
                    texts |= scalars(parent, str(field), at)
            return Content({key: text.encode() for key, text in texts.items()})
        found = {path: value_of(data, path) for path in row.get("hashed", ())}
        for path in row.get("unordered", ()):
            listed = _pruned(value_of(data, path))
            found[path] = sorted(listed, key=_canonical) if isinstance(listed, list) else listed
        for path, default in row.get("defaults", {}).items():
            found[path] = None if found.get(path) == default else found.get(path)
        group_kind = (self.resource.group, self.resource.kind)
        if not any(row is built_in for built_in in PRODUCERS.get(group_kind, ())):
            found["item"] = item if "each" in row else None
        elif group_kind == SEALED_SECRET:
            return _sealed(data, found)
        elif group_kind in MORE_INPUTS:
            found |= MORE_INPUTS[group_kind](self._producer)
        return _fields_as_content(found)


def stand_ins(resource: Resource, rows: list[Data], catalog: SourceLookup) -> Iterator[StandIn]:
    """Yield what a producer makes. `catalog` is not asked anything before content is read."""
    for row in rows:
        unless = row.get("unless")
        if unless and _text(resource.data, unless["path"], ()) in unless["in"]:
            continue
        if any(value_of(resource.data, path) for path in row.get("unlessSet", ())):
            continue
        if "when" in row and value_of(resource.data, row["when"]) is None:
            continue
        for at, item in find(resource.data, parse_path(row["each"]) if "each" in row else ()):
            if not isinstance(item, dict):
                raise fields.wrong_type(at, "a mapping", item)
            for path in row.get("name", ["metadata.name"]):
                # An unnamed source takes the producer's name, and the producer's earlier names.
                name = "" if path == "metadata.name" and not at else _text(item, path, at)
                if name or path == "metadata.name":
                    name = (name or resource.name) + row["suffix"] if "suffix" in row else name
                    yield StandIn(Producer(resource, row, at, item, catalog), name)
                    break


def _sealed(data: Data, found: Data) -> Content:
    """A SealedSecret is hashed key by key, unless a template can mix its keys."""
    sealed = scalars(fields.mapping(data, "spec", ()), "encryptedData", ("spec",))
    unwrapped = {key: "".join(reveal(text).split()) for key, text in sealed.items()}
    if not found["spec.data"] and not found["spec.template.data"]:
        return Content({key: text.encode() for key, text in unwrapped.items()})
    templates = {key: text or "" for key, text in _mapping(data, "spec.template.data", ()).items()}
    return _fields_as_content(
        found | {"spec.encryptedData": unwrapped, "spec.template.data": templates}
    )


def _fields_as_content(found: Data) -> Content:
    pruned = _pruned(found) or {}
    return Content({path: _canonical(value) for path, value in pruned.items()}, keyed=False)


def _text(data: Data, path: str, at: Route) -> str:
    for route, value in find(data, parse_path(path), at):
        if not isinstance(value, str):
            raise fields.wrong_type(route, "a string", value)
        return value
    return ""


def _mapping(data: Data, path: str, at: Route) -> Data:
    for route, value in find(data, parse_path(path), at):
        if not isinstance(value, dict):
            raise fields.wrong_type(route, "a mapping", value)
        return value
    return {}


def _pruned(value: Any) -> Any:
    """Drop nulls and empty collections from mappings, since they mean what absence means."""
    if isinstance(value, dict):
        kept = ((str(key), _pruned(item)) for key, item in value.items())
        return {key: item for key, item in kept if item is not None} or None
    if isinstance(value, list):
        return [_pruned(item) for item in value] or None
    return value


def _canonical(value: Any) -> bytes:
    value = reveal(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()
