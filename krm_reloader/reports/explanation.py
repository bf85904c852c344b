"""What `explain` reports: workloads, unseen objects, and what blocks removing the controller."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Literal, NamedTuple

from krm_reloader.manifests.resource import Resource
from krm_reloader.reports.verdict import Verdict
from krm_reloader.results import Result, shown_key
from krm_reloader.stamping.checks.unseen import Unseen
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.sources.pointers import Pointer
from krm_reloader.stamping.workloads import Workload

# The variant of a blocker on an unseen app whose target namespace is out of scope.
OTHER_NAMESPACE = "other-namespace"


class Need(Enum):
    """What an object needs from a reload controller or from stamps."""

    # An edit of its sources must restart it.
    RESTARTS = auto()
    # It does not opt in, or the user has excluded all of its sources.
    NOT_TRACKED = auto()
    # It uses no source, runs no pods, or is a CronJob, whose next Job reads the new config.
    NOTHING = auto()
    # The settings leave it alone, so the answer is not about it.
    OUT_OF_SCOPE = auto()
    # It is unseen, and `repo.reviewed` lists it.
    REVIEWED = auto()


class Blocker(NamedTuple):
    """One reason why an object needs the controller, or with `is_doubtful` may need it."""

    code: str
    reason: str
    is_doubtful: bool = False
    # The source as `Kind/name`, if the reason is about one source.
    source: str = ""
    # Tells apart blockers that share a code and have different cures.
    variant: str = ""
    # If a chart is missing from the cache, the servers of all the charts that are missing.
    hosts: tuple[str, ...] = ()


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
        """Whether the pod starts without the source, and no `reload` list asks for the source."""
        return self.dependency.is_optional and not self.dependency.is_listed


class WorkloadRow(NamedTuple):
    """A workload and its sources. The pods of a HelmRelease may run in another namespace."""

    workload: Workload
    namespace: str
    pod_namespace: str
    app: str
    sources: list[SourceRow]
    need: Need
    blockers: list[Blocker]
    # The HelmRelease whose chart renders the workload.
    release: str = ""
    # For a HelmRelease that is stamped as a whole, the chart's workloads that a new stamp restarts.
    restarts: Sequence[str] | None = None

    @property
    def resource(self) -> Resource:
        """The workload's object."""
        return self.workload.resource


class UnseenRow(NamedTuple):
    """An unseen object. `pod_namespace` is empty if the object may deploy to any namespace."""

    unseen: Unseen
    namespace: str
    pod_namespace: str
    app: str
    need: Need
    blockers: list[Blocker]
    release: str = ""

    @property
    def resource(self) -> Resource:
        """The unseen object."""
        return self.unseen.resource


Row = WorkloadRow | UnseenRow


class Report(NamedTuple):
    """The workloads and unseen objects of an input."""

    workloads: list[WorkloadRow]
    unseen: list[UnseenRow]
    # The apps that would be unseen if the run had not rendered them.
    rendered: list[UnseenRow]
    # The files whose objects are not seen.
    unread: list[Result]
    # The kind and name of each source in the input.
    sources: set[tuple[str, str]]
    # The report before `--workload` or `--source` narrowed it.
    whole: "Report | None" = None
    # Whether `repo stamp` would change nothing. None outside the `repo` commands.
    is_current: bool | None = None
    # Whether workloads with no Reloader annotation count as restarted by the controller.
    reloads_all: bool = False
    # The objects of the apps that `--apps` leaves out.
    unselected: Sequence[Row] = ()

    @property
    def rows(self) -> list[Row]:
        """The workloads, and then the unseen objects. One object can be both."""
        return [*self.workloads, *self.unseen]

    @property
    def blockers(self) -> list[tuple[Row, Blocker]]:
        """Every blocker, after the object that it belongs to."""
        return [(row, blocker) for row in self.rows for blocker in row.blockers]

    @property
    def verdict(self) -> Verdict:
        """Whether the controller can be removed. Only this property decides that."""
        doubts = [blocker.is_doubtful for _, blocker in self.blockers]
        if not all(doubts):
            return Verdict.NO
        has_workload = any(not row.workload.skipped for row in self.workloads)
        return Verdict.UNKNOWN if doubts or self.unread or not has_workload else Verdict.YES
