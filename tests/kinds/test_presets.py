import jsonschema
import pytest

from krm_reloader.kinds.built_in import BUILT_IN, ROWS
from krm_reloader.settings.nested_schemas import NESTED
from tests.support.objects import (
    Run,
    config_map,
    container,
    custom_kinds,
    secret,
    sha,
    stamps_by_name,
    template,
    thing,
    workload,
)

HASH = sha({"a": "1"})
AUTO = {"reloader.stakater.com/auto": "true"}
EACH_KIND = pytest.mark.parametrize(
    ("custom", "expect"),
    custom_kinds(),
    ids=[f"{o['apiVersion']}/{o['kind']}" for o, _ in custom_kinds()],
)


def test_the_table_is_in_the_format_that_users_write():
    assert list(jsonschema.Draft202012Validator(NESTED["kinds"]).iter_errors(ROWS)) == []


def test_every_custom_kind_has_a_sample():
    sampled = {(sample["apiVersion"].split("/")[0], sample["kind"]) for sample, _ in custom_kinds()}
    # tests/stamping/test_edition_2.py has the samples of later editions.
    first = {key for key, row in BUILT_IN.items() if "edition" not in row}
    assert sampled == {key for key in first if key[0] not in ("apps", "batch")}


@pytest.mark.parametrize("strategy", ["env-vars", "annotations"])
@EACH_KIND
def test_the_stamp_goes_to_each_holder(custom, expect, strategy):
    run = Run(config_map(), custom, strategy=strategy)
    as_env = "env" in expect and (strategy == "env-vars" or expect.get("fixed"))
    name = "STAKATER_CFG_CONFIGMAP" if as_env else "configmap.krm-reloader.dev/cfg"
    holders = expect.get("env") or expect["annotations"]
    assert [(result.field, result.message) for result in run.results] == [
        (h, f"stamped {name}") for h in holders
    ]
    assert run.text.count(HASH) == run.text.count(name) == len(holders)


@EACH_KIND
def test_costly_kinds_must_opt_in(custom, expect):
    run = Run(config_map(), {**custom, "metadata": {"name": "it"}})
    assert run.unchanged == expect.get("optIn", False)


@EACH_KIND
def test_nothing_but_the_stamp_and_its_own_parents_is_made(custom, expect):
    stamped = Run(config_map(), custom, strategy="annotations").text
    assert Run(stamped, resourcesToIgnore="configmaps").last == custom


def test_a_list_makes_no_part_that_is_absent():
    listing = {"configmap.reloader.stakater.com/reload": "cfg"}
    kafka = thing("kafka.strimzi.io/v1", "Kafka", "k", annotations=listing, spec={"kafka": {}})
    run = Run(config_map(), kafka)
    assert (list(run.last["spec"]), len(run.stamps)) == (["kafka"], 1)


def test_a_key_selector_narrows_the_hash():
    spec = {"thanos": {"objectStorageConfig": {"name": "sec", "key": "a"}}}
    run = Run(
        secret(data={"a": "1", "b": "2"}),
        thing("monitoring.coreos.com/v1", "Prometheus", "p", spec=spec),
    )
    assert run.stamps == {"secret.krm-reloader.dev/sec": HASH}


@pytest.mark.parametrize(
    ("refused", "field"),
    [
        (
            workload(
                {**template(), "metadata": {"name": "v1"}},
                api_version="serving.knative.dev/v1",
                kind="Service",
            ),
            "spec.template.metadata.name",
        ),
        (
            workload(
                api_version="apps.kruise.io/v1alpha1",
                kind="CloneSet",
                spec={"updateStrategy": {"type": "InPlaceOnly"}},
            ),
            "spec.updateStrategy.type",
        ),
        (
            workload(
                api_version="argoproj.io/v1alpha1",
                kind="Rollout",
                annotations={"reloader.stakater.com/rollout-strategy": "restart"},
            ),
            'metadata.annotations["reloader.stakater.com/rollout-strategy"]',
        ),
    ],
)
def test_a_stamp_that_would_be_refused_is_skipped_with_a_warning(refused, field):
    run = Run(config_map(), refused)
    assert run.unchanged
    assert [(result.severity, result.field) for result in run.results] == [("warning", field)]


@pytest.mark.parametrize(
    ("triggers", "warns"),
    [
        (None, False),
        ([], True),
        ([{"type": "ImageChange"}], True),
        ([{"type": "ConfigChange"}], False),
    ],
)
def test_a_deployment_config_needs_its_trigger(triggers, warns):
    config = workload(
        api_version="apps.openshift.io/v1", kind="DeploymentConfig", spec={"triggers": triggers}
    )
    assert bool(Run(config_map(), config).warnings) == warns


def rollout(kind, annotations):
    ref = {"apiVersion": "apps/v1", "kind": kind, "name": "web"}
    return thing(
        "argoproj.io/v1alpha1", "Rollout", "r", annotations=annotations, spec={"workloadRef": ref}
    )


@pytest.mark.parametrize(
    "target",
    [
        workload(),
        workload(kind="ReplicaSet"),
        thing("v1", "PodTemplate", "web", template=template()),
    ],
)
def test_what_a_rollout_refers_to_is_stamped_under_its_annotations(target):
    run = Run(config_map(), target, rollout(target["kind"], AUTO), autoReloadAll=False)
    assert stamps_by_name(run.text) == {"web": {"STAKATER_CFG_CONFIGMAP": HASH}}
    assert run.last == rollout(target["kind"], AUTO)


@pytest.mark.parametrize(
    "annotations",
    [
        {"reloader.stakater.com/auto": "false"},
        {"reloader.stakater.com/rollout-strategy": "restart"},
        {"krm-reloader.dev/owner": "x"},
    ],
)
def test_a_rollout_keeps_stamps_off_what_it_refers_to(annotations):
    assert Run(config_map(), workload(), rollout("Deployment", annotations)).unchanged


def test_a_rollout_whose_workload_is_absent_gets_a_warning():
    assert Run(rollout("Deployment", AUTO)).warnings == [
        "Deployment web is not in the input, so its pod template cannot be stamped; add it to the "
        "input"
    ]


def test_a_kind_that_opts_in_by_a_list_tracks_what_a_deployment_would():
    hook = {"configmap.reloader.stakater.com/reload": "named", "helm.sh/hook": "pre-install"}
    objects = (config_map(), config_map("named"))
    job = workload(kind="Job", api_version="batch/v1", annotations=hook)
    assert list(Run(*objects, job).stamps) == ["STAKATER_CFG_CONFIGMAP", "STAKATER_NAMED_CONFIGMAP"]
    assert list(Run(*objects, job, autoReloadAll=False).stamps) == ["STAKATER_NAMED_CONFIGMAP"]


def test_a_mount_in_one_flink_template_counts_for_a_volume_in_another():
    def mounting(key, **spec):
        return template(container(volumeMounts=[{"name": "v", "subPath": key}]), **spec)

    spec = {
        "podTemplate": mounting("a", volumes=[{"name": "v", "configMap": {"name": "cfg"}}]),
        "taskManager": {"podTemplate": mounting("b")},
    }
    flink = thing("flink.apache.org/v1beta1", "FlinkDeployment", "f", annotations=AUTO, spec=spec)
    run = Run(config_map(data={"a": "1", "b": "2", "c": "3"}), flink)
    assert list(run.stamps.values()) == [sha({"a": "1", "b": "2"})]


def test_a_node_set_with_no_template_gets_a_warning():
    run = Run(
        config_map(),
        thing(
            "elasticsearch.k8s.elastic.co/v1",
            "Elasticsearch",
            "e",
            annotations={"configmap.reloader.stakater.com/reload": "cfg"},
            spec={"nodeSets": [{"name": "a", "podTemplate": {}}, {"name": "b"}]},
        ),
    )
    assert list(run.stamps.values()) == [HASH]
    assert [result.field for result in run.results if result.severity == "warning"] == [
        "spec.nodeSets[1]"
    ]


PINNED = {"revisionName": "it-1", "percent": 100}
HOLDS = {
    **{
        kind: (
            {"updateStrategy": {"type": "OnDelete"}},
            {"updateStrategy": {"type": "RollingUpdate"}},
        )
        for kind in ("Prometheus", "Alertmanager", "ThanosRuler")
    },
    "Cluster": ({"primaryUpdateStrategy": "supervised"}, {"primaryUpdateStrategy": "unsupervised"}),
    "Service": (
        {"traffic": [PINNED, {"latestRevision": True, "percent": 0, "tag": "next"}]},
        {"traffic": [{**PINNED, "percent": 90}, {"percent": 10}]},
    ),
}


@pytest.mark.parametrize("kind", HOLDS)
def test_a_stamp_that_restarts_nothing_gets_a_warning(kind):
    custom = next(sample for sample, _ in custom_kinds() if sample["kind"] == kind)
    held, free = ({**custom, "spec": custom["spec"] | spec} for spec in HOLDS[kind])
    assert Run(config_map(), held).codes == ["rollout-held"]
    assert Run(config_map(), free).codes == []
