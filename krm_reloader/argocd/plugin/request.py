"""Read what argocd-cmp-server hands over: a folder, and variables."""

import json
import os
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import NamedTuple

from krm_reloader.argocd.source import BuildEnvironment, PluginParameters
from krm_reloader.argocd.source.blocks import type_of
from krm_reloader.argocd.source.plugin_parameters import read_parameters
from krm_reloader.manifests.fields import Data
from krm_reloader.render import App
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.results import failure
from krm_reloader.settings.load import Layer
from krm_reloader.settings.table import Origin

# argocd-cmp-server unpacks each request in a new folder under one of this name.
_WORK_FOLDER = "_cmp_server"
_PARAMETERS = "ARGOCD_APP_PARAMETERS"
_VARIABLES = {
    "name": "ARGOCD_APP_NAME",
    "namespace": "ARGOCD_APP_NAMESPACE",
    "project": "ARGOCD_APP_PROJECT_NAME",
    "revision": "ARGOCD_APP_REVISION",
    "kube_version": "KUBE_VERSION",
    "repo_url": "ARGOCD_APP_SOURCE_REPO_URL",
    "path": "ARGOCD_APP_SOURCE_PATH",
    "target_revision": "ARGOCD_APP_SOURCE_TARGET_REVISION",
}


class PluginRequest(NamedTuple):
    """One app to render. `root` is the top of its repository, and `namespace` its destination's."""

    app: App
    root: Path
    namespace: str
    parameters: PluginParameters

    def destination(self) -> Layer:
        """Return the lowest layer of settings: objects that name no namespace go there."""
        return Layer({"namespace": self.namespace}, Origin(what="the app's destination"))


def read_request(folder: Path, variables: Mapping[str, str]) -> PluginRequest:
    """Read the request for the app in `folder`, a real path."""
    words = {field: variables.get(name, "") for field, name in _VARIABLES.items()}
    root = repository_root(folder, words["path"])
    environment = BuildEnvironment(
        **words,
        api_versions=tuple(filter(None, variables.get("KUBE_API_VERSIONS", "").split(","))),
        unsent=_unsent(folder.relative_to(root), words["path"]),
    )
    entries = _entries(variables.get(_PARAMETERS, "").strip() or "null")
    guard = PathGuard(root, folder)
    app, parameters = read_parameters(entries, guard, folder, type_of(folder), environment)
    return PluginRequest(app, root, environment.namespace, parameters)


def repository_root(folder: Path, source_path: str) -> Path:
    """Find the top of the repository. In doubt it is the app's folder, which allows least.

    The work folder is the better sign: `source_path` may lead through a symlink, and with
    `manifest-generate-paths` Argo CD sends only a part of the repository.

    >>> str(repository_root(Path("/tmp/_cmp_server/1/apps/shop"), ""))
    '/tmp/_cmp_server/1'
    >>> str(repository_root(Path("/src/clone/apps/shop"), "apps/shop"))
    '/src/clone'
    """
    if _WORK_FOLDER in folder.parts[:-1]:
        return Path(*folder.parts[: folder.parts.index(_WORK_FOLDER) + 2])
    steps = PurePath(os.path.normpath(source_path)).parts
    if 0 < len(steps) < len(folder.parts) - 1 and folder.parts[-len(steps) :] == steps:
        return folder.parents[len(steps) - 1]
    return folder


def _unsent(sent: PurePath, source_path: str) -> str:
    """Return the first steps of the app's path, if only the folders below them were sent."""
    steps = PurePath(os.path.normpath(source_path)).parts
    count = len(steps) - len(sent.parts)
    return "/".join(steps[:count]) if count > 0 and steps[count:] == sent.parts else ""


def _entries(text: str) -> list[Data]:
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError):
        entries = text
    if entries is None:
        return []
    if isinstance(entries, list) and all(
        isinstance(entry, dict) and isinstance(entry.get("name"), str) for entry in entries
    ):
        return entries
    cure = 'write it like [{"name": "strategy", "string": "annotations"}]'
    raise failure("parameter-invalid", f"{_PARAMETERS} is not a JSON list of parameters; {cure}")
