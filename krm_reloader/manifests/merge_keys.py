"""Objects that kubectl and kustomize read differently, because of their `<<` keys."""

from collections.abc import Iterator
from contextlib import suppress

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import ReloaderError, Result
from krm_reloader.yamltext.merges import ByReader
from krm_reloader.yamltext.nodes import value_at
from krm_reloader.yamltext.readings import Forked, after_edit, first_fork, is_same, readings

_AMBIGUOUS = (
    "has a YAML merge key (`<<`) that kubectl and kustomize read differently, so the stamps cover "
    "the values as each of the two tools reads them; move the `<<` above the mapping's other keys, "
    "or replace it with the keys that it merges"
)


class _OtherReading(Resource):
    __slots__ = ()
    is_other_reading = True


def with_other_readings(resources: list[Resource]) -> Iterator[Resource]:
    """Yield each object, and after it any other readings of it."""
    for resource in resources:
        yield resource
        if resource.has_merges:
            yield from other_readings(resource)


def other_readings(resource: Resource) -> list[Resource]:
    """Return the object as kubectl and as kustomize read it, where that is not its `data`."""
    by_reader = _by_reader(resource)
    if not by_reader:
        return []
    found = [resource]
    for data in by_reader:
        if isinstance(data, dict) and not any(is_same(data, known.data) for known in found):
            # What one reader cannot take as an object, it does not apply.
            with suppress(ReloaderError):
                found.append(
                    _OtherReading(resource.api_version, resource.kind, data, resource.place)
                )
    return found[1:]


def edited_for_all(resource: Resource, edits: dict[Resource, Data]) -> Data:
    """Return the new data of an object, given that of itself and of its `other_readings`."""
    by_reader = _by_reader(resource)
    if not by_reader or len(edits) == 1 or all(new is old.data for old, new in edits.items()):
        return edits[resource]

    def new_version(old: Data) -> Data:
        return next((new for reading, new in edits.items() if is_same(reading.data, old)), old)

    forked = Forked(edits[resource])
    forked.by_reader = ByReader(*map(new_version, by_reader))
    return forked


def merge_warnings(resources: list[Resource]) -> Iterator[Result]:
    """Warn about each object with more than one reading."""
    for resource in resources:
        if resource.has_merges and (others := other_readings(resource)):
            route = first_fork(resource.data, others[0].data)
            yield resource.warning("merge-ambiguous", _AMBIGUOUS, route)


def _by_reader(resource: Resource) -> ByReader | None:
    place = resource.place
    if not place or not place.document.merges:
        return None
    before = ByReader(*(value_at(root, place.route) for root in readings(place.document)))
    return after_edit(value_at(place.document.root, place.route), resource.data, before)
