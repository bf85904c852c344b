"""A lock must not hide what it lacks, or lose what a run cannot see."""

import pytest

from tests.support.locks import EXTERNAL, KEY, ONE, PASSWORD, USER, WHOLE_USER, export, lock
from tests.support.objects import Run, container, dump, key_ref, load, secret, template, workload
from tests.support.programs import ROOT, cli, write_tree
from tests.support.reporting import data_on, helm_release, report_on, table

NARROWED = lock({"password": ONE}, narrowed=["Secret/shop/sec"])


def user_of(*variables):
    return workload(template(container(env=list(variables))), namespace="shop")


@pytest.mark.parametrize(
    ("user", "verdict"),
    [
        (user_of(PASSWORD), "yes"),
        (WHOLE_USER, "no"),
        (user_of(key_ref("sec", "other", kind="secret")), "no"),
        (user_of(key_ref("sec", "other", kind="secret", optional=True)), "unknown"),
    ],
)
def test_a_lock_that_lacks_a_key_in_use_gets_no_yes(user, verdict):
    assert data_on(NARROWED, user)["canRemoveController"] == verdict


def test_a_plain_value_beside_a_placeholder_counts_by_itself():
    def stamps(level, digest=ONE, **settings):
        given = secret(data={"password": "<path:kv/db#password>", "level": level}, namespace="shop")
        return Run(given, lock({"password": ONE, "level": digest}), WHOLE_USER, **settings).stamps

    assert stamps("info") == stamps("info", "3" * 64) != stamps("debug")
    assert stamps("info", hmac=True, hmac_key=b"k") != stamps("info")


def test_an_edit_behind_a_lock_restarts_only_with_the_lock():
    answer = table(report_on(EXTERNAL, lock(), USER), of_source=True)
    assert "restarts 0 workloads" in answer
    assert "after you update the lock:\n  Deployment/shop/web" in answer


@pytest.mark.parametrize("value", ["**SOPS**", "<path:kv/db#password>"])
def test_a_mask_or_a_placeholder_is_not_locked(value):
    done = cli("lock", stdin=dump(secret(name="a"), secret(data={"b": value})), env=KEY)
    assert [source["name"] for source in load(done.stdout)[0]["sources"]] == ["a"]
    assert "[not-locked]" in done.stderr
    export_text = dump(secret(name="a"), secret(data={"b": value}))
    users = ROOT / "examples/lock/app.yaml"
    assert "[not-locked]" in cli("lock", "--for", users, stdin=export_text, env=KEY).stderr


@pytest.mark.parametrize(
    "files",
    [
        {"app/kustomization.yaml": "resources: [../base]\n"},
        {"app/a.yaml": dump(helm_release(), workload(template(container())))},
    ],
)
def test_a_run_that_sees_only_some_workloads_drops_nothing_unless_it_prunes(tmp_path, files):
    def update(*arguments):
        cli("lock", "--update=locks/prod.yaml", *arguments, stdin=export(), env=KEY, cwd=tmp_path)
        return load((tmp_path / "locks/prod.yaml").read_text())[0]

    write_tree(tmp_path, {"whole.yaml": dump(USER), **files})
    first = update("--for=whole.yaml")
    assert first["sources"]
    assert update("--for=app") == first
    assert update("--for=app", "--prune")["sources"] == []


def test_check_does_not_call_a_stamp_current_without_its_source():
    stamped = dump(Run(lock(), USER).last)
    printed = cli("check", stdin=stamped).stdout
    assert "Not checked: 1 stamp whose ConfigMap or Secret" in printed
    assert "Stamps are current" in cli("check", stdin=f"{stamped}---\n{dump(lock())}").stdout
