"""The scope settings, and ownership."""

import pytest

from krm_reloader import ReloaderError
from tests.support.objects import (
    Run,
    config_map,
    container,
    secret,
    sha,
    stamps_by_name,
    template,
    thing,
    workload,
)

OWNER = "krm-reloader.dev/owner"
CFG, SEC = "STAKATER_CFG_CONFIGMAP", "STAKATER_SEC_SECRET"
BOTH = workload(template(container(config_maps=["cfg"], secrets=["sec"])))


def namespace(name, **metadata):
    return thing("v1", "Namespace", name, **metadata)


FLEET = [
    namespace("a", labels={"env": "prod", "tier": "3"}),
    namespace("b", labels={"env": "dev"}),
    config_map(),
    workload(name="a-web", namespace="a"),
    workload(name="b-db", namespace="b", kind="StatefulSet"),
]


@pytest.mark.parametrize(
    ("setting", "value", "stamped"),
    [
        ("namespaces", "a", "a-web"),
        ("namespacesToIgnore", ["a"], "b-db"),
        ("ignoredWorkloadTypes", "jobs,cronjobs", "a-web b-db"),
        ("ignoredWorkloadTypes", "statefulsets", "a-web"),
        ("ignoredWorkloadTypes", "Deployment", "b-db"),
        ("ignoreWorkloads", "Deployment/a-*", "b-db"),
        ("ignoreWorkloads", "*/*-db", "a-web"),
        ("namespaceSelector", "env=prod", "a-web"),
        ("namespaceSelector", "env == prod", "a-web"),
        ("namespaceSelector", "env:dev", "b-db"),
        ("namespaceSelector", "env!=prod", "b-db"),
        ("namespaceSelector", "tier!=3", "b-db"),
        ("namespaceSelector", "tier", "a-web"),
        ("namespaceSelector", "tier:*", "a-web"),
        ("namespaceSelector", "tier=*", "a-web"),
        ("namespaceSelector", "!tier", "b-db"),
        ("namespaceSelector", "env in (prod, dev),!tier", "b-db"),
        ("namespaceSelector", ["env in (prod", "dev)"], "a-web b-db"),
        ("namespaceSelector", "tier notin (1,3)", "b-db"),
        ("namespaceSelector", "tier>2", "a-web"),
        ("namespaceSelector", "tier<2", ""),
        ("namespaceSelector", "env=", ""),
        ("namespaceSelector", "kubernetes.io/metadata.name=b", "b-db"),
    ],
)
def test_scope(setting, value, stamped):
    assert " ".join(stamps_by_name(Run(*FLEET, **{setting: value}).text)) == stamped


def test_namespaces_overrides_the_other_namespace_settings_as_in_reloader():
    run = Run(*FLEET, namespaces="a", namespacesToIgnore="a")
    assert list(stamps_by_name(run.text)) == ["a-web"]
    assert "namespacesToIgnore: has no effect" in run.warnings[0]


def test_a_namespace_whose_labels_are_unknown_is_stamped_with_a_warning():
    run = Run(*FLEET[2:4], namespaceSelector="env=prod")
    assert run.stamps
    assert run.warnings[0].startswith("Namespace a is not in the input")


def test_a_workload_out_of_scope_keeps_its_stale_stamps():
    stale = Run(config_map(), workload()).last
    assert Run(config_map(data={"a": "2"}), stale, namespaces="other").unchanged


@pytest.mark.parametrize(
    ("settings", "stamps"),
    [
        ({"resourcesToIgnore": "secrets"}, [CFG]),
        ({"resourcesToIgnore": "configMaps"}, [SEC]),
        ({"resourceLabelSelector": "watch=yes"}, [SEC]),
        ({"ignoreSources": "Secret/s*"}, [CFG]),
        ({"ignoreSources": ["configmap/cfg", "Secret/other"]}, [SEC]),
    ],
)
def test_settings_that_choose_sources(settings, stamps):
    assert (
        list(Run(config_map(), secret(labels={"watch": "yes"}), BOTH, **settings).stamps) == stamps
    )


def test_an_ignored_key_is_left_out_of_the_hash():
    random = secret(data={"user": "me", "token-1": "x"})
    assert Run(random, config_map(), BOTH, ignoreSources="Secret/sec/token-*").stamps[SEC] == sha(
        {"user": "me"}
    )


def test_an_ignored_source_is_not_missing():
    assert Run(config_map(), BOTH, ignoreSources="Secret/sec", onMissing="error").warnings == []


@pytest.mark.parametrize(
    ("own", "lock", "settings", "stamped", "owner_after"),
    [
        (None, None, {}, True, None),
        (None, None, {"namespaces": "a"}, True, None),
        (None, None, {"id": "team"}, False, None),
        (None, None, {"id": "team", "namespaces": "a"}, True, "team"),
        ("team", None, {}, False, "team"),
        ("team", None, {"id": "team"}, True, "team"),
        ("team", None, {"id": "team", "namespaces": "b"}, False, "team"),
        ("controller", None, {"id": "team", "namespaces": "a"}, False, "controller"),
        (None, "team", {}, False, None),
        (None, "team", {"id": "team"}, True, None),
        (None, "team", {"id": "other", "namespaces": "a"}, False, None),
        ("default", "team", {}, True, "default"),
    ],
)
def test_ownership(own, lock, settings, stamped, owner_after):
    locked = namespace("a", annotations=lock and {OWNER: lock})
    run = Run(
        locked, config_map(), workload(namespace="a", annotations=own and {OWNER: own}), **settings
    )
    assert bool(run.stamps) == stamped
    assert run.last["metadata"].get("annotations", {}).get(OWNER) == owner_after
    if not stamped:
        why = (
            f"its owner is {own or lock}"
            if own or lock
            else 'stamped only by a run with the id "default"'
        )
        assert why in run.infos[0]


def test_a_bad_owner_is_an_error_that_names_the_object():
    with pytest.raises(
        ReloaderError, match=r'Namespace/default .*"my team" is not a valid owner id'
    ):
        Run(namespace("default", annotations={OWNER: "my team"}), workload())
