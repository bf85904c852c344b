"""What stamps are called, and the values that they get from a target's dependencies."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from krm_reloader.kinds.rows import SOURCE_KINDS
from krm_reloader.regex import regex
from krm_reloader.stamping.carried import VARIABLES
from krm_reloader.stamping.dependencies import Dependency, by_name
from krm_reloader.stamping.hashes import combined_hash, sha256_hex
from krm_reloader.yamltext.nodes import Quoted, Route
from krm_reloader.yamltext.secret_text import SecretText, derive, reveal

LAST_RELOADED_FROM = "reloader.stakater.com/last-reloaded-from"

_PREFIXES = {kind: f"{kind.lower()}.krm-reloader.dev/" for kind in SOURCE_KINDS}
_ANNOTATION_STARTS = tuple(_PREFIXES.values())
_ENV_NAME = regex(r"STAKATER_[A-Z0-9_]*_(?:CONFIGMAP|SECRET|SECRETPROVIDERCLASS)")
_NOT_IN_ENV_NAME = regex(r"[^A-Z0-9]+")
_HASH = regex(r"[0-9a-fA-F]{40}(?:[0-9a-fA-F]{24})?")
_LONGEST_NAME = 63


class Stamp(NamedTuple):
    """An annotation or env var that holds a hash. `route` leads to the map or list that has it."""

    route: Route
    name: str
    value: str


def env_name(kind: str, name: str) -> str:
    """Name the env var for a source, as Reloader does.

    >>> env_name("ConfigMap", "app.config")
    'STAKATER_APP_CONFIG_CONFIGMAP'
    """
    if isinstance(name, SecretText):
        return str(derive(env_name, kind, name))
    return f"STAKATER_{_NOT_IN_ENV_NAME.sub('_', name.upper()).lstrip('_')}_{kind.upper()}"


def annotation_name(kind: str, name: str) -> str:
    """Name the annotation for a source, within Kubernetes' limit on a key.

    >>> annotation_name("Secret", "db")
    'secret.krm-reloader.dev/db'
    """
    if isinstance(name, SecretText):
        return str(derive(annotation_name, kind, name))
    if len(name) > _LONGEST_NAME:
        name = f"{name[:54]}-{sha256_hex(name.encode())[:8]}"
    return _PREFIXES[kind] + name


def stamp_names(kind: str, name: str) -> set[str]:
    """Return both names that a source's own stamp can have: as an env var and as an annotation."""
    return {env_name(kind, name), annotation_name(kind, name)}


def is_stamp_annotation(key: Any) -> bool:
    """Say whether an annotation is a stamp."""
    return isinstance(key, str) and (
        key.startswith(_ANNOTATION_STARTS) or key in (LAST_RELOADED_FROM, VARIABLES)
    )


def quote_annotation(name: str, value: str) -> str:
    """Return a stamp's value as it is written: in quotes, or for the variables as a block."""
    return value if name == VARIABLES else derive(Quoted, value)


def read_variable(entry: Any) -> tuple[Any, Any]:
    """Return the name and value of an env var, written as a mapping or as `NAME=value`."""
    if isinstance(entry, dict):
        return entry.get("name"), None if entry.get("valueFrom") else entry.get("value")
    name, _, value = (entry if isinstance(entry, str) else "").partition("=")
    return name, value


def is_stamp_variable(entry: Any) -> bool:
    """Say whether an env var is a stamp: its name and its value must both look like one."""
    if isinstance(entry, dict) and "value" not in entry:
        return False
    name, value = read_variable(entry)
    return (
        isinstance(name, str) and _ENV_NAME.fullmatch(reveal(name)) is not None and _is_hash(value)
    )


def stamped_names(stamps: Iterable[Stamp], kind: str) -> list[str]:
    """Name the sources of a kind that the stamps stand for, reading an env var's _ as -."""
    names = []
    for _, name, value in stamps:
        if name == LAST_RELOADED_FROM:
            recorded = _recorded_hashes(value)
            names += [
                str(source) for source_kind, source in recorded if source_kind == kind.lower()
            ]
        elif name.startswith(_PREFIXES[kind]):
            names.append(name.removeprefix(_PREFIXES[kind]))
        elif match := re.fullmatch(f"STAKATER_(.+)_{kind.upper()}", name):
            names.append(match[1].lower().replace("_", "-"))
    return names


def is_recorded(name: str, stamps: Iterable[Stamp]) -> bool:
    """Say whether a `last-reloaded-from` stamp lists a source of this name, of any kind."""
    return any(f'"name":"{reveal(name)}"' in stamp.value for stamp in stamps)


def with_kept_hashes(dependencies: list[Dependency], present: list[Stamp]) -> list[Dependency]:
    """Return the dependencies that have a hash.

    A missing required source may just be outside the input, so its stamp keeps the old hash.
    """
    hashed = [dependency for dependency in dependencies if dependency.hashes]
    values = {stamp.name: stamp.value for stamp in present}
    recorded = _recorded_hashes(values.get(LAST_RELOADED_FROM, ""))
    for dependency in hashed:
        values.pop(env_name(dependency.kind, dependency.name), None)
    for dependency in dependencies:
        if dependency.state != "missing" or dependency.is_optional:
            continue
        kind, name = dependency.kind, dependency.name
        earlier = (
            values.get(annotation_name(kind, name)),
            values.get(env_name(kind, name)),
            recorded.get((kind.lower(), name)),
        )
        if value := next(filter(_is_hash, earlier), None):
            hashed.append(dependency._replace(hashes=frozenset([value])))
    return sorted(hashed, key=by_name)


def by_stamp_name(
    dependencies: list[Dependency], name_of: Callable[[str, str], str]
) -> dict[str, list[Dependency]]:
    """Group the dependencies that share a stamp, as `app-config` and `app.config` can."""
    groups: dict[str, list[Dependency]] = {}
    for dependency in dependencies:
        groups.setdefault(name_of(dependency.kind, dependency.name), []).append(dependency)
    return groups


def stamp_value(group: list[Dependency]) -> str:
    """Return the value of the one stamp that these dependencies share."""
    if len(group) > 1 and all(not d.sources and d.hashes == group[0].hashes for d in group):
        # All are missing, and each kept the shared stamp's value. It must not be hashed again.
        return hash_of_all(group[:1])
    return hash_of_all(group)


def hash_of_all(dependencies: list[Dependency]) -> str:
    """Return the combined hash of the dependencies."""
    if len(dependencies) == 1 and len(dependencies[0].hashes) == 1:
        return next(iter(dependencies[0].hashes))
    return _combined(tuple([(dependency.name, dependency.hashes) for dependency in dependencies]))


@lru_cache(maxsize=256)
def _combined(named_hashes: tuple[tuple[str, frozenset[str]], ...]) -> str:
    return combined_hash([(name, value) for name, hashes in named_hashes for value in hashes])


def _is_hash(value: Any) -> bool:
    return isinstance(value, str) and _HASH.fullmatch(reveal(value)) is not None


def _recorded_hashes(text: str) -> dict[tuple[str, str], Any]:
    """Read a `last-reloaded-from` record: each hash, by kind in lower case and name."""
    if not text:
        return {}
    import json

    try:
        record = json.loads(reveal(text))
        sources = record.get("sources", [record])
        return {(source["kind"], source["name"]): source["hash"] for source in sources}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
