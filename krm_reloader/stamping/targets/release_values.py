"""A HelmRelease's values as its chart will get them, and the strings and annotations in them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.stamping.selection import Annotated
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.resolving import viewpoint
from krm_reloader.yamltext.nodes import Route, TextError, overlaid, value_at
from krm_reloader.yamltext.whole_text import WholeText

_RELEASE_FIELD = regex(r"\{\{-?\s*\$?\.Release\.(Name|Namespace)\s*-?\}\}")
_INLINE: Route = ("spec", "values")


class ReleaseValues:
    """The merged values of a HelmRelease.

    `strings` has each distinct string with the place where it first stands, and `annotations`
    each map with keys that look like annotations. `release` has the `Name` and `Namespace` of
    the Helm release, which are filled in.
    """

    def __init__(self, release: Resource, namespace: str, catalog: Catalog) -> None:
        spec = fields.mapping(release.data, "spec", ())
        target = fields.text(spec, "targetNamespace", ("spec",))
        default_name = f"{target}-{release.name}" if target else release.name
        self.release = {
            "Name": fields.text(spec, "releaseName", ("spec",)) or default_name,
            "Namespace": target or namespace,
        }
        self._resource = release
        self._inline = fields.mapping(spec, "values", ("spec",))
        self.strings: dict[str, Route] = {}
        self.annotations: list[Annotated] = []
        merged: Data = {}
        for at, entry in fields.mappings(spec, "valuesFrom", ("spec",)):
            for text in _texts(release, entry, at, catalog):
                if entry.get("targetPath"):
                    for value in _set_values(text, fields.flag(entry, "literal", at)):
                        self.strings.setdefault(self._filled(value), at)
                else:
                    merged = overlaid(merged, _parsed(text))
        self._walk(overlaid(merged, self._inline), ())

    def _walk(self, value: Any, at: Route) -> None:
        if isinstance(value, str):
            text = self._filled(value)
            if text not in self.strings:
                self.strings[text] = self._place(at)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                self._walk(item, (*at, index))
        elif isinstance(value, dict):
            texts = {
                k: self._filled(v) for k, v in value.items() if "/" in str(k) and isinstance(v, str)
            }
            if texts:
                self.annotations.append(Annotated(self._resource, self._place(at), texts))
            for key, item in value.items():
                self._walk(item, (*at, str(key)))

    def _filled(self, text: str) -> str:
        return _RELEASE_FIELD.sub(lambda found: self.release[found[1]], text)

    def _place(self, at: Route) -> Route:
        is_inline = value_at(self._inline, at) is not None
        return (*_INLINE, *at) if is_inline else ("spec", "valuesFrom")


def _texts(release: Resource, entry: Data, at: Route, catalog: Catalog) -> Iterator[str]:
    """Yield the text that an entry of `valuesFrom` names, if the input shows it in clear."""
    kind, name = fields.text(entry, "kind", at), fields.text(entry, "name", at)
    key = fields.text(entry, "valuesKey", at) or "values.yaml"
    for source in catalog.find(kind, name, viewpoint(release)):
        if not source.is_stand_in and key in source.content.values:
            yield source.content.values[key].decode(errors="replace")


def _set_values(text: str, is_literal: bool) -> list[str]:
    """Return the strings that a text gives to a `targetPath`, which Flux reads as Helm's `--set`.

    >>> _set_values("'a'", False), _set_values("{a,b},other=c", False), _set_values("'a'", True)
    (['a'], ['a', 'b', 'c'], ["'a'"])
    """
    text = text.strip()
    if is_literal:
        return [text]
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text.strip("'\"")
    # A comma ends an item of a list, or starts another assignment. `{{ }}` is a template.
    first, *others = re.split(r"(?<!\\),", text)
    values = [first, *(other.rpartition("=")[2] for other in others)]
    return [value if "{{" in value else value.strip("{}") for value in values]


def _parsed(text: str) -> Data:
    """Text that is not a map of values gives none. Flux will fail on it, and upgrade nothing."""
    with suppress(TextError):
        for document in WholeText(text).documents():
            if isinstance(document.root, dict):
                return document.root
    return {}
