"""Getting charts from a real HTTP repository and a real OCI registry."""

import json
import os
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from krm_reloader.render import Policy
from krm_reloader.render.charts import ChartResolver, ChartUnavailable, RemoteCharts, get_chart
from krm_reloader.render.model import RemoteChart
from krm_reloader.render.store import open_store
from tests.support.argocd_sources import CHART_FILE
from tests.support.chart_servers import (
    BASIC,
    PASSWORD,
    USER,
    NeedsLogin,
    Quiet,
    package,
    registry,
    serving,
)
from tests.support.programs import require, run, write_tree

SHOP = {"Chart.yaml": CHART_FILE, "templates/a.yaml": "version: {{ .Chart.Version }}"}
LOOPBACK = ["127.0.0.1"]


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    """Keep Helm away from the logins of whoever runs the tests."""
    for name in list(os.environ):
        if name.startswith(("HELM_", "XDG_", "DOCKER_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("KRM_RELOADER_CACHE", str(tmp_path / "cache"))


@pytest.fixture(params=["helm3", "helm4"])
def each_helm(request, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/helm").symlink_to(require(request.param))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    return request.param


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("charts") / "served"
    return list(map(Path, package(folder, SHOP, "1.0.0", "1.10.0+b7", "1.9.0", "2.0.0-rc.1")))


@pytest.fixture
def server(archives, tmp_path):
    with serving(shutil.copytree(archives[0].parent, tmp_path / "served")) as server:
        yield server


@pytest.fixture(scope="module")
def open_registry(archives, tmp_path_factory):
    with registry(tmp_path_factory.mktemp("registry")) as running:
        running.digests = list(map(running.push, archives[:2]))
        yield running


def policy(hosts=(), checkouts=(), **fields):
    """Return the policy of a new run."""
    remotes = RemoteCharts(hosts, open_store(), uses_logins=True)
    return Policy(Path(), charts=ChartResolver(remotes, dict(checkouts)), **fields)


def failure(remote, *arguments, **fields):
    with pytest.raises(ChartUnavailable) as caught:
        get_chart(remote, policy(*arguments, **fields))
    assert PASSWORD not in str(caught.value)
    return caught.value


def codes(chart):
    return [warning.code for warning in chart.warnings]


def index_at(folder, url):
    entry = {"name": "shop", "version": "1.0.0", "urls": [url]}
    index = {"apiVersion": "v1", "entries": {"shop": [entry]}}
    return write_tree(folder, {"index.yaml": json.dumps(index)})


def test_an_exact_version_is_fetched_once_and_only_if_allowed(server, each_helm):
    remote = RemoteChart(server.url, "shop", "1.0.0")
    assert failure(remote).cause == "not cached"
    assert "pass --allow-host 127.0.0.1:" in str(failure(remote))
    assert failure(remote, ["127.0.0.2", "127.0.0.1:1"]).cause == "host not allowed"
    assert server.requests == []
    fetched = get_chart(remote, policy(LOOPBACK))
    assert get_chart(remote, policy()) == get_chart(remote, policy(remote=True)) == fetched
    assert (fetched.version, fetched.warnings) == ("1.0.0", ())
    assert server.requests == ["/index.yaml", "/shop-1.0.0.tgz"]


def test_a_range_is_resolved_by_each_run_that_may_fetch(server, tmp_path):
    remote = RemoteChart(server.url, "shop", ">=1.2")
    assert failure(remote).cause == "not cached"
    assert get_chart(remote, policy(LOOPBACK)).version == "1.10.0+b7"
    assert codes(get_chart(remote, policy(LOOPBACK))) == []
    assert server.requests == ["/index.yaml", "/shop-1.10.0+b7.tgz", "/index.yaml"]
    package(tmp_path / "served", SHOP, "1.11.0")
    last = get_chart(remote, policy())
    assert (last.version, codes(last)) == ("1.10.0+b7", ["chart-version-cached"])
    assert get_chart(remote, policy(LOOPBACK)).version == "1.11.0"
    assert get_chart(remote._replace(version="1.11.0"), policy()).warnings == ()


def test_many_apps_and_many_runs_download_a_chart_once(server):
    runs = [policy(LOOPBACK) for _ in range(2)]
    remotes = [RemoteChart(server.url, "shop", version) for version in ("1.9.0", "1.9.0", "1.9")]
    with ThreadPoolExecutor(6) as pool:
        charts = [pool.submit(get_chart, remote, each) for remote in remotes for each in runs]
        assert {chart.result().version for chart in charts} == {"1.9.0"}
    assert server.requests.count("/shop-1.9.0.tgz") == 1
    assert server.requests.count("/index.yaml") <= len(runs)


def test_each_cause_has_its_own_message(server, tmp_path, each_helm):
    remote = RemoteChart(server.url, "shop", "1.0.0")
    write_tree(tmp_path / "served", {"shop-1.0.0.tgz": "<html>", "other/index.yaml": "<html>"})
    with serving(tmp_path) as gone:
        pass
    causes = {
        remote: "damaged",
        remote._replace(version="3.0.0"): "no such version",
        remote._replace(version="not a range"): "no such version",
        remote._replace(name="other"): "no such version",
        remote._replace(repository=f"{server.url}/absent"): "no such version",
        remote._replace(repository=f"{server.url}/other"): "failed",
        remote._replace(repository=gone.url): "unreachable",
        remote._replace(repository=f"s3://{USER}:{PASSWORD}@127.0.0.1"): "address",
        remote._replace(name="../shop"): "address",
    }
    assert {each: failure(each, LOOPBACK).cause for each in causes} == causes
    assert failure(remote).cause == "not cached"


def test_a_server_that_never_answers_times_out(tmp_path):
    require("helm")
    done = threading.Event()

    class Hangs(Quiet):
        def do_GET(self):
            done.wait()

    with serving(tmp_path, Hangs) as server:
        resolver = ChartResolver(RemoteCharts(LOOPBACK))
        with pytest.raises(ChartUnavailable, match=r"within 0\.5 s; increase --timeout"):
            get_chart(RemoteChart(server.url, "shop"), Policy(Path(), timeout=0.5, charts=resolver))
        done.set()


def test_helms_login_is_used_for_its_own_repository(archives, each_helm):
    with serving(archives[0].parent, NeedsLogin) as server:
        remote = RemoteChart(server.url, "shop", "1.0.0")
        wrong = remote._replace(repository=server.url.replace("//", f"//other:{PASSWORD}@"))
        assert failure(remote, LOOPBACK).cause == failure(wrong, LOOPBACK).cause == "login refused"
        run("helm", "repo", "add", "own", server.url, "--username", USER, "--password", PASSWORD)
        # The sidecar's policy has no resolver, so its tenants get no login.
        with pytest.raises(ChartUnavailable, match="requires valid credentials"):
            get_chart(remote, Policy(Path(), remote=True))
        assert get_chart(remote, policy(LOOPBACK)).version == "1.0.0"


def test_a_login_in_the_url_is_used_and_not_stored(archives, tmp_path):
    with serving(archives[0].parent, NeedsLogin) as server:
        remote = RemoteChart(server.url.replace("//", f"//{USER}:{PASSWORD}@"), "shop", "1.0.0")
        assert get_chart(remote, policy(LOOPBACK)).version == "1.0.0"
    stored = [path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert PASSWORD.encode() not in b"".join(stored)


def test_an_index_cannot_send_us_or_a_login_to_another_host(archives, tmp_path, each_helm):
    with serving(archives[0].parent, host="127.0.0.2") as other:
        folder = index_at(tmp_path / "index", f"{other.url}/shop-1.0.0.tgz")
        with serving(folder, NeedsLogin) as server:
            login = ["--username", USER, "--password", PASSWORD, "--pass-credentials"]
            run("helm", "repo", "add", "own", server.url, *login)
            remote = RemoteChart(server.url, "shop", "1.0.0")
            error = failure(remote, LOOPBACK)
            assert (error.cause, f"http://{error.host}") == ("host not allowed", other.url)
            assert other.requests == []
            assert get_chart(remote, policy([*LOOPBACK, "127.0.0.2"])).version == "1.0.0"
    assert other.logins == [None]


def test_a_redirect_is_followed_without_the_login(archives, tmp_path, each_helm):
    class Redirects(NeedsLogin):
        def send_head(self):
            if not self.path.endswith(".tgz"):
                return super().send_head()
            self.send_response(302)
            self.send_header("Location", other.url + self.path)
            return self.end_headers()

    folder = archives[0].parent
    with serving(folder, host="127.0.0.2") as other, serving(folder, Redirects) as server:
        run("helm", "repo", "add", "own", server.url, "--username", USER, "--password", PASSWORD)
        assert get_chart(RemoteChart(server.url, "shop", "1.0.0"), policy(LOOPBACK))
    assert (server.logins[-1], other.logins) == (f"Basic {BASIC}", [None])


def test_a_registry_gives_a_version_a_range_or_a_digest(open_registry, each_helm):
    old, new = open_registry.digests
    remote = RemoteChart(open_registry.url, "shop", plain_http=True)
    expected = {
        remote._replace(version="9.9.9", digest=old): (old, []),
        remote._replace(version="1.0.0"): (old, []),
        remote._replace(version="1", semver_filter="_b"): (new, ["chart-version-cached"]),
        remote._replace(version="1.10.0_b7"): (new, []),
    }
    for each, (digest, warnings) in expected.items():
        assert get_chart(each, policy(LOOPBACK)).digest == digest
        cached = get_chart(each, policy())
        assert (cached.digest, codes(cached)) == (digest, warnings)
    causes = {
        remote._replace(version="3.0.0"): "no such version",
        remote._replace(version="latest"): "no such version",
        remote._replace(version="^3"): "no such version",
        remote._replace(version="*", semver_filter="rc"): "no such version",
        remote._replace(name="other", version="*"): "no such version",
    }
    # Helm 3 falls back to plain HTTP on loopback.
    if each_helm == "helm4":
        causes[remote._replace(version="3.0.0", plain_http=False)] = "unreachable"
    assert {each: failure(each, LOOPBACK).cause for each in causes} == causes


def test_dockers_login_is_used_for_a_registry(archives, tmp_path, monkeypatch, each_helm):
    with registry(tmp_path / "registry", login=True) as private:
        digest = private.push(archives[0])
        remote = RemoteChart(f"{private.host}/charts", "shop", "1.0.0")
        assert "no TLS certificate that Helm trusts" in str(failure(remote, LOOPBACK))
        monkeypatch.setenv("SSL_CERT_FILE", private.variables["SSL_CERT_FILE"])
        assert f"run `helm registry login {private.host}`" in str(failure(remote, LOOPBACK))
        monkeypatch.setenv("DOCKER_CONFIG", private.variables["DOCKER_CONFIG"])
        assert get_chart(remote, policy(LOOPBACK)).digest == digest
        with serving(index_at(tmp_path / "index", f"{private.url}/shop:1.0.0")) as server:
            assert get_chart(RemoteChart(server.url, "shop"), policy(LOOPBACK)).version == "1.0.0"


def test_a_checkout_wins_and_warns_of_another_version(server, archives, tmp_path):
    remote = RemoteChart(f"{server.url}/", "shop", "1.0.0")
    folder = write_tree(tmp_path / "shop", {**SHOP, ".helmignore": "*.bak", "a.bak": ""})
    for path in (folder, archives[0]):
        allowed = policy(LOOPBACK, {f"{server.url}/shop": path})
        chart = get_chart(remote, allowed)
        assert {*chart.files} - {".helmignore"} == {*SHOP}
        assert codes(chart) == codes(get_chart(remote._replace(version="^1"), allowed)) == []
        assert codes(get_chart(remote._replace(version="2.0.0"), allowed)) == [
            "chart-version-differs"
        ]
    assert server.requests == []
    assert failure(remote, (), {f"{server.url}/shop": tmp_path / "served"}).cause == "damaged"


def test_a_checkout_that_depends_on_itself_is_refused(tmp_path):
    require("helm")
    needs = "dependencies: [{name: shop, version: 1.0.0, repository: 'oci://127.0.0.1/a'}]"
    folder = write_tree(tmp_path / "shop", {"Chart.yaml": CHART_FILE + needs})
    error = failure(RemoteChart("oci://127.0.0.1/a", "shop"), (), {"127.0.0.1/a/shop": folder})
    assert "depends on itself" in str(error)


def test_the_cache_is_private_and_a_damaged_entry_is_fetched_again(server, tmp_path):
    remote = RemoteChart(server.url, "shop", "1.0.0")
    chart = get_chart(remote, policy(LOOPBACK))
    [folder] = (tmp_path / "cache").iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for entry in (folder / "entries").iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert failure(remote).cause == "not cached"
    assert get_chart(remote, policy(LOOPBACK)) == get_chart(remote, policy()) == chart


def test_a_run_goes_on_without_a_cache(server, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    assert get_chart(RemoteChart(server.url, "shop", "1.0.0"), policy(LOOPBACK)).version == "1.0.0"
