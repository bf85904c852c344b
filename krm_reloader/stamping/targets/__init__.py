"""The places in a workload where stamps can go: one class for each, which reads and writes them."""

from typing import Any

from krm_reloader.kinds.rows import Kind
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.targets.annotation_map import AnnotationMap
from krm_reloader.stamping.targets.env_list import EnvList, EnvStrings
from krm_reloader.stamping.targets.pod_template import PodTemplate
from krm_reloader.stamping.targets.post_renderer import PostRenderer
from krm_reloader.stamping.targets.target import Target

__all__ = ["TARGET_CLASSES", "Target", "find_targets", "stamps_in_entry"]

# By the field of a kind's row that gives the target's path.
TARGET_CLASSES: dict[str, type[Target]] = {
    "podTemplates": PodTemplate,
    "podAnnotations": AnnotationMap,
    "env": EnvList,
    "envStrings": EnvStrings,
    "postRenderers": PostRenderer,
}


def find_targets(resource: Resource, kind: Kind, catalog: Catalog | None = None) -> list[Target]:
    """Return the targets of an object, each with the references that it is stamped for.

    Without a `catalog`, the targets can only read and write stamps, and are quicker to find.
    """
    return [
        target
        for part in kind.parts
        for target in TARGET_CLASSES[part.target].find(resource, kind, part, catalog)
    ]


def stamps_in_entry(key: Any, value: Any) -> dict[str, Any]:
    """Return the stamps, by name, in one entry of any map or list. Usually there are none."""
    for target_class in TARGET_CLASSES.values():
        if stamps := target_class.stamps_in_entry(key, value):
            return stamps
    return {}
