"""The schemas of the built-in kinds, read from the data that `make shapes` generates."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.plan.apiserver.defaults import add_computed_defaults
from krm_reloader.plan.apiserver.normalize import normalize
from krm_reloader.plan.apiserver.schema import CUSTOM, QUANTITIES, QUANTITY, STRINGS, FieldSchema

_LEAVES = {
    "string": FieldSchema("text", zeros=("",)),
    "integer": FieldSchema(zeros=("0", "")),
    "boolean": FieldSchema(zeros=("false",)),
    "optional": FieldSchema(),
    "time": FieldSchema(),
    "quantity": QUANTITY,
    "strings": STRINGS,
    "quantities": QUANTITIES,
    "any": CUSTOM,
}


@cache
def load_schema(api_version: str, kind: str) -> FieldSchema:
    """Return a kind's schema. For a version that is not served, use the preferred version.

    >>> load_schema("apps/v1", "Deployment").child("spec").defaults["replicas"]
    '1'
    >>> load_schema("example.com/v1", "Widget").parsed_as
    'custom'
    """
    group, _, version = api_version.rpartition("/")
    built: dict[str, FieldSchema] = {}
    if versions := _load_data()["kinds"].get(f"{group}/{kind}"):
        return _build_struct(versions.get(version) or next(iter(versions.values())), built)
    return CUSTOM._replace(fields={**CUSTOM.fields, "metadata": _load_metadata()})


@cache
def _load_metadata() -> FieldSchema:
    return _build_struct("ObjectMeta", {})._replace(empty_is_absent=True)


@cache
def _load_data() -> Data:
    data: Data = json.loads(Path(__file__).with_name("shapes.json").read_bytes())
    return data


def _build_struct(name: str, built: dict[str, FieldSchema]) -> FieldSchema:
    """Build a type's schema. Add it to `built` before its fields, since it may contain itself."""
    if name not in built:
        entry = _load_data()["types"][name]
        fields: dict[str, FieldSchema] = {}
        schema = built[name] = FieldSchema(fields=fields)
        fields |= {key: _build_field(field, built) for key, field in entry["fields"].items()}
        schema = schema._replace(defaults=normalize(entry.get("defaults", {}), schema))
        built[name] = add_computed_defaults(name.partition("/")[0], schema)
    return built[name]


def _build_field(field: str | list[Any], built: dict[str, FieldSchema]) -> FieldSchema:
    name, traits = (field, {}) if isinstance(field, str) else field
    schema = _LEAVES.get(name) or _build_struct(name, built)
    if traits.get("map"):
        return FieldSchema(values=schema, empty_is_absent=True)
    if not traits:
        return schema
    return schema._replace(
        keys=tuple(traits.get("keys", ())),
        retain_keys="retainKeys" in traits,
        atomic="atomic" in traits,
        empty_is_absent=schema.empty_is_absent or "emptyIsAbsent" in traits,
    )
