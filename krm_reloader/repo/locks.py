"""What belongs in a cluster's lock: sources from an export, or from the other apps in Git."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy

from krm_reloader.kinds.producers import CONFIG_MAP, SECRET
from krm_reloader.locking import lock_file
from krm_reloader.locking.digests import lock_entry
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.location import FileEdit
from krm_reloader.results import Result
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.sources.locks import LockEntry, read_lock
from krm_reloader.stamping.sources.placeholders import Substitution
from krm_reloader.stamping.sources.pointers import is_content


def list_from_export(
    cluster: Cluster, exported: Mapping[str, LockEntry]
) -> tuple[list[LockEntry], list[Result]]:
    """Return what the cluster's workloads use and cannot see, and what they still lack."""
    # Git runs ahead of the cluster, so two locks of one source would disagree after each edit.
    held = {entry.label: entry for lock in _list_git_locks(cluster) for entry in read_lock(lock)}
    cluster = _drop_locks(cluster)
    runs = [(cluster.outcome.resources, cluster.settings), *cluster.plugin_runs]
    needed, missing, _ = lock_file.needed_entries({**exported, **held}, runs)
    return [entry for entry in needed if entry.label not in held], missing


def list_from_git(cluster: Cluster, hmac_key: bytes, old: Resource | None) -> list[LockEntry]:
    """Return the sources that the cluster's plugin apps take from its other apps."""
    cluster = _drop_locks(cluster)
    entries = dict(_hash_sources_in_git(cluster, hmac_key))
    if old and cluster.unseen:
        # A source that seems gone may belong to an app that could not be built.
        entries = {entry.label: entry for entry in read_lock(old)} | entries
    return lock_file.needed_entries(entries, cluster.plugin_runs).entries


def refresh_locks(
    cluster: Cluster, checkout: Checkout, read_key: Callable[[], bytes], results: list[Result]
) -> Iterator[FileEdit]:
    """Yield an edit for each of the cluster's locks from Git that is out of date."""
    for lock in _list_git_locks(cluster):
        if lock.place is None or not checkout.has(lock.place.file):
            continue
        hmac_key = read_key()
        entries, old = list_from_git(cluster, hmac_key, lock), read_lock(lock)
        if not hmac_key and any(entry.kind == "Secret" for entry in entries):
            message = (
                "contains hashes of Secrets, which cannot be checked without the HMAC key; "
                f"{lock_file.KEY_CURE}"
            )
            results.append(lock.warning("lock-not-checked", message))
            entries = [e for e in entries if e.kind != "Secret"]
            entries += [e for e in old if e.kind == "Secret"]
            key = lock.data.get("keyId", "")
        else:
            key = lock_file.key_id_for(entries, hmac_key)
        if differing := compare_entries(old, entries):
            replaced = lock_file.Replaced(lock, prune=True, rotate_key=False)
            head = lock_file.Head(cluster=cluster.name, is_from_git=True)
            text = lock_file.lock_text(entries, (), key, replaced, head)
            path = lock.place.file
            yield FileEdit(path, checkout.read(path).encoded(), text.encode(), sorted(differing))


def compare_entries(old: Iterable[LockEntry], new: Iterable[LockEntry]) -> dict[str, str]:
    """Say of each source that differs between two locks whether it is added, changed or removed."""
    before, after = ({e.label: e._replace(release="") for e in side} for side in (old, new))
    return {
        label: "added" if label not in before else "changed" if label in after else "removed"
        for label in sorted(before | after)
        if before.get(label) != after.get(label)
    }


def _list_git_locks(cluster: Cluster) -> list[Resource]:
    by_file = {lock.place and lock.place.file: lock for lock in cluster.locks}
    return list(filter(lock_file.is_from_git, by_file.values()))


def _drop_locks(cluster: Cluster) -> Cluster:
    """Return the cluster with no locks, and with no error for a source that it then lacks."""

    def lenient(settings: Settings) -> Settings:
        copied = copy(settings)
        copied.locks, copied.deny, copied.on_missing = [], (), "warn"
        return copied

    apps = []
    for built in cluster.apps:
        runs = [run._replace(settings=lenient(run.settings)) for run in built.build.plugin_runs]
        apps.append(built._replace(build=built.build._replace(plugin_runs=runs)))
    return Cluster(cluster.name, apps, lenient(cluster.settings), is_alone=True)


def _hash_sources_in_git(cluster: Cluster, hmac_key: bytes) -> Iterator[tuple[str, LockEntry]]:
    """Yield each source whose content is in Git, without the keys that a chart makes at random."""
    catalog = cluster.outcome.catalog
    substitution = Substitution(cluster.resources, catalog.sources, cluster.has_variables)
    for source in catalog.sources:
        resource = source.resource
        is_plain = (resource.group, resource.kind) in (CONFIG_MAP, SECRET)
        if is_plain and not resource.is_local and is_content(source, substitution):
            entry = lock_entry(source, cluster.settings.namespace_of(resource), hmac_key)
            random = catalog.hasher.random_keys.get(resource, frozenset())
            digests = {key: digest for key, digest in entry.digests.items() if key not in random}
            yield entry.label, entry._replace(digests=digests)
