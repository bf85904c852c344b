"""What real controllers do with stamped workloads.

Each strategy and way to apply goes through one series of edits, with a workload of each kind.
"""

from typing import NamedTuple

import pytest

from krm_reloader import stamp
from tests.support.control_plane import eventually
from tests.support.objects import config_map, container, dump, key_ref, secret, template, workload

KINDS = ("Deployment", "StatefulSet", "DaemonSet")
START = {"color": "red", "unused": "1", "password": "hunter2", "label": "a"}
EDITS = {
    "first apply": {},
    "render again": {},
    "unused key": {"unused": "2"},
    "label": {"label": "b"},
    "used key": {"color": "green"},
    "used Secret key": {"password": "hunter3"},
    "ConfigMap and Secret": {"color": "blue", "password": "hunter4"},
}


class Step(NamedTuple):
    """How far each kind's revision moved, and what `kubectl diff` printed after the apply."""

    new_revisions: dict
    diff: str


def manifests(color, unused, password, label):
    env = [key_ref("cfg", "color"), key_ref("sec", "password", kind="secret")]
    labels = {"release": label}
    objects = [
        config_map(data={"color": color, "unused": unused}, labels=labels),
        secret(data={"password": password, "unused": unused}, labels=labels),
    ]
    for kind in KINDS:
        pods, own = template(container(env=env)), {"app": kind.lower()}
        pods["metadata"]["labels"] = own
        spec = {"selector": {"matchLabels": own}}
        objects.append(workload(pods, kind=kind, spec=spec, labels=labels))
    return dump(*objects)


def revisions(cluster, namespace):
    """Return each kind's current revision, once its controller has seen the last apply."""

    def settled():
        listed = cluster.get(",".join(KINDS), "-n", namespace)["items"]
        return all(
            item["status"].get("observedGeneration") == item["metadata"]["generation"]
            for item in listed
        )

    eventually(settled, "the controllers to see the apply")
    current = dict.fromkeys(KINDS, 0)
    for item in cluster.get("replicasets,controllerrevisions", "-n", namespace)["items"]:
        metadata = item["metadata"]
        kind = metadata["ownerReferences"][0]["kind"]
        number = (
            item.get("revision") or metadata["annotations"]["deployment.kubernetes.io/revision"]
        )
        current[kind] = max(current[kind], int(number))
    return current


def play(cluster, edits, render, *mode):
    """Apply each edit on top of the last in a new namespace, and return the steps by name."""
    namespace, values = cluster.new_namespace(), dict(START)
    steps, before = {}, dict.fromkeys(KINDS, 0)
    for name, edit in edits.items():
        values |= edit
        cluster.apply(render(manifests(**values)), "-n", namespace, *mode)
        after = revisions(cluster, namespace)
        again = render(manifests(**values))
        diff = cluster.kubectl("diff", "-n", namespace, *mode, "-f", "-", stdin=again, code=None)
        assert diff.returncode in (0, 1), diff.stderr
        steps[name] = Step({kind: after[kind] - before[kind] for kind in KINDS}, diff.stdout)
        before = after
    return steps


@pytest.fixture(scope="module", params=["env-vars", "annotations"])
def strategy(request):
    return request.param


@pytest.fixture(scope="module", params=["--server-side=false", "--server-side"])
def steps(request, cluster, strategy):
    return play(
        cluster, EDITS, lambda text: stamp(text, {"strategy": strategy}).text, request.param
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("edit", ["first apply", "used key", "used Secret key"])
def test_a_used_key_makes_exactly_one_new_revision(steps, edit, kind):
    assert steps[edit].new_revisions[kind] == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_config_map_and_a_secret_changed_together_roll_once(steps, kind):
    assert steps["ConfigMap and Secret"].new_revisions[kind] == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("edit", ["render again", "unused key", "label"])
def test_nothing_else_makes_a_revision(steps, edit, kind):
    assert steps[edit].new_revisions[kind] == 0


@pytest.mark.parametrize("edit", EDITS)
def test_kubectl_diff_is_empty_after_an_apply(steps, edit):
    assert steps[edit].diff == ""


def test_without_stamps_a_used_key_rolls_nothing(cluster):
    unstamped = play(cluster, {name: EDITS[name] for name in ("first apply", "used key")}, str)
    assert unstamped["used key"].new_revisions == dict.fromkeys(KINDS, 0)
