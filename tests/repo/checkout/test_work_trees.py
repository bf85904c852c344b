"""Work trees that are more than plain files: line ends, hooks, submodules, symlinks, leftovers."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.flux_repos import (
    CONFIG,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    kustomization,
)
from tests.support.objects import dump
from tests.support.programs import read_tree, run, write_tree

PLAIN = {**cluster(kustomization("web", "apps/web")), **folder("apps/web")}
GENERATOR = {"name": "cfg", "files": ["page.txt"], "options": {"disableNameSuffixHash": True}}
GENERATED = {
    **cluster(kustomization("web")),
    **folder("web", {"web.yaml": WEB}, configMapGenerator=[GENERATOR]),
    "web/page.txt": "one\ntwo\n",
}
NAMED = ["-c", "user.name=t", "-c", "user.email=t@example.com"]


def git(repository, *arguments, **options):
    return run("git", *NAMED, *arguments, cwd=repository.folder, **options)


def check_out_again(repository):
    git(repository, "rm", "-rq", ".")
    git(repository, "reset", "--hard")


@pytest.mark.parametrize("rule", ["* text eol=crlf", "* text=auto eol=crlf", "core.autocrlf"])
def test_a_work_tree_with_crlf_gets_the_stamps_of_what_git_stores(tmp_path, rule):
    plain = Repository(tmp_path / "plain", GENERATED)
    attributes = {} if rule == "core.autocrlf" else {".gitattributes": rule}
    converted = Repository(tmp_path / "converted", GENERATED | attributes)
    git(converted, "config", "core.autocrlf", str(not attributes))
    check_out_again(converted)
    assert converted.files()["web/page.txt"] == b"one\r\ntwo\r\n"
    for line in (b"", b"three\n"):
        for repository, end in ((plain, b"\n"), (converted, b"\r\n")):
            if line:
                with (repository.folder / "web/page.txt").open("ab") as file:
                    file.write(line.replace(b"\n", end))
            assert repository.run("stamp").stderr == ""
            repository.commit()
        assert b"\n" not in converted.files()["web/kustomization.yaml"].replace(b"\r\n", b"")
        trees = [git(one, "rev-parse", "HEAD:web").stdout for one in (plain, converted)]
        assert trees[0] == trees[1]
        assert converted.restarts("--base=HEAD~") == plain.restarts("--base=HEAD~")
        check_out_again(converted)
        converted.run("check")


@pytest.mark.parametrize("rule", ["", "* -text", "* text=auto"])
def test_crlf_that_git_stores_is_hashed(tmp_path, rule):
    repository = Repository(tmp_path, GENERATED | {"web/page.txt": "one\r\n"})
    repository.write({".gitattributes": rule, "web/page.txt": "two\r\n"})
    repository.run("stamp")
    repository.commit()
    assert git(repository, "cat-file", "-s", "HEAD:web/page.txt").stdout == "5\n"
    repository.run("check")
    repository.write({"web/page.txt": "two\n"})
    repository.run("check", code=3)


def test_the_hook_stops_a_commit_of_a_kustomization_without_its_stamps_file(tmp_path):
    repository = Repository(tmp_path, PLAIN)
    repository.run("stamp")
    git(repository, "add", "--all")
    hook = tmp_path / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexec krm-reloader repo stamp --require-added\n")
    hook.chmod(0o755)
    refused = git(repository, "commit", "-m.", "apps/web/kustomization.yaml", code=1)
    assert f"apps/web/{STAMPS}" in refused.stderr
    git(repository, "commit", "-m.")


@pytest.fixture
def with_submodule(tmp_path):
    inner = Repository(tmp_path / "inner", {p.split("/")[1]: t for p, t in folder("web").items()})
    files = cluster(kustomization("web", "apps/web"), kustomization("blog"))
    repository = Repository(tmp_path / "repo", files | folder("blog", namespace="blog"))
    git(
        repository, "-c", "protocol.file.allow=always", "submodule", "add", inner.folder, "apps/web"
    )
    repository.commit()
    return repository


def test_no_stamp_is_written_into_a_submodule(with_submodule):
    before = read_tree(with_submodule.folder / "apps/web")
    warning = with_submodule.run("stamp").stderr
    assert "[stamps-homeless]" in warning
    assert "submodule apps/web" in warning
    assert read_tree(with_submodule.folder / "apps/web") == before
    assert (with_submodule.folder / "blog" / STAMPS).exists()
    with_submodule.run("check")


def test_the_stamps_that_a_submodule_has_stay(with_submodule):
    stamps = {"apps/web/kustomization.yaml": dump({"resources": ["web.yaml", "cfg.yaml"]})}
    stamps[f"apps/web/orphan/{STAMPS}"] = "# Of another repository\n"
    with_submodule.write(stamps)
    assert with_submodule.stamp() == [f"blog/{STAMPS}", "blog/kustomization.yaml"]


def test_render_and_lock_write_nothing_into_a_submodule(with_submodule, tmp_path):
    export = write_tree(tmp_path / "export", {"export.yaml": CONFIG}) / "export.yaml"
    for command in (
        ["render", "--out", "apps/web/rendered"],
        ["lock", "--export", export, "--update", "apps/web/lock.yaml"],
    ):
        assert "submodule apps/web" in with_submodule.error(*command)


def test_a_folder_that_is_replaced_by_a_symlink_to_a_sibling(tmp_path):
    roots = cluster(kustomization("web", "apps/web", sourceRef={"kind": "Bucket", "name": "b"}))
    repository = Repository(tmp_path, {**roots, **folder("apps/web"), **folder("apps/shop")})
    shutil.rmtree(tmp_path / "apps/web")
    (tmp_path / "apps/web").symlink_to("shop")
    repository.edit("apps/shop/cfg.yaml")
    assert repository.stamp() == [f"apps/shop/{STAMPS}", "apps/shop/kustomization.yaml"]
    assert repository.restarts()["web"]


def test_the_config_may_end_in_yml(tmp_path):
    spec = {"namespaces": ["other"]}
    config = dump({"apiVersion": "krm-reloader.dev/v1", "kind": "Reloader", "spec": spec})
    repository = Repository(tmp_path, PLAIN | {".krm-reloader.yml": config})
    assert repository.stamp() == []
    repository.write({".krm-reloader.yaml": config.replace("other", "default")})
    assert repository.stamp()


def test_a_config_that_is_linked_to_itself(tmp_path):
    repository = Repository(tmp_path, PLAIN)
    (tmp_path / ".krm-reloader.yaml").symlink_to(".krm-reloader.yaml")
    error = repository.run("stamp", code=1).stderr
    assert ".krm-reloader.yaml: is a symlink whose target is not in the repository" in error


def test_the_temporary_files_of_a_killed_run_are_removed_by_the_next(tmp_path):
    repository = Repository(tmp_path, PLAIN)
    kill = (
        "import os, sys; from krm_reloader.cli.app import run_app; "
        "from krm_reloader.manifests import inplace; swap = inplace._swap; "
        "inplace._swap = lambda swaps: (swap(swaps), os.kill(os.getpid(), 9)); "
        "run_app(['repo', 'stamp'], print)"
    )
    assert subprocess.run([sys.executable, "-c", kill], cwd=tmp_path).returncode == -9
    [leftover] = tmp_path.rglob(".krm-reloader-*.tmp")
    running = tmp_path / f"apps/.krm-reloader-{os.getppid()}-abcdefgh.tmp"
    running.touch()
    assert repository.stamp() == [str(leftover.relative_to(tmp_path))]
    assert not leftover.exists()
