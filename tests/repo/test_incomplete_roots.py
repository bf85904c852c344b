"""A root app that has lost a required field is an error, and is not taken for deleted."""

import pytest

from tests.support import argocd_repos as argo
from tests.support.flux_repos import Repository, kustomization
from tests.support.objects import config_map, dump
from tests.support.programs import read_tree

DECLARE = {
    "sourceRef": lambda name: dump(kustomization(name)),
    "destination": lambda name: argo.application(name, argo.source(name)),
}


@pytest.mark.parametrize("field", DECLARE)
@pytest.mark.parametrize(
    ("is_committed", "has_kustomization"), [(False, False), (False, True), (True, False)]
)
def test_render_keeps_the_files_of_an_incomplete_root(
    tmp_path, field, is_committed, has_kustomization
):
    files = {f"roots/{name}.yaml": DECLARE[field](name) for name in "ab"}
    files |= {f"{name}/all.yaml": dump(config_map(name)) for name in "ab"}
    if has_kustomization:
        files["roots/kustomization.yaml"] = "resources: [a.yaml, b.yaml]\n"
    repository, out = Repository(tmp_path / "git", files), tmp_path / "out"
    repository.run("render", "--out", out)
    rendered = read_tree(out)
    repository.edit("roots/a.yaml", f"{field}:", "typo:")
    if is_committed:
        repository.commit()
    assert field in repository.error("render", "--out", out)
    assert read_tree(out) == rendered


def test_a_patch_beside_a_root_is_not_an_incomplete_root(tmp_path):
    files = {
        "roots/a.yaml": DECLARE["sourceRef"]("a"),
        "roots/patch.yaml": DECLARE["sourceRef"]("b").replace("sourceRef:", "postBuild:"),
        "overlay/kustomization.yaml": "patches: [{path: ../roots/patch.yaml}]\n",
        "a/all.yaml": dump(config_map()),
    }
    assert "is incomplete" not in Repository(tmp_path, files).run("check").stderr
