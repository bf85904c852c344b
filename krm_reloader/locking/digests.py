"""The digests in a lock. Users commit these, so none may ever change: see docs/locks.md."""

from krm_reloader.results import shown_key
from krm_reloader.stamping.hashes import content_hash
from krm_reloader.stamping.sources.locks import LockEntry
from krm_reloader.stamping.sources.source import Source


def lock_entry(source: Source, namespace: str, hmac_key: bytes) -> LockEntry:
    """Return a source with a digest for each key. A Secret's are keyed."""
    digests = {}
    for key, value in source.content.values.items():
        if shown_key(key) != key:
            message = (
                "has a data key that Kubernetes would reject; check for a missing space after a "
                "colon, such as {password:value} instead of {password: value}"
            )
            raise source.resource.error("field-invalid", message)
        digests[key] = digest(source.kind, namespace, source.name, key, value, hmac_key)
    owner = [
        source.resource.annotation(f"meta.helm.sh/release-{field}")
        for field in ("namespace", "name")
    ]
    release = "/".join(owner) if all(owner) else ""
    return LockEntry(source.kind, namespace, source.name, digests, release=release)


def digest(kind: str, namespace: str, name: str, key: str, value: bytes, hmac_key: bytes) -> str:
    """Hash a value with its place, so that a lock does not show which values are equal.

    >>> one, other = (digest("Secret", "shop", name, "a", b"1", b"key") for name in ("db", "mq"))
    >>> one == other
    False
    """
    place = {"kind": kind, "namespace": namespace, "name": name, "key": key}
    fields = {field: text.encode() for field, text in place.items()} | {"value": value}
    return content_hash(fields, hmac_key if kind == "Secret" else b"")


def key_id(hmac_key: bytes) -> str:
    """Return a fingerprint of the HMAC key, which tells keys apart and does not give one away."""
    return content_hash({"krm-reloader.dev/key-id": b""}, hmac_key)[:16]
