"""Make a lock from an export, and guard the lock that it replaces."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import NamedTuple

from krm_reloader import pipeline
from krm_reloader.kinds.producers import CONFIG_MAP, SECRET
from krm_reloader.kinds.tools import is_lock
from krm_reloader.locking.digests import key_id, lock_entry
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import LOCAL_CONFIG, Resource
from krm_reloader.results import ReloaderError, Result, failure
from krm_reloader.settings.load import API_VERSION, KEY_FILE_VARIABLE, KEY_VARIABLE
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.checks.missing import CLUSTER_PROVIDED
from krm_reloader.stamping.checks.unseen import Unseen, find_unseen
from krm_reloader.stamping.sources.locks import Locked, LockEntry, read_lock
from krm_reloader.stamping.sources.pointers import hides_values
from krm_reloader.stamping.sources.source import Source
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import Quoted
from krm_reloader.yamltext.render import dump

KEY_CURE = f"set {KEY_VARIABLE} to the key, or set {KEY_FILE_VARIABLE} to the path of a key file"

_HEADER = "# Written by krm-reloader lock. It holds digests, and no values.\n"
# Why a lock from Git (True) or from an export (False) cannot be updated from the other.
_OTHER_ORIGIN = {
    True: (
        "this lock file was generated from Git, not from a cluster export; update it with repo "
        "stamp, and write the export to a separate lock file"
    ),
    False: (
        "this lock file was generated from a cluster export, but this run received no export; "
        "check the command that should supply the export"
    ),
}


class Replaced(NamedTuple):
    """The lock that an update replaces, and which changes the user allows."""

    lock: Resource
    prune: bool
    rotate_key: bool


class Needed(NamedTuple):
    """What workloads need of an export, and what it lacks.

    Unless `sees_all`, there may be more workloads that use the lock.
    """

    entries: list[LockEntry]
    missing: list[Result]
    sees_all: bool


class Head(NamedTuple):
    """A lock's name, cluster and origin. An empty name or cluster keeps that of the old lock."""

    name: str = ""
    cluster: str = ""
    is_from_git: bool = False


def is_from_git(lock: Resource) -> bool:
    """Say whether `repo lock` made a lock from the checkout, and not from an export."""
    return bool(lock.data.get("from") == "git")


def exported_entries(
    resources: Iterable[Resource], settings: Settings, hmac_key: bytes
) -> tuple[dict[str, LockEntry], list[Result]]:
    """Return each ConfigMap and Secret by its label, and a warning for each that is left out."""
    entries: dict[str, LockEntry] = {}
    left_out = []
    for resource in resources:
        if (resource.group, resource.kind) not in (CONFIG_MAP, SECRET) or resource.is_local:
            continue
        source = Source(resource.kind, resource)
        if hides_values(source):
            message = "contains a mask or a placeholder instead of its real value"
            left_out.append(
                resource.warning(
                    "not-locked",
                    f"{message}, so it is left out of the lock file; export the real object with "
                    "kubectl get -o yaml, and lock that export",
                )
            )
            continue
        entry = lock_entry(source, settings.namespace_of(resource), hmac_key)
        if entries.setdefault(entry.label, entry) != entry:
            message = "is in the input twice, with different content; export from one cluster only"
            raise resource.error("lock-export-invalid", message)
    return entries, left_out


def needed_entries(
    entries: Mapping[str, LockEntry], runs: Iterable[tuple[Sequence[Resource], Settings]]
) -> Needed:
    """Return the entries that the workloads of these runs use and cannot see."""
    by_lock = [Resource(API_VERSION, "Lock", _as_data(entries.values(), {}, ""), None)]
    workloads: list[Workload] = []
    missing: list[Result] = []
    unseen: list[Unseen] = []
    for resources, settings in runs:
        trial = copy(settings)
        trial.locks = by_lock
        outcome = pipeline.run([r for r in resources if not is_lock(r)], trial)
        workloads += outcome.workloads
        missing += [r for r in outcome.results if r.code in ("source-missing", "key-missing")]
        unseen += find_unseen(outcome.resources, outcome.workloads, trial)
    sees_all = bool(workloads) and all(found.is_stamped for found in unseen)
    return Needed(_used_entries(workloads, entries), missing, sees_all)


def with_earlier(
    entries: list[LockEntry], exported: Mapping[str, LockEntry], old: Resource
) -> list[LockEntry]:
    """Add the sources and keys of an old lock, for the users that this run does not see."""
    joined = {entry.label: entry for entry in entries}
    for earlier in read_lock(old):
        if earlier.label not in exported:
            continue
        both = (earlier, joined.get(earlier.label, earlier))
        keys = {key for entry in both for key in entry.digests}
        is_narrowed = all(entry.is_narrowed for entry in both)
        joined[earlier.label] = _narrowed(exported[earlier.label], keys if is_narrowed else None)
    return list(joined.values())


def _used_entries(
    workloads: Iterable[Workload], exported: Mapping[str, LockEntry]
) -> list[LockEntry]:
    """Return the locked sources that the workloads track, each with only the keys in use."""
    entries: dict[str, LockEntry] = {}
    used_keys: dict[str, set[str] | None] = {}
    uses = (
        (t.target, d) for workload in workloads for t in workload.targets for d in t.dependencies
    )
    for target, dependency in uses:
        if dependency.state != "tracked" or (dependency.kind, dependency.name) == CLUSTER_PROVIDED:
            continue
        for source in dependency.sources:
            if not isinstance(source, Locked):
                continue
            entry = source.entry
            # A release's own source changes with an upgrade, so a stamp would upgrade it again.
            is_own = target.release and target.release == exported[entry.label].release
            if is_own and not dependency.is_listed:
                continue
            entries[entry.label] = entry
            keys, known = dependency.coverage.keys, used_keys.get(entry.label, set())
            used_keys[entry.label] = None if keys is None or known is None else known | keys
    return [_narrowed(entry, used_keys[label]) for label, entry in entries.items()]


def _narrowed(entry: LockEntry, keys: set[str] | None) -> LockEntry:
    if keys is None:
        return entry
    digests = {key: digest for key, digest in entry.digests.items() if key in keys}
    return entry._replace(digests=digests, is_narrowed=True)


def key_id_for(entries: Iterable[LockEntry], hmac_key: bytes) -> str:
    """Return the `keyId` of a lock of these entries, which is empty if it holds no Secret."""
    if not any(entry.kind == "Secret" for entry in entries):
        return ""
    if not hmac_key:
        raise failure("lock-key", f"locking a Secret requires an HMAC key; {KEY_CURE}")
    return key_id(hmac_key)


def lock_text(
    entries: Iterable[LockEntry],
    exported: Iterable[str],
    key: str,
    replaced: Replaced | None,
    head: Head,
) -> str:
    """Return the text of a lock of these entries.

    `exported` are the labels of all that the export held. `key` is the `keyId`, not the HMAC key.
    """
    name, cluster = head.name, head.cluster
    if replaced:
        old = replaced.lock
        earlier = read_lock(old)
        if is_from_git(old) != head.is_from_git:
            raise old.error("lock-export-invalid", _OTHER_ORIGIN[is_from_git(old)])
        _guard(replaced, earlier, set(exported), key)
        name, cluster = name or old.name, cluster or old.data.get("cluster", "")
    fields = {
        "metadata": {"name": name or "lock", "annotations": {LOCAL_CONFIG: "true"}},
        "cluster": cluster,
        "from": "git" if head.is_from_git else "",
    }
    given = {field: value for field, value in fields.items() if value}
    return _HEADER + dump(_as_data(entries, given, key))


def _guard(replaced: Replaced, earlier: list[LockEntry], exported: set[str], key: str) -> None:
    """Refuse an update that would restart pods for no change in their config."""
    old, prune, rotate_key = replaced
    errors = [
        old.result(
            "error",
            "lock-source-gone",
            f"{entry.label} is in the lock file but not in the export; check the export, or pass "
            "--prune if the object was deleted",
            ("sources", index),
        )
        for index, entry in enumerate(earlier)
        if entry.label not in exported and not prune
    ]
    if key and old.data.get("keyId", key) != key and not rotate_key:
        message = (
            "the lock file was made with a different HMAC key, so updating it would restart every "
            "workload that uses its Secrets; use the original key, or pass --rotate-key"
        )
        errors.append(old.result("error", "lock-key", message, ("keyId",)))
    if errors:
        raise ReloaderError(*errors)


def _as_data(entries: Iterable[LockEntry], head: Data, key: str) -> Data:
    ordered = sorted(entries, key=lambda entry: (entry.kind, entry.namespace, entry.name))
    sources = [
        {
            "kind": entry.kind,
            "namespace": entry.namespace,
            "name": entry.name,
            "keys": {key: Quoted(digest) for key, digest in sorted(entry.digests.items())},
        }
        for entry in ordered
    ]
    optional = {"keyId": Quoted(key), "narrowed": [e.label for e in ordered if e.is_narrowed]}
    given = {field: value for field, value in optional.items() if value}
    return {"apiVersion": API_VERSION, "kind": "Lock", **head, **given, "sources": sources}
