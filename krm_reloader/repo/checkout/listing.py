"""The files of one version of a checkout, by path. A file that no app uses gets no object."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from functools import cached_property
from itertools import chain, filterfalse
from typing import Any

from krm_reloader.repo.checkout.files import File, Origin


class IndexedFiles(dict[str, File]):
    """Makes the one object of each file in Git's index. All versions share the objects."""

    def __init__(self, origin: Origin | None = None, paths: Collection[str] = ()) -> None:
        self.paths = paths
        self._origin = origin

    def __missing__(self, path: str) -> File:
        if not self._origin or path not in self.paths:
            raise KeyError(path)
        return self.setdefault(path, File(self._origin, path, is_link=False, is_unchanged=True))


class Listing(Mapping[str, File]):
    """`changes` lie over the `indexed` files. A change of None removes a file."""

    def __init__(
        self, changes: Mapping[str, File | None] = {}, indexed: IndexedFiles | None = None
    ) -> None:
        self.changes = changes
        self.indexed = IndexedFiles() if indexed is None else indexed

    def edit(self, changes: Mapping[str, File | None]) -> "Listing":
        """Return the listing of another version."""
        return Listing({**self.changes, **changes}, self.indexed)

    def __getitem__(self, path: str) -> File:
        file = self.changes[path] if path in self.changes else self.indexed[path]
        if file is None:
            raise KeyError(path)
        return file

    def __contains__(self, path: Any) -> bool:
        return bool(self.changes[path]) if path in self.changes else path in self.indexed.paths

    def __iter__(self) -> Iterator[str]:
        untouched = filterfalse(self.changes.__contains__, self.indexed.paths)
        return chain(untouched, (path for path, file in self.changes.items() if file))

    def __len__(self) -> int:
        changes, paths = self.changes, self.indexed.paths
        return len(paths) + sum(bool(file) - (path in paths) for path, file in changes.items())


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
