"""Render an Application's sources, and say where the stamps of each object can go."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from krm_reloader.argocd.source import PluginParameters, read_source
from krm_reloader.argocd.source.deployable import is_deployed, replaced_duplicates
from krm_reloader.manifests import files
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.files import KUSTOMIZATIONS, Text
from krm_reloader.manifests.resource import Resource
from krm_reloader.render import App, Directory, Helm, Kustomize, Unavailable
from krm_reloader.render.charts import ChartUnavailable
from krm_reloader.render.directory import SKIP_MARKER
from krm_reloader.render.model import CHART_FILE, unavailable
from krm_reloader.render.programs import ProgramError
from krm_reloader.render.random_values import random_keys
from krm_reloader.repo.apps.kustomizations import list_inputs
from krm_reloader.repo.apps.model import (
    Build,
    Feed,
    Gap,
    PluginRun,
    Randomness,
    RepoApp,
    VariableUse,
)
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.argocd.applications import (
    list_app_sources,
    list_value_files,
    read_environment,
)
from krm_reloader.repo.argocd.cluster_generator import list_clusters
from krm_reloader.repo.argocd.repo_urls import RepoUrls, ask_for_checkout, is_pinned
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.checkout.urls import RepositoryTop
from krm_reloader.repo.locations.chart_values.location import InChartValues
from krm_reloader.repo.locations.chart_values.source import ChartSource
from krm_reloader.repo.locations.location import KnownLocations, StampLocation, refuse_stamps
from krm_reloader.repo.locations.own_file import InOwnFile
from krm_reloader.repo.locations.stamps_file import InStampsFile
from krm_reloader.results import ReloaderError, Result, first_fault
from krm_reloader.settings.load import API_VERSION, Layer, config_layer_in, load, lock_in
from krm_reloader.settings.table import Origin
from krm_reloader.stamping.provenance import Provenance

_OTHER_ROUTES = (
    "use the krm-reloader Argo CD plugin in the Application, or deploy the output of repo render"
)
_CHART = (
    "writing stamps to a chart's values requires edition 3; set edition: 3. Alternatively, "
    f"{_OTHER_ROUTES}"
)
_JSONNET = f"stamps cannot be written to Jsonnet files; {_OTHER_ROUTES}"
_ELSEWHERE = "its files are in another repository; run repo stamp there"
_PLUGIN = "the Argo CD plugin adds its stamps"


class _RenderedSource(NamedTuple):
    """`locations` has each object that Argo CD is handed, in order."""

    locations: Mapping[Resource, StampLocation]
    random_keys: Mapping[Resource, frozenset[str]]
    kustomization: str = ""
    unstable: Sequence[Resource] = ()
    plugin_run: PluginRun | None = None
    chart: ChartSource | None = None
    provenance: Mapping[Resource, Provenance] = {}


def build_application(
    app: RepoApp, workspace: Workspace, urls: RepoUrls, *, may_fail: bool = False
) -> Build:
    """Render each source that can be had. With `may_fail`, one that fails is only unseen."""
    app_sources = list_app_sources(app.declaration)
    renderer = _SourceRenderer(app, app_sources, workspace, urls)
    pins = list(_describe_pins(app_sources, workspace.checkout, urls))
    parts, reasons = [], []
    unseen_inputs: set[Path] = set()
    lacks_chart = False
    for app_source in _list_rendered(app_sources):
        try:
            parts.append(renderer.render(app_source))
        except Unavailable as error:
            lacks_chart |= isinstance(error, ChartUnavailable)
            reasons.append(_summarize(error))
            unseen_inputs.update(renderer.list_named_paths(app_source))
        except ReloaderError as error:
            if not (may_fail or pins):
                raise
            reasons.append(f"krm-reloader cannot build it: {_summarize(error)}")
            unseen_inputs.update(renderer.list_named_paths(app_source))
    locations = {resource: at for part in parts for resource, at in part.locations.items()}
    replaced = replaced_duplicates(list(locations), app.namespace)
    configs = {r: _warn_applied_config(r) for r in locations if r.api_version == API_VERSION}
    reason = "; ".join(dict.fromkeys([*reasons, *pins]))
    unseen_paths = frozenset(filter(None, map(workspace.path_of, unseen_inputs)))
    gap = Gap(reason, unseen_paths, lacks_chart=lacks_chart)
    return Build(
        resources=[r for r in locations if r not in replaced and r not in configs],
        inputs=frozenset(filter(None, map(workspace.path_of, renderer.read))),
        locator=KnownLocations(locations, [p.kustomization for p in parts if p.kustomization]),
        gap=gap if reason else None,
        variables=VariableUse(unfilled=()),
        randomness=Randomness(
            {r: keys for part in parts for r, keys in part.random_keys.items()},
            frozenset(resource for part in parts for resource in part.unstable),
        ),
        plugin_runs=[part.plugin_run for part in parts if part.plugin_run],
        charts=[part.chart for part in parts if part.chart],
        provenance={r: known for part in parts for r, known in part.provenance.items()},
        feed=_read_feed(app_sources),
        wrong_charts=renderer.wrong_charts,
        results=[*replaced.values(), *configs.values()],
    )


def list_application_inputs(app: RepoApp, workspace: Workspace, urls: RepoUrls) -> frozenset[str]:
    """Return the paths in the checkout that a build would read."""
    app_sources = list_app_sources(app.declaration)
    renderer = _SourceRenderer(app, app_sources, workspace, urls)
    paths = (
        path
        for app_source in _list_rendered(app_sources)
        for path in renderer.list_named_paths(app_source)
    )
    return frozenset(filter(None, map(workspace.path_of, paths)))


def _list_rendered(app_sources: list[Data]) -> list[Data]:
    """Among several sources, one with no path and no chart only lends its files to the others."""
    return [
        one
        for one in app_sources
        if one["path"]
        or one["chart"]
        or one["repoURL"].startswith("oci://")
        or (len(app_sources) == 1 and not one["ref"])
    ]


def _read_feed(app_sources: list[Data]) -> Feed:
    """Return the repository and the branch of the first source that is in Git."""
    for one in (one for one in app_sources if not one["chart"]):
        return Feed(one["repoURL"], one["targetRevision"].removeprefix("refs/heads/") or "HEAD")
    return Feed()


def _describe_pins(app_sources: list[Data], checkout: Checkout, urls: RepoUrls) -> Iterator[str]:
    """Say which sources deploy a tag or a commit of this repository, and not the checkout."""
    for app_source in app_sources:
        revision = app_source["targetRevision"]
        is_here = urls.find(app_source["repoURL"]) == RepositoryTop(checkout)
        if is_here and not app_source["chart"] and is_pinned(revision, checkout):
            yield (
                f"it deploys the revision {revision}, but krm-reloader built it from your working "
                "tree, which may differ"
            )


def _summarize(error: ReloaderError) -> str:
    """Put an error on one line. A program's own words say more than its exit code."""
    _, *lines = error.results
    if not isinstance(error, ProgramError) or not lines:
        return first_fault(error)
    words = " ".join(line.message.partition(": ")[2] for line in lines)
    return " ".join(words.partition("Use --debug")[0].split())


def _warn_applied_config(resource: Resource) -> Result:
    message = (
        "is a krm-reloader object that the cluster would reject, so the Argo CD sync would fail; "
        f"add the comment `# {SKIP_MARKER}` to its file"
    )
    return resource.warning("config-applied", message)


class _SourceRenderer:
    """Renders the sources of one app. `read` gains each path that they depend on."""

    def __init__(
        self, app: RepoApp, app_sources: list[Data], workspace: Workspace, urls: RepoUrls
    ) -> None:
        self.read: set[Path] = set()
        self.wrong_charts: frozenset[Result] = frozenset()
        self._app = app
        self._workspace = workspace
        self._urls = urls
        clusters = list_clusters(workspace.settings) or ()
        self._environment = read_environment(app.declaration, clusters)
        lenders = {
            app_source["ref"]: urls.find(app_source["repoURL"]) for app_source in app_sources
        }
        self._refs = {ref: found.path for ref, found in lenders.items() if ref and found}

    def render(self, app_source: Data) -> _RenderedSource:
        """Render one source. Raises `Unavailable` if it cannot be had."""
        workspace = self._workspace
        top = self._find_repository(app_source)
        checkout, root = top.checkout, top.path
        # argocd-cm and the sidecar's flags are not in sight, so allow what they could.
        policy = workspace.policy(root, helm_charts=True)
        environment = self._environment._replace(revision=checkout.revision)
        if not app_source["chart"]:
            # This tells the search for roots that a chart has an app, even if it cannot be built.
            self.read.add(Path(os.path.normpath(root / app_source["path"] / CHART_FILE)))
        plugins = workspace.settings.repo.get("plugins", {})
        app, plugin = read_source(app_source, policy, environment, self._refs, plugins)
        texts, inputs, again, _ = rendered = workspace.render(app, policy)
        self.read.update(map(Path, inputs))
        self.wrong_charts |= rendered.find_wrong_charts(policy)
        if not isinstance(app.options, Directory):
            texts = [text._replace(file=f"<{self._app.name}>") for text in texts]
        file_of = {r: root / text.file for text in texts for r in workspace.read(text)}
        resources = list(file_of)
        random = random_keys(resources, again)
        if plugin:
            locations = {r: refuse_stamps(r, _PLUGIN) for r in resources if is_deployed(r)}
            run = self._make_plugin_run(resources, plugin)
            return _RenderedSource(locations, random, plugin_run=run)
        if isinstance(app.options, Helm) and workspace.settings.edition >= InChartValues.edition:
            is_random = [text.text for text in again] != [text.text for text in texts]
            twins = [twin for text in again if is_random for twin in workspace.read(text)]
            chart = ChartSource(app_source, app, policy, workspace, resources, twins)
            return _RenderedSource(
                {resource: InChartValues("", resource, chart) for resource in resources},
                random,
                unstable=self._list_unstable(resources, again) if is_random else [],
                chart=chart,
                provenance=chart.describe_objects(self._app.name, texts[0].text),
            )
        kustomization = self._find_kustomization(app)
        locations = {r: self._locate(r, app, file, kustomization) for r, file in file_of.items()}
        # Only an app that takes a stamps file is built again, to compare.
        unstable = self._list_unstable(resources, again) if kustomization else []
        return _RenderedSource(locations, random, kustomization, unstable)

    def list_named_paths(self, app_source: Data) -> Iterator[Path]:
        """Yield the folder and the value files of a source, and what its kustomization names."""
        top = None if app_source["chart"] else self._urls.find(app_source["repoURL"])
        folder = top and Path(os.path.normpath(top.path / app_source["path"].lstrip("/")))
        if top and folder and folder.is_relative_to(top.path):
            yield folder
            named = list_inputs(top.checkout, folder.relative_to(top.checkout.folder).as_posix())
            yield from (top.checkout.folder / path for path in named if path != top.folder)
        for ref, name in list_value_files(app_source):
            start = top.path if top and name.startswith("/") else folder
            if start := self._refs.get(ref, start):
                # A pattern or a variable may stand for any file in its folder.
                yield Path(os.path.normpath(start / re.sub(r"^/|[^/]*[*?[$].*", "", name)))

    def _find_repository(self, app_source: Data) -> RepositoryTop:
        if app_source["chart"]:
            return RepositoryTop(self._workspace.checkout)
        if top := self._urls.find(app_source["repoURL"]):
            return top
        raise unavailable(ask_for_checkout(app_source["repoURL"]))

    def _list_unstable(self, resources: list[Resource], again: Sequence[Text]) -> list[Resource]:
        twins = {twin.ref: twin.data for text in again for twin in self._workspace.read(text)}
        return [r for r in resources if again and twins.get(r.ref) != r.data]

    def _find_kustomization(self, app: App) -> str:
        if not isinstance(app.options, Kustomize):
            return ""
        paths = (app.folder / name for name in KUSTOMIZATIONS)
        return next((self._workspace.path_of(path) or "" for path in paths if path.is_file()), "")

    def _locate(
        self, resource: Resource, app: App, file: Path, kustomization: str
    ) -> StampLocation:
        if isinstance(app.options, Helm):
            return refuse_stamps(resource, _CHART)
        if self._workspace.path_of(app.folder) is None:
            return refuse_stamps(resource, _ELSEWHERE)
        if kustomization:
            # Argo CD's overrides are edits to this kustomization, and its transformers run last.
            return InStampsFile(kustomization, resource)
        path, _ = self._workspace.checkout.follow(self._workspace.path_of(file) or "..")
        return InOwnFile(path, resource) if path else refuse_stamps(resource, _JSONNET)

    def _make_plugin_run(self, resources: list[Resource], plugin: PluginParameters) -> PluginRun:
        """Load the app's own settings. The repository's config does not reach the sidecar."""
        namespace = self._app.namespace
        layers = [Layer({"namespace": namespace}, Origin(what="the app's destination"))]
        if plugin.config:
            layers.append(config_layer_in([self._read(plugin.config)], plugin.config.name))
        settings = load([*layers, plugin.settings], self._workspace.hmac_key)
        settings.locks = [lock_in(self._read(path)) for path in plugin.locks]
        # Edition 1 hashes every duplicate into the stamp.
        replaced = replaced_duplicates(resources, namespace) if settings.edition > 1 else {}
        return PluginRun([r for r in resources if r not in replaced], settings)

    def _read(self, path: Path) -> Text:
        self.read.add(path)
        return files.decode(path.read_bytes(), self._workspace.path_of(path) or path.name)
