"""Pairs for the kinds that run no pods, for generated defaults, and for custom resources."""

from tests.support.objects import config_map, thing
from tests.support.plan_pairs import (
    APP,
    BARE_POD,
    DEPLOYMENT,
    GONE,
    JOB,
    POD,
    RBAC,
    SERVICE,
    WAITING_JOB,
    edited,
    env,
    pair,
    refused,
)


def crd(group, *versions):
    """Define the kind Widget, stored in the first of `versions`."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "names": {"kind": "Widget", "plural": "widgets"},
        "scope": "Namespaced",
        "versions": [
            {"name": name, "served": True, "storage": name == versions[0], "schema": schema}
            for name in versions
        ],
    }
    return thing(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"widgets.{group}", spec=spec
    )


def _named(api_version, kind, **body):
    return thing(api_version, kind, "NAME", **body)


def _versions(*names):
    return {"spec.versions": crd("a", *names)["spec"]["versions"]}


def _widget(name, action, old, new):
    widget = _named("example.com/v1", "Widget", spec={"b": "x"})
    return pair(name, action, widget, {"spec.a": new}, first={} if old is GONE else {"spec.a": old})


WIDGETS = crd("example.com", "v1")
CRD = crd("NAME.example.com", "v1")
_SCHEMA = "spec.versions.0.schema.openAPIV3Schema"
BALANCER = edited(SERVICE, {"spec.type": "LoadBalancer"})
_BALANCER_CLASS = {"spec.loadBalancerClass": "example.com/a"}
_LOCAL = {"spec.externalTrafficPolicy": "Local", "spec.healthCheckNodePort": "3000MODE_NUMBER"}
PRIORITY = _named("scheduling.k8s.io/v1", "PriorityClass", value=1)
INGRESS_CLASS = _named("networking.k8s.io/v1", "IngressClass", spec={"controller": "a.example/a"})
RUNTIME = _named("node.k8s.io/v1", "RuntimeClass", handler="a")
DRIVER = _named("storage.k8s.io/v1", "CSIDriver", spec={"requiresRepublish": True})
VOLUME = _named(
    "v1",
    "PersistentVolume",
    spec={
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "example.com", "volumeHandle": "a"},
    },
)
_ZONE = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "Exists"}]}]}
_AFFINITY = {"spec.nodeAffinity.required": _ZONE}
_TERM = "spec.nodeAffinity.required.nodeSelectorTerms.0.matchExpressions.0"
_EXPAND = {"spec.csi.controllerExpandSecretRef": {"name": "a", "namespace": "a"}}
_SCOPES = ["BestEffort", "CrossNamespacePodAffinity"]
QUOTA = _named("v1", "ResourceQuota", spec={"hard": {"pods": "1k"}, "scopes": _SCOPES})
ATTRIBUTES = _named(
    "storage.k8s.io/v1", "VolumeAttributesClass", driverName="example.com", parameters={"a": "1"}
)
CAPACITY = _named("storage.k8s.io/v1", "CSIStorageCapacity", storageClassName="a", capacity="1Gi")
ATTACHMENT = _named(
    "storage.k8s.io/v1",
    "VolumeAttachment",
    spec={"attacher": "example.com", "nodeName": "a", "source": {"persistentVolumeName": "a"}},
)
SLICE = _named("discovery.k8s.io/v1", "EndpointSlice", addressType="IPv4")
REVISION = _named("apps/v1", "ControllerRevision", revision=1, data={"a": 1})
RANGE = _named("networking.k8s.io/v1", "ServiceCIDR", spec={"cidrs": ["10.1.0.0/24"]})
ADDRESS = thing(
    "networking.k8s.io/v1",
    "IPAddress",
    "192.0.2.MODE_NUMBER",
    spec={"parentRef": {"resource": "services", "name": "a"}},
)
_DEVICES = {"devices": {"requests": [{"name": "a", "exactly": {"deviceClassName": "a"}}]}}
_REQUEST = "devices.requests.0.exactly"
DEVICE_CLAIM = _named("resource.k8s.io/v1", "ResourceClaim", spec=_DEVICES)
DEVICE_TEMPLATE = _named("resource.k8s.io/v1", "ResourceClaimTemplate", spec={"spec": _DEVICES})
DEVICE_SLICE = _named(
    "resource.k8s.io/v1",
    "ResourceSlice",
    spec={"driver": "a.example", "nodeName": "a", "pool": {"name": "a", "resourceSliceCount": 1}},
)
NODE = _named("v1", "Node", spec={"unschedulable": True})
_METRIC = {"metric": {"name": "a"}, "target": {"type": "AverageValue", "averageValue": "500m"}}
AUTOSCALER = _named(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
    spec={
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"},
        "maxReplicas": 2,
        "metrics": [{"type": "Pods", "pods": _METRIC}],
        "behavior": {"scaleDown": {"stabilizationWindowSeconds": 60}},
    },
)
FLOW = _named(
    "flowcontrol.apiserver.k8s.io/v1",
    "FlowSchema",
    spec={"priorityLevelConfiguration": {"name": "global-default"}},
)
POLICY = _named(
    "networking.k8s.io/v1", "NetworkPolicy", spec={"egress": [{"ports": [{"port": 53}]}]}
)
BINDING = _named(
    f"{RBAC}/v1",
    "RoleBinding",
    roleRef={"kind": "Role", "name": "a"},
    subjects=[{"kind": "Group", "name": "a"}],
)
# It has no rules, so the server never calls it.
_HOOK = {
    "name": "a.example.com",
    "admissionReviewVersions": ["v1"],
    "sideEffects": "None",
    "clientConfig": {"service": {"namespace": "a", "name": "a"}},
}
WEBHOOK = _named(
    "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", webhooks=[_HOOK]
)
LIMITS = _named(
    "v1",
    "LimitRange",
    spec={"limits": [{"type": "Container", "max": {"ephemeral-storage": "1Gi"}}]},
)
_ISCSI = {"targetPortal": "192.0.2.1", "iqn": "iqn.2001-04.com.example:a", "lun": 0}
_GATES = {"spec.schedulingGates": [{"name": "a"}]}
_ON_NODE = {"spec.nodeSelector.a": "b"}
_REQUIRED = {"requiredDuringSchedulingIgnoredDuringExecution": _ZONE}
_NODE_AFFINITY = {"spec.affinity.nodeAffinity": _REQUIRED}
_DEADLINE = {"spec.activeDeadlineSeconds": 9000}
_DNS = {"spec.ports": [{"name": "a", "port": 53}, {"name": "b", "port": 53, "protocol": "UDP"}]}
_FROM_FIELD = [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]

MORE_PAIRS = [
    refused("crd-scope", CRD, {"spec.scope": "Cluster"}),
    refused("crd-kind", CRD, {"spec.names.kind": "Gadget"}),
    refused("crd-plural", CRD, {"spec.names.plural": "gadgets"}),
    refused("crd-version-dropped", CRD, _versions("v2")),
    pair("crd-version-added", "update", CRD, _versions("v2", "v1")),
    pair("crd-unstored-dropped", "update", CRD, _versions("v1"), first=_versions("v1", "v2")),
    pair(
        "crd-defaults",
        None,
        CRD,
        {
            "spec.conversion.strategy": "None",
            "spec.names.listKind": "WidgetList",
            "spec.preserveUnknownFields": False,
            f"{_SCHEMA}.required": [],
        },
    ),
    refused(
        "balancer-class", BALANCER, {"spec.loadBalancerClass": "b.io/b"}, first=_BALANCER_CLASS
    ),
    refused("balancer-first-class", BALANCER, _BALANCER_CLASS),
    pair("to-balancer", "update", SERVICE, {"spec.type": "LoadBalancer", **_BALANCER_CLASS}),
    pair("from-balancer", "update", BALANCER, {"spec.type": GONE}),
    pair(
        "balancer-defaults",
        None,
        BALANCER,
        {
            "spec.externalTrafficPolicy": "Cluster",
            "spec.allocateLoadBalancerNodePorts": True,
            "spec.ipFamilyPolicy": "SingleStack",
            "spec.ports.0.targetPort": 80,
        },
    ),
    refused("health-port", BALANCER, {"spec.healthCheckNodePort": 30009}, first=_LOCAL),
    refused("family", SERVICE, {"spec.ipFamilies": ["IPv6"]}, first={"spec.ipFamilies": ["IPv4"]}),
    pair("two-protocols", None, SERVICE, {}, first=_DNS),
    refused("priority", PRIORITY, {"value": 2}),
    refused("preemption", PRIORITY, {"preemptionPolicy": "Never"}),
    pair("priority-note", "update", PRIORITY, {"description": "a"}),
    pair("priority-defaults", None, PRIORITY, {"globalDefault": False}),
    refused("ingress-controller", INGRESS_CLASS, {"spec.controller": "a.example/b"}),
    refused("runtime-handler", RUNTIME, {"handler": "b"}),
    pair("runtime-overhead", "update", RUNTIME, {"overhead.podFixed.cpu": "1"}),
    refused("driver-attach", DRIVER, {"spec.attachRequired": False}),
    refused("driver-modes", DRIVER, {"spec.volumeLifecycleModes": ["Ephemeral"]}),
    pair(
        "driver-mutable",
        "update",
        DRIVER,
        {"spec.podInfoOnMount": True, "spec.fsGroupPolicy": "File", "spec.storageCapacity": True},
    ),
    pair("driver-defaults", None, DRIVER, {"spec.volumeLifecycleModes": ["Persistent"]}),
    refused("volume-handle", VOLUME, {"spec.csi.volumeHandle": "b"}),
    refused("volume-other-source", VOLUME, {"spec.csi": GONE, "spec.hostPath.path": "/a"}),
    refused("volume-mode", VOLUME, {"spec.volumeMode": "Block"}),
    refused("volume-affinity", VOLUME, {f"{_TERM}.key": "b"}, first=_AFFINITY),
    refused(
        "volume-secret", VOLUME, {"spec.csi.controllerExpandSecretRef.name": "b"}, first=_EXPAND
    ),
    refused(
        "volume-class-dropped",
        VOLUME,
        {"spec.volumeAttributesClassName": GONE},
        first={"spec.volumeAttributesClassName": "a"},
    ),
    pair("volume-first-values", "update", VOLUME, _AFFINITY | _EXPAND),
    pair(
        "volume-mutable",
        "update",
        VOLUME,
        {
            "spec.accessModes": ["ReadOnlyMany"],
            "spec.capacity.storage": "2Gi",
            "spec.claimRef": {"namespace": "a", "name": "a"},
            "spec.mountOptions": ["ro"],
            "spec.persistentVolumeReclaimPolicy": "Delete",
            "spec.storageClassName": "a",
            "spec.volumeAttributesClassName": "a",
        },
    ),
    refused("quota-scopes", QUOTA, {"spec.scopes": _SCOPES[:1]}),
    pair("quota-reordered", "update", QUOTA, {"spec.scopes": _SCOPES[::-1]}),
    pair("quota-respelled", None, QUOTA, {"spec.hard.pods": 1000}),
    refused("attributes-driver", ATTRIBUTES, {"driverName": "b.example"}),
    refused("attributes-parameters", ATTRIBUTES, {"parameters.a": "2"}),
    refused("capacity-class", CAPACITY, {"storageClassName": "b"}),
    refused("capacity-topology", CAPACITY, {"nodeTopology.matchLabels.a": "b"}),
    pair("capacity-size", "update", CAPACITY, {"capacity": "2Gi"}),
    refused("attachment", ATTACHMENT, {"spec.nodeName": "b"}),
    refused("address-type", SLICE, {"addressType": "IPv6"}),
    refused("revision-data", REVISION, {"data.a": 2}),
    refused("range", RANGE, {"spec.cidrs": ["10.2.0.0/24"]}),
    pair("second-range", "update", RANGE, {"spec.cidrs": ["10.1.0.0/24", "fd00::/112"]}),
    refused("address-parent", ADDRESS, {"spec.parentRef.name": "b"}),
    refused("device-claim", DEVICE_CLAIM, {f"spec.{_REQUEST}.count": 2}),
    pair("device-defaults", None, DEVICE_CLAIM, {f"spec.{_REQUEST}.count": 1}),
    refused("device-template", DEVICE_TEMPLATE, {f"spec.spec.{_REQUEST}.count": 2}),
    refused("device-driver", DEVICE_SLICE, {"spec.driver": "b.example"}),
    refused("device-node", DEVICE_SLICE, {"spec.nodeName": "b"}),
    refused("device-pool", DEVICE_SLICE, {"spec.pool.name": "b"}),
    refused("node-provider", NODE, {"spec.providerID": "b"}, first={"spec.providerID": "a"}),
    refused(
        "node-range", NODE, {"spec.podCIDR": "10.4.0.0/24"}, first={"spec.podCIDR": "10.3.0.0/24"}
    ),
    pair("node-first-provider", "update", NODE, {"spec.providerID": "a"}),
    refused("pod-later-deadline", BARE_POD, {"spec.activeDeadlineSeconds": 10000}, first=_DEADLINE),
    pair("pod-earlier", "update", BARE_POD, {"spec.activeDeadlineSeconds": 900}, first=_DEADLINE),
    refused("pod-gated", BARE_POD, _GATES),
    pair("pod-ungated", "update", BARE_POD, {"spec.schedulingGates": GONE}, first=_GATES),
    pair("gated-node", "update", BARE_POD, _ON_NODE | _NODE_AFFINITY, first=_GATES),
    refused("gated-other-node", BARE_POD, {"spec.nodeSelector.a": "c"}, first=_GATES | _ON_NODE),
    refused("ungated-node", BARE_POD, _ON_NODE),
    pair("waiting-affinity", "update", WAITING_JOB, {f"{POD}.affinity.nodeAffinity": _REQUIRED}),
    refused(
        "waiting-apart",
        WAITING_JOB,
        {f"{POD}.affinity": {"nodeAffinity": _REQUIRED, "podAntiAffinity": {}}},
    ),
    pair("pod-requests", None, BARE_POD, {"spec.containers.0.resources.requests.cpu": "500m"}),
    pair("job-defaults", None, JOB, {"spec.podReplacementPolicy": "TerminatingOrFailed"}),
    pair(
        "iscsi-defaults",
        None,
        DEPLOYMENT,
        {f"{POD}.volumes.0.iscsi.iscsiInterface": "default"},
        first={f"{POD}.volumes": [{"name": "v", "iscsi": _ISCSI}]},
    ),
    pair(
        "no-volume-source",
        None,
        DEPLOYMENT,
        {f"{POD}.volumes.0.emptyDir": {}},
        first={f"{POD}.volumes": [{"name": "v"}]},
    ),
    pair("empty-affinity", "restart", DEPLOYMENT, {f"{POD}.affinity": {}}),
    pair("root-user", "restart", DEPLOYMENT, {f"{POD}.securityContext.runAsUser": 0}),
    pair("env-from-field", "restart", DEPLOYMENT, {f"{APP}.env": _FROM_FIELD}),
    pair(
        "env-zero",
        "restart",
        DEPLOYMENT,
        {f"{APP}.env": env(A="0")},
        first={f"{APP}.env": env(A="")},
    ),
    pair(
        "env-repeated",
        "restart",
        DEPLOYMENT,
        {f"{APP}.env": env(A="1", B="2", C="3") + env(C="4")},
        server_side="refused",
    ),
    pair("metric-respelled", None, AUTOSCALER, {"spec.metrics.0.pods.target.averageValue": "0.5"}),
    pair("scaling-defaults", None, AUTOSCALER, {"spec.behavior.scaleUp.selectPolicy": "Max"}),
    pair("scaling", "update", AUTOSCALER, {"spec.behavior.scaleUp.selectPolicy": "Min"}),
    pair("flow-defaults", None, FLOW, {"spec.matchingPrecedence": 1000}),
    pair("policy-defaults", None, POLICY, {"spec.policyTypes": ["Ingress", "Egress"]}),
    pair("subject-group", None, BINDING, {"subjects.0.apiGroup": RBAC}),
    pair(
        "webhook-defaults",
        None,
        WEBHOOK,
        {"webhooks.0.clientConfig.service.port": 443, "webhooks.0.namespaceSelector": {}},
    ),
    _widget("widget-boolean", "update", "true", True),
    _widget("widget-number", "update", 1, "1"),
    _widget("widget-empty-list", "update", GONE, []),
    _widget("widget-list-gone", "update", [], GONE),
    _widget("widget-empty-mapping", "update", GONE, {}),
    _widget("widget-empty-labels", "update", {}, {"labels": {}}),
    _widget("widget-limit", "update", {"limits": {"on": "true"}}, {"limits": {"on": True}}),
    _widget("widget-float", None, 1, 1.0),
    _widget("widget-same", None, *[["1", 1, "true", False, "", [], {}, {"a": [], "b": "0"}]] * 2),
    # Last, since it would change the pods that come after it.
    pair("limit-defaults", None, LIMITS, {"spec.limits.0.default.ephemeral-storage": "1024Mi"}),
]

# These are slow to copy, so only the control plane gets them.
LARGE_PAIRS = [
    pair("large", "refused", config_map("NAME"), {"data.a": "<" * 45_000}, server_side="update"),
    refused("oversized", config_map("NAME"), {"data.a": "x" * (2**20 + 1)}),
]
