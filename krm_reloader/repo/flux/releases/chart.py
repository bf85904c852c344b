"""Find a release's chart, and the version that Flux gives the chart."""

import posixpath
from typing import NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.render.charts import get_chart
from krm_reloader.render.model import CHART_FILE, Helm, HelmFile, RemoteChart, unavailable
from krm_reloader.repo.apps.model import Lookup, RepoApp
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.flux.artifacts import (
    SOURCE_GROUP,
    UNFILLED,
    UNFILLED_REASON,
    Artifacts,
    SourceRef,
)
from krm_reloader.yamltext.nodes import Route, strings_in

_SPEC = ("spec",)
_DIGEST_LENGTH = 12
# Flux adds these to a chart's version. Neither is known before the commit, so each has a stand-in.
_REVISION = "0" * _DIGEST_LENGTH
_GENERATION = "1"


class FoundChart(NamedTuple):
    """A chart at `path` in `files`, or else the chart that `options` names.

    `follows_commits` says that Flux gives the chart a new version for each commit of its source.
    """

    options: Helm
    files: Checkout
    path: str = "."
    follows_commits: bool = False


def find_chart(
    app: RepoApp, lookup: Lookup, artifacts: Artifacts, workspace: Workspace
) -> FoundChart:
    """Follow `spec.chartRef` or `spec.chart`, or raise `Unavailable`."""
    finder, release = _Finder(app.cluster, lookup, artifacts, workspace), app.declaration
    with release.checked():
        spec = release.data["spec"]
        if reference := fields.mapping(spec, "chartRef", _SPEC):
            at = (*_SPEC, "chartRef")
            return finder.follow_reference(SourceRef.read(reference, at, app.own_namespace))
        at = (*_SPEC, "chart")
        template = fields.mapping(fields.mapping(spec, "chart", _SPEC), "spec", at)
        return finder.follow_template(template, (*at, "spec"), app.own_namespace)


class _Finder(NamedTuple):
    cluster: str
    lookup: Lookup
    artifacts: Artifacts
    workspace: Workspace

    def follow_reference(self, flux_source: SourceRef) -> FoundChart:
        if flux_source.kind == "ExternalArtifact":
            files = self.artifacts.make(flux_source, self.cluster, self.lookup)
            tops = (path for path in files.list_named(CHART_FILE) if path.count("/") <= 1)
            top = posixpath.dirname(min(tops, key=len, default="")) or "."
            return FoundChart(Helm(version_suffix=_REVISION), files, top)
        found = self._find(flux_source)
        with found.checked():
            spec = fields.mapping(found.data, "spec", ())
            if found.kind == "HelmChart":
                return self.follow_template(spec, _SPEC, flux_source.namespace)
            remote = _read_oci_repository(spec)
        checkout = self.workspace.checkout
        digest = get_chart(remote, self.workspace.policy(checkout.folder)).digest
        suffix = digest.rpartition(":")[2][:_DIGEST_LENGTH] or _REVISION
        return FoundChart(Helm(chart=remote, version_suffix=suffix), checkout)

    def follow_template(self, spec: Data, at: Route, namespace: str) -> FoundChart:
        """Read the spec of a HelmChart, or of the template for one."""
        _refuse_variables([spec.get(key) for key in ("chart", "version", "valuesFiles")])
        name, version = (fields.text(spec, key, at) for key in ("chart", "version"))
        reference = fields.mapping(spec, "sourceRef", at)
        flux_source = SourceRef.read(reference, (*at, "sourceRef"), namespace)
        is_remote = flux_source.kind == "HelmRepository"
        listed = list(map(str, fields.sequence(spec, "valuesFiles", at)))
        listed = [] if listed == ["values.yaml"] else listed
        follows_commits = spec.get("reconcileStrategy") == "Revision" and not is_remote
        suffixes = [_REVISION] * follows_commits + [_GENERATION] * bool(listed)
        value_files = [HelmFile(path if is_remote else f"/{path}") for path in listed]
        options = Helm(
            chart=self._read_helm_repository(flux_source, name, version) if is_remote else None,
            default_value_files=value_files,
            ignore_missing_value_files=fields.flag(spec, "ignoreMissingValuesFiles", at),
            version_suffix=".".join(suffixes),
        )
        if is_remote:
            return FoundChart(options, self.workspace.checkout)
        files = self.artifacts.make(flux_source, self.cluster, self.lookup)
        path = posixpath.normpath(f"/./{name}").lstrip("/") or "."
        return FoundChart(options, files, path, follows_commits)

    def _read_helm_repository(self, flux_source: SourceRef, name: str, version: str) -> RemoteChart:
        found = self._find(flux_source)
        with found.checked():
            spec = fields.mapping(found.data, "spec", ())
            url, is_insecure = fields.text(spec, "url", _SPEC), fields.flag(spec, "insecure", _SPEC)
        _refuse_variables(url)
        return RemoteChart(url, name, version or "*", plain_http=is_insecure)

    def _find(self, flux_source: SourceRef) -> Resource:
        for resource in self.lookup(SOURCE_GROUP, flux_source.kind, flux_source.namespace):
            if resource.name == flux_source.name:
                return resource
        raise unavailable(
            f"its chart's source, {flux_source}, is not in any app that krm-reloader rendered; add "
            "that source to an app in this repository"
        )


def _read_oci_repository(spec: Data) -> RemoteChart:
    at = (*_SPEC, "ref")
    url, ref = fields.text(spec, "url", _SPEC), fields.mapping(spec, "ref", _SPEC)
    _refuse_variables([url, ref])
    repository, _, name = url.rstrip("/").rpartition("/")
    semver = fields.text(ref, "semver", at)
    return RemoteChart(
        repository,
        name,
        version=semver or fields.text(ref, "tag", at) or "latest",
        digest=fields.text(ref, "digest", at),
        semver_filter=fields.text(ref, "semverFilter", at) if semver else "",
        plain_http=fields.flag(spec, "insecure", _SPEC),
    )


def _refuse_variables(value: object) -> None:
    if any(map(UNFILLED.search, strings_in(value))):
        raise unavailable(f"the name or version of its chart {UNFILLED_REASON}")
