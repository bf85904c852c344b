"""Stamps as annotations."""

from collections.abc import Iterator, Sequence
from typing import Any

from krm_reloader.kinds.rows import Kind, Part
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.references import Reference
from krm_reloader.stamping.selection import Annotated
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.stamps import (
    Stamp,
    annotation_name,
    by_stamp_name,
    is_stamp_annotation,
    quote_annotation,
    stamp_value,
)
from krm_reloader.stamping.targets.target import Addition, Target, part_routes
from krm_reloader.yamltext.nodes import Route, value_at


class AnnotationMap(Target):
    """A map of annotations that reaches the pods. Its stamps ignore the `strategy` setting."""

    def __init__(self, route: Route, fixed: int, references: list[Reference], parent: Data) -> None:
        super().__init__(route, fixed, references)
        self.variables_route = route
        self._annotations = fields.mapping(parent, str(route[-1]), route[:-1])

    @classmethod
    def find(
        cls, resource: Resource, kind: Kind, part: Part, catalog: Catalog | None
    ) -> Iterator[Target]:
        for route, fixed, references in part_routes(resource.data, part):
            yield cls(route, fixed, references, value_at(resource.data, route[:-1]) or {})

    @staticmethod
    def stamps_in_entry(key: Any, value: Any) -> dict[str, Any]:
        return {key: value} if is_stamp_annotation(key) else {}

    def pod_annotations(self, resource: Resource) -> Sequence[Annotated]:
        return [Annotated(resource, self.route, self._annotations)] if self._annotations else ()

    def present(self) -> list[Stamp]:
        return [
            Stamp(self.route, key, value if isinstance(value, str) else "")
            for key, value in self._annotations.items()
            if is_stamp_annotation(key)
        ]

    def place(
        self, dependencies: list[Dependency], strategy: str, namespace: str, clashes: list[Stamp]
    ) -> list[Stamp]:
        return annotation_stamps(self.route, dependencies)

    def write(self, data: Data, stamps: list[Stamp]) -> Data:
        old = self._annotations
        if not old and all(stamp.route != self.route for stamp in stamps):
            return data
        new = {key: value for key, value in old.items() if not is_stamp_annotation(key)}
        for name, value in sorted([(s.name, s.value) for s in stamps if s.route == self.route]):
            new[name] = old[name] if old.get(name) == value else quote_annotation(name, value)
        return data if list(new.items()) == list(old.items()) else self._put(data, new)

    def additions(self, stamps: list[Stamp]) -> list[Addition]:
        return [
            Addition(route, name, {name: quote_annotation(name, value)})
            for route, name, value in stamps
            if route == self.route
        ]


def annotation_stamps(route: Route, dependencies: list[Dependency]) -> list[Stamp]:
    """Return an annotation for each source."""
    groups = by_stamp_name(dependencies, annotation_name)
    return [Stamp(route, name, stamp_value(group)) for name, group in groups.items()]
