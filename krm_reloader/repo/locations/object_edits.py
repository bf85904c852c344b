"""What is to be committed for one object, in a form that every location can write."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.reports.patches import list_additions
from krm_reloader.stamping.decide import restamped
from krm_reloader.stamping.scope import OWNER
from krm_reloader.stamping.stamps import Stamp
from krm_reloader.stamping.targets.target import Addition
from krm_reloader.stamping.workloads import Workload
from krm_reloader.yamltext.nodes import Quoted, with_value
from krm_reloader.yamltext.secret_text import reveal


class ObjectEdit(Protocol):
    """An edit that fits any version of an object, such as the version in its own file."""

    @property
    def stamps(self) -> Sequence[Stamp]:
        """The stamps that the object gets."""

    def apply(self, resource: Resource) -> Data:
        """Return the object with the edit, in place of any earlier edit of the same kind."""

    def list_additions(self, resource: Resource) -> list[Addition]:
        """Return what a patch must add to the object."""


class StampEdit(NamedTuple):
    """Gives a workload exactly these `stamps`, and the `owner` annotation if there is an owner."""

    workload: Workload
    stamps: list[Stamp]
    owner: str = ""

    def apply(self, resource: Resource) -> Data:
        data = restamped(self.workload, resource, self.stamps).data
        if not self.owner:
            return data
        claimed: Data = with_value(data, ("metadata", "annotations", OWNER), Quoted(self.owner))
        return claimed

    def list_additions(self, resource: Resource) -> list[Addition]:
        stamps = [Stamp(*reveal([*stamp])) for stamp in self.stamps]
        return list_additions(restamped(self.workload, resource, stamps), self.owner)
