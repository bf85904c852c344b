"""How a cluster starts: its roots, the objects beside them, and which Flux sources are ours."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from krm_reloader.kinds.built_in import BUILT_IN
from krm_reloader.kinds.producers import CONFIG_MAP, SECRET
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import FieldError
from krm_reloader.manifests.files import SUFFIXES
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.model import Build, VariableUse
from krm_reloader.repo.apps.root_files import UnreadableFile
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import Checkout, join
from krm_reloader.repo.flux.artifact_generators import join_inside
from krm_reloader.repo.flux.artifacts import (
    BOOTSTRAP_NAME,
    GENERATOR_GROUP,
    SOURCE_GROUP,
    SourceRef,
)
from krm_reloader.repo.flux.envsubst import SubstitutionError, substitute
from krm_reloader.repo.flux.folders import find_kustomization, list_build_inputs, list_resources
from krm_reloader.repo.flux.resource_sets import OPERATOR_GROUP, PROVIDER
from krm_reloader.repo.flux.roots import (
    GROUP,
    ClusterRoots,
    Declared,
    declares_app,
    drop_ignored,
    is_kustomization,
    read_objects,
)
from krm_reloader.repo.locations.location import KnownLocations
from krm_reloader.repo.locations.own_file import InOwnFile
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.nodes import value_at, with_value

# The Flux source of the bootstrap app. No object in a cluster can have this name.
_CHECKOUT = SourceRef("GitRepository", BOOTSTRAP_NAME, "the checkout")
_NEEDED_GROUPS = (SOURCE_GROUP, GENERATOR_GROUP)
_NEEDED = (CONFIG_MAP, SECRET, (OPERATOR_GROUP, PROVIDER))


class Bootstrap(NamedTuple):
    """Stands for the person or the script that applies a cluster's roots."""

    # A made-up Kustomization for the roots' folder.
    declaration: Resource
    # Set if the roots are plain files, which are applied without a build of their folder.
    plain_files: Build | None
    # The Flux sources that are this checkout, each with the folder that is its top.
    own_sources: dict[SourceRef, str]
    # The files beside the roots that had objects at HEAD, and are no longer valid YAML.
    unreadable: list[UnreadableFile]


def plan_bootstrap(workspace: Workspace, cluster: ClusterRoots) -> Bootstrap:
    """Work out what is applied along with a cluster's roots."""
    folder, roots = cluster.folder, cluster.roots
    beside, unreadable = _read_beside(workspace, cluster)
    spec = {"path": folder, "sourceRef": _CHECKOUT._asdict()}
    data = {"metadata": {"name": "entry"}, "spec": spec}
    plain_files = None
    is_own_folder = cluster.name == folder and folder not in cluster.built_paths
    if not (is_own_folder and (not roots or _are_listed(workspace.checkout, folder, roots))):
        resources = [root.resource for root in roots] + beside
        resources = resources if roots else read_objects(workspace, cluster.name)
        files = {resource: resource.place.file if resource.place else "" for resource in resources}
        plain_files = Build(
            resources=resources,
            locator=KnownLocations({r: InOwnFile(file, r) for r, file in files.items()}),
            inputs=frozenset(files.values()),
            variables=VariableUse(unfilled=()),
        )
    declaration = Resource(f"{GROUP}/v1", "Kustomization", data, None)
    return Bootstrap(
        declaration, plain_files, _guess_own_sources(workspace, roots, beside), unreadable
    )


def holds_workloads(workspace: Workspace, entry: str) -> bool:
    """Say whether an ENTRY is a kustomization, or a file or a folder with a workload in it."""
    checkout = workspace.checkout
    kinds = {*BUILT_IN, *((row.group, row.kind) for row in workspace.settings.kinds)}
    files = [entry] if checkout.is_file(entry) else list_build_inputs(checkout, entry)
    found = (r for file in files if file.endswith(SUFFIXES) for r in read_objects(workspace, file))
    return bool(find_kustomization(checkout, entry)) or any(
        (r.group, r.kind) in kinds for r in found
    )


def find_self_applying_root(
    emitted: Sequence[Resource], folder: str, own_sources: dict[SourceRef, str]
) -> Resource | None:
    """Return the Kustomization that a folder's build emits for that same folder.

    The path in the result has the Kustomization's own variables filled in.
    """
    for resource in sorted(
        filter(is_kustomization, emitted), key=lambda r: r.name != BOOTSTRAP_NAME
    ):
        spec = resource.data["spec"]
        with suppress(FieldError, SubstitutionError):
            flux_source = SourceRef.read(
                spec["sourceRef"], (), resource.namespace or BOOTSTRAP_NAME
            )
            values = fields.mapping(fields.mapping(spec, "postBuild", ()), "substitute", ())
            path = substitute(fields.text(spec, "path", ()), partial(fields.text, values, at=()))
            top = own_sources.get(flux_source)
            if top and join_inside(top, path) == folder and not spec.get("kubeConfig"):
                return resource.with_data(with_value(resource.data, ("spec", "path"), path))
    return None


def _are_listed(checkout: Checkout, folder: str, roots: list[Declared]) -> bool:
    """Say whether a kustomization in the folder lists the roots, and so may patch them."""
    parts = [folder]
    if not find_kustomization(checkout, folder):
        parts = [join(folder, name) for name in list_resources(checkout, folder)]
    listed = (list_build_inputs(checkout, part) for part in parts)
    return any(root.file in files for files in listed for root in roots)


def _read_beside(
    workspace: Workspace, cluster: ClusterRoots
) -> tuple[list[Resource], list[UnreadableFile]]:
    """Return the objects in the roots' folder that no app builds, other than the roots.

    If the ENTRY is a file, or the folder is the top of the checkout, the folder may hold anything.
    Then only the kinds that a build may need count.
    """
    checkout, folder = workspace.checkout, cluster.folder

    def counts(resource: Resource) -> bool:
        is_needed = resource.group in _NEEDED_GROUPS or (resource.group, resource.kind) in _NEEDED
        is_app = resource.group == GROUP or declares_app(resource)
        return (
            bool(resource.namespace) and not is_app and (is_needed or cluster.name == folder != ".")
        )

    resources: list[Resource] = []
    unreadable: list[UnreadableFile] = []
    names = () if find_kustomization(checkout, folder) else list_resources(checkout, folder)
    files = (join(folder, name) for name in names if folder != "." or name.count("/") == 1)
    for file in drop_ignored(workspace, (f for f in files if f not in cluster.built_paths)):
        if "/." not in f"/{file}" and checkout.is_file(file):
            try:
                resources += filter(counts, workspace.read(checkout.read(file)))
            except ReloaderError as error:
                unreadable.append(UnreadableFile.inspect(workspace, file, error, counts))
    return resources, [file for file in unreadable if file.declared_apps_at_head]


def _guess_own_sources(
    workspace: Workspace, roots: list[Declared], beside: list[Resource]
) -> dict[SourceRef, str]:
    urls = {
        SourceRef(r.kind, r.namespace, r.name): str(value_at(r.data, ("spec", "url")))
        for r in beside
        if r.group == SOURCE_GROUP
    }
    direct = [root for root in roots if root.flux_source.kind not in ("", "ExternalArtifact")]
    plausible = [root for root in direct if root.folder]
    sure = [
        root
        for root in direct
        if root.flux_source.name == BOOTSTRAP_NAME
        or workspace.urls.is_remote(urls.get(root.flux_source, ""))
        or (root.folder and root.flux_source not in urls)
    ]
    chosen = sure or plausible or (direct[:1] if len(direct) == len(roots) else [])
    # If roots disagree on the top of a Flux source, a root whose path exists decides.
    ordered = sorted(chosen, key=lambda root: (bool(root.folder), -len(root.top)))
    return {_CHECKOUT: "."} | {root.flux_source: root.top or "." for root in ordered}
