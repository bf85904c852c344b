"""postgresql.conf, as the PostgreSQL server reads it."""

import re
from typing import Any, Self

from krm_reloader.configfiles.formats.base import FileError, Parameter
from krm_reloader.configfiles.formats.lines import Line, LineFile
from krm_reloader.configfiles.parameter_paths import PathError
from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import Route

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_WORD = rf"[{_LETTER}][0-9{_LETTER}]*+"
_NAME = rf"{_WORD}(?>(?:\.{_WORD})?)(?![-.:/])"
_QUOTED = r"'(?>(?:[^'\\\r\n]|\\[^\r\n]|'')*)'"
# A unit may follow only a whole number, and a value shaped like `a.b` needs quotes.
_BARE = rf"""[-+]?(?:0x[0-9a-fA-F]++|[0-9]++)[A-Za-z]*+
    | [-+]?[0-9]*+\.[0-9]*+(?:[eE][-+]?[0-9]++)?
    | (?!{_WORD}\.{_WORD}(?![-.:/]))[{_LETTER}][-.:/0-9{_LETTER}]*+"""
_LINE = regex(
    rf"""(?P<lead>[ \t]*+)
        (?:(?P<name>{_NAME})(?P<gap>[ \t]*+=?[ \t]*+)(?P<raw>{_QUOTED}|{_BARE}))?
        (?P<tail>[ \t]*+(?:\#[^\r\n]*+)?(?:\r?\n|\Z))""",
    re.VERBOSE,
)
_INCLUDES = ("include", "include_dir", "include_if_exists")
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_ESCAPES = str.maketrans({"'": "''", "\\": "\\\\", "\n": "\\n", "\r": "\\r"})


class PostgresqlFile(LineFile):
    """A path is a whole name, in any case.

    >>> PostgresqlFile("port 5432\\nTimeZone = 'Etc/UTC'  # why").tree
    {'port': '5432', 'timezone': 'Etc/UTC'}
    """

    name = "postgresql"

    @staticmethod
    def fold(name: str) -> str:
        return name.lower()

    def _read(self) -> Any:
        if self.bom:
            raise FileError("starts with a byte order mark, which PostgreSQL rejects; remove it", 1)
        for number, match in self._scan(_LINE):
            if not match:
                cure = "write name = 'value' or a # comment"
                raise FileError(f"is not valid in postgresql.conf; {cure}", number)
            if name := match["name"]:
                self._note(match, (name,), _unquoted(match["raw"]))
                is_include = name.lower() in _INCLUDES
                kind = "directive" if is_include else "text"
                parameter = Parameter((name,), kind, _inside(match["raw"]), number, name.lower())
                self._add(parameter._replace(pinned=is_include, opaque=is_include))
        return self._flat_tree()

    def _name(self, name: str) -> str:
        if not re.fullmatch(_NAME, name):
            raise PathError(
                "is not a valid name in postgresql.conf; use letters, digits, underscores and at "
                "most one dot"
            )
        return name

    def _valued(self, line: Line, value: str) -> Line:
        if "\0" in value:
            raise PathError(
                "contains a null character, which PostgreSQL cannot read; remove the character"
            )
        is_plain = re.fullmatch(r"-?[0-9]+(?:\.[0-9]+|[A-Za-z]*)|[A-Za-z_]\w*", value, re.ASCII)
        if re.fullmatch(_QUOTED, value) or (is_plain and not line.raw.startswith("'")):
            return line._replace(raw=value)
        return line._replace(raw=f"'{value.translate(_ESCAPES)}'")

    def _rewritten(self, route: Route, values: list[Any]) -> list[Line]:
        # Only a quoted value can follow its name with no gap.
        return [line._replace(gap=line.gap or " ") for line in super()._rewritten(route, values)]

    def _overlaid(self, later: Self) -> str:
        # Includes add up, where a later layer replaces any other name.
        lists = dict(later.lines)
        for route in lists.keys() & {(name,) for name in _INCLUDES}:
            own = self.lines.get(route, [])
            known = {line.value for line in own}
            lists[route] = own + [line for line in lists[route] if line.value not in known]
        return self._spliced(self._line_edits(lists))


def _inside(raw: str) -> str:
    return raw[1:-1] if raw.startswith("'") else raw


def _unquoted(raw: str) -> str:
    def character(match: re.Match[str]) -> str:
        octal, escaped = match.groups("'")
        return chr(int(octal, 8)) if match[1] else _CONTROLS.get(escaped, escaped)

    return re.sub(r"''|\\([0-7]{1,3})|\\(.)", character, _inside(raw))
