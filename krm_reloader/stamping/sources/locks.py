"""Read locks, whose digests stand in for the sources that a run cannot see."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import ReloaderError, shown_key
from krm_reloader.settings.lock_schema import LOCK_SCHEMA
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.sources.placeholders import Substitution
from krm_reloader.stamping.sources.pointers import find_pointer, is_content
from krm_reloader.stamping.sources.resolving import Index, Viewpoint
from krm_reloader.stamping.sources.source import Content, Namesakes, Source
from krm_reloader.yamltext.scalars import typed


class LockEntry(NamedTuple):
    """One source in a lock, as a digest for each key. With `is_narrowed`, some may be left out."""

    kind: str
    namespace: str
    name: str
    digests: dict[str, str]
    is_narrowed: bool = False
    # In an export, the Helm release that made the source, as `namespace/name`. No lock stores it.
    release: str = ""

    @property
    def label(self) -> str:
        """The source as `Kind/namespace/name`."""
        return self.kind + "/" + self.namespace + "/" + self.name


class Locked(Source):
    """A lock's entry in the place of a source. Its content is its digests.

    `pointers` are the objects of the input that it replaces, such as an ExternalSecret. `shown`
    are the real values that those hold beside placeholders, which are hashed instead of digests.
    """

    is_locked = True
    is_pointer = False

    def __init__(
        self,
        entry: LockEntry,
        resource: Resource,
        pointers: Sequence[Source] = (),
        shown: Mapping[str, bytes] = {},
    ) -> None:
        super().__init__(entry.kind, resource)
        self.entry = entry
        self.pointers = pointers
        self.shown = shown
        self.is_stand_in = True
        self.holds_values = bool(shown)
        self.has_all_keys = not entry.is_narrowed
        self.has_metadata = bool(pointers)

    def metadata(self, field: str) -> Data:
        """Return the `labels` or `annotations` of the pointers that it stands in for."""
        return {k: v for pointer in self.pointers for k, v in pointer.metadata(field).items()}

    def _read(self) -> Content:
        digests = {key: digest.encode() for key, digest in self.entry.digests.items()}
        return Content({**digests, **self.shown})


class Locks:
    """The entries of all of a run's locks."""

    def __init__(
        self,
        locks: list[Resource],
        resources: list[Resource],
        sources: list[Source],
        namespace: str,
    ) -> None:
        self._substitution = Substitution(resources, sources, lambda _resource: None)
        by_label: dict[str, Locked] = {}
        for lock in locks:
            for index, entry in enumerate(read_lock(lock)):
                if earlier := by_label.get(entry.label):
                    entry = _joined(earlier, entry, lock, index)
                by_label[entry.label] = Locked(entry, _as_resource(entry, lock, index))
        self.index = Index(by_label.values(), namespace)

    def standing_in(self, found: Namesakes, kind: str, name: str, view: Viewpoint) -> Namesakes:
        """Return the locked sources for a reference, or `found` if the input has the content."""
        locked = self.index.named(kind, found[0].name if found else name, view)
        if not locked or (found and not self._comes_later(found)):
            return found
        shown = {
            key: value
            for source in found
            if not source.is_stand_in
            for key, value in source.content.values.items()
            if value and is_content(source, self._substitution, frozenset([key]))
        }
        return Namesakes(Locked(source.entry, source.resource, found, shown) for source in locked)

    def _comes_later(self, found: Namesakes) -> bool:
        whole = Dependency(found[0].kind, found[0].name, [], found, state="tracked")
        pointer = find_pointer(whole, self._substitution, frozenset())
        return pointer is not None and (not pointer.is_doubtful or pointer.code == "source-empty")


def read_lock(lock: Resource) -> list[LockEntry]:
    """Check a Lock object, and return its entries."""
    # jsonschema takes long to load, and most runs have no lock.
    from krm_reloader.settings.nested import schema_faults

    data = typed(lock.data)
    if faults := schema_faults(LOCK_SCHEMA, data):
        # A key in a route could be a value, if someone pasted a Secret here.
        routes = ([shown_key(s) if isinstance(s, str) else s for s in f.route] for f in faults)
        errors = (
            lock.result("error", "lock-invalid", fault.message, tuple(route))
            for fault, route in zip(faults, routes, strict=True)
        )
        raise ReloaderError(*errors)
    narrowed = set(data.get("narrowed", ()))
    entries = (LockEntry(s["kind"], s["namespace"], s["name"], s["keys"]) for s in data["sources"])
    return [entry._replace(is_narrowed=entry.label in narrowed) for entry in entries]


def _joined(earlier: Locked, entry: LockEntry, lock: Resource, index: int) -> LockEntry:
    """Join two entries for one source, which may hold different keys of it but must agree."""
    both = (earlier.entry, entry)
    digests = earlier.entry.digests | entry.digests
    if not all(_agrees(one, digests) for one in both):
        place = earlier.resource.place
        where = f"{place.file}:{place.line(())}" if place else "another lock file"
        message = (
            f"disagrees with {where} about the hashes of {entry.label}; update both lock files, or "
            "keep only one of them"
        )
        raise lock.error("locks-disagree", message, ("sources", index))
    return entry._replace(digests=digests, is_narrowed=all(one.is_narrowed for one in both))


def _agrees(entry: LockEntry, digests: dict[str, str]) -> bool:
    keys = entry.digests if entry.is_narrowed else digests
    return all(entry.digests.get(key) == digests[key] for key in keys)


def _as_resource(entry: LockEntry, lock: Resource, index: int) -> Resource:
    """Give an entry an object of its own, so that messages can name the source and the line."""
    place = lock.place and lock.place._replace(route=(*lock.place.route, "sources", index))
    metadata = {"name": entry.name, "namespace": entry.namespace}
    return Resource("v1", entry.kind, {"metadata": metadata}, place)
