"""What a plan says about parameters."""

import pytest

from krm_reloader import stamp
from tests.support.objects import config_map, container, dump, load, template, workload
from tests.support.planning import exported, plan, said, sentences

RULE = {"configMap": "cfg", "key": "a.properties", "dynamic": ["level"], "immutable": ["home"]}
RENDERING = {**RULE, "templates": ["base"]}
LOCAL = {"config.kubernetes.io/local-config": "true"}
WEB = workload(
    template(
        container(volumeMounts=[{"name": "v", "mountPath": "/etc/a"}]),
        volumes=[{"name": "v", "configMap": {"name": "cfg"}}],
    )
)
PORT = ["ConfigMap cfg: in a.properties, parameter port changes"]


def side(name="cfg", annotations=None, **parameters):
    values = {"level": "info", "port": 80, "home": "/a"} | parameters
    text = "".join(f"{key}={value}\n" for key, value in values.items())
    return [config_map(name, {"a.properties": text}, annotations=annotations), WEB]


def built(rule, objects):
    """Return what a build applies: stamped, and without the templates."""
    stamped = load(stamp(dump(*objects), {"configFiles": [rule]}).text)
    return [item for item in stamped if item["metadata"].get("annotations") != LOCAL]


def test_a_restart_names_the_parameters_that_need_it():
    found = said(side(), side(port=81, level="debug"), configFiles=[RULE])

    assert found["restart Deployment web"] == PORT


def test_an_edit_of_live_parameters_says_why_nothing_restarts():
    assert said(side(), side(level="debug"), configFiles=[RULE]) == {
        "update ConfigMap cfg": [
            "in a.properties, parameter level changes",
            "in a.properties, none of the changed parameters needs a restart",
        ]
    }


def test_an_immutable_parameter_refuses_its_config_map():
    assert said(side(), side(home="/b"), configFiles=[RULE])["refused ConfigMap cfg"] == [
        "in a.properties, parameter home is immutable; undo the change, or remove the parameter "
        "from the immutable list in the setting configFiles"
    ]


@pytest.mark.parametrize("is_built", [False, True])
def test_an_edit_of_a_template_is_explained_by_parameter(is_built):
    sides = [side("base", LOCAL, port=port) for port in (80, 81)]
    sides = [built(RENDERING, item) for item in sides] if is_built else sides

    found = said(*sides, configFiles=[RENDERING])

    assert found["restart Deployment web"] == PORT
    assert list(found) == ["restart Deployment web", "update ConfigMap cfg"]


def test_an_export_is_not_rendered_again():
    export = [exported(item) for item in built({**RULE, "set": {"port": 80}}, side())]

    found = said(export, side(), configFiles=[{**RULE, "set": {"port": 81}}])

    assert found["restart Deployment web"] == PORT
    assert found["update ConfigMap cfg"][0] == "in a.properties, parameter port changes"


def test_new_may_mend_what_the_schema_refuses_in_old():
    rule = {**RULE, "schema": {"properties": {"port": {"type": "integer"}}}}

    assert said(side(port="x"), side(), configFiles=[rule])["restart Deployment web"] == PORT


def test_new_may_mend_a_file_that_does_not_parse():
    old, new = ([config_map(data={"a.json": text}), WEB] for text in ("{", "{}"))

    changes, [warning], *_ = plan(
        old, new, configFiles=[{"configMap": "cfg", "key": "a.json", "dynamic": []}]
    )

    assert sentences(changes[0]) == ["ConfigMap cfg: key a.json changes"]
    assert warning.message.startswith(
        "the configFiles rules fail on OLD, so the plan reads OLD without those rules"
    )
