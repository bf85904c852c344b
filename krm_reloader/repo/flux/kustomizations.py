"""Flux's Kustomizations as the apps of a repository."""

from collections.abc import Sequence
from contextlib import suppress

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.repo.apps.model import Build, Lookup, RepoApp, VariableUse, name_remote_cluster
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.flux.apply_rules import read_apply_rules
from krm_reloader.repo.flux.artifacts import BOOTSTRAP_NAME, Artifacts, SourceRef
from krm_reloader.repo.flux.bootstrap import (
    Bootstrap,
    find_self_applying_root,
    holds_workloads,
    plan_bootstrap,
)
from krm_reloader.repo.flux.building import FluxBuild
from krm_reloader.repo.flux.roots import (
    GROUP,
    ClusterRoots,
    is_kustomization,
    read_entry,
    search_checkout,
)
from krm_reloader.results import ReloaderError


class Flux:
    """kustomize-controller as a `Controller`.

    Unless a Kustomization in Git applies a cluster's roots, a bootstrap app named `entry` does.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.artifacts = Artifacts(workspace)
        self._plain_files: dict[str, Build | None] = {}

    def find_roots(self, entries: Sequence[str]) -> list[RepoApp]:
        """Return the first apps of each ENTRY, or of each cluster that a search finds."""
        workspace, apps = self._workspace, list[RepoApp]()
        for cluster in [read_entry(workspace, entry) for entry in entries] or search_checkout(
            workspace
        ):
            unreadable = {file.path: file for file in cluster.unreadable}
            if cluster.roots or (
                entries and not unreadable and holds_workloads(workspace, cluster.name)
            ):
                bootstrap = plan_bootstrap(workspace, cluster)
                unreadable |= {file.path: file for file in bootstrap.unreadable}
                apps += self._start_cluster(cluster, bootstrap)
            apps += [
                file.make_app(self, cluster.name, is_among_roots=bool(entries or cluster.roots))
                for file in unreadable.values()
            ]
        return apps

    def find_children(self, parent: RepoApp, resource: Resource) -> list[RepoApp] | None:
        """Return the app of a Kustomization."""
        if (resource.group, resource.kind) != (GROUP, "Kustomization"):
            return None
        default = parent.namespace if parent.controller is not self else ""
        return [self._make_app(resource, parent.cluster, default or BOOTSTRAP_NAME)]

    def build(self, app: RepoApp, lookup: Lookup) -> Build:
        """Build an app from the artifact of its Flux source."""
        with app.declaration.checked():
            is_made_up = app.is_bootstrap or app.is_plain_entry
            plain_files = self._plain_files[app.cluster] if is_made_up else None
            built = plain_files or self._prepare_build(app, lookup).run(lookup)
            if app.is_plain_entry:
                # Whatever applies the ENTRY may fill in variables that this run knows nothing of.
                return built._replace(variables=VariableUse(), provenance={})
            if app.is_bootstrap:
                return built
            dependencies = _read_dependencies(app.declaration, app.own_namespace)
            by_expression = frozenset(
                name for name, item in dependencies.items() if item.get("readyExpr")
            )
            feed = (
                _read_flux_source(app).read_feed(lookup)._replace(ready_expressions=by_expression)
            )
        return built._replace(feed=feed)

    def list_inputs(self, app: RepoApp, lookup: Lookup) -> frozenset[str]:
        """Return the files that the app's folder and components name."""
        with app.declaration.checked():
            return self._prepare_build(app, lookup).list_inputs()

    def read_apply_rules(self, app: RepoApp) -> ApplyRules:
        """Return how kustomize-controller applies an app."""
        return ApplyRules() if app.is_plain_entry else read_apply_rules(app)

    def _prepare_build(self, app: RepoApp, lookup: Lookup) -> FluxBuild:
        artifact = self.artifacts.make(_read_flux_source(app), app.cluster, lookup)
        return FluxBuild(app, artifact, self._workspace)

    def _make_app(self, resource: Resource, cluster: str, default_namespace: str) -> RepoApp:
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
            depends_on = tuple(_read_dependencies(resource, namespace))
            kube_config = fields.mapping(spec, "kubeConfig", ("spec",))
        name = f"{namespace}/{resource.name}"
        app = RepoApp(self, resource, name, cluster, "default", depends_on=depends_on)
        # With a kubeConfig the objects go to another cluster, which has its own sources.
        return app._replace(destination=name_remote_cluster(cluster, namespace, kube_config))

    def _start_cluster(self, cluster: ClusterRoots, bootstrap: Bootstrap) -> list[RepoApp]:
        name, roots = cluster.name, cluster.roots
        self.artifacts.own[name] = bootstrap.own_sources
        self._plain_files[name] = bootstrap.plain_files
        if roots and all(root.emits_itself for root in roots):
            return [
                self._make_app(root.resource, name, BOOTSTRAP_NAME)._replace(file=root.file)
                for root in roots
            ]
        file = roots[0].file if roots else name
        app = RepoApp(self, bootstrap.declaration, "entry", name, "default", file)
        app = app._replace(is_bootstrap=bool(roots), is_plain_entry=not roots)
        if roots and not bootstrap.plain_files:
            # If this build fails, the walk builds the app again and reports why.
            with suppress(ReloaderError):
                emitted = self.build(app, lambda *_: ()).resources
                if root := find_self_applying_root(emitted, cluster.folder, bootstrap.own_sources):
                    return [self._make_app(root, name, BOOTSTRAP_NAME)._replace(file=file)]
        return [app]


def _read_flux_source(app: RepoApp) -> SourceRef:
    reference = fields.mapping(app.declaration.data["spec"], "sourceRef", ("spec",))
    return SourceRef.read(reference, ("spec", "sourceRef"), app.own_namespace)


def _read_dependencies(kustomization: Resource, namespace: str) -> dict[str, Data]:
    """Return each item of `dependsOn`, by the name of its app."""
    return {
        f"{fields.text(item, 'namespace', at) or namespace}/{fields.text(item, 'name', at)}": item
        for at, item in fields.mappings(kustomization.data["spec"], "dependsOn", ("spec",))
    }
