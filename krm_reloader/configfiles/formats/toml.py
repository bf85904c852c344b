"""TOML files: read by the standard library, and edited by tomlkit, which keeps their layout."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time
from typing import Any, Self

from krm_reloader.configfiles.formats.base import Changes, File, FileError, Parameter
from krm_reloader.configfiles.formats.toml_edits import KEY_PART, check_pieces, edit_with_tomlkit
from krm_reloader.configfiles.parameter_paths import PathError
from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import (
    MAX_DEPTH,
    TOO_DEEP,
    Route,
    value_at,
    with_value,
    without_value,
)

# tomllib takes quadratic time and memory over the parts of one key.
_LONG_KEY = regex(rf"(?:\.[ \t]*+{KEY_PART}[ \t]*+){{{MAX_DEPTH}}}")
_KINDS = {str: "string", bool: "boolean", int: "integer", float: "float"}


class TomlFile(File):
    """A schema sees dates and times as ISO 8601 strings.

    >>> TomlFile("[log]\\nsince = 2024-01-01").tree
    {'log': {'since': '2024-01-01'}}
    """

    name = "toml"

    def _read(self) -> Any:
        if _LONG_KEY.search(self.body):
            raise FileError(TOO_DEEP)
        try:
            self._data = tomllib.loads(self.body)
            return {key: self._walk(item, (key,)) for key, item in self._data.items()}
        except ValueError as error:
            problem, _, place = str(error).partition(" (at ")
            line = re.match(r"line (\d+)", place)
            message = f"not valid TOML: {problem}; fix the syntax here"
            raise FileError(message, int(line[1]) if line else self.body.count("\n")) from None

    def _walk(self, value: Any, path: Route) -> Any:
        if isinstance(value, dict | list) and not value:
            self._add(Parameter(path, "empty", str(value)))
        if isinstance(value, dict):
            return {key: self._walk(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._walk(item, (*path, index)) for index, item in enumerate(value)]
        kind = _KINDS.get(type(value), "time")
        value = value.isoformat() if isinstance(value, date | time) else value
        self._add(Parameter(path, kind, str(value).lower() if kind == "boolean" else str(value)))
        return value

    def route(self, steps: Route, value: Any) -> Route:
        if value is not None and _holds_null(value):
            raise PathError("contains a null, which TOML cannot store; remove the null")
        return super().route(steps, value)

    def _overlaid(self, later: Self) -> str:
        return self._edited(dict(_overrides(self._data, later._data, ())))

    def _edited(self, changes: Changes) -> str:
        wanted = {route: new for route, new in changes.items() if not self._has(route, new)}
        if not wanted:
            return self.body
        check_pieces(self.body)
        expected = self._data
        for route, value in wanted.items():
            if value is None:
                expected = without_value(expected, route, keep=len(route))
            else:
                expected = with_value(expected, route, value)
        # tomlkit wants every line ended, and ends its own with \n.
        is_crlf = "\n" in self.body and "\n" not in self.body.replace("\r\n", "")
        text = self.body.replace("\r\n", "\n") if is_crlf else self.body
        text += "\n" if text and not text.endswith("\n") else ""
        # A [header] is the better form, but under a dotted key tomlkit puts it in the wrong place.
        for inline in (False, True):
            edited = edit_with_tomlkit(text, wanted, inline)
            with suppress(ValueError):
                if edited is not None and _reads_as(tomllib.loads(edited), expected, wanted):
                    return edited.replace("\n", "\r\n") if is_crlf else edited
        raise FileError(
            "has TOML tables that krm-reloader cannot edit safely; edit the file directly instead"
        )

    def _has(self, route: Route, value: Any) -> bool:
        old = value_at(self._data, route)
        return isinstance(old, dict) if value == {} else _exact(old) == _exact(value)


def _exact(value: Any) -> Any:
    """Return a form that compares types too: in Python, 1 == 1.0 == True."""
    if isinstance(value, dict):
        return {key: _exact(item) for key, item in value.items()}
    return [_exact(item) for item in value] if isinstance(value, list) else repr(value)


def _holds_null(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(_holds_null, items))


def _overrides(old: Any, new: Any, path: Route) -> Iterator[tuple[Route, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key, item in new.items():
            yield from _overrides(old.get(key), item, (*path, key))
    else:
        yield path, new


def _reads_as(data: Any, expected: Any, changes: Changes) -> bool:
    """Compare the edited data. A table with no header may vanish when its last key is removed."""
    removed = [route for route, value in changes.items() if value is None]
    for route in removed:
        for length in range(len(route) - 1, 0, -1):
            if value_at(expected, route[:length]) == {} and value_at(data, route[:length]) is None:
                expected = without_value(expected, route[:length], keep=length)
    return bool(_exact(data) == _exact(expected))
