"""A render ends in time, says what it lacks, and records all that it depends on."""

import pytest

from krm_reloader.render import App, Directory, Helm, Kustomize, Policy, Unavailable, render
from krm_reloader.render.globs import DOUBLESTAR, GO_PATH, GOBWAS, matcher
from tests.support.argocd_sources import CHART_FILE, refusal
from tests.support.chart_servers import NeedsLogin, serving
from tests.support.objects import config_map, dump, thing
from tests.support.programs import cli, require, write_tree

LOOP = "{{ range until 99999 }}{{ range until 99999 }}{{ range until 9999 }}{{end}}{{end}}{{end}}"
ENDLESS = {
    "helm": {"app/Chart.yaml": CHART_FILE, "app/templates/a.yaml": LOOP},
    "kustomize": {
        "app/kustomization.yaml": "helmCharts: [{name: shop, releaseName: a}]",
        "app/charts/shop/Chart.yaml": CHART_FILE,
        "app/charts/shop/values.yaml": "{}",
        "app/charts/shop/templates/a.yaml": LOOP,
    },
    "jsonnet": {"app/a.jsonnet": "local f(n) = if n < 2 then 1 else f(n - 1) + f(n - 2); [f(99)]"},
}
KSOPS = thing("viaduct.ai/v1", "ksops", "secrets")


@pytest.mark.parametrize("program", ENDLESS)
def test_an_endless_render_is_stopped(tmp_path, program):
    pytest.importorskip("_jsonnet") if program == "jsonnet" else require(program)
    error = refusal(write_tree(tmp_path, ENDLESS[program]), {}, timeout=0.3, helm_charts=True)
    assert error.results[0].code == "program-timeout"
    assert error.results[0].message.startswith(program)


def test_the_sidecar_takes_a_timeout(tmp_path):
    require("helm")
    folder = write_tree(tmp_path, ENDLESS["helm"]) / "app"
    done = cli("argocd", "generate", "--timeout=1", cwd=folder, code=1)
    assert "time limit of 1 s" in done.stderr


@pytest.mark.parametrize("field", ["generators", "transformers", "validators"])
@pytest.mark.parametrize("entry", ["plugin.yaml", "folder", dump(KSOPS)])
def test_an_app_that_needs_a_plugin_is_unavailable(tmp_path, field, entry):
    files = {
        "kustomization.yaml": dump({"resources": ["base"], field: [entry]}),
        "plugin.yaml": dump(KSOPS),
        "folder/kustomization.yaml": "resources: [plugin.yaml]",
        "folder/plugin.yaml": dump(KSOPS),
        "base/kustomization.yaml": "resources: [config.yaml]",
        "base/config.yaml": dump(config_map()),
    }
    read = set()
    with pytest.raises(
        Unavailable,
        match='needs the kustomize plugin "ksops"; krm-reloader does not run kustomize plugins',
    ):
        render(App(write_tree(tmp_path, files), Kustomize()), Policy(tmp_path), read)
    assert tmp_path / "base/config.yaml" in read


@pytest.mark.parametrize("path", ["team/base.git//web", "base.yaml"])
def test_a_remote_base_that_needs_a_login_is_unavailable(tmp_path, path):
    require("kustomize")
    with serving(tmp_path, NeedsLogin) as server:
        write_tree(tmp_path, {"app/kustomization.yaml": f"resources: [{server.url}/{path}]"})
        error = refusal(tmp_path, {}, remote_prefixes=[server.url])
    assert isinstance(error, Unavailable)
    assert "needs a login" in str(error)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            Kustomize(append={"components": ["parts/*/on"]}),
            ["parts", "parts/b/on", "Kustomization"],
        ),
        (Helm(), [".", "templates", "parts/b"]),
        (Directory(recurse=True, include="*.jsonnet"), ["parts/b", "lib/a.txt", "lib/b.txt"]),
    ],
)
def test_a_render_records_the_folders_it_lists_and_the_paths_it_misses(tmp_path, options, expected):
    require("kustomize"), require("helm"), pytest.importorskip("_jsonnet")
    files = {
        "Chart.yaml": CHART_FILE,
        "templates/a.yaml": dump(config_map()),
        "kustomization.yaml": "resources: [templates/a.yaml]",
        "parts/a/on/kustomization.yaml": "{kind: Component, namePrefix: a}",
        "parts/b/other": "",
        "lib/a.jsonnet": "{kind: importstr '../lib/a.txt', name: importstr 'b.txt'}",
        "lib/a.txt": "A",
        "b.txt": "b",
    }
    read = set()
    render(App(write_tree(tmp_path, files), options), Policy(tmp_path), read)
    assert {tmp_path / name for name in expected} <= read


@pytest.mark.parametrize(
    ("syntax", "glob", "name", "is_match"),
    [
        (DOUBLESTAR, "a**b", "a/b", False),
        (DOUBLESTAR, "{**/a,b}", "a", True),
        (DOUBLESTAR, "{a,{b,c}}.[!x]", "c.y", True),
        (DOUBLESTAR, r"\*", "a", False),
        (GO_PATH, "**/a", "x/y/a", False),
        (GO_PATH, "{a,b}", "{a,b}", True),
        (GO_PATH, "[!a]", "b", False),
        (GO_PATH, "[^a]", "b", True),
        (GOBWAS, "*a" * 40 + "b", "a" * 200, False),
    ],
)
def test_each_syntax_of_globs_has_its_own_rules(syntax, glob, name, is_match):
    assert matcher(glob, syntax)(name) is is_match
