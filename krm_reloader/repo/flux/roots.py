"""Find the root Kustomizations of each cluster in a checkout, without building anything."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from krm_reloader.manifests.fields import FieldError
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.repo.apps.root_files import (
    UnreadableFile,
    list_searched,
    read_root_file,
    refuse_partial_apps,
)
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import is_within
from krm_reloader.repo.flux import sourceignore
from krm_reloader.repo.flux.artifacts import BOOTSTRAP_NAME, SourceRef
from krm_reloader.repo.flux.folders import list_build_inputs
from krm_reloader.repo.flux.resource_sets import OPERATOR_GROUP, is_resource_set
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.nodes import value_at

GROUP = "kustomize.toolkit.fluxcd.io"

_DECLARATION = regex(rf"apiVersion\W*{re.escape(GROUP)}/|kind: ResourceSet\b")
_PATH_FIELD = regex(r"""\bpath: *["']?([-./\w]+)""")
_SWITCHED_OFF = (
    "no parent app applies this app, so it is treated as disabled; if you do deploy it, pass its "
    "file as an ENTRY argument"
)


class Declared(NamedTuple):
    """A Kustomization or a ResourceSet as its file has it.

    Its path leads from the folder `top` of the checkout to `folder`. Both are empty if the path
    leads nowhere. `inputs` are the files and folders that a build of `folder` names.
    """

    file: str
    resource: Resource
    flux_source: SourceRef
    top: str
    folder: str
    inputs: frozenset[str]
    # Set if this only stands for the unknown Kustomizations of a file that is not valid YAML.
    unreadable: UnreadableFile | None = None

    @property
    def emits_itself(self) -> bool:
        """Whether it applies its own file, as the Kustomization of `flux bootstrap` does."""
        return self.file in self.inputs and not self.unreadable


class ClusterRoots(NamedTuple):
    """The roots of one cluster. Its `name` is the ENTRY, or else `folder`."""

    name: str
    folder: str
    roots: list[Declared]
    unreadable: list[UnreadableFile]
    # The paths that any Kustomization builds.
    built_paths: set[str]


def is_kustomization(resource: Resource) -> bool:
    """Say whether an object is a Flux Kustomization, and not only a patch for one."""
    is_whole = isinstance(value_at(resource.data, ("spec", "sourceRef")), dict)
    return (resource.group, resource.kind) == (GROUP, "Kustomization") and is_whole


def declares_app(resource: Resource) -> bool:
    """Say whether an object is a Kustomization or a ResourceSet."""
    return is_kustomization(resource) or is_resource_set(resource)


def search_checkout(workspace: Workspace) -> list[ClusterRoots]:
    """Find the roots, and group them by folder. A folder inside another's joins that cluster."""
    files = drop_ignored(workspace, _list_candidates(workspace))
    declared = list(_read_declarations(workspace, files))
    roots, switched_off = _select_roots(declared)
    workspace.results += [k.resource.info(_SWITCHED_OFF) for k in switched_off if not k.unreadable]
    folders = {_name_folder(root) for root in roots} | _list_synced_folders(workspace)
    clusters: dict[str, list[Declared]] = {}
    for root in roots:
        folder = _name_folder(root)
        outer = [above for above in _list_parents(folder) if above in folders and above != "."]
        clusters.setdefault(outer[-1] if outer else folder, []).append(root)
    return [_gather(folder, folder, found, declared) for folder, found in clusters.items()]


def read_entry(workspace: Workspace, entry: str) -> ClusterRoots:
    """Find the roots in a file or a folder that the user named."""
    checkout = workspace.checkout
    if checkout.is_file(entry):
        try:
            workspace.read(checkout.read(entry))
        except ReloaderError as error:
            unreadable = UnreadableFile.inspect(workspace, entry, error, declares_app)
            return ClusterRoots(entry, entry, [], [unreadable], set())
        declared = list(_read_declarations(workspace, [entry]))
        return _gather(entry, posixpath.dirname(entry) or ".", declared, declared)
    named = {*checkout.list_under(entry), *list_build_inputs(checkout, entry)}
    files = filter(named.__contains__, _list_candidates(workspace))
    declared = list(_read_declarations(workspace, list_searched(workspace, files)))
    return _gather(entry, entry, _select_roots(declared)[0], declared)


def read_objects(workspace: Workspace, file: str) -> list[Resource]:
    """Return a file's objects, or none if the file is a template or is otherwise not YAML."""
    try:
        return workspace.read(workspace.checkout.read(file))
    except ReloaderError:
        return []


def drop_ignored(workspace: Workspace, files: Iterable[str]) -> list[str]:
    """Return the files that neither a `.sourceignore` nor the setting `exclude` leaves out."""
    artifact = sourceignore.hide_ignored(workspace.checkout, is_git=True)
    return list(filter(artifact.has, list_searched(workspace, files)))


def _list_candidates(workspace: Workspace) -> list[str]:
    search = workspace.checkout.find_files_containing
    return sorted({*search(GROUP.encode()), *search(OPERATOR_GROUP.encode())})


def _gather(name: str, folder: str, roots: list[Declared], every: list[Declared]) -> ClusterRoots:
    valid = [root for root in roots if not root.unreadable]
    folders = {posixpath.dirname(root.file) for root in valid}
    files = {root.file: root.unreadable for root in roots if root.unreadable}.values()
    # Templates of Kustomizations are common in charts, so a template counts only beside a root.
    unreadable = [f for f in files if not f.is_template or posixpath.dirname(f.path) in folders]
    return ClusterRoots(name, folder, valid, unreadable, {p for k in every for p in k.inputs})


def _read_declarations(workspace: Workspace, files: Iterable[str]) -> Iterator[Declared]:
    for file in files:
        try:
            resources = read_root_file(workspace, workspace.checkout.read(file))
            named = (r for r in resources if (r.group, r.kind) == (GROUP, "Kustomization"))
            partial = [resource for resource in named if not is_kustomization(resource)]
            refuse_partial_apps(workspace, file, partial, is_kustomization)
        except ReloaderError as error:
            unreadable = UnreadableFile.inspect(workspace, file, error, declares_app)
            if unreadable.declared_apps_at_head or _DECLARATION.search(unreadable.text):
                yield from _guess_kustomizations(workspace, unreadable)
        else:
            yield from (_locate(workspace, file, r) for r in resources if is_kustomization(r))
            for resource_set in filter(is_resource_set, resources):
                yield Declared(file, resource_set, SourceRef("", "", ""), "", "", frozenset())


def _guess_kustomizations(workspace: Workspace, unreadable: UnreadableFile) -> Iterator[Declared]:
    """Guess what an unreadable file builds, so that its children are not taken for roots."""
    paths = [] if unreadable.is_template else _PATH_FIELD.findall(unreadable.text)
    for path in paths or [""]:
        data = {"spec": {"path": path, "sourceRef": {}}}
        resource = Resource(f"{GROUP}/v1", "Kustomization", data, None)
        yield _locate(workspace, unreadable.path, resource)._replace(unreadable=unreadable)


def _locate(workspace: Workspace, file: str, resource: Resource) -> Declared:
    checkout, spec = workspace.checkout, resource.data["spec"]
    flux_source = SourceRef("", "", "")
    # The build reports an invalid sourceRef.
    with suppress(FieldError):
        flux_source = SourceRef.read(spec["sourceRef"], (), resource.namespace or BOOTSTRAP_NAME)
    path = posixpath.normpath(str(spec.get("path") or ".").lstrip("/") or ".")
    tops = _list_parents(file)[::-1]
    if mapped := workspace.urls.find_mapped(flux_source.make_address()):
        tops = [mapped.folder] if mapped.checkout is checkout else []
    if path.startswith("..") or flux_source.kind == "ExternalArtifact":
        tops = []
    folders = ((top, posixpath.normpath(f"{top}/{path}")) for top in tops)
    top, folder = next((pair for pair in folders if checkout.is_folder(pair[1])), ("", ""))
    # Every repository has the path ".", so that path is no sign that this repository is meant.
    is_doubtful = path == "." and flux_source.name != BOOTSTRAP_NAME and not mapped
    inputs = list_build_inputs(checkout, folder) if folder and not is_doubtful else frozenset()
    return Declared(file, resource, flux_source, top, folder, inputs)


def _select_roots(declared: Sequence[Declared]) -> tuple[list[Declared], list[Declared]]:
    """Split the Kustomizations that no other emits into roots, and those that are switched off.

    A Kustomization is switched off if it lies where a root keeps its apps: under a kustomization
    that is built and does not list it, or in a folder that holds a root's apps but not that root.
    """
    by_file: dict[str, list[Declared]] = {}
    for found in declared:
        by_file.setdefault(found.file, []).append(found)
    emitted = {file for k in declared for file in k.inputs & by_file.keys() if file != k.file}
    unemitted = [found for found in declared if found.file not in emitted]
    reached = {k.file for root in unemitted for k in _list_descendants(root, by_file)}
    # The rest descend from a cycle, such as two Kustomizations that both build the roots' folder.
    for found in sorted(declared, key=_rank_in_cycle):
        if found.file not in reached and found.inputs & by_file.keys():
            unemitted.append(found)
            reached |= {k.file for k in _list_descendants(found, by_file)}
    owners: dict[str, set[str]] = {}
    for root in unemitted:
        for folder in _list_app_folders(root, by_file):
            owners.setdefault(folder, set()).add(root.file)
    roots: list[Declared] = []
    switched_off: list[Declared] = []
    for found in unemitted:
        files = {file for above in _list_parents(found.file) for file in owners.get(above, ())}
        is_off = bool(files - {found.file}) and not found.emits_itself
        (switched_off if is_off else roots).append(found)
    return (roots, switched_off) if roots else (unemitted, [])


def _rank_in_cycle(found: Declared) -> tuple[bool, bool]:
    return not found.emits_itself, found.resource.name != BOOTSTRAP_NAME


def _list_descendants(root: Declared, by_file: dict[str, list[Declared]]) -> list[Declared]:
    """List a Kustomization, and every Kustomization in another file that it leads to."""
    found, seen = [root], {root.file}
    for parent in found:
        for file in (parent.inputs & by_file.keys()) - seen:
            seen.add(file)
            found += by_file[file]
    return found


def _list_app_folders(root: Declared, by_file: dict[str, list[Declared]]) -> set[str]:
    folders: set[str] = set()
    outside = set(_list_parents(root.file))
    for found in _list_descendants(root, by_file):
        if found.emits_itself or found.folder not in outside:
            folders |= found.inputs
        folders |= set(_list_parents(found.file)) - outside
    return folders


def _list_synced_folders(workspace: Workspace) -> set[str]:
    """Return the folders that a FluxInstance of Flux Operator applies."""
    files = list_searched(workspace, workspace.checkout.find_files_containing(b"FluxInstance"))
    found = (r for file in files for r in read_objects(workspace, file) if r.kind == "FluxInstance")
    paths = (value_at(instance.data, ("spec", "sync", "path")) for instance in found)
    return {posixpath.normpath(path.lstrip("/")) for path in paths if isinstance(path, str)}


def _name_folder(root: Declared) -> str:
    if root.emits_itself and is_within(root.file, root.folder):
        return root.folder
    return posixpath.dirname(root.file) or "."


def _list_parents(path: str) -> list[str]:
    """List the folders that hold a path, the nearest first."""
    steps = [] if path == "." else path.split("/")
    return ["/".join(steps[:count]) or "." for count in reversed(range(len(steps)))]
