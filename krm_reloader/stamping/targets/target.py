"""What every target can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from krm_reloader.kinds.paths import Path, find, reach
from krm_reloader.kinds.rows import Kind, Part
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.carried import VARIABLES, write_annotation
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.references import Reference, in_shape
from krm_reloader.stamping.selection import Annotated, Choices, choose
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.stamps import Stamp, with_kept_hashes
from krm_reloader.yamltext.nodes import Route, with_value, without_value


class Addition(NamedTuple):
    """A stamp or an owner annotation that a kustomize patch must add at `route`.

    `entry` is a map or list with only that item, so its type is that of the place. `replaces` is
    the index of the list's item that it takes the place of, and `identity` the part of that item
    which shows that it is the right one.
    """

    route: Route
    name: str
    entry: Data | list[Any]
    replaces: int | None = None
    identity: Route = ()


class Target(ABC):
    """A place in a workload where stamps go.

    The first `fixed` steps of `route` are the user's. Stamping makes and removes the rest.
    `namespace` is that of the pods, where it differs from the workload's. `release` is the Helm
    release that makes the pods, as `namespace/name`.
    """

    namespace = release = ""
    # Where the annotation with Flux's variables goes. None if no annotation restarts the pods.
    variables_route: Route | None = None

    def __init__(self, route: Route, fixed: int, references: list[Reference]) -> None:
        self.route = route
        self.fixed = fixed
        self.references = references

    @classmethod
    @abstractmethod
    def find(
        cls, resource: Resource, kind: Kind, part: Part, catalog: Catalog | None
    ) -> Iterator["Target"]:
        """Yield an object's targets for one part of its kind's row."""

    @abstractmethod
    def present(self) -> list[Stamp]:
        """Return the stamps that the target has, of any strategy."""

    @abstractmethod
    def place(
        self, dependencies: list[Dependency], strategy: str, namespace: str, clashes: list[Stamp]
    ) -> list[Stamp]:
        """Return the stamps for dependencies that all have a hash."""

    @abstractmethod
    def write(self, data: Data, stamps: list[Stamp]) -> Data:
        """Return the object with exactly these stamps here: `data` itself if it has them."""

    @abstractmethod
    def additions(self, stamps: list[Stamp]) -> list[Addition]:
        """Return what a patch must add to give the target these stamps."""

    @staticmethod
    def stamps_in_entry(key: Any, value: Any) -> dict[str, Any]:
        """Return the stamps, by name, in one entry of this target's map or list."""
        return {}

    @staticmethod
    def expected_paths(kind: Kind, part: Part) -> list[Path]:
        """Return the paths that some object must have, unless a user's row has a typo."""
        path = part.paths[0]
        return [path[: path.index(None) + 1]] if None in path else []

    @staticmethod
    def absent(data: Data, part: Part) -> list[Route]:
        """Return the list items, such as node sets, that lack a target which we must not make."""
        return []

    def wanted(
        self, dependencies: list[Dependency], strategy: str, namespace: str, clashes: list[Stamp]
    ) -> list[Stamp]:
        """Return the stamps that the target should have.

        A stamp whose name one of the user's env vars has taken is added to `clashes`.
        """
        if not all(dependency.hashes for dependency in dependencies):
            dependencies = with_kept_hashes(dependencies, self.present())
        stamps = self.place(dependencies, strategy, namespace, clashes)
        if self.variables_route and (carried := [d for d in dependencies if d.carried]):
            text = write_annotation(v.expression for d in carried for v in d.variables)
            stamps.append(Stamp(self.variables_route, VARIABLES, text))
        return stamps

    def has_exactly(self, stamps: list[Stamp]) -> bool:
        """Say whether the target has exactly these stamps, in any order."""
        return sorted(self.present(), key=str) == sorted(stamps, key=str)

    def pod_annotations(self, resource: Resource) -> Sequence[Annotated]:
        """Return the maps here in which Reloader's annotations count."""
        return ()

    def choices(self, on_workload: list[Annotated], keys: dict[str, str]) -> Choices:
        """Return which sources the annotations on the workload and on its pods ask for."""
        return choose(on_workload, self.pod_annotations(on_workload[0].resource), keys)

    def _put(self, data: Data, value: Any) -> Data:
        """Write the map or list, or remove it if it is empty."""
        if value:
            written: Data = with_value(data, self.route, value)
        else:
            written = without_value(data, self.route, keep=self.fixed)
        return written


def part_roots(data: Data, part: Part) -> Iterator[tuple[Route, Any, list[Reference]]]:
    """Yield each place that a part's paths start from, with the references that it lists."""
    for at, root in find(data, part.at):
        references = [
            reference
            for listed in part.references
            for route, value in find(root, listed.path, at)
            for reference in in_shape(listed, value, route)
        ]
        yield at, root, references


def part_routes(data: Data, part: Part) -> Iterator[tuple[Route, int, list[Reference]]]:
    """Yield the route, fixed steps and references of each map or list, whether or not it exists."""
    for at, root, references in part_roots(data, part):
        for route, fixed in reach(root, part.paths[0], at):
            yield route, fixed, references
