"""Read from an Application how Argo CD applies its objects."""

from collections.abc import Sequence

from krm_reloader.manifests import fields
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.repo.apps.model import RepoApp
from krm_reloader.repo.argocd.ignore_differences import Rule
from krm_reloader.settings.values import GO_TRUE

# With this finalizer, deleting an Application also deletes its objects.
FINALIZER = "resources-finalizer.argocd.argoproj.io"

_SKIP_RECONCILE = "argocd.argoproj.io/skip-reconcile"
_POLICY = ("spec", "syncPolicy")
_AUTOMATED = (*_POLICY, "automated")


def read_apply_rules(app: RepoApp, global_rules: Sequence[Rule]) -> ApplyRules:
    """Return an app's rules. Argo CD applies client-side unless a sync option says otherwise."""
    declaration = app.declaration
    with declaration.checked():
        spec = fields.mapping(declaration.data, "spec", ())
        policy = fields.mapping(spec, "syncPolicy", ("spec",))
        own_rules = fields.mappings(spec, "ignoreDifferences", ("spec",))
        options = fields.sequence(policy, "syncOptions", _POLICY)
        automated = fields.mapping(policy, "automated", _POLICY)
        is_automated = policy.get("automated") is not None and (
            automated.get("enabled") is None or fields.flag(automated, "enabled", _AUTOMATED)
        )
        prunes = fields.flag(automated, "prune", _AUTOMATED)
        finalizers = fields.sequence(declaration.metadata, "finalizers", ("metadata",))
    never_prunes = ""
    if "Prune=false" in options:
        never_prunes = "its Application has the sync option Prune=false"
    elif is_automated and not prunes:
        never_prunes = "its Application's automated sync does not set prune: true"
    cascades = any(str(name).partition("/")[0] == FINALIZER for name in finalizers)
    rules = [
        *(Rule(data, f"ignoreDifferences of {app.name}") for _, data in own_rules),
        *global_rules,
    ]
    # With the second option, a sync passes over an object that differs only in ignored fields.
    is_respected = (
        "RespectIgnoreDifferences=true" in options or "ApplyOutOfSyncOnly=true" in options
    )
    waits = "" if is_automated else f"someone syncs {app.name}, which has no automated sync"
    if str(declaration.annotations.get(_SKIP_RECONCILE)) in GO_TRUE:
        waits = f"the annotation {_SKIP_RECONCILE} is removed from {app.name}"
    return ApplyRules(
        "Argo CD",
        server_side="ServerSideApply=true" in options,
        replaces="Replace=true" in options,
        never_prunes=never_prunes,
        never_cascades=""
        if cascades
        else f"its Application does not have the finalizer {FINALIZER}",
        waits=waits,
        ignored_fields=lambda resource: [
            field
            for rule in rules
            for field in rule.list_fields(resource, is_respected=is_respected)
        ],
    )
