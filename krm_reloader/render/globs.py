"""Match the globs of the Go libraries that Argo CD, Flux and kustomize use, in linear time."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from krm_reloader.regex import regex
from krm_reloader.render.path_guard import PathGuard

_TOKEN = regex(r"(?s)\\.|\[[!^]?(?:\\.|[^\]\\])+\]|(?<![^/{,])\*\*(?:/|(?![^,}]))|.")


@dataclass(frozen=True, eq=False)
class Syntax:
    """One library's globs. `negations` are the characters that negate a class, as in `[!a]`."""

    wildcards: Mapping[str, str]
    negations: str
    has_braces: bool


# Argo CD's `directory.include` and `directory.exclude`.
GOBWAS = Syntax({"*": ".*", "**": ".*", "**/": ".*/", "?": "."}, "!", has_braces=True)
# Argo CD's value files, and the `exclude` of Flux's ArtifactGenerator.
DOUBLESTAR = Syntax(
    {"*": "[^/]*", "**": ".*", "**/": "(?:.*/)?", "?": "[^/]"}, "!^", has_braces=True
)
# Go's `path.Match`: the folders of Argo CD's git generator, kustomize's components, and the `from`
# of an ArtifactGenerator.
GO_PATH = Syntax({"*": "[^/]*", "**": "[^/]*", "**/": "[^/]*/", "?": "[^/]"}, "^", has_braces=False)


def is_glob(name: str) -> bool:
    """Say whether a value file's name is a pattern."""
    return any(char in name for char in "*?[")


@lru_cache(maxsize=256)
def matcher(glob: str, syntax: Syntax) -> Callable[[str], bool]:
    """Compile a glob. A malformed glob matches nothing.

    >>> matcher("{*.yaml,config.json}", GOBWAS)("a/b.yaml")
    True
    >>> [matcher(glob, DOUBLESTAR)("a/b.yaml") for glob in ("*.yaml", "**/*.yaml")]
    [False, True]
    >>> matcher("[a", GOBWAS)("[a")
    False
    """
    # RE2 takes linear time, whatever a tenant writes.
    import re2

    pattern, depth = "(?s)", 0
    for token in _TOKEN.findall(glob):
        if token in syntax.wildcards:
            pattern += syntax.wildcards[token]
        elif (token == "{" and syntax.has_braces) or (depth and token in ",}"):
            depth += {"{": 1, ",": 0, "}": -1}[token]
            pattern += {"{": "(?:", ",": "|", "}": ")"}[token]
        elif token == "[":
            return lambda _: False
        elif token.startswith("["):
            negated = token[1] in syntax.negations
            members = re.findall(r"(?s)\\.|.", token[1 + negated : -1])
            inside = "".join("-" if char == "-" else re2.escape(char[-1]) for char in members)
            pattern += f"[{'^' * negated}{inside}]"
        else:
            pattern += re2.escape(token[-1])
    settings = re2.Options()
    settings.log_errors = False
    try:
        compiled = re2.compile(pattern + ")" * depth, settings)
    except re2.error:
        return lambda _: False
    return lambda name: bool(compiled.fullmatch(os.fsencode(name).decode(errors="replace")))


def expand(guard: PathGuard, folder: Path, glob: str, what: str) -> list[str]:
    """Return the paths from `folder` that Go's `filepath.Glob` finds, sorted."""
    found = ["/" if glob.startswith("/") else ""]
    for step in filter(None, glob.split("/")):
        if not is_glob(step):
            found = [os.path.join(parent, step) for parent in found]
            continue
        matches = matcher(step, GO_PATH)
        found = [
            os.path.join(parent, entry.name)
            for parent in found
            if (real := guard.resolve(folder, parent, what)) and real.is_dir()
            for entry in guard.list_folder(real)
            if matches(entry.name)
        ]
    return [name for name in found if guard.resolve(folder, name, what)]


def matching_files(guard: PathGuard, folder: Path, glob: str, what: str) -> Iterator[Path]:
    """Yield the real paths of the files that match: a folder's files, then its folders'."""
    steps = os.path.normpath(glob).split("/")
    fixed = next((n for n, step in enumerate(steps) if is_glob(step) or "{" in step), -1)
    top = guard.resolve(folder, "/".join(steps[:fixed]) or ".", what)
    if top is None:
        return
    matches = matcher("/".join(steps[fixed:]), DOUBLESTAR)
    for parent, names in guard.walk(top):
        guard.asked.add(Path(parent))
        for path in (Path(parent, name) for name in names):
            real = guard.follow(path) if matches(path.relative_to(top).as_posix()) else None
            if real:
                yield real
