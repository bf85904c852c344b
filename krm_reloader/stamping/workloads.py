"""Find the objects that run pods."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from krm_reloader.kinds.built_in import BUILT_IN, NEVER_STAMPED, REFERABLE
from krm_reloader.kinds.paths import find, parse_path
from krm_reloader.kinds.producers import SECRET_STORES, SOURCE_OBJECTS
from krm_reloader.kinds.rows import Kind, Part, read_row
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.reading import GroupKind
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.sources.resolving import Index, Named, viewpoint
from krm_reloader.stamping.stamps import Stamp
from krm_reloader.stamping.targets import Target, find_targets

BUILT_IN_KINDS = frozenset(
    [*BUILT_IN, *REFERABLE, *SOURCE_OBJECTS, *SECRET_STORES, ("", "Namespace")]
)

_FLUX_FORCE = "kustomize.toolkit.fluxcd.io/force"


class StampedTarget(NamedTuple):
    """A target, with what it depends on and the stamps that it should have."""

    target: Target
    dependencies: list[Dependency]
    stamps: list[Stamp]


class Workload(NamedTuple):
    """An object that runs pods, with its entry in the table of kinds and the stamps it gets.

    `data` is the stamped object, and is `resource.data` itself if nothing changes. `referrer` is
    the Rollout that names it in `workloadRef`. `skipped` says why it gets no stamps, and
    `skip_code` is the code for that. `claimed` says that the run writes its id as the owner.
    """

    resource: Resource
    kind: Kind
    data: Data
    referrer: Resource | None = None
    targets: Sequence[StampedTarget] = ()
    skipped: str = ""
    skip_code: str = ""
    claimed: bool = False
    # The same for each other way in which kubectl or kustomize reads its `<<` keys.
    other_readings: Sequence["Workload"] = ()

    @property
    def controller(self) -> Resource:
        """The object whose spec decides how the pods are replaced."""
        return self.referrer or self.resource

    @property
    def stamped(self) -> Resource:
        """The object with its stamps."""
        return self.resource.with_data(self.data)

    @property
    def dependencies(self) -> list[Dependency]:
        """The dependencies of all its targets."""
        return [dependency for target in self.targets for dependency in target.dependencies]

    @property
    def stamps(self) -> list[Stamp]:
        """The stamps that all its targets should have."""
        return [stamp for target in self.targets for stamp in target.stamps]

    @property
    def present(self) -> list[Stamp]:
        """The stamps that the object came with."""
        return [stamp for stamped in self.targets for stamp in stamped.target.present()]

    def read_stamps(self, version: Resource) -> list[Stamp]:
        """Return the stamps that another version of the object has."""
        with version.checked():
            return [s for target in find_targets(version, self.kind) for s in target.present()]


def kinds_that_matter(settings: Settings) -> frozenset[GroupKind]:
    """Return every group and kind that can affect a stamp."""
    return BUILT_IN_KINDS | own_kinds(settings)


def own_kinds(settings: Settings) -> set[GroupKind]:
    """Return the groups and kinds of the user's rows under `kinds` and `producers`."""
    producers = {(row["group"], row["kind"]) for row in settings.producers}
    return producers | {(row.group, row.kind) for row in settings.kinds}


@cache
def _built_in_kind(group_kind: GroupKind) -> Kind | None:
    """Return the built-in row of a kind that runs pods, whether or not it is ever stamped."""
    row = BUILT_IN.get(group_kind) or NEVER_STAMPED.get(group_kind)
    return read_row(row) if row else None


def never_stamped_kind(resource: Resource) -> Kind | None:
    """Return the row of a Pod or the like, which runs pods and is no workload of a run."""
    group_kind = (resource.group, resource.kind)
    return _built_in_kind(group_kind) if group_kind in NEVER_STAMPED else None


def find_workloads(
    resources: list[Resource], settings: Settings, results: list[Result]
) -> list[Workload]:
    """Return the workloads among `resources`, in their order, with nothing decided yet."""
    own_rows = {(row.group, row.kind): _with_rollout(row) for row in settings.kinds}
    found: dict[Resource, Workload] = {}
    for resource in resources:
        group_kind = (resource.group, resource.kind)
        kind = own_rows.get(group_kind) or (group_kind in BUILT_IN and _built_in_kind(group_kind))
        if kind and kind.edition <= settings.edition and not resource.is_local:
            found[resource] = Workload(resource, kind, resource.data)
    for row in own_rows.values():
        from krm_reloader.stamping.checks.row_checks import check_row

        results += check_row(row, [w.resource for w in found.values() if w.kind is row])
    referrers = [workload for workload in found.values() if workload.kind.workload_ref]
    if not referrers:
        return list(found.values())
    referable = (Named(r.kind, r) for r in resources if (r.group, r.kind) in REFERABLE)
    index = Index(referable, settings.namespace)
    for referrer in referrers:
        with referrer.resource.checked():
            found |= _referred(referrer, index, settings, results)
    return [found[resource] for resource in resources if resource in found]


def _with_rollout(row: Kind) -> Kind:
    """A user's row moves the stamps of a built-in kind, whose controller stays what it is."""
    built_in = _built_in_kind((row.group, row.kind))
    return row._replace(rollout=built_in.rollout) if built_in and not any(row.rollout) else row


def _referred(
    referrer: Workload, index: Index[Named], settings: Settings, results: list[Result]
) -> dict[Resource, Workload]:
    """Return the objects that a Rollout takes its template from, under the Rollout's row."""
    rollout, referred = referrer.resource, {}
    for at, ref in find(rollout.data, referrer.kind.workload_ref or ()):
        if not isinstance(ref, dict):
            raise fields.wrong_type(at, "a mapping", ref)
        kind, name = fields.text(ref, "kind", at), fields.text(ref, "name", at)
        resources = [named.resource for named in index.find(kind, name, viewpoint(rollout))]
        if not resources and settings.on_missing != "ignore":
            message = (
                f"{kind} {name} is not in the input, so its pod template cannot be stamped; add "
                "it to the input"
            )
            results.append(rollout.warning("workload-ref-missing", message, at))
        for resource in resources:
            template = parse_path(REFERABLE[resource.group, resource.kind])
            parts = (Part((), "podTemplates", (template,), ()),)
            row = referrer.kind._replace(parts=parts, workload_ref=None)
            referred[resource] = Workload(resource, row, resource.data, rollout)
    return referred


def is_recreated(job: Resource) -> bool:
    """Say whether the tool that applies an immutable object deletes it and makes it anew."""
    is_argo_hook = job.annotation("argocd.argoproj.io/hook") not in ("", "Skip")
    if is_argo_hook or job.annotation("helm.sh/hook"):
        return True
    options = set(map(str.strip, job.listed("argocd.argoproj.io/sync-options")))
    labels = fields.mapping(job.metadata, "labels", ("metadata",))
    forced = (job.annotation(_FLUX_FORCE), fields.text(labels, _FLUX_FORCE, ("metadata", "labels")))
    return {"Force=true", "Replace=true"} <= options or "enabled" in map(str.lower, forced)
