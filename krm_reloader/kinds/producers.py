"""The kinds that become a ConfigMap or Secret, as rows in the format of the `producers` setting.

What a row hashes is part of the stored format, so a change to it needs a new edition.
"""

from krm_reloader.manifests.fields import Data

CONFIG_MAP = ("", "ConfigMap")
SECRET = ("", "Secret")
SEALED_SECRET = ("bitnami.com", "SealedSecret")
EXTERNAL_SECRET = ("external-secrets.io", "ExternalSecret")
CLUSTER_EXTERNAL_SECRET = ("external-secrets.io", "ClusterExternalSecret")
PROVIDER_CLASS = ("secrets-store.csi.x-k8s.io", "SecretProviderClass")
CERTIFICATE = ("cert-manager.io", "Certificate")
BUNDLE = ("trust.cert-manager.io", "Bundle")
SERVICE = ("", "Service")
# The end of the annotation with which a Service asks OpenShift for a certificate.
SERVING_CERT = "openshift.io/serving-cert-secret-name"
# The key in which `followRotation` has an ExternalSecret write a hash of its data.
HASH_KEY = "KRM_RELOADER_HASH"
# That hash starts with this text, and a stamp never does.
HASH_PREFIX = "sha256-"
# Where an ExternalSecret's spec names a store.
STORE_REFS = ("secretStoreRef", "data[].sourceRef.storeRef", "dataFrom[].sourceRef.storeRef")
SECRET_STORES = (
    ("external-secrets.io", "SecretStore"),
    ("external-secrets.io", "ClusterSecretStore"),
)


def _row(group_kind: tuple[str, str], **fields: object) -> Data:
    group, kind = group_kind
    return {"group": group, "kind": kind, **fields}


def _under(parent: str, names: str) -> list[str]:
    return [f"{parent}.{name}" for name in names.split()]


def _external(group_kind: tuple[str, str], spec: str, *hashed: str, **fields: object) -> Data:
    template = _under(f"{spec}.target.template", "data engineVersion mergePolicy templateFrom type")
    given: Data = {
        "name": [f"{spec}.target.name", "metadata.name"],
        "makesAt": f"{spec}.target.manifest.kind",
        "unless": {"path": f"{spec}.target.creationPolicy", "in": ["None"]},
        "metadata": f"{spec}.target.template.metadata",
        "hashed": [*_under(spec, "data dataFrom secretStoreRef"), *template, *hashed],
    }
    return _row(group_kind, **given | fields)


def _postgres(suffix: str, *own_secrets: str, **fields: object) -> Data:
    """CloudNativePG makes a Secret for a Cluster, unless the Cluster names one of the user's."""
    own = [f"spec.{path}" for path in own_secrets]
    cluster = ("postgresql.cnpg.io", "Cluster")
    return _row(cluster, edition=3, suffix=suffix, hashed=[], unlessSet=own, **fields)


_FORCE_SYNC = 'metadata.annotations["external-secrets.io/force-sync"]'
_CERTIFICATE = {"name": ["spec.secretName"], "metadata": "spec.secretTemplate"}
_SUBJECT_LISTS = _under(
    "spec.subject",
    "countries localities organizationalUnits organizations postalCodes provinces streetAddresses",
)
_UNORDERED = [
    *_under("spec", "additionalOutputFormats dnsNames emailAddresses ipAddresses otherNames"),
    *_under("spec", "uris usages"),
    *_SUBJECT_LISTS,
]

ROWS: list[Data] = [
    _row(
        SEALED_SECRET,
        metadata="spec.template.metadata",
        hashed=_under("spec", "encryptedData data template.data"),
        pointer=False,
    ),
    _external(EXTERNAL_SECRET, "spec"),
    # The rows of editions 2 and 3 are alike. Only edition 2 also hashes the stores.
    *(
        _external(
            EXTERNAL_SECRET, "spec", "metadata.annotations.force-sync", _FORCE_SYNC, edition=n
        )
        for n in (2, 3)
    ),
    *(
        _external(
            CLUSTER_EXTERNAL_SECRET,
            "spec.externalSecretSpec",
            "spec.externalSecretMetadata.annotations.force-sync",
            _FORCE_SYNC,
            edition=n,
            clusterScoped=True,
            name=[
                "spec.externalSecretSpec.target.name",
                "spec.externalSecretName",
                "metadata.name",
            ],
        )
        for n in (2, 3)
    ),
    _row(
        CERTIFICATE,
        **_CERTIFICATE,
        hashed=_under(
            "spec",
            "additionalOutputFormats commonName dnsNames duration emailAddresses "
            "encodeUsagesInRequest ipAddresses isCA issuerRef keystores literalSubject "
            "nameConstraints otherNames privateKey signatureAlgorithm subject uris usages",
        ),
    ),
    _row(
        CERTIFICATE,
        **_CERTIFICATE,
        edition=2,
        hashed=_under(
            "spec",
            "commonName duration isCA issuerRef.group issuerRef.kind issuerRef.name "
            "keystores.jks.create keystores.pkcs12.create literalSubject privateKey.algorithm "
            "privateKey.size subject.serialNumber",
        ),
        unordered=_UNORDERED,
        defaults={
            "spec.isCA": "false",
            "spec.issuerRef.group": "cert-manager.io",
            "spec.issuerRef.kind": "Issuer",
            "spec.keystores.jks.create": "false",
            "spec.keystores.pkcs12.create": "false",
            "spec.privateKey.algorithm": "RSA",
        },
    ),
    _row(
        ("secrets.hashicorp.com", "VaultStaticSecret"),
        name=["spec.destination.name"],
        metadata="spec.destination",
        hashed=_under(
            "spec", "mount namespace path type version destination.transformation destination.type"
        ),
    ),
    _row(("onepassword.com", "OnePasswordItem"), hashed=["spec.itemPath", "type"]),
    _row(PROVIDER_CLASS, makes="SecretProviderClass", hashed=_under("spec", "provider parameters")),
    _row(
        PROVIDER_CLASS,
        each="spec.secretObjects[]",
        name=["secretName"],
        hashed=_under("spec", "provider parameters"),
    ),
    *(
        _row(
            BUNDLE,
            edition=2,
            clusterScoped=True,
            makes=makes,
            when=f"spec.target.{field}",
            metadata=f"spec.target.{field}.metadata",
            hashed=["spec.sources", f"spec.target.{field}.key", "spec.target.additionalFormats"],
        )
        for makes, field in (("ConfigMap", "configMap"), ("Secret", "secret"))
    ),
    _row(
        ("isindir.github.com", "SopsSecret"),
        edition=2,
        each="spec.secretTemplates[]",
        name=["name"],
        keys=["stringData", "data"],
        pointer=False,
    ),
    _row(
        ("ricoberger.de", "VaultSecret"),
        edition=3,
        hashed=_under(
            "spec",
            "engineOptions isBinary path paths role secretEngine templates type "
            "vaultNamespace version",
        ),
        unordered=["spec.keys"],
        defaults={"spec.isBinary": "false", "spec.secretEngine": "kv", "spec.version": "0"},
    ),
    _row(
        ("kafka.strimzi.io", "KafkaUser"),
        edition=3,
        unless={"path": "spec.authentication.type", "in": ["", "tls-external"]},
        metadata="spec.template.secret.metadata",
        hashed=[
            *_under("spec.authentication", "password type"),
            'metadata.labels["strimzi.io/cluster"]',
        ],
    ),
    _row(
        ("access.strimzi.io", "KafkaAccess"),
        edition=3,
        name=["spec.secretName", "metadata.name"],
        metadata="spec.template.secret.metadata",
        hashed=_under("spec", "kafka user"),
    ),
    # No field decides the content of the sources below, so they get no stamp.
    _row(
        SERVICE,
        edition=3,
        hashed=[],
        name=[
            f'metadata.annotations["service.{stage}.{SERVING_CERT}"]' for stage in ("beta", "alpha")
        ],
    ),
    _postgres(
        "-app", *(f"bootstrap.{way}.secret.name" for way in ("initdb", "recovery", "pg_basebackup"))
    ),
    _postgres(
        "-superuser",
        "superuserSecret.name",
        unless={"path": "spec.enableSuperuserAccess", "in": ["", "false"]},
    ),
    _postgres("-ca", "certificates.serverCASecret"),
    _postgres("-server", "certificates.serverTLSSecret"),
    _postgres("-replication", "certificates.replicationTLSSecret"),
]

_REFLECTOR, _REPLICATOR = "reflector.v1.k8s.emberstack.com/", "replicator.v1.mittwald.de/"
_MIRRORS = (
    {
        "from": f"{_REFLECTOR}reflects",
        "when": f"{_REFLECTOR}reflection-auto-enabled",
        "to": f"{_REFLECTOR}reflection-auto-namespaces",
        "only": f"{_REFLECTOR}reflection-allowed-namespaces",
    },
    {
        "from": f"{_REPLICATOR}replicate-from",
        "when": f"{_REPLICATOR}replicate-to",
        "to": f"{_REPLICATOR}replicate-to",
    },
    {
        "when": f"{_REPLICATOR}replicate-to-matching",
        "selector": f"{_REPLICATOR}replicate-to-matching",
    },
)
MIRROR_ROWS: list[Data] = [
    _row(source, edition=2, mirror=mirror) for source in (CONFIG_MAP, SECRET) for mirror in _MIRRORS
]

PRODUCERS: dict[tuple[str, str], list[Data]] = {}
for _given in ROWS:
    PRODUCERS.setdefault((_given["group"], _given["kind"]), []).append(_given)

# Few Services are producers, so a run finds those by their annotation.
SOURCE_OBJECTS = (CONFIG_MAP, SECRET, *(kind for kind in PRODUCERS if kind != SERVICE))
# Earlier editions take these for unknown kinds.
PRODUCERS_FROM_3 = {kind for kind, rows in PRODUCERS.items() if rows[0].get("edition") == 3}
