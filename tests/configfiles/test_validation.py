"""Schemas: what passes, what a fault says, and schemas that are themselves wrong."""

import pytest

from krm_reloader import ReloaderError, stamp
from krm_reloader.configfiles.formats import file_type
from krm_reloader.configfiles.formats.base import FileError
from krm_reloader.configfiles.validation import faults
from tests.support.objects import Run, config_map, dump

DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def messages(name, text, schema):
    file = file_type(name)(text)
    return [f"{file.spell(path)} {message}" for path, message in faults(file.tree, schema, name)]


@pytest.mark.parametrize(
    ("text", "rule", "fits"),
    [
        ("a=500", {"type": "integer", "maximum": 500}, True),
        ("a='500'", {"type": "integer"}, True),
        ("a=501", {"maximum": 500}, False),
        ("a=128M", {"type": "integer"}, False),
        ("a=0.5", {"type": "integer"}, False),
        ("a=0.5", {"type": "number", "exclusiveMaximum": 1}, True),
        ("a=0.3", {"multipleOf": 0.1}, True),
        ("a=0.35", {"multipleOf": 0.1}, False),
        ("a=007", {"type": "string", "pattern": "^00"}, True),
        ("a=OFF", {"type": "boolean"}, True),
        ("a=maybe", {"type": "boolean"}, False),
        ("a", {"const": True}, True),
        ("a", {"type": "integer"}, False),
        ("a=2", {"enum": [1, 2]}, True),
        ("a=ON", {"enum": ["ON", "OFF"]}, True),
        ("a=3", {"enum": [1, 2]}, False),
        ("a=5", {"oneOf": [{"type": "integer"}, {"type": "string"}]}, True),
        ("a=999\na=1", {"type": "integer", "maximum": 500}, False),
        ("a=1", {"type": "array", "items": {"type": "integer"}}, True),
        ("a=1\na=x", {"type": "array", "items": {"type": "integer"}}, False),
        ("a=1\na=1", {"uniqueItems": True}, False),
        ("loose-A=501", {"maximum": 500}, False),
        ("a=500", {"$schema": DRAFT_7, "type": "integer"}, True),
    ],
)
def test_untyped_text_fits_if_a_reading_of_it_does(text, rule, fits):
    assert (messages("ini", text, {"properties": {"a": rule}}) == []) == fits


@pytest.mark.parametrize(
    ("name", "text"), [("yaml", "a: '5'"), ("json", '{"a": "5"}'), ("toml", "a = '5'")]
)
def test_a_typed_format_keeps_its_types(name, text):
    assert messages(name, text, {"properties": {"a": {"type": "integer"}}}) == [
        'a is "5", which violates the schema\'s "type"; use a whole number'
    ]


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"a": {"maximum": 1}}},
        {"prefixItems": [{}, {"properties": {"a": {"maximum": 1}}}]},
    ],
)
def test_a_schema_reaches_each_document_of_a_yaml_file(schema):
    rule = {"configMap": "cfg", "key": "f.yaml", "schema": schema}
    with pytest.raises(ReloaderError, match=r"line 3 of f.yaml: \[1\].a is 2, which violates"):
        stamp(dump(config_map(data={"f.yaml": "a: 1\n---\na: 2\n"})), {"configFiles": [rule]})


def test_a_rule_finds_a_generated_config_map_in_built_output():
    rule = {"configMap": "cfg", "key": "f.yaml", "schema": {"required": ["b"]}}
    with pytest.raises(ReloaderError, match="b is missing"):
        stamp(dump(config_map("cfg-5g7h9k2m4t", {"f.yaml": "a: 1"})), {"configFiles": [rule]})


def test_each_fault_names_its_parameter_the_rule_and_a_cure():
    known = {"port": {"minimum": 1024, "description": "Not root."}, "mode": {"enum": ["a", "b"]}}
    known |= {"old": False}
    section = {"properties": known, "required": ["user"], "additionalProperties": False}
    text = "[s]\nport=80\nmode=c\nprot=1\nold=1\n"
    assert messages("ini", text, {"$schema": DRAFT_7, "properties": {"s": section}}) == [
        's.mode is c, which violates the schema\'s "enum"; use one of ["a", "b"]',
        "s.old is forbidden by the schema; remove it",
        's.port is 80, which violates the schema\'s "minimum"; use 1024 or more (Not root.)',
        's.prot is unknown to the schema ("additionalProperties"); did you mean "port"?',
        's.user is missing, but the schema lists it as "required"; add it',
    ]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (
            {"properties": {"unused": {"$ref": "https://example.invalid/s"}}},
            "schemas are never downloaded",
        ),
        ({"$ref": "other.json"}, "schemas are never downloaded"),
        ({"$ref": "#/$defs/none"}, "which is not in the schema"),
        ({"$ref": "#"}, "leads back to itself"),
        ({"$ref": "#/title", "title": "text"}, "each .ref points at a schema"),
        ({"properties": {"a": {"type": "int"}}}, "not a valid JSON Schema at properties.a.type"),
        ({"properties": {"a": {"pattern": "("}}}, "at properties.a.pattern: missing"),
        (
            {"properties": {"a": {"pattern": "a{99999999999}"}}},
            "check that each pattern is a valid regular expression",
        ),
        ({"$schema": 7}, "not a valid JSON Schema"),
    ],
)
def test_a_wrong_schema_is_refused(schema, message):
    with pytest.raises(FileError, match=message):
        messages("ini", "a=1", schema)


def test_an_exclusive_bound_of_draft_4_gets_the_right_cure():
    bound = {"maximum": 5, "exclusiveMaximum": True}
    schema = {"$schema": DRAFT_7.replace("07", "04"), "properties": {"a": bound}}
    assert messages("ini", "a=5", schema)[0].endswith("use less than 5")


def test_a_name_that_the_schema_spells_in_two_ways_is_checked_under_both():
    sections = {"s": {"properties": {"a_b": {"maximum": 1}}}, "t": {"required": ["a-b"]}}
    found = messages("ini", "[s]\na-b=2\n[t]\na_b=2\n", {"properties": sections})
    assert [fault.split(",")[0] for fault in found] == ["s.a_b is 2"]


def test_a_schema_that_starts_at_the_wrong_level_is_warned_about():
    rule = {"configMap": "cfg", "key": "my.cnf", "schema": {"properties": {"mysqld.port": False}}}
    assert Run(config_map(data={"my.cnf": "[mysqld]\nport=1"}), configFiles=[rule]).warnings == [
        "setting configFiles[0].schema.properties: describes none of the top-level names of the "
        "file my.cnf in ConfigMap cfg, so the schema may check nothing; under the schema's "
        "properties, list the file's top-level names, such as mysqld"
    ]


def errors(*objects, rules):
    with pytest.raises(ReloaderError) as caught:
        stamp(dump(*objects), {"configFiles": rules})
    return [str(result) for result in caught.value.results]


def test_the_faults_of_all_rules_come_together_each_where_its_value_was_given():
    schema = {"additionalProperties": {"maximum": 5}}
    rules = [
        {"configMap": "cfg", "key": "a.env", "schema": schema},
        {"configMap": "cfg", "key": "b.env", "schema": schema, "set": {"C": 8}},
    ]
    cure = 'which violates the schema\'s "maximum"; use 5 or less'
    assert errors(config_map(data={"a.env": "A=6\nB=7", "b.env": ""}), rules=rules) == [
        f'error: <text>:6: ConfigMap/cfg data["a.env"]: line 1 of a.env: A is 6, {cure}',
        f'error: <text>:6: ConfigMap/cfg data["a.env"]: line 2 of a.env: B is 7, {cure}',
        f"error: setting configFiles[1].set.C: b.env in ConfigMap cfg: C is 8, {cure}",
    ]


def test_a_pattern_that_backtracks_without_end_is_stopped():
    schema = {"properties": {"A": {"pattern": "^(a+)+$"}}}
    rules = [{"configMap": "cfg", "key": ".env", "schema": schema}]
    assert errors(config_map(data={".env": f"A={'a' * 60}b"}), rules=rules) == [
        "error: setting configFiles[0].schema: needs more than 5 seconds or 1 GiB of memory, or "
        "recurses forever; simplify the schema's regular expressions and $ref entries"
    ]
