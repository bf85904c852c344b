"""Normalize objects, so that two ways to write the same thing are equal.

Every normalized scalar is text: the number 1 is `"1"`, and the boolean is `"true"`.
"""

from collections import Counter, OrderedDict
from typing import Any

from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.quantities import Quantity, quantity
from krm_reloader.plan.apiserver.schema import FieldSchema
from krm_reloader.regex import regex
from krm_reloader.results import Item
from krm_reloader.yamltext.nodes import Bare
from krm_reloader.yamltext.scalars import FALSE_WORDS, TRUE_WORDS, typed

_NUMBER_OR_BOOLEAN = regex(r"true|false|-?[0-9][0-9.e+-]*")


class RepeatedItem(Item):
    """An item with the key of an earlier one, and so with a number after it: `PATH #2`."""

    __slots__ = ()


class KeyedList(OrderedDict[str, Any]):
    """A list as a map from each item's merge key to the item. Order counts in a comparison."""


class QuotedString(str):
    """A string in a custom resource, which differs from the number or boolean that it spells.

    >>> QuotedString("1") == "1", QuotedString("1") == QuotedString("1")
    (False, True)
    """

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QuotedString) and str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other


def normalize(value: Any, schema: FieldSchema) -> Any:
    """Return what a manifest says, with one spelling for each scalar. Nulls stay."""
    if isinstance(value, dict):
        data = {}
        for key, child in value.items():
            if isinstance(key, dict | list):
                raise FieldError((), "has a key that is not a string; put it in quotes")
            if key not in schema.ignored:
                data[str(key)] = normalize(child, schema.child(key))
        return data
    if isinstance(value, list):
        return _key_items([normalize(item, schema) for item in value if item is not None], schema)
    if value is None or (schema.parsed_as == "text" and isinstance(value, str)):
        return value
    literal = _read_literal(value)
    if schema.parsed_as == "quantity" and isinstance(
        amount := quantity(literal or value), Quantity
    ):
        return amount
    if literal is None and schema.parsed_as != "builtin" and _NUMBER_OR_BOOLEAN.fullmatch(value):
        return QuotedString(value)
    # Keep the original string object, since its class can mark where the text came from.
    return literal or (str(value) if isinstance(value, Bare) else value)


def _read_literal(value: str | float) -> str | None:
    """Spell the number or boolean that kubectl reads, or return None for a string.

    >>> [_read_literal(Bare(text)) for text in ("0x10", "1.0", "yes", "12:30")]
    ['16', '1', 'true', None]
    """
    if isinstance(value, Bare):
        value = value in TRUE_WORDS or (False if value in FALSE_WORDS else typed(value))
    return None if isinstance(value, str) else str(value).lower().removesuffix(".0")


def _key_items(items: list[Any], schema: FieldSchema) -> list[Any] | KeyedList:
    """Key the items where the schema says how, or in a custom resource where all have names."""
    keys = schema.keys or (("name",) if schema.parsed_as == "custom" and items else ())
    if not keys:
        return items
    keyed, seen = KeyedList(), Counter[str]()
    for item in items:
        name = _name_item(item, keys, schema)
        if name is None:
            return items
        seen[name] += 1
        keyed[Item(name) if seen[name] == 1 else RepeatedItem(f"{name} #{seen[name]}")] = item
    return keyed


def _name_item(item: Any, keys: tuple[str, ...], schema: FieldSchema) -> str | None:
    """Join an item's keys, less those at their default: `53` for TCP, and `53/UDP`."""
    if not keys[0]:
        return str(item) if isinstance(item, str) else None
    if not isinstance(item, dict) or not isinstance(item.get(keys[0]), str):
        return None
    more = [key for key in keys[1:] if item.get(key) and item[key] != schema.defaults.get(key)]
    return "/".join(str(item[key]) for key in (keys[0], *more))


def add_defaults(data: Any, schema: FieldSchema) -> Any:
    """Return what the server stores for a normalized value: with defaults, and without zeros."""
    if isinstance(data, KeyedList):
        return KeyedList([(key, add_defaults(item, schema)) for key, item in data.items()])
    if isinstance(data, list):
        return [add_defaults(item, schema) for item in data]
    if not isinstance(data, dict):
        return data
    kept: Data = {}
    for key, value in data.items():
        child = schema.child(key)
        value = value if isinstance(value, str) else add_defaults(value, child)
        if not _is_absent(value, child):
            kept[key] = value
    for key, value in schema.defaults.items():
        if key not in kept:
            kept[key] = add_defaults(value, schema.child(key))
    if schema.finish:
        schema.finish(kept)
    return kept


def _is_absent(value: Any, schema: FieldSchema) -> bool:
    if isinstance(value, str):
        return value in schema.zeros
    if isinstance(value, list | KeyedList):
        return not value and schema.parsed_as != "custom"
    return value is None or (not value and schema.empty_is_absent)
