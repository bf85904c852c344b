import atexit
import gc
import itertools
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=3_000
)
settings.load_profile("quick")

# Hosts look the function up on PATH, and must find the one under test.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
for variable in ("KRM_RELOADER_HMAC_KEY", "KRM_RELOADER_HMAC_KEY_FILE"):
    os.environ.pop(variable, None)
# Each test has a cache of its own. This one is for the fixtures that tests share.
_shared_cache = tempfile.TemporaryDirectory(prefix="krm-reloader-tests-")
os.environ["KRM_RELOADER_CACHE"] = _shared_cache.name
atexit.register(_shared_cache.cleanup)
_numbers = itertools.count()


def pytest_collection_finish():
    """Keep the garbage collector from looking through the collected tests again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_xdist_auto_num_workers():
    """Tests often wait for a server or a download, so one more worker keeps every core busy."""
    return (os.cpu_count() or 1) + 1


def pytest_terminal_summary(terminalreporter):
    """Say in one line what was skipped, and how to run it."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = {report.longrepr[2].removeprefix("Skipped: ") for report in skipped}
    programs, others = [], set()
    for reason in sorted(reasons):
        if missing := re.fullmatch(r"(\S+) is not on PATH", reason):
            programs.append(missing[1])
        elif "KRM_RELOADER_CORPUS" in reason:
            others.add("no real bundles in KRM_RELOADER_CORPUS (see CONTRIBUTING.md)")
        else:
            others.add(reason)
    cure = "with micromamba on PATH, `make test` installs all but flux-operator, java and kpt"
    causes = [f"no {', '.join(programs)} ({cure})"] if programs else []
    if skipped:
        summary = "; ".join(causes + sorted(others))
        terminalreporter.write_line(f"Skipped {len(skipped)}: {summary}", yellow=True)


@pytest.fixture(autouse=True)
def _check_codes():
    """Fail a test whose run in this process judges, raises or prints an undocumented result."""
    from krm_reloader.cli.console import Console
    from krm_reloader.results import ReloaderError
    from krm_reloader.settings.table import Settings
    from tests.support.codes import find_undocumented

    seen = []
    judge, report, create = Settings.judged, Console.report, ReloaderError.__init__

    def note(results):
        seen.extend(results := list(results))
        return results

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Settings, "judged", lambda self, results: judge(self, note(results)))
        patch.setattr(Console, "report", lambda self, results: report(self, note(results)))
        patch.setattr(ReloaderError, "__init__", lambda self, *errors: create(self, *note(errors)))
        yield
    assert find_undocumented(seen) == [], "add the code to docs/messages.md"


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch):
    """Give each test an empty cache, and keep the tests out of the user's."""
    monkeypatch.setenv("KRM_RELOADER_CACHE", f"{_shared_cache.name}/{next(_numbers)}")


@pytest.fixture
def shared_builds(monkeypatch):
    """Let runs in this process use the builds of earlier tests. Each test keeps its own charts."""
    from krm_reloader.render.cache import BuildCache
    from krm_reloader.render.store import Store

    (Path(_shared_cache.name) / "builds/entries").mkdir(parents=True, exist_ok=True)
    shared = Store(Path(_shared_cache.name) / "builds")
    monkeypatch.setattr(
        "krm_reloader.repo.repository.BuildCache",
        lambda store: BuildCache(shared if store.folder else store),
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real control plane. It stops after each file, because even an idle one slows the rest."""
    from tests.support.control_plane import control_plane

    with control_plane(tmp_path_factory.mktemp("cluster")) as started:
        yield started
