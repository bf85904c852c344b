"""One bad app does not hide the others."""

import json

import pytest

from tests.support.flux_repos import STAMPS, Repository, cluster, folder, kustomization
from tests.support.objects import dump

WEB = kustomization("web")


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "git", cluster(kustomization("old"), WEB) | folder("web"))


def test_reports_cover_the_other_apps_and_then_fail(repository):
    done = repository.run("explain", "--format=json", code=1)
    report = json.loads(done.stdout)
    assert [row["app"] for row in report["workloads"]] == ["flux-system/web"]
    assert [row["name"] for row in report["unseen"]] == ["old"]
    assert "--ignore-apps flux-system/old" in done.stderr
    assert f"web/{STAMPS}: missing" in repository.run("check", code=1).stdout


@pytest.mark.parametrize("command", ["stamp", "render --out=out", "lock --update=lock.yaml"])
def test_nothing_is_written(repository, command):
    error = repository.error(*command.split())
    assert "flux-system/old in the cluster clusters/prod cannot be built" in error


def test_an_ignored_app_is_unseen(repository):
    done = repository.run("stamp", "--ignore-apps=*/old")
    assert "cannot be checked: --ignore-apps or repo.ignoreApps matches it" in done.stderr
    config = {"apiVersion": "krm-reloader.dev/v1", "kind": "Reloader", "metadata": {"name": "a"}}
    config["spec"] = {"repo": {"ignoreApps": ["flux-system/o*"]}}
    repository.write({".krm-reloader.yaml": dump(config)})
    repository.run("check")


def test_errors_of_one_cause_are_printed_as_one(tmp_path):
    gone = [kustomization(f"gone-{number}") for number in range(30)]
    repository = Repository(tmp_path, cluster(*gone, WEB) | folder("web"))
    errors = repository.error("stamp").splitlines()
    assert len(errors) == 3
    assert "gone-0 in the cluster clusters/prod, and 29 more with the same error," in errors[0]
    assert repository.error("stamp", "--verbose").count("cannot be built") == 30


def test_apps_narrows_the_report_and_must_match_an_app(tmp_path):
    apps = [kustomization(name, targetNamespace=name) for name in ("shop", "blog")]
    files = (
        cluster(*apps) | folder("shop") | folder("blog", {"web.yaml": folder("a")["a/web.yaml"]})
    )
    repository = Repository(tmp_path, files)
    done = repository.run("explain", "--apps=*/shop", "--format=json")
    assert [row["app"] for row in json.loads(done.stdout)["workloads"]] == ["flux-system/shop"]
    assert done.stderr == ""
    assert "[source-missing]" in repository.run("explain", "--apps=*/blog").stderr
    assert '--apps "shop" matches no app' in repository.error("check", "--apps=shop")


def test_apps_that_multiply_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("krm_reloader.repo.apps.walk._MOST_APPS", 100)
    twins = [
        kustomization(f"n${{N}}{end}", "./a", postBuild={"substitute": {"N": f"x${{N}}{end}"}})
        for end in "ab"
    ]
    root = kustomization("a", postBuild={"substitute": {"N": "r"}})
    repository = Repository(tmp_path, cluster(root) | {"a/apps.yaml": dump(*twins)})
    assert "more than 100 apps" in repository.error("check", "clusters/prod")
