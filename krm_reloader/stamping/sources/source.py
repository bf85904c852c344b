"""ConfigMaps, Secrets and their stand-ins, and the content of each."""

import binascii
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.editions import Edition
from krm_reloader.stamping.sources.resolving import Named, Viewpoint
from krm_reloader.yamltext.nodes import Route, Tagged
from krm_reloader.yamltext.secret_text import reveal

# The second mask is that of a .dockerconfigjson.
_MASKS = (b"**SOPS**", b'{"mask":"**SOPS**"}')


class Content(NamedTuple):
    """What a source holds, by key.

    Unless `keyed`, the keys are a producer's fields and not those that a pod would see.
    `binary` are a ConfigMap's keys from `binaryData`, and `undecoded` should have been base64.
    `nulls` are the keys whose value is null, each with the value in `data` that this overlays.
    """

    values: dict[str, bytes]
    keyed: bool = True
    binary: frozenset[str] = frozenset()
    undecoded: Mapping[str, Route] = {}
    nulls: Mapping[str, bytes] = {}

    def among(self, keys: frozenset[str] | None) -> dict[str, bytes]:
        """Return the values of those keys that exist. A producer's fields all count."""
        if keys is None or not self.keyed:
            return self.values
        return {key: self.values[key] for key in keys if key in self.values}


class Source(Named):
    """A ConfigMap or Secret. Its content is read when first needed."""

    # Whether a lock stands in for it.
    is_locked = False
    # Whether anything in the input decides its content. A random password gets no stamp.
    is_hashed = True
    # Whether its content comes from the input, and not only from a lock's digests.
    holds_values = True
    # Whether its content shows every key. A lock may hold only some keys.
    has_all_keys = True
    # Whether the input shows its labels and annotations.
    has_metadata = True
    # Whether its object is in the namespace of the pods that use it.
    is_in_namespace = True

    def __init__(self, kind: str, resource: Resource, name: str = "") -> None:
        super().__init__(kind, resource, name)
        # Whether the cluster will hold other bytes than the input shows.
        self.is_stand_in = resource.is_encrypted
        self._content: Content | None = None

    @property
    def content(self) -> Content:
        """What is hashed. `cached_property` is slower here, since Python 3.11 takes a lock."""
        if self._content is None:
            with self.resource.checked():
                self._content = self._read()
        return self._content

    @property
    def has_keys(self) -> bool:
        """Whether it holds anything."""
        return bool(self.content.values)

    @property
    def is_masked(self) -> bool:
        """Whether it holds the mask that `flux build` prints for the values of a SOPS Secret."""
        return self.kind == "Secret" and any(v in _MASKS for v in self.content.values.values())

    @property
    def is_pointer(self) -> bool:
        """Whether the content can change outside the input."""
        return self.kind == "Secret" and not self.has_keys

    def metadata(self, field: str) -> Data:
        """Return the `labels` or `annotations` that the source will have."""
        if field == "annotations":
            return self.resource.annotations
        with self.resource.checked():
            return fields.mapping(self.resource.metadata, field, ("metadata",))

    def _read(self) -> Content:
        data = self.resource.data
        encoded, plain = ("data", "stringData") if self.kind == "Secret" else ("binaryData", "data")
        values: dict[str, bytes] = {}
        undecoded: dict[str, Route] = {}
        for key, text in scalars(data, encoded, ()).items():
            decoded = _from_base64(text)
            values[key] = text.encode() if decoded is None else decoded
            if decoded is None and not (text.startswith("ENC[") and self.is_stand_in):
                undecoded[key] = (encoded, key)
        binary = frozenset(values if self.kind == "ConfigMap" else ())
        nulls = {key: b"" for key in values if data[encoded][key] is None}
        for key, text in scalars(data, plain, ()).items():
            if data[plain][key] is None:
                nulls[key] = values.get(key, b"")
            elif nulls:
                nulls.pop(key, None)
            values[key] = text.encode()
            undecoded.pop(key, None)
        return Content(values, True, binary, undecoded, nulls)


class Namesakes(tuple[Source, ...]):
    """The sources that one name leads to: usually one, but every app may repeat a shared one.

    Each question is answered once, however many workloads ask. So these hash by identity.
    """

    __hash__ = object.__hash__

    def by_name(self) -> "Mapping[str, Namesakes]":
        """Split them by their present names, which differ for a pattern or an ambiguous name."""
        return {self[0].name: self} if len(self) == 1 else self._split

    @cached_property
    def _split(self) -> "Mapping[str, Namesakes]":
        groups: dict[str, list[Source]] = {}
        for source in self:
            groups.setdefault(source.name, []).append(source)
        return {name: Namesakes(group) for name, group in groups.items()}

    def union(self, other: "Namesakes") -> "Namesakes":
        """Return these and the others, each once."""
        if not self or not other:
            return self or other
        if other not in self._unions:
            self._unions[other] = Namesakes(dict.fromkeys([*self, *other]))
        return self._unions[other]

    @cached_property
    def _unions(self) -> "dict[Namesakes, Namesakes]":
        return {}

    @cached_property
    def keys(self) -> frozenset[str]:
        """The keys that any of them is known to have."""
        return frozenset(key for s in self if s.content.keyed for key in s.content.values)

    @cached_property
    def _are_keys_known(self) -> bool:
        return all(source.content.keyed and source.has_all_keys for source in self)

    def may_have(self, key: str) -> bool:
        """Say whether one of them has the key, or is a producer whose keys are not known."""
        is_in_first = bool(self) and key in self[0].content.values
        return is_in_first or key in self.keys or not self._are_keys_known

    def lacks_all(self, keys: frozenset[str] | None) -> bool:
        """Say whether they are known to have none of these keys, or with None no key at all."""
        return self._are_keys_known and not (self.keys if keys is None else self.keys & keys)

    @cached_property
    def has_all_keys(self) -> bool:
        """Whether all keys of these sources are known. A lock may leave keys out."""
        return all(source.has_all_keys for source in self)

    @cached_property
    def has_stand_in(self) -> bool:
        """Whether one of them is a producer, a mirror or locked, or is encrypted."""
        return any(source.is_stand_in for source in self)

    @cached_property
    def earlier_names(self) -> frozenset[str]:
        """The names that they had before kustomize renamed them."""
        return frozenset(name for source in self for name in source.earlier)

    @cached_property
    def object_names(self) -> frozenset[str]:
        """The names of their objects. A producer's differs from its Secret's."""
        return frozenset(source.resource.name for source in self)

    @cached_property
    def object_kinds(self) -> frozenset[str]:
        """The kinds of their objects."""
        return frozenset(source.resource.kind for source in self)


NO_SOURCES = Namesakes()


class SourceLookup(Protocol):
    """What a producer or a mirror may ask of the run's `Catalog`, to find its inputs."""

    edition: Edition
    stores: dict[tuple[str, str], list[Resource]]
    namespace_labels: dict[str, Data]

    def find(self, kind: str, name: str, view: Viewpoint) -> Namesakes: ...

    def anywhere(self, kind: str, name: str) -> list[Source]: ...


def scalars(parent: Data, field: str, at: Route) -> dict[str, str]:
    """Return a map of strings as the API server would read it. Null is the empty string."""
    found: dict[str, str] = {}
    if field not in parent:
        return found
    entries: dict[Any, Any] = fields.mapping(parent, field, at)
    for key, value in entries.items():
        if not isinstance(key, str):
            raise FieldError((*at, field), "has a key that is not a string; put it in quotes")
        if isinstance(value, Tagged) and value.tag.endswith(":binary"):
            decoded = _from_base64("".join(value.split()))
            value = value if decoded is None else decoded.decode(errors="replace")
        found[key] = value if isinstance(value, str) else fields.text(entries, key, (*at, field))
    return found


def _from_base64(text: str) -> bytes | None:
    """Decode as strictly as Go does, whatever Python's version.

    >>> _from_base64("aGk="), _from_base64("${VAR}")
    (b'hi', None)
    """
    text = reveal(text).replace("\n", "").replace("\r", "")
    if len(text) % 4 or text.endswith("==="):
        return None
    try:
        return binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        return None
