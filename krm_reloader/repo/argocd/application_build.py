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
from krm_reloader.render.directory import SKIP_MARKER
from krm_reloader.render.model import CHART_FILE, unavailable
from krm_reloader.render.programs import ProgramError
from krm_reloader.render.random_values import random_keys
from krm_reloader.repo.apps.kustomizations import list_inputs
from krm_reloader.repo.apps.model import Build, Gap, PluginRun, Randomness, RepoApp
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.argocd.applications import environment_of, sources_of
from krm_reloader.repo.argocd.cluster_generator import listed_clusters
from krm_reloader.repo.argocd.repo_urls import RepoUrls, is_pinned, no_checkout
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.chart_values.location import InChartValues
from krm_reloader.repo.locations.chart_values.source import ChartSource
from krm_reloader.repo.locations.location import KnownLocations, StampLocation, refuse_stamps
from krm_reloader.repo.locations.own_file import InOwnFile
from krm_reloader.repo.locations.stamps_file import InStampsFile
from krm_reloader.results import ReloaderError, Result, first_fault
from krm_reloader.settings.load import API_VERSION, Layer, config_layer_in, load, lock_in
from krm_reloader.settings.table import Origin
from krm_reloader.stamping.provenance import Provenance
from krm_reloader.yamltext.nodes import value_at

_OTHER_ROUTES = "name the plugin in the Application, or deploy what repo render writes"
_CHART = f"a chart's values take stamps from edition 3 on; set that edition, {_OTHER_ROUTES}"
_JSONNET = f"Jsonnet has no place for stamps; {_OTHER_ROUTES}"
_ELSEWHERE = "its files are in another repository; run repo stamp there"
_PLUGIN = "the plugin stamps it"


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
    sources = sources_of(app.declaration)
    renderer = _SourceRenderer(app, sources, workspace, urls)
    pins = list(_pins(sources, workspace.checkout, urls))
    parts, reasons = [], []
    unseen_inputs: set[Path] = set()
    for source in filter(_renders, sources):
        try:
            parts.append(renderer.render(source))
        except Unavailable as error:
            reasons.append(_reason(error))
            unseen_inputs.update(renderer.named_paths(source))
        except ReloaderError as error:
            if not (may_fail or pins):
                raise
            reasons.append(f"it fails to build here: {_reason(error)}")
            unseen_inputs.update(renderer.named_paths(source))
    locations = {resource: at for part in parts for resource, at in part.locations.items()}
    replaced = replaced_duplicates(list(locations), app.namespace)
    configs = {r: _applied_config(r) for r in locations if r.api_version == API_VERSION}
    reason = "; ".join(dict.fromkeys([*reasons, *pins]))
    gap = Gap(reason, frozenset(filter(None, map(workspace.path_of, unseen_inputs))))
    return Build(
        resources=[r for r in locations if r not in replaced and r not in configs],
        inputs=frozenset(filter(None, map(workspace.path_of, renderer.read))),
        locator=KnownLocations(locations, [p.kustomization for p in parts if p.kustomization]),
        gap=gap if reason else None,
        randomness=Randomness(
            {r: keys for part in parts for r, keys in part.random_keys.items()},
            frozenset(resource for part in parts for resource in part.unstable),
        ),
        plugin_runs=[part.plugin_run for part in parts if part.plugin_run],
        charts=[part.chart for part in parts if part.chart],
        provenance={r: known for part in parts for r, known in part.provenance.items()},
        results=[*replaced.values(), *configs.values()],
    )


def list_application_inputs(app: RepoApp, workspace: Workspace, urls: RepoUrls) -> frozenset[str]:
    """Return the paths in the checkout that a build would read."""
    sources = sources_of(app.declaration)
    renderer = _SourceRenderer(app, sources, workspace, urls)
    paths = (path for source in filter(_renders, sources) for path in renderer.named_paths(source))
    return frozenset(filter(None, map(workspace.path_of, paths)))


def _renders(source: Data) -> bool:
    """A source with only a `ref` lends its files to the others."""
    is_only_ref = source["ref"] and not source["path"] and not source["chart"]
    return not is_only_ref or source["repoURL"].startswith("oci://")


def _pins(sources: list[Data], checkout: Checkout, urls: RepoUrls) -> Iterator[str]:
    """Say which sources deploy a tag or a commit of this repository, and not the checkout."""
    for source in sources:
        revision = source["targetRevision"]
        is_here = not source["chart"] and urls.find(source["repoURL"]) == (
            checkout,
            checkout.folder,
        )
        if is_here and is_pinned(revision, checkout):
            yield f"it deploys the revision {revision}, and was built from the checkout"


def _reason(error: ReloaderError) -> str:
    """Put an error on one line. A program's own words say more than its exit code."""
    _, *lines = error.results
    if not isinstance(error, ProgramError) or not lines:
        return first_fault(error)
    words = " ".join(line.message.partition(": ")[2] for line in lines)
    return " ".join(words.partition("Use --debug")[0].split())


def _applied_config(resource: Resource) -> Result:
    message = (
        f"would be applied by Argo CD, and fail; put the comment `# {SKIP_MARKER}` in its file"
    )
    return resource.warning("config-applied", message)


class _SourceRenderer:
    """Renders the sources of one app. `read` gains each path that they depend on."""

    def __init__(
        self, app: RepoApp, sources: list[Data], workspace: Workspace, urls: RepoUrls
    ) -> None:
        self.read: set[Path] = set()
        self._app = app
        self._workspace = workspace
        self._urls = urls
        clusters = listed_clusters(workspace.settings) or ()
        self._environment = environment_of(app.declaration, clusters)
        lenders = {source["ref"]: urls.find(source["repoURL"]) for source in sources}
        self._refs = {ref: found[1] for ref, found in lenders.items() if ref and found}

    def render(self, source: Data) -> _RenderedSource:
        """Render one source. Raises `Unavailable` if it cannot be had."""
        workspace = self._workspace
        checkout, root = self._repository_of(source)
        # argocd-cm and the sidecar's flags are not in sight, so allow what they could.
        policy = workspace.policy(root, helm_charts=True)
        environment = self._environment._replace(revision=checkout.revision)
        if not source["chart"]:
            # This tells the search for roots that a chart has an app, even if it cannot be built.
            self.read.add(Path(os.path.normpath(root / source["path"] / CHART_FILE)))
        app, plugin = read_source(source, policy, environment, self._refs)
        texts, inputs, again = workspace.render(app, policy)
        self.read |= inputs
        if not isinstance(app.options, Directory):
            texts = [text._replace(file=f"<{self._app.name}>") for text in texts]
        file_of = {r: root / text.file for text in texts for r in workspace.read(text)}
        resources = list(file_of)
        random = random_keys(resources, again)
        if plugin:
            locations = {r: refuse_stamps(r, _PLUGIN) for r in resources if is_deployed(r)}
            run = self._plugin_run(resources, plugin)
            return _RenderedSource(locations, random, plugin_run=run)
        if isinstance(app.options, Helm) and workspace.settings.edition >= InChartValues.edition:
            is_random = [text.text for text in again] != [text.text for text in texts]
            twins = [twin for text in again if is_random for twin in workspace.read(text)]
            chart = ChartSource(source, app, policy, workspace, resources, twins)
            return _RenderedSource(
                {resource: InChartValues("", resource, chart) for resource in resources},
                random,
                unstable=self._unstable(resources, again) if is_random else [],
                chart=chart,
                provenance=chart.describe_objects(self._app.name, texts[0].text),
            )
        kustomization = self._kustomization(app)
        locations = {r: self._locate(r, app, file, kustomization) for r, file in file_of.items()}
        # Only an app that takes a stamps file is built again, to compare.
        unstable = self._unstable(resources, again) if kustomization else []
        return _RenderedSource(locations, random, kustomization, unstable)

    def named_paths(self, source: Data) -> Iterator[Path]:
        """Yield the folder and the value files of a source, and what its kustomization names."""
        found = None if source["chart"] else self._urls.find(source["repoURL"])
        folder = found and Path(os.path.normpath(found[1] / source["path"].lstrip("/")))
        if found and folder and folder.is_relative_to(found[1]):
            yield folder
            top = found[0].folder
            named = list_inputs(found[0], folder.relative_to(top).as_posix())
            yield from (top / path for path in named if top / path != found[1])
        value_files = value_at(source, ("helm", "valueFiles"))
        for name in map(str, value_files if isinstance(value_files, list) else ()):
            ref, _, rest = name.partition("/")
            start = found[1] if found and not ref else folder
            if ref.startswith("$") or not ref:
                start, name = self._refs.get(ref[1:], start), rest
            if start:
                # A pattern or a variable may stand for any file in its folder.
                yield Path(os.path.normpath(start / re.sub(r"[^/]*[*?[$].*", "", name)))

    def _repository_of(self, source: Data) -> tuple[Checkout, Path]:
        if source["chart"]:
            return self._workspace.checkout, self._workspace.checkout.folder
        found = self._urls.find(source["repoURL"])
        if found is None:
            raise unavailable(no_checkout(source["repoURL"]))
        return found

    def _unstable(self, resources: list[Resource], again: Sequence[Text]) -> list[Resource]:
        twins = {twin.ref: twin.data for text in again for twin in self._workspace.read(text)}
        return [r for r in resources if again and twins.get(r.ref) != r.data]

    def _kustomization(self, app: App) -> str:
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

    def _plugin_run(self, resources: list[Resource], plugin: PluginParameters) -> PluginRun:
        """Load the app's own settings. The repository's config does not reach the sidecar."""
        namespace = self._app.namespace
        layers = [Layer({"namespace": namespace}, Origin(what="the app's destination"))]
        if plugin.config:
            layers.append(config_layer_in([self._text(plugin.config)], plugin.config.name))
        settings = load([*layers, plugin.settings], self._workspace.hmac_key)
        settings.locks = [lock_in(self._text(path)) for path in plugin.locks]
        # Edition 1 hashes every duplicate into the stamp.
        replaced = replaced_duplicates(resources, namespace) if settings.edition > 1 else {}
        return PluginRun([r for r in resources if r not in replaced], settings)

    def _text(self, path: Path) -> Text:
        self.read.add(path)
        return files.decode(path.read_bytes(), self._workspace.path_of(path) or path.name)
