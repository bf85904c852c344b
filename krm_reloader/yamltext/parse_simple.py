"""Build nodes for the simple block style of most manifests, a line at a time.

Manifests repeat most of their lines, so this reads each distinct line once, where PyYAML makes
several objects for every one. It gives exactly what `parse_events` gives, or else nothing: anchors,
tags, tabs, other rare syntax and every error are left to libyaml.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from krm_reloader.regex import regex
from krm_reloader.yamltext import simple_values
from krm_reloader.yamltext.nodes import Document, Mapping, Route, Sequence
from krm_reloader.yamltext.scalars import unquoted
from krm_reloader.yamltext.simple_values import KEY, QUOTED, NotSimpleError

# At most two levels start in a column, so 80 columns stay within the limit on nesting.
_LINE = regex(
    rf"""
    (\ {{0,80}}+) (-\ {{1,3}}+)? (?: ({KEY}) : (?:\ ++|$) )?
    (?: (?: ( (?:[^-?:,\[\]{{}}\#&*!|>'"%@`\ ]|[-?:](?=[^ ]))      # text with no quotes
              (?>(?:[^ :]++|:(?=[^ ])|\ ++(?=[^ \#]))*) )
          | ({QUOTED}) | (\|-?)
        )? \ *+ (?: (?<![^ ]) \#.* )?
      | (["'\[{{]) .*                                              # a value for `simple_values`
    )
    """,
    re.VERBOSE,
)
_LINE_END = regex(r"(?: ++#.*+| *+)\n")
_NO_KEY = object()

# What a line holds, as a plain tuple, which unpacks faster than a named one:
# - its length, and its level: twice its indentation, plus one if it opens with a dash, since a
#   sequence can be level with its key. A blank line or a comment has no level;
# - its key and its value, each with a start and an end;
# - a sign, if the value is not all there is to it: ":" for none yet, "?" for a line that can only
#   continue the one before, or the value's own first characters.
_Line = tuple[int, int | None, Any, int, int, Any, int, int, str | None]


class _Unplaced(Document):
    """A document of plain dicts and lists. Positions, half of the memory, are found on demand."""

    __slots__ = ()

    def placed(self) -> Document:
        return _placed(self)

    def locate(self, route: Route) -> int:
        return _placed(self).locate(route)


@lru_cache(maxsize=1)
def _placed(unplaced: Document) -> Document:
    document = Document(unplaced.text, unplaced.offset)
    _compose(document, True)
    return document


def parse_simple(text: str, offset: int = 0, *, placed: bool = True) -> Document | None:
    r"""Parse a text that holds one block mapping, or return None if it is not simple.

    Unless `placed`, the nodes get their positions only in `Document.placed`.

    >>> parse_simple("a:\n- b: 'c'  # note\n").root
    {'a': [{'b': 'c'}]}
    >>> parse_simple("a: &anchor b\n") is None
    True
    """
    document = Document(text, offset) if placed else _Unplaced(text, offset)
    try:
        _compose(document, placed)
    except NotSimpleError:
        return None
    return document


@lru_cache(maxsize=8192)
def _read_line(line: str) -> _Line:
    length = len(line) + 1
    if match := line.isprintable() and _LINE.fullmatch(line):
        indent, dash, key, plain, quoted, header, opener = match.groups()
        level, sign = 2 * len(indent) + bool(dash), header or opener
        value = unquoted(plain) if plain else quoted and quoted[1:-1]
        has_value = plain or quoted or sign
        start, end = match.span(match.lastindex or 0)
        if key:
            key_start, key_end = match.span(3)
            if not has_value:
                start, end, sign = key_end + 1, key_end + 1, ":"
            return length, level, unquoted(key), key_start, key_end, value, start, end, sign
        if dash and has_value:
            return length, level, _NO_KEY, 0, 0, value, start, end, sign
        if not dash and not has_value:
            return length, None, _NO_KEY, 0, 0, None, 0, 0, None
    return length, 2 * (len(line) - len(line.lstrip(" "))), _NO_KEY, 0, 0, None, 0, 0, "?"


def _compose(document: Document, placed: bool) -> None:
    """Nest the lines by their levels. This loop is much of a large run, so it calls little."""
    text = document.text
    if not text.endswith("\n"):
        raise NotSimpleError
    first = following = previous = 4 if text.startswith("---\n") else 0
    lines = iter(text[first:-1].split("\n"))
    # `node` is the collection being filled, `depth` its level, and `open_key` its last key if that
    # has no value yet. The root is the value of a key outside the text.
    outside: dict[str, Any] = {}
    node: Any = outside
    open_key: Any = "root"
    depth, spans = -1, [0, 0]
    stack: list[tuple[Any, int, list[int]]] = []
    for length, level, key, key_start, key_end, value, start, end, sign in map(_read_line, lines):
        at = following
        following += length
        if level is None:
            continue
        if level < depth:
            last = spans[-1]
            while level < depth:
                node, depth, spans = stack.pop()
                spans[-1] = last
            if level != depth:
                raise NotSimpleError
        elif level > depth:
            if open_key is _NO_KEY:
                spans[-1] = end = _continue_value(text, previous, at, node, depth)
                following = _skip(lines, text, following, end + 1)
                continue
            stack.append((node, depth, spans))
            child: Any = [] if level & 1 else {}
            if placed:
                spans[-2] = at + level // 2
                # libyaml starts a sequence that is level with its key after the dash.
                child = _block(level & 1, spans[-2] + (level & 1 and level == depth + 1))
                spans = child.spans
            node[open_key] = node = child
            depth = level
        if level & 1 and key is not _NO_KEY:
            stack.append((node, depth, spans))
            child = {}
            if placed:
                spans += (at + key_start, 0)
                child = _block(False, at + key_start)
                spans = child.spans
            node.append(child)
            node, depth = child, 2 * key_start
        open_key, previous = _NO_KEY, at
        if sign == ":":
            open_key = key
        elif sign:
            value, stop, next_line = _long_value(text, sign, at + start, following, depth)
            if placed and sign[0] == "|":
                document.blocks[stop] = (at + start, node)
            following, end = _skip(lines, text, following, next_line), stop - at
        if key is _NO_KEY:
            node.append(value)
            if placed:
                spans += (at + start, at + end)
        elif key in node:
            raise NotSimpleError
        else:
            node[key] = value
            if placed:
                spans += (at + key_start, at + key_end, at + start, at + end)
    document.root = root = outside.get("root")
    if not isinstance(root, dict):
        raise NotSimpleError
    if isinstance(root, Mapping):
        for _, _, outer in stack:
            outer[-1] = spans[-1]
        document.start, document.end = root.body, spans[-1]
        document.extent = (0 if first else root.body, len(text))


def _block(is_sequence: int, body: int) -> Mapping | Sequence:
    node: Any
    if is_sequence:
        node = Sequence()
    else:
        node = Mapping()
        node.written = None
    node.body, node.flow, node.spans = body, False, []
    return node  # type: ignore[no-any-return]


def _long_value(
    text: str, sign: str, start: int, following: int, depth: int
) -> tuple[Any, int, int]:
    """Return the value that opens with `sign`, its end, and the start of the line after it."""
    value: Any
    if sign[0] == "|":
        value, end = simple_values.literal(text, following, depth // 2, sign)
        return value, end, end
    if sign == "?":
        raise NotSimpleError
    read = simple_values.bracketed if sign in "[{" else simple_values.quoted
    value, end = read(text, start)
    if not (line_end := _LINE_END.match(text, end)):
        raise NotSimpleError
    return value, end, line_end.end()


def _continue_value(text: str, previous: int, at: int, node: Any, depth: int) -> int:
    """Let the last value, from the line at `previous`, go on in that at `at`. Return its end."""
    line = text[previous : at - 1]
    _, _, key, _, _, _, start, end, sign = _read_line(line)
    if sign or end != len(line) or line[start] in "'\"":
        raise NotSimpleError
    value, end = simple_values.continued(text, previous + start, at, depth // 2)
    node[-1 if key is _NO_KEY else key] = value
    return end


def _skip(lines: Iterator[str], text: str, start: int, end: int) -> int:
    """Pass over the lines between two positions, and return the second."""
    count = text.count("\n", start, end)
    next(islice(lines, count, count), None)
    return end
