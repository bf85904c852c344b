"""Explain each stamp or reference that changes in a workload by the source behind it."""

from collections.abc import Mapping

from krm_reloader.plan.reasons import Rank, Reason, Verb, Why, name_object
from krm_reloader.plan.restarts.source_edits import DependencyPair
from krm_reloader.stamping.carried import VARIABLES
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.sources.resolving import stem
from krm_reloader.stamping.stamps import LAST_RELOADED_FROM, stamp_names


def find_causes(
    pairs: list[DependencyPair], old: list[Dependency], moves: Mapping[str, Verb]
) -> list[Reason]:
    """Return a reason for each renamed source, and for each of the stamps in `moves`."""
    reasons: list[Reason] = []
    explained: set[str] = set()
    for pair in pairs:
        names = _name_stamps(pair.old, pair.new) | {LAST_RELOADED_FROM}
        if pair.new.carried:
            names.add(VARIABLES)
        if (pair.former_name or not names.isdisjoint(moves)) and (found := _describe_edits(pair)):
            reasons += found
            explained |= names
    unexplained = {name: verb for name, verb in moves.items() if name not in explained}
    for before, after in [*((p.old, p.new) for p in pairs), *((gone, None) for gone in old)]:
        names = _name_stamps(before, after) & unexplained.keys() if unexplained else set()
        if verbs := set(map(unexplained.pop, names)):
            why = _explain_stamp(before, after, verbs)
            reasons.append(Why.SOURCE(Rank.CONFIG, source=name_object(after or before), edits=why))
    reasons += [Why.UNKNOWN_STAMP(Rank.CONFIG, name=n, verb=v) for n, v in unexplained.items()]
    return list(dict.fromkeys(reasons))


def _name_stamps(*dependencies: Dependency | None) -> set[str]:
    # When we run inside kustomize, the stamp is named before a generator adds its hash suffix.
    return {
        stamp_name
        for dependency in filter(None, dependencies)
        for name in {dependency.name, stem(dependency.name)}
        for stamp_name in stamp_names(dependency.kind, name)
    }


def _describe_edits(pair: DependencyPair) -> list[Reason]:
    if pair.new.state == "excluded" and not pair.former_name:
        return []
    renamed = pair.former_name and Why.RENAMED(
        Rank.CONFIG, source=name_object(pair.old), name=pair.new.name
    )
    reasons = []
    for edit in (edit for edit in pair.edits if edit.parts):
        source, producer = name_object(pair.new), edit.source.resource
        if producer.kind != pair.new.kind:
            source = Why.PRODUCED(source=source, producer=name_object(producer))
        rank = Rank.COSMETIC if edit.is_ignored else Rank.CONFIG
        reasons.append(Why.SOURCE(rank, source=renamed or source, edits=edit.parts))
    return reasons or ([renamed] if renamed else [])


def _explain_stamp(old: Dependency | None, new: Dependency | None, verbs: set[Verb]) -> Reason:
    """Say why a stamp moves although no key is known to differ."""
    verb, *others = verbs
    if others or verb is Verb.MOVED:
        return Why.STAMP_MOVED()
    if verb is Verb.REMOVED and new and new.reason:
        return Why.STAMP_EXCLUDED(why=new.reason)
    if verb is not Verb.CHANGED:
        return Why.STAMP(verb=verb)
    if not (old and old.sources and new and new.sources):
        return Why.STAMP_ONE_SIDED()
    was_locked, is_locked = (any(s.is_locked for s in side.sources) for side in (old, new))
    if was_locked != is_locked:
        return Why.STAMP_LOCKED() if is_locked else Why.STAMP_UNLOCKED()
    if old.sources.object_kinds.isdisjoint(new.sources.object_kinds):
        return Why.STAMP_FOLLOWS(kinds=" and ".join(sorted(new.sources.object_kinds)))
    return Why.STAMP_KEYS() if old.coverage.keys != new.coverage.keys else Why.STAMP_STALE()
