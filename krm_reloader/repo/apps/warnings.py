"""What a cluster's builds and runs warn about, and what only its apps together show."""

from collections.abc import Iterator

from krm_reloader.repo.apps.cluster_locks import refuse_foreign_locks
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.delivery import find_delivery_faults
from krm_reloader.results import Result


def collect_warnings(cluster: Cluster) -> list[Result]:
    """Return what the builds and the runs have to say, without the infos of the runs."""
    return [
        *(result for built in cluster.apps for result in built.build.results),
        *(
            result
            for run in cluster.outcomes
            for result in run.results
            if result.severity != "info"
        ),
        *(
            u.resource.warning(u.code, f"cannot be checked: {u.reason}")
            for u in cluster.unseen
            if u.code != "app-failed"
        ),
        *(f.workload.warning(f.code, f.message) for f in find_delivery_faults(cluster)),
        *_warn_overlaps(cluster),
        *(
            r
            for run in cluster.plugin_runs
            for r in refuse_foreign_locks(cluster.name, run.settings)
        ),
    ]


def _warn_overlaps(cluster: Cluster) -> Iterator[Result]:
    """If two apps apply one workload, they are probably for two clusters that look like one."""
    workloads = {workload.resource.place for workload in cluster.outcome.workloads}
    for first, second, resource in cluster.overlaps:
        if resource.place in workloads:
            message = (
                f"is applied by both {first.name} and {second.name}; if the two apps are for "
                "different clusters, run the command once for each cluster, with that cluster's "
                "folder as the ENTRY"
            )
            yield resource.warning("apps-overlap", message)
