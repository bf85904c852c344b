"""Check every path and address that a kustomize build would follow, before it starts.

kustomize sets no bound on bases or URLs, and with load restrictions off none on files either.
"""

import os
from itertools import product
from pathlib import Path

from krm_reloader.manifests.files import KUSTOMIZATIONS, Text
from krm_reloader.render.chart_schemas import check_schemas
from krm_reloader.render.go_yaml import Readings
from krm_reloader.render.model import Policy, RemoteChart, Unavailable, unavailable
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.render.remotes import is_allowed, is_remote_base, is_remote_file
from krm_reloader.results import ReloaderError, failure

PLUGIN_CURE = (
    "krm-reloader does not run kustomize plugins, so commit the plugin's output, or move the "
    "plugin into a separate app"
)

_BASES = ("resources", "bases", "components")
_PLUGINS = ("generators", "transformers", "validators")
_FILES = (
    "configurations",
    "crds",
    "openapi.path",
    "patches.path",
    "patchesJson6902.path",
    "patchesStrategicMerge",
    "replacements.path",
)
_GENERATORS = ("configMapGenerator", "secretGenerator")
# The fields in which the config of a built-in generator or transformer names a file.
_PLUGIN_FILES = ("path", "paths", "replacements.path", "targetFilePath")
# A kustomization with only these fields passes plugin configs on with their paths unchanged.
_PASSIVE_FIELDS = frozenset(
    {"apiversion", "kind", "metadata", "resources", "bases"}
    | {"namespace", "nameprefix", "namesuffix", "commonlabels", "commonannotations"}
)


def kustomizations_in(guard: PathGuard, folder: Path) -> list[Text]:
    """Read the folder's kustomization. If it has several, kustomize will refuse them."""
    texts = []
    for name in KUSTOMIZATIONS:
        path = folder / name
        guard.asked.add(path)
        real = guard.follow(path) if os.path.lexists(path) else None
        if real and real.is_file():
            texts.append(guard.read(path))
    return texts


class KustomizeGuard:
    """Walks one build's kustomizations, and notes whether it needs Helm or the network."""

    def __init__(self, guard: PathGuard, policy: Policy) -> None:
        self.has_charts = self.has_remote_bases = False
        # The charts that kustomize would pull, by the real path at which it looks for them first.
        self.missing_charts: dict[Path, RemoteChart] = {}
        # Where another reading of a repeated key leads. An empty folder there stops a pull.
        self.blocked_charts: set[Path] = set()
        self._guard = guard
        self._policy = policy
        # Each entry is a folder, and the folder whose plugins it configures, if it does.
        self._pending: list[tuple[Path, Path | None]] = []
        self._unavailable: list[Unavailable] = []

    def check(self, top: Path, edited: Text | None) -> None:
        """Check the build of `top`. `edited` stands in for its kustomization.

        The walk goes on past a plugin or a remote base, so that all of the app's paths are known.
        """
        try:
            self._walk(top, edited)
        except ReloaderError:
            if not self._unavailable:
                raise
        if self._unavailable:
            raise self._unavailable[0]

    def _walk(self, top: Path, edited: Text | None) -> None:
        seen = set()
        self._pending.append((top, None))
        while self._pending:
            folder, plugins_of = entry = self._pending.pop()
            if entry in seen:
                continue
            seen.add(entry)
            if edited and entry == (top, None):
                texts = [edited]
            else:
                texts = kustomizations_in(self._guard, folder)
            for text in texts:
                self._kustomization(Readings.of(text), folder, plugins_of)

    def _kustomization(self, data: Readings, folder: Path, plugins_of: Path | None) -> None:
        fields = data.fields()
        if plugins_of and not fields <= _PASSIVE_FIELDS:
            self._refuse_built_configs(data.file)
        if "helmchartinflationgenerator" in fields:
            message = "uses the deprecated field helmChartInflationGenerator; use helmCharts"
            raise failure("render-refused", message, file=data.file)

        def present(routes: tuple[str, ...]) -> list[str]:
            return [route for route in routes if route.partition(".")[0].lower() in fields]

        for entry in data.strings(*present(_BASES)):
            self._base(entry, data.file, folder, plugins_of)
        for entry in data.strings(*present(_PLUGINS)):
            self._base(entry, data.file, folder, folder)
            self._inline_plugin(entry, data.file, folder)
        for entry in data.strings(*present(_FILES)):
            self._file(entry, data.file, folder)
        for generator in present(_GENERATORS):
            self._generator(data.at(generator), folder)
        if "helmcharts" in fields:
            for chart in data.at("helmCharts").items():
                self._chart(chart, data.at("helmGlobals"), folder)

    def _refuse_built_configs(self, file: str) -> None:
        """A patch could put any path or URL into a plugin's config, where we would not see it."""
        policy = self._policy
        if policy.load_anywhere or policy.helm_charts or not policy.remote:
            cure = (
                "edit the config files directly instead of patching them, and list the files under "
                "resources"
            )
            message = (
                "modifies generator or transformer configs, so krm-reloader cannot check which "
                f"files they read; {cure}"
            )
            raise unavailable(message, file=file)

    def _base(self, entry: str, file: str, folder: Path, plugins_of: Path | None) -> None:
        if is_remote_base(entry):
            self._remote(entry, file)
            self.has_remote_bases = True
            if plugins_of:
                self._refuse_built_configs(file)
        path = self._path(entry, file, folder)
        if path and path.is_dir():
            self._pending.append((path, plugins_of))
        elif path and plugins_of:
            self._plugins(Readings.of(self._guard.read(path)), plugins_of)

    def _inline_plugin(self, entry: str, file: str, folder: Path) -> None:
        if ":" not in entry or is_remote_base(entry):
            return
        try:
            configs = Readings.of(Text(file, entry))
        except ReloaderError:
            message = "has an inline generator or transformer that is not valid YAML; fix the YAML"
            raise failure("render-failed", message, file=file) from None
        self._plugins(configs, folder)

    def _plugins(self, configs: Readings, folder: Path) -> None:
        for config in configs.items():
            if set(config.strings("apiVersion")) - {"builtin"} and "items" not in config.fields():
                kind = "".join(config.strings("kind")[:1])
                message = f'needs the kustomize plugin "{kind}"; {PLUGIN_CURE}'
                self._unavailable.append(unavailable(message, file=config.file))
                continue
            for entry in config.strings(*_PLUGIN_FILES):
                self._file(entry, config.file, folder)
            self._generator(config, folder)
            if "HelmChartInflationGenerator" in config.strings("kind"):
                self._chart(config, config, folder)
            # kustomize unpacks a list of configs.
            self._plugins(config.at("items"), folder)

    def _generator(self, generator: Readings, folder: Path) -> None:
        for entry in generator.strings("envs", "env"):
            self._file(entry, generator.file, folder)
        for entry in generator.strings("files"):
            # An entry is PATH or KEY=PATH.
            self._file(entry.split("=", 1)[-1], generator.file, folder)

    def _file(self, entry: str, file: str, folder: Path) -> None:
        if is_remote_file(entry):
            self._remote(entry, file)
        else:
            self._path(entry, file, folder)

    def _path(self, entry: str, file: str, folder: Path) -> Path | None:
        # Several lines are an inline patch or config, unless a file has that very name.
        if "\n" in entry and not os.path.lexists(os.path.normpath(folder / entry)):
            return None
        return self._guard.resolve(folder, entry, f"{file}: the path")

    def _remote(self, address: str, file: str) -> None:
        if not is_allowed(address, self._policy.remote_prefixes):
            # The address is not shown: it may hold a token.
            cure = "commit a local copy, which you can create with `kustomize localize`"
            message = f"refers to a remote base or file, and downloading it is not allowed; {cure}"
            self._unavailable.append(unavailable(message, file=file))

    def _chart(self, chart: Readings, shared: Readings, folder: Path) -> None:
        file = chart.file
        if not self._policy.helm_charts:
            cure = "add --enable-helm to the kustomize build options, or commit the chart's output"
            raise unavailable(
                f"uses helmCharts, but Helm is not enabled for kustomize; {cure}", file=file
            )
        if any(shared.strings("configHome")):
            message = (
                "sets configHome, which is not allowed because Helm would run plugins from that "
                "folder; remove configHome"
            )
            raise failure("render-refused", message, file=file)
        words = chart.strings("name", "releaseName", "nameTemplate", "namespace", "version", "repo")
        if any(word.startswith("-") for word in words):
            message = (
                "has a helmCharts field whose value starts with a dash, which Helm would read as "
                "an option; change the value"
            )
            raise failure("render-refused", message, file=file)
        self.has_charts = True
        for entry in chart.strings("valuesFile", "additionalValuesFiles"):
            self._value_file(entry, file, folder)
        repositories = list(filter(None, chart.strings("repo")))
        homes = [home or "charts" for home in _every_reading(shared, "chartHome")]
        versions = _every_reading(chart, "version") if repositories else [""]
        url, name, version = (_usual_reading(chart, key) for key in ("repo", "name", "version"))
        meant = RemoteChart(url, name, version)
        for home, name, version in product(homes, chart.strings("name"), versions):
            # kustomize keeps a chart that it pulls by version in a folder of that version.
            place = f"{home}/{name}-{version}/{name}" if version else f"{home}/{name}"
            self._guard.resolve(folder, home, f"{file}: the chartHome")
            path = self._guard.resolve(folder, place, f"{file}: the chart")
            if path and path.is_dir():
                check_schemas(self._guard, self._guard.files_under(path))
            elif repositories:
                _check_pull(home, f"{name}-{version}", repositories, file)
                real = Path(os.path.realpath(os.path.normpath(folder / place)))
                if (name, version) == (meant.name, meant.version):
                    self.missing_charts[real] = meant
                else:
                    self.blocked_charts.add(real)

    def _value_file(self, entry: str, file: str, folder: Path) -> None:
        # Helm reads the name as a row of CSV, each cell of which may be a path.
        if "," in entry or '"' in entry:
            message = "refers to a values file with a comma or a quote in its path; rename the file"
            raise failure("render-refused", message, file=file)
        self._file(entry, file, folder)


def _every_reading(data: Readings, field: str) -> list[str]:
    """Return each value that Go could read for a field. An absent or null field is empty."""
    found = data.strings(field)
    return found if found and None not in data.at(field).nodes else [*found, ""]


def _usual_reading(data: Readings, field: str) -> str:
    """Return the value that wins by YAML's rules, or else the last value in any other case."""
    node = data.nodes[0]
    if isinstance(node, dict) and field in node:
        return node[field] if isinstance(node[field], str) else ""
    return "".join(data.strings(field)[-1:])


def _check_pull(home: str, name: str, repositories: list[str], file: str) -> None:
    is_url = all(url.startswith(("https://", "http://", "oci://")) for url in repositories)
    if os.path.isabs(home) or ".." in name or "\0" in home + name or not is_url:
        cure = (
            'use a chart name without "..", a relative chartHome, and a repo URL that starts '
            "with https:// or oci://"
        )
        raise failure("render-refused", f"a chart cannot be pulled; {cure}", file=file)
