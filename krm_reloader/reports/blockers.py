"""Decide, for each object, whether it needs restarts and what keeps stamps from giving them."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from krm_reloader.manifests.resource import Resource
from krm_reloader.pipeline import Outcome
from krm_reloader.regex import regex
from krm_reloader.reports.explanation import OTHER_NAMESPACE, Blocker, Need, SourceRow, WorkloadRow
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.annotation_references import NAMING_ANNOTATIONS, WAVE_OPT_IN
from krm_reloader.stamping.checks.missing import CLUSTER_PROVIDED
from krm_reloader.stamping.checks.unseen import (
    CHART_NOT_RENDERED,
    DEPLOYERS,
    HOMELESS,
    Unseen,
    first_request,
    reload_annotations,
)
from krm_reloader.stamping.decide import DELEGATED, LEFT_ALONE, NOT_STAMPED
from krm_reloader.stamping.dependencies import by_name
from krm_reloader.stamping.provenance import has_own_checksum
from krm_reloader.stamping.scope import Scope
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import value_at
from krm_reloader.yamltext.secret_text import reveal

_WAVE_LISTS = [key for key, row in NAMING_ANNOTATIONS.items() if row.switch == WAVE_OPT_IN]
# A source that is excluded with one of these codes reaches the pods without a stamp.
_SELF_UPDATING = ("name-hashed", "reloader-sidecar", "watched-config")
# An app that targets one of these namespaces usually declares more apps, for any namespace.
_APP_NAMESPACES = ("argocd", "flux-system", "openshift-gitops")
# A value that is only a token or a number, a UUID, a version, or PEM blocks.
_GENERATED = regex(
    rb"[A-Za-z0-9+/]*=*|[-0-9a-f]{36}|v?\d+\.\d+\.\d+[-+.\w]*|-----BEGIN [-A-Za-z0-9+/=\s]*-----"
)


class BlockerSearch:
    """Finds the blockers among the objects of one run."""

    def __init__(self, outcome: Outcome, settings: Settings) -> None:
        self._outcome = outcome
        self._settings = settings
        self._scope = Scope(outcome.resources, settings, [])

    def judge_workload(
        self, workload: Workload, sources: list[SourceRow], is_unseen: bool
    ) -> tuple[Need, list[Blocker]]:
        """Return what a workload needs, and its blockers."""
        resource = workload.resource
        release = self._outcome.catalog.provenance.find(resource).release
        objects = [found for found in (resource, workload.referrer, release) if found]
        if self._scope.find_exclusion(objects, self.find_pod_namespace(resource)):
            return Need.OUT_OF_SCOPE, []
        is_cron_job = workload.kind.rollout.is_batch and not workload.kind.immutable
        if is_cron_job or workload.skip_code == DELEGATED:
            return Need.NOTHING, []
        asks = any(first_request(reload_annotations(found, self._settings)) for found in objects)
        blockers = [
            *self._check_workload(workload, asks, is_unseen),
            *self._check_unhashed_keys(workload, sources),
            *(
                blocker._replace(source=source.label)
                for source in sources
                for blocker in self._check_source(source, bool(release) or is_unseen)
            ),
        ]
        if blockers or any(map(_is_tracked, sources)):
            return Need.RESTARTS, list(dict.fromkeys(blockers))
        return Need.NOT_TRACKED if sources or workload.skipped else Need.NOTHING, []

    def judge_unseen(self, unseen: Unseen, row: WorkloadRow | None) -> tuple[Need, list[Blocker]]:
        """Return what an unseen object needs, and its blockers. `row` is its row as a workload."""
        resource, settings = unseen.resource, self._settings
        blocker = Blocker(unseen.code, unseen.reason, is_doubtful=True)
        if unseen.code == HOMELESS and row:
            return row.need, [blocker] if row.need is Need.RESTARTS else []
        namespace = self.find_pod_namespace(resource)
        is_outside = namespace and self._scope.find_exclusion([resource], namespace)
        # A chart can name any namespace for a workload, and an app can contain a chart.
        may_escape = (resource.group, resource.kind) in DEPLOYERS
        # The name of a Kustomization or an Application says nothing of its workloads' names.
        is_ignored = resource.kind == "HelmRelease" and self._scope.find_ignored([resource])
        if is_ignored or (is_outside and not may_escape):
            return Need.OUT_OF_SCOPE, []
        if self._is_reviewed(resource):
            return Need.OUT_OF_SCOPE if is_outside else Need.REVIEWED, []
        if is_outside:
            return Need.RESTARTS, [blocker._replace(variant=OTHER_NAMESPACE)]
        if not unseen.has_pods:
            return Need.NOTHING, []
        is_restarted = settings.auto_reload_all or bool(unseen.request)
        # A chart or an app may add a Reloader annotation to the workloads that it deploys.
        if not is_restarted and (resource.group, resource.kind) not in DEPLOYERS:
            return Need.NOT_TRACKED, []
        if unseen.code == CHART_NOT_RENDERED and settings.edition >= 3:
            blocker = blocker._replace(variant="edition-3")
        absent = _list_absent_sources(unseen, row.workload) if row and is_restarted else []
        return Need.RESTARTS, [blocker, *absent]

    def find_pod_namespace(self, resource: Resource) -> str:
        """Return the namespace that an object targets for its pods, or "" if it has none."""
        own = self._settings.namespace_of(resource)
        if (resource.group, resource.kind) not in DEPLOYERS:
            return own
        spec = resource.data.get("spec")
        target = value_at(spec, ("targetNamespace",)) or value_at(
            spec, ("destination", "namespace")
        )
        target = target if isinstance(target, str) else ""
        if resource.kind == "HelmRelease":
            return target or own
        has_apps = target in _APP_NAMESPACES or (resource.kind, target) == ("Application", own)
        return "" if has_apps or "${" in target else target

    def _is_reviewed(self, resource: Resource) -> bool:
        """An object that names no namespace matches as `Kind/name` too, as reports print it."""
        namespaces = (self._settings.namespace_of(resource), resource.namespace)
        parts = (filter(None, (resource.kind, ns, resource.name)) for ns in namespaces)
        names = ["/".join(map(reveal, part)) for part in parts]
        globs = self._settings.repo.get("reviewed", ())
        return any(fnmatchcase(name, glob) for name in names for glob in globs)

    def _check_workload(self, workload: Workload, asks: bool, is_unseen: bool) -> Iterator[Blocker]:
        resource, settings = workload.resource, self._settings
        is_left_out = any(entry.code == "not-opted-in" for entry in workload.dependencies)
        has_list = settings.edition == 1 and any(map(resource.annotations.get, _WAVE_LISTS))
        if workload.skip_code in (NOT_STAMPED, LEFT_ALONE):
            if asks or (settings.auto_reload_all and not workload.kind.opt_in):
                yield Blocker(workload.skip_code, workload.skipped)
        elif resource.annotations.get(WAVE_OPT_IN) == "true" and (is_left_out or has_list):
            reason = "its Wave annotations are read only in edition 2 or later"
            yield Blocker("reload-not-stamped", reason, variant="wave")
        elif asks and workload.skipped:
            yield Blocker(NOT_STAMPED, workload.skipped)
        elif asks and is_unseen and not workload.dependencies:
            yield Blocker("reload-not-stamped", "it has a Reloader annotation, but gets no stamp")

    def _check_unhashed_keys(self, workload: Workload, rows: list[SourceRow]) -> Iterator[Blocker]:
        """Yield a blocker for each source with config in a key that differs on each render."""
        rows = [row for row in rows if row.dependency.code == "source-random"]
        if not rows or self._settings.edition < 3:
            return
        targets = (target for target, _, _ in workload.targets)
        if any(has_own_checksum(target.pod_annotations(workload.resource)) for target in targets):
            return
        for row in rows:
            keys, sources = row.dependency.coverage.keys, row.dependency.sources
            values = (value for source in sources for value in source.content.among(keys).values())
            if not all(_GENERATED.fullmatch(value.strip()) for value in values):
                reason = (
                    "one key's value differs on each render, so that key is not hashed, and a "
                    "config change in that key does not change the stamp"
                )
                yield Blocker("source-random", reason, True, row.label)

    def _check_source(self, source: SourceRow, is_in_release: bool) -> Iterator[Blocker]:
        dependency, pointer, settings = source.dependency, source.pointer, self._settings
        rotation = dependency.rotation
        if by_name(dependency) == CLUSTER_PROVIDED or (rotation and not rotation.can_happen):
            return
        if pointer:
            is_external = any(s.resource.kind == "ExternalSecret" for s in dependency.sources)
            may_follow = is_external and is_in_release and not settings.hmac
            reason = rotation.reason if rotation else pointer.reason
            variant = "not-followed" if rotation else "may-follow" if may_follow else ""
            yield Blocker(pointer.code, reason, pointer.is_doubtful, variant=variant)
        elif dependency.state == "missing":
            variant = "optional" if source.is_optional else ""
            yield Blocker("source-missing", "it is not in the input", bool(variant), "", variant)
        elif dependency.code == "left-to-controller":
            yield Blocker(dependency.code, dependency.reason)
        elif dependency.code == "left-to-chart" and settings.auto_reload_all:
            if not dependency.has_checksum:
                yield Blocker(
                    dependency.code, "the chart creates it, but puts no checksum of it on the pods"
                )
            elif any(found.is_stand_in and found.is_pointer for found in dependency.sources):
                yield Blocker(
                    "source-produced",
                    "the chart's checksum does not change when the Secret is rotated",
                )


def _is_tracked(source: SourceRow) -> bool:
    dependency = source.dependency
    return (
        dependency.state == "tracked"
        or dependency.has_checksum
        or dependency.code in _SELF_UPDATING
    )


def _list_absent_sources(release: Unseen, workload: Workload) -> list[Blocker]:
    """Return the sources that a release's values plainly name, and that the input lacks.

    A field such as `clientSecret` may hold a password, so only `secretRef` and the like count.
    """
    found = set(map(by_name, workload.dependencies))
    labels = (
        f"{reference.kind}/{reference.name}"
        for reference in release.references
        if reference.route[:2] == ("spec", "values")
        and str(reference.route[-1]).endswith(("Ref", "Name"))
        and by_name(reference) not in found
        and "{{" not in reference.name
    )
    reason = "the HelmRelease's values refer to it, but it is not in the input"
    return [Blocker("source-missing", reason, True, label, "values") for label in sorted({*labels})]
