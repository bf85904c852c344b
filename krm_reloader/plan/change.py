"""The result of planning: one change for each object."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from krm_reloader.plan.reasons import Rank, Reason, Why
from krm_reloader.results import Result

# The most serious action is first, as in the JSON.
Action = Literal["refused", "restart", "update", "create", "delete"]
Restarts = Literal["yes", "maybe", "no"]


class Change(NamedTuple):
    """What an apply does to one object."""

    kind: str
    namespace: str  # Empty for a cluster-scoped object
    name: str
    action: Action
    reasons: list[Reason]
    restarts: Restarts = "no"
    is_ignored: bool = False  # Only fields under `ignoreChanges` restart its pods.
    app: str = ""
    is_skipped: bool = False  # The app's controller does not create, update or delete the object.
    release: str = ""  # The HelmRelease whose chart renders the object
    # Before edition 3, the changes of the workloads that this change restarts inside a chart.
    workloads: "Sequence[Change] | None" = None

    @property
    def is_empty(self) -> bool:
        """Whether the apply leaves the object as it is."""
        return self.action == "update" and not self.reasons

    @property
    def is_cosmetic(self) -> bool:
        """Whether only version labels and fields under `ignoreChanges` differ."""
        ranks = {reason.rank for reason in self.reasons} - {Rank.NOTE}
        return ranks == {Rank.COSMETIC} and (self.restarts == "no" or self.is_ignored)

    @property
    def has_caution(self) -> bool:
        """Whether the change may not do what its author expects."""
        return any(reason.rank is Rank.CAUTION for reason in self.reasons)

    @property
    def waits(self) -> bool:
        """Whether the change is applied only after someone resumes or syncs an app."""
        return any(reason.kind is Why.WAITS for reason in self.reasons)

    @property
    def full_name(self) -> str:
        """`namespace/name`, or the name alone for a cluster-scoped object."""
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def add_reasons(self, reasons: Iterable[Reason]) -> "Change":
        """Return the change with more reasons after its own."""
        return self._replace(reasons=[*self.reasons, *reasons])


class Plan(NamedTuple):
    """The changes, the warnings, and `notes` on the plan as a whole."""

    changes: list[Change]
    results: Sequence[Result] = ()
    notes: Sequence[str] = ()
    is_of_apps: bool = False  # Flux or Argo CD applies the changes, and not kubectl.
    unseen_apps: Sequence[str] = ()  # The apps that could not be built, in whole or in part
    unseen_objects: Sequence[str] = ()  # The objects whose pods are out of sight, such as a chart's


def join_plans(plans: Sequence[Plan]) -> Plan:
    """Return the plans of several clusters as one plan."""
    return Plan(
        sort_changes(change for part in plans for change in part.changes),
        list(dict.fromkeys(result for part in plans for result in part.results)),
        list(dict.fromkeys(note for part in plans for note in part.notes)),
        any(part.is_of_apps for part in plans),
        [name for part in plans for name in part.unseen_apps],
        [name for part in plans for name in part.unseen_objects],
    )


def sort_changes(changes: Iterable[Change]) -> list[Change]:
    """Sort changes by action, the most serious first, and then by app and name."""
    order = get_args(Action).index
    return sorted(changes, key=lambda c: (order(c.action), c.app, c.namespace, c.kind, c.name))
