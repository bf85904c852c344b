"""The built-in kinds, as rows in the format of the `kinds` setting.

A reference that is added to a row moves users' stamps, so it needs a new edition.
"""

from krm_reloader.manifests.fields import Data
from krm_reloader.yamltext.scalars import TRUE_WORDS

_TEMPLATE = ["spec.template"]
_NEXT_JOB = {
    "keepsPods": "running pods are not restarted; the next Job gets the new template",
    "batch": True,
}
_LATER_PODS = {"keepsPods": "running pods are not restarted; only new pods get the new template"}
_COMPARES_TEXT = {"comparesText": True}


def _shaped(shape: str, *paths: str) -> list[Data]:
    return [{"shape": shape, "path": path} for path in paths]


def _named(kind: str, *paths: str, shape: str = "name") -> list[Data]:
    return [{"kind": kind, "shape": shape, "path": path} for path in paths]


def _paused(path: str = "spec.paused") -> Data:
    message = "is paused, so no pod restarts until you resume it"
    return {"path": path, "in": sorted(TRUE_WORDS), "message": message}


def _on_delete() -> Data:
    message = "uses OnDelete, so a pod restarts only when you delete that pod"
    return {"path": "spec.updateStrategy.type", "in": ["OnDelete"], "message": message}


def _partition(path: str = "spec.updateStrategy.rollingUpdate.partition") -> Data:
    message = (
        "has a rolling update partition, so the pods that the partition excludes do not restart"
    )
    return {"path": path, "notIn": ["0", "0%"], "default": "0", "message": message}


def _kruise(kind: str, policies: list[str], *warnings: Data) -> Data:
    message = (
        "uses the update policy InPlaceOnly, which rejects any change to an env var; use "
        "InPlaceIfPossible"
    )
    return {
        "group": "apps.kruise.io",
        "kind": kind,
        "podTemplates": _TEMPLATE,
        # An in-place update patches a changed annotation onto the running pod.
        "strategy": "env-vars",
        "skipWhen": [
            {"path": f"spec.updateStrategy.{path}", "in": ["InPlaceOnly"], "message": message}
            for path in policies
        ],
        "warnWhen": list(warnings),
    }


_PINNED = {
    "path": "spec.traffic[]",
    "every": {"with": "percent", "has": "revisionName"},
    "message": (
        "pins all traffic to named Revisions, so the new Revision gets no traffic until you route "
        "traffic to it"
    ),
}


def _knative(kind: str, *warnings: Data) -> Data:
    message = (
        "sets a fixed Revision name, and Knative rejects a changed template that keeps the same "
        "name; remove the Revision name"
    )
    return {
        "group": "serving.knative.dev",
        "kind": kind,
        "podTemplates": _TEMPLATE,
        "skipWhen": [{"path": "spec.template.metadata.name", "message": message}],
        "warnWhen": list(warnings),
    }


def _monitoring(kind: str, *references: Data) -> Data:
    return {
        "group": "monitoring.coreos.com",
        "kind": kind,
        "podAnnotations": "spec.podMetadata.annotations",
        "references": [
            *_shaped("container", "spec.containers[]", "spec.initContainers[]"),
            *_shaped("volume", "spec.volumes[]"),
            *references,
        ],
        "warnWhen": [_paused(), _on_delete()],
    }


_MOUNTED_LISTS = [*_named("Secret", "spec.secrets[]"), *_named("ConfigMap", "spec.configMaps[]")]


def _secret_keys(*paths: str) -> list[Data]:
    return _named("Secret", *paths, shape="keySelector")


def _ray(kind: str, at: str, **more: object) -> Data:
    redis = ("gcsFaultToleranceOptions.redisPassword", "gcsFaultToleranceOptions.redisUsername")
    head = [
        *_shaped("container", "autoscalerOptions"),
        *_shaped("env", *redis),
    ]
    auth = _named("Secret", "authOptions.secretName")
    parts = [
        {"at": at, "podTemplates": ["headGroupSpec.template"], "references": [*head, *auth]},
        {"at": at, "podTemplates": ["workerGroupSpecs[].template"], "references": auth},
    ]
    return {"group": "ray.io", "kind": kind, "optIn": True, "parts": parts, **more}


def _strimzi(at: str, *containers: str) -> Data:
    return {
        "at": at,
        "podAnnotations": "template.pod.metadata.annotations",
        "references": [
            *_shaped("volume", "template.pod.volumes[]"),
            *_shaped("container", *(f"template.{name}" for name in containers)),
        ],
    }


ROWS: list[Data] = [
    {"group": "apps", "kind": "Deployment", "podTemplates": _TEMPLATE, "warnWhen": [_paused()]},
    {
        "group": "apps",
        "kind": "StatefulSet",
        "podTemplates": _TEMPLATE,
        "warnWhen": [_on_delete(), _partition()],
        "rollout": _COMPARES_TEXT,
    },
    {
        "group": "apps",
        "kind": "DaemonSet",
        "podTemplates": _TEMPLATE,
        "warnWhen": [_on_delete()],
        "rollout": _COMPARES_TEXT,
    },
    {
        "group": "batch",
        "kind": "CronJob",
        "podTemplates": ["spec.jobTemplate.spec.template"],
        "rollout": _NEXT_JOB,
    },
    {
        "group": "batch",
        "kind": "Job",
        "podTemplates": _TEMPLATE,
        "immutable": True,
        "rollout": {"keepsPods": "has not started, so there is no pod to restart", "batch": True},
    },
    {
        "group": "argoproj.io",
        "kind": "Rollout",
        "podTemplates": _TEMPLATE,
        "workloadRef": "spec.workloadRef",
        "skipWhen": [
            {
                "path": 'metadata.annotations["reloader.stakater.com/rollout-strategy"]',
                "in": ["restart"],
                "message": (
                    "has the annotation rollout-strategy: restart, but a stamp always causes a "
                    "full rollout; remove the annotation, or keep using the Reloader controller "
                    "for this Rollout"
                ),
            }
        ],
        "warnWhen": [_paused()],
    },
    {
        "group": "apps.openshift.io",
        "kind": "DeploymentConfig",
        "podTemplates": _TEMPLATE,
        "warnWhen": [
            _paused(),
            {
                "path": "spec.triggers[].type",
                "notIn": ["ConfigChange"],
                "default": "ConfigChange",
                "message": (
                    "has no ConfigChange trigger, so no pod restarts until you start a rollout "
                    "yourself"
                ),
            },
        ],
    },
    _knative("Service", _PINNED),
    _knative("Configuration"),
    _kruise(
        "CloneSet",
        ["type", "rollingUpdate.podUpdatePolicy"],
        _on_delete(),
        _partition("spec.updateStrategy.partition"),
        _partition(),
        _paused("spec.updateStrategy.paused"),
        _paused("spec.updateStrategy.rollingUpdate.paused"),
    ),
    _kruise(
        "StatefulSet",
        ["rollingUpdate.podUpdatePolicy"],
        _on_delete(),
        _partition(),
        _paused("spec.updateStrategy.rollingUpdate.paused"),
    ),
    _kruise(
        "DaemonSet",
        [],
        _on_delete(),
        _partition(),
        _paused("spec.updateStrategy.rollingUpdate.paused"),
    ),
    {
        "group": "leaderworkerset.x-k8s.io",
        "kind": "LeaderWorkerSet",
        "podTemplates": [
            "spec.leaderWorkerTemplate.leaderTemplate",
            "spec.leaderWorkerTemplate.workerTemplate",
        ],
        "warnWhen": [_partition("spec.rolloutStrategy.rollingUpdateConfiguration.partition")],
    },
    _monitoring(
        "Prometheus",
        *_MOUNTED_LISTS,
        *_secret_keys("spec.thanos.objectStorageConfig", "spec.thanos.tracingConfig"),
    ),
    {**_monitoring("PrometheusAgent", *_MOUNTED_LISTS), "edition": 2},
    _monitoring("Alertmanager", *_MOUNTED_LISTS),
    _monitoring(
        "ThanosRuler",
        *_secret_keys(
            "spec.objectStorageConfig",
            "spec.queryConfig",
            "spec.alertmanagersConfig",
            "spec.alertRelabelConfigs",
            "spec.tracingConfig",
        ),
    ),
    {
        "group": "opentelemetry.io",
        "kind": "OpenTelemetryCollector",
        "podAnnotations": "spec.podAnnotations",
        "annotationsReachPods": True,
        "references": [
            *_shaped("container", "spec", "spec.initContainers[]", "spec.additionalContainers[]"),
            *_shaped("volume", "spec.volumes[]"),
            *_named("ConfigMap", "spec.configmaps[].name"),
        ],
        "warnWhen": [
            {
                "path": "spec.mode",
                "in": ["sidecar"],
                "message": (
                    "runs as a sidecar, so no pod restarts until the workload that hosts the "
                    "sidecar restarts"
                ),
            }
        ],
    },
    {
        "group": "kibana.k8s.elastic.co",
        "kind": "Kibana",
        "podTemplates": ["spec.podTemplate"],
        "partial": True,
    },
    {
        "group": "elasticsearch.k8s.elastic.co",
        "kind": "Elasticsearch",
        "optIn": True,
        "podTemplates": ["spec.nodeSets[].podTemplate"],
        "partial": True,
    },
    _ray(
        "RayCluster",
        "spec",
        warnWhen=[
            {
                "path": "spec.upgradeStrategy.type",
                "notIn": ["Recreate"],
                "message": (
                    "does not restart pods when the template changes, unless "
                    "spec.upgradeStrategy.type is Recreate"
                ),
            }
        ],
    ),
    _ray("RayService", "spec.rayClusterConfig"),
    {
        "group": "flink.apache.org",
        "kind": "FlinkDeployment",
        "optIn": True,
        "podTemplates": [
            "spec.podTemplate",
            "spec.jobManager.podTemplate",
            "spec.taskManager.podTemplate",
        ],
        "partial": True,
        "merged": True,
        # The operator merges the templates' lists by position, so a new env var could hit another.
        "strategy": "annotations",
    },
    {
        "group": "kafka.strimzi.io",
        "kind": "Kafka",
        "optIn": True,
        "parts": [
            _strimzi("spec.kafka", "kafkaContainer", "initContainer"),
            _strimzi("spec.entityOperator", "topicOperatorContainer", "userOperatorContainer"),
            _strimzi("spec.cruiseControl", "cruiseControlContainer"),
            _strimzi("spec.kafkaExporter", "container"),
        ],
    },
    {
        "group": "kafka.strimzi.io",
        "kind": "KafkaConnect",
        "optIn": True,
        "parts": [_strimzi("spec", "connectContainer", "initContainer")],
    },
    {
        "group": "postgresql.cnpg.io",
        "kind": "Cluster",
        "optIn": True,
        "env": "spec.env",
        "references": [
            *_shaped("container", "spec"),
            *_shaped("projection", "spec.projectedVolumeTemplate.sources[]"),
        ],
        "warnWhen": [
            {
                "path": "spec.primaryUpdateStrategy",
                "in": ["supervised"],
                "holdsSome": True,
                "message": (
                    "uses the supervised update strategy, so the primary does not restart until "
                    "you perform a switchover"
                ),
            }
        ],
    },
    {
        "group": "keda.sh",
        "kind": "ScaledJob",
        "optIn": True,
        "podTemplates": ["spec.jobTargetRef.template"],
        "rollout": _NEXT_JOB,
    },
    {
        "group": "camel.apache.org",
        "kind": "Integration",
        "optIn": True,
        "envStrings": "spec.traits.environment.vars",
        "references": [
            *_shaped(
                "camel",
                "spec.traits.mount.configs[]",
                "spec.traits.mount.resources[]",
                "spec.traits.environment.vars[]",
            ),
            *_named("ConfigMap", "spec.traits.openapi.configmaps[]"),
            *_shaped(
                "container",
                "spec.template.spec.containers[]",
                "spec.template.spec.initContainers[]",
            ),
            *_shaped("volume", "spec.template.spec.volumes[]"),
        ],
    },
    {
        "group": "helm.toolkit.fluxcd.io",
        "kind": "HelmRelease",
        "edition": 2,
        "postRenderers": "spec.postRenderers",
        "strategy": "annotations",
        "rollout": {"podFields": []},
        "note": (
            "every Deployment, StatefulSet and DaemonSet in its chart restarts. To restart only "
            "some of these workloads, set the HelmRelease's annotation krm-reloader.dev/workloads "
            "to a pattern that matches their names"
        ),
        "warnWhen": [
            {
                "path": "spec.suspend",
                "in": sorted(TRUE_WORDS),
                "message": "is suspended, so no pod restarts until you resume it",
            }
        ],
    },
]

BUILT_IN = {(row["group"], row["kind"]): row for row in ROWS}

# These run pods too, which matters to a plan. A Pod is its own template.
NEVER_STAMPED: dict[tuple[str, str], Data] = {
    (group, kind): {"group": group, "kind": kind, "podTemplates": templates, "rollout": rollout}
    for group, kind, templates, rollout in (
        ("apps", "ReplicaSet", _TEMPLATE, _LATER_PODS),
        ("", "ReplicationController", _TEMPLATE, _LATER_PODS),
        ("", "Pod", [()], {"podFields": ["spec.containers[].image"]}),
    )
}

# What a `workloadRef` can name, and where its template lies.
REFERABLE: dict[tuple[str, str], str] = {
    ("apps", "Deployment"): "spec.template",
    ("apps", "ReplicaSet"): "spec.template",
    ("", "PodTemplate"): "template",
}
