"""Flux's Kustomizations as the apps of a repository."""

import posixpath
from collections.abc import Iterator, Sequence

from krm_reloader.kinds.producers import CONFIG_MAP, SECRET
from krm_reloader.manifests import fields
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.repo.apps.model import Build, Lookup, RepoApp, VariableUse
from krm_reloader.repo.apps.root_files import UnreadableFile, list_searched
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import join
from krm_reloader.repo.flux import entries
from krm_reloader.repo.flux.apply_rules import read_apply_rules
from krm_reloader.repo.flux.artifacts import (
    BOOTSTRAP_NAME,
    GENERATOR_GROUP,
    SOURCE_GROUP,
    Artifacts,
    SourceRef,
)
from krm_reloader.repo.flux.building import FluxBuild
from krm_reloader.repo.flux.entries import GROUP, Declared, is_kustomization
from krm_reloader.repo.flux.folders import kustomization_in, listed_by_flux
from krm_reloader.repo.locations.location import KnownLocations
from krm_reloader.repo.locations.own_file import InOwnFile
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.nodes import value_at

_ENTRY = "entry"
# A name that no source in a cluster can have.
_CHECKOUT = SourceRef("GitRepository", BOOTSTRAP_NAME, "the checkout")


class Flux:
    """Each entry is a cluster.

    Unless a Kustomization in Git applies the entry's folder, an app named `entry` stands for
    whatever does. It emits the roots, and the objects that lie beside them.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._artifacts = Artifacts(workspace)
        self._loose: dict[str, Build] = {}

    def find_roots(self, paths: Sequence[str]) -> list[RepoApp]:
        """Return the first apps of each entry, or of each cluster that a search finds."""
        workspace = self._workspace
        if paths:
            return [app for path in paths for app in self._given(path)]
        declared = list(entries.declared_in(workspace, entries.search(workspace)))
        roots, switched_off = entries.roots_among(declared)
        message = (
            "no app emits it, so it is taken as switched off; name it as an ENTRY if it is not"
        )
        workspace.results += [e.resource.info(message) for e in switched_off if not e.unreadable]
        clusters = entries.by_cluster(roots, entries.synced_folders(workspace)).items()
        return [app for folder, found in clusters for app in self._entry(folder, found, declared)]

    def find_children(self, parent: RepoApp, resource: Resource) -> list[RepoApp] | None:
        """Return the app of a Kustomization."""
        if (resource.group, resource.kind) != (GROUP, "Kustomization"):
            return None
        default = parent.namespace if parent.controller is not self else ""
        return [self._app(resource, parent.cluster, default or BOOTSTRAP_NAME)]

    def build(self, app: RepoApp, lookup: Lookup) -> Build:
        """Build an app from its source's artifact."""
        if app.is_bootstrap and app.cluster in self._loose:
            return self._loose[app.cluster]
        with app.declaration.checked():
            return self._prepare_build(app, lookup).run(lookup)

    def list_inputs(self, app: RepoApp, lookup: Lookup) -> frozenset[str]:
        """Return the files that the app's folder and components name."""
        with app.declaration.checked():
            return self._prepare_build(app, lookup).list_inputs()

    def read_apply_rules(self, app: RepoApp) -> ApplyRules:
        """Return how kustomize-controller applies an app."""
        return read_apply_rules(app)

    def _prepare_build(self, app: RepoApp, lookup: Lookup) -> FluxBuild:
        reference = fields.mapping(app.declaration.data["spec"], "sourceRef", ("spec",))
        source = SourceRef.read(reference, ("spec", "sourceRef"), app.own_namespace)
        return FluxBuild(app, self._artifacts.of(source, app.cluster, lookup), self._workspace)

    def _app(self, resource: Resource, cluster: str, default_namespace: str) -> RepoApp:
        try:
            return self._read_app(resource, cluster, resource.namespace or default_namespace)
        except ReloaderError as error:
            name = f"{resource.namespace or default_namespace}/{resource.name}"
            return RepoApp(self, resource, name, cluster, "default", error=error)

    def _read_app(self, resource: Resource, cluster: str, namespace: str) -> RepoApp:
        if not is_kustomization(resource):
            raise resource.error("field-invalid", "is missing; add it", ("spec", "sourceRef"))
        spec = resource.data["spec"]
        with resource.checked():
            depends_on = tuple(
                f"{fields.text(other, 'namespace', at) or namespace}/"
                + fields.text(other, "name", at)
                for at, other in fields.mappings(spec, "dependsOn", ("spec",))
            )
            kube_config = fields.mapping(spec, "kubeConfig", ("spec",))
        name = f"{namespace}/{resource.name}"
        app = RepoApp(self, resource, name, cluster, "default", depends_on=depends_on)
        # With a kubeConfig its objects go to another cluster, whose sources are not this one's.
        remote = next((value_at(ref, ("name",)) for ref in kube_config.values()), None)
        return app._replace(destination=f"{cluster} via {namespace}/{remote}") if remote else app

    def _given(self, path: str) -> list[RepoApp]:
        workspace = self._workspace
        if workspace.checkout.is_file(path):
            try:
                workspace.read(workspace.checkout.read(path))
            except ReloaderError as error:
                unreadable = UnreadableFile.inspect(workspace, path, error, is_kustomization)
                return [unreadable.make_app(self, path, is_among_roots=True)]
            declared = list(entries.declared_in(workspace, [path]))
            return self._entry(path, declared, declared) if declared else []
        named = {*workspace.checkout.list_under(path), *entries.reads(workspace.checkout, path)}
        files = [
            file
            for file in workspace.checkout.find_files_containing(GROUP.encode())
            if file in named
        ]
        declared = list(entries.declared_in(workspace, list_searched(workspace, files)))
        roots, _ = entries.roots_among(declared)
        return self._entry(path, roots, declared, is_named=True)

    def _entry(
        self, path: str, roots: list[Declared], declared: list[Declared], *, is_named: bool = False
    ) -> list[RepoApp]:
        """Return the apps with which the cluster of one entry starts."""
        valid = [root for root in roots if not root.unreadable]
        folders = {posixpath.dirname(root.file) for root in valid}
        unreadable = {root.file: root.unreadable for root in roots if root.unreadable}
        return (self._start(path, valid, declared) if valid else []) + [
            file.make_app(self, path, is_among_roots=is_named or bool(valid))
            for file in unreadable.values()
            if not file.is_template or posixpath.dirname(file.path) in folders
        ]

    def _start(self, path: str, roots: list[Declared], declared: list[Declared]) -> list[RepoApp]:
        folder = (
            path if self._workspace.checkout.is_folder(path) else posixpath.dirname(path) or "."
        )
        taken = {read for entry in declared for read in entry.reads}
        beside = list(self._beside(path, folder, taken))
        self._artifacts.own[path] = self._own_sources(roots, beside)
        if all(entry.emits_itself for entry in roots):
            return [
                self._app(r.resource, path, BOOTSTRAP_NAME)._replace(file=r.file) for r in roots
            ]
        spec = {"path": folder, "sourceRef": _CHECKOUT._asdict()}
        data = {"metadata": {"name": _ENTRY}, "spec": spec}
        declaration = Resource(f"{GROUP}/v1", "Kustomization", data, None)
        app = RepoApp(self, declaration, _ENTRY, path, "default", roots[0].file, is_bootstrap=True)
        if path != folder or folder in taken or not self._is_built(folder, roots):
            resources = [entry.resource for entry in roots] + beside
            self._loose[path] = Build(
                resources=resources,
                locator=KnownLocations({r: InOwnFile(_file(r), r) for r in resources}),
                inputs=frozenset(map(_file, resources)),
                variables=VariableUse(unfilled=()),
            )
        return [app]

    def _is_built(self, folder: str, roots: list[Declared]) -> bool:
        """Say whether a kustomization in an entry's folder lists the roots, and may patch them."""
        checkout = self._workspace.checkout
        if kustomization_in(checkout, folder):
            parts = [folder]
        else:
            parts = [join(folder, name) for name in listed_by_flux(checkout, folder)]
        listed = (entries.reads(checkout, part) for part in parts)
        return any(entry.file in files for files in listed for entry in roots)

    def _beside(self, path: str, folder: str, taken: set[str]) -> Iterator[Resource]:
        """Yield the objects in an entry's folder that no app builds, other than Kustomizations.

        Beside a file, or at the top of the checkout, only what a build may need is taken.
        """
        checkout = self._workspace.checkout
        if kustomization_in(checkout, folder):
            return
        is_narrow = path != folder or folder == "."
        listed = listed_by_flux(checkout, folder)
        files = [join(folder, name) for name in listed]
        files = list_searched(self._workspace, (file for file in files if file not in taken))
        for file in entries.given_to_flux(checkout, files):
            if "/." in f"/{file}" or (folder == "." and "/" in file):
                continue
            for resource in entries.objects_in(self._workspace, file):
                is_needed = resource.group in (SOURCE_GROUP, GENERATOR_GROUP) or (
                    (resource.group, resource.kind) in (CONFIG_MAP, SECRET)
                )
                if resource.namespace and resource.group != GROUP and (is_needed or not is_narrow):
                    yield resource

    def _own_sources(self, roots: list[Declared], beside: list[Resource]) -> dict[SourceRef, str]:
        """Return those of the roots' sources that are this checkout, each with its folder."""
        urls = {
            SourceRef(r.kind, r.namespace, r.name): str(value_at(r.data, ("spec", "url")))
            for r in beside
            if r.group == SOURCE_GROUP
        }
        direct = [entry for entry in roots if entry.source.kind != "ExternalArtifact"]
        plausible = [entry for entry in direct if entry.folder]
        sure = [
            entry
            for entry in direct
            if entry.source.name == BOOTSTRAP_NAME
            or self._workspace.is_remote(urls.get(entry.source, ""))
            or (entry.folder and entry.source not in urls)
        ]
        chosen = sure or plausible or (direct[:1] if len(direct) == len(roots) else [])
        # Where roots disagree on a source's folder, one whose path exists decides.
        ordered = sorted(chosen, key=lambda entry: (bool(entry.folder), -len(entry.source_root)))
        return {_CHECKOUT: "."} | {entry.source: entry.source_root or "." for entry in ordered}


def _file(resource: Resource) -> str:
    return resource.place.file if resource.place else ""
