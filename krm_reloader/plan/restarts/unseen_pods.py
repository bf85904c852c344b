"""Find the changes that may restart pods, where Flux, Argo CD or an operator decides that."""

from collections.abc import Container, Iterator

from krm_reloader.kinds.producers import HASH_KEY
from krm_reloader.manifests.resource import Resource
from krm_reloader.pipeline import Outcome
from krm_reloader.plan.apiserver.differences import Difference
from krm_reloader.plan.apiserver.stamps import split_stamps
from krm_reloader.plan.reasons import Reason, Why
from krm_reloader.plan.sides import Side
from krm_reloader.regex import regex
from krm_reloader.stamping.checks.unseen import (
    CHART_NOT_RENDERED,
    KIND_UNKNOWN,
    Unseen,
    all_mappings,
    find_unseen,
    runs_no_pods,
)
from krm_reloader.stamping.dependencies import by_name
from krm_reloader.stamping.references import Reference
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.resolving import viewpoint
from krm_reloader.stamping.sources.source import Source
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import Route, value_at

_UNBUILT_APP = "app-unavailable"
_FLUX_SOURCES = "source.toolkit.fluxcd.io"
_SOURCE_REFS = (("spec", "chartRef"), ("spec", "chart", "spec", "sourceRef"), ("spec", "sourceRef"))
_VALUES, _VALUES_FROM = ("spec", "values"), ("spec", "valuesFrom")
_POST_BUILD = ("spec", "postBuild")
# These say when Flux acts, and not what it deploys.
FLUX_TIMING = {("spec", name) for name in ("interval", "retryInterval", "timeout", "dependsOn")}
# In an object of an unknown kind, a field with such a name suggests pods.
_POD_FIELD = regex(r"(?i)image|container|pod(spec|template)|version$|^(tag|template|env|args)$")


class UnseenPods:
    """Knows the objects of NEW whose pods the plan cannot see, and what each object reads."""

    def __init__(self, side: Side, outcome: Outcome, workloads: dict[Resource, Workload]) -> None:
        found = find_unseen(outcome.resources, outcome.workloads, side.settings)
        self._side = side
        self._workloads = workloads
        self._unseen = {u.resource: u for u in found if u.resource not in side.rendered}
        by_resource = {unseen.resource: unseen for unseen in found}
        for given in side.unseen:
            own = by_resource.get(given.resource)
            app = given._replace(code=_UNBUILT_APP, references=own.references if own else ())
            self._unseen[given.resource] = own if own and own.code == CHART_NOT_RENDERED else app
        self._rendered = [u for u in found if u.resource not in self._unseen]
        self._flux_sources = {
            (resource.kind, side.settings.namespace_of(resource), resource.name): resource
            for resource in outcome.resources
            if resource.group == _FLUX_SOURCES
        }
        # A rendered release shows what a change of its chart's source does.
        releases = [u for u in self._rendered if u.code == CHART_NOT_RENDERED]
        others = [u for u in found if u.resource in self._unseen or u.code != CHART_NOT_RENDERED]
        self._chart_sources = {source for u in releases for source in self._find_flux_sources(u)}
        self._chart_sources -= {source for u in others for source in self._find_flux_sources(u)}
        self._producers = {source.resource for source in outcome.catalog.sources}

    def list_objects(self) -> list[Resource]:
        """Return the objects whose pods are out of sight, but not the apps that were not built."""
        return [r for r, unseen in self._unseen.items() if unseen.code != _UNBUILT_APP]

    def has_operator(self, workload: Workload) -> bool:
        """Say whether an operator builds a workload's pods from more than its templates."""
        return not workload.kind.has_whole_templates and workload.resource not in self._unseen

    def explain_doubt(self, resource: Resource, differences: list[Difference]) -> Reason | None:
        """Say who may restart pods for these differences in an object, if anyone may."""
        routes = [d.route for d in differences if split_stamps(d)[1] and not d.is_same_amount]
        outside = [route for route in routes if route[0] != "metadata"]
        if resource.group.endswith(".fluxcd.io"):
            outside = [route for route in outside if route[:2] not in FLUX_TIMING]
        operator = Why.OPERATOR(kind=resource.kind)
        workload = self._workloads.get(resource)
        if unseen := self._unseen.get(resource):
            why = "it is not rendered" if unseen.code == _UNBUILT_APP else unseen.reason
            doubt = operator if unseen.code == KIND_UNKNOWN else Why.NOT_RENDERED(why=why)
            return doubt if outside else None
        if workload:
            annotated = any(route[:2] == ("metadata", "annotations") for route in routes)
            is_copied = annotated and workload.kind.annotations_reach_pods
            return operator if is_copied or (outside and self.has_operator(workload)) else None
        if resource.group == _FLUX_SOURCES:
            return Why.FLUX_SOURCE() if outside and resource not in self._chart_sources else None
        if resource in self._side.rendered and any(map(_is_resumed, differences)):
            return Why.RESUMED()
        is_known = resource in self._producers or resource in self._side.rendered
        if is_known or runs_no_pods(resource.group, resource.kind):
            return None
        return operator if any(map(_suggests_pods, outside)) else None

    def find_readers(
        self, catalogs: list[Catalog], existing: Container[Resource]
    ) -> dict[Resource, list[Resource]]:
        """Map each source, or Flux source, to the unseen objects among `existing` that read it."""
        readers: dict[Resource, list[Resource]] = {}
        for unseen in (*self._unseen.values(), *self._rendered):
            reader = unseen.resource
            if reader not in existing:
                continue
            read = [s.resource for catalog in catalogs for s in self._find_sources(unseen, catalog)]
            if reader in self._unseen or unseen.code != CHART_NOT_RENDERED:
                read += self._find_flux_sources(unseen)
            for resource in dict.fromkeys(read):
                readers.setdefault(resource, []).append(reader)
        return readers

    def _find_flux_sources(self, unseen: Unseen) -> Iterator[Resource]:
        reader = unseen.resource
        for route in _SOURCE_REFS:
            kind, namespace, name = (
                _get_text(reader, (*route, field)) for field in ("kind", "namespace", "name")
            )
            namespace = namespace or self._side.settings.namespace_of(reader)
            if source := self._flux_sources.get((kind, namespace, name)):
                yield source

    def _find_sources(self, unseen: Unseen, catalog: Catalog) -> Iterator[Source]:
        reader = unseen.resource
        for reference in self._find_references(unseen):
            is_for_pods = reference.route[:2] == _VALUES
            beside = ("spec", "targetNamespace") if is_for_pods else (*reference.route, "namespace")
            view = viewpoint(reader).moved_to(_get_text(reader, beside))
            for source in catalog.find(reference.kind, reference.name, view):
                # A rendered app shows the effect of every variable whose value is in Git.
                is_hidden = source.is_pointer or (
                    source.is_stand_in and reference.route[:2] == _VALUES_FROM
                )
                if reader in self._unseen or is_hidden:
                    yield source

    def _find_references(self, unseen: Unseen) -> list[Reference]:
        references = list(unseen.references)
        if unseen.resource not in self._unseen:
            return [
                reference
                for reference in references
                if reference.route[:2] in (_POST_BUILD, _VALUES_FROM)
                # The render shows which pods get the hash of `followRotation`.
                and value_at(unseen.resource.data, (*reference.route[:3], "valuesKey")) != HASH_KEY
            ]
        workload = self._workloads.get(unseen.resource)
        if workload:
            # Stamps already show the effect of a dependency, unless the chart reads it as values.
            known = set(map(by_name, workload.dependencies))
            return [r for r in references if r.route[:2] == _VALUES_FROM or by_name(r) not in known]
        if unseen.code == CHART_NOT_RENDERED:
            references += _guess_references(unseen.resource)
        return references


def _is_resumed(difference: Difference) -> bool:
    return difference.route == ("spec", "suspend") and difference.old == "true"


def _suggests_pods(route: Route) -> bool:
    return any(_POD_FIELD.search(str(step)) for step in route if step != "apiVersion")


def _guess_references(release: Resource) -> Iterator[Reference]:
    """Any string among a chart's values can be the name of a source."""
    for route, mapping in all_mappings(release.data):
        if route[:2] == _VALUES:
            for value in mapping.values():
                for name in value if isinstance(value, list) else [value]:
                    if isinstance(name, str) and name:
                        yield from (
                            Reference(kind, name, route) for kind in ("ConfigMap", "Secret")
                        )


def _get_text(resource: Resource, route: Route) -> str:
    value = value_at(resource.data, route)
    return value if isinstance(value, str) else ""
