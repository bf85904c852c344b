"""The JSON Schemas of the settings that are nested."""

from krm_reloader.kinds.rows import SHAPES, SOURCE_KINDS, TARGETS
from krm_reloader.manifests.fields import Data


def object_of(properties: Data, *required: str) -> Data:
    """Describe a mapping that has no other fields than these."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def array_of(items: Data, **more: int) -> Data:
    """Describe a list."""
    return {"type": "array", "items": items, **more}


_STRING = {"type": "string"}
_WORD = {"type": "string", "minLength": 1}
_BOOLEAN = {"type": "boolean"}

_EDITION = {"enum": [1, 2, 3]}

_TARGET = {
    "podTemplates": array_of(_STRING, minItems=1),
    **{target: _STRING for target in TARGETS if target != "podTemplates"},
    "references": array_of(
        object_of(
            {
                "path": _STRING,
                "kind": {"enum": list(SOURCE_KINDS)},
                "shape": {"enum": list(SHAPES)},
            },
            "path",
        )
    ),
}

_CONDITIONS = array_of(
    object_of(
        {
            "path": _STRING,
            "in": array_of(_STRING),
            "notIn": array_of(_STRING),
            "default": _STRING,
            "every": object_of({"with": _WORD, "has": _WORD}, "with", "has"),
            "holdsSome": _BOOLEAN,
            "message": _WORD,
        },
        "path",
        "message",
    )
)

_KIND = object_of(
    {
        "group": _STRING,
        "kind": _WORD,
        **_TARGET,
        "parts": array_of(object_of({"at": _STRING, **_TARGET}), minItems=1),
        "edition": _EDITION,
        "note": _WORD,
        "optIn": _BOOLEAN,
        "strategy": {"enum": ["env-vars", "annotations"]},
        "partial": _BOOLEAN,
        "merged": _BOOLEAN,
        "immutable": _BOOLEAN,
        "annotationsReachPods": _BOOLEAN,
        "workloadRef": _STRING,
        "skipWhen": _CONDITIONS,
        "warnWhen": _CONDITIONS,
        "rollout": object_of(
            {
                "keepsPods": _WORD,
                "batch": _BOOLEAN,
                "comparesText": _BOOLEAN,
                "podFields": array_of(_STRING),
            }
        ),
    },
    "group",
    "kind",
)

_CONFIG_FILE = object_of(
    {
        "configMap": _WORD,
        "namespace": _WORD,
        "key": {"type": "string", "pattern": "^[-._a-zA-Z0-9]+$"},
        "format": {"enum": ["yaml", "json", "toml", "ini", "properties", "dotenv", "postgresql"]},
        "templates": array_of(_WORD, minItems=1),
        "values": {"type": "object"},
        "set": {"type": "object"},
        "schema": {"type": ["object", "boolean"]},
        "dynamic": array_of(_WORD),
        "static": array_of(_WORD),
        "immutable": array_of(_WORD),
    },
    "configMap",
)

_STRING_MAP = {"type": "object", "additionalProperties": _STRING}

_PATHS = array_of(_STRING, minItems=1)

_PRODUCER = object_of(
    {
        "group": _STRING,
        "kind": _WORD,
        "edition": _EDITION,
        "makes": {"enum": list(SOURCE_KINDS)},
        "makesAt": _STRING,
        "when": _STRING,
        "unless": object_of({"path": _STRING, "in": array_of(_STRING)}, "path", "in"),
        "unlessSet": _PATHS,
        "suffix": _WORD,
        "each": _STRING,
        "name": _PATHS,
        "metadata": _STRING,
        "hashed": array_of(_STRING),
        "unordered": _PATHS,
        "defaults": _STRING_MAP,
        "keys": _PATHS,
        "pointer": _BOOLEAN,
        "clusterScoped": _BOOLEAN,
        "mirror": object_of(dict.fromkeys(("from", "when", "to", "only", "selector"), _WORD)),
    },
    "group",
    "kind",
)

_VARIABLES = {
    "type": "object",
    "propertyNames": {
        "pattern": "^ConfigMap/[^/]+/[^/]+$",
        "description": (
            "has a key that is not a reference to a ConfigMap; write the key as "
            "ConfigMap/NAMESPACE/NAME"
        ),
    },
    "additionalProperties": _STRING_MAP,
}

_CLUSTER = object_of(
    {
        "name": _WORD,
        "server": _WORD,
        "project": _STRING,
        "labels": _STRING_MAP,
        "annotations": _STRING_MAP,
        "kubeVersion": _WORD,
        "apiVersions": array_of(_WORD),
        "variables": _VARIABLES,
    },
    "name",
)

_VALUES_PATHS = {
    "type": "object",
    "propertyNames": {
        "pattern": "^[^/]+/[^/]+$",
        "description": "has a key that is not a Kind/name pattern; write it like Deployment/web-*",
    },
    "additionalProperties": {
        "type": "string",
        "pattern": r'^[\w-]+(\.[\w-]+|\["[^"]+"\])*$(?!\n)',
        "description": (
            "is not a path into a chart's values; write it like controller.podAnnotations"
        ),
    },
}

_REPO = object_of(
    {
        "entries": array_of(_WORD),
        "ignoreApps": array_of(_WORD),
        "reviewed": array_of(_WORD),
        "checkouts": _STRING_MAP,
        "clusters": array_of(_CLUSTER),
        "locks": array_of(_WORD),
        "plugins": {
            "type": "object",
            "additionalProperties": {"enum": ["kustomize", "helm", "directory"]},
        },
        "valuesPaths": _VALUES_PATHS,
        "variables": _VARIABLES,
    }
)

NESTED = {
    "kinds": array_of(_KIND),
    "producers": array_of(_PRODUCER),
    "configFiles": array_of(_CONFIG_FILE),
    "repo": _REPO,
}
