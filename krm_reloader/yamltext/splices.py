"""Apply splices to a text without disturbing the block scalars next to them."""

import re
from itertools import zip_longest
from operator import attrgetter
from typing import NamedTuple

from krm_reloader.yamltext.layout import Layout
from krm_reloader.yamltext.nodes import Document

_HEADER = r"(?>(?:[&!]\S*+(?>(?:\s|#.*+)*))*)([|>])([0-9]?)([+-]?)([0-9]?)"
_ABSORBED = r"((?>(?: *+\r?\n)*))( *+(?=#))?"


class Splice(NamedTuple):
    """Text to stand between two positions. Splices at one position apply in `order`.

    If the text ends in a block scalar, `literal_under` is a column that lies outside it.
    """

    start: int
    end: int
    order: int
    text: str
    literal_under: int | None = None


class Edit(NamedTuple):
    """Sorted splices. `ends_open` says that they leave a block scalar last in the text."""

    splices: list[Splice]
    ends_open: bool = False

    def applied(self, text: str, start: int, end: int) -> str:
        """Return `text[start:end]` with the splices made."""
        parts: list[str] = []
        for splice in self.splices:
            parts += (text[start : splice.start], splice.text)
            start = splice.end
        return "".join([*parts, text[start:end]])


_BY_PLACE = attrgetter("start", "end", "order")


class _OpenScalar(NamedTuple):
    """A block scalar that now reaches up to `end`, and would take in what follows."""

    end: int
    column: int
    keeps_blank_lines: bool


def settle(document: Document, splices: list[Splice], *, unended: bool) -> Edit:
    """Sort splices, and add splices that stop a block scalar from taking in comments and blanks."""
    splices = sorted(splices, key=_BY_PLACE)
    if not document.blocks and all(splice.literal_under is None for splice in splices):
        return Edit(splices)
    layout, settled = Layout(document), []
    scalar: _OpenScalar | None = None
    if unended:
        settled += _strip_last_scalar(document, splices)
    for splice, following in zip_longest(splices, splices[1:]):
        settled.append(splice)
        if splice.literal_under is not None:
            scalar = _OpenScalar(splice.end, splice.literal_under, False)
        elif splice.text:
            scalar = None
        elif scalar and scalar.end == splice.start:
            scalar = scalar._replace(end=splice.end)
        elif splice.start in document.blocks and not _is_replaced(splice.start, settled[:-1]):
            start, parent = document.blocks[splice.start]
            keeps = _header(document.text, start)[3] == "+"
            scalar = _OpenScalar(splice.end, layout.column(layout.entry_start(parent, 0)), keeps)
        else:
            scalar = None
        if scalar and not (following and following.start == scalar.end):
            scalar = _fence(document.text, scalar, settled)
    ends_open = scalar is not None and scalar.end == len(document.text)
    return Edit(sorted(settled, key=_BY_PLACE), ends_open)


def _is_replaced(end: int, earlier: list[Splice]) -> bool:
    return bool(earlier) and earlier[-1].end == end


def _fence(text: str, scalar: _OpenScalar, settled: list[Splice]) -> _OpenScalar | None:
    """Trim the blank lines, and pull back the comment, that `scalar` would read as its own."""
    match = _match(_ABSORBED, text, scalar.end)
    blanks, comment = match.groups()
    kept = "" if scalar.keeps_blank_lines else "\n" * blanks.count("\n")
    kept += (comment or "")[: scalar.column]
    if kept != match[0].replace("\r", ""):
        settled.append(Splice(scalar.end, match.end(), 0, kept))
    return scalar._replace(end=match.end()) if comment is None else None


def _strip_last_scalar(document: Document, splices: list[Splice]) -> list[Splice]:
    """Text after a block scalar that had no final line break gives it one. Chomp that."""
    end = len(document.text)
    follows = any(splice.start == end and splice.text for splice in splices)
    if end not in document.blocks or not follows:
        return []
    start = document.blocks[end][0]
    last_line = document.text[document.text.rfind("\n", 0, -1) :]
    if last_line.isspace() or any(splice.start <= start < splice.end for splice in splices):
        return []
    header = _header(document.text, start)
    return [Splice(header.start(3), header.end(3), 0, "-")]


def _header(text: str, start: int) -> re.Match[str]:
    return _match(_HEADER, text, start)


def _match(pattern: str, text: str, position: int) -> re.Match[str]:
    match = re.compile(pattern).match(text, position)
    assert match, "the parser found a block scalar here"
    return match
