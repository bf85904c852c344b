"""Say where an edit of a source may not reach its pods: they do not restart, or start too early."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from krm_reloader.kinds.producers import HASH_PREFIX
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apiserver.apply import is_source
from krm_reloader.plan.change import Change
from krm_reloader.plan.reasons import Rank, Reason, Why, name_object
from krm_reloader.plan.restarts.rollouts import PodEffect
from krm_reloader.plan.restarts.source_edits import DependencyPair
from krm_reloader.plan.restarts.unseen_pods import UnseenPods
from krm_reloader.plan.sides import Side
from krm_reloader.results import Result
from krm_reloader.stamping.checks.apply_order import why_applied_later
from krm_reloader.stamping.checks.unseen import all_mappings
from krm_reloader.stamping.sources.mirrors import Mirror
from krm_reloader.stamping.sources.source import Source
from krm_reloader.stamping.stamps import annotation_name
from krm_reloader.stamping.workloads import Workload

# The codes of sources that are excluded because a running pod needs no restart for them.
_NEEDS_NO_RESTART = ("reloader-sidecar", "watched-config", "init-script")


class SourceNotes:
    """Collects notes for each source while the workloads that use the source are planned."""

    def __init__(self, new: Side, unseen: UnseenPods) -> None:
        self.notes = defaultdict[Resource, list[Reason]](list)
        self.doubts = defaultdict[Resource, list[Reason]](list)  # Someone else may restart pods.
        self.warnings: list[Result] = []
        self._new, self._unseen = new, unseen

    def add(
        self, workload: Workload | None, pairs: list[DependencyPair], effect: PodEffect | None
    ) -> None:
        """Note which edits a workload misses. `effect` is None if its update is refused."""
        if not workload:
            return
        user = name_object(workload.resource)
        sees_edits = (effect and effect.restarts == "yes") or workload.kind.rollout.is_batch
        is_left_to_operator = self._unseen.has_operator(workload) and effect and not effect.is_held
        is_applied = (
            effect and effect.restarts == "no" and not (effect.is_held or effect.is_skipped)
        )
        for pair in pairs:
            if pair.old and not pair.new.sources and not pair.new.is_optional:
                for source in pair.old.sources:
                    self.notes[source.resource].append(Why.REQUIRED(workload=user))
            needs_restart = pair.new.code not in _NEEDS_NO_RESTART
            for edit in pair.edits:
                notes = self.notes[edit.source.resource]
                if pair.former_name and edit.parts:
                    notes.append(Why.REPLACES(name=pair.former_name, edits=edit.parts))
                if edit.live_files and not pair.former_name:
                    notes.append(Why.LIVE_FILES(files=edit.live_files))
                if not edit.parts or sees_edits:
                    continue
                why = self._explain_miss(pair, workload, effect)
                if (
                    is_applied
                    and not edit.is_ignored
                    and self._is_left_to_chart(pair, edit.source, workload)
                ):
                    self.warnings.append(_warn_of_missed_restart(workload.resource, edit.source))
                if is_left_to_operator and needs_restart:
                    doubt = Why.ONLY_OPERATOR(workload=user, why=why)
                    self.doubts[edit.source.resource].append(doubt)
                else:
                    rank = Rank.CAUTION if needs_restart and not edit.is_ignored else Rank.NOTE
                    notes.append(Why.MISSED(rank, workload=user, why=why))

    def find_risks(
        self, workload: Resource, pairs: list[DependencyPair], changes: Mapping[Resource, Change]
    ) -> Iterator[Reason]:
        """Say why a workload's restart may be needless, or may come before the new config."""
        for pair in pairs:
            for edit in pair.edits:
                change, source = changes.get(edit.source.resource), name_object(edit.source)
                if change and change.action == "refused":
                    yield Why.SOURCE_REFUSED(source=name_object(change))
                elif change and change.is_skipped:
                    yield Why.SOURCE_SKIPPED(Rank.CAUTION, source=name_object(change))
                elif edit.parts and pair.new.state == "tracked" and not pair.former_name:
                    if edit.is_ciphertext:
                        yield Why.SOURCE(source=source, edits=Why.ONLY_CIPHERTEXT())
                    # A lock, or the hash of a rotation, changes only after its source has changed.
                    is_later = edit.source.is_locked or _follows_rotation(workload, edit.source)
                    if not is_later and (why := self._explain_lag(edit.source, workload)):
                        yield Why.EARLY(source=source, why=why)

    def _is_left_to_chart(self, pair: DependencyPair, source: Source, workload: Workload) -> bool:
        """Say whether only the workload's own chart can restart the workload for a source."""
        if self._new.settings.edition >= 3:
            return pair.new.code == "left-to-chart"
        release = self._new.release_of(source.resource)
        is_own = bool(release) and release == self._new.release_of(workload.resource)
        return is_own and pair.new.code in ("", "not-opted-in")

    def _explain_lag(self, source: Source, workload: Resource) -> Reason | str:
        app = self._new.app_of(source.resource)
        if source.is_stand_in and not is_source(source.resource):
            return Why.PRODUCED_LATER(kind=source.resource.kind)
        if isinstance(source, Mirror):
            return (
                "the content is a copy of another object, and a controller updates the copy only "
                "after the original changes"
            )
        if app == self._new.app_of(workload):
            return why_applied_later(source.resource, workload)
        return "" if self._new.waits_for(workload, source.resource) else Why.APPLIED_LATER(app=app)

    def _explain_miss(
        self, pair: DependencyPair, workload: Workload, effect: PodEffect | None
    ) -> str:
        if not effect or effect.is_held:
            return (
                "the workload does not roll out its new pod template"
                if effect
                else "the API server refuses the workload's update"
            )
        if pair.new.state == "excluded":
            return pair.new.reason
        is_stale = workload.data is not workload.resource.data
        # A release is not upgraded until its new stamp is committed.
        if effect.is_skipped and not (is_stale and self._new.is_final):
            return "Flux or Argo CD does not apply the workload's new stamp"
        if self._new.is_spared(workload.resource):
            return (
                "the baseline file records that the workload already runs with this config, so "
                "its stamp is postponed"
            )
        if is_stale:
            if self._new.lacks_location(workload.resource):
                return "the repository has no file in which to commit the workload's stamps"
            if self._new.is_final:
                fault = (
                    "the workload's stamp is stale"
                    if workload.present
                    else "the workload has no stamp"
                )
                return f"{fault}; run repo stamp"
            if workload.present:
                return "the workload's stamp in NEW is stale; run krm-reloader stamp on NEW again"
        return "the workload's stamp in OLD already matches the new content"


def _warn_of_missed_restart(workload: Resource, source: Source) -> Result:
    message = (
        f"keeps running with the old {source.kind} {source.name}, because the chart updates that "
        f"{source.kind} without restarting the pods; restart the workload yourself, or (in "
        "edition 3) add Reloader's auto annotation to the workload and run repo stamp"
    )
    return workload.warning("restart-missed", message)


def _follows_rotation(workload: Resource, source: Source) -> bool:
    """Say whether Flux copies a hash from the Secret itself to the workload's pods."""
    name = annotation_name(source.kind, source.name)
    return any(str(m.get(name)).startswith(HASH_PREFIX) for _, m in all_mappings(workload.data))
