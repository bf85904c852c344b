"""Find the unseen objects: those that can run pods which the input does not show.

What looks like a reference is used only to report, never to stamp.
"""

import re
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from krm_reloader.kinds.built_in import BUILT_IN
from krm_reloader.kinds.producers import PRODUCERS_FROM_3
from krm_reloader.kinds.tools import is_for_tool
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result, field_path
from krm_reloader.settings.table import Settings
from krm_reloader.settings.values import GO_TRUE
from krm_reloader.stamping.annotation_references import WAVE_OPT_IN
from krm_reloader.stamping.references import Reference
from krm_reloader.stamping.workloads import Workload, kinds_that_matter, own_kinds
from krm_reloader.yamltext.nodes import Route, value_at

CHART_NOT_RENDERED = "chart-not-rendered"
APP_NOT_RENDERED = "app-not-rendered"
KIND_UNKNOWN = "kind-unknown"
HOMELESS = "stamps-homeless"

DEPLOYERS = {
    ("helm.toolkit.fluxcd.io", "HelmRelease"): (CHART_NOT_RENDERED, "its chart is not rendered"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): (
        APP_NOT_RENDERED,
        "the folder at its spec.path is not built",
    ),
    ("argoproj.io", "Application"): (
        APP_NOT_RENDERED,
        "the manifests that it deploys are not rendered",
    ),
    ("argoproj.io", "ApplicationSet"): (
        APP_NOT_RENDERED,
        "the Applications that it generates are not rendered",
    ),
}
DEPLOYERS |= dict.fromkeys(
    [
        ("fluxcd.controlplane.io", "ResourceSet"),
        ("helm.cattle.io", "HelmChart"),
        ("helm.crossplane.io", "Release"),
    ],
    (KIND_UNKNOWN, "the objects that it deploys are not rendered"),
)
_NO_SOURCE_CURE = (
    "its Helm values do not refer to any ConfigMap or Secret in the input. Pass in the ConfigMap "
    "or Secret that the chart uses, or remove the annotation"
)

# These name Secrets that a controller reads through the API, and run no pod that mounts them.
_PODLESS_GROUPS = (
    "acme.cert-manager.io",
    "cert-manager.io",
    "external-secrets.io",
    "generators.external-secrets.io",
    "image.toolkit.fluxcd.io",
    "networking.istio.io",
    "notification.toolkit.fluxcd.io",
    "secrets.hashicorp.com",
    "source.toolkit.fluxcd.io",
    "traefik.io",
    "trust.cert-manager.io",
)
_PODLESS_KINDS = {
    "argoproj.io": ("AppProject",),
    "gateway.envoyproxy.io": (
        "Backend",
        "ClientTrafficPolicy",
        "EnvoyExtensionPolicy",
        "SecurityPolicy",
    ),
    "grafana.integreatly.org": ("GrafanaContactPoint", "GrafanaDashboard", "GrafanaDatasource"),
    "keda.sh": ("ClusterTriggerAuthentication", "ScaledObject", "TriggerAuthentication"),
    "monitoring.coreos.com": (
        "AlertmanagerConfig",
        "PodMonitor",
        "Probe",
        "PrometheusRule",
        "ScrapeConfig",
        "ServiceMonitor",
    ),
}

# Signs that an unknown kind runs pods: the end of its name, or the name of one of its fields.
_POD_KIND = (
    r"(Agent|App|Application|Cluster|Collector|Controller|Daemon|Deployment|Exporter|Gateway"
    r"|Instance|Job|Operator|Pool|Proxy|Runner|Server|Service|Set|Worker|Workload)$"
)
_POD_FIELD = (
    r"(?i:(containers?|image|replicas|replicaCount|volumes|volumeMounts|securityContext)$)"
    r"|^(pods?|deployment|statefulSet|daemonSet)([A-Z]|$)"
    r"|^(env|envFrom|extraEnvs?|instances|size|resources|storage|persistence|version|chart"
    r"|affinity|nodeSelector|tolerations|serviceAccountName)$"
)

_REFERENCE_FIELD = r"(?i)(?<!pull)(secret|config_?map)s?(?:key)?(?:name|ref|selector)?s?$"
_OBJECT_NAME = r"(?!true$|false$)[a-z0-9${][-.\w${} ]*"


class Unseen(NamedTuple):
    """An object whose pods the input does not show, such as a HelmRelease or an unknown kind.

    `reason` says why, and `code` is the code for that. `references` are its fields that look like
    the name of a source. Such a field may hold a password, so its value is never printed.
    `request` is the route of the annotation that asks for reloads, if it has one.
    `is_stamped` says that it is a workload of the run too, as a HelmRelease is in edition 2.
    `has_pods` is false for an unknown kind if no object of that kind shows a sign of pods.
    """

    resource: Resource
    code: str
    reason: str
    references: tuple[Reference, ...] = ()
    request: Route = ()
    is_stamped: bool = False
    has_pods: bool = True

    @property
    def is_unchecked(self) -> bool:
        """Whether the object may run pods that get no stamp."""
        return self.has_pods and not self.is_stamped


def find_unseen(
    resources: Iterable[Resource],
    workloads: list[Workload],
    settings: Settings,
    rendered: Container[Resource] = (),
) -> list[Unseen]:
    """Return the unseen objects. The apps in `rendered` have their objects among `resources`."""
    found, with_pods = [], set(DEPLOYERS)
    stamped = {workload.resource for workload in workloads if not workload.skipped}
    for resource in _candidates(resources, workloads, settings, rendered):
        annotations = reload_annotations(resource, settings)
        references = (*_shaped_like_references(resource), *_listed(resource, annotations, settings))
        kind = resource.group, resource.kind
        if kind not in with_pods and (annotations or _shows_pods(resource)):
            with_pods.add(kind)
        if deployer := DEPLOYERS.get(kind):
            code, reason = deployer
        elif annotations:
            code, reason = (
                KIND_UNKNOWN,
                "krm-reloader does not know its kind, and it has a Reloader annotation",
            )
        elif references:
            field = field_path(references[0].route)
            code, reason = (
                KIND_UNKNOWN,
                (
                    f"krm-reloader does not know its kind, and {field} looks like a reference to a "
                    "ConfigMap or Secret"
                ),
            )
        else:
            continue
        request = first_request(annotations)
        found.append(Unseen(resource, code, reason, references, request, resource in stamped))
    return [e._replace(has_pods=(e.resource.group, e.resource.kind) in with_pods) for e in found]


def _shows_pods(resource: Resource) -> bool:
    keys = (
        key
        for at, mapping in all_mappings(resource.data)
        if at[:1] != ("metadata",)
        for key in mapping
    )
    return bool(re.search(_POD_KIND, resource.kind)) or any(
        re.search(_POD_FIELD, str(key)) for key in keys
    )


def unstamped_requests(
    resources: Iterable[Resource],
    workloads: list[Workload],
    settings: Settings,
    rendered: Container[Resource] = (),
) -> Iterator[Result]:
    """Warn about each unseen object that asks for reloads and gets no stamp."""
    candidates = list(_candidates(resources, workloads, settings, rendered))
    if not candidates:
        return
    by_resource = {workload.resource: workload for workload in workloads}
    for resource in candidates:
        workload = by_resource.get(resource)
        # A skipped workload has its own message, and so has a missing source.
        if workload and (workload.skipped or workload.dependencies):
            continue
        if route := first_request(reload_annotations(resource, settings)):
            cure = _NO_SOURCE_CURE if workload else _cure(resource, settings.edition)
            message = f"has a Reloader annotation but gets no stamp; {cure}"
            yield resource.warning("reload-not-stamped", message, route)


def reload_annotations(resource: Resource, settings: Settings) -> dict[Route, bool]:
    """Return where an object has Reloader's or Wave's annotations, and whether each is on."""
    keys = settings.annotation_keys
    switches = {WAVE_OPT_IN, keys["search"], *(keys[n] for n in keys if n.lower().endswith("auto"))}
    lists = {keys[name] for name in keys if name.endswith("Reload")}
    return {
        (*route, key): bool(value) if key in lists else str(value) in GO_TRUE
        for route, mapping in all_mappings(resource.data)
        for key, value in mapping.items()
        if key in switches or key in lists
    }


def first_request(annotations: dict[Route, bool]) -> Route:
    """Return the first of `reload_annotations` that is on, or an empty route."""
    return next((route for route, is_on in annotations.items() if is_on), ())


def _cure(resource: Resource, edition: int) -> str:
    needed = BUILT_IN.get((resource.group, resource.kind), {}).get("edition", 1)
    if needed > edition:
        return f"set edition: {needed}, which adds support for stamping a {resource.kind}"
    if (resource.group, resource.kind) in DEPLOYERS:
        return "stamp the workloads that it deploys, by using repo stamp or the Argo CD plugin"
    return 'to stamp this kind of object, add an entry for the kind to the "kinds" setting'


def _candidates(
    resources: Iterable[Resource],
    workloads: Iterable[Workload],
    settings: Settings,
    rendered: Container[Resource],
) -> Iterator[Resource]:
    """Yield the apps and charts that are not rendered, and the objects of unknown kinds."""
    # A built-in kind is known only in the editions where it is a workload.
    known = {(workload.resource.group, workload.resource.kind) for workload in workloads}
    known |= kinds_that_matter(settings).difference(BUILT_IN)
    if settings.edition < 3:
        known -= PRODUCERS_FROM_3.difference(BUILT_IN, own_kinds(settings))
    for resource in resources:
        group, kind = resource.group, resource.kind
        is_unknown = (group, kind) not in known and not runs_no_pods(group, kind)
        if not is_unknown and (group, kind) not in DEPLOYERS:
            continue
        if not (resource in rendered or resource.is_local or is_for_tool(resource)):
            yield resource


def runs_no_pods(group: str, kind: str) -> bool:
    """Say whether a kind is never unseen. That includes all of Kubernetes' own kinds."""
    is_built_in = "." not in group or group.endswith(".k8s.io")
    return is_built_in or group in _PODLESS_GROUPS or kind in _PODLESS_KINDS.get(group, ())


def _shaped_like_references(resource: Resource) -> Iterator[Reference]:
    for route, mapping in all_mappings(resource.data):
        if route and mapping.get("kind") in ("ConfigMap", "Secret"):
            yield from _named(mapping["kind"], mapping, route)
        for key, value in mapping.items():
            if isinstance(key, str) and (kind := _kind_named_by(key)):
                for item in value if isinstance(value, list) else [value]:
                    yield from _named(kind, item, (*route, key))


def _listed(resource: Resource, routes: Iterable[Route], settings: Settings) -> Iterator[Reference]:
    keys = settings.annotation_keys
    kinds = {keys["configMapReload"]: "ConfigMap", keys["secretReload"]: "Secret"}
    for route in routes:
        if kind := kinds.get(str(route[-1])):
            for name in str(value_at(resource.data, route) or "").split(","):
                yield from _named(kind, name.strip(), route)


@lru_cache(maxsize=1024)
def _kind_named_by(field: str) -> str:
    """Return the kind of source that a field's name suggests.

    >>> [_kind_named_by(f) for f in ("existingSecret", "configMapKeyRef", "imagePullSecrets")]
    ['Secret', 'ConfigMap', '']
    """
    match = re.search(_REFERENCE_FIELD, field)
    if not match:
        return ""
    return "Secret" if match[1].lower() == "secret" else "ConfigMap"


def _named(kind: str, value: Any, route: Route) -> list[Reference]:
    name = value.get("name") if isinstance(value, dict) else value
    is_name = isinstance(name, str) and re.fullmatch(_OBJECT_NAME, name)
    return [Reference(kind, str(name), route)] if is_name else []


def all_mappings(data: Any) -> Iterator[tuple[Route, dict[Any, Any]]]:
    """Yield every mapping of an object outside its status, in the order of the text."""
    pending: list[tuple[Route, Any]] = [((), data)]
    while pending:
        route, node = pending.pop()
        children: list[tuple[str | int, Any]]
        if isinstance(node, dict):
            yield route, node
            children = [(key, child) for key, child in node.items() if isinstance(key, str)]
        else:
            children = list(enumerate(node))
        pending += [
            ((*route, step), child)
            for step, child in reversed(children)
            if isinstance(child, dict | list) and (route or step != "status")
        ]
