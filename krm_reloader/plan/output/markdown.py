"""Print a plan as a comment for a pull request."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from krm_reloader.plan.change import Change, Plan
from krm_reloader.plan.output import sections
from krm_reloader.plan.output.sections import MOST_REASONS, select_reasons
from krm_reloader.plan.reasons import join_names
from krm_reloader.regex import regex
from krm_reloader.reports.terminal import counted
from krm_reloader.results import printable

# GitHub takes 65,536 characters in a comment.
_LONGEST_COMMENT = 60_000
_LONGEST_REASON = 2_000
# The restarts get about this many lines before their lesser reasons are folded away.
_RESTART_LINES = 24
# A plan of a repository gets this many lines before the details, and names this many in a line.
_SCREEN_LINES, _MOST_NAMES = 30, 15
_PROSE = regex(r"\(?(?:[A-Za-z]+(?:'s|-side)?|[0-9]{1,6}(?![.)]))[,;:.)]*")
# One of our commands is one word, so that it gets one code span.
_WORD = regex(r"(?:krm-reloader )?repo (?:stamp|explain|fetch)(?: --[a-z-]+)*[,;.]?(?!\S)|\S+")


class _Listing(NamedTuple):
    """Changes under a heading, or folded away under a summary, with `most` reasons for each."""

    title: str
    changes: list[Change]
    is_folded: bool = False
    most: int = MOST_REASONS
    is_brief: bool = False  # Only the objects' names, in one line


def format_markdown(plan: Plan) -> str:
    """Return a comment that fits a pull request. If it is too long, drop the mildest changes."""
    by_section = sections.group_changes(plan.changes)
    parts = [f"### Plan: {sections.summarize(by_section) or sections.describe_no_changes(plan)}\n"]
    parts += [f"\n{_escape(note)}\n" for note in sections.list_notes(plan)]
    room, left_out = _LONGEST_COMMENT - sum(map(len, parts)), 0
    for listing in _fit_screen(list(_arrange(plan, by_section)), plan):
        items = []
        for text, count in _format_items(listing):
            room -= len(text)
            if room >= 0:
                items.append(text)
            else:
                left_out += count
        if items and listing.is_folded:
            body = "".join(items)
            parts.append(f"\n<details><summary>{listing.title}</summary>\n\n{body}\n</details>\n")
        elif items:
            parts.append(f"\n#### {listing.title}\n\n{''.join(items)}")
    if sections.COSMETIC in by_section:
        parts.append(f"\n{sections.count_cosmetic(by_section[sections.COSMETIC])}.\n")
    if left_out:
        parts.append(
            f"\n{left_out} more changes do not fit in this comment; `--format json` lists every "
            "change.\n"
        )
    return "".join(parts)


def _arrange(plan: Plan, by_section: sections.Sections) -> Iterator[_Listing]:
    refused, restart, maybe, update, create, delete, skipped, kept, _ = (
        _Listing(section.heading, by_section.get(section, [])) for section in sections.ALL
    )
    restarting = [*restart.changes, *maybe.changes]
    most = _count_reasons_that_fit(restarting)
    risky = [change for change in update.changes if change.has_caution]
    plain = [change for change in update.changes if not change.has_caution]
    cut = [
        change for change in restarting if select_reasons(change, most) != select_reasons(change)
    ]
    yield refused._replace(title=f"{refused.title}\n\n{sections.describe_refusal(plan)}")
    yield from (restart._replace(most=most), maybe._replace(most=most))
    yield from (_Listing("Updates to check", risky), skipped, delete, kept)
    yield _Listing("More reasons for the restarts", cut, is_folded=True, most=3 * MOST_REASONS)
    for title, changes in ((update.title, plain), (create.title, create.changes)):
        yield _Listing(f"{title} ({len(changes)})", changes, is_folded=True)


def _fit_screen(listings: list[_Listing], plan: Plan) -> list[_Listing]:
    """If a repository's plan is too long, show only the names in its longest lists."""

    def count_lines(listing: _Listing) -> int:
        return sum(text.count("\n") for text, _ in _format_items(listing))

    shown = {i: count_lines(listing) for i, listing in enumerate(listings) if not listing.is_folded}
    details = []
    while plan.is_of_apps and sum(shown.values()) > _SCREEN_LINES:
        index = max(shown, key=shown.__getitem__)
        title, changes, *_ = listings[index]
        title = title.partition("\n")[0]
        details.append(_Listing(f"{title}: the reasons ({len(changes)})", changes, is_folded=True))
        listings[index], shown[index] = listings[index]._replace(is_brief=True), 1
    return [*listings[: len(shown)], *details, *listings[len(shown) :]]


def _count_reasons_that_fit(changes: list[Change]) -> int:
    """Return how many reasons each change can show within the restarts' lines: at least one."""
    for most in range(MOST_REASONS, 1, -1):
        if sum(1 + len(select_reasons(change, most)[0]) for change in changes) <= _RESTART_LINES:
            return most
    return 1


def _format_items(listing: _Listing) -> Iterator[tuple[str, int]]:
    """Yield list items and their numbers of objects. Objects with equal reasons share an item."""
    if listing.is_brief:
        names = [_quote(printable(change.full_name)) for change in listing.changes]
        yield f"- {join_names(names, _MOST_NAMES)}\n", len(names)
        return
    for app, changes in groupby(sorted(listing.changes, key=attrgetter("app")), attrgetter("app")):
        alike: dict[tuple[str, tuple[str, ...], int], list[Change]] = {}
        for change in changes:
            alike.setdefault((change.kind, *select_reasons(change, listing.most)), []).append(
                change
            )
        head, indent = (f"- App {_quote(printable(app))}\n", "  ") if app else ("", "")
        for (kind, lines, more), group in alike.items():
            tail = f" ({counted(more, 'more reason')} not shown)" if more else ""
            body = "".join(f"{indent}  - {_escape(line)}\n" for line in lines)
            for start in range(0, len(group), MOST_REASONS):
                some = group[start : start + MOST_REASONS]
                places = ", ".join(_quote(printable(change.full_name)) for change in some)
                yield f"{head}{indent}- {_escape(kind)} {places}{tail}\n{body}", len(some)
                head = ""


def _escape(text: str) -> str:
    """Put all but plain words in code spans, where even a mention of a user does nothing.

    >>> _escape("key @octocat changes")
    'key `@octocat` changes'
    """
    text = " ".join(printable(text).split())
    if len(text) > _LONGEST_REASON:
        text = f"{text[:_LONGEST_REASON]} (cut short)"
    return _WORD.sub(_escape_word, text)


def _escape_word(match: re.Match[str]) -> str:
    """Quote a word unless it is plain. Leave the punctuation around the word outside the quotes."""
    word = match[0]
    core = word.removeprefix("(").rstrip(",;:.)") or word
    return word if _PROSE.fullmatch(word) else word.replace(core, _quote(core), 1)


def _quote(text: str) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence, pad = "`" * (longest + 1), " " * bool(longest)
    return f"{fence}{pad}{text}{pad}{fence}"
