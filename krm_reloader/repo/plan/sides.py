"""Describe the two versions of a cluster to the planner."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import ApplyRules, RestartCause
from krm_reloader.plan.reasons import Rank, Why
from krm_reloader.plan.sides import Side
from krm_reloader.plan.unapplied import explain_kept, find_edits
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import AppKey, Build, BuiltApp, Gap, RepoApp
from krm_reloader.repo.plan.releases import ReleaseChange
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.nodes import value_at

_APP_KINDS = ("Application", "HelmRelease", "Kustomization")


def keep_comparable(apps: list[BuiltApp], others: list[BuiltApp]) -> list[BuiltApp]:
    """Leave out what the other side could not build, which would seem created or deleted."""
    ours, theirs = ({built.key: built for built in side} for side in (apps, others))
    unseen = {
        key
        for key, built in theirs.items()
        if built.build.gap and not (built.build.resources and key in ours and ours[key].build.gap)
    }
    # An unreadable file, or a set that cannot be expanded, stands for the apps that it declares.
    stand_ins = [b for b in others if b.build.gap and b.app.declaration.kind not in _APP_KINDS]
    stand_ins = [built for built in stand_ins if built.key not in ours]
    files = {built.app.file for built in stand_ins} - {""}
    readers = {key for key, built in ours.items() if files & {built.app.file, *built.build.inputs}}
    unseen |= readers
    parents = unseen | {built.ancestors[-1].key for built in stand_ins if built.ancestors}
    return [
        _keep_shared_objects(built, theirs[built.key]) if built.key in unseen else built
        for built in apps
        if built.key in theirs or parents.isdisjoint(a.key for a in (built.app, *built.ancestors))
    ]


def _keep_shared_objects(built: BuiltApp, other: BuiltApp) -> BuiltApp:
    shared = {resource.ref for resource in other.build.resources}
    resources = [resource for resource in built.build.resources if resource.ref in shared]
    if resources or not built.build.resources:
        return built._replace(build=built.build._replace(resources=resources))
    gap = Gap(
        "it can be rendered at only one of the two revisions that the plan compares",
        built.build.inputs,
    )
    return built._replace(build=Build(gap=gap))


def make_sides(
    old: Cluster, new: Cluster, releases: Mapping[AppKey, ReleaseChange]
) -> tuple[Side, Side]:
    """Return the sides of the base and of the work tree."""
    current = {built.key: built for built in new.apps}
    olds = {built.key: built for built in old.apps}

    @cache
    def find_rules(key: AppKey) -> ApplyRules:
        if key in current:
            rules = new.apply_rules(current[key])
            if key in olds and olds[key].build.wrong_charts != current[key].build.wrong_charts:
                rules = rules._replace(find_restart=_doubt_chart_bump)
            return releases[key].adjust_rules(rules) if key in releases else rules
        # The app is deleted. Its objects go only if its parent prunes the app, and that cascades.
        built = olds[key]
        rules = old.apply_rules(built)._replace(waits="")
        rules = rules._replace(never_prunes=rules.never_cascades)
        parent = built.ancestors[-1].key if built.ancestors else None
        if parent in current or parent in olds:
            return _inherit_deletion(rules, built.app, find_rules(parent))
        return rules

    before, after = _make_side(old, find_rules), _make_side(new, find_rules)
    if releases and not old.plugin_outcomes:
        # The cluster's own outcome knows which keys of a chart are random.
        with suppress(ReloaderError):
            before = before._replace(outcome=old.outcome)
    return before, after._replace(outcome=None if new.plugin_outcomes else new.outcome)


def _doubt_chart_bump(workload: Resource) -> RestartCause:
    """A dependency is rendered with the version that is asked for, so its labels prove nothing."""
    maps = [("spec", "template", "metadata", name) for name in ("labels", "annotations")]
    routes = [r for at in maps for r in find_edits(None, value_at(workload.data, at), at=at)]
    return RestartCause(Why.WRONG_CHART(Rank.VALUE), False, routes)


def _inherit_deletion(rules: ApplyRules, app: RepoApp, parent: ApplyRules) -> ApplyRules:
    # An ApplicationSet deletes its Applications itself, so the parent's pruning does not count.
    is_generated = app.declaration.place and "template" in app.declaration.place.route
    if not is_generated and explain_kept(app.declaration, parent):
        return rules._replace(never_prunes=f"the app {app.name} is not pruned by its parent")
    return rules if is_generated else rules._replace(waits=parent.waits)


def _make_side(cluster: Cluster, find_rules: Callable[[AppKey], ApplyRules]) -> Side:
    def find_rules_of(resource: Resource) -> ApplyRules | None:
        origin = cluster.origins.get(resource.place)
        return find_rules(origin.built.key) if origin else None

    previewed = {p.app.declaration.place for built in cluster.apps for p in built.previews}
    return Side(
        cluster.as_applied,
        cluster.settings,
        is_final=True,
        app_of=cluster.name_app_of,
        waits_for=cluster.waits_for,
        rules_of=find_rules_of,
        release_of=cluster.name_release_of,
        is_counted=lambda r: cluster.is_selected(r) and r.place not in previewed,
        lacks_location=lambda workload: bool(cluster.locate(workload).obstacle),
        rendered=cluster.rendered,
        unseen=cluster.unseen,
    )
