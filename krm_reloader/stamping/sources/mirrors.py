"""Copies that a controller such as Reflector keeps of a source in another namespace."""

from krm_reloader.manifests.fields import Data
from krm_reloader.settings.selectors import parse_selector, selects
from krm_reloader.stamping.patterns import matches_any
from krm_reloader.stamping.sources.resolving import Viewpoint
from krm_reloader.stamping.sources.source import Content, Source, SourceLookup


class Mirror(Source):
    """A copy of a source in another namespace, which has its original's content."""

    # Its object is the original.
    is_in_namespace = False

    def __init__(self, original: Source, name: str) -> None:
        super().__init__(original.kind, original.resource, name)
        self.is_stand_in = True
        self._original = original

    @property
    def is_pointer(self) -> bool:
        """Whether the original is one."""
        return self._original.is_pointer

    def _read(self) -> Content:
        return self._original.content


def pulled(source: Source, view: Viewpoint, rows: list[Data], lookup: SourceLookup) -> list[Source]:
    """Return a source, or the originals that its annotation says it is a copy of."""
    annotations = source.metadata("annotations")
    for row in rows:
        named = annotations.get(row["mirror"].get("from", ""))
        if isinstance(named, str) and _counts(row, source, lookup):
            namespace, _, name = named.strip().rpartition("/")
            originals = lookup.find(source.kind, name, Viewpoint(namespace or view.namespace))
            mirrors = [Mirror(original, source.name) for original in originals]
            # kubernetes-replicator leaves the copy's own keys in place.
            return [*mirrors, source] if source.has_keys or not mirrors else [*mirrors]
    return [source]


def pushed(
    original: Source, namespace: str, rows: list[Data], lookup: SourceLookup
) -> list[Source]:
    """Return the copy that an original's annotations send to a namespace, if they send one."""
    annotations = original.metadata("annotations")
    for row in rows:
        given = {field: annotations.get(key) for field, key in row["mirror"].items()}
        switch, lists = given.get("when"), filter(None, [given.get("to"), given.get("only")])
        is_on = isinstance(switch, str) and switch.lower() not in ("", "false")
        is_sent = is_on and all(matches_any(str(patterns), namespace) for patterns in lists)
        labels = lookup.namespace_labels.get(namespace)
        is_selected = is_sent and _may_select(given.get("selector"), labels)
        if is_selected and _counts(row, original, lookup):
            return [Mirror(original, original.name)]
    return []


def _may_select(selector: object, labels: Data | None) -> bool:
    """A Namespace that is not in the input may have any labels."""
    if not selector or labels is None:
        return True
    try:
        return selects(parse_selector(str(selector)), labels)
    except ValueError:
        return False


def _counts(row: Data, source: Source, lookup: SourceLookup) -> bool:
    return row["kind"] == source.kind and lookup.edition.allows(row.get("edition", 1))
