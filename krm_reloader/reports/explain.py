"""Work out which workload depends on what, and what the input does not show."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from krm_reloader.manifests.resource import Resource
from krm_reloader.pipeline import Outcome
from krm_reloader.reports.blockers import BlockerSearch
from krm_reloader.reports.explanation import Report, SourceRow, UnseenRow, WorkloadRow
from krm_reloader.results import Result
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.checks.unseen import HOMELESS, Unseen, all_mappings, find_unseen
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.exclusions import excluded
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.coverage import Coverage
from krm_reloader.stamping.sources.placeholders import HasVariables, Substitution
from krm_reloader.stamping.sources.pointers import Pointer, find_pointer
from krm_reloader.stamping.workloads import Workload


def explain(
    outcome: Outcome,
    settings: Settings,
    *,
    app_of: Callable[[Resource], str] = lambda _resource: "",
    unseen: Sequence[Unseen] = (),
    has_variables: HasVariables = lambda _resource: None,
    unread: Sequence[Result] = (),
) -> Report:
    """Return the report on one run.

    `unseen` adds unseen objects. An entry replaces what this function finds for the same object.
    """
    catalog, search = outcome.catalog, BlockerSearch(outcome, settings)
    found = find_unseen(outcome.resources, outcome.workloads, settings)
    all_unseen = {e.resource: e for e in found if e.resource not in outcome.rendered}
    all_unseen |= {entry.resource: entry for entry in unseen}
    substitution = Substitution(outcome.resources, catalog.sources, has_variables)

    def locate(resource: Resource) -> tuple[str, str, str]:
        return (
            settings.namespace_of(resource),
            search.find_pod_namespace(resource),
            app_of(resource),
        )

    workloads = {}
    for workload in outcome.workloads:
        resource, variables = workload.resource, _pod_variables(workload)
        sources = [
            row
            for dependency in workload.dependencies
            for row in _rows(dependency, find_pointer(dependency, substitution, variables), catalog)
        ]
        is_unseen = resource in all_unseen and all_unseen[resource].code != HOMELESS
        judgement = search.judge_workload(workload, sources, is_unseen)
        workloads[resource] = WorkloadRow(workload, *locate(resource), sources, *judgement)

    def make_row(entry: Unseen) -> UnseenRow:
        judgement = search.judge_unseen(entry, workloads.get(entry.resource))
        return UnseenRow(entry, *locate(entry.resource), *judgement)

    return Report(
        list(workloads.values()),
        list(map(make_row, all_unseen.values())),
        [make_row(entry) for entry in found if entry.resource in outcome.rendered],
        list(unread),
        {(source.kind, source.name) for source in catalog.sources},
        reloads_all=settings.auto_reload_all,
    )


def joined(reports: Iterable[Report]) -> Report:
    """Return one report on several runs, such as one for each cluster."""
    whole = Report([], [], [], [], set())
    for report in reports:
        whole.workloads.extend(report.workloads)
        whole.unseen.extend(report.unseen)
        whole.rendered.extend(report.rendered)
        whole.unread.extend(report.unread)
        whole.sources.update(report.sources)
        whole = whole._replace(reloads_all=whole.reloads_all or report.reloads_all)
    return whole


def _rows(dependency: Dependency, pointer: Pointer | None, catalog: Catalog) -> Iterator[SourceRow]:
    """Yield a dependency's row, and a second one for any keys that are left out as random."""
    coverage, views = dependency.coverage, catalog.hasher.parameters
    parameters = {
        key: sorted(views[source.resource, key].values)
        for key in sorted(coverage.by_parameter)
        for source in dependency.sources
        if (source.resource, key) in views
    }
    random = {
        key
        for source in dependency.sources
        for key in catalog.hasher.random_among(source, coverage)
    }
    if not random or dependency.state != "tracked":
        yield SourceRow(dependency, pointer, parameters)
        return
    stable = Coverage((coverage.keys or dependency.sources.keys) - random, coverage.by_parameter)
    yield SourceRow(dependency._replace(coverage=stable), pointer, parameters)
    left_out = excluded(dependency, frozenset(random), "source-random")
    reason = (
        "these keys can change with no config edit, because their values are random or contain a "
        "Helm chart version or release revision"
    )
    yield SourceRow(left_out._replace(hashes=frozenset(), reason=reason), None, {})


def _pod_variables(workload: Workload) -> frozenset[str]:
    """Return the names that may be env vars of a workload's pods, to expand in its config."""
    if not workload.dependencies:
        return frozenset()
    names = {
        str(mapping.get("name"))
        for route, mapping in all_mappings(workload.resource.data)
        if route[-2:-1] == ("env",)
    }
    for dependency in workload.dependencies:
        is_env_from = any("envFrom" in reference.route for reference in dependency.references)
        if is_env_from and dependency.state == "tracked":
            names |= dependency.sources.keys
    return frozenset(names)
