"""Step 2: give parameters the values under a rule's `set`."""

from krm_reloader.configfiles import parameter_paths as paths
from krm_reloader.configfiles.formats import file_type
from krm_reloader.configfiles.formats.base import Changes, File, FileError
from krm_reloader.configfiles.parameter_diff import changed_among
from krm_reloader.configfiles.parameter_paths import PathError
from krm_reloader.configfiles.rules import FileRule
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.nodes import Route

_IMMUTABLE = (
    'is listed as immutable, so it cannot be overridden; remove this parameter from the "set" '
    "field of the configFiles rule"
)


def overridden(file: File, rule: FileRule, subject: str) -> tuple[File, dict[Route, str]]:
    """Return the file with the overrides, and for each changed route its key in `set`.

    `subject` names the file in errors, which are all raised together.
    """
    immutable = rule.patterns("immutable")
    changes: Changes = {}
    origins: dict[Route, str] = {}
    faults = []
    for path, steps, value in rule.overrides():
        try:
            route = file.route(steps, value)
            if route in immutable:
                raise PathError(_IMMUTABLE)
            folded = paths.folded(route, file.fold)
            for other, other_path in origins.items():
                if other[: len(folded)] == folded[: len(other)]:
                    raise PathError(
                        f"is also set by the entry {other_path}; remove one of the two entries"
                    )
        except PathError as error:
            message = f"{subject}: {file.spell(steps)} {error}"
            faults.append(rule.result("error", "config-set-refused", message, "set", path))
        else:
            changes[route], origins[folded] = value, path
    if faults:
        raise ReloaderError(*faults)
    edited = file.with_values(changes) if changes else file
    # Setting a section or a list also changes the parameters in it.
    if reached := changed_among(file, edited, immutable):
        messages = (f"{subject}: {name} {_IMMUTABLE}" for name in reached)
        faults = [rule.result("error", "config-set-refused", text, "set") for text in messages]
        raise ReloaderError(*faults)
    # ini's quoting can break a postgresql.conf. Edits that PostgreSQL accepts keep their bytes.
    if changes and rule.is_postgresql_as_ini and file.name == "ini":
        valid = _as_postgresql(file)
        if valid and not _as_postgresql(edited):
            edited = type(file)(overridden(valid, rule, subject)[0].text)
    return edited, origins


def _as_postgresql(file: File) -> File | None:
    try:
        return file_type("postgresql")(file.text)
    except FileError:
        return None
