"""Read from a Kustomization how kustomize-controller applies its objects."""

from krm_reloader.manifests import fields
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.repo.apps.model import RepoApp

_SPEC = ("spec",)


def read_apply_rules(app: RepoApp) -> ApplyRules:
    """Return an app's rules. Flux always applies server-side."""
    rules = ApplyRules("Flux", server_side=True)
    if app.is_bootstrap:
        return rules
    with app.declaration.checked():
        spec = fields.mapping(app.declaration.data, "spec", ())
        force, prune, suspend = (fields.flag(spec, f, _SPEC) for f in ("force", "prune", "suspend"))
        policy = fields.text(spec, "deletionPolicy", _SPEC) or "MirrorPrune"
    never_prunes = "" if prune else "its Kustomization has prune: false"
    on_deletion = {
        "MirrorPrune": never_prunes,
        "Orphan": "its Kustomization's deletionPolicy is Orphan",
    }
    return rules._replace(
        recreates="its Kustomization has force: true" if force else "",
        never_prunes=never_prunes,
        never_cascades="its Kustomization is suspended" if suspend else on_deletion.get(policy, ""),
        waits=f"the Kustomization {app.name} is resumed" if suspend else "",
    )
