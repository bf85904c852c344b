"""Find the Applications and ApplicationSets from which a checkout's apps descend."""

import posixpath
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from krm_reloader.manifests.files import KUSTOMIZATIONS
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.render.directory import SKIP_MARKER
from krm_reloader.render.model import CHART_FILE
from krm_reloader.repo.apps.root_files import (
    UnreadableFile,
    list_searched,
    read_root_file,
    refuse_partial_apps,
)
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.argocd.applications import APPLICATION, GROUP, declares_apps
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.checkout.urls import THIS_CHECKOUT
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.nodes import value_at

DEFAULT_NAMESPACE = "argocd"

_KIND = regex(rb"""kind["']?\s*:\s*["']?Application(?:Set)?\b""")


class Found(Enum):
    """How a root was found. For all but the first we make up an Application."""

    DECLARED = auto()
    # An entry that is a chart or a kustomization.
    NAMED = auto()
    # A chart of Applications, in a checkout that has no plain one.
    GUESSED = auto()
    # A chart of Applications beside plain ones. Most are installed by one of those, and so dropped.
    UNCLAIMED = auto()


class Root(NamedTuple):
    """A declaration, and the file that it was read from or made up for."""

    declaration: Resource
    file: str
    found: Found


def find_roots(
    workspace: Workspace, entries: Sequence[str]
) -> tuple[list[Root], list[UnreadableFile]]:
    """Read the entries, or search the whole checkout if there are none."""
    checkout = workspace.checkout
    chart_of = {
        path: _find_chart_file(checkout, path)
        for path in list_searched(workspace, checkout.find_files_containing(f"{GROUP}/".encode()))
        if _KIND.search(checkout.files[path].read().replace(b"\0", b""))
    }
    plain = [path for path, chart in chart_of.items() if not chart]
    roots: list[Root] = []
    unreadable: list[UnreadableFile] = []

    def read(path: str) -> None:
        try:
            text = checkout.read(path)
            resources = [] if SKIP_MARKER in text.text else read_root_file(workspace, text)
        except ReloaderError as error:
            # Flux's search reports an unreadable file that is itself an ENTRY.
            if path not in entries:
                unreadable.append(UnreadableFile.inspect(workspace, path, error, declares_apps))
            return
        try:
            partial = [r for r in resources if declares_apps(r) and not _is_whole(r)]
            refuse_partial_apps(workspace, path, partial, _is_whole)
        except ReloaderError as error:
            unreadable.append(UnreadableFile.inspect(workspace, path, error, _is_whole))
            return
        roots.extend(Root(r, path, Found.DECLARED) for r in resources if _is_whole(r))

    if not entries:
        for path in plain:
            read(path)
        found = Found.UNCLAIMED if roots else Found.GUESSED
        roots += [
            _make_up_root(chart, found) for chart in sorted(set(filter(None, chart_of.values())))
        ]
    for entry in entries:
        paths = set(checkout.list_under(entry))
        if marker := _find_builder_file(checkout, entry, paths):
            roots.append(_make_up_root(marker, Found.NAMED))
        else:
            for path in [entry] if entry in paths else [path for path in plain if path in paths]:
                read(path)
    return roots, unreadable


def _is_whole(declaration: Resource) -> bool:
    """Tell a declaration from a kustomize patch for one, which leaves required fields out."""
    if not declares_apps(declaration):
        return False
    spec = declaration.data.get("spec")
    if declaration.kind != APPLICATION:
        return bool(value_at(spec, ("generators",)) and value_at(spec, ("template",)))
    urls = [("source",), ("sources", 0), ("sourceHydrator", "drySource")]
    has_source = any(value_at(spec, (*route, "repoURL")) for route in urls)
    return has_source and bool(value_at(spec, ("destination",)))


def _find_chart_file(checkout: Checkout, path: str) -> str:
    """Return the Chart.yaml of the chart whose template `path` is, if it is one."""
    folder, is_template, _ = f"/{path}".rpartition("/templates/")
    file = f"{folder}/{CHART_FILE}".lstrip("/")
    return file if is_template and checkout.is_file(file) else ""


def _find_builder_file(checkout: Checkout, entry: str, paths: set[str]) -> str:
    """Return the kustomization or Chart.yaml of an entry, unless the entry is one of Flux's."""
    names = (posixpath.normpath(f"{entry}/{name}") for name in (*KUSTOMIZATIONS, CHART_FILE))
    marker = next((name for name in names if name in paths), "")
    return (
        marker
        if marker and paths.isdisjoint(checkout.find_files_containing(b"toolkit.fluxcd.io/"))
        else ""
    )


def _make_up_root(marker: str, found: Found) -> Root:
    folder = posixpath.dirname(marker)
    data = {
        "metadata": {"name": posixpath.basename(folder) or "root"},
        "spec": {
            "source": {"repoURL": THIS_CHECKOUT, "path": folder or "."},
            "destination": {"namespace": DEFAULT_NAMESPACE},
        },
    }
    return Root(Resource(f"{GROUP}/v1alpha1", APPLICATION, data, None), marker, found)
