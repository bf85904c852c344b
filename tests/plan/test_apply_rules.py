"""Fields that a controller is told to ignore."""

import pytest

from krm_reloader.inputs import Input
from krm_reloader.manifests.files import Text
from krm_reloader.plan.apply_rules import ApplyRules, IgnoredField
from krm_reloader.plan.planner import plan
from krm_reloader.plan.sides import Side
from tests.support.objects import config_map, dump, workload
from tests.support.plan_pairs import edited
from tests.support.planning import sentences

IMAGE = "spec.template.spec.containers.0.image"
WEB, CFG = edited(workload(), {IMAGE: "app:1"}), config_map(data={"a": "1"})
NEW_WEB, NEW_CFG = edited(WEB, {IMAGE: "app:2"}), config_map(data={"a": "2"})


def plan_ignoring(path, effect, new, *, is_final=True):
    steps = tuple(None if step == "*" else step for step in path.split("."))
    rules = ApplyRules("Argo CD", ignored_fields=lambda _: [IgnoredField(steps, "X", effect)])
    sides = []
    for objects in ([WEB, CFG], new):
        given = Input([Text("side", dump(*objects))], everything=True)
        settings = given.settings([], [], bytes)
        resources = given.resources(settings)
        sides.append(Side(resources, settings, is_final=is_final, rules_of=lambda _: rules))
    return {change.name: change for change in plan(*sides).changes}


@pytest.mark.parametrize(
    ("path", "effect", "config", "restarts"),
    [
        (IMAGE, "kept", CFG, "no"),
        (IMAGE.replace("0", "*"), "kept", NEW_CFG, "no"),
        (IMAGE.replace("0", "1"), "kept", CFG, "yes"),
        ("spec.template", "no-sync", CFG, "no"),
        ("spec.template", "no-sync", NEW_CFG, "yes"),
        ("spec", "unknown", CFG, "yes"),
    ],
)
def test_a_field_that_is_not_applied_restarts_nothing(path, effect, config, restarts):
    change = plan_ignoring(path, effect, [NEW_WEB, config])["web"]
    assert change.restarts == restarts
    assert change.has_caution == (restarts == "no" or effect == "unknown")


def test_a_source_says_that_its_stamp_is_ignored():
    found = plan_ignoring("spec.template", "kept", [WEB, NEW_CFG], is_final=False)
    assert found["web"].restarts == "no"
    assert sentences(found["cfg"])[-1].endswith(
        "Flux or Argo CD does not apply the workload's new stamp"
    )
