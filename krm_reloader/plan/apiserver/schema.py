"""What a plan must know about a field in order to compare and merge it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from krm_reloader.manifests.fields import Data


class FieldSchema(NamedTuple):
    """Describes a scalar or a mapping, or each item of a list."""

    # `builtin` is a field of a Go type, `custom` is JSON that is stored as given, `text` is always
    # a string, and `quantity` is an amount such as `500m`.
    parsed_as: Literal["builtin", "custom", "text", "quantity"] = "builtin"
    fields: Mapping[str, FieldSchema] = {}  # The schema of each child
    values: FieldSchema | None = None  # The schema of every entry of a map
    defaults: Mapping[str, Any] = {}  # What the server fills in
    finish: Callable[[Data], None] | None = None  # Adds the defaults that depend on other fields.
    zeros: tuple[str, ...] = ()  # Scalars that the server treats as absent
    empty_is_absent: bool = False  # The server treats an empty mapping as absent.
    keys: tuple[str, ...] = ()  # The fields that identify an item when an apply merges the list
    ignored: tuple[str, ...] = ()  # Children that an apply cannot set
    sticky: tuple[str, ...] = ()  # Children that an apply cannot remove
    retain_keys: bool = False  # A client-side apply drops children that the manifest lacks.
    atomic: bool = False  # A server-side apply replaces the whole mapping.

    def child(self, name: str) -> FieldSchema:
        """Return the schema of a field. An unknown field is read as in a custom resource."""
        return self.fields.get(name) or self.values or CUSTOM


TEXT = FieldSchema("text")
QUANTITY = FieldSchema("quantity")
STRINGS = FieldSchema(values=TEXT, empty_is_absent=True)
QUANTITIES = FieldSchema(values=QUANTITY, empty_is_absent=True)

_CONVENTIONS: dict[str, FieldSchema] = {}
CUSTOM = FieldSchema("custom", _CONVENTIONS)
# A custom resource has no schema here, but these fields mean the same in nearly all of them.
_CONVENTIONS |= {
    "metadata": FieldSchema(
        "custom",
        {"annotations": STRINGS, "labels": STRINGS},
        empty_is_absent=True,
        ignored=("creationTimestamp",),
    ),
    "resources": FieldSchema(
        "custom", dict.fromkeys(["limits", "requests"], FieldSchema("custom", values=QUANTITY))
    ),
    **dict.fromkeys(["annotations", "labels"], FieldSchema("custom", values=CUSTOM)),
}
