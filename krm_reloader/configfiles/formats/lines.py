"""What the formats with a parameter on each line share: edits that touch only those lines."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from krm_reloader.configfiles import parameter_paths as paths
from krm_reloader.configfiles.formats.base import Changes, File, FileError, Written
from krm_reloader.configfiles.parameter_paths import PathError
from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import Route

BREAK = r"(?:\r\n|\r|\n)"
END = rf"(?:{BREAK}|\Z)"
# Control characters except the tab. Some programs read them as line breaks.
CONTROL = regex(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")


class Line(NamedTuple):
    """A parameter's text in pieces, which join to `body[start:end]`. A flag has no `value`."""

    path: Route
    value: str | None
    start: int = 0
    end: int = 0
    lead: str = ""
    name: str = ""
    gap: str = ""
    raw: str = ""
    tail: str = ""

    @property
    def text(self) -> str:
        """The whole line, with its break."""
        return self.lead + self.name + self.gap + self.raw + self.tail


class LineEdit(NamedTuple):
    """Whole lines that replace `body[start:end]`."""

    start: int
    end: int
    text: str


class LineFile(File):
    """A file of `name=value` lines. Unless a format says otherwise, a path is one whole name."""

    def __init__(self, text: str) -> None:
        first = re.search(BREAK, text)
        self.newline = first[0] if first else "\n"
        self.lines: dict[Route, list[Line]] = {}
        self.last: Line | None = None
        super().__init__(text)

    @abstractmethod
    def _name(self, name: str) -> str:
        """Return a new name as it is written. Raises `PathError` if the format forbids it."""

    @abstractmethod
    def _valued(self, line: Line, value: str) -> Line:
        """Return `line` with the `gap` and `raw` that give `value`, or raise `PathError`."""

    @staticmethod
    def steps(path: str) -> Route:
        return paths.parse(path) if path.startswith('["') else (path,)

    @staticmethod
    def spell(route: Route) -> str:
        return paths.dotted(route)

    def route(self, steps: Route, value: Any) -> Route:
        route = (paths.dotted(steps),)
        if isinstance(value, list | dict):
            raise PathError(f"takes one value in a {self.name} file; write it as a string")
        if value is not None:
            self._rewritten(route, [value])
        return route

    def _scan(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str] | None]]:
        """Yield each line's number and match. Stop after a line that does not match."""
        at, number = 0, 1
        while at < len(self.body):
            match = pattern.match(self.body, at)
            yield number, match
            if not match:
                return
            at, number = match.end(), number + len(re.findall(BREAK, match[0]))

    def _note(self, match: re.Match[str], path: Route, value: str | None) -> Line:
        pieces = (match[group] or "" for group in ("lead", "name", "gap", "raw", "tail"))
        self.last = Line(path, value, *match.span(), *pieces)
        self.lines.setdefault(paths.folded(path, self.fold), []).append(self.last)
        return self.last

    def _flat_tree(self) -> dict[str | int, Written]:
        return {
            route[0]: Written.of(*(line.value for line in lines))
            for route, lines in self.lines.items()
        }

    def _edited(self, changes: Changes) -> str:
        lists = {route: [] if value is None else [value] for route, value in changes.items()}
        return self._spliced(self._line_edits(lists))

    def _overlaid(self, later: Self) -> str:
        lists = {lines[0].path: lines for lines in later.lines.values()}
        return self._spliced(self._line_edits(lists))

    def _line_edits(self, changes: dict[Route, list[Any]]) -> Iterator[LineEdit]:
        """Give each name its list of values. Its last lines are kept, since those win."""
        changed = {paths.folded(route, self.fold) for route in changes}
        for route, values in changes.items():
            old = self.lines.get(paths.folded(route, self.fold), [])
            new = self._rewritten(route, values)
            if new != old:
                self._refuse_doubt(route, old)
            is_moved = bool(old) and self._is_overruled(old[-1], changed)
            surplus = len(old) if is_moved else max(len(old) - len(new), 0)
            texts = [""] * surplus + [line.text for line in new]
            for line, text in zip(old, texts, strict=False):
                yield LineEdit(line.start, line.end, text)
            at = old[-1].end if old and not is_moved else self._place(route)[0]
            yield from (LineEdit(at, at, text) for text in texts[len(old) :])

    def _refuse_doubt(self, route: Route, old: list[Line]) -> None:
        if doubt := self._doubt(route, old):
            raise FileError(f"{self.spell(route)} {doubt}; edit the file directly instead")

    def _doubt(self, route: Route, old: list[Line]) -> str:
        """Say why an edit of a name's lines could change more than was meant, if it could."""
        return ""

    def _is_overruled(self, line: Line, changed: set[Route]) -> bool:
        """Say whether a later line, of a name that is not `changed`, undoes this one."""
        return False

    def _rewritten(self, route: Route, values: list[Any]) -> list[Line]:
        """Return a line for each value: a scalar, or a `Line` of another file."""
        old = self.lines.get(paths.folded(route, self.fold), [])
        lines = []
        for index, value in enumerate(values, max(len(old) - len(values), 0)):
            line = old[index] if index < len(old) else self._new_line(route, value)
            if isinstance(value, Line):
                gap = line.gap if line.raw and value.raw else value.gap
                tail = line.tail if value.raw else self.newline
                lines.append(line._replace(gap=gap, raw=value.raw, tail=tail))
            else:
                lines.append(self._with_scalar(line, value))
        return lines

    def _with_scalar(self, line: Line, value: Any) -> Line:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return line if line.value == text else self._valued(line, text)

    def _new_line(self, route: Route, value: Any) -> Line:
        if isinstance(value, Line):
            return value._replace(tail=self.newline)
        model = self._place(route)[1]
        gap = re.sub("[ \t]+", " ", model.gap) if model and model.raw else "="
        lead = model.lead if model and "\\" not in model.lead else ""
        name = self._name(str(route[-1]))
        return Line(route, None, lead=lead, name=name, gap=gap, tail=self.newline)

    def _place(self, route: Route) -> tuple[int, Line | None]:
        """Return where a new parameter goes, and a line whose layout it follows."""
        return len(self.body), self.last

    def _spliced(self, edits: Iterator[LineEdit]) -> str:
        pieces: list[str] = []
        done = 0
        for start, end, text in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            pieces += filter(None, [self.body[done:start]])
            while start == end and pieces and self._is_open(pieces[-1]):
                pieces[-1] += self.newline
            pieces += filter(None, [text])
            done = end
        return "".join([*pieces, self.body[done:]])

    def _is_open(self, text: str) -> bool:
        """Say whether what follows `text` would be read as a part of its last line."""
        return not text.endswith(("\n", "\r"))
