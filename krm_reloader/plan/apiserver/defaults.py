"""The defaults that depend on other fields, and the fields that the server keeps for itself.

A dry run shows such a default for one object only, so these are written by hand, by Go type.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from krm_reloader.manifests.fields import Data
from krm_reloader.plan.apiserver.schema import FieldSchema

RBAC = "rbac.authorization.k8s.io"

_NODE_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_LARGEST_INT32 = str(2**31 - 1)


def list_mappings(value: Any) -> list[Data]:
    """Return the items of a list, keyed or not, that are mappings."""
    if not isinstance(value, dict | list):
        return []
    items = value.values() if isinstance(value, dict) else value
    return [item for item in items if isinstance(item, dict)]


def _get_mapping(parent: Data, key: str) -> Data:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _choose_pull_policy(image: object) -> str:
    """Return the default for an image.

    >>> [_choose_pull_policy(image) for image in ("host:5000/app", "app:1", "app@sha256:0")]
    ['Always', 'IfNotPresent', 'IfNotPresent']
    """
    name, pinned, _ = str(image).partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or not (tag or pinned) else "IfNotPresent"


def _default_container(container: Data) -> None:
    container.setdefault("imagePullPolicy", _choose_pull_policy(container.get("image")))


def _default_volume(volume: Data) -> None:
    if volume.keys() == {"name"}:
        volume["emptyDir"] = {}


def _default_pod_spec(spec: Data) -> None:
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account


def _default_pod(pod: Data) -> None:
    """Add what a Pod gets and a template does not. Drop the tolerations that admission adds."""
    spec = _get_mapping(pod, "spec")
    for container in list_mappings(spec.get("containers")) + list_mappings(
        spec.get("initContainers")
    ):
        resources = _get_mapping(container, "resources")
        if limits := _get_mapping(resources, "limits"):
            resources["requests"] = {**limits, **_get_mapping(resources, "requests")}
        if spec.get("hostNetwork") == "true":
            for port in list_mappings(container.get("ports")):
                port.setdefault("hostPort", port.get("containerPort", "0"))
    tolerations = list_mappings(spec.pop("tolerations", None))
    if own := [item for item in tolerations if item.get("key") not in _NODE_TAINTS]:
        spec["tolerations"] = own


def _default_rolling(**defaults: str) -> Callable[[Data], None]:
    def finish(strategy: Data) -> None:
        if strategy["type"] == "RollingUpdate":
            strategy.setdefault("rollingUpdate", dict(defaults))

    return finish


def _default_stateful_strategy(strategy: Data) -> None:
    if "type" not in strategy:
        strategy["type"] = "RollingUpdate"
        strategy.setdefault("rollingUpdate", {"partition": "0"})


def _default_job(spec: Data) -> None:
    if "parallelism" not in spec:
        spec.setdefault("completions", "1")
        spec["parallelism"] = "1"
    spec.setdefault("backoffLimit", _LARGEST_INT32 if "backoffLimitPerIndex" in spec else "6")
    policy = "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed"
    spec.setdefault("podReplacementPolicy", policy)


def _default_service(spec: Data) -> None:
    """Fill in the fields of the Service's type, and drop those of other types."""
    service_type = spec["type"]
    has_node_ports = service_type in ("NodePort", "LoadBalancer")
    is_external = has_node_ports or (service_type == "ClusterIP" and "externalIPs" in spec)
    has_address, is_balanced = service_type != "ExternalName", service_type == "LoadBalancer"
    is_balanced_locally = is_balanced and spec.get("externalTrafficPolicy") == "Local"
    is_bare = spec.get("clusterIP") == "None" and "selector" not in spec
    is_sticky = spec["sessionAffinity"] == "ClientIP"
    for field, applies, default in (
        ("clusterIP", has_address, None),
        ("clusterIPs", has_address, None),
        ("ipFamilies", has_address, None),
        ("ipFamilyPolicy", has_address, "RequireDualStack" if is_bare else "SingleStack"),
        ("internalTrafficPolicy", has_address, "Cluster"),
        ("externalTrafficPolicy", is_external, "Cluster"),
        ("allocateLoadBalancerNodePorts", is_balanced, "true"),
        ("healthCheckNodePort", is_balanced_locally, None),
        ("sessionAffinityConfig", is_sticky, {"clientIP": {"timeoutSeconds": "10800"}}),
    ):
        if not applies:
            spec.pop(field, None)
        elif default:
            spec.setdefault(field, default)
    if not has_node_ports:
        for port in list_mappings(spec.get("ports")):
            port.pop("nodePort", None)


def _default_service_port(port: Data) -> None:
    if port.get("targetPort", "0") in ("0", ""):
        port["targetPort"] = port["port"]


def _default_cluster_role(role: Data) -> None:
    """A controller writes the rules of an aggregated role."""
    if "aggregationRule" in role:
        role.pop("rules", None)


def _default_subject(subject: Data) -> None:
    if subject.get("kind") in ("User", "Group") and "name" in subject:
        subject.setdefault("apiGroup", RBAC)


def _default_limit_range_item(item: Data) -> None:
    if item.get("type") == "Container":
        limits = {**_get_mapping(item, "max"), **_get_mapping(item, "default")}
        requests = {**_get_mapping(item, "min"), **limits, **_get_mapping(item, "defaultRequest")}
        item |= {"default": limits} if limits else {}
        item |= {"defaultRequest": requests} if requests else {}


def _default_network_policy(spec: Data) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


def _default_crd_names(names: Data) -> None:
    if isinstance(kind := names.get("kind"), str):
        names.setdefault("singular", kind.lower())
        names.setdefault("listKind", f"{kind}List")


def _default_device_request(request: Data) -> None:
    if request["allocationMode"] == "ExactCount":
        request.setdefault("count", "1")


class _Computed(NamedTuple):
    """`finish` replaces the generated defaults of `fields`. The rest is as in `FieldSchema`."""

    finish: Callable[[Data], None] | None = None
    fields: tuple[str, ...] = ()
    sticky: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


_BY_TYPE = {
    "ObjectMeta": _Computed(ignored=("creationTimestamp",)),
    "PersistentVolumeClaim": _Computed(ignored=("apiVersion", "kind", "status")),
    "Container": _Computed(_default_container, ("imagePullPolicy",)),
    "Volume": _Computed(_default_volume, ("emptyDir",)),
    "PodSpec": _Computed(_default_pod_spec),
    "Pod": _Computed(_default_pod),
    "DeploymentStrategy": _Computed(
        _default_rolling(maxSurge="25%", maxUnavailable="25%"), ("rollingUpdate",)
    ),
    "DaemonSetUpdateStrategy": _Computed(
        _default_rolling(maxSurge="0", maxUnavailable="1"), ("rollingUpdate",)
    ),
    "StatefulSetUpdateStrategy": _Computed(_default_stateful_strategy, ("type", "rollingUpdate")),
    "JobSpec": _Computed(
        _default_job, ("completions", "parallelism", "backoffLimit", "podReplacementPolicy")
    ),
    "ServiceSpec": _Computed(
        _default_service,
        ("internalTrafficPolicy",),
        sticky=("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"),
    ),
    "ServicePort": _Computed(_default_service_port, ("targetPort",), sticky=("nodePort",)),
    "ClusterRole": _Computed(_default_cluster_role),
    "Subject": _Computed(_default_subject),
    "LimitRangeItem": _Computed(_default_limit_range_item),
    "NetworkPolicySpec": _Computed(_default_network_policy, ("policyTypes",)),
    "CustomResourceDefinitionNames": _Computed(_default_crd_names),
    "ExactDeviceRequest": _Computed(_default_device_request, ("count",)),
    "DeviceSubRequest": _Computed(_default_device_request, ("count",)),
}


def add_computed_defaults(type_name: str, schema: FieldSchema) -> FieldSchema:
    """Add to a generated schema what dry runs cannot show."""
    computed = _BY_TYPE.get(type_name)
    if not computed:
        return schema
    # In a CronJob, a Job's spec gets no defaults at all.
    if computed.fields and not any(_is_filled_in(schema, name) for name in computed.fields):
        return schema
    own = {name: schema.fields[name]._replace(empty_is_absent=False) for name in computed.fields}
    return schema._replace(
        fields={**schema.fields, **own},
        defaults={key: value for key, value in schema.defaults.items() if key not in own},
        finish=computed.finish,
        sticky=computed.sticky,
        ignored=computed.ignored,
    )


def _is_filled_in(schema: FieldSchema, name: str) -> bool:
    return name in schema.defaults or schema.fields[name].empty_is_absent
