"""Tell whether kustomize's hash suffix already gives a source a new name for each edit."""

import json
from collections.abc import Mapping

from krm_reloader.manifests.fields import Data
from krm_reloader.stamping.hashes import sha256_hex
from krm_reloader.stamping.sources.placeholders import Substitution, variables_in
from krm_reloader.stamping.sources.pointers import is_content
from krm_reloader.stamping.sources.source import Source, scalars
from krm_reloader.yamltext.secret_text import reveal

# kustomize replaces these characters of the digest, so that a suffix cannot spell a word.
_SUFFIX_LETTERS = str.maketrans("013ae", "ghkmt")
_GO_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}
_NO_SUBSTITUTION = Substitution((), [], lambda _resource: False)


def is_renamed_by_edits(
    source: Source, keys: frozenset[str] | None, variable_texts: Mapping[str, str] | None
) -> bool:
    """Say whether every change of these keys, or with None of any key, changes the source's name.

    The suffix is computed again, because a name can end in ten such characters by chance, or be
    left over from a build whose output someone has edited since.
    """
    if source.is_locked or source.resource.kind != source.kind or not source.is_in_namespace:
        return False
    values = source.content.among(keys)
    if not source.gets_suffix and source.name[-11:] != f"-{_suffix(source, variable_texts or {})}":
        return False
    # Flux fills in a variable, and a plugin a placeholder, after kustomize has made the name.
    for key, value in values.items():
        if variables_in(value) if variable_texts is None else key in variable_texts:
            return False
    return is_content(source, _NO_SUBSTITUTION, keys)


def _suffix(source: Source, variable_texts: Mapping[str, str]) -> str:
    """Hash a ConfigMap or Secret as kustomize does, which always takes the name to be empty."""
    data, is_secret = source.resource.data, source.kind == "Secret"
    hashed: Data = {"kind": source.kind, "name": "", "data": ""}
    if is_secret:
        hashed["type"] = data.get("type", "")
    for field in ("data", "stringData" if is_secret else "binaryData"):
        if isinstance(data.get(field), dict):
            hashed[field] = {
                **scalars(data, field, ()),
                **(variable_texts if field == "data" else {}),
            }
    text = json.dumps(reveal(hashed), ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return sha256_hex(text.translate(_GO_ESCAPES).encode())[:10].translate(_SUFFIX_LETTERS)
