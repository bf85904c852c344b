"""Stamps in a pod template, where the strategy chooses between env vars and annotations."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from krm_reloader.kinds.paths import Path, find, reach
from krm_reloader.kinds.rows import Kind, Part
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.references import Reference, container_for, in_pod_spec
from krm_reloader.stamping.selection import Annotated
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.resolving import viewpoint
from krm_reloader.stamping.stamps import (
    LAST_RELOADED_FROM,
    Stamp,
    by_stamp_name,
    env_name,
    hash_of_all,
    stamp_value,
)
from krm_reloader.stamping.targets.annotation_map import AnnotationMap, annotation_stamps
from krm_reloader.stamping.targets.env_list import EnvList
from krm_reloader.stamping.targets.target import Addition, Target, part_roots
from krm_reloader.yamltext.nodes import Route, value_at
from krm_reloader.yamltext.secret_text import derive


class PodTemplate(Target):
    """A pod template: its annotations, and the env list of each container."""

    def __init__(self, route: Route, template: Any) -> None:
        super().__init__(route, len(route), [])
        self._spec = _pod_spec(route, template)
        metadata = fields.mapping(template, "metadata", route)
        self._envs: dict[int, EnvList] = {}
        self._container_names: dict[int, str] = {}
        for at, container in fields.mappings(self._spec, "containers", (*route, "spec")):
            index = int(at[-1])
            self._envs[index] = EnvList((*at, "env"), len(at), [], container)
            self._container_names[index] = fields.text(container, "name", at)
        self._map = AnnotationMap((*route, "metadata", "annotations"), len(route), [], metadata)
        self._places: list[Target] = [*self._envs.values(), self._map]

    @classmethod
    def find(
        cls, resource: Resource, kind: Kind, part: Part, catalog: Catalog | None
    ) -> Iterator[Target]:
        has_key = partial(catalog.has_key, view=viewpoint(resource)) if catalog else None
        for at, root, references in part_roots(resource.data, part):
            templates = [cls(*found) for path in part.paths for found in find(root, path, at)]
            specs = [((*template.route, "spec"), template._spec) for template in templates]
            for template, (route, spec) in zip(templates, specs, strict=True):
                if has_key:
                    merged = [other for other in specs if other[0] != route] if kind.merged else []
                    template.references = in_pod_spec(spec, route, has_key, merged) + references
                if kind.strategy != "env-vars":
                    template.variables_route = template._map.route
                # With no containers it is only a kustomize patch, unless an operator adds them.
                if template._envs or kind.partial:
                    yield template

    @staticmethod
    def expected_paths(kind: Kind, part: Part) -> list[Path]:
        ending = () if kind.partial else ("spec", "containers", None)
        return [path + ending for path in part.paths]

    @staticmethod
    def absent(data: Data, part: Part) -> list[Route]:
        return [
            route[:fixed]
            for path in part.paths
            if None in part.at + path
            for route, fixed in reach(data, part.at + path, ())
            if value_at(data, route) is None
        ]

    def pod_annotations(self, resource: Resource) -> Sequence[Annotated]:
        return self._map.pod_annotations(resource)

    def present(self) -> list[Stamp]:
        in_envs = [stamp for env in self._envs.values() for stamp in env.present()]
        return self._map.present() + in_envs

    def place(
        self, dependencies: list[Dependency], strategy: str, namespace: str, clashes: list[Stamp]
    ) -> list[Stamp]:
        if strategy == "last-reloaded-from":
            return self._record(dependencies, namespace)
        if strategy == "annotations" or not self._envs:
            return annotation_stamps(self._map.route, dependencies)
        stamps = []
        for name, group in by_stamp_name(dependencies, env_name).items():
            env = self._envs[self._container(group[0].references)]
            stamp = Stamp(env.route, name, stamp_value(group))
            if env.is_taken(name):
                clashes.append(stamp)
                stamps += annotation_stamps(self._map.route, group)
            else:
                stamps.append(stamp)
        return stamps

    def write(self, data: Data, stamps: list[Stamp]) -> Data:
        for place in self._places:
            data = place.write(data, stamps)
        return data

    def additions(self, stamps: list[Stamp]) -> list[Addition]:
        return [addition for place in self._places for addition in place.additions(stamps)]

    def _container(self, references: list[Reference]) -> int:
        """Return the index of the container that gets a source's env var."""
        index = container_for(references) if len(self._envs) > 1 else None
        return next(iter(self._envs)) if index is None else index

    def _record(self, dependencies: list[Dependency], namespace: str) -> list[Stamp]:
        """Return the one annotation that Reloader v2 writes, without its time."""
        if not dependencies:
            return []
        import json

        records = [
            {
                "kind": dependency.kind.lower(),
                "name": dependency.name,
                "namespace": namespace,
                "hash": hash_of_all([dependency]),
                "containers": [self._container_names[self._container(dependency.references)]]
                if self._envs
                else [],
            }
            for dependency in dependencies
        ]
        record: Data = records[0]
        if len(records) > 1:
            record = {**record, "hash": hash_of_all(dependencies), "sources": records}
        text = derive(partial(json.dumps, ensure_ascii=False, separators=(",", ":")), record)
        return [Stamp(self._map.route, LAST_RELOADED_FROM, text)]


def _pod_spec(at: Route, template: Any) -> Data:
    if not isinstance(template, dict):
        raise fields.wrong_type(at, "a mapping", template)
    return fields.mapping(template, "spec", at)
