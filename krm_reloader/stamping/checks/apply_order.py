"""Notice a source that Argo CD or Helm applies after the workload that uses it."""

import re
from collections.abc import Iterator

from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result
from krm_reloader.stamping.workloads import Workload

_ARGO_HOOK = "argocd.argoproj.io/hook"
_HELM_HOOK = "helm.sh/hook"
_SYNC_WAVE = "argocd.argoproj.io/sync-wave"
_HOOK_WEIGHT = "helm.sh/hook-weight"
# When each hook runs in an update, where 0 is with the ordinary objects.
_PHASES = {"PreSync": -1, "pre-upgrade": -1, "Sync": 0, "PostSync": 1, "post-upgrade": 1}


def why_applied_later(source: Resource, workload: Resource) -> str:
    """Return why an update writes a source after its workload, or "" if it does not."""
    if not source.annotations and not workload.annotations:
        return ""
    source_phase, workload_phase = _phase(source), _phase(workload)
    if source_phase is None or workload_phase is None or source_phase < workload_phase:
        return ""
    if source_phase > workload_phase:
        if source_phase > 0:
            return f"the {source.kind} is a hook that runs after the workload is applied"
        return f"the workload is a hook that runs before the {source.kind} is applied"
    source_wave, workload_wave = _wave(source), _wave(workload)
    if source_wave > workload_wave:
        return (
            f"the {source.kind} is in sync wave {source_wave}, and the workload is in sync wave "
            f"{workload_wave}"
        )
    return ""


def late_sources(workload: Workload, *, has_many_apps: bool) -> Iterator[Result]:
    """Warn where a stamp would start pods before the new content is there.

    Waves order only the objects of one app. Among many apps, one file or build is one app.
    """
    for dependency in workload.dependencies:
        if dependency.state != "tracked":
            continue
        # A shared source may be repeated by every app, and the first copy stands for all.
        source = dependency.sources[0].resource
        why = why_applied_later(source, workload.resource)
        if why and (not has_many_apps or _are_from_one_text(source, workload.resource)):
            message = (
                f"new pods can start before {dependency.kind} {dependency.name} is updated and "
                f"keep running with its old content, because {why}; apply the {source.kind} "
                "before the workload or together with it"
            )
            yield workload.resource.warning("source-late", message, dependency.references[0].route)


def _are_from_one_text(one: Resource, other: Resource) -> bool:
    return bool(one.place and other.place and one.place.source is other.place.source)


def _phase(resource: Resource) -> int | None:
    """Return an object's earliest phase, or None for a hook that no update runs."""
    hooks = resource.annotations.get(_ARGO_HOOK) or resource.annotations.get(_HELM_HOOK)
    if not hooks:
        return 0
    names = map(str.strip, str(hooks).split(","))
    return min((_PHASES[name] for name in names if name in _PHASES), default=None)


def _wave(resource: Resource) -> int:
    """Argo CD falls back on Helm's hook weight, and takes what is no number for 0."""
    for key in (_SYNC_WAVE, _HOOK_WEIGHT):
        text = resource.annotations.get(key)
        if isinstance(text, str) and re.fullmatch(r"[-+]?[0-9]{1,18}", text):
            return int(text)
    return 0
