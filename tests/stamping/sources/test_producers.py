"""What stands in for a Secret. The contents here are golden vectors: never edit them."""

import hashlib

import pytest

from krm_reloader.yamltext.nodes import with_value
from tests.support.objects import (
    Run,
    config_map,
    container,
    key_ref,
    sha,
    template,
    thing,
    workload,
)

SEC = "STAKATER_SEC_SECRET"
USER = workload(template(container(secrets=["sec"])))
KEY_USER = workload(template(container(env=[key_ref("sec", "a", kind="secret")])))
SEALED = thing(
    "bitnami.com/v1alpha1",
    "SealedSecret",
    "sec",
    spec={"encryptedData": {"a": "AgA\n=", "b": "AgB="}},
)
SOPS = thing(
    "v1", "Secret", "sec", data={"a": "ENC[1]"}, stringData={"b": "ENC[2]"}, sops={"mac": "m"}
)
EXTERNAL = thing(
    "external-secrets.io/v1",
    "ExternalSecret",
    "from-vault",
    spec={
        "refreshInterval": "1h",
        "secretStoreRef": {"name": "vault", "kind": None},
        "target": {"name": "sec"},
        "data": [{"secretKey": "a", "remoteRef": {"key": "é", "version": 2}}],
    },
)
CERTIFICATE = thing(
    "cert-manager.io/v1",
    "Certificate",
    "tls",
    spec={
        "secretName": "sec",
        "dnsNames": ["b", "a"],
        "issuerRef": {"name": "ca"},
        "privateKey": {},
    },
)
VAULT = thing(
    "secrets.hashicorp.com/v1beta1",
    "VaultStaticSecret",
    "v",
    spec={
        "mount": "kv",
        "path": "db",
        "type": "kv-v2",
        "destination": {"name": "sec", "create": True},
    },
)
ONE_PASSWORD = thing(
    "onepassword.com/v1", "OnePasswordItem", "sec", type="Opaque", spec={"itemPath": "v/i"}
)
PROVIDER_CLASS = thing(
    "secrets-store.csi.x-k8s.io/v1",
    "SecretProviderClass",
    "class",
    spec={
        "provider": "vault",
        "parameters": {"role": "r"},
        "secretObjects": [
            {"secretName": "sec", "type": "Opaque", "data": [{"objectName": "o", "key": "a"}]}
        ],
    },
)
CLASS_CONTENT = {"spec.provider": '"vault"', "spec.parameters": '{"role":"r"}'}

VECTORS = {
    "SealedSecret": (SEALED, {"a": "AgA=", "b": "AgB="}),
    "SealedSecret with a template": (
        with_value(SEALED, ("spec", "template", "data"), {"url": "{{ .a }}"}),
        {
            "spec.encryptedData": '{"a":"AgA=","b":"AgB="}',
            "spec.template.data": '{"url":"{{ .a }}"}',
        },
    ),
    "SOPS": (SOPS, {"a": "ENC[1]", "b": "ENC[2]"}),
    "ExternalSecret": (
        EXTERNAL,
        {
            "spec.data": '[{"remoteRef":{"key":"é","version":"2"},"secretKey":"a"}]',
            "spec.secretStoreRef": '{"name":"vault"}',
        },
    ),
    "Certificate": (CERTIFICATE, {"spec.dnsNames": '["b","a"]', "spec.issuerRef": '{"name":"ca"}'}),
    "VaultStaticSecret": (
        VAULT,
        {"spec.mount": '"kv"', "spec.path": '"db"', "spec.type": '"kv-v2"'},
    ),
    "OnePasswordItem": (ONE_PASSWORD, {"spec.itemPath": '"v/i"', "type": '"Opaque"'}),
    "SecretProviderClass": (
        PROVIDER_CLASS,
        {
            **CLASS_CONTENT,
            "secretObject": '{"data":[{"key":"a","objectName":"o"}],"type":"Opaque"}',
        },
    ),
}


def warnings_of(producer):
    """Edition 2 hashes a Certificate in another way."""
    return ["edition-outdated"] if producer is VECTORS["Certificate"][0] else []


@pytest.mark.parametrize(("producer", "content"), VECTORS.values(), ids=VECTORS)
def test_vectors(producer, content):
    run = Run(producer, USER)
    assert (run.stamps, run.codes) == ({SEC: sha(content)}, warnings_of(producer))


@pytest.mark.parametrize("name", VECTORS)
def test_only_ciphertext_narrows_to_the_keys_in_use(name):
    producer, content = VECTORS[name]
    seen = {"a": content["a"]} if "a" in content else content
    run = Run(producer, KEY_USER)
    assert (run.stamps, run.codes) == ({SEC: sha(seen)}, warnings_of(producer))


def test_a_csi_volume_tracks_its_class():
    csi = {
        "driver": "secrets-store.csi.k8s.io",
        "volumeAttributes": {"secretProviderClass": "class"},
    }
    user = workload(template(container(), volumes=[{"name": "v", "csi": csi}]))
    assert Run(PROVIDER_CLASS, user).stamps == {
        "STAKATER_CLASS_SECRETPROVIDERCLASS": sha(CLASS_CONTENT)
    }
    assert Run(PROVIDER_CLASS, user, hash="reloader").unchanged


@pytest.mark.parametrize(
    ("producer", "route"),
    [
        (SEALED, ("spec", "template", "metadata", "labels", "a")),
        (SOPS, ("sops", "mac")),
        (EXTERNAL, ("spec", "refreshInterval")),
        (EXTERNAL, ("spec", "target", "template", "metadata", "labels", "a")),
        (EXTERNAL, ("metadata", "name")),
        (CERTIFICATE, ("spec", "renewBefore")),
        (CERTIFICATE, ("spec", "secretTemplate", "labels", "a")),
        (VAULT, ("spec", "refreshAfter")),
        (ONE_PASSWORD, ("metadata", "labels", "a")),
        (PROVIDER_CLASS, ("spec", "secretObjects", 0, "labels", "a")),
    ],
)
def test_fields_that_do_not_decide_content_do_not_move_the_stamp(producer, route):
    assert Run(with_value(producer, route, "other"), USER).stamps == Run(producer, USER).stamps


def test_a_placeholder_and_its_producer_combine_without_a_warning():
    run = Run(thing("v1", "Secret", "sec"), SEALED, KEY_USER)
    hashes = sorted([sha({}), sha({"a": "AgA="})])
    expected = hashlib.sha256(
        "".join(f"3:sec,64:{digest}," for digest in hashes).encode()
    ).hexdigest()
    assert (run.stamps, run.warnings) == ({SEC: expected}, [])


def test_an_external_secret_that_makes_nothing_is_no_source():
    assert Run(with_value(EXTERNAL, ("spec", "target", "creationPolicy"), "None"), USER).unchanged


def test_an_external_secret_can_make_a_config_map():
    target = {"name": "cfg", "manifest": {"apiVersion": "v1", "kind": "ConfigMap"}}
    run = Run(with_value(EXTERNAL, ("spec", "target"), target), workload())
    assert list(run.stamps) == ["STAKATER_CFG_CONFIGMAP"]


def test_an_external_secret_follows_the_template_that_it_names():
    named = [{"configMap": {"name": "cfg", "items": [{"key": "a"}]}}]
    producer = with_value(EXTERNAL, ("spec", "target", "template", "templateFrom"), named)
    first, unused, edited = (
        Run(config_map(data=data), producer, USER).stamps
        for data in ({"a": "1"}, {"a": "1", "b": "2"}, {"a": "2"})
    )
    assert first == unused != edited
    content = VECTORS["ExternalSecret"][1] | {
        "spec.target.template.templateFrom": '[{"configMap":{"items":[{"key":"a"}],"name":"cfg"}}]',
        "templates": f'["{sha({"a": "1"})}"]',
    }
    assert first == {SEC: sha(content)}


def test_the_annotations_that_a_producer_gives_its_secret_count():
    route = ("spec", "template", "metadata", "annotations", "reloader.stakater.com/ignore")
    assert Run(with_value(SEALED, route, "true"), USER).unchanged


@pytest.mark.parametrize("name", VECTORS)
def test_reloaders_hash_leaves_producers_to_the_controller(name):
    run = Run(VECTORS[name][0], USER, hash="reloader")
    assert (run.unchanged, run.warnings) == (True, [])


def test_a_placeholder_does_not_hide_a_producer_that_alone_has_a_namespace():
    placed = with_value(SEALED, ("metadata", "namespace"), "prod")
    resealed = with_value(placed, ("spec", "encryptedData", "b"), "AgC=")
    placeholder = thing("v1", "Secret", "sec")
    assert Run(placeholder, placed, USER).stamps != Run(placeholder, resealed, USER).stamps
