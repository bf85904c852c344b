"""What a run puts off until it is needed."""

import importlib
import pkgutil
import sys

import krm_reloader
from krm_reloader.regex import regex
from tests.support.flux_repos import Repository, cluster, folder, kustomization
from tests.support.programs import run

UNUSED = [
    "krm_reloader.plan.reasons",
    "krm_reloader.render.helm",
    "krm_reloader.render.values_paths",
    "krm_reloader.repo.argocd",
    "krm_reloader.repo.locks",
    "krm_reloader.repo.rotation.edits",
    "krm_reloader.repo.stamps.verify",
    "tarfile",
    "typer",
]


def test_every_pattern_that_is_compiled_on_first_use_is_valid():
    found = pkgutil.walk_packages(krm_reloader.__path__, "krm_reloader.")
    values = [v for module in found for v in vars(importlib.import_module(module.name)).values()]
    patterns = [value for value in values if type(value) is type(regex(""))]
    assert len(patterns) > 100
    assert all(pattern.groups >= 0 for pattern in patterns)


def test_a_check_of_plain_apps_loads_no_code_for_other_features(tmp_path):
    Repository(tmp_path, cluster(kustomization("web")) | folder("web")).run("stamp")
    code = (
        "import sys\n"
        "from krm_reloader.cli.repo.shortcut import run_directly\n"
        "assert run_directly(['check', '--quiet']) == 0\n"
        "print(*sys.modules)"
    )
    loaded = run(sys.executable, "-c", code, cwd=tmp_path).stdout.split()
    assert "krm_reloader.repo.stamps.choose" in loaded
    assert set(UNUSED).isdisjoint(loaded)
    assert all(map(importlib.util.find_spec, UNUSED))
