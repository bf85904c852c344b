import pytest

from krm_reloader.plan.planner import plan
from krm_reloader.plan.sides import Side
from krm_reloader.reports.explain_filters import only_source
from tests.support.objects import Run, config_map, template, thing, workload
from tests.support.reporting import loaded, report_on, table

WAVE = "argocd.argoproj.io/sync-wave"
STRATEGY = {"reloader.stakater.com/rollout-strategy": "restart"}


def partitioned(partition):
    spec = {"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": partition}}}
    return workload(kind="StatefulSet", spec=spec)


def cron_job():
    spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template()}}}
    return thing("batch/v1", "CronJob", "web", spec=spec)


@pytest.mark.parametrize(
    ("user", "restarts"),
    [
        (workload(), True),
        (partitioned(1), True),
        (partitioned(3), False),
        (cron_job(), False),
        (workload(spec={"replicas": 0}), False),
        (workload(spec={"paused": True}), False),
    ],
)
def test_explain_and_plan_agree_on_who_restarts(user, restarts):
    printed = table(only_source(report_on(config_map(), user), "cfg"), of_source=True)
    assert ("restarts 1 workload:" in printed) == restarts
    assert ("their running pods do not restart:" in printed) != restarts
    old, new = (Side(*loaded(config_map(data={"a": value}), user)) for value in "12")
    changes = plan(old, new, server_side=False).changes
    assert any(change.action == "restart" for change in changes) == restarts


@pytest.mark.parametrize(
    ("on_source", "on_workload", "why"),
    [
        ({WAVE: "5"}, None, "the ConfigMap is in sync wave 5, and the workload is in sync wave 0"),
        (
            None,
            {WAVE: "-1"},
            "the ConfigMap is in sync wave 0, and the workload is in sync wave -1",
        ),
        (
            {"helm.sh/hook": "post-install,post-upgrade"},
            None,
            "the ConfigMap is a hook that runs after",
        ),
        (None, {"argocd.argoproj.io/hook": "PreSync"}, "the workload is a hook that runs before"),
        ({WAVE: "5"}, {WAVE: "5"}, ""),
        ({WAVE: "-1"}, None, ""),
        ({WAVE: "late"}, None, ""),
        ({WAVE: "5", "argocd.argoproj.io/hook": "PreSync"}, None, ""),
        ({WAVE: "5", "reloader.stakater.com/ignore": "true"}, None, ""),
    ],
)
def test_a_source_that_is_applied_after_its_workload_is_a_warning(on_source, on_workload, why):
    run = Run(config_map(annotations=on_source), workload(annotations=on_workload))
    assert run.codes == (["source-late"] if why else [])
    assert why in "".join(run.warnings)


@pytest.mark.parametrize(
    "user", [workload(annotations=STRATEGY), workload(template(annotations=STRATEGY))]
)
def test_rollout_strategy_is_a_warning_on_anything_but_a_rollout(user):
    run = Run(config_map(), user)
    assert run.codes == ["annotation-ineffective"]
    assert run.stamps


def test_rollout_strategy_is_no_warning_on_a_rollout():
    annotations = {"reloader.stakater.com/rollout-strategy": "rollout"}
    rollout = workload(kind="Rollout", api_version="argoproj.io/v1alpha1", annotations=annotations)
    assert Run(config_map(), rollout).codes == []
