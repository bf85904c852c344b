"""The answer to "Who restarts if I edit this?", which ends the table for `--source`."""

from collections.abc import Iterator

from krm_reloader.reports.explanation import Report, Row
from krm_reloader.reports.terminal import Screen, counted
from krm_reloader.reports.unchecked import by_kind
from krm_reloader.stamping.holds import find_holds, restarts_pods

# A sentence, and the lines that are listed under it.
Paragraph = tuple[str, list[str]]


def format_restart_answer(report: Report, screen: Screen) -> list[str]:
    """Say who restarts for an edit of the sources that the report is narrowed to."""
    lines = [screen.heading("Who restarts if I edit this?")]
    for sentence, entries in _restart_paragraphs(report):
        lines += screen.wrapped(sentence)
        lines += [line for entry in entries for line in screen.wrapped(entry, 2, 2)]
    return lines


def _restart_paragraphs(report: Report) -> Iterator[Paragraph]:
    restarting: list[str] = []
    held: list[str] = []
    locked: list[str] = []
    for row in report.workloads:
        hashed = [found.dependency for found in row.sources if found.dependency.hashes]
        if hashed and not any(s.holds_values for found in hashed for s in found.sources):
            locked.append(_name(row))
        elif hashed:
            holds = find_holds(row.workload, row.workload.data, [])
            why = "; ".join(hold.message for hold in holds)
            entry = ": ".join(filter(None, [_name(row), why]))
            (restarting if restarts_pods(holds) else held).append(entry)
    count = counted(len(restarting), "workload")
    yield f"Editing it restarts {count}{':' if restarting else '.'}", restarting
    if locked:
        yield "These workloads restart only after you update the lock:", locked
    if held:
        yield "These workloads get a new stamp, but their running pods do not restart:", held
    listed = {row.workload.resource for row in report.workloads}
    naming = [r for r in [*report.unseen, *report.rendered] if r.unseen.resource not in listed]
    if naming:
        yield "These objects refer to it, so their pods may restart:", list(map(_name, naming))
    whole = report.whole or report
    named = {row.unseen.resource for row in report.unseen}
    unstamped = (row.unseen for row in whole.unseen if row.unseen.is_unchecked)
    if others := [entry for entry in unstamped if entry.resource not in named]:
        yield (
            (
                "These objects may also use it, but krm-reloader cannot see their pods: "
                f"{by_kind(others)}."
            ),
            [],
        )
    if report.unread:
        yield "Some files are not built or rendered, such as:", [gap.file for gap in report.unread]


def _name(row: Row) -> str:
    return f"{row.resource.ref} (in {row.app})" if row.app else str(row.resource.ref)
