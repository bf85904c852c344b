"""The files that the search for roots reads, and the app that stands for an unreadable file."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from krm_reloader.manifests.files import KUSTOMIZATIONS, Text, compile_exclude
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.model import Controller, Gap, RepoApp
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.results import ReloaderError, failure

_REQUIRED_FIELDS = {
    "Kustomization": "a sourceRef",
    "Application": "a destination, and a source with a repoURL",
    "ApplicationSet": "generators and a template",
}


def list_searched(workspace: Workspace, paths: Iterable[str]) -> list[str]:
    """Return the paths that the setting `exclude` leaves in the search for roots."""
    if not workspace.settings.exclude:
        return list(paths)
    is_excluded = compile_exclude(workspace.settings.exclude)
    return [path for path in paths if not is_excluded(path)]


def read_root_file(workspace: Workspace, text: Text) -> list[Resource]:
    """Return a file's objects, or raise `ReloaderError`.

    A template such as `url: {{ .Values.url }}` is valid YAML, but no controller can read it.
    """
    resources = workspace.read(text)
    if "{{" in text.text and any(_has_mapping_as_key(resource.data) for resource in resources):
        message = (
            "has an unquoted {{ template }} expression; render the file first, or quote the value"
        )
        raise failure("syntax-invalid", message, file=text.file)
    return resources


def refuse_partial_apps(
    workspace: Workspace,
    path: str,
    partial: Sequence[Resource],
    is_whole: Callable[[Resource], bool],
) -> None:
    """Raise `ReloaderError` for a declaration that lacks a required field, and is not a patch.

    A declaration that was whole at HEAD is not a patch.
    """
    if not partial:
        return
    checkout = workspace.checkout
    if _may_be_patched(checkout, PurePosixPath(path)):
        committed = []
        with suppress(ReloaderError):
            committed = workspace.read(checkout.read_committed(path))
        were_whole = {resource.ref for resource in committed if is_whole(resource)}
        partial = [resource for resource in partial if resource.ref in were_whole]
    if partial:
        needed = _REQUIRED_FIELDS[partial[0].kind]
        raise partial[0].error("field-invalid", f"is incomplete; it needs {needed}", ("spec",))


def _may_be_patched(checkout: Checkout, path: PurePosixPath) -> bool:
    """Say whether a kustomization may use a file: it lies above the file, or names the file."""
    above = (str(folder / name) for folder in path.parents for name in KUSTOMIZATIONS)
    return any(map(checkout.is_file, above)) or any(
        PurePosixPath(file).name in KUSTOMIZATIONS
        for file in checkout.find_files_containing(os.fsencode(path.name), with_hidden=True)
    )


def _has_mapping_as_key(node: object) -> bool:
    if isinstance(node, dict):
        return any(isinstance(k, dict) or _has_mapping_as_key(v) for k, v in node.items())
    return isinstance(node, list) and any(map(_has_mapping_as_key, node))


class UnreadableFile(NamedTuple):
    """A file that seems to declare apps, and is not valid YAML or has an incomplete app."""

    path: str
    error: ReloaderError
    # The file's content, with a replacement character for each invalid byte.
    text: str
    declared_apps_at_head: bool

    @classmethod
    def inspect(
        cls,
        workspace: Workspace,
        path: str,
        error: ReloaderError,
        declares_apps: Callable[[Resource], bool],
    ) -> "UnreadableFile":
        """Find out what can still be known of a file whose reading raised `error`."""
        checkout, text, committed = workspace.checkout, "", []
        if checkout.has(path) and not checkout.is_link(path):
            text = checkout.files[path].read().decode(errors="replace")
        with suppress(ReloaderError):
            committed = read_root_file(workspace, checkout.read_committed(path))
        return cls(path, error, text, any(map(declares_apps, committed)))

    @property
    def is_template(self) -> bool:
        """Whether the file looks like a template of Helm, Jinja or a similar tool."""
        return not self.declared_apps_at_head and ("{{" in self.text or "{%" in self.text)

    def make_app(self, controller: Controller, cluster: str, *, is_among_roots: bool) -> RepoApp:
        """Return a failed or an unseen app, so that the file's apps are never taken for deleted."""
        declaration = Resource("", "File", {"metadata": {"name": self.path}}, None)
        app = RepoApp(controller, declaration, self.path, cluster, "", self.path)
        if is_among_roots or self.declared_apps_at_head:
            return app._replace(error=self.error)
        fault = self.error.results[0]
        line = f"line {fault.line}: " if fault.line else ""
        problem = "is a template" if self.is_template else f"is not valid ({line}{fault.message})"
        cure = "if you deploy nothing from this file, add it to the exclude setting"
        reason = f"the file {problem}, so the apps in it are skipped; {cure}"
        return app._replace(gap=Gap(reason, frozenset([self.path])))
