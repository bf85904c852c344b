"""Read an app's top kustomization as Flux does, which is more lenient than kustomize.

Flux drops each field that it does not know, and turns a number or a boolean into the string that a
field needs. It then gives kustomize the result.
"""

from typing import Any

from krm_reloader.repo.apps.go_templates import as_json
from krm_reloader.yamltext.nodes import Bare


def _strings(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.lower().split(), str)


# In a schema, `str` is a string or a collection of strings, and None is anything.
_OPTIONS = _strings("labels annotations") | dict.fromkeys(["disablenamesuffixhash", "immutable"])
_GENERATOR = _strings("namespace name behavior literals files envs env type") | {
    "options": _OPTIONS
}
_TARGET = _strings("group version kind name namespace annotationSelector labelSelector")
_PATCH = _strings("path patch") | {"target": _TARGET, "options": None}
_IMAGE = _strings("name newName tagSuffix newTag digest")
_KUSTOMIZATION = {
    **_strings("apiVersion kind openapi namePrefix nameSuffix namespace buildMetadata"),
    **_strings("commonLabels commonAnnotations patchesStrategicMerge resources components crds"),
    **_strings("bases configurations generators transformers validators"),
    **dict.fromkeys(["replacements", "replicas", "vars", "sortoptions"]),
    **dict.fromkeys(["helmglobals", "helmcharts", "helmchartinflationgenerator"]),
    **dict.fromkeys(["patches", "patchesjson6902"], _PATCH),
    **dict.fromkeys(["images", "imagetags"], _IMAGE),
    **dict.fromkeys(["configmapgenerator", "secretgenerator"], _GENERATOR),
    "generatoroptions": _OPTIONS,
    "metadata": _strings("name namespace labels annotations"),
    "labels": {"pairs": str, **dict.fromkeys(["includeselectors", "includetemplates", "fields"])},
}


def list_corrections(kustomization: Any) -> dict[str, Any]:
    """Return the fields that Flux reads differently. A field that Flux drops is None.

    >>> list_corrections({"prune": "a", "namespace": "b", "images": [{"newTag": Bare("1.10")}]})
    {'prune': None, 'images': [{'newTag': '1.1'}]}
    """
    if not isinstance(kustomization, dict):
        return {}
    corrected = _conform(kustomization, _KUSTOMIZATION)
    return {
        key: corrected.get(key)
        for key, value in kustomization.items()
        if key not in corrected or as_json(corrected[key]) != as_json(value)
    }


def _conform(node: Any, schema: Any) -> Any:
    if schema is None:
        return node
    if isinstance(node, list):
        return [_conform(item, schema) for item in node]
    if isinstance(node, dict) and schema is str:
        return {key: _conform(value, str) for key, value in node.items()}
    if isinstance(node, dict):
        known = (key for key in node if str(key).lower() in schema)
        return {key: _conform(node[key], schema[key.lower()]) for key in known}
    value = as_json(node) if isinstance(node, Bare) else None
    if isinstance(value, float):
        # Go prints the number as a float32.
        return f"{value:.7g}"
    return str(value).lower() if isinstance(value, int) else node
