"""Golden vectors. Users commit these values, so a change here restarts their pods: never edit."""

import hashlib

import pytest

from krm_reloader import ReloaderError, stamp
from tests.support.objects import (
    Run,
    config_map,
    container,
    dump,
    secret,
    sha,
    template,
    thing,
    workload,
)

CFG, SEC = "STAKATER_CFG_CONFIGMAP", "STAKATER_SEC_SECRET"
BOTH = workload(template(container(config_maps=["cfg"], secrets=["sec"])))


def hash_of(body, kind="ConfigMap", **settings):
    name = "cfg" if kind == "ConfigMap" else "sec"
    text = f"apiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}}}\n{body}\n---\n{dump(BOTH)}"
    (value,) = Run(text, **settings).stamps.values()
    return value


def test_the_documented_bytes_are_what_is_hashed():
    assert hash_of('data: {b: "", a: "1"}') == hashlib.sha256(b"1:a,1:1,1:b,0:,").hexdigest()


@pytest.mark.parametrize(
    ("body", "content"),
    [
        ("data:", {}),
        ("data: {a: }", {"a": ""}),
        ("data: {a: ~, B: x}", {"a": "", "B": "x"}),
        (
            "data: {a: 12:30, b: =, c: 2024-01-01, d: on, e: 089}",
            {"a": "12:30", "b": "=", "c": "2024-01-01", "d": "on", "e": "089"},
        ),
        ("data:\n  a: !!merge <<", {"a": "<<"}),
        ("data: {a: héllo😀}", {"a": "héllo😀"}),
        ("data: {a: !!binary aGVsbG8=}", {"a": "hello"}),
        ("data: {a: x}\nbinaryData: {b: AP8Q}", {"a": "x", "b": b"\x00\xff\x10"}),
        ("x: &x {a: '1', b: '2'}\ndata: {<<: *x, b: '3'}", {"a": "1", "b": "3"}),
        ("data:\n  a: |\n    one\n    two", {"a": "one\ntwo\n"}),
    ],
)
def test_a_config_maps_content(body, content):
    assert hash_of(body) == sha(content)


@pytest.mark.parametrize(
    "body",
    [
        "data: {k: aGVsbG8=}",
        "data:\n  k: |\n    aGVs\n    bG8=",
        'data: {k: "aGVs\\r\\nbG9="}',
        "stringData: {k: hello}",
        "data: {k: b2xk}\nstringData: {k: 'hello'}\ntype: other",
    ],
)
def test_every_spelling_of_a_secret_hashes_alike(body):
    assert hash_of(body, "Secret") == sha({"k": "hello"})


@pytest.mark.parametrize(
    "text", ["${VAR}", "<path:a#b>", "aGVsbG8", "YQ==YQ==", "YWJj====", "a-_b", "é"]
)
def test_what_is_not_base64_is_hashed_as_text_with_a_warning(text):
    run = Run(thing("v1", "Secret", "sec", data={"k": text}), config_map(), BOTH)
    assert run.stamps[SEC] == sha({"k": text})
    assert run.warnings == [
        "is not base64, so it is hashed as plain text; if this value is a placeholder, run "
        "krm-reloader after the placeholder is filled in, or changes to the real value will not "
        "restart pods"
    ]


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("ConfigMap", "data: {}", "da39a3ee5e6b4b0d3255bfef95601890afd80709"),
        ("Secret", "data: {}", "da39a3ee5e6b4b0d3255bfef95601890afd80709"),
        (
            "ConfigMap",
            'data: {a: "1", a.b: "2", a1: "3", B: "4"}',
            "505558182260b2a074731ea0f07b1f3ea2f7fb3e",
        ),
        (
            "ConfigMap",
            'data: {app.conf: "héllo\\n"}\nbinaryData: {blob: AP8Q}',
            "9e74c253675945aad9a812cb397b69f5bdc59c66",
        ),
        (
            "Secret",
            "data: {password: b2xk, raw: AP8Q}\nstringData: {password: hunter2}",
            "5ca20032195ca69544b44be0d2c83ff6ede44232",
        ),
    ],
)
def test_reloaders_hash(kind, body, expected):
    assert hash_of(body, kind, hash="reloader") == expected


def test_hmac_keys_secrets_and_only_secrets():
    stamps = Run(config_map(), secret(), BOTH, hmac=True, hmac_key=b"key").stamps
    # printf '8:password,7:hunter2,' | openssl dgst -sha256 -hmac key
    assert stamps == {
        CFG: sha({"a": "1"}),
        SEC: "7895f832cfb2c9e7c7f5e455383e7f697f157e0f95416b29edc229939d0360e1",
    }


def test_hmac_without_a_key_is_an_error():
    with pytest.raises(ReloaderError, match="needs an HMAC key; set KRM_RELOADER_HMAC_KEY"):
        stamp(dump(config_map()), {"hmac": True})


def test_sources_that_share_a_variable_get_the_combined_hash():
    pods = template(container(config_maps=["app.config", "app-config"]))
    run = Run(config_map("app-config"), config_map("app.config", {"b": "2"}), workload(pods))
    combined = sha({"app-config": sha({"a": "1"}), "app.config": sha({"b": "2"})})
    assert run.stamps == {"STAKATER_APP_CONFIG_CONFIGMAP": combined}
