"""The fields of a source's `helm`, `kustomize` and `directory` blocks, and their types."""

from typing import Any

from krm_reloader.manifests.fields import FieldError, wrong_type
from krm_reloader.results import suggestion
from krm_reloader.yamltext.nodes import Route
from krm_reloader.yamltext.scalars import FALSE_WORDS, TRUE_WORDS, spell

# A shape is `str`, `bool`, `dict` for any mapping, `[shape]`, `{str: shape}`, or a dict of fields.
_JSONNET_VARIABLES = [{"name": str, "value": str, "code": bool}]
_TARGET = ("group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector")
BLOCKS: dict[str, dict[str, Any]] = {
    "helm": {
        "releaseName": str,
        "namespace": str,
        "valueFiles": [str],
        "ignoreMissingValueFiles": bool,
        "values": str,
        "valuesObject": dict,
        "parameters": [{"name": str, "value": str, "forceString": bool}],
        "fileParameters": [{"name": str, "path": str}],
        "skipCrds": bool,
        "skipTests": bool,
        "skipSchemaValidation": bool,
        "kubeVersion": str,
        "apiVersions": [str],
        "version": str,
        "passCredentials": bool,
    },
    "kustomize": {
        "namePrefix": str,
        "nameSuffix": str,
        "namespace": str,
        "images": [str],
        "replicas": [{"name": str, "count": str}],
        "commonLabels": {str: str},
        "forceCommonLabels": bool,
        "labelWithoutSelector": bool,
        "labelIncludeTemplates": bool,
        "commonAnnotations": {str: str},
        "commonAnnotationsEnvsubst": bool,
        "forceCommonAnnotations": bool,
        "patches": [
            {
                "path": str,
                "patch": str,
                "target": dict.fromkeys(_TARGET, str),
                "options": {str: bool},
            }
        ],
        "components": [str],
        "ignoreMissingComponents": bool,
        "version": str,
        "kubeVersion": str,
        "apiVersions": [str],
    },
    "directory": {
        "recurse": bool,
        "include": str,
        "exclude": str,
        "disableExtensionFilter": bool,
        "jsonnet": {"extVars": _JSONNET_VARIABLES, "tlas": _JSONNET_VARIABLES, "libs": [str]},
    },
}


def checked(value: Any, shape: Any, route: Route, *, strict: bool) -> Any:
    """Return the value as that shape, with every absent field empty. Raises `FieldError`.

    An unknown field is an error if `strict`, and else dropped, as the API server drops it.

    >>> checked({"code": "true"}, {"name": str, "code": bool}, (), strict=True)
    {'name': '', 'code': True}
    """
    if shape is str or shape is bool:
        return _scalar(value, shape, route)
    if isinstance(shape, list):
        if not isinstance(value, list | None):
            raise wrong_type(route, "a list", value)
        items = enumerate(value or [])
        return [checked(item, shape[0], (*route, n), strict=strict) for n, item in items]
    if not isinstance(value, dict | None):
        raise wrong_type(route, "a mapping", value)
    if shape is dict:
        return value
    given = {str(key): item for key, item in (value or {}).items()}
    fields = dict.fromkeys(given, shape[str]) if str in shape else shape
    for key in given:
        if strict and key not in fields:
            raise FieldError((*route, key), f"is unknown; {suggestion(key, fields)}")
    return {
        key: checked(given.get(key), inner, (*route, key), strict=strict)
        for key, inner in fields.items()
    }


def _scalar(value: Any, shape: type, route: Route) -> str | bool:
    if isinstance(value, dict | list):
        raise wrong_type(route, "a string" if shape is str else "true or false", value)
    text = "" if value is None else str(value) if isinstance(value, str) else spell(value)
    if shape is str:
        return text
    if text and text not in TRUE_WORDS | FALSE_WORDS:
        raise FieldError(route, "is not a boolean; make it true or false")
    return text in TRUE_WORDS


def is_blank(value: Any) -> bool:
    """Say whether a checked value holds nothing. Argo CD drops such a block from a source.

    >>> is_blank({"recurse": False, "jsonnet": {"libs": []}}), is_blank({"recurse": True})
    (True, False)
    """
    return all(map(is_blank, value.values())) if isinstance(value, dict) else not value
