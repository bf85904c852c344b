"""Find the objects in a text: a YAML stream, JSON values, lists or a ResourceList."""

from collections.abc import Container
from contextlib import suppress
from typing import Any

from krm_reloader.manifests import fields
from krm_reloader.manifests.resource import Place, Resource
from krm_reloader.manifests.wanted import GroupKind as GroupKind
from krm_reloader.manifests.wanted import Wanted
from krm_reloader.results import ReloaderError, failure
from krm_reloader.yamltext import skim
from krm_reloader.yamltext.nodes import Document, Route, TextError
from krm_reloader.yamltext.parse import parse_in_full
from krm_reloader.yamltext.parse_simple import parse_simple
from krm_reloader.yamltext.whole_text import WholeText

_RESOURCE_LIST_VERSIONS = ("config.kubernetes.io/v1", "config.kubernetes.io/v1alpha1")
_ITEM_DEPTH = 2
# Up to this length, nodes for a simple piece cost no more than libyaml's check of its syntax.
_SHORT_PIECE = 1000
_IDENTITY = ("apiVersion", "kind")


class Manifest:
    """The objects of one text.

    With `wanted`, which can be a plain set of kinds, `resources` gives only those objects. The
    syntax of the others is checked all the same. `documents` may then lack those, and may have
    positions only through `Document.placed`. `is_read_only` puts positions off in the same way,
    which is quicker. Never edit such a manifest: a list item that moves would lose its style.
    """

    # A shorter text is parsed sooner than skimming's patterns are compiled.
    SKIM_FROM = 16_000
    # Finding positions for an edit later costs a second parse, and saves memory. So up to this
    # length, an object that is likely to be stamped gets them at once.
    LEAN_FROM = 8_000_000

    def __init__(
        self,
        text: str,
        file: str,
        wanted: Wanted | Container[GroupKind] | None = None,
        *,
        is_read_only: bool = False,
    ) -> None:
        self.file = file
        self.source = WholeText(text)
        if wanted is not None and not isinstance(wanted, Wanted):
            wanted = Wanted(wanted)
        self._wanted = wanted.within(text) if wanted else None
        self._resources: list[Resource] | None = None
        self._skims = wanted is not None and len(text) >= self.SKIM_FROM
        self._is_lean = is_read_only or (self._skims and len(text) >= self.LEAN_FROM)
        self._items: dict[Document, list[Document]] = {}
        self._skipped = 0
        try:
            documents = [document for document in self._parse() if document.root is not None]
        except TextError as error:
            raise self.error(error) from None
        self.is_blank = not documents and not self._skipped
        self.envelope = self._envelope(documents)
        self.documents = documents

    def error(self, fault: TextError) -> ReloaderError:
        """Give a fault in the text its file and line."""
        line = self.source.line(fault.position)
        return failure(fault.code, fault.message, file=self.file, line=line)

    def resources(self) -> list[Resource]:
        """Return the objects, including the items of each List."""
        if self._resources is None:
            found: list[Resource] = []
            for document in self.documents:
                self._add_objects(found, document.root, document, (), None)
            self._resources = found
        return list(self._resources)

    def function_config(self) -> Resource | None:
        """Return a ResourceList's `functionConfig`, if it has one."""
        if not self.envelope or not self.envelope.place:
            return None
        with self.envelope.checked():
            data = fields.mapping(self.envelope.data, "functionConfig", ())
            api_version, kind = (fields.text(data, key, ("functionConfig",)) for key in _IDENTITY)
        place = self.envelope.place._replace(route=("functionConfig",))
        return Resource(api_version, kind, data, place) if data else None

    def _parse(self) -> list[Document]:
        text = self.source.text
        if not self.source.looks_like_json() and skim.has_plain_breaks(text):
            # Splitting can break valid YAML, so parse the whole text before reporting an error.
            with suppress(TextError):
                pieces = skim.cut_documents(text)
                return [found for at, piece in pieces for found in self._parse_document(piece, at)]
            self._items, self._skipped = {}, 0
        return self.source.documents()

    def _parse_document(self, piece: str, offset: int) -> list[Document]:
        cut = skim.cut_sequence(piece, offset, "items")
        if cut and _is_list(cut[0].root) and "sops" not in cut[0].root:
            rest, items = cut
            self._items[rest] = [
                found for at, item in items for found in self._parse_wanted(item, at, _ITEM_DEPTH)
            ]
            return [rest]
        return self._parse_wanted(piece, offset, 0)

    def _parse_wanted(self, piece: str, offset: int, depth: int) -> list[Document]:
        """Parse a piece in the quickest way that can read it, and drop it if it is not wanted."""
        placed = not self._is_lean and (not self._skims or "containers:" in piece)
        is_short = len(piece) < _SHORT_PIECE
        document = parse_simple(piece, offset, placed=placed) if is_short else None
        if self._skims:
            identity = document.root if document else skim.top_level_words(piece, _IDENTITY)
            if self._is_unwanted(identity, piece) and (document or skim.is_sound(piece)):
                self._skipped += depth == 0
                return []
        if not is_short:
            document = parse_simple(piece, offset, placed=placed)
        return [document] if document else parse_in_full(piece, offset, depth)

    def _is_unwanted(self, identity: dict[str, Any] | None, piece: str) -> bool:
        if not identity or not self._wanted:
            return False
        api_version, kind = identity.get("apiVersion"), identity.get("kind")
        if not isinstance(api_version, str) or not isinstance(kind, str) or kind.endswith("List"):
            return False
        group = api_version.rpartition("/")[0]
        return not (self._wanted.has_kind(group, kind) or self._wanted.may_be_marked(group, piece))

    def _envelope(self, documents: list[Document]) -> Resource | None:
        if len(documents) != 1 or self._skipped:
            return None
        root = documents[0].root
        if not isinstance(root, dict) or root.get("kind") != "ResourceList":
            return None
        place = Place(self.file, self.source, documents[0], ())
        envelope = Resource(str(root.get("apiVersion")), "ResourceList", root, place)
        if envelope.api_version not in _RESOURCE_LIST_VERSIONS:
            message = f"is not supported; use {' or '.join(_RESOURCE_LIST_VERSIONS)}"
            raise envelope.error("field-invalid", message, ("apiVersion",))
        with envelope.checked():
            if not isinstance(root.get("results"), dict):
                fields.sequence(root, "results", ())
        return envelope

    def _add_objects(
        self, found: list[Resource], data: Any, document: Document, route: Route, within: Any
    ) -> None:
        """Add an object to `found`, or the objects in a list. `within` is the list around it."""
        if not isinstance(data, dict):
            return
        api_version, kind = data.get("apiVersion"), data.get("kind")
        if within and api_version is None and kind is None:
            # The API server leaves both out of the items of a typed list.
            api_version, kind = within.get("apiVersion"), within["kind"].removesuffix("List")
        if not isinstance(api_version, str) or not isinstance(kind, str) or not kind:
            return
        place = Place(self.file, self.source, document, route)
        group = api_version.rpartition("/")[0]
        if kind.endswith("List") and _is_list(data):
            typed = None if kind == "ResourceList" else data
            with Resource(api_version, kind, {}, place).checked():
                items = fields.sequence(data, "items", ())
            if not route and document in self._items:
                for item in self._items[document]:
                    self._add_objects(found, item.root, item, (), typed)
            else:
                for index, item in enumerate(items):
                    self._add_objects(found, item, document, (*route, "items", index), typed)
        elif not self._wanted or self._wanted.has_kind(group, kind):
            found.append(Resource(api_version, kind, data, place))
        elif self._wanted.is_marked(group, data):
            # An object of an unknown kind passes through, however wrong its metadata is.
            with suppress(ReloaderError):
                found.append(Resource(api_version, kind, data, place))


def _is_list(data: dict[str, Any]) -> bool:
    kind = data.get("kind")
    if kind in ("List", "ResourceList"):
        return True
    return isinstance(kind, str) and kind.endswith("List") and isinstance(data.get("items"), list)
