"""A file or a declaration that cannot be read fails only itself, and is never a deleted app."""

import pytest

from tests.support.argocd_repos import application, source
from tests.support.flux_repos import STAMPS, Repository, cluster, folder, kustomization
from tests.support.objects import config_map, dump, thing

pytestmark = pytest.mark.usefixtures("shared_builds")

TAB = "\n\tbroken: [\n"
APPS = folder("prod") | folder("stg")
# Each controller's root file for an app of one name.
ROOTS = {
    "Flux": lambda name: dump(kustomization(name)),
    "Argo CD": lambda name: application(name, source(name), namespace=name),
}
for_each_controller = pytest.mark.parametrize("root", ROOTS.values(), ids=ROOTS)


def application_set(*generators, **template):
    spec = {"generators": list(generators), "template": {"metadata": {}, **template}}
    return dump(thing("argoproj.io/v1alpha1", "ApplicationSet", "set", spec=spec))


@for_each_controller
def test_a_root_that_was_valid_at_head_is_an_error_and_nothing_is_removed(tmp_path, root):
    roots = {f"clusters/{name}/a.yaml": root(name) for name in ("prod", "stg")}
    repository = Repository(tmp_path, roots | APPS)
    repository.stamp()
    repository.run("render", "--out=rendered")
    repository.commit()
    repository.write({"clusters/prod/a.yaml": root("prod") + "# {{ a }}" + TAB})
    for command in (["stamp"], ["render", "--out=rendered"]):
        assert "error: clusters/prod/a.yaml:" in repository.error(*command)
    assert "to delete" not in repository.run("plan", code=1).stdout.replace("0 to delete", "")


@for_each_controller
@pytest.mark.parametrize("entry", [[], ["roots"], ["roots/b.yaml"]], ids=str)
def test_an_invalid_file_in_a_folder_of_roots_is_an_error(tmp_path, root, entry):
    files = {"roots/a.yaml": root("prod"), "roots/b.yaml": root("stg") + TAB}
    message = Repository(tmp_path, files | APPS).error("stamp", *entry)
    assert message.count("error: roots/b.yaml:") == 1


@for_each_controller
def test_any_other_invalid_file_is_unseen_unless_it_is_excluded(tmp_path, root):
    files = {"roots/a.yaml": root("prod"), "tests/data/b.yaml": root("stg") + TAB}
    repository = Repository(tmp_path, files | APPS)
    assert f"prod/{STAMPS}" in repository.stamp()
    done = repository.run("check")
    assert "tests/data/b.yaml" in done.stderr
    assert "[app-unavailable]" in done.stderr
    assert repository.json("explain")["canRemoveController"] == "unknown"
    assert repository.json("explain", "--exclude=tests/")["canRemoveController"] == "yes"


@for_each_controller
def test_an_excluded_fixture_is_no_root(tmp_path, root):
    files = {"roots/a.yaml": root("prod"), "tests/data/b.yaml": root("stg")}
    stamped = Repository(tmp_path, files | APPS).stamp("--exclude=tests/")
    assert stamped == [f"prod/{STAMPS}", "prod/kustomization.yaml"]


def test_a_damaged_file_beside_the_roots_is_an_error(tmp_path):
    beside = {"clusters/prod/cfg.yaml": dump(config_map(namespace="shop"))}
    repository = Repository(tmp_path, cluster(kustomization("prod")) | beside | APPS)
    repository.write({path: text + TAB for path, text in beside.items()})
    assert "error: clusters/prod/cfg.yaml:" in repository.error("stamp")


def test_the_children_of_an_invalid_root_are_not_taken_for_roots(tmp_path):
    files = {"clusters/stg/a.yaml": dump(kustomization("apps")) + TAB}
    files |= cluster(kustomization("prod")) | folder("apps", {"a.yaml": dump(kustomization("stg"))})
    stamped = Repository(tmp_path, files | APPS).stamp()
    assert stamped == [f"prod/{STAMPS}", "prod/kustomization.yaml"]


def test_a_template_that_parses_as_yaml_is_no_root(tmp_path):
    template = ROOTS["Argo CD"]("stg").replace("path: stg", "path: {{ .Values.path }}")
    files = {"roots/a.yaml": ROOTS["Argo CD"]("prod"), "tests/data/b.yaml": template}
    assert "the file is a template" in Repository(tmp_path, files | APPS).run("stamp").stderr


def test_an_overlay_that_cannot_be_built_does_not_hide_the_other_overlays(tmp_path):
    patch = "- {op: replace, path: /spec/source/path, value: prod}"
    patched = {"resources": ["../base"], "patches": [{"target": {"name": "a"}, "patch": patch}]}
    files = folder("argo/base", {"a.yaml": application("a", source("absent"))})
    files["argo/prod/kustomization.yaml"] = dump(patched)
    files["argo/other/kustomization.yaml"] = "resources: [../base, 'https://git.example/a']\n"
    done = Repository(tmp_path, files | APPS).run("stamp", "--edition=3")
    assert f"prod/{STAMPS}: created" in done.stdout
    assert done.stderr.startswith(
        "krm-reloader: warning: argo/other: is an overlay that may change the root"
    )


def test_a_charts_template_of_a_kustomization_is_passed_over(tmp_path):
    files = {"chart/a.yaml": dump(kustomization("stg")) + "{{ .Values.a }}: ["}
    done = Repository(tmp_path, files | cluster(kustomization("prod")) | APPS).run("stamp")
    assert done.stderr == ""


def test_a_generator_with_no_type_leaves_only_its_set_unseen(tmp_path):
    files = {"roots/a.yaml": ROOTS["Argo CD"]("prod"), "roots/b.yaml": application_set({})}
    done = Repository(tmp_path, files | APPS).run("stamp")
    assert "cannot be checked: its spec.generators[0] does not name a generator type" in done.stderr
    assert f"prod/{STAMPS}: created" in done.stdout


@pytest.mark.parametrize(
    ("root", "bad"),
    [
        (ROOTS["Argo CD"], application_set({"matrix": {"generators": []}})),
        (ROOTS["Argo CD"], application("bad", source("stg"), destination={"name": ["a"]})),
        (ROOTS["Flux"], dump(kustomization("bad", dependsOn="text"))),
        (ROOTS["Flux"], dump(kustomization("bad", sourceRef={"name": ["a"]}))),
    ],
    ids=["set", "destination", "dependsOn", "sourceRef"],
)
@pytest.mark.parametrize("has_parent", [False, True])
def test_a_bad_declaration_fails_only_itself(tmp_path, root, bad, has_parent):
    files = {"apps/a.yaml": bad, "apps/b.yaml": root("prod")}
    files |= {"root.yaml": root("apps")} if has_parent else {}
    done = Repository(tmp_path, files | APPS).run("explain", "--format=table", code=1)
    assert done.stderr.count("cannot be built") == 1
    assert "Deployment/" in done.stdout


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"path": "./stg/${STAGE}"}, "path"),
        ({"components": ["../stages/${STAGE}"]}, "components"),
        ({"source": "${STAGE}"}, "sourceRef"),
    ],
)
def test_a_variable_from_outside_git_in_what_an_app_reads_leaves_it_unseen(tmp_path, spec, field):
    variables = {"substituteFrom": [{"kind": "ConfigMap", "name": "facts"}]}
    files = cluster(kustomization("apps", postBuild=variables), kustomization("prod"))
    files |= folder("apps", {"a.yaml": dump(kustomization("stg", **spec))})
    repository = Repository(tmp_path, files | APPS)
    done = repository.run("stamp")
    assert f"cannot be checked: its spec.{field} contains a variable" in done.stderr
    assert f"prod/{STAMPS}: created" in done.stdout
    if field != "sourceRef":
        repository.commit()
        repository.edit("stg/cfg.yaml")
        assert repository.restarts() == {"stg": "maybe"}
