"""Rewrite Applications and ApplicationSets so that the plugin renders them."""

import glob
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from krm_reloader.argocd.plugin.repo_settings import settings_as_parameters
from krm_reloader.argocd.plugin.source_text import block_as_yaml, is_safe_to_embed
from krm_reloader.argocd.source import PLUGIN_NAME
from krm_reloader.argocd.source.application_source import declared_blocks, read_overrides
from krm_reloader.argocd.source.block_shapes import BLOCKS, checked
from krm_reloader.argocd.source.blocks import split_ref
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.manifests.wanted import Wanted
from krm_reloader.manifests.writing import write
from krm_reloader.regex import regex
from krm_reloader.render.path_guard import URL, PathGuard
from krm_reloader.results import ReloaderError, Result
from krm_reloader.yamltext.nodes import Route, value_at, with_value

# The blocks that each `.argocd-source` file sets, by its path from the checkout's root.
OverrideFiles = dict[Path, list[str]]

_OVERRIDES = ".argocd-source"
_IMAGE_UPDATER = "argocd-image-updater.argoproj.io"
_SPECS = {
    ("argoproj.io", "Application"): ("spec",),
    ("argoproj.io", "ApplicationSet"): ("spec", "template", "spec"),
}
_BLOCK_KEY = regex(rf"\b(?:{'|'.join(BLOCKS)}|sources)[\"']?\s*:")


class CannotSwitch(Exception):
    """A source would not render the same under the plugin. The message says why."""


def convert_texts(
    texts: Sequence[Text], repo_defaults: Mapping[str, str] = {}
) -> tuple[list[Text], list[Result]]:
    """Return the texts with their sources switched, and a result for each source.

    The Git checkout that holds a text is searched for `.argocd-source` files, and for the settings
    of its committed stamps. `repo_defaults` are the default settings of the repo commands.
    """
    overrides_in = cache(_override_files)
    settings_in = cache(lambda root: settings_as_parameters(root, repo_defaults))
    converted, results = [], []
    for text in texts:
        try:
            manifest = Manifest(text.text, text.file, Wanted(_SPECS))
            resources = manifest.resources()
        except ReloaderError as error:
            if "{{" not in text.text:
                raise
            if re.search(r"kind: *Application", text.text):
                message = "is not converted: the file is a template, not YAML; convert it by hand"
                warning = error.results[0]._replace(severity="warning", message=message)
                results.append(warning.with_code("not-converted"))
            converted.append(text)
            continue
        parents = Path(text.file).absolute().parents
        root = next((folder for folder in parents if (folder / ".git").exists()), None)
        settings = settings_in(root) if root else []
        new, found = _convert(manifest, resources, overrides_in(root) if root else {}, settings)
        converted.append(text._replace(text=new))
        results += found
    if not results:
        message = "found no Application or ApplicationSet that still needs converting"
        results.append(Result("info", message))
    return converted, results


def _convert(
    manifest: Manifest, resources: list[Resource], overrides: OverrideFiles, settings: list[Data]
) -> tuple[str, list[Result]]:
    changed, results = [], []
    for resource in resources:
        data = resource.data
        for route in _source_routes(resource):
            try:
                data = with_value(data, route, _switch(resource, route, overrides, settings))
                results.append(resource.info("now uses the krm-reloader plugin", route))
            except CannotSwitch as reason:
                results.append(
                    resource.warning("not-converted", f"is not converted: {reason}", route)
                )
            except FieldError as error:
                message = f"{error.message}; this source is not converted"
                results.append(resource.warning("not-converted", message, route + error.route))
        if data is not resource.data:
            changed.append(resource.with_data(data))
    return write(manifest, changed), results


def _source_routes(resource: Resource) -> Iterator[Route]:
    """Yield the sources that Argo CD renders, except sources that already name the plugin."""
    spec = _SPECS[resource.group, resource.kind]
    sources = value_at(resource.data, (*spec, "sources"))
    routes: list[Route] = [(*spec, "source")]
    if value_at(resource.data, (*spec, "sourceHydrator")):
        routes = [(*spec, "sourceHydrator", "drySource")]
    elif sources and isinstance(sources, list):
        routes = [(*spec, "sources", index) for index in range(len(sources))]
    for route in routes:
        source = value_at(resource.data, route)
        if not isinstance(source, dict) or value_at(source, ("plugin", "name")) == PLUGIN_NAME:
            continue
        is_oci = str(source.get("repoURL")).startswith("oci://")
        if source.get("path") or source.get("chart") or is_oci or not source.get("ref"):
            yield route


def _switch(
    resource: Resource, route: Route, overrides: OverrideFiles, settings: list[Data]
) -> Data:
    source = value_at(resource.data, route)
    blocks = declared_blocks(source)
    if "plugin" in blocks:
        raise CannotSwitch(
            "it already uses another plugin, and Argo CD allows only one plugin for each source"
        )
    if len(blocks) > 1:
        raise CannotSwitch(
            f"it has both {' and '.join(blocks)}, which Argo CD refuses; keep only one of these "
            "blocks"
        )
    _check_image_updater(value_at(resource.data, _SPECS[resource.group, resource.kind][:-1]))
    if resource.kind == "ApplicationSet":
        _check_set(resource.data["spec"], blocks)
    if not source.get("chart"):
        _check_override_files(resource, str(source.get("path") or "."), overrides)
    plugin: Data = {"name": PLUGIN_NAME}
    for name, block in blocks.items():
        _check_block(name, checked(block, BLOCKS[name], (name,), strict=True))
        is_template = resource.kind == "ApplicationSet"
        text = block_as_yaml(resource, route, name, is_template=is_template)
        plugin["parameters"] = [{"name": "source", "string": text}]
    if settings:
        if resource.kind == "ApplicationSet" and "{{" in str(settings):
            raise CannotSwitch(
                "a krm-reloader setting contains {{, which the ApplicationSet would expand as a "
                "template; convert the app by hand"
            )
        plugin["parameters"] = [*settings, *plugin.get("parameters", [])]
    if source.get("ref"):
        # Its folder may hold nothing but the value files that it lends.
        plugin.setdefault("parameters", []).append({"name": "allowEmpty", "string": "true"})
    return {**{key: value for key, value in source.items() if key not in BLOCKS}, "plugin": plugin}


def _check_image_updater(application: Any) -> None:
    annotations = value_at(application, ("metadata", "annotations"))
    if isinstance(annotations, dict) and annotations.get(f"{_IMAGE_UPDATER}/image-list"):
        target = str(annotations.get(f"{_IMAGE_UPDATER}/write-back-target"))
        if not target.startswith(("kustomization", "helmvalues")):
            cure = (
                "first set Image Updater's write-back-target annotation to kustomization or "
                "helmvalues"
            )
            raise CannotSwitch(
                "Image Updater would add a helm or kustomize block beside the plugin, and Argo CD "
                f"rejects a source that has both; {cure}"
            )


def _check_block(name: str, block: Data) -> None:
    if name == "kustomize" and block["version"]:
        raise CannotSwitch(
            "it sets a kustomize version, but the plugin's sidecar has only one version of "
            "kustomize"
        )
    if name != "helm":
        return
    for path in [*block["valueFiles"], *(entry["path"] for entry in block["fileParameters"])]:
        if ref := split_ref(path)[0]:
            cure = "use `repo render` for this app"
            raise CannotSwitch(
                f"it reads a file from the source ${ref}, but Argo CD passes only one source to a "
                f"plugin; {cure}"
            )
        if URL.match(path):
            raise CannotSwitch(
                "it reads a values file from a URL; commit that file to the repository first"
            )


def _check_set(spec: Data, blocks: Data) -> None:
    if _BLOCK_KEY.search(str(spec.get("templatePatch") or "")):
        raise CannotSwitch(
            "its templatePatch changes the source; convert the source and the patch by hand"
        )
    if any(map(_sets_a_block, _generator_templates(spec.get("generators")))):
        raise CannotSwitch(
            "a generator has its own template that changes the source; convert that template and "
            "spec.template by hand"
        )
    if not is_safe_to_embed(blocks, spec.get("generators")):
        reason = (
            "a {{ template }} expression in its helm, kustomize or directory block depends on "
            "indentation or writes several lines, so it could break inside a plugin parameter"
        )
        raise CannotSwitch(f"{reason}; convert the ApplicationSet by hand")


def _generator_templates(node: Any) -> Iterator[Any]:
    if isinstance(node, dict):
        yield node.get("template")
        yield from _generator_templates(list(node.values()))
    elif isinstance(node, list):
        for item in node:
            yield from _generator_templates(item)


def _sets_a_block(template: Any) -> bool:
    routes = [("spec", "sources"), *(("spec", "source", name) for name in BLOCKS)]
    return any(value_at(template, route) for route in routes)


def _check_override_files(resource: Resource, path: str, overrides: OverrideFiles) -> None:
    """Argo CD merges these files into the source, and refuses a block beside `plugin`."""
    # A template in the path may stand for any folder.
    parts = re.split(r"\{\{.*?\}\}", posixpath.normpath(path))
    folders = "*".join(map(glob.escape, parts))
    own_suffixes = ("", f"-{resource.name}", f"-{resource.namespace}_{resource.name}")
    for file, blocks in overrides.items():
        is_own = file.stem.removeprefix(_OVERRIDES) in own_suffixes
        is_there = fnmatchcase(file.parent.as_posix(), folders)
        if is_there and (is_own or resource.kind != "Application"):
            raise CannotSwitch(
                f"{file} has a {blocks[0]} block; move that block into the {resource.kind} first"
            )


def _override_files(root: Path) -> OverrideFiles:
    """Find the checkout's `.argocd-source` files that set a type."""
    guard = PathGuard(root)
    found = {}
    for path in sorted(guard.root.rglob(f"{_OVERRIDES}*.yaml")):
        overrides = read_overrides(guard, path.parent, path.name)
        if blocks := [name for name in BLOCKS if overrides.get(name) is not None]:
            found[path.relative_to(guard.root)] = blocks
    return found
