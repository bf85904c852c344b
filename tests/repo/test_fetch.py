"""The repo commands get charts only as their flags allow, and `repo fetch` fills the cache."""

import json
import os
import subprocess
import threading

import pytest

from tests.support import argocd_repos
from tests.support.argocd_repos import application, source
from tests.support.chart_servers import Quiet, package, registry, serving
from tests.support.flux_repos import Repository, cluster, helm_release, kustomization
from tests.support.objects import dump, thing

WEB = {name.removeprefix("./"): text for name, text in argocd_repos.chart(".").items()}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("charts") / "served"
    package(folder, WEB, "1.0.0")
    return folder


@pytest.fixture
def server(served):
    with serving(served) as server:
        yield server


def remote(server, version="1.0.0", name="remote"):
    chart = {"repoURL": server.url, "chart": "web", "targetRevision": version}
    return application(name, chart, namespace=name)


def unseen(repository, *flags):
    report = json.loads(repository.run("explain", "--format=json", *flags).stdout)
    return sorted(entry["name"] for entry in report["unseen"] if entry["kind"] == "Application")


@pytest.fixture
def repository(tmp_path, server):
    """One chart, as an Application's source, as a dependency and in `helmCharts`."""
    needs = [{"name": "web", "version": "1.0.0", "repository": server.url}]
    umbrella = {"apiVersion": "v2", "name": "u", "version": "1.0.0", "dependencies": needs}
    entry = {"name": "web", "version": "1.0.0", "repo": server.url, "releaseName": "web"}
    local = [application(name, source(name), namespace=name) for name in ("umbrella", "inflated")]
    files = {
        "apps.yaml": "".join([remote(server), *local]),
        "umbrella/Chart.yaml": dump(umbrella),
        "inflated/kustomization.yaml": dump({"helmCharts": [entry]}),
    }
    return Repository(tmp_path, files)


def test_after_a_fetch_no_command_needs_the_network(repository, server):
    host, before = server.url.removeprefix("http://"), repository.files()
    assert unseen(repository) == ["inflated", "remote", "umbrella"]
    for flags in ([], ["--allow-host=127.0.0.2"]):
        [line] = repository.run("fetch", *flags, code=1).stderr.splitlines()
        assert "is missing 1 chart, and downloads are not allowed" in line
        assert f"--allow-host {host}, or use a local copy with --checkout" in line
    assert server.requests == []
    assert repository.run("fetch", f"--allow-host={host}").stdout == "Charts ready: 1.\n"
    assert unseen(repository) == []
    assert server.requests == ["/index.yaml", "/web-1.0.0.tgz"]
    assert repository.files() == before


def test_a_checkout_serves_every_use_of_a_chart(repository, server, served):
    assert unseen(repository, f"--checkout={server.url}/web={served}/web-1.0.0.tgz") == []
    assert unseen(repository, f"--checkout={server.url}/web={served}-source") == []
    assert server.requests == []


def test_a_plan_says_that_a_checkout_is_not_the_version_asked_for(tmp_path, server, served):
    repository = Repository(tmp_path, {"apps.yaml": remote(server)})
    checkout = f"--checkout={server.url}/web={served}/web-1.0.0.tgz"
    assert "may be wrong" not in repository.run("plan", checkout).stdout
    repository.write({"apps.yaml": remote(server, "2.0.0")})
    [note] = repository.json("plan", checkout)["notes"][-1:]
    assert note.startswith("The plan may be wrong")
    assert "which has version 1.0.0" in note


def test_check_does_not_blame_the_scope_for_a_missing_chart(tmp_path, server):
    done = Repository(tmp_path, {"apps.yaml": remote(server)}).run("check")
    assert "can be stamped; run repo explain to see which apps could not be rendered" in done.stderr
    assert "No workload in the rendered manifests can be stamped" in done.stdout
    assert "use a local copy with --checkout" in done.stderr


@pytest.mark.parametrize("command", ["fetch", "check", "explain", "plan"])
def test_a_run_that_may_not_fetch_says_that_it_uses_the_last_answer(tmp_path, server, command):
    repository = Repository(tmp_path, {"apps.yaml": remote(server, "1.x")})
    assert repository.run("fetch", "--allow-remote").stderr == ""
    done = repository.run(command)
    assert (
        "1.x is assumed to be 1.0.0, the version found by the last download"
        in done.stderr + done.stdout
    )


def test_fetch_goes_on_past_a_missing_chart_and_a_broken_app(tmp_path, server):
    apps = remote(server, "9.0.0", "gone") + application("broken", source("no")) + remote(server)
    done = Repository(tmp_path, {"apps.yaml": apps}).run("fetch", "--allow-remote", code=1)
    assert done.stdout == "Charts ready: 1.\n"
    assert "1 app cannot be built" in done.stderr
    assert "web 9.0.0 does not exist" in done.stderr


def test_only_the_command_line_can_allow_a_host(tmp_path, server):
    config = thing("krm-reloader.dev/v1", "Reloader", "a", spec={"allowHost": ["127.0.0.1"]})
    repository = Repository(
        tmp_path, {"a.yaml": remote(server), ".krm-reloader.yaml": dump(config)}
    )
    assert 'unknown setting "allowHost"' in repository.error("fetch")
    assert "no scheme" in repository.run("fetch", f"--allow-host={server.url}", code=2).stderr
    assert server.requests == []


def test_fetch_fails_if_there_is_no_cache_to_fill(repository, monkeypatch):
    monkeypatch.setenv("KRM_RELOADER_CACHE", str(repository.folder / "apps.yaml"))
    assert "cannot write to the cache folder" in repository.error("fetch", "--allow-remote")
    assert unseen(repository, "--allow-remote") == []


def test_charts_are_downloaded_in_parallel_with_progress_on_a_terminal(tmp_path):
    both = threading.Barrier(2, timeout=60)

    class WaitsForBoth(Quiet):
        def do_GET(self):
            if self.path.endswith(".tgz"):
                both.wait()
            super().do_GET()

    package(tmp_path / "served", WEB, "1.0.0", "2.0.0")
    screen, terminal = os.openpty()
    with serving(tmp_path / "served", WaitsForBoth) as server:
        apps = remote(server, "1.0.0", "one") + remote(server, "2.0.0", "two")
        folder = Repository(tmp_path / "repo", {"apps.yaml": apps}).folder
        command = ["krm-reloader", "repo", "fetch", "--allow-host=127.0.0.1"]
        assert (
            subprocess.check_output(command, stderr=terminal, cwd=folder) == b"Charts ready: 2.\n"
        )
    assert b"Downloading chart web" in os.read(screen, 4096)
    os.close(screen), os.close(terminal)


def test_fetch_covers_helm_releases_in_every_edition(tmp_path, server, served):
    def flux_source(kind, **spec):
        return thing("source.toolkit.fluxcd.io/v1", kind, "web", spec=spec)

    with registry(tmp_path / "registry") as oci:
        oci.push(served / "web-1.0.0.tgz")
        indexed = {"chart": "web", "version": "1.0.0"}
        indexed["sourceRef"] = {"kind": "HelmRepository", "name": "web"}
        objects = dump(
            flux_source("HelmRepository", url=server.url),
            flux_source("OCIRepository", url=f"{oci.url}/web", ref={"tag": "1.0.0"}, insecure=True),
            helm_release("a", chart={"spec": indexed}, chartRef=None, targetNamespace="a"),
            helm_release("b", chartRef={"kind": "OCIRepository", "name": "web"}),
        )
        files = cluster(kustomization("app", targetNamespace="shop")) | {"app/all.yaml": objects}
        repository = Repository(tmp_path / "repo", files)
        assert "is missing 2 charts" in repository.run("fetch", code=1).stderr
        repository.run("fetch", "--allow-host=127.0.0.1")
    repository.run("check", "--edition=3", "--deny=chart-unavailable")
    assert server.requests == ["/index.yaml", "/web-1.0.0.tgz"]
