"""Warn about Reloader annotations that do not do what their author meant."""

from collections.abc import Iterator
from typing import Literal

from krm_reloader.results import Result
from krm_reloader.settings.annotation_keys import DEFAULT_KEYS
from krm_reloader.settings.values import GO_FALSE, GO_TRUE
from krm_reloader.stamping.patterns import glob_as_pattern, is_name
from krm_reloader.stamping.scope import OWNER
from krm_reloader.stamping.selection import Annotated, Annotation
from krm_reloader.stamping.stamps import is_stamp_annotation
from krm_reloader.stamping.targets.post_renderer import WORKLOADS

Location = Literal["workload", "pods", "source", "elsewhere"]

_ON_SOURCES = ("match", "ignore")
_ROLLOUT_STRATEGY = "reloader.stakater.com/rollout-strategy"
_DISTINGUISHING_WORDS = ("exclud", "pause", "configmap", "secret")
_PAUSES = "krm-reloader does not run in the cluster and cannot pause a rollout"
_MEANINGLESS = {
    "deployment.reloader.stakater.com/pause-period": _PAUSES,
    "deployment.reloader.stakater.com/paused-at": _PAUSES,
}


def lint(annotated: Annotated, location: Location, keys: dict[str, str]) -> Iterator[Result]:
    """Check one annotation map."""
    resource, route, values = annotated
    for key, value in values.items():
        if not isinstance(key, str) or is_stamp_annotation(key):
            continue
        if key in keys.values():
            name = next(name for name in keys if keys[name] == key)
            text = value if isinstance(value, str) else ""
            misplaced = _misplaced(name, location)
            faults = [misplaced] if misplaced else _faults(name, Annotation(text, resource, route))
        elif "reloader" in key.lower() or "stakater" in key.lower():
            faults = _unknown(key, location, keys)
            if key == _ROLLOUT_STRATEGY and (resource.kind, location) != ("Rollout", "workload"):
                faults = ["works only in a Rollout's metadata.annotations; remove it"]
        else:
            continue
        for fault in faults:
            yield resource.warning("annotation-ineffective", fault, (*route, key))


def _misplaced(name: str, location: Location) -> str:
    if name == "ignore" and location != "source":
        return (
            "has no effect here; put it on a ConfigMap or Secret, or opt a workload out by "
            'setting its Reloader auto annotation to "false"'
        )
    if name in _ON_SOURCES:
        return "" if location == "source" else "has no effect here; put it on a ConfigMap or Secret"
    if location in ("workload", "pods"):
        return ""
    return "has no effect here; move it to the annotations of the workload or its pod template"


def _faults(name: str, annotation: Annotation) -> list[str]:
    text = annotation.text
    if name.endswith("Reload"):
        return [
            f'"{entry}" is read as a regular expression, not a glob; did you mean "{meant}"?'
            for entry in annotation.entries()
            if (meant := glob_as_pattern(entry)) != entry
        ]
    if name.endswith("Exclude"):
        return [
            (
                f'"{entry}" is matched as an exact name, not as a pattern; list each name, or '
                "put the pattern in the setting ignoreSources"
            )
            for entry in annotation.entries()
            if not is_name(entry)
        ]
    if name.lower().endswith("auto"):
        known = not text or text in GO_TRUE | GO_FALSE
        return [] if known else [f'"{text}" counts as false; write "true" or "false"']
    known = text in ("true", "") or text in GO_FALSE
    return [] if known else [f'"{text}" counts as false; only "true" turns this annotation on']


def _unknown(key: str, location: Location, keys: dict[str, str]) -> list[str]:
    from difflib import get_close_matches

    if key in _MEANINGLESS:
        return [f"has no effect, because {_MEANINGLESS[key]}; remove the annotation"]
    if key == OWNER and location in ("pods", "elsewhere"):
        return ["has no effect here; move it to the workload's own metadata.annotations"]
    if key in (OWNER, WORKLOADS, _ROLLOUT_STRATEGY):
        return []
    renamed = {default: keys[name] for name, default in DEFAULT_KEYS.items()}
    if key in renamed:
        return [
            (
                "has no effect, because the setting annotationKeys renames this annotation; use "
                f'"{renamed[key]}"'
            )
        ]
    lowered = key.lower()
    known = [*keys.values(), OWNER, WORKLOADS, _ROLLOUT_STRATEGY, *_MEANINGLESS]
    # The nearest spelling can mean the opposite, so first narrow by the words that set them apart.
    for word in _DISTINGUISHING_WORDS:
        if word in lowered:
            known = [candidate for candidate in known if word in candidate] or known
    if "exclud" not in lowered:
        known = [candidate for candidate in known if "exclud" not in candidate]
    cutoff = 0.6 if any(word in lowered for word in ("exclud", "pause")) else 0.82
    near = get_close_matches(lowered, known, 1, cutoff)
    if near and near[0] in _MEANINGLESS:
        return _unknown(near[0], location, keys)
    names_a_kind = any(word in lowered for word in ("configmap", "secret"))
    if near == [keys["secretReload"]] and not names_a_kind:
        near.insert(0, keys["configMapReload"])
    meant = " or ".join(f'"{candidate}"' for candidate in near)
    return [f"is not an annotation that krm-reloader reads; did you mean {meant}?"] if near else []
