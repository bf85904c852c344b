"""Each failure says what to do, changes no file, and leaves no temporary copy."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from tests.support.flux_repos import (
    CONFIG,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    kustomization,
    merge_patch,
)
from tests.support.objects import dump
from tests.support.programs import cli, require, run, write_tree

GOOD = cluster(kustomization("app")) | folder("app")
VARIABLES = {"substitute": {"A": "b"}}


def with_other(files=None, **spec):
    """A sound app, which must not be written either, and another."""
    other = kustomization("other", targetNamespace="other", **spec)
    return GOOD | folder("other") | cluster(kustomization("app"), other) | (files or {})


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"web.yaml": WEB}, ["contains no Flux Kustomization", "[no-apps]"]),
        (with_other(path="../up"), ['"../up" points outside the repository', "[path-outside]"]),
        (with_other(path="./absent"), ["flux-system/other", "--checkout flux-system=PATH"]),
        (with_other({"other/kustomization.yaml": "resources: [../../a]"}), ["[path-outside]"]),
        (with_other({"other/web.yaml": "a: ["}), ["flux-system/other", "[render-failed]"]),
        (GOOD | {"app/kustomization.yaml": "resources: [a.yaml]"}, [" app/a.yaml: no such file"]),
        (with_other(patches="text"), ["spec.patches", "[field-invalid]"]),
        (
            with_other({"other/cfg.yaml": CONFIG.replace("red", "${a.b}")}, postBuild=VARIABLES),
            ["ConfigMap/other/cfg", "[substitution-failed]"],
        ),
        (
            cluster(kustomization("a"))
            | {"a/b.yaml": dump(kustomization("b")), "b/a.yaml": dump(kustomization("a"))},
            ["flux-system/a -> flux-system/b -> flux-system/a", "[app-cycle]"],
        ),
        (GOOD | {".gitignore": "*.stamps.yaml"}, ["is ignored by Git", "[stamp-not-applied]"]),
        (GOOD | {".sourceignore": "*.stamps.yaml"}, ["[stamp-not-applied]"]),
        (
            cluster(
                kustomization(
                    "app",
                    patches=[
                        merge_patch("Deployment", template={"metadata": {"$patch": "replace"}})
                    ],
                )
            )
            | folder("app/sub"),
            ["Deployment/web: would not get its stamps", "[stamp-not-applied]"],
        ),
    ],
)
def test_a_fault_in_the_repository_is_named(tmp_path, files, words):
    message = Repository(tmp_path, files).error("stamp")
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stamp", "absent"], "absent: does not exist, or is ignored by Git"),
        (["stamp", ".."], "is outside the repository"),
        (
            ["stamp", "--checkout=a=absent"],
            "is not a folder or a chart's .tgz; check --checkout a=PATH",
        ),
        (["stamp", "--repo={checkouts: {a: /}}"], "pass --checkout a=PATH on the command line"),
        (["plan", "--base=absent"], 'the base "absent" is not a known commit'),
        (["render", "--out=app/web.yaml"], "[out-invalid]"),
    ],
)
def test_a_wrong_argument_is_named(tmp_path, arguments, words):
    assert words in Repository(tmp_path, GOOD).error(*arguments)


def test_a_folder_that_is_no_checkout(tmp_path):
    ceiling = {"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    done = cli("repo", "check", cwd=write_tree(tmp_path, GOOD), env=ceiling, code=1)
    assert "is not in a Git checkout" in done.stderr


def test_a_shallow_clone_without_the_base(tmp_path):
    repository = Repository(tmp_path / "full", GOOD)
    repository.edit("app/cfg.yaml")
    repository.commit()
    run("git", "clone", "--depth=1", repository.folder.as_uri(), tmp_path / "shallow")
    repository.folder = tmp_path / "shallow"
    assert "in this shallow clone; run git fetch --unshallow" in repository.error(
        "plan", "--base=HEAD~1"
    )


def test_a_missing_kustomize_is_said_once(tmp_path, monkeypatch):
    repository = Repository(tmp_path / "git", with_other())
    (tmp_path / "git-only").mkdir()
    (tmp_path / "git-only/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "git-only"))
    (line,) = repository.error("stamp").splitlines()
    assert line.endswith("install it, and put it on the PATH [program-missing]")


def test_a_stamps_file_that_is_a_symlink_is_not_written_through(tmp_path):
    repository = Repository(tmp_path, GOOD | {"notes.txt": "ours\n"})
    (tmp_path / "app" / STAMPS).symlink_to("../notes.txt")
    assert "[file-symlink]" in repository.error("stamp")


def test_no_plugin_of_the_repository_runs(tmp_path):
    function = {"config.kubernetes.io/function": "exec: {path: ./run.sh}"}
    config = {"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a", "annotations": function}}
    files = folder("app", transformers=["function.yaml"]) | {"app/function.yaml": dump(config)}
    files["app/run.sh"] = f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n"
    repository = Repository(tmp_path / "git", GOOD | files)
    (repository.folder / "app/run.sh").chmod(0o755)
    assert "krm-reloader does not run kustomize plugins" in repository.run("check").stderr
    assert not (tmp_path / "ran").exists()


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it did not happen")


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_temporary_copy_outlives_a_run(tmp_path, ending):
    """A stand-in for kustomize holds the run until the test lets it fail."""
    repository = Repository(tmp_path / "git", GOOD)
    started, go_on, temporary = tmp_path / "started", tmp_path / "go-on", tmp_path / "tmp"
    script = f"#!/bin/sh\ntouch {started}\nuntil [ -e {go_on} ]; do sleep 0.02; done\nexit 1\n"
    write_tree(tmp_path, {"bin/kustomize": script})
    (tmp_path / "bin/kustomize").chmod(0o755)
    temporary.mkdir()
    environment = {"TMPDIR": str(temporary), "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    with subprocess.Popen(
        [require("krm-reloader"), "repo", "stamp"],
        cwd=repository.folder,
        env=os.environ | environment,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            wait_until(started.exists)
            assert list(temporary.iterdir())
            if ending:
                process.send_signal(ending)
        finally:
            go_on.touch()
    assert process.returncode
    wait_until(lambda: not list(temporary.iterdir()))
