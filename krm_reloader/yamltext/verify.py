"""Find an edit that reads back as intended, so that odd YAML is never changed in its meaning."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from krm_reloader.yamltext.edit import splices_for
from krm_reloader.yamltext.layout import Layout
from krm_reloader.yamltext.merges import ByReader
from krm_reloader.yamltext.nodes import Document, TextError
from krm_reloader.yamltext.parse import parse_yaml
from krm_reloader.yamltext.readings import after_edit, for_both, readings, replayed
from krm_reloader.yamltext.scalars import spell
from krm_reloader.yamltext.splices import Edit, Splice, settle

_ABSENT = object()
_UNSAFE = (
    "krm-reloader cannot edit this YAML without changing its meaning; write this object in plain "
    "block style, with no tabs, tags or `<<`"
)


def checked_edit(document: Document, new: Any, *, unended: bool, is_manifest: bool) -> Edit:
    """Return the least edit that makes `document` read as `new`, or raise `TextError`."""
    edit = _edit(document, new, unended)
    has_readers = is_manifest and bool(document.merges)
    if not has_readers and _needs_no_check(document, edit):
        return edit
    by_reader = after_edit(document.root, new, readings(document)) if has_readers else None
    for attempt in chain([edit], _larger_edits(document, new, by_reader, unended)):
        read = _read_back(document, attempt)
        if read and by_reader and _reads_as([*readings(read)], [*by_reader], unended):
            return attempt
        if read and not by_reader and _reads_as(read.root, new, unended):
            return attempt
    position = edit.splices[0].start if edit.splices else document.start
    raise TextError(document.absolute(position), _UNSAFE, code="yaml-uneditable")


def _edit(document: Document, new: Any, unended: bool, *, unmerge: bool = False) -> Edit:
    splices = splices_for(document, new, unended=unended, unmerge=unmerge)
    return settle(document, splices, unended=unended)


def _larger_edits(
    document: Document, new: Any, by_reader: ByReader | None, unended: bool
) -> Iterator[Edit]:
    """Yield edits that write out the merges in their way, then all merges, then the document."""
    if by_reader and (joined := for_both(by_reader)) is not None:
        yield _edit(document, joined, unended, unmerge=True)
        new = _unshared(joined)
        yield _edit(document, new, unended, unmerge=True)
    from krm_reloader.yamltext.rewrite import rewritten

    if plain := rewritten(document):
        text, new = plain.document.text, replayed(document.root, new, plain.document.root)
        is_last = unended and plain.end == len(document.text)
        edit = _edit(plain.document, new, is_last, unmerge=bool(by_reader))
        yield Edit([plain.splice(edit.applied(text, 0, len(text)))], edit.ends_open and is_last)


def _unshared(value: Any) -> Any:
    """Copy every collection, so that the editor visits them all."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return list(map(_unshared, value)) if isinstance(value, list) else value


def _needs_no_check(document: Document, edit: Edit) -> bool:
    """JSON and the usual edit, whole lines added to block style, have no odd cases."""
    if document.json:
        return True
    if document.aliases or document.root.flow or not all(map(_adds_lines, edit.splices)):
        return False
    return document.text.find("\t", *_bounds(document)) < 0


def _bounds(document: Document) -> tuple[int, int]:
    start, end = document.extent
    return Layout(document).line_start(start), end


def _read_back(document: Document, edit: Edit) -> Document | None:
    try:
        read = parse_yaml(edit.applied(document.text, *_bounds(document)))
    except TextError:
        return None
    return read[0] if len(read) == 1 else None


def _adds_lines(splice: Splice) -> bool:
    return splice.start == splice.end and splice.text[-1:] == "\n" and splice.literal_under is None


def _reads_as(read: Any, intended: Any, unended: bool) -> bool:
    # Through aliases a small text holds the same nodes many times over.
    seen: set[tuple[int, int]] = set()
    pending: list[tuple[Any, Any]] = [(read, intended)]
    while pending:
        read, intended = pending.pop()
        if not isinstance(intended, (dict, list)):
            if not _is_scalar(read, intended, unended):
                return False
        elif (id(read), id(intended)) not in seen:
            seen.add((id(read), id(intended)))
            shape: Any = dict if isinstance(intended, dict) else list
            if not isinstance(read, shape) or len(read) != len(intended):
                return False
            if isinstance(intended, list):
                pending += zip(read, intended, strict=True)
            else:
                # A collection as a key is found by identity, so it is only counted.
                keys = (key for key in intended if not isinstance(key, (dict, list)))
                pending += ((read.get(key, _ABSENT), intended[key]) for key in keys)
    return True


def _is_scalar(read: Any, intended: Any, unended: bool) -> bool:
    if isinstance(intended, str):
        return read == intended or (unended and read == intended.removesuffix("\n"))
    return bool(read == (None if intended is None else spell(intended)))
