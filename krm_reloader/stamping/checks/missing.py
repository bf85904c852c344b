"""Report the sources, keys and values that are not in the input, each source once."""

from collections.abc import Iterable, Iterator

from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result, Severity
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.patterns import glob_as_pattern
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.resolving import viewpoint
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import Route

# Every namespace gets this one from the cluster.
CLUSTER_PROVIDED = ("ConfigMap", "kube-root-ca.crt")

# Each search for a near name reads all names, so a run makes only so many.
_MOST_SEARCHES = 20


class MissingSources:
    """Gathers the sources and keys that workloads require and the input lacks."""

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self._catalog = catalog
        self._settings = settings
        self._searches = 0
        # By kind, namespace and name.
        self._first: dict[tuple[str, str, str], tuple[Dependency, Resource, Route]] = {}
        self._workloads: dict[tuple[str, str, str], set[Resource]] = {}
        self._keys: dict[tuple[str, str, str], set[str]] = {}

    def add(
        self, dependency: Dependency, workload: Resource, route: Route, keys: Iterable[str] = ()
    ) -> None:
        """Note that a workload lacks `keys` of a source, or with none the source itself."""
        if (dependency.kind, dependency.name) != CLUSTER_PROVIDED:
            namespace = dependency.references[0].namespace or self._settings.namespace_of(workload)
            source = (dependency.kind, namespace, dependency.name)
            self._first.setdefault(source, (dependency, workload, route))
            self._workloads.setdefault(source, set()).add(workload)
            self._keys.setdefault(source, set()).update(keys)

    def results(self) -> Iterator[Result]:
        """Report each source at its first workload, as `onMissing` says."""
        if self._settings.on_missing == "ignore":
            return
        for dependency, workload, route in self._first.values():
            # A pattern requires no source, so it is never an error. A glob has its own warning.
            if dependency.is_pattern and glob_as_pattern(dependency.name) == dependency.name:
                message = (
                    f'the pattern "{dependency.name}" matches no {dependency.kind} in the input, '
                    "so it causes no restarts; add the matching objects to the input, or remove "
                    "the pattern"
                )
                yield workload.warning("pattern-unmatched", message, route)
        severity: Severity = "error" if self._settings.on_missing == "error" else "warning"
        for source, (dependency, workload, route) in self._first.items():
            count, subject = len(self._workloads[source]), f"{dependency.kind} {dependency.name}"
            more = f" ({count} workloads need it)" if count > 1 else ""
            if keys := ", ".join(sorted(self._keys[source])):
                message = (
                    f"{subject} has no key {keys}; add the key, or mark the reference "
                    f"optional{more}"
                )
                yield workload.result(severity, "key-missing", message, route)
            elif not dependency.is_pattern:
                message = (
                    f"{subject} is not in the input, so changing it will not restart this "
                    f"workload; {self._cure(dependency, workload)}{more}"
                )
                yield workload.result(severity, "source-missing", message, route)

    def _cure(self, dependency: Dependency, workload: Resource) -> str:
        view = viewpoint(workload).moved_to(dependency.references[0].namespace)
        namesakes = self._catalog.anywhere(dependency.kind, dependency.name)
        if any(source.gets_suffix for source in namesakes):
            return (
                "a kustomize generator creates an object with that name in another namespace, so "
                "give the generator and the workload the same namespace"
            )
        if dependency.is_listed and self._searches < _MOST_SEARCHES:
            from difflib import get_close_matches

            self._searches += 1
            names = sorted(self._catalog.index.names(dependency.kind, view) - {dependency.name})
            if near := get_close_matches(dependency.name, names, 1, 0.7):
                return f'did you mean "{near[0]}"?'
        return "add it to the input, or list it in the setting ignoreSources"


def masked_sources(workloads: Iterable[Workload]) -> Iterator[Result]:
    """Warn about each Secret that a stamp covers, and whose values `flux build` has masked."""
    message = (
        "contains the placeholder **SOPS** that flux build prints instead of the real values, so "
        "editing the Secret will not restart pods; use repo stamp, or build with kustomize build, "
        "which keeps the encrypted values"
    )
    tracked = (d.sources for w in workloads for d in w.dependencies if d.state == "tracked")
    for sources in dict.fromkeys(tracked):
        yield from (s.resource.warning("source-masked", message) for s in sources if s.is_masked)
