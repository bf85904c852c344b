"""Tell which checkout a `repoURL` means."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import Checkout, is_same_repository
from krm_reloader.yamltext.nodes import value_at

# The URL of an app that we make up for a folder of the checkout. No Application can have it.
THIS_CHECKOUT = "\0"

_PATTERN = re.compile(r"[*?[]|\{\{")
_PINNED = re.compile(r"[0-9a-f]{7,64}|(?:.*[/@_-])?v?\d+\.\d+\.\d+.*|v\d+(?:\.\d+)?|refs/tags/.*")


class RepoUrls:
    """This checkout goes by its Git remotes, or else by the URL that the roots name."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._own = [THIS_CHECKOUT]

    def learn_from(self, roots: Sequence[Resource]) -> None:
        """Find the checkout's URL if no remote gives it, as in a fork or an unpacked archive."""
        named = [pair for root in roots for pair in _urls_and_paths(root.data)]
        if any(self._workspace.is_remote(url) for url, _ in named):
            return
        votes = Counter(
            url for url, path in named if self._holds(path) and not self._workspace.mapped(url)
        )
        self._own += [url for url, _ in votes.most_common(1)]

    def find(self, url: str) -> tuple[Checkout, Path] | None:
        """Return the checkout of a URL, and the top of that repository under its `folder`."""
        if mapped := self._workspace.mapped(url):
            checkout, folder = mapped
            return checkout, checkout.folder / folder
        if self._workspace.is_remote(url) or any(is_same_repository(url, own) for own in self._own):
            return self._workspace.checkout, self._workspace.checkout.folder
        return None

    def _holds(self, path: str) -> bool:
        """Say whether a path, or the part of a pattern before its wildcards, is in the checkout."""
        checkout = self._workspace.checkout
        start, *rest = _PATTERN.split(posixpath.normpath(path), maxsplit=1)
        if start in ("", "."):
            # Every repository has a top folder, so that counts only where no remote says otherwise.
            return not checkout.remotes
        if rest:
            return any(known.startswith(start) for known in checkout.paths)
        return checkout.has(start) or checkout.is_folder(start)


def no_checkout(url: str) -> str:
    """Say that a repository is not at hand, and hide a password in its URL.

    >>> no_checkout("https://me:secret@git.example/a")
    'https://git.example/a is another repository; pass --checkout https://git.example/a=PATH'
    """
    url = re.sub(r"(?<=://)[^/]*@", "", url)
    return f"{url} is another repository; pass --checkout {url}=PATH"


def is_pinned(revision: str, checkout: Checkout) -> bool:
    """Say whether a revision looks like a version's tag, or like a commit other than ours.

    >>> ours = Checkout(None, {}, revision="abc1234def")
    >>> [is_pinned(name, ours) for name in ("main", "release-1.2", "abc1234", "v1.2.0", "0123abc")]
    [False, False, False, True, True]
    """
    return bool(_PINNED.fullmatch(revision)) and not checkout.revision.startswith(revision)


def _urls_and_paths(node: Any) -> Iterator[tuple[str, str]]:
    """Find the sources and git generators at any depth. A chart's URL names no Git repository."""
    if isinstance(node, list):
        for item in node:
            yield from _urls_and_paths(item)
    elif isinstance(node, dict):
        url = node.get("repoURL")
        if not isinstance(url, str):
            yield from _urls_and_paths(list(node.values()))
        elif not node.get("chart") and not url.startswith("oci://") and "{{" not in url:
            patterns = node.get("directories") or node.get("files")
            for entry in patterns if isinstance(patterns, list) else [node]:
                if isinstance(entry, dict):
                    yield url, str(entry.get("path") or "")
        if isinstance(sources := node.get("sources"), list):
            yield from _value_files(sources)


def _value_files(sources: list[Any]) -> Iterator[tuple[str, str]]:
    """Pair each `$ref/…` value file with the URL of the source that has that `ref`."""
    sources = [source for source in sources if isinstance(source, dict)]
    urls = {f"${source.get('ref')}": str(source.get("repoURL")) for source in sources}
    for source in sources:
        names = value_at(source, ("helm", "valueFiles"))
        for name in names if isinstance(names, list) else ():
            ref, _, path = str(name).partition("/")
            if ref in urls and "{{" not in urls[ref]:
                yield urls[ref], path
