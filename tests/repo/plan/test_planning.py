"""`repo plan` reports on the apps that it can see, and never takes an unseen app for deleted."""

import json

import pytest

from tests.support import baselines
from tests.support.argocd_repos import application, source
from tests.support.flux_repos import Repository, cluster, folder, helm_release, kustomization
from tests.support.objects import config_map, dump, workload

BROKEN = "\n\tbroken: [\n"
ROOTS = {
    "Flux": lambda name: dump(kustomization(name)),
    "Argo CD": lambda name: application(name, source(name), namespace=name),
}


def app(name):
    objects = workload(namespace=name), config_map(data={"color": "red"}, namespace=name)
    return folder(name, {"all.yaml": dump(*objects)})


def list_changes(repository, *arguments, code=0):
    report = json.loads(repository.run("plan", "--format=json", *arguments, code=code).stdout)
    return [(change["action"], change["namespace"]) for change in report["changes"]], report


@pytest.mark.parametrize("root", ROOTS.values(), ids=ROOTS)
@pytest.mark.parametrize("damaged", ["roots/blog.yaml", "blog/all.yaml", "blog/kustomization.yaml"])
def test_a_broken_app_is_an_error_after_the_report_on_the_others(tmp_path, root, damaged):
    roots = {f"roots/{name}.yaml": root(name) for name in ("blog", "shop")}
    repository = Repository(tmp_path, roots | app("blog") | app("shop"))
    repository.write({damaged: (repository.folder / damaged).read_text() + BROKEN})
    repository.edit("shop/all.yaml")
    changes, report = list_changes(repository, code=1)
    assert ("update", "shop") in changes
    assert {action for action, _ in changes} == {"update"}
    assert report["unseen"]["apps"]


def test_the_children_of_a_broken_app_are_not_deleted(tmp_path):
    files = cluster(kustomization("apps")) | {"apps/shop.yaml": dump(kustomization("shop"))}
    repository = Repository(tmp_path, files | app("shop"))
    repository.write({"apps/shop.yaml": dump(kustomization("shop")) + BROKEN})
    assert "to delete" not in repository.run("plan", code=1).stdout


def test_the_objects_of_an_app_that_was_broken_at_the_base_are_new(tmp_path):
    files = cluster(kustomization("shop")) | app("shop")
    repository = Repository(tmp_path, files | {"shop/all.yaml": BROKEN})
    repository.write(files)
    assert list_changes(repository)[0] == [("create", "shop")] * 2


def test_apps_narrows_the_report(tmp_path):
    apps = cluster(kustomization("blog"), kustomization("shop"))
    repository = Repository(tmp_path, apps | app("blog") | app("shop"))
    repository.stamp()
    repository.commit()
    for name in ("blog", "shop"):
        repository.edit(f"{name}/all.yaml")
    changes, report = list_changes(repository, "--apps=*/shop")
    assert changes == [("update", "shop")]
    assert "stamps of 1 app are stale or missing (flux-system/shop)" in report["notes"][0]


def test_the_advice_of_restart_early_passes_check_and_restarts_once(tmp_path):
    declared = kustomization("shop", postBuild={"substitute": {"COLOR": "red"}})
    files = cluster(declared) | app("shop")
    files["shop/all.yaml"] = files["shop/all.yaml"].replace("red", "${COLOR}")
    repository = Repository(tmp_path, files)
    repository.stamp()
    repository.commit()
    before = repository.files()
    repository.edit("clusters/prod/apps.yaml")
    stamped = repository.stamp()
    assert "repo stamp --no-restart" in repository.run("plan").stderr
    repository.write({path: before[path].decode() for path in stamped})
    for option, restarts in (("--no-restart", False), ("--drop-baseline", True)):
        repository.stamp(option)
        repository.run("check")
        assert "restart-early" not in repository.run("plan").stderr
        assert ("yes" in repository.restarts().values()) == restarts
        repository.commit()


def test_the_table_names_each_cluster_and_does_not_repeat_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr("os.isatty", lambda descriptor: descriptor == 1)
    files = cluster(kustomization("shop")) | cluster(kustomization("shop"), name="test")
    files |= folder("shop", {"all.yaml": dump(workload(), config_map(), helm_release())})
    done = Repository(tmp_path, files | baselines.config(3)).run("plan")
    printed = " ".join(f"{done.stderr} {done.stdout}".split())
    assert "(HelmRelease shop in clusters/prod, HelmRelease shop in clusters/test)" in printed
    assert printed.count("are stale or missing") == 1
