import hashlib
import itertools
import json

import pytest

from tests.support.objects import (
    Run,
    config_map,
    container,
    dump,
    key_ref,
    secret,
    sha,
    stamps_in,
    template,
    workload,
)

CFG, HASH = "STAKATER_CFG_CONFIGMAP", sha({"a": "1"})
RECORD = "reloader.stakater.com/last-reloaded-from"
STRATEGIES = ["env-vars", "annotations", "last-reloaded-from"]
BOTH = workload(template(container(config_maps=["cfg"], secrets=["sec"])), namespace="shop")


def pod_spec(run):
    return run.last["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    ("name", "strategy", "expected"),
    [
        ("app--config.v2", "env-vars", "STAKATER_APP_CONFIG_V2_CONFIGMAP"),
        ("1st", "env-vars", "STAKATER_1ST_CONFIGMAP"),
        ("a" * 63, "annotations", "configmap.krm-reloader.dev/" + "a" * 63),
        (
            "a" * 64,
            "annotations",
            f"configmap.krm-reloader.dev/{'a' * 54}-{hashlib.sha256(b'a' * 64).hexdigest()[:8]}",
        ),
    ],
)
def test_a_stamps_name(name, strategy, expected):
    pods = template(container(config_maps=[name]))
    assert Run(config_map(name), workload(pods), strategy=strategy).stamps == {expected: HASH}


MOUNT = {"volumeMounts": [{"name": "v"}]}
LATER_MOUNT = {"volumeMounts": [{"name": "w"}]}
ENV = {"config_maps": ["cfg"]}


@pytest.mark.parametrize(
    ("second", "third", "init", "index"),
    [
        (ENV, MOUNT, {}, 2),
        (MOUNT, MOUNT, {}, 1),
        ({}, ENV, {}, 2),
        (ENV, {}, MOUNT, 0),
        ({}, {}, ENV, 0),
        (LATER_MOUNT, ENV, {}, 2),
        (LATER_MOUNT, {}, {}, 0),
    ],
)
def test_the_variable_goes_to_the_container_that_reloader_picks(second, third, init, index):
    volumes = [{"name": name, "configMap": {"name": "cfg"}} for name in "vw"]
    containers = container("a"), container("b", **second), container("c", **third)
    pods = template(*containers, initContainers=[container("i", **init)], volumes=volumes)
    stamped = [
        bool(stamps_in(entry))
        for entry in pod_spec(Run(config_map(), workload(pods)))["containers"]
    ]
    assert stamped == [position == index for position in range(3)]


def test_stamps_stand_sorted_after_the_users_entries():
    old = {"name": "STAKATER_SEC_SECRET", "value": "0" * 40}
    env = [{"name": "Z", "value": "1"}, old, {"name": "A", "value": "$(Z)"}]
    run = Run(
        config_map(),
        secret(),
        workload(template(container(config_maps=["cfg"], secrets=["sec"], env=env))),
    )
    names = [variable["name"] for variable in pod_spec(run)["containers"][0]["env"]]
    assert names == ["Z", "A", CFG, "STAKATER_SEC_SECRET"]


def test_the_record_of_one_source():
    assert Run(config_map(), workload(namespace="shop"), strategy="last-reloaded-from").stamps == {
        RECORD: f'{{"kind":"configmap","name":"cfg","namespace":"shop",'
        f'"hash":"{HASH}","containers":["app"]}}'
    }


def test_the_record_of_several_sources():
    record = json.loads(
        Run(config_map(), secret(), BOTH, strategy="last-reloaded-from").stamps[RECORD]
    )
    hashes = {"cfg": HASH, "sec": sha({"password": "hunter2"})}
    assert (record["name"], record["hash"]) == ("cfg", sha(hashes))
    assert {source["name"]: source["hash"] for source in record["sources"]} == hashes


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(STRATEGIES, 2)))
def test_switching_strategy_leaves_no_trace_of_the_old(old, new):
    objects = config_map(), secret(), BOTH
    assert (
        Run(Run(*objects, strategy=old).text, strategy=new).text == Run(*objects, strategy=new).text
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_removing_the_last_stamp_restores_the_original(strategy):
    bare = workload({"spec": template()["spec"]})
    stamped = Run(config_map(), bare, strategy=strategy).text
    assert Run(stamped, autoReloadAll=False).text == dump(config_map(), bare)


@pytest.mark.parametrize(("old", "new"), list(itertools.product(STRATEGIES, repeat=2)))
def test_the_stamp_of_a_source_out_of_view_is_kept(old, new):
    stamped = Run(config_map(), secret(), BOTH, strategy=old).last
    assert (
        Run(config_map(), stamped, strategy=new).last
        == Run(config_map(), secret(), BOTH, strategy=new).last
    )


def test_a_shared_stamp_is_kept_when_all_its_sources_are_out_of_view():
    pods = template(container(config_maps=["a.b", "a-b"]))
    assert Run(Run(config_map("a.b"), config_map("a-b"), workload(pods)).last).unchanged


def test_the_stamp_of_an_absent_optional_source_is_removed():
    original = workload(template(container(env=[key_ref("cfg", "a", optional=True)])))
    stamped = Run(config_map(), original)
    assert stamped.stamps
    assert Run(stamped.last).last == original


def test_a_users_variable_with_a_stamps_name_stays():
    own = {"name": CFG, "value": "mine"}
    run = Run(config_map(), workload(template(container(config_maps=["cfg"], env=[own]))))
    assert run.stamps == {CFG: "mine", "configmap.krm-reloader.dev/cfg": HASH}
    assert run.warnings == [
        f"already defines the env var {CFG}, which a stamp needs, so that stamp is written as an "
        "annotation instead; rename your env var"
    ]


SHARING = """\
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: cfg, namespace: a}, data: {a: "1"}}
- &whole
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: a, annotations: &notes {team: x}}
  spec:
    template: &pods
      metadata: {annotations: *notes}
      spec:
        containers:
        - {name: app, envFrom: [{configMapRef: {name: cfg}}], env: &env [{name: A, value: b}]}
        initContainers:
        - {name: init, env: *env}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: aliased, namespace: b}
  spec: {template: *pods}
- <<: *whole
  metadata: {name: merged, namespace: b}
"""


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_stamp_never_spreads_through_anchors(strategy):
    _, web, aliased, merged = Run(SHARING, strategy=strategy).last["items"]
    assert len(stamps_in(web["spec"]["template"])) == 1
    untouched = [
        aliased,
        merged,
        web["metadata"],
        web["spec"]["template"]["spec"]["initContainers"],
    ]
    assert stamps_in(untouched) == {}
