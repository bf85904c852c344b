"""What earlier releases accepted, printed and committed still works unchanged.

Those releases wrote the expected output in tests/fixtures/releases, and 0.2.0 stamped and locked
the repository there. Never change these files.
"""

import json
import shutil

import pytest

from tests.support.flux_repos import Repository
from tests.support.objects import load
from tests.support.programs import ROOT, read_tree, run

RELEASES = ROOT / "tests/fixtures/releases"
COMMANDS = [
    pytest.param(case, id=f"{version} {case['command']}")
    for version in ("0.1.0", "0.2.0")
    for case in load((RELEASES / f"{version}.yaml").read_text())[0]
]
# The wording of these fields may change.
PROSE = ("reason", "reasons", "message")


def limit_to(released, now):
    """Return today's JSON without the fields that it has gained, and with the released prose."""
    if isinstance(released, dict) and isinstance(now, dict):
        shared = (key for key in released if key in now)
        return {k: released[k] if k in PROSE else limit_to(released[k], now[k]) for k in shared}
    if isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        return list(map(limit_to, released, now))
    return now


@pytest.mark.parametrize("case", COMMANDS)
def test_a_command_gives_what_the_release_gave(tmp_path, case):
    folder = shutil.copytree(RELEASES / "inputs", tmp_path / "inputs")
    key = {"KRM_RELOADER_HMAC_KEY": "golden"}
    stdout = run("sh", "-c", case["command"], cwd=folder, env=key, code=case["code"]).stdout
    if "--format json" in case["command"]:
        released = json.loads(case["stdout"])
        assert limit_to(released, json.loads(stdout)) == released
    elif " check " not in case["command"]:
        assert stdout == case["stdout"]


def test_a_repository_that_the_release_stamped_and_locked_is_current(tmp_path, monkeypatch):
    monkeypatch.setenv("KRM_RELOADER_HMAC_KEY", "golden")
    released = read_tree(RELEASES / "repository")
    repository = Repository(tmp_path, released, "https://git.example.com/team/deploy.git")
    repository.run("check")
    export = RELEASES / "inputs/export.yaml"
    repository.run(
        "lock", "--cluster=clusters/prod", f"--export={export}", "--update=locks/prod.yaml"
    )
    assert (repository.stamp(), repository.files()) == ([], released)

    sources = ["apps/search/synonyms.txt", "apps/settings/configmap.yaml", "blog/configmap.yaml"]
    repository.write({path: released[path] + b"  MORE: text\n" for path in sources})
    assert repository.stamp() == [
        "apps/search/krm-reloader.stamps.yaml",
        "apps/web/krm-reloader.stamps.yaml",
        "blog/deployment.yaml",
    ]
    repository.write({path: released[path] for path in sources})
    repository.stamp()
    assert repository.files() == released
