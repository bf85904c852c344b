"""Golden vectors of edition 2. Users commit these stamps, so none may ever change."""

import base64

import pytest

from tests.support.objects import (
    Run,
    config_map,
    container,
    dump,
    error_of,
    key_ref,
    secret,
    sha,
    template,
    thing,
    workload,
)
from tests.support.programs import ROOT, cli

CFG, SEC = "STAKATER_CFG_CONFIGMAP", "STAKATER_SEC_SECRET"
HASH, PASSWORD = sha({"a": "1"}), sha({"password": "hunter2"})
USES_CFG = workload(namespace="shop")
USES_SEC = workload(template(container(secrets=["sec"])), namespace="shop")
MOUNTS_CFG = workload(template(container(), volumes=[{"name": "v", "configMap": {"name": "cfg"}}]))
REFLECTOR, REPLICATOR = "reflector.v1.k8s.emberstack.com/", "replicator.v1.mittwald.de/"
ESO = "external-secrets.io/v1"
STORE = {"secretStoreRef": {"kind": "ClusterSecretStore", "name": "vault"}}
STORE_REF = '{"kind":"ClusterSecretStore","name":"vault"}'
VAULT = {"vault": {"path": "kv", "auth": {"token": "t"}}}


def annotated_pods(annotations):
    return workload(template(container(), annotations=annotations))


def certificate(**spec):
    spec = {"secretName": "sec", "dnsNames": ["b", "a"], "issuerRef": {"name": "ca"}, **spec}
    return thing("cert-manager.io/v1", "Certificate", "c", namespace="shop", spec=spec)


def bundle(*sources):
    spec = {"sources": list(sources), "target": {"configMap": {"key": "ca.crt"}}}
    return thing("trust.cert-manager.io/v1alpha1", "Bundle", "cfg", spec=spec)


CERTIFICATE = {"spec.dnsNames": '["a","b"]', "spec.issuerRef.name": '"ca"'}
BUNDLE_KEY = {"spec.target.configMap.key": '"ca.crt"'}

VECTORS = {
    "null": ([config_map(data={"a": None}), USES_CFG], {CFG: sha({"a": b"\xffnull:"})}),
    "null over data": (
        [secret(stringData={"password": None}), USES_SEC],
        {SEC: sha({"password": b"\xffnull:hunter2"})},
    ),
    "binaryData under envFrom": (
        [config_map(data={}, binaryData={"a": base64.b64encode(b"1").decode()}), USES_CFG],
        {CFG: sha({"a": b"\xffbinary:1"})},
    ),
    "an optional source without the key": (
        [config_map(), workload(template(container(env=[key_ref("cfg", "z", optional=True)])))],
        {},
    ),
    "Vault's agent": (
        [config_map(), annotated_pods({"vault.hashicorp.com/agent-configmap": "cfg"})],
        {CFG: HASH},
    ),
    "Istio's sidecar": (
        [
            secret(),
            annotated_pods(
                {"sidecar.istio.io/userVolume": '{"v":{"secret":{"secretName":"sec"}}}'}
            ),
        ],
        {SEC: PASSWORD},
    ),
    "Wave's list": (
        [
            secret(namespace="db"),
            workload(
                template(container()),
                namespace="shop",
                annotations={"wave.pusher.com/extra-secrets": "db/sec"},
            ),
        ],
        {SEC: PASSWORD},
    ),
    "a namespace in a reload list": (
        [secret(namespace="db"), annotated_pods({"secret.reloader.stakater.com/reload": "db/sec"})],
        {SEC: PASSWORD},
    ),
    "PrometheusAgent": (
        [
            config_map(),
            thing(
                "monitoring.coreos.com/v1alpha1",
                "PrometheusAgent",
                "p",
                spec={"configMaps": ["cfg"]},
            ),
        ],
        {"configmap.krm-reloader.dev/cfg": HASH},
    ),
    "Bundle": (
        [bundle({"inLine": "pem"}), USES_CFG],
        {CFG: sha({"spec.sources": '[{"inLine":"pem"}]', **BUNDLE_KEY})},
    ),
    "a Bundle's source": (
        [
            config_map("root", {"a": "1", "b": "2"}, namespace="trust"),
            bundle({"configMap": {"name": "root", "key": "a"}}),
            USES_CFG,
        ],
        {
            CFG: sha(
                {
                    "certificates": f'["{HASH}"]',
                    "spec.sources": '[{"configMap":{"key":"a","name":"root"}}]',
                    **BUNDLE_KEY,
                }
            )
        },
    ),
    "ClusterExternalSecret": (
        [
            thing(
                ESO,
                "ClusterExternalSecret",
                "x",
                spec={"externalSecretName": "sec", "externalSecretSpec": STORE},
            ),
            USES_SEC,
        ],
        {SEC: sha({"spec.externalSecretSpec.secretStoreRef": STORE_REF})},
    ),
    "force-sync": (
        [
            thing(ESO, "ExternalSecret", "sec", annotations={"force-sync": "7"}, spec=STORE),
            USES_SEC,
        ],
        {SEC: sha({"spec.secretStoreRef": STORE_REF, "metadata.annotations.force-sync": '"7"'})},
    ),
    "a store": (
        [
            thing(ESO, "ClusterSecretStore", "vault", spec={"provider": VAULT}),
            thing(ESO, "ExternalSecret", "sec", spec=STORE),
            USES_SEC,
        ],
        {
            SEC: sha(
                {
                    "spec.secretStoreRef": STORE_REF,
                    "stores": '{"ClusterSecretStore/vault":{"vault":{"path":"kv"}}}',
                }
            )
        },
    ),
    "Certificate": (
        [certificate(duration="1h", privateKey={"size": 4096}), USES_SEC],
        {SEC: sha({**CERTIFICATE, "spec.duration": '"3600s"', "spec.privateKey.size": '"4096"'})},
    ),
    "what reissues no Certificate": (
        [
            certificate(
                dnsNames=["a", "b"],
                issuerRef={"name": "ca", "kind": "Issuer", "group": "cert-manager.io"},
                privateKey={"rotationPolicy": "Always", "algorithm": "RSA", "size": 2048},
                signatureAlgorithm="SHA512WithRSA",
                isCA=False,
            ),
            USES_SEC,
        ],
        {SEC: sha(CERTIFICATE)},
    ),
    "SopsSecret": (
        [
            thing(
                "isindir.github.com/v1alpha3",
                "SopsSecret",
                "s",
                spec={"secretTemplates": [{"name": "sec", "stringData": {"a": "ENC[x]"}}]},
                sops={"mac": "m"},
            ),
            USES_SEC,
        ],
        {SEC: sha({"a": "ENC[x]"})},
    ),
    **{
        f"a mirror by {key}": (
            [
                secret("db", namespace="db"),
                secret(data={}, namespace="shop", annotations={key: "db/db"}),
                USES_SEC,
            ],
            {SEC: PASSWORD},
        )
        for key in (f"{REFLECTOR}reflects", f"{REPLICATOR}replicate-from")
    },
    **{
        f"a mirror by {key}": (
            [secret(namespace="db", annotations={key: value}), USES_SEC],
            {SEC: PASSWORD},
        )
        for key, value in {
            f"{REFLECTOR}reflection-auto-enabled": "true",
            f"{REPLICATOR}replicate-to": "a, sh.*",
            f"{REPLICATOR}replicate-to-matching": "team=shop",
        }.items()
    },
}


@pytest.mark.parametrize(("objects", "stamps"), VECTORS.values(), ids=VECTORS)
def test_a_rule_gives_its_stamp_under_edition_2_and_a_warning_under_edition_1(objects, stamps):
    new, old = Run(*objects, edition=2), Run(*objects)
    assert (new.stamps, new.codes) == (stamps, [])
    assert old.stamps != stamps
    assert old.codes.count("edition-outdated") == 1


def test_the_stored_file_gives_the_stored_stamps():
    golden = ROOT / "tests/fixtures/golden"
    expected = (golden / "edition-2.expected.yaml").read_bytes()
    for text in ((golden / "edition-2.input.yaml").read_bytes(), expected):
        assert cli(f"--config={golden}/edition-2.config.yaml", stdin=text).stdout == expected


def test_what_no_rule_touches_keeps_its_stamp():
    binary = config_map(data={}, binaryData={"a": "MQ=="})
    external = thing(ESO, "ExternalSecret", "sec", spec=STORE)
    for objects in ([binary, MOUNTS_CFG], [external, USES_SEC]):
        old = Run(*objects)
        assert (old.codes, Run(*objects, edition=2).text) == ([], old.text)


def test_reloaders_hash_stays_the_controllers():
    objects = config_map(data={"a": None}), USES_CFG
    assert Run(*objects, hash="reloader", edition=2).text == Run(*objects, hash="reloader").text


def test_waves_annotation_opts_in():
    given = config_map(), workload(annotations={"wave.pusher.com/update-on-config-change": "true"})
    assert Run(*given, autoReloadAll=False, edition=2).stamps == {CFG: HASH}
    assert Run(*given, autoReloadAll=False).unchanged


def test_an_injector_that_is_off_names_nothing():
    off = {"sidecar.istio.io/inject": "false", "sidecar.istio.io/bootstrapOverride": "cfg"}
    assert Run(config_map(), annotated_pods(off), edition=2).unchanged


def test_a_mirror_reaches_only_its_namespaces_and_a_circle_ends():
    elsewhere = secret(namespace="db", annotations={f"{REPLICATOR}replicate-to": "other"})
    assert Run(elsewhere, USES_SEC, edition=2).codes == ["source-missing"]
    circle = secret(namespace="shop", annotations={f"{REFLECTOR}reflects": "shop/sec"})
    assert Run(circle, USES_SEC, edition=2).stamps == {SEC: PASSWORD}


TOKEN = {"group": "example.com", "kind": "Token"}


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize(
    ("row", "content"),
    [
        ({"name": ["spec.into"], "hashed": ["spec.path"]}, {"spec.path": '"kv/a"'}),
        ({"each": "spec.all[]", "name": ["name"], "keys": ["data"]}, {"a": "1"}),
        (
            {"each": "spec.all[]", "name": ["name"], "hashed": ["spec.path"]},
            {"spec.path": '"kv/a"', "item": '{"data":{"a":"1"},"name":"sec"}'},
        ),
    ],
)
def test_a_users_producer(edition, row, content):
    spec = {"into": "sec", "path": "kv/a", "all": [{"name": "sec", "data": {"a": "1"}}]}
    token = thing("example.com/v1", "Token", "t", spec=spec)
    run = Run(token, USES_SEC, producers=[TOKEN | row], edition=edition)
    assert (run.stamps, run.codes) == ({SEC: sha(content)}, [])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({}, 'producers[0]: set either "hashed"'),
        ({"hased": ["a"]}, 'did you mean "hashed"?'),
        ({"hashed": ["a..b"]}, 'producers[0].hashed[0]: "a..b" is not a field path'),
        ({"keys": ["a[]"]}, "must point to a single map"),
        ({"keys": ["a"], "each": "b[]"}, 'lacks the field "name"'),
        (
            {"mirror": {"from": "a"}},
            'must have the field "mirror" (which describes a controller that copies objects) if '
            '"kind" is ConfigMap or Secret',
        ),
        ({"hashed": ["a"], "edition": 4}, "use one of: 1, 2, 3"),
    ],
)
def test_a_wrong_producer_is_an_error(row, message):
    assert message in error_of(dump(USES_SEC), {"producers": [TOKEN | row]})


def test_the_built_in_producers_are_in_the_format_that_users_write():
    from krm_reloader.kinds.producers import MIRROR_ROWS, ROWS

    assert Run(secret(), USES_SEC, producers=[*ROWS, *MIRROR_ROWS]).stamps == {SEC: PASSWORD}


@pytest.mark.parametrize(("namespace", "codes"), [("shop", []), ("dev", ["source-missing"])])
def test_a_mirror_needs_an_allowed_or_selected_namespace(namespace, codes):
    allowed = {
        f"{REFLECTOR}reflection-auto-enabled": "true",
        f"{REFLECTOR}reflection-allowed-namespaces": namespace,
    }
    selecting = {f"{REPLICATOR}replicate-to-matching": f"team={namespace}"}
    shop = thing("v1", "Namespace", "shop", labels={"team": "shop"})
    for annotations in (allowed, selecting):
        original = secret(namespace="db", annotations=annotations)
        assert Run(shop, original, USES_SEC, edition=2).codes == codes


def test_a_certificates_default_duration_is_as_none():
    def stamps(**spec):
        spec["secretName"] = "sec"
        made = thing("cert-manager.io/v1", "Certificate", "c", namespace="shop", spec=spec)
        return Run(made, USES_SEC, edition=2).stamps

    assert stamps() == stamps(duration="2160h") != stamps(duration="720h")


@pytest.mark.parametrize("hashed", [["spec.versoin"], ["spec.path", "spec.versoin"]])
def test_a_misspelt_path_of_a_users_producer_is_reported(hashed):
    token = thing("example.com/v1", "Token", "sec", spec={"path": "a", "version": "1"})
    assert Run(token, USES_SEC, producers=[{**TOKEN, "hashed": hashed}]).codes == ["path-unused"]
