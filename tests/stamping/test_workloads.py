import pytest

from tests.support.objects import Run, config_map, template, thing, workload

AUTO = {"reloader.stakater.com/auto": "true"}
FORCE = "kustomize.toolkit.fluxcd.io/force"


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_the_apps_kinds_are_stamped(kind):
    assert list(Run(config_map(), workload(kind=kind)).stamps) == ["STAKATER_CFG_CONFIGMAP"]


def test_a_cron_job_is_stamped_in_its_job_template():
    cron = thing(
        "batch/v1", "CronJob", "c", spec={"jobTemplate": {"spec": {"template": template()}}}
    )
    run = Run(config_map(), cron)
    assert [result.field for result in run.results] == ["spec.jobTemplate.spec.template"]
    assert run.infos == ["stamped STAKATER_CFG_CONFIGMAP"]


@pytest.mark.parametrize(
    "other",
    [
        workload(kind="ReplicaSet"),
        workload(api_version="example.com/v1"),
        workload(kind="Job", api_version="batch/v1"),
        thing("v1", "Pod", "p", spec=template()["spec"]),
        thing("apps/v1", "Deployment", "patch", spec={"replicas": 2}),
        workload({"spec": {"volumes": [{"name": "v", "configMap": {"name": "cfg"}}]}}),
    ],
    ids=["ReplicaSet", "another group", "Job", "Pod", "patch", "patch of volumes"],
)
def test_other_objects_pass_through_in_silence(other):
    run = Run(config_map(), other)
    assert (run.unchanged, run.results) == (True, ())


def job(annotations, **more):
    return workload(kind="Job", api_version="batch/v1", annotations=annotations, **more)


@pytest.mark.parametrize(
    ("annotations", "labels"),
    [
        ({"helm.sh/hook": "pre-upgrade"}, None),
        ({"argocd.argoproj.io/hook": "PreSync"}, None),
        ({"argocd.argoproj.io/sync-options": "Replace=true, Force=true"}, None),
        ({FORCE: "enabled"}, None),
        ({}, {FORCE: "Enabled"}),
    ],
)
def test_a_job_that_is_recreated_is_stamped_only_if_it_opts_in(annotations, labels):
    assert Run(config_map(), job(annotations | AUTO, labels=labels)).stamps
    assert Run(config_map(), job(annotations, labels=labels)).unchanged


@pytest.mark.parametrize(
    "annotations",
    [
        {},
        {"argocd.argoproj.io/sync-options": "Replace=true"},
        {"argocd.argoproj.io/hook": "Skip"},
        {FORCE: "disabled"},
    ],
)
def test_another_job_that_opts_in_is_skipped_with_a_warning(annotations):
    run = Run(config_map(), job(annotations | AUTO))
    assert run.unchanged
    assert run.warnings[0].startswith(
        "is not stamped: its pod template is immutable, so the object must be recreated to change "
        "a stamp; make it a"
    )


@pytest.mark.parametrize(
    ("kind", "spec", "warned"),
    [
        ("Deployment", {"paused": True}, ["spec.paused"]),
        ("Deployment", {"paused": False}, []),
        ("DaemonSet", {"updateStrategy": {"type": "OnDelete"}}, ["spec.updateStrategy.type"]),
        (
            "StatefulSet",
            {"updateStrategy": {"rollingUpdate": {"partition": 2}}},
            ["spec.updateStrategy.rollingUpdate.partition"],
        ),
        ("StatefulSet", {"updateStrategy": {"rollingUpdate": {"partition": 0}}}, []),
    ],
)
def test_a_stamp_that_restarts_nothing_gets_a_warning(kind, spec, warned):
    run = Run(config_map(), workload(kind=kind, spec=spec))
    assert run.stamps
    assert [result.field for result in run.results if result.severity == "warning"] == warned


def test_an_encrypted_workload_is_never_edited():
    run = Run(config_map(), workload(sops={"mac": "ENC[x]"}))
    assert run.unchanged
    assert "SOPS" in run.warnings[0]
