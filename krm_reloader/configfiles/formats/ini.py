"""INI files as MySQL reads them: sections, bare flags, repeated names and `!include` lines."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any, Self

from krm_reloader.configfiles import parameter_paths as paths
from krm_reloader.configfiles.formats.base import Changes, FileError, Parameter, Written
from krm_reloader.configfiles.formats.lines import CONTROL, END, Line, LineEdit, LineFile
from krm_reloader.configfiles.parameter_paths import Exact, PathError
from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import Route

_QUOTED = r""""(?>(?:[^"\\\r\n]|\\[^\r\n])*)"|'(?>(?:[^'\\\r\n]|\\[^\r\n])*)'"""
_NAME_PART = r"(?>(?:[^ \t\r\n=:\#]|:(?![ \t\r\n]|\Z))+)"
_LINE = regex(
    rf"""(?P<lead>[ \t]*+)(?:
        (?:[\#;][^\r\n]*+)?{END}
      | \[(?P<section>[^\]\r\n]*+)\][ \t]*+(?:[\#;][^\r\n]*+)?{END}
      | (?P<directive>![a-z]++|include(?:_dir|_if_exists)?)
        [ \t]++(?![=:\#])(?P<target>[^\r\n]++){END}
      | (?![\[!;])(?P<name>{_NAME_PART}(?>(?:[ \t]++{_NAME_PART})*))
        (?:
            (?P<gap>[ \t]*+[=:](?:[ \t]++(?!\#(?:\s|\Z)))?)
            (?P<raw>(?>(?:
                {_QUOTED} | ["'](?>(?:[ \t]*+[^ \t\r\n])*) | [^ \t\r\n] | [ \t]++(?=[^\#\r\n])
            )*))
        )?
        (?P<tail>[ \t]*+(?:\#[^\r\n]*+)?{END})
    )""",
    re.VERBOSE,
)
_NOT_A_LINE = "is not valid ini; write name = value, a [section], a bare flag or a # comment"
_INCLUDES = ("include", "includedir", "include_dir", "include_if_exists")


class IniFile(LineFile):
    """A path is a section and a name, or only a name before the first section.

    >>> IniFile("[mysqld]\\nport = 3306 # why").tree
    {'mysqld': {'port': '3306'}}
    """

    name = "ini"
    steps = staticmethod(paths.parse)
    spell = staticmethod(paths.spell)

    @staticmethod
    def fold(name: str) -> str:
        return name.lower().replace("-", "_").removeprefix("loose_")

    def _read(self) -> dict[str | int, Any]:
        self.directives: list[str] = []
        self._headers: dict[Route, list[tuple[Route, int, int]]] = {}
        self._ends: dict[Route, tuple[int, Line | None]] = {}
        self._continued: set[Line] = set()
        self._last_rivals: dict[Route, Line] = {}
        section: Route = ()
        repeats: Counter[Route] = Counter()
        empty: Parameter | None = None
        above: Line | None = None
        for number, match in self._scan(_LINE):
            if not match or (not match["gap"] and re.search("[ \t]", match["name"] or "")):
                raise FileError(_NOT_A_LINE, number)
            if match["directive"]:
                name, target = match["directive"], match["target"].rstrip(" \t")
                self.directives.append(f"{name} {target}")
                self._add(Parameter((name,), "directive", target, number, "", True, True))
            elif match["section"] is not None:
                if empty:
                    self._add(empty)
                section, above = (match["section"].strip(" \t"),), None
                key = paths.folded(section, self.fold)
                if key in self.lines:
                    raise FileError(
                        "is a section with the same name as a parameter; rename the section or "
                        "the parameter",
                        number,
                    )
                repeats[section] += 1
                self._headers.setdefault(key, []).append((section, *match.span()))
                self._ends[key] = (match.end(), self.last)
                empty = Parameter(section, _kind(repeats[section], "empty"), "{}", number)
            elif match["name"]:
                value = _unquoted(match["raw"]) if match["gap"] else None
                line = self._note(match, (*section, match["name"]), value)
                self._add(self._parameter(line, number, repeats[section], above))
                self._note_neighbours(line)
                empty, above = None, line if line.gap else above
        if empty:
            self._add(empty)
        return self._tree()

    def _note_neighbours(self, line: Line) -> None:
        """Record whether `line` continues a value, where its section ends, and its rival name."""
        section = paths.folded(line.path[:-1], self.fold)
        head = self._ends.get(section, (0, None))[1]
        if head and head.path[:-1] == line.path[:-1] and _continues(head, line):
            self._continued |= {head, line}
        self._ends[section] = (line.end, head if line in self._continued else line)
        self._last_rivals[self._rival(line)] = line

    def _parameter(self, line: Line, number: int, repeat: int, above: Line | None) -> Parameter:
        # Python's configparser reads an indented word as more of the value above it.
        continues = not line.gap and above is not None and len(line.lead) > len(above.lead)
        opaque = continues or self.fold(line.name) in _INCLUDES
        kind = _kind(repeat, "text" if line.gap else "flag")
        rival = str(self._rival(line)[-1])
        return Parameter(line.path, kind, line.raw, number, rival, opaque, opaque)

    def _rival(self, line: Line) -> Route:
        """Return the folded path that `log-bin` and `skip-log-bin` share."""
        *section, name = paths.folded(line.path, self.fold)
        return (*section, re.sub("^(?:skip|disable|enable)_(?=.)", "", str(name)))

    def _is_overruled(self, line: Line, changed: set[Route]) -> bool:
        last = self._last_rivals[self._rival(line)]
        return not (line.gap and last.gap) and paths.folded(last.path, self.fold) not in changed

    def _doubt(self, route: Route, old: list[Line]) -> str:
        if not self._continued.isdisjoint(old):
            return "is indented, so it may be part of a multi-line value"
        headers = self._headers.get(paths.folded(route[:-1], self.fold), ())
        # To MySQL these are one name, and to other programs two.
        for names in ({f"[{header[0][0]}]" for header in headers}, {line.name for line in old}):
            if len(names) > 1:
                return f"could mean {' or '.join(sorted(names))}"
        return ""

    def _tree(self) -> dict[str | int, Any]:
        sections: dict[Route, dict[str | int, Any]] = {key: {} for key in ((), *self._headers)}
        for route, lines in self.lines.items():
            sections[route[:-1]][lines[0].name] = Written.of(*(line.value for line in lines))
        named = {headers[0][0][0]: sections[key] for key, headers in self._headers.items()}
        return sections[()] | named

    def route(self, steps: Route, value: Any) -> Route:
        if any(isinstance(step, int) for step in steps):
            raise PathError(
                "has an index such as [0], which ini files do not support; remove the index, and "
                "set all the values as a list"
            )
        route, rest = paths.locate(self.tree, steps, self.fold)
        is_section = paths.folded(route[:1], self.fold) in self._headers
        is_flat = self.lines and not self._headers and not isinstance(steps[0], Exact)
        if rest and not is_section:
            route, rest = ((paths.dotted(steps),), ()) if is_flat else (steps[:1], steps[1:])
        if rest:
            route = (route[0], paths.dotted(route[1:] + rest))
        if value is None:
            return route
        if is_section and len(route) == 1:
            raise PathError(
                "is a section, not a parameter; set a parameter in the section, as in "
                f"{route[0]}.port"
            )
        if route[1:] and not is_section:
            self._check_section(str(route[0]))
        self._rewritten(route, _listed(value))
        return route

    def _check_section(self, name: str) -> None:
        if (self.fold(name),) in self.lines:
            raise PathError(
                f"cannot be set, because {name} is a single value and not a section; if a name in "
                'the path contains dots, write the name as ["a.b"]'
            )
        if not name.isprintable() or "]" in name or name != name.strip():
            raise PathError("is not a valid section name; remove brackets and line breaks")

    def _name(self, name: str) -> str:
        match = _LINE.fullmatch(f"{name}=")
        if not name.isprintable() or not match or match["name"] != name:
            raise PathError(
                "is not a valid name in an ini file; remove line breaks and the characters = # ; !"
            )
        return name

    def _with_scalar(self, line: Line, value: Any) -> Line:
        if value == {} or (value is True and line.end and not line.gap):
            if " " in line.name:
                raise PathError(
                    "cannot be a flag with no value, since its name contains a space; give it a "
                    "value"
                )
            return line._replace(gap="", raw="")
        if value is None or isinstance(value, list | dict):
            raise PathError(
                "takes a value or a list of values, not a mapping, a nested list or a null item; "
                "write this value as a string"
            )
        return super()._with_scalar(line, value)

    def _valued(self, line: Line, value: str) -> Line:
        if CONTROL.search(value):
            raise PathError(
                "contains a line break or a control character, which ini cannot store; remove the "
                "character"
            )
        gap = line.gap or "="
        gap += " " if value and gap.endswith((":", " =")) else ""
        if re.fullmatch(_QUOTED, value):
            return line._replace(gap=gap, raw=value)
        own = line.raw[0] if line.raw and line.raw != line.value else ""
        # MySQL starts a comment at any # outside quotes, others at a ;, and some join lines at a \.
        bare = [] if re.search(r"#|(?:^|\s);|\\\Z", value) else [""]
        for quote in (*own, *bare, '"', "'"):
            for spacing in (gap, gap.rstrip(" \t")):
                raw = quote + value + quote
                match = _LINE.fullmatch(f"{line.name}{spacing}{raw}{line.tail}")
                if match and match["raw"] == raw and _unquoted(raw) == value:
                    return line._replace(gap=spacing, raw=raw)
        raise PathError(
            "has a value that cannot be quoted in an ini file; remove a quote or the final "
            "backslash from the value"
        )

    def _place(self, route: Route) -> tuple[int, Line | None]:
        section = paths.folded(route[:-1], self.fold)
        at = 0 if not section and self._headers else len(self.body)
        return self._ends.get(section, (at, self.last))

    def _edited(self, changes: Changes) -> str:
        gone = {paths.folded(route, self.fold) for route, new in changes.items() if new is None}
        gone &= self._headers.keys()
        for key in gone:
            self._refuse_doubt((*self._headers[key][0][0], "*"), [])
        lists: dict[Route, list[Any]] = {route: [] for route in self.lines if route[:1] in gone}
        lists |= {route: _listed(value) for route, value in changes.items()}
        headers = (LineEdit(start, end, "") for key in gone for _, start, end in self._headers[key])
        return self._spliced(chain(headers, self._by_section(lists, [])))

    def _overlaid(self, later: Self) -> str:
        lists = {lines[0].path: lines for lines in later.lines.values()}
        sections = [headers[0][0] for headers in later._headers.values()]
        known, end = set(self.directives), len(self.body)
        added = (
            LineEdit(end, end, directive + self.newline)
            for directive in later.directives
            if directive not in known
        )
        return self._spliced(chain(self._by_section(lists, sections), added))

    def _by_section(self, lists: dict[Route, list[Any]], wanted: list[Route]) -> Iterator[LineEdit]:
        """Edit the sections that exist, then add the others, and any that are `wanted` empty."""
        names = {paths.folded(section, self.fold): section for section in wanted}
        groups: dict[Route, dict[Route, list[Any]]] = {key: {} for key in names}
        for route, values in lists.items():
            key = paths.folded(route[:-1], self.fold)
            if values or not key or key in self._headers:
                names.setdefault(key, route[:-1])
                groups.setdefault(key, {})[route] = values
        end, space = len(self.body), self.newline if self.body.strip() else ""
        for key in sorted(groups, key=lambda key: bool(key) and key not in self._headers):
            if key and key not in self._headers:
                yield LineEdit(end, end, f"{space}[{names[key][0]}]{self.newline}")
                space = self.newline
            yield from self._line_edits(groups[key])


def _continues(head: Line, line: Line) -> bool:
    """Say whether `line` looks like an indented item of a value: a word, a URL or `name>=1`."""
    is_item = not line.gap or bool(re.search("[<>~!/]", line.name)) or line.raw.startswith("=")
    return bool(head.gap) and len(line.lead) > len(head.lead) and is_item


def _kind(repeat: int, kind: str) -> str:
    """Number a repeated section, since some programs read each [peer] as a separate item."""
    return f"{repeat} {kind}" if repeat > 1 else kind


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _unquoted(raw: str) -> str:
    return raw[1:-1] if re.fullmatch(_QUOTED, raw) else raw
