"""Compare the stamps that workloads have with those that they should have."""

from collections.abc import Iterator
from itertools import chain

from krm_reloader import pipeline
from krm_reloader.manifests.resource import Resource
from krm_reloader.pipeline import Outcome
from krm_reloader.reports.earlier_names import with_guessed_names
from krm_reloader.results import ReloaderError, Result
from krm_reloader.settings.table import STRATEGIES, Settings
from krm_reloader.stamping.dependencies import Dependency, by_name
from krm_reloader.stamping.scope import OWNER
from krm_reloader.stamping.sources.resolving import stem
from krm_reloader.stamping.stamps import Stamp, is_recorded, stamp_names
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import Route


def check(resources: list[Resource], settings: Settings) -> tuple[Outcome, list[Result]]:
    """Return a run's outcome, and a finding for each target or config file that is out of date."""
    runs = _runs(resources, settings)
    outcome = next(runs)
    findings = [_findings(workload, settings) for workload in outcome.workloads]
    if any(findings) and (second := next(runs, None)):
        outcome = second
        again = (_findings(workload, settings) for workload in outcome.workloads)
        findings = [first and other for first, other in zip(findings, again, strict=True)]
    unwritten = [
        _finding(resource, "the configFiles rules would edit this object")
        for resource in outcome.rewritten
    ]
    unwritten += [
        _finding(beside, f"the configFiles rules would create ConfigMap {data['metadata']['name']}")
        for data, beside in outcome.created
    ]
    return outcome, [*unwritten, *chain.from_iterable(findings)]


def _finding(resource: Resource, message: str, route: Route = ()) -> Result:
    return resource.result("error", "stamp-stale", message, route)


def _runs(resources: list[Resource], settings: Settings) -> Iterator[Outcome]:
    """Run on the objects as they are, then as a function inside kustomize may have seen them."""
    try:
        yield pipeline.run(resources, settings)
    except ReloaderError as error:
        # A source that `onMissing: error` found missing may be in the input under its final name.
        try:
            yield pipeline.run(with_guessed_names(resources, settings), settings)
        except ReloaderError:
            raise error from None
    else:
        if (guessed := with_guessed_names(resources, settings)) != resources:
            yield pipeline.run(guessed, settings)


def _findings(workload: Workload, settings: Settings) -> list[Result]:
    resource, findings = workload.resource, []
    namespace = settings.namespace_of(resource)
    if workload.claimed:
        findings.append(
            _finding(resource, f"missing owner annotation; expected {OWNER}: {settings.id}")
        )
    strategy = workload.kind.strategy or settings.strategy
    for target, dependencies, stamps in workload.targets:
        if target.has_exactly(stamps):
            continue
        present = target.present()
        dependencies = _as_stamped(dependencies, present)
        wanted = target.wanted(dependencies, strategy, namespace, [])
        if target.has_exactly(wanted):
            continue
        faults = list(_faults(present, wanted, dependencies)) or [
            "its stamps have the correct values, but are in the wrong position in the pod template"
        ]
        for other in STRATEGIES:
            is_other = set(present) == set(target.wanted(dependencies, other, namespace, []))
            if present and is_other and set(present) != set(wanted):
                faults = [
                    f"its stamps were written with strategy {other}, but this run uses {strategy}"
                ]
        findings.append(_finding(resource, "; ".join(faults), target.route))
    return findings


def _as_stamped(dependencies: list[Dependency], present: list[Stamp]) -> list[Dependency]:
    """Drop the hash suffix from each name whose stamp was made without it."""
    names = {stamp.name for stamp in present}
    renamed = []
    for dependency in dependencies:
        kind, name = dependency.kind, stem(dependency.name)
        is_stamped = names & stamp_names(kind, name) or is_recorded(name, present)
        renamed.append(dependency._replace(name=name) if is_stamped else dependency)
    return sorted(renamed, key=by_name)


def _faults(
    present: list[Stamp], wanted: list[Stamp], dependencies: list[Dependency]
) -> Iterator[str]:
    sources = {
        name: f"{dependency.kind} {dependency.name}"
        for dependency in dependencies
        for name in stamp_names(dependency.kind, dependency.name)
    }
    present_names = {stamp.name for stamp in present}
    wanted_names = {stamp.name for stamp in wanted}
    outdated = [stamp.name for stamp in wanted if stamp not in present]
    surplus = [
        s.name
        for s in present
        if s.name not in outdated and (s not in wanted or present.count(s) > 1)
    ]
    groups = {
        "missing stamp for": [name for name in outdated if name not in present_names],
        "stale stamp for": [name for name in outdated if name in present_names],
        "stale stamp, no longer needed:": sorted(set(surplus)),
    }
    for fault, names in groups.items():
        listed = (sources.get(name, name) if name in wanted_names else name for name in names)
        if names:
            yield f"{fault} {', '.join(listed)}"
