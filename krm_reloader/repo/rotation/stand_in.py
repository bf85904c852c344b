"""What a render of a release takes for a hash that only the cluster knows."""

from krm_reloader.kinds.producers import EXTERNAL_SECRET, HASH_KEY, HASH_PREFIX
from krm_reloader.repo.apps.model import Lookup
from krm_reloader.repo.rotation.external_secret import TEMPLATE, name_secret
from krm_reloader.stamping.hashes import sha256_hex
from krm_reloader.yamltext.nodes import value_at
from krm_reloader.yamltext.render import dump

_FETCHED = [("spec", field) for field in ("data", "dataFrom", "secretStoreRef")]


def guess_hash(secret: str, namespace: str, lookup: Lookup) -> str:
    """Return a text that changes with each edit in Git that may change the Secret's hash.

    So a plan shows a restart for such an edit. The text is never committed.
    """
    inputs = [
        value_at(producer.data, route)
        for producer in lookup(*EXTERNAL_SECRET, namespace)
        if name_secret(producer) == secret
        for route in (*_FETCHED, (*TEMPLATE, "data", HASH_KEY))
    ]
    return HASH_PREFIX + sha256_hex(dump(inputs).encode())


def is_guess(value: str) -> bool:
    """Tell such a text from the value of a committed stamp."""
    return value.startswith(HASH_PREFIX)
