"""Which files source-controller leaves out of an artifact."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

from krm_reloader.render.globs import GO_PATH, is_glob, matcher
from krm_reloader.repo.checkout.copies import Checkout

_FILE = ".sourceignore"
_ALWAYS = [".git/", ".gitignore", ".gitmodules", ".gitattributes"]
_UNLESS_CONFIGURED = [
    *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip"),
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml"),
    *("cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml"),
    *(".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
]


def hide_ignored(
    checkout: Checkout, extra: str = "", *, is_git: bool, sparse: tuple[str, ...] = ()
) -> Checkout:
    """Return a view of the checkout without the paths that Flux leaves out.

    `extra` is a Flux source's `spec.ignore`, and `sparse` is its `spec.sparseCheckout`.
    """

    def is_absent(path: str) -> bool:
        # source-controller archives no symlink. What pushes another kind of source may follow them.
        # To go-git a sparse folder is a prefix, so `apps/web` also checks out `apps/web2`.
        return (is_git and checkout.is_link(path)) or not path.startswith(sparse or "")

    paths = (p for p in checkout.list_named(_FILE) if checkout.is_file(p) and not is_absent(p))
    # To Flux, a byte order mark is part of the first pattern.
    contents = {path: checkout.files[checkout.follow(path)[0] or path].read() for path in paths}
    is_ignored = compile_rules({p: c.decode(errors="replace") for p, c in contents.items()}, extra)
    rules = (is_ignored, is_git, sparse)
    return checkout.without(lambda path: is_absent(path) or is_ignored(path), rules)


def compile_rules(texts: Mapping[str, str], extra: str = "") -> Callable[[str], bool]:
    """Compile `.sourceignore` files, given by their paths, and then `extra`.

    The last pattern that matches a file, or a folder above the file, decides. Unlike in Git, that
    can bring back a file from a folder that is left out.

    >>> is_ignored = compile_rules({".sourceignore": "/*\\n!/apps", "apps/.sourceignore": "*.md"})
    >>> [is_ignored(path) for path in ("apps/a.yaml", "apps/b.md", "docs/c.yaml")]
    [False, True, True]
    """
    return _compile(tuple(sorted(texts.items(), key=lambda item: item[0].count("/"))), extra)


@lru_cache(maxsize=16)
def _compile(files: tuple[tuple[str, str], ...], extra: str) -> Callable[[str], bool]:
    """The versions of a checkout nearly always have the same rules, and then share the answers."""
    rules = [rule for file, text in files for rule in _parse(text, file.removesuffix(_FILE))]
    rules += _parse(extra, "")
    rules = [*_parse("\n".join(_ALWAYS), ""), *(rules or _parse("\n".join(_UNLESS_CONFIGURED), ""))]
    last_steps = [_compile_name(next(filter(_is_name, r.steps[::-1]), "*")) for r in rules]

    @cache
    def list_candidates(name: str) -> list[int]:
        """A rule can match a path only if the rule's last step matches a name in the path."""
        return [index for index, matches in enumerate(last_steps) if matches(name)]

    @cache
    def is_ignored(path: str) -> bool:
        candidates = {index for name in path.split("/") for index in list_candidates(name)}
        matching = [index for index in candidates if rules[index].matches(path)]
        return bool(matching) and not rules[max(matching)].is_negated

    return is_ignored


class _Rule(NamedTuple):
    """One line. Libraries for Git's rules differ from Flux on `/*`, `**` and `[!a]`."""

    # The folder of the line's file, which is empty or ends in a slash.
    prefix: str
    steps: list[str]
    is_negated: bool
    is_for_folders: bool

    def matches(self, path: str) -> bool:
        if not path.startswith(self.prefix):
            return False
        names = path[len(self.prefix) :].split("/")
        names = names[:-1] if self.is_for_folders else names
        if len(self.steps) == 1:
            return any(_matches_name(self.steps[0], name) for name in names)
        remaining, is_matched, skips = iter(names), False, False
        for step in self.steps:
            if _is_name(step):
                # After `**`, Flux takes the first name that matches, and never tries a later name.
                tried = remaining if skips else islice(remaining, 1)
                is_matched = "**" not in step and any(_matches_name(step, name) for name in tried)
                if not is_matched:
                    return False
            skips = step == "**"
        return is_matched


def _parse(text: str, prefix: str) -> Iterator[_Rule]:
    for line in text.splitlines():
        if line.strip() and not line.startswith("#"):
            pattern = (line if line.endswith("\\ ") else line.rstrip(" ")).removeprefix("!")
            steps = pattern.removesuffix("/").split("/")
            yield _Rule(prefix, steps, line.startswith("!"), pattern.endswith("/"))


def _is_name(step: str) -> bool:
    return step not in ("", "**")


def _matches_name(pattern: str, name: str) -> bool:
    return _compile_name(pattern)(name)


@lru_cache(maxsize=4096)
def _compile_name(pattern: str) -> Callable[[str], bool]:
    """Most patterns are a name, or `*` and a suffix, and need no regular expression."""
    suffix = pattern.removeprefix("*")
    if is_glob(suffix) or "\\" in suffix:
        return matcher(pattern, GO_PATH)
    return pattern.__eq__ if suffix == pattern else lambda name: name.endswith(suffix)
