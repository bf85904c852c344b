"""How a rule names parameters: `mysqld.port`, `servers[0].host`, `labels["example.com/tier"]`."""

import fnmatch
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import MAX_DEPTH, Route

Fold = Callable[[str], str]

_STEP = regex(r'\[(?:([0-9]{1,9})|(\*)|("(?:[^"\\]|\\.)*"))\]|(?:^(?!\.)|(?!^)\.)([^.\[\]]+)')
_NOT_A_PATH = 'is not a path; write it like server.port, hosts[0] or labels["example.com/tier"]'


class PathError(Exception):
    """A path, or the value given for it, does not suit the file."""


class Exact(str):
    """A whole name, which is never joined to its neighbours by dots."""

    __slots__ = ()


def parse(path: str) -> Route:
    """Return the steps of a path.

    >>> parse('servers[0]["example.com/tier"]')
    ('servers', 0, 'example.com/tier')
    """
    steps: list[str | int] = []
    at = 0
    while match := _STEP.match(path, at):
        index, star, quoted, word = match.groups()
        try:
            steps.append(int(index) if index else star or word or Exact(json.loads(quoted)))
        except ValueError:
            break
        at = match.end()
    if at < len(path) or not 0 < len(steps) <= MAX_DEPTH:
        raise PathError(_NOT_A_PATH)
    return tuple(steps)


def spell(route: Route) -> str:
    """Write a route so that `parse` reads it back."""
    return "".join(map(_spell_step, route)).removeprefix(".")


def _spell_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    if re.fullmatch(r"[^.\[\]]+", step):
        return f".{step}"
    return f"[{json.dumps(step, ensure_ascii=False)}]"


def dotted(route: Route) -> str:
    """Join a route's steps with dots, whatever they hold."""
    return ".".join(map(str, route))


def folded(route: Route, fold: Fold) -> Route:
    """Return a route with each name in its normal form."""
    return tuple([fold(step) if isinstance(step, str) else step for step in route])


def locate(tree: Any, steps: Route, fold: Fold) -> tuple[Route, Route]:
    """Return the longest route in `tree` that a path starts with, and the steps left over.

    A key with dots in it takes up several steps.
    """
    found = sorted(_walks(tree, (), steps, fold), key=lambda walk: len(walk[1]))
    if len(found) > 1 and len(found[0][1]) == len(found[1][1]):
        one, other = (_bracketed(route) + _bracketed(rest) for route, rest in found[:2])
        raise PathError(f"could mean two parameters; write {one} or {other}")
    return found[0]


def _bracketed(route: Route) -> str:
    return "".join(f"[{json.dumps(step, ensure_ascii=False)}]" for step in route)


def _walks(node: Any, route: Route, steps: Route, fold: Fold) -> Iterator[tuple[Route, Route]]:
    yield route, steps
    if steps and isinstance(node, list) and re.fullmatch("[0-9]{1,9}", str(steps[0])):
        index = int(steps[0])
        if index < len(node):
            yield from _walks(node[index], (*route, index), steps[1:], fold)
    elif steps and isinstance(node, dict):
        keys = {fold(key): key for key in node}
        for count in range(1, len(steps) + 1):
            if count > 1 and (type(steps[0]), type(steps[count - 1])) != (str, str):
                break
            key = keys.get(fold(dotted(steps[:count])))
            if key is not None:
                yield from _walks(node[key], (*route, key), steps[count:], fold)


class Patterns:
    """Paths in which `*` stands for any text. Each also covers all that lies under it."""

    def __init__(self, paths: Iterable[Route], fold: Fold) -> None:
        self._texts = [dotted(folded(path, fold)) for path in paths]
        globs = (re.sub(r"[\[?]", r"[\g<0>]", text) for text in self._texts)
        self._match = re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)").match
        self._fold = fold
        self._known: dict[Route, bool] = {(): False}

    def lie_under(self, route: Route) -> bool:
        """Say whether any of the paths names something below `route`."""
        start = f"{dotted(folded(route, self._fold))}." if route else ""
        return any(text.startswith(start) for text in self._texts)

    def __contains__(self, route: Route) -> bool:
        if route not in self._known:
            plain = folded(route, self._fold)
            # A path may leave out the number of a YAML document.
            forms = [plain, plain[1:]] if isinstance(route[0], int) and route[1:] else [plain]
            self._known[route] = route[:-1] in self or any(map(self._match, map(dotted, forms)))
        return self._known[route]
