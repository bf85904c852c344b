"""Work out which stamps each values path of one chart must carry."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from krm_reloader.kinds.paths import parse_path
from krm_reloader.render.values_paths import ValuesPath, ValuesRoute, find_values_paths
from krm_reloader.repo.locations.chart_values.source import ChartSource
from krm_reloader.repo.locations.chart_values.text import PathStamps, ValuesStamps
from krm_reloader.repo.stamps.kept import Deployed
from krm_reloader.results import ObjectRef, field_path
from krm_reloader.settings.table import Settings
from krm_reloader.settings.values import glob_reader
from krm_reloader.stamping.hashes import combined_hash

_KEPT = "which this run excludes; include both workloads, or exclude both"
_OWN_CHART_CURE = (
    "give the chart a Helm value, such as podAnnotations, and copy that value only into the pod "
    "template's annotations"
)
_OTHER_CHART_CURE = (
    "use the krm-reloader Argo CD plugin in the Application, or deploy the output of repo render"
)


class ChartWorkload(NamedTuple):
    """A deployed workload, with the name that its chart gives it."""

    ref: ObjectRef
    user: Deployed

    @property
    def is_kept(self) -> bool:
        """Whether its pod template must stay as it is."""
        return bool(self.user.kept)

    @property
    def stamps(self) -> dict[str, str]:
        """The stamps that the run wants to write for it, by name."""
        return {} if self.is_kept else {stamp.name: stamp.value for stamp in self.user.stamps}


class ChartNeed(NamedTuple):
    """The `stamps` for a chart's values. A workload that needs stamps has a path or an obstacle."""

    stamps: Mapping[ValuesRoute, PathStamps] = {}
    paths: Mapping[ObjectRef, ValuesPath] = {}
    obstacles: Mapping[ObjectRef, str] = {}

    def list_arriving(self, ref: ObjectRef) -> dict[str, str]:
        """Return the stamps of all the paths that reach a workload."""
        routes = (path.route for path in self.paths.values() if ref in path.reaches)
        return {name: value for r in routes for name, value in self.stamps[r].stamps.items()}


def find_chart_need(
    chart: ChartSource,
    workloads: Sequence[ChartWorkload],
    committed: ValuesStamps,
    settings: Settings,
) -> ChartNeed:
    """Search for the values paths, and put each workload's stamps at its path."""
    refs = [w.ref for w in workloads if w.stamps or (w.is_kept and w.user.committed)]
    if not refs:
        return ChartNeed()
    overrides = dict(match_overrides(refs, settings))
    found = find_values_paths(
        chart.release, refs, settings, preferred=committed, overrides=overrides
    )
    paths = {ref: path for ref, path in found.items() if isinstance(path, ValuesPath)}
    cure = _OWN_CHART_CURE if chart.folder else _OTHER_CHART_CURE
    obstacles = {
        ref: (
            f"{why}; in the setting repo.valuesPaths, name the chart value that sets pod "
            f"annotations, or {cure}"
        )
        for ref, why in found.items()
        if ref not in paths
    }
    stamps = {}
    for path in dict.fromkeys(paths.values()):
        kept = next((w.ref for w in workloads if w.is_kept and w.ref in path.reaches), None)
        if not kept:
            stamps[path.route] = PathStamps(_combine_stamps(path, paths, workloads), path.is_text)
            continue
        present = committed.get(path.route, PathStamps({}))
        stamps |= {path.route: present} if present.stamps else {}
        obstacles |= {
            w.ref: (
                f"the chart's value {field_path(path.route)} also sets the pod annotations of "
                f"{kept}, {_KEPT}"
            )
            for w in workloads
            if paths.get(w.ref) == path and not w.stamps.items() <= present.stamps.items()
        }
    return ChartNeed(stamps, {r: p for r, p in paths.items() if p.route in stamps}, obstacles)


def match_overrides(
    refs: Sequence[ObjectRef], settings: Settings
) -> Iterator[tuple[ObjectRef, ValuesRoute]]:
    """Where several patterns of `repo.valuesPaths` match a workload, the last pattern wins."""
    for pattern, path in settings.repo.get("valuesPaths", {}).items():
        glob, route = glob_reader(keys=False)(pattern), tuple(map(str, parse_path(path)))
        yield from ((ref, route) for ref in refs if glob.matches([ref.kind], [ref.name]))


def _combine_stamps(
    path: ValuesPath, paths: Mapping[ObjectRef, ValuesPath], workloads: Sequence[ChartWorkload]
) -> dict[str, str]:
    """Return the stamps of all workloads that have this path.

    Two workloads may use different keys of one source, and so need different hashes under one
    name. If they share a path, or one gets both paths, that name has a hash of both hashes.
    """
    names = {name for w in workloads if paths.get(w.ref) == path for name in w.stamps}
    overlapping = [
        workload
        for workload in workloads
        if workload.ref in paths and not set(paths[workload.ref].reaches).isdisjoint(path.reaches)
    ]
    return {
        name: combined_hash([(name, w.stamps[name]) for w in overlapping if name in w.stamps])
        for name in sorted(names)
    }
