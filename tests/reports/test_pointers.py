import json

import pytest

from krm_reloader import pipeline
from krm_reloader.reports.explain import explain
from krm_reloader.reports.explain_json import as_data
from krm_reloader.stamping.sources.source import Source
from tests.support.objects import (
    Run,
    config_map,
    container,
    dump,
    key_ref,
    secret,
    template,
    thing,
    workload,
)
from tests.support.programs import cli, run, write_tree
from tests.support.reporting import data_on, kustomization, loaded, report_on, table

FLUX = "kustomize.toolkit.fluxcd.io"
BUILT_BY_FLUX = {f"{FLUX}/name": "shop", f"{FLUX}/namespace": "flux-system"}
URL = {"url": "https://shop.${DOMAIN}"}
SCRIPT = {"run.sh": "cd ${WORK_DIR}"}
REFLECTS = {"reflector.v1.k8s.emberstack.com/reflects": "other/sec"}
SUBSTITUTING = kustomization(postBuild={"substitute": {"DOMAIN": "example.com"}})
USES_SECRET = workload(template(container(secrets=["sec"])))


def plain_secret(**values):
    return thing("v1", "Secret", "sec", stringData=values)


def judged(source, *others, **settings):
    """Return the code of the one source, and the answer as if no unseen object were there."""
    user = workload() if source["kind"] == "ConfigMap" else USES_SECRET
    report = report_on(source, user, *others, **settings)._replace(unseen=[])
    (row,) = report.workloads
    (used,) = row.sources
    assert used.coverage == ("pointer" if used.pointer else "content")
    return used.pointer and used.pointer.code, report.verdict


@pytest.mark.parametrize(
    ("objects", "code"),
    [
        ([plain_secret(a="<path:kv/data/db#password>")], "placeholder"),
        ([secret(data={"a": "<path:kv/data/db#password>"})], "placeholder"),
        (
            [secret(data={"a": "<key>"}, annotations={"avp.kubernetes.io/path": "kv"})],
            "placeholder",
        ),
        ([config_map(data={"a": "ref+vault://kv/db#/password"})], "placeholder"),
        ([secret(data={"a": "vault:secret/data/db#password"})], "placeholder"),
        ([thing("v1", "Secret", "sec", data={"a": "${PASSWORD}"})], "placeholder"),
        ([config_map(data=URL), SUBSTITUTING], "placeholder"),
        ([config_map(data=SCRIPT, labels=BUILT_BY_FLUX), SUBSTITUTING], "placeholder"),
        (
            [
                config_map(data=URL),
                config_map("vars", {"DOMAIN": "example.com"}),
                kustomization(
                    postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}
                ),
            ],
            "placeholder",
        ),
        ([secret(data={"a": "**SOPS**"})], "source-masked"),
        ([secret(annotations=REFLECTS)], "source-mirrored"),
        ([secret(data={}, annotations=REFLECTS)], "source-mirrored"),
        ([thing("external-secrets.io/v1", "ExternalSecret", "sec", spec={})], "source-produced"),
    ],
)
def test_a_pointer_keeps_the_controller(objects, code):
    assert judged(*objects) == (code, "no")


@pytest.mark.parametrize(
    ("objects", "code"),
    [
        ([config_map(data=URL)], "placeholder"),
        ([config_map(data=SCRIPT, labels=BUILT_BY_FLUX)], "placeholder"),
        ([config_map(data=SCRIPT), SUBSTITUTING], "placeholder"),
        ([config_map(data={})], "source-empty"),
        ([secret(data={"tls.crt": ""})], "source-empty"),
    ],
)
def test_a_doubtful_source_leaves_it_unknown(objects, code):
    assert judged(*objects) == (code, "unknown")


@pytest.mark.parametrize(
    "objects",
    [
        [config_map(data=SCRIPT)],
        [config_map(data={"entrypoint": "#!/bin/sh\ncd ${WORK_DIR}"})],
        [config_map(data={"board.json": '{"uid": "${datasource}"}'})],
        [config_map(data={"url": "$${DOMAIN} $DOMAIN <html>"}), SUBSTITUTING],
        [config_map(data=URL, labels={f"{FLUX}/substitute": "disabled"}), SUBSTITUTING],
        [config_map(data=URL, labels=BUILT_BY_FLUX), kustomization()],
        [config_map(data=SCRIPT), kustomization(postBuild="wrong")],
        [secret(data=URL), SUBSTITUTING],
        [
            secret(data={}),
            thing(
                "bitnami.com/v1alpha1", "SealedSecret", "sec", spec={"encryptedData": {"a": "AgB"}}
            ),
        ],
    ],
)
def test_content_gets_its_yes(objects):
    assert judged(*objects) == (None, "yes")


def test_a_mirror_is_content_where_the_run_follows_it():
    copy, original = secret(annotations=REFLECTS, namespace="default"), secret(namespace="other")
    assert judged(copy, original, edition=2) == (None, "yes")
    assert judged(copy, edition=2) == ("source-mirrored", "no")


@pytest.mark.parametrize(
    ("env", "answer"),
    [
        ([key_ref("cfg", "plain")], "yes"),
        ([key_ref("cfg", "url")], "unknown"),
        ([key_ref("cfg", "url"), {"name": "DOMAIN", "value": "example.com"}], "yes"),
        ([key_ref("cfg", "added")], "unknown"),
        ([key_ref("gone", "a", optional=True)], "unknown"),
        ([key_ref("gone", "a")], "no"),
        ([key_ref("kube-root-ca.crt", "ca.crt")], "yes"),
    ],
)
def test_only_what_the_pod_uses_counts(env, answer):
    data = data_on(config_map(data={**URL, "plain": "1"}), workload(template(container(env=env))))
    assert data["canRemoveController"] == answer
    assert data["workloads"][0]["sources"][0]["optional"] == ("'optional'" in str(env))


@pytest.mark.parametrize(("known", "answer"), [(True, "no"), (False, "yes"), (None, "unknown")])
def test_a_caller_that_substitutes_has_the_last_word(known, answer):
    resources, settings = loaded(config_map(data=URL), workload())
    report = explain(pipeline.run(resources, settings), settings, has_variables=lambda _: known)
    assert report.verdict == answer


def test_a_secrets_placeholder_is_not_printed():
    report = report_on(plain_secret(a="${HUNTER2}", b="<path:hunter2#a>"), USES_SECRET)
    assert "hunter2" not in (table(report) + str(as_data(report))).lower()


def test_a_random_key_is_shown_as_excluded():
    resources, settings = loaded(secret(data={"user": "a", "salt": "b"}), USES_SECRET)
    outcome = pipeline.run(resources, settings, random_keys={resources[0]: frozenset(["salt"])})
    sources = as_data(explain(outcome, settings))["workloads"][0]["sources"]
    assert [(s["coverage"], s["keys"], s.get("code"), bool(s["hash"])) for s in sources] == [
        ("content", ["user"], None, True),
        ("excluded", ["salt"], "source-random", False),
    ]


def test_a_locked_source_is_as_fresh_as_its_lock(monkeypatch):
    monkeypatch.setattr(Source, "is_locked", True)
    report = report_on(secret(), USES_SECRET)
    (source,) = as_data(report)["workloads"][0]["sources"]
    assert (source["coverage"], source["locked"]) == ("content", True)
    assert table(report).endswith(
        "A change to an object in a lock file restarts pods only after you update the lock.\n"
    )


@pytest.mark.parametrize(
    ("key", "kind"),
    [("password", "Opaque"), (".dockerconfigjson", "kubernetes.io/dockerconfigjson")],
)
def test_what_flux_build_masks_is_a_pointer_and_a_warning(tmp_path, key, kind):
    ciphertext = "ENC[AES256_GCM,data:b2xk,iv:aXY=,tag:dGFn,type:str]"
    encrypted = {**plain_secret(**{key: ciphertext}), "type": kind, "sops": {"mac": ciphertext}}
    root = kustomization(path="./app", sourceRef={"kind": "GitRepository", "name": "repo"})
    write_tree(tmp_path, {"root.yaml": dump(root), "app/all.yaml": dump(encrypted, USES_SECRET)})
    flags = ["--path=app", "--kustomization-file=root.yaml", "--dry-run"]
    built = run("flux", "build", "kustomization", "shop", *flags, cwd=tmp_path).stdout
    assert Run(built).codes == ["source-masked"]
    assert (
        json.loads(cli("explain", "--format=json", stdin=built).stdout)["canRemoveController"]
        == "no"
    )
    assert judged(encrypted) == (None, "yes")
