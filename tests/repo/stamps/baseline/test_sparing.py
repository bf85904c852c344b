"""The baseline causes no restart, and hides no change."""

import shutil

import pytest

from tests.support.argocd_repos import application, source
from tests.support.baselines import (
    APP,
    BASELINE,
    LOCATIONS,
    RESTART,
    InChartValues,
    InPostRenderer,
    InStampsFile,
    commit_stamps,
    config,
    entries,
    spared,
)
from tests.support.charts_with_values import template as chart_template
from tests.support.flux_repos import CONFIG, STAMPS, WEB, cluster, folder, kustomization
from tests.support.objects import (
    config_map,
    container,
    dump,
    secret,
    stamps_in,
    template,
    thing,
    workload,
)
from tests.support.programs import run
from tests.support.releases import release

pytestmark = pytest.mark.usefixtures("shared_builds")

CFG = "app/cfg.yaml"


def adopt(repository):
    assert repository.stamp("--no-restart") == [BASELINE]
    repository.commit()
    return repository


@pytest.mark.parametrize("make", LOCATIONS)
def test_adoption_restarts_nothing_and_each_later_change_restarts_once(tmp_path, make):
    repository = adopt(make(tmp_path))
    assert spared(repository) == ["web"]
    assert "In the baseline: 1 workload" in repository.run("check").stdout
    repository.edit(repository.source, "red", "blue")
    assert f"{BASELINE}: not needed (Deployment/" in repository.run("check", code=3).stdout
    assert commit_stamps(repository) == ["web"]
    assert entries(repository) == []
    seen = [repository.templates()]
    for _ in range(2):
        # The revert of a spared edit gives the committed stamps again.
        repository.edit(repository.source, "blue", "green")
        repository.stamp("--no-restart")
        repository.commit()
        assert repository.templates() == seen[-1]
        repository.edit(repository.source, "green", "blue")
        repository.stamp()
        repository.commit()
        assert repository.templates() not in seen
        seen.append(repository.templates())
    assert RESTART in seen[-1]["web"]
    assert repository.stamp() == []


def test_a_deleted_source_restarts_a_workload_that_has_no_stamps(tmp_path):
    repository = adopt(InStampsFile(tmp_path))
    repository.edit("app/kustomization.yaml", "- cfg.yaml\n", "")
    assert commit_stamps(repository) == ["web"]
    assert list(stamps_in(repository.flux_build(APP))) == [RESTART]


def test_the_restart_stamp_is_an_env_var_where_a_kind_has_no_annotations(tmp_path):
    row = {"group": "example.com", "kind": "Box", "env": "spec.env"}
    annotations = {"configmap.reloader.stakater.com/reload": "cfg"}
    box = dump(thing("example.com/v1", "Box", "box", annotations=annotations, spec={"size": 1}))
    repository = adopt(InStampsFile(tmp_path, {"app/web.yaml": box} | config(kinds=[row])))
    repository.edit("app/kustomization.yaml", "- cfg.yaml\n", "")
    assert commit_stamps(repository) == []
    assert list(stamps_in(repository.flux_build(APP))) == [
        "STAKATER_KRM_RELOADER_RESTART_CONFIGMAP"
    ]


def test_a_revert_restarts_though_an_uncommitted_run_dropped_the_entry(tmp_path):
    repository = InStampsFile(tmp_path)
    commit_stamps(repository)
    repository.edit(CFG, "red", "blue")
    assert commit_stamps(repository, "--no-restart") == []
    deployed = repository.templates()
    for old, new in (("blue", "green"), ("green", "red")):
        repository.edit(CFG, old, new)
        repository.stamp()
    assert repository.templates() != deployed


def test_drop_baseline_writes_the_stamps_of_the_apps_in_scope(tmp_path):
    apps = cluster(APP, kustomization("blog", targetNamespace="blog")) | folder("blog")
    repository = adopt(InStampsFile(tmp_path, apps))
    assert commit_stamps(repository, "--drop-baseline", "--namespaces=blog") == []
    assert [entry["namespace"] for entry in entries(repository)] == ["shop"]
    assert commit_stamps(repository, "--drop-baseline", "--apps=*/app") == ["web"]
    done = repository.run("stamp", "--no-restart", "--drop-baseline", code=2)
    assert "cannot be used together" in done.stderr


def test_one_stamps_file_holds_a_written_workload_beside_a_spared_one(tmp_path):
    api = dump(
        workload(template(container(config_maps=["other"])), name="api"), config_map("other")
    )
    files = folder("app", {"web.yaml": WEB, "cfg.yaml": CONFIG, "api.yaml": api})
    repository = adopt(InStampsFile(tmp_path, files))
    repository.edit(CFG)
    assert (commit_stamps(repository), spared(repository)) == (["web"], ["api"])


def test_a_values_path_that_reaches_two_workloads_is_written_for_both(tmp_path):
    api = chart_template("api").replace("name: tiny", "name: other")
    repository = adopt(
        InChartValues(
            tmp_path, {"chart/templates/api.yaml": f"{api}---\n{dump(config_map('other'))}"}
        )
    )
    assert spared(repository) == ["api", "web"]
    repository.edit(repository.source)
    assert (commit_stamps(repository), spared(repository)) == (["api", "web"], [])


def test_a_charts_workload_with_no_values_path_gets_no_entry(tmp_path):
    plain = {"chart/templates/web.yaml": dump(workload(template(container(config_maps=["tiny"]))))}
    repository = InChartValues(tmp_path, plain)
    assert "stamps-homeless" in repository.run("stamp", "--no-restart").stderr
    assert entries(repository) == []


def test_raising_the_edition_keeps_the_old_entry_until_it_must_be_split(tmp_path):
    repository = InPostRenderer(tmp_path, release(values={"from": "cfg"}), files=config(2))
    assert commit_stamps(repository) == ["db", "web"]
    repository.write(config(3))
    printed = repository.run("stamp", "--no-restart").stdout
    assert "Recorded in the baseline: Deployment/shop/db" in printed
    assert "(Deployment|StatefulSet|DaemonSet)" in repository.files()[f"app/{STAMPS}"].decode()
    repository.commit()
    for old, new in (("red", "blue"), ("blue", "red")):
        repository.edit(CFG, old, new)
        assert (commit_stamps(repository), spared(repository)) == (["web"], ["db"])


def test_no_restart_keeps_an_old_entry_that_drops_a_port(tmp_path):
    ports = [{"containerPort": 80, "name": "a"}, {"containerPort": 80, "name": "b"}]
    values = {"workloads": {"web": {"uses": "cfg", "ports": ports}, "db": {"uses": "cfg"}}}
    repository = InPostRenderer(tmp_path, release(values=values), files=config(2))
    commit_stamps(repository)
    repository.write(config(3))
    assert commit_stamps(repository, "--no-restart") == []


def test_a_missing_chart_fails_and_keeps_the_entries(tmp_path):
    url = "oci://127.0.0.1:1/shop"
    spec = {"url": url, "ref": {"tag": "1.0.0"}}
    chart = thing("source.toolkit.fluxcd.io/v1", "OCIRepository", "shop", spec=spec)
    declared = release(chartRef={"kind": "OCIRepository", "name": "shop"})
    repository = InPostRenderer(tmp_path, declared, chart)
    assert repository.stamp("--no-restart") == []
    assert repository.stamp("--no-restart", f"--checkout={url}=chart") == [BASELINE]
    assert "has entries in the baseline" in repository.error("stamp")
    assert "chart-unavailable" in repository.run("check", code=1).stderr


@pytest.mark.parametrize(
    "narrowed",
    [
        "--apps=*/config",
        "--ignore-apps=*/app",
        "--ignore-apps=*/config",
        "--namespaces=a",
        "clusters/test",
    ],
)
def test_a_run_that_does_not_see_a_workload_or_its_source_keeps_the_entry(tmp_path, narrowed):
    files = folder("app", {"web.yaml": WEB}) | folder("config", {"cfg.yaml": CONFIG})
    files |= cluster(APP, kustomization("config", targetNamespace="shop"))
    files |= cluster(kustomization("config", targetNamespace="shop"), name="test")
    repository = adopt(InStampsFile(tmp_path, files))
    assert repository.stamp(narrowed) == []


def test_an_entry_path_may_name_the_cluster_in_another_way(tmp_path):
    assert adopt(InStampsFile(tmp_path)).stamp("clusters/prod/apps.yaml") == []


def test_folders_can_move_and_a_new_cluster_inherits(tmp_path):
    repository = adopt(InStampsFile(tmp_path))
    shutil.rmtree(repository.folder / "clusters/prod")
    (repository.folder / "app").rename(repository.folder / "moved")
    moved = kustomization("app", "./moved", targetNamespace="shop")
    repository.write(cluster(moved, name="eu"))
    assert repository.stamp() == [BASELINE]
    repository.write(cluster(moved, name="us"))
    assert repository.stamp() == [BASELINE]
    assert [entry["cluster"] for entry in entries(repository)] == ["clusters/eu", "clusters/us"]


def test_a_renamed_workload_gets_its_stamps(tmp_path):
    repository = adopt(InStampsFile(tmp_path))
    repository.write({"app/web.yaml": dump(workload(name="shop"))})
    assert (commit_stamps(repository), entries(repository)) == (["shop"], [])


def test_no_restart_refuses_what_was_stale_at_head_unless_its_app_is_named(tmp_path):
    repository = adopt(InStampsFile(tmp_path))
    for old, new in (("red", "blue"), ("blue", "green")):
        repository.edit(CFG, old, new)
        repository.commit()
        assert "repo stamp --apps flux-system/app" in repository.error("stamp", "--no-restart")
        assert commit_stamps(repository, "--no-restart", "--apps=flux-system/app") == []
        commit_stamps(repository, "--drop-baseline")


def test_a_new_key_or_strategy_restarts_nothing(tmp_path, monkeypatch):
    uses = dump(workload(template(container(config_maps=["cfg"], secrets=["sec"]))), secret())
    repository = InStampsFile(tmp_path, {"app/web.yaml": uses} | config(hmac=True))
    monkeypatch.setenv("KRM_RELOADER_HMAC_KEY", "a" * 32)
    commit_stamps(repository)
    digests = []
    for key in "bc":
        monkeypatch.setenv("KRM_RELOADER_HMAC_KEY", key * 32)
        assert commit_stamps(repository, "--no-restart") == []
        digests.append(entries(repository)[0]["sources"]["Secret/sec"])
    assert digests[0] != digests[1]
    commit_stamps(repository, "--drop-baseline")
    assert repository.stamp("--no-restart", "--strategy=env-vars") == [BASELINE]


def test_require_added_covers_the_baseline(tmp_path):
    repository = InStampsFile(tmp_path)
    done = repository.run("stamp", "--no-restart", "--require-added", code=3)
    assert f"git add -- {BASELINE}" in done.stdout


def test_a_lost_baseline_is_stale_and_a_conflict_is_cured_by_keeping_both_sides(tmp_path):
    repository = adopt(InStampsFile(tmp_path))
    path = repository.folder / BASELINE
    head, _, ours = path.read_text().rpartition("\n-")
    repository.edit(CFG)
    repository.stamp("--no-restart")
    current = path.read_text()
    theirs = current.rpartition("\n-")[2]
    path.write_text(f"{head}\n<<<<<<< HEAD\n-{ours}=======\n-{theirs}>>>>>>> other\n")
    assert "keep the lines from both sides" in repository.error("check")
    path.write_text(f"{head}\n-{ours}-{theirs}")
    repository.run("check", code=3)
    assert (repository.stamp(), path.read_text()) == ([BASELINE], current)
    run("git", "rm", "-qf", BASELINE, cwd=repository.folder)
    repository.commit()
    repository.run("check", code=3)


def test_a_damaged_stamps_file_is_not_written_anew_if_its_stamps_must_stay(tmp_path):
    repository = InStampsFile(tmp_path)
    commit_stamps(repository)
    repository.edit(CFG)
    commit_stamps(repository, "--no-restart")
    repository.edit(f"app/{STAMPS}", "patch: |", "<<<<<<< HEAD\npatch: |")
    assert "restore the file from Git" in repository.error("stamp")


def test_render_gives_the_restart_stamp_that_was_committed(tmp_path):
    repository = InStampsFile(tmp_path)
    commit_stamps(repository)
    repository.edit(CFG, "red", "blue")
    commit_stamps(repository, "--no-restart")
    assert RESTART not in stamps_in(repository.rendered(tmp_path / "out"))
    repository.edit(CFG, "blue", "red")
    commit_stamps(repository)
    assert RESTART in stamps_in(repository.rendered(tmp_path / "out"))


def test_no_restart_keeps_stamps_that_would_lose_their_value_file(tmp_path):
    blog = application("blog", source("chart", helm={"parameters": []}), namespace="blog")
    repository = InChartValues(tmp_path, {"blog.yaml": blog})
    assert commit_stamps(repository) == ["web"]
    repository.edit("blog.yaml", "parameters: []", "parameters: [{name: level, value: blue}]")
    assert commit_stamps(repository, "--no-restart") == []


def test_a_variable_from_outside_git_cannot_reach_a_spared_workload(tmp_path):
    variables = {"substituteFrom": [{"kind": "ConfigMap", "name": "outside"}]}
    files = cluster(kustomization("app", targetNamespace="shop", postBuild=variables))
    repository = adopt(InStampsFile(tmp_path, files | {CFG: CONFIG.replace("red", "${COLOR}")}))
    assert [row["code"] for row in repository.json("explain")["blockers"]] == ["baseline-blocks"]
    repository.stamp("--drop-baseline")
    assert repository.json("explain")["blockers"] == []


def test_render_leaves_a_spared_workload_as_it_is(tmp_path):
    repository = adopt(InStampsFile(tmp_path))
    assert stamps_in(repository.rendered(tmp_path / "out")) == {}
    repository.edit(CFG)
    assert len(stamps_in(repository.rendered(tmp_path / "out"))) == 1
