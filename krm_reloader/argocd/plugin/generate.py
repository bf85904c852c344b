"""Render an app as Argo CD would have, and stamp it."""

from krm_reloader import pipeline
from krm_reloader.argocd.source.deployable import (
    is_deployed,
    left_out,
    refuse_other_documents,
    replaced_duplicates,
    without_local_objects,
)
from krm_reloader.inputs import Input
from krm_reloader.manifests.writing import concatenate
from krm_reloader.render import App, Policy, render_twice
from krm_reloader.render.random_values import random_keys
from krm_reloader.results import Result, failure
from krm_reloader.settings.table import Settings


def generate(
    app: App, policy: Policy, settings: Settings, *, allow_empty: bool
) -> tuple[str, list[Result]]:
    """Return the stamped objects as one stream, and the warnings and infos."""
    texts, again = render_twice(app, policy)
    given = Input(texts, everything=True)
    for manifest in given.manifests:
        refuse_other_documents(manifest)
    by_text = [manifest.resources() for manifest in given.manifests]
    resources = [resource for found in by_text for resource in found]
    replaced = replaced_duplicates(resources, settings.namespace)
    # Edition 1 hashes every duplicate into the stamp, and its stamps never change.
    counted = [r for r in resources if settings.edition == 1 or r not in replaced]
    outcome = pipeline.run(counted, settings, random_keys=random_keys(resources, again))
    # Local-config objects go only now, since config files are rendered from them.
    kept = []
    for text, found in zip(given.written(outcome), by_text, strict=True):
        objects = len(found)
        if not all(map(is_deployed, found)):
            text, objects = without_local_objects(text)
        if objects:
            kept.append(text.text)
    if not kept and not allow_empty:
        cure = (
            "check the app's path and parameters, or set the plugin parameter allowEmpty if the "
            "app should be empty"
        )
        raise failure(
            "render-empty",
            f"the app renders no objects, so Argo CD could prune all of its resources; {cure}",
        )
    notes = [left_out(resource) for resource in resources if not is_deployed(resource)]
    return concatenate(kept), [*outcome.results, *settings.judged([*replaced.values(), *notes])]
