"""`repo explain`: one report on every cluster."""

from collections.abc import Iterator, Sequence

from krm_reloader.manifests.resource import Place
from krm_reloader.render.charts import ChartUnavailable
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.delivery import find_delivery_faults
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.rotation.external_secret import rotates_by_itself
from krm_reloader.repo.stamps.baseline.blockers import list_blocked_sources
from krm_reloader.repo.stamps.choose import Choice
from krm_reloader.repo.stamps.kept import Kept
from krm_reloader.repo.stamps.releases import list_patched_workloads
from krm_reloader.repo.stamps.run import stamp_repository, survey_repository
from krm_reloader.reports.explain import explain, joined
from krm_reloader.reports.explanation import Blocker, Need, Report, UnseenRow, WorkloadRow
from krm_reloader.reports.verdict import Verdict
from krm_reloader.results import ReloaderError
from krm_reloader.stamping.checks.unseen import Unseen


def explain_repository(repository: Repository) -> tuple[Choice, Report]:
    """Return the stamps that a run would choose, and the report on the selected apps."""
    try:
        run = stamp_repository(repository, is_dry_run=True)
        choice, is_current = run.choice, not run.edits
    except ReloaderError:
        # The report is of use even where `repo stamp` would refuse to write.
        choice, is_current = survey_repository(repository), False
    report = joined(part for c in choice.clusters for part in _explain_cluster(choice, c))
    others = {c.name_app(b) for c in choice.clusters for b in c.apps if not b.is_selected}
    refused = repository.charts.refused
    return choice, report._replace(
        workloads=[row for row in report.workloads if row.app not in others],
        unseen=[_add_hosts(row, refused) for row in report.unseen if row.app not in others],
        is_current=is_current,
        unselected=[row for row in report.rows if row.app in others],
    )


def _explain_cluster(choice: Choice, cluster: Cluster) -> Iterator[Report]:
    reports = [
        explain(
            cluster.outcome,
            cluster.settings,
            app_of=cluster.name_app_of,
            unseen=[*cluster.unseen, *choice.uncommitted[cluster], *_list_doubted_apps(cluster)],
            has_variables=cluster.has_variables,
        )
    ]
    for _, settings, outcome in cluster.plugin_outcomes:
        report = explain(
            outcome, settings, app_of=cluster.name_app_of, has_variables=cluster.has_variables
        )
        # The cluster's report has the other unseen objects of the plugin's apps.
        workloads = {workload.resource for workload in outcome.workloads}
        reports.append(
            report._replace(unseen=[r for r in report.unseen if r.resource in workloads])
        )
    blockers: dict[Place | None, list[Blocker]] = {}
    for place, blocker in _find_blockers(choice, cluster):
        blockers.setdefault(place, []).append(blocker)
    restarts = {
        preview.app.declaration.place: [
            f"{r.kind}/{r.name}" for r in list_patched_workloads(preview)
        ]
        for built in cluster.apps
        for preview in built.previews
        if not preview.build.gap
    }
    for report in reports:
        rows = []
        for row in report.workloads:
            place = row.resource.place
            more = blockers.get(place, []) if row.need is Need.RESTARTS else []
            rows.append(
                row._replace(
                    release=cluster.name_release_of(row.resource),
                    restarts=restarts.get(place) if row.workload.stamps else None,
                    blockers=[*_drop_still_secrets(row), *more],
                )
            )
        unseen = [r._replace(release=cluster.name_release_of(r.resource)) for r in report.unseen]
        yield report._replace(workloads=rows, unseen=unseen)


def _find_blockers(choice: Choice, cluster: Cluster) -> Iterator[tuple[Place | None, Blocker]]:
    """Yield the blockers that only the repository shows, each after the place of its workload."""
    for fault in find_delivery_faults(cluster):
        if fault.verdict != Verdict.YES:
            is_doubtful = fault.verdict == Verdict.UNKNOWN
            yield fault.workload.place, Blocker(fault.code, fault.message, is_doubtful)
    for user in choice.deployed:
        if user.cluster.name != cluster.name:
            continue
        place = user.workload.resource.place
        for dependency, reason in list_blocked_sources(user):
            source = f"{dependency.kind}/{dependency.name}"
            yield place, Blocker("baseline-blocks", reason, source=source)
        if user.kept is Kept.SHARED_WITH_UNSEEN:
            reason = (
                "its stamps are not updated, because an app that krm-reloader cannot render may "
                "use the same files"
            )
            yield place, Blocker("stamps-kept", reason, is_doubtful=True)


def _drop_still_secrets(row: WorkloadRow) -> list[Blocker]:
    """Return a row's blockers, without the ExternalSecrets that change only with a commit."""
    still = {
        source.label
        for source in row.sources
        if all(
            found.resource.kind == "ExternalSecret" and not rotates_by_itself(found.resource)
            for found in source.dependency.sources
        )
    }
    return [b for b in row.blockers if b.code != "source-produced" or b.source not in still]


def _add_hosts(row: UnseenRow, refused: Sequence[ChartUnavailable]) -> UnseenRow:
    """Note the hosts to allow, if the run only lacks the right to fetch an unseen object's chart.

    A reason names only the first chart that an app lacks, so the hosts are those of the whole run.
    """
    if not any(error.problem in row.unseen.reason for error in refused):
        return row
    hosts = tuple({error.host for error in refused})
    return row._replace(blockers=[blocker._replace(hosts=hosts) for blocker in row.blockers])


def _list_doubted_apps(cluster: Cluster) -> Iterator[Unseen]:
    emitted = {resource.place: resource for resource in cluster.rendered}
    for built in cluster.apps:
        if built.build.variables.doubt:
            declaration = emitted.get(built.app.declaration.place, built.app.declaration)
            yield Unseen(declaration, "variables-unseen", built.build.variables.doubt)
