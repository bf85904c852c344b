"""Find where Flux starts in a checkout, without building anything."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from krm_reloader.manifests.fields import FieldError
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.kustomizations import list_inputs
from krm_reloader.repo.apps.root_files import UnreadableFile, list_searched
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import Checkout, is_within, join
from krm_reloader.repo.flux import sourceignore
from krm_reloader.repo.flux.artifacts import BOOTSTRAP_NAME, SourceRef
from krm_reloader.repo.flux.folders import kustomization_in, listed_by_flux
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.nodes import value_at

GROUP = "kustomize.toolkit.fluxcd.io"

_DECLARATION = re.compile(rf"apiVersion\W*{re.escape(GROUP)}/")
_PATH_FIELD = re.compile(r"""\bpath: *["']?([-./\w]+)""")


class Declared(NamedTuple):
    """A Kustomization as its file has it.

    `source_root` is the folder of the checkout from which its path leads to `folder`. Both are
    empty if it leads nowhere. `reads` are the files and folders that a build of `folder` names.
    """

    file: str
    resource: Resource
    source: SourceRef
    source_root: str
    folder: str
    reads: frozenset[str]
    # Set if this only stands for the unknown Kustomizations of a file that is not valid YAML.
    unreadable: UnreadableFile | None = None

    @property
    def emits_itself(self) -> bool:
        """Whether it is a Kustomization such as the one that `flux bootstrap` writes."""
        return self.file in self.reads and not self.unreadable


def is_kustomization(resource: Resource) -> bool:
    """Say whether an object is a Flux Kustomization, and not only a patch for one."""
    is_whole = isinstance(value_at(resource.data, ("spec", "sourceRef")), dict)
    return (resource.group, resource.kind) == (GROUP, "Kustomization") and is_whole


def folders_above(path: str) -> list[str]:
    """List the folders that hold a path, the nearest first.

    >>> folders_above("apps/web/ks.yaml")
    ['apps/web', 'apps', '.']
    """
    return list(map(str, PurePosixPath(path).parents))


def objects_in(workspace: Workspace, file: str) -> list[Resource]:
    """Return a file's objects. A search meets templates and other files that are not YAML."""
    try:
        return workspace.read(workspace.checkout.read(file))
    except ReloaderError:
        return []


def declared_in(workspace: Workspace, files: Iterable[str]) -> Iterator[Declared]:
    """Yield the Kustomizations of some files."""
    for file in files:
        try:
            resources = workspace.read(workspace.checkout.read(file))
        except ReloaderError as error:
            unreadable = UnreadableFile.inspect(workspace, file, error, is_kustomization)
            if unreadable.declared_apps_at_head or _DECLARATION.search(unreadable.text):
                yield from _guess_kustomizations(workspace, unreadable)
        else:
            yield from (_locate(workspace, file, r) for r in resources if is_kustomization(r))


def _guess_kustomizations(workspace: Workspace, unreadable: UnreadableFile) -> Iterator[Declared]:
    """Guess what an unreadable file builds, so that its children are not taken for roots."""
    paths = [] if unreadable.is_template else _PATH_FIELD.findall(unreadable.text)
    for path in paths or [""]:
        data = {"spec": {"path": path, "sourceRef": {}}}
        resource = Resource(f"{GROUP}/v1", "Kustomization", data, None)
        yield _locate(workspace, unreadable.path, resource)._replace(unreadable=unreadable)


def _locate(workspace: Workspace, file: str, resource: Resource) -> Declared:
    checkout, spec = workspace.checkout, resource.data["spec"]
    source = SourceRef("", "", "")
    # The build reports an invalid sourceRef.
    with suppress(FieldError):
        source = SourceRef.read(spec["sourceRef"], (), resource.namespace or BOOTSTRAP_NAME)
    path = posixpath.normpath(str(spec.get("path") or ".").lstrip("/") or ".")
    starts = folders_above(file)[::-1]
    if mapped := source.mapped(workspace):
        starts = [mapped[1]] if mapped[0] is workspace.checkout else []
    if path.startswith("..") or source.kind == "ExternalArtifact":
        starts = []
    start = next((start for start in starts if checkout.is_folder(f"{start}/{path}")), "")
    folder = posixpath.normpath(posixpath.join(start, path)) if start else ""
    # The top is a folder of every repository, so it is no sign that this one is meant.
    is_doubtful = path == "." and source.name != BOOTSTRAP_NAME and not mapped
    named = reads(checkout, folder) if folder and not is_doubtful else frozenset()
    return Declared(file, resource, source, start, folder, named)


def reads(checkout: Checkout, folder: str) -> frozenset[str]:
    """Return the files and folders that the build of a folder names, as far as they are sound."""
    if not checkout.is_folder(folder):
        return frozenset()
    parts = [folder]
    if not kustomization_in(checkout, folder):
        parts = [join(folder, name) for name in listed_by_flux(checkout, folder)]
    folders = filter(checkout.is_folder, parts)
    return frozenset(parts).union(*(list_inputs(checkout, part) for part in folders))


def roots_among(declared: Sequence[Declared]) -> tuple[list[Declared], list[Declared]]:
    """Return the Kustomizations that no other emits, as the roots and those that are switched off.

    One is switched off if it lies where a root keeps its apps: under a kustomization that is
    built and does not list it, or in a folder that holds a root's apps but not that root.
    """
    by_file: dict[str, list[Declared]] = {}
    for entry in declared:
        by_file.setdefault(entry.file, []).append(entry)
    emitted = {
        file for entry in declared for file in entry.reads & by_file.keys() if file != entry.file
    }
    # In a cycle each is emitted by another. The walk names the cycle.
    unemitted = [entry for entry in declared if entry.file not in emitted] or list(declared[:1])
    territory: dict[str, set[str]] = {}
    for root in unemitted:
        for folder in _territory(root, by_file):
            territory.setdefault(folder, set()).add(root.file)
    roots: list[Declared] = []
    switched_off: list[Declared] = []
    for entry in unemitted:
        owners = {file for above in folders_above(entry.file) for file in territory.get(above, ())}
        is_off = bool(owners - {entry.file}) and not entry.emits_itself
        (switched_off if is_off else roots).append(entry)
    return (roots, switched_off) if roots else (unemitted, [])


def _territory(root: Declared, by_file: dict[str, list[Declared]]) -> set[str]:
    folders: set[str] = set()
    seen, pending = {root.file}, [root]
    outside = set(folders_above(root.file))
    while pending:
        entry = pending.pop()
        if entry.emits_itself or entry.folder not in outside:
            folders |= entry.reads
        for file in (entry.reads & by_file.keys()) - seen:
            seen.add(file)
            pending += by_file[file]
            folders |= set(folders_above(file)) - outside
    return folders


def search(workspace: Workspace) -> list[str]:
    """List the files that may hold a Kustomization, and that Flux would be given."""
    files = workspace.checkout.find_files_containing(GROUP.encode())
    return given_to_flux(workspace.checkout, list_searched(workspace, files))


def given_to_flux(checkout: Checkout, files: Sequence[str]) -> list[str]:
    """Return those of `files` that no `.sourceignore` of the checkout leaves out."""
    is_ignored = sourceignore.read_rules(checkout, is_git=True)
    return [file for file in files if not is_ignored(file)]


def synced_folders(workspace: Workspace) -> set[str]:
    """Return the folders that a FluxInstance of Flux Operator applies."""
    files = list_searched(workspace, workspace.checkout.find_files_containing(b"FluxInstance"))
    found = (r for file in files for r in objects_in(workspace, file) if r.kind == "FluxInstance")
    paths = (value_at(instance.data, ("spec", "sync", "path")) for instance in found)
    return {posixpath.normpath(path.lstrip("/")) for path in paths if isinstance(path, str)}


def by_cluster(roots: Sequence[Declared], synced: set[str]) -> dict[str, list[Declared]]:
    """Group roots by their folder. One under another's folder, or a `synced` one, joins that."""
    folders = {_entry_folder(root) for root in roots} | synced
    clusters: dict[str, list[Declared]] = {}
    for root in roots:
        folder = _entry_folder(root)
        outer = [above for above in folders_above(folder) if above in folders and above != "."]
        clusters.setdefault(outer[-1] if outer else folder, []).append(root)
    return clusters


def _entry_folder(root: Declared) -> str:
    if root.emits_itself and is_within(root.file, root.folder):
        return root.folder
    return posixpath.dirname(root.file) or "."
