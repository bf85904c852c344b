"""What `explain` reports, and its answer to whether the reload controller can go."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal, NamedTuple

from krm_reloader.results import Result, shown_key
from krm_reloader.stamping.checks.missing import CLUSTER_PROVIDED
from krm_reloader.stamping.checks.unseen import Unseen
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.sources.pointers import Pointer
from krm_reloader.stamping.workloads import Workload


class Verdict(StrEnum):
    """Whether the controller can go. The members are in order, the worst first."""

    NO = "no"
    UNKNOWN = "unknown"
    YES = "yes"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the verdict on a whole, from those on its parts."""
    return min(verdicts, key=list(Verdict).index, default=Verdict.YES)


class SourceRow(NamedTuple):
    """A dependency in the report. `parameters` are, by config file, those that restart the pod."""

    dependency: Dependency
    pointer: Pointer | None
    parameters: dict[str, list[str]]

    @property
    def label(self) -> str:
        """The source as `Kind/name`."""
        return f"{self.dependency.kind}/{self.dependency.name}"

    @property
    def keys(self) -> list[str] | None:
        """The keys in use, or None for all."""
        keys = self.dependency.coverage.keys
        if keys is None:
            return None
        return sorted(map(shown_key, keys) if self.dependency.kind == "Secret" else keys)

    @property
    def coverage(self) -> Literal["content", "live", "pointer", "missing", "excluded"]:
        """How much of the source its stamp covers."""
        if self.dependency.state != "tracked":
            return self.dependency.state
        if self.dependency.rotation and self.dependency.rotation.is_followed:
            return "live"
        return "pointer" if self.pointer else "content"

    @property
    def is_optional(self) -> bool:
        """Whether the pod starts without it, and no `reload` list asks for it."""
        return self.dependency.is_optional and not self.dependency.is_listed

    @property
    def verdict(self) -> Verdict:
        """Whether every change of the source is seen without the controller."""
        dependency = self.dependency
        if (dependency.kind, dependency.name) == CLUSTER_PROVIDED:
            return Verdict.YES
        if dependency.rotation and not dependency.rotation.can_happen:
            return Verdict.YES
        if self.pointer:
            return Verdict.UNKNOWN if self.pointer.is_doubtful else Verdict.NO
        if dependency.state == "missing":
            return Verdict.UNKNOWN if self.is_optional else Verdict.NO
        return Verdict.NO if dependency.code == "left-to-controller" else Verdict.YES


class WorkloadRow(NamedTuple):
    """A workload and its sources. `unmet` says why it needs the controller, whatever they are."""

    workload: Workload
    namespace: str
    app: str
    sources: list[SourceRow]
    unmet: str
    # The HelmRelease whose chart renders the workload.
    release: str = ""
    # Why its controller may not apply a new stamp, or may apply the stamp before the config.
    undelivered: Pointer | None = None

    @property
    def verdict(self) -> Verdict:
        """Whether the workload can do without the controller."""
        if self.unmet or (self.undelivered and not self.undelivered.is_doubtful):
            return Verdict.NO
        own = Verdict.UNKNOWN if self.undelivered else Verdict.YES
        return worst([own, *(source.verdict for source in self.sources)])


class UnseenRow(NamedTuple):
    """An unseen object, with the namespace that it lands in."""

    unseen: Unseen
    namespace: str
    app: str


class Report(NamedTuple):
    """The workloads and unseen objects of an input. `unread` are files whose objects are not seen.

    `rendered` are the apps that would be unseen, had they not been rendered. `sources` has the kind
    and name of each source in the input. `whole` is the report before any filter narrowed it.
    """

    workloads: list[WorkloadRow]
    unseen: list[UnseenRow]
    rendered: list[UnseenRow]
    unread: list[Result]
    sources: set[tuple[str, str]]
    whole: "Report | None" = None

    @property
    def verdict(self) -> Verdict:
        """Whether the controller can go, as far as what this report holds is concerned."""
        has_workload = any(not row.workload.skipped for row in self.workloads)
        is_all_seen = has_workload and not self.unseen and not self.unread
        own = Verdict.YES if is_all_seen else Verdict.UNKNOWN
        return worst([own, *(row.verdict for row in self.workloads)])
