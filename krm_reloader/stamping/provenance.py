"""What the caller knows about an object, which the object itself does not show."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.carried import CarriedKey
from krm_reloader.stamping.dependencies import Rotation
from krm_reloader.stamping.selection import Annotated
from krm_reloader.stamping.stamps import is_stamp_annotation


class Provenance(NamedTuple):
    """How an object was built."""

    # The HelmRelease or app whose chart rendered the object, by any name that is unique in the run.
    chart: str = ""
    # Whether that chart comes from outside the checkout, where a new version can change its files.
    is_chart_fetched: bool = False
    # That HelmRelease. Its Reloader annotations and its owner count for its workloads too.
    release: Resource | None = None
    # For a HelmRelease with `kubeConfig`, the objects of the cluster where its pods run.
    pod_cluster: Sequence[Resource] = ()
    # For each key of a ConfigMap that Flux's substitution changes, the text before that. It is
    # empty if Flux changes no key, and None if the caller does not know.
    variable_texts: Mapping[str, str] | None = None
    # Fills in Flux's variables as they are filled in for this object, or for its HelmRelease. It is
    # equal for the objects of one Kustomization, and None where Flux substitutes nothing.
    fill_in: Callable[[str], str] | None = None
    # The keys of a ConfigMap whose variables the workloads with the same `fill_in` may carry.
    carried: Mapping[str, CarriedKey] = {}
    # Why the content may be different in the cluster, such as "it depends on an encrypted value".
    doubt: str = ""
    # The strategy, if the place where the stamps are committed can hold only one kind of stamp.
    strategy: str = ""
    # For a workload, what `followRotation` decided for each Secret that an ExternalSecret makes.
    rotations: Mapping[str, Rotation] = {}


class Provenances:
    """Finds an object's provenance, also after a rule for config files has rewritten the object."""

    def __init__(self, given: Mapping[Resource, Provenance]) -> None:
        self.given = given
        self._by_place = {resource.place or resource: known for resource, known in given.items()}

    def find(self, resource: Resource) -> Provenance:
        """Return what is known, which for an object that is not listed is nothing."""
        return self._by_place.get(resource.place or resource, _UNKNOWN) if self.given else _UNKNOWN


_UNKNOWN = Provenance()


def has_own_checksum(maps: Iterable[Annotated]) -> bool:
    """Say whether a chart puts a digest of its config on its pods, as `checksum/config` does."""
    return any(
        re.search("(?i)checksum|hash(?!icorp)|sha-?(?:1|256|sum)", str(key))
        and re.fullmatch("[0-9a-fA-F]{8,}", str(value))
        and not is_stamp_annotation(key)
        for annotated in maps
        for key, value in annotated.values.items()
    )
