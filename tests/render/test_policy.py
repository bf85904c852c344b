"""No field lets a render out of its repository, or onto the network without leave."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from krm_reloader.render import App, Kustomize, Policy, Unavailable, render
from krm_reloader.results import ReloaderError
from tests.support.argocd_sources import CHART_FILE, names, refusal, rendered
from tests.support.chart_servers import Quiet, serving
from tests.support.objects import config_map, dump, load, thing
from tests.support.programs import require, run, write_tree

OUT = "../../outside.yaml"
LOOSE = {"load_anywhere": True, "helm_charts": True}
CFG = {"app/cfg.yaml": dump(config_map())}


@pytest.fixture
def root(tmp_path):
    write_tree(tmp_path, {"outside.yaml": dump(config_map("theirs")), "repo/app/keep": ""})
    return tmp_path / "repo"


def code(error):
    return error.results[0].code


def builtin(kind, **fields):
    return dump({**thing("builtin", kind, "a"), **fields})


@pytest.mark.parametrize(
    "source",
    [
        {"helm": {"valueFiles": [OUT], "ignoreMissingValueFiles": True}},
        {"helm": {"valueFiles": ["/../outside.yaml"]}},
        {"helm": {"valueFiles": ["../../*.yaml"]}},
        {"helm": {"valueFiles": ["../links/*.yaml"]}},
        {"helm": {"valueFiles": ["$values/../keep"]}},
        {"helm": {"fileParameters": [{"name": "a", "path": OUT}]}},
        {"kustomize": {"components": ["../.."], "ignoreMissingComponents": True}},
        {"kustomize": {"components": ["../../*"]}},
        {"kustomize": {"patches": [{"path": OUT}]}},
        {"directory": {"jsonnet": {"libs": [".."]}}},
        {"path": ".."},
    ],
)
def test_no_field_names_a_path_outside(root, source):
    write_tree(root, {"links/keep": "", "app/kustomization.yaml": "{}", "app/a.jsonnet": "[]"})
    (root / "links/a.yaml").symlink_to(OUT)
    error = refusal(root, source, refs={"values": root / "app"}, **LOOSE)
    assert code(error) == "path-outside"


def test_a_file_parameters_name_cannot_hold_another_path(root):
    block = {"fileParameters": [{"name": f"a={OUT},b", "path": "keep"}]}
    assert code(refusal(root, {"helm": block})) == "render-refused"


@pytest.mark.parametrize(
    "block", [{"images": ["--help"]}, {"replicas": [{"name": "--help", "count": "a"}]}]
)
def test_no_value_becomes_an_option_of_kustomize_edit(root, block):
    require("kustomize")
    write_tree(root, {**CFG, "app/kustomization.yaml": "resources: [cfg.yaml]"})
    assert "kustomize edit failed" in str(refusal(root, {"kustomize": block}))


@pytest.mark.parametrize("keyword", ["import", "importstr", "importbin"])
@pytest.mark.parametrize("path", [OUT, "../link", "{top}/outside.yaml"])
def test_a_jsonnet_import_stays_inside(root, keyword, path):
    pytest.importorskip("_jsonnet")
    (root / "link").symlink_to("../outside.yaml")
    write_tree(root, {"app/a.jsonnet": f"{keyword} '{path.format(top=root.parent)}'"})
    assert code(refusal(root, {})) == "path-outside"


def test_jsonnet_code_in_a_variable_stays_inside(root):
    pytest.importorskip("_jsonnet")
    variable = {"name": "a", "value": f"importstr '{root.parent}/outside.yaml'", "code": True}
    write_tree(root, {"app/a.jsonnet": "std.extVar('a')"})
    error = refusal(root, {"directory": {"jsonnet": {"extVars": [variable]}}})
    assert code(error) == "path-outside"


@pytest.mark.parametrize(
    "fields",
    [
        {"resources": [OUT]},
        {"crds": [OUT]},
        {"configurations": [OUT]},
        {"openapi": {"path": OUT}},
        {"patchesStrategicMerge": [OUT]},
        {"patchesJson6902": [{"path": OUT}]},
        {"replacements": [{"path": OUT}]},
        {"configMapGenerator": [{"name": "a", "files": [f"key={OUT}"]}]},
        {"secretGenerator": [{"name": "a", "envs": [OUT]}]},
        {"generators": [builtin("ConfigMapGenerator", files=[OUT])]},
        {"transformers": ["config.yaml"]},
        {"transformers": ["configs/deep"]},
        {"transformers": ["list.yaml"]},
        {"helmCharts": [{"name": "../../.."}]},
        {"helmCharts": [{"name": "a", "valuesFile": OUT}]},
        {"helmCharts": [{"name": "a", "additionalValuesFiles": [OUT]}]},
        {"helmCharts": [{"name": "a"}], "helmGlobals": {"chartHome": "../.."}},
        {"generators": [builtin("HelmChartInflationGenerator", name="a", chartHome="/")]},
    ],
)
def test_with_load_restrictions_off_no_file_outside_is_read(root, fields):
    config = builtin("PatchTransformer", path=OUT)
    files = {
        "app/kustomization.yaml": dump(fields),
        "app/config.yaml": config,
        "app/list.yaml": dump({"apiVersion": "v1", "kind": "List", "items": load(config)}),
        "app/configs/deep/kustomization.yaml": "resources: [config.yaml]",
        "app/configs/deep/config.yaml": config,
    }
    assert code(refusal(write_tree(root, files), {}, **LOOSE)) == "path-outside"


def test_a_patch_cannot_write_a_path_into_a_plugins_config(root):
    files = {
        "app/kustomization.yaml": "transformers: [configs]",
        "app/configs/kustomization.yaml": "{resources: [a.yaml], patches: [{path: b.yaml}]}",
    }
    error = refusal(write_tree(root, files), {}, **LOOSE)
    assert "modifies generator or transformer configs" in str(error)


@pytest.mark.parametrize(
    "fields",
    [
        {"helmCharts": [{"name": "a", "releaseName": "--post-renderer=./run"}]},
        {"helmCharts": [{"name": "a"}], "helmGlobals": {"configHome": "plugins"}},
        {"helmChartInflationGenerator": [{"chartName": "a"}]},
    ],
)
def test_helm_charts_cannot_run_a_program(root, fields):
    write_tree(root, {"app/kustomization.yaml": dump(fields)})
    assert code(refusal(root, {}, **LOOSE)) == "render-refused"


def test_an_edited_build_keeps_symlinks_and_leaves_a_shared_kustomization_alone(root):
    require("kustomize")
    files = {
        "shared/kustomization.yaml": "resources: [../linked/cfg.yaml]",
        "shared/cfg.yaml": dump(config_map()),
    }
    write_tree(root, files)
    (root / "linked").symlink_to("shared")
    (root / "app/kustomization.yaml").symlink_to("../shared/kustomization.yaml")
    block = {"namePrefix": "a-", "images": ["a:1"]}
    assert names(root, {"kustomize": block}, load_anywhere=True) == ["a-cfg"]
    assert "is not in or below" in str(refusal(root, {"kustomize": block}))


def test_a_render_tells_which_paths_it_looked_at(root):
    require("kustomize")
    files = {"app/kustomization.yaml": "resources: [../base/a.yaml, gone]", "base/a.yaml": ""}
    write_tree(root, {**files, "base/unused.yaml": ""})
    read = set()
    with pytest.raises(ReloaderError):
        render(App(root / "app", Kustomize()), Policy(root), read)
    absent = ("app/gone", "app/kustomization.yml", "app/Kustomization")
    assert read == {root / name for name in ("app", *absent, *files)}


def test_threads_build_one_folder_with_different_edits(root):
    require("kustomize")
    write_tree(root, CFG)

    def build(prefix):
        options = Kustomize(replace={"resources": ["cfg.yaml"], "namePrefix": prefix})
        return load(render(App(root / "app", options), Policy(root))[0].text)[0]["metadata"]["name"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(build, "abcd")) == ["acfg", "bcfg", "ccfg", "dcfg"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A chart repository on loopback that holds the chart shop, a manifest and a value file."""
    top = tmp_path_factory.mktemp("served")
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.name }}\n"
    files = {"Chart.yaml": CHART_FILE, "values.yaml": "name: pulled", "templates/a.yaml": template}
    write_tree(top / "shop", {**files, "blue.yaml": "name: blue"})
    write_tree(top, {"open/cfg.yaml": dump(config_map()), "open/values.yaml": "name: remote"})
    run("helm", "package", top / "shop", "--destination", top)
    run("helm", "repo", "index", top)
    with serving(top) as server:
        yield server


def needs_leave(served, root, source, leave, **policy):
    """Return the names that the source gives with `leave`. Without it, nothing is fetched."""
    served.requests.clear()
    assert isinstance(refusal(root, source, **policy), Unavailable)
    assert not served.requests
    return names(root, source, **policy, **leave)


def test_a_remote_chart_takes_its_own_value_files_and_those_of_a_ref(root, served):
    source = {"repoURL": served.url, "chart": "shop", "targetRevision": "1.*", "path": ""}
    own = {**source, "helm": {"valueFiles": ["blue.yaml"]}}
    assert needs_leave(served, root, own, {"remote": True}) == ["blue"]
    write_tree(root, {"prod.yaml": "name: prod"})
    ref = {**source, "helm": {"valueFiles": ["$values/prod.yaml"]}}
    assert names(root, ref, refs={"values": root}, remote=True) == ["prod"]


def test_a_dependency_is_fetched_into_a_copy(root, served):
    dependency = {"name": "shop", "version": "1.0.0", "repository": served.url}
    files = {"app/Chart.yaml": CHART_FILE + dump({"dependencies": [dependency]}).lstrip("-\n")}
    write_tree(root, {**files, "prod.yaml": "shop: {name: prod}"})
    source = {"helm": {"valueFiles": ["../prod.yaml"]}}
    assert needs_leave(served, root, source, {"remote": True}) == ["prod"]


def test_a_chart_in_helm_charts_is_pulled_into_a_copy(root, served):
    require("kustomize")
    chart = {"name": "shop", "version": "1.0.0", "repo": served.url, "releaseName": "a"}
    files = {"app/kustomization.yaml": "resources: [../base]"}
    write_tree(root, {**files, "base/kustomization.yaml": dump({"helmCharts": [chart]})})
    assert "helmCharts, but Helm is not enabled" in str(refusal(root, {}, remote=True))
    assert needs_leave(served, root, {}, {"remote": True}, helm_charts=True) == ["pulled"]


def test_a_remote_file_needs_its_prefix(root, served):
    require("kustomize")
    write_tree(root, {"app/kustomization.yaml": f"resources: ['{served.url}/open/cfg.yaml']"})
    leave = {"remote_prefixes": [f"{served.url}/open"]}
    assert isinstance(refusal(root, {}, remote_prefixes=[f"{served.url}/op"]), Unavailable)
    assert needs_leave(served, root, {}, leave, remote=True) == ["cfg"]


class GitHandler(Quiet):
    """Git's smart protocol, which kustomize's shallow fetch needs."""

    def do_GET(self):
        path, _, query = self.path.partition("?")
        if not path.endswith(("/info/refs", "/git-upload-pack")):
            self.send_error(404)
            return
        variables = {
            "GIT_PROJECT_ROOT": os.fspath(self.directory),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.flush_headers()
        self.wfile.write(run("git", "http-backend", stdin=body, env=variables).stdout)

    do_POST = do_GET


def test_a_remote_base_needs_its_prefix(root, tmp_path):
    require("kustomize")
    files = {"web/kustomization.yaml": "resources: [a.yaml]", "web/a.yaml": dump(config_map())}
    base = write_tree(tmp_path / "git/team/base", files)
    who = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    for arguments in (["init"], ["add", "."], [*who, "commit", "--message=a"]):
        run("git", *arguments, cwd=base)
    with serving(tmp_path / "git", GitHandler) as server:
        write_tree(root, {"app/kustomization.yaml": f"resources: ['{server.url}/team/base//web']"})
        assert needs_leave(server, root, {}, {"remote_prefixes": [f"{server.url}/team"]}) == ["cfg"]


def test_a_value_file_by_url_needs_its_prefix(root, served):
    write_tree(
        root, {"app/Chart.yaml": CHART_FILE, "app/templates/a.yaml": "a: {{ .Values.name }}"}
    )
    source = {"helm": {"valueFiles": [f"{served.url}/open/values.yaml"]}}
    assert isinstance(refusal(root, source, remote=True), Unavailable)
    assert rendered(root, source, remote_prefixes=[served.url]) == [{"a": "remote"}]
