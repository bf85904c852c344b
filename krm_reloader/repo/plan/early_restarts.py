"""Find the changes for which Flux may restart a workload before its source has the new content.

On a new commit Flux builds every app at once, unless `dependsOn` holds one back. So an app can get
its new stamps from Git while the cluster still has its old declaration or its old variables.
"""

from collections.abc import Iterator, Mapping

from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import AppKey, BuiltApp
from krm_reloader.repo.plan.releases import ReleaseChange
from krm_reloader.results import Result
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.yamltext.nodes import value_at

# The fields of a Kustomization that can change what a ConfigMap or a Secret holds.
_CONTENT_FIELDS = ("path", "patches", "components", "postBuild")


def find_early_restarts(before: Cluster, after: Cluster) -> Iterator[Result]:
    """Warn for each app whose sources change along with an object that it does not wait for."""
    olds = {built.key: built for built in before.apps}
    # This is quick to rule out, and deciding the stamps of the base is not.
    kept = (b for b in after.apps if b.key in olds and b.app.depends_on is not None)
    if not any(any(_find_changed_inputs(olds[built.key], built)) for built in kept):
        return
    edited = _find_edited_sources(before, after)
    providers = {b.key: b for _, source in edited for b in after.list_providing_apps(source)}
    for built in providers.values():
        if built.app.depends_on is None or built.key not in olds:
            continue
        for resource in _find_changed_inputs(olds[built.key], built):
            provider = built.ancestors[-1] if built.ancestors else built.app
            if resource.place in after.origins:
                provider = after.origins[resource.place].built.app
            # Until the parent has applied this commit, the app still has its old dependsOn.
            if provider.name in before.list_awaited_apps(olds[built.key]):
                continue
            cure = (
                "use two commits: first run repo stamp --no-restart and commit. After that commit "
                "is deployed, run repo stamp --drop-baseline and commit again"
            )
            if provider.name != built.name and not provider.is_bootstrap:
                depends = f"add {provider.name} to the dependsOn of {built.name}"
                cure = f"{depends} in an earlier commit, or {cure}"
            message = (
                "changes in this commit, but Flux may apply the new stamps of the app "
                f"{built.name} first. The pods would then restart with the old config and keep "
                f"running with it; {cure}"
            )
            yield resource.warning("restart-early", message)


def find_unpackaged_edits(
    before: Cluster, after: Cluster, releases: Mapping[AppKey, ReleaseChange]
) -> Iterator[Result]:
    """Warn where a stamp moves for an edit of a chart that Flux will not package."""
    stale = {key for key, release in releases.items() if release.keeps_old_chart}
    for workload, dependency in _find_edited_sources(before, after) if stale else ():
        origins = (after.origins.get(source.resource.place) for source in dependency.sources)
        if any(origin and origin.built.key in stale for origin in origins):
            message = (
                f"gets a new stamp for {dependency.kind} {dependency.name}, but Flux uses the old "
                "chart until the chart's version changes. The pods may restart with the old "
                "config and keep running with it; raise the version in Chart.yaml in this commit"
            )
            yield workload.warning("restart-early", message)


def _find_changed_inputs(old: BuiltApp, new: BuiltApp) -> Iterator[Resource]:
    """Yield the objects that change, among those that an app's build reads from the cluster."""
    was, now = (built.app.declaration.data for built in (old, new))
    routes = (("spec", field) for field in _CONTENT_FIELDS)
    if any(value_at(was, route) != value_at(now, route) for route in routes):
        yield new.app.declaration
    earlier = [resource.data for resource in old.build.variables.sources]
    yield from (r for r in new.build.variables.sources if r.data not in earlier)


def _find_edited_sources(before: Cluster, after: Cluster) -> Iterator[tuple[Resource, Dependency]]:
    """Yield each workload with each source for which the workload's committed stamp moves."""
    olds = {workload.resource.ref: workload for workload in before.outcome.workloads}
    for workload in after.outcome.workloads:
        old = olds.get(workload.resource.ref)
        if not old or set(workload.present) <= set(old.present):
            continue
        hashes = {(item.kind, item.name): item.hashes for item in old.dependencies}
        for dependency in workload.dependencies:
            earlier = hashes.get((dependency.kind, dependency.name))
            if earlier and dependency.hashes and earlier != dependency.hashes:
                yield workload.resource, dependency
