"""Files of `NAME=value` lines, in the syntax that shells and the dotenv libraries share."""

import re
from typing import Any

from krm_reloader.configfiles.formats.base import FileError, Parameter
from krm_reloader.configfiles.formats.lines import BREAK, CONTROL, END, Line, LineFile
from krm_reloader.configfiles.parameter_paths import PathError
from krm_reloader.regex import regex

_NAME = r"[\w.-]++"
_LINE = regex(
    rf"""[ \t]*+(?:\#[^\r\n]*+)?{END}
      | (?P<lead>[ \t]*+(?:export[ \t]++(?={_NAME}))?)
        (?P<name>{_NAME})
        (?:
            (?P<gap>[ \t]*+=(?>(?:[ \t]++(?!\#))?))
            (?P<raw>
                '[^']*+'
              | "(?>(?:[^"\\]|\\[\s\S])*)"
              | (?!["'])(?>(?:[^ \t\r\n]|[ \t]++(?=[^\#\r\n]))*)
            )
        )?
        (?P<tail>(?:[ \t]++(?:\#[^\r\n]*+)?)?{END})""",
    re.VERBOSE,
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPES = str.maketrans({"\n": "\\n", "\r": "\\r"} | {char: f"\\{char}" for char in '\\"$`'})


class DotenvFile(LineFile):
    """A path is a variable's name.

    >>> DotenvFile("export A='x y'  # why").tree
    {'A': 'x y'}
    """

    name = "dotenv"

    def _read(self) -> Any:
        for number, match in self._scan(_LINE):
            if not match:
                cure = (
                    "write NAME=value or a # comment, and if you use quotes, put them around the "
                    "whole value"
                )
                raise FileError(f"is not valid dotenv; {cure}", number)
            if not match["name"]:
                continue
            raw = re.sub(BREAK, "\n", match["raw"] or "")
            line = self._note(match, (match["name"],), _unquoted(raw) if match["gap"] else None)
            kind = ("export " if line.lead.strip() else "") + ("text" if line.gap else "flag")
            # What $NAME gives depends on the lines above.
            self._add(Parameter(line.path, kind, raw, number, line.name, pinned="$" in raw))
        return self._flat_tree()

    def _name(self, name: str) -> str:
        if not re.fullmatch(_NAME, name):
            raise PathError(
                "is not a valid variable name; use letters, digits, underscores, dots and hyphens"
            )
        return name

    def _with_scalar(self, line: Line, value: Any) -> Line:
        # `set` gives a literal value, so quote $NAME even if the line has the same text unquoted.
        return super()._with_scalar(line._replace(value=None) if "$" in line.raw else line, value)

    def _valued(self, line: Line, value: str) -> Line:
        if CONTROL.search(re.sub(BREAK, "", value)):
            raise PathError(
                "contains a control character, which dotenv cannot store; remove the character"
            )
        if re.fullmatch(r"[\w@%+=:,./-]*", value) and not line.raw.startswith(("'", '"')):
            raw = value
        elif re.search(r"['\\\r\n]", value) or (line.raw[:1] == '"' and "$" not in value):
            raw = f'"{value.translate(_ESCAPES)}"'
        else:
            raw = f"'{value}'"
        return line._replace(gap=line.gap or "=", raw=raw)

    def _is_open(self, text: str) -> bool:
        # A shell joins the next line to one that ends in a backslash.
        return super()._is_open(text) or text.endswith(("\\\n", "\\\r\n"))


def _unquoted(raw: str) -> str:
    if raw.startswith('"'):
        return re.sub(r'\\([nrt\\"$`])', lambda match: _CONTROLS.get(match[1], match[1]), raw[1:-1])
    return raw[1:-1] if raw.startswith("'") else raw
