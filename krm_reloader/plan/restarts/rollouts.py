"""Decide whether a change to a workload restarts pods."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from krm_reloader.plan.apiserver.apply import Update
from krm_reloader.plan.apiserver.differences import Difference
from krm_reloader.plan.apiserver.stamps import split_stamps
from krm_reloader.plan.apply_rules import RestartCause
from krm_reloader.plan.change import Restarts
from krm_reloader.plan.reasons import Rank, Reason, Verb, Why
from krm_reloader.plan.restarts.causes import find_causes
from krm_reloader.plan.restarts.cosmetic import CosmeticFields
from krm_reloader.plan.restarts.field_reasons import describe_field
from krm_reloader.plan.restarts.source_edits import DependencyPair
from krm_reloader.results import Item
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.holds import conditions_met, find_holds, is_at_least, restarts_pods
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import Route, value_at

# The status fields that count a workload's updated pods, and all of its pods.
_POD_COUNTS = ("updatedReplicas", "replicas"), ("updatedNumberScheduled", "currentNumberScheduled")


class PodEffect(NamedTuple):
    """Whether an update restarts pods, and why."""

    restarts: Restarts = "no"
    reasons: Sequence[Reason] = ()
    is_held: bool = False  # The template changes, but no running pod gets the new template.
    is_ignored: bool = False  # Only fields under `ignoreChanges` cause the restart.
    is_skipped: bool = False  # The controller does not apply the change, or leaves out a field.


class _Groups(NamedTuple):
    """A workload's differences: in its stamps, in its pods' other fields, and elsewhere."""

    moves: dict[str, Verb]
    of_stamps: list[Difference]
    of_pods: list[Difference]
    others: list[Difference]


def decide_rollout(
    update: Update,
    workload: Workload,
    old: list[Dependency],
    pairs: list[DependencyPair],
    cosmetic: CosmeticFields,
    cause: RestartCause | None,
) -> PodEffect:
    """Return what an update does to a workload's pods, judged by the fields that reach the pods.

    For a custom kind, a changed template or stamp counts as a restart, whatever its operator does.
    """
    found = _group_differences(update, workload)
    others = [describe_field(item, item.route in cosmetic) for item in found.others]
    held = [] if workload.referrer else conditions_met(update.old, workload.kind.warn_when)
    if not (found.moves or found.of_pods or cause):
        if not _lifts_hold(update, [route for _, route in held]):
            return PodEffect("no", others)
        if _has_outdated_pods(update):
            return PodEffect("yes", [*others, Why.RELEASED()])
        return PodEffect("maybe", [*others, Why.MAYBE_RELEASED()])
    reasons = find_causes(pairs, old, found.moves)
    if found.moves and all(cosmetic.is_ignored(stamp.route) for stamp in found.of_stamps):
        reasons = [replace(reason, rank=Rank.COSMETIC) for reason in reasons]
    renamings = [(pair.former_name, pair.new.name) for pair in pairs if pair.former_name]
    reasons += [
        describe_field(difference, cosmetic.is_ignored(difference.route))
        for difference in found.of_pods
        if (difference.old, difference.new) not in renamings
    ]
    verdict: Restarts = "yes"
    if cause and not found.moves and all(d.route in cause.unsteady for d in found.of_pods):
        reasons, verdict = [cause.reason], "yes" if cause.is_certain else "maybe"
    # A hold that someone put on the live object stays, as after `kubectl rollout pause`.
    lasting = [
        (condition, route)
        for condition, route in held
        if update.is_live and None not in condition.path
        if value_at(update.after, route) == value_at(update.before, route)
    ]
    holds = find_holds(workload, update.after, lasting)
    return PodEffect(
        verdict if restarts_pods(holds) else "no",
        [*reasons, *others, *(Why.HELD(hold=hold.message) for hold in holds)],
        is_held=not restarts_pods(holds),
        is_ignored=all(reason.rank is Rank.COSMETIC for reason in reasons),
    )


def _group_differences(update: Update, workload: Workload) -> _Groups:
    found = _Groups({}, [], [], [])
    targets = [stamped.target.route for stamped in workload.targets]
    for difference in update.differences:
        is_of_pods = _reaches_pods(difference, update, workload)
        if difference.is_same_amount and not (is_of_pods and workload.kind.rollout.compares_text):
            continue
        is_own_metadata = difference.route[0] == "metadata"
        stamps, has_other_changes = ({}, True) if is_own_metadata else split_stamps(difference)
        is_in_target = any(difference.route[: len(route)] == route for route in targets)
        if stamps and (is_of_pods or is_in_target or not has_other_changes):
            found.of_stamps.append(difference)
            for name, verb in stamps.items():
                found.moves[name] = verb if found.moves.get(name, verb) is verb else Verb.MOVED
        if has_other_changes:
            (found.of_pods if is_of_pods else found.others).append(difference)
    return found


def _reaches_pods(difference: Difference, update: Update, workload: Workload) -> bool:
    # An operator decodes a template into Go's structs, where empty and absent are the same.
    if update.is_custom and all(side in (None, [], {}) for side in difference[1:]):
        return False
    paths = workload.kind.pod_paths
    # A whole new list item, such as a group of workers, does not restart the other items' pods.
    is_item = isinstance(difference.route[-1], Item)
    return difference.is_under(paths) or (not is_item and difference.contains(paths))


def _lifts_hold(update: Update, holds: list[Route]) -> bool:
    """Say whether a pause ends, or a partition is lowered."""
    return any(d.route in holds and not is_at_least(d.new, d.old) for d in update.differences)


def _has_outdated_pods(update: Update) -> bool:
    """Say whether a live export shows pods that lack the latest template."""
    status = update.old.data.get("status")
    counts = ([value_at(status, (field,)) or "0" for field in pair] for pair in _POD_COUNTS)
    return update.is_live and not all(is_at_least(updated, total) for updated, total in counts)
