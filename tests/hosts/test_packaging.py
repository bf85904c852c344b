"""krm-reloader outside the checkout: from a wheel, a git URL or pre-commit."""

import re
import shutil
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from krm_reloader import __version__
from tests.support.objects import config_map, dump, load, sha, stamps_by_name, workload
from tests.support.programs import ROOT, cli, copy_example, replace_in, require, run

SHIPPED = ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml")
WORKFLOW = ROOT / ".github" / "workflows" / "ci.yaml"
# Fails if a file or a dependency was not installed.
IMPORT_ALL = """
import importlib, pkgutil, krm_reloader
for module in pkgutil.walk_packages(krm_reloader.__path__, "krm_reloader."):
    importlib.import_module(module.name)
print(krm_reloader.__file__)
"""


def git(folder, *arguments, **options):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    return run("git", *identity, "-c", "commit.gpgsign=false", *arguments, cwd=folder, **options)


def commit_all(folder):
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", ".")
    git(folder, "commit", "--message=Start")
    return folder


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A git repository of the project as it is on disk, committed or not."""
    folder = tmp_path_factory.mktemp("clone")
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "krm_reloader", folder / "krm_reloader", ignore=ignored)
    for name in SHIPPED:
        shutil.copy(ROOT / name, folder)
    return commit_all(folder)


def wheel(clone, tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, clone)
    return tmp_path / f"krm_reloader-{__version__}-py3-none-any.whl"


def git_url(clone, _):
    return f"git+{clone.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_outside_the_checkout_stamps(clone, tmp_path, monkeypatch, source):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python, program = (str(tmp_path / "venv/bin" / name) for name in ("python", "krm-reloader"))
    pip = (sys.executable, "-m", "pip", "--python", python)
    run(*pip, "install", "--no-compile", source(clone, tmp_path))
    assert run(python, "-c", IMPORT_ALL, cwd=tmp_path).stdout.startswith(str(tmp_path))
    output = run(program, stdin=dump(config_map(), workload()), cwd=tmp_path).stdout
    assert stamps_by_name(output) == {"web": {"STAKATER_CFG_CONFIGMAP": sha({"a": "1"})}}
    require("kustomize")
    require("helm")
    fleet = commit_all(copy_example("flux-repo", tmp_path))
    assert "Nothing restarts." in run(program, "repo", "init", cwd=fleet).stdout
    replace_in(commit_all(fleet) / "apps/search/synonyms.txt", "couch", "settee")
    assert "(HelmRelease/shop/search)" in run(program, "repo", "stamp", cwd=fleet).stdout
    assert "restart  Deployment shop/search" in run(program, "repo", "plan", cwd=fleet).stdout


class Project:
    """The pre-commit example as a git repository, with its hook installed."""

    def __init__(self, folder, clone, home, hook):
        self.folder, self.env = folder, {"PRE_COMMIT_HOME": str(home), "PIP_COMPILE": "0"}
        self.env["PYTHONDONTWRITEBYTECODE"] = ""
        config = folder / ".pre-commit-config.yaml"
        replace_in(config, load(config.read_text())[0]["repos"][0]["repo"], str(clone))
        config.write_text(config.read_text().replace("krm-reloader-stamp", hook))
        run("pre-commit", "install", cwd=commit_all(folder), env=self.env)

    def commit(self, code):
        done = git(self.folder, "commit", "--all", "--allow-empty", "-m.", env=self.env, code=code)
        return done.stderr

    def stamps(self):
        return stamps_by_name((self.folder / "manifests/deployment.yaml").read_text())["search"]


@pytest.fixture
def project(request, clone, tmp_path, tmp_path_factory):
    home = tmp_path_factory.getbasetemp() / "pre-commit"
    return Project(copy_example("pre-commit", tmp_path), clone, home, request.param)


@pytest.mark.parametrize("project", ["krm-reloader-stamp"], indirect=True)
def test_the_stamp_hook_updates_a_workload_whose_file_was_not_touched(project):
    assert "Passed" in project.commit(code=0)
    replace_in(project.folder / "manifests/configmap.yaml", "20", "50")
    assert "files were modified by this hook" in project.commit(code=1)
    assert project.stamps() == {"configmap.krm-reloader.dev/search": sha({"PAGE_SIZE": "50"})}
    assert "Passed" in project.commit(code=0)


@pytest.mark.parametrize("project", ["krm-reloader-check"], indirect=True)
def test_the_check_hook_stops_a_commit_with_a_stale_stamp_and_writes_nothing(project):
    assert "Passed" in project.commit(code=0)
    replace_in(project.folder / "manifests/configmap.yaml", "20", "50")
    assert "exit code: 3" in project.commit(code=1)
    assert project.stamps() == {"configmap.krm-reloader.dev/search": sha({"PAGE_SIZE": "20"})}


def test_the_repo_hooks_let_only_a_whole_commit_through(clone, tmp_path, tmp_path_factory):
    require("kustomize")
    folder = copy_example("flux-repo", tmp_path)
    hooks = [{"id": f"krm-reloader-repo-{command}"} for command in ("check", "stamp")]
    config = {"repos": [{"repo": str(clone), "rev": "main", "hooks": hooks}]}
    (folder / ".pre-commit-config.yaml").write_text(dump(config))
    home = tmp_path_factory.getbasetemp() / "pre-commit"
    project = Project(folder, clone, home, "krm-reloader-repo-stamp")
    first = project.commit(code=1)
    assert "apps/web/krm-reloader.stamps.yaml: missing" in first
    assert "apps/web/krm-reloader.stamps.yaml: created" in first
    assert project.commit(code=1).count("run: git add -- apps/search/krm-reloader.stamps") == 2
    git(folder, "add", "apps")
    assert project.commit(code=0).count("Passed") == 2


def test_version_is_printed():
    assert cli("--version").stdout == f"krm-reloader {__version__}\n"


@pytest.mark.parametrize(
    ("line", "offered"),
    [("argo", "argocd"), ("argocd gen", "generate"), ("stamp --strategy ann", "annotations")],
)
def test_bash_completes_commands_and_values(tmp_path, line, offered):
    script = f"""
        eval "$(krm-reloader --show-completion)"
        COMP_WORDS=(krm-reloader {line}) COMP_CWORD={len(line.split())}
        _krm_reloader_completion krm-reloader
        echo "${{COMPREPLY[@]}}"
    """
    assert run("bash", "-c", script, cwd=tmp_path).stdout == f"{offered}\n"


def test_the_workflow_passes_actionlint():
    assert run("actionlint", WORKFLOW).stdout == ""


def test_the_workflow_reaches_each_make_target_and_make_knows_them():
    text = WORKFLOW.read_text()
    assert "run: .ci/run" in text
    calls = re.findall(
        r"(?m)^[^#\n]*\bmake (?:--jobs=\d+ )?([a-z -]+)$", text + (ROOT / ".ci/run").read_text()
    )
    targets = sorted(" ".join(calls).split())
    assert targets == ["demo", "image-test", "lint", "setup", "test", "tools"]
    run("make", "--dry-run", *targets, cwd=ROOT)


def test_the_image_pins_every_declared_dependency_at_a_version_that_fits():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = dict(re.findall(r"(?m)^(\S+)==(\S+)$", (ROOT / "constraints.txt").read_text().lower()))
    for text in project["dependencies"] + project["optional-dependencies"]["jsonnet"]:
        wanted = Requirement(text)
        assert pins.get(wanted.name, "0") in wanted.specifier, f"{text}: run `make pins`"


def test_the_image_example_is_stamped_with_no_arguments():
    output = cli(stdin=(ROOT / "examples/image/resource-list.yaml").read_text()).stdout
    assert stamps_by_name(dump(*load(output)[0]["items"])) == {
        "mailer": {"configmap.krm-reloader.dev/mailer": sha({"RETRIES": "3"})}
    }
