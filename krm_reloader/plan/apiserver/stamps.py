"""Separate the stamps from the other fields of a normalized object."""

from typing import Any

from krm_reloader.plan.apiserver.differences import Difference
from krm_reloader.plan.apiserver.normalize import KeyedList
from krm_reloader.plan.reasons import Verb, compare_entries
from krm_reloader.regex import regex
from krm_reloader.stamping.targets import stamps_in_entry

_SHA_256 = regex(r"[0-9a-f]{64}")


def find_orphaned_variables(stored: Any, manifest: Any) -> list[str]:
    """Return Reloader's env vars that stay in a live workload although its manifest lacks them."""
    staying: dict[str, Any] = {}
    own: dict[str, Any] = {}
    _extract_stamps(stored, staying)
    _extract_stamps(manifest, own)
    return sorted(name for name in staying.keys() - own.keys() if name.startswith("STAKATER_"))


def _extract_stamps(data: Any, found: dict[str, Any]) -> Any:
    """Move the stamps of `data` to `found`. Return the rest, or None if nothing is left."""
    if not data or not isinstance(data, dict | list):
        return data
    rest = []
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        if stamps := stamps_in_entry(key, value):
            found.update(stamps)
        elif (left := _extract_stamps(value, found)) is not None:
            rest.append((key, left))
    return (type(data)(rest) if isinstance(data, dict) else [item for _, item in rest]) or None


def keep_our_stamps(data: Any) -> Any:
    """Drop all of `data` but our stamps. Ours are SHA-256, and Reloader's are SHA-1."""
    if not isinstance(data, dict):
        return None
    kept = KeyedList() if isinstance(data, KeyedList) else {}
    for key, value in data.items():
        stamps = stamps_in_entry(key, value)
        if any(_SHA_256.search(str(stamp)) for stamp in stamps.values()):
            kept[key] = value
        elif not stamps and (below := keep_our_stamps(value)):
            kept[key] = below
    return kept


def split_stamps(difference: Difference) -> tuple[dict[str, Verb], bool]:
    """Return what happens to each stamp in a difference, and whether anything else differs."""
    old: dict[str, Any] = {}
    new: dict[str, Any] = {}
    key = difference.route[-1]
    old_rest, new_rest = (
        _extract_stamps(None if value is None else {key: value}, found)
        for value, found in ((difference.old, old), (difference.new, new))
    )
    if old_rest == new_rest and old == new:
        return dict.fromkeys(new, Verb.MOVED), False
    return compare_entries(old, new), old_rest != new_rest
