"""Tell which checkout a `repoURL` means."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.repo.argocd.applications import list_value_files
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.checkout.urls import THIS_CHECKOUT, Address, RepositoryTop, UrlResolver
from krm_reloader.yamltext.nodes import value_at

_PATTERN = regex(r"[*?[]|\{\{")
_PINNED = regex(r"[0-9a-f]{7,64}|(?:.*[/@_-])?v?\d+\.\d+\.\d+.*|v\d+(?:\.\d+)?|refs/tags/.*")


@dataclass
class RepoUrls:
    """Gives the resolver the URL by which the roots name this checkout."""

    _resolver: UrlResolver
    _own: list[str] = field(default_factory=lambda: [THIS_CHECKOUT])

    def learn_from(self, roots: Sequence[Resource]) -> None:
        """Guess the checkout's URL if no remote gives it, as in a fork or an unpacked archive."""
        named = [pair for root in roots for pair in _find_urls_and_paths(root.data)]
        if not any(self._resolver.is_remote(url) for url, _ in named):
            held = (url for url, path in named if self._holds(path))
            votes = Counter(url for url in held if not self._resolver.find_mapped(Address(url)))
            self._own += [url for url, _ in votes.most_common(1)]

    def find(self, url: str) -> RepositoryTop | None:
        """Return the checkout of a URL."""
        return self._resolver.find(Address(url), [(Address(own), ".") for own in self._own])

    def _holds(self, path: str) -> bool:
        """Say whether a path, or the part of a pattern before its wildcards, is in the checkout."""
        checkout = self._resolver.checkout
        start, *rest = _PATTERN.split(posixpath.normpath(path), maxsplit=1)
        if start in ("", "."):
            # Every repository has a top folder, so that counts only where no remote says otherwise.
            return not checkout.remotes
        if rest:
            return any(known.startswith(start) for known in checkout.paths)
        return checkout.has(start) or checkout.is_folder(start)


def ask_for_checkout(url: str) -> str:
    """Say that a repository is not at hand, and hide a password in its URL.

    >>> ask_for_checkout("https://me:secret@git.test/a")
    'https://git.test/a is another repository; clone it and pass --checkout https://git.test/a=PATH'
    """
    url = re.sub(r"(?<=://)[^/]*@", "", url)
    return f"{url} is another repository; clone it and pass --checkout {url}=PATH"


def is_pinned(revision: str, checkout: Checkout) -> bool:
    """Say whether a revision looks like a version's tag, or like a commit other than ours.

    >>> ours = Checkout(None, revision="abc1234def")
    >>> [is_pinned(name, ours) for name in ("main", "release-1.2", "abc1234", "v1.2.0", "0123abc")]
    [False, False, False, True, True]
    """
    return bool(_PINNED.fullmatch(revision)) and not checkout.revision.startswith(revision)


def _find_urls_and_paths(node: Any) -> Iterator[tuple[str, str]]:
    """Find the sources and git generators at any depth. A chart's URL names no Git repository."""
    if isinstance(node, list):
        for item in node:
            yield from _find_urls_and_paths(item)
    elif isinstance(node, dict):
        url = node.get("repoURL")
        if not isinstance(url, str):
            yield from _find_urls_and_paths(list(node.values()))
        elif not node.get("chart") and not url.startswith("oci://") and "{{" not in url:
            patterns = node.get("directories") or node.get("files")
            for item in patterns if isinstance(patterns, list) else [node]:
                if isinstance(item, dict):
                    yield url, str(item.get("path") or "")
        if isinstance(app_sources := node.get("sources"), list):
            urls = {
                str(value_at(one, ("ref",))): value_at(one, ("repoURL",)) for one in app_sources
            }
            for ref, path in (pair for one in app_sources for pair in list_value_files(one)):
                if ref and ref in urls and "{{" not in str(urls[ref]):
                    yield str(urls[ref]), path
