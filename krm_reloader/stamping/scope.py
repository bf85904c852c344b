"""Which workloads a run may touch: the scope settings, then ownership."""

import re
from collections.abc import Iterable

from krm_reloader.manifests import fields
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result
from krm_reloader.settings.selectors import selects
from krm_reloader.settings.table import Settings
from krm_reloader.settings.values import ID_CURE, ID_PATTERN, kind_spellings
from krm_reloader.stamping.sources.resolving import earlier_names

OWNER = "krm-reloader.dev/owner"

_NAME_LABEL = "kubernetes.io/metadata.name"


class Scope:
    """Tells which workloads are this run's to stamp. Warnings go to `results`."""

    def __init__(
        self, resources: list[Resource], settings: Settings, results: list[Result]
    ) -> None:
        self._settings = settings
        self._results = results
        self._namespaces: dict[str, list[Resource]] = {}
        self._selected: dict[str, bool] = {}
        for resource in resources:
            if resource.kind == "Namespace" and not resource.group and not resource.is_local:
                self._namespaces.setdefault(resource.name, []).append(resource)

    def check(self, objects: list[Resource]) -> tuple[str, bool]:
        """Return why a workload is left alone, if it is, and whether the run must claim it.

        `objects` are the workload, any Rollout that names it in `workloadRef`, and any HelmRelease
        whose chart made it.
        """
        settings = self._settings
        namespace = settings.namespace_of(objects[0])
        reason = self.find_exclusion(objects, namespace)
        owner = _owner(reversed(objects)) or _owner(self._namespaces.get(namespace, []))
        if reason:
            return f"{reason}; its owner is {owner}" if owner else reason, False
        if owner:
            return (
                ""
                if owner == settings.id
                else (
                    f"its owner is {owner} according to the annotation {OWNER}, but "
                    f"this run's id setting is {settings.id}"
                ),
                False,
            )
        if settings.id == "default" or settings.namespaces:
            return "", settings.id != "default"
        return (
            f"it has no {OWNER} annotation, so it is stamped only by a run with the "
            f'id "default"; to stamp it in this run, add {namespace} to the "namespaces" setting'
        ), False

    def find_ignored(self, objects: list[Resource]) -> str:
        """Return which setting leaves these objects out in any namespace, or "" if none does."""
        settings = self._settings
        for resource in objects:
            if any(
                word in kind_spellings(resource.kind) for word in settings.ignored_workload_types
            ):
                return "the setting ignoredWorkloadTypes lists its kind"
            for glob in settings.ignore_workloads:
                if glob.matches([resource.kind], [resource.name, *earlier_names(resource)]):
                    return "it is listed in the setting ignoreWorkloads"
        return ""

    def find_exclusion(self, objects: list[Resource], namespace: str) -> str:
        """Return which setting leaves these objects out of scope, or "" if none does."""
        settings = self._settings
        if reason := self.find_ignored(objects):
            return reason
        if settings.namespaces:
            return (
                ""
                if namespace in settings.namespaces
                else f"the setting namespaces does not list {namespace}"
            )
        if namespace in settings.namespaces_to_ignore:
            return f"the setting namespacesToIgnore lists {namespace}"
        if settings.namespace_selector and namespace not in self._selected:
            self._selected[namespace] = self._selects(namespace, objects[0])
        if not self._selected.get(namespace, True):
            return f"the setting namespaceSelector does not match the namespace {namespace}"
        return ""

    def _selects(self, namespace: str, workload: Resource) -> bool:
        selector = self._settings.namespace_selector
        labels = {}
        for resource in self._namespaces.get(namespace, []):
            with resource.checked():
                labels.update(fields.mapping(resource.metadata, "labels", ("metadata",)))
        labels[_NAME_LABEL] = namespace
        known = [t for t in selector if namespace in self._namespaces or t.key == _NAME_LABEL]
        selected = selects(known, labels)
        if selected and len(known) < len(selector):
            message = (
                f"Namespace {namespace} is not in the input, so namespaceSelector cannot check "
                "its labels, and the workloads in that namespace are stamped anyway; add the "
                "Namespace to the input, or use the setting namespaces instead"
            )
            self._results.append(workload.warning("namespace-missing", message))
        return selected


def _owner(objects: Iterable[Resource]) -> str:
    for resource in objects:
        if owner := resource.annotation(OWNER):
            if not re.fullmatch(ID_PATTERN, owner):
                route = ("metadata", "annotations", OWNER)
                raise resource.error(
                    "field-invalid", f'"{owner}" is not a valid owner id; {ID_CURE}', route
                )
            return owner
    return ""
