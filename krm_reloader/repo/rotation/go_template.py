"""Read what a Go template uses, without running the template."""

import re
from collections.abc import Iterator

from krm_reloader.regex import regex

_TOKEN = regex(
    r"""(?:-\s+)?/\*.*?(?:\*/|\Z)       # a comment
    | -?\}\}
    | "(?:[^"\\\n]|\\.)*"? | `[^`]*`? | '(?:[^'\\\n]|\\.)*'?
    | (?:\)|\$\w*|\w+)(?:\.\w+)*        # a variable, a function or a number, with its fields
    | (?:\.\w+)+ | \S""",
    re.VERBOSE | re.DOTALL,
)
_PUNCTUATION = frozenset("(|,:=+-")
_PLAIN_STRING = regex(r'"([^"\\]*)"|`([^`]*)`')


def _split_actions(text: str) -> Iterator[list[str]]:
    """Yield the tokens of each `{{ action }}`."""
    position = 0
    while (start := text.find("{{", position)) >= 0:
        tokens, position = [], len(text)
        for match in _TOKEN.finditer(text, start + 2):
            if match[0] in ("}}", "-}}"):
                position = match.end()
                break
            if not match[0].endswith("*/"):
                tokens.append(match[0])
        yield tokens[1:] if tokens[:1] == ["-"] else tokens


def find_functions(text: str) -> set[str]:
    """Return the functions and keywords that a template uses.

    >>> sorted(find_functions('now: {{ now.Unix | printf "%d randInt" }}'))
    ['now', 'printf']
    """
    tokens = (token for action in _split_actions(text) for token in action)
    return {token.partition(".")[0] for token in tokens if token[0].isalpha()}


def find_fields(text: str) -> set[str] | None:
    """Return the fields of `.` that a template reads, or None if it may read any field.

    >>> sorted(find_fields('{{ .user }}:{{ index . "db-password" | urlquery }}'))
    ['db-password', 'user']
    >>> find_fields("{{ toJson . }}") is None
    True
    """
    fields: set[str] = set()
    # For each open block, whether `with` or `range` has given `.` another value.
    rebinds: list[bool] = []
    for tokens in _split_actions(text):
        keyword = tokens[0] if tokens else ""
        if keyword in ("define", "block"):
            return None
        if keyword in ("else", "end"):
            del rebinds[-1:]
        roots = ("$",) if any(rebinds) else ("$", ".")
        for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
            name = _PLAIN_STRING.fullmatch(after) if before == "index" else None
            if token in roots and name:
                fields.add(name[1] or name[2] or "")
            elif token in roots or not _is_understood(token):
                return None
            elif token.startswith("$.") or (token.startswith(".") and "." in roots):
                fields.add(token.split(".")[1])
        if keyword in ("if", "else", "with", "range"):
            rebinds.append(not {"with", "range"}.isdisjoint(tokens[:2]))
    return fields


def _is_understood(token: str) -> bool:
    return len(token) > 1 or token.isalnum() or token in ".)_" or token in _PUNCTUATION
