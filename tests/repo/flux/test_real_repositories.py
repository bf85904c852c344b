"""Public Flux repositories, where KRM_RELOADER_FLUX_REPOS names a folder of their clones."""

import os
from pathlib import Path

import pytest

from krm_reloader.repo.repository import Request, open_repository
from krm_reloader.settings.load import Layer, load
from krm_reloader.yamltext.render import dump
from tests.support.flux_repos import STAMPS, Repository, stamps_by_workload
from tests.support.objects import STAMP_NAME
from tests.support.objects import load as load_yaml
from tests.support.programs import run

ROOTS = {"home-ops": ".", "k8s-gitops": "kubernetes"}


class Clone(Repository):
    def __init__(self, folder):
        self.folder = folder


def clone(name, tmp_path):
    original = Path(os.environ.get("KRM_RELOADER_FLUX_REPOS", "/absent"), name)
    if not original.is_dir():
        pytest.skip("no clones of Flux repositories in KRM_RELOADER_FLUX_REPOS")
    run("git", "clone", "--shared", original, tmp_path / name)
    return Clone(tmp_path / name)


def declarations(repository):
    """Return each app as its parent emits it. An app that would fetch anything is left out."""
    request = Request(repository.folder, lambda _: load([Layer({})], bytes))
    with open_repository(request) as found:
        apps = [
            e.app
            for e in found.build_apps(found.checkout)
            if not (e.build.gap or e.app.is_bootstrap)
        ]
    objects = load_yaml("---\n".join(dump(app.declaration.data) for app in apps))
    for app, data in zip(apps, objects, strict=True):
        data["metadata"]["namespace"] = app.own_namespace
    return objects


def without_stamps(value):
    """Drop the stamps, and each collection that is then empty."""
    if isinstance(value, list):
        kept = (item for item in value if "\n  name: krm-reloader\n" not in _text_of_patch(item))
        return list(map(without_stamps, kept))
    if isinstance(value, dict):
        pairs = ((k, without_stamps(v)) for k, v in value.items() if not STAMP_NAME.match(str(k)))
        return {key: item for key, item in pairs if item not in ({}, [])}
    return value


def _text_of_patch(item):
    patches = item.get("kustomize", {}).get("patches") if isinstance(item, dict) else None
    return patches[0]["patch"] if patches else ""


@pytest.mark.parametrize("name", ROOTS)
def test_flux_builds_of_every_app_differ_only_by_stamps(tmp_path, name):
    repository = clone(name, tmp_path)
    apps = declarations(repository)

    def built():
        return [data for app in apps for data in repository.flux_build(app, ROOTS[name])]

    before = built()
    listed = repository.run("stamp").stdout
    after = built()
    assert without_stamps(after) == without_stamps(before)
    assert len(stamps_by_workload(after)) >= listed.count("stamps.yaml: created") > 20
    assert repository.stamp() == []


@pytest.mark.parametrize("name", ROOTS)
def test_an_edit_of_a_config_map_moves_only_its_users_stamps(tmp_path, name):
    repository = clone(name, tmp_path)
    repository.stamp()
    (file,) = (repository.folder / "kubernetes").rglob("recyclarr.y*ml")
    file.write_text(f"{file.read_text()}# Edited\n")
    (changed,) = repository.stamp()
    assert changed.endswith(f"/recyclarr/app/{STAMPS}")


def test_no_bump_of_an_image_or_a_chart_is_planned_as_no_restart(tmp_path):
    repository = clone("home-ops", tmp_path)
    log = ("log", "-20", "--format=%H", "--grep=^[a-z]*(\\(container\\|helm\\))", "kubernetes/apps")
    commits = run("git", *log, cwd=repository.folder).stdout.split()
    assert len(commits) == 20
    for commit in commits:
        run("git", "checkout", commit, cwd=repository.folder)
        assert set(repository.restarts("--base=HEAD~1").values()) - {"no"}, commit
