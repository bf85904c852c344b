"""Edition 3's producers. Users commit these stamps, so no vector may ever change."""

import pytest

from tests.support.objects import (
    Run,
    config_map,
    container,
    key_ref,
    secret,
    sha,
    template,
    thing,
    workload,
)
from tests.support.programs import ROOT, cli
from tests.support.reporting import data_on

USER = workload(template(container(secrets=["db-app"])))
STAMP = "STAKATER_DB_APP_SECRET"
STORE_REF = {"kind": "ClusterSecretStore", "name": "store"}
FETCH = {"secretStoreRef": STORE_REF, "dataFrom": [{"extract": {"key": "db"}}]}
FETCH_FIELDS = {
    "dataFrom": '[{"extract":{"key":"db"}}]',
    "secretStoreRef": '{"kind":"ClusterSecretStore","name":"store"}',
}
PASSWORD = {"valueFrom": {"secretKeyRef": {"name": "own", "key": "p"}}}
PASSWORD_JSON = '{"valueFrom":{"secretKeyRef":{"key":"p","name":"own"}}}'


def store(ttl):
    provider = {"onepasswordSDK": {"vault": "main", "cache": {"ttl": ttl}}}
    return thing(
        "external-secrets.io/v1", "ClusterSecretStore", "store", spec={"provider": provider}
    )


def external_secret():
    return thing("external-secrets.io/v1", "ExternalSecret", "db-app", spec=FETCH)


def vault_secret(**spec):
    spec = {"path": "kv/db", "type": "Opaque", "keys": ["user", "password"], **spec}
    return thing("ricoberger.de/v1alpha1", "VaultSecret", "db-app", spec=spec)


def kafka_user(**spec):
    spec = {"authentication": {"type": "scram-sha-512", "password": PASSWORD}, **spec}
    labels = {"strimzi.io/cluster": "main"}
    return thing("kafka.strimzi.io/v1beta2", "KafkaUser", "db-app", labels=labels, spec=spec)


def kafka_access():
    spec = {"secretName": "db-app", "kafka": {"name": "main"}, "user": {"name": "shop"}}
    return thing("access.strimzi.io/v1alpha1", "KafkaAccess", "access", spec=spec)


def postgres(**spec):
    return thing("postgresql.cnpg.io/v1", "Cluster", "db", spec={"instances": 1, **spec})


def service(stage="beta"):
    asks = {f"service.{stage}.openshift.io/serving-cert-secret-name": "db-app"}
    return thing("v1", "Service", "web", annotations=asks, spec={"ports": [{"port": 443}]})


def coverage(*objects, edition=3):
    (row,) = (w for w in data_on(*objects, edition=edition)["workloads"] if w["name"] == "web")
    return row["sources"][0]["coverage"]


VECTORS = {
    "ExternalSecret": (
        external_secret(),
        {f"spec.{field}": text for field, text in FETCH_FIELDS.items()},
        "d945f9c5afcdb1ffb222b29656d4822c1665231ce900305c049b13bcaf4eabcb",
    ),
    "ClusterExternalSecret": (
        thing(
            "external-secrets.io/v1",
            "ClusterExternalSecret",
            "db-app",
            spec={"externalSecretSpec": FETCH},
        ),
        {f"spec.externalSecretSpec.{field}": text for field, text in FETCH_FIELDS.items()},
        "834d884d8e5f3680ffde4d1cf3f26ad0b2404387f9bf0fcf60cce6da17c485f8",
    ),
    "VaultSecret": (
        vault_secret(),
        {"spec.keys": '["password","user"]', "spec.path": '"kv/db"', "spec.type": '"Opaque"'},
        "5a7518bb84a3d3ab45cedb756ee7988be75d756b80757f59fff47dbdedf6db28",
    ),
    "KafkaUser": (
        kafka_user(),
        {
            'metadata.labels["strimzi.io/cluster"]': '"main"',
            "spec.authentication.password": PASSWORD_JSON,
            "spec.authentication.type": '"scram-sha-512"',
        },
        "62d78801a10efae571a20bd63fe7a406f643f1ec422a2d0d5dec98a554aa4d0e",
    ),
    "KafkaAccess": (
        kafka_access(),
        {"spec.kafka": '{"name":"main"}', "spec.user": '{"name":"shop"}'},
        "4812f16d467ed84433c7a675d5edaff3df0830134d8547f6bad13bf93eea765d",
    ),
}


@pytest.mark.parametrize(("producer", "content", "stamp"), VECTORS.values(), ids=VECTORS)
def test_the_stamp_of_a_producer(producer, content, stamp):
    run = Run(store("5m"), producer, USER, edition=3)
    assert (run.stamps, run.codes, sha(content)) == ({STAMP: stamp}, [], stamp)
    assert coverage(producer, USER) == "pointer"


@pytest.mark.parametrize(("edition", "count"), [(2, 2), (3, 1)])
def test_an_edit_of_a_store_moves_a_stamp_only_in_edition_2(edition, count):
    runs = (Run(store(ttl), external_secret(), USER, edition=edition) for ttl in ("5m", "1h"))
    assert len({run.stamps[STAMP] for run in runs}) == count


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (vault_secret(), vault_secret(keys=["password", "user"], vaultRole="a", isBinary=False)),
        (
            kafka_user(),
            kafka_user(quotas={"requestPercentage": 5}, authorization={"type": "simple"}),
        ),
    ],
)
def test_a_field_that_leaves_the_secret_alone_moves_no_stamp(one, other):
    assert Run(one, USER, edition=3).stamps == Run(other, USER, edition=3).stamps


@pytest.mark.parametrize("producer", [postgres(), service(), service("alpha")])
def test_a_secret_that_no_field_decides_is_a_pointer_with_no_stamp(producer):
    run = Run(producer, USER, edition=3)
    assert (run.unchanged, run.codes, coverage(producer, USER)) == (True, [], "pointer")


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize(
    "producer", [vault_secret(), kafka_user(), kafka_access(), postgres(), service()]
)
def test_earlier_editions_know_none_of_these_and_do_not_ask_for_edition_3(producer, edition):
    run = Run(producer, USER, edition=edition)
    assert (run.unchanged, run.codes) == (True, ["source-missing"])


@pytest.mark.parametrize(("edition", "count"), [(2, 1), (3, 0)])
def test_a_new_producer_is_an_unknown_kind_before_edition_3(edition, count):
    assert len(data_on(kafka_user(), edition=edition)["unseen"]) == count


@pytest.mark.parametrize(
    ("spec", "name", "expected"),
    [
        ({}, "db-ca", "pointer"),
        ({}, "db-server", "pointer"),
        ({}, "db-replication", "pointer"),
        ({}, "db-superuser", "missing"),
        ({"enableSuperuserAccess": True}, "db-superuser", "pointer"),
        ({"bootstrap": {"recovery": {"secret": {"name": "own"}}}}, "db-app", "missing"),
        ({"certificates": {"serverTLSSecret": "own"}}, "db-server", "missing"),
    ],
)
def test_the_secrets_of_a_postgres_cluster(spec, name, expected):
    assert coverage(postgres(**spec), workload(template(container(secrets=[name])))) == expected


def test_the_users_own_secret_for_a_postgres_cluster_stays_content():
    cluster = postgres(bootstrap={"initdb": {"secret": {"name": "db-app"}}})
    assert coverage(cluster, secret("db-app"), USER) == "content"


@pytest.mark.parametrize("authentication", [None, {"type": "tls-external"}])
def test_a_kafka_user_without_credentials_makes_no_secret(authentication):
    assert coverage(kafka_user(authentication=authentication), USER) == "missing"


@pytest.mark.parametrize(
    ("name", "objects", "code_before"),
    [
        ("openshift-service-ca.crt", [], "source-missing"),
        (
            "ca",
            [
                config_map(
                    "ca", {}, annotations={"service.beta.openshift.io/inject-cabundle": "true"}
                )
            ],
            "key-missing",
        ),
        (
            "ca",
            [config_map("ca", {}, labels={"config.openshift.io/inject-trusted-cabundle": "true"})],
            "key-missing",
        ),
    ],
)
def test_a_ca_bundle_of_openshift_is_a_pointer_with_no_stamp(name, objects, code_before):
    user = workload(template(container(env=[key_ref(name, "service-ca.crt")])))
    assert Run(*objects, user, edition=2).codes == [code_before]
    run = Run(*objects, user, edition=3)
    assert (run.unchanged, run.codes, coverage(*objects, user)) == (True, [], "pointer")


def test_a_users_row_can_add_a_suffix():
    row = {"group": "example.com", "kind": "Database", "hashed": ["spec"], "suffix": "-app"}
    database = thing("example.com/v1", "Database", "db", spec={"own": "x"})
    assert Run(database, USER, producers=[row]).stamps == {STAMP: sha({"spec": '{"own":"x"}'})}
    assert Run(database, USER, producers=[{**row, "unlessSet": ["spec.own"]}]).unchanged


def test_the_stored_file_gives_the_stored_stamps():
    golden = ROOT / "tests/fixtures/golden"
    expected = (golden / "edition-3.expected.yaml").read_bytes()
    for text in ((golden / "edition-3.input.yaml").read_bytes(), expected):
        assert cli(f"--config={golden}/edition-3.config.yaml", stdin=text).stdout == expected
