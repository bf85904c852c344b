"""The faults that come from applying client-side or server-side, in an object of any kind."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from krm_reloader.plan.apiserver.apply import Update
from krm_reloader.plan.apiserver.exports import LAST_APPLIED
from krm_reloader.plan.apiserver.normalize import KeyedList, RepeatedItem
from krm_reloader.plan.apiserver.schema import FieldSchema
from krm_reloader.plan.reasons import Rank, Reason, make_reason
from krm_reloader.yamltext.nodes import Route, value_at
from krm_reloader.yamltext.scalars import typed

_TOO_LARGE = (
    "is too large for a client-side apply, which copies the object into an annotation of at most "
    "256 KiB; {cure}"
)
_SERVER_SIDE = {
    "": "use a server-side apply, and pass --server-side to plan",
    "Argo CD": "give the object or its Application the sync option ServerSideApply=true",
}
_REPEATED = (
    "{field:path} has {key} more than once, which a server-side apply refuses; remove the "
    "duplicates"
)
_AMBIGUOUS = (
    "{field:path} has {key} more than once in the old or new manifest, so a client-side apply may "
    "change the wrong item; {cure}, and check the result"
)
_CLASH = (
    "{field:path} would have both {other} and {added}, which is not allowed. Applying the manifest "
    "does not remove {other}; remove {other} from the object in the cluster first"
)
_MOST_ANNOTATION_BYTES = 262_144
# With one of these options, Argo CD writes no last-applied annotation.
_SYNC_OPTIONS = ("ServerSideApply=true", "Replace=true")
_HOOKS = ("livenessProbe", "readinessProbe", "startupProbe", "postStart", "preStop")
# In each of these fields, only one of the listed children may be set.
_ALTERNATIVES: dict[str | int, tuple[str, ...]] = {
    "env": ("value", "valueFrom"),
    **dict.fromkeys(_HOOKS, ("exec", "grpc", "httpGet", "sleep", "tcpSocket")),
}


class _Repeat(NamedTuple):
    """Items of one list that share `key`, which is the only field that kubectl matches items by."""

    route: Route
    key: str
    is_exact: bool  # Their other keys agree too, unlike the TCP and UDP entries of one port.
    is_edited: bool  # The items differ between the two manifests.


def find_refusals(update: Update) -> Iterator[Reason]:
    """Yield why the server refuses this way of applying the object."""
    if update.rules.server_side:
        repeats = _find_repeats(update.last, update.wanted, update.schema)
        yield from (make_reason(_REPEATED, field=r.route, key=r.key) for r in repeats if r.is_exact)
    elif update.rules.tool in _SERVER_SIDE and not update.rules.replaces and _is_too_large(update):
        yield make_reason(_TOO_LARGE, cure=_SERVER_SIDE[update.rules.tool])
    if not (update.rules.server_side and update.lacks_last_applied):
        yield from _find_clashes(update)


def find_doubts(update: Update) -> Iterator[Reason]:
    """Yield what may go wrong with this way of applying the object."""
    if not (update.rules.server_side or update.rules.replaces):
        for route, key, is_exact, is_edited in _find_repeats(
            update.last, update.wanted, update.schema
        ):
            if is_edited:
                cure = "remove the duplicates" if is_exact else "use a server-side apply"
                yield make_reason(_AMBIGUOUS, Rank.CAUTION, field=route, key=key, cure=cure)
    elif update.lacks_last_applied:
        for clash in _find_clashes(update):
            yield make_reason(
                "if the field to be replaced was not set by your last apply, {clash}",
                Rank.CAUTION,
                clash=clash,
            )


def _is_too_large(update: Update) -> bool:
    """Say whether the annotations, with kubectl's copy of the manifest, exceed the limit."""
    new = update.new
    # A character takes at most six bytes in the copy, and one more as an annotation.
    if len(json.dumps(new.data, skipkeys=True)) * 7 < _MOST_ANNOTATION_BYTES:
        return False
    if any(option in new.annotation("argocd.argoproj.io/sync-options") for option in _SYNC_OPTIONS):
        return False
    own = value_at(update.after, ("metadata", "annotations")) or {}
    manifest = typed(new.data) | {"metadata": {**typed(new.metadata), "annotations": own}}
    copy = json.dumps(manifest, separators=(",", ":"), ensure_ascii=False)
    escapes = 5 * sum(map(copy.count, "<>&"))  # Go writes each of these as a \u escape.
    text = "".join([LAST_APPLIED, copy, "\n", *own, *map(str, own.values())])
    return len(text.encode(errors="replace")) + escapes > _MOST_ANNOTATION_BYTES


def _find_clashes(update: Update) -> Iterator[Reason]:
    """Find each field that the apply adds beside an alternative that stays in the object."""
    for difference in () if update.is_custom else update.differences:
        parent, added, names = difference.route[:-1], difference.route[-1], difference.field_names
        alternatives = _ALTERNATIVES.get(names[-2], ()) if len(names) > 1 else ()
        if difference.old is None and added in alternatives:
            for other in alternatives:
                if other != added and value_at(update.after, (*parent, other)) is not None:
                    yield make_reason(_CLASH, field=parent, other=other, added=added)


def _find_repeats(last: Any, new: Any, schema: FieldSchema, at: Route = ()) -> Iterator[_Repeat]:
    """Find the repeated keys of either manifest, in the lists that the new manifest has."""
    if not isinstance(new, dict) or schema.parsed_as != "builtin":
        return
    is_list = isinstance(new, KeyedList)
    last = last if type(last) is type(new) else {}
    if is_list and schema.keys[0]:
        keys = [{n: str(i.get(schema.keys[0])) for n, i in side.items()} for side in (last, new)]
        for key, count in (Counter(keys[0].values()) | Counter(keys[1].values())).items():
            if count > 1:
                before = {name: last[name] for name in last if keys[0][name] == key}
                after = {name: new[name] for name in new if keys[1][name] == key}
                is_exact = any(isinstance(name, RepeatedItem) for name in after)
                yield _Repeat(at, key, is_exact, bool(before and after) and before != after)
    for key, value in new.items():
        child = schema if is_list else schema.child(key)
        yield from _find_repeats(last.get(key), value, child, (*at, key))
