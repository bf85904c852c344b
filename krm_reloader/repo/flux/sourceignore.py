"""Which files source-controller leaves out of an artifact."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from pathspec import PathSpec, Pattern

from krm_reloader.repo.checkout.copies import Checkout

_FILE = ".sourceignore"
_ALWAYS = [".git/", ".gitignore", ".gitmodules", ".gitattributes"]
_UNLESS_CONFIGURED = [
    *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip"),
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml"),
    *("cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml"),
    *(".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
]


def read_rules(checkout: Checkout, extra: str = "", *, is_git: bool) -> Callable[[str], bool]:
    """Return a test for the paths that Flux leaves out. `extra` is a source's `spec.ignore`."""
    # source-controller archives no symlink. What pushes another kind of source may follow them.
    paths = (p for p in checkout.list_named(_FILE) if not (is_git and checkout.is_link(p)))
    real_paths = {path: checkout.follow(path)[0] or "" for path in paths if checkout.is_file(path)}
    # To Flux, a byte order mark is part of the first pattern.
    texts = {
        p: checkout.files[real].read().decode(errors="replace") for p, real in real_paths.items()
    }
    is_ignored = compile_rules(texts, extra)
    return lambda path: (is_git and checkout.is_link(path)) or is_ignored(path)


def compile_rules(texts: Mapping[str, str], extra: str = "") -> Callable[[str], bool]:
    """Compile `.sourceignore` files, given by their paths, and then `extra`.

    The last pattern that matches a file decides. Unlike in Git, that can bring back a file from a
    folder that is left out.

    >>> is_ignored = compile_rules({".sourceignore": "/*\\n!/apps", "apps/.sourceignore": "*.md"})
    >>> [is_ignored(path) for path in ("apps/a.yaml", "apps/b.md", "c.yaml")]
    [False, True, True]
    """
    files = sorted(texts, key=lambda path: path.count("/"))
    patterns = [line for file in files for line in _patterns(texts[file], posixpath.dirname(file))]
    patterns += _patterns(extra, "")
    return _matcher([*_ALWAYS, *(patterns or _UNLESS_CONFIGURED)]).match_file


def _patterns(text: str, folder: str) -> Iterable[str]:
    """Yield a file's patterns as if they stood at the top."""
    prefix = "".join(f"\\{c}" if c in "\\*?[" else c for c in folder)
    for line in text.splitlines():
        if line.startswith("#") or not line.removeprefix("!").strip("/ \t"):
            continue
        negation, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
        anywhere = "" if "/" in pattern.rstrip("/ ") else "**/"
        yield f"{negation}/{prefix}/{anywhere}{pattern.lstrip('/')}" if folder else line


def _matcher(lines: list[str]) -> "PathSpec[Pattern]":
    patterns: list[Pattern] = []
    for line in lines:
        # Flux takes a malformed pattern for one that matches nothing.
        with suppress(ValueError):
            patterns += PathSpec.from_lines("gitignore", [line]).patterns
    return PathSpec(patterns)
