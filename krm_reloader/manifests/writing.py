"""Write a manifest back: its own text, with changed objects spliced and new ones added."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.files import STDIN
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import ReloaderError, Result
from krm_reloader.yamltext.nodes import (
    Document,
    Route,
    TextError,
    value_at,
    with_value,
    with_values,
)
from krm_reloader.yamltext.render import Flow, dump
from krm_reloader.yamltext.whole_text import BOM, WholeText


def write(
    manifest: Manifest,
    changed: Iterable[Resource] = (),
    created: Sequence[Data] = (),
    results: Iterable[Result] = (),
) -> str:
    """Return the manifest's text with `changed` objects in their places.

    Only a ResourceList has room for `results`.
    """
    return "".join(write_in_parts(manifest, changed, created, results))


def write_in_parts(
    manifest: Manifest,
    changed: Iterable[Resource],
    created: Sequence[Data],
    results: Iterable[Result],
) -> Iterator[str]:
    """Return the same text a part at a time. Any error comes before the first."""
    changes: dict[Document, list[tuple[Route, Any]]] = {}
    for resource in changed:
        if place := resource.place:
            changes.setdefault(place.document, []).append((place.route, resource.data))
    roots = {document: with_values(document.root, new) for document, new in changes.items()}
    if manifest.envelope:
        document = manifest.documents[0]
        root = _with_results(roots.get(document, document.root), _as_items(results, manifest))
        if created:
            root = with_value(root, ("items",), [*(root.get("items") or []), *created])
        if root is not document.root:
            roots[document] = root
    try:
        parts = manifest.source.edited_in_parts(roots.items(), is_manifest=True)
    except TextError as error:
        raise manifest.error(error) from None
    if created and not manifest.envelope:
        return iter([_with_documents("".join(parts), manifest, created)])
    return parts


def _with_results(root: Data, items: list[Data]) -> Data:
    # v1alpha1 wraps the list in an object.
    route = ("results", "items") if isinstance(root.get("results"), dict) else ("results",)
    earlier = value_at(root, route)
    earlier = earlier if isinstance(earlier, list) else []
    seen = {_identity(item) for item in earlier}
    new = [item for item in items if not seen or _identity(item) not in seen]
    return with_value(root, route, [*earlier, *new]) if new else root


def _identity(item: Any) -> tuple[str, ...]:
    """The field is left out, since a stamp that is removed shifts the indexes in its path."""
    ref = (("resourceRef", key) for key in ("kind", "namespace", "name"))
    routes = (("message",), ("severity",), *ref)
    return tuple(str(value_at(item, route)) for route in routes)


def _as_items(results: Iterable[Result], manifest: Manifest) -> list[Data]:
    """Return the results as a ResourceList holds them."""
    objects: list[Resource] = []
    # The error to report can be that one of these cannot be read.
    with suppress(ReloaderError):
        objects += filter(None, [manifest.function_config()])
    with suppress(ReloaderError):
        objects += manifest.resources()
    indexes = {(found.ref, found.origin): found.origin_index for found in objects if found.origin}
    return [
        _as_item(result, indexes.get((result.resource, result.origin)) if result.resource else None)
        for result in results
    ]


def _as_item(result: Result, index: int | None) -> Data:
    item: Data = {"message": result.message, "severity": result.severity}
    if ref := result.resource:
        item["resourceRef"] = {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name}
        if ref.namespace:
            item["resourceRef"]["namespace"] = ref.namespace
    if result.field:
        item["field"] = {"path": result.field}
    if path := result.origin or (not ref and result.file != STDIN and result.file):
        item["file"] = {"path": path} if index is None else {"path": path, "index": index}
    if result.code:
        item["tags"] = {"code": result.code}
    return item


def _with_documents(text: str, manifest: Manifest, created: Sequence[Data]) -> str:
    if manifest.documents and manifest.documents[0].json:
        added = "".join(Flow(json=True, step="  ").value(data) + "\n" for data in created)
    else:
        added = "".join(f"---\n{dump(data)}" for data in created)
    lead = "" if text.endswith("\n") else "\n"
    return text + (lead + added).replace("\n", manifest.source.newline)


def concatenate(texts: Sequence[str]) -> str:
    """Join the texts of several files into one stream: JSON if all are, else YAML."""
    texts = [text.removeprefix(BOM) for text in texts]
    parts = [(text, _json_values(text)) for text in texts]
    if all(values for _, values in parts):
        return "".join(text.rstrip("\n") + "\n" for text, _ in parts)
    stream = ""
    for text, values in parts:
        for part in map(_as_yaml, values) if values else [text]:
            opening = part.lstrip("\r\n")
            if opening.startswith("%"):
                stream += "...\n" if stream else ""
            elif (stream or values) and not opening.startswith(("---\n", "---\r", "--- ")):
                stream += "---\n"
            elif stream:
                # A `|+` value at the end of the last file would take in the blank lines.
                part = opening
            stream += part if not part or part.endswith("\n") else part + "\n"
    return stream


def _json_values(text: str) -> list[Document]:
    whole = WholeText(text)
    if not whole.looks_like_json():
        return []
    try:
        return [document for document in whole.documents() if document.json]
    except TextError:
        # `argocd convert` passes on a Helm template, which can start with a brace.
        return []


def _as_yaml(document: Document) -> str:
    text = document.text[document.start : document.end]
    # YAML reads JSON, but for some escapes and some characters that JSON leaves unescaped.
    if text.isascii() and "\\u" not in text and "\\/" not in text and "\x7f" not in text:
        return text
    return Flow(json=True, step="  ").value(document.root)
