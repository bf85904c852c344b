"""The rules under `configFiles`, checked before any of them runs."""

from collections.abc import Iterator
from typing import Any

from krm_reloader.configfiles.formats import FORMATS, file_type, format_of
from krm_reloader.configfiles.formats.base import File
from krm_reloader.configfiles.parameter_paths import Exact, PathError, Patterns
from krm_reloader.results import ReloaderError, Result, Severity
from krm_reloader.settings.table import Settings
from krm_reloader.yamltext.nodes import Route

_PATTERN_FIELDS = ("dynamic", "static", "immutable")
_BY_FORMAT = ("format", "set", "schema", *_PATTERN_FIELDS)


class FileRule:
    """One rule. `key` is empty for all the templates' keys, and `format` for plain text."""

    def __init__(self, settings: Settings, index: int) -> None:
        self._settings = settings
        self._index = index
        self.given = given = settings.config_files[index]
        self.config_map: str = given["configMap"]
        self.namespace: str = given.get("namespace", "")
        self.key: str = given.get("key", "")
        self.format: str = given.get("format") or format_of(self.key)
        self.templates: list[str] = given.get("templates", [])
        self._needs_format = len(self.templates) != 1 or not given.keys().isdisjoint(_BY_FORMAT)
        # Stored configs render one template of postgresql.conf as plain text, unparsed.
        if self.format == "postgresql" and not self._needs_format:
            self.format = ""
        self.writes = bool(self.templates or given.get("set"))
        self.by_parameter = "dynamic" in given or "static" in given
        self.is_postgresql_as_ini = (self.format, format_of(self.key)) == ("ini", "postgresql")

    @property
    def file_type(self) -> type[File]:
        """The class that reads the rule's file."""
        return file_type(self.format)

    def result(self, severity: Severity, code: str, message: str, *route: str | int) -> Result:
        """Say something about the rule, or about a field of it."""
        return self._settings.result(severity, code, ("configFiles", self._index, *route), message)

    def error(self, code: str, message: str, *route: str | int) -> ReloaderError:
        """Make an error about the rule."""
        return ReloaderError(self.result("error", code, message, *route))

    def absent(self, code: str, message: str, field: str) -> list[Result]:
        """Report something that the input lacks, as `onMissing` says."""
        if self._settings.on_missing == "ignore":
            return []
        is_error = self._settings.on_missing == "error"
        return [self.result("error" if is_error else "warning", code, message, field)]

    def patterns(self, field: str) -> Patterns:
        """Return what `dynamic`, `static` or `immutable` lists."""
        kind = self.file_type
        return Patterns(map(kind.steps, self.given.get(field, ())), kind.fold)

    def overrides(self) -> Iterator[tuple[str, Route, Any]]:
        """Yield each key of `set` with the steps and value of every parameter that it sets.

        They are sorted, since kustomize sorts the config's keys and kpt does not.
        """
        for path, value in sorted(self.given.get("set", {}).items()):
            yield from ((path, *leaf) for leaf in _leaves(self.file_type.steps(path), value))

    def faults(self) -> Iterator[tuple[str, Route]]:
        """Yield what is wrong with the rule whatever the input, and the field that it is in."""
        if "values" in self.given and not self.templates:
            yield (
                (
                    'has no effect, because only templates read "values", and this rule has no '
                    'templates; add "templates", or use "set" to override parameters in the file'
                ),
                ("values",),
            )
        if not self.key and (not self.templates or self.given.keys() & _BY_FORMAT):
            yield 'lacks the field "key"; set "key" to the name of the file in the ConfigMap', ()
        elif self.key and not self.format and self._needs_format:
            cure = f'set "format" to one of: {", ".join(FORMATS)}'
            yield f"the format of {self.key} cannot be guessed from its name; {cure}", ("key",)
        elif self.format:
            for field in ("set", *_PATTERN_FIELDS):
                for index, path in enumerate(self.given.get(field, ())):
                    try:
                        self.file_type.steps(path)
                    except PathError as error:
                        yield str(error), (field, path if field == "set" else index)


def _leaves(steps: Route, value: Any) -> Iterator[tuple[Route, Any]]:
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from _leaves((*steps, Exact(key)), value[key])
    else:
        yield steps, _sorted(value)


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value


def read_rules(settings: Settings) -> list[FileRule]:
    """Return the rules, with the rules that lack a key first. The error names every wrong rule."""
    rules = [FileRule(settings, index) for index in range(len(settings.config_files))]
    faults = [
        rule.result("error", "config-rule-invalid", message, *route)
        for rule in rules
        for message, route in rule.faults()
    ]
    if faults:
        raise ReloaderError(*faults)
    return sorted(rules, key=lambda rule: bool(rule.key))
