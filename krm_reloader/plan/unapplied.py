"""The deletions and the edits that a controller does not apply, and why."""

from collections.abc import Iterator
from typing import Any

from krm_reloader.kinds.paths import Path
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import FLUX_GROUP, SYNC_OPTIONS, ApplyRules, find_mark
from krm_reloader.plan.reasons import Rank, Reason, Why
from krm_reloader.yamltext.nodes import Route, value_at, with_value

# The annotations that stop each tool from pruning an object.
_KEEP_MARKS = (
    ("Helm", "helm.sh/resource-policy", "keep"),
    ("Argo CD", SYNC_OPTIONS, "Prune=false"),
    ("Flux", f"{FLUX_GROUP}/prune", "disabled"),
    ("Flux", f"{FLUX_GROUP}/reconcile", "disabled"),
    ("Flux", f"{FLUX_GROUP}/ssa", "Ignore"),
)
_IGNORED = {"kept": Why.FIELD_IGNORED, "no-sync": Why.NO_SYNC, "unknown": Why.MAYBE_IGNORED}


def explain_kept(resource: Resource, rules: ApplyRules) -> list[Reason]:
    """Say why an object that leaves the manifests stays in the cluster, if it does."""
    causes = [(tool, find_mark([resource], key, value)) for tool, key, value in _KEEP_MARKS]
    return [
        Why.NOT_PRUNED(tool=tool, why=why)
        for tool, why in [(rules.tool, rules.never_prunes), *causes]
        if why and rules.tool in ("", tool)
    ]


def undo_ignored_edits(
    old: Resource, new: Resource, rules: ApplyRules, *, is_synced: bool
) -> tuple[Resource, list[Reason]]:
    """Return `new` with OLD's value in each field that is not applied, and a note on each field.

    `is_synced` says that another change makes Argo CD sync the object's app.
    """
    data, notes = new.data, []
    for path, setting, effect in rules.ignored_fields(new):
        if effect == "no-sync" and is_synced:
            continue
        for route in list(find_edits(old.data, data, path)):
            notes.append(_IGNORED[effect](Rank.CAUTION, field=route, setting=setting))
            if effect != "unknown":
                data = with_value(data, route, value_at(old.data, route))
    return (new if data is new.data else new.with_data(data)), notes


def find_edits(old: Any, new: Any, path: Path | None = None, at: Route = ()) -> Iterator[Route]:
    """Yield the route of each field at `path` that differs, or with no path of each scalar."""
    if old == new:
        return
    if path == () or (path is None and not isinstance(old or new, dict | list)):
        yield at
        return
    steps: list[str | int] = []
    if isinstance(old, list) and isinstance(new, list):
        steps += range(min(len(old), len(new)))
    elif all(isinstance(side, dict | None) for side in (old, new)):
        steps += {**(new or {}), **(old or {})}
    for step in steps:
        if not path or path[0] in (None, str(step)):
            below = (value_at(side, (step,)) for side in (old, new))
            yield from find_edits(next(below), next(below), path and path[1:], (*at, step))
