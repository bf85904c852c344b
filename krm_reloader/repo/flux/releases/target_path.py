"""Put a text at a `targetPath`. Flux reads `PATH=TEXT` as Helm reads `--set`."""

import re
from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import Bare, Quoted

_ASSIGNMENT = regex(
    r"""(?P<path> (?>(?:\\.|[^\\=,])+) ) =
    (?: \{ (?P<items> (?>(?:\\.|[^\\}])*) ) \} ,? | (?P<value> (?>(?:\\.|[^\\,])*) ) (?:,|\Z) )""",
    re.DOTALL | re.VERBOSE,
)
_STEP = regex(r"(?s)\[([0-9]{1,5})\]|((?>(?:\\.|[^\\.[])+))")
_ITEM = regex(r"(?s)((?>(?:\\.|[^\\,])*)),")
_TYPED = regex(r"(?i)true|false|0|[-+]?[1-9][0-9]{0,17}")


def set_target_path(values: Data, path: str, text: str, is_literal: bool) -> None:
    r"""Edit `values` in place, or raise `ValueError` where Flux would fail.

    >>> values = {}
    >>> set_target_path(values, r"a.b\.c[1]", "{x,y},d=null", False)
    >>> values
    {'a': {'b.c': [None, ['x', 'y']]}, 'd': None}
    """
    if is_literal:
        _put(values, path, Quoted(text))
        return
    is_string = bool(text) and text[0] == text[-1] and text[0] in "'\""
    rest = "=".join([path, text.strip("'\"") if is_string else text])
    position = 0
    while position < len(rest):
        found = _ASSIGNMENT.match(rest, position)
        if not found:
            raise ValueError(position)
        value: Any = _read_scalar(found["value"] or "", is_string)
        if found["items"] is not None:
            value = [_read_scalar(item, is_string) for item in _ITEM.findall(f"{found['items']},")]
        _put(values, found["path"], value)
        position = found.end()


def _read_scalar(escaped: str, is_string: bool) -> str | None:
    text = _unescape(escaped)
    if not is_string and text.lower() == "null":
        return None
    return Bare(text.lower()) if _TYPED.fullmatch(text) and not is_string else Quoted(text)


def _put(values: Data, path: str, value: Any) -> None:
    steps = [int(index) if index else _unescape(key) for index, key in _STEP.findall(path)]
    parent: Any = values
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        if type(parent) is not (list if isinstance(step, int) else dict):
            raise ValueError(step)
        if isinstance(parent, list) and isinstance(step, int):
            parent += [None] * (step + 1 - len(parent))
        is_absent = parent[step] is None if isinstance(step, int) else step not in parent
        if following is None:
            parent[step] = value
        elif is_absent:
            parent[step] = [] if isinstance(following, int) else {}
        parent = parent[step]


def _unescape(text: str) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", text)
