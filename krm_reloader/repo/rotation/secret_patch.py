"""The edit that makes an ExternalSecret write its hash. Users commit it, so it may never change."""

from typing import Any

from krm_reloader.kinds.producers import HASH_KEY
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.repo.rotation.external_secret import (
    TEMPLATE,
    HashInputs,
    has_data_template,
    write_hash_template,
)
from krm_reloader.repo.rotation.reasons import CannotFollowError
from krm_reloader.yamltext.nodes import Route, value_at, with_value, without_value
from krm_reloader.yamltext.secret_text import has_secret

WATCH_LABEL = "reconcile.fluxcd.io/watch"

_HASH = (*TEMPLATE, "data", HASH_KEY)
_POLICY = (*TEMPLATE, "mergePolicy")
_METADATA = (*TEMPLATE, "metadata")
# The mappings that the edit may have to make, innermost first.
_PARENTS: dict[str, Route] = {
    "labels": (*_METADATA, "labels"),
    "annotations": (*_METADATA, "annotations"),
    "metadata": _METADATA,
    "data": _HASH[:-1],
    "template": TEMPLATE,
    "target": TEMPLATE[:2],
}
_NOTE = regex(r"\{\{/\* krm-reloader added: (.*?) \*/\}\}")
_PLAIN_KEY = regex(r"(?a)[\w./-]+")
# Text that Flux would change, or that stands for an encrypted variable.
_VARIABLE = regex(r"\$[${]|sops-[0-9a-f]{16}")


def list_additions(applied: Resource, written: Resource, inputs: HashInputs) -> dict[Route, str]:
    """Return the values to set in an ExternalSecret, by route, or raise `CannotFollowError`.

    `applied` is the object as Flux applies it. `written` is the object where we patch it, before
    Flux fills in its variables and adds its `commonMetadata`.
    """
    template = value_at(applied.data, TEMPLATE)
    additions = _copy_inherited(applied, written) if template is None else {}
    watch = (*_METADATA, "labels", WATCH_LABEL)
    if value_at(applied.data, watch) is None:
        additions.setdefault(watch, "Enabled")
    # With our key as its only data, the template would otherwise replace the fetched fields.
    if not has_data_template(template or {}) and value_at(applied.data, _POLICY) != "Merge":
        additions[_POLICY] = "Merge"
    return additions | {_HASH: write_hash_template(inputs)}


def _copy_inherited(applied: Resource, written: Resource) -> dict[Route, str]:
    """A Secret inherits its ExternalSecret's metadata only while there is no template."""
    copies: dict[Route, str] = {}
    for field in ("labels", "annotations"):
        with applied.checked():
            given = fields.mapping(applied.metadata, field, ("metadata",))
            inherited = {str(key): fields.text(given, key, ("metadata", field)) for key in given}
        for key, value in sorted(inherited.items()):
            original = str(value_at(written.metadata, (field, key)))
            is_substituted = bool(_VARIABLE.search(original))
            is_safe = "{{" not in value if is_substituted else not _VARIABLE.search(value)
            is_safe &= not has_secret([key, original if is_substituted else value])
            if not is_safe or not _PLAIN_KEY.fullmatch(key) or _VARIABLE.search(key):
                raise CannotFollowError("metadata-not-copied", f"the {field[:-1]} {key}")
            # The operator runs each label and annotation of a template as a Go template.
            escaped = str(value).replace("{{", '{{ "{{" }}')
            copies[(*_METADATA, field, key)] = original if is_substituted else escaped
    return copies


def add_hash(data: Data, additions: dict[Route, str]) -> Data:
    """Return an ExternalSecret with the additions."""
    for route, value in additions.items():
        data = with_value(data, route, value)
    return data


def add_hash_with_note(data: Data, additions: dict[Route, str]) -> Data:
    """Return an ExternalSecret with the additions, for the user's own file.

    A comment in the hash's template lists what was added, so that `remove_hash` can tell our
    fields from the user's. The operator renders the comment as nothing.
    """
    edited = add_hash(data, additions)
    words = [
        name
        for name, route in _PARENTS.items()
        if value_at(data, route) is None and value_at(edited, route) is not None
    ]
    words += [f"{route[-2]}:{route[-1]}" for route in additions if route[:-2] == _METADATA]
    if _POLICY in additions:
        words.append("mergePolicy" if value_at(data, _POLICY) is None else "Merge")
    note = f"{{{{/* krm-reloader added: {' '.join(words)} */}}}}"
    return dict(with_value(edited, _HASH, additions[_HASH] + note))


def drop_note(data: Data) -> Data:
    """Return an object without the comment that `add_hash_with_note` writes."""
    text = value_at(data, _HASH)
    return dict(with_value(data, _HASH, _NOTE.sub("", text))) if isinstance(text, str) else data


def remove_hash(data: Data) -> Data:
    """Undo `add_hash_with_note`. What the user has added to the template since then stays."""
    note = _NOTE.search(str(value_at(data, _HASH)))
    if not note:
        return data
    words = note[1].split()
    copies = [(*_METADATA, *word.split(":", 1)) for word in words if ":" in word]
    data = _remove(data, [_HASH])
    # If the user has added data since, that data was written for the mergePolicy that is there.
    if not has_data_template(value_at(data, TEMPLATE)):
        data = with_value(data, _POLICY, "Replace") if "Merge" in words else data
        data = _remove(data, [_POLICY] if "mergePolicy" in words else [])
    removed = _prune(_remove(data, copies), words)
    if "template" in words and value_at(removed, TEMPLATE) is not None:
        # The template is now the user's, so the Secret would not inherit the copies again.
        return _prune(_remove(data, [r for r in copies if r[-1] == WATCH_LABEL]), words)
    return removed


def _remove(data: Any, routes: list[Route]) -> Data:
    for route in routes:
        if value_at(data, route) is not None:
            data = without_value(data, route, keep=len(route))
    return dict(data)


def _prune(data: Data, words: list[str]) -> Data:
    for name, route in _PARENTS.items():
        if name in words and value_at(data, route) == {}:
            data = _remove(data, [route])
    return data
