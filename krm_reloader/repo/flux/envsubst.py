"""Flux's variable substitution: `${NAME}` and a few of Bash's string operators."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from krm_reloader.manifests.files import MAX_BYTES
from krm_reloader.regex import regex

_OPENING = regex(r"\$[${]")
_HEAD = regex(r"#(?P<length>\w+)|(?P<name>\w+)(?P<operator>:[-=?+]?|=|[,^]{1,2}|/[/#%]?|##?|%%?|)")
_UNTIL_BRACE = regex(r"(?:(?!\$\{)[^}])+")
_UNTIL_COLON = regex(r"(?:(?!\$\{)[^:}])+")
_ESCAPED_UNTIL_SLASH = regex(r"(?:\$\$|\\[\\/]|(?!\$\{)[^/])+")
_ESCAPED_UNTIL_BRACE = regex(r"(?:\$\$|\\[\\/]|(?!\$\{)[^}])+")
_ESCAPE = regex(r"\$(\$)|\\([\\/])")
_COLONS, _SLASHES, _BRACE = regex(":+"), regex("/+"), regex("}")
_GLOB_PART = regex(r"(?s)\\(.)|\[(\^?)((?:\\.|[^]\\])+)\]|([^[\\])")
_INTEGER = regex(r"[-+]?[0-9]+")
_DEFAULTS = ("=", ":=", ":-", ":?", ":+")


class Opaque(NamedTuple):
    """A value that is not known. `stand_in` makes a word for the value from the expression.

    With `fills_inner`, `stand_in` gets `${A:=${B}}` with the value of B in it.
    """

    stand_in: Callable[[str], str] = str
    fills_inner: bool = False


ValueOf = Callable[[str], str | Opaque]


class Expression(NamedTuple):
    """An outermost `${...}`, its position in a text, and every variable that it names."""

    text: str
    start: int
    names: frozenset[str]


class SubstitutionError(ValueError):
    """A `${` that Flux cannot parse, at `position`."""

    def __init__(self, position: int) -> None:
        super().__init__(position)
        self.position = position


class TooLargeError(Exception):
    """The values of the expressions would pass the limit."""


def substitute(text: str, value_of: ValueOf, limit: int = MAX_BYTES) -> str:
    """Return `text` with its expressions filled in. Their values may have `limit` characters.

    >>> values = {"HOST": "shop.example.com", "EMPTY": ""}
    >>> substitute("${HOST%%.*} ${HOST//./-} ${EMPTY:=${HOST:0:4}} $${HOST} $HOST", values.get)
    'shop shop-example-com shop ${HOST} $HOST'
    >>> substitute("${HOST^^}", lambda name: Opaque())
    '${HOST^^}'
    """
    reader, parts = _Reader(text, value_of, limit), []
    while opening := _OPENING.search(text, reader.position):
        parts.append(text[reader.position : opening.start()])
        reader.position = opening.end()
        parts.append("$" if opening[0] == "$$" else reader.read_expression())
    return "".join([*parts, text[reader.position :]])


def find_expressions(text: str) -> Iterator[Expression]:
    """Yield the expressions that Flux would fill in.

    >>> [(e.text, sorted(e.names)) for e in find_expressions("$${A} ${B:=${C}}")]
    [('${B:=${C}}', ['B', 'C'])]
    """
    names: set[str] = set()

    def note(name: str) -> Opaque:
        names.add(name)
        return Opaque()

    reader = _Reader(text, note, MAX_BYTES)
    while opening := _OPENING.search(text, reader.position):
        reader.position = opening.end()
        if opening[0] != "$$":
            yield Expression(reader.read_expression(), opening.start(), frozenset(names))
            names.clear()


class _Reader:
    def __init__(self, text: str, value_of: ValueOf, limit: int) -> None:
        self.text, self.position, self._value_of = text, 0, value_of
        # How many more characters the expressions may give, the inner ones included.
        self._room = limit
        # The start, end and value of each expression that is read, without those inside it.
        self._filled: list[tuple[int, int, str]] = []

    def read_expression(self) -> str:
        """Read from after `${` to after its `}`, and return the value."""
        start, first_inner = self.position - 2, len(self._filled)
        head = self._take(_HEAD)
        arguments = self._arguments(head["operator"] or "")
        self._take(_BRACE)
        value = self._value_of(head["length"] or head["name"])
        if isinstance(value, Opaque):
            inner = self._filled[first_inner:] if value.fills_inner else []
            value = value.stand_in(self._copy_from(start, inner))
        elif head["length"]:
            value = str(len(value.encode()))
        else:
            value = self._apply(head["operator"], value, arguments)
        self._check_room(len(value))
        self._room -= len(value)
        self._filled[first_inner:] = [(start, self.position, value)]
        return value

    def _apply(self, operator: str, value: str, arguments: list[str]) -> str:
        if operator in _DEFAULTS:
            return value or "".join(arguments)
        if operator == "//" and len(arguments) > 1:
            # Only this operator can multiply a value's length, so measure before it does.
            self._check_room(value.count(arguments[0]) * len(arguments[1]))
        return _OPERATORS[operator](value, *arguments) if operator in _OPERATORS else value

    def _check_room(self, length: int) -> None:
        if length > self._room:
            raise TooLargeError

    def _copy_from(self, start: int, inner: list[tuple[int, int, str]]) -> str:
        parts = []
        for inner_start, inner_end, value in inner:
            parts += [self.text[start:inner_start], value]
            start = inner_end
        return "".join([*parts, self.text[start : self.position]])

    def _arguments(self, operator: str) -> list[str]:
        arguments = []
        if operator in _DEFAULTS:
            while not self._is_at("}"):
                arguments.append(self._argument(_UNTIL_BRACE))
        elif operator == ":":
            arguments.append(self._argument(_UNTIL_COLON))
            if not self._is_at("}"):
                self._take(_COLONS)
                arguments.append(self._argument(_UNTIL_BRACE))
        elif operator.startswith("/"):
            arguments.append(self._argument(_ESCAPED_UNTIL_SLASH, has_escapes=True))
            self._take(_SLASHES)
            if not self._is_at("}"):
                arguments.append(self._argument(_ESCAPED_UNTIL_BRACE, has_escapes=True))
        elif operator.startswith(("#", "%")):
            arguments.append(self._argument(_UNTIL_BRACE))
        return arguments

    def _argument(self, pattern: re.Pattern[str], *, has_escapes: bool = False) -> str:
        if self._is_at("${"):
            self.position += 2
            return self.read_expression()
        text = self._take(pattern)[0]
        return _ESCAPE.sub(lambda escape: escape[1] or escape[2], text) if has_escapes else text

    def _is_at(self, text: str) -> bool:
        return self.text.startswith(text, self.position)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self.text, self.position)
        if not match:
            raise SubstitutionError(self.position)
        self.position = match.end()
        return match


def _substring(value: str, *numbers: str) -> str:
    if not all(map(_INTEGER.fullmatch, numbers)):
        return value
    rest = value.encode()[int(numbers[0]) :]
    return (rest[: int(numbers[1])] if numbers[1:] else rest).decode(errors="replace")


def _trim(value: str, glob: str, *, longest: bool) -> str:
    """Remove the shortest or longest prefix that matches a glob, but never an empty prefix.

    >>> _trim("a.b.c", "*.", longest=False), _trim("a.b.c", "*.", longest=True)
    ('b.c', 'c')
    """
    runs, position = [""], 0
    while part := _GLOB_PART.match(glob, position):
        position = part.end()
        if part[0] == "*":
            runs.append("")
        else:
            runs[-1] += _translate(part)
    if position < len(glob) or not glob:
        return value
    # A run between two stars is best matched as early as it can be. Atomic groups forbid trying
    # later places, so the time is at most the value's length times the glob's.
    pattern = runs[0] + "".join(f"(?>.*?{run})" for run in runs[1:-1])
    if len(runs) > 1:
        pattern += (".*" if longest else ".*?") + runs[-1]
    try:
        match = re.match(pattern, value, re.DOTALL)
    except re.error:
        return value
    return value[max(match.end(), 1) :] if match else value


def _translate(part: re.Match[str]) -> str:
    """Turn a part of a glob that matches one character into a regular expression."""
    escaped, negation, members, other = part.groups()
    if members:
        ranges = re.findall(r"(?s)\\?(.)(?:-\\?(.))?", members)
        spelt = (f"{re.escape(low)}-{re.escape(high or low)}" for low, high in ranges)
        return f"[{negation}{''.join(spelt)}]"
    return "." if other == "?" else re.escape(escaped or other)


def _replace_prefix(value: str, old: str, new: str | None = None) -> str:
    return value if new is None or not value.startswith(old) else new + value.removeprefix(old)


def _replace_suffix(value: str, old: str, new: str | None = None) -> str:
    return value if new is None or not value.endswith(old) else value.removesuffix(old) + new


_OPERATORS: dict[str, Callable[..., str]] = {
    ",": lambda value: value[:1].lower() + value[1:],
    ",,": str.lower,
    "^": lambda value: value[:1].upper() + value[1:],
    "^^": str.upper,
    ":": _substring,
    "#": lambda value, glob: _trim(value, glob, longest=False),
    "##": lambda value, glob: _trim(value, glob, longest=True),
    # Flux matches a suffix by reversing both the value and the glob.
    "%": lambda value, glob: _trim(value[::-1], glob[::-1], longest=False)[::-1],
    "%%": lambda value, glob: _trim(value[::-1], glob[::-1], longest=True)[::-1],
    "/": lambda value, old, new="": value.replace(old, new, 1),
    "//": lambda value, old, new="": value.replace(old, new),
    "/#": _replace_prefix,
    "/%": _replace_suffix,
}
