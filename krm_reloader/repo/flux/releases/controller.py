"""HelmReleases as the apps of a repository. The parent of each is the app that applies it."""

from collections.abc import Sequence
from typing import NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.repo.apps.model import Build, Gap, Lookup, RepoApp, name_remote_cluster
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.flux.artifacts import Artifacts
from krm_reloader.results import ReloaderError, first_fault
from krm_reloader.yamltext.nodes import value_at

CHART = "krm-reloader.dev/chart"
CHART_UNAVAILABLE = "chart-unavailable"

_KIND = ("helm.toolkit.fluxcd.io", "HelmRelease")
_FIRST_EDITION = 3


class HelmReleases(NamedTuple):
    """helm-controller as a `Controller`. Before edition 3, a release is at most a preview."""

    workspace: Workspace
    artifacts: Artifacts

    def find_roots(self, entries: Sequence[str]) -> list[RepoApp]:
        """Return no app: a release always has a parent."""
        return []

    def find_children(self, parent: RepoApp, resource: Resource) -> list[RepoApp] | None:
        """Return the app of a HelmRelease, unless edition 2's rule is to stamp the release."""
        if (resource.group, resource.kind) != _KIND or resource.is_local or resource.is_encrypted:
            return None
        spec, is_preview = resource.data.get("spec"), self._is_preview
        has_chart = value_at(spec, ("chart",)) or value_at(spec, ("chartRef",))
        if not has_chart or (is_preview and not self.workspace.previews(resource)):
            return None
        namespace = resource.namespace or parent.namespace or "default"
        name = f"{namespace}/{resource.name} (release)"
        app = RepoApp(self, resource, name, parent.cluster, namespace, is_release=True)
        app = app._replace(is_preview=is_preview)
        try:
            return self._read_app(app)
        except ReloaderError as error:
            return None if is_preview else [app._replace(error=error)]

    def build(self, app: RepoApp, lookup: Lookup) -> Build:
        """Render a release. If that fails, the release is unseen.

        A chart may fail here and not in the cluster, where `lookup` and more APIs are at hand.
        """
        from krm_reloader.repo.flux.releases.chart import find_chart
        from krm_reloader.repo.flux.releases.rendering import render_release

        try:
            chart = find_chart(app, lookup, self.artifacts, self.workspace)
            return render_release(app, chart, lookup, self.workspace)
        except ReloaderError as error:
            if error.results[0].code == "program-missing" and not app.is_preview:
                raise
            words = " ".join(result.message for result in error.results[1:])
            reason = " ".join(f"{first_fault(error)} {words}".partition("Use --debug")[0].split())
            return Build(gap=Gap(reason, code=CHART_UNAVAILABLE))

    def list_inputs(self, app: RepoApp, lookup: Lookup) -> frozenset[str]:
        """Return no path: a release builds no kustomization."""
        return frozenset()

    def read_apply_rules(self, app: RepoApp) -> ApplyRules:
        """Return how helm-controller upgrades a release.

        By default an upgrade applies as the install did, which Git does not show. Assume a
        client-side apply, which refuses less.
        """
        method = value_at(app.declaration.data, ("spec", "upgrade", "serverSideApply"))
        rules = ApplyRules("Helm", server_side=method == "enabled").for_object(app.declaration)
        return rules._replace(never_cascades="its HelmRelease is suspended" if rules.waits else "")

    @property
    def _is_preview(self) -> bool:
        return self.workspace.settings.edition < _FIRST_EDITION

    def _read_app(self, app: RepoApp) -> list[RepoApp] | None:
        release = app.declaration
        if choice := release.annotation(CHART):
            if choice != "skip":
                message = f'"{choice}" is not a valid value; use "skip", or remove the annotation'
                raise release.error("field-invalid", message, ("metadata", "annotations", CHART))
            return None
        with release.checked():
            target = fields.text(release.data["spec"], "targetNamespace", ("spec",))
            kube_config = fields.mapping(release.data["spec"], "kubeConfig", ("spec",))
        destination = name_remote_cluster(app.cluster, app.own_namespace, kube_config)
        return [app._replace(namespace=target or app.namespace, destination=destination)]
