"""What every format offers: its parameters, its data, and its text with parameters changed."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

from krm_reloader.configfiles import parameter_paths as paths
from krm_reloader.configfiles.parameter_paths import PathError
from krm_reloader.yamltext.nodes import MAX_DEPTH, TOO_DEEP, Route, value_at
from krm_reloader.yamltext.whole_text import BOM

MAX_BYTES = 1 << 20
TOO_LARGE = "is larger than 1 MiB, the size limit of a ConfigMap; make it smaller"
_MAX_PARAMETERS = 100_000
_MAX_CHARACTERS = 16 * MAX_BYTES

# The new value of each route. None removes the parameter.
Changes = dict[Route, Any]


class FileError(Exception):
    """A file cannot be read or edited. `line` counts from 1, and is 0 if unknown."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


class Parameter(NamedTuple):
    """One value in a file. `kind` and `text` are hashed, so what a format puts there is fixed.

    Parameters with the same `rival` name override each other (`ssl`, `skip-ssl`), so their order
    counts. `pinned` means that its position in the file counts. `opaque` means that it can set
    any other parameter. An include line is both.
    """

    path: Route
    kind: str
    text: str
    line: int = 0
    rival: str = ""
    pinned: bool = False
    opaque: bool = False

    @property
    def shown(self) -> str:
        """The value for people to read. Quotes tell the string "1" from the number."""
        if self.kind.endswith("string"):
            return json.dumps(self.text, ensure_ascii=False)
        return "(set)" if self.kind.endswith("flag") else self.text


class Written(str):
    """A value in a format without types. `repeats` has every value of its name; a flag is None."""

    repeats: tuple[str | None, ...]

    @classmethod
    def of(cls, *repeats: str | None) -> Self:
        """Make one from the values of a name, in the file's order."""
        written = cls(repeats[-1] or "")
        written.repeats = repeats
        return written


class File(ABC):
    """A parsed file. `parameters` are in the file's order, and `tree` is what a schema sees."""

    name: ClassVar[str]
    # Whether `tree` is a list of documents.
    is_stream = False

    def __init__(self, text: str) -> None:
        if len(text.encode(errors="surrogatepass")) > MAX_BYTES:
            raise FileError(TOO_LARGE)
        self.bom = BOM if text.startswith(BOM) else ""
        self.body = text.removeprefix(BOM)
        self.text = text
        self.parameters: list[Parameter] = []
        self._characters = 0
        try:
            self.tree = self._read()
        except RecursionError:
            raise FileError(TOO_DEEP) from None

    @abstractmethod
    def _read(self) -> Any:
        """Parse `body`, `_add` each parameter, and return the tree."""

    @abstractmethod
    def _edited(self, changes: Changes) -> str:
        """Return `body` with the changes. No route in them is a prefix of another."""

    @abstractmethod
    def _overlaid(self, later: Self) -> str:
        """Return `body` with each parameter of `later` set."""

    @staticmethod
    def fold(name: str) -> str:
        """Return the normal form of a name, in which all its spellings are equal."""
        return name

    @staticmethod
    def steps(path: str) -> Route:
        """Read a path as a rule gives it."""
        return paths.parse(path)

    @staticmethod
    def spell(route: Route) -> str:
        """Write a path as a rule would give it."""
        return paths.spell(route)

    def route(self, steps: Route, value: Any) -> Route:
        """Return the place that a path means. Raises `PathError` unless it can take `value`."""
        route, rest = paths.locate(self.tree, steps, self.fold)
        parent = value_at(self.tree, route)
        if value is None:
            if not rest and isinstance(route[-1], int):
                raise PathError(
                    "cannot be removed by its index, because each run would remove one more list "
                    "item; set the whole list instead"
                )
        elif rest and (isinstance(parent, list) or any(isinstance(step, int) for step in rest)):
            raise PathError("matches no list item in the file; set the whole list instead")
        elif rest and not isinstance(parent, dict | None):
            raise PathError(
                f"cannot be set, because {self.spell(route) or 'the file'} is a single value and "
                "has no fields; replace that whole value instead. If a name in the path contains "
                'dots, write the name as ["a.b"]'
            )
        return route + rest

    def with_values(self, changes: Changes) -> Self:
        """Return the file with `changes`, whose routes come from `route`."""
        return self._checked(self._edited(changes), list(changes))

    def overlaid(self, later: Self) -> Self:
        """Return the file with each parameter of `later` set."""
        routes = [self._replaced(parameter.path) for parameter in later.parameters]
        return self._checked(self._overlaid(later), routes)

    def _replaced(self, route: Route) -> Route:
        """Shorten a route to the first list in either file, since a list is replaced whole."""
        node = self.tree
        for at, step in enumerate(route):
            if isinstance(step, int) or isinstance(node, list):
                return route[:at]
            node = value_at(node, (step,))
        return route

    def _checked(self, body: str, routes: list[Route]) -> Self:
        """Read an edited text back, and make sure that the edit reached no other parameter."""
        cure = "edit the file directly instead"
        try:
            edited = type(self)(self.bom + body)
        except FileError as error:
            if error.message in (TOO_LARGE, TOO_DEEP):
                raise
            raise FileError(f"would not be valid {self.name} after the edit; {cure}") from None
        if Counter(self._others(routes)) != Counter(edited._others(routes)):
            raise FileError(f"cannot be edited without changing other parameters; {cure}")
        return edited

    def _others(self, routes: list[Route]) -> Iterator[tuple[Route, str, str]]:
        changed = {paths.folded(route, self.fold) for route in routes}
        above = {route[:length] for route in changed for length in range(len(route))}
        for parameter in self.parameters:
            path = paths.folded(parameter.path, self.fold)
            if path not in above and not any(path[:n] in changed for n in range(len(path) + 1)):
                yield parameter.path, parameter.kind, parameter.text

    def _add(self, parameter: Parameter) -> None:
        if len(parameter.path) > MAX_DEPTH:
            raise FileError(TOO_DEEP, parameter.line)
        self.parameters.append(parameter)
        self._characters += len(paths.dotted(parameter.path) + parameter.kind + parameter.text)
        if len(self.parameters) > _MAX_PARAMETERS or self._characters > _MAX_CHARACTERS:
            raise FileError(
                f"exceeds the limit of {_MAX_PARAMETERS:,} parameters, or of 16 MiB for their "
                "names and values; split the file"
            )
