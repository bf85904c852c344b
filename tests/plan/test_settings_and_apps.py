"""Plans of a change of settings, and of sides that are applied as they are."""

import json

import pytest

from krm_reloader import stamp
from krm_reloader.inputs import Input
from krm_reloader.manifests.files import Text
from krm_reloader.plan.change import join_plans
from krm_reloader.plan.planner import plan
from krm_reloader.plan.sides import Side
from krm_reloader.reports.terminal import Screen
from tests.support.objects import container, dump, load, template, thing, workload
from tests.support.plan_pairs import edited
from tests.support.planning import (
    CFG,
    KUSTOMIZATION,
    NEW_CFG,
    USING_RELEASE,
    as_json,
    as_markdown,
    as_table,
    sentences,
)
from tests.support.programs import cli, write_tree


def planned(folder, files, *arguments):
    done = cli("plan", *arguments, "--format=json", cwd=write_tree(folder, files))
    return {change["name"]: change["reasons"] for change in json.loads(done.stdout)["changes"]}


@pytest.mark.parametrize("is_stamped", [False, True])
def test_raising_the_edition_restarts_only_what_its_rules_touch(tmp_path, is_stamped):
    text = dump(CFG, workload(), USING_RELEASE)
    files = {"a.yaml": stamp(text).text if is_stamped else text}

    found = planned(tmp_path, files, "a.yaml", "--old-edition=1", "--edition=2")

    assert found == {"shop": ["ConfigMap cfg: its stamp is added"]}


def test_old_has_its_own_config(tmp_path):
    config = thing("krm-reloader.dev/v1", "Reloader", "r", spec={"strategy": "annotations"})
    files = {"a.yaml": dump(CFG, workload()), "old.yaml": dump(config)}

    found = planned(tmp_path, files, "a.yaml", "a.yaml", "--old-config=old.yaml")

    assert found == {
        "web": ["ConfigMap cfg: its stamp is now written to a different field of the pod template"]
    }


def test_old_has_its_own_lock(tmp_path):
    def lock(digit):
        keys = {"a.yaml": digit * 64, "b": "b" * 64}
        source = {"kind": "ConfigMap", "namespace": "default", "name": "cfg", "keys": keys}
        return dump(thing("krm-reloader.dev/v1", "Lock", "prod", sources=[source]))

    files = {"a.yaml": dump(workload()), "1.yaml": lock("c"), "2.yaml": lock("d")}

    found = planned(tmp_path, files, "a.yaml", "--old-lock=1.yaml", "--lock=2.yaml")

    assert found == {"web": ["ConfigMap cfg: key a.yaml changes"]}


def test_new_is_needed_without_such_an_option():
    assert "NEW is missing" in cli("plan", "a.yaml", code=2).stderr


def final(objects, cluster="prod"):
    given = Input([Text("side", dump(*objects))], everything=True)
    settings = given.settings([], [], bytes)
    resources = given.resources(settings)
    return Side(
        resources,
        settings,
        is_final=True,
        app_of=lambda resource: f"{cluster}/{resource.kind.lower()}s",
        rendered={resource for resource in resources if resource.kind == "Kustomization"},
    )


def final_plan(old, new, cluster="prod"):
    return plan(final(old, cluster), final(new, cluster), server_side=True)


def stamped(*objects):
    return load(stamp(dump(*objects)).text)


def test_a_final_side_is_not_stamped_in_memory():
    [change] = final_plan([CFG, workload()], [NEW_CFG, workload()]).changes

    assert sentences(change)[-1].endswith(
        "Deployment web: the workload has no stamp; run repo stamp"
    )


def test_a_source_in_another_app_can_come_late():
    restart, _ = final_plan(stamped(CFG, workload()), stamped(NEW_CFG, workload())).changes

    assert sentences(restart)[-1].endswith(
        "another app, prod/configmaps, applies the new content on a separate schedule"
    )


def test_a_rendered_app_leaves_nothing_in_doubt():
    new = [NEW_CFG, edited(KUSTOMIZATION, {"spec.path": "b"})]

    assert [c.restarts for c in final_plan([CFG, KUSTOMIZATION], new).changes] == ["no", "no"]


def test_clusters_are_joined_and_grouped_by_app():
    old, new = ([workload(template(container(image=image)))] for image in ("a:1", "a:2"))

    changes = join_plans([final_plan(old, new, cluster) for cluster in ("b", "a")]).changes

    apps = [change["app"] for change in json.loads(as_json(changes))["changes"]]
    assert apps == ["a/deployments", "b/deployments"]
    assert "\n\nApp b/deployments\nrestart  Deployment" in as_table(changes, Screen())
    assert "- App `b/deployments`\n  - Deployment `default/web`\n    - " in as_markdown(changes)
