"""Edition 3 copies a ConfigMap's variables into an annotation, which Flux fills in."""

import pytest

from krm_reloader.stamping.carried import VARIABLES
from tests.support.flux_repos import (
    CFG,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    kustomization,
    stamps_by_workload,
)
from tests.support.objects import (
    config_map,
    container,
    dump,
    key_ref,
    reloader_config,
    secret,
    sha,
    template,
    workload,
)
from tests.support.releases import ReleaseRepository, release

pytestmark = pytest.mark.usefixtures("shared_builds")

EXEMPT = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
AWKWARD = ["a: b # 8080 'x", 'say "hi"', "8080", "true", "", "one\ntwo", "  x ", "\\n {[&*!|>"]


def inline(name="web", **values):
    return kustomization(name, postBuild={"substitute": values})


def taking(*sources, **values):
    listed = [dict(zip(("kind", "name"), source.split("/"), strict=True)) for source in sources]
    return kustomization("web", postBuild={"substitute": values, "substituteFrom": listed})


def make(path, app, data=None, *, web=WEB, files=(), **settings):
    config = {".krm-reloader.yaml": dump(reloader_config(**{"edition": 3, **settings}))}
    own = {"web.yaml": web, "cfg.yaml": dump(config_map(data=data or {"a": "${LEVEL}"}))}
    return Repository(path / "git", config | cluster(app) | folder("web", own) | dict(files))


def pod_annotations(objects):
    (web,) = (o for o in objects if (o["kind"], o["metadata"]["name"]) == ("Deployment", "web"))
    return web["spec"]["template"]["metadata"].get("annotations", {})


def committed(repository):
    repository.stamp()
    return (repository.folder / "web" / STAMPS).read_text()


def test_the_committed_text_never_changes(tmp_path):
    data = {"a": "${LEVEL:=info} $${KEPT} ${HOST%%.*}", "b": "${LEVEL:=info}", "c": "$${X}"}
    text = committed(make(tmp_path, inline(LEVEL="debug", HOST="a.b"), data))
    assert text.endswith(
        "        annotations:\n"
        f'          {CFG}: "0da1401e8c44d1109816cad498c4179820337dd52f362871ca9408529deb89bf"\n'
        "          krm-reloader.dev/variables: |-\n"
        "            variables:\n"
        "            ${HOST%%.*}\n"
        "            ${LEVEL:=info}\n"
        "            end\n"
    )
    assert sha(data | {"c": "${X}"}) in text


def test_an_edit_for_staging_restarts_staging_alone(tmp_path):
    staging = inline(LEVEL="staging-info")
    repository = make(tmp_path, inline(LEVEL="info"), files=cluster(staging, name="staging"))
    assert "stamps-combined" not in repository.run("stamp").stderr
    repository.commit()
    repository.edit("clusters/staging/apps.yaml", "staging-info", "debug")
    assert repository.stamp() == []
    done = repository.run("plan")
    assert "ConfigMap cfg: key a changes" in done.stdout
    assert (done.stderr, "variables" in done.stdout) == ("", False)
    restarting = [c["app"] for c in repository.json("plan")["changes"] if c["restarts"] == "yes"]
    assert restarting == ["flux-system/web (clusters/staging)"]


@pytest.mark.parametrize("has_kustomization", [True, False])
def test_the_annotation_stays_text_whatever_the_value_is(tmp_path, has_kustomization):
    values = {f"V{index}": value for index, value in enumerate(AWKWARD)}
    app, data = inline(**values), {"a": "".join(f"x=${{{name}}}\n" for name in values)}
    repository = make(tmp_path, app, data)
    if not has_kustomization:
        (repository.folder / "web/kustomization.yaml").unlink()
    repository.stamp()
    repository.run("check")
    lines = "".join(value.replace("\n", "") + "\n" for value in AWKWARD)
    expected = {CFG: sha(data), VARIABLES: f"variables:\n{lines}end"}
    assert pod_annotations(repository.flux_build(app)) == expected
    assert pod_annotations(repository.rendered(tmp_path / "out")) == expected


def test_an_empty_value_moves_no_stamp(tmp_path):
    repository = make(tmp_path, inline(LEVEL=""), strategy="env-vars")
    assert sha({"a": "${LEVEL}"}) in committed(repository)
    assert pod_annotations(repository.flux_build(inline(LEVEL=""))) == {
        VARIABLES: "variables:\n\nend"
    }


def test_a_variable_from_outside_git_is_covered(tmp_path):
    repository = make(tmp_path, taking("ConfigMap/outside"))
    assert "${LEVEL}" in committed(repository)
    assert "substituted after stamping" not in repository.run("explain", "--format=json").stdout
    assert (
        "substituted after stamping"
        in repository.run("explain", "--format=json", "--edition=2").stdout
    )


def test_only_the_keys_in_use_are_carried(tmp_path):
    web = dump(workload(template(container(env=[key_ref("cfg", "a")]))))
    text = committed(make(tmp_path, inline(A="1", B="2"), {"a": "${A}", "b": "${B}"}, web=web))
    assert ("${A}" in text, "${B}" in text) == (True, False)


VARS = {"clusters/prod/vars.yaml": dump(secret("vars", {"LEVEL": "x"}, namespace="flux-system"))}
PARENT = kustomization("parent", postBuild={"substituteFrom": [{"kind": "Secret", "name": "vars"}]})
X = inline(LEVEL="x")
NOT_CARRIED = {
    "edition 2": (X, {"edition": 2}),
    "a Secret": (taking("Secret/vars"), {"files": VARS}),
    "a parent's Secret": (
        PARENT,
        {"files": VARS | folder("parent", {"app.yaml": dump(inline(LEVEL="${LEVEL}"))})},
    ),
    "another cluster's Secret": (X, {"files": cluster(taking("Secret/outside"), name="test")}),
    "an exempt workload": (X, {"web": dump(workload(annotations=EXEMPT))}),
    "a ConfigMap of another app": (
        X,
        {
            "files": cluster(X, inline("cfg", LEVEL="x"))
            | folder("web", {"web.yaml": WEB})
            | folder("cfg", {"cfg.yaml": dump(config_map(data={"a": "${LEVEL}"}))})
        },
    ),
    "a line break that Flux keeps": (X, {"files": cluster(inline(LEVEL="x\r"), name="test")}),
    "a very long value": (X, {"files": cluster(inline(LEVEL="x" * 20_000), name="test")}),
}


@pytest.mark.parametrize("case", NOT_CARRIED)
def test_every_other_variable_is_hashed_by_its_value(tmp_path, case):
    app, options = NOT_CARRIED[case]
    repository = make(tmp_path, app, **options)
    assert VARIABLES not in committed(repository)
    repository.run("render", "--out", tmp_path / "out")
    assert sha({"a": "x"}) in (tmp_path / "out/clusters/prod/flux-system/web.yaml").read_text()


def test_a_key_can_hold_both_kinds_of_variable(tmp_path):
    repository = make(tmp_path, taking("Secret/vars", A="1"), {"a": "${A} ${LEVEL}"}, files=VARS)
    text = committed(repository)
    assert sha({"a": "${A} x"}) in text
    assert text.endswith("variables:\n            ${A}\n            end\n")


def test_a_generated_config_map_with_a_variable_keeps_its_stamp(tmp_path):
    generators = [
        {"name": "cfg", "literals": ["a=${LEVEL}"]},
        {"name": "b", "literals": ["b=$${X}"]},
    ]
    web = dump(workload(template(container(config_maps=["cfg", "fixed"]))))
    generators.append({"name": "fixed", "literals": ["c=1"]})
    files = folder("web", {"web.yaml": web}, configMapGenerator=generators)
    text = committed(make(tmp_path, X, files=files))
    assert ("/cfg-" in text, "${LEVEL}" in text, "/fixed-" in text) == (True, True, False)


@pytest.mark.parametrize("annotations", [None, {"krm-reloader.dev/chart": "skip"}])
def test_a_release_carries_variables_in_its_post_renderer(tmp_path, annotations):
    value = AWKWARD[0] + " "
    app = inline("app", LEVEL=value)
    data = {"a": "x\n${LEVEL}\n"}
    files = cluster(app) | {"app/cfg.yaml": dump(config_map(data=data))}
    declared = release(annotations=annotations, values={"workloads": {"web": {"uses": "cfg"}}})
    repository = ReleaseRepository(tmp_path, declared, files=files)
    repository.stamp()
    repository.commit()
    expected = {CFG: sha(data), VARIABLES: f"variables:\n{value}\nend"}
    assert pod_annotations(repository.deployed(app=app).values()) == expected
    (built,) = (o for o in repository.flux_build(app) if o["kind"] == "HelmRelease")
    (ours,) = (o for o in repository.rendered(tmp_path / "out") if o["kind"] == "HelmRelease")
    assert stamps_by_workload([ours]) == stamps_by_workload([built]) != {}
    assert value in ours["spec"]["postRenderers"][0]["kustomize"]["patches"][0]["patch"]
    repository.write(cluster(inline("app", LEVEL="other")))
    repository.run("check")
    assert "ConfigMap cfg: key a changes" in repository.run("plan").stdout
