"""Find the objects that a name means, as kustomize and then the cluster will.

A kustomize function sees renamed objects and references that are not renamed yet.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from typing import Generic, NamedTuple, TypeVar

from krm_reloader.manifests.resource import Resource

_KUSTOMIZE = "internal.config.kubernetes.io/"
PREVIOUS_NAMES = f"{_KUSTOMIZE}previousNames"
_SUFFIX_LETTERS = "2456789bcdfghkmt"


def earlier_names(resource: Resource) -> tuple[str, ...]:
    """Return the names that kustomize says the object had, oldest first."""
    return resource.listed(PREVIOUS_NAMES)


def stem(name: str) -> str:
    """Return a name without the hash suffix that a generator gave it.

    >>> stem("cfg-5fkmtg8b72")
    'cfg'
    """
    return name[:-11] if name[-11:-10] == "-" and not name[-10:].strip(_SUFFIX_LETTERS) else name


class Viewpoint(NamedTuple):
    """Where a reference is made from: a namespace, which may be empty, and kustomize's affixes."""

    namespace: str
    prefixes: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()

    def moved_to(self, namespace: str) -> "Viewpoint":
        """Return the same view from another namespace, if one is given."""
        return self._replace(namespace=namespace) if namespace else self


def viewpoint(resource: Resource) -> Viewpoint:
    """Return the viewpoint of the references that `resource` makes."""
    if not resource.annotations:
        return Viewpoint(resource.namespace)
    affixes = (
        resource.listed(f"{_KUSTOMIZE}prefixes"),
        resource.listed(f"{_KUSTOMIZE}suffixes"),
    )
    return Viewpoint(resource.namespace, *affixes)


class Named:
    """An object with its current name, and the earlier names that kustomize replaced.

    A producer has the kind and name of the source that it makes. `gets_suffix` says that kustomize
    has yet to add a generator's hash to the name.
    """

    __slots__ = ("earlier", "gets_suffix", "kind", "name", "resource")

    def __init__(self, kind: str, resource: Resource, name: str = "") -> None:
        self.kind = kind
        self.resource = resource
        self.name = name or resource.name
        self.earlier = () if name else earlier_names(resource)
        self.gets_suffix = resource.annotations.get(f"{_KUSTOMIZE}needsHashSuffix") == "enabled"


N = TypeVar("N", bound=Named)


class Index(Generic[N]):
    """Looks objects up by their present names, or by those that kustomize replaced.

    `namespace` is that of objects that name none. Local config takes part in kustomize's
    renaming, but is found only if `local` is true.
    """

    def __init__(self, objects: Iterable[N], namespace: str, *, local: bool = False) -> None:
        self._namespace = namespace
        self._local = local
        # All three are by kind, namespace and name.
        self._renamed: dict[tuple[str, str, str], list[N]] = defaultdict(list)
        self._placed: dict[tuple[str, str, str], list[N]] = defaultdict(list)
        # Under the namespace "" are the objects that name none, and under None all objects.
        self._loose: dict[tuple[str, str | None, str], list[N]] = defaultdict(list)
        self._names: dict[tuple[str, str | None], set[str]] = {}
        self._by_stem: dict[tuple[str, str], set[str]] | None = None
        self._copies: dict[tuple[str, str, str], _OverlayCopies[N]] = {}
        for named in objects:
            kind, name, own = named.kind, named.name, named.resource.namespace
            if named.earlier or named.gets_suffix:
                unsuffixed = [name] if named.gets_suffix else []
                for earlier in {*named.earlier, *unsuffixed}:
                    self._renamed[kind, own or "default", earlier].append(named)
            if local or not named.resource.is_local:
                self._placed[kind, own or namespace or "default", name].append(named)
                if not namespace:
                    self._loose[kind, None, name].append(named)
                    if not own:
                        self._loose[kind, "", name].append(named)

    def find(self, kind: str, name: str, view: Viewpoint) -> list[N]:
        """Return what `name` means: several objects if it is ambiguous, none if it is missing."""
        renamed = self._once_named(kind, name, view)
        return self.named(kind, name, view) if renamed is None else renamed

    def referenced(self, kind: str, name: str, view: Viewpoint) -> list[N]:
        """Return what a pod's reference to `name` will reach in the cluster.

        A generated object gets a hash suffix, so a reference reaches it only if it is renamed.
        """
        renamed = self._once_named(kind, name, view)
        if renamed is not None:
            return renamed
        placed = [named for named in self._placed_in(kind, name, view) if not named.gets_suffix]
        return placed or [named for named in self.loose(kind, name, view) if not named.gets_suffix]

    def _once_named(self, kind: str, name: str, view: Viewpoint) -> list[N] | None:
        """Return what kustomize will rename a reference to, or None if it will leave it."""
        key = (kind, view.namespace or "default", name)
        chosen = self._renamed.get(key, [])
        if len(chosen) > 1:
            if key not in self._copies:
                self._copies[key] = _OverlayCopies(chosen)
            chosen = self._copies[key].closest(view)
        if not chosen:
            return None
        names = {named.name for named in chosen if self._local or not named.resource.is_local}
        return [named for present in sorted(names) for named in self.named(kind, present, view)]

    def named(self, kind: str, name: str, view: Viewpoint) -> list[N]:
        """Return the objects in view whose present name is `name`."""
        return self._placed_in(kind, name, view) or self.loose(kind, name, view)

    def _placed_in(self, kind: str, name: str, view: Viewpoint) -> list[N]:
        return self._placed.get((kind, view.namespace or self._namespace or "default", name), [])

    def loose(self, kind: str, name: str, view: Viewpoint) -> list[N]:
        """Return the objects named `name` where they or the referrer have no namespace."""
        return self._loose.get((kind, "" if view.namespace else None, name), [])

    def generated(self, kind: str, name: str, view: Viewpoint) -> list[N]:
        """Return the objects in view whose name is `name` and a generator's hash suffix."""
        if self._by_stem is None:
            self._by_stem = {}
            for placed_kind, _, suffixed in self._placed:
                if stem(suffixed) != suffixed:
                    self._by_stem.setdefault((placed_kind, stem(suffixed)), set()).add(suffixed)
        names = sorted(self._by_stem.get((kind, name), ()))
        return [named for suffixed in names for named in self.named(kind, suffixed, view)]

    def names(self, kind: str, view: Viewpoint) -> set[str]:
        """Return every name, present or earlier, that may find something from `view`."""
        if not self._names:
            for known_kind, namespace, name in (*self._renamed, *self._placed, *self._loose):
                self._names.setdefault((known_kind, namespace), set()).update((name, stem(name)))
        own = view.namespace
        scopes = {own or "default", own or self._namespace or "default", "" if own else None}
        return set().union(*(self._names.get((kind, scope), ()) for scope in scopes))


class _OverlayCopies(Generic[N]):
    """Objects that once had the same name, told apart by their overlays' prefixes and suffixes."""

    def __init__(self, copies: list[N]) -> None:
        self._copies = copies
        self._views = [viewpoint(copy.resource) for copy in copies]
        self._prefixes = _AffixIndex(view.prefixes for view in self._views)
        self._suffixes = _AffixIndex(view.suffixes for view in self._views)

    def closest(self, view: Viewpoint) -> list[N]:
        """Return objects that went through the referrer's overlays, by kustomize's two rules."""
        groups = product(self._prefixes.alike(view.prefixes), self._suffixes.alike(view.suffixes))
        found = sorted({index for one, other in groups for index in one & other})
        if len(found) > 1:
            # In the second round, having no prefix or suffix matches only having none.
            has = (bool(view.prefixes), bool(view.suffixes))
            views = self._views
            found = [i for i in found if (bool(views[i].prefixes), bool(views[i].suffixes)) == has]
        return [self._copies[index] for index in found]


class _AffixIndex:
    """Finds the overlay copies whose name prefixes, or suffixes, match a referrer's.

    Two lists match if one ends with the other. A copy is known by its position in `lists`.
    """

    def __init__(self, lists: Iterable[tuple[str, ...]]) -> None:
        self._equal: dict[tuple[str, ...], set[int]] = defaultdict(set)
        self._ending: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for index, affixes in enumerate(lists):
            self._equal[affixes].add(index)
            for start in range(len(affixes) + 1):
                self._ending[affixes[start:]].add(index)

    def alike(self, affixes: tuple[str, ...]) -> list[set[int]]:
        shorter = (self._equal[affixes[start:]] for start in range(1, len(affixes) + 1))
        return [self._ending[affixes], *shorter]
