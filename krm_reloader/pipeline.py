"""One way through: objects, then config files, then stamps. No files, environment or stdio."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.checks.apply_order import late_sources
from krm_reloader.stamping.checks.missing import masked_sources
from krm_reloader.stamping.checks.unseen import unstamped_requests
from krm_reloader.stamping.checks.upgrade import edition_warning
from krm_reloader.stamping.decide import decide
from krm_reloader.stamping.provenance import Provenance
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.coverage import ParameterViews, RandomKeys
from krm_reloader.stamping.workloads import Workload, find_workloads


class Created(NamedTuple):
    """A new object, and an object of the input in whose file it belongs."""

    data: Data
    beside: Resource


class Outcome(NamedTuple):
    """All that a run decided. Every command is a view of this.

    `rewritten` are objects whose config files were edited, and `created` those that were made.
    `resources` are all the objects with both, before stamping. `rendered` are the Kustomizations,
    Applications and ApplicationSets whose objects are among them.
    """

    resources: list[Resource]
    workloads: list[Workload]
    results: list[Result]
    catalog: Catalog
    rewritten: list[Resource]
    created: list[Created]
    rendered: Collection[Resource]

    def changed(self) -> list[Resource]:
        """Return the new version of each object of the input that changes."""
        stamped = [w.stamped for w in self.workloads if w.data is not w.resource.data]
        return self.rewritten + stamped


def run(
    resources: list[Resource],
    settings: Settings,
    *,
    random_keys: RandomKeys | None = None,
    rendered: Collection[Resource] = (),
    provenance: Mapping[Resource, Provenance] | None = None,
    with_infos: bool = True,
) -> Outcome:
    """Decide everything for a set of objects. `random_keys` are left out of the hashes.

    Without `with_infos`, no info describes each edit, which saves a twentieth of a large run.
    """
    results = list(settings.warnings)
    # The workloads of a HelmRelease that is rendered take the place of the release.
    workloads = [
        w for w in find_workloads(resources, settings, results) if w.resource not in rendered
    ]
    parameters: ParameterViews = {}
    rewritten: list[Resource] = []
    created: list[Created] = []
    if settings.config_files:
        from krm_reloader.configfiles.apply import apply_rules

        applied = apply_rules(resources, workloads, settings)
        resources, rewritten, parameters = applied.resources, applied.rewritten, applied.views
        created = [Created(new.data, beside) for new, beside in applied.created]
        results += applied.results
    catalog = Catalog(resources, settings, results, parameters, random_keys, provenance)
    workloads = decide(workloads, resources, catalog, settings, results, with_infos=with_infos)
    results += edition_warning(workloads, resources, catalog, settings)
    results += masked_sources(workloads)
    for workload in workloads:
        results += late_sources(workload, has_many_apps=bool(rendered))
    results += unstamped_requests(resources, workloads, settings, rendered)
    results = settings.judged(results)
    return Outcome(resources, workloads, results, catalog, rewritten, created, rendered)
