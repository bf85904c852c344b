"""Each side of a plan: its objects, and what a run decides for them."""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from typing import NamedTuple

from krm_reloader import pipeline
from krm_reloader.kinds.tools import is_for_tool
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.pipeline import Outcome
from krm_reloader.plan.apiserver import exports
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.results import ReloaderError
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.checks.unseen import Unseen
from krm_reloader.stamping.decide import with_untracked_sources
from krm_reloader.stamping.workloads import Workload, never_stamped_kind

_WRITING = ("templates", "values", "set")
_TEST_HOOKS = {"test", "test-success", "test-failure"}


class Side(NamedTuple):
    """OLD or NEW: its objects, and the settings that stamp them."""

    resources: list[Resource]
    settings: Settings
    is_final: bool = False  # The objects are applied as they are, so nothing is stamped in memory.
    restamps: bool = False  # Stamp the objects in memory even if they already hold stamps.
    app_of: Callable[[Resource], str] = lambda _: ""
    rendered: Collection[Resource] = ()  # The Kustomizations and Applications that were built
    unseen: Sequence[Unseen] = ()  # The apps that could not be built
    outcome: Outcome | None = None  # Saves a second run, if the caller has already made one.
    # Whether the first object's app is applied only after the second object's app.
    waits_for: Callable[[Resource, Resource], bool] = lambda *_: False
    rules_of: Callable[[Resource], ApplyRules | None] = lambda _: None  # Those of the object's app
    release_of: Callable[[Resource], str] = lambda _: ""  # The HelmRelease that renders the object
    is_counted: Callable[[Resource], bool] = lambda _: False  # Count the object if it is unseen.
    lacks_location: Callable[[Resource], bool] = lambda _: False  # Stamps cannot be committed.
    is_spared: Callable[[Resource], bool] = lambda _: False  # The baseline holds its stamps back.


def is_applied(resource: Resource) -> bool:
    """Say whether an object is meant for the cluster, and not only for `helm test`."""
    hooks = resource.annotations.get("helm.sh/hook")
    if isinstance(hooks, str) and set(map(str.strip, hooks.split(","))) <= _TEST_HOOKS:
        return False
    return bool(resource.name) and not resource.is_local and not is_for_tool(resource)


def find_workloads(outcome: Outcome) -> dict[Resource, Workload]:
    """Return every object that runs pods, stamped or not, with the sources that it uses."""
    workloads = {workload.resource: workload for workload in outcome.workloads}
    for resource in outcome.resources:
        if resource not in workloads and (kind := never_stamped_kind(resource)):
            reason = f"a {resource.kind} is never stamped"
            workloads[resource] = Workload(resource, kind, resource.data, skipped=reason)
    return {
        resource: with_untracked_sources(workload, outcome.catalog)
        if workload.skipped
        else workload
        for resource, workload in workloads.items()
    }


def run_new(side: Side) -> Outcome:
    """Run NEW with every check."""
    settings = _disable_writing(side.settings) if side.is_final else side.settings
    return side.outcome or pipeline.run(side.resources, settings, rendered=side.rendered)


def run_old(side: Side) -> Outcome:
    """Run OLD without the checks that guard a deployment, because NEW may be the fix."""
    if side.outcome:
        return side.outcome._replace(results=[])
    resources = [resource for resource in side.resources if not _is_controlled(resource)]
    is_final = side.is_final or all(map(exports.looks_live, filter(is_applied, resources)))
    settings = _disable_writing(side.settings) if is_final else copy(side.settings)
    settings.on_missing, settings.deny = "ignore", ()
    settings.config_files = tuple(_drop_fields(rule, ("schema",)) for rule in settings.config_files)
    results = []
    try:
        outcome = pipeline.run(resources, settings, rendered=side.rendered, with_infos=False)
    except ReloaderError as error:
        if not settings.config_files:
            raise
        settings.config_files = ()
        outcome = pipeline.run(resources, settings, rendered=side.rendered, with_infos=False)
        fault = error.results[0]
        message = (
            "the configFiles rules fail on OLD, so the plan reads OLD without those rules: "
            f"{fault.message}"
        )
        results.append(
            fault._replace(severity="warning", message=message).with_code("old-config-files")
        )
    return outcome._replace(results=results)


def _disable_writing(settings: Settings) -> Settings:
    """Where config files are already rendered, the rules only read them, to name parameters."""
    reading = copy(settings)
    rules = (rule for rule in settings.config_files if "dynamic" in rule or "static" in rule)
    reading.config_files = tuple(_drop_fields(rule, _WRITING) for rule in rules)
    return reading


def _drop_fields(rule: Data, fields: tuple[str, ...]) -> Data:
    return {field: value for field, value in rule.items() if field not in fields}


def _is_controlled(resource: Resource) -> bool:
    owners = resource.metadata.get("ownerReferences")
    return (
        resource.kind in ("Pod", "ReplicaSet", "ControllerRevision", "Job")
        and exports.looks_live(resource)
        and bool(owners)
    )
