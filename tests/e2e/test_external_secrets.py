"""What External Secrets Operator writes for an ExternalSecret, before and after our patch."""

import base64
import re

import pytest

from tests.e2e.controllers import wait_for
from tests.e2e.external_secrets import external_secrets
from tests.support.external_secrets import (
    FIELDS,
    HASH_KEY,
    SHAPES,
    TEMPLATES,
    WATCH,
    external_secret,
    store,
    with_hash,
)
from tests.support.objects import config_map, dump, secret

DATA_HASH = "reconcile.external-secrets.io/data-hash"


@pytest.fixture(scope="module", autouse=True)
def operator(cluster, tmp_path_factory):
    with external_secrets(cluster, tmp_path_factory.mktemp("external-secrets")):
        yield


def sync(cluster, namespace, external, fields, token):
    """Apply the store and the ExternalSecrets, and return the Secrets after a refresh."""
    cluster.apply(dump(store(db=fields)), "-n", namespace, server_side=True)

    def is_store_ready():
        return cluster.get("secretstore/store", "-n", namespace).get("status")

    wait_for(is_store_ready, is_store_ready)
    # A new interval is a new generation, which the operator refreshes at once.
    objects = [
        data
        | {"metadata": data["metadata"] | {"name": name}}
        | {"spec": data["spec"] | {"refreshInterval": f"{token}h"}}
        for name, data in external.items()
    ]
    cluster.apply(dump(*objects), "-n", namespace, server_side=True)

    def waiting():
        return [
            (item["metadata"]["name"], item.get("status"))
            for item in cluster.get("externalsecrets", "-n", namespace)["items"]
            if not item.get("status", {})
            .get("syncedResourceVersion", "")
            .startswith(f"{item['metadata']['generation']}-")
        ]

    wait_for(lambda: not waiting(), waiting)
    secrets = {}
    for item in cluster.get("secrets", "-n", namespace)["items"]:
        metadata = item["metadata"]
        metadata.get("annotations", {}).pop(DATA_HASH, None)
        own = {key: metadata.get(key, {}) for key in ("labels", "annotations", "uid")}
        data = {key: base64.b64decode(value) for key, value in item["data"].items()}
        secrets[metadata["name"]] = {**own, "type": item["type"], "data": data}
    return {name: secrets[name] for name in external}


def hashes(secrets):
    return {name: item["data"][HASH_KEY] for name, item in secrets.items()}


def test_each_shape_gives_the_same_secret_and_a_hash_that_follows_it(cluster, namespace):
    templates = dump(config_map("templates", TEMPLATES), secret("templates", TEMPLATES))
    cluster.apply(templates, "-n", namespace)
    plain = {name: shape.data for name, shape in SHAPES.items()}
    patched = {name: with_hash(data) for name, data in plain.items()}

    before = sync(cluster, namespace, plain, FIELDS, 1)
    after = sync(cluster, namespace, patched, FIELDS, 2)
    first = hashes(after)
    assert before["inherited-metadata"]["labels"]["team"] == "shop"
    for name, item in before.items():
        assert re.fullmatch(rb"sha256-[0-9a-f]{64}", first[name])
        ours = {"data": item["data"] | {HASH_KEY: first[name]}, "labels": item["labels"] | WATCH}
        assert after[name] == item | ours, name

    assert hashes(sync(cluster, namespace, patched, FIELDS, 3)) == first

    noted = hashes(sync(cluster, namespace, patched, FIELDS | {"note": "other"}, 4))
    hash_all = {name for name, shape in SHAPES.items() if shape.fields is None} - {"data"}
    assert {name for name in SHAPES if noted[name] != first[name]} == hash_all

    rotated = hashes(sync(cluster, namespace, patched, FIELDS | {"password": "other"}, 5))
    assert all(rotated[name] != first[name] for name in SHAPES)

    assert sync(cluster, namespace, plain, FIELDS, 6) == before


def test_the_hash_follows_bytes_that_are_not_utf_8(cluster, namespace):
    data_from = [{"extract": {"key": "db", "decodingStrategy": "Base64"}}]
    patched = {"db": with_hash(external_secret(dataFrom=data_from))}
    one = sync(cluster, namespace, patched, {"key": "/w=="}, 1)
    other = sync(cluster, namespace, patched, {"key": "/g=="}, 2)
    assert (one["db"]["data"]["key"], other["db"]["data"]["key"]) == (b"\xff", b"\xfe")
    assert hashes(one) != hashes(other)
