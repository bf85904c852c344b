"""How a controller applies an app's objects, and how an object's own annotations change that."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from krm_reloader.kinds.paths import Path
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.reasons import Rank, Reason, Why
from krm_reloader.yamltext.nodes import Route, value_at, with_value
from krm_reloader.yamltext.scalars import TRUE_WORDS

_FLUX, _SYNC_OPTIONS = "kustomize.toolkit.fluxcd.io", "argocd.argoproj.io/sync-options"
# The annotations that stop each tool from pruning an object.
_KEEP_MARKS = (
    ("Helm", "helm.sh/resource-policy", "keep"),
    ("Argo CD", _SYNC_OPTIONS, "Prune=false"),
    ("Flux", f"{_FLUX}/prune", "disabled"),
    ("Flux", f"{_FLUX}/reconcile", "disabled"),
    ("Flux", f"{_FLUX}/ssa", "Ignore"),
)
_IGNORED = {"kept": Why.FIELD_IGNORED, "no-sync": Why.NO_SYNC, "unknown": Why.MAYBE_IGNORED}


class IgnoredField(NamedTuple):
    """A field that a controller is told to ignore."""

    path: Path  # As in a JSON pointer, digits are a list's index. None is every item or key.
    setting: str  # For a message, such as "spec.ignore"
    # `kept`: the field keeps its live value. `no-sync`: a change of the field starts no sync, but
    # any sync applies it. `unknown`: the setting may cover fields under `path`.
    effect: Literal["kept", "no-sync", "unknown"] = "kept"


def parse_pointer(pointer: str) -> Path:
    """Turn a JSON pointer into a path.

    >>> parse_pointer("/metadata/labels/a~1b")
    ('metadata', 'labels', 'a/b')
    """
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])


class RestartCause(NamedTuple):
    """Why a workload restarts, or may restart, whatever its two manifests show."""

    reason: Reason
    is_certain: bool
    unsteady: Sequence[Route] = ()  # Fields that differ between any two renders


class ApplyRules(NamedTuple):
    """How objects are applied. Each text is empty, or says why: "its app has spec.force"."""

    tool: Literal["", "Flux", "Argo CD", "Helm"] = ""  # Empty if the tool is not known
    server_side: bool = False
    replaces: bool = False  # The whole object is sent, as by `kubectl replace`.
    recreates: str = ""  # An object whose update is refused is deleted and created again.
    never_creates: str = ""
    never_updates: str = ""
    never_prunes: str = ""  # An object that leaves the app stays in the cluster.
    never_cascades: str = ""  # The objects stay in the cluster when the app itself is deleted.
    waits: str = ""  # Follows "waits until", as in "the Kustomization shop/web is resumed".
    ignored_fields: Callable[[Resource], Sequence[IgnoredField]] = lambda _: ()
    find_restart: Callable[[Resource], RestartCause | None] = lambda _: None

    def for_object(self, resource: Resource, live: Resource | None = None) -> "ApplyRules":
        """Return the rules for one object. `live` is the version that the cluster has now."""
        both, rules = [resource, live] if live else [resource], self
        if self.tool == "Flux":
            skip = _find_mark(both, f"{_FLUX}/reconcile", "disabled")
            skip = skip or _find_mark(both, f"{_FLUX}/ssa", "Ignore")
            rules = self._replace(
                never_creates=skip,
                never_updates=skip or _find_mark([resource], f"{_FLUX}/ssa", "IfNotPresent"),
                recreates=self.recreates or _find_mark(both, f"{_FLUX}/force", "enabled"),
            )
        elif self.tool == "Argo CD":
            replaces = self.replaces or bool(_find_mark(both, _SYNC_OPTIONS, "Replace=true"))
            on, off = (
                _find_mark([resource], _SYNC_OPTIONS, f"ServerSideApply={value}")
                for value in ("true", "false")
            )
            server_side = bool(self.server_side or on) and not (off or replaces)
            force = "" if server_side else _find_mark(both, _SYNC_OPTIONS, "Force=true")
            rules = self._replace(server_side=server_side, replaces=replaces, recreates=force)
        is_release = (resource.group, resource.kind) == ("helm.toolkit.fluxcd.io", "HelmRelease")
        is_suspended = str(value_at(resource.data, ("spec", "suspend"))) in TRUE_WORDS
        if self.tool and is_release and is_suspended:
            rules = rules._replace(waits=f"the HelmRelease {resource.name} is resumed")
        return rules


def explain_kept(resource: Resource, rules: ApplyRules) -> list[Reason]:
    """Say why an object that leaves the manifests stays in the cluster, if it does."""
    causes = [(tool, _find_mark([resource], key, value)) for tool, key, value in _KEEP_MARKS]
    return [
        Why.NOT_PRUNED(tool=tool, why=why)
        for tool, why in [(rules.tool, rules.never_prunes), *causes]
        if why and rules.tool in ("", tool)
    ]


def undo_ignored_edits(
    old: Resource, new: Resource, rules: ApplyRules, *, is_synced: bool
) -> tuple[Resource, list[Reason]]:
    """Return `new` with OLD's value in each field that is not applied, and a note on each field.

    `is_synced` says that another change makes Argo CD sync the object's app.
    """
    data, notes = new.data, []
    for path, setting, effect in rules.ignored_fields(new):
        if effect == "no-sync" and is_synced:
            continue
        for route in list(find_edits(old.data, data, path)):
            notes.append(_IGNORED[effect](Rank.CAUTION, field=route, setting=setting))
            if effect != "unknown":
                data = with_value(data, route, value_at(old.data, route))
    return (new if data is new.data else new.with_data(data)), notes


def _find_mark(resources: Sequence[Resource], key: str, value: str) -> str:
    """Return "KEY has VALUE" if one of the objects has that annotation. Flux also reads labels."""
    for resource in resources:
        label = value_at(resource.metadata, ("labels", key)) if key.startswith(_FLUX) else None
        if not (label or key in resource.annotations):
            continue
        words = f"{resource.annotations.get(key)},{label}".lower().split(",")
        if value.lower() in map(str.strip, words):
            return f"{key} is set to {value}"
    return ""


def find_edits(old: Any, new: Any, path: Path | None = None, at: Route = ()) -> Iterator[Route]:
    """Yield the route of each field at `path` that differs, or with no path of each scalar."""
    if old == new:
        return
    if path == () or (path is None and not isinstance(old or new, dict | list)):
        yield at
        return
    steps: list[str | int] = []
    if isinstance(old, list) and isinstance(new, list):
        steps += range(min(len(old), len(new)))
    elif all(isinstance(side, dict | None) for side in (old, new)):
        steps += {**(new or {}), **(old or {})}
    for step in steps:
        if not path or path[0] in (None, str(step)):
            below = (value_at(side, (step,)) for side in (old, new))
            yield from find_edits(next(below), next(below), path and path[1:], (*at, step))
