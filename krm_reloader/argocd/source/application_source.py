"""Read one source of an Application as the repo server does."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from krm_reloader.argocd.source.block_shapes import BLOCKS, checked, is_blank
from krm_reloader.argocd.source.blocks import options_of, type_of
from krm_reloader.argocd.source.build_environment import BuildEnvironment
from krm_reloader.argocd.source.plugin_parameters import (
    PLUGIN_NAME,
    PluginParameters,
    read_parameters,
)
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.reading import Manifest
from krm_reloader.render.model import App, Helm, Policy, RemoteChart, unavailable
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.results import failure, field_path
from krm_reloader.yamltext.nodes import value_at

TYPES = (*BLOCKS, "plugin")

_PLACE = {"repoURL": str, "path": str, "chart": str, "targetRevision": str}
_PLUGIN = {
    "name": str,
    "parameters": [{"name": str, "string": str, "array": [str], "map": {str: str}}],
}


class SourceApp(NamedTuple):
    """What a source renders, and the parameters of our plugin if it names that."""

    app: App
    plugin: PluginParameters | None


def read_source(
    source: Mapping[str, Any],
    policy: Policy,
    environment: BuildEnvironment,
    refs: Mapping[str, Path] = MappingProxyType({}),
    plugins: Mapping[str, str] = MappingProxyType({}),
) -> SourceApp:
    """Read a source whose repository is at `policy.root`. `refs` has the roots of the others.

    `plugins` gives, by a plugin's name, the type of source that the user says it renders.
    """
    try:
        return _read(dict(source), PathGuard.from_policy(policy), environment, refs, plugins)
    except FieldError as error:
        message = f"the source's {field_path(error.route)} {error.message}"
        raise failure("source-invalid", message) from None


def _read(
    source: Data,
    guard: PathGuard,
    environment: BuildEnvironment,
    refs: Mapping[str, Path],
    plugins: Mapping[str, str],
) -> SourceApp:
    place = checked(source, _PLACE, (), strict=False)
    environment = environment._replace(
        repo_url=place["repoURL"], path=place["path"], target_revision=place["targetRevision"]
    )
    blocks = declared_blocks(source)
    folder = guard.root
    if not place["chart"]:
        folder = guard.folder(Path(place["path"]))
        for name in (".argocd-source.yaml", f".argocd-source-{environment.name}.yaml"):
            blocks = merge_patch(blocks, read_overrides(guard, folder, name))
    types = [name for name in TYPES if name in blocks]
    if len(types) > 1:
        message = (
            f"the source has both a {types[0]} and a {types[1]} block, in the Application or in "
            "its .argocd-source files"
        )
        raise failure("source-invalid", f"{message}; keep only one of these blocks")
    detected = "helm" if place["chart"] else type_of(folder)
    name = types[0] if types else detected
    name = plugins.get(str(value_at(blocks, ("plugin", "name"))), name)
    parameters = None
    if name == "plugin":
        entries = _own_parameters(blocks["plugin"])
        app, parameters = read_parameters(entries, guard, folder, detected, environment)
    else:
        block = checked(blocks.get(name), BLOCKS[name], (name,), strict=False)
        app = App(folder, options_of(name, block, environment, refs))
    if place["chart"]:
        if not isinstance(app.options, Helm):
            raise unavailable(
                f'the source names the chart "{place["chart"]}", but is set up to use a tool '
                "other than Helm"
            )
        chart = RemoteChart(place["repoURL"], place["chart"], place["targetRevision"])
        app = App(folder, app.options._replace(chart=chart))
    return SourceApp(app, parameters)


def declared_blocks(source: Data) -> Data:
    """Return the blocks that set a source's type. An empty one does not, unless it is `plugin`."""
    blocks = {name: source[name] for name in TYPES if source.get(name) is not None}
    return {
        name: block
        for name, block in blocks.items()
        if name == "plugin" or not is_blank(checked(block, BLOCKS[name], (name,), strict=False))
    }


def read_overrides(guard: PathGuard, folder: Path, name: str) -> Data:
    """Return what an `.argocd-source` file says, which is nothing if there is none."""
    path = guard.resolve(folder, name, "the file")
    if path is None or not path.is_file():
        return {}
    text = guard.read(path)
    documents = Manifest(text.text, text.file).documents
    overrides = documents[0].root if documents else {}
    if not isinstance(overrides, dict):
        message = (
            "is not a YAML mapping; write it with the same fields as an Application's spec.source"
        )
        raise failure("source-invalid", message, file=text.file)
    return overrides


def merge_patch(target: Any, patch: Any) -> Any:
    """Apply a JSON merge patch: a list is replaced, and null deletes.

    >>> merge_patch({"a": {"b": [1], "c": 2}}, {"a": {"b": [3], "c": None}})
    {'a': {'b': [3]}}
    """
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def _own_parameters(block: Any) -> list[Data]:
    plugin = checked(block, _PLUGIN, ("plugin",), strict=False)
    # A plugin with a version is named NAME-VERSION.
    if not f"{plugin['name']}-".startswith(f"{PLUGIN_NAME}-"):
        which = f'the plugin "{plugin["name"]}"' if plugin["name"] else "a plugin with no name"
        cure = (
            "if the plugin only runs kustomize or Helm, or reads a folder, list the plugin in the "
            "setting repo.plugins"
        )
        raise unavailable(f"it is rendered by {which}, which only Argo CD can run; {cure}")
    return list(plugin["parameters"])
