"""Work out what an apply makes of an object, from the object, the last manifest and the new one."""

from dataclasses import dataclass, field
from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.plan.apiserver.normalize import KeyedList
from krm_reloader.plan.apiserver.schema import TEXT, FieldSchema
from krm_reloader.yamltext.nodes import Route

_EMPTY: tuple[Any, ...] = ("", {}, [])
_ZEROS = ("0", "false")


@dataclass
class Merger:
    """One apply. A field that the object has and neither manifest names stays as it is."""

    server_side: bool
    is_live: bool
    lacks_last_applied: bool
    removed: list[Route] = field(default_factory=list)  # In the last manifest, not in the new one

    def merge(self, live: Any, last: Any, new: Any, schema: FieldSchema, at: Route = ()) -> Any:
        """Return what replaces `live`, the object's value, given the last and the new manifest."""
        is_custom_list = (
            self.is_live and schema.parsed_as == "custom" and isinstance(live, KeyedList)
        )
        if is_custom_list and isinstance(new, list) and len(live) == len(new):
            # The server has named the items, as Knative does a lone container.
            items = self.merge(list(live.values()), last, new, schema, at)
            return KeyedList(zip(live, items, strict=True))
        is_replaced = schema.atomic and self.server_side and not isinstance(new, KeyedList)
        if is_replaced or type(live) is not type(new):
            return new
        last = last if type(last) is type(new) else None
        if isinstance(new, KeyedList):
            return self._merge_items(live, last or {}, new, schema, at)
        if isinstance(new, dict):
            return self._merge_fields(live, last or {}, new, schema, at)
        if isinstance(new, list) and schema.parsed_as == "custom" and len(live) == len(new):
            # The list is replaced, but the server will give its items the same defaults again.
            lasts = last if last and len(last) == len(new) else [None] * len(new)
            triples = enumerate(zip(live, lasts, new, strict=True))
            return [self.merge(*triple, schema, (*at, index)) for index, triple in triples]
        return new

    def _merge_fields(
        self, live: Data, last: Data, new: Data, schema: FieldSchema, at: Route
    ) -> Data:
        merged = {} if schema.retain_keys and not self.server_side else dict(live)
        if self.server_side and schema.values == TEXT:
            # Here the server stores a null as an empty string.
            last, new = ({key: side[key] or "" for key in side} for side in (last, new))
        for key in last:
            if new.get(key) is None and key in live:
                self.removed.append((*at, key))
                merged[key] = self._remove_field(
                    live[key], last[key], schema.child(key), (*at, key)
                )
        for key, value in new.items():
            if key not in live and self._was_dropped(key, value, last, schema):
                continue
            if value is not None:
                child = schema.child(key)
                merged[key] = self.merge(live.get(key), last.get(key), value, child, (*at, key))
            elif not self.server_side:
                merged[key] = None
        for key in schema.sticky:
            merged[key] = merged.get(key) or live.get(key)
        return merged

    def _remove_field(self, live: Any, last: Any, schema: FieldSchema, at: Route) -> Any:
        """Return what is left of a removed field: a server-side apply keeps others' entries."""
        is_map = isinstance(live, dict) and (schema.empty_is_absent or schema.values)
        if self.server_side and self.is_live and (is_map or isinstance(live, KeyedList)):
            return self.merge(live, last, type(live)(), schema, at)
        return None

    def _was_dropped(self, key: str, value: Any, last: Data, schema: FieldSchema) -> bool:
        """Say whether a live object lacks a field only because a webhook leaves out zeros."""
        if not self.is_live or schema.parsed_as != "custom":
            return False
        if key in last:
            return value in (*_EMPTY, *_ZEROS) and last[key] in (value, None)
        return self.lacks_last_applied and value in _EMPTY

    def _merge_items(
        self, live: KeyedList, last: Data, new: KeyedList, schema: FieldSchema, at: Route
    ) -> KeyedList:
        # Each item that someone else added stays behind the item that it followed.
        followers: dict[str | None, list[tuple[str, Any]]] = {}
        leader = None
        for key, item in live.items():
            if key in new:
                leader = key
            elif schema.keys and key not in last:
                followers.setdefault(leader, []).append((key, item))
        merged = KeyedList(followers.get(None, ()))
        for key, item in new.items():
            merged[key] = self.merge(live.get(key), last.get(key), item, schema, (*at, key))
            merged.update(followers.get(key, ()))
        return merged
