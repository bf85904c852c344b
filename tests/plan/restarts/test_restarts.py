"""What a plan says about config, stamps and pods."""

import pytest

from krm_reloader import stamp
from tests.support.objects import (
    config_map,
    container,
    dump,
    exec_config,
    key_ref,
    secret,
    template,
    thing,
    workload,
)
from tests.support.plan_pairs import APP, GONE, IMAGE, JOB, ON_DELETE, PAIRS, edited, env
from tests.support.planning import plan, said, sentences
from tests.support.programs import kustomize_build, write_tree

OLD, NEW = config_map(data={"a": "1", "b": "2"}), config_map(data={"a": "9", "b": "2"})
WEB = workload()
EDIT = "ConfigMap cfg: key a changes"
MISSED = "this change does not restart the running pods of Deployment web: "


def stamped(*objects, **settings):
    return stamp(dump(*objects), settings).text


@pytest.mark.parametrize("mode", ["client", "server"])
@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)
def test_each_pair_gets_its_action(pair, mode):
    sides = (pair.text(side, mode) for side in ("old", "new"))
    actions = {c.name: c.action for c in plan(*sides, server_side=mode == "server").changes}

    assert actions.get(pair.subject(mode)) == pair.expected(mode)


@pytest.mark.parametrize("strategy", ["env-vars", "annotations", "last-reloaded-from"])
@pytest.mark.parametrize("holders", ["neither", "old", "both"])
def test_a_restart_is_explained_by_source_and_key_whoever_stamped(strategy, holders):
    old = [OLD, WEB] if holders == "neither" else stamped(OLD, WEB, strategy=strategy)
    new = stamped(NEW, WEB, strategy=strategy) if holders == "both" else [NEW, WEB]

    assert said(old, new, strategy=strategy) == {
        "restart Deployment web": [EDIT],
        "update ConfigMap cfg": ["key a changes"],
    }


def test_changed_added_and_removed_keys_are_told_apart():
    old = config_map(data={"a": "1", "b": "1", "c": "1", "same": "1"})
    new = config_map(data={"a": "2", "b": "2", "d": "1", "same": "1"})

    assert said([old, WEB], [new, WEB])["restart Deployment web"] == [
        "ConfigMap cfg: keys a, b change; key d is added; key c is removed"
    ]


def test_a_restart_names_only_the_keys_that_the_pod_sees():
    web = workload(template(container(env=[key_ref("cfg", "a")])))
    new = config_map(data={"a": "9", "b": "9"})

    assert said([OLD, web], [new, web])["restart Deployment web"] == [EDIT]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ([OLD, WEB], stamped(OLD, WEB), "its stamp is added"),
        (
            stamped(OLD, WEB),
            stamped(OLD, WEB, strategy="annotations"),
            "its stamp is now written to",
        ),
        (stamped(OLD, WEB).partition("---")[2], [NEW, WEB], "its stamp changes; to see which"),
        (stamped(NEW, WEB).replace("'9'", "'1'"), [OLD, WEB], "its stamp changes although no key"),
    ],
    ids=["first stamp", "other strategy", "source only in NEW", "stale in OLD"],
)
def test_a_stamp_that_moves_with_no_edit_is_still_explained(old, new, reason):
    [found] = said(old, new)["restart Deployment web"]

    assert found.startswith(f"ConfigMap cfg: {reason}")


def test_a_stale_stamp_in_new_is_a_change_that_reaches_no_pod():
    old = stamped(OLD, WEB)

    assert said(old, old.replace("a: '1'", "a: '9'")) == {
        "update ConfigMap cfg": [
            "key a changes",
            f"{MISSED}the workload's stamp in NEW is stale; run krm-reloader stamp on NEW again",
        ]
    }


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"ignoreSources": ["ConfigMap/cfg"]}, "it is listed in the setting ignoreSources"),
        ({"ignoreWorkloads": ["Deployment/web"]}, "it is listed in the setting ignoreWorkloads"),
        ({"autoReloadAll": False}, "no Reloader annotation on the workload asks to track it"),
    ],
)
def test_an_untracked_edit_names_the_workload_that_misses_it(settings, why):
    assert said([OLD, WEB], [NEW, WEB], **settings) == {
        "update ConfigMap cfg": ["key a changes", MISSED + why]
    }


def test_an_untracked_edit_is_not_missed_by_pods_that_restart_anyway():
    found = said([OLD, WEB], [NEW, edited(WEB, IMAGE)], ignoreSources=["ConfigMap/cfg"])

    assert found == {
        "restart Deployment web": [
            "spec.template.spec.containers[app].image changes from app:1 to app:2"
        ],
        "update ConfigMap cfg": ["key a changes"],
    }


PARTITION = "spec.updateStrategy.rollingUpdate.partition"


@pytest.mark.parametrize(
    ("kind", "fields", "action", "note"),
    [
        ("Deployment", {"spec.paused": True}, "update", "is paused"),
        ("Deployment", {"spec.replicas": 0}, "update", "has no replicas"),
        ("DaemonSet", ON_DELETE, "update", "uses OnDelete"),
        (
            "StatefulSet",
            {"spec.replicas": 3, PARTITION: 3},
            "update",
            "has a rolling update partition",
        ),
        (
            "StatefulSet",
            {"spec.replicas": 3, PARTITION: 2},
            "restart",
            "has a rolling update partition",
        ),
    ],
)
def test_a_rollout_that_is_held_back_says_so(kind, fields, action, note):
    web = edited(workload(kind=kind), fields)

    cause, held = said([OLD, web], [NEW, web])[f"{action} {kind} web"]

    assert cause == EDIT
    assert held.startswith(note)


def test_lifting_a_pause_warns_of_pods_that_were_behind():
    assert said([edited(WEB, {"spec.paused": True})], [WEB])["update Deployment web"] == [
        "spec.paused is removed",
        "any pods that still run an earlier pod template may now restart",
    ]


def test_raising_a_partition_releases_no_pod():
    old, new = (edited(workload(kind="StatefulSet"), {PARTITION: item}) for item in (1, 2))

    assert said([old], [new]) == {"update StatefulSet web": [f"{PARTITION} changes from 1 to 2"]}


def test_a_cron_job_takes_new_config_without_a_restart():
    cron = thing(
        "batch/v1", "CronJob", "c", spec={"jobTemplate": {"spec": {"template": template()}}}
    )

    assert said([OLD, cron], [NEW, cron]) == {
        "update ConfigMap cfg": ["key a changes"],
        "update CronJob c": [
            EDIT,
            "running pods are not restarted; the next Job gets the new template",
        ],
    }


@pytest.mark.parametrize(
    "metadata",
    [
        {"name": "NAME", "annotations": {"helm.sh/hook": "pre-upgrade"}},
        {"name": "NAME", "labels": {"kustomize.toolkit.fluxcd.io/force": "enabled"}},
        {"generateName": "NAME"},
    ],
)
def test_a_job_that_is_made_anew_is_not_refused(metadata):
    job = edited(JOB, {"metadata": metadata})

    assert said([job], [edited(job, IMAGE)])["restart Job NAME"] == [
        "spec.template.spec.containers[app].image changes from app:1 to app:2",
        "is deleted and created again, since it cannot be updated",
    ]


def test_pods_that_restart_on_a_refused_source_are_warned_of():
    old, new = (edited(item, {"immutable": True}) for item in (OLD, NEW))

    assert said([old, WEB], [new, WEB]) == {
        "refused ConfigMap cfg": [
            "data.a cannot change, since the ConfigMap is immutable; "
            "delete the ConfigMap first, or give it a new name"
        ],
        "restart Deployment web": [
            EDIT,
            "the API server refuses the change to ConfigMap cfg, so the new pods may get its old "
            "content",
        ],
    }


def test_a_new_workload_whose_labels_miss_its_selector_is_refused():
    web = edited(WEB, {"spec.selector.matchLabels.app": "other"})

    assert list(said([OLD], [OLD, web])) == ["refused Deployment web"]


def test_a_deleted_source_names_who_requires_it():
    assert said([OLD, WEB], [WEB])["delete ConfigMap cfg"] == ["Deployment web still requires it"]


def test_template_fields_are_named_by_container_and_variable():
    old = edited(WEB, {f"{APP}.env": env(A="1", B="2")})
    new = edited(WEB, {f"{APP}.env": env(A="2", C="3"), f"{APP}.envFrom": GONE})

    assert said([old], [new])["restart Deployment web"] == [
        "spec.template.spec.containers[app].env[A].value changes",
        "spec.template.spec.containers[app].env[C] is added",
        "spec.template.spec.containers[app].env[B] is removed",
        "spec.template.spec.containers[app].envFrom is removed",
    ]


ROLLOUT = workload(kind="Rollout", api_version="argoproj.io/v1alpha1")
PROMETHEUS = thing("monitoring.coreos.com/v1", "Prometheus", "web", spec={"configMaps": ["cfg"]})
CAMEL = thing(
    "camel.apache.org/v1",
    "Integration",
    "web",
    annotations={"reloader.stakater.com/auto": "true"},
    spec={"traits": {"mount": {"configs": ["configmap:cfg"]}}},
)
CACHE = thing("a.example/v1", "Cache", "web", spec={"shards": [{"name": "a", "pods": template()}]})
ROWS = [{"group": "a.example", "kind": "Cache", "podTemplates": ["spec.shards[].pods"]}]


@pytest.mark.parametrize("custom", [ROLLOUT, PROMETHEUS, CAMEL, CACHE], ids=lambda o: o["kind"])
@pytest.mark.parametrize("first", [False, True], ids=["edit", "first stamp"])
def test_a_custom_kind_restarts_for_its_config(custom, first):
    new = stamped(OLD, custom, kinds=ROWS) if first else [NEW, custom]

    found = said([OLD, custom], new, kinds=ROWS)

    assert found[f"restart {custom['kind']} web"] == [
        "ConfigMap cfg: its stamp is added" if first else EDIT
    ]


@pytest.mark.parametrize(
    ("custom", "changes", "action", "last"),
    [
        (ROLLOUT, IMAGE, "restart", "image changes from app:1 to app:2"),
        (ROLLOUT, {"spec.replicas": 2}, "update", "spec.replicas is added"),
        (
            PROMETHEUS,
            {"spec.version": "3"},
            "update",
            "operator may restart pods because of this change",
        ),
        (PROMETHEUS, {"spec.podMetadata.annotations.a": "b"}, "restart", "is added"),
        (
            CACHE,
            {"spec.shards": [{"name": item, "pods": template()} for item in "ab"]},
            "update",
            "spec.shards[b] is added",
        ),
    ],
)
def test_a_custom_kind_restarts_only_for_fields_of_its_pods(custom, changes, action, last):
    found = said([custom], [edited(custom, changes)], kinds=ROWS)

    assert found[f"{action} {custom['kind']} web"][-1].endswith(last)


def test_a_producer_is_named_with_the_field_that_changes():
    web = workload(template(container(secrets=["sec"])))
    old = thing("external-secrets.io/v1", "ExternalSecret", "sec", spec={"data": [{"a": "1"}]})
    new = edited(old, {"spec.data.0.a": "2"})

    assert said([old, web], [new, web])["restart Deployment web"] == [
        "Secret sec (from ExternalSecret sec): field spec.data changes",
        "new pods can start before Secret sec is updated and keep running with its old content, "
        "because a controller writes the new content only after the ExternalSecret is applied",
    ]


@pytest.mark.parametrize("is_stamped", [False, True])
def test_a_generators_new_name_is_explained_by_its_keys(tmp_path, is_stamped):
    def built(value):
        generator = {"name": "cfg", "literals": [f"a={value}", "b=2"]}
        kustomization = {"resources": ["web.yaml"], "configMapGenerator": [generator]}
        kustomization |= {"transformers": ["fn.yaml"] * is_stamped}
        files = {"kustomization.yaml": kustomization, "web.yaml": WEB, "fn.yaml": exec_config()}
        return kustomize_build(write_tree(tmp_path, {k: dump(v) for k, v in files.items()})).stdout

    restart, create, delete = plan(built(1), built(9)).changes

    assert sentences(restart) == [f"ConfigMap {delete.name} is now {create.name}: key a changes"]
    assert sentences(create) == [f"replaces {delete.name}: key a changes"]


def test_rewrapped_base64_is_no_change():
    old = secret(data={"a": "x" * 60})
    new = edited(old, {"data.a": f"{old['data']['a'][:40]}\n{old['data']['a'][40:]}\n"})

    assert said([old], [new]) == {}


def test_reasons_stay_short_when_everyone_uses_many_keys():
    old, new = (config_map(data={f"k{i:02}": value for i in range(30)}) for value in "12")

    found = said([old, WEB], [new, WEB])

    assert found["restart Deployment web"][0].endswith("k09 and 20 more change")
    assert found["update ConfigMap cfg"][0].endswith("k29 change")
