"""What a plan says about a source that a controller copies to another namespace."""

from tests.support.objects import config_map, workload
from tests.support.planning import said


def test_pods_can_start_before_a_mirror_is_written():
    sent = {"replicator.v1.mittwald.de/replicate-to": "shop"}
    old, new = (
        [config_map(data={"a": a}, namespace="db", annotations=sent), workload(namespace="shop")]
        for a in "12"
    )
    assert (
        "a copy of another object, and a controller updates the copy only after"
        in said(old, new, edition=2)["restart Deployment web"][-1]
    )
