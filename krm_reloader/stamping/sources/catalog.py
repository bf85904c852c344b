"""All the sources of a run: plain, produced, mirrored or locked, and finding them by name."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from krm_reloader.kinds.producers import CONFIG_MAP, MIRROR_ROWS, PRODUCERS, SECRET, SECRET_STORES
from krm_reloader.kinds.tools import is_lock
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.merge_keys import with_other_readings
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.editions import Edition
from krm_reloader.stamping.patterns import Matcher, NameIndex
from krm_reloader.stamping.provenance import Provenance, Provenances
from krm_reloader.stamping.references import Reference
from krm_reloader.stamping.sources.ca_bundles import (
    SERVICE_CA,
    CaBundle,
    asks_for_bundle,
    make_service_ca,
)
from krm_reloader.stamping.sources.coverage import ParameterViews, RandomKeys, SourceHasher
from krm_reloader.stamping.sources.mirrors import pulled, pushed
from krm_reloader.stamping.sources.resolving import Index, Viewpoint
from krm_reloader.stamping.sources.source import Namesakes, Source

if TYPE_CHECKING:
    from krm_reloader.stamping.sources.locks import Locks


class Catalog:
    """Finds the sources among a run's objects. Warnings about them go to `results`."""

    def __init__(
        self,
        resources: list[Resource],
        settings: Settings,
        results: list[Result],
        parameters: ParameterViews | None = None,
        random_keys: RandomKeys | None = None,
        provenance: Mapping[Resource, Provenance] | None = None,
    ) -> None:
        self.provenance = Provenances(provenance or {})
        self.edition = Edition(settings.edition)
        self.hasher = SourceHasher(
            settings, self.edition, results, parameters or {}, random_keys or {}
        )
        self.namespace_of = settings.namespace_of
        self.sources: list[Source] = []
        # The stores of External Secrets, by kind and name.
        self.stores: dict[tuple[str, str], list[Resource]] = {}
        self.namespace_labels: dict[str, Data] = {}
        self._mirror_rows = [row for row in (*settings.producers, *MIRROR_ROWS) if "mirror" in row]
        self._resources = resources
        self._of_pod_clusters: dict[Resource, Catalog] = {}
        self._settings = settings
        self._results = results
        self._found: dict[tuple[str, str, Viewpoint], Namesakes] = {}
        self._listed: dict[tuple[str, str, Viewpoint], Namesakes] = {}
        self._name_indexes: dict[tuple[str, str], NameIndex] = {}
        self._places: dict[Namesakes, int] = {}
        for resource in with_other_readings(resources):
            group_kind = (resource.group, resource.kind)
            if (
                group_kind == CONFIG_MAP
                and asks_for_bundle(resource)
                and self.edition.has("ca-bundles")
            ):
                self.sources.append(CaBundle(resource))
            elif group_kind in (CONFIG_MAP, SECRET):
                self.sources.append(Source(resource.kind, resource))
            elif group_kind == ("", "Namespace") and not resource.is_local:
                labels = resource.metadata.get("labels")
                self.namespace_labels[resource.name] = {
                    **(labels if isinstance(labels, dict) else {}),
                    "kubernetes.io/metadata.name": resource.name,
                }
            elif group_kind in SECRET_STORES:
                self.stores.setdefault((resource.kind, resource.name), []).append(resource)
            elif rows := self._producer_rows(group_kind):
                from krm_reloader.stamping.sources.stand_ins import stand_ins

                with resource.checked():
                    self.sources += stand_ins(resource, rows, self)
        self.index = Index([s for s in self.sources if s.is_in_namespace], settings.namespace)
        self.locks: Locks | None = None
        if locks := [*settings.locks, *filter(is_lock, resources)]:
            from krm_reloader.stamping.sources import locks as locks_module

            self.locks = locks_module.Locks(locks, resources, self.sources, settings.namespace)

    def _producer_rows(self, group_kind: tuple[str, str]) -> list[Data]:
        """Return the user's rows for a kind, or else ours: those of the latest edition in force."""
        own = [row for row in self._settings.producers if (row["group"], row["kind"]) == group_kind]
        rows = own or PRODUCERS.get(group_kind)
        if not rows:
            return []
        latest = max(
            filter(self.edition.allows, {row.get("edition", 1) for row in rows}), default=0
        )
        return [row for row in rows if row.get("edition", 1) == latest]

    def for_pods_of(self, workload: Resource) -> "Catalog":
        """Return the sources that a workload's pods can use. Usually that is this catalog.

        Pods in another cluster use that cluster's sources. This cluster's sources count where the
        other cluster has none of that name, because a `kubeConfig` can lead back to this cluster.
        """
        remote = self.provenance.find(workload).pod_cluster
        if not remote:
            return self
        if remote[0] not in self._of_pod_clusters:
            catalog = Catalog(list(remote), self._settings, self._results)
            taken = {(s.kind, s.resource.namespace, s.name) for s in catalog.sources}
            hidden = {
                s.resource for s in self.sources if (s.kind, s.resource.namespace, s.name) in taken
            }
            resources = [*remote, *(r for r in self._resources if r not in hidden)]
            self._of_pod_clusters[remote[0]] = Catalog(resources, self._settings, self._results)
        return self._of_pod_clusters[remote[0]]

    def anywhere(self, kind: str, name: str) -> list[Source]:
        """Return the sources of that name in every namespace."""
        return self._by_name.get((kind, name), [])

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Source]]:
        found: dict[tuple[str, str], list[Source]] = {}
        for source in self.sources:
            if not source.resource.is_local:
                found.setdefault((source.kind, source.name), []).append(source)
        return found

    def find(self, kind: str, name: str, view: Viewpoint) -> Namesakes:
        """Return the sources that a reference means."""
        key = (kind, name, view)
        if key not in self._found:
            found = self.index.referenced(kind, name, view)
            if not found and (kind, name) == SERVICE_CA and self.edition.has("ca-bundles"):
                found = [make_service_ca(view.namespace)]
            # Mirrors can form a circle, which ends at this first answer.
            self._found[key] = Namesakes(found)
            if not found or any(map(self._may_be_filled, found)):
                self._found[key] = Namesakes(self._with_fillers(found, kind, name, view))
            if self.locks:
                self._found[key] = self.locks.standing_in(self._found[key], kind, name, view)
        return self._found[key]

    def _may_be_filled(self, source: Source) -> bool:
        """Say whether a source may get content from elsewhere: it is empty, or has annotations."""
        data = source.resource.data
        is_empty = not (data.get("data") or data.get("stringData") or data.get("binaryData"))
        return is_empty or bool(source.resource.annotations)

    def _with_fillers(
        self, found: list[Source], kind: str, name: str, view: Viewpoint
    ) -> list[Source]:
        """Add what fills a source that is absent, empty or a mirror, from outside its namespace."""
        found = [s for source in found for s in pulled(source, view, self._mirror_rows, self)]
        # In Helm's output, an empty Secret may have a namespace and its producer none.
        fillers = [s for s in self.index.loose(kind, name, view) if s.is_stand_in and found]
        namespace = view.namespace or self._settings.namespace or "default"
        for source in self._exported.get((kind, name), ()):
            is_copied = source.is_in_namespace
            fillers += pushed(source, namespace, self._mirror_rows, self) if is_copied else [source]
        if fillers and not any(source.is_stand_in or source.has_keys for source in found):
            return found + fillers
        return found

    @cached_property
    def _exported(self) -> dict[tuple[str, str], list[Source]]:
        """The sources that reach other namespaces: cluster-scoped, or annotated to be copied."""
        switches = {row["mirror"].get("when") for row in self._mirror_rows}
        found: dict[tuple[str, str], list[Source]] = {}
        for key, sources in self._by_name.items():
            for source in sources:
                if not source.is_in_namespace or switches & source.metadata("annotations").keys():
                    found.setdefault(key, []).append(source)
        return found

    def listed(self, kind: str, entry: str, matches: Matcher | None, view: Viewpoint) -> Namesakes:
        """Return the sources that a name or pattern in a list means, by any name they have had."""
        key = (kind, entry, view)
        if key not in self._listed:
            names = self._name_index(kind, view).matching(entry, matches) if matches else [entry]
            found: list[Source] = []
            for name in names:
                named = list(self.find(kind, name, view))
                if not any(source.is_locked for source in named):
                    named += self.index.named(kind, name, view)
                found += named or self.index.generated(kind, name, view)
            self._listed[key] = Namesakes(dict.fromkeys(found))
        return self._listed[key]

    def _name_index(self, kind: str, view: Viewpoint) -> NameIndex:
        if (kind, view.namespace) not in self._name_indexes:
            exported = {name for exported_kind, name in self._exported if exported_kind == kind}
            exported |= self.locks.index.names(kind, view) if self.locks else set()
            self._name_indexes[kind, view.namespace] = NameIndex(
                self.index.names(kind, view) | exported
            )
        return self._name_indexes[kind, view.namespace]

    def has_key(self, kind: str, name: str, key: str, view: Viewpoint) -> bool:
        """Say whether a referenced source is known to have a key."""
        return key in self.find(kind, name, view).keys

    def warn_of_several(self, workload: Resource, reference: Reference, sources: Namesakes) -> None:
        """Warn if a reference is ambiguous, or if its source is in the input more than once."""
        if sources not in self._places:
            here = [source for source in sources if source.is_in_namespace]
            places = {(source.name, self.namespace_of(source.resource)) for source in here}
            self._places[sources] = len(places)
            plain = [source.resource for source in here if source.resource.kind == source.kind]
            plain = [resource for resource in plain if not resource.is_other_reading]
            if len(places) == 1 and len(plain) > 1:
                message = (
                    f"is in the input {len(plain)} times, so a change to any copy restarts the "
                    "pods; if one copy is a kustomize patch, run kustomize build first"
                )
                self._results.append(plain[1].warning("source-repeated", message))
        if self._places[sources] > 1:
            message = (
                f"{reference.kind} {reference.name} matches {self._places[sources]} objects in "
                "the input, so a change to any of them restarts this workload; add "
                "metadata.namespace, choose a default with the namespace setting, or give the "
                "objects distinct names"
            )
            self._results.append(workload.warning("source-ambiguous", message, reference.route))
