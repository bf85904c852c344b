"""What decides a built-in producer's content beyond the fields that its row lists.

A producer's fields are hashed like ConfigMap data: the key is the field's path, and the value is
its JSON. The JSON is compact UTF-8 with sorted keys, writes every scalar as a string, and omits map
entries whose value is null, `[]` or `{}`. Some kinds add a key to the hashed data:

- `secretObject`, for a Secret that a SecretProviderClass syncs: the `data` and `type` of its item
  in `secretObjects`.
- `templates`, for an ExternalSecret: the sorted hashes of the ConfigMap and Secret keys that
  `templateFrom` reads.
- `stores`, for an ExternalSecret in edition 2 only: a map from each secret store's `Kind/name` to
  its `provider`, without `auth`, `caBundle` and `caProvider`.
- `certificates`, for a trust-manager Bundle: the sorted hashes of the ConfigMap and Secret keys
  that the Bundle refers to by name.

`templates`, `stores` and `certificates` cover only objects that are in the input.

From edition 2, a Certificate's `duration` is hashed in seconds (`"3600s"`). For Certificates from
edition 2 and for VaultSecrets, fields with default values are omitted, and lists such as `dnsNames`
and `keys` are sorted.
"""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from krm_reloader.kinds import producers
from krm_reloader.kinds.paths import find, parse_path, value_of
from krm_reloader.kinds.producers import STORE_REFS
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.hashes import content_hash
from krm_reloader.stamping.sources.resolving import viewpoint
from krm_reloader.stamping.sources.source import SourceLookup
from krm_reloader.yamltext.nodes import Route, value_at
from krm_reloader.yamltext.secret_text import reveal

_SOURCE_FIELDS = (("ConfigMap", "configMap"), ("Secret", "secret"))
# These say how to log in to a store, and not what is read from it.
_STORE_ACCESS = ("auth", "caBundle", "caProvider")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_DEFAULT_DURATION = f"{90 * 24 * 3600}s"
_DEFAULT_KEY_SIZES = {"RSA": "2048", "ECDSA": "256"}


class Producer(NamedTuple):
    """An object and its row. `item`, at `at`, is one entry of the row's `each`, or the object."""

    resource: Resource
    row: Data
    at: Route
    item: Data
    catalog: SourceLookup


def is_self_contained(resource: Resource) -> bool:
    """Say whether an object is a Bundle that holds all its certificates itself."""
    if (resource.group, resource.kind) != producers.BUNDLE:
        return False
    sources = value_at(resource.data, ("spec", "sources"))
    return isinstance(sources, list) and all(value_at(given, ("inLine",)) for given in sources)


def _external_secret(producer: Producer) -> Data:
    """The templates that `templateFrom` names, and in edition 2 alone the stores."""
    resource, catalog = producer.resource, producer.catalog
    spec = "spec.externalSecretSpec" if producer.row.get("clusterScoped") else "spec"
    hashes = []
    for kind, field in _SOURCE_FIELDS:
        path = parse_path(f"{spec}.target.template.templateFrom[].{field}")
        for at, ref in find(resource.data, path):
            keys = [key for _, key in find(ref, ("items", None, "key"), at)]
            for source in catalog.find(kind, fields.text(ref, "name", at), viewpoint(resource)):
                if source.resource.kind == kind:
                    values = source.content.values
                    hashes.append(content_hash({k: v for k, v in values.items() if k in keys}))
    has_stores = producer.row.get("edition") == 2
    return {"templates": sorted(hashes), "stores": _stores(producer, spec) if has_stores else None}


def _stores(producer: Producer, spec: str) -> dict[str, Any]:
    resource, found = producer.resource, {}
    paths = (parse_path(f"{spec}.{path}") for path in STORE_REFS)
    for at, ref in (located for path in paths for located in find(resource.data, path)):
        if not isinstance(ref, dict):
            raise fields.wrong_type(at, "a mapping", ref)
        kind, name = fields.text(ref, "kind", at) or "SecretStore", fields.text(ref, "name", at)
        for store in producer.catalog.stores.get((kind, name), ()):
            namespaces = {store.namespace, resource.namespace} - {""}
            providers = value_at(store.data, ("spec", "provider"))
            if isinstance(providers, dict) and (kind != "SecretStore" or len(namespaces) < 2):
                found[f"{kind}/{reveal(name)}"] = {
                    provider: {k: v for k, v in given.items() if k not in _STORE_ACCESS}
                    for provider, given in providers.items()
                    if isinstance(given, dict)
                }
    return found


def _synced_secret(producer: Producer) -> Data:
    """The item of `secretObjects` that a SecretProviderClass syncs."""
    if not producer.at:
        return {}
    return {"secretObject": {key: producer.item.get(key) for key in ("data", "type")}}


def _bundle_sources(producer: Producer) -> Data:
    """The certificates that a Bundle takes from objects in the input, in whatever namespace."""
    hashes = set()
    for kind, field in _SOURCE_FIELDS:
        for at, ref in find(producer.resource.data, ("spec", "sources", None, field)):
            if not isinstance(ref, dict):
                raise fields.wrong_type(at, "a mapping", ref)
            key = fields.text(ref, "key", at)
            for source in producer.catalog.anywhere(kind, fields.text(ref, "name", at)):
                if source.is_in_namespace:
                    hashes.add(
                        content_hash(source.content.among(frozenset([key]) if key else None))
                    )
    return {"certificates": sorted(hashes)}


def _certificate(producer: Producer) -> Data:
    """From edition 2, one spelling for the values that cert-manager takes as equal."""
    if producer.row.get("edition", 1) == 1:
        return {}
    data = producer.resource.data
    algorithm = str(value_of(data, "spec.privateKey.algorithm") or "RSA")
    size = value_of(data, "spec.privateKey.size")
    is_default = size == _DEFAULT_KEY_SIZES.get(algorithm, size)
    duration = _in_seconds(value_of(data, "spec.duration"))
    return {
        "spec.duration": None if duration == _DEFAULT_DURATION else duration,
        "spec.privateKey.size": None if is_default else size,
    }


def _in_seconds(duration: Any) -> Any:
    """Read one of Go's durations. Anything else stays as it is.

    >>> _in_seconds("1h30m"), _in_seconds("1.5h"), _in_seconds("90d")
    ('5400s', '5400s', '90d')
    """
    duration = reveal(duration)
    part = r"(\d{1,12}(?:\.\d{1,12})?)([hms])"
    if not isinstance(duration, str) or not re.fullmatch(f"(?:{part})+", duration, re.ASCII):
        return duration
    return f"{sum(Fraction(count) * _SECONDS[unit] for count, unit in re.findall(part, duration))}s"


MORE_INPUTS: dict[tuple[str, str], Callable[[Producer], Data]] = {
    producers.EXTERNAL_SECRET: _external_secret,
    producers.CLUSTER_EXTERNAL_SECRET: _external_secret,
    producers.PROVIDER_CLASS: _synced_secret,
    producers.BUNDLE: _bundle_sources,
    producers.CERTIFICATE: _certificate,
}
