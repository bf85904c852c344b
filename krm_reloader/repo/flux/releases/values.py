"""Merge a release's `valuesFrom` and `values` as helm-controller does."""

from typing import Any, NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.model import Lookup, RepoApp
from krm_reloader.repo.flux.releases.target_path import set_target_path
from krm_reloader.repo.flux.variables import sops_word
from krm_reloader.repo.rotation.release_patch import read_entry
from krm_reloader.repo.rotation.stand_in import guess_hash
from krm_reloader.stamping.sources.source import Source
from krm_reloader.yamltext.nodes import Route, TextError, overlaid, value_at
from krm_reloader.yamltext.whole_text import WholeText

_SPEC = ("spec",)
_UNKNOWN = "krm-reloader-unknown"


class MergedValues(NamedTuple):
    """The values that the chart gets, as far as Git holds them.

    `stand_ins` has each word that takes the place of an unknown value, with the reason. `doubt`
    says why any other value may be different too. `sources` are the objects that gave values.
    """

    values: Data
    stand_ins: dict[str, str]
    doubt: str
    sources: list[Resource]


def merge_values(app: RepoApp, lookup: Lookup) -> MergedValues:
    """Read each entry of `valuesFrom` in order, and put `values` on top."""
    release = app.declaration
    merged, stand_ins, doubt = Data(), dict[str, str](), ""
    sources: list[Resource] = []
    with release.checked():
        inline = _copy(fields.mapping(release.data["spec"], "values", _SPEC))
        for at, entry in fields.mappings(release.data["spec"], "valuesFrom", _SPEC):
            kind, name = fields.text(entry, "kind", at), fields.text(entry, "name", at)
            key = fields.text(entry, "valuesKey", at) or "values.yaml"
            path = fields.text(entry, "targetPath", at)
            if read_entry(entry):
                merged = overlaid(merged, inline)
                _assign(merged, entry, at, guess_hash(name, app.own_namespace, lookup))
                continue
            found = next((r for r in lookup("", kind, app.own_namespace) if r.name == name), None)
            text = _read_key(found, key) if found else _UNKNOWN
            if text is None and fields.flag(entry, "optional", at):
                continue
            if text is None:
                raise FieldError(
                    at, f"refers to the key {key}, which is not in {kind} {name}; add the key"
                )
            if not found or text.startswith("ENC["):
                state = "is encrypted" if found else "is not in Git"
                reason = f"its HelmRelease reads values from {kind} {name}, which {state}"
                if not path:
                    doubt = doubt or reason
                    continue
                text = sops_word(text, path) if found else text
                stand_ins.setdefault(text, reason)
            sources += [found] if found else []
            if path:
                # Flux edits in place, so the text can win over `values` in a shared mapping.
                merged = overlaid(merged, inline)
                _assign(merged, entry, at, text)
            else:
                merged = overlaid(merged, _parse(text, at))
    return MergedValues(overlaid(merged, inline), stand_ins, doubt, sources)


def _read_key(source: Resource, key: str) -> str | None:
    """Return a key's text or its ciphertext. Of a ConfigMap, Flux reads only `data`."""
    written = value_at(source.data, ("stringData", key)) or value_at(source.data, ("data", key))
    if source.kind == "ConfigMap" or str(written).startswith("ENC["):
        return written if isinstance(written, str) else None
    content = Source(source.kind, source).content.values.get(key)
    return None if content is None else content.decode(errors="replace")


def _assign(values: Data, entry: Data, at: Route, text: str) -> None:
    try:
        set_target_path(values, entry["targetPath"], text, fields.flag(entry, "literal", at))
    except ValueError:
        message = (
            "cannot be set: the targetPath or its value is not valid in Helm's --set syntax; "
            "check the targetPath, or add literal: true"
        )
        raise FieldError((*at, "targetPath"), message) from None


def _parse(text: str, at: Route) -> Data:
    """Only the first document counts."""
    try:
        root = next((document.root for document in WholeText(text).documents()), None)
    except TextError:
        root = text
    if not isinstance(root, dict | None):
        raise FieldError(
            at, "refers to a key whose content is not a YAML mapping; fix the content of that key"
        )
    return Data(_copy(root or {}))


def _copy(value: Any) -> Any:
    """Copy the collections, since a `targetPath` edits them and an alias may share them."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return list(map(_copy, value)) if isinstance(value, list) else value
