"""A Secret, the workloads that use it, and a lock of it."""

from tests.support.objects import (
    container,
    dump,
    key_ref,
    secret,
    template,
    thing,
    workload,
)

KEY = {"KRM_RELOADER_HMAC_KEY": "golden"}
SEC = "STAKATER_SEC_SECRET"
PASSWORD = key_ref("sec", "password", kind="secret")
USER = workload(template(container(env=[PASSWORD])), namespace="shop")
WHOLE_USER = workload(template(container(secrets=["sec"])), namespace="shop")
EXTERNAL = thing("external-secrets.io/v1", "ExternalSecret", "sec", namespace="shop", spec={})
ONE, TWO = "1" * 64, "2" * 64


def export(password="hunter2", unused="1"):
    return dump(secret(data={"password": password, "unused": unused}, namespace="shop"))


def lock(keys=None, **more):
    source = {"kind": "Secret", "namespace": "shop", "name": "sec"}
    keys = {"password": ONE, "unused": TWO} if keys is None else keys
    local = {"config.kubernetes.io/local-config": "true"}
    fields = {"sources": [{**source, "keys": keys}], **more}
    return thing("krm-reloader.dev/v1", "Lock", "prod", annotations=local, **fields)
