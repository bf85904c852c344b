"""Rules: checking them, finding their ConfigMaps, overrides and immutable parameters."""

import sys

import pytest

from krm_reloader.configfiles.parameter_diff import changed_parameters, immutable_changes
from krm_reloader.manifests.reading import Manifest
from krm_reloader.settings.load import Layer, load
from tests.support.objects import Run, config_map, dump, error_of, resource_list, sha
from tests.support.programs import cli, run

CNF = "[mysqld]\ndatadir=/data\nport=1\n"
RULE = {"configMap": "cfg", "key": "my.cnf"}
PORT = RULE | {"set": {"mysqld.port": 2}}
KUSTOMIZE = "internal.config.kubernetes.io/"


def mysql(name="cfg", text=CNF, **more):
    return config_map(name, {"my.cnf": text}, **more)


def renamed(prefix, **more):
    annotations = {f"{KUSTOMIZE}previousNames": "cfg", f"{KUSTOMIZE}prefixes": prefix}
    return mysql(f"{prefix}cfg", annotations=annotations, **more)


def failure(rules, *objects, **settings):
    return error_of(dump(*objects or [mysql()]), {"configFiles": rules, **settings})


def test_an_override_edits_one_line_and_annotates_the_config_map():
    text = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: cfg # mine\n{}data:\n  my.cnf: |\n{}"
    )
    digest = sha({"my.cnf": "[mysqld]\nport = 2 # why\n"})
    assert Run(text.format("", "    [mysqld]\n    port = 1 # why\n"), configFiles=[PORT]).text == (
        text.format(
            f'  annotations:\n    krm-reloader.dev/content-hash: "{digest}"\n',
            "    [mysqld]\n    port = 2 # why\n",
        )
    )


def test_a_rule_that_only_reads_changes_no_byte():
    assert Run(mysql(), configFiles=[RULE | {"dynamic": ["mysqld.port"]}]).unchanged


@pytest.mark.parametrize(
    "overrides", [{"mysqld.b": 1, "mysqld.a": 1}, {"mysqld": {"b": 1, "a": 1}}]
)
def test_new_parameters_are_added_in_sorted_order(overrides):
    run = Run(mysql(), configFiles=[RULE | {"set": overrides}])
    assert run.last["data"]["my.cnf"] == CNF + "a=1\nb=1\n"


@pytest.mark.parametrize(
    ("objects", "rule", "settings", "edited"),
    [
        ([mysql(namespace="a")], {}, {}, [True]),
        ([mysql(namespace="a"), mysql()], {}, {}, [False, True]),
        ([mysql(namespace="a"), mysql(namespace="b")], {}, {}, [True, True]),
        ([mysql(namespace="a"), mysql(namespace="b")], {"namespace": "b"}, {}, [False, True]),
        ([mysql(namespace="a"), mysql()], {"namespace": "b"}, {}, [False, True]),
        ([mysql(namespace="a")], {}, {"namespace": "b"}, [False]),
        ([renamed("p-", namespace="a")], {}, {"namespace": "b"}, [True]),
        ([renamed("p-"), mysql()], {}, {}, [True, False]),
        ([renamed("p-"), renamed("q-")], {}, {}, [True, True]),
        ([renamed("p-"), renamed("q-")], {"configMap": "q-cfg"}, {}, [False, True]),
        ([mysql(annotations={"config.kubernetes.io/local-config": "true"})], {}, {}, [False]),
    ],
)
def test_a_rule_finds_its_config_map_and_warns_unless_it_is_one(objects, rule, settings, edited):
    run = Run(*objects, configFiles=[PORT | rule], **settings)
    assert ["port=2" in item["data"]["my.cnf"] for item in run.objects] == edited
    assert len(run.warnings) == (sum(edited) != 1)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"configMap": "other"}, "ConfigMap other is not in the input, so the rule does nothing"),
        ({"configMap": "other", "templates": ["t"]}, "and its templates are not in the input"),
        ({"key": "mysql.cnf"}, 'so the rule does nothing; did you mean "my.cnf"?'),
    ],
)
def test_an_absent_config_map_or_key_follows_on_missing(rule, message):
    rules = [PORT | rule]
    assert message in Run(mysql(), configFiles=rules).warnings[0]
    assert Run(mysql(), configFiles=rules, onMissing="ignore").warnings == []
    assert message in failure(rules, onMissing="error")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([{"configMap": "cfg", "set": {"a": 1}}], 'configFiles[0]: lacks the field "key"'),
        (
            [PORT | {"key": "nginx.conf"}],
            'nginx.conf cannot be guessed from its name; set "format" to',
        ),
        (
            [PORT | {"values": {}}],
            'configFiles[0].values: has no effect, because only templates read "values"',
        ),
        ([RULE | {"dynamic": ["a", "b[x]"]}], "configFiles[0].dynamic[1]: is not a path"),
        (
            [PORT, PORT],
            "configFiles[1].key: another configFiles rule already covers my.cnf in ConfigMap cfg",
        ),
        ([RULE | {"set": {"mysqld": None, "mysqld.a": 1}}], "is also set by the entry mysqld"),
        ([RULE | {"set": {"mysqld.a": "1\nb=2"}}], "mysqld.a contains a line break"),
        ([RULE | {"format": "json"}], "line 1 of my.cnf: not valid JSON"),
    ],
)
def test_a_wrong_rule_is_refused_at_its_place(rules, message):
    assert message in failure(rules)


@pytest.mark.parametrize(
    "overrides",
    [
        {"mysqld.datadir": "/data"},
        {"mysqld.loose-DataDir": "/other"},
        {"mysqld": {"datadir": None}},
        {"mysqld": None},
    ],
)
def test_an_immutable_parameter_cannot_be_reached_by_set(overrides):
    rule = RULE | {"set": overrides, "immutable": ["mysqld.datadir"]}
    assert "is listed as immutable, so it cannot be overridden" in failure([rule])


def test_an_encrypted_config_map_is_neither_edited_nor_read():
    encrypted = mysql(text="ENC[AES256_GCM,data:x y]", sops={"mac": "x"})
    assert "an edit would break the SOPS checksum" in failure([PORT], encrypted)
    run = Run(encrypted, configFiles=[RULE | {"schema": False}])
    assert run.unchanged
    assert "the configFiles rule cannot read it" in run.warnings[0]


def test_a_binary_key_is_refused():
    given = config_map(data={}, binaryData={"my.cnf": "YT0x"})
    assert (
        'binaryData["my.cnf"]: is under binaryData, but configFiles rules read only data; move '
        "the key to data"
    ) in failure([PORT], given)


def test_a_failed_rule_leaves_the_items_of_a_resource_list_as_they_came():
    given = dump(resource_list(mysql(), mysql("bad", "[oops")))
    rules = dump([PORT, PORT | {"configMap": "bad"}])
    assert cli("--config-files", rules, stdin=given, code=1).stdout.startswith(given)


@pytest.mark.parametrize(
    ("rules", "loaded"),
    [
        (None, []),
        ([PORT], ["jsonschema", "krm_reloader.configfiles"]),
        ([RULE | {"key": "a.toml", "dynamic": []}], ["jsonschema", "krm_reloader.configfiles"]),
    ],
)
def test_libraries_are_loaded_only_when_needed(rules, loaded):
    script = (
        "import sys, krm_reloader\n"
        f"krm_reloader.stamp(sys.stdin.read(), dict(configFiles={rules}))\n"
        "names = 'jsonschema krm_reloader.configfiles minijinja tomlkit'.split()\n"
        "print(*filter(sys.modules.get, names))"
    )
    given = dump(config_map(data={"my.cnf": CNF, "a.toml": "a = 1"}))
    assert run(sys.executable, "-c", script, stdin=given).stdout.split() == loaded


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ({"configMap": "other"}, "config-map-missing"),
        ({"key": "other.cnf"}, "config-key-missing"),
        ({"static": ["nothing"]}, "config-static-unmatched"),
        ({"static": ["mysqld.port", "mysqld.datadi"]}, "config-static-mistyped"),
        ({"schema": {"properties": {"port": {}}}}, "config-schema-unmatched"),
    ],
)
def test_a_warning_has_a_code_of_its_own(rule, code):
    results = Run(mysql(), configFiles=[PORT | rule]).results
    assert [result.code for result in results if result.severity == "warning"] == [code]


@pytest.mark.parametrize(
    ("key", "old", "new", "changes"),
    [
        (
            "a.yaml",
            "a: 1\nb: 2",
            "b: 3\nc: x",
            [("a", "1", None), ("b", "2", "3"), ("c", None, '"x"')],
        ),
        ("a.yaml", "a: X", "a: !env X", [("a", '"X"', '!env "X"')]),
        ("my.cnf", "a=1\na=2", "a=2\na=1", [("a", "1, 2", "2, 1")]),
        ("postgresql.conf", "port = 1", "# why\nPort '1'", []),
        ("a.json", "{}", "{", None),
        ("run.sh", "a=1", "a=2", None),
    ],
)
def test_two_versions_of_a_key_are_compared_by_parameter(key, old, new, changes):
    assert changed_parameters(key, old, new) == changes


def generated(suffix, text):
    return mysql(f"cfg-{suffix}", text, annotations={"krm-reloader.dev/name-in-rules": "cfg"})


MOVED = CNF.replace("/data", "/other")


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        (mysql(), mysql(text=MOVED), True),
        (mysql(), mysql(text="[mysqld]\nport=1\n"), True),
        (mysql(text="[mysqld]\nport=1\n"), mysql(), True),
        (mysql(namespace="live"), mysql(text=MOVED), True),
        (mysql("p-cfg", namespace="a"), renamed("p-", text=MOVED, namespace="a"), True),
        (generated("1", CNF), generated("2", MOVED), True),
        (mysql(), mysql(text='[mysqld]\nport=2\ndatadir = "/data" # why\n'), False),
        (mysql(namespace="a"), mysql(text=MOVED, namespace="b"), False),
        (config_map(), mysql(), False),
        (mysql(text="[oops"), mysql(), False),
    ],
)
def test_an_immutable_parameter_that_differs_between_two_sides_is_reported(old, new, changed):
    settings = load([Layer({"configFiles": [RULE | {"immutable": ["mysqld.data*"]}]})])
    before, after = (Manifest(dump(side), "side").resources() for side in (old, new))
    expected = [(after[0], "my.cnf", "mysqld.datadir")] if changed else []
    assert immutable_changes(before, after, settings) == expected
