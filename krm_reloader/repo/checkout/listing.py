"""The files of one version of a checkout, by path. A file that no app uses gets no object."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, filterfalse
from typing import Any

from krm_reloader.repo.checkout.files import File, Origin


@dataclass(eq=False)
class UnchangedFiles:
    """The regular files that are as Git's index has them. All versions of a checkout share them."""

    origin: Origin | None = None
    # The id of each file's blob, by path.
    blobs: Mapping[str, str] = field(default_factory=dict)
    _files: dict[str, File] = field(default_factory=dict)

    def get(self, path: str) -> File:
        """Return the one object for a path, or raise `KeyError`."""
        if file := self._files.get(path):
            return file
        blob = self.blobs[path]
        assert self.origin
        return self._files.setdefault(path, File(self.origin, path, False, blob, True))


@dataclass(eq=False)
class Listing(Mapping[str, File]):
    """`changes` lie over the `unchanged` files. A change of None removes a file."""

    changes: Mapping[str, File | None] = field(default_factory=dict)
    unchanged: UnchangedFiles = field(default_factory=UnchangedFiles)

    def edit(self, changes: Mapping[str, File | None]) -> "Listing":
        """Return the listing of another version."""
        return Listing({**self.changes, **changes}, self.unchanged)

    def __getitem__(self, path: str) -> File:
        file = self.changes[path] if path in self.changes else self.unchanged.get(path)
        if file is None:
            raise KeyError(path)
        return file

    def __contains__(self, path: Any) -> bool:
        return bool(self.changes[path]) if path in self.changes else path in self.unchanged.blobs

    def __iter__(self) -> Iterator[str]:
        untouched = filterfalse(self.changes.__contains__, self.unchanged.blobs)
        return chain(untouched, (path for path, file in self.changes.items() if file))

    def __len__(self) -> int:
        changes, blobs = self.changes, self.unchanged.blobs
        return len(blobs) + sum(bool(file) - (path in blobs) for path, file in changes.items())


class Layout:
    """What a run has learned about a listing's paths, whatever the files hold.

    Versions with the same paths and symlinks share a layout. `hides` is true of the paths that a
    view of the listing lacks.
    """

    def __init__(self, paths: list[str], hides: Callable[[str], bool] | None = None) -> None:
        # Sorted, and with the hidden paths.
        self.paths = paths
        self.hides = hides
        # The answers of `Checkout.follow`.
        self.followed: dict[str, tuple[str | None, tuple[str, ...]]] = {".": (".", ())}
        self.views: dict[Hashable, Layout] = {}

    @cached_property
    def text(self) -> str:
        """All paths, each with a NUL after it."""
        return "\0".join([*self.paths, ""])
