"""What pre-commit runs for the `repo` hooks. test_packaging.py installs the hooks and commits."""

import os

from tests.support.objects import dump, load
from tests.support.programs import ROOT, run, write_tree

HOOKS = {hook["id"]: hook for hook in load((ROOT / ".pre-commit-hooks.yaml").read_text())[0]}


def test_the_repo_hooks_pass_the_allowed_hosts_and_keep_their_own_flag(tmp_path):
    fields = {"language": "system", "args": ["--allow-host=127.0.0.1:1"]}
    hooks = [HOOKS[f"krm-reloader-repo-{command}"] | fields for command in ("stamp", "check")]
    config = dump({"repos": [{"repo": "local", "hooks": hooks}]})
    recorder = '#!/bin/sh\necho "$@" >> calls\n'
    write_tree(tmp_path, {".pre-commit-config.yaml": config, "bin/krm-reloader": recorder})
    (tmp_path / "bin/krm-reloader").chmod(0o755)
    run("git", "init", cwd=tmp_path)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "PRE_COMMIT_HOME": f"{tmp_path}/home"}
    run("pre-commit", "run", "--all-files", cwd=tmp_path, env=env)
    assert (tmp_path / "calls").read_text().splitlines() == [
        "repo stamp --require-added --allow-host=127.0.0.1:1",
        "repo check --require-added --allow-host=127.0.0.1:1",
    ]
