"""Our build of seeded random apps, and our substitution, against the real `flux`."""

import os
import random

import pytest

from krm_reloader.repo.flux.envsubst import SubstitutionError, substitute
from tests.support.flux_repos import (
    Repository,
    cluster,
    folder,
    helm_release,
    kustomization,
    merge_patch,
    stamps_by_workload,
)
from tests.support.objects import config_map, container, dump, load, sha, template, workload
from tests.support.programs import run

SEEDS = range(int(os.environ.get("KRM_RELOADER_SEEDS", "2")))
APPS = 6
# The first lists the stamps file, which `repo render` does not use. The second is absent where
# only the Kustomization asks for it, since `flux build` 2.8 does not know spec.buildMetadata.
BUILD_METADATA = ("alpha.config.kubernetes.io/transformations", "config.kubernetes.io/origin")
VARIABLES = {"APP": "shop", "HOST": "www.shop.example.com", "EMPTY": "", "PORT": "8080"}
VALUES = [
    *("plain", "010", "1.10", "yes", "two\nlines\n", "é", "$HOST", "$${HOST}", "a${ABSENT}b"),
    *("${HOST}", "${HOST%%.*}", "${HOST//./-}", "${EMPTY:=unset}", ":${PORT}", "x ${APP^^} " * 12),
    *("${ABSENT:=${APP}}", "${EMPTY:=${ABSENT:=${HOST%%.*}}}", ":${PORT:=${ABSENT}}"),
]


def random_app(draw, name):
    """Return a Kustomization, and its files. Each workload `X-user` uses the ConfigMap `X`."""

    def some(**choices):
        return {key: value for key, value in choices.items() if draw.random() < 0.4}

    has_variables = draw.random() < 0.5
    namespace = draw.choice([None, f"{name}-own"])
    is_renamed = some(namePrefix="a-", nameSuffix="-z")

    def pair(source):
        source = f"{name}-{source}"
        data = {key: draw.choice(VALUES) for key in draw.sample("abc", draw.randint(1, 3))}
        exempt = some(annotations={"kustomize.toolkit.fluxcd.io/substitute": "disabled"})
        kind = draw.choice(["Deployment", "StatefulSet", "DaemonSet", "HelmRelease"])
        user_name = f"{source}-user" + draw.choice(["", ".v1", "-${APP}" * has_variables])
        # kustomize renames no reference in a release's values.
        if kind == "HelmRelease" and not is_renamed:
            renderers = [{"kustomize": {"patches": [merge_patch("Deployment", replicas=2)]}}]
            spec = {"values": {"from": source}, **some(postRenderers=renderers)}
            user = helm_release(user_name, namespace, **spec)
        else:
            pods = template(container(config_maps=[source]), **some(annotations={"own": "1"}))
            kind = kind.replace("HelmRelease", "Deployment")
            user = workload(pods, name=user_name, kind=kind, namespace=namespace)
        return dump(user, config_map(source, data, namespace=namespace, **exempt))

    own = some(
        namespace=f"{name}-set",
        labels=[{"pairs": {"own": "label"}}],
        patches=[merge_patch("Deployment", replicas=5)],
        buildMetadata=["transformerAnnotations"],
    )
    # Flux accepts these in an app's top kustomization, and kustomize does not.
    lenient = some(prune=True, images=[{"name": "other", "newTag": 1.10, "note": "unknown"}])
    lenient |= some(commonAnnotations={"build": 7, "checked": True})
    layout = draw.choice(["kustomization", "overlay", "files", "subfolder"])
    if layout == "kustomization":
        files = folder(name, {"one.yaml": pair("one"), "two.yaml": pair("two")}, **own, **lenient)
    elif layout == "overlay":
        files = folder(f"bases/{name}", {"one.yaml": pair("one")})
        files[f"{name}/kustomization.yaml"] = dump(
            {"resources": [f"../bases/{name}"], **own, **lenient}
        )
    else:
        files = {f"{name}/one.yaml": pair("one"), f"{name}/README.md": "Not YAML: ["}
        if draw.random() < 0.5:
            rules = ["drafts/", "/drafts/*", "**/old.*", "/*/\n!/sub/\n!/deep/"]
            files[f"{name}/.sourceignore"] = draw.choice(rules)
            files[f"{name}/drafts/last/old.yaml"] = pair("one")
        if layout == "subfolder":
            files |= folder(f"{name}/sub", {"two.yaml": pair("two")}, **own)
        else:
            files[f"{name}/deep/er/two.yml"] = pair("two")
    added = {"target": {"kind": "ConfigMap"}, "patch": dump(config_map(data={"d": name}))}
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
    files[f"parts/{name}/kustomization.yaml"] = dump(component | {"patches": [added]})
    spec = some(
        targetNamespace=f"{name}-target",
        patches=[added, merge_patch("Deployment", replicas=7)],
        components=[f"../parts/{name}"],
        images=[draw.choice([{"name": "app", "newTag": "2"}, {"name": "app", "newName": "new"}])],
        buildMetadata=draw.sample(
            ["originAnnotations", "transformerAnnotations"], 1 + draw.randrange(2)
        ),
        commonMetadata={"labels": {"team": "shop"}, "annotations": {"note": "${APP}"}},
    )
    if has_variables:
        spec["postBuild"] = {"substitute": VARIABLES}
    return kustomization(name, **spec, **is_renamed), files


def by_name(objects):
    """kustomize trims a patch, and so the last line break of a post-renderer that it adds."""
    for data in objects:
        for key in BUILD_METADATA:
            data["metadata"].get("annotations", {}).pop(key, None)
        if data["metadata"].get("annotations") == {}:
            del data["metadata"]["annotations"]
        for renderer in data.get("spec", {}).get("postRenderers", []):
            for patch in renderer["kustomize"]["patches"]:
                patch["patch"] = patch["patch"].rstrip()
    return {(data["kind"], data["metadata"]["name"]): data for data in objects}


@pytest.mark.parametrize("seed", SEEDS)
def test_flux_builds_what_we_build_with_every_stamp(tmp_path, seed):
    draw = random.Random(seed)
    drawn = [random_app(draw, f"app{number}") for number in range(APPS)]
    files = {path: text for _, own in drawn for path, text in own.items()}
    repository = Repository(tmp_path / "git", files | cluster(*(app for app, _ in drawn)))
    repository.run("render", "--out", tmp_path / "out")
    repository.stamp()
    for app, _ in drawn:
        theirs = repository.flux_build(app)
        rendered = tmp_path / f"out/clusters/prod/flux-system/{app['metadata']['name']}.yaml"
        assert by_name(load(rendered.read_text())) == by_name(theirs)
        expected = [
            {f"configmap.krm-reloader.dev/{data['metadata']['name']}": sha(data["data"])}
            for data in theirs
            if data["kind"] == "ConfigMap"
        ]
        assert sorted(stamps_by_workload(theirs).values(), key=str) == sorted(expected, key=str)


def flux_envsubst(text):
    return run("flux", "envsubst", stdin=text, env=VARIABLES, code=None)


def ours(text):
    return substitute(text, lambda name: VARIABLES.get(name, ""))


def test_substitution_is_fluxs():
    operands = ["", "w", "*.", ".*", "www", "com", "?", "[a-w]", "*", "${APP}", "x y", "1", "-3"]
    operators = ["=", ":=", ":-", ":?", ":+", "#", "##", "%", "%%", ":", ":1:"]
    tails = [operator + operand for operator in operators for operand in operands[1:-1]]
    tails += [f"{start}{old}/-" for start in ("/", "//", "/#", "/%") for old in operands[1:]]
    tails += ["", ",", ",,", "^", "^^", ":=", ":-", "/w/", "//w/", ":99", ":0:99", r"//./\/"]
    lines = [f"<${{{name}{tail}}}>" for name in ("HOST", "EMPTY", "ABSENT") for tail in tails]
    lines += ["${#HOST}", "$HOST", "$$", "$${HOST}", "$$${HOST}", "a$", "\\${HOST}", "\\\\ \\/"]
    theirs = flux_envsubst("\n".join(lines) + "\n")
    assert theirs.stderr == ""
    assert [(line, ours(line)) for line in lines] == list(
        zip(lines, theirs.stdout.splitlines(), strict=True)
    )


@pytest.mark.parametrize("text", ["${", "${}", "${a.b}", "${HOST", "${HOST-x}", "${list[@]}"])
def test_what_flux_cannot_substitute_is_an_error(text):
    assert flux_envsubst(f"{text}\n").returncode == 1
    with pytest.raises(SubstitutionError):
        ours(text)
