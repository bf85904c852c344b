"""The places in a checkout that hold a chart's values: value files, and Applications."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.files import Text
from krm_reloader.render.values_paths import parse_values
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.chart_values.text import (
    UneditableError,
    ValuesStamps,
    parse_roots,
    read_stamps,
    set_stamps,
)
from krm_reloader.results import failure
from krm_reloader.yamltext.nodes import Route, TextError, value_at, with_value


class ValuesPlace(NamedTuple):
    """Values in the file `path`. Those of an Application lie at `at` in one of its documents."""

    path: str
    document: int = -1
    at: Route = ()

    def read_values(self, text: Text) -> Any:
        """Parse the values that the file has here."""
        values = value_at((_parse_or_skip(text) or [None])[self.document], self.at)
        return parse_values(values) if isinstance(values, str) else values

    def read_stamps(self, text: Text) -> ValuesStamps:
        """Return the stamps that the file has here."""
        return read_stamps(self.read_values(text))

    def write_stamps(self, text: Text, stamps: ValuesStamps) -> Text:
        """Return the file with exactly these stamps here. Raises `UneditableError`."""
        roots = _parse_or_skip(text)
        if any(isinstance(value_at(root, ("sops",)), dict) for root in roots):
            raise UneditableError("is encrypted")
        return text._replace(text=set_stamps(text.text, stamps, self.document, self.at))


class DeclaredSource(NamedTuple):
    """A source of an Application in a plain file, and the place of that source's inline values."""

    app_name: str
    source: Any
    place: ValuesPlace


def read_files_containing(checkout: Checkout, word: bytes) -> Iterator[Text]:
    """Read the YAML and JSON files that hold a word. A value file may be hidden."""
    return map(checkout.read, checkout.find_files_containing(word, with_hidden=True))


def read_stamped_files(checkout: Checkout) -> Iterator[Text]:
    """Read the files that may have stamps in a chart's values."""
    return read_files_containing(checkout, b".krm-reloader.dev/")


def drop_inline_values(data: Data) -> Data:
    """Return an Application without its inline values, and any other object as it is."""
    for route in _list_source_routes(data):
        helm = value_at(data, (*route, "helm"))
        fields = helm.items() if isinstance(helm, dict) else ()
        others = {key: value for key, value in fields if key not in ("values", "valuesObject")}
        data = with_value(data, (*route, "helm"), others)
    return data


def list_declared_sources(text: Text) -> Iterator[DeclaredSource]:
    """Yield the sources of each Application that a file declares."""
    for index, root in enumerate(_parse_or_skip(text)):
        for route in _list_source_routes(root):
            source = value_at(root, route)
            # Argo CD ignores `values` if there is a `valuesObject`.
            has_object = value_at(source, ("helm", "valuesObject")) is not None
            has_text = bool(value_at(source, ("helm", "values")))
            key = "values" if has_text and not has_object else "valuesObject"
            place = ValuesPlace(text.file, index, (*route, "helm", key))
            yield DeclaredSource(str(value_at(root, ("metadata", "name"))), source, place)


def remove_all_stamps(text: Text) -> Text:
    """Take the stamps out of a value file, or out of the Applications in a file."""
    declared = list_declared_sources(text) if "argoproj.io/" in text.text else ()
    places = [source.place for source in declared]
    roots = _parse_or_skip(text)
    if roots and not all(value_at(roots[-1], (key,)) for key in ("apiVersion", "kind", "metadata")):
        places.append(ValuesPlace(text.file))
    for place in places:
        if place.read_stamps(text):
            try:
                text = place.write_stamps(text, {})
            except UneditableError as error:
                message = (
                    "contains stamps in a chart's values, but cannot be edited because it "
                    f"{error}; delete the stamps by hand"
                )
                raise failure("yaml-uneditable", message, file=text.file) from None
    return text


def _list_source_routes(root: Any) -> list[Route]:
    if value_at(root, ("kind",)) != "Application":
        return []
    listed = value_at(root, ("spec", "sources"))
    routes: list[Route] = [("spec", "sourceHydrator", "drySource"), ("spec", "source")]
    routes += [("spec", "sources", index) for index in range(len(listed or ()))]
    return [route for route in routes if isinstance(value_at(root, route), dict)]


def _parse_or_skip(text: Text) -> list[Any]:
    """A file that is not YAML, such as a template, holds no stamps."""
    try:
        return parse_roots(text.text)
    except TextError:
        return []
