"""What the table and the Markdown share: the sections of a plan, and the reasons that they show."""

from collections.abc import Sequence
from typing import NamedTuple

from krm_reloader.plan.change import Change, Plan
from krm_reloader.plan.reasons import Rank, Reason, Why, join_names, name_object
from krm_reloader.reports.terminal import counted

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
SKIPPED = Section("skipped", "33", "not applied", "Not applied")
KEPT = Section("kept", "35", "kept", "Removed from Git, but kept in the cluster")
COSMETIC = Section("cosmetic", "2", "cosmetic", "")

ALL = (REFUSED, RESTART, MAYBE, UPDATE, CREATE, DELETE, SKIPPED, KEPT, COSMETIC)
Sections = dict[Section, list[Change]]


def group_changes(changes: Sequence[Change]) -> Sections:
    """Sort changes into the sections that have any, the most serious first."""
    found: dict[str, list[Change]] = {}
    for change in changes:
        found.setdefault(_choose_section(change), []).append(change)
    return {section: found[section.word] for section in ALL if section.word in found}


def _choose_section(change: Change) -> str:
    if change.is_skipped:
        return "kept" if change.action == "delete" else "skipped"
    if change.restarts == "maybe":
        return "maybe"
    return "cosmetic" if change.is_cosmetic and change.restarts == "no" else change.action


def list_notes(plan: Plan) -> list[str]:
    """Return the notes on the plan as a whole, starting with what it could not look into."""
    unseen = [
        f"{counted(len(names), noun)} ({join_names(list(dict.fromkeys(names)), 3)})"
        for noun, names in (("app", plan.unseen_apps), ("object", plan.unseen_objects))
        if names
    ]
    note = (
        f"This plan does not cover the workloads of {' and '.join(unseen)}; run krm-reloader repo "
        "explain to see why."
    )
    return [note, *plan.notes] if unseen else list(plan.notes)


def describe_no_changes(plan: Plan) -> str:
    """Return the summary of a plan that has no changes."""
    is_partial = plan.unseen_apps or plan.unseen_objects
    return "no changes in the objects that could be checked" if is_partial else "no changes"


def describe_refusal(plan: Plan) -> str:
    """Say what a refusal means for the other changes."""
    if plan.is_of_apps:
        return (
            "If the API server refuses a change, that app fails to sync, and the app's other "
            "changes may not be applied."
        )
    return "If the API server refuses a change, kubectl still applies the other changes."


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
    if change.workloads is not None:
        notes = [reason for reason in notes if reason.kind is not Why.NOT_RENDERED]
        notes[:0] = list(map(_describe_workload, change.workloads)) or [Why.RENDERED_NONE()]
    fields = [reason for reason in change.reasons if reason.rank < Rank.NOTE]
    if not change.is_ignored:
        # Cosmetic reasons are shown only if there are no others.
        fields = [reason for reason in fields if reason.rank is not Rank.COSMETIC] or fields
    shown = list(map(str, (*fields[:most], *notes[: max(_MOST_NOTES, most - len(fields))])))
    more = len(fields) + len(notes) - len(shown)
    if change.is_skipped and change.action == "create":
        shown.insert(0, "is new in Git")
    elif change.restarts == "maybe" and change.action != "update":
        shown.insert(0, "is created" if change.action == "create" else "is deleted")
    return tuple(shown), more


def _describe_workload(change: Change) -> Reason:
    verb = {"refused": "is refused", "restart": "restarts"}.get(change.action, "may restart")
    return Why.RENDERED(workload=name_object(change), verb=verb, why=change.reasons[0])
