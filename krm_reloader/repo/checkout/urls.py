"""Decide which checkout a Git URL or a Flux source means."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from krm_reloader.regex import regex
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.yamltext.nodes import value_at

# The URL of an app that we make up for a folder of the checkout. No Application can have it.
THIS_CHECKOUT = "\0"

_URL = regex(r"(?:[a-z+]+://)?(?:[^@/]*@)?([^:/]+)(?::\d+(?=/))?[:/]+(.*?)(?:\.git)?/*")
_PINS = ("tag", "semver", "commit", "digest")


class Address(NamedTuple):
    """How a manifest names a repository. Only a Flux source has a `ref` and `names`."""

    url: str
    ref: object = None
    # The names that `--checkout` accepts, the most exact first.
    names: tuple[str, ...] = ()


class RepositoryTop(NamedTuple):
    """The folder of a checkout that is the top of a repository."""

    checkout: Checkout
    folder: str = "."

    @property
    def path(self) -> Path:
        """The folder in the checkout's copy."""
        return self.checkout.folder / self.folder


class UrlResolver(NamedTuple):
    """`mapped` holds what `--checkout` and `repo.checkouts` give for each name or URL."""

    checkout: Checkout
    mapped: Mapping[str, tuple[Checkout, str]]

    def find(self, address: Address, own: Sequence[tuple[Address, str]]) -> RepositoryTop | None:
        """Return the checkout of a repository, or None if the run does not have one.

        `own` lists the addresses by which the roots name this checkout, each with its folder.
        """
        if mapped := self.find_mapped(address):
            return mapped
        for other, folder in own:
            if address.names and address.names == other.names:
                return RepositoryTop(self.checkout, folder)
        for other, folder in own:
            if address.url and is_same_repository(other.url, address.url):
                return RepositoryTop(self.checkout, folder) if other.ref == address.ref else None
        is_pinned = any(value_at(address.ref, (pin,)) for pin in _PINS)
        return (
            RepositoryTop(self.checkout) if self.is_remote(address.url) and not is_pinned else None
        )

    def find_mapped(self, address: Address) -> RepositoryTop | None:
        """Return the checkout that the user gave for a repository."""
        for name in filter(None, [*address.names, address.url]):
            for key, place in self.mapped.items():
                if is_same_repository(key, name):
                    return RepositoryTop(*place)
        return None

    def is_remote(self, url: str) -> bool:
        """Say whether a URL is one of the checkout's Git remotes."""
        return any(is_same_repository(url, remote) for remote in self.checkout.remotes)


def is_same_repository(first: str, second: str) -> bool:
    """Say whether two URLs name one repository, whatever the protocol.

    >>> is_same_repository("git@example.com:Team/fleet.git", "ssh://git@example.com:22/team/fleet")
    True
    >>> is_same_repository("https://example.com/team/fleet", "https://example.com/team/fleet2")
    False
    """
    matches = [_URL.fullmatch(url.lower()) for url in (first, second)]
    return first == second or len({match.groups() if match else object() for match in matches}) == 1
