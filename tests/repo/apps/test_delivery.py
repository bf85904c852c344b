"""A stamp counts only if the controller applies it, and applies it after the config."""

import json

import pytest

from tests.support.argocd_repos import URL, application, source
from tests.support.flux_repos import CONFIG, WEB, Repository, cluster, kustomization
from tests.support.objects import config_map, dump, thing, workload

ANNOTATIONS = "/spec/template/metadata/annotations"
FLUX = "kustomize.toolkit.fluxcd.io"
AUTOMATED = {"syncPolicy": {"automated": {}}}
RESPECTED = {"syncPolicy": {"automated": {}, "syncOptions": ["RespectIgnoreDifferences=true"]}}
ONE_APP = {"web/web.yaml": WEB, "web/cfg.yaml": CONFIG}
TWO_APPS = {"web/web.yaml": WEB, "cfg/cfg.yaml": CONFIG}


def explain(repository):
    """Return the verdict, and what the command warned about."""
    done = repository.run("explain", "--format=json")
    return json.loads(done.stdout)["canRemoveController"], done.stderr


def plan_an_edit(repository, path):
    repository.stamp()
    repository.commit()
    repository.edit(path)
    repository.stamp()
    done = repository.run("plan", "--format=json")
    return {change["name"]: change for change in json.loads(done.stdout)["changes"]}, done.stderr


def ignoring(policy=RESPECTED, **rule):
    rule = {"group": "apps", "kind": "Deployment", **rule}
    return {"app.yaml": application("web", source("web"), ignoreDifferences=[rule], **policy)}


def flux_ignoring(**rule):
    return cluster(kustomization("web", ignore=[{"paths": [ANNOTATIONS], **rule}]))


def marked(key, value):
    web = workload(annotations={f"{FLUX}/{key}": value})
    return cluster(kustomization("web")) | {"web/web.yaml": dump(web)}


def argocd_cm(key, text):
    return dump(config_map("argocd-cm", {key: text}, namespace="argocd"))


GLOBAL = "resource.customizations.ignoreDifferences"
POINTERS = f"jsonPointers: [{ANNOTATIONS}]"
WITH_ARGO_CD = application("web", source("web"), **RESPECTED) + application("argo", source("argo"))
STAMP_KEY = '.spec.template.metadata.annotations["configmap.krm-reloader.dev/cfg"]'
VERDICTS = {
    "pointer": (ignoring(jsonPointers=[ANNOTATIONS]), "no"),
    "pointer, not respected": (ignoring(AUTOMATED, jsonPointers=[ANNOTATIONS]), "unknown"),
    "another annotation": (ignoring(jsonPointers=[f"{ANNOTATIONS}/a~1b"]), "yes"),
    "another name": (ignoring(jsonPointers=[ANNOTATIONS], name="db"), "yes"),
    "no group": (ignoring(jsonPointers=[ANNOTATIONS], group=""), "yes"),
    "jq": (ignoring(jqPathExpressions=[STAMP_KEY], group="*", kind="*"), "no"),
    "jq elsewhere": (
        ignoring(jqPathExpressions=['.spec.template.spec.containers[] | select(.name == "a")']),
        "yes",
    ),
    "jq function": (ignoring(jqPathExpressions=[".spec.template | getpath($a)"]), "unknown"),
    "a manager": (ignoring(managedFieldsManagers=["kubectl"]), "unknown"),
    "the control plane": (ignoring(managedFieldsManagers=["kube-controller-manager"]), "yes"),
    "argocd-cm": (
        {"a.yaml": WITH_ARGO_CD, "argo/cm.yaml": argocd_cm(f"{GLOBAL}.apps_Deployment", POINTERS)},
        "no",
    ),
    "argocd-cm, one key": (
        {
            "a.yaml": WITH_ARGO_CD,
            "argo/cm.yaml": argocd_cm(
                "resource.customizations", dump({"*/*": {"ignoreDifferences": POINTERS}})
            ),
        },
        "no",
    ),
    "argocd-cm in values that no app reads": (
        {
            "a.yaml": application("web", source("web")),
            "install/values.yaml": dump({"configs": {"cm": {f"{GLOBAL}.all": POINTERS}}}),
        },
        "unknown",
    ),
    "spec.ignore": (flux_ignoring(target={"kind": "Deploy.*"}), "no"),
    "spec.ignore for other labels": (flux_ignoring(target={"labelSelector": "a=b"}), "yes"),
    "IfNotPresent": (marked("ssa", "IfNotPresent"), "no"),
    "Ignore": (marked("ssa", "Ignore"), "no"),
    "reconcile": (marked("reconcile", "disabled"), "no"),
}


@pytest.mark.parametrize(("files", "expected"), VERDICTS.values(), ids=VERDICTS)
def test_a_stamp_that_may_be_ignored_is_no_yes(tmp_path, files, expected):
    verdict, warnings = explain(Repository(tmp_path, ONE_APP | files))
    assert (verdict, "[stamp-ignored]" in warnings) == (expected, expected != "yes")


@pytest.mark.parametrize("case", ["pointer", "spec.ignore", "IfNotPresent"])
def test_a_plan_counts_no_restart_for_an_ignored_stamp(tmp_path, case):
    changes, warnings = plan_an_edit(
        Repository(tmp_path, ONE_APP | VERDICTS[case][0]), "web/cfg.yaml"
    )
    assert changes["web"]["restarts"] == "no"
    assert "[stamp-ignored]" in warnings


def git_repository(name="flux-system", **spec):
    api, spec = "source.toolkit.fluxcd.io/v1", {"url": URL, **spec}
    return thing(api, "GitRepository", name, namespace="flux-system", spec=spec)


AFTER_CFG = kustomization("web", dependsOn=[{"name": "cfg"}])


@pytest.mark.parametrize(
    ("objects", "until"),
    [
        ([AFTER_CFG, kustomization("cfg", suspend=True)], "Kustomization flux-system/cfg"),
        (
            [AFTER_CFG, kustomization("cfg"), git_repository(suspend=True)],
            "GitRepository flux-system/flux-system",
        ),
    ],
    ids=["dependency", "source"],
)
def test_an_app_waits_for_what_is_suspended_before_it(tmp_path, objects, until):
    repository = Repository(tmp_path, cluster(*objects) | TWO_APPS)
    changes, warnings = plan_an_edit(repository, "cfg/cfg.yaml")
    assert f"the {until} is resumed" in str(changes["web"]["reasons"])
    assert warnings == ""


def applications(revision="HEAD", policy=AUTOMATED):
    provider = application("cfg", source("cfg", targetRevision=revision), **policy)
    return {"apps.yaml": provider + application("web", source("web"), **AUTOMATED)}


@pytest.mark.parametrize(
    "files",
    [cluster(kustomization("web"), kustomization("cfg", suspend=True)), applications(policy={})],
    ids=["Flux", "Argo CD"],
)
def test_every_command_warns_if_only_the_app_of_the_source_waits(tmp_path, files):
    repository = Repository(tmp_path, files | TWO_APPS)
    for command in (["stamp"], ["check"], ["explain"], ["plan"], ["render", "--out=out"]):
        assert "[source-app-waits]" in repository.run(*command).stderr, command


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (applications("release"), "unknown"),
        (applications("refs/heads/main"), "yes"),
        (
            cluster(
                kustomization("web", source="a"),
                kustomization("cfg", source="b"),
                git_repository("a", ref={"branch": "main"}),
                git_repository("b", ref={"branch": "release"}),
            ),
            "unknown",
        ),
    ],
)
def test_a_source_on_another_branch_is_no_yes(tmp_path, files, expected):
    verdict, warnings = explain(Repository(tmp_path, files | TWO_APPS))
    assert (verdict, "[source-other-branch]" in warnings) == (expected, expected != "yes")


@pytest.mark.parametrize(
    ("dependency", "flux_source", "reason"),
    [
        ({"readyExpr": "true"}, "flux-system", "a dependsOn entry with a readyExpr does not wait"),
        ({}, "twin", "only if both apps have the same sourceRef"),
    ],
)
def test_a_dependency_that_does_not_wait_for_the_commit(tmp_path, dependency, flux_source, reason):
    web = kustomization("web", dependsOn=[{"name": "cfg", **dependency}])
    apps = cluster(web, kustomization("cfg", source=flux_source), git_repository("twin"))
    (warning,) = Repository(tmp_path, apps | TWO_APPS).run("stamp").stderr.splitlines()
    assert reason in warning
    assert warning.endswith("[depends-on-missing]")
