"""Java's properties files, as `java.util.Properties.load` reads them.

Lines are split here, since edits and the hash need their pieces as written. `javaproperties.parse`
does not give those, and unlike Java it reads a comment after a lone backslash as a name.
"""

import re
from bisect import bisect_right
from typing import Any, Self

import javaproperties

from krm_reloader.configfiles.formats.base import FileError, Parameter
from krm_reloader.configfiles.formats.lines import BREAK, END, Line, LineFile
from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import Route

_CONTINUATION = rf"\\{END}[ \t\f]*+"
_BLANKS = rf"(?>(?:[ \t\f]|{_CONTINUATION})*)"
_LINE = regex(
    rf"""(?P<lead>{_BLANKS})(?:
        (?P<comment>[\#!][^\r\n]*+)?{END}
      | (?P<name>(?>(?:(?>(?:{_CONTINUATION})*)(?:\\[^\r\n]|[^\\=: \t\f\r\n]))*))
        (?P<gap>{_BLANKS}[=:]?{_BLANKS})
        (?P<raw>(?>(?:{_CONTINUATION}|\\[^\r\n]|[^\\\r\n])*))
        (?P<tail>{END})
    )""",
    re.VERBOSE,
)
_ESCAPES = {"\t": "\\t", "\n": "\\n", "\r": "\\r", "\f": "\\f"}
# Spring Boot starts another document at such a comment.
_SEPARATORS = ("#---", "!---")


class PropertiesFile(LineFile):
    """A path is a whole name, dots and all.

    >>> PropertiesFile(r"log.dir : caf\\u00e9").tree
    {'log.dir': 'café'}
    """

    name = "properties"

    def _read(self) -> Any:
        self._separators: list[int] = []
        if self.bom:
            # Java takes it for a part of the first name.
            self._add(Parameter(("#BOM",), "directive", "", 1, opaque=True))
        for number, match in self._scan(_LINE):
            assert match, "every text is a properties file"
            if (match["comment"] or "").rstrip() in _SEPARATORS:
                self._separators.append(match.start())
                self._add(Parameter(("#---",), "directive", "", number, "", True, True))
            if match["name"] is None:
                continue
            name, raw = _joined(match["name"]), _joined(match["raw"])
            path, value = _unescaped(name, number), _unescaped(raw, number)
            self._note(match, (path,), value)
            # Java reads é and \u00e9 alike only if the program chose UTF-8.
            kind, text = ("text", value) if raw.isascii() else ("raw", raw)
            kind = kind if name.isascii() else f"{name} {kind}"
            self._add(Parameter((path,), kind, text, number, path or "="))
        return self._flat_tree()

    def _name(self, name: str) -> str:
        return re.sub("[ =:]|^[#!]", r"\\\g<0>", _escaped(name))

    def _valued(self, line: Line, value: str) -> Line:
        gap = _joined(line.gap)
        gap = gap if gap.strip() or (gap and line.name) else "="
        return line._replace(gap=gap, raw=re.sub("^[ =:]", r"\\\g<0>", _escaped(value)))

    def _rewritten(self, route: Route, values: list[Any]) -> list[Line]:
        # After a space alone, a value's own = or : would be taken for the separator.
        return [
            line._replace(gap="=") if line.raw[:1] in ("=", ":") and line.gap.isspace() else line
            for line in super()._rewritten(route, values)
        ]

    def _overlaid(self, later: Self) -> str:
        if later._separators:
            raise FileError(
                "has several documents (#---), which cannot be merged onto an earlier template; "
                "list this template first in the configFiles rule"
            )
        return super()._overlaid(later)

    def _doubt(self, route: Route, old: list[Line]) -> str:
        documents = {bisect_right(self._separators, line.start) for line in old}
        return "is set in several documents (#---)" if len(documents) > 1 else ""

    def _place(self, route: Route) -> tuple[int, Line | None]:
        # The first document is the one that holds under every profile.
        return self._separators[0] if self._separators else len(self.body), self.last

    def _is_open(self, text: str) -> bool:
        line = re.sub(rf"{BREAK}\Z", "", text[-2:])
        line = text[:-2] + line
        return line == text or (len(line) - len(line.rstrip("\\"))) % 2 == 1


def _joined(text: str) -> str:
    return re.sub(rf"{_CONTINUATION}|(\\.)", lambda match: match[1] or "", text)


def _unescaped(text: str, number: int) -> str:
    try:
        # Encoding rejects half of a surrogate pair.
        return javaproperties.unescape(text).encode().decode()
    except ValueError:
        cure = "write \\u and four hex digits, or \\\\ for a backslash"
        raise FileError(f"has a malformed \\u escape; {cure}", number) from None


def _escaped(text: str) -> str:
    """Write ASCII only, which reads the same whichever encoding the program chose."""

    def escape(match: re.Match[str]) -> str:
        units = match[0].encode("utf-16-be", "surrogatepass").hex(" ", 2).upper().split()
        return _ESCAPES.get(match[0]) or "".join(f"\\u{unit}" for unit in units)

    return re.sub("[^ -~]", escape, text.replace("\\", "\\\\"))
