"""Which edits move a stamp, and the stored form that is hashed."""

import re

import pytest

from tests.support.objects import Run, config_map, container, sha, template, workload
from tests.support.programs import ROOT

MOUNT = {"name": "config", "mountPath": "/etc/app"}
VOLUMES = [{"name": "config", "configMap": {"name": "cfg"}}]
MOUNTING = template(container(volumeMounts=[MOUNT]), volumes=VOLUMES)


def stamped(name, text, *, pods=MOUNTING, more=(), **rule):
    rules = [{"configMap": "cfg", "key": "f", "format": name, **(rule or {"dynamic": ["*live*"]})}]
    return Run(config_map(data={"f": text}, **dict(more)), workload(pods), configFiles=rules)


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("ini", "[s]\na=1\nb\nlive=1\n", "\ufeff# c\r\n[s]\r\n\tb\r\n live = 2\r\n a = 1 # why"),
        ("ini", "[s]\nport=1\n[t]\nport=1\n", "[t]\nport=1\n[s]\nport=1\n"),
        ("ini", "[s]\na=1\n!include /x\n", "[s]\na=1\nlive=1\n!include  /x \n"),
        ("properties", "a=1,2\nb=A\n", "! c\nb : \\u0041\na 1,\\\n  2\nlive=1"),
        ("postgresql", "a = 1\nb = 'x'\n", "# c\r\nb x # why\r\nlive = 2\r\na='1'"),
        ("dotenv", "A=1\nB=2\n", "# c\r\nB = 2 # why\r\nA=1\r\nlive=1"),
        ("yaml", "a: {b: x}\nc: [1]\n", "c:\n- 1 # why\na:\n  live: 1\n  'b': \"x\"\n"),
        ("yaml", "a: &x {b: '1'}\nc: {<<: *x}\n", "a: {b: '1'}\nc: {b: '1'}\n"),
        ("yaml", "live: {a: [1]}\n", "live: {b: 2}\n"),
        ("json", '{"a":"é","b":1}', '{\n "b": 1, "live": 2,\n "a": "\\u00e9"}'),
        ("toml", "[s]\na = 0x10\nb = 'x'\n", 's = {b = "x", live = 1, a = 16} # why\n'),
    ],
)
def test_layout_and_live_parameters_leave_the_stamp(name, one, other):
    assert stamped(name, one).stamps == stamped(name, other).stamps != {}


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("ini", "[s]\na=1\na=2\n", "[s]\na=2\na=1\n"),
        ("ini", "[s]\na=1\n", "[s]\na=1\na=1\n"),
        ("ini", "[s]\nssl\nskip-ssl\n", "[s]\nskip-ssl\nssl\n"),
        ("ini", "[s]\na-b=1\na_b=2\n", "[s]\na_b=2\na-b=1\n"),
        ("ini", "[mysqld]\na=1\n[server]\na=2\n", "[server]\na=2\n[mysqld]\na=1\n"),
        ("ini", "[s]\na=1\n!include /x\n", "[s]\n!include /x\na=1\n"),
        ("ini", "!include /x\n!include /y\n", "!include /y\n!include /x\n"),
        ("ini", "[s]\na\n", "[s]\na=\n"),
        ("ini", "[s]\na=1\n", "[s]\na='1'\n"),
        ("ini", "[s]\na=x#1 ; 1\n", "[s]\na=x#1 ; 2\n"),
        ("ini", "[s]\n", ""),
        ("ini", "[p]\na=1\nb=1\n[p]\na=2\n", "[p]\na=1\n[p]\na=2\nb=1\n"),
        ("ini", "a=\n x\n y\n", "a=\n y\n x\n"),
        ("ini", "[s]\nlive=1\na=%(live)s\n", "[s]\nlive=2\na=%(live)s\n"),
        ("properties", "a=1\n", "a=1 \n"),
        ("properties", "a=é\n", "a=\\u00e9\n"),
        ("properties", "a=1\n", "\ufeffa=1\n"),
        ("properties", "a=1\n#---\nb=1\n", "a=1\nb=1\n#---\n"),
        ("properties", "x.live=1\na=${x.live:0}\n", "x.live=2\na=${x.live:0}\n"),
        ("dotenv", "A=1\nB=$A\n", "B=$A\nA=1\n"),
        ("dotenv", "A='$B'\n", 'A="$B"\n'),
        ("postgresql", "a=1\nA=2\n", "A=2\na=1\n"),
        ("postgresql", "a=1\ninclude 'x'\n", "include 'x'\na=1\n"),
        ("dotenv", "A=1\n", "export A=1\n"),
        ("dotenv", "live=1\nlive2=$live\nA=$live2\n", "live=2\nlive2=$live\nA=$live2\n"),
        ("yaml", "a: 1\n", "a: '1'\n"),
        ("yaml", "a: |\n  x\n", "a: |\n  x"),
        ("yaml", "a: on\n", "a: 'on'\n"),
        ("yaml", "a: ${X}\n", "a: '${X}'\n"),
        ("yaml", "a: 0644\n", "a: 420\n"),
        ("yaml", "1: a\n", "'1': a\n"),
        ("yaml", "a: {}\n", "a: []\n"),
        ("yaml", "a:\n", "{}\n"),
        ("yaml", "a: [x]\n", "a: {'0': x}\n"),
        ("yaml", "a: [x, z]\n", "a: [z, x]\n"),
        ("yaml", "a: {b: 1}\n", "a.b: 1\n"),
        ("yaml", "a: !one {b: 1}\n", "a: !two {b: 1}\n"),
        ("yaml", "a: !env X\n", "a: X\n"),
        ("yaml", "live: &x 1\na: *x\n", "live: &x 2\na: *x\n"),
        ("yaml", "a: 1\n---\nb: 1\n", "- a: 1\n- b: 1\n"),
        ("json", '{"a": 1}', '{"a": 1.0}'),
        ("json", '{"a": null}', '{"a": "null"}'),
        ("toml", "a = 1\n", "a = 1.0\n"),
        ("toml", "a = 2024-01-01\n", "a = '2024-01-01'\n"),
        ("toml", "[a]\n", ""),
    ],
)
def test_what_a_program_could_see_moves_the_stamp(name, one, other):
    assert stamped(name, one).stamps != stamped(name, other).stamps


@pytest.mark.parametrize(
    ("rule", "line", "restarts"),
    [
        ({"static": ["s.port"]}, "other=1", False),
        ({"static": ["s.port"]}, "loose-PORT=2", True),
        ({"static": ["s.port"]}, "skip-port", True),
        ({"static": ["s.port"]}, "!include /x", True),
        ({"static": ["s.port"], "dynamic": ["s.*"]}, "port=2", True),
        ({"static": ["s.port"], "dynamic": ["s.*"]}, "other=1", False),
        ({"static": ["s.port"], "dynamic": ["s.*"]}, "[t]\nunlisted=1", True),
        ({"dynamic": []}, "# a comment", False),
    ],
)
def test_static_and_dynamic_choose_what_restarts(rule, line, restarts):
    before, after = (stamped("ini", f"[s]\nport=1\n{text}\n", **rule) for text in ("", line))
    assert (before.stamps != after.stamps) == restarts


@pytest.mark.parametrize(
    ("name", "empty", "filled"),
    [("ini", "[s]\n", "[s]\na=1\n"), ("yaml", "s: {}", "s: {a: 1}"), ("toml", "[s]", "[s]\na=1")],
)
def test_the_first_parameter_of_a_section_restarts_only_if_it_is_not_live(name, empty, filled):
    for live, restarts in (("s.a", False), ("s.b", True)):
        before, after = (stamped(name, text, dynamic=[live]) for text in (empty, filled))
        assert (before.stamps != after.stamps) == restarts


def test_a_dotted_name_is_not_under_its_prefix():
    one, other = (stamped("properties", f"a.b={n}\n", dynamic=["a"]) for n in (1, 2))
    assert one.stamps != other.stamps


VECTORS = [
    (
        "postgresql",
        "B = 'x''y'\nlive = 1\nb 2\ninclude 'f'\n",
        "5:2:.B,,20:3:0.0,4:text,4:x''y,,5:2:.b,,17:3:0.1,4:text,1:2,,"
        "11:8:.include,,22:3:1.0,9:directive,1:f,,",
    ),
    (
        "ini",
        "[s]\nb = 'x'\nlive = 1\nb\n!include /f\n[s]\n",
        "5:2:.s,,21:3:2.0,7:2 empty,2:{},,10:2:.s,2:.b,,19:3:0.0,4:text,3:'x',,"
        "10:2:.s,2:.b,,16:3:0.1,4:flag,0:,,12:9:.!include,,23:3:1.0,9:directive,2:/f,,",
    ),
    (
        "properties",
        "b=\\u00e9\nlive=1\na=é\n",
        "5:2:.a,,17:3:0.0,3:raw,2:é,,5:2:.b,,18:3:0.0,4:text,2:é,,",
    ),
    (
        "dotenv",
        'export B="$A"\nlive=1\nA\n',
        '5:2:.A,,16:3:2.0,4:flag,0:,,5:2:.B,,28:3:1.0,11:export text,4:"$A",,',
    ),
    (
        "yaml",
        "b: [on, x]\nlive: 1\n1: !t {}\n",
        "5:2:.1,,27:3:0.0,12:1? 1!t empty,2:{},,10:2:.b,2:#0,,19:3:0.0,5:plain,2:on,,"
        "10:2:.b,2:#1,,19:3:0.0,6:string,1:x,,",
    ),
    (
        "json",
        '{"b": 1.0, "live": 1, "a": "é"}',
        "5:2:.a,,20:3:0.0,6:string,2:é,,5:2:.b,,20:3:0.0,5:plain,3:1.0,,",
    ),
    (
        "toml",
        "live = 1\nb = [0x10, 1e3, true]\na = 2024-01-01T00:00:00Z\n[c]\n",
        "5:2:.a,,42:3:0.0,4:time,25:2024-01-01T00:00:00+00:00,,"
        "10:2:.b,2:#0,,21:3:0.0,7:integer,2:16,,10:2:.b,2:#1,,23:3:0.0,5:float,6:1000.0,,"
        "10:2:.b,2:#2,,23:3:0.0,7:boolean,4:true,,5:2:.c,,19:3:0.0,5:empty,2:{},,",
    ),
]


@pytest.mark.parametrize(("name", "text", "records"), VECTORS, ids=[row[0] for row in VECTORS])
def test_the_hashed_form_never_changes(name, text, records):
    expected = sha({"f": f"parameters/1 {name}\n{records}"})
    assert stamped(name, text).stamps == {"STAKATER_CFG_CONFIGMAP": expected}


def test_the_manuals_example_is_the_hashed_form():
    manual = (ROOT / "docs" / "config-files.md").read_text(encoding="utf-8")
    form = re.search(r"```\n(parameters/1 ini\n.*)\n```", manual)[1]
    assert [*stamped("ini", "[mysqld]\nport = 3306\n").stamps.values()] == [sha({"f": form})]


@pytest.mark.parametrize(
    ("pods", "more"),
    [
        (template(), {}),
        (template(container(volumeMounts=[MOUNT | {"subPath": "f"}]), volumes=VOLUMES), {}),
        (
            template(
                container(), initContainers=[container(volumeMounts=[MOUNT])], volumes=VOLUMES
            ),
            {},
        ),
        (MOUNTING, {"immutable": True}),
    ],
    ids=["env", "subPath", "init container", "immutable"],
)
def test_a_pod_that_cannot_see_a_live_edit_gets_the_hash_of_the_bytes(pods, more):
    run = stamped("ini", "live=1\n", pods=pods, more=more)
    assert [*run.stamps.values()] == [sha({"f": "live=1\n"})]
    assert "running pods cannot see edits to" in run.warnings[0]


def test_a_static_path_is_warned_about_if_it_nearly_names_a_parameter():
    static = ["s.port", "s.unset", "s.buffer_pol_size"]
    [warning] = stamped("ini", "[s]\nport=1\nbuffer_pool_size=1\n", static=static).warnings
    assert (
        "static[2]: s.buffer_pol_size is not in f, and may be a typo for s.buffer_pool_size."
        in warning
    )
    assert "changing s.buffer_pool_size will not restart pods" in warning


@pytest.mark.parametrize("static", [["port"], []])
def test_a_static_list_that_names_nothing_in_the_file_is_warned_about(static):
    assert stamped("ini", "[s]\nport=1\n", static=static).warnings == [
        "setting configFiles[0].static: matches no parameter of f in ConfigMap cfg; check the "
        "parameter names in this list"
    ]
