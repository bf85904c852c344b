"""The answers that end the explain table: can the controller go, and who restarts."""

from collections.abc import Iterator

from krm_reloader.reports.explanation import Report, UnseenRow, Verdict, WorkloadRow
from krm_reloader.reports.terminal import Screen, counted
from krm_reloader.reports.unchecked import by_kind, not_committed
from krm_reloader.stamping.checks.unseen import APP_NOT_RENDERED, HOMELESS
from krm_reloader.stamping.decide import DELEGATED
from krm_reloader.stamping.holds import find_holds, restarts_pods
from krm_reloader.stamping.sources.pointers import is_locked

# A sentence, and the lines that are listed under it.
Paragraph = tuple[str, list[str]]

_MOST_OBSTACLES = 10
_MOST_SOURCES = 3


def controller_answer(report: Report, screen: Screen) -> list[str]:
    """Say whether the controller can go, and what stands in the way."""
    paragraphs = list(_controller_paragraphs(report))
    if report.whole and report.whole.verdict != report.verdict:
        whole = report.whole.verdict.title()
        paragraphs.insert(0, (f"{whole}, for the input as a whole. For what is shown here:", []))
    return _laid_out("Can I remove the controller?", paragraphs, screen)


def restart_answer(report: Report, screen: Screen) -> list[str]:
    """Say who restarts for an edit of the sources that the report is narrowed to."""
    return _laid_out("Who restarts if I edit this?", list(_restart_paragraphs(report)), screen)


def _laid_out(question: str, paragraphs: list[Paragraph], screen: Screen) -> list[str]:
    lines = [screen.heading(question)]
    for sentence, entries in paragraphs:
        lines += screen.wrapped(sentence)
        lines += [line for entry in entries for line in screen.wrapped(entry, 2, 2)]
    return lines


def _controller_paragraphs(report: Report) -> Iterator[Paragraph]:
    rows: dict[Verdict, list[WorkloadRow]] = {verdict: [] for verdict in Verdict}
    for row in report.workloads:
        rows[row.verdict].append(row)
    needing, doubtful = rows[Verdict.NO], rows[Verdict.UNKNOWN]
    homeless = {row.unseen.resource for row in report.unseen if row.unseen.code == HOMELESS}
    stampable = [row for row in rows[Verdict.YES] if not row.workload.skipped]
    covered = [row for row in stampable if row.workload.resource not in homeless]
    skipped = [row for row in rows[Verdict.YES] if row.workload.skip_code not in ("", DELEGATED)]
    if needing:
        yield f"No: {_workloads(needing)} must keep it:", _first_obstacles(needing)
    elif report.verdict == Verdict.YES:
        which = "that is stamped " if skipped else ""
        yield f"Yes: no workload {which}depends on anything unseen.", []
    elif stampable or doubtful:
        yield "Unknown: the input does not show everything.", []
    else:
        yield "Unknown: no workload here can be stamped.", []
    if doubtful:
        sentence = f"{_workloads(doubtful)} may need it, for a doubt or an absent optional source:"
        yield sentence, _first_obstacles(doubtful)
    yield from _not_seen(report)
    if covered and report.verdict != Verdict.YES:
        others = "other " if needing or doubtful or homeless else ""
        yield f"Stamps cover all that is seen of {counted(len(covered), others + 'workload')}.", []
    if skipped:
        yield f"Nothing here restarts the {_workloads(skipped)} marked skipped.", []
    sources = (source for row in report.workloads for source in row.sources)
    if any(is_locked(source.dependency) for source in sources):
        yield "A locked source is only as fresh as the lock.", []
    yield from _notes(report)


def _not_seen(report: Report) -> Iterator[Paragraph]:
    apps_by_reason: dict[str, list[str]] = {}
    for row in report.unseen:
        if row.unseen.code == HOMELESS:
            apps_by_reason.setdefault(row.unseen.reason, []).append(row.app)
    for reason, apps in apps_by_reason.items():
        sentence = not_committed(apps, reason)
        yield f"{sentence[0].upper()}{sentence[1:]}.", []
    unseen = [row.unseen for row in report.unseen if row.unseen.code != HOMELESS]
    if unseen:
        yield f"The pods of these are not seen: {by_kind(unseen)}.", []
    workloads = {row.workload.resource for row in report.workloads}
    others = (row for row in report.unseen if row.unseen.resource not in workloads)
    if asking := [row for row in others if row.unseen.request]:
        yield "Of those, these ask for reloads and get no stamp:", list(map(_unseen_name, asking))
    is_repository = any(row.app for row in report.workloads) or any(r.app for r in report.unseen)
    if not is_repository and any(entry.code == APP_NOT_RENDERED for entry in unseen):
        yield "To see what the apps deploy, run: krm-reloader repo explain", []
    yield from _unread(report)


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
    yield f"An edit in the input restarts {count}{':' if restarting else '.'}", restarting
    if locked:
        yield "These restart only once the lock is updated:", locked
    if held:
        yield "These get a new stamp, and no running pod restarts:", held
    yield from _notes(report)
    listed = {row.workload.resource for row in report.workloads}
    naming = [r for r in [*report.unseen, *report.rendered] if r.unseen.resource not in listed]
    if naming:
        yield "These name it, so their pods may restart:", list(map(_unseen_name, naming))
    whole = report.whole or report
    named = {row.unseen.resource for row in report.unseen}
    unstamped = (row.unseen for row in whole.unseen if not row.unseen.is_stamped)
    if others := [entry for entry in unstamped if entry.resource not in named]:
        yield f"The pods of these are not seen, and could use it too: {by_kind(others)}.", []
    yield from _unread(report)


def _unread(report: Report) -> Iterator[Paragraph]:
    if report.unread:
        yield "Some files are not built or rendered, such as:", [gap.file for gap in report.unread]


def _notes(report: Report) -> Iterator[Paragraph]:
    """Say once for each kind what a new stamp does, where its row has a note."""
    stamped = (row.workload for row in report.workloads if row.workload.stamps)
    notes = {workload.resource.kind: workload.kind.note for workload in stamped}
    for kind, note in notes.items():
        if note:
            yield f"When a {kind}'s stamp moves, {note}.", []


def _workloads(rows: list[WorkloadRow]) -> str:
    return counted(len(rows), "workload")


def _name(row: WorkloadRow) -> str:
    return f"{row.workload.resource.ref}{_in_app(row.app)}"


def _unseen_name(row: UnseenRow) -> str:
    return f"{row.unseen.resource.ref}{_in_app(row.app)}"


def _in_app(app: str) -> str:
    return f" (in {app})" if app else ""


def _first_obstacles(rows: list[WorkloadRow]) -> list[str]:
    """Keep the answer short enough to stay on the screen."""
    entries = list(map(_obstacles, rows[:_MOST_OBSTACLES]))
    if rest := rows[_MOST_OBSTACLES:]:
        entries.append(f"and {len(rest)} more, which the table shows")
    return entries


def _obstacles(row: WorkloadRow) -> str:
    labels = list(dict.fromkeys(s.label for s in row.sources if s.verdict == row.verdict))
    if len(labels) > _MOST_SOURCES + 1:
        labels[_MOST_SOURCES:] = [f"and {len(labels) - _MOST_SOURCES} more"]
    undelivered = row.undelivered and row.undelivered.reason
    return f"{_name(row)}: {', '.join(filter(None, [row.unmet, undelivered, *labels]))}"
