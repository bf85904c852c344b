"""`repo explain`: one report on every cluster."""

from collections.abc import Iterator

from krm_reloader.manifests.resource import Place
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.delivery import find_delivery_faults
from krm_reloader.repo.stamps.choose import Choice
from krm_reloader.reports.explain import explain, joined
from krm_reloader.reports.explanation import Report, Verdict
from krm_reloader.stamping.checks.unseen import Unseen
from krm_reloader.stamping.sources.pointers import Pointer


def explain_repository(choice: Choice) -> Report:
    """Return what each workload of each selected app depends on."""
    report = joined(_explain_clusters(choice))
    others = {c.name_app(b) for c in choice.clusters for b in c.apps if not b.is_selected}
    return report._replace(
        workloads=[row for row in report.workloads if row.app not in others],
        unseen=[row for row in report.unseen if row.app not in others],
    )


def _explain_clusters(choice: Choice) -> Iterator[Report]:
    for cluster in choice.clusters:
        report = explain(
            cluster.outcome,
            cluster.settings,
            app_of=cluster.name_app_of,
            unseen=[*cluster.unseen, *choice.uncommitted[cluster], *_list_doubted_apps(cluster)],
            has_variables=cluster.has_variables,
        )
        faults = sorted(find_delivery_faults(cluster), key=lambda f: f.verdict == Verdict.NO)
        undelivered = {
            f.workload.place: Pointer(f.code, f.message, f.verdict == Verdict.UNKNOWN)
            for f in faults
            if f.verdict != Verdict.YES
        }
        yield _add_to_rows(report, cluster, undelivered)
        for _, settings, outcome in cluster.plugin_outcomes:
            report = explain(outcome, settings, app_of=cluster.name_app_of)
            # The cluster's report has the other unseen objects of the plugin's apps.
            workloads = {workload.resource for workload in outcome.workloads}
            yield _add_to_rows(report, cluster, undelivered)._replace(
                unseen=[r for r in report.unseen if r.unseen.resource in workloads]
            )


def _add_to_rows(
    report: Report, cluster: Cluster, undelivered: dict[Place | None, Pointer]
) -> Report:
    rows = [
        row._replace(
            release=cluster.name_release_of(row.workload.resource),
            undelivered=undelivered.get(row.workload.resource.place),
        )
        for row in report.workloads
    ]
    return report._replace(workloads=rows)


def _list_doubted_apps(cluster: Cluster) -> Iterator[Unseen]:
    emitted = {resource.place: resource for resource in cluster.rendered}
    for built in cluster.apps:
        if built.build.variables.doubt:
            declaration = emitted.get(built.app.declaration.place, built.app.declaration)
            yield Unseen(declaration, "variables-unseen", built.build.variables.doubt)
