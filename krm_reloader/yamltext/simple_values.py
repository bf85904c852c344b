"""The values of simple block style that take more than one look: several lines, or brackets.

Each function returns a value with its end, exactly as libyaml reads it, or raises `NotSimpleError`.
"""

import re
from typing import Any

from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import Mapping, Sequence
from krm_reloader.yamltext.scalars import unquoted

KEY = r"[\w.][\w./-]{0,300}+"
QUOTED = r""""[^"\\\n]*+"|'[^'\n]*+'"""

_LITERAL = regex(r"( ++)[^ \t\n].*+\n(?>(?:\1.*+\n|\n)*)(?! +\n)")
_CONTINUATION = regex(r"( ++)[^ #\n].*+(?>(?:\n++\1[^ #\n].*+)*)")
_LONG_QUOTED = regex(r"""(?:'(?>(?:[^']++|'')*)'|"(?>(?:[^"\\]++|\\["\\nt])*)")(?=\n)""")
_BREAK = regex(r"\n(\n*+) *+")
_ESCAPES = {'"': '"', "\\": "\\", "n": "\n", "t": "\t"}
_IN_BRACKETS = regex(
    rf" *+(?:({KEY}): ++)?(?:((?:[\w./$]|-[\w-])(?>(?:[\w./$()=@*+-]++|[ :](?=[\w/]))*))"
    rf"|({QUOTED})|([\[{{]))"
)
_SEPARATOR = regex(r" *+([],}])")
_MOST_BRACKETS = 20


class NotSimpleError(Exception):
    """The text is left to libyaml."""


def literal(text: str, start: int, column: int, header: str) -> tuple[str, int]:
    r"""Read the lines, from `start`, of a `|` or `|-` scalar in a collection at `column`.

    >>> literal("  a\n   b\n\nc:\n", 0, 0, "|")
    ('a\n b\n', 10)
    """
    match = _LITERAL.match(text, start)
    if not match or len(match[1]) <= column or not _is_printable(match[0].replace("\t", "")):
        raise NotSimpleError
    value = match[0].replace(f"\n{match[1]}", "\n")[len(match[1]) :].rstrip("\n")
    return value + "\n" if header == "|" else value, match.end()


def continued(text: str, start: int, next_line: int, column: int) -> tuple[str | None, int]:
    r"""Read a scalar with no quotes that goes on in `next_line`.

    >>> continued("a: b\n  c\n\n  d\n", 3, 5, 0)
    ('b c\nd', 13)
    """
    match = _CONTINUATION.match(text, next_line)
    if not match or len(match[1]) <= column:
        raise NotSimpleError
    written = text[start : match.end()]
    if ": " in written or " #" in written or ":\n" in written or written[-1] in ": ":
        raise NotSimpleError
    return unquoted(_folded(written)), match.end()


def quoted(text: str, start: int) -> tuple[str, int]:
    r"""Read a scalar in quotes that has escapes or several lines, and ends its last line.

    >>> quoted("'it''s\n  long'\n", 0)
    ("it's long", 14)
    """
    match = _LONG_QUOTED.match(text, start)
    if not match or "\n---" in match[0] or "\n..." in match[0]:
        raise NotSimpleError
    value = _folded(match[0][1:-1])
    if text[start] == "'":
        return value.replace("''", "'"), match.end()
    return re.sub(r"\\(.)", lambda escape: _ESCAPES[escape[1]], value), match.end()


def _folded(written: str) -> str:
    if " \n" in written or not _is_printable(written):
        raise NotSimpleError
    return _BREAK.sub(lambda match: match[1] or " ", written)


def _is_printable(lines: str) -> bool:
    return lines.replace("\n", "").isprintable()


def bracketed(text: str, start: int, depth: int = 1) -> tuple[Mapping | Sequence, int]:
    """Read a collection in flow style that ends on the line where it starts.

    >>> bracketed("{a: [b, 'c']} # note", 0)
    ({'a': ['b', 'c']}, 13)
    """
    node: Any
    if is_mapping := text[start] == "{":
        node = Mapping()
        node.written = None
    else:
        node = Sequence()
    node.body, node.flow, node.spans = start + 1, True, []
    closer, end = "}" if is_mapping else "]", start + 1
    if text[end] == closer:
        return node, end + 1
    while depth <= _MOST_BRACKETS and (entry := _IN_BRACKETS.match(text, end)):
        key, plain, in_quotes, bracket = entry.groups()
        start, end = entry.span(2 if plain else 3 if in_quotes else 4)
        value: Any
        if bracket:
            value, end = bracketed(text, start, depth + 1)
        else:
            value = unquoted(plain) if plain else in_quotes[1:-1]
        separator = _SEPARATOR.match(text, end)
        if not separator or separator[1] not in (",", closer) or bool(key) != is_mapping:
            break
        if not key:
            node.append(value)
        elif (key := unquoted(key)) in node:
            break
        else:
            node[key] = value
            node.spans += entry.span(1)
        node.spans += (start, end)
        end = separator.end()
        if separator[1] == closer:
            return node, end
    raise NotSimpleError
