"""Build the same nodes from JSON.

libyaml cannot stand in: it refuses escaped surrogate pairs, long keys and values in a row.
"""

import re
from json import loads
from typing import Any

from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import (
    MAX_DEPTH,
    Bare,
    Document,
    Mapping,
    Sequence,
    TextError,
    too_deep,
)

_TOKEN = regex(
    r"""[ \t\r\n]*+(
        "[^"\\\x00-\x1f]*+(?>(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})[^"\\\x00-\x1f]*+)*)"
        | [][{}:,]
        | (?:-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?|true|false|null)(?![\w.])
        |
    )""",
    re.VERBOSE,
)
# This pattern is slow to compile and seldom needed, so `re` compiles it on first use.
_SURROGATE = "[\ud800-\udfff]"


def parse_json(text: str) -> list[Document]:
    """Parse one JSON value, or several in a row."""
    reader = _Reader(text)
    documents = []
    while reader.start < len(text):
        document = Document(text, json=True)
        spans: list[int] = []
        document.root = reader.value(spans, 1)
        document.start, document.end = spans
        documents.append(document)
    return documents


class _Reader:
    """Recursive descent with one token of look-ahead. A bad token is the empty string."""

    def __init__(self, text: str) -> None:
        self._tokens = _TOKEN.finditer(text)
        self._advance()

    def _advance(self) -> None:
        match = next(self._tokens)
        self.token = match[1]
        self.start, self.end = match.span(1)

    def _expected(self, what: str) -> TextError:
        return TextError(self.start, f"not valid JSON: expected {what}; fix the syntax here")

    def value(self, spans: list[int], depth: int) -> Any:
        """Read a value, and add its start and end to `spans`."""
        token, start = self.token, self.start
        value: Any
        if token.startswith('"'):
            # Go, and so Kubernetes, reads half a surrogate pair as U+FFFD.
            value = re.sub(_SURROGATE, "\ufffd", loads(token)) if "\\" in token else token[1:-1]
        elif token in ("{", "["):
            value = self._collection(depth)
        elif token in ("", "}", "]", ":", ","):
            raise self._expected("a value")
        else:
            value = None if token == "null" else Bare(token)
        spans += (start, self.end)
        self._advance()
        return value

    def _collection(self, depth: int) -> Mapping | Sequence:
        if depth > MAX_DEPTH:
            raise too_deep(self.start)
        closer, body = "}" if self.token == "{" else "]", self.end
        children: list[Any] = []
        spans: list[int] = []
        self._advance()
        while self.token != closer:
            if children:
                self._take(",", f"a comma or {closer}")
            if closer == "}":
                if not self.token.startswith('"'):
                    raise self._expected("a key in double quotes")
                children.append(self.value(spans, depth + 1))
                self._take(":", "a colon")
            children.append(self.value(spans, depth + 1))
        node: Mapping | Sequence
        if closer == "]":
            node = Sequence(children)
        else:
            node = Mapping(zip(children[::2], children[1::2], strict=True))
            node.written = None if 2 * len(node) == len(children) else children
        node.body, node.flow, node.spans = body, True, spans
        return node

    def _take(self, token: str, what: str) -> None:
        if self.token != token:
            raise self._expected(what)
        self._advance()
