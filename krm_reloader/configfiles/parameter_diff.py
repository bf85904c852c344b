"""Find the parameters that differ between two versions of a config file."""

import re
from contextlib import suppress
from typing import NamedTuple

from krm_reloader.configfiles.configmaps import ConfigMap, ConfigMaps
from krm_reloader.configfiles.formats import file_type, format_of
from krm_reloader.configfiles.formats.base import File, FileError, Parameter
from krm_reloader.configfiles.parameter_paths import Patterns, folded
from krm_reloader.configfiles.rules import FileRule, read_rules
from krm_reloader.manifests.resource import Resource
from krm_reloader.settings.table import Settings
from krm_reloader.yamltext.nodes import Route


class ParameterChange(NamedTuple):
    """A parameter's values for people to read. A side that lacks the parameter is None."""

    name: str
    old: str | None
    new: str | None


class ImmutableChange(NamedTuple):
    """A parameter that was added, removed or changed. `resource` is the new ConfigMap."""

    resource: Resource
    key: str
    parameter: str


def changed_parameters(key: str, old: str, new: str) -> list[ParameterChange] | None:
    """Compare two texts of a ConfigMap's key. None if it names no format, or one does not parse.

    >>> changed_parameters("my.cnf", "[mysqld]\\nport=1", "[mysqld]\\nport = 2 # why")
    [ParameterChange(name='mysqld.port', old='1', new='2')]
    """
    if not (name := format_of(key)):
        return None
    try:
        return _changes(file_type(name)(old), file_type(name)(new))
    except FileError:
        return None


def changed_among(old: File, new: File | None, among: Patterns) -> list[str]:
    """Return the names of those parameters that are added, removed or changed, quotes aside."""
    return [change.name for change in _changes(old, new, among, quotes="\"'")]


def _changes(
    old: File, new: File | None, among: Patterns | None = None, quotes: str = ""
) -> list[ParameterChange]:
    names: dict[Route, str] = {}

    def values(parameters: list[Parameter]) -> dict[Route, list[str]]:
        repeats: dict[Route, list[str]] = {}
        for parameter in parameters:
            if among is None or parameter.path in among:
                route = folded(parameter.path, old.fold)
                names[route] = old.spell(parameter.path)
                # `kind` holds any YAML tags, and `!env HOME` differs from `HOME`.
                tags = "".join(re.findall(r"!\S* ", parameter.kind))
                repeats.setdefault(route, []).append(tags + parameter.shown.strip(quotes))
        return repeats

    before, after = values(old.parameters), values(new.parameters if new else [])
    return [
        ParameterChange(names[route], _listed(before.get(route)), _listed(after.get(route)))
        for route in sorted(names, key=names.__getitem__)
        if before.get(route) != after.get(route)
    ]


def _listed(values: list[str] | None) -> str | None:
    return ", ".join(values) if values else None


def immutable_changes(
    old: list[Resource], new: list[Resource], settings: Settings
) -> list[ImmutableChange]:
    """Compare two sides whose rules have run. A file that the old side lacks is no change."""
    rules = [rule for rule in read_rules(settings) if rule.given.get("immutable")]
    before, after = ConfigMaps(old, settings), ConfigMaps(new, settings)
    changes = []
    for rule in rules:
        for target in after.named(rule.config_map, rule.namespace):
            for earlier in _counterparts(rule, target, before, after):
                if file := _file(rule, earlier):
                    names = changed_among(file, _file(rule, target), rule.patterns("immutable"))
                    changes += [ImmutableChange(target.resource, rule.key, name) for name in names]
    return list(dict.fromkeys(changes))


def _counterparts(
    rule: FileRule, target: ConfigMap, before: ConfigMaps, after: ConfigMaps
) -> list[ConfigMap]:
    """Return the old ConfigMap of that name, or else its version with another hash suffix."""
    namespace = target.resource.namespace or rule.namespace
    others = before.named(rule.config_map, namespace)
    removed = [other for other in others if not after.named(other.name, namespace)]
    return before.named(target.name, namespace) or removed


def _file(rule: FileRule, config_map: ConfigMap) -> File | None:
    with suppress(FileError, KeyError):
        if not config_map.resource.is_encrypted:
            return rule.file_type(config_map.texts()[rule.key])
    return None
