"""`repo plan` plans each app as its controller applies it."""

import json

import pytest

from tests.support import argocd_repos as argo
from tests.support.flux_repos import Repository, cluster, folder, helm_release, kustomization
from tests.support.objects import config_map, dump, thing, workload
from tests.support.plan_pairs import edited

pytestmark = pytest.mark.usefixtures("shared_builds")

FLUX = "kustomize.toolkit.fluxcd.io"
AUTOMATED = {"automated": {"prune": True}}
POD = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "app:1"}]}
JOB = thing("batch/v1", "Job", "job", spec={"template": {"spec": POD}})
WEB = edited(workload(), {"spec.template.spec.containers.0.image": "app:1"})
REPEATED = edited(WEB, {"spec.template.spec.containers.0.env": [{"name": "A"}, {"name": "A"}]})


def marked(data, key, value):
    return {**data, "metadata": {**data["metadata"], "annotations": {key: value}}}


def flux_app(path, *objects, **spec):
    files = {"all.yaml": dump(*objects), "other.yaml": dump(config_map("other"))}
    return Repository(path, cluster(kustomization("app", **spec)) | folder("app", files))


def argo_app(path, *objects, **policy):
    application = argo.application("app", argo.source("app"), syncPolicy=policy)
    return Repository(path, {"apps.yaml": application, "app/all.yaml": dump(*objects)})


def changes(repository):
    return {change["name"]: change for change in repository.json("plan")["changes"]}


def bump(repository):
    repository.edit("app/all.yaml", "app:1", "app:2")
    (change,) = changes(repository).values()
    return change


@pytest.mark.parametrize(("force", "action"), [(False, "refused"), (True, "restart")])
def test_force_recreates_a_job(tmp_path, force, action):
    repository = flux_app(tmp_path, JOB, force=force)
    assert bump(repository)["action"] == action
    assert "kubectl" not in repository.run("plan").stdout


@pytest.mark.parametrize(
    ("data", "options", "action"),
    [
        (REPEATED, [], "restart"),
        (REPEATED, ["ServerSideApply=true"], "refused"),
        (REPEATED, ["ServerSideApply=true", "Replace=true"], "restart"),
        (JOB, ["Replace=true"], "refused"),
        (marked(JOB, "argocd.argoproj.io/sync-options", "Force=true"), ["Replace=true"], "restart"),
    ],
)
def test_argo_cd_applies_as_its_sync_options_say(tmp_path, data, options, action):
    assert bump(argo_app(tmp_path, data, syncOptions=options, **AUTOMATED))["action"] == action


@pytest.mark.parametrize("options", [[], ["ServerSideApply=true"], ["Replace=true"]])
def test_a_large_object_is_refused_only_by_a_client_side_apply(tmp_path, options):
    large = config_map(data={"image": "app:1", "text": "x" * 270_000})
    change = bump(argo_app(tmp_path, large, syncOptions=options, **AUTOMATED))
    assert change["action"] == ("update" if options else "refused")
    assert ("sync option ServerSideApply=true" in change["reasons"][0]) == (not options)


@pytest.mark.parametrize(
    ("key", "value"), [("ssa", "IfNotPresent"), ("ssa", "Ignore"), ("reconcile", "disabled")]
)
def test_an_object_that_flux_skips_does_not_restart(tmp_path, key, value):
    change = bump(flux_app(tmp_path, marked(WEB, f"{FLUX}/{key}", value)))
    assert (change["restarts"], change["skipped"]) == ("no", True)
    assert (
        change["reasons"][-1]
        == f"Flux does not apply this change, since {FLUX}/{key} is set to {value}"
    )


def test_a_change_in_a_suspended_app_waits(tmp_path):
    change = bump(flux_app(tmp_path, WEB, suspend=True))
    assert change["waits"]
    assert (
        "this change is not applied until the Kustomization flux-system/app is resumed"
        in change["reasons"]
    )


def test_a_source_in_a_suspended_app_waits(tmp_path):
    apps = cluster(kustomization("settings", suspend=True), kustomization("web"))
    settings = folder("settings", {"cfg.yaml": dump(config_map(data={"color": "red"}))})
    repository = Repository(tmp_path, apps | settings | folder("web", {"web.yaml": dump(WEB)}))
    repository.stamp()
    repository.commit()
    repository.edit("settings/cfg.yaml")
    repository.stamp()
    found = changes(repository)
    assert found["cfg"]["waits"]
    assert "new pods can start before ConfigMap cfg is updated" in found["web"]["reasons"][-1]


def test_a_change_of_a_suspended_release_waits(tmp_path):
    change = bump(flux_app(tmp_path, helm_release(suspend=True, values={"image": "app:1"})))
    assert "this change is not applied until the HelmRelease shop is resumed" in change["reasons"]


def test_resuming_an_app_may_restart_its_pods(tmp_path):
    repository = flux_app(tmp_path, WEB, suspend=True)
    repository.write(cluster(kustomization("app")))
    assert repository.restarts() == {"app": "maybe"}


@pytest.mark.parametrize(
    ("policy", "waits"),
    [({}, True), ({"automated": {}}, False), ({"automated": {"enabled": False}}, True)],
)
def test_a_change_waits_without_automated_sync(tmp_path, policy, waits):
    assert bump(argo_app(tmp_path, WEB, **policy)).get("waits", False) == waits


@pytest.mark.parametrize(("value", "waits"), [("true", True), ("false", False)])
def test_a_change_waits_while_argo_cd_skips_the_application(tmp_path, value, waits):
    repository = argo_app(tmp_path, WEB, automated={})
    annotations = f"annotations: {{argocd.argoproj.io/skip-reconcile: '{value}'}}"
    repository.edit("apps.yaml", "metadata:\n", f"metadata:\n  {annotations}\n")
    repository.commit()
    assert bump(repository).get("waits", False) == waits


@pytest.mark.parametrize("prune", [True, False])
def test_flux_keeps_what_it_does_not_prune(tmp_path, prune):
    repository = flux_app(tmp_path, WEB, config_map(), prune=prune)
    repository.write({"app/all.yaml": dump(config_map())})
    assert changes(repository)["web"].get("skipped", False) != prune
    assert ("Plan: 1 to delete." if prune else "Plan: 1 kept.") in repository.run("plan").stdout


@pytest.mark.parametrize("prune", [True, False])
def test_argo_cd_keeps_what_it_does_not_prune(tmp_path, prune):
    repository = argo_app(tmp_path, WEB, config_map(), automated={"prune": prune})
    repository.write({"app/all.yaml": dump(config_map())})
    assert changes(repository)["web"].get("skipped", False) != prune


@pytest.mark.parametrize(
    ("parent", "spec", "is_kept"),
    [
        ({}, {}, False),
        ({}, {"prune": False}, True),
        ({}, {"prune": False, "deletionPolicy": "Delete"}, False),
        ({}, {"deletionPolicy": "Orphan"}, True),
        ({"prune": False}, {}, True),
    ],
)
def test_the_objects_of_a_deleted_app(tmp_path, parent, spec, is_kept):
    files = cluster(kustomization("apps", **parent)) | folder("app")
    files |= {"apps/app.yaml": dump(kustomization("app", **spec)), "apps/x.yaml": dump(JOB)}
    repository = Repository(tmp_path, files)
    (repository.folder / "apps/app.yaml").unlink()
    assert changes(repository)["web"].get("skipped", False) == is_kept


def test_no_format_says_only_no_changes_while_something_is_unseen(tmp_path):
    release = helm_release()
    release["metadata"]["annotations"] = {"krm-reloader.dev/chart": "skip"}
    apps = cluster(kustomization("app"), kustomization("far", source="elsewhere"))
    other = {"url": "https://git.example/other.git"}
    source = thing("source.toolkit.fluxcd.io/v1", "GitRepository", "elsewhere", spec=other)
    source["metadata"]["namespace"] = "flux-system"
    files = apps | folder("app", {"all.yaml": dump(release, source)})
    repository = Repository(tmp_path, files)
    note = "does not cover the workloads of 1 app (flux-system/far) and 1 object (HelmRelease shop)"
    assert note in " ".join(repository.run("plan").stdout.split())
    markdown = repository.run("plan", "--format=markdown").stdout
    assert markdown.startswith("### Plan: no changes in the objects that could be checked\n")
    assert "1 app (`flux-system/far`)" in markdown
    report = json.loads(repository.run("plan", "--format=json").stdout)
    assert (report["changes"], report["unseen"]) == ([], {"apps": 1, "objects": 1})


def test_the_note_on_stale_stamps_quotes_whole_names_and_commands(tmp_path):
    repository = Repository(tmp_path, cluster(kustomization("app")) | folder("app"))
    repository.stamp()
    repository.commit()
    repository.edit("app/cfg.yaml")
    note = "are stale or missing (`flux-system/app`); run `krm-reloader repo stamp`.\n"
    assert note in repository.run("plan", "--format=markdown").stdout


@pytest.mark.parametrize(
    ("file", "template", "restarts"),
    [
        ("README.md", "", {}),
        ("README.md", '# {{ .Files.Get "README.md" }}', {"app": "maybe"}),
        ("values.yaml", "", {"app": "maybe"}),
    ],
)
def test_the_readme_of_an_unrendered_chart_restarts_nothing(tmp_path, file, template, restarts):
    dependency = {"name": "cache", "version": "1.0.0", "repository": "https://charts.example"}
    files = argo.chart("chart") | {"apps.yaml": argo.application("app", argo.source("chart"))}
    files["chart/Chart.yaml"] += f"dependencies: [{json.dumps(dependency)}]\n"
    repository = Repository(tmp_path, files | {"chart/templates/more.yaml": template})
    repository.write({f"chart/{file}": "mode: new\n"})
    assert repository.restarts() == restarts
