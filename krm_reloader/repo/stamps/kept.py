"""Keep the stamp of a source that may belong to an app which the run could not build."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from krm_reloader.manifests.resource import Place
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.locations import stamps_file
from krm_reloader.repo.repository import Repository
from krm_reloader.results import ReloaderError
from krm_reloader.stamping.stamps import Stamp

_STAMP_NAME = re.compile(r"\w+\.krm-reloader\.dev/[-.\w]+|STAKATER_\w+")


def find_kept_stamps(
    repository: Repository, clusters: Sequence[Cluster]
) -> dict[Place | None, list[Stamp]]:
    """Return the committed stamps that a build without the stamps files would lose.

    A run keeps the stamp of a missing source, so they are found by building with those files.
    """
    partial = [c for c in clusters if c.unseen and _would_lose_stamps(repository, c)]
    kept: dict[Place | None, list[Stamp]] = {}
    # A stale stamps file may stop the build.
    with suppress(ReloaderError):
        apps = repository.build_apps(repository.checkout) if partial else []
        committed = {cluster.name: cluster for cluster in repository.decide(apps)}
        for cluster in partial:
            other = committed.get(cluster.name, cluster)
            stamps = {
                (other.name_app_of(w.resource), w.resource.ref): w.stamps
                for w in other.outcome.workloads
            }
            for workload in cluster.outcome.workloads:
                resource, names = workload.resource, {stamp.name for stamp in workload.stamps}
                found = stamps.get((cluster.name_app_of(resource), resource.ref), [])
                if lost := [stamp for stamp in found if stamp.name not in names]:
                    kept[resource.place] = lost
    return kept


def _would_lose_stamps(repository: Repository, cluster: Cluster) -> bool:
    """Spare the second build where each stamps file names only stamps that its app still gets."""
    wanted: dict[str, set[str]] = {}
    for workload in cluster.outcome.workloads:
        app = cluster.origins[workload.resource.place].built
        wanted.setdefault(app.name, set()).update(stamp.name for stamp in workload.stamps)
    return any(
        _names_in(repository, built.build.locator.kustomizations) - wanted.get(built.name, set())
        for built in cluster.apps
    )


def _names_in(repository: Repository, kustomizations: Iterable[str]) -> set[str]:
    checkout = repository.checkout
    paths = (
        p for p in map(stamps_file.path_beside, kustomizations) if (checkout.root / p).is_file()
    )
    # An RFC 6902 path spells a slash as ~1.
    texts = (checkout.read(path).text.replace("~1", "/") for path in paths)
    return {name for text in texts for name in _STAMP_NAME.findall(text)}
