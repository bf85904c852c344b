"""What to render, and what a render may touch. All of it is plain data."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from krm_reloader.processes import DEFAULT_TIMEOUT
from krm_reloader.results import ReloaderError, Result

CHART_FILE = "Chart.yaml"
JSONNET_SUFFIX = ".jsonnet"

# The content of each file of a chart, by its path from the chart's top folder.
ChartFiles = Mapping[str, bytes]


class RemoteChart(NamedTuple):
    """A chart in an HTTP repository, or in an OCI registry if the URL has `oci://` or no scheme.

    `version` is a version or a range. The other fields are for a registry:
    `digest` wins over `version`, and `semver_filter` is a pattern for the tag.
    """

    repository: str
    name: str
    version: str = ""
    digest: str = ""
    semver_filter: str = ""
    plain_http: bool = False


class Chart(NamedTuple):
    """A chart that was found, with its dependencies.

    `digest` is that of its OCI manifest, where that is known. `fingerprint` is a digest of `files`.
    """

    files: ChartFiles
    name: str
    version: str
    digest: str
    fingerprint: str
    warnings: tuple[Result, ...] = ()


class ChartSource(Protocol):
    """Gives a render every chart that it needs from outside the repository."""

    def get(self, remote: RemoteChart, policy: "Policy", /) -> Chart:
        """Return the chart, or raise `Unavailable`."""


class Policy(NamedTuple):
    """What a render may touch. No path may leave `root`, whatever the rest says.

    `charts` gives the charts that are not under `root`, and `remote` lets it fetch from any host.
    `remote_prefixes` are the addresses that a base, a file in a kustomization or a value file may
    start with; the empty prefix allows all. `load_anywhere` turns kustomize's load restrictions
    off. Files are named from `shown_from`, or else from `root`.
    Each program may run for `timeout` seconds.
    `fill` is for a `root` whose files are put on disk only when they are needed. A render calls it
    with each path before it looks at that file, or lists that folder.
    """

    root: Path
    remote: bool = False
    remote_prefixes: Sequence[str] = ()
    helm_charts: bool = False
    load_anywhere: bool = False
    shown_from: Path | None = None
    timeout: float = DEFAULT_TIMEOUT
    charts: ChartSource | None = None
    fill: Callable[[str], None] | None = None


class Kustomize(NamedTuple):
    """A kustomization, and the changes to make in a copy of it first.

    `replace` sets fields, and removes a field that it gives as None. `append` adds to lists. An
    entry of `images` takes the place of the one with its name. Each of `edits` is the arguments of
    a `kustomize edit` that names no path. A folder needs no kustomization if `replace` has
    `resources`. `kube_version` and `api_versions` are for `helmCharts`.
    """

    replace: Mapping[str, Any] = {}
    append: Mapping[str, Sequence[Any]] = {}
    images: Sequence[Mapping[str, Any]] = ()
    edits: Sequence[Sequence[str]] = ()
    ignore_missing_components: bool = False
    kube_version: str = ""
    api_versions: Sequence[str] = ()


class HelmFile(NamedTuple):
    """A path from the chart's folder, or from the root if it starts with a slash.

    With `checkout`, it is a path from the root of that other repository.
    """

    name: str
    checkout: Path | None = None


class Helm(NamedTuple):
    """The options of `helm template`.

    `value_files` may be globs or URLs, and a repeated one keeps its first place. `value_paths`
    are passed as they are. `values` is YAML, and wins over both. `extra_values` wins over `values`.

    The chart is `chart`, or else the app's folder, which may also be a `.tgz`. The fields after
    `chart` are for Flux. `default_value_files` are merged, and replace the chart's `values.yaml`.
    `version_suffix` replaces the build metadata of the chart's version. `as_flux` keeps the
    dependencies that the chart has, and applies no `.helmignore` to a chart that is already packed.
    """

    release_name: str = "release-name"
    namespace: str = ""
    value_files: Sequence[HelmFile] = ()
    value_paths: Sequence[Path] = ()
    ignore_missing_value_files: bool = False
    values: str = ""
    set_values: Mapping[str, str] = {}
    set_strings: Mapping[str, str] = {}
    set_files: Mapping[str, HelmFile] = {}
    skip_crds: bool = False
    skip_tests: bool = False
    skip_schema_validation: bool = False
    kube_version: str = ""
    api_versions: Sequence[str] = ()
    extra_values: str = ""
    chart: RemoteChart | None = None
    default_value_files: Sequence[HelmFile] = ()
    version_suffix: str = ""
    is_upgrade: bool = False
    no_hooks: bool = False
    as_flux: bool = False
    # What templates get for `.Release.Revision`, which is always 1 under `helm template`.
    revision: int = 1


class JsonnetVariable(NamedTuple):
    """An external variable or top-level argument. With `code`, its value is Jsonnet."""

    name: str
    value: str
    code: bool = False


class Directory(NamedTuple):
    """A folder of manifests and Jsonnet files.

    `include` and `exclude` are globs on the path from the folder. `skip` holds real paths that
    are never read. `libraries` are paths from the root.
    """

    recurse: bool = False
    include: str = ""
    exclude: str = ""
    any_extension: bool = False
    skip: Sequence[Path] = ()
    variables: Sequence[JsonnetVariable] = ()
    arguments: Sequence[JsonnetVariable] = ()
    libraries: Sequence[str] = ()


class App(NamedTuple):
    """A folder and how to build it. The class of `options` is the app's type."""

    folder: Path
    options: Kustomize | Helm | Directory


class Unavailable(ReloaderError):
    """The app may be sound, but it needs something that this run does not have or may not fetch."""


def unavailable(message: str, *, file: str = "") -> Unavailable:
    """Make the error for an app that cannot be had."""
    return Unavailable(Result("error", message, file=file).with_code("app-unavailable"))
