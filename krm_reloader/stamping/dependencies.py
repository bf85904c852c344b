"""A source as one target uses it."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Literal, NamedTuple

from krm_reloader.stamping.carried import CarriedKey, CarriedVariable
from krm_reloader.stamping.hashes import combined_hash
from krm_reloader.stamping.references import Reference
from krm_reloader.stamping.sources.coverage import Coverage
from krm_reloader.stamping.sources.source import Namesakes

State = Literal["tracked", "missing", "excluded"]

by_name = attrgetter("kind", "name")
_is_optional = attrgetter("optional")


class Rotation(NamedTuple):
    """What `followRotation` decided for a Secret that an ExternalSecret makes.

    If the rotation is followed, `code` and `reason` say why the restart is wider than needed, or
    are empty. Otherwise they say why the source stays a pointer. Without `can_happen`, the Secret
    changes only with a commit. `is_committed` says that Git already holds the release's patch.
    """

    is_followed: bool
    code: str = ""
    reason: str = ""
    can_happen: bool = True
    is_committed: bool = False


class Dependency(NamedTuple):
    """One source name that a target uses: its references, the objects behind it, and their hashes.

    `code` and `reason` say why it is excluded. `is_listed` says that a `reload` annotation names
    it, and `is_pattern` that its name is a pattern there that matches nothing.

    `has_checksum` is set with the code `left-to-chart`, and says that the pod template has a
    checksum annotation from its chart. `doubt` says why the cluster may hold other content.
    """

    kind: str
    name: str
    references: list[Reference]
    sources: Namesakes
    coverage: Coverage = Coverage(None)
    state: State = "missing"
    hashes: frozenset[str] = frozenset()
    code: str = ""
    reason: str = ""
    is_listed: bool = False
    is_pattern: bool = False
    rotation: Rotation | None = None
    has_checksum: bool = False
    doubt: str = ""
    # The used keys whose Flux variables an annotation carries.
    carried: Mapping[str, CarriedKey] = {}

    @property
    def hash(self) -> str | None:
        """The hash of everything behind the name."""
        return combined_hash((self.name, value) for value in self.hashes) if self.hashes else None

    @property
    def variables(self) -> list[CarriedVariable]:
        """The expressions that the annotation carries for this source, sorted."""
        return sorted({variable for key in self.carried.values() for variable in key.variables})

    @property
    def required_keys(self) -> set[str]:
        """The keys without which the pod does not start."""
        return {key for reference in self.references for key in reference.required}

    @property
    def is_optional(self) -> bool:
        """Whether the pod starts without the source."""
        return all(map(_is_optional, self.references))
