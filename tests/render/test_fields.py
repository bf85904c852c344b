"""Each field of a source, against the commands that Argo CD runs for it."""

import json
import shlex

import pytest

from krm_reloader.argocd.source.block_shapes import BLOCKS
from krm_reloader.render import Unavailable
from tests.support.argocd_sources import CHART_FILE, names, refusal, rendered
from tests.support.objects import config_map, dump, load, thing, workload
from tests.support.programs import require, run, write_tree

SHOWN = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: shown}
data:
  values: {{ toJson .Values | quote }}
  release: {{ .Release.Name }} {{ .Release.Namespace }} {{ .Capabilities.KubeVersion }}
  apis: "{{ .Capabilities.APIVersions.Has "example.com/v1" }}"
"""
CHART = {
    "app/Chart.yaml": CHART_FILE,
    "app/values.yaml": "a: chart\nb: chart\n",
    "app/values.schema.json": json.dumps({"properties": {"size": {"type": "integer"}}}),
    "app/templates/shown.yaml": SHOWN,
    "app/templates/test.yaml": dump(config_map("test", annotations={"helm.sh/hook": "test"})),
    "app/crds/a.yaml": dump(thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a")),
    "app/one.yaml": "a: one\n",
    "app/prod.yaml": "a: prod\n",
    "envs/1.yaml": "a: '1'\n",
    "envs/2.yaml": "a: '2'\n",
    "envs/0/3.yaml": "a: '3'\n",
    "other/ref.yaml": "a: ref\n",
}
DEFAULTS = {
    "--name-template": "shop",
    "--namespace": "prod",
    "--kube-version": "1.31.2",
    "--api-versions": "example.com/v1",
}


def parameter(name, value, **more):
    return {"name": name, "value": value, **more}


def field_names(value):
    return "+".join(value) if isinstance(value, dict) else ""


# A block, and what it changes in Argo CD's command. INLINE is a file that holds `a: inline`.
HELM = [
    ({"releaseName": "blue"}, "--name-template blue"),
    ({"namespace": "other"}, "--namespace other"),
    ({"valueFiles": ["one.yaml", "$ARGOCD_APP_NAMESPACE.yaml"]}, "-f one.yaml -f prod.yaml"),
    ({"valueFiles": ["one.yaml", "/envs/1.yaml", "one.yaml"]}, "-f one.yaml -f ../envs/1.yaml"),
    ({"valueFiles": ["../envs/*.yaml"]}, "-f ../envs/1.yaml -f ../envs/2.yaml"),
    ({"valueFiles": ["/envs/*.yaml", "/envs/1.yaml"]}, "-f ../envs/2.yaml -f ../envs/1.yaml"),
    ({"valueFiles": ["/envs/**/*.yaml"]}, "-f ../envs/2.yaml -f ../envs/0/3.yaml"),
    ({"valueFiles": ["$values/ref.yaml"]}, "-f ../other/ref.yaml"),
    ({"valueFiles": ["one.yaml", "gone", "x*"], "ignoreMissingValueFiles": True}, "-f one.yaml"),
    ({"values": "a: inline", "valueFiles": ["one.yaml"]}, "-f one.yaml -f INLINE"),
    ({"values": "b: lost", "valuesObject": {"a": "inline"}}, "-f INLINE"),
    (
        {"valuesObject": {"a": "089", "b": None, "c": [True, 5, "no"]}},
        """--set-json '{"a": "089", "b": null, "c": [true, 5, "no"]}'""",
    ),
    (
        {
            "parameters": [
                parameter("a", "lost"),
                parameter("a", "x,y ${ARGOCD_APP_REVISION_SHORT} $HOME$$"),
                parameter("b", "{1,2}"),
                parameter("c", "1"),
                parameter("d", "1", forceString=True),
                parameter("--e", "--debug"),
            ]
        },
        r"--set 'a=x\,y 0123456 $' --set b={1,2} --set c=1 --set-string d=1 --set=--e=--debug",
    ),
    ({"fileParameters": [{"name": "a", "path": "/envs/1.yaml"}]}, "--set-file a=../envs/1.yaml"),
    ({"skipCrds": True}, "--include-crds=false"),
    ({"skipTests": True}, "--skip-tests"),
    (
        {"skipSchemaValidation": True, "values": "size: big"},
        "--skip-schema-validation --set size=big",
    ),
    ({"kubeVersion": "v1.29.0+k3s1"}, "--kube-version 1.29.0"),
    ({"apiVersions": ["other.io/v1"]}, "--api-versions other.io/v1"),
    ({"version": "v3", "passCredentials": True}, ""),
]


@pytest.fixture(scope="module")
def chart(tmp_path_factory):
    require("helm")
    return write_tree(tmp_path_factory.mktemp("chart"), {**CHART, "app/INLINE": "a: inline"})


@pytest.mark.parametrize(("block", "changes"), HELM, ids=field_names)
def test_a_helm_field_renders_as_argo_cds_command(chart, block, changes):
    words = shlex.split(changes)
    defaults = [f"{option}={value}" for option, value in DEFAULTS.items() if option not in words]
    done = run("helm", "template", ".", "--include-crds", *defaults, *words, cwd=chart / "app")
    ours = rendered(chart, {"helm": block}, refs={"values": chart / "other"})
    assert ours == list(filter(None, load(done.stdout)))


@pytest.mark.parametrize("name", ["gone.yaml", "gone/*.yaml"])
def test_a_missing_value_file_is_an_error(chart, name):
    assert f'"{name}" is not a file' in str(refusal(chart, {"helm": {"valueFiles": [name]}}))


def test_a_file_of_a_source_that_is_not_at_hand_makes_the_app_unavailable(chart):
    block = {"valueFiles": ["$values/a.yaml"], "ignoreMissingValueFiles": True}
    assert isinstance(refusal(chart, {"helm": block}), Unavailable)


PATCH = {"patch": "- {op: add, path: /data/b, value: '089'}", "target": {"kind": "ConfigMap"}}
OWN_PATCH = {"patch": dump(config_map(data={"b": "own"}))}
KUSTOMIZATION = {
    "resources": ["../base", "more/cfg.yaml"],
    "namePrefix": "old-",
    "commonLabels": {"tier": "old"},
    "commonAnnotations": {"note": "old"},
    "images": [{"name": "nginx", "newName": "mirror/nginx", "newTag": "1.0"}],
    "patches": [OWN_PATCH],
}
OVERLAY = {
    "base/kustomization.yaml": "resources: [web.yaml]\n",
    "base/web.yaml": dump(
        thing(
            "apps/v1",
            "Deployment",
            "web",
            spec={"template": {"spec": {"containers": [{"name": "a", "image": "nginx"}]}}},
        )
    ),
    "app/kustomization.yaml": dump(KUSTOMIZATION),
    "app/more/cfg.yaml": dump(config_map()),
    "app/rename.yaml": "- {op: replace, path: /metadata/name, value: new}",
    "extra/kustomization.yaml": "kind: Component\napiVersion: kustomize.config.k8s.io/v1alpha1\n"
    "configMapGenerator: [{name: extra, literals: [a=1]}]\n",
}
FROM_FILE = {"path": "rename.yaml", "target": {"name": "cfg"}, "options": {"allowNameChange": True}}
# A block, and the `kustomize edit` that Argo CD runs for it.
KUSTOMIZE = [
    ({"namePrefix": "new-"}, "set nameprefix -- new-"),
    ({"nameSuffix": "-1"}, "set namesuffix -- -1"),
    ({"namespace": "other"}, "set namespace -- other"),
    ({"images": ["nginx=*:$ARGOCD_APP_REVISION_SHORT"]}, "set image nginx=*:0123456"),
    ({"replicas": [{"name": "web", "count": 3}]}, "set replicas web=3"),
    ({"commonLabels": {"env": "$ARGOCD_APP_NAMESPACE"}}, "add label env:prod"),
    ({"commonLabels": {"tier": "new"}, "forceCommonLabels": True}, "add label --force tier:new"),
    (
        {"commonLabels": {"a": "b"}, "labelWithoutSelector": True},
        "add label --without-selector a:b",
    ),
    (
        {"commonLabels": {"a": "b"}, "labelWithoutSelector": True, "labelIncludeTemplates": True},
        "add label --without-selector --include-templates a:b",
    ),
    ({"commonAnnotations": {"a": "$ARGOCD_APP_NAME"}}, "add annotation a:$ARGOCD_APP_NAME"),
    (
        {"commonAnnotations": {"a": "$ARGOCD_APP_NAME"}, "commonAnnotationsEnvsubst": True},
        "add annotation a:team_shop",
    ),
    (
        {"commonAnnotations": {"note": "new"}, "forceCommonAnnotations": True},
        "add annotation --force note:new",
    ),
    ({"patches": [PATCH]}, f'add patch --kind ConfigMap --patch "{PATCH["patch"]}"'),
    ({"patches": [FROM_FILE]}, "add patch --name cfg --path rename.yaml"),
    ({"components": ["../extra"]}, "add component ../extra"),
    (
        {"components": ["../gone", "../extra"], "ignoreMissingComponents": True},
        "add component ../extra",
    ),
    ({"version": "v5"}, "set nameprefix old-"),
]


@pytest.mark.parametrize(("block", "edit"), KUSTOMIZE, ids=field_names)
def test_a_kustomize_field_builds_as_argo_cds_commands(tmp_path, block, edit):
    require("kustomize")
    ours = rendered(write_tree(tmp_path, OVERLAY), {"kustomize": block})
    run("kustomize", "edit", *shlex.split(edit), cwd=tmp_path / "app")
    assert ours == load(run("kustomize", "build", tmp_path / "app").stdout)


CHART_FIELDS = {"kubeVersion": "1.29.0", "apiVersions": ["other.io/v1"]}


@pytest.mark.parametrize(
    ("block", "version", "api"),
    [({}, "1.31.2", "example.com/v1"), (CHART_FIELDS, "1.29.0", "other.io/v1")],
)
def test_helm_charts_see_the_cluster_or_the_fields(tmp_path, block, version, api):
    require("kustomize"), require("helm")
    files = {name.replace("app/", "app/charts/shop/"): text for name, text in CHART.items()}
    files["app/kustomization.yaml"] = "helmCharts: [{name: shop, releaseName: a}]\n"
    ours = rendered(write_tree(tmp_path, files), {"kustomize": block}, helm_charts=True)
    flags = ["--enable-helm", f"--helm-kube-version={version}", f"--helm-api-versions={api}"]
    assert ours == load(run("kustomize", "build", tmp_path / "app", *flags).stdout)


def test_a_label_that_exists_needs_force(tmp_path):
    require("kustomize")
    block = {"commonLabels": {"tier": "new"}}
    assert "already in" in str(refusal(write_tree(tmp_path, OVERLAY), {"kustomize": block}))


FILES = ("a.yaml", "b.json", "c.txt", "sub/d.yaml", "sub/deep/e.yml")
DIRECTORY = [
    ({}, "a b"),
    ({"recurse": True}, "a b d e"),
    ({"recurse": True, "include": "*.yaml"}, "a d"),
    ({"recurse": True, "include": "{a.yaml,sub/[!d]*,sub/deep/?.yml}"}, "a e"),
    ({"recurse": True, "include": "*.yaml", "exclude": "sub/*"}, "a"),
    ({"include": "[a"}, ""),
    ({"disableExtensionFilter": True}, "a b c"),
]


@pytest.mark.parametrize(("block", "expected"), DIRECTORY)
def test_a_directory_field_chooses_the_files(tmp_path, block, expected):
    files = {f"app/{path}": json.dumps(config_map(path.split("/")[-1][0])) for path in FILES}
    write_tree(tmp_path, {**files, "app/logo.png": b"\x89PNG\xff"})
    assert names(tmp_path, {"directory": block}) == expected.split()


JSONNET = {
    "extVars": [parameter("env", "$ARGOCD_APP_NAMESPACE"), parameter("n", "1 + 1", code=True)],
    "tlas": [parameter("name", "089"), parameter("more", "['on']", code=True)],
    "libs": ["old", "vendor"],
}


def test_jsonnet_gets_its_variables_arguments_and_libraries(tmp_path):
    pytest.importorskip("_jsonnet")
    library = "function(name) {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name}}"
    main = """function(name, more) [
      (import 'map.libsonnet')(n) + {data: {env: std.extVar('env')}, size: std.extVar('n')}
      for n in [name] + more
    ]"""
    files = {"old/map.libsonnet": "error 'old'", "vendor/map.libsonnet": library}
    write_tree(tmp_path, {**files, "app/main.jsonnet": main})
    assert rendered(tmp_path, {"directory": {"jsonnet": JSONNET}}) == [
        {**config_map(name, {"env": "prod"}), "size": 2} for name in ("089", "on")
    ]


def test_every_field_has_a_case():
    cases = {
        "helm": [block for block, _ in HELM],
        "kustomize": [CHART_FIELDS, *(block for block, _ in KUSTOMIZE)],
        "directory": [{"jsonnet": JSONNET}, *(block for block, _ in DIRECTORY)],
    }
    covered = {name: set().union(*blocks) for name, blocks in cases.items()}
    assert covered == {name: set(fields) for name, fields in BLOCKS.items()}


class TestType:
    BOTH = (
        ("app/Chart.yaml", CHART_FILE),
        ("app/templates/web.yaml", dump(workload())),
        ("app/kustomization.yaml", "resources: [cfg.yaml]\n"),
        ("app/cfg.yaml", dump(config_map())),
    )

    @pytest.fixture
    def root(self, tmp_path):
        require("helm"), require("kustomize")
        return write_tree(tmp_path, dict(self.BOTH))

    def test_a_block_fixes_it_unless_it_is_empty(self, root):
        assert names(root, {"helm": {"releaseName": "a"}}) == ["web"]
        assert names(root, {"helm": {"skipCrds": False}}) == ["cfg"]

    def test_override_files_are_merged_in_order(self, root):
        files = {
            "app/.argocd-source.yaml": "{helm: null, path: x, kustomize: {namePrefix: a-}}",
            "app/.argocd-source-team_shop.yaml": "kustomize: {nameSuffix: -b}",
            "app/.argocd-source-other.yaml": "kustomize: {nameSuffix: -c}",
        }
        assert names(write_tree(root, files), {"helm": {"releaseName": "a"}}) == ["a-cfg-b"]

    def test_two_types_are_an_error(self, root):
        write_tree(root, {"app/.argocd-source.yaml": "kustomize: {namePrefix: a-}"})
        assert "both a kustomize and a plugin" in str(refusal(root, {"plugin": {"name": "a"}}))

    def test_our_plugin_is_read_and_another_is_unavailable(self, root):
        parameters = [{"name": "source", "string": "helm: {}"}]
        assert names(root, {"plugin": {"name": "krm-reloader", "parameters": parameters}}) == [
            "web"
        ]
        assert isinstance(refusal(root, {"plugin": {"name": "sops"}}), Unavailable)
