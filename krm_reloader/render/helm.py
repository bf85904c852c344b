"""Render a chart with `helm template`.

A chart in the repository that needs no change is rendered in place. Any other chart is put together
in memory, and written to a private folder.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from krm_reloader.manifests import files
from krm_reloader.manifests.files import Text
from krm_reloader.regex import regex
from krm_reloader.render import helm_values
from krm_reloader.render.archives import ArchiveError, unpack
from krm_reloader.render.chart_schemas import check_schemas
from krm_reloader.render.charts import get_chart
from krm_reloader.render.charts.dependencies import DependencyBuilder
from krm_reloader.render.charts.folders import (
    IGNORE_FILE,
    package,
    read_field,
    read_folder,
    with_version,
    write_folder,
)
from krm_reloader.render.model import App, ChartFiles, Helm, Policy
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.render.programs import Scratch, scratch
from krm_reloader.results import failure

_REVISION = regex(rb"(?<![$\w.)])[$\w.]*\.Release\.Revision\b")
_RELEASE_NAME = regex(r"[a-z0-9](?:[a-z0-9.-]{0,51}[a-z0-9])?")


class _OpenChart(NamedTuple):
    """A chart's files, and the folder and the guard from which its value files are found.

    `is_on_disk` means that `folder` holds just these files.
    """

    files: ChartFiles
    guard: PathGuard
    folder: Path
    is_on_disk: bool


def template(guard: PathGuard, path: Path, options: Helm, policy: Policy, times: int) -> list[Text]:
    """Render the chart `times` times at once."""
    with _open_chart(guard, path, options, policy) as (chart, private):
        cwd, shown = chart.folder, chart.guard
        if not chart.is_on_disk:
            cwd = write_folder(chart.files, private.folder / "checkout" / "chart")
            shown = PathGuard(cwd)
        if not options.skip_schema_validation:
            check_schemas(shown, (cwd / name for name in chart.files))
        values = helm_values.value_options(chart.guard, chart.folder, options, policy, private, cwd)
        # Each value is joined to its option, and `--` ends the options, so none can become one.
        arguments = [*_options(options), *values, "--", _release_name(options), "."]
        return private.run(cwd, "helm template", arguments, times)


def chart_files(app: App, policy: Policy) -> ChartFiles:
    """Return the files that Helm would be given for a Helm app. A dependency may be a `.tgz`."""
    assert isinstance(app.options, Helm)
    with _open_chart(PathGuard.from_policy(policy), app.folder, app.options, policy) as (chart, _):
        return chart.files


def value_files(app: App, policy: Policy) -> list[Path]:
    """Return the real paths of a Helm app's value files in order, except files inside a .tgz."""
    assert isinstance(app.options, Helm)
    with _open_chart(PathGuard.from_policy(policy), app.folder, app.options, policy) as (
        chart,
        private,
    ):
        found = helm_values.find_value_files(chart.guard, chart.folder, app.options, policy)
        paths = (file for file in found if isinstance(file, Path))
        return [path for path in paths if not path.is_relative_to(private.folder)]


@contextmanager
def _open_chart(
    guard: PathGuard, path: Path, options: Helm, policy: Policy
) -> Iterator[tuple[_OpenChart, Scratch]]:
    with scratch(policy.timeout) as private:
        try:
            chart = _load(guard, path, options, policy, private)
            yield _edit(chart, options, policy), private
        finally:
            guard.asked -= {path for path in guard.asked if path.is_relative_to(private.folder)}


def _load(
    guard: PathGuard, path: Path, options: Helm, policy: Policy, private: Scratch
) -> _OpenChart:
    if options.chart:
        found = _as_packed(get_chart(options.chart, policy).files, options)
        # The chart's own folder is the root for its value files.
        folder = write_folder(found, private.folder / "checkout" / "fetched")
        inside = PathGuard(folder, asked=guard.asked, fill=guard.fill)
        return _OpenChart(found, inside, folder, is_on_disk=True)
    archive = guard.resolve(guard.root, str(path), "the app's folder")
    if archive and archive.is_file() and archive.suffix == ".tgz":
        found = _as_packed(_read_archive(guard, archive), options)
        return _OpenChart(found, guard, archive.parent, is_on_disk=False)
    folder = guard.folder(path)
    # Helm reads every file of a chart, through any symlink, and lets templates print them.
    own = read_folder(guard, folder)
    builder = DependencyBuilder(guard, folder, policy, get_chart)
    found = builder.build(own, as_flux=options.as_flux)
    if found is not own and options.as_flux and IGNORE_FILE in own:
        # Flux applies `.helmignore` before it adds the dependencies.
        added = {name: found[name] for name in found.keys() - own.keys()}
        found = _as_packed({**package(own, policy.timeout), **added}, options)
    return _OpenChart(found, guard, folder, is_on_disk=found is own)


def _read_archive(guard: PathGuard, archive: Path) -> ChartFiles:
    if archive.stat().st_size > files.MAX_BYTES:
        raise files.too_large(guard.shown(archive))
    try:
        return unpack(archive.read_bytes())
    except ArchiveError as error:
        message = f"{error}; pack the chart again with `helm package`"
        raise failure("render-failed", message, file=guard.shown(archive)) from None


def _as_packed(chart: ChartFiles, options: Helm) -> ChartFiles:
    return {name: chart[name] for name in chart if name != IGNORE_FILE or not options.as_flux}


def _edit(chart: _OpenChart, options: Helm, policy: Policy) -> _OpenChart:
    """Make the changes that Flux's source-controller makes when it packs a chart."""
    edited = chart.files
    if options.default_value_files:
        merged = helm_values.merge_defaults(chart.guard, chart.folder, options, policy)
        edited = {**edited, "values.yaml": merged}
    if options.version_suffix:
        version = read_field(edited, "version").partition("+")[0]
        edited = with_version(edited, f"{version}+{options.version_suffix}")
    if options.revision != 1:
        number = str(options.revision).encode()
        templates = (name for name in edited if "templates/" in name)
        edited = {**edited, **{name: _REVISION.sub(number, edited[name]) for name in templates}}
    return chart if edited is chart.files else chart._replace(files=edited, is_on_disk=False)


def _release_name(options: Helm) -> str:
    name = options.release_name
    if not _RELEASE_NAME.fullmatch(name):
        cure = (
            "set releaseName to at most 53 characters from a-z, 0-9, - and ., starting and "
            "ending with a letter or digit"
        )
        raise failure("render-refused", f'"{name}" is not a valid Helm release name; {cure}')
    return name


def _options(options: Helm) -> Iterator[str]:
    values = {
        "--namespace": options.namespace,
        "--kube-version": options.kube_version,
        "--api-versions": ",".join(options.api_versions),
    }
    switches = {
        "--include-crds": not options.skip_crds,
        "--is-upgrade": options.is_upgrade,
        "--no-hooks": options.no_hooks,
        "--skip-tests": options.skip_tests,
        "--skip-schema-validation": options.skip_schema_validation,
    }
    yield from (f"{option}={value}" for option, value in values.items() if value)
    yield from (option for option, is_on in switches.items() if is_on)
