"""The explain report for a terminal. No name is cut or folded, so each can be copied."""

from collections.abc import Iterator, Sequence

from krm_reloader.reports.answer import SpellCommand, format_answer, spell_repo_command
from krm_reloader.reports.explanation import Report, SourceRow, WorkloadRow
from krm_reloader.reports.restart_answer import format_restart_answer
from krm_reloader.reports.terminal import Screen
from krm_reloader.results import field_path, printable
from krm_reloader.stamping.checks.unseen import HOMELESS, Unseen
from krm_reloader.stamping.dependencies import by_name
from krm_reloader.stamping.holds import conditions_met
from krm_reloader.stamping.sources.pointers import is_locked

_STYLES = {"content": "32", "live": "32", "pointer": "33", "missing": "31", "excluded": "2"}
_SOURCE_COLUMN = 12
_MOST_KEYS = 6


def as_table(
    report: Report,
    screen: Screen,
    *,
    of_source: bool = False,
    spell: SpellCommand = spell_repo_command,
) -> str:
    """Return the table and its answer: on the controller, or with `of_source` on an edit."""
    labels = [source.label for row in report.workloads for source in row.sources]
    # A few long names must not push the keys of all others onto a second line.
    fitting = [label for label in labels if _SOURCE_COLUMN + len(label) <= screen.width * 2 // 3]
    keys_column = _SOURCE_COLUMN + max(map(len, [*fitting, "SOURCE"])) + 2
    by_app: dict[str, list[str]] = {"": []}
    entries = {row.unseen.resource: row.unseen for row in (report.whole or report).unseen}
    for row in report.workloads:
        entry = entries.get(row.workload.resource)
        by_app.setdefault(row.app, []).extend(_workload(row, entry, screen, keys_column))
    listed = {row.workload.resource for row in report.workloads}
    for unseen in report.unseen:
        if unseen.resource not in listed:
            why = screen.wrapped(f"pods not visible: {unseen.unseen.reason}", 2, 2)
            heading = screen.heading(str(unseen.resource.ref))
            by_app.setdefault(unseen.app, []).extend([heading, *why])
    lines = [screen.heading("  COVERAGE  SOURCE".ljust(keys_column) + "KEYS")] if labels else []
    lines += by_app.pop("")
    for app, rows in sorted(by_app.items()):
        lines += ["", screen.heading(f"# {app}"), *rows]
    lines += _list_notes(report, screen)
    if of_source:
        answer = format_restart_answer(report, screen)
    else:
        answer = format_answer(report, screen, spell)
    return "\n".join([*lines, "", *answer, ""]).lstrip("\n")


def _list_notes(report: Report, screen: Screen) -> list[str]:
    """Say once for each kind what a new stamp does, if the kind's row has a note."""
    stamped = (row.workload for row in report.workloads if row.workload.stamps)
    notes = {w.resource.kind: w.kind.note for w in stamped if w.kind.note}
    sentences = (f"When a {kind}'s stamp changes, {note}." for kind, note in notes.items())
    return [line for sentence in sentences for line in ["", *screen.wrapped(sentence)]]


def _workload(
    row: WorkloadRow, unseen: Unseen | None, screen: Screen, keys_column: int
) -> Iterator[str]:
    workload = row.workload
    yield screen.heading(str(workload.resource.ref))
    if row.release:
        yield from screen.wrapped(f"release: {row.release}", 2, 2)
    if unseen and unseen.code == HOMELESS:
        yield "  its stamps cannot be committed"
    elif unseen:
        yield from screen.wrapped(f"pods not visible: {unseen.reason}", 2, 2)
    if row.restarts is not None:
        yield from screen.wrapped(f"a new stamp restarts: {_some(row.restarts)}", 2, 2)
    if workload.skipped:
        yield from screen.wrapped(f"skipped: {workload.skipped}", 2, 2)
        return
    if not row.sources:
        yield (
            "  refers to no ConfigMap or Secret in the input"
            if unseen
            else "  uses no ConfigMap or Secret"
        )
    for source in row.sources:
        yield from _source(source, screen, keys_column)
        for remark in _remarks(source):
            yield from screen.wrapped(remark, _SOURCE_COLUMN + 2, 2)
    if absent := _absent_fields(row, unseen):
        yield from screen.wrapped(
            f"may refer to a ConfigMap or Secret that is not in the input: {_some(absent)}", 2, 2
        )
    for blocker in row.blockers:
        if blocker.code.startswith(("stamp", "baseline-", "source-other-")):
            yield from screen.wrapped(f"blocker: {blocker.reason}", 2, 2)
    for condition, _ in conditions_met(workload.controller, workload.kind.warn_when):
        yield from screen.wrapped(f"note: it {condition.message}", 2, 2)


def _absent_fields(row: WorkloadRow, unseen: Unseen | None) -> list[str]:
    """Return the fields of a release's values that look like references, and gave no source."""
    found = {by_name(source.dependency) for source in row.sources}
    return [
        field_path(reference.route)
        for reference in (unseen.references if unseen else ())
        if reference.route[:2] == ("spec", "values")
        and by_name(reference) not in found
        and "{{" not in reference.name
    ]


def _source(source: SourceRow, screen: Screen, keys_column: int) -> list[str]:
    coverage, label = source.coverage, printable(source.label)
    keys = "all" if source.keys is None else _some(source.keys)
    padding = " " * (_SOURCE_COLUMN - 2 - len(coverage))
    start = f"  {screen.painted(coverage, _STYLES[coverage])}{padding}{label}"
    lines = screen.wrapped(keys, max(keys_column, _SOURCE_COLUMN + len(label) + 2))
    if len(lines) > 3 or any(len(line) > screen.width for line in lines):
        return [start, *screen.wrapped(f"keys: {keys}", _SOURCE_COLUMN + 2, 2)]
    return [start + lines[0][_SOURCE_COLUMN + len(label) :], *lines[1:]]


def _remarks(source: SourceRow) -> Iterator[str]:
    pointer, dependency = source.pointer, source.dependency
    if (rotation := dependency.rotation) and rotation.code:
        lead = (
            "a rotation restarts more workloads than needed"
            if rotation.is_followed
            else "a rotation does not restart the pods"
        )
        yield f"{lead}: {rotation.reason}"
    elif pointer and pointer.is_doubtful:
        yield f"uncertain: {pointer.reason}"
    elif reason := (pointer or dependency).reason:
        yield f"because {reason}"
    if source.coverage == "missing" and source.is_optional:
        yield "optional: the pod starts without it"
    if is_locked(dependency):
        yield "locked: a change restarts the pods only after you update the lock"
    for key, parameters in source.parameters.items():
        yield (
            f"in the file {key}, these parameters trigger a restart: "
            f"{', '.join(parameters) or 'none that the file has now'}"
        )


def _some(keys: Sequence[str]) -> str:
    shown = keys if len(keys) <= _MOST_KEYS else [*keys[:3], f"and {len(keys) - 3} more"]
    return ", ".join(shown) or "none"
