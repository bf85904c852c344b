"""Run a release's post-renderers, each as a kustomize build of its own."""

from collections.abc import Sequence

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.resource import Resource
from krm_reloader.render import App, Kustomize
from krm_reloader.repo.apps.model import RepoApp
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.post_renderer import skips_post_renderers
from krm_reloader.stamping.targets.post_renderer import is_our_entry
from krm_reloader.yamltext.nodes import Route, with_value
from krm_reloader.yamltext.render import dump

_SPEC = ("spec",)
_FILE = "helm-output.yaml"
_LABEL_PREFIX = "helm.toolkit.fluxcd.io/"


def post_render(
    app: RepoApp, output: Text, objects: Sequence[Resource], workspace: Workspace
) -> list[Resource]:
    """Return the objects of Helm's `output` as helm-controller stores them, in a fixed order."""
    release = app.declaration
    with release.checked():
        entries = fields.mappings(release.data["spec"], "postRenderers", _SPEC)
        if workspace.is_bare:
            entries = [(at, entry) for at, entry in entries if not is_our_entry(entry)]
        builds = [_read_entry(entry, at) for at, entry in entries]
        common = fields.mapping(release.data["spec"], "commonMetadata", _SPEC)
        labels, annotations = (
            fields.mapping(common, key, (*_SPEC, "commonMetadata"))
            for key in ("labels", "annotations")
        )
    hooks = [resource for resource in objects if skips_post_renderers(resource, release)]
    others = [resource for resource in objects if resource not in hooks]
    text = "---\n".join(dump(resource.data) for resource in others) if hooks else output.text
    # Flux always passes the objects through kustomize, which respells some values.
    for options in builds or [Kustomize(replace={"resources": [_FILE]})]:
        if others:
            files = Checkout(workspace.checkout.copies).edit({_FILE: text.encode()})
            rendered = workspace.render(App(files.folder, options), workspace.policy(files.folder))
            text = rendered.texts[0].text
    origin = {f"{_LABEL_PREFIX}name": release.name, f"{_LABEL_PREFIX}namespace": app.own_namespace}
    added = {"labels": labels | origin, "annotations": annotations}
    built = [_add_metadata(r, added) for r in workspace.read(output._replace(text=text))]
    return sorted([*built, *hooks], key=lambda resource: resource.ref)


def _read_entry(entry: Data, at: Route) -> Kustomize:
    at, options = (*at, "kustomize"), fields.mapping(entry, "kustomize", at)
    for retired in options.keys() & {"patchesStrategicMerge", "patchesJson6902"}:
        raise FieldError((*at, retired), "is not supported in Flux 2.3 or later; use patches")
    patches = [
        {key: patch[key] for key in ("patch", "target") if key in patch}
        for _, patch in fields.mappings(options, "patches", at)
    ]
    images = [image for _, image in fields.mappings(options, "images", at)]
    return Kustomize(replace={"resources": [_FILE], "patches": patches, "images": images})


def _add_metadata(resource: Resource, added: dict[str, Data]) -> Resource:
    data = resource.data
    for key, values in added.items():
        with resource.checked():
            own = fields.mapping(resource.metadata, key, ("metadata",))
        data = with_value(data, ("metadata", key), own | values) if values else data
    return resource.with_data(data)
