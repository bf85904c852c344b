"""Old and new versions of an object, with what a plan must say.

NAME becomes a unique name, and MODE_NUMBER a digit that differs between the two kinds of apply.
"""

import copy
from typing import NamedTuple

from tests.support.objects import config_map, container, dump, key_ref, secret, thing

GONE = object()
LABELS = {"app": "NAME"}
POD = "spec.template.spec"
APP = f"{POD}.containers.0"
CLAIM = "spec.volumeClaimTemplates.0"
SIZE = "spec.resources.requests.storage"
RBAC = "rbac.authorization.k8s.io"


def edited(data, changes):
    """Return a copy with each dotted path set, or removed where the value is GONE."""
    data = copy.deepcopy(data)
    for path, value in changes.items():
        *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
        node = data
        for step in parents:
            node = node[step] if isinstance(step, int) else node.setdefault(step, {})
        if value is GONE:
            del node[last]
        else:
            node[last] = copy.deepcopy(value)
    return data


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def _pods(**spec):
    app = container(env=env(A="1", B="2"), resources={"limits": {"cpu": "0.5", "memory": "1Gi"}})
    return {"metadata": {"labels": {**LABELS, "tier": "x"}}, "spec": {"containers": [app], **spec}}


def _apps(kind, **spec):
    body = {"selector": {"matchLabels": LABELS}, "template": _pods(), **spec}
    return thing("apps/v1", kind, "NAME", spec=body)


def _binding(kind):
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
    subjects = [{"kind": "User", "name": "a"}]
    return thing(f"{RBAC}/v1", kind, "NAME", roleRef=role, subjects=subjects)


def _class(name, **more):
    return thing("storage.k8s.io/v1", "StorageClass", name, provisioner="example.com/a", **more)


_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
_ONCE = _pods(restartPolicy="Never")
DEPLOYMENT, DAEMONS, REPLICAS = map(_apps, ("Deployment", "DaemonSet", "ReplicaSet"))
STATEFUL = _apps(
    "StatefulSet",
    serviceName="db",
    volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": _CLAIM}],
)
JOB = thing("batch/v1", "Job", "NAME", spec={"template": _ONCE})
WAITING_JOB = edited(JOB, {"spec.suspend": True})
CRON = thing(
    "batch/v1",
    "CronJob",
    "NAME",
    spec={"schedule": "0 0 1 1 *", "jobTemplate": {"spec": JOB["spec"]}},
)
BARE_POD = thing("v1", "Pod", "NAME", spec=_pods()["spec"])
FROZEN_MAP, FROZEN_SECRET = config_map("NAME", immutable=True), secret("NAME", immutable=True)
SERVICE = thing("v1", "Service", "NAME", spec={"selector": LABELS, "ports": [{"port": 80}]})
HEADLESS = edited(SERVICE, {"spec.clusterIP": "None"})
PVC = thing("v1", "PersistentVolumeClaim", "NAME", spec=_CLAIM)
CLASSED_PVC = edited(PVC, {"spec.storageClassName": "NAME-class"})
CLASS = _class("NAME", parameters={"type": "ssd"})
CONFIG = config_map("NAME-config", {"a": "1", "b": "2"})
USES_CONFIG = {f"{APP}.envFrom": [{"configMapRef": {"name": "NAME-config"}}]}
ON_DELETE = {"spec.updateStrategy.type": "OnDelete"}
IMAGE = {f"{APP}.image": "app:2"}
NOTE = {"spec.template.metadata.annotations.note": "x"}


class Pair(NamedTuple):
    """`action` is None for no change. `server_side` replaces it under that kind of apply."""

    name: str
    action: str | None
    old: list
    new: list
    server_side: str | None

    def text(self, side, mode):
        return self._filled(dump(*getattr(self, side)), mode)

    def subject(self, mode):
        """Return the name of the object that changes."""
        return self._filled(self.new[-1]["metadata"]["name"], mode)

    def _filled(self, text, mode):
        number = "1" if mode == "client" else "2"
        return text.replace("NAME", f"{self.name}-{mode}").replace("MODE_NUMBER", number)

    def expected(self, mode):
        return (mode == "server" and self.server_side) or self.action


def pair(name, action, base, changes, *, first=None, beside=None, edit=None, server_side=None):
    """Change `base`, after the changes `first`. `beside` is another object, changed by `edit`."""
    old = edited(base, first or {})
    olds, news = ([beside], [edited(beside, edit or {})]) if beside else ([], [])
    return Pair(name, action, [*olds, old], [*news, edited(old, changes)], server_side)


def config_pair(name, action, base, edit, first=USES_CONFIG):
    return pair(name, action, base, {}, first=first, beside=CONFIG, edit=edit)


def refused(name, base, changes, **more):
    return pair(name, "refused", base, changes, **more)


_EXPRESSION = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["NAME"]}]}
_TIER = {"spec.selector.matchLabels.tier": "x"}
_BYTES = {f"{APP}.resources.limits.memory": "1073741824"}
_MEBIBYTES = {f"{APP}.resources.limits": {"cpu": "500m", "memory": "1024Mi"}}
_DEFAULTS = {
    f"{POD}.dnsPolicy": "ClusterFirst",
    f"{POD}.volumes": [],
    f"{POD}.hostNetwork": False,
    f"{POD}.securityContext": {},
    f"{APP}.imagePullPolicy": "IfNotPresent",
    f"{APP}.args": [],
    "spec.template.metadata.creationTimestamp": None,
}
_PROBE = {f"{APP}.readinessProbe": {"httpGet": {"port": 80}}}
_PROBE_DEFAULTS = {
    f"{APP}.readinessProbe": {
        "httpGet": {"port": 80, "path": "/", "scheme": "HTTP"},
        "periodSeconds": 10,
        "initialDelaySeconds": 0,
    }
}
_VOLUME = {f"{POD}.volumes": [{"name": "v", "secret": {"secretName": "s", "optional": True}}]}
_TOLERATION = {"key": "a", "operator": "Exists"}
_SURGE = {"spec.strategy.rollingUpdate": {"maxSurge": 1}}
_INDEXED = {"spec.completionMode": "Indexed", "spec.completions": 2, "spec.parallelism": 2}
_STRINGS = {"data": GONE, "stringData": {"password": "hunter2", "user": "me"}}
_FAILURES = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}

PAIRS = [
    pair("stateful-in-bytes", "restart", STATEFUL, _BYTES),
    pair("daemons-in-bytes", "restart", DAEMONS, _BYTES),
    pair("in-bytes", None, DEPLOYMENT, _BYTES),
    pair("in-mebibytes", None, DEPLOYMENT, _MEBIBYTES),
    pair("stateful-in-mebibytes", None, STATEFUL, _MEBIBYTES),
    config_pair("config", "restart", DEPLOYMENT, {"data.a": "9"}),
    config_pair("stateful-config", "restart", STATEFUL, {"data.a": "9"}),
    config_pair("daemons-config", "restart", DAEMONS, {"data.b": GONE}),
    config_pair("config-label", None, DEPLOYMENT, {"metadata.labels.x": "y"}),
    config_pair(
        "unused-key",
        None,
        DEPLOYMENT,
        {"data.b": "9"},
        {f"{APP}.env": [key_ref("NAME-config", "a")]},
    ),
    config_pair("on-delete", "update", STATEFUL, {"data.a": "9"}, USES_CONFIG | ON_DELETE),
    pair(
        "opts-out",
        "restart",
        DEPLOYMENT,
        {"metadata.annotations": {"reloader.stakater.com/auto": "false"}},
        first=USES_CONFIG,
        beside=CONFIG,
    ),
    pair("image", "restart", DEPLOYMENT, IMAGE),
    pair("template-note", "restart", DEPLOYMENT, NOTE),
    pair(
        "note-gone", "restart", DEPLOYMENT, {"spec.template.metadata.annotations": GONE}, first=NOTE
    ),
    pair("env-added", "restart", DAEMONS, {f"{APP}.env": env(A="1", B="2", C="3")}),
    pair("env-removed", "restart", DEPLOYMENT, {f"{APP}.env": env(A="1")}),
    pair("env-reordered", "restart", DEPLOYMENT, {f"{APP}.env": env(B="2", A="1")}),
    pair("limit-removed", "restart", STATEFUL, {f"{APP}.resources.limits.cpu": GONE}),
    pair("empty-context", "restart", DEPLOYMENT, {f"{APP}.securityContext": {}}),
    pair("no-token", "restart", DEPLOYMENT, {f"{POD}.automountServiceAccountToken": False}),
    pair("service-links", "restart", DEPLOYMENT, {f"{POD}.enableServiceLinks": True}),
    pair("account", "restart", DEPLOYMENT, {f"{POD}.serviceAccountName": "a"}),
    pair(
        "account-dropped",
        "update",
        DEPLOYMENT,
        {f"{POD}.serviceAccountName": GONE},
        first={f"{POD}.serviceAccountName": "a"},
    ),
    pair(
        "policy-dropped",
        "restart",
        DEPLOYMENT,
        {f"{APP}.imagePullPolicy": GONE},
        first={f"{APP}.imagePullPolicy": "Always"},
    ),
    pair(
        "volume-source",
        "restart",
        DEPLOYMENT,
        {f"{POD}.volumes": [{"name": "v", "emptyDir": {}}]},
        first=_VOLUME,
    ),
    pair("defaults", None, DEPLOYMENT, _DEFAULTS),
    pair("stateful-defaults", None, STATEFUL, _DEFAULTS),
    pair("defaults-dropped", None, DAEMONS, dict.fromkeys(_DEFAULTS, GONE), first=_DEFAULTS),
    pair("probe-defaults", None, DEPLOYMENT, _PROBE_DEFAULTS, first=_PROBE),
    pair(
        "file-mode", None, DEPLOYMENT, {f"{POD}.volumes.0.secret.defaultMode": 420}, first=_VOLUME
    ),
    pair("probe-zero", None, DEPLOYMENT, {f"{APP}.readinessProbe.timeoutSeconds": 0}, first=_PROBE),
    pair(
        "null-note",
        None,
        DEPLOYMENT,
        {"spec.template.metadata.annotations.empty": None},
        first=NOTE,
        server_side="restart",
    ),
    pair("own-note", "update", DEPLOYMENT, {"metadata.annotations.note": "x"}),
    pair("scaled", "update", DEPLOYMENT, {"spec.replicas": 2}),
    pair("paused", "update", DEPLOYMENT, IMAGE | {"spec.paused": True}),
    pair("no-replicas", "update", DEPLOYMENT, IMAGE, first={"spec.replicas": 0}),
    pair(
        "partition", "update", STATEFUL, IMAGE | {"spec.updateStrategy.rollingUpdate.partition": 1}
    ),
    pair("replica-set", "update", REPLICAS, IMAGE),
    refused("selector", DEPLOYMENT, _TIER),
    refused("selector-narrowed", DEPLOYMENT, {"spec.selector.matchLabels.tier": GONE}, first=_TIER),
    refused("selector-respelled", DEPLOYMENT, {"spec.selector": _EXPRESSION}),
    refused("daemons-selector", DAEMONS, _TIER),
    refused("replicas-selector", REPLICAS, _TIER),
    pair("no-expressions", None, DEPLOYMENT, {"spec.selector.matchExpressions": []}),
    refused(
        "expression-misses",
        DAEMONS,
        {"spec.template.metadata.labels.app": GONE},
        first={"spec.selector": _EXPRESSION},
    ),
    refused("labels-miss", DEPLOYMENT, {"spec.template.metadata.labels.app": "other"}),
    pair(
        "recreate", "update", DEPLOYMENT, {"spec.strategy.type": "Recreate"}, server_side="refused"
    ),
    pair(
        "surge-to-recreate",
        "update",
        DEPLOYMENT,
        {"spec.strategy": {"type": "Recreate"}},
        first=_SURGE,
    ),
    refused("recreate-with-surge", DEPLOYMENT, {"spec.strategy.type": "Recreate"}, first=_SURGE),
    refused("stateful-selector", STATEFUL, _TIER),
    refused("service-name", STATEFUL, {"spec.serviceName": "other"}),
    refused("parallel", STATEFUL, {"spec.podManagementPolicy": "Parallel"}),
    refused("template-size", STATEFUL, {f"{CLAIM}.{SIZE}": "2Gi"}),
    refused("template-class", STATEFUL, {f"{CLAIM}.spec.storageClassName": "fast"}),
    refused("template-label", STATEFUL, {f"{CLAIM}.metadata.labels.a": "b"}),
    refused("template-annotation", STATEFUL, {f"{CLAIM}.metadata.annotations.a": "b"}),
    refused("template-gone", STATEFUL, {"spec.volumeClaimTemplates": GONE}),
    pair(
        "template-respelled",
        None,
        STATEFUL,
        {
            f"{CLAIM}.{SIZE}": "1073741824",
            f"{CLAIM}.apiVersion": "v1",
            f"{CLAIM}.kind": "PersistentVolumeClaim",
            f"{CLAIM}.spec.volumeMode": "Filesystem",
            f"{CLAIM}.metadata.annotations": {},
            "spec.podManagementPolicy": "OrderedReady",
        },
    ),
    pair(
        "history", "update", STATEFUL, {"spec.revisionHistoryLimit": 3, "spec.minReadySeconds": 5}
    ),
    refused("to-on-delete", STATEFUL, ON_DELETE),
    pair(
        "to-on-delete-null",
        "update",
        STATEFUL,
        ON_DELETE | {"spec.updateStrategy.rollingUpdate": None},
        server_side="refused",
    ),
    pair(
        "named-to-on-delete",
        "update",
        STATEFUL,
        ON_DELETE,
        first={"spec.updateStrategy.type": "RollingUpdate"},
    ),
    pair("daemons-to-on-delete", "update", DAEMONS, ON_DELETE),
    refused("job-note", JOB, NOTE),
    refused("job-image", JOB, IMAGE),
    refused("job-env", JOB, {f"{APP}.env": env(A="1")}),
    refused("job-node", JOB, {f"{POD}.nodeSelector.a": "b"}),
    refused("job-suspending", JOB, NOTE | {"spec.suspend": True}),
    refused("job-completions", JOB, {"spec.completions": 2}),
    refused("job-mode", JOB, _INDEXED),
    refused("job-failures", JOB, {"spec.podFailurePolicy": _FAILURES}),
    pair("job-same", None, JOB, {}, first={"spec.podFailurePolicy": _FAILURES}),
    pair(
        "job-elastic", "update", JOB, {"spec.completions": 3, "spec.parallelism": 3}, first=_INDEXED
    ),
    pair("job-limits", "update", JOB, {"spec.parallelism": 2, "spec.backoffLimit": 1}),
    refused(
        "job-success", JOB, {"spec.successPolicy.rules": [{"succeededCount": 1}]}, first=_INDEXED
    ),
    refused("job-index-limit", JOB, {"spec.backoffLimitPerIndex": 1}, first=_INDEXED),
    refused("job-manager", JOB, {"spec.managedBy": "example.com/a"}),
    refused("job-inelastic", JOB, {"spec.completions": 3}, first=_INDEXED),
    refused("waiting-limit", WAITING_JOB, {f"{APP}.resources.limits.cpu": "1"}),
    pair("waiting-tolerant", "update", WAITING_JOB, {f"{POD}.tolerations": [_TOLERATION]}),
    refused("waiting-image", WAITING_JOB, IMAGE),
    pair("waiting-note", "update", WAITING_JOB, NOTE | {f"{POD}.nodeSelector.a": "b"}),
    pair("cron", "update", CRON, {f"spec.jobTemplate.{APP}.image": "app:2"}),
    refused("pod-env", BARE_POD, {"spec.containers.0.env": env(A="9", B="2")}),
    refused("pod-limit", BARE_POD, {"spec.containers.0.resources.limits.cpu": "1"}),
    refused(
        "pod-intolerant",
        BARE_POD,
        {"spec.tolerations": GONE},
        first={"spec.tolerations": [_TOLERATION]},
    ),
    pair("pod-image", "restart", BARE_POD, {"spec.containers.0.image": "app:2"}),
    pair(
        "pod-tolerant",
        "update",
        BARE_POD,
        {"spec.tolerations": [_TOLERATION | {"key": "b"}, _TOLERATION]},
        first={"spec.tolerations": [_TOLERATION]},
    ),
    pair("pod-deadline", "update", BARE_POD, {"spec.activeDeadlineSeconds": 9999}),
    pair("pod-note", "update", BARE_POD, {"metadata.annotations.note": "x"}),
    refused("frozen-data", FROZEN_MAP, {"data.a": "9"}),
    refused("frozen-key-gone", FROZEN_MAP, {"data.b": GONE}, first={"data.b": "2"}),
    refused("frozen-binary", FROZEN_MAP, {"binaryData.b": "YQ=="}),
    refused("thawed", FROZEN_MAP, {"immutable": False}),
    refused("flag-dropped", FROZEN_MAP, {"immutable": GONE}),
    pair("frozen-label", "update", FROZEN_MAP, {"metadata.labels.a": "b"}),
    pair("freezing", "update", config_map("NAME"), {"immutable": True, "data.a": "9"}),
    refused("frozen-secret", FROZEN_SECRET, {"data.password": "YQ=="}),
    refused("thawed-secret", FROZEN_SECRET, {"immutable": False}),
    pair("as-strings", None, FROZEN_SECRET, {"data": GONE, "stringData.password": "hunter2"}),
    pair("string-dropped", "update", FROZEN_SECRET, {"stringData.user": GONE}, first=_STRINGS),
    refused("secret-type", secret("NAME"), {"type": "example.com/a"}),
    refused("type-dropped", secret("NAME", type="example.com/a"), {"type": GONE}),
    pair("opaque", None, secret("NAME"), {"type": "Opaque"}),
    refused("to-headless", SERVICE, {"spec.clusterIP": "None"}),
    refused("from-headless", HEADLESS, {"spec.clusterIP": "10.0.0.9"}),
    pair("headless-dropped", "update", HEADLESS, {"spec.clusterIP": GONE}),
    refused("headless-balanced", HEADLESS, {"spec.type": "LoadBalancer"}),
    refused("headless-node-port", HEADLESS, {"spec.type": "NodePort", "spec.clusterIP": GONE}),
    pair("empty-address", None, SERVICE, {"spec.clusterIP": ""}),
    pair("node-port", "update", SERVICE, {"spec.type": "NodePort"}),
    pair(
        "external",
        "update",
        SERVICE,
        {"spec.type": "ExternalName", "spec.externalName": "a.example"},
    ),
    refused("claim-modes", PVC, {"spec.accessModes": ["ReadWriteMany"]}),
    refused("claim-block", PVC, {"spec.volumeMode": "Block"}),
    refused("claim-class", CLASSED_PVC, {"spec.storageClassName": "other"}),
    refused("claim-class-dropped", CLASSED_PVC, {"spec.storageClassName": GONE}),
    refused("claim-volume", PVC, {"spec.volumeName": "b"}, first={"spec.volumeName": "a"}),
    pair("claim-first-volume", "update", PVC, {"spec.volumeName": "a"}),
    pair("claim-first-class", "update", PVC, {"spec.storageClassName": "other"}),
    refused(
        "bound-shrinks",
        CLASSED_PVC,
        {SIZE: "512Mi"},
        beside=_class("NAME-class", allowVolumeExpansion=True),
    ),
    refused("bound-cannot-grow", CLASSED_PVC, {SIZE: "2Gi"}, beside=_class("NAME-class")),
    pair(
        "bound-grows",
        "update",
        CLASSED_PVC,
        {SIZE: "2Gi"},
        beside=_class("NAME-class", allowVolumeExpansion=True),
    ),
    refused("role", _binding("RoleBinding"), {"roleRef.name": "edit"}),
    refused("cluster-role", _binding("ClusterRoleBinding"), {"roleRef.name": "edit"}),
    pair("role-group", None, _binding("RoleBinding"), {"roleRef.apiGroup": GONE}),
    pair("subject", "update", _binding("RoleBinding"), {"subjects.0.name": "b"}),
    refused("provisioner", CLASS, {"provisioner": "example.com/b"}),
    refused("parameters", CLASS, {"parameters.type": "hdd"}),
    refused("reclaim", CLASS, {"reclaimPolicy": "Retain"}),
    refused("binding-mode", CLASS, {"volumeBindingMode": "WaitForFirstConsumer"}),
    pair("expansion", "update", CLASS, {"allowVolumeExpansion": True}),
]
