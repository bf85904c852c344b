"""Read an Application: its sources, and where it deploys."""

from collections.abc import Sequence
from typing import Any

from krm_reloader.argocd.source import BuildEnvironment
from krm_reloader.argocd.source.blocks import split_ref
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.argocd.cluster_generator import IN_CLUSTER
from krm_reloader.yamltext.nodes import Route, value_at

GROUP = "argoproj.io"
APPLICATION, APPLICATION_SET = "Application", "ApplicationSet"

_SPEC = ("spec",)


def declares_apps(resource: Resource) -> bool:
    """Say whether an object is an Application or an ApplicationSet."""
    return resource.group == GROUP and resource.kind in (APPLICATION, APPLICATION_SET)


def list_app_sources(application: Resource) -> list[Data]:
    """Return the sources that count: the hydrator's dry source, else `sources`, else `source`."""
    with application.checked():
        spec = fields.mapping(application.data, "spec", ())
        found: list[tuple[Route, Any]]
        if hydrator := fields.mapping(spec, "sourceHydrator", _SPEC):
            found = [((*_SPEC, "sourceHydrator", "drySource"), hydrator.get("drySource"))]
        else:
            found = [*fields.mappings(spec, "sources", _SPEC)]
            found = found or [((*_SPEC, "source"), spec.get("source"))]
        sources = []
        for route, source in found:
            if not source or not isinstance(source, dict):
                raise FieldError(
                    route, "is missing; add a source with a repoURL and either a path or a chart"
                )
            words = ("repoURL", "path", "chart", "targetRevision", "ref")
            sources.append({**source, **{key: fields.text(source, key, route) for key in words}})
    return sources


def list_value_files(app_source: Any) -> list[tuple[str, str]]:
    """Return the `ref` that each Helm value file starts from, which may be empty, and its path."""
    names = value_at(app_source, ("helm", "valueFiles"))
    return [split_ref(str(name)) for name in names] if isinstance(names, list) else []


def read_name(application: Resource) -> str:
    """Return the Application's name, without which it could not be told from another."""
    with application.checked():
        name = application.name or fields.text(application.metadata, "generateName", ("metadata",))
        if not name:
            raise FieldError(("metadata", "name"), "is missing; give the Application a name")
    return name


def read_destination(
    application: Resource, clusters: Sequence[Data], local: str
) -> tuple[str, str]:
    """Return the destination's cluster and namespace. `local` is where Argo CD runs."""
    destination = _find_destination(application, clusters)
    name, server = destination["name"], destination["server"]
    is_local = server == IN_CLUSTER["server"] or not (name or server)
    return local if is_local else name or server, destination["namespace"]


def read_environment(application: Resource, clusters: Sequence[Data]) -> BuildEnvironment:
    """Return what Argo CD tells the renderers about the app and its cluster."""
    destination = _find_destination(application, clusters)
    with application.checked():
        spec = fields.mapping(application.data, "spec", ())
        project = fields.text(spec, "project", _SPEC)
    environment = BuildEnvironment(application.name, destination["namespace"], project)
    # The hydrator renders without a cluster.
    if spec.get("sourceHydrator"):
        return environment
    return environment._replace(
        kube_version=destination.get("kubeVersion", ""),
        api_versions=destination.get("apiVersions", ()),
    )


def _find_destination(application: Resource, clusters: Sequence[Data]) -> Data:
    """Return the `name`, `server` and `namespace`, and all that `clusters` know of the cluster."""
    with application.checked():
        spec = fields.mapping(application.data, "spec", ())
        destination = fields.mapping(spec, "destination", _SPEC)
        name, server, namespace = (
            fields.text(destination, key, (*_SPEC, "destination"))
            for key in ("name", "server", "namespace")
        )
    server = server.rstrip("/")
    for cluster in (*clusters, IN_CLUSTER):
        address = cluster.get("server", "").rstrip("/")
        if (server == address) if server else (name == cluster["name"]):
            return {**cluster, "server": address, "namespace": namespace}
    return {"name": name, "server": server, "namespace": namespace}
