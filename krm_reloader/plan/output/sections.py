"""What the table and the Markdown share: the sections of a plan, and the reasons that they show."""

from collections.abc import Sequence
from typing import NamedTuple

from krm_reloader.plan.change import Change
from krm_reloader.plan.reasons import Rank

HALF_WAY = "kubectl does not stop at a refusal: the other changes still go through."
MOST_REASONS = 12
_MOST_NOTES = 4


class Section(NamedTuple):
    """A kind of change: its word in the table, ANSI colour, words after its count, and heading."""

    word: str
    colour: str
    total: str
    heading: str


REFUSED = Section("refused", "1;31", "refused", "Refused")
RESTART = Section("restart", "1;33", "to restart", "Pods restart")
MAYBE = Section("maybe", "33", "that may restart pods", "Pods may restart")
UPDATE = Section("update", "36", "to update", "Other updates")
CREATE = Section("create", "32", "to create", "Created")
DELETE = Section("delete", "35", "to delete", "Deleted")
COSMETIC = Section("cosmetic", "2", "cosmetic", "")

ALL = (REFUSED, RESTART, MAYBE, UPDATE, CREATE, DELETE, COSMETIC)
Sections = dict[Section, list[Change]]


def group_changes(changes: Sequence[Change]) -> Sections:
    """Sort changes into the sections that have any, the most serious first."""
    found: dict[str, list[Change]] = {}
    for change in changes:
        is_cosmetic = change.is_cosmetic and change.restarts == "no"
        word = (
            "maybe" if change.restarts == "maybe" else "cosmetic" if is_cosmetic else change.action
        )
        found.setdefault(word, []).append(change)
    return {section: found[section.word] for section in ALL if section.word in found}


def summarize(sections: Sections) -> str:
    """Count the changes of each section."""
    return ", ".join(f"{len(changes)} {section.total}" for section, changes in sections.items())


def count_cosmetic(changes: Sequence[Change]) -> str:
    """Count the cosmetic changes."""
    subject = "1 object changes" if len(changes) == 1 else f"{len(changes)} objects change"
    return f"{subject} only in version labels or ignored fields"


def select_reasons(change: Change, most: int = MOST_REASONS) -> tuple[tuple[str, ...], int]:
    """Return the sentences of the `most` highest reasons and the notes, and a count of the rest."""
    notes = [reason for reason in change.reasons if reason.rank >= Rank.NOTE]
    fields = [reason for reason in change.reasons if reason.rank < Rank.NOTE]
    if not change.is_ignored:
        # Cosmetic reasons are shown only if there are no others.
        fields = [reason for reason in fields if reason.rank is not Rank.COSMETIC] or fields
    shown = list(map(str, (*fields[:most], *notes[: max(_MOST_NOTES, most - len(fields))])))
    more = len(fields) + len(notes) - len(shown)
    if change.restarts == "maybe" and change.action != "update":
        shown.insert(0, "is created" if change.action == "create" else "is deleted")
    return tuple(shown), more
