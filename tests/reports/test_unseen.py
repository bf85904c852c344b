import pytest

from krm_reloader import pipeline
from krm_reloader.reports.explain import explain, joined
from krm_reloader.reports.explain_filters import only_source, only_workload
from krm_reloader.reports.explain_json import as_data
from krm_reloader.reports.explain_mermaid import as_mermaid
from krm_reloader.stamping.checks.unseen import Unseen
from tests.support.objects import Run, config_map, dump, thing, workload
from tests.support.programs import cli
from tests.support.reporting import (
    AUTO,
    agent,
    data_on,
    helm_release,
    kustomization,
    loaded,
    report_on,
    table,
)

SEEN = (config_map(), workload())
WAVE = {"wave.pusher.com/update-on-config-change": "true"}
APPLICATION = thing("argoproj.io/v1alpha1", "Application", "web", spec={})


@pytest.mark.parametrize(
    ("extra", "code"),
    [
        (helm_release(), "chart-not-rendered"),
        (kustomization(), "app-not-rendered"),
        (APPLICATION, "app-not-rendered"),
        (thing("argoproj.io/v1alpha1", "ApplicationSet", "all"), "app-not-rendered"),
        (agent(annotations=AUTO), "kind-unknown"),
        (agent(spec={"pods": {"annotations": WAVE}}), "kind-unknown"),
        (agent(spec={"volumes": [{"configMap": {"name": "rules"}}]}), "kind-unknown"),
        (agent(spec={"volumes": [{"secret": {"secretName": "tls"}}]}), "kind-unknown"),
        (agent(spec={"auth": {"existingSecret": "db"}}), "kind-unknown"),
        (agent(spec={"secrets": ["db"]}), "kind-unknown"),
        (agent(spec={"from": {"kind": "Secret", "name": "db"}}), "kind-unknown"),
    ],
)
def test_an_unseen_object_is_named_and_makes_the_answer_unknown(extra, code):
    data = data_on(*SEEN, extra)
    assert [(u["kind"], u["code"]) for u in data["unseen"]] == [(extra["kind"], code)]
    assert set(data["unseen"][0]) == {"kind", "namespace", "name", "code", "reason"}
    assert data["canRemoveController"] == "unknown"


@pytest.mark.parametrize(
    "extra",
    [
        agent(spec={"size": 3, "createSecret": True, "imagePullSecrets": [{"name": "hub"}]}),
        agent(status={"secretName": "made"}),
        agent(annotations={**AUTO, "config.kubernetes.io/local-config": "true"}),
        thing("v1", "Service", "web", annotations=AUTO),
        thing("networking.k8s.io/v1", "Ingress", "web", spec={"tls": [{"secretName": "tls"}]}),
        thing(
            "source.toolkit.fluxcd.io/v1", "GitRepository", "r", spec={"secretRef": {"name": "k"}}
        ),
        thing("kustomize.config.k8s.io/v1beta1", "Kustomization", "k", commonAnnotations=AUTO),
    ],
)
def test_what_runs_no_pods_leaves_the_yes(extra):
    assert data_on(*SEEN, extra)["canRemoveController"] == "yes"
    assert Run(*SEEN, extra).codes == []


def test_no_workload_is_no_yes():
    assert data_on(config_map())["canRemoveController"] == "unknown"


def test_what_looks_like_a_name_is_not_printed():
    report = report_on(agent(spec={"clientSecret": "hunter2"}))
    printed = table(report) + str(as_data(report)) + as_mermaid(report)
    assert "spec.clientSecret looks like a reference" in printed
    assert "hunter2" not in printed


@pytest.mark.parametrize(
    ("asking", "cure"),
    [
        (agent(annotations=AUTO), 'add an entry for the kind to the "kinds" setting'),
        (
            agent(annotations={"secret.reloader.stakater.com/reload": "db"}),
            'to the "kinds" setting',
        ),
        (
            helm_release(podAnnotations=AUTO),
            "set edition: 2, which adds support for stamping a HelmRelease",
        ),
        (kustomization(commonMetadata={"annotations": WAVE}), "or the Argo CD plugin"),
    ],
)
def test_the_filter_warns_of_one_that_asks_for_reloads(asking, cure):
    run = Run(asking)
    assert run.codes == ["reload-not-stamped"]
    assert run.warnings[0].endswith(cure)
    assert run.unchanged


def test_one_that_does_not_ask_gets_no_warning():
    off = agent(annotations={"reloader.stakater.com/auto": "false"})
    assert Run(off, helm_release(), APPLICATION).codes == []


def test_the_row_that_the_warning_suggests_cures_it():
    objects = config_map(), agent(annotations=AUTO, spec=workload()["spec"])
    kinds = [{"group": "example.com", "kind": "Agent", "podTemplates": ["spec.template"]}]
    assert Run(*objects, kinds=kinds).codes == []
    assert data_on(*objects, kinds=kinds)["canRemoveController"] == "yes"


def test_a_stamped_release_stays_unseen_and_restarts_its_whole_chart():
    report = report_on(config_map(), helm_release(config="cfg", podAnnotations=AUTO), edition=2)
    data = as_data(report)
    assert [row["name"] for row in data["workloads"] + data["unseen"]] == ["portal", "portal"]
    assert data["canRemoveController"] == "unknown"
    for printed in (table(report), table(only_source(report, "cfg"), of_source=True)):
        assert printed.count("krm-reloader.dev/workloads") == 1
        assert "  pods not visible: its chart is not rendered\n" in printed


@pytest.mark.parametrize(
    ("asking", "settings"),
    [
        (helm_release(podAnnotations=AUTO), {"edition": 2}),
        (workload(annotations={**AUTO, "krm-reloader.dev/owner": "controller"}), {}),
        (workload(annotations=WAVE), {"autoReloadAll": False}),
    ],
)
def test_a_workload_that_asks_and_gets_no_stamp_keeps_the_controller(asking, settings):
    assert data_on(config_map(), asking, **settings)["canRemoveController"] == "no"


def test_a_filter_does_not_turn_the_answer_into_yes():
    report = only_workload(report_on(*SEEN, helm_release()), "web")
    assert as_data(report)["canRemoveController"] == "unknown"
    assert "\nUnknown, for the whole input." in table(report)


def test_an_edit_may_restart_the_unseen():
    naming = agent(spec={"configMapRef": {"name": "cfg"}})
    report = only_source(report_on(*SEEN, naming, helm_release()), "cfg")
    assert table(report, of_source=True).endswith(
        "These objects refer to it, so their pods may restart:\n  Agent/agent\nThese objects may "
        "also use it, but krm-reloader cannot see their pods: 1 HelmRelease.\n"
    )


def rendered_report(app, unseen=False):
    variables = {"substituteFrom": [{"kind": "ConfigMap", "name": "cfg"}]}
    root = kustomization(commonMetadata={"annotations": AUTO}, postBuild=variables)
    resources, settings = loaded(root, *SEEN)
    outcome = pipeline.run(resources, settings, rendered={resources[0]})
    assert [result for result in outcome.results if result.severity == "warning"] == []
    own = [Unseen(resources[0], "app-unavailable", "it is remote")] if unseen else []
    return explain(outcome, settings, app_of=lambda _: app, unseen=own)


def test_a_rendered_app_is_seen_and_an_edit_of_its_variables_is_not_forgotten():
    report = rendered_report("prod")
    assert as_data(report)["canRemoveController"] == "yes"
    printed = table(only_source(report, "cfg"), of_source=True)
    assert printed.endswith("may restart:\n  Kustomization/flux-system/shop (in prod)\n")


def test_reports_join_and_group_by_app():
    report = joined([rendered_report("prod"), rendered_report("test", unseen=True)])
    data = as_data(report)
    assert [row["app"] for row in data["workloads"]] == ["prod", "test"]
    assert [(row["app"], row["code"]) for row in data["unseen"]] == [("test", "app-unavailable")]
    assert data["canRemoveController"] == "unknown"
    assert "\n# test\nDeployment/web\n" in table(report)
    assert '  subgraph a1["test"]\n    w1[' in as_mermaid(report)


@pytest.mark.parametrize("command", ["check", "explain"])
def test_an_unknown_kind_with_wrong_metadata_is_no_error(command):
    odd = {"apiVersion": "example.com/v1", "kind": "Agent", "metadata": {"annotations": ["a"]}}
    assert "1" in cli(command, stdin=dump(*Run(*SEEN).objects, odd, helm_release())).stdout
