"""Writing a lock, and stamping with one."""

import hashlib
import hmac
import json

import jsonschema
import pytest

from tests.support.locks import (
    EXTERNAL,
    KEY,
    ONE,
    SEC,
    TWO,
    USER,
    WHOLE_USER,
    export,
    lock,
)
from tests.support.objects import (
    Run,
    config_map,
    container,
    dump,
    error_of,
    exec_config,
    load,
    secret,
    sha,
    stamps_in,
    template,
    thing,
    workload,
)
from tests.support.programs import ROOT, cli, kustomize_build, run, write_tree

GOLDEN = ROOT / "tests/fixtures/golden"


def test_the_stored_lock_and_its_stamps():
    """Users commit such files. These must never change."""
    arguments = GOLDEN / "lock.export.yaml", "--for", GOLDEN / "lock.input.yaml", "--name=prod"
    assert cli("lock", *arguments, env=KEY).stdout == (GOLDEN / "lock.expected.yaml").read_text()
    stamped = cli("stamp", GOLDEN / "lock.input.yaml", "--lock", GOLDEN / "lock.expected.yaml")
    assert (stamped.stdout, stamped.stderr) == ((GOLDEN / "lock.stamped.yaml").read_text(), "")


def test_the_digests_are_those_of_the_docs():
    (made,) = load((GOLDEN / "lock.expected.yaml").read_text())
    fields = b"3:key,8:password,4:kind,6:Secret,4:name,2:db,9:namespace,4:shop,5:value,7:hunter2,"
    assert made["sources"][1]["keys"] == {
        "password": hmac.digest(b"golden", fields, "sha256").hex()
    }
    fields = b"3:key,6:REGION,4:kind,9:ConfigMap,4:name,6:shared,9:namespace,4:shop,5:value,2:eu,"
    assert made["sources"][0]["keys"] == {"REGION": hashlib.sha256(fields).hexdigest()}
    key_id = hmac.digest(b"golden", b"23:krm-reloader.dev/key-id,0:,", "sha256").hex()[:16]
    assert made["keyId"] == key_id
    jsonschema.validate(made, json.loads(cli("schema", "lock").stdout))


def test_a_lock_holds_no_value_and_does_not_show_equal_ones():
    applied = {"kubectl.kubernetes.io/last-applied-configuration": '{"stringData":"hunter2"}'}
    done = cli("lock", stdin=dump(secret("a", annotations=applied), secret("b")), env=KEY)
    assert not any(
        text in done.stdout + done.stderr for text in ("hunter2", "aHVudGVyMg", "golden")
    )
    first, second = load(done.stdout)[0]["sources"]
    assert first["keys"] != second["keys"]


def test_only_secrets_need_the_key():
    assert "[lock-key]" in cli("lock", stdin=export(), code=1).stderr
    assert "keyId" not in cli("lock", stdin=dump(config_map())).stdout


def test_a_value_that_became_a_key_is_not_stored():
    given = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {password:hunter2}}"
    done = cli("lock", stdin=given, env=KEY, code=1)
    assert "hunter2" not in done.stdout + done.stderr


@pytest.fixture
def update(tmp_path):
    write_tree(tmp_path, {"app.yaml": dump(EXTERNAL, USER)})

    def update(text, *flags, env=KEY, code=0):
        arguments = "lock", "--update=lock.yaml", "--for=app.yaml", *flags
        done = cli(*arguments, stdin=text, cwd=tmp_path, env=env, code=code)
        return (tmp_path / "lock.yaml").read_text(), done.stderr

    return update


def test_only_a_key_in_use_changes_a_byte(update):
    first, _ = update(export())
    assert update(export(unused="2") + "---\n" + dump(config_map(namespace="shop")))[0] == first
    assert update(export(password="hunter3"))[0] != first


def test_a_failed_or_partial_export_changes_nothing(update):
    first, _ = update(export())
    for text, code in (
        ("", "input-empty"),
        ("{apiVersion: v1, kind: List, items: []}", "lock-export-invalid"),
        (dump(secret("other")), "lock-source-gone"),
    ):
        kept, said = update(text, code=1)
        assert (kept, f"[{code}]" in said) == (first, True)
    assert load(update(dump(secret("other")), "--prune")[0])[0]["sources"] == []


def test_another_key_is_an_error_unless_it_is_rotated(update):
    first, other = update(export())[0], {"KRM_RELOADER_HMAC_KEY": "other"}
    kept, said = update(export(), env=other, code=1)
    assert (kept, "pass --rotate-key" in said) == (first, True)
    assert update(export(), "--rotate-key", env=other)[0] != first


def test_for_leaves_out_what_the_workloads_can_see(tmp_path):
    write_tree(tmp_path, {"app.yaml": dump(secret(namespace="shop"), USER)})
    made = cli("lock", "--for=app.yaml", stdin=export(), cwd=tmp_path).stdout
    assert load(made)[0]["sources"] == []


@pytest.mark.parametrize(
    "beside",
    [
        [],
        [EXTERNAL],
        [secret(data={}, namespace="shop")],
        [secret(data={"password": "<path:kv/db#password>"}, namespace="shop")],
    ],
    ids=["missing", "producer", "empty", "placeholder"],
)
def test_it_stands_in_for_what_is_unseen_and_its_keys_narrow(beside):
    stamped = Run(lock(), *beside, USER)
    assert (stamped.stamps, stamped.codes) == ({SEC: sha({"password": ONE})}, [])
    assert stamped.objects[0] == lock()
    assert Run(lock(), *beside, USER, hmac=True, hmac_key=b"k").stamps == stamped.stamps


def test_it_never_stands_in_for_content_or_another_namespace():
    assert Run(lock(), secret(namespace="shop"), USER).stamps == {SEC: sha({"password": "hunter2"})}
    elsewhere = {**USER, "metadata": {"name": "web", "namespace": "other"}}
    assert Run(lock(), elsewhere).codes == ["source-missing"]


@pytest.mark.parametrize(
    "annotations",
    [{"secret.reloader.stakater.com/reload": "s.*"}, {"reloader.stakater.com/search": "true"}],
)
def test_annotations_reach_a_locked_source(annotations):
    pods = template(container(secrets=["sec"] * ("reloader.stakater.com/search" in annotations)))
    stamped = Run(lock(), workload(pods, annotations=annotations), autoReloadAll=False)
    assert stamped.stamps == {SEC: sha({"password": ONE, "unused": TWO})}


def test_a_workload_that_outgrows_its_lock_gets_a_warning():
    narrowed = lock({"password": ONE}, narrowed=["Secret/shop/sec"])
    assert Run(narrowed, USER).codes == []
    assert Run(narrowed, WHOLE_USER).codes == ["lock-incomplete"]


def test_two_locks_may_hold_different_keys_and_must_agree():
    part = lock({"password": ONE}, narrowed=["Secret/shop/sec"])
    assert Run(part, lock(), WHOLE_USER).stamps == Run(lock(), WHOLE_USER).stamps
    for other in (lock({"password": TWO, "unused": TWO}), lock({"password": ONE})):
        error = error_of(dump(lock(), other, USER))
        assert "disagrees with <text>:" in error
        assert "about the hashes of Secret/shop/sec;" in error


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lock({"password": "hunter2"}), "sources[0].keys.password: must be 64 hex digits"),
        (lock({"password": int(ONE)}), "sources[0].keys.password: must be 64 hex digits"),
        (lock(sorces=[]), 'unknown field "sorces"; did you mean "sources"?'),
        (lock(sources=None), "sources: has the wrong type"),
        ({**lock(), "apiVersion": "krm-reloader.dev/v2"}, "apiVersion: unknown value"),
    ],
)
def test_a_damaged_lock_is_an_error(given, message):
    said = error_of(dump(given, USER))
    assert message in said
    assert "hunter2" not in said


def test_explain_counts_it_as_seen_and_plan_names_the_key(tmp_path):
    files = {
        "old.yaml": dump(lock(), EXTERNAL, USER),
        "new.yaml": dump(lock({"password": TWO, "unused": TWO}), EXTERNAL, USER),
    }
    write_tree(tmp_path, files)
    report = json.loads(cli("explain", "old.yaml", "--format=json", cwd=tmp_path).stdout)
    (source,) = report["workloads"][0]["sources"]
    assert (source["coverage"], source["locked"]) == ("content", True)
    assert report["canRemoveController"] == "yes"
    assert "update the lock" in cli("explain", "old.yaml", cwd=tmp_path).stdout
    plan = json.loads(cli("plan", *files, "--format=json", cwd=tmp_path).stdout)
    assert [(change["action"], change["reasons"]) for change in plan["changes"]] == [
        ("restart", ["Secret sec: key password changes"])
    ]


def test_under_kustomize_it_stamps_and_is_not_built(tmp_path):
    kustomization = {"resources": ["all.yaml"], "namespace": "shop", "namePrefix": "a-"}
    kustomization["transformers"] = [dump(exec_config())]
    files = {"all.yaml": dump(lock(), USER), "kustomization.yaml": dump(kustomization)}
    (built,) = load(kustomize_build(write_tree(tmp_path, files)).stdout)
    assert stamps_in(built) == {SEC: sha({"password": ONE})}


def test_a_kpt_render_keeps_its_file(tmp_path):
    pipeline = {"mutators": [{"exec": "krm-reloader"}]}
    made = cli("lock", stdin=export(), env=KEY).stdout
    files = {
        "Kptfile": dump(thing("kpt.dev/v1", "Kptfile", "shop", pipeline=pipeline)),
        "lock.yaml": made,
        "app.yaml": dump(USER),
    }
    run("kpt", "fn", "render", "--allow-exec", write_tree(tmp_path, files))
    assert (tmp_path / "lock.yaml").read_text() == made
    assert SEC in (tmp_path / "app.yaml").read_text()


def test_under_helm_it_comes_from_a_file(tmp_path):
    files = {
        "chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        "chart/templates/app.yaml": dump(USER),
        "lock.yaml": dump(lock()),
    }
    flags = "--post-renderer=krm-reloader", "--post-renderer-args=--lock=lock.yaml"
    rendered = run("helm3", "template", "chart", *flags, cwd=write_tree(tmp_path, files)).stdout
    assert stamps_in(load(rendered)) == {SEC: sha({"password": ONE})}


def test_the_workflow_in_the_docs_passes_actionlint():
    page = (ROOT / "docs/locks.md").read_text()
    workflow = page.partition("```yaml\n")[2].partition("```")[0]
    assert "repo lock" in workflow
    run("actionlint", "-", stdin=workflow)
