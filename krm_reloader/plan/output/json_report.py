"""Print a plan as JSON, with every reason."""

import json

from krm_reloader.manifests.fields import Data
from krm_reloader.plan.change import Change, Plan
from krm_reloader.plan.output.sections import list_notes


def format_json(plan: Plan) -> str:
    """Return the report. A field that is empty in most plans is left out when it is empty."""
    unseen = {"apps": len(plan.unseen_apps), "objects": len(plan.unseen_objects)}
    extras = _drop_empty(notes=list_notes(plan), unseen=any(unseen.values()) and unseen)
    report = {"changes": list(map(_to_data, plan.changes)), **extras}
    return json.dumps(report, indent=2) + "\n"


def _to_data(change: Change) -> Data:
    return {
        "kind": change.kind,
        "namespace": change.namespace,
        "name": change.name,
        "action": change.action,
        "reasons": list(map(str, change.reasons)),
        "restarts": change.restarts,
        "cosmetic": change.is_cosmetic,
        **_drop_empty(ignored=change.is_ignored, app=change.app, release=change.release),
        **_drop_empty(caution=change.has_caution, skipped=change.is_skipped, waits=change.waits),
        **(
            {} if change.workloads is None else {"workloads": list(map(_to_data, change.workloads))}
        ),
    }


def _drop_empty(**fields: object) -> Data:
    return {name: value for name, value in fields.items() if value}
