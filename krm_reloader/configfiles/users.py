"""The workloads that use a ConfigMap, and what a template sees of each."""

import math
from functools import cached_property
from typing import NamedTuple

from krm_reloader.configfiles.configmaps import ConfigMap
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.quantities import Quantity, quantity
from krm_reloader.manifests.resource import Resource
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.references import Reference
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.resolving import Viewpoint
from krm_reloader.stamping.targets import Target, find_targets
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import Route, value_at
from krm_reloader.yamltext.scalars import typed


class ConfigMapUse(NamedTuple):
    """A pod template's reference to a ConfigMap."""

    resource: Resource
    target: Target
    reference: Reference

    def context(self, settings: Settings) -> Data:
        """Return the `workload` and `containers` of a template."""
        resource = self.resource
        with resource.checked():
            labels = fields.mapping(resource.metadata, "labels", ("metadata",))
            containers = _containers(resource.data, (*self.target.route, "spec"))
        workload = {
            "kind": resource.kind,
            "name": resource.name,
            "namespace": settings.namespace_of(resource),
            "labels": {str(key): str(value or "") for key, value in labels.items()},
        }
        if (replicas := value_at(resource.data, ("spec", "replicas"))) is not None:
            workload["replicas"] = typed(replicas)
        return {"workload": workload, "containers": containers}


class _TemplateKeys(Catalog):
    """The sources before any is rendered, of which only the keys of the templates are known."""

    def __init__(self, keys: set[str], settings: Settings) -> None:
        super().__init__([], settings, [])
        self._keys = keys

    def has_key(self, kind: str, name: str, key: str, view: Viewpoint) -> bool:
        return key in self._keys


class ConfigMapUses:
    """Every reference to a ConfigMap in the input."""

    def __init__(
        self, workloads: list[Workload], settings: Settings, config_maps: list[ConfigMap]
    ) -> None:
        self._workloads = workloads
        self._settings = settings
        self._config_maps = config_maps

    @cached_property
    def _by_name(self) -> dict[str, list[ConfigMapUse]]:
        uses: dict[str, list[ConfigMapUse]] = {}
        # A subPath may name a key that only a template has so far.
        keys = {key for config_map in self._config_maps for key in config_map.texts()}
        catalog = _TemplateKeys(keys, self._settings)
        for workload in self._workloads:
            with workload.resource.checked():
                targets = find_targets(workload.resource, workload.kind, catalog)
            for target in targets:
                for reference in target.references:
                    if reference.kind == "ConfigMap":
                        use = ConfigMapUse(workload.resource, target, reference)
                        uses.setdefault(reference.name, []).append(use)
        return uses

    def naming(self, *names: str) -> list[ConfigMapUse]:
        """Return the references that give one of `names`, whatever they resolve to."""
        return [use for name in dict.fromkeys(names) for use in self._by_name.get(name, [])]


def _containers(data: Data, at: Route) -> Data:
    spec = value_at(data, at)
    if not isinstance(spec, dict):
        return {}
    found = {}
    for field in ("initContainers", "containers"):
        for route, container in fields.mappings(spec, field, at):
            resources, under = fields.mapping(container, "resources", route), (*route, "resources")
            limits = _amounts(resources, "limits", under)
            found[fields.text(container, "name", route)] = {
                "image": fields.text(container, "image", route),
                "limits": limits,
                # The API server fills in a missing request from the limit.
                "requests": limits | _amounts(resources, "requests", under),
            }
    return found


def _amounts(resources: Data, field: str, at: Route) -> dict[str, float]:
    given, at = fields.mapping(resources, field, at), (*at, field)
    amounts: dict[str, float] = {}
    for name, value in given.items():
        if value is None:
            continue
        found = quantity(fields.text(given, name, at))
        if not isinstance(found, Quantity):
            cure = (
                "write it like 512Mi or 250m (the value is checked because a configFiles template "
                "may read it)"
            )
            raise FieldError((*at, str(name)), f"is not a quantity; {cure}")
        amount = found.amount
        amounts[str(name)] = float(amount) if name == "cpu" and amount % 1 else math.ceil(amount)
    return amounts
