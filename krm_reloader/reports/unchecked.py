"""What `check` did not check, and the command that would."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from krm_reloader.pipeline import Outcome
from krm_reloader.reports.terminal import as_operand, counted
from krm_reloader.results import Result, printable
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.checks.unseen import (
    APP_NOT_RENDERED,
    CHART_NOT_RENDERED,
    HOMELESS,
    KIND_UNKNOWN,
    Unseen,
)
from krm_reloader.stamping.stamps import is_recorded, stamp_names
from krm_reloader.stamping.workloads import Workload

_UNBUILT = "kustomization-unbuilt"
_CHART = "chart-not-checked"
_PLAIN_LIST = "plain-list"
_REPO_CHECK = "run: krm-reloader repo check"
_CURES = {
    APP_NOT_RENDERED: _REPO_CHECK,
    CHART_NOT_RENDERED: "run explain to see why they get no stamps",
    KIND_UNKNOWN: "add each kind that runs pods to the kinds setting",
}
_MOST_KINDS = 5
_MOST_FILES = 5
_MOST_APPS = 3


def checked_count(outcome: Outcome) -> int:
    """Return how many workloads a run can stamp."""
    return sum(not workload.skipped for workload in outcome.workloads)


def no_workload(outcome: Outcome) -> list[Result]:
    """Return a warning if a run has no workload to stamp."""
    return warnings(checked_count(outcome), [], edition=1)


def unread_files(settings: Settings, passed_over: Iterable[str]) -> list[Result]:
    """Return the warnings on kustomizations, charts and lists whose objects a run does not see."""
    message = (
        "is a Helm chart, so its templates are skipped; run check on the output of helm template"
    )
    charts = dict.fromkeys(map(_chart_of, passed_over))
    return [
        *(warning for warning in settings.warnings if warning.code in (_UNBUILT, _PLAIN_LIST)),
        *(Result("warning", message, file=chart).with_code(_CHART) for chart in charts),
    ]


def warnings(
    checked: int, unseen: Sequence[Unseen], edition: int, *, in_repository: bool = False
) -> list[Result]:
    """Return the warnings by which `deny` can make a check fail for what it did not see."""
    found = []
    if not checked:
        cure = (
            "check the paths of your root apps (repo.entries), and the settings that exclude "
            "workloads"
        )
        if any(entry.is_unchecked for entry in unseen):
            cure = "run repo explain to see which apps could not be rendered, and why"
        if not in_repository:
            cure = (
                "pass rendered manifests, or use the repo commands in a Flux or Argo CD repository"
            )
        message = f"there is no workload that can be stamped; {cure}"
        found.append(Result("warning", message).with_code("no-workload"))
    for group, cure in _unseen_groups(unseen, edition, in_repository):
        message = f"{_name_pods(group)} are not checked; {cure}"
        found.append(Result("warning", message).with_code("unseen-not-checked"))
    return found


def kept_count(workloads: Iterable[Workload]) -> int:
    """Return how many stamps stay as they are, only because their source is not in the input."""
    count = 0
    for workload in workloads:
        for target, dependencies, stamps in workload.targets:
            names = {stamp.name for stamp in stamps}
            for dependency in dependencies:
                if dependency.state != "missing":
                    continue
                kind, name = dependency.kind, dependency.name
                if names & stamp_names(kind, name) or is_recorded(name, target.present()):
                    count += 1
    return count


def summary(
    checked: int, unseen: Sequence[Unseen], unread: Sequence[Result] = (), kept: int = 0
) -> str:
    """Return the last lines of a check that found nothing wrong."""
    gaps = list(_file_gaps(unread))
    if kept:
        gaps.append(
            f"{counted(kept, 'stamp')} whose ConfigMap or Secret is not in the input; add the "
            "object to the input, or pass a lock file"
        )
    if unstamped := [entry for entry in unseen if entry.is_unchecked]:
        gaps.insert(0, _name_pods(unstamped))
    if not checked:
        among = " in the rendered manifests" if unstamped else ""
        first = f"Workloads checked: 0. No workload{among} can be stamped."
    elif any(gap.code == _UNBUILT for gap in unread):
        first = (
            f"Workloads checked: {checked}. The files were read directly, without a kustomize "
            "build."
        )
    elif kept:
        first = f"Workloads checked: {checked}. The stamps that could be checked are current."
    elif gaps:
        first = f"Workloads checked: {checked}. Their stamps are current."
    else:
        first = f"Stamps are current. Workloads checked: {checked}."
    return "".join(f"{printable(line)}\n" for line in [first, *(f"Not checked: {g}" for g in gaps)])


def _name_pods(unseen: Sequence[Unseen]) -> str:
    """An object of an unknown kind may have no pods."""
    is_unknown = any(entry.code == KIND_UNKNOWN for entry in unseen)
    return f"{'any' if is_unknown else 'the'} pods of {by_kind(unseen)}"


def by_kind(unseen: Sequence[Unseen]) -> str:
    """Count objects as `74 HelmReleases, 1 Application`, the most numerous kinds first."""
    counts = Counter(entry.resource.kind for entry in unseen)
    most = counts.most_common(_MOST_KINDS)
    rest = counts.total() - sum(count for _, count in most)
    unknown = {entry.resource.kind for entry in unseen if entry.code == KIND_UNKNOWN}
    parts = [
        counted(count, f"{kind} object" if kind in unknown or kind[-1] in "sxy" else kind)
        for kind, count in most
    ]
    return ", ".join([*parts, f"{rest} of other kinds"] if rest else parts)


def not_committed(found: Sequence[tuple[str, str]], reason: str) -> str:
    """Say in one sentence that stamps have no place. `found` has each workload's app and name.

    >>> not_committed(list(zip("aabcd", "vwxyz")), "why")
    'the stamps of 5 workloads in a, b, c and 1 more app cannot be committed (v, w, x, ...): why'
    """
    names = sorted({app for app, _ in found})
    listed = ", ".join(names[:_MOST_APPS])
    if rest := names[_MOST_APPS:]:
        listed += f" and {counted(len(rest), 'more app')}"
    workloads, own = counted(len(found), "workload"), sorted({name for _, name in found})
    examples = ", ".join(own[:_MOST_APPS]) + (", ..." if own[_MOST_APPS:] else "")
    return f"the stamps of {workloads} in {listed} cannot be committed ({examples}): {reason}"


def _unseen_groups(
    unseen: Sequence[Unseen], edition: int, in_repository: bool
) -> Iterator[tuple[list[Unseen], str]]:
    cures = _CURES | {APP_NOT_RENDERED: ""} if in_repository else _CURES
    cures = cures | {HOMELESS: "their stamps cannot be committed"}
    if edition == 1:
        cures |= {CHART_NOT_RENDERED: "set edition: 2, which stamps HelmReleases"}
    groups: dict[str, list[Unseen]] = {}
    for entry in unseen:
        if entry.is_unchecked:
            cure = cures.get(entry.code) or "run repo explain to see why"
            groups.setdefault(cure, []).append(entry)
    for cure, group in groups.items():
        yield group, cure


def _file_gaps(unread: Sequence[Result]) -> Iterator[str]:
    for gap in unread[:_MOST_FILES]:
        if gap.code == _UNBUILT:
            build = f"kustomize build {_as_argument(os.path.dirname(gap.file))}"
            yield f"the output of {gap.file}; run: {build} | krm-reloader check"
        elif gap.code == _CHART:
            build = f"helm template {_as_argument(gap.file)}"
            yield f"the chart {gap.file}; run: {build} | krm-reloader check"
        else:
            yield (
                f"the objects in {gap.file}, which is a bare YAML list instead of separate YAML "
                "documents"
            )
    if len(unread) > _MOST_FILES:
        yield f"{len(unread) - _MOST_FILES} more files, listed in the warnings"


def _as_argument(folder: str) -> str:
    return shlex.quote(as_operand(folder or "."))


def _chart_of(template: str) -> str:
    """Return the folder of the chart that a template belongs to.

    >>> _chart_of("charts/web/templates/tests/pod.yaml"), _chart_of("templates/pod.yaml")
    ('charts/web', '.')
    """
    chart, found, _ = f"/{template}".rpartition("/templates/")
    return (chart[1:] or ".") if found else ".."
