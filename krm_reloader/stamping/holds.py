"""Whether a new pod template restarts a workload's pods. Every command asks here."""

from typing import NamedTuple

from krm_reloader.kinds.rows import Condition
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import Route, value_at


class Hold(NamedTuple):
    """A pause, a partition or the like, which keeps a new template from all or some of the pods."""

    message: str
    holds_all: bool


def conditions_met(
    resource: Resource, conditions: tuple[Condition, ...]
) -> list[tuple[Condition, Route]]:
    """Return the row's conditions that an object meets, each with its field."""
    if not conditions:
        return []
    with resource.checked():
        routes = [condition.met_at(resource.data) for condition in conditions]
    return [(c, route) for c, route in zip(conditions, routes, strict=True) if route]


def find_holds(
    workload: Workload, stored: Data, lasting: list[tuple[Condition, Route]]
) -> list[Hold]:
    """Return what keeps a new template from the workload's pods.

    `stored` is the object as the API server will hold it. `lasting` are the conditions that only
    a live object meets, as after `kubectl rollout pause`.
    """
    kind, referrer = workload.kind, workload.referrer
    replicas = value_at(stored, ("spec", "replicas")) or "1"
    holds = []
    if not referrer and kind.rollout.keeps_pods:
        holds.append(Hold(kind.rollout.keeps_pods, True))
    elif not referrer and replicas == "0":
        holds.append(Hold("has no replicas, so there is no pod to restart", True))
    subject = f"the {referrer.kind} " if referrer else ""
    met = dict(lasting) | dict(conditions_met(workload.controller, kind.warn_when))
    for condition in kind.warn_when:
        if condition not in met:
            continue
        route = met[condition]
        is_partial = route[-1] == "partition" and not is_at_least(value_at(stored, route), replicas)
        holds.append(Hold(subject + condition.message, not (is_partial or condition.holds_some)))
    return holds


def restarts_pods(holds: list[Hold]) -> bool:
    """Say whether any pod restarts in spite of these holds."""
    return not any(hold.holds_all for hold in holds)


def is_at_least(count: object, total: object) -> bool:
    """Compare two counts of pods, the first of which may be `100%`."""
    try:
        return count == "100%" or int(str(count)) >= int(str(total))
    except ValueError:
        return False
