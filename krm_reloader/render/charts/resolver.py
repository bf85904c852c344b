"""Find a chart: in a `--checkout`, in the cache, or else by a download that the run allows."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from krm_reloader.regex import regex
from krm_reloader.render.archives import ArchiveError, unpack
from krm_reloader.render.chart_schemas import without_linked_schemas
from krm_reloader.render.charts.addresses import (
    Address,
    ChartUnavailable,
    chart_unavailable,
    describe,
    parse_address,
)
from krm_reloader.render.charts.dependencies import DependencyBuilder
from krm_reloader.render.charts.folders import IGNORE_FILE, package, read_field, read_folder
from krm_reloader.render.charts.remote_charts import RemoteCharts
from krm_reloader.render.charts.versions import is_exact, is_tag, pick_version
from krm_reloader.render.model import Chart, ChartFiles, Policy, RemoteChart
from krm_reloader.render.once import Once
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.render.programs import ProgramError
from krm_reloader.results import Result

_NAME = regex(r"\w[\w.+-]*(?:/\w[\w.+-]*)*", re.ASCII)
_DIGEST = regex(r"(?:sha\d+:[0-9a-f]+)?", re.ASCII)


def get_chart(remote: RemoteChart, policy: Policy) -> Chart:
    """Return a chart, or raise `ChartUnavailable`.

    A policy with no resolver gets no cache and no logins, which suits the Argo CD sidecar.
    """
    return (policy.charts or ChartResolver()).get(remote, policy)


@dataclass(eq=False, repr=False)
class ChartResolver:
    """Gives charts to any thread of a run, and looks each chart up once.

    `checkouts` maps `REPOSITORY/CHART` to the real path of a folder or a `.tgz`. `found` collects
    the charts that were used, and `failures` the errors about the others.
    """

    remotes: RemoteCharts = field(default_factory=RemoteCharts)
    checkouts: Mapping[str, Path] = field(default_factory=dict)
    found: list[Chart] = field(default_factory=list)
    failures: list[ChartUnavailable] = field(default_factory=list)
    _once: Once = field(default_factory=Once)

    @property
    def results(self) -> list[Result]:
        """The warnings about the charts that were used, in an order that no thread decides."""
        return sorted({warning for chart in self.found for warning in chart.warnings}, key=str)

    @property
    def refused(self) -> list[ChartUnavailable]:
        """The errors about the charts that `--allow-host` would let the run download."""
        return [e for e in self.failures if e.cause in ("not cached", "host not allowed")]

    def get(self, remote: RemoteChart, policy: Policy) -> Chart:
        """Return a chart, or raise `ChartUnavailable`."""
        return self._once.do((remote, policy.remote), lambda: self._find(remote, policy))

    def _find(self, remote: RemoteChart, policy: Policy, parents: Sequence[Path] = ()) -> Chart:
        """`parents` are the checkouts that need this chart as a dependency."""
        # An OCI tag cannot hold a plus sign, so Helm writes an underscore in its place.
        if is_exact(version := remote.version.replace("_", "+")):
            remote = remote._replace(version=version)
        try:
            repository = _check_address(remote)
            if path := self._find_checkout(repository, remote.name):
                chart = self._from_checkout(remote, policy, path, parents)
            else:
                chart = self._from_repository(remote, policy, repository)
        except ChartUnavailable as error:
            self.failures.append(error)
            raise
        self.found.append(chart)
        return chart

    def _find_checkout(self, repository: Address, name: str) -> Path | None:
        wanted = (repository.host, f"{repository.path}/{name}")
        for url, path in self.checkouts.items():
            if (address := parse_address(url)) and (address.host, address.path) == wanted:
                return path
        return None

    def _from_checkout(
        self, remote: RemoteChart, policy: Policy, path: Path, parents: Sequence[Path]
    ) -> Chart:
        try:
            if path in parents:
                raise ArchiveError("depends on itself")
            chart = _as_chart(self._read_checkout(path, policy, parents), remote.digest)
        except (OSError, ArchiveError, ProgramError) as error:
            reason = (
                str(error)
                if isinstance(error, ArchiveError)
                else "is not a chart that Helm can read"
            )
            problem = f"is read from {path}, which {reason}; check --checkout"
            raise chart_unavailable(remote, "damaged", problem) from None
        names_a_version = remote.version and not is_tag(remote.version)
        if not names_a_version or pick_version(remote.version, [chart.version], policy.timeout):
            return chart
        cure = (
            f"the app asks for {remote.version}, so point --checkout at a matching version of the "
            "chart"
        )
        message = (
            f"{describe(remote)} is read from {path}, which has version {chart.version}; {cure}"
        )
        warning = Result("warning", message).with_code("chart-version-differs")
        return chart._replace(warnings=(warning,))

    def _read_checkout(self, path: Path, policy: Policy, parents: Sequence[Path]) -> ChartFiles:
        if not path.is_dir():
            return unpack(path.read_bytes())
        # A dependency such as `file://../common` may be anywhere in the chart's own repository.
        tops = (folder for folder in (path, *path.parents) if (folder / ".git").exists())
        guard = PathGuard(next(tops, path.parent))
        chart = self._once.do(path, lambda: package(read_folder(guard, path), policy.timeout))
        chart = {name: chart[name] for name in chart if name != IGNORE_FILE}
        find = partial(self._find, parents=[*parents, path])
        return DependencyBuilder(guard, path, policy, find).build(chart, as_flux=True)

    def _from_repository(self, remote: RemoteChart, policy: Policy, repository: Address) -> Chart:
        found = self.remotes.get(remote, repository, policy)
        chart = _as_chart(found.files, found.digest)
        if not found.is_last_answer:
            return chart
        cure = (
            f"pass --allow-host {repository.host} to check for a newer version, or pin the version"
        )
        message = (
            f"{describe(remote)} is assumed to be {chart.version}, the version found by the last "
            f"download; {cure}"
        )
        warning = Result("warning", message).with_code("chart-version-cached")
        return chart._replace(warnings=(warning,))


def _check_address(remote: RemoteChart) -> Address:
    repository = parse_address(remote.repository)
    if repository is None:
        problem = "has an unsupported repository URL; use https://, http:// or oci://"
    elif not _NAME.fullmatch(remote.name):
        problem = "has an invalid name; use letters, digits, dots and dashes"
    elif not remote.version.isprintable() or not _DIGEST.fullmatch(remote.digest):
        problem = "has an invalid version or digest; correct it"
    else:
        return repository
    raise chart_unavailable(remote, "address", problem)


def _as_chart(files: ChartFiles, digest: str) -> Chart:
    files = without_linked_schemas(files)
    fingerprint = hashlib.sha256()
    for name, content in sorted(files.items()):
        fingerprint.update(ascii((name, len(content))).encode() + content)
    name, version = read_field(files, "name"), read_field(files, "version")
    return Chart(files, name, version, digest, fingerprint.hexdigest())
