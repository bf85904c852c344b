"""One source of an Application that Helm renders, with the values that the source reads."""

import posixpath
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import NamedTuple

from krm_reloader.manifests import files
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.render import App, Helm, Policy, helm
from krm_reloader.render.model import CHART_FILE
from krm_reloader.render.values_paths import Release, parse_values, read_chart
from krm_reloader.render.values_paths.search import CONTROL_VALUES
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.stamping.provenance import Provenance
from krm_reloader.yamltext.nodes import overlaid

_LOCAL = "file://"
# Helm names the template of each object. The group is the subchart, if there is a subchart.
_SOURCE_COMMENT = regex(r"(?m)^# Source: [^/\n]+/(?:charts/([^/\n]+)/)?")


class ValueFile(NamedTuple):
    """Parsed values. `path` is their file in the checkout, and is empty for any other file."""

    path: str
    values: Data


@dataclass(frozen=True, eq=False)
class ChartSource:
    """`declared` is the source as the Application has it, and `app` is what that source renders.

    `objects` and `again` are two renders of the app.
    """

    declared: Data
    app: App
    policy: Policy
    workspace: Workspace
    objects: Sequence[Resource]
    again: Sequence[Resource]
    _renders: dict[str, list[Resource]] = field(default_factory=dict)

    @property
    def options(self) -> Helm:
        """The options of the render."""
        assert isinstance(self.app.options, Helm)
        return self.app.options

    @cached_property
    def folder(self) -> str:
        """The chart's folder in the checkout. It is empty if the chart comes from elsewhere."""
        return "" if self.options.chart else self.workspace.path_of(self.app.folder) or ""

    @cached_property
    def defaults_path(self) -> str:
        """The chart's own `values.yaml`, if the checkout has that file."""
        return self._find_own_file("values.yaml")

    @cached_property
    def value_files(self) -> list[ValueFile]:
        """The app's value files in order."""
        found = helm.value_files(self.app, self.policy) if self.options.value_files else []
        texts = (files.decode(f.read_bytes(), self.workspace.path_of(f) or "") for f in found)
        return [ValueFile(text.file, parse_values(text.text)) for text in texts]

    @cached_property
    def inline_values(self) -> Data:
        """The Application's `valuesObject` or `values`, with what `.argocd-source` files add."""
        return parse_values(self.options.values)

    @cached_property
    def release(self) -> Release:
        """What the search for values paths needs."""
        layers = [*(file.values for file in self.value_files), self.inline_values]
        chart = read_chart(helm.chart_files(self.app, self.policy))
        return Release(chart, reduce(overlaid, layers), self.objects, self.again, self._render)

    def describe_objects(self, name: str, output: str) -> dict[Resource, Provenance]:
        """Say for each object which chart made it. `output` is the text that Helm printed."""
        chart_file = self._find_own_file(CHART_FILE)
        text = self.workspace.checkout.read(chart_file).text if chart_file else ""
        fetched = {
            dependency.get("alias") or dependency.get("name")
            for dependency in parse_values(text).get("dependencies") or ()
            if isinstance(dependency, dict)
            and not str(dependency.get("repository") or _LOCAL).startswith(_LOCAL)
        }
        comments = list(_SOURCE_COMMENT.finditer(output))
        found = {}
        for resource in self.objects:
            start = resource.place.document.locate(()) if resource.place else 0
            index = bisect(comments, start, key=lambda comment: comment.start())
            is_fetched = not self.folder or (index > 0 and comments[index - 1][1] in fetched)
            found[resource] = Provenance(name, is_fetched, strategy="annotations")
        return found

    def changes_with_time(self, resource: Resource) -> bool:
        """Say whether one of the chart's objects is different in a later render."""
        later = self._render(CONTROL_VALUES) if resource in self.objects else [resource]
        return resource.data not in [twin.data for twin in later]

    def _find_own_file(self, name: str) -> str:
        """Return the real path in the checkout of one of the chart's files, or else ""."""
        checkout, path = self.workspace.checkout, posixpath.normpath(f"{self.folder}/{name}")
        return (checkout.follow(path)[0] or "") if self.folder and checkout.is_file(path) else ""

    def _render(self, extra_values: str) -> list[Resource]:
        if extra_values not in self._renders:
            app = self.app._replace(options=self.options._replace(extra_values=extra_values))
            texts = self.workspace.render(app, self.policy).texts
            self._renders[extra_values] = [r for text in texts for r in self.workspace.read(text)]
        return self._renders[extra_values]


@dataclass(frozen=True, eq=False, kw_only=True)
class ReleaseChart(ChartSource):
    """The chart of a HelmRelease, with its merged values. `objects` are before post-rendering."""

    is_in_checkout: bool
    # The path in the checkout of its `Chart.yaml`, or empty.
    chart_file: str
    # Whether Flux gives the chart a new version, and so upgrades the release, for every commit.
    follows_commits: bool
    # Why helm-controller may render other objects than these, with no new commit. Empty otherwise.
    may_differ: str
    # The ConfigMaps and Secrets of `valuesFrom`, as far as they decide this render.
    value_sources: Sequence[Resource]

    @cached_property
    def folder(self) -> str:
        return "." if self.is_in_checkout else ""
