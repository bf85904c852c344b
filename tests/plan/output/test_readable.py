"""Cosmetic changes, ranked reasons, notes, and what is never printed."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from krm_reloader.reports.terminal import Screen
from tests.support.objects import config_map, container, secret, template, thing, workload
from tests.support.plan_pairs import APP, IMAGE, edited, env
from tests.support.planning import (
    as_json,
    as_markdown,
    as_table,
    exported,
    plan,
    run_plan,
    said,
)

WEB = workload(template(container()))
SECRET_USER = workload(template(container(secrets=["sec"])))
CHECKSUM = "spec.template.metadata.annotations"
ONLY_CIPHERTEXT = "only the encrypted text differs, so the decrypted values may be the same"


def versioned(data, version, field="metadata.labels"):
    return edited(data, {field: {"helm.sh/chart": f"a-{version}", "app": "web"}})


def unfolded(markdown):
    return re.sub(r"<details>[\s\S]*?</details>", "", markdown)


def test_version_labels_are_counted_in_one_line():
    objects = [config_map(f"c{number}") for number in range(20)]

    changes = plan(*([versioned(o, v) for o in objects] for v in (1, 2))).changes

    assert [change["cosmetic"] for change in json.loads(as_json(changes))["changes"]] == [True] * 20
    for text in (as_table(changes, Screen()), as_markdown(changes)):
        assert "20 objects change only in version labels" in text
        assert "c1" not in text


def test_a_version_label_on_pods_or_beside_another_change_is_not_cosmetic():
    rolled = [[versioned(WEB, v, "spec.template.metadata.labels")] for v in (1, 2)]
    scaled = [versioned(WEB, 1)], [edited(versioned(WEB, 2), {"spec.replicas": 2})]

    assert [(c.restarts, c.is_cosmetic) for c in plan(*rolled).changes] == [("yes", False)]
    assert [(c.restarts, c.is_cosmetic) for c in plan(*scaled).changes] == [("no", False)]


def random_chart(value, **more):
    return [
        secret(data={"token": value, **more}),
        edited(SECRET_USER, {CHECKSUM: {"checksum/token": value}}),
    ]


KEY, SUM = "Secret/sec:data.token", f'Deployment/*:{CHECKSUM}["checksum/*"]'


@pytest.mark.parametrize(
    ("globs", "is_ignored"),
    [
        ([KEY, SUM], True),
        (["secret/s*:stringData", f"*/web:{CHECKSUM}.checksum/*"], True),
        ([KEY], False),
        ([SUM], False),
        ([KEY, SUM.replace("/*:", "/other:")], False),
    ],
)
def test_a_restart_is_ignored_if_all_its_causes_are(globs, is_ignored):
    restart = plan(random_chart("1"), random_chart("2"), ignoreChanges=globs).changes[0]

    assert (restart.restarts, restart.is_ignored, restart.is_cosmetic) == ("yes", *[is_ignored] * 2)


def test_another_key_or_an_image_is_not_ignored_with_them():
    rotated, bumped = random_chart("2", other="1"), random_chart("2")
    bumped[1] = edited(bumped[1], IMAGE)

    for new in (rotated, bumped):
        assert not plan(random_chart("1"), new, ignoreChanges=[KEY, SUM]).changes[0].is_ignored


def test_an_ignored_restart_is_shown_and_passes(tmp_path):
    flags = ("--fail-on=restart", f"--ignore-changes={KEY}", f"--ignore-changes={SUM}")

    done = run_plan(tmp_path, random_chart("1"), random_chart("2"), *flags)

    assert done.stdout.startswith("restart  Deployment default/web")


def test_a_glob_can_name_an_object_with_a_colon():
    role = thing("rbac.authorization.k8s.io/v1", "ClusterRole", "system:a")
    new = edited(role, {"metadata.labels.team": "a"})

    [change] = plan([role], [new], ignoreChanges=["ClusterRole/system:a:metadata.labels"]).changes

    assert change.is_cosmetic


def test_an_image_outranks_many_labels_and_many_restarts_stay_short():
    labels = {f"spec.template.metadata.labels.l{number}": "a" for number in range(20)}
    old = [workload(template(container()), name=f"w{number}") for number in range(12)]
    new = [edited(web, {**labels, f"{APP}.image": f"app:{n + 2}"}) for n, web in enumerate(old)]

    text = as_markdown(plan(old, new).changes)

    assert unfolded(text).count("].image` changes") == 12
    assert "labels" not in unfolded(text)
    assert "labels.l19" in text
    assert "<li>Deployment" in MarkdownIt().render(text).partition("<details>")[2]


def test_a_missed_restart_and_a_deletion_are_not_folded():
    old = [config_map(data={"a": "1"}), config_map("plain"), config_map("gone"), workload()]
    new = [config_map(data={"a": "2"}), config_map("plain", {"z": "1"}), workload()]

    text = unfolded(as_markdown(plan(old, new, autoReloadAll=False).changes))

    assert "this change does not restart the running pods of Deployment web" in text
    assert "`default/gone`" in text
    assert "plain" not in text


def test_the_table_breaks_no_word():
    image = "registry.example.com/" + "long-name/" * 9 + "app:2"

    assert image in as_table(
        plan([WEB], [edited(WEB, {f"{APP}.image": image})]).changes, Screen(40)
    )


def test_a_crds_schema_is_one_reason():
    def crd(text):
        fields = {name: {"description": text} for name in "abc"}
        version = {"name": "v1", "schema": {"openAPIV3Schema": {"properties": fields}}}
        api = "apiextensions.k8s.io/v1"
        return [thing(api, "CustomResourceDefinition", "a", spec={"versions": [version]})]

    assert list(said(crd("1"), crd("2")).values()) == [["its schema changes in 3 places"]]


@pytest.mark.parametrize(
    ("key", "old", "new", "reason"),
    [
        ("a.yaml", "s: {p: 1, q: 1}", "s: {p: 2, q: 1}", "in a.yaml, parameter s.p changes"),
        ("a.ini", "a=1", "a=1\nb=2", "in a.ini, parameter b is added"),
        ("a.yaml", "a: 1", "a: 1 # why", "in a.yaml, only comments, layout or order change"),
        ("a.json", "{", "{}", "key a.json changes"),
        ("a.yaml", "one", "two", "key a.yaml changes"),
        ("a.txt", "a=1", "a=2", "key a.txt changes"),
    ],
)
def test_a_config_maps_parameters_are_named(key, old, new, reason):
    assert said(*([config_map(data={key: text}), workload()] for text in (old, new))) == {
        "restart Deployment web": [f"ConfigMap cfg: {reason}"],
        "update ConfigMap cfg": [reason],
    }


def test_a_secrets_parameters_are_not():
    assert said(*([secret(data={"a.yaml": f"p: {n}"}), SECRET_USER] for n in (1, 2))) == {
        "restart Deployment web": ["Secret sec: key a.yaml changes"],
        "update Secret sec": ["key a.yaml changes"],
    }


def sops(**values):
    return thing("v1", "Secret", "sec", stringData=values, sops={"mac": "a"})


def sealed(**values):
    return thing("bitnami.com/v1alpha1", "SealedSecret", "sec", spec={"encryptedData": values})


@pytest.mark.parametrize("make", [sops, sealed])
@pytest.mark.parametrize(("new", "is_said"), [({"a": "ENC[2]"}, True), ({"b": "ENC[2]"}, False)])
def test_ciphertext_is_named_unless_keys_come_or_go(make, new, is_said):
    found = said([make(a="ENC[1]"), SECRET_USER], [make(**new), SECRET_USER])

    assert [ONLY_CIPHERTEXT in " ".join(reasons) for reasons in found.values()] == [is_said] * 2


@pytest.mark.parametrize(("wave", "is_said"), [("5", True), ("-1", False)])
def test_a_source_in_a_later_wave(wave, is_said):
    waved = {"argocd.argoproj.io/sync-wave": wave}
    sides = ([config_map(data={"a": value}, annotations=waved), workload()] for value in "12")

    assert ("can start before" in said(*sides)["restart Deployment web"][-1]) == is_said


@pytest.mark.parametrize(
    ("field", "marks", "tools"),
    [
        ("annotations", {"helm.sh/resource-policy": "keep"}, ["Helm"]),
        ("annotations", {"argocd.argoproj.io/sync-options": "A=b, Prune=false"}, ["Argo CD"]),
        ("annotations", {"argocd.argoproj.io/sync-options": "Prune=confirm"}, []),
        ("labels", {"kustomize.toolkit.fluxcd.io/prune": "disabled"}, ["Flux"]),
        ("labels", {"helm.sh/resource-policy": "keep"}, []),
    ],
)
def test_a_deleted_object_that_is_kept(field, marks, tools):
    reasons = said([WEB, edited(config_map(), {f"metadata.{field}": marks})], [WEB])

    assert [text.partition(" keeps it")[0] for text in reasons["delete ConfigMap cfg"]] == tools


def test_a_variable_that_no_apply_removes_is_named_in_every_format():
    variables = {f"{APP}.env": env(STAKATER_GONE_CONFIGMAP="a" * 40)}

    changes, _, notes, *_ = plan([exported(WEB, variables)], [WEB])

    for text in (as_json([], notes), as_table([], Screen(), notes), as_markdown([], notes)):
        assert "STAKATER_GONE_CONFIGMAP" in text
    assert changes == []
    assert plan([exported(edited(WEB, variables))], [WEB]).notes == []


@pytest.mark.parametrize(
    ("hook", "count"), [("test", 0), ("test-success", 0), ("test,pre-upgrade", 1)]
)
def test_helms_test_hooks_are_left_out(hook, count):
    hooked = edited(WEB, {"metadata.annotations": {"helm.sh/hook": hook}})

    assert len(plan([hooked], [edited(hooked, IMAGE)]).changes) == count


SLIP = "password:Hunter2"
FROZEN = edited(secret(), {"immutable": True})
SOPS_SECRET = thing("isindir.github.com/v1alpha3", "SopsSecret", "s")
EXTERNAL = thing("external-secrets.io/v1", "ExternalSecret", "sec")


def holding(path):
    def make(base, keys):
        value = [{"name": "sec", "stringData": keys}] if path == "spec.secretTemplates" else keys
        return edited(base, {path: value}) if path else {**base, **keys}

    return make


@pytest.mark.parametrize("server_side", [False, True])
@pytest.mark.parametrize("value", [None, "YQ=="])
@pytest.mark.parametrize(
    ("base", "make"),
    [
        (secret(), holding("stringData")),
        (secret(), holding("data")),
        (secret(), holding("")),
        (FROZEN, holding("stringData")),
        (sealed(), holding("spec.encryptedData")),
        (SOPS_SECRET, holding("spec.secretTemplates")),
        (EXTERNAL, holding("spec.target.template.data")),
    ],
)
def test_a_password_that_became_a_key_is_never_printed(base, make, value, server_side):
    right, wrong = (make(base, {"user": "YQ==", key: value}) for key in ("password", SLIP))

    for old, new in ((right, wrong), (wrong, right), (exported(wrong), right)):
        sides = [old, SECRET_USER], [new, SECRET_USER]
        changes, results, *_ = plan(*sides, server_side=server_side, edition=2)
        texts = [as_json(changes), as_markdown(changes), as_table(changes, Screen()), str(results)]
        assert "Hunter2" not in "".join(texts)


def test_a_version_in_a_secrets_template_is_not_shown():
    sides = ([edited(EXTERNAL, {"spec.target.template.data.version": v})] for v in ("111", "222"))

    assert list(said(*sides).values()) == [["spec.target.template.data.version changes"]]
