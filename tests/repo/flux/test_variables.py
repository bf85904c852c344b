"""Limits on substitution, nested defaults, and the variables that the config gives."""

import fnmatch
import random

import pytest

from krm_reloader.repo.flux import substitution
from krm_reloader.repo.flux.envsubst import TooLargeError, substitute
from tests.support.flux_repos import CFG, STAMPS, WEB, Repository, cluster, folder, kustomization
from tests.support.objects import config_map, dump, reloader_config, sha

OUTSIDE = {"substituteFrom": [{"kind": "ConfigMap", "name": "outside"}]}


def app_with(value, name="web"):
    return folder(name, {"web.yaml": WEB, "cfg.yaml": dump(config_map(data={"a": value}))})


def test_a_glob_with_many_stars_does_not_backtrack():
    assert substitute("${A##" + "*a" * 40 + "*b}", {"A": "a" * 5000}.get) == "a" * 5000


def test_trimming_agrees_with_trying_every_prefix():
    chance = random.Random(1)
    for _ in range(3000):
        value = "".join(chance.choices("ab.", k=chance.randrange(8)))
        glob = "".join(
            chance.choices(["a", "b", ".", "*", "*", "?", "[ab]"], k=chance.randint(1, 5))
        )
        ends = [n for n in range(1, len(value) + 1) if fnmatch.fnmatchcase(value[:n], glob)] or [0]
        found = substitute(f"${{A#{glob}}} ${{A##{glob}}}", {"A": value}.get)
        assert found == f"{value[ends[0] :]} {value[ends[-1] :]}", (value, glob)


def test_an_expression_that_multiplies_a_value_is_refused(tmp_path):
    bomb = "${A//a/" * 9 + "${A}" + "}" * 9
    app = kustomization("web", postBuild={"substitute": {"A": "a" * 1000}})
    error = Repository(tmp_path, cluster(app) | app_with(bomb)).error("stamp")
    assert "ConfigMap/cfg: exceeds the input limit of 256 MiB" in error


def test_many_small_expressions_count_together():
    with pytest.raises(TooLargeError):
        substitute("${A}" * 11, {"A": "a" * 10}.get, limit=100)


def test_the_limit_is_for_all_apps_together(tmp_path, monkeypatch):
    monkeypatch.setattr(substitution, "MAX_BYTES", 2500)
    names = ["one", "two", "three", "four", "five", "six", "seven", "eight"]
    post_build = {"substitute": {"A": "a" * 1000}}
    apps = [
        kustomization(name, "./web", targetNamespace=name, postBuild=post_build) for name in names
    ]
    assert "input limit" in Repository(tmp_path, cluster(*apps) | app_with("${A}")).error("stamp")


def test_before_edition_3_a_default_inside_an_unknown_variable_is_hashed_as_written(tmp_path):
    app = kustomization("web", postBuild={"substitute": {"DEFAULT": "info"}, **OUTSIDE})
    repository = Repository(tmp_path, cluster(app) | app_with("${LEVEL:=${DEFAULT}}"))
    repository.stamp()
    assert sha({"a": "${LEVEL:=${DEFAULT}}"}) in (tmp_path / "web" / STAMPS).read_text()


def test_a_stamp_follows_a_default_inside_an_unknown_variable(tmp_path):
    # A variable that a Secret may give is not carried, so only the hash can follow the default.
    outside = {"substituteFrom": [{"kind": "Secret", "name": "outside"}]}
    app = kustomization("web", postBuild={"substitute": {"DEFAULT": "info"}, **outside})
    files = (
        cluster(app)
        | app_with("${LEVEL:=${DEFAULT}}")
        | {".krm-reloader.yaml": dump(reloader_config(edition=3))}
    )
    repository = Repository(tmp_path, files)
    repository.stamp()
    assert sha({"a": "${LEVEL:=info}"}) in (tmp_path / "web" / STAMPS).read_text()
    repository.edit("clusters/prod/apps.yaml", "info", "debug")
    repository.run("check", code=3)


def two_clusters(tmp_path, repo):
    child = kustomization("child", "./${TIER}")
    parent = kustomization("parent", postBuild=OUTSIDE)
    files = cluster(parent) | cluster(parent, name="test") | folder("gold") | folder("bronze")
    config = {".krm-reloader.yaml": dump(reloader_config(repo=repo))}
    return Repository(tmp_path, files | config | folder("parent", {"child.yaml": dump(child)}))


def test_the_config_gives_the_variables_that_find_an_app(tmp_path):
    source = "ConfigMap/flux-system/outside"
    own = {"name": "clusters/test", "variables": {source: {"TIER": "bronze"}}}
    repository = two_clusters(
        tmp_path, {"variables": {source: {"TIER": "gold"}}, "clusters": [own]}
    )
    assert {f"bronze/{STAMPS}", f"gold/{STAMPS}"} <= set(repository.stamp())


def test_the_config_takes_only_config_maps(tmp_path):
    repository = two_clusters(tmp_path, {"variables": {"Secret/flux-system/outside": {"A": "b"}}})
    assert "ConfigMap/NAMESPACE/NAME" in repository.error("stamp")


def test_a_source_with_a_variable_from_the_config_is_not_called_covered(tmp_path):
    config = dump(
        reloader_config(repo={"variables": {"ConfigMap/flux-system/outside": {"A": "x"}}})
    )
    files = cluster(kustomization("web", postBuild=OUTSIDE)) | {".krm-reloader.yaml": config}
    repository = Repository(tmp_path / "repository", files | app_with("${A} ${B}"))
    _, web = sorted(repository.rendered(tmp_path / "out")[-2:], key=lambda data: data["kind"])
    assert web["spec"]["template"]["metadata"]["annotations"] == {CFG: sha({"a": "x ${B}"})}
    repository.write(app_with("${A}"))
    assert "repo.variables" in repository.run("explain").stdout
