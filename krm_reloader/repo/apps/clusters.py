"""Gather the apps' objects by cluster, and run the pipeline once for each cluster."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from krm_reloader import pipeline
from krm_reloader.kinds.scopes import crd_scopes, is_cluster_scoped
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Place, Resource
from krm_reloader.pipeline import Outcome
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.repo.apps.cluster_locks import select_locks
from krm_reloader.repo.apps.model import AppKey, BuiltApp, PluginRun, name_remote_cluster
from krm_reloader.repo.locations.location import StampLocation
from krm_reloader.results import ObjectRef, ReloaderError
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.checks.unseen import Unseen, find_unseen
from krm_reloader.stamping.dependencies import Dependency, Rotation
from krm_reloader.stamping.provenance import Provenance
from krm_reloader.yamltext.nodes import value_at, with_value


class Origin(NamedTuple):
    """The app that provides an object, and the object as that app builds it."""

    built: BuiltApp
    resource: Resource


class PluginOutcome(NamedTuple):
    """What the Argo CD plugin decides for one of an Application's sources, with its settings."""

    built: BuiltApp
    settings: Settings
    outcome: Outcome


@dataclass(eq=False)
class Cluster:
    """The apps whose ConfigMaps and Secrets resolve among each other.

    Objects are told apart by their place. `is_alone` says that the repository has no other cluster.
    `replaced` gives some objects other content than their build did.
    """

    name: str
    apps: list[BuiltApp]
    settings: Settings
    is_alone: bool
    replaced: Mapping[Place | None, Data] = field(default_factory=dict)
    # What `followRotation` decided, by workload and by the name of the Secret.
    rotations: Mapping[Place | None, Mapping[str, Rotation]] = field(default_factory=dict)
    # All of the repository's clusters, by name.
    all_clusters: Mapping[str, "Cluster"] = field(default_factory=dict, repr=False)

    @cached_property
    def origins(self) -> dict[Place | None, Origin]:
        """The origin of each object."""
        return {r.place: Origin(built, r) for built in self.apps for r in built.build.resources}

    @cached_property
    def resources(self) -> list[Resource]:
        """Every object, in the namespace that it lands in."""
        return [
            r.with_data(self.replaced[place])
            if place in self.replaced
            else self.add_namespace(r, built)
            for place, (built, r) in self.origins.items()
        ]

    @cached_property
    def rendered(self) -> set[Resource]:
        """The objects that declare apps which the walk followed."""
        declared = {resource.place for built in self.apps for resource in built.declarations}
        return {resource for resource in self.resources if resource.place in declared}

    @cached_property
    def overlaps(self) -> list[tuple[BuiltApp, BuiltApp, Resource]]:
        """Each namespaced object that two apps provide, after the first and the second app."""
        providers: dict[ObjectRef, BuiltApp] = {}
        found = []
        for resource in self.resources:
            built = self.origins[resource.place].built
            earlier = providers.get(resource.ref, built)
            if earlier is not built and resource.namespace and resource.kind != "Namespace":
                found.append((earlier, built, resource))
            providers[resource.ref] = built
        return found

    @property
    def unseen(self) -> list[Unseen]:
        """The apps that are unseen, in whole or in part."""
        return [
            Unseen(
                resource,
                "app-failed" if built.errors else built.build.gap.code,
                built.build.gap.reason,
            )
            for resource, built in self._unseen_apps.items()
            if built.build.gap
        ]

    @cached_property
    def unseen_by_kind(self) -> list[Unseen]:
        """The objects that are unseen because of their kind, such as an unrendered HelmRelease."""
        run = self.outcome
        return find_unseen(run.resources, run.workloads, self.settings, run.rendered)

    @property
    def plugin_runs(self) -> list[PluginRun]:
        """The objects and settings of each run of the Argo CD plugin."""
        return [run for built in self.apps for run in built.build.plugin_runs]

    @property
    def locks(self) -> list[Resource]:
        """The cluster's own locks, and those of each run of the Argo CD plugin."""
        settings = [self.settings, *(run.settings for run in self.plugin_runs)]
        return [lock for given in settings for lock in given.locks]

    @cached_property
    def plugin_outcomes(self) -> list[PluginOutcome]:
        """What the Argo CD plugin decides for each app that names the plugin."""
        return [
            PluginOutcome(
                built,
                settings,
                pipeline.run(
                    list(resources),
                    settings,
                    random_keys=built.build.randomness.keys,
                    rendered=set(built.declarations),
                ),
            )
            for built in self.apps
            for resources, settings in built.build.plugin_runs
        ]

    @cached_property
    def as_applied(self) -> list[Resource]:
        """The objects as the controllers apply them, with what the plugin writes."""
        changed: dict[Place | None, Resource] = {}
        created = []
        for built, _, outcome in self.plugin_outcomes:
            changed |= {r.place: self.add_namespace(r, built) for r in outcome.changed()}
            for data, _ in outcome.created:
                resource = Resource(data["apiVersion"], data["kind"], data, None)
                created.append(self.add_namespace(resource, built))
        return [changed.get(resource.place, resource) for resource in self.resources] + created

    @cached_property
    def outcome(self) -> Outcome:
        """What is decided for the workloads that the plugin does not stamp."""
        theirs = {w.resource.place for run in self.plugin_outcomes for w in run.outcome.workloads}
        resources = [r for r in self.as_applied if r.place is None or r.place not in theirs]
        random = {
            resource.place: keys
            for built in self.apps
            for resource, keys in built.build.randomness.keys.items()
        }
        random_keys = {r: random[r.place] for r in resources if r.place in random}
        provenance = {r: known for b in self.apps for r, known in b.build.provenance.items()}
        for place in self.rotations.keys() & self.origins.keys():
            known = provenance.get(workload := self.origins[place].resource, Provenance())
            provenance[workload] = known._replace(rotations=self.rotations[place])
        for resource in resources:
            if remote := self._find_pod_cluster(resource):
                provenance[resource] = Provenance(pod_cluster=remote.as_applied)
        return pipeline.run(
            resources,
            self.settings,
            random_keys=random_keys,
            rendered=self.rendered,
            provenance=provenance,
            with_infos=False,
        )

    @property
    def outcomes(self) -> list[Outcome]:
        """The cluster's own outcome, and then each of the plugin's."""
        return [self.outcome, *(run.outcome for run in self.plugin_outcomes)]

    def keep_only(self, app: str) -> "Cluster":
        """Return the cluster as it would be with no other app."""
        return replace(self, apps=[built for built in self.apps if built.name == app])

    def name_app(self, built: BuiltApp) -> str:
        """Name an app for a report."""
        name = built.applied_by.name
        return name if self.is_alone else f"{name} ({self.name})"

    def name_app_of(self, resource: Resource) -> str:
        """Name the app of an object. The declaration of an unseen app stands for that app."""
        built = self._find_app(resource)
        return self.name_app(built) if built else ""

    def name_release_of(self, resource: Resource) -> str:
        """Name the HelmRelease whose chart renders an object, if there is one."""
        origin = self.origins.get(resource.place)
        return origin.built.app.plain_name if origin and origin.built.app.is_release else ""

    def is_selected(self, resource: Resource) -> bool:
        """Say whether `--apps` matches the app of an object."""
        built = self._find_app(resource)
        return built is None or built.is_selected

    def locate(self, resource: Resource) -> StampLocation:
        """Say where a workload's stamps go."""
        built, original = self.origins[resource.place]
        return built.locate(original)

    def apply_rules(self, built: BuiltApp) -> ApplyRules:
        """Return how an app's controller applies the app's objects."""
        awaited = filter(None, map(self._by_name.get, sorted(self.list_awaited_apps(built))))
        waits = (self._own_rules[other.key].waits for other in (built, built.applied_by, *awaited))
        return self._own_rules[built.key]._replace(waits=next(filter(None, waits), ""))

    def has_variables(self, resource: Resource) -> bool | None:
        """Say whether a `${VAR}` in an object is filled in later, if that is known."""
        origin = self.origins.get(resource.place)
        if origin is None:
            return None
        built, place = origin.built, resource.place
        if built.app.is_release and built.parent:
            # A chart passes on the placeholders in its release's values.
            built, place = built.parent, built.app.declaration.place
        unfilled = built.build.variables.unfilled
        return None if unfilled is None else place in unfilled

    def list_providing_apps(self, dependency: Dependency) -> list[BuiltApp]:
        """Return the apps that provide the objects behind a dependency."""
        places = (source.resource.place for source in dependency.sources)
        return [self.origins[place].built.applied_by for place in places if place in self.origins]

    def list_awaited_apps(self, built: BuiltApp) -> set[str]:
        """Name the apps that Flux applies a commit to before this app. A parent is not awaited."""
        found: set[str] = set()
        pending = [built.applied_by]
        while pending:
            names = set(self._list_direct_waits(pending.pop())) - found
            found |= names
            pending += [self._by_name[name] for name in names if name in self._by_name]
        if found - self._by_name.keys():
            # An app that Git does not declare is taken for the app that applies the roots.
            found |= {app.name for app in built.ancestors if app.is_bootstrap}
        return found

    def waits_for(self, workload: Resource, source: Resource) -> bool:
        """Say whether Flux applies a workload's app only after the app of a source."""
        user, provider = (self.origins.get(resource.place) for resource in (workload, source))
        return bool(
            user
            and provider
            and provider.built.applied_by.name in self.list_awaited_apps(user.built)
        )

    def _find_app(self, resource: Resource) -> BuiltApp | None:
        origin = self.origins.get(resource.place)
        return self._unseen_apps.get(resource) or (origin.built if origin else None)

    def _list_direct_waits(self, built: BuiltApp) -> Iterator[str]:
        feed = built.build.feed
        for name in set(built.app.depends_on or ()) - feed.ready_expressions:
            other = self._by_name.get(name)
            if other is None or other.build.feed.flux_source in ("", feed.flux_source):
                yield name

    @cached_property
    def _own_rules(self) -> dict[AppKey, ApplyRules]:
        """The rules of each app and its parents, without the waits that come from other apps."""
        found = {}
        for built in (one for app in self.apps for one in (app, app.applied_by, *app.previews)):
            rules = ApplyRules()
            # The API server refuses a declaration with a malformed field, so no rule applies.
            with suppress(ReloaderError):
                rules = built.app.controller.read_apply_rules(built.app)
            found[built.key] = rules._replace(waits=rules.waits or built.build.feed.waits)
        return found

    @cached_property
    def _by_name(self) -> dict[str, BuiltApp]:
        return {built.name: built for built in self.apps}

    @cached_property
    def _crd_scopes(self) -> dict[tuple[str, str], bool]:
        return crd_scopes(resource for _, resource in self.origins.values())

    @cached_property
    def _unseen_apps(self) -> dict[Resource, BuiltApp]:
        by_place = {resource.place: resource for resource in self.rendered}
        found = {}
        for built in self.apps:
            if built.build.gap:
                declaration = built.app.declaration
                emitted = by_place.get(declaration.place)
                found[emitted if emitted and emitted not in found else declaration] = built
        return found

    def _find_pod_cluster(self, resource: Resource) -> "Cluster | None":
        """Return the cluster that a HelmRelease's `kubeConfig` names, if an app deploys to it."""
        is_release = (resource.group, resource.kind) == ("helm.toolkit.fluxcd.io", "HelmRelease")
        refs = value_at(resource.data, ("spec", "kubeConfig")) if is_release else None
        if not isinstance(refs, dict):
            return None
        return self.all_clusters.get(name_remote_cluster(self.name, resource.namespace, refs))

    def add_namespace(self, resource: Resource, built: BuiltApp) -> Resource:
        namespace = built.app.namespace
        if resource.namespace or not namespace:
            return resource
        if is_cluster_scoped(resource.group, resource.kind, self._crd_scopes):
            return resource
        return resource.with_data(with_value(resource.data, ("metadata", "namespace"), namespace))


def group_by_cluster(
    apps: Sequence[BuiltApp], settings: Settings, others: Sequence[BuiltApp] = ()
) -> list[Cluster]:
    """Group apps by the cluster that their objects go to. Clusters of `others` may be empty."""
    grouped: dict[str, list[BuiltApp]] = {b.app.target_cluster: [] for b in [*apps, *others]}
    for built in apps:
        grouped[built.app.target_cluster].append(built)
    clusters: dict[str, Cluster] = {}
    for name in sorted(grouped):
        own = select_locks(name, settings)
        clusters[name] = Cluster(name, grouped[name], own, len(grouped) == 1, all_clusters=clusters)
    return list(clusters.values())
