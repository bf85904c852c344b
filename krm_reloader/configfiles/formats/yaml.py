"""YAML files, read and edited as the manifests around them are."""

from functools import cache, partial
from typing import Any, Self

from krm_reloader.configfiles.formats.base import Changes, File, FileError, Parameter
from krm_reloader.configfiles.parameter_paths import PathError
from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import (
    Bare,
    Collection,
    Document,
    Mapping,
    Route,
    Sequence,
    Tagged,
    TextError,
    value_at,
    with_value,
    without_value,
    written_keys,
)
from krm_reloader.yamltext.render import dump
from krm_reloader.yamltext.scalars import MERGE, spell, typed
from krm_reloader.yamltext.whole_text import WholeText

_PROPERTIES = regex(r"""(?:(?:&\S+|(?P<tag>!\S*))\s+(?:\#.*\s+)*)*(?P<quote>["'|>])?""")
# Unquoted text that some reader takes for more than a string. This decides hashes: never change it.
_NOT_ONLY_A_STRING = regex(r"(?ai)[^a-z/_\x80-\U0010ffff]|(?:true|false|yes|no|on|off|y|n|null)\Z")


class YamlFile(File):
    """A file of several documents reads as a list of them.

    >>> YamlFile("a: 1\\n---\\na: x").tree
    [{'a': 1}, {'a': 'x'}]
    """

    name = "yaml"

    def _parse(self) -> list[Document]:
        return self._source.documents()

    def _read(self) -> Any:
        self._source = WholeText(self.body)
        try:
            self._documents = [found for found in self._parse() if found.root is not None]
        except TextError as error:
            raise FileError(error.message, self._source.line(error.position)) from None
        self._aliased = {
            (id(alias.parent), alias.child): alias.anchor
            for document in self._documents
            for alias in document.aliases
        }
        # `WholeText` adds a final line break, which a block scalar at the end must not gain.
        blocks = self._documents[-1].blocks if self._documents else {}
        is_unended = len(self._source.text) > len(self.body)
        self._unended_block = blocks.get(len(self._source.text), [-1])[0] if is_unended else -1
        self._properties = cache(partial(_PROPERTIES.match, self._source.text))
        self._has_tagged_collection = False
        self.is_stream = len(self._documents) > 1
        for index, document in enumerate(self._documents):
            path, marks = ((index,), "stream ") if self.is_stream else ((), "")
            self._walk(document.root, document.start, path, marks)
        roots = [document.root for document in self._documents]
        self._root: Any = roots if self.is_stream else roots[0] if roots else {}
        return typed(self._root)

    def _walk(self, node: Any, start: int, path: Route, marks: str) -> None:
        """Add the parameters in `node`. `marks` has the tags and the unusual keys above it."""
        line = self._source.line(start)
        tag, kind = self._look(node, start)
        if tag:
            marks += f"{len(path)}{tag} "
            self._has_tagged_collection |= isinstance(node, dict | list)
        if not isinstance(node, Mapping | Sequence):
            text = "null" if node is None else str(node)
            text = text.removesuffix("\n") if start == self._unended_block else text
            self._add(Parameter(path, marks + kind, text, line, opaque=bool(tag)))
        elif not node:
            self._add(Parameter(path, marks + "empty", "{}" if node == {} else "[]", line))
        elif isinstance(node, Sequence):
            for index, item in enumerate(node):
                self._walk(item, self._start(node, index), (*path, index), marks)
        else:
            for key, (owner, index) in self._entries(node).items():
                tag, kind = self._look(key, self._start(owner, 2 * index))
                mark = f"{len(path) + 1}?{tag} " if tag or kind == "plain" else ""
                name = "null" if key is None else str(key)
                at = self._start(owner, 2 * index + 1)
                self._walk(node[key], at, (*path, name), marks + mark)

    def _start(self, parent: Collection, child: int) -> int:
        return self._aliased.get((id(parent), child), parent.spans[2 * child])

    def _look(self, node: Any, start: int) -> tuple[str, str]:
        """Return the tag that a node is written with, and its kind if it is a scalar."""
        match = self._properties(start)
        assert match, "the pattern matches an empty text"
        is_string = isinstance(node, str) and (match["quote"] or not _NOT_ONLY_A_STRING.match(node))
        return match["tag"] or "", "string" if is_string else "plain"

    def _entries(self, mapping: Mapping) -> dict[Any, tuple[Mapping, int]]:
        """Return for each key the mapping in which it is written, and its place there."""
        entries: dict[Any, tuple[Mapping, int]] = {}
        seen = set()
        for index, key in enumerate(written_keys(mapping)):
            if key in seen or isinstance(key, dict | list):
                fault = (
                    "repeats a key; remove the duplicate"
                    if key in seen
                    else "has a key that is not a string; put it in quotes"
                )
                raise FileError(fault, self._source.line(mapping.spans[4 * index]))
            seen.add(key)
            if key is MERGE and mapping.written:
                merged = mapping.written[2 * index + 1]
                parts = merged if isinstance(merged, list) else [merged]
                for part in parts:
                    entries = self._entries(part) | entries
            else:
                entries[key] = (mapping, index)
        return entries

    def route(self, steps: Route, value: Any) -> Route:
        if self.is_stream and (not isinstance(steps[0], int) or len(steps) == 1):
            raise PathError(
                "is in a file with several YAML documents; start the path with a document's "
                "index, as in [0].server.port"
            )
        return super().route(steps, value)

    def _edited(self, changes: Changes) -> str:
        root = self._root
        for route, value in changes.items():
            parent, old = value_at(root, route[:-1]), value_at(root, route)
            if value is None:
                if isinstance(parent, dict) and route[-1] in parent:
                    root = without_value(root, route, keep=len(route))
            elif value == {} and isinstance(old, dict):
                continue
            elif not _same(old, new := _as_nodes(value)):
                root = with_value(root, route, new)
        return self._written(root)

    def _overlaid(self, later: Self) -> str:
        if later._has_tagged_collection:
            raise FileError(
                "has a mapping or list with a YAML tag, which cannot be merged onto an earlier "
                "template; move the tagged value to the first template of the configFiles rule"
            )
        if not later._documents or not self._documents:
            return self.body if self._documents else later.body
        if not isinstance(self._root, dict) or not isinstance(later._root, dict):
            raise FileError(
                "is merged with other templates, so it must contain exactly one YAML mapping; "
                "rewrite it as one mapping"
            )
        return self._written(_merged(self._root, later._root))

    def _written(self, root: Any) -> str:
        if root is self._root:
            return self.body
        if not self._documents:
            lead = "\n" if self.body and not self.body.endswith("\n") else ""
            return self.body + (lead + dump(root)).replace("\n", self._source.newline)
        pairs = zip(self._documents, root if self.is_stream else [root], strict=True)
        changed = [(document, new) for document, new in pairs if document.root is not new]
        try:
            return self._source.edited(changed)
        except TextError as error:
            raise FileError(error.message, self._source.line(error.position)) from None


def _as_nodes(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_nodes(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_nodes(item) for item in value]
    return Bare(spell(value)) if isinstance(value, int | float) else value


def _same(old: Any, new: Any) -> bool:
    """Compare two values. `yes` differs from `"yes"`, and `!env HOME` from `HOME`."""
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same(old[key], new[key]) for key in old)
    is_alike = isinstance(old, Bare) == isinstance(new, Bare) and not isinstance(old, Tagged)
    return is_alike and bool(old == new)


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return {**old, **{key: _merged(old.get(key), item) for key, item in new.items()}}
    return new
