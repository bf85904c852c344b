"""examples/mysql under the real kustomize and kpt."""

import json

import pytest

from tests.support.objects import load, stamps_in
from tests.support.programs import (
    ROOT,
    cli,
    copy_example,
    kustomize_build,
    read_tree,
    replace_in,
    run,
)

RULES = "production/reloader.yaml"
LIVE = (RULES, "max_connections: 500", "max_connections: 800")
STATIC = ("base/templates.yaml", "io_threads = 4", "io_threads = 8")
TOO_MANY = (RULES, "max_connections: 500", "max_connections: 50000")
FAULT = 'mysqld.max_connections is 50000, which violates the schema\'s "maximum"; use 10000 or less'


@pytest.fixture
def example(tmp_path):
    return copy_example("mysql", tmp_path)


@pytest.fixture(scope="module")
def built():
    done = kustomize_build(ROOT / "examples" / "mysql" / "production")
    assert done.stderr == ""
    return done.stdout


def edit(example, file, old, new):
    replace_in(example / file, old, new)


def render(example, **options):
    return run("kpt", "fn", "render", example, "--allow-exec", **options)


def my_cnf(text):
    return next(item for item in load(text) if item["kind"] == "ConfigMap")["data"]["my.cnf"]


def test_kustomize_fills_the_renamed_config_map_from_the_overlays_memory_limit(built):
    config_map, _, stateful_set = load(built)
    volume = stateful_set["spec"]["template"]["spec"]["volumes"][0]
    assert config_map["metadata"]["name"] == volume["configMap"]["name"] == "prod-mysql"
    assert config_map["metadata"]["namespace"] == "shop"
    assert my_cnf(built) == (
        "[mysqld]\ndatadir = /var/lib/mysql\nskip-name-resolve\n"
        "# Three quarters of the container's memory limit.\n"
        f"innodb_buffer_pool_size = {6 << 30}\ninnodb_read_io_threads = 4\n"
        "max_connections = 500\nslow_query_log = ON\nlong_query_time = 2\n"
    )


@pytest.mark.parametrize(
    ("change", "restarts"),
    [
        (LIVE, False),
        ((RULES, "max_connections: 500", "max_connections: null"), False),
        (("base/templates.yaml", "Three quarters", "Most"), False),
        (STATIC, True),
        (("production/kustomization.yaml", "8Gi", "4Gi"), True),
    ],
)
def test_under_kustomize_only_a_static_parameter_restarts(example, built, change, restarts):
    edit(example, *change)
    again = kustomize_build(example / "production").stdout
    assert my_cnf(again) != my_cnf(built)
    assert (stamps_in(load(again)) != stamps_in(load(built))) == restarts


def test_a_value_out_of_range_fails_the_build(example):
    edit(example, *TOO_MANY)
    done = kustomize_build(example / "production", code=1)
    assert done.stdout == ""
    assert f"my.cnf in ConfigMap prod-mysql: {FAULT}" in done.stderr


def test_a_prefix_needs_the_config_map_in_the_input(example):
    edit(example, "base/kustomization.yaml", "- configmap.yaml\n", "")
    assert "add an empty ConfigMap mysql" in kustomize_build(example / "production", code=1).stderr


def test_without_a_prefix_the_config_map_is_made_in_the_overlays_namespace(example):
    edit(example, "base/kustomization.yaml", "- configmap.yaml\n", "")
    edit(example, "production/kustomization.yaml", "namePrefix: prod-\n", "")
    objects = load(kustomize_build(example / "production").stdout)
    made = [item["metadata"] for item in objects if item["kind"] == "ConfigMap"]
    assert [(item["namespace"], item["name"]) for item in made] == [("shop", "mysql")]


def test_a_generators_suffix_is_warned_about_and_the_rule_finds_the_result(example):
    edit(
        example,
        "base/kustomization.yaml",
        "resources:\n- configmap.yaml",
        "configMapGenerator:\n- name: mysql\nresources:",
    )
    done = kustomize_build(example / "production")
    assert "set disableNameSuffixHash: true" in done.stderr
    assert "warning" not in cli("check", "--config", example / RULES, stdin=done.stdout).stderr


def test_a_report_that_lacks_the_rules_asks_for_them(built, tmp_path):
    (tmp_path / "old.yaml").write_text(built)
    for done in (cli("check", stdin=built, code=3), cli("plan", tmp_path, "-", stdin=built)):
        assert "pass the config file that the build used with --config" in done.stderr


def test_the_built_output_is_a_fixed_point(example, built):
    done = cli("--config", example / RULES, stdin=built)
    assert (done.stdout, done.stderr) == (built, "")


@pytest.mark.parametrize(
    ("change", "action", "parameter"),
    [
        (STATIC, "restart", "mysqld.innodb_read_io_threads"),
        (("base/templates.yaml", "/var/lib/mysql", "/data"), "refused", "mysqld.datadir"),
    ],
)
def test_plan_names_the_parameter(example, built, tmp_path, change, action, parameter):
    (tmp_path / "old.yaml").write_text(built)
    edit(example, *change)
    new = kustomize_build(example / "production").stdout
    arguments = ("--config", example / RULES, "--format", "json")
    changes = json.loads(cli("plan", tmp_path / "old.yaml", "-", *arguments, stdin=new).stdout)
    reasons = [change["reasons"] for change in changes["changes"] if change["action"] == action]
    assert parameter in str(reasons)


@pytest.mark.parametrize("file", ["base/configmap.yaml", "base/configmap_mysql.yaml"])
def test_kpt_renders_into_a_stable_file_and_a_second_render_changes_nothing(example, file):
    if not (example / file).exists():
        (example / "base" / "configmap.yaml").unlink()
    render(example)
    first = read_tree(example)
    assert f"innodb_buffer_pool_size = {3 << 29}\n" in my_cnf(first[file])
    render(example)
    assert read_tree(example) == first


@pytest.mark.parametrize(("change", "restarts"), [(LIVE, False), (STATIC, True)])
def test_under_kpt_only_a_static_parameter_restarts(example, change, restarts):
    render(example)
    before = read_tree(example)
    edit(example, *change)
    render(example)
    changed = {name for name, data in read_tree(example).items() if data != before[name]}
    assert changed == {change[0], "base/configmap.yaml", *["base/statefulset.yaml"] * restarts}


def test_a_value_out_of_range_fails_the_render_and_changes_no_file(example):
    edit(example, *TOO_MANY)
    before = read_tree(example)
    assert FAULT in render(example, code=1).stderr
    assert read_tree(example) == before
