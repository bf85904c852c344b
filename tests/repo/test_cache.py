"""The build cache: what it saves, and that it never changes a result."""

import errno
import os
import random
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import krm_reloader
from krm_reloader import processes
from krm_reloader.render import App, Kustomize, Policy, fingerprints, store
from krm_reloader.render.cache import BuildCache
from krm_reloader.yamltext.nodes import Bare
from krm_reloader.yamltext.secret_text import hide
from tests.support import argocd_repos, chart_servers
from tests.support.argocd_repos import URL, application, chart, source
from tests.support.flux_repos import CONFIG, WEB, Repository, cluster, folder, kustomization
from tests.support.objects import config_map, dump, thing
from tests.support.programs import cli, read_tree, require, run, write_tree

COMPONENT = dump({"kind": "Component", "commonAnnotations": {"color": "red"}})
PLAIN = {**cluster(kustomization("web")), **folder("web")}
FLUX = {
    **cluster(
        kustomization("web", components=["../extra", "../late"], ignoreMissingComponents=True),
        kustomization("loose", targetNamespace="loose"),
    ),
    **folder("web", configMapGenerator=[{"name": "page", "files": ["page.txt"]}]),
    "web/page.txt": "red\n",
    "extra/kustomization.yaml": COMPONENT,
    "loose/web.yaml": WEB,
    "loose/inner/cfg.yaml": CONFIG,
}
VALUE_FILES = {"valueFiles": ["$own/values/*.yaml", "late.yaml"], "ignoreMissingValueFiles": True}
ARGO_CD = {
    "apps/apps.yaml": application(
        "chart", source("chart", helm=VALUE_FILES), {"repoURL": URL, "ref": "own"}
    )
    + application("plain", source("plain", directory={"recurse": True}), namespace="plain")
    + application("overlay", source("overlay"), namespace="overlay"),
    **chart("chart"),
    "values/a.yaml": "mode: red\n",
    "plain/web.yaml": WEB,
    "plain/inner/cfg.yaml": CONFIG,
    **folder("overlay"),
}
SET = {
    "goTemplate": True,
    "generators": [{"list": {"elements": [{"name": "red"}]}}],
    "template": {
        "metadata": {"name": "{{ .name | lower }}"},
        "spec": {"source": source("code"), "destination": {"name": "in-cluster"}},
    },
}
JSONNET = {
    "apps/set.yaml": dump(
        thing("argoproj.io/v1alpha1", "ApplicationSet", "set", namespace="argocd", spec=SET)
    ),
    "code/main.jsonnet": "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'code'}, "
    "data: {color: import '../lib/color.libsonnet'}}\n",
    "lib/color.libsonnet": "'red'\n",
}


@pytest.fixture
def started(monkeypatch):
    """The names of the renderers that runs in this process have started."""
    names, real = [], processes.run

    def spy(words, name, **options):
        if name != "git" and not name.endswith(" version"):
            names.append(name)
        return real(words, name, **options)

    monkeypatch.setattr(processes, "run", spy)
    return names


def list_entries():
    return sorted(Path(os.environ["KRM_RELOADER_CACHE"]).glob("*/entries/*"))


def render(repository, *options):
    """Return all that `repo render` prints and writes, whether or not it fails."""
    out = repository.folder.with_name("out")
    shutil.rmtree(out, ignore_errors=True)
    done = repository.run("render", "--out", out, *options, code=None)
    assert "internal error" not in done.stderr
    return done.returncode, done.stdout, done.stderr, read_tree(out) if out.exists() else {}


def plan(repository, *options):
    done = repository.run("plan", "--verbose", *options, code=None)
    return done.returncode, done.stdout, done.stderr


def check_change_is_seen(repository, change, *options):
    before = render(repository, *options)
    assert before[0] == 0, before
    change()
    after = render(repository, *options)
    assert after != before
    assert after == render(repository, "--no-cache", *options)


def link(path, target):
    path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


@pytest.mark.parametrize("files", [FLUX, ARGO_CD, JSONNET], ids=["flux", "argocd", "jsonnet"])
def test_a_clone_in_another_folder_builds_nothing(tmp_path, started, files):
    require("helm")
    if files is JSONNET:
        pytest.importorskip("_jsonnet")
    first = render(Repository(tmp_path / "first", files))
    assert first[0] == 0
    assert started
    started.clear()
    assert render(Repository(tmp_path / "second", files)) == first
    assert started == []
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in list_entries())


def test_an_edit_builds_one_app_and_plan_shares_its_builds(tmp_path, started):
    repository = Repository(tmp_path, FLUX)
    repository.run("explain")
    repository.edit("web/cfg.yaml")
    started.clear()
    repository.run("explain")
    repository.run("plan")
    assert started == ["kustomize build"]


@pytest.mark.parametrize("options", [(), ("--no-cache",)])
def test_a_plan_runs_each_build_once_although_its_walks_overlap(tmp_path, started, options):
    Repository(tmp_path / "first", FLUX).run("explain", "--no-cache")
    needed = len(started)
    started.clear()
    Repository(tmp_path / "second", FLUX).run("plan", *options)
    assert len(started) == needed


def test_no_cache_neither_reads_nor_writes(tmp_path, started):
    repository = Repository(tmp_path, PLAIN)
    repository.run("explain", "--no-cache")
    assert list_entries() == []
    repository.run("explain")
    repository.run("explain", "--no-cache")
    assert started == ["kustomize build"] * 3


@pytest.mark.parametrize(
    ("files", "written"),
    [
        (FLUX, {"loose/inner/new.yaml": dump(config_map("new"))}),
        (FLUX, {"late/kustomization.yaml": COMPONENT.replace("color", "late")}),
        (FLUX, {"extra/kustomization.yaml": COMPONENT.replace("red", "blue")}),
        (FLUX, {".sourceignore": "page.txt\n"}),
        (ARGO_CD, {"values/b.yaml": "mode: blue\n"}),
        (ARGO_CD, {"chart/late.yaml": "mode: blue\n"}),
        (ARGO_CD, {"chart/.helmignore": "web.yaml\n"}),
        (JSONNET, {"lib/color.libsonnet": "'blue'\n"}),
    ],
    ids=lambda value: next(iter(value)) if len(value) == 1 else "",
)
def test_a_new_or_changed_input_is_seen(tmp_path, files, written):
    require("helm")
    if files is JSONNET:
        pytest.importorskip("_jsonnet")
    repository = Repository(tmp_path / "repo", files)
    check_change_is_seen(repository, lambda: repository.write(written))


def test_a_folder_that_is_linked_anew_is_seen(tmp_path):
    files = {"apps.yaml": application("web", source("web")), **folder("red")}
    files |= folder("blue", {"cfg.yaml": CONFIG.replace("red", "blue")})
    files["web/kustomization.yaml"] = "resources: [../current]\n"
    repository = Repository(tmp_path / "repo", files)
    current = repository.folder / "current"
    link(current, repository.folder / "red")
    check_change_is_seen(repository, lambda: link(current, repository.folder / "blue"))


def test_options_that_print_alike_have_different_keys():
    tags = [Bare("1.10"), "1.10", hide("a", "1.10"), hide("b", "1.10")]
    options = [Kustomize(images=[{"newTag": tag}]) for tag in tags]
    assert len({fingerprints.digest(fingerprints.flatten(one, str)) for one in options}) == 4


def test_a_build_that_found_a_file_which_its_key_lacks_is_not_kept(tmp_path, started):
    require("kustomize")
    app, cache = App(write_tree(tmp_path, folder("web")) / "web", Kustomize()), BuildCache()
    for _ in range(2):
        cache.render(
            app, Policy(tmp_path), lambda _root, paths, _: ["cfg" not in p or None for p in paths]
        )
    assert len(started) == 2


def test_an_outside_chart_and_its_value_files_are_inputs(tmp_path):
    require("helm")
    remote = {"repoURL": "https://charts.example", "chart": "web", "targetRevision": "1.0.0"}
    app = application("web", {**remote, "helm": VALUE_FILES}, {"repoURL": URL, "ref": "own"})
    repository = Repository(tmp_path / "repo", {"apps.yaml": app, "values/a.yaml": "other: 1\n"})
    write_tree(tmp_path, chart("web"))
    option = f"--checkout=https://charts.example/web={tmp_path / 'web'}"
    edit = {"web/values.yaml": "mode: blue\n"}
    check_change_is_seen(repository, lambda: write_tree(tmp_path, edit), option)
    values = {"values/a.yaml": "mode: green\n"}
    check_change_is_seen(repository, lambda: repository.write(values), option)


def test_a_build_with_a_remote_file_is_never_kept(tmp_path, started):
    served = write_tree(tmp_path / "served", {"cfg.yaml": CONFIG})
    with chart_servers.serving(served) as server:
        files = {**cluster(kustomization("web"), kustomization("local")), **folder("local")}
        listed = {"resources": [f"{server.url}/cfg.yaml"], "namespace": "web"}
        repository = Repository(tmp_path / "repo", files | {"web/kustomization.yaml": dump(listed)})
        edit = {"cfg.yaml": CONFIG.replace("red", "blue")}
        check_change_is_seen(repository, lambda: write_tree(served, edit), "--allow-remote")
    # The local app is built by the first run and by the run with --no-cache.
    assert len(started) == 3 + 2


def test_another_kustomize_builds_again(tmp_path, started, monkeypatch):
    repository = Repository(tmp_path / "repo", PLAIN)
    # As with the shim of a version manager, the file stays the same.
    script = f'[ "$1" = version ] && exec cat {tmp_path}/version\nexec {shutil.which("kustomize")}'
    write_tree(tmp_path, {"bin/kustomize": f'#!/bin/sh\n{script} "$@"\n'})
    (tmp_path / "bin/kustomize").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    for version, builds in [("v1", 1), ("v1", 1), ("v2", 2)]:
        (tmp_path / "version").write_text(version)
        repository.run("explain")
        assert len(started) == builds


def test_another_version_of_ours_builds_again(tmp_path, started, monkeypatch, request):
    repository = Repository(tmp_path, PLAIN)
    repository.run("explain")
    monkeypatch.setattr(krm_reloader, "__version__", "99.0.0")
    fingerprints.identify_own_code.cache_clear()
    request.addfinalizer(fingerprints.identify_own_code.cache_clear)
    repository.run("explain")
    assert len(started) == 2


def test_a_fault_of_a_chart_is_kept_and_a_fault_of_the_machine_is_not(tmp_path, monkeypatch):
    require("helm")
    files = {"apps.yaml": application("web", source("web")), **chart("web")}
    repository = Repository(tmp_path / "repo", files)
    script = f"[ -e {tmp_path}/full ] && [ $1 = template ] && echo 'Error: no space' >&2 && exit 1"
    write_tree(tmp_path, {"bin/helm": f'#!/bin/sh\n{script}\nexec {shutil.which("helm")} "$@"\n'})
    (tmp_path / "bin/helm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    (tmp_path / "full").touch()
    assert "no space" in repository.error("stamp")
    (tmp_path / "full").unlink()
    repository.run("explain")
    repository.write({"web/templates/bad.yaml": '{{ fail "a value is wrong" }}'})
    first = repository.error("stamp")
    assert "a value is wrong" in first
    (tmp_path / "full").touch()
    assert repository.error("stamp") == first


def edit_at_random(top, chance):
    """Add, remove, rename, change or relink one file, other than the files that declare apps."""
    paths = (path for path in sorted(top.glob("[!.]*/**/*")) if not path.is_dir())
    files = [path for path in paths if path.name != "apps.yaml"]
    path, other = chance.sample(files, 2)
    name = chance.choice(["late.yaml", "b.yaml", "inner/more/c.yaml", "kustomization.yml"])
    new, number = path.parent / name, chance.randrange(3)
    match chance.choice(["add", "remove", "rename", "change", "change", "relink"]):
        case "add":
            text = dump({**config_map(f"new-{chance.random()}"), "mode": f"mode-{number}"})
            write_tree(top, {str(new.relative_to(top)): text})
        case "remove":
            path.unlink()
        case "rename":
            new.parent.mkdir(parents=True, exist_ok=True)
            path.rename(new)
        case "change":
            path = chance.choice(
                [p for p in files if p.exists() and "red" in p.read_text()] or files
            )
            path.write_text(path.read_text().replace("red", f"red{number}"))
        case "relink":
            twins = [twin for twin in files if twin.name == path.name and twin != path]
            link(path, chance.choice(twins or [other]))


@pytest.mark.parametrize(("files", "steps"), [(FLUX, 20), (ARGO_CD, 10)], ids=["flux", "argocd"])
def test_after_random_edits_a_run_equals_one_with_no_cache(tmp_path, files, steps):
    require("helm")
    chance = random.Random(os.environ.get("KRM_RELOADER_SEED", "cache"))
    repository = Repository(tmp_path / "repo", files)
    outcomes = [render(repository)]
    for step in range(steps):
        edit_at_random(repository.folder, chance)
        if step % 2:
            run("git", "add", "--all", cwd=repository.folder)
        outcomes.append(render(repository))
        assert outcomes[-1] == render(repository, "--no-cache"), step
        if step % 4 == 0:
            assert plan(repository) == plan(repository, "--no-cache"), step
        if outcomes[-1][0]:
            # An app that stays broken would hide the later edits.
            run("git", "add", "--all", cwd=repository.folder)
            run("git", "reset", "--hard", cwd=repository.folder)
    assert len({str(outcome) for outcome in outcomes if outcome[0] == 0}) > 3
    twin = Repository.__new__(Repository)
    twin.folder = shutil.copytree(repository.folder, tmp_path / "twin", symlinks=True)
    cached, fresh = repository.run("stamp", code=None), twin.run("stamp", "--no-cache", code=None)
    assert (cached.stdout, cached.stderr) == (fresh.stdout, fresh.stderr)
    assert repository.files() == twin.files()


def test_two_runs_at_once(tmp_path, started):
    require("kustomize")
    folders = [argocd_repos.Repository(tmp_path / name, FLUX).folder for name in "ab"]
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda top: cli("repo", "explain", cwd=top).stdout, folders)
    third = Repository(tmp_path / "c", FLUX).run("explain").stdout
    assert first == second == third
    assert started == []


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-1], lambda data: data.replace(b"red", b"tan")]
)
def test_a_damaged_entry_is_built_again(tmp_path, started, damage):
    repository = Repository(tmp_path / "repo", PLAIN)
    expected = render(repository)
    for path in list_entries():
        path.write_bytes(damage(path.read_bytes()))
    assert render(repository) == render(repository) == expected
    assert len(started) == 2


@pytest.mark.parametrize("number", [errno.EROFS, errno.ENOSPC])
def test_a_cache_that_cannot_be_written_is_still_read(tmp_path, started, monkeypatch, number):
    repository = Repository(tmp_path / "repo", FLUX)
    render(repository)
    entries, real = list_entries(), tempfile.mkstemp

    # A mode would not stop root, under whom CI may run.
    def refuse(*arguments, **options):
        if options.get("dir") == entries[0].parent:
            raise OSError(number, os.strerror(number))
        return real(*arguments, **options)

    monkeypatch.setattr(tempfile, "mkstemp", refuse)
    repository.edit("web/cfg.yaml")
    started.clear()
    found = render(repository)
    assert (len(started), list_entries()) == (1, entries)
    assert found == render(repository, "--no-cache")


def test_a_cache_folder_that_cannot_be_made(tmp_path, monkeypatch):
    repository = Repository(tmp_path / "repo", PLAIN)
    expected = render(repository)
    monkeypatch.setenv("KRM_RELOADER_CACHE", str(repository.folder / "web/web.yaml/cache"))
    assert render(repository) == expected


def test_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 3 * 4096)
    repository = Repository(tmp_path / "repo", FLUX)
    assert render(repository) == render(repository) == render(repository, "--no-cache")
    assert 0 < len(list_entries()) <= 3
