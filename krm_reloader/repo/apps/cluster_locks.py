"""Give each cluster its own locks, and never another's."""

from collections.abc import Collection, Iterable
from copy import copy

from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result
from krm_reloader.settings.load import API_VERSION
from krm_reloader.settings.table import Settings

EMPTY_LOCK = f"apiVersion: {API_VERSION}\nkind: Lock\nsources: []\n".encode()


def serves(lock: Resource, cluster: str) -> bool:
    """Say whether a lock was made for a cluster, or names none."""
    return bool(lock.data.get("cluster", cluster) == cluster)


def select_locks(cluster: str, settings: Settings) -> Settings:
    """Return the settings with only the locks that serve a cluster."""
    own = copy(settings)
    own.locks = [lock for lock in settings.locks if serves(lock, cluster)]
    return own


def refuse_foreign_locks(cluster: str, settings: Settings) -> list[Result]:
    """Return an error for each lock that a plugin app names, and that is another cluster's."""
    cure = "give each cluster its own lock file, and use that file in the cluster's apps"
    return [
        lock.result("error", "lock-cluster", f"is not for the cluster {cluster}; {cure}")
        for lock in settings.locks
        if not serves(lock, cluster)
    ]


def check_locks(
    locks: Iterable[Resource], clusters: Collection[str], *, sees_all: bool
) -> list[Result]:
    """Check that each lock serves one cluster. `sees_all` is false if an ENTRY chose some."""
    faults = []
    names = ", ".join(clusters)
    for lock in locks:
        served = sum(serves(lock, cluster) for cluster in clusters)
        if served > 1:
            message = (
                f"does not say which cluster it is for; set its cluster field to one of: {names}"
            )
            faults.append(lock.result("error", "lock-cluster", message))
        elif not served and clusters:
            message = (
                f"is for the cluster {lock.data['cluster']}, but this run found only these "
                f"clusters: {names}"
            )
            if sees_all:
                cure = "correct the lock's cluster field, or remove the lock from repo.locks"
                faults.append(lock.result("error", "lock-cluster", f"{message}; {cure}"))
            else:
                faults.append(lock.warning("lock-unused", f"{message}. The lock is not used"))
    return faults
