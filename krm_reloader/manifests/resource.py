"""One Kubernetes object, and where it was read."""

from typing import NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.results import ObjectRef, ReloaderError, Result, Severity, field_path
from krm_reloader.yamltext.nodes import Document, Route
from krm_reloader.yamltext.whole_text import WholeText

LOCAL_CONFIG = "config.kubernetes.io/local-config"
PATH_ANNOTATIONS = ("internal.config.kubernetes.io/path", "config.kubernetes.io/path")

_INDEX_ANNOTATIONS = ("internal.config.kubernetes.io/index", "config.kubernetes.io/index")
_NO_ANNOTATIONS: Data = {}


class Place(NamedTuple):
    """A file, a document in it, and the route to an object in that."""

    file: str
    source: WholeText
    document: Document
    route: Route

    def line(self, route: Route) -> int:
        """Return the line of a field of the object."""
        return self.source.line(self.document.locate(self.route + route))


class Resource:
    """An object. `data` is read-only, and its scalars are text."""

    __slots__ = (
        "annotations",
        "api_version",
        "data",
        "group",
        "kind",
        "metadata",
        "name",
        "namespace",
        "place",
    )
    # True of the copies that `merge_keys.other_readings` makes.
    is_other_reading = False

    def __init__(self, api_version: str, kind: str, data: Data, place: Place | None) -> None:
        self.api_version = api_version
        self.group = api_version.rpartition("/")[0]
        self.kind = kind
        self.place = place
        self.replace_data(data)

    def replace_data(self, data: Data) -> None:
        """Hold `data` from now on. Once others know the object, it must equal the earlier data."""
        self.data = data
        self.metadata: Data
        self.annotations: Data
        self.name: str
        self.namespace: str
        metadata = data.get("metadata")
        if isinstance(metadata, dict):
            name, namespace = metadata.get("name"), metadata.get("namespace", "")
            annotations = metadata.get("annotations", _NO_ANNOTATIONS)
            if name and type(name) is type(namespace) is str and isinstance(annotations, dict):
                self.metadata, self.annotations = metadata, annotations
                self.name, self.namespace = name, namespace
                return
        self._read_unusual_metadata()

    def _read_unusual_metadata(self) -> None:
        at = ("metadata",)
        self.name = self.namespace = ""
        self.annotations = _NO_ANNOTATIONS
        with self.checked():
            self.metadata = metadata = fields.mapping(self.data, "metadata", ())
            name = fields.text(metadata, "name", at)
            self.name = name or fields.text(metadata, "generateName", at)
            self.namespace = fields.text(metadata, "namespace", at)
            self.annotations = fields.mapping(metadata, "annotations", at)

    def with_data(self, data: Data) -> "Resource":
        """Return the same object, from the same place, with other content."""
        return Resource(self.api_version, self.kind, data, self.place)

    @property
    def ref(self) -> ObjectRef:
        """The object's identity as written."""
        return ObjectRef(self.api_version, self.kind, self.namespace, self.name)

    @property
    def is_local(self) -> bool:
        """Whether the object only configures a tool and is never applied."""
        return bool(self.annotations.get(LOCAL_CONFIG, "false") != "false")

    @property
    def is_encrypted(self) -> bool:
        """Whether SOPS encrypted the object's document, whose checksum an edit would break."""
        root = self.place.document.root if self.place else self.data
        return isinstance(self.data.get("sops") or root.get("sops"), dict)

    @property
    def has_merges(self) -> bool:
        """Whether its document has a `<<`, which kubectl and kustomize may read differently."""
        return self.place is not None and bool(self.place.document.merges)

    @property
    def origin(self) -> str:
        """The file that a host says the object came from."""
        return self._first_annotation(PATH_ANNOTATIONS)

    @property
    def origin_index(self) -> int | None:
        """Which document of that file it was, from 0."""
        index = self._first_annotation(_INDEX_ANNOTATIONS)
        return int(index) if index.isdecimal() and len(index) < 10 else None

    def _first_annotation(self, keys: tuple[str, ...]) -> str:
        if self.annotations:
            for value in map(self.annotations.get, keys):
                if isinstance(value, str):
                    return value
        return ""

    def annotation(self, key: str) -> str:
        """Return an annotation's text, which is empty if there is none."""
        value = self.annotations.get(key)
        if isinstance(value, (dict, list)):
            error = fields.wrong_type(("metadata", "annotations", key), "a string", value)
            raise self.error(error.code, error.message, error.route)
        return value or ""

    def listed(self, key: str) -> tuple[str, ...]:
        """Return the entries of an annotation that has commas between them."""
        if key not in self.annotations:
            return ()
        return tuple(filter(None, self.annotation(key).split(",")))

    def result(self, severity: Severity, code: str, message: str, route: Route = ()) -> Result:
        """Say something about the object, or about one of its fields."""
        place = self.place
        file = place.file if place else ""
        line = place.line(route) if place and severity != "info" else None
        field = field_path(route)
        return Result(severity, message, self.ref, field, file, line, self.origin).with_code(code)

    def info(self, message: str, route: Route = ()) -> Result:
        """Say what was done to the object."""
        return self.result("info", "", message, route)

    def warning(self, code: str, message: str, route: Route = ()) -> Result:
        """Warn about the object."""
        return self.result("warning", code, message, route)

    def error(self, code: str, message: str, route: Route = ()) -> ReloaderError:
        """Make the error that ends the run over this object."""
        return ReloaderError(self.result("error", code, message, route))

    def checked(self) -> "_Checked":
        """Return a context in which a `FieldError` becomes an error about this object."""
        return _Checked(self)


class _Checked:
    def __init__(self, resource: Resource) -> None:
        self._resource = resource

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, FieldError):
            raise self._resource.error(error.code, error.message, error.route) from None
