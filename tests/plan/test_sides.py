"""How the objects of two sides are matched, and how an export is read."""

import pytest

from krm_reloader import stamp
from krm_reloader.results import ReloaderError
from tests.support.objects import (
    config_map,
    container,
    dump,
    load,
    secret,
    template,
    thing,
    workload,
)
from tests.support.plan_pairs import (
    APP,
    CLASSED_PVC,
    GONE,
    IMAGE,
    NOTE,
    SIZE,
    WAITING_JOB,
    edited,
    env,
)
from tests.support.planning import LAST_APPLIED, exported, plan, said

CFG, WEB = config_map(), workload(template(container()))


def places(old, new, **settings):
    return [(item.action, item.namespace) for item in plan(old, new, **settings).changes]


def in_(namespace, value="1"):
    return config_map(data={"a": value}, namespace=namespace)


@pytest.mark.parametrize(
    ("old", "new", "settings", "expected"),
    [
        ([in_(None)], [in_("default")], {}, []),
        ([in_("a")], [in_("b")], {}, [("create", "b"), ("delete", "a")]),
        ([exported(CFG)], [in_(None, "2")], {}, [("update", "prod")]),
        ([exported(CFG)], [CFG], {"namespace": "b"}, [("create", "b"), ("delete", "prod")]),
        ([in_("a"), in_("b")], [in_("a"), in_("b", "2")], {}, [("update", "b")]),
        (
            [in_(None)],
            [in_("a"), in_("b")],
            {},
            [("create", "a"), ("create", "b"), ("delete", "default")],
        ),
    ],
)
def test_objects_are_matched_by_the_namespace_that_they_land_in(old, new, settings, expected):
    assert places(old, new, **settings) == expected


def test_an_object_that_could_be_in_two_namespaces_of_an_export_needs_the_setting():
    export = [exported(CFG, namespace=item) for item in ("a", "b")]

    with pytest.raises(
        ReloaderError,
        match=(
            "the cluster export has an object with this name in a, b; choose a namespace with "
            "--names"
        ),
    ):
        plan(export, [CFG])
    assert places(export, [CFG], namespace="a") == [("delete", "b")]


def test_a_namespace_on_a_cluster_scoped_object_means_nothing():
    issuer = thing("cert-manager.io/v1", "ClusterIssuer", "a", namespace="prod")

    assert places([exported(issuer, namespace=None)], [issuer], namespace="prod") == []


@pytest.mark.parametrize(
    "unapplied",
    [
        config_map("local", annotations={"config.kubernetes.io/local-config": "true"}),
        thing("kustomize.config.k8s.io/v1beta1", "Kustomization", "k"),
        thing("krm-reloader.dev/v1", "Reloader", "reloader"),
    ],
    ids=lambda item: item["kind"],
)
def test_config_for_tools_is_not_applied(unapplied):
    assert said([CFG], [CFG, unapplied]) == {}


def test_of_an_object_that_is_there_twice_the_last_counts():
    changes, [warning], *_ = plan([CFG], [in_(None, "2"), CFG])

    assert changes == []
    assert warning.message.startswith("is defined more than once")


def test_a_missing_source_in_old_is_no_error():
    assert "create ConfigMap cfg" in said([workload()], [CFG, workload()], onMissing="error")


def test_server_fields_that_were_committed_do_not_make_an_export():
    side = [edited(item, {"metadata.uid": "u"}) for item in (CFG, workload())]

    assert said(side, side) == {}


def test_an_unstamped_export_restarts_for_its_first_stamp():
    assert said([exported(CFG), exported(workload())], [CFG, workload()]) == {
        "restart Deployment web": ["ConfigMap cfg: its stamp is added"]
    }


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize(
    "others",
    [
        NOTE,
        {"metadata.labels.team": "a", "metadata.finalizers": ["a"], "spec.replicas": 7},
        {f"{APP}.env": env(STAKATER_CFG_CONFIGMAP="a" * 40)},
        {"spec.template.spec.containers": [container("proxy"), container()]},
    ],
)
def test_what_others_added_is_no_change(others, record):
    assert said([exported(WEB, others, record=record)], [WEB]) == {}


def test_a_field_that_others_changed_is_set_back():
    assert list(said([exported(WEB, IMAGE)], [WEB])) == ["restart Deployment web"]


def test_without_a_record_a_removal_is_unseen_and_that_is_said():
    changes, [warning], *_ = plan([exported(edited(WEB, NOTE), record=False)], [WEB])

    assert changes == []
    assert warning.message.startswith("has no record of its last apply, so")


def test_without_a_record_a_stamp_that_goes_is_still_seen():
    live = exported(load(stamp(dump(CFG, workload())).text)[1], record=False)

    assert said([live], [CFG, workload()], ignoreSources=["*/cfg"])["restart Deployment web"] == [
        "ConfigMap cfg: its stamp is removed, since it is listed in the setting ignoreSources"
    ]


@pytest.mark.parametrize("text", ["{", "[]", '{"metadata": 1}', '{"data": []}', "[" * 5000])
def test_a_garbled_record_counts_as_none(text):
    live = exported(CFG, {"metadata.annotations": {LAST_APPLIED: text}}, record=False)

    changes, [warning], *_ = plan([live], [CFG])

    assert changes == []
    assert "no record" in warning.message


def test_a_pause_that_someone_set_holds_the_rollout_back():
    found = said([exported(WEB, {"spec.paused": True})], [edited(WEB, IMAGE)])

    assert found["update Deployment web"][-1].startswith("is paused")


def test_keys_that_others_put_in_a_source_are_no_cause():
    cfg, web = load(stamp(dump(CFG, workload())).text)
    export = [exported(cfg, {"data.theirs": "1"}), exported(web)]

    assert said(export, [in_(None, "2"), workload()])["restart Deployment web"] == [
        "ConfigMap cfg: key a changes"
    ]


def test_defaults_inside_a_custom_resources_lists_are_no_change():
    pods = {"spec": {"containers": [{"image": "a", "ports": [{"containerPort": 80}]}]}}
    service = thing("serving.knative.dev/v1", "Service", "a", spec={"template": pods})
    defaults = {f"{APP}.name": "user-container", f"{APP}.ports.0.protocol": "TCP"}

    assert said([exported(service, defaults)], [service]) == {}


@pytest.mark.parametrize(
    "fields", [{"data.password": "<path:a#b>"}, {"data.password": "ENC[a]", "sops.mac": "a"}]
)
def test_a_value_that_a_tool_fills_in_is_not_compared_with_the_live_one(fields):
    live = secret(immutable=True)

    assert said([exported(live)], [edited(live, fields)]) == {}


@pytest.mark.parametrize(
    ("record", "other", "is_deleted"),
    [
        (True, exported(config_map("gone")), True),
        (True, exported(config_map("by-hand"), record=False), False),
        (False, exported(config_map("gone"), record=False), True),
        (False, exported(config_map("kube-root-ca.crt"), record=False), False),
        (False, exported(secret(), {"metadata.ownerReferences": [{"uid": "a"}]}), False),
    ],
)
def test_only_what_the_manifests_made_is_deleted(record, other, is_deleted):
    assert places([exported(CFG, record=record), other], [CFG]) == [("delete", "prod")] * is_deleted


@pytest.mark.parametrize(
    ("old", "changes", "status", "action"),
    [
        (CLASSED_PVC, {SIZE: "2Gi"}, {"phase": "Pending"}, "refused"),
        (CLASSED_PVC, {SIZE: "2Gi"}, {"phase": "Bound"}, "update"),
        (
            edited(CLASSED_PVC, {"spec.storageClassName": GONE}),
            {SIZE: "2Gi"},
            {"phase": "Bound"},
            "refused",
        ),
        (WAITING_JOB, NOTE, {"startTime": "2026-01-01T00:00:00Z"}, "refused"),
    ],
)
def test_an_exports_status_decides_what_manifests_cannot(old, changes, status, action):
    assert places([exported(old, {"status": status})], [edited(old, changes)]) == [(action, "prod")]


def test_growth_under_an_unknown_class_is_doubted():
    [reasons] = said([CLASSED_PVC], [edited(CLASSED_PVC, {SIZE: "2Gi"})]).values()

    assert reasons == [
        "spec.resources.requests.storage changes from 1Gi to 2Gi",
        "the claim can grow only if its StorageClass allows volume expansion, and that "
        "StorageClass is not in the manifests",
    ]
