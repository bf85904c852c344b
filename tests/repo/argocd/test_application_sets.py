import json
import subprocess

import pytest

from krm_reloader.manifests.reading import Manifest
from krm_reloader.repo.argocd.application_sets import expand
from krm_reloader.repo.argocd.generators import UnansweredError
from krm_reloader.repo.checkout.copies import Copies
from krm_reloader.repo.checkout.versions import open_folder
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.scalars import typed
from tests.support.programs import require, write_tree

URL = "https://git.example/shop.git"
CLUSTERS = [
    {"name": "EU_1", "server": "https://eu", "labels": {"env": "prod"}, "annotations": {"a": "b"}},
    {"name": "lab", "server": "https://lab", "labels": {"env": "dev"}},
]
FILES = {
    "apps/Web_UI/app.yaml": "",
    "apps/db/deep/app.yaml": "",
    "apps/old/app.yaml": "",
    "apps/.hidden/app.yaml": "",
    "envs/eu/prod/config.json": '{"env": {"name": "prod", "size": 3}}',
    "envs/dev/config.json": '[{"env": {"name": "a"}}, {"env": {"name": "b", "debug": true}}]',
}


@pytest.fixture
def expanded(tmp_path, tmp_path_factory):
    write_tree(tmp_path, FILES)

    def checkout(url):
        if url != URL:
            raise UnansweredError(f"no checkout of {url}")
        return open_folder(tmp_path, Copies(tmp_path_factory.mktemp("copies")))

    def run(generators, name, *, clusters=CLUSTERS, app_spec=None, **spec):
        if spec.get("goTemplate"):
            require("helm")
        template = {"metadata": {"name": name}, "spec": app_spec or {"project": "default"}}
        document = {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "ApplicationSet",
            "metadata": {"name": "set", "namespace": "argocd"},
            "spec": {"generators": generators, "template": template, **spec},
        }
        [resource] = Manifest(json.dumps(document), "set.json").resources()
        return expand(resource, checkout, clusters)

    return run


def names(expansion):
    return [application.name for application in expansion.applications]


def elements(*sets, **more):
    return {"list": {"elements": list(sets), **more}}


def git(**fields):
    return {"git": {"repoURL": URL, "revision": "HEAD", **fields}}


FOLDERS = git(directories=[{"path": "apps/old", "exclude": True}, {"path": "apps/*"}])
CONFIGS = git(files=[{"path": "envs/*/config.json"}])
PROD = {"matchLabels": {"env": "prod"}}


@pytest.mark.parametrize(
    ("generator", "plain", "go", "wanted"),
    [
        (
            elements({"a": "x", "values": {"b": "y"}}),
            "{{a}}-{{ values.b }}",
            "{{.a}}-{{ .values.b }}",
            ["x-y"],
        ),
        (elements(elementsYaml="- a: x\n- a: z"), "{{a}}", "{{.a}}", ["x", "z"]),
        (
            FOLDERS,
            "{{path}} {{path[0]}} {{path.basenameNormalized}}",
            "{{.path.path}} {{index .path.segments 0}} {{.path.basenameNormalized}}",
            ["apps/Web_UI apps web-ui", "apps/db apps db"],
        ),
        (
            git(directories=[{"path": "apps/d?"}], pathParamPrefix="p", values={"v": "const"}),
            "{{p.path.basename}} {{values.v}}",
            "{{.p.path.basename}} {{.values.v}}",
            ["db const"],
        ),
        (
            CONFIGS,
            "{{env.name}} {{path}} {{path.filename}}",
            "{{.env.name}} {{.path.path}} {{.path.filename}}",
            ["a envs/dev config.json", "b envs/dev config.json", "prod envs/eu/prod config.json"],
        ),
        (
            {**CONFIGS, "selector": {"matchLabels": {"env.debug": "true"}}},
            "{{env.name}}",
            "{{.env.name}}",
            ["b"],
        ),
        (
            git(files=[{"path": "envs/**/*.json"}, {"path": "envs/dev", "exclude": True}]),
            "{{env.size}}",
            "{{.env.size}}",
            ["3"],
        ),
        (
            {"clusters": {}},
            "{{nameNormalized}}",
            "{{.nameNormalized}}",
            ["eu-1", "lab", "in-cluster"],
        ),
        (
            {"clusters": {"selector": PROD}},
            "{{server}} {{metadata.labels.env}} {{metadata.annotations.a}}",
            '{{.server}} {{.metadata.labels.env}} {{index .metadata.annotations "a"}}',
            ["https://eu prod b"],
        ),
        (
            {"matrix": {"generators": [elements({"a": "x"}, {"a": "y"}), FOLDERS]}},
            "{{a}}-{{path.basename}}",
            "{{.a}}-{{.path.basename}}",
            ["x-Web_UI", "x-db", "y-Web_UI", "y-db"],
        ),
        (
            {
                "merge": {
                    "mergeKeys": ["a"],
                    "generators": [
                        elements({"a": "x", "b": "1"}, {"a": "y", "b": "1"}),
                        elements({"a": "y", "b": "2"}, {"a": "z", "b": "3"}),
                    ],
                }
            },
            "{{a}}{{b}}",
            "{{.a}}{{.b}}",
            ["x1", "y2"],
        ),
    ],
)
def test_a_generator_gives_the_same_apps_in_both_syntaxes(expanded, generator, plain, go, wanted):
    assert names(expanded([generator], plain)) == wanted
    assert names(expanded([generator], go, goTemplate=True)) == wanted


@pytest.mark.parametrize(
    ("operator", "wanted"),
    [("In", ["1"]), ("NotIn", ["2", "3"]), ("Exists", ["1", "2"]), ("DoesNotExist", ["3"])],
)
def test_a_selector_filters_the_sets(expanded, operator, wanted):
    sets = elements({"n": "1", "k": "a"}, {"n": "2", "k": "b"}, {"n": "3"})
    expression = {"key": "k", "operator": operator, "values": ["a"] if "In" in operator else []}
    generator = {**sets, "selector": {"matchExpressions": [expression]}}
    assert names(expanded([generator], "{{n}}")) == wanted


def test_a_matrix_fills_its_second_generator_with_one_helm_run_a_stage(expanded, monkeypatch):
    runs, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: runs.append(a) or popen(*a, **k))
    second = {
        "clusters": {
            "selector": {"matchLabels": {"env": "{{ .env }}"}},
            "values": {"outer": "{{ .env }}", "own": "{{ .nameNormalized }}"},
        }
    }
    first = elements({"env": "prod", "server": "first"}, {"env": "dev", "server": "wins"})
    matrix = {"matrix": {"generators": [first, second]}}
    name = "{{ .values.outer }} {{ .values.own }} {{ .server }}"
    assert names(expanded([matrix], name, goTemplate=True)) == ["prod eu-1 first", "dev lab wins"]
    assert len(runs) == 3


def test_a_matrix_can_take_its_second_list_from_the_first(expanded):
    first = elements({"parts": [{"part": "a"}, {"part": "b"}]})
    matrix = {"matrix": {"generators": [first, elements(elementsYaml="{{ .parts | toJson }}")]}}
    assert names(expanded([matrix], "{{ .part }}", goTemplate=True)) == ["a", "b"]


def test_a_flat_list_of_clusters_is_one_set(expanded):
    generator = {"clusters": {"flatList": True, "values": {"v": "{{ .nameNormalized }}"}}}
    name = "{{ range .clusters }}{{ .values.v }}.{{ end }}"
    assert names(expanded([generator], name, goTemplate=True)) == ["eu-1.lab.in-cluster."]


def test_an_unknown_plain_tag_stays_as_written(expanded):
    assert names(expanded([elements({"a": "{{b}}"})], "{{a}} {{ b }}")) == ["{{b}} {{ b }}"]


def test_a_generators_template_lies_over_the_sets(expanded):
    override = {"metadata": {}, "spec": {"project": "", "source": {"path": "own/{{a}}"}}}
    spec = {"project": "shop", "source": {"repoURL": URL, "path": "shared"}}
    [app] = expanded([elements({"a": "x"}, template=override)], "{{a}}", app_spec=spec).applications
    assert app.data["spec"] == {"project": "shop", "source": {"repoURL": URL, "path": "own/x"}}
    assert (app.kind, app.namespace) == ("Application", "argocd")


def test_a_patch_sets_types_replaces_lists_and_cannot_change_the_project(expanded):
    patch = """
        spec:
          project: other
          source:
            helm:
              releaseName: null
              skipCrds: {{ .skip }}
              valueFiles: {{ toJson .files }}
    """
    spec = {"project": "p", "source": {"helm": {"releaseName": "r", "valueFiles": ["old"]}}}
    generator = elements({"skip": True, "files": ["a", "b"]})
    expansion = expanded([generator], "x", app_spec=spec, goTemplate=True, templatePatch=patch)
    assert typed(expansion.applications[0].data["spec"]) == {
        "project": "p",
        "source": {"helm": {"skipCrds": True, "valueFiles": ["a", "b"]}},
    }


@pytest.mark.parametrize(
    ("generator", "reason"),
    [
        ({"pullRequest": {"github": {}}}, "its pullRequest generator needs data from the Git host"),
        ({"clusters": {}}, "repo.clusters"),
        (git(repoURL="https://git.example/other", files=[{"path": "*"}]), "git.example/other"),
        ({"matrix": {"generators": [elements({"b": "y"}), {"plugin": {}}]}}, "plugin generator"),
    ],
)
def test_what_a_checkout_cannot_answer_is_named_and_the_rest_expands(expanded, generator, reason):
    expansion = expanded([generator, elements({"a": "x"})], "{{a}}", clusters=None)
    assert names(expansion) == ["x"]
    [given] = expansion.unanswered
    assert reason in given


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        ({"lists": {}}, 'spec.generators[0].lists: is not a generator; did you mean "list"?'),
        ({"list": {}, "git": {}}, "contains 2 generators"),
        (elements({"a": 1}), "elements[0].a: is not a string; quote it"),
        (elements({"a": "x"}, {"a": "x"}), 'generates 2 Applications named "x"'),
        (elements(elementsYaml="[a]"), "does not contain valid generator parameters"),
        ({"list": {"elements": "a"}}, "make it a list"),
        (git(), "set directories or files"),
        ({"matrix": {"generators": [elements()]}}, "must have exactly two generators, but has 1"),
        ({"matrix": {"generators": [FOLDERS, CONFIGS]}}, "pathParamPrefix"),
        ({"merge": {"generators": [FOLDERS, FOLDERS]}}, "a merge generator needs mergeKeys"),
        ({"merge": {"mergeKeys": ["k"], "generators": [FOLDERS, FOLDERS]}}, "the same k"),
        ({**FOLDERS, "selector": {"matchExpressions": [{"operator": "in"}]}}, '"In"'),
    ],
)
def test_a_set_that_argo_cd_would_refuse_is_an_error(expanded, generator, message):
    with pytest.raises(ReloaderError) as raised:
        expanded([generator], "{{a}}")
    assert message in str(raised.value)


def test_a_generators_file_cannot_lead_out_of_the_checkout(expanded, tmp_path, tmp_path_factory):
    outside = write_tree(tmp_path_factory.mktemp("outside"), {"private.yaml": "a: private"})
    (tmp_path / "link.yaml").symlink_to(outside / "private.yaml")
    with pytest.raises(ReloaderError, match="is a symlink to a path outside the repository"):
        expanded([git(files=[{"path": "link.yaml"}])], "{{a}}")
