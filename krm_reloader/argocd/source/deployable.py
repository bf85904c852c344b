"""Tell which objects of a render Argo CD should apply, and leave only those in a text."""

from collections.abc import Sequence
from typing import Any

from krm_reloader.kinds.tools import is_for_tool, is_lock
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Place, Resource
from krm_reloader.results import Result, failure
from krm_reloader.settings.load import API_VERSION
from krm_reloader.yamltext.nodes import TextError
from krm_reloader.yamltext.whole_text import WholeText


def refuse_other_documents(manifest: Manifest) -> None:
    """Fail on a document that is no object. Dropped, it might be pruned for a typing mistake."""
    for document in manifest.documents:
        root = document.root if isinstance(document.root, dict) else {}
        api_version, kind = root.get("apiVersion"), root.get("kind")
        place = Place(manifest.file, manifest.source, document, ())
        if not all(isinstance(word, str) and word for word in (api_version, kind)):
            message = "is not a Kubernetes object; give it an apiVersion and a kind, or remove it"
        elif _no_cluster_takes(Resource(str(api_version), str(kind), root, place)):
            message = (
                f"is a {kind}, which cannot be applied to a cluster; if this file is meant to "
                "build the app, set the app's path to the file's folder. Otherwise, move the file "
                "out of the app's folder"
            )
        else:
            continue
        raise failure("object-invalid", message, file=manifest.file, line=place.line(()))


def _no_cluster_takes(resource: Resource) -> bool:
    return is_for_tool(resource) and is_deployed(resource)


def is_deployed(resource: Resource) -> bool:
    """Say whether the object is printed. Local config, locks and our own configs are not."""
    return not (resource.is_local or is_lock(resource) or resource.api_version == API_VERSION)


def left_out(resource: Resource) -> Result:
    """Say why an object is not printed."""
    if is_lock(resource):
        return resource.info("is a krm-reloader lock, so it is left out of the output")
    if resource.api_version == API_VERSION:
        message = (
            "has no effect; to use these settings, set the plugin parameter config to the path of "
            "this file"
        )
        return resource.warning("config-unused", message)
    return resource.info("is annotated as local-config, so it is left out of the output")


def replaced_duplicates(resources: Sequence[Resource], namespace: str) -> dict[Resource, Result]:
    """Warn about each object that a later one replaces. `namespace` is the destination's."""
    latest: dict[tuple[str, ...], Resource] = {}
    replaced = {}
    for resource in resources:
        if not is_deployed(resource):
            continue
        # An object with only a generateName is new on every sync.
        if not resource.metadata.get("name"):
            continue
        key = (resource.group, resource.kind, resource.namespace or namespace, resource.name)
        if key in latest:
            message = (
                "is defined again later, and Argo CD applies only the last copy; remove one copy"
            )
            replaced[latest[key]] = latest[key].warning("object-repeated", message)
        latest[key] = resource
    return replaced


def without_local_objects(text: Text) -> tuple[Text, int]:
    """Return the text less the objects that are not deployed, and how many it still holds."""
    manifest = Manifest(text.text, text.file)
    resources = manifest.resources()
    gone = [resource.data for resource in resources if not is_deployed(resource)]
    try:
        return text._replace(text=_without(text.text, gone)), len(resources) - len(gone)
    except TextError as error:
        raise manifest.error(error) from None


def _without(text: str, gone: list[Data]) -> str:
    """Cut objects out, first from lists and then as whole documents."""
    source = WholeText(text)
    roots = ((document, _without_items(document.root, gone)) for document in source.documents())
    text = source.edited((document, root) for document, root in roots if root != document.root)
    for document in reversed(WholeText(text).documents()):
        if document.root in gone:
            text = (
                text[: document.absolute(document.start)] + text[document.absolute(document.end) :]
            )
    return text


def _without_items(root: Any, gone: list[Data]) -> Any:
    if not isinstance(root, dict) or not str(root.get("kind")).endswith("List"):
        return root
    if not isinstance(root.get("items"), list):
        return root
    return {
        **root,
        "items": [_without_items(item, gone) for item in root["items"] if item not in gone],
    }
