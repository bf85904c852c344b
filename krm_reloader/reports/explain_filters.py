"""Narrow the explain report by `--workload` and `--source`."""

from fnmatch import fnmatchcase

from krm_reloader.manifests.resource import Resource
from krm_reloader.reports.explanation import Report, SourceRow, UnseenRow
from krm_reloader.results import ReloaderError, failure, suggestion
from krm_reloader.stamping.dependencies import by_name


def only_workload(report: Report, pattern: str) -> Report:
    """Keep the objects that `name`, `Kind/name` or `Kind/namespace/name` matches."""
    kind, _, name = pattern.rpartition("/")
    kind, _, namespace = kind.partition("/")

    def matches(resource: Resource, lands_in: str) -> bool:
        is_there = fnmatchcase(lands_in, namespace or "*")
        return is_there and _fits(kind, name, resource.kind, resource.name)

    workloads = [row for row in report.workloads if matches(row.workload.resource, row.namespace)]
    unseen = [row for row in report.unseen if matches(row.unseen.resource, row.namespace)]
    if not workloads and not unseen:
        resources = [row.workload.resource for row in report.workloads]
        resources += [row.unseen.resource for row in report.unseen]
        raise _no_match("--workload", pattern, [f"{r.kind}/{r.name}" for r in resources])
    return report._replace(workloads=workloads, unseen=unseen, whole=report.whole or report)


def only_source(report: Report, pattern: str) -> Report:
    """Keep what uses the sources that `name`, `Kind/name` or `Kind/name/key` matches."""
    kind, _, rest = pattern.partition("/") if "/" in pattern else ("", "", pattern)
    name, _, key = rest.partition("/")
    used = {by_name(source.dependency) for row in report.workloads for source in row.sources}
    known = report.sources | used
    matched = {source for source in known if _fits(kind, name, *source)}
    if not matched:
        raise _no_match("--source", pattern, sorted(map("/".join, known)))

    def is_wanted(source: SourceRow) -> bool:
        return by_name(source.dependency) in matched and (not key or _sees_key(source, key))

    def names_one(row: UnseenRow) -> bool:
        return not matched.isdisjoint(map(by_name, row.unseen.references))

    narrowed = (
        row._replace(sources=list(filter(is_wanted, row.sources))) for row in report.workloads
    )
    return report._replace(
        workloads=[row for row in narrowed if row.sources],
        unseen=list(filter(names_one, report.unseen)),
        rendered=list(filter(names_one, report.rendered)),
        whole=report.whole or report,
    )


def _sees_key(source: SourceRow, pattern: str) -> bool:
    if source.keys is None or not all(found.content.keyed for found in source.dependency.sources):
        return True
    return any(fnmatchcase(key, pattern) for key in source.keys)


def _fits(kind_pattern: str, name_pattern: str, kind: str, name: str) -> bool:
    is_kind = fnmatchcase(kind.lower(), kind_pattern.lower() or "*")
    return is_kind and fnmatchcase(name, name_pattern)


def _no_match(flag: str, pattern: str, known: list[str]) -> ReloaderError:
    cure = suggestion(pattern, known) if known else ""
    cure = cure if cure.endswith("?") else f"run explain without {flag} to see the available names"
    return failure("filter-unmatched", f'{flag} "{pattern}" matches nothing in the input; {cure}')
