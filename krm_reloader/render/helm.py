"""Render a chart with `helm template`, from files that all lie in the repository."""

import re
from collections.abc import Iterator
from pathlib import Path

from krm_reloader.manifests.files import Text
from krm_reloader.render.chart_schemas import check_schemas
from krm_reloader.render.go_yaml import Readings
from krm_reloader.render.helm_values import value_options
from krm_reloader.render.model import Helm, Policy, unavailable
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.render.programs import ProgramError, Scratch, scratch
from krm_reloader.results import failure

CHART_FILE = "Chart.yaml"

_DEPENDENCY_FILES = (CHART_FILE, "Chart.lock", "requirements.yaml", "requirements.lock")
_MISSING_DEPENDENCY = "but missing in charts"
_LOCAL = "file://"
_INDEXED = ("https://", "http://")
_OCI = "oci://"
_RELEASE_NAME = re.compile(r"[a-z0-9](?:[a-z0-9.-]{0,51}[a-z0-9])?")


def template(
    guard: PathGuard, folder: Path, options: Helm, policy: Policy, times: int
) -> list[Text]:
    """Render the chart in `folder`. If `charts/` lacks a dependency, build them in a copy."""
    # Helm reads every file of a chart, through any symlink, and lets templates print them.
    chart_files = guard.files_under(folder)

    def run(chart: Path, private: Scratch) -> list[Text]:
        values = value_options(guard, folder, options, policy, private, cwd=chart)
        # Each value is joined to its option, and `--` ends the options, so none can become one.
        arguments = [*_options(options), *values, "--", _release_name(options), "."]
        return private.run(chart, "helm template", arguments, times)

    with scratch(policy.timeout) as private:
        if not options.skip_schema_validation:
            check_schemas(guard, chart_files)
        try:
            return run(folder, private)
        except ProgramError as error:
            if _MISSING_DEPENDENCY not in str(error):
                raise
        urls = _chart_repositories(guard, folder, policy)
        copy = PathGuard(guard.copy_resolved(private.folder))
        chart = copy.root / folder.relative_to(guard.root)
        for index, url in enumerate(urls):
            private.run(chart, "helm repo add", ["--", f"dependency-{index}", url])
        private.run(chart, "helm dependency build", ["."])
        if not options.skip_schema_validation:
            check_schemas(PathGuard(copy.root, chart), copy.files_under(chart))
        return run(chart, private)


def pull_and_template(options: Helm, policy: Policy, times: int, asked: set[Path]) -> list[Text]:
    """Fetch a chart and render it. Its own folder is then the root for its value files."""
    assert options.chart
    url, name, version = options.chart
    if not policy.remote:
        raise unavailable(f'the chart "{name}" is in a chart repository; pass --allow-remote')
    if url.startswith(_INDEXED):
        address = [f"--repo={url}", "--", name]
    else:
        address = ["--", f"{_OCI}{url.removeprefix(_OCI).rstrip('/')}/{name}"]
    with scratch(policy.timeout) as private:
        pulled = private.folder / "pulled"
        pulled.mkdir()
        private.run(pulled, "helm pull", ["--untar", f"--version={version}", *address])
        for chart_file in pulled.glob(f"*/{CHART_FILE}"):
            guard = PathGuard(chart_file.parent, asked=asked)
            return template(guard, guard.root, options, policy, times)
    raise failure("render-failed", f'the chart "{name}" has no {CHART_FILE}; check its name')


def _release_name(options: Helm) -> str:
    name = options.release_name
    if not _RELEASE_NAME.fullmatch(name):
        cure = (
            "set releaseName to up to 53 of a-z, 0-9, - and ., with a letter or digit at each end"
        )
        raise failure("render-refused", f'"{name}" cannot name a release; {cure}')
    return name


def _options(options: Helm) -> Iterator[str]:
    values = {
        "--namespace": options.namespace,
        "--kube-version": options.kube_version,
        "--api-versions": ",".join(options.api_versions),
    }
    switches = {
        "--include-crds": not options.skip_crds,
        "--skip-tests": options.skip_tests,
        "--skip-schema-validation": options.skip_schema_validation,
    }
    yield from (f"{option}={value}" for option, value in values.items() if value)
    yield from (option for option, is_on in switches.items() if is_on)


def _chart_repositories(guard: PathGuard, folder: Path, policy: Policy) -> list[str]:
    """Check where the chart's dependencies come from, and return the URLs that Helm must add.

    Helm fetches no dependency of a dependency, so only the chart's own files count.
    """
    urls = set()
    for name in _DEPENDENCY_FILES:
        if not (folder / name).is_file():
            continue
        data = Readings.of(guard.read(folder / name))
        what = f"{data.file}: the dependency"
        # With no repository, Helm looks for a dependency in `charts/NAME`.
        for dependency in data.strings("dependencies.name"):
            guard.resolve(folder, f"charts/{dependency}", what)
        for url in filter(None, data.strings("dependencies.repository")):
            if url.startswith(_LOCAL):
                chart = guard.resolve(folder, url.removeprefix(_LOCAL), what)
                if chart and chart.is_dir():
                    guard.files_under(chart)
            elif not url.startswith((*_INDEXED, _OCI)):
                cure = "give a URL that starts with https://, http://, oci:// or file://"
                message = f"a dependency's repository is not known here; {cure}"
                raise unavailable(message, file=data.file)
            elif not policy.remote:
                cure = "pass --allow-remote, or commit it under charts/"
                raise unavailable(f"a dependency is in a chart repository; {cure}", file=data.file)
            elif url.startswith(_INDEXED):
                urls.add(url)
    return sorted(urls)
