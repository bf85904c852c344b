"""Print a plan for a terminal."""

from collections.abc import Iterator

from krm_reloader.plan.change import Change, Plan
from krm_reloader.plan.output import sections
from krm_reloader.plan.output.sections import COSMETIC, REFUSED, Section
from krm_reloader.reports.terminal import Screen

_INDENT = 9


def format_table(plan: Plan, screen: Screen) -> str:
    """Return each object with its reasons below it. The app with the worst change is first."""
    by_section = sections.group_changes(plan.changes)
    by_app: dict[str, list[str]] = {}
    for section, changes in by_section.items():
        for change in () if section is COSMETIC else changes:
            by_app.setdefault(change.app, []).extend(_format_change(section, change, screen))
    blocks = [[screen.heading(f"App {a}"), *lines] if a else lines for a, lines in by_app.items()]
    if COSMETIC in by_section:
        blocks.append(_label(COSMETIC, sections.count_cosmetic(by_section[COSMETIC]), screen))
    summary = sections.summarize(by_section)
    closing = [
        f"Plan: {summary}." if summary else f"{sections.describe_no_changes(plan).capitalize()}."
    ]
    closing += sections.list_notes(plan)
    if REFUSED in by_section:
        closing.append(sections.describe_refusal(plan))
    blocks.append([line for text in closing for line in screen.wrapped(text)])
    return "\n\n".join(map("\n".join, blocks)) + "\n"


def _format_change(section: Section, change: Change, screen: Screen) -> Iterator[str]:
    yield from _label(section, f"{change.kind} {change.full_name}", screen)
    reasons, more = sections.select_reasons(change)
    for reason in [*reasons, f"and {more} more, which --format json lists"] if more else reasons:
        first, *rest = screen.wrapped(reason, _INDENT + 2)
        yield from (f"{' ' * _INDENT}- {first[_INDENT + 2 :]}", *rest)


def _label(section: Section, text: str, screen: Screen) -> list[str]:
    first, *rest = screen.wrapped(text, _INDENT, 2)
    return [screen.painted(section.word, section.colour) + first[len(section.word) :], *rest]
