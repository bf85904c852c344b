"""In edition 3, each workload of a HelmRelease gets its own stamps."""

import pytest

from krm_reloader.repo.flux.releases.target_path import set_target_path
from krm_reloader.yamltext.scalars import typed
from tests.support.flux_repos import BLUE, CFG, RED, STAMPS, cluster, kustomization
from tests.support.objects import config_map, dump, load, secret, sha, thing
from tests.support.programs import read_tree, run
from tests.support.releases import OWN_CONFIG, WORKLOADS, ReleaseRepository, chart, release

pytestmark = pytest.mark.usefixtures("shared_builds")

AUTO = {"reloader.stakater.com/auto": "true"}
PORTS = [{"name": "http", "containerPort": 80}, {"name": "metrics", "containerPort": 80}]
URL = "oci://registry.invalid/charts/shop"
OCI = thing("source.toolkit.fluxcd.io/v1", "OCIRepository", "shop")
OCI["spec"] = {"url": URL, "ref": {"tag": "1.0.0"}}
FETCHED = {"chartRef": {"kind": "OCIRepository", "name": "shop"}}
CHECKOUT = f"--checkout={URL}=chart"
OWN = {"chart/templates/own.yaml": OWN_CONFIG}
in_both_locations = pytest.mark.parametrize("has_kustomization", [True, False])


def web(**fields):
    return {"workloads": {"web": fields}}


def sources(repository, *arguments):
    rows = repository.json("explain", *arguments)["workloads"]
    return {row["name"]: row["sources"] for row in rows}


@in_both_locations
def test_only_the_workload_that_uses_a_source_is_stamped(tmp_path, has_kustomization):
    repository = ReleaseRepository(tmp_path, has_kustomization=has_kustomization)
    before = repository.files()
    repository.stamp()
    assert repository.deployed_stamps() == {"web": RED}
    repository.edit("app/cfg.yaml")
    repository.run("check", code=3)
    repository.stamp()
    assert repository.deployed_stamps() == {"web": BLUE}
    assert repository.stamp() == []
    repository.edit("chart/values.yaml", "web: {uses: cfg}, ", "")
    repository.stamp()
    assert repository.files()["app/release.yaml"] == before["app/release.yaml"]
    assert f"app/{STAMPS}" not in repository.files()


def test_the_entry_is_a_stored_format(tmp_path):
    values = {"workloads": {"web": {"uses": "cfg"}, "api.v2": {"uses": "cfg", "ports": PORTS}}}
    repository = ReleaseRepository(tmp_path, release(values=values), has_kustomization=False)
    repository.stamp()
    assert repository.files()["app/release.yaml"].decode().partition("  postRenderers:\n")[2] == (
        """\
  - kustomize:
      patches:
      - target:
          group: apps
          kind: Deployment
          name: "api\\\\.v2"
        patch: |
          # Written by `krm-reloader repo stamp`.
          - op: test
            path: "/spec/template/metadata/annotations"
            value: null
          - op: add
            path: "/spec/template/metadata/annotations"
            value:
              configmap.krm-reloader.dev/cfg: "HASH"
      - target:
          group: apps
          kind: Deployment
          name: web
        patch: |
          # Written by `krm-reloader repo stamp`.
          apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: web
          spec:
            template:
              metadata:
                annotations:
                  configmap.krm-reloader.dev/cfg: "HASH"
""".replace("HASH", RED[CFG])
    )


def test_repeated_ports_survive_and_a_later_annotation_is_never_erased(tmp_path):
    repository = ReleaseRepository(tmp_path, release(values=web(ports=PORTS)))
    repository.stamp()
    pod = repository.deployed()["web"]["spec"]["template"]
    assert (pod["metadata"]["annotations"], pod["spec"]["containers"][0]["ports"]) == (RED, PORTS)
    repository.edit("chart/values.yaml", "uses: cfg", "uses: cfg, podAnnotations: {a: b}")
    with pytest.raises(AssertionError, match="testing value"):
        repository.deployed()
    repository.stamp()
    assert repository.deployed()["web"]["spec"]["template"]["metadata"]["annotations"]["a"] == "b"


@in_both_locations
def test_edition_2_warns_of_what_its_patch_drops_and_edition_3_replaces_it(
    tmp_path, has_kustomization
):
    declared = release(values=web(ports=PORTS, uses="cfg"))
    repository = ReleaseRepository(tmp_path, declared, has_kustomization=has_kustomization)
    for command in ("explain", "stamp"):
        assert "[stamp-drops-items]" in repository.run(command, "--edition=2").stderr
    assert repository.deployed_stamps() == {"web": RED, "db": RED}
    repository.stamp()
    assert repository.deployed_stamps() == {"web": RED}
    assert (
        repository.deployed()["web"]["spec"]["template"]["spec"]["containers"][0]["ports"] == PORTS
    )


@in_both_locations
def test_skip_gives_a_release_the_rule_of_edition_2(tmp_path, has_kustomization):
    declared = release(annotations={"note": "x"}, values=web(uses="cfg"))
    repository = ReleaseRepository(tmp_path, declared, has_kustomization=has_kustomization)
    repository.stamp()
    repository.edit("app/release.yaml", "note: x", "krm-reloader.dev/chart: skip")
    repository.stamp()
    assert repository.deployed_stamps() == {"web": RED, "db": RED}
    repository.edit("app/release.yaml", ": skip", ": skipped")
    assert 'use "skip"' in repository.error("stamp")


def test_an_entry_of_edition_2_stays_while_it_is_right_for_each_workload(tmp_path):
    values = {"workloads": {"web": {"uses": "cfg"}, "db": {"uses": "cfg"}}}
    repository = ReleaseRepository(tmp_path, release(values=values))
    repository.stamp("--edition=2")
    assert repository.stamp() == []


def test_a_source_of_the_chart_is_hashed_without_its_unsteady_keys(tmp_path):
    repository = ReleaseRepository(tmp_path, release(values=web(uses="own")), files=OWN)
    repository.stamp()
    assert repository.deployed_stamps() == {
        "web": {"configmap.krm-reloader.dev/own": sha({"color": "red"})}
    }
    repository.write({"chart/Chart.yaml": chart(version="2.0.0")["chart/Chart.yaml"]})
    repository.run("check", "--no-cache")
    repository.edit("chart/values.yaml")
    repository.run("check", code=3)


@pytest.mark.parametrize(("annotations", "code"), [({}, "left-to-chart"), (AUTO, None)])
def test_a_source_of_a_fetched_chart_is_left_to_it_unless_asked_for(tmp_path, annotations, code):
    declared = release(values=web(uses="own", annotations=annotations), **FETCHED)
    repository = ReleaseRepository(tmp_path, declared, OCI, files=OWN)
    assert sources(repository, CHECKOUT)["web"][0].get("code") == code


@in_both_locations
def test_a_missing_chart_never_changes_a_stamp(tmp_path, has_kustomization):
    declared = release(**FETCHED)
    repository = ReleaseRepository(tmp_path, declared, OCI, has_kustomization=has_kustomization)
    assert "warning" in repository.run("check").stderr.partition("[chart-unavailable]")[0]
    repository.stamp(CHECKOUT)
    repository.run("render", CHECKOUT, "--out", tmp_path / "out")
    rendered = read_tree(tmp_path / "out")
    assert RED[CFG] in b"".join(rendered.values()).decode()
    repository.edit("app/cfg.yaml", "cfg", "renamed")
    assert "cannot be checked without its chart" in repository.error("stamp")
    assert "[chart-unavailable]" in repository.run("check", code=1).stderr
    assert repository.stamp("--ignore-apps=shop/shop") == []
    assert repository.stamp("--namespaces=other") == []
    repository.edit("app/cfg.yaml", "renamed", "cfg")
    repository.run("render", "--out", tmp_path / "out")
    assert read_tree(tmp_path / "out") == rendered


def test_json_names_the_release_beside_the_app(tmp_path):
    report = ReleaseRepository(tmp_path).json("explain")
    rows = [
        (row["name"], row["namespace"], row["app"], row["release"]) for row in report["workloads"]
    ]
    assert rows == [(name, "shop", "flux-system/app", "shop/shop") for name in ("db", "web")]
    assert (report["unseen"], report["canRemoveController"]) == ([], "yes")


def test_values_from_values_files_and_the_users_post_renderer_count(tmp_path):
    rename = [{"op": "replace", "path": "/metadata/name", "value": "renamed"}]
    patch = {"target": {"name": "api"}, "patch": dump(rename)}
    declared = release(
        valuesFrom=[
            {"kind": "ConfigMap", "name": "values"},
            {"kind": "Secret", "name": "one", "valuesKey": "k", "targetPath": "workloads.job.uses"},
            {"kind": "ConfigMap", "name": "values", "valuesKey": "absent", "optional": True},
        ],
        postRenderers=[{"kustomize": {"patches": [patch]}}],
    )
    declared["spec"]["chart"]["spec"]["valuesFiles"] = ["./prod.yaml"]
    values = config_map("values", {"values.yaml": "workloads: {api: {uses: cfg}}\n---\nnot: read"})
    files = {"prod.yaml": "workloads: {cache: {}}"}
    repository = ReleaseRepository(
        tmp_path, declared, values, secret("one", {"k": "cfg"}), files=files
    )
    uses = {name: [row["name"] for row in rows] for name, rows in sources(repository).items()}
    assert uses == {"cache": [], "job": ["cfg"], "renamed": ["cfg"]}


@pytest.mark.parametrize(
    ("entry", "is_doubtful"),
    [({}, True), ({"targetPath": "color"}, True), ({"targetPath": "unused"}, False)],
)
def test_what_depends_on_a_stand_in_is_doubtful(tmp_path, entry, is_doubtful):
    values_from = [{"kind": "Secret", "name": "outside", **entry}]
    declared = release(values=web(uses="own"), valuesFrom=values_from)
    report = ReleaseRepository(tmp_path, declared, files=OWN).json("explain")
    assert report["canRemoveController"] == ("unknown" if is_doubtful else "yes")


def test_a_chart_that_fails_is_unseen_with_helms_words(tmp_path):
    files = {"chart/templates/fail.yaml": '{{ fail "needs an API" }}'}
    errors = ReleaseRepository(tmp_path, files=files).run("stamp").stderr
    assert "needs an API" in errors.partition("[chart-unavailable]")[0]


def test_a_release_that_one_of_two_clusters_cannot_render_is_kept(tmp_path):
    other = kustomization("app", targetNamespace="shop", postBuild={"substitute": {"CHART": "b"}})
    declared = release()
    declared["spec"]["chart"]["spec"]["chart"] = "./${CHART:=chart}"
    prod = kustomization("app", targetNamespace="shop", postBuild={"substitute": {"A": "b"}})
    files = cluster(prod) | cluster(other, name="test") | chart("b")
    repository = ReleaseRepository(tmp_path, declared, files=files)
    repository.stamp()
    run("git", "rm", "-rq", "b", cwd=repository.folder)
    repository.edit("app/cfg.yaml")
    assert "[chart-unavailable]" in repository.error("stamp")


@pytest.mark.parametrize(
    "text", ["x", "007", "12", "-3", "True", "null", "", "{a,1}", "a,b.c=2", r"a\,b", "1.5", "{}"]
)
def test_a_target_path_is_read_as_helm_reads_set(tmp_path, text):
    files = {"Chart.yaml": chart()["chart/Chart.yaml"], "templates/a": "v: {{ toJson .Values }}"}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    # Helm drops an empty value under a list's index, which this does not copy.
    path, values = r"a.b\.c[1].d" if text else "a.b", {}
    set_target_path(values, path, text, False)
    output = run("helm", "template", tmp_path, f"--set={path}={text}").stdout
    assert typed(values) == load(output)[-1]["v"]


@pytest.mark.parametrize("is_range", [False, True])
def test_a_null_does_not_make_a_patch_that_fails_on_a_render_that_git_does_not_show(
    tmp_path, is_range
):
    spec = FETCHED if is_range else {"valuesFrom": [{"kind": "Secret", "name": "outside"}]}
    ranged = OCI | {"spec": {"url": URL, "ref": {"semver": "1.x"}}}
    template = WORKLOADS.replace("        ports:", "        resources:\n        ports:")
    files = {"chart/templates/workloads.yaml": template}
    repository = ReleaseRepository(tmp_path, release(**spec), ranged, files=files)
    repository.run("stamp", CHECKOUT)
    repository.run("check", CHECKOUT)
    repository.edit("chart/values.yaml", "uses: cfg", "uses: cfg, podAnnotations: {a: b}")
    pod = repository.deployed()["web"]["spec"]["template"]
    assert pod["metadata"]["annotations"] == RED | {"a": "b"}


@pytest.mark.parametrize("depends_on", [[], [{"name": "values"}]])
def test_a_source_of_the_chart_waits_for_the_app_of_its_values(tmp_path, depends_on):
    own = kustomization("app", targetNamespace="shop", dependsOn=depends_on)
    values = dump(config_map("values", data={"values.yaml": "color: green"}))
    files = cluster(own, kustomization("values", targetNamespace="shop"))
    declared = release(values=web(uses="own"), valuesFrom=[{"kind": "ConfigMap", "name": "values"}])
    repository = ReleaseRepository(
        tmp_path, declared, files=files | OWN | {"values/a.yaml": values}
    )
    warning = "reads values from ConfigMap values from the app flux-system/values, and may restart"
    assert (warning in repository.run("stamp").stderr) == (not depends_on)


@pytest.mark.parametrize("annotations", [{}, {"a": "b"}])
def test_a_patch_that_values_outside_git_may_break_gets_a_warning(tmp_path, annotations):
    values = web(ports=PORTS, podAnnotations=annotations)
    declared = release(values=values, valuesFrom=[{"kind": "Secret", "name": "outside"}])
    errors = ReleaseRepository(tmp_path, declared).run("stamp").stderr
    assert ("[stamp-may-fail]" in errors) == (not annotations)


@pytest.mark.parametrize(
    ("annotations", "answer"), [({}, "unknown"), ({"checksum/config": "ab" * 32}, "yes")]
)
def test_config_beside_the_charts_version_in_one_key_is_doubtful(tmp_path, annotations, answer):
    mixed = OWN_CONFIG + "  conf: v={{ .Chart.Version }} c={{ .Values.color }}\n"
    declared = release(values=web(uses="own", podAnnotations=annotations, annotations=AUTO))
    repository = ReleaseRepository(tmp_path, declared, files={"chart/templates/own.yaml": mixed})
    assert repository.json("explain")["canRemoveController"] == answer
