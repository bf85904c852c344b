"""Run `repo fetch`, and say which charts are still missing."""

from collections import Counter
from collections.abc import Iterator, Sequence

from krm_reloader.cli.repo.invocation import Invocation
from krm_reloader.render.charts import ChartUnavailable
from krm_reloader.reports.terminal import counted
from krm_reloader.results import ReloaderError, Result, failure, first_fault


def run_fetch(invocation: Invocation) -> int:
    """Build every app, which gets its charts. Fail if some chart cannot be had."""
    with invocation.open(previews_charts=True) as repository:
        charts, settings = repository.charts, repository.settings
        if charts.remotes.store.folder is None:
            cure = "set KRM_RELOADER_CACHE to a folder that you can write to"
            raise failure("file-unwritable", f"cannot write to the cache folder; {cure}")
        apps = repository.walk(repository.checkout, settings, repository.list_entries(settings))
        errors = [error for built in apps for error in built.errors]
        if missing := [error for error in errors if error.code == "program-missing"]:
            raise ReloaderError(missing[0])
        warnings = list(charts.results)
        if broken := sum(bool(built.errors) for built in apps):
            problem = f"{counted(broken, 'app')} cannot be built, so some charts may be missing"
            message = f"{problem}; run repo explain to see why"
            warnings.append(Result("warning", message).with_code("app-unavailable"))
        invocation.report(repository, warnings)
    ready = len({chart.fingerprint for chart in charts.found})
    invocation.say(f"Charts ready: {ready}.\n")
    if charts.failures:
        raise ReloaderError(*_describe_failures(charts.failures))
    return 0


def _describe_failures(failures: Sequence[ChartUnavailable]) -> Iterator[Result]:
    """Give each failure a line, except that the hosts which need a flag share one line."""
    hosts: Counter[str] = Counter()
    for _, error in sorted({first_fault(error): error for error in failures}.items()):
        if error.cause in ("not cached", "host not allowed"):
            hosts[error.host] += 1
        else:
            yield from error.results
    if hosts:
        flags = " ".join(f"--allow-host {host}" for host in sorted(hosts))
        problem = (
            f"the cache is missing {counted(hosts.total(), 'chart')}, and downloads are not allowed"
        )
        message = (
            f"{problem}; pass {flags}, or use a local copy with --checkout REPOSITORY/CHART=PATH"
        )
        yield Result("error", message).with_code("app-unavailable")
