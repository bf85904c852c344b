"""A checkout answers as a copy on disk would, and copies only what is needed."""

import os
import random

import pytest

from krm_reloader.render.cache import BuildCache
from krm_reloader.render.store import open_store
from krm_reloader.repo.checkout.copies import Copies
from krm_reloader.repo.checkout.files import File
from krm_reloader.repo.checkout.versions import open_folder
from tests.support.argocd_repos import application, source
from tests.support.flux_repos import Repository, cluster, folder, kustomization
from tests.support.programs import run, write_tree

NAMES = ["a", "a-b", "a0", "b", ".."]


def open_checkout(top):
    (scratch := top.with_name("scratch")).mkdir(exist_ok=True)
    return open_folder(top.resolve(), Copies(scratch.resolve()))


@pytest.mark.parametrize("seed", range(20))
def test_paths_lead_where_they_lead_on_disk(tmp_path, seed):
    chance, top = random.Random(seed), (tmp_path / "top").resolve()

    def make_path(names):
        return "/".join(chance.choices(names, k=chance.randint(1, 3)))

    write_tree(top, {f"{make_path(NAMES[:-1])}/file": "" for _ in range(4)})
    for parent in chance.choices([top, *sorted(path.parent for path in top.rglob("file"))], k=6):
        if not os.path.lexists(link := parent / chance.choice(NAMES[:-1])):
            link.symlink_to(make_path([*NAMES, "file"]))
    for path in (make_path([*NAMES[:-1], "file"]) for _ in range(25)):
        checkout = open_checkout(top)
        is_inside = os.path.exists(top / path) and (top / path).resolve().is_relative_to(top)
        real = os.path.relpath((top / path).resolve(), top) if is_inside else None
        assert checkout.follow(path)[0] == real
        checkout.fill(path)
        assert (checkout.folder / path).is_file() == checkout.is_file(path)
        if checkout.is_folder(path):
            names = sorted(os.listdir(top / path))
            assert sorted(checkout.list_folder(real)) == names
            assert sorted(os.listdir(checkout.folder / path)) == names


@pytest.mark.parametrize(
    "roots",
    [cluster(kustomization("web")), {"apps.yaml": application("web", source("web"))}],
    ids=["flux", "argocd"],
)
def test_unrelated_files_are_not_copied_and_are_searched_once(tmp_path, monkeypatch, roots):
    unrelated = {"docs/page.md": "Text\n", "src/data.yaml": "a: b\n"}
    repository = Repository(tmp_path, roots | folder("web") | unrelated)
    touched = set()
    for name in ("_load", "peek"):
        real = getattr(File, name)
        monkeypatch.setattr(
            File, name, lambda file, n=name, real=real: touched.add((n, file.path)) or real(file)
        )
    repository.run("stamp")
    assert {pair for pair in touched if pair[1] in unrelated} == {("peek", "src/data.yaml")}
    touched.clear()
    for command in ("check", "explain", "plan"):
        repository.run(command)
    assert not {path for _, path in touched} & unrelated.keys()


def test_a_file_that_gains_an_app_is_searched_again(tmp_path):
    files = cluster(kustomization("web")) | folder("web") | {"clusters/prod/more.yaml": "# None\n"}
    repository = Repository(tmp_path, files | folder("blog", namespace="blog"))
    assert "Found 1 app" in repository.run("stamp").stdout
    # With this flag, `git status` shows no change.
    run("git", "update-index", "--assume-unchanged", "clusters/prod/more.yaml", cwd=tmp_path)
    [text] = cluster(kustomization("blog")).values()
    repository.write({"clusters/prod/more.yaml": text})
    assert "Found 2 apps" in repository.run("stamp").stdout


def test_a_file_that_was_changed_during_the_first_search_is_searched_once_restored(tmp_path):
    [text] = cluster(kustomization("blog")).values()
    files = cluster(kustomization("web")) | folder("web") | folder("blog", namespace="blog")
    repository = Repository(tmp_path, files | {"clusters/prod/more.yaml": text})
    repository.write({"clusters/prod/more.yaml": "# None\n"})
    assert "Found 1 app" in repository.run("stamp").stdout
    repository.write({"clusters/prod/more.yaml": text})
    run("git", "update-index", "--refresh", cwd=tmp_path, code=None)
    assert "Found 2 apps" in repository.run("stamp").stdout


@pytest.mark.parametrize("seed", range(3))
def test_a_search_with_the_cache_finds_what_reading_every_file_finds(tmp_path, seed):
    chance, top = random.Random(seed), (tmp_path / "top").resolve()
    # Enough files for several groups of rows, and names that look like parts of a row.
    names = [f"{n % 7}/{n}.yaml" for n in range(1500)] + ["H 100644 00 0\ta.yaml", "é\n.json"]

    def write(some):
        words = chance.choices(["fluxcd", "other"], k=len(some))
        write_tree(top, {n: f"{w} {chance.random()}" for n, w in zip(some, words, strict=True)})

    write(names)
    run("git", "init", "--quiet", cwd=top)
    (scratch := tmp_path / "scratch").mkdir()
    for step in range(6):
        if step % 2 == 0:
            run("git", "add", "--all", cwd=top)
        checkout = open_folder(top, Copies(scratch.resolve(), BuildCache(open_store())))
        assert len([*checkout.search.index.cut_groups()]) > 1
        present = sorted(name for name in names if (top / name).exists())
        assert list(checkout.paths) == present
        expected = [name for name in present if "fluxcd" in (top / name).read_text()]
        assert checkout.find_files_containing(b"fluxcd") == expected
        write(chance.sample(names, 20))
        for name in chance.sample(present, 5):
            (top / name).unlink()
