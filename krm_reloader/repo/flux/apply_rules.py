"""Read from a Kustomization how kustomize-controller applies its objects."""

from contextlib import suppress

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import ApplyRules, IgnoredField, parse_pointer
from krm_reloader.repo.apps.model import RepoApp
from krm_reloader.settings.selectors import parse_selector, selects
from krm_reloader.stamping.patterns import matches_any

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
        ignore = [
            (fields.mapping(rule, "target", at), parse_pointer(str(pointer)))
            for at, rule in fields.mappings(spec, "ignore", _SPEC)
            for pointer in fields.sequence(rule, "paths", at)
        ]
    setting = f"spec.ignore of {app.name}"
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
        ignored_fields=lambda resource: [
            IgnoredField(path, setting) for target, path in ignore if _selects(target, resource)
        ],
    )


def _selects(target: Data, resource: Resource) -> bool:
    """Match a target as kustomize does. A selector or a pattern that is not valid matches."""
    names = {key: getattr(resource, key) for key in ("group", "kind", "name", "namespace")}
    names["version"] = resource.api_version.rpartition("/")[2]
    for key, name in names.items():
        if target.get(key) and not matches_any(f"(?:{target[key]})", name):
            return False
    for key, section in (("labelSelector", "labels"), ("annotationSelector", "annotations")):
        with suppress(ValueError):
            selector = parse_selector(str(target.get(key) or ""))
            if not selects(selector, resource.metadata.get(section) or {}):
                return False
    return True
