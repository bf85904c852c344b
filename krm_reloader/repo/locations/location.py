"""What every stamp location can do, and the draft of files that the locations write to."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, Self

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.object_edits import ObjectEdit

if TYPE_CHECKING:
    from krm_reloader.repo.locations.chart_values.places import ValuesPlace
    from krm_reloader.repo.locations.chart_values.text import ValuesStamps


@dataclass(frozen=True)
class StampLocation:
    """The place in the checkout that holds the stamps of one workload.

    `path` is a file of the checkout. `resource` is the workload as that place sees it: for example,
    before Flux fills in its variables. `obstacle` says why no stamps can be committed.
    """

    path: str
    resource: Resource
    obstacle: str = field(default="", kw_only=True)
    # The first edition that commits stamps in this kind of place.
    edition: ClassVar[int] = 1
    # Whether the place can hold any edit of an object, and not only stamps.
    holds_any_object: ClassVar[bool] = False

    @property
    def key(self) -> Hashable:
        """Equal for the workloads that several apps build from one object of the checkout."""
        return self.path, self.resource.ref

    @staticmethod
    def take_out(checkout: Checkout) -> Mapping[str, bytes | None]:
        """Return the file contents with which a build shows no stamps from this kind of place.

        A location that can replace its stamps in a built object need not take them out.
        """
        return {}

    def read(self, checkout: Checkout) -> Resource:
        """Return `resource` with the stamps that are committed here, or raise `ReloaderError`."""
        return self.resource

    @staticmethod
    def strip(data: Data) -> Data:
        """Return another object without what this kind of place may write in that object.

        A rebuild must show every object that is no workload unchanged, apart from that.
        """
        return data

    @property
    def holder(self) -> Hashable:
        """What holds the stamps, perhaps with those of other workloads: usually the file."""
        return self.path

    @classmethod
    def write(cls, draft: "Draft", placed: Sequence[tuple[Self, ObjectEdit]]) -> None:
        """Edit the draft so that each location holds exactly the edits that are placed there."""


class Locator(Protocol):
    """Finds the stamp location of each object of one build."""

    @property
    def kustomizations(self) -> Sequence[str]:
        """All that a location could name, so that a stamps file which is not needed is removed."""

    def locate(self, resource: Resource) -> StampLocation:
        """Say where the stamps of one of the build's objects go."""


class KnownLocations(NamedTuple):
    """A `Locator` for a build that knows every location at once."""

    locations: Mapping[Resource, StampLocation] = {}
    kustomizations: Sequence[str] = ()

    def locate(self, resource: Resource) -> StampLocation:
        """Say where the stamps of one of the build's objects go."""
        return self.locations[resource]


def refuse_stamps(resource: Resource, obstacle: str) -> StampLocation:
    """Return the location of a workload whose stamps cannot be committed."""
    return StampLocation("", resource, obstacle=obstacle)


class FileEdit(NamedTuple):
    """A path in the checkout, its old and new content (None for no file), and what changes."""

    path: str
    old: bytes | None
    new: bytes | None
    subjects: list[str]


@dataclass
class Draft:
    """The checkout, with the edits that the locations have made so far.

    The stamps file of each of `kustomizations` keeps only what is in `placed`, unless the
    kustomization `is_hidden`: an unseen app may need the rest. A location that lies inside another
    object adds an edit of that object to `placed`. `is_decided` says whether the run may remove
    stamps from a file that no location names.
    """

    checkout: Checkout
    kustomizations: Collection[str]
    placed: list[tuple[StampLocation, ObjectEdit]]
    is_hidden: Callable[[str], bool]
    is_decided: Callable[[str], bool]
    # The location of each HelmRelease that is rendered, and whether its post-renderer is kept.
    releases: Sequence[tuple[StampLocation, bool]]
    # The stamps for each place of a chart's values that the run decides.
    chart_values: Mapping["ValuesPlace", "ValuesStamps"] = field(default_factory=dict)
    edits: dict[str, FileEdit] = field(default_factory=dict)
    _texts: dict[str, Text] = field(default_factory=dict)

    def read(self, path: str) -> Text:
        """Read a file as the draft has it."""
        return self._texts.get(path) or self.checkout.read(path)

    def put(self, path: str, text: Text | None, subjects: Sequence[str] = ()) -> None:
        """Replace or create a file, or remove it for None. `subjects` name what changes."""
        old = self.checkout.read(path).encoded() if self.checkout.has(path) else None
        earlier = self.edits[path].subjects if path in self.edits else []
        self.edits[path] = FileEdit(path, old, text and text.encoded(), [*earlier, *subjects])
        if text:
            self._texts[path] = text
