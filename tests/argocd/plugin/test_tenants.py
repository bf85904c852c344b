"""The sidecar is shared: no repository or parameter may reach beyond its own app."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time

import pytest

from tests.support.objects import (
    container,
    dump,
    reloader_config,
    secret,
    sha,
    template,
    workload,
)
from tests.support.programs import require, run, write_tree
from tests.support.sidecar import (
    APP,
    CHART,
    FOLDER,
    KUSTOMIZATION,
    LIBRARY,
    PLUGIN,
    STAMPED,
    Sidecar,
    chart_file,
    needing,
    path_with,
    without_renderers,
)

OUTSIDE = "../../../other-tenant"
LEAVES = "points outside the repository; keep the app's files inside the repository"


@pytest.fixture
def sidecar(tmp_path):
    return Sidecar(tmp_path)


@pytest.mark.parametrize("work_folder", ["_cmp_server", "by-hand"])
def test_the_bound_is_exactly_the_top_of_the_repository(tmp_path, work_folder):
    sidecar, config = Sidecar(tmp_path, work_folder), dump(reloader_config())
    files = {**FOLDER, "../../top.yaml": config, "../../../request-2/a.yaml": config}
    assert sidecar.stamps(files, config="../../top.yaml") == STAMPED
    assert sidecar.error(config="../../../request-2/a.yaml").endswith(LEAVES)


@pytest.mark.parametrize("work_folder", ["_cmp_server", "by-hand"])
@pytest.mark.parametrize("source_path", ["x/y/apps/shop", "../../apps/shop", "/", ".", ""])
def test_a_source_path_cannot_widen_the_bound(tmp_path, work_folder, source_path):
    env = {"ARGOCD_APP_SOURCE_PATH": source_path}
    message = Sidecar(tmp_path, work_folder).error(env=env, config=f"{OUTSIDE}/config.yaml")
    assert message.endswith(LEAVES)


def test_a_part_of_a_repository_is_open_to_its_top(sidecar):
    env = {"ARGOCD_APP_SOURCE_PATH": "teams/a/apps/shop"}
    files = {**FOLDER, "../../top.yaml": dump(reloader_config())}
    assert sidecar.stamps(files, env=env, config="../../top.yaml") == STAMPED


@pytest.mark.parametrize("parameter", ["config", "lock", "valueFiles"])
@pytest.mark.parametrize(
    "path", [f"{OUTSIDE}/values.yaml", f"{OUTSIDE}/gone", "{other}/values.yaml", "../link"]
)
def test_a_parameter_cannot_name_a_file_outside(sidecar, parameter, path):
    (sidecar.app / "../link").symlink_to(sidecar.other / "values.yaml")
    path = path.format(other=sidecar.other)
    assert sidecar.error(CHART, **{parameter: path}).endswith(f'"{path}" {LEAVES}')


def test_a_path_from_the_top_of_the_repository_is_shown_from_the_apps_folder(sidecar):
    files = CHART | {"../../prod.yaml": "a: 1"}
    assert sidecar.error(files, valueFiles="/prod.yaml").endswith("folder, as ../../prod.yaml")


def test_a_symlink_loop_does_not_hide_a_way_out(sidecar):
    (sidecar.root / "out").symlink_to(sidecar.other / "config.yaml")
    (sidecar.root / "loop").symlink_to("loop")
    (sidecar.root / "link").symlink_to("loop/../out")
    assert 'the config file "../../link"' in sidecar.error(FOLDER, config="../../link")


@pytest.mark.parametrize("url", ["https://a:hunter2@example.invalid/v", "file:///v.yaml"])
def test_a_value_file_cannot_be_a_url(sidecar, tmp_path, url):
    message = sidecar.error(CHART, env=without_renderers(tmp_path), valueFiles=[url])
    assert message == "the value file is a URL; commit the file, and give its path"


def test_one_value_file_cannot_become_two(sidecar):
    name = f"a,{sidecar.other}/values.yaml"
    assert "has a comma" in sidecar.error({**CHART, "a": "", name: ""}, valueFiles=[name])


@pytest.mark.parametrize("name", ["--debug", "a b", "$(id)", "{{ 1 }}", "a\n", "a" * 54])
def test_a_release_name_is_only_a_name(sidecar, name):
    assert "is not a valid Helm release name" in sidecar.error(CHART, releaseName=name)


def test_a_namespace_is_only_a_name(sidecar):
    message = sidecar.error(CHART, env={"ARGOCD_APP_NAMESPACE": "--debug"})
    assert message.startswith(
        'the app\'s destination namespace: "--debug" is not a valid namespace'
    )


@pytest.mark.parametrize(
    ("files", "link", "target"),
    [
        (FOLDER, "theirs.yaml", "app.yaml"),
        (CHART, "templates/theirs.yaml", "app.yaml"),
        (CHART, "files", "."),
        (CHART, "Chart.lock", "not-there-yet"),
        ({"kustomization.yaml": "resources: [base]\n"}, "base", "."),
        ({"kustomization.yaml": "resources: [a.yaml]\n"}, "a.yaml", "app.yaml"),
        ({}, "kustomization.yaml", "kustomization.yaml"),
        ({**CHART, "Chart.yaml": needing("file://../lib")}, "../lib", "."),
        ({**CHART, "Chart.yaml": needing("file://../lib"), "../lib/a": ""}, "../lib/b", "."),
    ],
)
def test_a_symlink_that_leads_outside_is_refused(sidecar, files, link, target):
    (write_tree(sidecar.app, files) / link).symlink_to(sidecar.other / target)
    assert sidecar.error().endswith(LEAVES)


def test_a_chart_may_link_inside_the_repository_but_not_on_from_there(sidecar):
    common = write_tree(sidecar.root / "common", {"app.yaml": APP})
    (sidecar.app / "templates").symlink_to("../../common")
    assert sidecar.stamps({"Chart.yaml": chart_file()}) == STAMPED
    (common / "theirs.yaml").symlink_to(sidecar.other / "app.yaml")
    assert sidecar.error() == f'the symlink "../../common/theirs.yaml" {LEAVES}'


@pytest.mark.parametrize(
    "files",
    [
        {"Chart.yaml": needing(f"file://{OUTSIDE}")},
        {"Chart.yaml": needing("file:///")},
        {"Chart.yaml": needing(f"file://{OUTSIDE}").replace("repository", "Repository")},
        {"Chart.yaml": needing("", name=f"../{OUTSIDE}")},
        {"Chart.yaml": needing("file://../lib"), "Chart.lock": needing(f"file://{OUTSIDE}")},
        {"Chart.yaml": chart_file(), "requirements.yaml": needing(f"file://{OUTSIDE}")},
    ],
)
def test_a_dependency_outside_is_refused(sidecar, files):
    assert sidecar.error(files).endswith(LEAVES)


@pytest.mark.parametrize("packed", [False, True])
def test_a_values_schema_cannot_read_another_file(sidecar, tmp_path, packed):
    write_tree(sidecar.other, {"a.json": '{"required": ["theirs"]}'})
    schema = {"values.schema.json": json.dumps({"$ref": f"file://{sidecar.other}/a.json"})}
    library = write_tree(sidecar.app / "charts/lib", {**LIBRARY, **schema})
    if packed:
        run("tar", "-czf", "lib.tgz", "lib", cwd=library.parent)
        shutil.rmtree(library)
    files = {"Chart.yaml": chart_file(), "templates/a.yaml": dump(workload())}
    assert "contains a values schema that refers to another file" in sidecar.error(files)
    assert sidecar.stamps(skipSchemaValidation="true") == STAMPED


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{field}: [{OUTSIDE}]"
            for field in ("resources", "bases", "components", "generators", "transformers")
        ),
        f"Resources: [{OUTSIDE}]",
        f"resources: []\n<<: {{resources: [{OUTSIDE}]}}",
        f"resources: [{OUTSIDE}]\nresources: []",
        "resources: [../base]",
    ],
)
def test_a_base_outside_is_refused_at_any_depth(sidecar, text):
    files = {"kustomization.yaml": text, "../base/Kustomization": f"resources: [{OUTSIDE}]"}
    assert sidecar.error(files).endswith(f'the path "{OUTSIDE}" {LEAVES}')


def test_a_base_cannot_hide_in_base64(sidecar):
    message = sidecar.error({"kustomization.yaml": "resources: [!!binary Li4vLi4vLi4=]"})
    assert message.startswith("kustomization.yaml: has a YAML tag on a key or a file path")


def test_only_the_sidecars_flag_lifts_the_load_restrictions(sidecar):
    generator = {"configMapGenerator": [{"name": "a", "files": ["../values.yaml"]}]}
    files = {"kustomization.yaml": dump(generator), "../values.yaml": "a: 1"}
    assert "is not in or below" in sidecar.error(files)
    assert len(sidecar.names(files, "--load-restrictor=LoadRestrictionsNone")) == 1


@pytest.mark.parametrize(
    "text",
    [
        "resources: ['https://hunter2@example.invalid/a//b']",
        "resources: ['git@example.invalid:a/b']",
        "components: ['file:///a//b']",
        "patches: [{path: 'https://example.invalid/a'}]",
        "configMapGenerator: [{name: a, files: ['a=http://example.invalid/a']}]",
    ],
)
def test_a_remote_is_refused_before_kustomize_starts(sidecar, tmp_path, text):
    assert sidecar.error({"kustomization.yaml": text}, env=without_renderers(tmp_path)) == (
        "kustomization.yaml: refers to a remote base or file, and downloading it is not allowed; "
        "commit a local copy, which you can create with `kustomize localize`"
    )


@pytest.mark.parametrize(("program", "files"), [("helm", CHART), ("kustomize", KUSTOMIZATION)])
def test_the_hmac_key_is_used_and_no_renderer_gets_it(sidecar, tmp_path, program, files):
    seen = tmp_path / "environment"
    env = path_with(tmp_path, **{program: f'env > {seen}; exec {require(program)} "$@"'})
    env |= {"KRM_RELOADER_HMAC_KEY": "pepper", "KRM_RELOADER_HMAC_KEY_FILE": "/pepper"}
    app = dump(secret(), workload(template(container(secrets=["sec"]))))
    files = {name: app if text == APP else text for name, text in files.items()}
    [keyed] = sidecar.stamps(files, env=env, hmac="true")["web"].values()
    assert keyed != sha({"password": "hunter2"})
    assert "pepper" not in seen.read_text()
    assert f"HOME={sidecar.tmp}/krm-reloader-" in seen.read_text()


def start_render(sidecar, chart):
    require("helm")
    return subprocess.Popen(
        PLUGIN["spec"]["generate"]["command"],
        cwd=write_tree(sidecar.app, chart),
        env={**os.environ, **sidecar.environment({"values": "password: hunter2"})},
        stdout=subprocess.PIPE,
    )


def test_a_download_that_argo_cd_ends_leaves_no_files_behind(sidecar):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        process = start_render(sidecar, {"Chart.yaml": needing(url)})
        silent.settimeout(90)
        with silent.accept()[0]:
            assert len(os.listdir(sidecar.tmp)) > 1
            assert_ends_cleanly(process, sidecar)


def test_a_render_that_argo_cd_ends_leaves_no_values_behind(sidecar):
    endless = "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}"
    chart = {
        "Chart.yaml": "{apiVersion: v2, name: slow, version: 1.0.0}",
        "templates/a.yaml": endless,
    }
    process = start_render(sidecar, chart)
    while not list(sidecar.tmp.glob("*/values-parameter.yaml")):
        assert process.poll() is None
        time.sleep(0.05)
    assert_ends_cleanly(process, sidecar)


def assert_ends_cleanly(process, sidecar):
    process.send_signal(signal.SIGTERM)
    assert process.communicate()[0] == b""
    assert process.returncode != 0
    assert os.listdir(sidecar.tmp) == ["keep"]
