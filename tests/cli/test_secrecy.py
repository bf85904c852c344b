"""No command shows a Secret's value in a diagnostic or a report."""

import base64
import json
import sys

import pytest

from tests.support.in_process import run_here
from tests.support.objects import container, dump, key_ref, template, workload
from tests.support.programs import cli, run

MARKER = "marker7hunter2"
ENCODED = base64.b64encode(MARKER.encode()).decode()
USER = dump(
    workload(template(container(secrets=["sec"], env=[key_ref("sec", "gone", kind="secret")])))
)
HEAD = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: sec\n"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
APPLIED = json.dumps(json.dumps({"kind": "Secret", "stringData": {"k": MARKER}}))

BODIES = {
    "valid": f"stringData:\n  k: {MARKER}\ndata:\n  j: {ENCODED}\n",
    "last applied": f"  annotations:\n    {LAST_APPLIED}: {APPLIED}\n",
    "not base64": f"data:\n  k: {MARKER}!\n",
    "alias": f"stringData:\n  k: *{MARKER}\n",
    "tag": f"stringData:\n  k: !{MARKER}!x y\n",
    "open quote": f'stringData:\n  k: "{MARKER}\n',
    "escape": f'stringData:\n  k: "{MARKER}\\q"\n',
    "colon": f"stringData:\n  k: {MARKER}: x\n",
    "braces": f"stringData:\n  k: {{{MARKER}}}\n",
    "list": f"stringData: [{MARKER}]\n",
    "scalar": f"data: {MARKER}\n",
    "control character": f"stringData:\n  k: {MARKER}\x01\n",
    "encoding": f"stringData:\n  k: {MARKER}\udce9\n",
}
COMMANDS = [
    ["stamp", "--in-place"],
    ["stamp", "--output=patches"],
    ["check"],
    ["explain"],
    ["explain", "--format=json"],
    ["plan", "old.yaml"],
]


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_no_command_shows_the_value(tmp_path, body):
    (tmp_path / "old.yaml").write_text(f"{USER}---\n{HEAD}stringData: {{k: old{MARKER}}}\n")
    shown = ""
    for command in COMMANDS:
        (tmp_path / "new.yaml").write_bytes(
            f"{USER}---\n{HEAD}{body}".encode(errors="surrogateescape")
        )
        done = run_here(*command, "new.yaml", "--verbose", cwd=tmp_path, code=None)
        assert done.returncode in (0, 1, 3)
        shown += done.stdout + done.stderr
    assert "new.yaml" in shown
    assert not any(text in shown for text in (MARKER, ENCODED, "Traceback", "internal error"))


def test_a_secret_given_as_the_config_is_not_shown(tmp_path):
    (tmp_path / "c.yaml").write_text(HEAD + BODIES["valid"])
    assert MARKER not in cli("--config", tmp_path / "c.yaml", stdin=USER, code=1).stderr


def test_a_bug_shows_its_place_and_not_its_text():
    code = f"from krm_reloader.cli.console import *; exit(Console().guard(lambda: int('{MARKER}')))"
    done = run(sys.executable, "-c", code, code=1)
    assert done.stderr.startswith(
        "krm-reloader: error: internal error (ValueError at krm_reloader/"
    )
    assert MARKER not in done.stderr
