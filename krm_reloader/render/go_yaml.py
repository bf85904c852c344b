"""Find every value that a Go program could read from a YAML file.

Go matches a key in any case, decodes `!!binary`, and has its own winner among repeated and merged
keys. A guard must check all of those readings.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from krm_reloader.manifests.files import Text
from krm_reloader.results import failure
from krm_reloader.yamltext.nodes import Tagged, TextError
from krm_reloader.yamltext.whole_text import WholeText


class Readings(NamedTuple):
    """Some nodes of a file. A list stands for its items.

    >>> found = Readings.of(Text("a.yaml", "{Patches: [{path: a}], patches: [{path: b}]}"))
    >>> found.strings("patches.path")
    ['a', 'b']
    """

    nodes: list[Any]
    file: str

    @staticmethod
    @lru_cache(maxsize=2048)
    def of(text: Text) -> "Readings":
        """Parse a text. The cache is by content, so apps share the parse of a common base."""
        source = WholeText(text.text)
        try:
            documents = source.documents()
        except TextError as error:
            line = source.line(error.position)
            raise failure(error.code, error.message, file=text.file, line=line) from None
        return Readings([document.root for document in documents if document.root], text.file)

    def at(self, route: str) -> "Readings":
        """Return the nodes at a dotted route."""
        nodes = self.nodes
        for step in route.casefold().split("."):
            nodes = [value for key, value in self._entries(nodes) if key == step]
        return Readings(list(_flat(nodes)), self.file)

    def strings(self, *routes: str) -> list[str]:
        """Return the scalars at any of the routes."""
        nodes = (node for route in routes for node in self.at(route).nodes)
        return [self._untagged(node) for node in nodes if isinstance(node, str)]

    def items(self) -> list["Readings"]:
        """Return each node alone."""
        return [Readings([node], self.file) for node in _flat(self.nodes)]

    def fields(self) -> set[str]:
        """Return the keys of the nodes, in lower case."""
        return {key for key, _ in self._entries(self.nodes)}

    def _entries(self, nodes: list[Any]) -> Iterator[tuple[str, Any]]:
        for node in _flat(nodes):
            if not isinstance(node, dict):
                continue
            written = getattr(node, "written", None)
            pairs = zip(written[::2], written[1::2], strict=True) if written else node.items()
            for key, value in pairs:
                if key == "<<":
                    yield from self._entries([value])
                else:
                    yield self._untagged(key).casefold(), value

    def _untagged(self, scalar: Any) -> str:
        if isinstance(scalar, Tagged):
            message = "has a YAML tag on a key or a file path; remove the tag and write plain text"
            raise failure("render-refused", message, file=self.file)
        return str(scalar) if isinstance(scalar, str) else ""


def _flat(nodes: list[Any]) -> Iterator[Any]:
    for node in nodes:
        if isinstance(node, list):
            yield from _flat(node)
        else:
            yield node
