"""The entries of a `reload` annotation, which Reloader reads as Go's regular expressions."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache

from krm_reloader.stamping.selection import Annotation
from krm_reloader.yamltext.secret_text import reveal

Matcher = Callable[[str], object]

_PIECE = 3


def is_name(entry: str) -> bool:
    """Say whether an entry could be an object's name."""
    return re.fullmatch(r"[A-Za-z0-9][\w.-]*", reveal(entry)) is not None


def is_literal(entry: str) -> bool:
    """Say whether an entry matches nothing but itself."""
    return "." not in entry and is_name(entry)


def glob_as_pattern(entry: str) -> str:
    """Return what an entry that was written as a glob meant. Any other is returned as it is.

    >>> glob_as_pattern("app-*")
    'app-.*'
    """
    return re.sub(r"(?<=[\w-])(?<!\\\w)\*", ".*", entry)


def matcher(entry: str, annotation: Annotation) -> Matcher:
    """Compile an entry as Reloader does: anchored, with no group around it."""
    try:
        return _compiled(reveal(entry))
    except ValueError as error:
        message = (
            f'"{entry}" is not a valid regular expression ({error}); use RE2 syntax, with no '
            "commas inside a pattern"
        )
        raise annotation.resource.error("pattern-invalid", message, annotation.route) from None


def matches_whole(pattern: str, name: str) -> bool:
    """Say whether a valid pattern matches a whole name, as in the target of a kustomize patch."""
    return bool(_compiled(f"(?:{reveal(pattern)})")(name))


def matches_any(patterns: str, name: str) -> bool:
    """Say whether one of a list of patterns matches. An invalid pattern counts as a match."""
    try:
        return any(_compiled(pattern.strip())(name) for pattern in patterns.split(","))
    except ValueError:
        return True


@lru_cache(maxsize=1024)
def _compiled(entry: str) -> Matcher:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        search = re2.compile(f"^{entry}$", options).search
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace").partition(":")[0]) from None
    return lambda name: search(reveal(name))


class NameIndex:
    """Names by their three-letter pieces, so that a pattern is not tried on every name."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._by_piece: dict[str, set[str]] = {}
        for name in names:
            for piece in _pieces(reveal(name)):
                self._by_piece.setdefault(piece, set()).add(name)

    def matching(self, pattern: str, matches: Matcher) -> list[str]:
        """Return the names that a pattern matches, sorted."""
        candidates: set[str] = set()
        for texts in required_texts(reveal(pattern)):
            holders = [self._by_piece.get(piece, ()) for text in texts for piece in _pieces(text)]
            rarest: Collection[str] = min([self._names, *holders], key=len)
            candidates.update(rarest)
        return sorted(filter(matches, candidates))


def required_texts(pattern: str) -> list[list[str]]:
    """Return, for each alternative of a valid pattern, texts that a match must contain.

    >>> required_texts("(web|api)-[0-9]+-configs?|db.*")
    [['-', '-config'], ['db']]
    """
    if re.search(r"\\[^.dw-]|\(\?[^:]|\[\^?\]|\[:", pattern):
        return [[]]  # Flags and rarer syntax could change what a letter means.
    flat = re.sub(r"\{[\d,]*\}", "*", re.sub(r"\[[^]]*\]|\\.", ".", pattern))
    count = 1
    while count:
        flat, count = re.subn(r"\([^()]*\)", ".", flat)
    return [re.findall(r"[\w-]+", re.sub(r".[*?]", ".", option)) for option in flat.split("|")]


def _pieces(text: str) -> list[str]:
    return [text[start : start + _PIECE] for start in range(len(text) - _PIECE + 1)]
