"""Decide, for each Secret that a workload takes from an ExternalSecret, whether to follow it."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from krm_reloader.kinds.producers import CLUSTER_EXTERNAL_SECRET, EXTERNAL_SECRET
from krm_reloader.manifests.resource import Place, Resource
from krm_reloader.render.values_paths import NoValuesPath, ValuesPath, find_values_paths
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.delivery import check_order
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.rotation import external_secret, release_patch, secret_patch
from krm_reloader.repo.rotation.external_secret import HashInputs
from krm_reloader.repo.rotation.objects import Copy, Patchable
from krm_reloader.repo.rotation.reasons import CannotFollowError, Reason
from krm_reloader.repo.rotation.release_patch import HashEntry
from krm_reloader.repo.rotation.startup import Startup
from krm_reloader.repo.stamps.chart_values.needs import match_overrides
from krm_reloader.results import ObjectRef
from krm_reloader.stamping.decide import LEFT_ALONE
from krm_reloader.stamping.dependencies import Dependency, Rotation
from krm_reloader.stamping.sources.pointers import is_locked
from krm_reloader.stamping.sources.resolving import viewpoint
from krm_reloader.yamltext.nodes import strings_in, value_at

_PRODUCERS = (EXTERNAL_SECRET, CLUSTER_EXTERNAL_SECRET)


class Use(NamedTuple):
    """A workload's use of the Secret that `producer` makes."""

    cluster: Cluster
    workload: Resource
    dependency: Dependency
    producer: Resource

    @property
    def built(self) -> BuiltApp:
        """The workload's app, which may be a HelmRelease."""
        return self.cluster.origins[self.workload.place].built

    @property
    def rendered_ref(self) -> ObjectRef:
        """The workload as its chart names it."""
        return self.cluster.origins[self.workload.place].resource.ref

    @property
    def release(self) -> Place | None:
        """The place of the object that declares the workload's app."""
        return self.built.app.declaration.place


class Decision(NamedTuple):
    """With an `entry`, the rotation is followed and `reason` may say why the restart is wider."""

    use: Use
    entry: HashEntry | None
    reason: Reason | None
    # The workloads that the entry gives the hash to.
    reaches: Sequence[Place | None] = ()
    is_committed: bool = False

    @property
    def rotation(self) -> Rotation:
        """The decision as the reports know it."""
        code, text = (self.reason.code, str(self.reason)) if self.reason else ("", "")
        sources = self.use.dependency.sources
        can_happen = any(external_secret.rotates_by_itself(s.resource) for s in sources)
        return Rotation(self.entry is not None, code, text, can_happen, self.is_committed)


def mark_rotations(cluster: Cluster, decisions: Sequence[Decision]) -> Cluster:
    """Return the cluster in whose outcome a followed Secret has no stamp."""
    rotations: dict[Place | None, dict[str, Rotation]] = {}
    for decision in decisions:
        if (use := decision.use).cluster is cluster:
            rotations.setdefault(use.workload.place, {})[use.dependency.name] = decision.rotation
    return replace(cluster, rotations=rotations) if rotations else cluster


def decide_rotations(
    clusters: Sequence[Cluster], objects: Mapping[Place | None, Patchable]
) -> list[Decision]:
    """Return a decision for each use of an ExternalSecret's Secret."""
    refused: list[Decision] = []
    by_release: dict[Place | None, list[Use]] = {}
    for cluster in clusters:
        checker = _Checker(cluster, objects)
        for use in checker.uses:
            try:
                checker.check(use)
                by_release.setdefault(use.release, []).append(use)
            except CannotFollowError as error:
                refused.append(Decision(use, None, error.reason))
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda uses: list(_route(uses, objects)), by_release.values())
        routed = [decision for decisions in found for decision in decisions]
    wanted = {(decision.use.release, decision.entry) for decision in routed}
    return [*refused, *(_check_copies(decision, objects, wanted) for decision in routed)]


def choose_inputs(secret: Patchable) -> HashInputs:
    """Return what an ExternalSecret's hash covers, or raise `CannotFollowError`.

    Every copy must be safe to patch, whether or not a workload uses that copy.
    """
    inputs = external_secret.combine_hash_inputs(map(_choose_inputs_of_copy, secret.copies))
    secret.check()
    first, *others = secret.copies
    additions = secret_patch.list_additions(first.resource, secret.location.resource, inputs)
    for copy in others:
        if (
            secret_patch.list_additions(copy.resource, secret.location.resource, inputs)
            != additions
        ):
            raise CannotFollowError("shared", copy.built.name)
    return inputs


def _choose_inputs_of_copy(copy: Copy) -> HashInputs:
    cluster, resource = copy
    read = [resource]

    def read_templates(kind: str, name: str) -> Mapping[str, bytes]:
        # A template in another app could be applied after the new digest, and then move no hash.
        for source in cluster.outcome.catalog.find(kind, name, viewpoint(resource)):
            origin = cluster.origins.get(source.resource.place)
            if source.resource.kind == kind and origin and origin.built is copy.built:
                read.append(source.resource)
                return source.content.values
        return {}

    return external_secret.choose_hash_inputs(
        resource, read_templates, lambda: any(map(cluster.has_variables, read))
    )


@dataclass
class _Checker:
    """Checks all that does not need a values path, for the uses in one cluster."""

    cluster: Cluster
    objects: Mapping[Place | None, Patchable]

    @cached_property
    def uses(self) -> list[Use]:
        """A Secret that a lock holds is left to the lock."""
        return [
            Use(self.cluster, workload.resource, dependency, producers[0])
            for workload in self.cluster.outcome.workloads
            for dependency in workload.dependencies
            if dependency.state == "tracked" and dependency.kind == "Secret"
            if not is_locked(dependency) and (producers := _list_producers(dependency))
        ]

    def check(self, use: Use) -> None:
        """Raise `CannotFollowError` with the first reason against following a use."""
        secret, release = self.objects.get(use.producer.place), self.objects.get(use.release)
        if use.producer.kind != "ExternalSecret":
            raise CannotFollowError("cluster-external-secret")
        if not secret:
            raise CannotFollowError("made-by-chart")
        choose_inputs(secret)
        if len(use.dependency.sources) > 1:
            raise CannotFollowError("several-producers")
        if not use.built.app.is_release:
            raise CannotFollowError(
                "not-rendered" if use.workload.kind == "HelmRelease" else "no-release"
            )
        if not release:
            raise CannotFollowError(
                "not-committed", "the HelmRelease is generated by another chart"
            )
        applied = next(c.resource for c in release.copies if c.resource.place is use.release)
        release_patch.check_release(applied, use.producer.namespace)
        if use.workload.namespace != use.producer.namespace:
            raise CannotFollowError("other-namespace", applied.namespace)
        release.check()
        if use.dependency.is_optional and external_secret.may_write_nothing(use.producer):
            raise CannotFollowError("may-be-absent")
        if self._has_other_delimiters:
            raise CannotFollowError("other-delimiters")
        if pusher := self._pushers.get((use.producer.namespace, use.dependency.name)):
            raise CannotFollowError("pushed", pusher)
        if self._startup.waits_for(use.producer, applied):
            raise CannotFollowError("waits-for-release")
        Copy(self.cluster, use.producer).check_applied(external_secret.TEMPLATE)
        Copy(self.cluster, applied).check_applied(release_patch.VALUES_FROM)
        if not secret.committed:
            self._check_first_patch(use, secret)

    def _check_first_patch(self, use: Use, secret: Patchable) -> None:
        """A release fails while the Secret lacks the key, so the key must not be held back."""
        if secret.is_kept:
            raise CannotFollowError("left-for-later")
        provider = Copy(self.cluster, use.producer).built
        codes = {code for code, _, _ in check_order(self.cluster, use.built.applied_by, [provider])}
        if codes & {"source-app-waits", "source-other-branch"}:
            raise CannotFollowError("app-waits", provider.name)

    @cached_property
    def _startup(self) -> Startup:
        resources = self.cluster.outcome.resources
        by_place = {resource.place: resource for resource in resources}
        owners = {
            by_place[place]: by_place.get(built.app.declaration.place)
            for place, (built, _) in self.cluster.origins.items()
            if place in by_place
        }
        uses: dict[Resource, list[Resource]] = {}
        for use in self.uses:
            if release := by_place.get(use.release):
                uses.setdefault(release, []).append(use.producer)
        return Startup(owners, uses)

    @cached_property
    def _has_other_delimiters(self) -> bool:
        texts = (text for operator in self._startup.operators for text in strings_in(operator.data))
        return any("template-left-delimiter" in text for text in texts)

    @cached_property
    def _pushers(self) -> dict[tuple[str, str], str]:
        """By namespace and Secret, the PushSecrets that send every key, and not only named keys."""
        found = {}
        for resource in self.cluster.resources:
            if resource.kind == "PushSecret":
                spec = resource.data.get("spec")
                listed = value_at(spec, ("data",))
                items = listed if isinstance(listed, list) else [None]
                if value_at(spec, ("dataTo",)) or not all(
                    value_at(item, ("match", "secretKey")) for item in items
                ):
                    name = str(value_at(spec, ("selector", "secret", "name")))
                    found[resource.namespace, name] = resource.name
        return found


def _list_producers(dependency: Dependency) -> list[Resource]:
    resources = (source.resource for source in dependency.sources)
    return [resource for resource in resources if (resource.group, resource.kind) in _PRODUCERS]


def _route(uses: list[Use], objects: Mapping[Place | None, Patchable]) -> Iterator[Decision]:
    """Find the values path for each use in one release. A committed path stays while it works."""
    cluster, chart = uses[0].cluster, uses[0].built.build.release
    assert chart, "a release that rendered a workload has a chart"
    committed = objects[uses[0].release].committed
    refs = list(dict.fromkeys(use.rendered_ref for use in uses))
    paths = find_values_paths(
        chart.release,
        refs,
        cluster.settings,
        preferred=[entry.route for entry in committed.entries] if committed else (),
        overrides=dict(match_overrides(refs, cluster.settings)),
    )
    places = {resource.ref: resource.place for resource in uses[0].built.build.resources}
    alone = {w.resource.place for w in cluster.outcome.workloads if w.skip_code == LEFT_ALONE}
    left_alone = {ref for ref, place in places.items() if place in alone}
    for use in uses:
        try:
            path = _check_path(paths[use.rendered_ref], left_alone)
            entry = release_patch.make_entry(use.dependency.name, path.route, chart.release.values)
        except CannotFollowError as error:
            yield Decision(use, None, error.reason)
            continue
        users = {u.rendered_ref for u in uses if u.dependency.name == use.dependency.name}
        others = [ref for ref in path.reaches if ref not in users]
        inputs = choose_inputs(objects[use.producer.place])
        yield Decision(
            use,
            entry,
            _explain_width(use, inputs, others),
            [places[r] for r in path.reaches if r in places],
        )


def _check_path(path: ValuesPath | NoValuesPath, left_alone: set[ObjectRef]) -> ValuesPath:
    if isinstance(path, NoValuesPath):
        raise CannotFollowError("no-values-path", str(path))
    if path.is_text:
        raise CannotFollowError(
            "no-values-path",
            (
                "the chart expects pod annotations as a single string, but valuesFrom can add the "
                "Secret's hash only to a map"
            ),
        )
    if reached := [ref for ref in path.reaches if ref in left_alone]:
        detail = (
            f"one chart value sets the pod annotations of both this workload and {reached[0]}, "
            "which your settings exclude"
        )
        raise CannotFollowError("no-values-path", detail)
    return path


def _explain_width(use: Use, inputs: HashInputs, others: list[ObjectRef]) -> Reason | None:
    if others:
        return Reason("shared-path", ", ".join(map(str, others)))
    if inputs.is_wider:
        return Reason("fields-unknown")
    used, keys = use.dependency.coverage.keys, external_secret.list_secret_keys(use.producer)
    is_narrower = used is not None and (keys is None or not keys <= used)
    return Reason("some-keys") if is_narrower else None


def _check_copies(
    decision: Decision,
    objects: Mapping[Place | None, Patchable],
    wanted: set[tuple[Place | None, HashEntry | None]],
) -> Decision:
    """An entry reaches every copy of a release, and would block a copy that lacks the hash."""
    use, entry = decision.use, decision.entry
    release = objects[use.release]
    if release.committed and entry in release.committed.entries:
        decision = decision._replace(is_committed=True)
    if not entry or (release.is_kept and decision.is_committed):
        return decision
    if release.is_kept:
        return Decision(use, None, Reason("left-for-later"))
    for copy in release.copies:
        if (copy.resource.place, entry) not in wanted:
            return Decision(use, None, Reason("shared", copy.cluster.name_app(copy.built)))
    return decision
