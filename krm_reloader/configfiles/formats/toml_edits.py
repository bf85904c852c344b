"""Edit TOML with tomlkit, and work around its quadratic time and its misplaced comments."""

import math
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from krm_reloader.configfiles.formats.base import Changes, FileError
from krm_reloader.regex import regex
from krm_reloader.stamping.hashes import sha256_hex
from krm_reloader.yamltext.nodes import with_value

MAX_PIECES = 1000
KEY_PART = r"""(?:[\w-]++|"(?>(?:[^"\\\n]|\\.)*)"|'[^'\n]*+')"""
_KEY = regex(
    rf"(?m)^[ \t]*+(\[{{0,2}})[ \t]*+({KEY_PART}(?>(?:[ \t]*+\.[ \t]*+{KEY_PART})*))[ \t]*+[\]=]"
)
_LINES = r"(?>(?:[ \t]*+\n)*)(?>(?:[ \t]*+#.*+\n)+)"
_ABOVE = regex(rf"(?<=\n)(?:(?P<lines>{_LINES})(?P<header>[ \t]*+\[.*+)?|(?>(?:[ \t]*+\n)+))")


def check_pieces(text: str) -> None:
    """Raise `FileError` if tomlkit would be too slow. It merges a table anew for each piece.

    A piece is a dotted key, or a header that returns to the table after another table.
    """
    pieces: Counter[tuple[str, ...]] = Counter()
    items: Counter[tuple[str, ...]] = Counter()
    table: tuple[str, ...] = ()
    for brackets, key in _KEY.findall(text):
        path = () if brackets else table
        *parents, last = re.findall(KEY_PART, key)
        for part in parents:
            # Each item of a [[list]] is a table of its own.
            path += (f"{part}[{items[*path, part]}]",)
            pieces[path] += not brackets or table[: len(path)] != path
        if brackets:
            items[*path, last] += brackets == "[["
            table = (*path, f"{last}[{items[*path, last]}]")
    if math.hypot(*pieces.values()) > MAX_PIECES:
        raise FileError(
            "has TOML tables that are split into too many separate parts to edit (the limit is "
            f"{MAX_PIECES:,}); keep each table's subtables together, and replace dotted keys with "
            "a [header]"
        )


def edit_with_tomlkit(text: str, changes: Changes, inline: bool) -> str | None:
    """Return the edited text, or None if tomlkit fails."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    # tomlkit gives the comments above a header to the previous table, and removes them with it.
    # So take those comments out, leave a numbered mark on the header, and put them back afterwards.
    mark, comments = f" #{sha256_hex(text.encode())}-", []

    def take_comments(match: re.Match[str]) -> str:
        if not match["header"]:
            return match[0]
        comments.append(match["lines"])
        return f"{match['header']}{mark}{len(comments) - 1}"

    with suppress(TOMLKitError, ValueError, RecursionError):
        document = tomlkit.parse(_ABOVE.sub(take_comments, text))
        for route, value in changes.items():
            table: Any = document
            steps = [step if isinstance(step, int) else str(step) for step in route]
            while steps[1:] and (isinstance(steps[0], int) or steps[0] in table):
                table = table[steps.pop(0)]
            if value is None:
                del table[steps[0]]
                continue
            # Inside an array, tomlkit makes tables inline.
            wrapper: Any = tomlkit.array() if inline else []
            wrapper.append(with_value(None, tuple(steps[1:]), value))
            table[steps[0]] = wrapper[0]
        marked = re.compile(rf"(?m)^(.*){mark}([0-9]+)$")
        return marked.sub(lambda match: comments[int(match[2])] + match[1], document.as_string())
    return None
