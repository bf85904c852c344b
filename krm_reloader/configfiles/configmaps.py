"""Find the ConfigMaps that a rule names, and keep their new content.

A finished ConfigMap gets these annotations under `krm-reloader.dev/`:

- `content-hash`, if a rule has `templates` or `set`: the SHA-256 hash of all its content.
- `templates`, if a rule has templates: their names.
- `name-in-rules`, if kustomize renames the ConfigMap: the rule's `configMap`.

Under kpt, a new ConfigMap is saved as `configmap_[NAMESPACE_]NAME.yaml` beside its first template.
"""

import posixpath
from collections.abc import Iterable
from typing import Protocol, TypeVar

from krm_reloader.kinds.producers import CONFIG_MAP
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import PATH_ANNOTATIONS, Resource
from krm_reloader.results import Result, Severity
from krm_reloader.settings.annotation_keys import CONTENT_HASH, NAME_IN_RULES, TEMPLATES
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.hashes import content_hash
from krm_reloader.stamping.sources.resolving import Index, Named, earlier_names, stem, viewpoint
from krm_reloader.stamping.sources.source import Source, scalars
from krm_reloader.yamltext.nodes import Quoted, with_value, without_value

_ANNOTATIONS = ("metadata", "annotations")
_PACKAGE = "internal.config.kubernetes.io/package-path"


class ConfigMap(Named):
    """A ConfigMap as it came (`resource`), and what rules have made of it.

    If a rule created it, `beside` is its first template, in whose folder it is saved.
    """

    def __init__(self, resource: Resource, beside: Resource | None = None) -> None:
        super().__init__("ConfigMap", resource)
        self.beside = beside
        self.written: dict[str, str] = {}
        self.templates: list[str] = []
        self.is_template = False
        self.known_as = list(resource.listed(NAME_IN_RULES))

    def __str__(self) -> str:
        return f"ConfigMap {self.name}"

    def result(
        self, severity: Severity, code: str, key: str, message: str, line: int = 0
    ) -> Result:
        """Say something about a file, or about one of its lines."""
        message = f"line {line} of {key}: {message}" if line else message
        return self.resource.result(severity, code, message, ("data", key))

    def texts(self) -> dict[str, str]:
        """Return `data` as it stands now."""
        with self.resource.checked():
            return scalars(self.resource.data, "data", ()) | self.written

    def is_binary(self, key: str) -> bool:
        """Say whether `key` is under `binaryData`."""
        with self.resource.checked():
            return key in fields.mapping(self.resource.data, "binaryData", ())

    def was_rendered_from(self, templates: list[str]) -> bool:
        """Say whether an earlier run rendered these templates into it."""
        return set(templates) <= set(self.resource.listed(TEMPLATES))

    @property
    def is_intact(self) -> bool:
        """Whether it came with the content that an earlier run left."""
        return self.resource.annotation(CONTENT_HASH) == _content_hash(self.resource)

    def finished(self) -> Resource:
        """Return the object with its new content and annotations: itself, if nothing changes."""
        data = self.resource.data
        wanted = {NAME_IN_RULES: ",".join(dict.fromkeys(self.known_as))}
        for key, text in self.written.items():
            if (data.get("data") or {}).get(key) != text:
                data = with_value(data, ("data", key), text)
        if self.written:
            wanted[TEMPLATES] = ",".join(dict.fromkeys(self.templates))
            wanted[CONTENT_HASH] = Quoted(_content_hash(self.resource.with_data(data)))
        for name, value in wanted.items():
            if value != self.resource.annotation(name):
                route = (*_ANNOTATIONS, name)
                data = (
                    with_value(data, route, value) if value else without_value(data, route, keep=1)
                )
        return self.resource if data is self.resource.data else self.resource.with_data(data)


def _content_hash(resource: Resource) -> str:
    return content_hash(Source("ConfigMap", resource).content.values)


class _Placed(Protocol):
    @property
    def resource(self) -> Resource: ...


P = TypeVar("P", bound=_Placed)


def in_namespace(found: list[P], namespace: str, settings: Settings) -> list[P]:
    """Keep objects in the rule's `namespace`. If it is unset, also accept what kustomize moved."""
    home = namespace or settings.namespace or "default"
    if at_home := [item for item in found if settings.namespace_of(item.resource) == home]:
        return at_home
    if settings.namespace:
        return [item for item in found if not namespace and earlier_names(item.resource)]
    return [item for item in found if not namespace or not item.resource.namespace]


class ConfigMaps:
    """All the ConfigMaps of a run."""

    def __init__(self, resources: Iterable[Resource], settings: Settings) -> None:
        self.all: list[ConfigMap] = []
        self._settings = settings
        self._by_name: dict[str, list[ConfigMap]] = {}
        self._by_stem: dict[str, list[ConfigMap]] = {}
        self._by_built_name: dict[str, list[ConfigMap]] = {}
        self._index: Index[ConfigMap] | None = None
        for resource in resources:
            if (resource.group, resource.kind) == CONFIG_MAP:
                self._add(ConfigMap(resource))

    def _add(self, config_map: ConfigMap) -> ConfigMap:
        self.all.append(config_map)
        self._index = None
        for name in {config_map.name, *config_map.earlier}:
            self._by_name.setdefault(name, []).append(config_map)
        self._by_stem.setdefault(stem(config_map.name), []).append(config_map)
        for name in set(config_map.known_as):
            self._by_built_name.setdefault(name, []).append(config_map)
        return config_map

    def named(self, name: str, namespace: str, *, local: bool = False) -> list[ConfigMap]:
        """Return the ConfigMaps that have this name now, or had it before kustomize ran."""
        known = [*self._by_name.get(name, []), *self._by_built_name.get(name, [])]
        # In kustomize's output, a generated name has its hash suffix.
        known = known or self._by_stem.get(name, [])
        known = [entry for entry in dict.fromkeys(known) if local or not entry.resource.is_local]
        found = in_namespace(known, namespace, self._settings)
        # As for a reference, an earlier name beats a present one.
        renamed = [entry for entry in found if name in (*entry.earlier, *entry.known_as)]
        namespace_of = self._settings.namespace_of
        taken = {namespace_of(entry.resource) for entry in renamed}
        return renamed + [entry for entry in found if namespace_of(entry.resource) not in taken]

    def seen_from(self, name: str, resource: Resource) -> list[ConfigMap]:
        """Return what a reference in `resource` means, local config included."""
        self._index = self._index or Index(self.all, self._settings.namespace, local=True)
        return self._index.find("ConfigMap", name, viewpoint(resource))

    def create(self, name: str, namespace: str, beside: Resource) -> ConfigMap:
        """Add an empty ConfigMap. Under a host that keeps files, it gets one next to `beside`."""
        metadata: Data = {"name": name} | ({"namespace": namespace} if namespace else {})
        if path := next(filter(None, map(beside.annotation, PATH_ANNOTATIONS)), ""):
            file = "_".join(filter(None, ["configmap", namespace, f"{name}.yaml"]))
            annotations = dict.fromkeys(
                PATH_ANNOTATIONS, posixpath.join(posixpath.dirname(path), file)
            )
            package = {_PACKAGE: beside.annotation(_PACKAGE)} if beside.annotation(_PACKAGE) else {}
            metadata["annotations"] = annotations | package
        data = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        return self._add(ConfigMap(Resource("v1", "ConfigMap", data, None), beside))
