"""What the repo commands do with an app that loops, or that needs what we do not have."""

import shutil

import pytest

from tests.support.argocd_repos import CHART, application, config_map, deployment, source
from tests.support.flux_repos import Repository, cluster, kustomization
from tests.support.objects import dump, thing
from tests.support.programs import require, run

LOOP = "{{ range until 99999 }}{{ range until 99999 }}{{ range until 9999 }}{{end}}{{end}}{{end}}"


def plain(folder, more=""):
    return {
        f"{folder}/all.yaml": f"{config_map()}---\n{deployment()}",
        f"{folder}/kustomization.yaml": f"resources: [all.yaml]\n{more}",
    }


def test_a_chart_that_loops_is_stopped_also_with_little_memory(tmp_path):
    require("helm")
    files = {"a.yaml": application("a", source("c")), "c/Chart.yaml": CHART, "c/templates/a": LOOP}
    Repository(tmp_path, files)
    script = "ulimit -v 4000000; exec krm-reloader repo check --timeout 1"
    done = run("sh", "-c", script, cwd=tmp_path, code=1)
    assert "helm template was stopped at the time limit of 1 s" in done.stderr


def test_an_application_set_that_loops_is_stopped(tmp_path):
    require("helm")
    spec = {
        "goTemplate": True,
        "generators": [{"list": {"elements": [{"a": "b"}]}}],
        "template": {"metadata": {"name": LOOP}},
    }
    files = {"a.yaml": dump(thing("argoproj.io/v1alpha1", "ApplicationSet", "a", spec=spec))}
    done = Repository(tmp_path, files).run("check", "--timeout=1", code=1)
    assert "time limit of 1 s" in done.stderr


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (
            {
                "apps.yaml": application("web", source("web"))
                + application("api", source("api"), namespace="api"),
                **plain("api", "generators: [secrets.yaml]"),
                "api/secrets.yaml": dump(thing("viaduct.ai/v1", "ksops", "secrets")),
            },
            'needs the kustomize plugin "ksops"',
        ),
        (
            {
                **cluster(
                    kustomization("web", "./web", targetNamespace="web"),
                    kustomization("api", "./api", components=["https://127.0.0.1:1/c.git"]),
                ),
                **plain("api"),
            },
            "refers to a remote base",
        ),
    ],
    ids=["ksops", "remote component"],
)
def test_an_app_that_we_cannot_build_is_unseen_and_the_others_are_stamped(tmp_path, files, reason):
    repository = Repository(tmp_path, {**files, **plain("web")})
    assert repository.stamp() == ["web/krm-reloader.stamps.yaml", "web/kustomization.yaml"]
    assert reason in repository.run("check").stderr


def test_deleting_a_component_that_a_glob_found_is_a_change(tmp_path):
    part = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
    files = {
        "a.yaml": application("web", source("web", kustomize={"components": ["parts/*"]})),
        "web/parts/one/kustomization.yaml": part + "replicas: [{name: web, count: 2}]",
        "web/parts/two/kustomization.yaml": part + "images: [{name: web, newTag: '9'}]",
    }
    repository = Repository(tmp_path, {**files, **plain("web")})
    shutil.rmtree(tmp_path / "web/parts/two")
    assert repository.restarts() == {"web": "yes"}
