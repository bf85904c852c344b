"""Have ruamel.yaml write a document anew, in a layout that the splicer can edit."""

import io
import re
import warnings
from typing import NamedTuple

from ruamel.yaml import YAML

from krm_reloader.regex import regex
from krm_reloader.yamltext.layout import Layout
from krm_reloader.yamltext.nodes import Document, TextError
from krm_reloader.yamltext.parse import parse_yaml
from krm_reloader.yamltext.readings import is_same, readings
from krm_reloader.yamltext.splices import Splice

_BLANK_LINES = regex(r"(?:[ \t]*+\r?\n)*")
_TAB_ON_BLANK_LINE = regex(r"(?m)^ *+\t[ \t]*+$")


class Rewritten(NamedTuple):
    """A document written anew at column 0, and the stretch of the old text that it stands for."""

    document: Document
    start: int
    end: int
    column: int

    def splice(self, text: str) -> Splice:
        """Put an edited version of the new document in the place of the old."""
        indented = re.sub(r"\n(?=.)", "\n" + " " * self.column, text)
        return Splice(self.start, self.end, 0, indented)


def rewritten(document: Document) -> Rewritten | None:
    """Return the document written anew, or None if that would lose a comment or change a value."""
    if document.gap[1]:
        return None
    layout = Layout(document)
    blank_lines = _BLANK_LINES.match(document.text, layout.line_end(document.end))
    assert blank_lines
    start, end, column = document.start, blank_lines.end(), layout.column(document.start)
    old = " " * column + document.text[start:end].replace("\r\n", "\n")
    # ruamel.yaml reads no such line. If it was part of a value, the comparison below fails.
    new = _round_trip(_TAB_ON_BLANK_LINE.sub("", old))
    try:
        documents = parse_yaml(new)
    except TextError:
        return None
    if len(documents) != 1 or new.count("#") != old.count("#"):
        return None
    before, after = ([found.root, *readings(found)] for found in (document, documents[0]))
    return Rewritten(documents[0], start, end, column) if is_same(before, after) else None


def _round_trip(text: str) -> str:
    yaml, output = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 1 << 30
    try:
        # Its warnings quote the text, which may hold a secret.
        with warnings.catch_warnings(action="ignore"):
            yaml.dump(yaml.load(text), output)
    except Exception:  # On odd input it raises errors of many built-in types too.
        return ""
    return output.getvalue()
