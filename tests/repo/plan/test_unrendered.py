"""What `repo plan` says of an app that it cannot render, or that changes its name."""

import pytest

from tests.support.argocd_repos import URL, application, config_map, deployment, source
from tests.support.flux_repos import (
    Repository,
    cluster,
    folder,
    helm_release,
    kustomization,
)
from tests.support.objects import dump

REMOTE_CHART = {"repoURL": "https://charts.example", "chart": "web", "targetRevision": "1.0.0"}
WITH_VALUES = {**REMOTE_CHART, "helm": {"valueFiles": ["$values/web/*.yaml"]}}
LOCAL_CHART = {"chart": "./charts/web", "sourceRef": {"kind": "GitRepository", "name": "a"}}


@pytest.mark.parametrize(
    ("files", "edit"),
    [
        (
            {
                "app.yaml": application("web", WITH_VALUES, {"repoURL": URL, "ref": "values"}),
                "web/values.yaml": "color: red\n",
            },
            ["web/values.yaml"],
        ),
        ({"app.yaml": application("web", REMOTE_CHART)}, ["app.yaml", "1.0.0", "2.0.0"]),
        (
            {
                **cluster(kustomization("web")),
                "web/kustomization.yaml": "resources: [https://git.example/a, ../base]\n",
                **folder("base"),
            },
            ["base/cfg.yaml"],
        ),
        (
            {
                **cluster(kustomization("app")),
                "app/a.yaml": dump(helm_release("web", chart={"spec": LOCAL_CHART})),
                "charts/web/values.yaml": "color: red\n",
            },
            ["charts/web/values.yaml"],
        ),
    ],
    ids=["value file", "chart version", "beside a remote base", "chart in the repository"],
)
def test_a_change_to_what_is_not_rendered_may_restart(tmp_path, files, edit):
    repository = Repository(tmp_path, {**files, "other/notes.txt": "red"})
    repository.edit("other/notes.txt")
    assert repository.restarts() == {}
    repository.edit(*edit)
    assert repository.restarts() == {"web": "maybe"}


def test_an_unseen_app_is_named_in_the_plan_and_can_be_denied(tmp_path):
    repository = Repository(tmp_path, {"app.yaml": application("web", REMOTE_CHART)})
    assert "does not cover the workloads of 1 app (argocd/web)" in repository.run("plan").stdout
    assert "[app-unavailable]" in repository.error("check", "--deny=app-unavailable")


def test_a_renamed_cluster_still_shows_its_restarts(tmp_path):
    repository = Repository(tmp_path, cluster(kustomization("web")) | folder("web"))
    repository.stamp()
    repository.commit()
    (tmp_path / "clusters/prod").rename(tmp_path / "clusters/production")
    repository.edit("web/cfg.yaml")
    repository.stamp()
    assert repository.restarts() == {"web": "yes", "cfg": "no"}


def test_each_of_two_apps_with_one_workload_is_planned(tmp_path):
    apps = application("a", source("a")) + application("b", source("b"))
    files = {f"{name}/web.yaml": f"{deployment()}---\n{config_map()}" for name in "ab"}
    repository = Repository(tmp_path, {"apps.yaml": apps, **files})
    repository.edit("a/web.yaml", "web:1", "web:2")
    assert "[apps-overlap]" in repository.run("plan", "--fail-on=restart", code=3).stderr
