"""Check the code of every warning and error that any test produces against docs/messages.md."""

import re
from pathlib import Path

_PAGE = (Path(__file__).resolve().parents[2] / "docs/messages.md").read_text()
_ENTRY = r"(?m)^- `([^`]+)`: .+$"
DOCUMENTED = {
    "warning": re.findall(_ENTRY, _PAGE.partition("## Errors")[0]),
    # The setting deny turns any warning into an error.
    "error": re.findall(_ENTRY, _PAGE),
}


def find_undocumented(results):
    """Return the warnings and errors that have no code, or a code that the page does not list."""
    return [r for r in results if r.severity != "info" and r.code not in DOCUMENTED[r.severity]]


def find_undocumented_lines(stderr):
    """Return the same from what a command printed."""
    lines = re.finditer(r"(?m)^krm-reloader: (warning|error): .*?(?: \[([a-z0-9-]+)\])?$", stderr)
    return [line[0] for line in lines if line[2] not in DOCUMENTED[line[1]]]
