"""The updates that the API server refuses, each with what to do instead."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from krm_reloader.kinds.paths import Path, parse_path
from krm_reloader.plan.apiserver import apply_faults
from krm_reloader.plan.apiserver import conditions as when
from krm_reloader.plan.apiserver.conditions import Case
from krm_reloader.plan.apiserver.defaults import RBAC
from krm_reloader.plan.apiserver.differences import Difference, find_differences
from krm_reloader.plan.reasons import Rank, Reason, make_reason

_REPLACE = "delete the {kind} first, or give it a new name"
_ORPHAN = (
    "undo the change, or first delete the {kind} with --cascade=orphan, which keeps its pods "
    "running"
)
_RERUN = "give the Job a new name, delete it first, or make it a Helm or Argo CD hook"
_MIGRATE = "create a new PersistentVolumeClaim and copy the data to it"
_NEW_VOLUME = "create a new PersistentVolume and move the claim to it"
_APPLY_NULL = (
    "set rollingUpdate: null in the manifest, and apply the manifest once with a client-side apply"
)
_FIXED = "{fields:3} cannot change"


class Restriction(NamedTuple):
    """The server refuses a change under `fields`, but not under `allowed`, if `when` holds.

    Kinds and fields are separated by spaces. With no `fields`, the condition alone refuses.
    """

    kinds: str
    fields: str
    when: Callable[[Case], Any] = bool
    problem: str = _FIXED
    cure: str = _REPLACE
    allowed: str = ""


def _prefix(parent: str, names: str) -> str:
    return "".join(f"{parent}.{name} " for name in names.split())


_SETS = "apps/Deployment apps/DaemonSet apps/ReplicaSet apps/StatefulSet"
_STATEFUL, _JOB, _SOURCES = "apps/StatefulSet", "batch/Job", "/ConfigMap /Secret"
_CLAIM, _VOLUME = "/PersistentVolumeClaim", "/PersistentVolume"
_CRD, _STORAGE = "apiextensions.k8s.io/CustomResourceDefinition", "storage.k8s.io"
_SIZE, _CLASS = "spec.resources.requests.storage", "spec.volumeAttributesClassName"
_JOB_FIXED = "selector completionMode podFailurePolicy successPolicy backoffLimitPerIndex managedBy"
_PLACEMENT = "nodeSelector affinity.nodeAffinity"
_POD_MUTABLE = _prefix(
    "spec",
    "containers[].image initContainers[].image activeDeadlineSeconds tolerations schedulingGates",
)
_GATED_POD_MUTABLE = _POD_MUTABLE + _prefix("spec", _PLACEMENT)
_SUSPENDED_JOB_MUTABLE = _prefix("spec.template.metadata", "annotations labels") + _prefix(
    "spec.template.spec", f"{_PLACEMENT} tolerations schedulingGates"
)
_CLAIM_MUTABLE = f"{_SIZE} {_CLASS} spec.storageClassName spec.volumeName"
_VOLUME_MUTABLE = _prefix(
    "spec",
    "accessModes capacity claimRef mountOptions nodeAffinity persistentVolumeReclaimPolicy "
    "storageClassName volumeAttributesClassName csi.controllerExpandSecretRef",
)


def _set_once(kind: str, names: str, cure: str = _REPLACE) -> Iterator[Restriction]:
    """Yield a row for each field of the spec that cannot change once it has a value."""
    for name in names.split():
        yield Restriction(kind, f"spec.{name}", when.was_set(name), cure=cure)


RESTRICTIONS = (
    Restriction(_SETS, "spec.selector"),
    Restriction(
        _SETS,
        "",
        when.selector_misses,
        "spec.selector does not match spec.template.metadata.labels",
        "add the selector's labels to the pod template",
    ),
    *(
        Restriction(
            kind,
            "",
            when.leaves_rolling_update(field, strategy),
            f"spec.{field}.rollingUpdate would still be set, which the type {strategy} does not "
            "allow",
            _APPLY_NULL,
        )
        for kind, field, strategy in (
            ("apps/Deployment", "strategy", "Recreate"),
            (_STATEFUL, "updateStrategy", "OnDelete"),
        )
    ),
    Restriction(_STATEFUL, "spec.serviceName spec.podManagementPolicy", cure=_ORPHAN),
    Restriction(
        _STATEFUL,
        "spec.volumeClaimTemplates",
        cure=f"{_ORPHAN}, and edit the existing PersistentVolumeClaims yourself",
    ),
    Restriction(_JOB, "spec.template", when.has_started, cure=_RERUN),
    Restriction(_JOB, "spec.template", when.is_unstarted, _FIXED, _RERUN, _SUSPENDED_JOB_MUTABLE),
    Restriction(_JOB, _prefix("spec", _JOB_FIXED), cure=_RERUN),
    Restriction(_JOB, "spec.completions", when.is_not_elastic, cure=_RERUN),
    Restriction("/Pod", "spec", lambda case: not when.is_gated(case), allowed=_POD_MUTABLE),
    Restriction("/Pod", "spec", when.is_gated, allowed=_GATED_POD_MUTABLE),
    *(
        Restriction("/Pod", field, condition, f"{field} can only be {change}")
        for field, condition, change in (
            ("spec.nodeSelector", when.loses_node_selector, "added to"),
            ("spec.tolerations", when.loses_toleration, "added to"),
            ("spec.activeDeadlineSeconds", when.extends_deadline, "lowered"),
            ("spec.schedulingGates", when.gains_gate, "removed"),
        )
    ),
    Restriction(
        _SOURCES,
        "data binaryData immutable",
        lambda case: case.update.before.get("immutable") == "true",
        _FIXED + ", since the {kind} is immutable",
    ),
    Restriction("/Secret", "type"),
    Restriction(
        _SOURCES,
        "",
        when.is_over_a_mebibyte,
        "its data is larger than 1 MiB",
        "split the {kind}, or store the large values elsewhere",
    ),
    Restriction(
        "/Service",
        "spec.clusterIP",
        lambda case: "ExternalName" not in case.compare("type"),
        "spec.clusterIP cannot change once it is assigned",
    ),
    Restriction(
        "/Service",
        "",
        when.exposes_headless,
        "a headless Service cannot be a NodePort or a LoadBalancer",
        f"remove clusterIP: None, and {_REPLACE}",
    ),
    Restriction(
        "/Service",
        "spec.loadBalancerClass",
        lambda case: case.compare("type") == ("LoadBalancer", "LoadBalancer"),
        f"{_FIXED} while the Service is a LoadBalancer",
    ),
    Restriction(
        "/Service",
        "spec.healthCheckNodePort",
        lambda case: None not in case.compare("healthCheckNodePort"),
    ),
    Restriction(
        "/Service",
        "spec.ipFamilies",
        when.changes_primary_family,
        "the first entry of spec.ipFamilies cannot change",
    ),
    Restriction(_CLAIM, "spec", cure=_MIGRATE, allowed=_CLAIM_MUTABLE),
    *_set_once(_CLAIM, "storageClassName volumeName", _MIGRATE),
    Restriction(
        _CLAIM,
        f"{_SIZE} {_CLASS}",
        when.is_unbound,
        f"{_FIXED} until the claim is bound",
        "wait until it is bound, or delete the claim first",
    ),
    Restriction(_CLAIM, _SIZE, when.shrinks, "{fields:3} cannot shrink", _MIGRATE),
    Restriction(
        _CLAIM,
        _SIZE,
        lambda case: when.grows(case) and when.can_expand(case) is False,
        "{fields:3} cannot grow unless the StorageClass allows volume expansion",
        f"set allowVolumeExpansion on the StorageClass, or {_MIGRATE}",
    ),
    Restriction(_VOLUME, "spec", cure=_NEW_VOLUME, allowed=_VOLUME_MUTABLE),
    *_set_once(_VOLUME, "nodeAffinity csi.controllerExpandSecretRef", _NEW_VOLUME),
    Restriction(
        _VOLUME,
        _CLASS,
        lambda case: case.after("volumeAttributesClassName") is None,
        "{fields:3} cannot be removed",
        "set it to another VolumeAttributesClass instead",
    ),
    Restriction(
        _CRD,
        "spec.scope spec.group spec.names.kind spec.names.plural",
        cure=(
            "undo the change, or define a new CRD, because deleting this CRD would delete all its "
            "custom resources"
        ),
    ),
    Restriction(
        _CRD,
        "spec.versions",
        when.drops_stored_version,
        "spec.versions removes a version that stored objects still use",
        "keep that version with served: false until the objects are migrated and the version is "
        "gone from status.storedVersions",
    ),
    *_set_once("/Node", "podCIDR podCIDRs providerID"),
    Restriction("/ResourceQuota", "spec.scopes", when.changes_scopes),
    Restriction("apps/ControllerRevision", "data"),
    Restriction("discovery.k8s.io/EndpointSlice", "addressType"),
    Restriction("networking.k8s.io/IngressClass", "spec.controller"),
    Restriction("networking.k8s.io/IPAddress", "spec.parentRef"),
    Restriction("networking.k8s.io/ServiceCIDR", "spec.cidrs", when.changes_ranges),
    Restriction("node.k8s.io/RuntimeClass", "handler"),
    Restriction(f"{RBAC}/RoleBinding {RBAC}/ClusterRoleBinding", "roleRef"),
    Restriction("resource.k8s.io/ResourceClaim resource.k8s.io/ResourceClaimTemplate", "spec"),
    Restriction("resource.k8s.io/ResourceSlice", "spec.driver spec.nodeName spec.pool.name"),
    Restriction("scheduling.k8s.io/PriorityClass", "value preemptionPolicy"),
    Restriction(f"{_STORAGE}/CSIDriver", "spec.attachRequired spec.volumeLifecycleModes"),
    Restriction(f"{_STORAGE}/CSIStorageCapacity", "nodeTopology storageClassName"),
    Restriction(
        f"{_STORAGE}/StorageClass", "provisioner parameters reclaimPolicy volumeBindingMode"
    ),
    Restriction(f"{_STORAGE}/VolumeAttachment", "spec"),
    Restriction(f"{_STORAGE}/VolumeAttributesClass", "driverName parameters"),
)


def find_refusals(case: Case) -> list[Reason]:
    """Return why the server refuses an update. The list is empty if the server accepts it."""
    new, found = case.update.new, []
    changes = [change for change in case.update.differences if not change.is_same_amount]
    for row in _find_rows(f"{new.group}/{new.kind}"):
        fixed = _parse_paths(row.fields)
        fields = tuple(
            change.route
            for change in _drop_allowed(changes, _parse_paths(row.allowed))
            if change.is_under(fixed) or change.contains(fixed)
        )
        if (fields or not fixed) and row.when(case):
            found.append(make_reason(f"{row.problem}; {row.cure}", kind=new.kind, fields=fields))
    return [*found, *apply_faults.find_refusals(case.update)]


def find_doubts(case: Case) -> Iterator[Reason]:
    """Yield what may go wrong with an update, for a cause that neither side shows."""
    yield from apply_faults.find_doubts(case.update)
    new = case.update.new
    if f"{new.group}/{new.kind}" == _CLAIM and when.grows(case) and when.can_expand(case) is None:
        doubt = (
            "the claim can grow only if its StorageClass allows volume expansion, and that "
            "StorageClass is not in the manifests"
        )
        yield make_reason(doubt, Rank.CAUTION)


@cache
def _find_rows(kind: str) -> list[Restriction]:
    return [row for row in RESTRICTIONS if kind in row.kinds.split()]


@cache
def _parse_paths(fields: str) -> list[Path]:
    return list(map(parse_path, fields.split()))


def _drop_allowed(changes: Iterable[Difference], allowed: list[Path]) -> Iterator[Difference]:
    """Yield the changes that are not allowed. Look inside a mapping that is added or removed."""
    for change in (change for change in changes if not change.is_under(allowed)):
        if change.contains(allowed) and (change.old is None or change.new is None):
            parts = find_differences(change.old or {}, change.new or {}, change.route)
            yield from _drop_allowed(parts, allowed)
        else:
            yield change
