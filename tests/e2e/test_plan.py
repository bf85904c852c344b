"""Hold plan against a real API server and its controllers."""

import json
from bisect import bisect_left
from functools import cache
from typing import NamedTuple

import pytest

from krm_reloader import stamp
from tests.support.control_plane import eventually
from tests.support.more_plan_pairs import LARGE_PAIRS, MORE_PAIRS, WIDGETS
from tests.support.objects import config_map, dump, key_ref, load, thing
from tests.support.plan_pairs import APP, DEPLOYMENT, IMAGE, PAIRS, POD, edited, env
from tests.support.planning import changes_of, plan
from tests.support.programs import BUNDLES, bundle

ROLLING = ("Deployment", "StatefulSet", "DaemonSet")
ALL_PAIRS = [*PAIRS, *LARGE_PAIRS, *MORE_PAIRS]
KINDS = "deployments,statefulsets,daemonsets,replicasets,controllerrevisions,pods"
# The plan tells of a field that leaves the manifest and stays in the object.
KEPT = ("account-dropped", "string-dropped", "headless-dropped")
# The server stores the new spelling of an amount, and the plan does not count that as a change.
RESPELLED = ("in-bytes", "template-respelled")
BUNDLED = (*ROLLING, "CronJob", "Job", "ConfigMap", "Secret")
BOUND = {"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}
HELD_BACK = ("uses OnDelete", "has a rolling update partition", "has no replicas")

each_mode = pytest.mark.parametrize("mode", ["client", "server"], scope="module")


def flags(mode):
    return ["--server-side"] * (mode == "server")


def export(cluster, namespace, kinds=KINDS):
    return cluster.get(kinds, "-n", namespace, "--show-managed-fields")["items"]


def is_behind(item):
    if item["kind"] == "CustomResourceDefinition":
        conditions = item["status"].get("conditions") or ()
        return ("Established", "True") not in [(c["type"], c["status"]) for c in conditions]
    is_seen = item.get("status", {}).get("observedGeneration") == item["metadata"].get("generation")
    return item["kind"] in ROLLING and not is_seen


def settled(cluster, namespace, kinds=KINDS):
    """Return the namespace's objects once the controllers have seen the latest of each."""

    def probe():
        items = export(cluster, namespace, kinds)
        return not any(map(is_behind, items)) and items

    return eventually(probe, "the controllers")


def revisions(items):
    """Return the highest revision of each workload."""
    found = {}
    for item in items:
        noted = item["metadata"].get("annotations", {}).get("deployment.kubernetes.io/revision")
        if number := int(item.get("revision") or noted or 0):
            for owner in item["metadata"].get("ownerReferences", ()):
                found[owner["name"]] = max(number, found.get(owner["name"], 0))
    return found


def contents(items):
    """Return what each object says as JSON, in which 1 and true differ, less bookkeeping."""
    found = {}
    for item in items:
        metadata = item["metadata"]
        notes = metadata.get("annotations", {}).items()
        own = {key: value for key, value in notes if "kubernetes.io/" not in key}
        content = item | {"status": None, "metadata": [metadata.get("labels"), own]}
        found[item["kind"], metadata["name"]] = json.dumps(content, sort_keys=True)
    return found


def kind_of(data):
    group, _, version = data["apiVersion"].rpartition("/")
    return f"{data['kind']}.{version}.{group}"


class Trial(NamedTuple):
    plans: dict
    accepted: set
    changed: set
    rolled: set
    errors: str


@pytest.fixture(scope="module")
def trial(cluster, mode, tmp_path_factory):
    """Apply every old version, export, plan, and apply every new version."""
    namespace, folder = cluster.new_namespace(), tmp_path_factory.mktemp("pairs")
    old, new = ("---\n".join(p.text(side, mode) for p in ALL_PAIRS) for side in ("old", "new"))
    kinds = ",".join(sorted({kind_of(pair.new[-1]) for pair in ALL_PAIRS}))
    cluster.apply(dump(WIDGETS))
    settled(cluster, namespace, "customresourcedefinitions")
    cluster.apply(stamp(old).text, "-n", namespace, *flags(mode))
    for pair in PAIRS:
        if pair.name.startswith("bound-"):
            patch = ("--subresource=status", "--type=merge", "-p", json.dumps(BOUND))
            cluster.kubectl("patch", "pvc", pair.subject(mode), "-n", namespace, *patch)
    before = settled(cluster, namespace, kinds)
    ours = [item for item in before if item["metadata"]["name"] != WIDGETS["metadata"]["name"]]
    plans = {
        "manifests": changes_of(folder, old, new, *flags(mode)),
        "export": changes_of(folder, [thing("v1", "List", None, items=ours)], new, *flags(mode)),
    }
    done = cluster.apply(stamp(new).text, "-n", namespace, "-o", "name", *flags(mode), code=1)
    accepted = {line.partition("/")[2] for line in done.stdout.splitlines()}
    after = settled(cluster, namespace, kinds)
    changed = {name for (_, name), _ in contents(after).items() - contents(before).items()}
    earlier, later = revisions(before), revisions(after)
    rolled = {name for name in later if later[name] != earlier.get(name)}
    cluster.kubectl("delete", "namespace", namespace, "--wait=false")
    nodes = [pair.subject(mode) for pair in MORE_PAIRS if pair.new[-1]["kind"] == "Node"]
    cluster.kubectl("delete", "node", *nodes, "--wait=false")
    return Trial(plans, accepted, changed, rolled, done.stderr)


@each_mode
@pytest.mark.parametrize("origin", ["manifests", "export"])
@pytest.mark.parametrize("pair", ALL_PAIRS, ids=lambda pair: pair.name)
def test_plan_agrees_with_the_server_on_refusal_change_and_revision(trial, pair, origin, mode):
    name = pair.subject(mode)
    change = next((change for change in trial.plans[origin] if change["name"] == name), {})
    action = change.get("action")
    errors = [line[:300] for line in trial.errors.splitlines() if name in line]

    assert (action == "refused") == (name not in trial.accepted), (change, errors)
    if pair.name not in KEPT + RESPELLED:
        assert (action in ("update", "restart")) == (name in trial.changed), change
    if pair.new[-1]["kind"] in ROLLING:
        is_held_back = any(reason.startswith(HELD_BACK) for reason in change.get("reasons", ()))
        assert (action == "restart" or is_held_back) == (name in trial.rolled), change
    assert action == pair.expected(mode), change


@each_mode
@pytest.mark.parametrize(
    ("others", "ours"),
    [
        (
            {"env": [{"name": "C", "value": "3"}]},
            {f"{APP}.env": [*env(A="1", B="2"), key_ref("a", "a") | {"name": "C"}]},
        ),
        (
            {"readinessProbe": {"tcpSocket": {"port": 80}}},
            {f"{APP}.readinessProbe.httpGet.port": 80},
        ),
    ],
    ids=["value", "probe"],
)
def test_an_alternative_to_what_someone_else_set_is_refused(cluster, tmp_path, mode, others, ours):
    namespace = cluster.new_namespace()
    old, new = (dump(edited(DEPLOYMENT, edit)).replace("NAME", "web") for edit in ({}, ours))
    cluster.apply(old, "-n", namespace, *flags(mode))
    patch = json.dumps(edited({}, {f"{POD}.containers": [{"name": "app", **others}]}))
    cluster.kubectl("patch", "deployment/web", "-n", namespace, "-p", patch)

    [change] = changes_of(tmp_path, export(cluster, namespace, "deployments"), new, *flags(mode))

    assert "is invalid" in cluster.apply(new, "-n", namespace, *flags(mode), code=1).stderr
    assert change["action"] == "refused"
    assert "would have both" in change["reasons"][0]


@each_mode
def test_what_controllers_made_is_not_planned_for_deletion(trial, mode):
    assert [change for change in trial.plans["export"] if change["action"] == "delete"] == []


@each_mode
@pytest.mark.parametrize(
    ("annotations", "restarts"),
    [({}, set()), ({"spec.template.metadata.annotations": None}, {"client"})],
    ids=["absent", "null"],
)
def test_a_manual_restart_is_undone_only_where_the_server_undoes_it(
    cluster, tmp_path, mode, annotations, restarts
):
    namespace = cluster.new_namespace()
    text = dump(edited(DEPLOYMENT, annotations)).replace("NAME", "web")
    cluster.apply(text, "-n", namespace, *flags(mode))
    cluster.kubectl("rollout", "restart", "deployment/web", "-n", namespace)
    live = cluster.get("deployment/web", "-n", namespace, "--show-managed-fields")
    result = cluster.apply(text, "-n", namespace, "-o", "json", *flags(mode))

    changes = changes_of(tmp_path, [live], text, *flags(mode))

    is_rolled = json.loads(result.stdout)["spec"]["template"] != live["spec"]["template"]
    assert is_rolled == (mode in restarts)
    assert [change["action"] for change in changes] == ["restart"] * is_rolled


def test_resuming_a_deployment_that_is_behind_restarts_it(cluster, tmp_path):
    namespace = cluster.new_namespace()
    first, paused, resumed = (
        dump(edited(DEPLOYMENT, edit)).replace("NAME", "web")
        for edit in ({}, IMAGE | {"spec.paused": True}, IMAGE)
    )
    cluster.apply(first, "-n", namespace)
    eventually(
        lambda: cluster.get("deployment/web", "-n", namespace)["status"].get("replicas"), "a pod"
    )
    cluster.apply(paused, "-n", namespace)
    live = settled(cluster, namespace)
    cluster.apply(resumed, "-n", namespace)

    changes = changes_of(tmp_path, live, resumed)

    assert revisions(settled(cluster, namespace))["web"] > revisions(live)["web"]
    assert [change["action"] for change in changes if change["name"] == "web"] == ["restart"]


def test_the_limit_of_a_client_side_apply_is_right_to_the_byte(cluster):
    def sized(size):
        data = {"a": "é<\n" * 25_000 + "x" * size}
        return json.dumps(config_map("large", data, namespace="default", annotations={"b": "c"}))

    def is_refused(size):
        old = [config_map("large", namespace="default")]
        return plan(old, sized(size)).changes[0].action == "refused"

    limit = bisect_left(range(20_000), True, key=is_refused)

    cluster.apply(sized(limit - 1), "--dry-run=server")
    assert "Too long" in cluster.apply(sized(limit), "--dry-run=server", code=1).stderr


@cache
def stamped_bundle(name):
    return [item for item in load(stamp(bundle(name)).text) if item["kind"] in BUNDLED]


@each_mode
@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_changes_nothing_in_its_own_export(cluster, tmp_path, name, mode):
    objects = stamped_bundle(name)
    namespace = cluster.new_namespace()
    for item in objects:
        item["metadata"]["namespace"] = namespace
    text = dump(*objects)
    cluster.apply(text, *flags(mode))
    live = cluster.kubectl("get", ",".join(BUNDLED), "-n", namespace, "-o", "yaml").stdout
    cluster.kubectl("delete", "namespace", namespace, "--wait=false")

    assert len(load(live)[0]["items"]) == len(objects) > 0
    assert changes_of(tmp_path, live, text, *flags(mode)) == []
