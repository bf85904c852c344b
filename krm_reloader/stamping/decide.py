"""Decide the stamps of every workload."""

from krm_reloader.kinds.paths import find
from krm_reloader.manifests.merge_keys import edited_for_all, merge_warnings, other_readings
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.annotation_references import WAVE_OPT_IN
from krm_reloader.stamping.carried import VARIABLES
from krm_reloader.stamping.checks.lint import Location, lint
from krm_reloader.stamping.holds import conditions_met
from krm_reloader.stamping.matching import match_sources
from krm_reloader.stamping.references import keys_in_use
from krm_reloader.stamping.scope import OWNER, Scope
from krm_reloader.stamping.selection import Annotated, Choices, choose, joined, opted_in
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.coverage import Coverage
from krm_reloader.stamping.stamps import Stamp, is_stamp_annotation
from krm_reloader.stamping.targets import TARGET_CLASSES, Target, find_targets
from krm_reloader.stamping.targets.post_renderer import is_selected_by
from krm_reloader.stamping.tracking import Tracker
from krm_reloader.stamping.workloads import StampedTarget, Workload, is_recreated
from krm_reloader.yamltext.nodes import Route, value_at, with_value

# The `skip_code` of a workload that wants stamps and cannot have them. It is a warning's code too.
NOT_STAMPED = "not-stamped"
# That of a Rollout whose stamps go on the object that its `workloadRef` names.
DELEGATED = "workload-ref"
# That of a workload which the settings leave alone, or which has another owner.
LEFT_ALONE = "left-alone"

_OWN_ANNOTATIONS = ("metadata", "annotations")
_NO_TEMPLATE = (
    "it has no pod template to put the stamps in; add a template, which can be an empty {}"
)
_ENCRYPTED = "it is encrypted with SOPS, and adding a stamp would break the SOPS checksum"
_RESTARTS_TWICE = (
    "restarts twice for each config change while Reloader runs: once for its stamp, which has to "
    "be an annotation, and once for the env var that Reloader adds; list the workload in the "
    "setting ignoreWorkloads, or stop Reloader from watching the workload"
)
_NOT_RECREATED = (
    "its pod template is immutable, so the object must be recreated to change a stamp; make it a "
    "Helm or Argo CD hook, or have it recreated with Argo CD's sync options "
    "Force=true,Replace=true or Flux's annotation kustomize.toolkit.fluxcd.io/force: enabled"
)


def decide(
    workloads: list[Workload],
    resources: list[Resource],
    catalog: Catalog,
    settings: Settings,
    results: list[Result],
    *,
    with_infos: bool,
) -> list[Workload]:
    """Return the workloads with their stamps. Messages go to `results`, errors among them."""
    stamper = _Stamper(resources, catalog, settings, results)
    stamper.describes_edits = with_infos
    decided = []
    for workload in workloads:
        with workload.resource.checked():
            decided.append(stamper.decide_for_all_readings(workload))
    results += merge_warnings(resources)
    for source in catalog.sources:
        if source.resource.annotations and not source.resource.is_local:
            stamper.lint(source.resource, _OWN_ANNOTATIONS, "source")
    for row in settings.producers:
        from krm_reloader.stamping.checks.row_checks import check_producer_row

        results += check_producer_row(row, resources)
    results += stamper.tracker.missing.results()
    return decided


def restamped(workload: Workload, resource: Resource, stamps: list[Stamp]) -> Workload:
    """Return another version of a workload's object, with exactly these stamps."""
    data, targets = resource.data, []
    with resource.checked():
        for target in find_targets(resource, workload.kind):
            own = [stamp for stamp in stamps if stamp.route[: len(target.route)] == target.route]
            targets.append(StampedTarget(target, [], own))
            data = target.write(data, own)
    return workload._replace(resource=resource, data=data, targets=targets)


def with_untracked_sources(workload: Workload, catalog: Catalog) -> Workload:
    """Give a skipped workload its sources, all excluded, so that a plan can say what it misses."""
    resource, targets = workload.resource, []
    with resource.checked():
        for target in find_targets(resource, workload.kind, catalog):
            dependencies = [
                dependency._replace(
                    coverage=Coverage(keys_in_use(dependency.references)),
                    state="excluded",
                    code=workload.skip_code,
                    reason=workload.skipped,
                )
                for dependency in match_sources(resource, target, {}, catalog)
            ]
            targets.append(StampedTarget(target, dependencies, []))
    return workload._replace(targets=targets)


class _Stamper:
    """Decides for one workload at a time whether it is stamped, and with what."""

    describes_edits = True

    def __init__(
        self, resources: list[Resource], catalog: Catalog, settings: Settings, results: list[Result]
    ) -> None:
        self.tracker = Tracker(catalog, settings, results)
        self._scope = Scope(resources, settings, results)
        self._catalog = catalog
        self._settings = settings
        self._results = results

    def lint(self, resource: Resource, route: Route, location: Location) -> None:
        values = value_at(resource.data, route)
        if values and isinstance(values, dict):
            annotated = Annotated(resource, route, values)
            self._results += lint(annotated, location, self._settings.annotation_keys)

    def decide_for_all_readings(self, workload: Workload) -> Workload:
        """Decide. If kubectl and kustomize read a `<<` key differently, stamp both readings."""
        decided = self.decide(workload)
        if not workload.resource.has_merges:
            return decided
        others = [
            self.decide(workload._replace(resource=reading, data=reading.data))
            for reading in other_readings(workload.resource)
        ]
        edits = {reading.resource: reading.data for reading in (decided, *others)}
        data = edited_for_all(workload.resource, edits)
        return decided._replace(data=data, other_readings=others)

    def decide(self, workload: Workload) -> Workload:
        resource, kind, keys = workload.resource, workload.kind, self._settings.annotation_keys
        objects = [resource, workload.referrer] if workload.referrer else [resource]
        release = self._catalog.provenance.find(resource).release
        left_alone, claims = self._scope.check([*objects, release] if release else objects)
        if left_alone:
            self._results.append(resource.info(f"skipped: {left_alone}"))
            return workload._replace(skipped=left_alone, skip_code=LEFT_ALONE)
        if resource.is_encrypted:
            return self._refuse(workload, resource, _ENCRYPTED, ("sops",))
        targets = [t.target for t in workload.targets] or find_targets(
            resource, kind, self._catalog
        )
        on_workload = [Annotated(o, _OWN_ANNOTATIONS, o.annotations) for o in objects]
        choices = [target.choices(on_workload, keys) for target in targets]
        if release and is_selected_by(release, resource):
            asked = choose([Annotated(release, _OWN_ANNOTATIONS, release.annotations)], (), keys)
            choices = [joined(asked, [chosen]) for chosen in choices]
        is_for_wave = resource.annotations.get(WAVE_OPT_IN) == "true"
        if is_for_wave and self._catalog.edition.has("wave-opt-in"):
            choices = [opted_in(chosen) for chosen in choices]
        self._lint_workload(resource, targets)
        lists_sources = kind.partial and any(
            choice.listings for choice in choose(on_workload, (), keys).values()
        )
        if not targets:
            return self._without_targets(workload, lists_sources)
        if lists_sources:
            for part in kind.parts:
                for route in TARGET_CLASSES[part.target].absent(resource.data, part):
                    self._refuse(workload, resource, _NO_TEMPLATE, route)
        opts_in = not kind.opt_in or any(c.opts_in for chosen in choices for c in chosen.values())
        if kind.immutable and not is_recreated(resource):
            if opts_in:
                return self._refuse(workload, resource, _NOT_RECREATED, targets[0].route)
        else:
            # A workload that does not opt in is handled too, which removes its earlier stamps.
            by_default = self._settings.auto_reload_all and opts_in
            workload = self._stamped(workload, dict(zip(targets, choices, strict=True)), by_default)
        if not opts_in:
            reason = f"a {resource.kind} is stamped only if it has a Reloader annotation"
            return workload._replace(skipped=reason, skip_code="not-opted-in")
        return (
            self._claimed(workload) if claims and not workload.skipped and not release else workload
        )

    def _lint_workload(self, resource: Resource, targets: list[Target]) -> None:
        self.lint(resource, _OWN_ANNOTATIONS, "workload")
        if resource.kind == "CronJob":
            self.lint(resource, ("spec", "jobTemplate", *_OWN_ANNOTATIONS), "elsewhere")
        for target in targets:
            for annotated in target.pod_annotations(resource):
                self._results += lint(annotated, "pods", self._settings.annotation_keys)

    def _refuse(self, workload: Workload, about: Resource, reason: str, route: Route) -> Workload:
        self._results.append(about.warning("not-stamped", f"is not stamped: {reason}", route))
        return workload._replace(skipped=reason, skip_code=NOT_STAMPED)

    def _without_targets(self, workload: Workload, lists_sources: bool) -> Workload:
        resource, workload_ref = workload.resource, workload.kind.workload_ref
        if workload_ref and find(resource.data, workload_ref):
            reason = "its stamps go on the workload that its workloadRef points to"
            return workload._replace(skipped=reason, skip_code=DELEGATED)
        if lists_sources:
            return self._refuse(workload, resource, _NO_TEMPLATE, ("spec",))
        reason = "it has no pod template with containers"
        return workload._replace(skipped=reason, skip_code="no-template")

    def _stamped(
        self, workload: Workload, targets: dict[Target, Choices], by_default: bool
    ) -> Workload:
        resource, kind, controller = workload.resource, workload.kind, workload.controller
        forced = kind.strategy or self._catalog.provenance.find(resource).strategy
        strategy = forced or self._settings.strategy
        namespace = self._settings.namespace_of(resource)
        stamped, notes, data = [], [], resource.data
        for target, choices in targets.items():
            dependencies = [
                self.tracker.track(
                    resource, target, dependency, choices[dependency.kind], by_default
                )
                for dependency in match_sources(resource, target, choices, self._catalog)
            ]
            clashes: list[Stamp] = []
            stamps = target.wanted(dependencies, strategy, namespace, clashes)
            stamped.append(StampedTarget(target, dependencies, stamps))
            notes += [_clash(workload, stamp) for stamp in clashes]
            before, data = data, target.write(data, stamps)
            if data is not before and self.describes_edits:
                notes.append(resource.info(_describe(target, stamps), target.route))
        has_stamps = any(target.stamps for target in stamped)
        refusals = conditions_met(controller, kind.skip_when)
        holds = conditions_met(controller, kind.warn_when)
        if refusals and (has_stamps or data is not resource.data):
            condition, route = refusals[0]
            reason = f"the {controller.kind} {condition.message}"
            return self._refuse(workload, controller, reason, route)
        self._results += notes
        is_beside_reloader = (self._settings.hash, self._settings.strategy) == (
            "reloader",
            "env-vars",
        )
        names = (stamp.name for target in stamped for stamp in target.stamps)
        if is_beside_reloader and any(is_stamp_annotation(n) and n != VARIABLES for n in names):
            self._results.append(resource.warning("restarts-twice", _RESTARTS_TWICE))
        if has_stamps:
            self._results += [controller.warning("rollout-held", c.message, at) for c, at in holds]
        return workload._replace(data=data, targets=stamped)

    def _claimed(self, workload: Workload) -> Workload:
        resource, route, owner = workload.resource, (*_OWN_ANNOTATIONS, OWNER), self._settings.id
        self._results.append(resource.info(f"set the owner to {owner}", route))
        if workload.kind.annotations_reach_pods:
            message = (
                "its operator copies the annotation krm-reloader.dev/owner to the pods, so adding "
                "that annotation restarts the pods; put the owner annotation on the Namespace "
                "instead"
            )
            self._results.append(resource.warning("claim-restarts", message, route))
        return workload._replace(data=with_value(workload.data, route, owner), claimed=True)


def _clash(workload: Workload, stamp: Stamp) -> Result:
    effect = (
        ", and an annotation may not restart the pods of this kind of workload"
        if workload.kind.strategy
        else ""
    )
    message = (
        f"already defines the env var {stamp.name}, which a stamp needs, so that stamp is written "
        f"as an annotation instead{effect}; rename your env var"
    )
    return workload.resource.warning("stamp-name-taken", message, stamp.route)


def _describe(target: Target, stamps: list[Stamp]) -> str:
    names = {stamp.name for stamp in stamps}
    removed = {stamp.name for stamp in target.present()} - names
    done = {"stamped": names, "removed": removed}
    return "; ".join(f"{verb} {', '.join(sorted(some))}" for verb, some in done.items() if some)
