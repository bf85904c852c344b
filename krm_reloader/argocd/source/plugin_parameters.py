"""Read the parameters that an Application gives our plugin."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from krm_reloader.argocd.source.block_shapes import BLOCKS, checked
from krm_reloader.argocd.source.blocks import options_of
from krm_reloader.argocd.source.build_environment import BuildEnvironment
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.reading import Manifest
from krm_reloader.render.helm_values import missing_file
from krm_reloader.render.model import App, Directory, Helm
from krm_reloader.render.path_guard import URL, PathGuard
from krm_reloader.results import ReloaderError, Result, failure, suggestion
from krm_reloader.settings.load import Layer
from krm_reloader.settings.table import SETTINGS, Origin
from krm_reloader.settings.values import read_boolean
from krm_reloader.yamltext.nodes import Route

PLUGIN_NAME = "krm-reloader"
TYPE_NAMES = {"kustomize": "a kustomization", "helm": "a chart", "directory": "a plain folder"}

_ORIGIN = Origin(what="parameter")
_FORMS = ("string", "array", "map")


class PluginParameters(NamedTuple):
    """How the plugin is to stamp an app. `config` and `locks` are real paths."""

    settings: Layer
    config: Path | None
    allow_empty: bool
    locks: Sequence[Path] = ()


class OwnParameter(NamedTuple):
    """A parameter that is not a setting. With a `block`, it is short for a field of `source`."""

    read: Callable[[Any], Any]
    help: str
    default: str = ""
    block: str = ""
    form: str = "string"


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError('takes one value; put the value in the parameter\'s "string" field')
    return value


def _array(value: Any) -> list[str]:
    if isinstance(value, dict):
        raise ValueError('takes a list; put the list in the parameter\'s "array" field')
    return [_string(item) for item in (value if isinstance(value, list) else [value]) if item]


def _source(value: Any) -> tuple[str, Data]:
    """Return the name of the one block in a text of YAML, and the block.

    >>> _source("directory: {recurse: true}")[0]
    'directory'
    """
    try:
        roots = [document.root for document in Manifest(_string(value), "").documents]
    except ReloaderError as error:
        raise ValueError(f"line {error.results[0].line}: {error.results[0].message}") from None
    names = list(roots[0]) if len(roots) == 1 and isinstance(roots[0], dict) else []
    if len(names) != 1 or names[0] not in BLOCKS:
        cure = "write it like `helm: {valueFiles: [prod.yaml]}`"
        raise ValueError(
            f"must be YAML with exactly one top-level key: helm, kustomize or directory; {cure}"
        )
    return names[0], checked(roots[0][names[0]], BLOCKS[names[0]], (names[0],), strict=True)


OWN = {
    "source": OwnParameter(_source, "The app's helm, kustomize or directory block, as YAML."),
    "config": OwnParameter(
        _string,
        "The path of a krm-reloader settings file, which contains an object of kind Reloader or "
        "ConfigMap.",
    ),
    "lock": OwnParameter(
        _array,
        "Lock files, which supply the hashes of ConfigMaps and Secrets that are not in this app.",
        form="array",
    ),
    "allowEmpty": OwnParameter(read_boolean, "Allow the app to render no objects.", "false"),
    "valueFiles": OwnParameter(
        _array, "Helm value files. A later file overrides an earlier file.", "", "helm", "array"
    ),
    "values": OwnParameter(
        _string, "Helm values as YAML. They override the value files.", "", "helm"
    ),
    "releaseName": OwnParameter(_string, "The Helm release's name.", "the app's name", "helm"),
    "skipSchemaValidation": OwnParameter(
        read_boolean, "Ignore values.schema.json.", "false", "helm"
    ),
    "recurse": OwnParameter(read_boolean, "Read subfolders too.", "false", "directory"),
}


def read_parameters(
    entries: Sequence[Data],
    guard: PathGuard,
    folder: Path,
    detected: str,
    environment: BuildEnvironment,
) -> tuple[App, PluginParameters]:
    """Return the app in `folder`, and how to stamp it. `detected` is its type by its files."""
    settings, own = _values(entries)
    short = {name: value for name, value in own.items() if OWN[name].block and value}
    errors = [_error((name,), fault) for name in short if (fault := _misfit(name, own, detected))]
    if errors:
        raise ReloaderError(*errors)
    # This valueFiles takes no globs or variables, and a repeated file keeps its last place.
    value_files = short.pop("valueFiles", ())
    name, block = own.get("source") or (detected, checked(short, BLOCKS[detected], (), strict=True))
    try:
        options = options_of(name, block, environment, {})
    except FieldError as error:
        raise ReloaderError(_error(("source", *error.route), error.message)) from None
    config = _file(guard, folder, own["config"], "the config file") if "config" in own else None
    locks = [_file(guard, folder, path, "the lock") for path in own.get("lock", ())]
    if isinstance(options, Helm):
        paths = [_file(guard, folder, path, "the value file") for path in value_files]
        options = options._replace(value_paths=paths)
    elif isinstance(options, Directory):
        options = options._replace(skip=[config, *locks] if config else locks)
    allow_empty = own.get("allowEmpty", False)
    return App(folder, options), PluginParameters(
        Layer(settings, _ORIGIN), config, allow_empty, locks
    )


def _values(entries: Sequence[Data]) -> tuple[Data, Data]:
    """Return the settings, and the other parameters. The error names each one that is wrong."""
    settings: Data = {}
    own: Data = {}
    errors: list[Result] = []
    for entry in entries:
        name = entry["name"]
        try:
            if name not in SETTINGS and name not in OWN:
                raise ValueError(_unknown(name))
            if name in settings or name in own:
                raise ValueError("is set twice; remove one of the two entries")
            if (value := _value(entry)) is None:
                continue
            if name in SETTINGS:
                settings[name] = value
            else:
                own[name] = OWN[name].read(value)
        except ValueError as error:
            errors.append(_error((name,), str(error)))
        except FieldError as error:
            errors.append(_error((name, *error.route), error.message))
    if errors:
        raise ReloaderError(*errors)
    return settings, own


def _value(entry: Data) -> Any:
    """Return a parameter's value, or None for one that the UI left empty."""
    if entry.keys() - {"name", *_FORMS}:
        raise ValueError(
            'has an unknown field; put the parameter\'s value in "string", "array" or "map"'
        )
    given = [entry[form] for form in _FORMS if entry.get(form) not in (None, "", [], {})]
    if len(given) > 1:
        raise ValueError(
            'sets more than one of "string", "array" and "map"; keep only one of these fields'
        )
    return given[0] if given else None


def _unknown(name: str) -> str:
    block, _, field = name.partition(".")
    owners = [owner for owner, fields in BLOCKS.items() if name in fields]
    if owners:
        block, field = " or ".join(owners), name
    elif block not in BLOCKS:
        return f"is unknown; {suggestion(name, [*OWN, *SETTINGS])}"
    place = f"under {block}" if field else "with helm, kustomize or directory as the top-level key"
    return (
        'is an Argo CD field, not a plugin parameter; put it in the plugin parameter "source", as '
        f"YAML {place}"
    )


def _misfit(name: str, own: Data, detected: str) -> str:
    block = OWN[name].block
    if "source" in own:
        return (
            'cannot be combined with the parameter "source"; move this value into the YAML in '
            f'"source", under {block}'
        )
    if block != detected:
        return (
            f"applies only to {TYPE_NAMES[block]}, and this app is {TYPE_NAMES[detected]}; remove "
            "the parameter"
        )
    return ""


def _file(guard: PathGuard, folder: Path, name: str, what: str) -> Path:
    """Return the real path of a file that a parameter names."""
    if URL.match(name):
        # The URL is not shown: it may hold a password.
        raise failure("parameter-invalid", f"{what} is a URL; commit the file, and give its path")
    # Argo CD may send only a part of the repository, so its top may not be the real top.
    if name.startswith("/") and (meant := guard.resolve(guard.root, name.lstrip("/"), what)):
        cure = f"write the path relative to the app's folder, as {PathGuard(folder).shown(meant)}"
        raise failure("parameter-invalid", f'{what} "{name}" starts with a slash; {cure}')
    path = guard.resolve(folder, name, what)
    if path is None or not path.is_file():
        raise missing_file(what, name)
    return path


def _error(route: Route, message: str) -> Result:
    return _ORIGIN.result("error", "parameter-invalid", route, message)
