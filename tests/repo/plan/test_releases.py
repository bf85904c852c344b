"""`repo plan` renders both sides of a HelmRelease, and says which of its workloads restart."""

import pytest

from tests.support.chart_servers import package, serving
from tests.support.objects import config_map, dump, secret, thing
from tests.support.programs import run
from tests.support.releases import (
    EDITION_3,
    OWN_CONFIG,
    WORKLOADS,
    ReleaseRepository,
    chart,
    release,
)

pytestmark = pytest.mark.usefixtures("shared_builds")

TEMPLATE = "chart/templates/workloads.yaml"
RUNNING = WORKLOADS.replace("replicas: 0", "replicas: 1")
EDITION_2 = {".krm-reloader.yaml": EDITION_3.replace("edition: 3", "edition: 2")}
VALUES = {"workloads": {"web": {"image": "web:1"}}}


def make_repository(path, *objects, files=(), **spec):
    declared = release(**{"values": VALUES, **spec})
    return ReleaseRepository(path, declared, *objects, files={TEMPLATE: RUNNING, **dict(files)})


def from_git(chart="./chart", **spec):
    return {"spec": release()["spec"]["chart"]["spec"] | {"chart": chart, **spec}}


def with_pod_label(value):
    label = "      labels: {app: {{ $name }} }"
    return {TEMPLATE: RUNNING.replace(label, f"{label[:-2]}, extra: {value} }}")}


def list_changes(repository):
    return {change["name"]: change for change in repository.json("plan")["changes"]}


def bump_image(repository):
    repository.edit("app/release.yaml", "web:1", "web:2")


def test_the_workload_carries_the_restart_and_the_release_has_none(tmp_path):
    repository = make_repository(tmp_path)
    bump_image(repository)
    changes = list_changes(repository)
    assert {name: c["restarts"] for name, c in changes.items()} == {"web": "yes", "shop": "no"}
    assert (changes["web"]["app"], changes["web"]["release"]) == ("flux-system/app", "shop/shop")
    assert changes["web"]["reasons"][0].endswith("image changes from web:1 to web:2")


def test_an_edit_with_a_stale_stamp_asks_for_repo_stamp(tmp_path):
    repository = make_repository(tmp_path)
    repository.stamp()
    repository.commit()
    repository.edit("app/cfg.yaml")
    reason = list_changes(repository)["cfg"]["reasons"][-1]
    assert reason.endswith("the workload's stamp is stale; run repo stamp")


def test_a_stamp_restarts_only_the_workload_that_uses_the_source(tmp_path):
    repository = make_repository(tmp_path)
    repository.stamp()
    repository.commit()
    repository.edit("app/cfg.yaml")
    repository.stamp()
    assert repository.restarts() == {"web": "yes", "shop": "no", "cfg": "no"}
    assert list_changes(repository)["web"]["reasons"] == ["ConfigMap cfg: key color changes"]


def test_an_edited_template_is_applied_only_with_a_new_chart_version(tmp_path):
    repository = make_repository(tmp_path)
    repository.write(with_pod_label("new"))
    assert all(change["skipped"] for change in list_changes(repository).values())
    assert repository.restarts() == {"web": "no", "db": "no"}
    repository.edit("chart/Chart.yaml", "1.0.0", "1.0.1")
    assert repository.restarts() == {"web": "yes", "db": "yes"}


@pytest.mark.parametrize(("label", "count"), [("{{ .Chart.Version | quote }}", 2), ("fixed", 0)])
def test_with_revision_any_commit_restarts_pods_that_hold_the_version(tmp_path, label, count):
    files = with_pod_label(label.replace(" .", " $."))
    repository = make_repository(
        tmp_path, files=files, chart=from_git(reconcileStrategy="Revision")
    )
    assert repository.restarts() == {}
    repository.write({"notes.txt": "new"})
    assert list(repository.restarts().values()) == ["yes"] * count


@pytest.mark.parametrize(("helper", "restarts"), [("", "yes"), ('lookup "v1" "Secret"', "maybe")])
def test_a_random_pod_template_restarts_on_an_upgrade_only(tmp_path, helper, restarts):
    files = with_pod_label("x{{ randAlpha 9 }}") | {
        "chart/templates/_x.tpl": f"{{{{/* {helper} */}}}}"
    }
    repository = make_repository(tmp_path, files=files)
    assert repository.restarts("--no-cache") == {}
    bump_image(repository)
    assert repository.restarts() == {"web": "yes", "db": restarts, "shop": "no"}


def test_a_new_release_name_restarts_every_workload(tmp_path):
    repository = make_repository(tmp_path, releaseName="one")
    repository.edit("app/release.yaml", "releaseName: one", "releaseName: two")
    assert repository.restarts() == {"web": "yes", "db": "yes", "shop": "no"}


@pytest.mark.parametrize("is_in_git", [True, False])
def test_maybe_needs_a_stand_in(tmp_path, is_in_git):
    objects = [config_map("values", {"values.yaml": "{}"})] * is_in_git
    values_from = [{"kind": "ConfigMap", "name": "values"}]
    repository = make_repository(tmp_path, *objects, valuesFrom=values_from)
    bump_image(repository)
    assert repository.restarts().get("db") == (None if is_in_git else "maybe")


def test_an_edit_of_encrypted_values_may_restart_pods(tmp_path):
    encrypted = secret("values") | {"data": {"values.yaml": "ENC[one]"}, "sops": {"mac": "ENC[m]"}}
    values_from = [{"kind": "Secret", "name": "values"}]
    repository = make_repository(tmp_path, encrypted, valuesFrom=values_from)
    repository.edit("app/release.yaml", "ENC[one]", "ENC[two]")
    assert repository.restarts() == {"values": "maybe"}


def make_fetched(path, files=()):
    """The release's chart is in a registry, and `--checkout` stands in for that."""
    url = "oci://registry.example/charts/shop"
    source = {
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": "OCIRepository",
        "metadata": {"name": "chart"},
        "spec": {"url": url, "ref": {"tag": "1.0.0"}},
    }
    values = {"color": "red", "workloads": {"web": {"uses": "own"}}}
    files = {"chart/templates/own.yaml": OWN_CONFIG, **dict(files)}
    reference = {"kind": "OCIRepository", "name": "chart"}
    repository = make_repository(path, source, files=files, chartRef=reference, values=values)
    return repository, f"--checkout={url}=chart"


@pytest.mark.parametrize("files", [{}, EDITION_2], ids=["edition 3", "edition 2"])
def test_a_charts_own_config_that_restarts_nothing_is_a_warning(tmp_path, files):
    repository, checkout = make_fetched(tmp_path, files)
    repository.edit("app/release.yaml")
    (line,) = (x for x in repository.run("plan", checkout).stderr.splitlines() if "missed" in x)
    assert "keeps running with the old ConfigMap own" in line


def test_random_keys_are_no_missed_restart(tmp_path):
    repository, checkout = make_fetched(tmp_path)
    repository.edit("app/release.yaml", "color: red", "color: red\n    unused: 1")
    assert "restart-missed" not in repository.run("plan", checkout).stderr


def test_a_bump_that_one_checkout_renders_on_both_sides_is_no_all_clear(tmp_path):
    repository, checkout = make_fetched(tmp_path)
    repository.edit("app/release.yaml", "1.0.0", "1.1.0")
    restarts = repository.restarts(checkout)
    assert (restarts["web"], restarts["chart"]) == ("maybe", "no")


def test_a_chart_bump_restarts_only_the_workloads_that_it_changes(tmp_path):
    files = {name.removeprefix("chart/"): text for name, text in chart().items()}
    image = '{{ if eq $name "db" }}db:{{ $.Chart.Version }}{{ else }}web:1{{ end }}'
    text = RUNNING.replace('{{ $workload.image | default "web:1" }}', image)
    package(tmp_path / "served", files | {"templates/workloads.yaml": text}, "1.0.0", "1.1.0")
    with serving(tmp_path / "served") as server:
        api, source = "source.toolkit.fluxcd.io/v1", {"kind": "HelmRepository", "name": "charts"}
        charts = thing(api, "HelmRepository", "charts", spec={"url": server.url})
        spec = {"chart": "shop", "version": "1.0.0", "sourceRef": source}
        repository = make_repository(tmp_path, charts, chart={"spec": spec})
        repository.edit("app/release.yaml", "1.0.0", "1.1.0")
        assert repository.restarts("--allow-host=127.0.0.1") == {"db": "yes", "shop": "no"}
    assert list_changes(repository)["db"]["reasons"][0].endswith("from db:1.0.0 to db:1.1.0")


def test_an_unavailable_chart_is_a_maybe_and_is_counted(tmp_path):
    repository, _ = make_fetched(tmp_path)
    repository.edit("app/release.yaml", "1.0.0", "1.1.0")
    assert repository.restarts() == {"chart": "maybe"}
    assert repository.json("plan")["unseen"] == {"apps": 0, "objects": 1}


def test_before_edition_3_the_render_only_adds_detail(tmp_path):
    repository = make_repository(tmp_path, files=EDITION_2)
    bump_image(repository)
    (change,) = repository.json("plan")["changes"]
    assert (change["name"], change["restarts"]) == ("shop", "maybe")
    assert [workload["name"] for workload in change["workloads"]] == ["web"]
    assert "in the rendered chart, Deployment web restarts" in repository.run("plan").stdout


def test_raising_the_edition_creates_no_object(tmp_path):
    repository = make_repository(tmp_path, files=EDITION_2)
    repository.write({".krm-reloader.yaml": EDITION_3})
    assert repository.restarts() == {}


def test_skipping_a_chart_deletes_no_object(tmp_path):
    repository = make_repository(tmp_path)
    skipped = release(annotations={"krm-reloader.dev/chart": "skip"}, values=VALUES)
    repository.write({"app/release.yaml": dump(skipped)})
    assert list(repository.restarts()) == ["shop"]


def test_the_objects_of_a_suspended_release_wait(tmp_path):
    repository = make_repository(tmp_path, suspend=True)
    bump_image(repository)
    assert list_changes(repository)["web"]["waits"]


@pytest.mark.parametrize(
    ("spec", "file"),
    [({"chart": "./"}, "templates/workloads.yaml"), ({"reconcileStrategy": "Revision"}, "notes")],
)
def test_edition_2_sees_a_chart_at_the_top_and_a_chart_that_follows_commits(tmp_path, spec, file):
    files = EDITION_2 | {name.removeprefix("./"): text for name, text in chart(".").items()}
    repository = make_repository(tmp_path, files=files, chart=from_git(**spec))
    repository.write({file: RUNNING})
    assert repository.restarts() == {"shop": "maybe"}


def test_the_markdown_of_many_restarts_fits_one_screen(tmp_path):
    values = {"workloads": {f"web{n}": {"image": f"web{n}:1"} for n in range(40)}}
    repository = make_repository(tmp_path, values=values)
    text = (repository.folder / "app/release.yaml").read_text()
    repository.write({"app/release.yaml": text.replace(":1\n", ":2\n")})
    shown, _, folded = repository.run("plan", "--format=markdown").stdout.partition("<details>")
    assert len(shown.splitlines()) < 15
    assert "and 25 more" in shown
    assert "`web39:2`" in folded


@pytest.mark.parametrize("strategy", ["ChartVersion", "Revision"])
def test_a_stamp_that_moves_for_a_chart_with_the_same_version_gets_a_warning(tmp_path, strategy):
    repository = make_repository(
        tmp_path,
        files={"chart/templates/own.yaml": OWN_CONFIG},
        values={"workloads": {"web": {"uses": "own"}}},
        chart=from_git(reconcileStrategy=strategy),
    )
    repository.stamp()
    repository.commit()
    repository.edit("chart/values.yaml")
    repository.stamp()
    assert ("[restart-early]" in repository.run("plan").stderr) == (strategy == "ChartVersion")
    repository.edit("chart/Chart.yaml", "1.0.0", "1.0.1")
    assert "[restart-early]" not in repository.run("plan").stderr


def test_an_upgrade_with_the_old_chart_may_not_apply_an_edit_of_the_chart(tmp_path):
    repository = make_repository(tmp_path)
    repository.write(with_pod_label("new"))
    bump_image(repository)
    change = list_changes(repository)["db"]
    assert (change["restarts"], change["caution"]) == ("maybe", True)
    assert "until the version in Chart.yaml changes" in change["reasons"][-1]


@pytest.mark.parametrize("file", [TEMPLATE, "chart/README.md"])
def test_a_new_chart_version_deploys_the_edits_of_earlier_commits(tmp_path, file):
    repository = make_repository(tmp_path)
    repository.write({file: f"{RUNNING}# edited\n"})
    repository.commit()
    repository.edit("chart/Chart.yaml", "1.0.0", "1.0.1")
    changes = list_changes(repository).values()
    assert [change["restarts"] for change in changes] == ["maybe"] * 2 * (file == TEMPLATE)
    assert all(TEMPLATE in change["reasons"][0] for change in changes)


def test_a_shallow_clone_cannot_show_that_a_new_chart_version_changes_nothing(tmp_path):
    repository = make_repository(tmp_path)
    head = run("git", "rev-parse", "HEAD", cwd=repository.folder).stdout
    repository.write({".git/shallow": head})
    repository.edit("chart/Chart.yaml", "1.0.0", "1.0.1")
    assert repository.restarts() == {"web": "maybe", "db": "maybe"}
