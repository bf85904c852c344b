"""Apply `<<` keys: as the YAML spec does, and as kubectl and kustomize do, which both differ.

A `Mapping` holds the spec's reading. `Document.merges` holds the entries of the other two.
"""

from typing import Any, NamedTuple

from krm_reloader.yamltext.nodes import Document, Mapping, TextError
from krm_reloader.yamltext.scalars import MERGE

Entries = dict[Any, Any]


class ByReader(NamedTuple):
    """One value as each of two programs reads it."""

    kubectl: Any
    kustomize: Any


def apply_merges(mapping: Mapping, children: list[Any], document: Document) -> None:
    """Fill a mapping from its keys and values. Its own key wins, and of repeated keys the last."""
    mapping.written = children
    mapping.clear()
    has_merge = False
    for index, (key, value) in enumerate(_pairs(mapping)):
        if key is not MERGE:
            mapping[key] = value
            continue
        has_merge = True
        for merged in merged_mappings(value):
            if not isinstance(merged, dict):
                position = document.absolute(mapping.spans[4 * index])
                raise TextError(
                    position,
                    "the value of a YAML merge key (`<<`) must be a mapping or a list of "
                    "mappings; fix the value",
                )
            for name, item in merged.items():
                mapping.setdefault(name, item)
    if has_merge:
        entries = ByReader(_as_kubectl(mapping, document), _as_kustomize(mapping, document))
        document.merges[mapping] = entries


def merged_mappings(value: Any) -> list[Any]:
    """Return the mappings that the value of a `<<` names."""
    return value if isinstance(value, list) else [value]


def _pairs(mapping: Mapping) -> list[tuple[Any, Any]]:
    if mapping.written is None:
        return list(mapping.items())
    return list(zip(mapping.written[::2], mapping.written[1::2], strict=True))


def _as_kubectl(mapping: Mapping, document: Document) -> Entries:
    """Whatever is written later wins, a `<<` too. In a list of mappings the first wins."""
    entries: Entries = {}
    for key, value in _pairs(mapping):
        if key is not MERGE:
            entries[key] = value
            continue
        for merged in reversed(merged_mappings(value)):
            entries |= document.merges[merged].kubectl if merged in document.merges else merged
    return entries


def _as_kustomize(mapping: Mapping, document: Document) -> Entries:
    """Own keys win, then the first that is written in any merged mapping.

    A `<<` in a merged mapping counts as such a key, so only the first is followed, and last.
    """
    pairs = _pairs(mapping)
    entries = {key: value for key, value in pairs if key is not MERGE}
    merged = [part for key, value in pairs if key is MERGE for part in merged_mappings(value)]
    nested = []
    for key, value in (pair for part in merged for pair in _pairs(part)):
        if key is MERGE:
            nested.append(value)
        else:
            entries.setdefault(key, value)
    if not nested:
        return entries
    for part in merged_mappings(nested[0]):
        entries = (document.merges[part].kustomize if part in document.merges else part) | entries
    return entries
