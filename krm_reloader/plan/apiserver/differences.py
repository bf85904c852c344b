"""Find where two normalized versions of an object differ."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from krm_reloader.kinds.paths import Path
from krm_reloader.manifests.quantities import same_amount
from krm_reloader.plan.apiserver.normalize import KeyedList
from krm_reloader.results import Item
from krm_reloader.stamping.targets import stamps_in_entry
from krm_reloader.yamltext.nodes import Route, value_at

# When one of these mappings is added or removed, each of its entries is a difference of its own.
_OPENED = {"annotations", "binaryData", "data", "env", "labels", "metadata", "nodeSelector"}


class Difference(NamedTuple):
    """A field's two values, None if absent. If both are a `KeyedList`, only their order differs."""

    route: Route
    old: Any
    new: Any

    @property
    def is_same_amount(self) -> bool:
        """Whether the values are the same quantity in different units."""
        return same_amount(self.old, self.new)

    @property
    def field_names(self) -> Route:
        """The route without the names and indexes of list items."""
        return tuple(step for step in self.route if not isinstance(step, Item | int))

    def is_under(self, paths: Iterable[Path]) -> bool:
        """Say whether the field is, or lies in, one of `paths`."""
        return any(len(path) <= len(self.route) and self._follows(path) for path in paths)

    def contains(self, paths: Iterable[Path]) -> bool:
        """Say whether one of `paths` differs further down, where no list lies between."""
        tails = (path[len(self.route) :] for path in paths if self._follows(path))
        routes = (tuple(filter(None, tail)) for tail in tails if None not in tail)
        return any(value_at(self.old, route) != value_at(self.new, route) for route in routes)

    def _follows(self, path: Path) -> bool:
        return all(want in (None, step) for want, step in zip(path, self.route, strict=False))


def find_differences(old: Any, new: Any, at: Route = ()) -> Iterator[Difference]:
    """Yield each smallest part that differs. A stamp is one part."""
    if old == new:
        return
    if at and at[-1] in _OPENED and not isinstance(at[-1], Item):
        old, new = _fill_in(old, new), _fill_in(new, old)
    if type(old) is not type(new) or stamps_in_entry(None, old) or stamps_in_entry(None, new):
        yield Difference(at, old, new)
    elif isinstance(old, dict):
        for key in {**new, **old}:
            # The server keeps this as a copy of serviceAccountName.
            if key != "serviceAccount" or "serviceAccountName" not in {**new, **old}:
                yield from find_differences(old.get(key), new.get(key), (*at, key))
        if isinstance(old, KeyedList):
            before, after = ([key for key in a if key in b] for a, b in ((old, new), (new, old)))
            if before != after:
                yield Difference(
                    at, *(KeyedList((k, new[k]) for k in ks) for ks in (before, after))
                )
    elif isinstance(old, list) and len(old) == len(new) and isinstance(old[0], dict):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from find_differences(*pair, (*at, index))
    else:
        yield Difference(at, old, new)


def _fill_in(value: Any, other: Any) -> Any:
    return type(other)() if value is None and other and isinstance(other, dict) else value
