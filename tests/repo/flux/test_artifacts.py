"""An app is built from the files that its Flux source holds, and no others."""

import os
import random
import tarfile

import pytest

from krm_reloader.repo.flux.sourceignore import compile_rules
from tests.support.flux_repos import CONFIG, STAMPS, WEB, Repository, cluster, folder, kustomization
from tests.support.objects import dump, thing
from tests.support.programs import run, write_tree

# A build fails if it reads this file, as the ConfigMap is then there twice.
WITH_DRAFT = {"apps/web/web.yaml": WEB, "apps/web/cfg.yaml": CONFIG, "apps/drafts/cfg.yaml": CONFIG}
FROM_ARTIFACT = kustomization("web", "./", sourceRef={"kind": "ExternalArtifact", "name": "web"})


def git_repository(**spec):
    api = "source.toolkit.fluxcd.io/v1"
    return thing(api, "GitRepository", "flux-system", namespace="flux-system", spec=spec)


def generated(start, name="web", exclude=(), **spec):
    copy = {"from": f"@git/{start}", "to": "@artifact/", "exclude": list(exclude)}
    spec |= {"sources": [{"alias": "git", "name": "flux-system"}]}
    spec |= {"artifacts": [{"name": name, "copy": [copy]}]}
    api = "source.extensions.fluxcd.io/v1beta1"
    generator = thing(api, "ArtifactGenerator", "all", namespace="flux-system", spec=spec)
    return cluster(FROM_ARTIFACT, generator)


CASES = {
    "allow-list": cluster(kustomization("web", "./apps"))
    | {".sourceignore": "/*\n!/apps/web/\n!/clusters/\n"},
    "sparseCheckout": cluster(
        kustomization("web", "./apps"), git_repository(sparseCheckout=["clusters", "./apps/web"])
    ),
    "default ignore list": generated("apps/web/**")
    | {".sourceignore": "*.md\n", "apps/web/.sops.yaml": "creation_rules: []\n"},
    "excluded folder": generated("apps/**", exclude=["drafts"]),
    "glob of folders": generated("apps/w*"),
    "pathPattern": generated("apps/{app}/**", "{app}", pathPattern="@git/apps/{app}"),
}


@pytest.mark.parametrize("files", CASES.values(), ids=CASES)
def test_only_the_files_of_the_artifact_are_built(tmp_path, files):
    assert Repository(tmp_path, WITH_DRAFT | files).stamp() == ["apps/web/web.yaml"]


def test_a_generated_artifact_waits_for_its_suspended_source(tmp_path):
    suspended = {"clusters/prod/git.yaml": dump(git_repository(suspend=True))}
    repository = Repository(tmp_path, WITH_DRAFT | CASES["pathPattern"] | suspended)
    repository.edit("apps/web/web.yaml", "image: app", "image: newer")
    (change,) = repository.json("plan")["changes"]
    assert "GitRepository flux-system/flux-system is resumed" in str(change["reasons"])


@pytest.mark.parametrize(
    ("spec", "own"),
    [
        ({}, {"prune": True, "images": [{"name": "app", "newTag": 1.5, "note": "a"}]}),
        ({"buildMetadata": ["originAnnotations", "transformerAnnotations"]}, {}),
    ],
    ids=["lenient kustomization", "buildMetadata"],
)
def test_an_app_that_flux_builds_is_stamped(tmp_path, spec, own):
    app = kustomization("web", **spec)
    repository = Repository(tmp_path, cluster(app) | folder("web", **own))
    assert f"web/{STAMPS}" in repository.stamp()
    assert list(repository.flux_stamps(app)) == ["web"]


PATTERNS = [
    *("/*", "*", "a", "a/", "/a", "a/*", "a/**", "a/b", "a/b/", "/a/b/*", "**/b", "**/b/c.yaml"),
    *("b/", "c.*", "/c.yaml", "*.md", "*/c.yaml", "a/**/c.yaml", "[ab]", "?", "*.yaml", "c.yaml/"),
    *("/*/", "*/", "a/*/", "[!a]", "[^a]"),
]
PATHS = [
    f"{top}{name}" for top in ("", "a/", "a/b/", "b/", "b/a/b/") for name in ("c.yaml", "d.md")
]


@pytest.mark.parametrize("seed", range(10 * int(os.environ.get("KRM_RELOADER_SEEDS", "2"))))
def test_sourceignore_keeps_what_flux_build_artifact_keeps(tmp_path, seed):
    """The CLI reads no `.sourceignore`, so it gets the same lines through a flag."""
    draw = random.Random(seed)
    lines = [draw.choice(["", "!"] if i else [""]) + draw.choice(PATTERNS) for i in range(3)]
    write_tree(tmp_path / "in", dict.fromkeys(PATHS, ""))
    flags = [f"--path={tmp_path}/in", f"--output={tmp_path}/out.tgz"]
    run("flux", "build", "artifact", *flags, f"--ignore-paths={','.join(lines)}")
    with tarfile.open(tmp_path / "out.tgz") as archive:
        theirs = {member.name for member in archive if member.isfile()}
    is_ignored = compile_rules({".sourceignore": "\n".join(lines)})
    assert {path for path in PATHS if not is_ignored(path)} == theirs, lines
