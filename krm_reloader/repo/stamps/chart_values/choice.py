"""What a run chooses for the values of charts. A run with no such charts loads only this module."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.locations.location import StampLocation
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.stamps.kept import Deployed
from krm_reloader.results import Result

if TYPE_CHECKING:
    from krm_reloader.repo.locations.chart_values.places import ValuesPlace
    from krm_reloader.repo.locations.chart_values.text import ValuesStamps


class ValuesChoice(NamedTuple):
    """`places` has each place that this run decides, with no stamps if that place must have none.

    A chart's workload in `deployed` has all the stamps that reach it, which can be those of other
    workloads too, or else a location with an obstacle.
    """

    deployed: list[Deployed]
    places: Mapping["ValuesPlace", "ValuesStamps"] = {}
    results: Sequence[Result] = ()
    # For each values path that has stamps or gets them, the workloads that the path reaches.
    reached: Sequence[Sequence[Deployed]] = ()


@dataclass
class ValuesChooser:
    """Reads and chooses stamps where no app has a chart whose values take stamps."""

    repository: Repository

    def read(self, location: StampLocation) -> Resource:
        """Return the workload of any location with its committed stamps."""
        return location.read(self.repository.checkout)

    def choose(self, deployed: list[Deployed]) -> ValuesChoice:
        """Put the stamps of each chart's workloads at their values paths, and choose the files."""
        return ValuesChoice(deployed)
