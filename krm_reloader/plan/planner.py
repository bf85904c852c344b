"""Plan every object: apply it in memory, check the update, and follow config to the pods."""

from operator import attrgetter

from krm_reloader.manifests.resource import Resource
from krm_reloader.pipeline import Outcome
from krm_reloader.plan.apiserver import apply
from krm_reloader.plan.apiserver.apply import Update, is_source
from krm_reloader.plan.apiserver.conditions import Case
from krm_reloader.plan.apiserver.refusals import find_doubts, find_refusals
from krm_reloader.plan.apiserver.stamps import find_orphaned_variables
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.plan.change import Action, Change, Plan, sort_changes
from krm_reloader.plan.pairing import Pair, pair_objects
from krm_reloader.plan.reasons import Rank, Reason, Why, join_names, name_object
from krm_reloader.plan.restarts.cosmetic import CosmeticFields
from krm_reloader.plan.restarts.field_reasons import describe_object
from krm_reloader.plan.restarts.rollouts import PodEffect, decide_rollout
from krm_reloader.plan.restarts.source_edits import SourceComparer
from krm_reloader.plan.restarts.source_notes import SourceNotes
from krm_reloader.plan.restarts.unseen_pods import UnseenPods
from krm_reloader.plan.sides import Side, find_workloads, is_applied, run_new, run_old
from krm_reloader.plan.unapplied import explain_kept, undo_ignored_edits
from krm_reloader.reports.absent_rules import absent_rules
from krm_reloader.results import Result
from krm_reloader.stamping.workloads import Workload, is_recreated
from krm_reloader.yamltext.scalars import TRUE_WORDS


def plan(old: Side, new: Side, *, server_side: bool = False) -> Plan:
    """Return what applying NEW over OLD does. `server_side` is for objects that are in no app."""
    after, before = run_new(new), run_old(old)
    results = absent_rules(new.resources, new.settings)
    results += [r for r in (*after.results, *before.results) if r.severity != "info"]
    olds, news = (list(filter(is_applied, outcome.resources)) for outcome in (before, after))
    pairs = pair_objects(olds, news, new.settings.namespace, results)
    planner = _Planner(old, new, before, after, server_side)
    planner.find_synced_apps(pairs)
    # Plan sources first, because a workload's reasons depend on what happens to its sources.
    for pair in sorted(pairs, key=lambda pair: not is_source(pair.resource)):
        planner.add(pair)
    planner.annotate_sources({pair.resource for pair in pairs if pair.old and pair.new})
    if new.settings.config_files:
        planner.refuse_parameters()
    results += planner.source_notes.warnings
    results += _warn_of_unknown_applies([update for update, _ in planner.exported])
    changes = sort_changes(change for change in planner.changes.values() if not change.is_empty)
    notes = planner.list_orphaned_variables()
    in_apps = (r for r in planner.unseen.list_objects() if new.is_counted(r))
    unseen = [f"{resource.kind} {resource.name}" for resource in in_apps]
    return Plan(changes, new.settings.judged(results), notes, unseen_objects=unseen)


class _Planner:
    """Plans one pair of objects at a time, and then what the changes mean for each other."""

    def __init__(
        self, old: Side, new: Side, before: Outcome, after: Outcome, server_side: bool
    ) -> None:
        self.changes: dict[Resource, Change] = {}
        self.exported: list[tuple[Update, bool]] = []  # Live objects, and whether each runs pods
        self._old, self._new = old, new
        self._before, self._after = before, after
        self._default_rules = ApplyRules(server_side=server_side)
        self._synced_apps: set[str] = set()
        self._old_workloads, self._new_workloads = find_workloads(before), find_workloads(after)
        self._comparer = SourceComparer(before.catalog, after.catalog, new.settings.ignore_changes)
        self.unseen = UnseenPods(new, after, self._new_workloads)
        self.source_notes = SourceNotes(new, self.unseen)
        self._edited: set[Resource] = set()  # More than their metadata and ignored fields differ.
        self._expandable_classes = {
            resource.name: str(resource.data.get("allowVolumeExpansion")) in TRUE_WORDS
            for resource in filter(is_applied, (*before.resources, *after.resources))
            if (resource.group, resource.kind) == ("storage.k8s.io", "StorageClass")
        }

    def find_synced_apps(self, pairs: list[Pair]) -> None:
        """Find the Argo CD apps that differ in more than ignored fields, and so start a sync."""
        for pair in pairs:
            side = self._new if pair.new else self._old
            rules = side.rules_of(pair.resource)
            if not rules or rules.tool != "Argo CD":
                continue
            if pair.old and pair.new:
                new, _ = undo_ignored_edits(pair.old, pair.new, rules, is_synced=False)
                if new.data == pair.old.data or not apply.update(pair.old, new, rules).differences:
                    continue
            self._synced_apps.add(side.app_of(pair.resource))

    def add(self, pair: Pair) -> None:
        resource, side = pair.resource, self._new if pair.new else self._old
        rules = (side.rules_of(resource) or self._default_rules).for_object(resource, pair.old)
        action: Action
        if pair.old and pair.new:
            action, effect = self._plan_update(pair.old, pair.new, rules, pair.is_live)
            is_skipped = bool(rules.never_updates)
        elif pair.new and rules.never_creates:
            reason = Why.NOT_APPLIED(tool=rules.tool, why=rules.never_creates)
            action, effect, is_skipped = "create", PodEffect("no", [reason]), True
        elif pair.new:
            refusals, is_skipped = self._check_creation(pair.new, rules), False
            action, effect = "refused" if refusals else "create", PodEffect("no", refusals)
        else:
            action, effect = "delete", PodEffect("no", explain_kept(resource, rules))
            is_skipped = bool(rules.tool and effect.reasons)
        is_ignored = effect.is_ignored and effect.restarts == "yes"
        reasons = sorted([*effect.reasons, *[Why.IGNORED()] * is_ignored], key=attrgetter("rank"))
        if rules.waits and not is_skipped and (reasons or action != "update"):
            reasons.insert(sum(r.rank < Rank.NOTE for r in reasons), Why.WAITS(until=rules.waits))
        identity = resource.kind, pair.namespace, resource.name
        self.changes[resource] = Change(
            *identity,
            action,
            reasons,
            effect.restarts,
            is_ignored,
            side.app_of(resource),
            is_skipped,
            side.release_of(resource),
        )

    def annotate_sources(self, on_both_sides: set[Resource]) -> None:
        """Add to each changed source the notes on the workloads that use it."""
        doubts = self.source_notes.doubts
        catalogs = [self._after.catalog, self._before.catalog]
        readers_of = self.unseen.find_readers(catalogs, on_both_sides)
        for source, readers in readers_of.items():
            doubts[source].append(Why.READ_BY(readers=(*dict.fromkeys(map(name_object, readers)),)))
        for resource, change in self.changes.items():
            if change.action == "refused" or change.is_empty or change.is_skipped:
                continue
            notes = self.source_notes.notes[resource]
            if resource in doubts and (resource in self._edited or change.action != "update"):
                change, notes = change._replace(restarts="maybe"), [*doubts[resource], *notes]
            self.changes[resource] = change.add_reasons(dict.fromkeys(notes))

    def refuse_parameters(self) -> None:
        """Refuse each ConfigMap in which a parameter changes that `configFiles` calls immutable."""
        from krm_reloader.configfiles.parameter_diff import immutable_changes

        olds, news = self._before.resources, self._after.resources
        for resource, key, parameter in immutable_changes(olds, news, self._new.settings):
            if change := self.changes.get(resource):
                if change.action != "refused":
                    change = change._replace(action="refused", reasons=[], restarts="no")
                reason = Why.IMMUTABLE_PARAMETER(key=key, parameter=parameter)
                self.changes[resource] = change.add_reasons([reason])

    def list_orphaned_variables(self) -> list[str]:
        """Return a note on the env vars that Reloader added to live workloads, if there are any."""
        places = [
            f"{name_object(update.new)} ({join_names(names)})"
            for update, is_workload in self.exported
            if is_workload and (names := find_orphaned_variables(update.after, update.new.data))
        ]
        note = (
            "Applying the manifests will not remove the env vars that a controller or another "
            f"tool added to {join_names(places, 5)}. After you uninstall the Reloader controller, "
            "remove those env vars with kubectl set env, which restarts the pods."
        )
        return [note] if places else []

    def _check_creation(self, new: Resource, rules: ApplyRules) -> list[Reason]:
        return find_refusals(Case(apply.create(new, rules), self._expandable_classes))

    def _plan_update(
        self, old: Resource, new: Resource, rules: ApplyRules, is_live: bool
    ) -> tuple[Action, PodEffect]:
        was, workload = self._old_workloads.get(old), self._new_workloads.get(new)
        earlier = was.dependencies if was else []
        pairs = self._comparer.pair(earlier, workload.dependencies if workload else [])
        stamps_new = not workload or self._is_stamped_in_memory(workload)
        stamps_old = stamps_new and not (is_live or self._old.is_final)
        before = was.stamped if was and stamps_old and not was.present else old
        after = workload.stamped if workload and stamps_new else new
        is_not_upgraded = rules.tool == "Helm" and bool(rules.never_updates)
        cause = rules.find_restart(new) if workload and not workload.kind.rollout.is_batch else None
        if not (is_live or cause) and apply.is_same_manifest(before, after):
            self.source_notes.add(workload, pairs, PodEffect(is_skipped=is_not_upgraded))
            return "update", PodEffect()
        is_synced = self._new.app_of(new) in self._synced_apps
        after, skipped = undo_ignored_edits(before, after, rules, is_synced=is_synced)
        update = apply.update(before, after, rules, is_live=is_live)
        if is_live:
            self.exported.append((update, bool(workload)))
            if is_source(new) and not update.lacks_last_applied:
                self._comparer.keys_of_others[new] = apply.find_keys_of_others(update)
        cosmetic = CosmeticFields(new, self._new.settings.ignore_changes)
        if workload:
            effect = decide_rollout(update, workload, earlier, pairs, cosmetic, cause)
        else:
            effect = PodEffect("no", describe_object(update, cosmetic))
        if rules.never_updates:
            reasons = [reason for reason in effect.reasons if reason.rank < Rank.NOTE]
            note = Why.NOT_APPLIED(Rank.CAUTION, tool=rules.tool, why=rules.never_updates)
            effect = PodEffect("no", [*reasons, note] if reasons else [], is_skipped=True)
            self.source_notes.add(workload, pairs, effect)
            return "update", effect
        case = Case(update, self._expandable_classes)
        if refusals := find_refusals(case):
            with new.checked():
                is_replaced = rules.recreates or is_recreated(new) or not new.metadata.get("name")
            # An object that its tool deletes and creates again only has to be valid in itself.
            if not is_replaced or (refusals := self._check_creation(new, rules)):
                self.source_notes.add(workload, pairs, None)
                return "refused", PodEffect("no", refusals)
            reasons = [reason for reason in effect.reasons if reason.rank < Rank.NOTE]
            effect = PodEffect("yes" if workload else "no", reasons, is_ignored=effect.is_ignored)
            notes = [
                Why.FORCED(Rank.CAUTION, why=rules.recreates)
                if rules.recreates
                else Why.RECREATED()
            ]
        else:
            notes = [*(Why.FIELD_KEPT(field=route) for route in update.kept), *find_doubts(case)]
        effect = self._add_indirect_restarts(new, update, effect, cosmetic)
        self.source_notes.add(workload, pairs, effect._replace(is_skipped=bool(skipped)))
        if effect.restarts == "yes":
            notes = [*self.source_notes.find_risks(new, pairs, self.changes), *notes]
        effect = effect._replace(reasons=[*effect.reasons, *dict.fromkeys(skipped + notes)])
        return "restart" if effect.restarts == "yes" else "update", effect

    def _is_stamped_in_memory(self, workload: Workload) -> bool:
        return self._new.restamps or not (self._new.is_final or workload.present)

    def _add_indirect_restarts(
        self, new: Resource, update: Update, effect: PodEffect, cosmetic: CosmeticFields
    ) -> PodEffect:
        """Add the restarts that Flux, Argo CD or an operator may decide on."""
        substantial = [found for found in update.differences if found.route not in cosmetic]
        if any(difference.route[0] != "metadata" for difference in substantial):
            self._edited.add(new)
        is_decided = effect.is_held or (effect.restarts != "no" and not effect.is_ignored)
        if is_decided or not (note := self.unseen.explain_doubt(new, substantial)):
            return effect
        return PodEffect("yes" if effect.restarts == "yes" else "maybe", [*effect.reasons, note])


def _warn_of_unknown_applies(exported: list[Update]) -> list[Result]:
    unknown = [update.old for update in exported if update.lacks_last_applied]
    more = f" (the same is true of {len(unknown) - 1} more)" if len(unknown) > 1 else ""
    message = (
        f"has no record of its last apply{more}, so the plan cannot detect fields that NEW "
        "removes; export with kubectl get --show-managed-fields, or pass the old manifests as OLD"
    )
    return [resource.warning("last-apply-unknown", message) for resource in unknown[:1]]
