"""The variables of a Kustomization's `postBuild`, as far as Git and the config hold them."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.repo.apps.model import Lookup, RepoApp
from krm_reloader.repo.flux.envsubst import Opaque
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.hashes import sha256_hex
from krm_reloader.yamltext.secret_text import StandIn

_AT = ("spec", "postBuild")
_VALID_NAME = regex(r"[_A-Za-z][_A-Za-z0-9]*")
_WITH_DEFAULT = regex(r"(?s)(\$\{\w+)(?:=|:[-=?+]).*")


class Variable(NamedTuple):
    """What is known about one variable. `value` is None if nothing in sight defines it."""

    value: str | None = None
    # The object of `substituteFrom` that gives the value, if the object is in Git.
    source: Resource | None = None
    # The kind and name of each object outside Git that could define or replace the value.
    overriders: tuple[tuple[str, str], ...] = ()
    # Whether the value is what `repo.variables` says of an object outside Git.
    is_configured: bool = False


class Variables:
    """The variables of one Kustomization.

    An encrypted value becomes a word that is made from its ciphertext, and `sops_words` maps that
    word back to the expression. A variable that only an object outside Git could define keeps its
    expression. From edition 3, the variables inside such an expression are filled in.
    """

    def __init__(
        self, sources: list[Resource], known: dict[str, Variable], other: Variable, edition: int
    ) -> None:
        self.sources = sources
        self.sops_words: dict[str, str] = {}
        self._known, self._other = known, other
        self._fills_inner = edition >= 3

    @property
    def may_exist(self) -> bool:
        """Whether the cluster may hold any variable for the Kustomization."""
        return bool(self._known or self._other.overriders)

    def find(self, name: str) -> Variable:
        """Return what is known about a variable."""
        return self._known.get(name, self._other)

    def value_of(self, name: str) -> str | Opaque:
        """Return what a variable stands for."""
        value = self.find(name).value
        if value is None:
            return Opaque(fills_inner=self._fills_inner) if self._other.overriders else ""
        if isinstance(value, StandIn):
            return Opaque()
        if value.startswith("ENC["):
            return Opaque(partial(self._make_sops_word, value), self._fills_inner)
        return value.replace("\n", "")

    def _make_sops_word(self, ciphertext: str, expression: str) -> str:
        word = sops_word(ciphertext, expression)
        self.sops_words[word] = _WITH_DEFAULT.sub(r"\1}", expression)
        return word


def read_variables(app: RepoApp, lookup: Lookup, settings: Settings) -> Variables:
    """Read `postBuild`. A later object of `substituteFrom` wins, and `substitute` wins over all."""
    post_build = fields.mapping(app.declaration.data["spec"], "postBuild", ("spec",))
    sources: list[Resource] = []
    known: dict[str, Variable] = {}
    absent: tuple[tuple[str, str], ...] = ()
    for at, reference in fields.mappings(post_build, "substituteFrom", _AT):
        kind, name = fields.text(reference, "kind", at), fields.text(reference, "name", at)
        found = [source for source in lookup("", kind, app.own_namespace) if source.name == name]
        sources += found
        for source in found:
            known |= {key: Variable(value, source) for key, value in _list_entries(source)}
        if not found:
            absent += ((kind, name),)
            for key, earlier in known.items():
                known[key] = earlier._replace(overriders=(*earlier.overriders, (kind, name)))
            configured = _read_configured(
                settings, app.cluster, f"{kind}/{app.own_namespace}/{name}"
            )
            known |= {key: Variable(value, is_configured=True) for key, value in configured.items()}
    inline = fields.mapping(post_build, "substitute", _AT)
    known |= {key: Variable(fields.text(inline, key, (*_AT, "substitute"))) for key in inline}
    if not all(isinstance(key, StandIn) or _VALID_NAME.fullmatch(str(key)) for key in known):
        message = "defines a variable with a name that Flux rejects; use only letters, digits and _"
        raise app.declaration.error("substitution-failed", message, _AT)
    return Variables(sources, known, Variable(overriders=absent), settings.edition)


def _read_configured(settings: Settings, cluster: str, source: str) -> Mapping[str, str]:
    """Return what `repo.variables` says of an object, overlaid with its cluster's `variables`."""
    own = (row for row in settings.repo.get("clusters", ()) if row["name"] == cluster)
    maps = (row.get("variables", {}).get(source, {}) for row in (settings.repo, *own))
    return {name: value for values in maps for name, value in values.items()}


def sops_word(ciphertext: str, expression: str) -> str:
    """Return the word for an encrypted variable. Stamps depend on it, so it may never change.

    >>> sops_word("ENC[AES256_GCM,data:x]", "${DOMAIN}")
    'sops-c423011040866ad6'
    >>> sops_word("ENC[AES256_GCM,data:x]", "${DOMAIN:=example.com}")
    'sops-c423011040866ad6'
    """
    bare = _WITH_DEFAULT.sub(r"\1}", expression)
    return "sops-" + sha256_hex(f"{bare}\n{ciphertext}".encode())[:16]


def _list_entries(source: Resource) -> Iterator[tuple[str, str]]:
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
