"""Add the dependencies that a chart's `charts/` folder lacks, as `helm dependency build` does."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from krm_reloader.render.archives import ArchiveError, pack, unpack
from krm_reloader.render.charts.folders import (
    package,
    read_field,
    read_folder,
    read_yaml,
    with_version,
)
from krm_reloader.render.charts.versions import is_exact
from krm_reloader.render.go_yaml import Readings
from krm_reloader.render.model import (
    CHART_FILE,
    Chart,
    ChartFiles,
    Policy,
    RemoteChart,
    Unavailable,
    unavailable,
)
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.results import failure

_LISTS, _LOCKS = ("requirements.yaml", CHART_FILE), ("requirements.lock", "Chart.lock")
_LOCAL = "file://"

_Wanted = TypeVar("_Wanted")
_Got = TypeVar("_Got")


def get_each(wanted: Iterable[_Wanted], get: Callable[[_Wanted], _Got]) -> list[_Got]:
    """Get each chart. Go on past a chart that is unavailable, so that a run fetches all it can."""
    found, errors = [], []
    for entry in wanted:
        try:
            found.append(get(entry))
        except Unavailable as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return found


class Dependency(NamedTuple):
    """An entry of `dependencies`, and the file that has it."""

    name: str
    version: str
    repository: str
    file: str


class DependencyBuilder(NamedTuple):
    """Gets the dependencies of the chart in `folder`."""

    guard: PathGuard
    folder: Path
    policy: Policy
    get_chart: Callable[[RemoteChart, Policy], Chart]

    def build(self, chart: ChartFiles, *, as_flux: bool) -> ChartFiles:
        """Return the chart with its dependencies, or the same object if it lacks none.

        Helm replaces every packed dependency once one is missing. Flux adds only the missing ones.
        Neither fetches a dependency's own dependencies.
        """
        listed = self._read(chart, _LISTS)
        present = dict(self._list_subcharts(chart)) if listed else {}
        if all(entry.name in present.values() for entry in listed):
            return chart
        locked = self._read(chart, _LOCKS)
        for entry in [*listed, *locked]:
            self._check(entry)
        if as_flux:
            wanted = [entry for entry in locked or listed if entry.name not in present.values()]
            built = dict(chart)
        else:
            _check_lock(listed, locked)
            wanted = locked or listed
            kept = {entry.name for entry in wanted if not entry.repository}
            built = {path: chart[path] for path in chart if present.get(path) in {None, *kept}}
        fetched = get_each(dict.fromkeys(entry for entry in wanted if entry.repository), self._get)
        built |= {f"charts/dependency-{n}.tgz": pack(files) for n, files in enumerate(fetched)}
        return built

    def _read(self, chart: ChartFiles, names: tuple[str, ...]) -> list[Dependency]:
        """Read the first of the files that lists any dependency."""
        for name in names:
            entries = self._parse(chart, name).at("dependencies").items()
            if entries:
                return list(map(_as_dependency, entries))
        return []

    def _parse(self, chart: ChartFiles, name: str) -> Readings:
        shown = os.path.dirname(self.guard.shown(self.folder / CHART_FILE))
        return read_yaml(chart, name, os.path.join(shown, ""))

    def _list_subcharts(self, chart: ChartFiles) -> Iterator[tuple[str, str]]:
        """Yield the path of each subchart's archive or folder, and the subchart's name."""
        for path, content in chart.items():
            top, _, rest = path.partition("/")
            name, _, inner = rest.partition("/")
            if top != "charts" or name.startswith(("_", ".")):
                continue
            if inner == CHART_FILE:
                yield f"charts/{name}", "".join(self._parse(chart, path).strings("name")[-1:])
            elif not inner and name.endswith(".tgz"):
                try:
                    yield path, read_field(unpack(content), "name")
                except ArchiveError as error:
                    file = self.guard.shown(self.folder / path)
                    raise failure(
                        "render-failed", f"{error}; replace the archive", file=file
                    ) from None

    def _check(self, entry: Dependency) -> None:
        # With no repository, Helm looks for a dependency in `charts/NAME`.
        self._resolve(entry, f"charts/{entry.name}")
        if entry.repository.startswith(_LOCAL):
            if folder := self._resolve(entry, entry.repository.removeprefix(_LOCAL)):
                self.guard.files_under(folder)
        elif entry.repository and not entry.repository.startswith(
            ("https://", "http://", "oci://")
        ):
            cure = "use a URL that starts with https://, http://, oci:// or file://"
            message = f"a chart dependency's repository is not a supported URL; {cure}"
            raise unavailable(message, file=entry.file)

    def _resolve(self, entry: Dependency, path: str) -> Path | None:
        found = self.guard.resolve(self.folder, path, f"{entry.file}: the dependency")
        return found if found and found.is_dir() else None

    def _get(self, entry: Dependency) -> ChartFiles:
        if entry.repository.startswith(_LOCAL):
            folder = self._resolve(entry, entry.repository.removeprefix(_LOCAL))
            if folder is None:
                message = (
                    f'the file:// path of the dependency "{entry.name}" is not a folder; check '
                    "the dependency's repository field"
                )
                raise failure("render-failed", message, file=entry.file)
            return package(read_folder(self.guard, folder), self.policy.timeout, entry.version)
        chart = self.get_chart(
            RemoteChart(entry.repository, entry.name, entry.version), self.policy
        )
        # Helm ignores the alias and the condition of a dependency whose version does not fit.
        if is_exact(entry.version) and chart.warnings:
            return with_version(chart.files, entry.version)
        return chart.files


def _as_dependency(entry: Readings) -> Dependency:
    name, version, repository = (
        "".join(entry.strings(field)[-1:]) for field in ("name", "version", "repository")
    )
    return Dependency(name, version, repository, entry.file)


def _check_lock(listed: list[Dependency], locked: list[Dependency]) -> None:
    """Helm refuses a lock that is out of date. Without this check we would render the old chart."""
    for entry in listed if locked else ():
        versions = [lock.version.lstrip("v") for lock in locked if lock.name == entry.name]
        if not versions or (is_exact(entry.version) and entry.version.lstrip("v") not in versions):
            message = f'is out of date for "{entry.name}"; run `helm dependency update`'
            raise failure("render-failed", message, file=locked[0].file)
