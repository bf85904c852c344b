"""Say what the recommended edition would do differently."""

from collections.abc import Iterator

from krm_reloader.kinds.built_in import BUILT_IN
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import ReloaderError, Result
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.decide import decide
from krm_reloader.stamping.dependencies import by_name
from krm_reloader.stamping.editions import RECOMMENDED
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.workloads import Workload, find_workloads

_MOST_NAMED = 5


def edition_warning(
    decided: list[Workload], resources: list[Resource], catalog: Catalog, settings: Settings
) -> list[Result]:
    """Decide again under the recommended edition. Return one warning if any stamp would differ."""
    later = {key for key, row in BUILT_IN.items() if row.get("edition", 1) > settings.edition}
    kinds = ((resource.group, resource.kind) for resource in resources)
    if not catalog.edition.has_skipped_rule and later.isdisjoint(kinds):
        return []
    latest = Settings()
    vars(latest).update(vars(settings), edition=RECOMMENDED)
    now = {workload.resource: workload for workload in decided}
    try:
        hasher = catalog.hasher
        sources = Catalog(resources, latest, [], hasher.parameters, hasher.random_keys)
        workloads = [
            _with_targets(w, now.get(w.resource)) for w in find_workloads(resources, latest, [])
        ]
        workloads = decide(workloads, resources, sources, latest, [], with_infos=False)
    except ReloaderError:
        return []  # What only a later edition reads must not fail a run of this one.
    differences = [
        f"{workload.resource.ref} {' and '.join(changes)}"
        for workload in workloads
        if (changes := list(_changes(now.get(workload.resource), workload)))
    ]
    if not differences:
        return []
    if len(differences) > _MOST_NAMED:
        differences[_MOST_NAMED:] = [f"and {len(differences) - _MOST_NAMED} more would change"]
    message = (
        f"edition {RECOMMENDED} of the stamping rules handles this input better: "
        f"{'; '.join(differences)}. Run krm-reloader plan to see which pods would restart, then "
        f"set edition: {RECOMMENDED}"
    )
    return [Result("warning", message).with_code("edition-outdated")]


def _with_targets(workload: Workload, decided: Workload | None) -> Workload:
    """Reuse the pod templates that the run has read, since no edition reads them differently."""
    if decided and workload.kind.has_whole_templates and not workload.resource.has_merges:
        return workload._replace(targets=decided.targets)
    return workload


def _changes(current: Workload | None, latest: Workload) -> Iterator[str]:
    old, new = (
        {by_name(d): d.hashes for d in workload.dependencies if d.hashes} if workload else {}
        for workload in (current, latest)
    )
    groups = {
        "would gain a stamp for": new.keys() - old.keys(),
        "would lose its stamp for": old.keys() - new.keys(),
        "would get a different stamp for": {s for s in old.keys() & new.keys() if old[s] != new[s]},
    }
    for verb, sources in groups.items():
        if sources:
            first, *others = sorted(sources)
            yield f"{verb} {' '.join(first)}" + (f" (and {len(others)} more)" if others else "")
