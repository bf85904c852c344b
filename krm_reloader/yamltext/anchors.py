"""Follow aliases while a document is parsed, and hold them to the limits."""

from typing import Any

from krm_reloader.yamltext.nodes import (
    MAX_ALIASED_NODES,
    Alias,
    Collection,
    Document,
    Mapping,
    Sequence,
    TextError,
    too_deep,
)

_UNDEFINED = (
    "a YAML alias refers to an anchor that is not defined earlier in the document; if the value "
    "is text that starts with *, put it in quotes"
)
_CYCLE = (
    "a YAML alias is inside the anchor that it refers to, which makes a cycle; replace the alias "
    "with a value"
)
_TOO_MANY = (
    f"YAML aliases expand to more than the limit of {MAX_ALIASED_NODES:,} nodes in one object; "
    "replace the aliases with their values"
)


class Anchors:
    """The anchors of one document. A name may be used again; the latest wins."""

    def __init__(self, document: Document, max_depth: int) -> None:
        self._document = document
        self._max_depth = max_depth
        self._named: dict[str, tuple[int, Any]] = {}
        self._measures: dict[int, tuple[int, int]] = {}
        self._reached: dict[int, int] = {}

    def define(self, name: str, position: int, value: Any) -> None:
        """Note an anchor where it starts."""
        self._named[name] = (position, value)

    def follow(
        self, name: str, position: int, ancestors: list[Collection], child: int, owner: Collection
    ) -> Any:
        """Return what an alias stands for, and count its nodes against `owner`.

        `ancestors` are the collections that are still open, the root first.
        """
        where = self._document.absolute(position)
        if name not in self._named:
            raise TextError(where, _UNDEFINED)
        anchor, value = self._named[name]
        if any(value is ancestor for ancestor in ancestors):
            raise TextError(where, _CYCLE)
        size, height = self._measure(value)
        if len(ancestors) + height > self._max_depth:
            raise too_deep(where)
        self._reached[id(owner)] = self._reached.get(id(owner), 0) + size
        if self._reached[id(owner)] > MAX_ALIASED_NODES:
            raise TextError(where, _TOO_MANY, code="input-too-large")
        self._document.aliases.append(Alias(ancestors[-1], child, value, anchor))
        return value

    def _measure(self, value: Any) -> tuple[int, int]:
        """Return the number of nodes in `value` with its aliases written out, and its height."""
        if not isinstance(value, (Mapping, Sequence)):
            return 1, 0
        if id(value) not in self._measures:
            parts = [*value, *value.values()] if isinstance(value, Mapping) else [*value]
            if value in self._document.merges:
                parts += self._overridden(value)
            measures = [self._measure(part) for part in parts]
            size = 1 + sum(size for size, _ in measures)
            self._measures[id(value)] = (
                size,
                1 + max((height for _, height in measures), default=0),
            )
        return self._measures[id(value)]

    def _overridden(self, mapping: Any) -> list[Any]:
        """Return the values that a mapping lacks, and kubectl or kustomize reads in it."""
        entries = (entry for read in self._document.merges[mapping] for entry in read.items())
        others = {(key, id(item)): item for key, item in entries if item is not mapping[key]}
        return list(others.values())
