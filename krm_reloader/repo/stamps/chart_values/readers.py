"""Choose the file that gets a chart's stamps. A stamp must be right for every app that reads it."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

from krm_reloader.manifests.files import SUFFIXES
from krm_reloader.render.model import CHART_FILE
from krm_reloader.repo.apps.model import AppKey, BuiltApp
from krm_reloader.repo.checkout.copies import Checkout, is_within
from krm_reloader.repo.checkout.urls import THIS_CHECKOUT
from krm_reloader.repo.locations.chart_values.places import (
    DeclaredSource,
    ValuesPlace,
    list_declared_sources,
    read_files_containing,
)
from krm_reloader.repo.locations.chart_values.source import ChartSource
from krm_reloader.repo.locations.chart_values.text import UneditableError, ValuesStamps
from krm_reloader.yamltext.nodes import strings_in, value_at
from krm_reloader.yamltext.scalars import typed

_ABSENT = object()
_OWN_FILE = "give each app its own values file, listed last in its valueFiles"
_NO_PLACE = (
    "the app reads no values from this repository; add a values file to its valueFiles (use a "
    "$values source if the chart is in another repository)"
)


class Layer(NamedTuple):
    """Values that an app reads. `place` is None if the checkout does not hold them."""

    place: ValuesPlace | None
    values: Any


@dataclass
class ValuesPlaces:
    """Who reads the values in a checkout.

    `apps` are those of this run, and `others` are the apps that its ENTRY leaves out.
    """

    checkout: Checkout
    apps: Sequence[BuiltApp]
    others: Sequence[BuiltApp]

    @cached_property
    def layers(self) -> dict[ChartSource, list[Layer]]:
        """The values of each chart, each layer overriding those before it."""
        by_key = {built.key: built for built in [*self.others, *self.apps]}
        return {
            chart: [
                Layer(_place_of(chart.defaults_path), None),
                *(Layer(_place_of(file.path), file.values) for file in chart.value_files),
                Layer(self._find_inline_place(chart, built, by_key), chart.inline_values),
            ]
            for built in [*self.apps, *self.others]
            for chart in built.build.charts
        }

    @cached_property
    def committed(self) -> dict[ValuesPlace, ValuesStamps]:
        """The stamps that each place has now."""
        return {p: p.read_stamps(self.checkout.read(p.path)) for p in self._readers}

    def list_places(self, chart: ChartSource) -> list[ValuesPlace]:
        """List the places that a chart reads."""
        return [layer.place for layer in self.layers[chart] if layer.place]

    def list_committed(self, chart: ChartSource) -> ValuesStamps:
        """Return the committed stamps in all the places that a chart reads."""
        found = (self.committed[place].items() for place in self.list_places(chart))
        return {route: stamps for some in found for route, stamps in some}

    def find_frozen(self, kept: Collection[ChartSource]) -> dict[ValuesPlace, str]:
        """Return the places that this run must not change, each with an app that may read it."""
        frozen = dict(self._find_defaults_of_other_clusters())
        for built in self.apps:
            globs = [*self._list_unseen_globs(built)]
            for place in self._readers if built.build.gap else ():
                is_named = any(fnmatchcase(place.path, glob) for glob in globs)
                if not place.at and (is_named or is_in_gap(built, place.path, self.checkout)):
                    frozen[place] = f"{built.name}, which krm-reloader cannot render"
            for chart in filter(kept.__contains__, built.build.charts):
                reader = f"{built.name}, which this run excludes"
                frozen |= dict.fromkeys(self.list_places(chart), reader)
        for built in self.others:
            for chart in built.build.charts:
                reader = f"{built.name}, which is not under your ENTRY arguments"
                frozen |= dict.fromkeys(self.list_places(chart), reader)
        return frozen

    def choose(
        self,
        chart: ChartSource,
        needs: Mapping[ChartSource, ValuesStamps],
        frozen: Mapping[ValuesPlace, str],
    ) -> ValuesPlace | str:
        """Return the first place that can hold the chart's stamps, or say why there is none."""
        defaults, *files, inline = self.layers[chart]
        last_file = [layer for layer in files if layer.place][-1:]
        # Inline values are added to an Application only if no other place is left.
        order = last_file + ([inline, defaults] if inline.values else [defaults, inline])
        # Stamps that cannot be removed could override those in any other place.
        stamped = {place for place in frozen if self.committed[place]}
        stuck = [layer for layer in self.layers[chart] if layer.place in stamped]
        faults = []
        for layer in stuck[-1:] or order:
            place = layer.place
            if not place or (place.at and place.path not in self._applied and not stuck):
                continue
            if place not in frozen:
                fault = self._find_fault(chart, layer, place, needs)
            elif self.committed[place] != needs[chart]:
                fault = f"may also be read by {frozen[place]}; {_OWN_FILE}"
            else:
                fault = ""
            if not fault:
                return place
            faults.append(f"{place.path} {fault}")
        return faults[0] if faults else _NO_PLACE

    def _find_fault(
        self,
        chart: ChartSource,
        layer: Layer,
        place: ValuesPlace,
        needs: Mapping[ChartSource, ValuesStamps],
    ) -> str:
        """Say why a place cannot hold the chart's stamps. Returns "" if it can."""
        stamps, readers, layers = needs[chart], self._readers[place], self.layers[chart]
        if submodule := self.checkout.find_submodule(place.path):
            return f"is in the submodule {submodule}; {_OWN_FILE}"
        if any(needs[reader] != stamps for reader in readers):
            return f"is read by apps that need different stamps; {_OWN_FILE}"
        for built in self.apps if not place.at else ():
            is_reader = not set(readers).isdisjoint(built.build.charts)
            if not is_reader and _reads_indirectly(built, place.path):
                return (
                    f"is also read by the app {built.name}, so adding stamps to this file could "
                    f"change that app too; {_OWN_FILE}"
                )
        above = layers[next(i for i, other in enumerate(layers) if other is layer) + 1 :]
        if any(_hides(other.values, stamps) for other in above):
            return (
                "cannot hold the stamps, because the app's other values would override them; "
                f"{_OWN_FILE}"
            )
        if place.at and not all(_is_unpatched(reader, place) for reader in readers):
            return (
                "cannot hold the stamps, because a patch or an .argocd-source file changes its "
                f"inline Helm values; {_OWN_FILE}"
            )
        text = self.checkout.read(place.path)
        if _replaces_text(chart, place, stamps):
            return (
                "cannot hold the stamps, because the app's other Helm values set the pod "
                "annotations as one string, which the stamps would replace; copy that string into "
                "this file"
            )
        try:
            place.write_stamps(text, stamps)
        except UneditableError as error:
            return f"{error}; fix the file, or {_OWN_FILE}"
        return ""

    def _list_unseen_globs(self, built: BuiltApp) -> Iterator[str]:
        """Yield globs for the values of the Applications that an unseen app or set would make."""
        if not (gap := built.build.gap):
            return
        sources = [
            declared.source
            for declared in self._declared
            if any(is_within(declared.place.path, start) for start in gap.inputs)
        ]
        template = value_at(built.app.declaration.data, ("spec", "template", "spec"))
        listed = value_at(template, ("sources",))
        sources += [value_at(template, ("source",)), *(listed if isinstance(listed, list) else ())]
        for source in sources:
            yield from _list_value_globs(source)

    def _find_defaults_of_other_clusters(self) -> Iterator[tuple[ValuesPlace, str]]:
        """Yield each `values.yaml` that a root app outside Git, as from Terraform, may deploy.

        The sign of such a root is a parent chart with a value file that no app reads.
        """
        read = {place.path for place in self._readers}
        unread = {
            built.key: path
            for built in self.apps
            for chart in (built.build.charts if built.declarations else ())
            for path in sorted(built.build.inputs - read, reverse=True)
            if chart.folder
            and fnmatchcase(posixpath.relpath(path, chart.folder), "values?*.y*ml")
            and self.checkout.has(path)
        }
        for built in self.apps:
            sign = next((unread[a.key] for a in built.ancestors if a.key in unread), "")
            for chart in built.build.charts if sign else ():
                if place := _place_of(chart.defaults_path):
                    apps = f"the apps generated with the values file {sign}"
                    yield place, f"{apps}, whose root app is not in this run"

    @cached_property
    def _readers(self) -> dict[ValuesPlace, list[ChartSource]]:
        readers: dict[ValuesPlace, list[ChartSource]] = {}
        for chart in self.layers:
            for place in self.list_places(chart):
                readers.setdefault(place, []).append(chart)
        return readers

    @cached_property
    def _applied(self) -> set[str]:
        """The files that an app reads which applies Applications from plain files."""
        apps = [*self.apps, *self.others]
        return set().union(*(built.build.inputs for built in apps if _applies_plain_files(built)))

    @cached_property
    def _declared(self) -> list[DeclaredSource]:
        texts = read_files_containing(self.checkout, b"argoproj.io/")
        return [declared for text in texts for declared in list_declared_sources(text)]

    def _find_inline_place(
        self, chart: ChartSource, built: BuiltApp, by_key: Mapping[AppKey, BuiltApp]
    ) -> ValuesPlace | None:
        """Find the chart's source in the plain file that declares its Application."""
        declaration, files = built.app.declaration, frozenset([built.app.file])
        if built.ancestors:
            parent = by_key.get(built.ancestors[-1].key, built)
            is_plain = declaration in parent.declarations and not parent.build.charts
            files = parent.build.inputs if is_plain else frozenset()
        # An overlay may have added a prefix or a suffix to the Application's name.
        found = [
            declared
            for declared in (self._declared if files else ())
            if declared.place.path in files
            and declared.app_name in (declaration.name if built.ancestors else [declaration.name])
            and all((declared.source.get(k) or "") == chart.declared[k] for k in ("chart", "path"))
        ]
        found = [d for d in found if d.app_name == declaration.name] or found
        if len(found) > 1:
            release = ("helm", "releaseName")
            found = [
                d for d in found if value_at(d.source, release) == value_at(chart.declared, release)
            ]
        return found[0].place if len(found) == 1 else None


def _place_of(path: str) -> ValuesPlace | None:
    """Stamps are only looked for in files that are named as YAML or JSON."""
    return ValuesPlace(path) if path.endswith(SUFFIXES) else None


def _applies_plain_files(built: BuiltApp) -> bool:
    """Say whether a real app applies Applications from plain files, and not from templates."""
    url = value_at(built.app.declaration.data, ("spec", "source", "repoURL"))
    is_real = not built.app.is_bootstrap and url != THIS_CHECKOUT
    return is_real and bool(built.declarations) and not built.build.charts


def _is_unpatched(chart: ChartSource, place: ValuesPlace) -> bool:
    """Say whether an app gets its inline values just as its file has them."""
    declared = place.read_values(chart.workspace.checkout.read(place.path))
    return bool(typed(declared or {}) == typed(chart.inline_values))


def _reads_indirectly(built: BuiltApp, path: str) -> bool:
    """Say whether an app reads values through a dependency, `helmCharts` or the plugin."""
    folder, name = posixpath.split(path)
    inputs = built.build.inputs
    if name == "values.yaml" and posixpath.join(folder, CHART_FILE) in inputs:
        return True
    words = strings_in(built.app.declaration.data) if built.build.plugin_runs else ()
    return path in inputs and any(name in word for word in words)


def is_in_gap(built: BuiltApp, path: str, checkout: Checkout) -> bool:
    """Say whether the part of an app that could not be built may read a file of values."""
    # Of the files in a chart's folder, Helm reads only `values.yaml` unasked.
    is_defaults = posixpath.basename(path) == "values.yaml"
    return any(
        is_within(path, start)
        and (is_defaults or not checkout.has(posixpath.join(start, CHART_FILE)))
        for start in (built.build.gap.inputs if built.build.gap else ())
    )


def _list_value_globs(source: Any) -> Iterator[str]:
    """Yield a glob for each file of values that a source names. A template becomes `*`."""
    folder = str(value_at(source, ("path",)) or "")
    for name in ["values.yaml", *strings_in(value_at(source, ("helm", "valueFiles")))]:
        from_root = re.fullmatch(r"(?:\$[\w-]+)?/(.*)", name)
        if from_root or folder:
            path = from_root[1] if from_root else posixpath.join(folder, name)
            yield posixpath.normpath(re.sub(r"\{\{.*?\}\}", "*", path))


def _hides(values: Any, stamps: ValuesStamps) -> bool:
    """Say whether these values would replace stamps in a layer below, and not merge with them."""
    for route, path_stamps in stamps.items():
        value = values or {}
        for key in route:
            value = value.get(key, _ABSENT) if isinstance(value, dict) else value
        if value is not _ABSENT and (path_stamps.is_text or not isinstance(value, dict)):
            return True
    return False


def _replaces_text(chart: ChartSource, place: ValuesPlace, stamps: ValuesStamps) -> bool:
    """Say whether a string of stamps would replace a string of annotations in a layer below."""
    routes = [route for route, path_stamps in stamps.items() if path_stamps.is_text]
    if not routes:
        return False
    merged = chart.release.chart.merge_values(chart.release.values)
    own = place.read_values(chart.workspace.checkout.read(place.path))
    return any(value_at(merged, route) and not value_at(own, route) for route in routes)
