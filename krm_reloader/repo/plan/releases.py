"""Decide whether helm-controller upgrades a release, and what the upgrade itself restarts.

helm-controller never compares rendered objects. It upgrades a release when the chart's name or
version, the merged values, the post-renderers or `commonMetadata` change.
"""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import ApplyRules, RestartCause
from krm_reloader.plan.change import Change
from krm_reloader.plan.reasons import Rank, Reason, Why
from krm_reloader.plan.unapplied import find_edits
from krm_reloader.regex import regex
from krm_reloader.render import helm
from krm_reloader.render.model import CHART_FILE
from krm_reloader.render.values_paths import parse_values
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import AppKey, Build, BuiltApp, Gap
from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.copies import is_within
from krm_reloader.repo.locations.chart_values.source import ReleaseChart
from krm_reloader.repo.plan.unrendered_changes import is_chart_document
from krm_reloader.yamltext.nodes import value_at

_VERSION_LINE = """^["']?version["']? *:"""
_NO_UPGRADE = "the chart's version, the values and the post-renderers are unchanged"
_EXACT_VERSION = regex(r"v?(\d+\.\d+\.\d+)(?:[-+_][\w.+-]*)?")
_TEMPLATE = ("spec", "template")


@dataclass
class ReleaseChange:
    """A release that is rendered on both sides. `files` differ between the sides."""

    old: BuiltApp
    new: BuiltApp
    was: ReleaseChart
    now: ReleaseChart
    files: Sequence[str]

    @cached_property
    def is_upgraded(self) -> bool:
        """Whether helm-controller upgrades the release."""
        fields = ["postRenderers", "commonMetadata"]
        # With valuesFiles, the chart's version holds the generation of its HelmChart.
        fields += ["chart"] if self.now.options.default_value_files else []
        return (
            any(self._differs("spec", field) for field in fields)
            or self._has_new_values_or_chart
            or self._is_reinstalled
            or (self.now.follows_commits and bool(self.files))
        )

    @property
    def is_untouched(self) -> bool:
        """Whether nothing that the release is rendered from changes."""
        return not (self.is_upgraded or self._has_edited_chart)

    @property
    def keeps_old_chart(self) -> bool:
        """Whether the chart's files are edited, and source-controller does not package them."""
        return self._has_edited_chart and self._waits_for_version and not self._is_packaged_again

    @cached_property
    def late_edits(self) -> Reason | None:
        """Say that Flux now packages edits from earlier commits, which both renders have."""
        checkout, file = self.was.workspace.checkout, self.was.chart_file
        if not (checkout.top and file and self._waits_for_version and self._is_packaged_again):
            return None
        changed = git.list_changed_since_line(checkout.top, checkout.revision, file, _VERSION_LINE)
        if changed is None:
            return Why.NO_CHART_HISTORY(Rank.CAUTION, file=file)
        templates = posixpath.join(posixpath.dirname(file), "templates")
        edited = (f for f in changed if f in self.old.build.inputs or is_within(f, templates))
        files = tuple(f for f in edited if not is_chart_document(f, checkout))
        return Why.LATE_CHART_EDITS(Rank.CAUTION, files=files) if files else None

    @property
    def _waits_for_version(self) -> bool:
        """Whether the chart is in the checkout, and an edit alone does not make Flux package it."""
        reference = value_at(self.now.declared, ("spec", "chartRef", "kind"))
        follows_commits = self.was.follows_commits or self.now.follows_commits
        return self.now.is_in_checkout and not follows_commits and reference != "ExternalArtifact"

    @property
    def _is_packaged_again(self) -> bool:
        # An edit of the HelmChart's spec forces a new package.
        is_forced = self._differs("spec", "chart") or self._differs("spec", "chartRef")
        return is_forced or (self._has_edited_chart and self._versions[0] != self._versions[1])

    @cached_property
    def _has_edited_chart(self) -> bool:
        """Whether one of the chart's own files is edited."""
        return not (self.old.build.inputs | self.new.build.inputs).isdisjoint(self.files)

    def adjust_rules(self, rules: ApplyRules) -> ApplyRules:
        """Return the rules for the release's objects in this plan."""
        if self.is_upgraded:
            return rules._replace(
                find_restart=lambda w: self._find_restart(w) or rules.find_restart(w)
            )
        skip = _NO_UPGRADE
        return rules._replace(never_creates=skip, never_updates=skip, never_prunes=skip)

    def _find_restart(self, workload: Resource) -> RestartCause | None:
        """Say why a workload may restart, whatever the two renders show."""
        if self._is_reinstalled:
            return RestartCause(Why.REINSTALLED(Rank.VALUE), is_certain=True)
        first, second = (
            next((r.data for r in render if (r.kind, r.name) == (workload.kind, workload.name)), {})
            for render in (self.now.objects, self._next_render)
        )
        templates = (value_at(data, _TEMPLATE) for data in (first, second))
        routes = [(*_TEMPLATE, *route) for route in find_edits(next(templates), next(templates))]
        if routes and first and second:
            # In a cluster, `lookup` usually finds the password that is random here.
            kind = Why.MAYBE_UNSTEADY if self._uses_lookup else Why.UNSTEADY
            return RestartCause(kind(Rank.VALUE, field=routes[0]), not self._uses_lookup, routes)
        if doubt := self._explain_doubt(workload):
            return RestartCause(doubt, is_certain=False)
        return None

    def _explain_doubt(self, workload: Resource) -> Reason | None:
        remote, (_, version) = self.now.options.chart, self._versions[1]
        asked = (
            remote and remote != self.was.options.chart and _EXACT_VERSION.fullmatch(remote.version)
        )
        if remote and asked and self._versions[0] == self._versions[1]:
            return Why.SAME_CHART(Rank.VALUE, version=version.partition("+")[0])
        known = self.new.build.provenance
        doubt = next((known[r].doubt for r in known if r.place == workload.place), "")
        if self.late_edits:
            return self.late_edits
        return (
            Why.STAND_IN(Rank.VALUE, why=doubt) if doubt and self._has_new_values_or_chart else None
        )

    @cached_property
    def _has_new_values_or_chart(self) -> bool:
        old, new = self.was.options, self.now.options
        if (old.chart, old.version_suffix) != (new.chart, new.version_suffix):
            return True
        if old.values != new.values and self.was.inline_values != self.now.inline_values:
            return True
        may_differ = self._has_edited_chart or self._differs("spec", "chart")
        return may_differ and self._versions[0] != self._versions[1]

    @cached_property
    def _is_reinstalled(self) -> bool:
        old, new = self.was.options, self.now.options
        if old.release_name != new.release_name or old.namespace != new.namespace:
            return True
        storage = {
            value_at(built.app.declaration.data, ("spec", "storageNamespace"))
            or built.app.own_namespace
            for built in (self.old, self.new)
        }
        strategy = value_at(self.now.declared, ("spec", "upgrade", "chartNameChangeStrategy"))
        is_renamed = self._has_new_values_or_chart and self._versions[0][0] != self._versions[1][0]
        return len(storage) > 1 or (is_renamed and strategy != "InPlaceUpdate")

    @cached_property
    def _versions(self) -> list[tuple[str, str]]:
        """The name and version in each side's `Chart.yaml`."""
        texts = (
            helm.chart_files(side.app, side.policy)[CHART_FILE] for side in (self.was, self.now)
        )
        charts = (parse_values(text.decode(errors="replace")) for text in texts)
        return [(str(chart.get("name")), str(chart.get("version"))) for chart in charts]

    @cached_property
    def _next_render(self) -> list[Resource]:
        """The chart's objects at the next revision of the release, and at the next commit."""
        chart = self.now
        suffix = "probe" if chart.follows_commits else chart.options.version_suffix
        options = chart.options._replace(version_suffix=suffix, revision=2)
        texts = chart.workspace.render(chart.app._replace(options=options), chart.policy).texts
        return [resource for text in texts for resource in chart.workspace.read(text)]

    @cached_property
    def _uses_lookup(self) -> bool:
        files = helm.chart_files(self.now.app, self.now.policy)
        return any(name.endswith(".tgz") or b"lookup " in data for name, data in files.items())

    def _differs(self, *route: str) -> bool:
        return bool(value_at(self.was.declared, route) != value_at(self.now.declared, route))


def compare_releases(
    olds: Sequence[BuiltApp], news: Sequence[BuiltApp], files: Sequence[str]
) -> dict[AppKey, ReleaseChange]:
    """Pair the releases that are rendered on both sides."""
    earlier = {built.key: built for built in olds}
    return {
        new.key: ReleaseChange(old, new, old.build.release, new.build.release, files)
        for new in news
        if (old := earlier.get(new.key)) and old.build.release and new.build.release
    }


def hold_back_charts(changes: list[Change], releases: Iterable[ReleaseChange]) -> list[Change]:
    """Add doubt to the changes of each release that Flux upgrades with its old chart."""
    held = {r.new.app.plain_name for r in releases if r.keeps_old_chart and r.is_upgraded}

    def hold_back(change: Change) -> Change:
        # Only a new stamp is certain to restart pods.
        if change.restarts == "yes" and all(r.rank is not Rank.CONFIG for r in change.reasons):
            change = change._replace(action="update", restarts="maybe")
        return change.add_reasons([Why.OLD_CHART(Rank.CAUTION)])

    return [hold_back(change) if change.release in held else change for change in changes]


def match_releases(apps: list[BuiltApp], others: list[BuiltApp]) -> list[BuiltApp]:
    """Add each release that is an app only on the other side, as after a change of edition."""
    wanted = {built.key: built for built in others if built.app.is_release}
    present = {built.key for built in apps}
    added = [p for built in apps for p in built.previews if p.key in wanted]
    present |= {preview.key for preview in added}
    by_key = {built.key: built for built in apps}
    for key, other in wanted.items():
        parent = by_key.get(other.applied_by.key)
        for resource in parent.build.resources if parent and key not in present else ():
            if resource.ref == other.app.declaration.ref:
                gap = Gap(
                    "its chart is rendered at only one of the two revisions that the plan compares",
                    code="chart-unavailable",
                )
                app = other.app._replace(declaration=resource)
                added.append(other._replace(app=app, build=Build(gap=gap), parent=parent))
    return _add_releases(apps, added)


def open_previews(cluster: Cluster, keys: set[AppKey]) -> Cluster:
    """Return a cluster of edition 1 or 2 with the objects of some of its releases."""
    previews = [p for built in cluster.apps for p in built.previews if p.key in keys]
    return replace(cluster, apps=_add_releases(cluster.apps, previews))


def _add_releases(apps: list[BuiltApp], releases: list[BuiltApp]) -> list[BuiltApp]:
    def declare(built: BuiltApp) -> BuiltApp:
        own = [r.app.declaration for r in releases if r.applied_by.key == built.key]
        return built._replace(declarations=[*built.declarations, *own])

    return [*map(declare, apps), *releases] if releases else apps
