"""The explain report as `--format json` prints it."""

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.reports.explanation import Report, SourceRow, UnseenRow, WorkloadRow
from krm_reloader.results import field_path
from krm_reloader.stamping.sources.pointers import is_locked


def as_data(report: Report) -> Data:
    """Return the report as plain data. Its verdict is on the whole input, whatever the filters."""
    return {
        "workloads": list(map(_workload, report.workloads)),
        "unseen": list(map(_unseen, report.unseen)),
        "unread": [{"file": gap.file, "code": gap.code} for gap in report.unread],
        "canRemoveController": (report.whole or report).verdict.value,
    }


def _identity(resource: Resource, namespace: str, app: str) -> Data:
    identity = {"kind": resource.kind, "namespace": namespace, "name": resource.name}
    return identity | {"app": app} if app else identity


def _workload(row: WorkloadRow) -> Data:
    return _identity(row.workload.resource, row.namespace, row.app) | {
        **({"release": row.release} if row.release else {}),
        "skipped": row.workload.skipped or None,
        "sources": list(map(_source, row.sources)),
    }


def _unseen(row: UnseenRow) -> Data:
    unseen = row.unseen
    identity = _identity(unseen.resource, row.namespace, row.app)
    return identity | {"code": unseen.code, "reason": unseen.reason}


def _source(source: SourceRow) -> Data:
    dependency, pointer = source.dependency, source.pointer
    rotation = dependency.rotation
    extras = {
        "reason": (pointer or dependency).reason,
        "code": (pointer or dependency).code,
        "doubtful": pointer and pointer.is_doubtful,
        "locked": is_locked(dependency),
        "rotation": rotation
        and rotation.code
        and {"code": rotation.code, "reason": rotation.reason},
        "parameters": source.parameters,
    }
    return {
        "kind": dependency.kind,
        "name": dependency.name,
        "keys": source.keys,
        "coverage": source.coverage,
        "optional": source.is_optional,
        "hash": dependency.hash,
        "via": list(dict.fromkeys(field_path(found.route) for found in dependency.references)),
        **{key: value for key, value in extras.items() if value},
    }
