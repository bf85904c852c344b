"""Stamps as env vars."""

from collections.abc import Iterator
from typing import Any

from krm_reloader.kinds.rows import Kind, Part
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.references import Reference
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.stamps import (
    Stamp,
    by_stamp_name,
    env_name,
    is_stamp_variable,
    read_variable,
    stamp_value,
)
from krm_reloader.stamping.targets.target import Addition, Target, part_routes
from krm_reloader.yamltext.nodes import Quoted, Route, value_at
from krm_reloader.yamltext.secret_text import derive


class EnvList(Target):
    """A list of env vars, each with `name` and `value`. Its stamps ignore `strategy`."""

    def __init__(self, route: Route, fixed: int, references: list[Reference], parent: Data) -> None:
        super().__init__(route, fixed, references)
        self._entries = fields.sequence(parent, str(route[-1]), route[:-1])
        self._own = [entry for entry in self._entries if not is_stamp_variable(entry)]
        self._own_names: list[Any] | None = None

    @classmethod
    def find(
        cls, resource: Resource, kind: Kind, part: Part, catalog: Catalog | None
    ) -> Iterator[Target]:
        for route, fixed, references in part_routes(resource.data, part):
            yield cls(route, fixed, references, value_at(resource.data, route[:-1]) or {})

    @staticmethod
    def stamps_in_entry(key: Any, value: Any) -> dict[str, Any]:
        return dict([read_variable(value)]) if is_stamp_variable(value) else {}

    def present(self) -> list[Stamp]:
        if len(self._own) == len(self._entries):
            return []
        stamps = filter(is_stamp_variable, self._entries)
        return [Stamp(self.route, *read_variable(entry)) for entry in stamps]

    def is_taken(self, name: str) -> bool:
        """Say whether one of the user's own variables has this name."""
        if self._own_names is None:
            self._own_names = [read_variable(entry)[0] for entry in self._own]
        return name in self._own_names

    def place(
        self, dependencies: list[Dependency], strategy: str, namespace: str, clashes: list[Stamp]
    ) -> list[Stamp]:
        groups = by_stamp_name(dependencies, env_name)
        if taken := next(filter(self.is_taken, groups), None):
            message = (
                f"already defines the env var {taken}, which a stamp needs; rename your env var"
            )
            raise FieldError(self.route, message, code="stamp-name-needed")
        return [Stamp(self.route, name, stamp_value(group)) for name, group in groups.items()]

    def write(self, data: Data, stamps: list[Stamp]) -> Data:
        wanted = sorted([(s.name, s.value) for s in stamps if s.route == self.route])
        earlier = {}
        if len(self._own) < len(self._entries):
            earlier = {read_variable(e): e for e in filter(is_stamp_variable, self._entries)}
        entries = self._own + [earlier.get(stamp) or self._entry(*stamp) for stamp in wanted]
        return data if entries == self._entries else self._put(data, entries)

    def additions(self, stamps: list[Stamp]) -> list[Addition]:
        indexes = {
            read_variable(entry)[0]: index
            for index, entry in reversed(list(enumerate(self._entries)))
            if is_stamp_variable(entry)
        }
        return [
            Addition(route, name, [self._entry(name, value)], indexes.get(name))
            for route, name, value in stamps
            if route == self.route
        ]

    def _entry(self, name: str, value: str) -> Any:
        return {"name": name, "value": derive(Quoted, value)}


class EnvStrings(EnvList):
    """A list of env vars, each written as `NAME=value`."""

    def _entry(self, name: str, value: str) -> Any:
        return derive(Quoted, name + "=" + value)
