"""The explain report as `--format json` prints it."""

from krm_reloader.manifests.fields import Data
from krm_reloader.reports.explanation import Blocker, Report, Row, SourceRow, UnseenRow, WorkloadRow
from krm_reloader.results import field_path
from krm_reloader.stamping.sources.pointers import is_locked


def as_data(report: Report) -> Data:
    """Return the report as plain data. Filters change neither the blockers nor the verdict."""
    whole = report.whole or report
    return {
        "workloads": list(map(_workload, report.workloads)),
        "unseen": list(map(_unseen, report.unseen)),
        "unread": [{"file": gap.file, "code": gap.code} for gap in report.unread],
        "blockers": [_blocker(row, blocker) for row, blocker in whole.blockers],
        **({} if report.is_current is None else {"stampsCurrent": report.is_current}),
        "canRemoveController": whole.verdict.value,
    }


def _identity(row: Row) -> Data:
    identity = {"kind": row.resource.kind, "namespace": row.namespace, "name": row.resource.name}
    return identity | {key: v for key, v in (("app", row.app), ("release", row.release)) if v}


def _blocker(row: Row, blocker: Blocker) -> Data:
    return _identity(row) | {
        "source": blocker.source or None,
        "code": blocker.code,
        "reason": blocker.reason,
        "doubtful": blocker.is_doubtful,
    }


def _workload(row: WorkloadRow) -> Data:
    return _identity(row) | {
        **({} if row.restarts is None else {"restarts": row.restarts}),
        "skipped": row.workload.skipped or None,
        "sources": list(map(_source, row.sources)),
    }


def _unseen(row: UnseenRow) -> Data:
    return _identity(row) | {"code": row.unseen.code, "reason": row.unseen.reason}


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
