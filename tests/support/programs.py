"""Run krm-reloader and the real programs that host it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.codes import find_undocumented_lines

ROOT = Path(__file__).resolve().parents[2]
CORPUS = Path(os.environ.get("KRM_RELOADER_CORPUS", ROOT.parent / "shared" / "corpus"))
BUNDLES = [
    "argocd-ha-install.yaml",
    "ingress-nginx-cloud.yaml",
    "istio-addons.yaml",
    "kube-prometheus.yaml",
    "kuberay-samples.yaml",
    "longhorn.yaml",
]
EXEC_PLUGINS = ("--enable-alpha-plugins", "--enable-exec")


def require(program):
    """Return a program's path. Without it, skip, or fail if KRM_RELOADER_REQUIRE lists it."""
    path = shutil.which(program)
    if path is None:
        if program in os.environ.get("KRM_RELOADER_REQUIRE", "").split():
            pytest.fail(f"{program} is required here, and is not on PATH")
        pytest.skip(f"{program} is not on PATH")
    return path


def bundle(name):
    """Return the text of a real bundle, or skip."""
    if not (CORPUS / name).is_file():
        pytest.skip(f"{name} is not in the folder that KRM_RELOADER_CORPUS names")
    return (CORPUS / name).read_text(encoding="utf-8")


def run(program, *arguments, stdin="", env=None, cwd=None, code=0):
    """Run a program, and check its exit code unless `code` is None. Bytes in give bytes out."""
    done = subprocess.run(
        [require(program), *map(str, arguments)],
        input=stdin if isinstance(stdin, bytes) else stdin.encode(),
        capture_output=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=300,
    )
    done.stderr = done.stderr.decode(errors="replace")
    if not isinstance(stdin, bytes):
        done.stdout = done.stdout.decode()
    assert code is None or done.returncode == code, done.stderr
    return done


def cli(*arguments, **options):
    """Run krm-reloader as a user does."""
    assert shutil.which("krm-reloader"), "install the project first: make setup"
    done = run("krm-reloader", *arguments, **options)
    assert find_undocumented_lines(done.stderr) == [], "add the code to docs/messages.md"
    return done


def kustomize_build(folder, **options):
    """Build with exec functions on."""
    return run("kustomize", "build", *EXEC_PLUGINS, folder, **options)


def copy_example(name, tmp_path):
    """Copy a folder of examples/ to where a test may change it."""
    return Path(shutil.copytree(ROOT / "examples" / name, tmp_path / name, symlinks=True))


def write_tree(folder, files):
    """Write texts under `folder` by relative path, and return `folder`."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def read_tree(folder):
    """Return the bytes of every file under `folder`, by relative path."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def replace_in(path, old, new):
    """Edit a file, which must hold `old`."""
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
