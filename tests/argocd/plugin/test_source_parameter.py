"""The plugin's parameter `source`, its flags, random values and duplicates."""

import json

import pytest

from krm_reloader.argocd.plugin.announcements import announcements
from krm_reloader.argocd.plugin.request import read_request
from krm_reloader.results import ReloaderError
from tests.support.chart_servers import serving
from tests.support.objects import (
    config_map,
    container,
    dump,
    sha,
    stamps_by_name,
    template,
    workload,
)
from tests.support.programs import run, write_tree
from tests.support.sidecar import CHART, FOLDER, KUSTOMIZATION, Sidecar, as_parameters, chart_file


@pytest.fixture
def sidecar(tmp_path):
    return Sidecar(tmp_path)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"skipCrds": "true"}, 'put it in the plugin parameter "source", as YAML under helm'),
        ({"images": ["a:1"]}, 'put it in the plugin parameter "source", as YAML under kustomize'),
        ({"helm.parameters": "a"}, 'put it in the plugin parameter "source", as YAML under helm'),
        (
            {"directory": "a"},
            (
                'put it in the plugin parameter "source", as YAML with helm, kustomize or '
                "directory as the top-level key"
            ),
        ),
        (
            {"source": "skipCrds: true"},
            "must be YAML with exactly one top-level key: helm, kustomize or directory",
        ),
        (
            {"source": "{helm: {}, directory: {}}"},
            "must be YAML with exactly one top-level key: helm, kustomize or directory",
        ),
        ({"source": "helm: [hunter2"}, "parameter source: line 1: not valid YAML"),
        (
            {"source": "helm: {skipCRDs: true}"},
            'helm.skipCRDs: is unknown; did you mean "skipCrds"',
        ),
        ({"source": "helm: {skipCrds: hunter2}"}, "source.helm.skipCrds: is not a boolean"),
        ({"source": "helm: {parameters: {a: hunter2}}"}, "is a mapping; make it a list"),
        ({"source": "helm: {version: v2}"}, "source.helm.version: is not v3 or v4"),
        (
            {"source": "helm: {valueFiles: [$values/a]}"},
            "an Argo CD plugin cannot read a second source",
        ),
        (
            {"source": "helm: {}", "values": "a: 1"},
            'move this value into the YAML in "source", under helm',
        ),
        ({"source": "kustomize: {buildOptions: --enable-helm}"}, "buildOptions: is unknown"),
        ({"enableHelm": "true"}, "parameter enableHelm: is unknown"),
    ],
)
def test_a_wrong_parameter_is_named_with_its_cure(tmp_path, parameters, message):
    with pytest.raises(ReloaderError) as caught:
        read_request(tmp_path, {"ARGOCD_APP_PARAMETERS": as_parameters(parameters)})
    assert message in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_defaults_are_in_the_titles_and_never_values(tmp_path):
    announced = {entry["name"]: entry for entry in announcements(tmp_path)}
    assert announced["strategy"]["title"] == "strategy (default: env-vars)"
    assert announced["hmac"]["title"] == "hmac (default: false)"
    assert announced["source"]["title"] == "source"
    assert not any({"string", "array", "map"} & entry.keys() for entry in announced.values())


def test_source_fixes_the_type_and_sees_argo_cds_variables(sidecar):
    source = "helm: {parameters: [{name: a, value: $ARGOCD_APP_REVISION_SHORT}]}"
    env = {"ARGOCD_APP_REVISION": "abcdef0123"}
    assert sidecar.shown(".Values.a", KUSTOMIZATION, source=source, env=env) == "abcdef0"


def test_a_path_from_the_root_is_found_where_only_a_part_of_the_repository_was_sent(sidecar):
    options = {"env": {"ARGOCD_APP_SOURCE_PATH": "teams/a/apps/shop"}}
    files, source = {"../../prod.yaml": "a: 1"}, "helm: {valueFiles: [/teams/a/prod.yaml]}"
    assert sidecar.shown(".Values.a", files, source=source, **options) == "1"
    unsent = "helm: {valueFiles: [/prod.yaml], ignoreMissingValueFiles: true}"
    assert "points outside the repository" in sidecar.error(source=unsent, **options)


def test_the_released_value_files_keep_a_repeats_last_place(sidecar):
    files = {"a": "a: a", "b": "a: b"}
    assert sidecar.shown(".Values.a", files, valueFiles=["a", "b", "a"]) == "a"


def test_only_the_sidecars_flag_allows_helm_charts(sidecar):
    files = {f"charts/shop/{name}": text for name, text in CHART.items()}
    files["charts/shop/values.yaml"] = "{}"
    files["kustomization.yaml"] = "helmCharts: [{name: shop, releaseName: a}]"
    assert "--enable-helm" in sidecar.error(files)
    assert sidecar.names(files, "--enable-helm") == ["cfg", "web"]


def test_only_the_sidecars_flag_allows_a_remote_file(sidecar, tmp_path):
    with serving(write_tree(tmp_path / "served", FOLDER)) as server:
        files = {"kustomization.yaml": f"resources: ['{server.url}/app.yaml']"}
        assert "refers to a remote base or file" in sidecar.error(files)
        assert sidecar.names(files, f"--remote-prefix={server.url}") == ["cfg", "web"]
        sidecar.generate(files, "--remote-prefix=", code=2)


RANDOM = {
    "Chart.yaml": chart_file(),
    "templates/web.yaml": dump(workload(template(container(secrets=["sec"])))),
    "templates/secret.yaml": """\
apiVersion: v1
kind: Secret
metadata: {name: sec}
stringData: {user: admin}
data:
  password: {{ .Values.password | default (randAlphaNum 20) | b64enc }}
""",
}


def test_a_random_key_is_left_out_until_it_is_set(sidecar):
    done = sidecar.generate(RANDOM)
    assert stamps_by_name(done.stdout) == {"web": {"STAKATER_SEC_SECRET": sha({"user": "admin"})}}
    assert "password" in done.stderr
    assert "[source-random]" in done.stderr
    assert sidecar.stamps(values="password: a") == {
        "web": {"STAKATER_SEC_SECRET": sha({"user": "admin", "password": "a"})}
    }


def test_a_random_key_of_a_chart_in_a_kustomization_is_left_out(sidecar):
    files = {f"charts/shop/{name}": text for name, text in RANDOM.items()}
    files["charts/shop/values.yaml"] = "{}"
    files["kustomization.yaml"] = "helmCharts: [{name: shop, releaseName: a}]"
    assert sidecar.stamps(files, "--enable-helm") == {
        "web": {"STAKATER_SEC_SECRET": sha({"user": "admin"})}
    }


def test_of_duplicates_the_last_counts_from_edition_2(sidecar):
    files = {"a.yaml": dump(config_map(data={"a": "0"}, namespace="prod")), **FOLDER}
    done = sidecar.generate(files, edition="2", strategy="env-vars")
    assert stamps_by_name(done.stdout) == {"web": {"STAKATER_CFG_CONFIGMAP": sha({"a": "1"})}}
    assert done.stderr.startswith(
        "krm-reloader: warning: a.yaml:1: ConfigMap/prod/cfg: is defined again"
    )
    piped = run("krm-reloader", "--namespace=prod", stdin="---\n".join(files.values()))
    assert sidecar.stamps() == stamps_by_name(piped.stdout) != stamps_by_name(done.stdout)


def test_a_resource_group_of_kpt_is_deployed(sidecar):
    group = {"apiVersion": "kpt.dev/v1alpha1", "kind": "ResourceGroup", "metadata": {"name": "a"}}
    assert sidecar.names({"a.json": json.dumps(group)}) == ["a"]


def test_a_lock_counts_from_a_parameter_a_flag_or_the_apps_objects(sidecar):
    app = dump(workload())
    lock = run("krm-reloader", "lock", stdin=dump(config_map(namespace="prod"))).stdout
    files = {"app.yaml": app, "../lock.yaml": lock}
    by_parameter = sidecar.generate(files, lock="../lock.yaml")
    assert list(stamps_by_name(by_parameter.stdout)["web"]) == ["STAKATER_CFG_CONFIGMAP"]
    assert "STAKATER" not in sidecar.generate().stdout
    others = [
        sidecar.generate({}, "--lock=../lock.yaml"),
        sidecar.generate({"lock.yaml": lock}),
        sidecar.generate(lock=["lock.yaml"]),
    ]
    assert [(done.stdout, done.stderr) for done in others] == [(by_parameter.stdout, "")] * 3
    assert "is not a lock" in sidecar.error(lock="app.yaml")
