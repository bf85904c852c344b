"""The JSON Schema of a baseline."""

from krm_reloader.settings.load import API_VERSION
from krm_reloader.settings.nested_schemas import array_of, object_of

_TEXT = {"type": "string"}
_DIGEST = {
    "type": "string",
    "pattern": "^[0-9a-f]{16}$",
    "description": "must be 16 hex digits in quotes",
}
_ENTRY = object_of(
    {
        **dict.fromkeys(("cluster", "namespace", "kind", "name", "app", "release"), _TEXT),
        "committed": _DIGEST,
        "sources": {"type": "object", "additionalProperties": _DIGEST},
    },
    *("cluster", "namespace", "kind", "name", "app", "sources"),
)

BASELINE_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "A krm-reloader baseline file",
    **object_of(
        {
            "apiVersion": {"enum": [API_VERSION]},
            "kind": {"const": "Baseline"},
            "metadata": {"type": "object"},
            "workloads": array_of(_ENTRY),
        },
        "apiVersion",
        "kind",
        "workloads",
    ),
}
