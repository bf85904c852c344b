"""The JSON Schema of a lock."""

from krm_reloader.manifests.fields import Data
from krm_reloader.settings.load import API_VERSION
from krm_reloader.settings.nested_schemas import array_of, object_of

_NAME = {"type": "string", "minLength": 1}


def _hex(digits: int) -> Data:
    description = f"must be {digits} hex digits in quotes; generate the lock file again"
    return {"type": "string", "pattern": f"^[0-9a-f]{{{digits}}}$", "description": description}


_SOURCE = object_of(
    {
        "kind": {"enum": ["ConfigMap", "Secret"]},
        "namespace": _NAME,
        "name": _NAME,
        "keys": {"type": "object", "additionalProperties": _hex(64)},
    },
    "kind",
    "namespace",
    "name",
    "keys",
)

LOCK_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "A krm-reloader lock file",
    **object_of(
        {
            "apiVersion": {"enum": [API_VERSION]},
            "kind": {"const": "Lock"},
            "metadata": {"type": "object"},
            "cluster": _NAME,
            "from": {"const": "git"},
            "keyId": _hex(16),
            "narrowed": array_of(_NAME),
            "sources": array_of(_SOURCE),
        },
        "apiVersion",
        "kind",
        "sources",
    ),
}
