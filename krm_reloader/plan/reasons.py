"""The reasons that a plan gives. A reason is a kind and its fields, until the plan is printed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto
from string import Formatter
from typing import Any

from krm_reloader.results import field_path, shown_key
from krm_reloader.yamltext.nodes import Route

KEY_MAPS = frozenset(["binaryData", "data", "encryptedData", "stringData"])


class Verb(StrEnum):
    """What happens to a field, a key or a stamp."""

    CHANGED = "changes"
    ADDED = "is added"
    REMOVED = "is removed"
    MOVED = "moves"
    REORDERED = "is reordered"


class Rank(IntEnum):
    """The order in which reasons are shown. A `CAUTION` is a note that is never folded away."""

    CONFIG = auto()
    IMAGE = auto()
    VALUE = auto()
    FIELD = auto()
    METADATA = auto()
    COSMETIC = auto()
    NOTE = auto()
    CAUTION = auto()


class Why(StrEnum):
    """The kinds of reason, each with its sentence. Call a kind to make a `Reason`.

    >>> str(Why.FIELD(Rank.FIELD, field=("spec", "replicas"), verb=Verb.ADDED))
    'spec.replicas is added'
    """

    # Parts of other reasons
    OBJECT = "{kind} {name}"
    PRODUCED = "{source} (from {producer})"
    RENAMED = "{source} is now {name}"
    ONE_NAME = "{noun} {names} {verb}"
    MANY_NAMES = "{noun}s {names:{most}} {verb}"
    IN_FILE = "in {key}, {edits:;}"
    MORE_FILES = "{count} more files change"
    ONLY_LAYOUT = "only comments, layout or order change"
    # What differs
    FIELD = "{field:path} {verb}"
    VALUE = "{field:path} changes from {old} to {new}"
    SCHEMA_FIELD = "its schema changes at {field:path}"
    SCHEMA_FIELDS = "its schema changes in {count} places"
    SOURCE = "{source}: {edits:;}"
    REPLACES = "replaces {name}: {edits:;}"
    FILES = "in Git, {files:3} {verb}"
    SPEC = "its spec changes"
    ONLY_CIPHERTEXT = "only the encrypted text differs, so the decrypted values may be the same"
    # Why a stamp moves although no key is known to differ
    UNKNOWN_STAMP = "the stamp {name} {verb}"
    STAMP = "its stamp {verb}"
    STAMP_MOVED = "its stamp is now written to a different field of the pod template"
    STAMP_EXCLUDED = "its stamp is removed, since {why}"
    STAMP_ONE_SIDED = (
        "its stamp changes; to see which keys differ, include this object in both the old and the "
        "new manifests"
    )
    STAMP_LOCKED = "its stamp changes, since the stamp is now computed from a lock file"
    STAMP_UNLOCKED = "its stamp changes, since the stamp is no longer computed from a lock file"
    STAMP_FOLLOWS = "its stamp changes, since the stamp is now computed from the {kinds}"
    STAMP_KEYS = "its stamp changes, since the stamp now covers a different set of keys"
    STAMP_STALE = (
        "its stamp changes although no key changes; the old or the new stamp is stale, or was "
        "computed with different settings"
    )
    LEAVES_BASELINE = (
        "it is removed from the baseline file, so it now gets the stamps that were postponed to "
        "avoid a restart"
    )
    RESTART_STAMP = (
        "its config no longer matches the config recorded in the baseline file, so the workload "
        "now gets a stamp, which restarts its pods"
    )
    # What the apply does
    RECREATED = "is deleted and created again, since it cannot be updated"
    FIELD_KEPT = "{field:path} is removed from the manifest, but the API server keeps the field"
    NOT_PRUNED = "{tool} keeps it in the cluster, since {why}"
    FORCED = "is deleted and created again, since it cannot be updated and {why}"
    NOT_APPLIED = "{tool} does not apply this change, since {why}"
    FIELD_IGNORED = "{field:path} changes in Git, but {setting} keeps the value in the cluster"
    NO_SYNC = (
        "{field:path} changes in Git, but {setting} hides the change from Argo CD, so the change "
        "is applied only when the app next syncs"
    )
    MAYBE_IGNORED = "{setting} may stop the changes under {field:path} from being applied"
    WAITS = "this change is not applied until {until}"
    IGNORED = (
        "this restart is caused only by fields that the setting ignoreChanges lists, so it does "
        "not fail the plan"
    )
    HELD = "{hold}"
    RELEASED = "pods that still run an earlier pod template now restart"
    MAYBE_RELEASED = "any pods that still run an earlier pod template may now restart"
    IMMUTABLE_PARAMETER = (
        "in {key}, parameter {parameter} is immutable; undo the change, or remove the parameter "
        "from the immutable list in the setting configFiles"
    )
    # What an upgrade of a Helm release does
    REINSTALLED = (
        "its Helm release is uninstalled and installed again, with a new release name or chart"
    )
    UNSTEADY = "its chart gives {field:path} a new value on every upgrade"
    MAYBE_UNSTEADY = (
        "{field:path} gets a new value each time the chart is rendered, unless the chart uses "
        "lookup to keep the value in the cluster"
    )
    SAME_CHART = (
        "its chart changes, but the plan renders both the old and the new release with chart "
        "version {version}"
    )
    WRONG_CHART = (
        "its chart's version changes, but the plan has only one local copy of the chart, from "
        "--checkout, and cannot compare the two versions"
    )
    OLD_CHART = (
        "Flux does not deploy edits to the chart's files until the version in Chart.yaml changes, "
        "so this change may not be applied"
    )
    LATE_CHART_EDITS = (
        "this new chart version may also deploy edits that earlier commits made to {files:3}, and "
        "the plan cannot show those edits; if those edits change only a ConfigMap or Secret, "
        "restart the pods yourself"
    )
    NO_CHART_HISTORY = (
        "Flux packages the chart again, which also deploys all chart edits since the last version "
        "change in {file}. This clone has too little Git history to list those edits"
    )
    STAND_IN = "the plan may miss a restart, since {why}"
    EVERY_COMMIT = "it uses reconcileStrategy: Revision, so every commit upgrades the Helm release"
    RENDERED = "in the rendered chart, {workload} {verb}: {why}"
    RENDERED_NONE = "no workload in the rendered chart restarts"
    # How an edit of a source reaches its pods
    REQUIRED = "{workload} still requires it"
    LIVE_FILES = "in {files}, none of the changed parameters needs a restart"
    MISSED = "this change does not restart the running pods of {workload}: {why}"
    SOURCE_REFUSED = (
        "the API server refuses the change to {source}, so the new pods may get its old content"
    )
    SOURCE_SKIPPED = "{source} is not applied, so the new pods get its old content"
    EARLY = (
        "new pods can start before {source} is updated and keep running with its old content, "
        "because {why}"
    )
    PRODUCED_LATER = "a controller writes the new content only after the {kind} is applied"
    APPLIED_LATER = "another app, {app}, applies the new content on a separate schedule"
    # Who else may restart pods
    OPERATOR = "the {kind}'s operator may restart pods because of this change"
    ONLY_OPERATOR = (
        "this change restarts {workload} only if its operator reacts to the change: {why}"
    )
    NOT_RENDERED = "{why}, so any of its pods may restart"
    RESUMED = (
        "it is no longer suspended, so Flux applies all pending changes and its pods may restart"
    )
    FLUX_SOURCE = "the workloads that Flux deploys from this source may restart"
    READ_BY = "is read by {readers:5}, whose pods may restart"

    def __call__(self, rank: Rank = Rank.NOTE, /, **fields: object) -> "Reason":
        """Make a reason of this kind. Each field must be hashable, so give a list as a tuple."""
        return make_reason(self, rank, **fields)


@dataclass(frozen=True)
class Reason:
    """One fact about a change. `kind` is a `Why`, or the sentence of a refusal."""

    kind: str
    rank: Rank
    fields: tuple[tuple[str, Any], ...]

    def __str__(self) -> str:
        return _Sentences().vformat(self.kind, (), dict(self.fields))


class _Sentences(Formatter):
    """Prints fields: `:path` is a route, `:;` joins clauses, and `:3` lists at most three names."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "path":
            return format_route(value)
        if not isinstance(value, tuple):
            return str(value)
        items = [self.format_field(item, "path" * isinstance(item, tuple)) for item in value]
        return "; ".join(items) if format_spec == ";" else join_names(items, int(format_spec or 0))


def make_reason(kind: str, rank: Rank = Rank.NOTE, /, **fields: object) -> Reason:
    """Make a reason whose sentence is `kind`, with a field for each name in braces."""
    return Reason(kind, rank, tuple(fields.items()))


def name_object(item: Any) -> Reason:
    """Name an object, a source or a dependency by its kind and name."""
    return Why.OBJECT(kind=item.kind, name=item.name)


def compare_entries(old: Mapping[str, object], new: Mapping[str, object]) -> dict[str, Verb]:
    """Return what happens to each entry that differs."""
    keys = (key for key in sorted({*old, *new}) if old.get(key) != new.get(key))
    return {key: choose_verb(old.get(key), new.get(key)) for key in keys}


def choose_verb(old: object, new: object) -> Verb:
    """Return what happens to a value that differs. None means that the value is absent."""
    return Verb.ADDED if old is None else Verb.REMOVED if new is None else Verb.CHANGED


def join_names(names: Sequence[str], most: int = 0) -> str:
    """Join names with commas. If two or more follow the first `most`, count those.

    >>> join_names(["a", "b", "c"], 1), join_names(["a", "b", "c"], 2)
    ('a and 2 more', 'a, b, c')
    """
    if not most or len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most} more"


def format_route(route: Route) -> str:
    """Write a route as a field path. Hide an invalid key, which may be a Secret's value.

    >>> format_route(("spec", "secrets", 0, "stringData", "password:hunter2"))
    'spec.secrets[0].stringData[(an invalid key)]'
    """
    for index, step in enumerate(route):
        is_key = index == 0 or route[index - 1] in KEY_MAPS
        if is_key and isinstance(step, str) and shown_key(step) != step:
            return f"{field_path(route[:index])}[{shown_key(step)}]"
    return field_path(route)
