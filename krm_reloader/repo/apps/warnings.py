"""What a cluster's builds and runs warn about, and what only its apps together show."""

from collections.abc import Iterator

from krm_reloader.repo.apps.cluster_locks import refuse_foreign_locks
from krm_reloader.repo.apps.clusters import Cluster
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
            u.resource.warning(u.code, f"is unseen: {u.reason}")
            for u in cluster.unseen
            if u.code != "app-failed"
        ),
        *_warn_unordered(cluster),
        *_warn_overlaps(cluster),
        *(
            r
            for run in cluster.plugin_runs
            for r in refuse_foreign_locks(cluster.name, run.settings)
        ),
    ]


def _warn_overlaps(cluster: Cluster) -> Iterator[Result]:
    """Two apps with one workload are likely for two clusters that look like one."""
    workloads = {workload.resource.place for workload in cluster.outcome.workloads}
    for first, second, resource in cluster.overlaps:
        if resource.place in workloads:
            message = (
                f"is applied by both {first.name} and {second.name}; if those are for "
                "different clusters, run the commands once for each, with its ENTRY"
            )
            yield resource.warning("apps-overlap", message)


def _warn_unordered(cluster: Cluster) -> Iterator[Result]:
    """Warn where Flux may restart a workload before another app has written its source."""
    for workload in cluster.outcome.workloads:
        user = cluster.origins[workload.resource.place].built.applied_by
        if user.app.depends_on is None or not workload.stamps:
            continue
        hashed = [dependency for dependency in workload.dependencies if dependency.hashes]
        for dependency in hashed:
            providers = {built.name: built.app for built in cluster.list_providing_apps(dependency)}
            if providers and providers.keys().isdisjoint(
                {user.name, *cluster.list_awaited_apps(user)}
            ):
                provider = providers[min(providers)]
                owner = (
                    f"the entry {provider.cluster}"
                    if provider.is_bootstrap
                    else f"the app {provider.name}"
                )
                # A parent that waits for its children cannot be waited for.
                is_parent = provider.name in (app.name for app in user.ancestors)
                cure = "move it to an app in" if is_parent else "add that app to"
                message = (
                    f"uses {dependency.kind} {dependency.name} of {owner}, and may restart "
                    f"before that is applied; {cure} the dependsOn of {user.name}"
                )
                yield workload.resource.warning("depends-on-missing", message)
