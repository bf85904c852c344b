"""The hashes. Users commit these to Git, so none may ever change: see docs/stamp-format.md."""

from binascii import b2a_base64
from collections.abc import Container, Iterable, Mapping
from hashlib import sha1, sha256


def sha256_hex(data: bytes) -> str:
    """Return the SHA-256 of `data`."""
    return sha256(data).hexdigest()


def netstrings(pairs: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Encode pairs, sorted, so that no two sets of them give the same bytes.

    >>> netstrings([(b"b", b""), (b"a", b"1")])
    b'1:a,1:1,1:b,0:,'
    """
    return b"".join([b"%d:%b,%d:%b," % (len(k), k, len(v), v) for k, v in sorted(pairs)])


def content_hash(content: Mapping[str, bytes], key: bytes = b"") -> str:
    """Return SHA-256 of a source's keys and values, or with a `key` their HMAC.

    >>> content_hash({"LOG_LEVEL": b"info"})[:16]
    'a33d7278843f4e13'
    """
    data = netstrings([(name.encode(), value) for name, value in content.items()])
    if not key:
        return sha256_hex(data)
    import hmac

    return hmac.digest(key, data, "sha256").hex()


def reloader_hash(content: Mapping[str, bytes], binary: Container[str]) -> str:
    """Return Stakater Reloader's SHA-1. It hashes the keys in `binary` as base64.

    >>> reloader_hash({"a": b"1"}, ()) == sha1(b"a=1").hexdigest()
    True
    """
    entries = [
        name.encode() + b"=" + (b2a_base64(value, newline=False) if name in binary else value)
        for name, value in content.items()
    ]
    return sha1(b";".join(sorted(entries)), usedforsecurity=False).hexdigest()


def combined_hash(pairs: Iterable[tuple[str, str]]) -> str:
    """Return one hash for the names and hashes of sources that share a stamp.

    It is the SHA-256 of the distinct name and hash pairs, sorted and encoded as netstrings. If
    there is only one distinct pair, it is that pair's hash.

    >>> combined_hash([("cfg", "abc"), ("cfg", "abc")])
    'abc'
    """
    distinct = set(pairs)
    if len(distinct) == 1:
        return distinct.pop()[1]
    return sha256_hex(netstrings((name.encode(), value.encode()) for name, value in distinct))
