"""The variables of a Kustomization's `postBuild`, as far as Git holds them."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from krm_reloader.manifests import fields
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.model import Lookup, RepoApp
from krm_reloader.repo.flux.envsubst import Opaque
from krm_reloader.stamping.hashes import sha256_hex

_AT = ("spec", "postBuild")
_VALID_NAME = re.compile(r"[_A-Za-z][_A-Za-z0-9]*")
_WITH_DEFAULT = re.compile(r"(?s)(\$\{\w+)(?:=|:[-=?+]).*")


class Variables:
    """Answers for each variable.

    An encrypted value becomes a word that is made from its ciphertext, and `sops_words` maps that
    word to the placeholder. While an object of `substituteFrom` is not in Git, a variable that no
    other defines keeps its placeholder, and `kept` counts those. `doubt` says if such an object
    could replace a value that was filled in.
    """

    def __init__(self, app: RepoApp, lookup: Lookup) -> None:
        self.sops_words: dict[str, str] = {}
        self.sources: list[Resource] = []
        self.kept = 0
        self.doubt = ""
        # For each variable, a later object of `substituteFrom` that is not in Git.
        self._overriders: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._is_complete = True
        declaration = app.declaration
        post_build = fields.mapping(declaration.data["spec"], "postBuild", ("spec",))
        for at, reference in fields.mappings(post_build, "substituteFrom", _AT):
            kind, name = fields.text(reference, "kind", at), fields.text(reference, "name", at)
            found = [
                source for source in lookup("", kind, app.own_namespace) if source.name == name
            ]
            self._is_complete &= bool(found)
            self.sources += found
            if not found:
                self._overriders |= dict.fromkeys(self._values, f"{kind} {name}")
            for variable, value in (entry for source in found for entry in entries_of(source)):
                self._values[variable] = value
                self._overriders.pop(variable, None)
        inline = fields.mapping(post_build, "substitute", _AT)
        self._values |= {name: fields.text(inline, name, (*_AT, "substitute")) for name in inline}
        self._overriders = {v: by for v, by in self._overriders.items() if v not in inline}
        if not all(_VALID_NAME.fullmatch(str(name)) for name in self._values):
            message = "gives a variable whose name Flux refuses; use letters, digits and _"
            raise declaration.error("substitution-failed", message, _AT)
        always = fields.text(post_build, "substituteStrategy", _AT) == "Always"
        self.are_used = bool(self._values) or not self._is_complete or always

    def value_of(self, name: str) -> str | Opaque:
        """Return what a variable stands for."""
        value = self._values.get(name)
        if overrider := self._overriders.get(name):
            self.doubt = f"{overrider} is not in Git, and could give its variables other values"
        if value is None:
            return "" if self._is_complete else Opaque(self._keep)
        if value.startswith("ENC["):
            return Opaque(lambda placeholder: self._sops_word(value, placeholder))
        return value.replace("\n", "")

    def _keep(self, placeholder: str) -> str:
        self.kept += 1
        return placeholder

    def _sops_word(self, ciphertext: str, placeholder: str) -> str:
        word = sops_word(ciphertext, placeholder)
        self.sops_words[word] = _WITH_DEFAULT.sub(r"\1}", placeholder)
        return word


def sops_word(ciphertext: str, placeholder: str) -> str:
    """Return the word for an encrypted variable. Stamps depend on it, so it may never change.

    >>> sops_word("ENC[AES256_GCM,data:x]", "${DOMAIN}")
    'sops-c423011040866ad6'
    >>> sops_word("ENC[AES256_GCM,data:x]", "${DOMAIN:=example.com}")
    'sops-c423011040866ad6'
    """
    bare = _WITH_DEFAULT.sub(r"\1}", placeholder)
    return "sops-" + sha256_hex(f"{bare}\n{ciphertext}".encode())[:16]


def entries_of(source: Resource) -> Iterator[tuple[str, str]]:
    """Yield the variables that a ConfigMap or Secret defines, with their values."""
    with source.checked():
        for field in ("data", "stringData"):
            values = fields.mapping(source.data, field, ())
            for name in values:
                value = fields.text(values, name, (field,))
                if source.kind == "Secret" and field == "data" and not value.startswith("ENC["):
                    with suppress(ValueError):
                        value = base64.b64decode(value).decode(errors="replace")
                yield name, value
