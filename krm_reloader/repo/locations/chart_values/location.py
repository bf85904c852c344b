"""The stamp location for the workloads of a chart that Argo CD deploys."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from krm_reloader.manifests.fields import Data
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.location import Draft, StampLocation
from krm_reloader.repo.locations.object_edits import ObjectEdit
from krm_reloader.results import field_path

if TYPE_CHECKING:
    from krm_reloader.repo.locations.chart_values.source import ChartSource


@dataclass(frozen=True)
class InChartValues(StampLocation):
    """The values of the chart that renders `resource`.

    `path` is empty, because the file depends on the stamps that all apps need. `repo/stamps`
    chooses that file, and lists it in the draft's `chart_values`.
    """

    chart: "ChartSource"
    edition = 3

    @property
    def key(self) -> Hashable:
        return self.chart, self.resource.ref

    @staticmethod
    def take_out(checkout: Checkout) -> Mapping[str, bytes | None]:
        if not checkout.find_files_containing(b"argoproj.io/"):
            return {}
        from krm_reloader.repo.locations.chart_values import places

        texts = {t: places.remove_all_stamps(t) for t in places.read_stamped_files(checkout)}
        return {old.file: new.encoded() for old, new in texts.items() if new != old}

    @staticmethod
    def strip(data: Data) -> Data:
        from krm_reloader.repo.locations.chart_values.places import drop_inline_values

        return drop_inline_values(data)

    @classmethod
    def write(cls, draft: Draft, placed: Sequence[tuple[Self, ObjectEdit]]) -> None:
        for place, new in draft.chart_values.items():
            text = draft.read(place.path)
            old = place.read_stamps(text)
            if changed := [route for route in {**old, **new} if old.get(route) != new.get(route)]:
                subjects = [field_path((*place.at, *route)) for route in changed]
                draft.put(place.path, place.write_stamps(text, new), subjects)
