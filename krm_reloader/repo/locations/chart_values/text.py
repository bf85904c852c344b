"""Add stamps to the text of a chart's values, and take the stamps out again to the same bytes.

Users commit this form, so it must stay readable for ever:

- A stamp is an entry of the mapping at the values path, after the user's own entries. Where the
  chart takes a string, a stamp is a line of a `|` block.
- A key that holds nothing but stamps was added by us, and is removed with the stamps.
- If such a key was there before with an empty value, a comment on the next line has that value.
"""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from krm_reloader.regex import regex
from krm_reloader.render.values_paths import ValuesRoute
from krm_reloader.stamping.stamps import is_stamp_annotation
from krm_reloader.yamltext import nodes
from krm_reloader.yamltext.layout import Layout
from krm_reloader.yamltext.nodes import Document, Quoted, Route, TextError, value_at, with_value
from krm_reloader.yamltext.render import dump
from krm_reloader.yamltext.whole_text import WholeText

_NOTE = "# Stamps by krm-reloader. Before them, this value was:"
_EMPTY_VALUE = r""" *(?:\{ *\}|\[ *\]|null|Null|NULL|~|""|''|)"""
_NOTE_LINE = regex(rf" *{re.escape(_NOTE)}({_EMPTY_VALUE})\s*")
_STAMP_LINE = regex(r"""(?m)^ *([\w./-]+): ["']?(\w+)["']? *(?:\r?\n|\Z)""")
_LITERAL_HEADER = regex(r" *\|[-+0-9]*")


class PathStamps(NamedTuple):
    """The stamps for one values path, by name. With `is_text`, the chart takes a string there."""

    stamps: Mapping[str, str]
    is_text: bool = False


ValuesStamps = Mapping[ValuesRoute, PathStamps]


class UneditableError(Exception):
    """The stamps cannot be added so that they can be taken out again. The text says why."""


class _Entry(NamedTuple):
    """Where a value lies in a text. `body` is the lines below its key."""

    colon: int
    end: int
    body: slice
    is_literal: bool


def parse_roots(text: str) -> list[Any]:
    """Return the documents of a text that are not empty. Raises `TextError`."""
    return [d.root for d in WholeText(text).documents() if d.root is not None]


def read_stamps(values: Any) -> dict[ValuesRoute, PathStamps]:
    """Return the stamps in parsed values.

    >>> found = read_stamps({"podAnnotations": {"secret.krm-reloader.dev/db": "a1", "b": "c"}})
    >>> found["podAnnotations",].stamps
    {'secret.krm-reloader.dev/db': 'a1'}
    """
    found = {}
    for route, value in _walk(values, ()):
        is_text = isinstance(value, str)
        entries = _STAMP_LINE.findall(value) if is_text else value.items()
        stamps = {k: str(v) for k, v in entries if is_stamp_annotation(k) and isinstance(v, str)}
        if stamps and route:
            found[route] = PathStamps(stamps, is_text)
    return found


def set_stamps(text: str, stamps: ValuesStamps, document: int = -1, at: Route = ()) -> str:
    """Give exactly these stamps to the values that lie at `at` in one of the documents of `text`.

    Raises `UneditableError` unless the stamps can be taken out again to the same bytes.
    """
    try:
        stamped = _set_stamps(text, stamps, document, at)
        if not stamps or _set_stamps(stamped, {}, document, at) == _set_stamps(
            text, {}, document, at
        ):
            return stamped
    except TextError:
        pass
    raise UneditableError(
        "does not use plain block-style YAML for the chart value that sets pod annotations"
    )


def _set_stamps(text: str, stamps: ValuesStamps, index: int, at: Route) -> str:
    values = value_at((parse_roots(text) or [None])[index], at)
    if isinstance(values, str):
        return _edit_block(text, index, at, lambda body: _set_stamps(body, stamps, -1, ()))
    present = read_stamps(values)
    for route, old in present.items():
        if route not in stamps or stamps[route].is_text != old.is_text:
            text = _remove_at(text, index, (*at, *route))
    for route, new in sorted(stamps.items()):
        if new != present.get(route):
            text = _add_at(text, index, (*at, *route), new)
    return text


def _walk(value: Any, at: ValuesRoute) -> Iterator[tuple[ValuesRoute, Any]]:
    if isinstance(value, dict):
        yield at, value
        for key, child in value.items():
            yield from _walk(child, (*at, key)) if isinstance(key, str) else ()
    elif isinstance(value, str) and "krm-reloader.dev/" in value:
        yield at, value


def _parse(text: str, index: int) -> tuple[WholeText, Document | None]:
    source = WholeText(text)
    documents = [document for document in source.documents() if document.root is not None]
    return source, documents[index] if documents else None


def _add_at(text: str, index: int, route: Route, path_stamps: PathStamps) -> str:
    source, document = _parse(text, index)
    entries = {name: Quoted(value) for name, value in sorted(path_stamps.stamps.items())}
    value: Any = dump(entries) if path_stamps.is_text else entries
    if document is None:
        return _splice_lines(text, slice(len(text), len(text)), dump(with_value({}, route, value)))
    # `present` is as much of the route as the text has.
    present = _follow(document, route)
    old = value_at(document.root, present)
    if old and present == route and path_stamps.is_text and isinstance(old, str):
        return _edit_block(text, index, route, lambda body: _replace_stamp_lines(body, value))
    if old and (not isinstance(old, dict) or (present == route and path_stamps.is_text)):
        raise UneditableError(
            "has the wrong YAML type for the chart value that sets pod annotations, or for one of "
            "that value's parent keys"
        )
    if old and present == route:
        value = _drop_stamps(old) | entries
    stamped = source.edited([(document, with_value(document.root, route, value))])
    entry = None if old else _locate(document, present)
    return _add_note(stamped, index, present, text[entry.colon : entry.end]) if entry else stamped


def _add_note(text: str, index: int, route: Route, old_value: str) -> str:
    document = _parse(text, index)[1]
    entry = document and _locate(document, route)
    if not entry:
        return text
    note = _find_indent(text[entry.body]) + _NOTE + old_value + "\n"
    return _splice_lines(text, slice(entry.body.start, entry.body.start), note)


def _remove_at(text: str, index: int, route: Route) -> str:
    source, document = _parse(text, index)
    assert document
    _follow(document, route)
    value = value_at(document.root, route)
    if isinstance(value, str):
        if _drop_stamp_lines(_NOTE_LINE.sub("", value)):
            return _edit_block(text, index, route, _drop_stamp_lines)
    elif others := _drop_stamps(value):
        return source.edited([(document, with_value(document.root, route, others))])
    while True:
        if (entry := _locate(document, route)) and (restored := _restore(text, entry)):
            return restored
        parent = value_at(document.root, route[:-1])
        if len(parent) > 1 or (len(route) == 1 and parent.flow):
            siblings = {key: item for key, item in parent.items() if key != route[-1]}
            return source.edited([(document, with_value(document.root, route[:-1], siblings))])
        if len(route) == 1:
            layout = Layout(document)
            lines = slice(layout.line_start(parent.body), layout.line_end(parent.spans[-1]))
            return _splice_lines(text, lines, _keep_comments(text[lines]))
        route = route[:-1]


def _restore(text: str, entry: _Entry) -> str:
    """Put back the empty value that a note has. Returns "" if the entry has no note."""
    first, _, rest = text[entry.body].partition("\n")
    note = _NOTE_LINE.fullmatch(first)
    if not note:
        return ""
    text = _splice_lines(text, entry.body, _keep_comments(rest))
    header = _LITERAL_HEADER.match(text, entry.colon)
    return text[: entry.colon] + note[1] + text[header.end() if header else entry.colon :]


def _follow(document: Document, route: Route) -> Route:
    """Return the part of `route` that exists. Refuse a route that an edit would share."""
    shared = {id(alias.value) for alias in document.aliases if isinstance(alias.value, dict)}
    aliased = {(id(alias.parent), alias.child) for alias in document.aliases}
    node = document.root
    for depth, step in enumerate(route):
        if isinstance(node, nodes.Mapping) and step in node:
            keys = nodes.written_keys(node)
            is_own = step in keys and (id(node), 2 * keys.index(step) + 1) not in aliased
            if not is_own or id(node[step]) in shared:
                raise UneditableError(
                    "uses a YAML anchor or alias for the chart value that sets pod annotations"
                )
        elif not isinstance(step, int):
            return route[:depth]
        node = node[step]
    return route


def _locate(document: Document, route: Route) -> _Entry | None:
    """Find the value of a key in a block mapping."""
    parent, layout = value_at(document.root, route[:-1]), Layout(document)
    if not route or not isinstance(parent, nodes.Mapping) or parent.flow:
        return None
    keys = nodes.written_keys(parent)
    if keys.count(route[-1]) != 1:
        return None
    index = keys.index(route[-1])
    colon, end = layout.after_colon(parent, index), layout.entry_end(parent, index)
    if colon is None:
        return None
    body = slice(layout.line_end(colon), layout.line_end(end))
    return _Entry(colon, end, body, bool(_LITERAL_HEADER.match(document.text, colon)))


def _edit_block(text: str, index: int, route: Route, edit: Callable[[str], str]) -> str:
    """Edit the lines of a `|` block as they stand in the file, with their indentation."""
    document = _parse(text, index)[1]
    entry = document and _locate(document, route)
    if not entry or not entry.is_literal:
        raise UneditableError("sets pod annotations with a string that is not a YAML | block")
    return text[: entry.body.start] + edit(text[entry.body]) + text[entry.body.stop :]


def _drop_stamps(annotations: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in annotations.items() if not is_stamp_annotation(key)}


def _replace_stamp_lines(body: str, lines: str) -> str:
    lines, body = textwrap.indent(lines, _find_indent(body)), _drop_stamp_lines(body)
    end = len(body.rstrip())
    end = body.find("\n", end) + 1 or len(body)
    return _splice_lines(body, slice(end, end), lines)


def _drop_stamp_lines(body: str) -> str:
    for line in reversed(list(_STAMP_LINE.finditer(body))):
        if is_stamp_annotation(line[1]):
            body = _splice_lines(body, slice(*line.span()), "")
    return body


def _keep_comments(lines: str) -> str:
    return "".join(line for line in lines.splitlines(True) if line.lstrip().startswith("#"))


def _find_indent(lines: str) -> str:
    line = next((line for line in lines.splitlines() if line.strip()), "")
    return line[: len(line) - len(line.lstrip(" "))]


def _splice_lines(text: str, old: slice, lines: str) -> str:
    """Replace whole lines. The text keeps its kind of line break, and its lack of a last one."""
    newline = WholeText(text).newline
    surplus = newline if text and not text.endswith("\n") else ""
    ended = text + surplus
    start, stop = (len(ended) if at >= len(text) else at for at in (old.start, old.stop))
    lines = re.sub(r"\r?\n", newline, lines)
    return (ended[:start] + lines + ended[stop:]).removesuffix(surplus)
