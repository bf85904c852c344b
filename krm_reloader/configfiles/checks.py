"""Report a finished file's schema violations and doubtful `static` paths, each at its source."""

from collections.abc import Iterator
from difflib import get_close_matches

from krm_reloader.configfiles import parameter_paths as paths
from krm_reloader.configfiles.configmaps import ConfigMap
from krm_reloader.configfiles.formats.base import File, FileError
from krm_reloader.configfiles.rules import FileRule
from krm_reloader.configfiles.worker import Worker
from krm_reloader.results import Result
from krm_reloader.yamltext.nodes import Route

_NEAR = 0.92
_SCHEMA_CURE = "simplify the schema's regular expressions and $ref entries"


def schema_results(
    rule: FileRule, target: ConfigMap, file: File, origins: dict[Route, str], worker: Worker
) -> Iterator[Result]:
    """Yield the file's faults. `origins` has the key in `set` of each overridden route."""
    schema = rule.given["schema"]
    try:
        arguments = (file.tree, schema, rule.format, file.is_stream)
        faults = worker.call("validation.faults", *arguments, cure=_SCHEMA_CURE)
    except FileError as error:
        raise rule.error("config-schema-invalid", error.message, "schema") from None
    # After rendering or overrides, line numbers no longer match the user's file.
    as_given = [] if origins or rule.key in target.written else file.parameters
    lines = {paths.folded(given.path, file.fold): given.line for given in as_given}
    source = f"; the file is rendered from {', '.join(rule.templates)}" if rule.templates else ""
    for path, message in faults:
        route, what = paths.folded(path, file.fold), f"{file.spell(path) or 'the file'} {message}"
        above = (route[:length] for length in range(1, len(route) + 1))
        if key := next((origins[prefix] for prefix in above if prefix in origins), None):
            what = f"{rule.key} in {target}: {what}"
            yield rule.result("error", "config-schema-violated", what, "set", key)
        else:
            line = lines.get(route, 0)
            yield target.result("error", "config-schema-violated", rule.key, what + source, line)
    named = schema.get("properties") if isinstance(schema, dict) else None
    present = file.tree if named and isinstance(file.tree, dict) else {}
    if present and set(map(file.fold, present)).isdisjoint(map(file.fold, named or ())):
        message = (
            f"describes none of the top-level names of the file {rule.key} in {target}, so the "
            "schema may check nothing; under the schema's properties, list the file's top-level "
            f"names, such as {', '.join(list(present)[:3])}"
        )
        yield rule.result("warning", "config-schema-unmatched", message, "schema", "properties")


def restart_warnings(rule: FileRule, target: ConfigMap, file: File) -> Iterator[Result]:
    """Yield the reasons why `dynamic` and `static` may not do what was meant."""
    if target.gets_suffix:
        message = (
            "kustomize adds a hash suffix to this ConfigMap's name, so every edit restarts the "
            "pods, even an edit to a parameter that the configFiles rule marks as needing no "
            "restart; set disableNameSuffixHash: true in the generator's options"
        )
        yield target.result("warning", "config-name-suffix", rule.key, message)
    listed = rule.given.get("static")
    if listed is None or (not listed and "dynamic" in rule.given):
        return
    static = rule.patterns("static")
    others = [parameter.path for parameter in file.parameters if parameter.path not in static]
    if len(others) == len(file.parameters):
        message = (
            f"matches no parameter of {rule.key} in {target}; check the parameter names in this "
            "list"
        )
        yield rule.result("warning", "config-static-unmatched", message, "static")
    elif "dynamic" not in rule.given:
        yield from _mistyped(rule, file, [file.spell(path) for path in others])


def _mistyped(rule: FileRule, file: File, others: list[str]) -> Iterator[Result]:
    """Warn of near misses only, since a path may name a parameter that the file lacks so far."""
    for index, path in enumerate(rule.given["static"]):
        pattern = paths.Patterns([file.steps(path)], file.fold)
        if any(parameter.path in pattern for parameter in file.parameters):
            continue
        if near := get_close_matches(path, others, 1, _NEAR):
            message = (
                f"{path} is not in {rule.key}, and may be a typo for {near[0]}. As the static list "
                f"is written, changing {near[0]} will not restart pods; fix the typo, or add "
                f"{near[0]} to the rule's dynamic list if the program needs no restart for that "
                "parameter"
            )
            yield rule.result("warning", "config-static-mistyped", message, "static", index)
