"""The answer to "Can I remove the controller?", on one screen."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import product

from krm_reloader.reports.causes import LOCK, Cause, find_cause
from krm_reloader.reports.explanation import OTHER_NAMESPACE, Blocker, Need, Report, Row
from krm_reloader.reports.terminal import Screen, counted
from krm_reloader.reports.verdict import Verdict
from krm_reloader.results import printable
from krm_reloader.stamping.sources.pointers import is_locked

# Spells a `repo` command, from the words after `repo`, with the options of this run.
SpellCommand = Callable[..., str]
_Found = list[tuple[Row, Blocker]]

_MOST_LINES = 35
_MOST_EXAMPLES = 5
_MOST_HOSTS = 12
_MOST_FILES = 5
_LONGEST_REASON = 240
_LOCK_NEEDS = (
    "repo lock needs an HMAC key in KRM_RELOADER_HMAC_KEY, and --cluster NAME if the repository "
    "has several clusters."
)
_NEEDS = {
    Need.RESTARTS: "Covered",
    Need.NOT_TRACKED: "Not tracked",
    Need.NOTHING: "Need no restart",
    Need.REVIEWED: "Reviewed",
    Need.OUT_OF_SCOPE: "Out of scope",
}


def spell_repo_command(*words: str) -> str:
    """Spell a `repo` command that has no options but these words."""
    return printable(shlex.join(["krm-reloader", "repo", *words]))


def format_answer(report: Report, screen: Screen, spell: SpellCommand) -> list[str]:
    """Give the verdict, each cause with its cure, and what to do next."""
    opening = [screen.heading("Can I remove the controller?")]
    opening += [line for text in _state_verdict(report) for line in screen.wrapped(text)]
    groups: dict[Cause, _Found] = {}
    for row, blocker in report.blockers:
        cause = find_cause(blocker, report.is_current is not None)
        groups.setdefault(cause, []).append((row, blocker))
    closing = screen.wrapped(_LOCK_NEEDS) if any(LOCK in cause.cure for cause in groups) else []
    closing += _advise(report, screen, spell)
    ordered = sorted(groups.items(), key=lambda item: _rank(item[1]))
    described = [_describe_cause(cause, found, screen, spell) for cause, found in ordered]
    # A long reason is shown only if there is room, or if it holds the only cure. The lines that
    # are left go to more examples, for each cause in turn.
    room = _MOST_LINES - len(opening) - len(closing) - 2
    shown = [int(not (cause.cure and cause.shows_reason)) for cause, _ in ordered]

    def lay_out() -> list[str]:
        return [line for describe, n in zip(described, shown, strict=True) for line in describe(n)]

    for _, index in product(range(_MOST_EXAMPLES), range(len(shown))):
        shown[index] += 1
        if shown[index] > _MOST_EXAMPLES or len(lay_out()) > room:
            shown[index] -= 1
    return [*opening, *(line for part in (lay_out(), closing) if part for line in ["", *part])]


def _state_verdict(report: Report) -> Iterator[str]:
    if report.whole and report.whole.verdict != report.verdict:
        yield (
            f"{report.whole.verdict.title()}, for the whole input. For only the objects that "
            "match your filter:"
        )
    blocked = _count(row for row, _ in report.blockers)
    certain = _count(row for row, blocker in report.blockers if not blocker.is_doubtful)
    needs = _tally_needs(report)
    is_outside = any(blocker.variant == OTHER_NAMESPACE for _, blocker in report.blockers)
    scope = " in scope" if needs[Need.OUT_OF_SCOPE] and not is_outside else ""
    if report.verdict == Verdict.NO:
        more = f", and {blocked - certain} more may need it" if blocked > certain else ""
        yield f"No: Reloader is still needed for {counted(certain, 'workload')}{scope}{more}."
    elif blocked:
        yield f"Unknown: {counted(blocked, 'object')}{scope} may still need Reloader."
    elif report.unread:
        yield "Unknown: some files in the input are not built or rendered."
    elif report.verdict == Verdict.UNKNOWN:
        yield f"Unknown: no workload{scope or ' here'} can be stamped."
    elif report.is_current is False:
        yield f"Yes, but write the stamps first. After that, no workload{scope} needs Reloader."
    else:
        yield f"Yes: no workload{scope} needs Reloader once the stamps are deployed."
    if needs:
        yield " ".join(f"{word}: {needs[need]}." for need, word in _NEEDS.items() if needs[need])


def _count(rows: Iterable[Row]) -> int:
    return len({(row.app, row.resource) for row in rows})


def _tally_needs(report: Report) -> Counter[Need]:
    """Count the objects that have no blocker, by what they need."""
    blocked = {(row.app, row.resource) for row, _ in report.blockers}
    podless = {row.resource for row in report.unseen if not row.unseen.has_pods}
    needs = {
        (row.app, row.resource): row.need for row in report.rows if row.resource not in podless
    }
    needs |= {(row.app, row.resource): Need.OUT_OF_SCOPE for row in report.unselected}
    return Counter(need for key, need in needs.items() if key not in blocked)


def _rank(found: _Found) -> tuple[bool, int]:
    return all(blocker.is_doubtful for _, blocker in found), -_count(row for row, _ in found)


def _describe_cause(
    cause: Cause, found: _Found, screen: Screen, spell: SpellCommand
) -> Callable[[int], list[str]]:
    """Return a function that gives the lines of a cause, with some number of examples."""
    examples = _list_examples(found, cause.shows_reason)
    title = list(map(screen.heading, screen.wrapped(f"{cause.title} ({len(examples)}):", 0, 2)))
    cure = screen.wrapped(f"Fix: {cause.cure}.", 2, 2) if cause.cure else []
    hosts = sorted({host for _, blocker in found for host in blocker.hosts})
    if len(hosts) > _MOST_HOSTS:
        cure = [f"  Fix: {spell('fetch', '--allow-remote')}"]
        cure += [
            (
                f"    Or run repo fetch to list the {len(hosts)} hosts, and pass --allow-host for "
                "each."
            )
        ]
    elif hosts:
        cure = [f"  Fix: {spell('fetch', *(w for h in hosts for w in ('--allow-host', h)))}"]
    if hosts:
        cure += ["    If you are offline, use a local copy with --checkout REPOSITORY/CHART=PATH."]

    def describe(count: int) -> list[str]:
        listed = examples[:count]
        if listed and (more := len(examples) - len(listed)):
            rest = f"{more} more" if more > 1 else examples[-1].partition(": ")[0]
            listed[-1] += f" (and {rest})"
        return [*title, *(line for text in listed for line in screen.wrapped(text, 2, 2)), *cure]

    return describe


def _list_examples(found: _Found, shows_reason: bool) -> list[str]:
    """Return a line for each object, those with the most common reason first."""
    reasons = Counter(blocker.reason for _, blocker in found)
    by_object: dict[object, _Found] = {}
    for row, blocker in sorted(found, key=lambda pair: -reasons[pair[1].reason] * shows_reason):
        by_object.setdefault((row.app, row.resource), []).append((row, blocker))
    names = Counter(own[0][0].resource.ref for own in by_object.values())
    lines, said = [], set()
    for (row, blocker), *others in by_object.values():
        sources = [b.source for b in (blocker, *(b for _, b in others)) if b.source]
        if len(sources) > 2:
            sources[1:] = [f"{len(sources) - 1} other ConfigMaps or Secrets"]
        reason = blocker.reason if shows_reason and blocker.reason not in said else ""
        said.add(reason)
        if len(reason) > _LONGEST_REASON:
            reason = f"{reason[:_LONGEST_REASON]}..."
        app = f" (in {row.app})" if row.app and names[row.resource.ref] > 1 else ""
        lines.append(
            ": ".join(filter(None, [f"{row.resource.ref}{app}", ", ".join(sources), reason]))
        )
    return lines


def _advise(report: Report, screen: Screen, spell: SpellCommand) -> Iterator[str]:
    if report.unread:
        files = ", ".join(gap.file for gap in report.unread[:_MOST_FILES])
        yield from screen.wrapped(f"Some files are not built or rendered, such as: {files}", 0, 2)
    if report.is_current is False:
        yield f"Some stamps are missing or stale. Run: {spell('stamp')}"
        yield "  Add --no-restart if the running pods already have this config."
    if not report.whole:
        yield from _confine(report, screen)
    if any(is_locked(source.dependency) for row in report.workloads for source in row.sources):
        yield "A change to an object in a lock file restarts pods only after you update the lock."
    if report.blockers and report.is_current is not None:
        if report.reloads_all:
            hint = "If Reloader runs without --auto-reload-all, set autoReloadAll: false."
            yield from screen.wrapped(hint)
        yield (
            "--format table lists every workload. --format json lists every reason to keep "
            "Reloader."
        )


def _confine(report: Report, screen: Screen) -> Iterator[str]:
    """Give the Reloader flags that leave it the blockers and the objects that are out of scope."""
    outside = [row for row in report.rows if row.need is Need.OUT_OF_SCOPE]
    outside += report.unselected
    rows = [*(row for row, _ in report.blockers), *outside]
    namespaces = sorted({row.pod_namespace for row in rows} - {""})
    if not namespaces:
        return
    flags = [f"--namespaces={','.join(namespaces)}"]
    kinds = {blocker.source.partition("/")[0] for _, blocker in report.blockers}
    if kinds == {"Secret"} and not outside:
        flags.append("--resources-to-ignore=configmaps")
    parts = ["the objects listed above"] * bool(report.blockers) + [
        "the objects that are out of scope"
    ] * bool(outside)
    sentence = f"To limit Reloader to {' and '.join(parts)}, give it these flags"
    if anywhere := _count(row for row in rows if not row.pod_namespace):
        sentence += (
            f" (also add the namespaces used by {counted(anywhere, 'app')} with no target "
            "namespace)"
        )
    yield from screen.wrapped(f"{sentence}:")
    yield f"  {printable(shlex.join(flags))}"
