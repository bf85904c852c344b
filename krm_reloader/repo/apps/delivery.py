"""Find the stamps that a controller will not apply, or may apply before the config."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from krm_reloader.kinds.paths import Path
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.checkout.urls import is_same_repository
from krm_reloader.reports.patches import has_repeated_items
from krm_reloader.reports.verdict import Verdict
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.yamltext.nodes import Route, value_at

# Only the Git host knows which branch HEAD is. It is taken for either of these.
_DEFAULT_BRANCHES = {"HEAD", "main", "master"}
_POD_ANNOTATIONS = ("spec", "template", "metadata", "annotations")
_IGNORED = {
    "kept": (
        Verdict.NO,
        "ignores the field that contains the stamp, so a new stamp is never applied",
    ),
    "no-sync": (
        Verdict.UNKNOWN,
        "ignores the field that contains the stamp, so a new stamp alone does not trigger a sync",
    ),
    "unknown": (
        Verdict.UNKNOWN,
        "may ignore the field that contains the stamp, in which case a new stamp is not applied",
    ),
}


class DeliveryFault(NamedTuple):
    """Why a workload's new stamp may not restart it with its new config.

    `verdict` is the best that the answer of `explain` can be for the workload.
    """

    workload: Resource
    code: str
    message: str
    verdict: Verdict = Verdict.YES


def find_delivery_faults(cluster: Cluster) -> Iterator[DeliveryFault]:
    """Yield the faults of each stamped workload."""
    for workload in (w for outcome in cluster.outcomes for w in outcome.workloads if w.stamps):
        built, values = (
            cluster.origins[workload.resource.place].built,
            {s.value for s in workload.stamps},
        )
        user, holder, routes = (
            built.applied_by,
            workload.resource,
            _find_routes(workload.data, values),
        )
        if built.app.is_release:
            holder, routes = built.app.declaration, iter([("spec", "postRenderers")])
        if fault := _check_applied(cluster.apply_rules(user).for_object(holder), holder, routes):
            yield DeliveryFault(workload.resource, "stamp-ignored", *fault)
        if message := _check_patch(built, workload.resource):
            yield DeliveryFault(workload.resource, "stamp-may-fail", message)
        inputs = (i for d in workload.dependencies if d.hashes for i in _list_inputs(cluster, d))
        for what, home, providers in inputs:
            if providers and all(provider.key != user.key for provider in providers):
                for code, problem, verdict in check_order(home, user, providers):
                    message = f"uses {what} from {_describe(providers)}{problem}"
                    yield DeliveryFault(workload.resource, code, message, verdict)


def _check_patch(built: BuiltApp, workload: Resource) -> str:
    """Say why a release's patch may fail: it tests that the pod template has no annotations."""
    chart = built.build.release
    if not (chart and chart.may_differ and has_repeated_items(workload.data)):
        return ""
    rendered = (r for r in chart.objects if (r.kind, r.name) == (workload.kind, workload.name))
    if any(value_at(r.data, _POD_ANNOTATIONS) is not None for r in rendered):
        return ""
    return (
        "is stamped with a patch that works only while the chart renders no pod annotations. If "
        "the chart starts to render any, every Helm upgrade fails. That can happen because "
        f"{chart.may_differ}; add any pod annotation in the HelmRelease's values, and run repo "
        "stamp again"
    )


def _list_inputs(
    cluster: Cluster, dependency: Dependency
) -> Iterator[tuple[str, Cluster, list[BuiltApp]]]:
    """Yield what decides a source's content, each with its cluster and the apps that provide it.

    That is the source itself, and for a chart's source the `valuesFrom` objects of its release.
    """
    name = f"{dependency.kind} {dependency.name}"
    yield name, cluster, cluster.list_providing_apps(dependency)
    for origin in filter(None, (cluster.origins.get(s.resource.place) for s in dependency.sources)):
        chart, home = origin.built.build.release, cluster.all_clusters.get(origin.built.app.cluster)
        for values in chart.value_sources if chart else ():
            if home and (provider := home.origins.get(values.place)):
                what = f"{name}, whose chart reads values from {values.kind} {values.name}"
                yield what, home, [provider.built.applied_by]


def _check_applied(
    rules: ApplyRules, holder: Resource, routes: Iterator[Route]
) -> tuple[str, Verdict] | None:
    """Say why the stamps at `routes` of the object `holder` are not applied, if they are not."""
    if rules.never_updates:
        cure = "remove that setting, or restart the workload in another way"
        return (
            f"{rules.never_updates}, so {rules.tool} never applies a new stamp; {cure}",
            Verdict.NO,
        )
    ignored = rules.ignored_fields(holder)
    covering = ignored and [f for route in routes for f in ignored if _covers(f.path, route)]
    if not covering:
        return None
    field = min(covering, key=lambda field: list(_IGNORED).index(field.effect))
    verdict, problem = _IGNORED[field.effect]
    return (
        f"{field.setting} {problem}; change the rule to ignore only the fields that other "
        "controllers manage"
    ), verdict


def _find_routes(node: Any, values: set[str], at: Route = ()) -> Iterator[Route]:
    """Yield the route of each string that holds one of the values."""
    if isinstance(node, dict | list):
        for step, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _find_routes(child, values, (*at, step))
    elif isinstance(node, str) and any(value in node for value in values):
        yield at


def _covers(path: Path, route: Route) -> bool:
    steps = zip(path, route, strict=False)
    return len(path) <= len(route) and all(own in (None, str(step)) for own, step in steps)


def check_order(
    cluster: Cluster, user: BuiltApp, providers: list[BuiltApp]
) -> Iterator[tuple[str, str, Verdict]]:
    """Compare a workload's app with the other apps that provide one of the workload's sources."""
    provider = min(providers, key=lambda built: built.name)
    ours, theirs = user.build.feed, provider.build.feed
    branches = {ours.branch, theirs.branch}
    is_default = "HEAD" in branches and branches <= _DEFAULT_BRANCHES
    if len(branches - {""}) > 1 and not is_default and is_same_repository(ours.url, theirs.url):
        problem = (
            f", which tracks {theirs.branch}, but the workload's app {user.name} tracks "
            f"{ours.branch}. The pods can restart before the new config is applied; make both "
            "apps track the same branch"
        )
        yield "source-other-branch", problem, Verdict.UNKNOWN
    waits = cluster.apply_rules(provider).waits
    if waits and not cluster.apply_rules(user).waits:
        problem = (
            f", which is not applied until {waits}. A new stamp would restart the pods right away "
            "with the old config, so apply that app first"
        )
        yield "source-app-waits", problem, Verdict.YES
    awaited = cluster.list_awaited_apps(user)
    if user.app.depends_on is not None and awaited.isdisjoint(built.name for built in providers):
        problem = f", and may restart before that app is applied; {_advise(user, provider)}"
        yield "depends-on-missing", problem, Verdict.YES


def _advise(user: BuiltApp, provider: BuiltApp) -> str:
    """Say how a Flux app can be made to wait for the app of a source."""
    app, feed = user.app, user.build.feed
    if provider.name in feed.ready_expressions:
        return (
            "a dependsOn entry with a readyExpr does not wait for the same commit, so remove the "
            "readyExpr"
        )
    if provider.build.feed.flux_source not in ("", feed.flux_source):
        return (
            "dependsOn waits for the same commit only if both apps have the same sourceRef. Move "
            f"the ConfigMap or Secret into {app.name}, or give both apps the same sourceRef and "
            "add a dependsOn"
        )
    # A parent that waits for its children cannot be waited for.
    is_parent = provider.name in (ancestor.name for ancestor in user.ancestors)
    cure = (
        "move the ConfigMap or Secret to an app that is listed in"
        if is_parent
        else "add that app to"
    )
    return f"{cure} the dependsOn of {app.name}"


def _describe(providers: list[BuiltApp]) -> str:
    app = min(providers, key=lambda built: built.name).app
    return f"the root manifests of {app.cluster}" if app.is_bootstrap else f"the app {app.name}"
