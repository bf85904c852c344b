"""How a controller applies an app's objects, and how an object's own annotations change that."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from krm_reloader.kinds.paths import Path
from krm_reloader.manifests.resource import Resource
from krm_reloader.yamltext.nodes import Route, value_at
from krm_reloader.yamltext.scalars import TRUE_WORDS

if TYPE_CHECKING:
    from krm_reloader.plan.reasons import Reason

FLUX_GROUP, SYNC_OPTIONS = "kustomize.toolkit.fluxcd.io", "argocd.argoproj.io/sync-options"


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

    reason: "Reason"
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
            skip = find_mark(both, f"{FLUX_GROUP}/reconcile", "disabled")
            skip = skip or find_mark(both, f"{FLUX_GROUP}/ssa", "Ignore")
            rules = self._replace(
                never_creates=skip,
                never_updates=skip or find_mark([resource], f"{FLUX_GROUP}/ssa", "IfNotPresent"),
                recreates=self.recreates or find_mark(both, f"{FLUX_GROUP}/force", "enabled"),
            )
        elif self.tool == "Argo CD":
            replaces = self.replaces or bool(find_mark(both, SYNC_OPTIONS, "Replace=true"))
            on, off = (
                find_mark([resource], SYNC_OPTIONS, f"ServerSideApply={value}")
                for value in ("true", "false")
            )
            server_side = bool(self.server_side or on) and not (off or replaces)
            force = "" if server_side else find_mark(both, SYNC_OPTIONS, "Force=true")
            rules = self._replace(server_side=server_side, replaces=replaces, recreates=force)
        is_release = (resource.group, resource.kind) == ("helm.toolkit.fluxcd.io", "HelmRelease")
        is_suspended = str(value_at(resource.data, ("spec", "suspend"))) in TRUE_WORDS
        if self.tool and is_release and is_suspended:
            rules = rules._replace(waits=f"the HelmRelease {resource.name} is resumed")
        return rules


def find_mark(resources: Sequence[Resource], key: str, value: str) -> str:
    """Return "KEY has VALUE" if one of the objects has that annotation. Flux also reads labels."""
    for resource in resources:
        label = value_at(resource.metadata, ("labels", key)) if key.startswith(FLUX_GROUP) else None
        if not (label or key in resource.annotations):
            continue
        words = f"{resource.annotations.get(key)},{label}".lower().split(",")
        if value.lower() in map(str.strip, words):
            return f"{key} is set to {value}"
    return ""
