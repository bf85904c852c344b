"""A whole text: its documents, its line numbers, and itself with documents changed."""

import re
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

from krm_reloader.yamltext.nodes import Document, TextError
from krm_reloader.yamltext.parse import parse_yaml
from krm_reloader.yamltext.readings import replayed

BOM = "\ufeff"

# The line number is remembered once for every so many characters.
_STRIDE = 4096
_PART = 1 << 20


class WholeText:
    """YAML or JSON text.

    The parsers read `text`, which is the original with a final line break (kubectl adds one too)
    and with a line break for each byte order mark that opens a line, as joining files leaves them.
    """

    def __init__(self, original: str) -> None:
        self.newline = "\r\n" if original[: original.find("\n") + 1].endswith("\r\n") else "\n"
        self._unended = not original.endswith(("\n", "\r"))
        self._ended = original + self.newline if self._unended else original
        self._first_lines = [1]
        self.original = original
        self.text = self._ended
        if BOM in original:
            self.text = re.sub(f"(?m)^{BOM}", "\n", self.text)

    def looks_like_json(self) -> bool:
        """Say whether the text opens with a bracket."""
        return self.text[:4096].lstrip().startswith(("{", "["))

    def documents(self) -> list[Document]:
        """Parse all of the text: as JSON if it is that, else as YAML."""
        if not self.looks_like_json():
            return parse_yaml(self.text)
        from krm_reloader.yamltext.parse_json import parse_json

        try:
            return parse_json(self.text)
        except TextError as as_json:
            if as_json.code == "input-too-large":
                raise
            try:
                return parse_yaml(self.text)
            except TextError as as_yaml:
                quoted_key = re.match(r'[\s\[]*\{\s*"', self.text) and "\n---" not in self.text
                raise (as_json if quoted_key else as_yaml) from None

    def line(self, position: int) -> int:
        """Return the number, from 1, of the line that holds `position`."""
        text, lines = self._ended, self._first_lines
        position = min(position, len(text) - 1)
        while len(lines) <= position // _STRIDE:
            start = (len(lines) - 1) * _STRIDE
            lines.append(lines[-1] + text.count("\n", start, start + _STRIDE))
        return lines[position // _STRIDE] + text.count(
            "\n", position - position % _STRIDE, position
        )

    def edited(self, changes: Iterable[tuple[Document, Any]], *, is_manifest: bool = False) -> str:
        """Return the original with each document changed to read as its new value.

        Raises `TextError` rather than return a text that reads otherwise. In a manifest, that
        holds for kubectl's and kustomize's readings of `<<`.
        """
        return "".join(self.edited_in_parts(changes, is_manifest=is_manifest))

    def edited_in_parts(
        self, changes: Iterable[tuple[Document, Any]], *, is_manifest: bool = False
    ) -> Iterator[str]:
        """Do the same, and give the text a part at a time. Any error comes before the first."""
        from krm_reloader.yamltext.verify import checked_edit

        splices: list[tuple[int, int, str]] = []
        keep_last_break = False
        for read, new in changes:
            document = read.placed()
            value = new if document is read else replayed(read.root, new, document.root)
            is_last = document.absolute(len(document.text)) == len(self.text)
            unended = self._unended and is_last
            edit = checked_edit(document, value, unended=unended, is_manifest=is_manifest)
            keep_last_break |= edit.ends_open and is_last
            for splice in edit.splices:
                start, end = document.absolute(splice.start), document.absolute(splice.end)
                splices.append((start, end, splice.text.replace("\n", self.newline)))
        splices.sort(key=itemgetter(0))
        surplus = self.newline if self._unended and not keep_last_break else ""
        return _parts(self._ended, splices, surplus)


def _parts(text: str, splices: list[tuple[int, int, str]], surplus: str) -> Iterator[str]:
    """Yield `text` with the sorted splices made, and without `surplus` at its end."""
    part: list[str] = []
    position = flushed = 0
    for start, end, new in [*splices, (len(text), len(text), "")]:
        while start - flushed > 2 * _PART and start - position > len(surplus):
            flushed = max(position, flushed + _PART)
            yield "".join([*part, text[position:flushed]])
            part, position = [], flushed
        part += (text[position:start], new)
        position = end
    yield "".join(part).removesuffix(surplus)
