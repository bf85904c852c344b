"""The files of one version of a checkout, by path. A file that no app uses gets no object."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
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
