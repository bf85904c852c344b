"""Changes whose pods Flux, Argo CD or an operator decides on."""

import pytest

from krm_reloader import stamp
from tests.support.objects import dump, load, secret, thing, workload
from tests.support.plan_pairs import GONE, edited
from tests.support.planning import (
    CFG,
    FROM_CFG,
    KUSTOMIZATION,
    NEW_CFG,
    RELEASE,
    USING_RELEASE,
    plan,
    run_plan,
    said,
    sentences,
)

UNKNOWN = thing("a.example/v1", "Cache", "cache", spec={"size": 1, "image": "cache:1"})
PROMETHEUS = thing("monitoring.coreos.com/v1", "Prometheus", "p", spec={"version": "v2"})
BUMP = {"spec.values.tag": "2.0"}


def restarts(old, new, **settings):
    return {change.name: change.restarts for change in plan(old, new, **settings).changes}


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize(
    ("old", "changes", "expected"),
    [
        (RELEASE, BUMP, "maybe"),
        (RELEASE, {"spec.interval": "5m", "spec.dependsOn": [{"name": "db"}]}, "no"),
        (thing("helm.cattle.io/v1", "HelmChart", "shop", spec={}), {"spec.set.a": "b"}, "maybe"),
        (RELEASE, {"spec.chartRef.name": "other"}, "maybe"),
        (RELEASE, {"spec.postRenderers": [{"kustomize": {"images": [{"name": "a"}]}}]}, "maybe"),
        (RELEASE, {"metadata.labels.team": "a"}, "no"),
        (edited(RELEASE, {"spec.suspend": True}), {"spec.suspend": GONE}, "maybe"),
        (KUSTOMIZATION, {"spec.path": "b"}, "maybe"),
        (thing("argoproj.io/v1alpha1", "Application", "a"), {"spec.source.path": "b"}, "maybe"),
        (
            thing("source.toolkit.fluxcd.io/v1", "OCIRepository", "a"),
            {"spec.ref.tag": "2"},
            "maybe",
        ),
        (PROMETHEUS, {"spec.version": "v3"}, "maybe"),
        (PROMETHEUS, {"metadata.labels.team": "a"}, "no"),
        (UNKNOWN, {"spec.image": "cache:2"}, "maybe"),
        (UNKNOWN, {"spec.size": 2}, "no"),
        (edited(UNKNOWN, {"spec.secretName": "a"}), {"spec.size": 2}, "maybe"),
        (thing("external-secrets.io/v1", "SecretStore", "a"), {"spec.version": "v2"}, "no"),
        (workload(), {"spec.replicas": 2}, "no"),
        (edited(workload(), {"spec.paused": True}), {"spec.paused": GONE}, "maybe"),
    ],
)
def test_an_objects_own_change(old, changes, expected, edition):
    [change] = plan([old], [edited(old, changes)], edition=edition).changes

    assert (change.action, change.restarts) == ("update", expected)


@pytest.mark.parametrize(
    ("reader", "edition", "expected"),
    [
        (edited(RELEASE, {"spec.valuesFrom": FROM_CFG}), 1, "maybe"),
        (edited(RELEASE, {"spec.valuesFrom": FROM_CFG}), 2, "maybe"),
        (edited(RELEASE, {"spec.valuesFrom": FROM_CFG, "metadata.namespace": "b"}), 2, "no"),
        (USING_RELEASE, 1, "maybe"),
        (edited(USING_RELEASE, {"spec.targetNamespace": "b"}), 1, "no"),
        (KUSTOMIZATION, 1, "maybe"),
        (edited(UNKNOWN, {"spec.configMap.name": "cfg"}), 1, "maybe"),
        (edited(UNKNOWN, {"spec.configMap.name": "other"}), 1, "no"),
    ],
)
def test_an_edit_of_what_an_unseen_object_reads(reader, edition, expected):
    old, new = (edited(side, {"metadata.namespace": "default"}) for side in (CFG, NEW_CFG))

    assert restarts([old, reader], [new, reader], edition=edition) == {"cfg": expected}


def test_what_is_read_may_restart_pods_when_it_comes_or_goes_but_not_for_a_label():
    assert restarts([KUSTOMIZATION], [CFG, KUSTOMIZATION]) == {"cfg": "maybe"}
    assert restarts([CFG, KUSTOMIZATION], [KUSTOMIZATION]) == {"cfg": "maybe"}
    labelled = edited(CFG, {"metadata.labels.team": "a"})
    assert restarts([CFG, KUSTOMIZATION], [labelled, KUSTOMIZATION]) == {"cfg": "no"}


def test_a_new_reader_has_no_pods_to_restart():
    assert restarts([CFG], [NEW_CFG, KUSTOMIZATION]) == {"cfg": "no", "apps": "no"}


def test_a_charts_source_names_its_release():
    chart = thing(
        "source.toolkit.fluxcd.io/v1", "OCIRepository", "chart", spec={"ref": {"tag": "1"}}
    )

    found = said([chart, RELEASE], [edited(chart, {"spec.ref.tag": "2"}), RELEASE])

    assert found["update OCIRepository chart"][-1].startswith("is read by HelmRelease shop")


def test_a_source_that_only_an_operator_follows():
    database = thing("postgresql.cnpg.io/v1", "Cluster", "db", spec={"instances": 1})
    database = edited(database, {"spec.envFrom": [{"secretRef": {"name": "sec"}}]})
    old, new = (secret(data={"a": value}) for value in "12")

    assert restarts([old, database], [new, database], autoReloadAll=False) == {"sec": "maybe"}


@pytest.mark.parametrize("is_stamped", [False, True])
@pytest.mark.parametrize(
    "more", [{}, BUMP, {"spec.postRenderers": [{"kustomize": {"images": [{"name": "a"}]}}]}]
)
def test_a_releases_stamp_is_a_restart_with_source_and_key(is_stamped, more):
    sides = [[CFG, USING_RELEASE], [NEW_CFG, edited(USING_RELEASE, more)]]
    if is_stamped:
        sides = [load(stamp(dump(*side), {"edition": 2}).text) for side in sides]

    release, source = plan(*sides, edition=2).changes

    assert (release.action, sentences(release)[0]) == ("restart", "ConfigMap cfg: key a changes")
    assert source.restarts == "no"


def test_an_empty_list_in_a_custom_template_restarts_nothing():
    rollout = workload(kind="Rollout", api_version="argoproj.io/v1alpha1")

    assert restarts([rollout], [edited(rollout, {"spec.template.spec.volumes": []})]) == {
        "web": "no"
    }


def test_maybe_fails_on_restart_and_has_its_own_heading(tmp_path):
    flags = ("--fail-on=restart", "--format=markdown")

    done = run_plan(tmp_path, [RELEASE], [edited(RELEASE, BUMP)], *flags, code=3)

    assert "#### Pods may restart\n\n- HelmRelease `default/shop`" in done.stdout
