"""`repo check`, `repo plan`, `repo explain` and `repo render`."""

import os
import pty
import subprocess

import pytest

from krm_reloader.render import programs
from tests.support.flux_repos import (
    CONFIG,
    RED,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    helm_release,
    kustomization,
    stamps_by_workload,
)
from tests.support.objects import config_map, dump
from tests.support.programs import cli, read_tree, require, run

CFG_APP = kustomization("cfg")
USER = folder("app", {"web.yaml": WEB})


@pytest.fixture
def repository(tmp_path):
    """An app that waits for the app of its ConfigMap."""
    apps = cluster(kustomization("app", dependsOn=[{"name": "cfg"}]), CFG_APP)
    return Repository(tmp_path / "git", apps | USER | {"cfg/cfg.yaml": CONFIG})


def test_check_names_the_files_and_the_command_and_writes_nothing(repository):
    before = repository.files()
    assert repository.run("check", "--keys=all", "clusters/prod", code=3).stdout == (
        f"app/{STAMPS}: missing (Deployment/web)\n"
        "app/kustomization.yaml: stale (transformers)\n\n"
        "To fix it, run: krm-reloader repo stamp --keys=all clusters/prod\n"
    )
    assert repository.files() == before


def test_plan_shows_what_flux_will_apply(repository):
    repository.stamp()
    repository.commit()
    repository.edit("cfg/cfg.yaml")
    stale = repository.run("plan", "--fail-on=restart")
    assert "[stamps-stale]" in stale.stderr
    assert "this change does not restart the running pods of Deployment web" in stale.stdout
    repository.stamp()
    done = repository.run("plan", "--fail-on=restart", code=3)
    assert done.stderr == ""
    assert done.stdout.startswith(
        "App flux-system/app\nrestart  Deployment default/web\n"
        "         - ConfigMap cfg: key color changes\n\n"
    )


def test_plan_calls_nothing_stale_in_a_repository_without_stamps(repository):
    repository.edit("cfg/cfg.yaml")
    done = repository.run("plan")
    assert "the workload has no stamp" in " ".join(done.stdout.split())
    assert "stale" not in done.stdout + done.stderr


def test_plan_starts_from_the_merge_base(repository):
    run("git", "branch", "fork", cwd=repository.folder)
    repository.edit("cfg/cfg.yaml")
    repository.commit()
    run("git", "branch", "target", cwd=repository.folder)
    run("git", "checkout", "fork", cwd=repository.folder)
    repository.edit("app/web.yaml", "app:1", "app:2")
    repository.commit()
    (change,) = repository.json("plan", "--base=target")["changes"]
    assert (change["app"], change["name"], change["restarts"]) == ("flux-system/app", "web", "yes")


def test_plan_builds_an_app_again_only_if_its_files_differ(repository, monkeypatch):
    built, real = [], programs.Scratch.run
    monkeypatch.setattr(
        programs.Scratch, "run", lambda *given: built.append(given[1:3]) or real(*given)
    )
    repository.edit("cfg/cfg.yaml")
    repository.run("plan")
    folders = [folder.name for folder, command in built if command == "kustomize build"]
    assert sorted(folders) == ["app", "cfg", "cfg"]


def test_plan_takes_an_app_that_comes_or_goes(repository):
    repository.write(cluster(kustomization("new"), CFG_APP) | {"new/a.yaml": dump(helm_release())})
    changes = {(c["action"], c["name"]) for c in repository.json("plan")["changes"]}
    assert changes == {("create", "new"), ("create", "shop"), ("delete", "app"), ("delete", "web")}


def waiting(name, other):
    return kustomization(name, dependsOn=[{"name": other}])


APP, BESIDE = kustomization("app"), config_map(namespace="default")
WARNING = (
    "krm-reloader: warning: <flux-system/app>: Deployment/default/web: uses ConfigMap cfg from {}, "
    "and may restart before that app is applied; {} the dependsOn of flux-system/app "
    "[depends-on-missing]\n"
)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (cluster(APP, CFG_APP), WARNING.format("the app flux-system/cfg", "add that app to")),
        (
            cluster(CFG_APP) | {"cfg/app.yaml": dump(APP)},
            WARNING.format(
                "the app flux-system/cfg",
                "move the ConfigMap or Secret to an app that is listed in",
            ),
        ),
        (
            cluster(APP, BESIDE),
            WARNING.format(
                "the root manifests of clusters/prod",
                "move the ConfigMap or Secret to an app that is listed in",
            ),
        ),
        (cluster(waiting("app", "flux-system"), BESIDE), ""),
        (cluster(waiting("app", "between"), waiting("between", "cfg"), CFG_APP), ""),
    ],
    ids=["a sibling", "a parent", "the entry", "an undeclared app", "through another app"],
)
def test_a_source_whose_app_is_not_waited_for_gets_a_warning(tmp_path, files, expected):
    others = {"cfg/cfg.yaml": CONFIG, "between/README.md": ""}
    assert Repository(tmp_path, files | USER | others).run("check", code=3).stderr == expected


@pytest.mark.parametrize(
    ("post_build", "waits", "warns"),
    [
        ({"substitute": {"COLOR": "red"}}, False, True),
        ({"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}, False, True),
        ({"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}, True, False),
    ],
)
def test_plan_warns_if_stamps_can_overtake_a_variable(tmp_path, post_build, waits, warns):
    app = kustomization("app", postBuild=post_build, dependsOn=[{"name": "apps"}] * waits)
    variables = config_map("vars", {"COLOR": "red"}, namespace="flux-system")
    files = cluster(kustomization("apps")) | {"apps/all.yaml": dump(app, variables)}
    files |= folder("app") | {"app/cfg.yaml": CONFIG.replace("red", "${COLOR}")}
    repository = Repository(tmp_path, files)
    repository.stamp()
    repository.commit()
    repository.edit("apps/all.yaml")
    repository.stamp()
    cure = "add flux-system/apps to the dependsOn of flux-system/app in an earlier commit"
    assert (cure in repository.run("plan").stderr) == warns


def test_explain_names_each_workloads_app(repository):
    (web,) = repository.json("explain", "--source=ConfigMap/cfg")["workloads"]
    assert (web["app"], web["name"]) == ("flux-system/app", "web")
    assert "# flux-system/app\n" in repository.run("explain", "--format=table").stdout


def test_render_writes_a_file_for_each_app_and_removes_only_its_own(repository, tmp_path):
    out = tmp_path / "out"
    assert stamps_by_workload(repository.rendered(out)) == {"web": RED}
    (out / "clusters/prod/notes.yaml").write_text("ours: 1\n")
    repository.write(cluster(CFG_APP))
    repository.run("render", "--out", out)
    names = ["entry.yaml", "flux-system/cfg.yaml", "notes.yaml"]
    assert list(read_tree(out)) == [f"clusters/prod/{name}" for name in names]


def test_an_apps_name_cannot_leave_the_folder(tmp_path):
    app = kustomization("../../../../escaped", "./app", namespace="/..")
    Repository(tmp_path / "git", cluster(app) | folder("app")).run("render", "--out=../a/b/out")
    (written,) = tmp_path.rglob("escaped.yaml")
    assert written.is_relative_to(tmp_path / "a/b/out")


def test_the_help_gives_the_defaults_of_these_commands():
    text = " ".join(cli("repo", "stamp", "--help").stdout.split())
    assert "One of 1, 2, 3. Default: 2." in text
    assert "Default: annotations." in text


def test_a_terminal_shows_progress(repository):
    ours, theirs = pty.openpty()
    command = [require("krm-reloader"), "repo", "explain"]
    subprocess.run(command, cwd=repository.folder, stderr=theirs, stdout=subprocess.DEVNULL)
    os.close(theirs)
    shown = os.read(ours, 4096)
    os.close(ours)
    assert b"\rBuilding apps: 3 of 3" in shown
    assert shown.endswith(b"  \r")
