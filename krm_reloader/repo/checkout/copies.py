"""A version of a work tree. Builds read private copies of its files, never the work tree.

A checkout answers questions from its list of files, and copies a file only when a program needs it.
So files that no app uses cost almost nothing.
"""

import os
import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from threading import RLock

from krm_reloader.manifests import files
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.inplace import FileChange
from krm_reloader.render.cache import BuildCache
from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.files import File
from krm_reloader.repo.checkout.listing import Layout, Listing
from krm_reloader.repo.checkout.search import WordSearch, has_mark, read_manifests
from krm_reloader.results import failure

RENDERED_HEADER = "# Written by `krm-reloader repo render`."

_RENDERED = RENDERED_HEADER.encode()
_MOST_LINKS = 40


@dataclass(eq=False)
class Copies:
    """The checkouts of one run. Each has a folder of its own in `scratch`, which is a real path."""

    scratch: Path
    builds: BuildCache = field(default_factory=BuildCache)
    _by_name: dict[str, "Checkout"] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)

    def add(self, checkout: "Checkout") -> Path:
        """Make the folder of a checkout."""
        # No kustomization can spell this name, and so leave the folder and enter it again.
        name = f"{next(self._numbers)}-{os.urandom(4).hex()}"
        (self.scratch / name).mkdir()
        self._by_name[name] = checkout
        return self.scratch / name

    def locate(self, path: Path | str) -> "tuple[Checkout | None, str]":
        """Return the checkout under whose folder a path lies, and the path in that checkout."""
        name, _, inner = os.fspath(path).removeprefix(f"{self.scratch}/").partition("/")
        return self._by_name.get(name), inner or "."

    def fill(self, path: str) -> None:
        """Put on disk what is at a path. This is the `fill` of a `Policy`."""
        checkout, inner = self.locate(path)
        if checkout:
            checkout.fill(inner)

    def describe(self, root: Path, paths: Iterable[str], with_entries: bool) -> list[object]:
        """Say what is at each path from `root`. This is the `Describe` of the build cache."""
        checkout, folder = self.locate(root)
        assert checkout, "a render's root must be in a checkout"
        states = []
        for path in paths:
            inner = path if folder == "." else folder if path == "." else f"{folder}/{path}"
            real, passed = checkout.follow(inner)
            found: object = None
            if real is not None and (file := checkout.find(real)):
                found = file.digest()
            elif real is not None:
                found = checkout.describe_entries(real) if with_entries else "folder"
            if passed and (links := list(filter(checkout.is_link, passed))):
                found = folder, [(link, checkout.files[link].read()) for link in links], found
            states.append(found)
        return states


@dataclass(eq=False)
class Checkout:
    """A read-only version of a repository. Its paths are from its top, with `/`. The top is `.`.

    `files` has the files and symlinks, including those that a view hides. `top` is the Git work
    tree that it came from. `submodules` are the folders that belong to other repositories.
    """

    copies: Copies
    files: Listing = field(default_factory=Listing)
    remotes: tuple[str, ...] = ()
    revision: str = ""
    top: Path | None = None
    submodules: tuple[str, ...] = ()
    search: WordSearch = field(default_factory=WordSearch)

    def __post_init__(self) -> None:
        self._lock = RLock()
        self._folder: Path | None = None
        self._on_disk = {"."}
        self._filled_folders: set[str] = set()
        # Returns the file or the symlink at this very path, or None.
        self.find = cache(self._find)
        self._found: dict[bytes, list[str]] = {}

    @cached_property
    def paths(self) -> tuple[str, ...]:
        """Every file and symlink, sorted."""
        return tuple(self._iterate_under("."))

    @property
    def folder(self) -> Path:
        """The folder of the copy. It holds only what `fill` was asked for, as `PathGuard` does."""
        if self._folder is None:
            with self._lock:
                self._folder = self._folder or self.copies.add(self)
        return self._folder

    def has(self, path: str) -> bool:
        """Say whether the checkout has a file or a symlink at this very path."""
        return self.find(path) is not None

    def is_file(self, path: str) -> bool:
        """Say whether a path leads to a file of the checkout, through any symlinks."""
        real, _ = self.follow(path)
        return real is not None and self.has(real)

    def is_folder(self, path: str) -> bool:
        """Say whether a path leads to a folder of the checkout, through any symlinks."""
        real, _ = self.follow(path)
        return real is not None and not self.has(real)

    def is_link(self, path: str) -> bool:
        """Say whether the checkout has a symlink at this very path."""
        file = self.find(path)
        return file is not None and file.is_link

    def leads_out(self, path: str) -> bool:
        """Say whether a path leaves the checkout, through `..` or a symlink."""
        if self.follow(path)[0] is not None:
            return False
        self.fill(path)
        real = os.path.realpath(self.folder / path.replace("\0", "?"))
        return not Path(real).is_relative_to(self.folder)

    def follow(self, path: str) -> tuple[str | None, tuple[str, ...]]:
        """Return the real path, and what lies on the way: symlinks, and folders that `..` leaves.

        The real path is None if the path leads to nothing, or out of the checkout.
        """
        followed = self._layout.followed
        return followed.get(path) or followed.setdefault(path, self._follow(path))

    def read(self, path: str) -> Text:
        """Read a file, through any symlinks."""
        real, _ = self.follow(path)
        if real is None or not (file := self.find(real)):
            message = (
                "is a symlink whose target is not in the repository; replace the symlink with "
                "the file itself"
            )
            raise failure("path-outside", message, file=path)
        return files.decode(file.read(), path)

    def read_committed(self, path: str) -> Text:
        """Read a file as the checkout's revision has it. The text is empty if it has none."""
        content = git.read_file(self.top, self.revision, path) if self.top else b""
        return files.decode(content, path)

    def list_under(self, folder: str) -> list[str]:
        """List the paths in a folder at any depth, or the file of that path."""
        return [folder] if self.has(folder) else list(self._iterate_under(folder))

    def list_folder(self, folder: str) -> list[str]:
        """List the names of the files, symlinks and folders in a real folder."""
        prefix = "" if folder == "." else f"{folder}/"
        paths = self._layout.paths
        names, index = [], bisect_left(paths, prefix)
        while index < len(paths) and paths[index].startswith(prefix):
            name, is_folder, _ = paths[index][len(prefix) :].partition("/")
            if self._holds_any(prefix + name) if is_folder else self.has(prefix + name):
                names.append(name)
            # `0` is the character after `/`.
            index = bisect_left(paths, f"{prefix}{name}0") if is_folder else index + 1
        return names

    def list_named(self, *names: str) -> list[str]:
        """List the files and symlinks, in any folder, that have one of these names."""
        paths = (path for name in names for path in self.list_ending(name))
        return sorted({path for path in paths if posixpath.basename(path) in names})

    def list_ending(self, suffix: str) -> list[str]:
        """List the files and symlinks whose paths end in `suffix`."""
        # One search of a long text is much quicker than a look at each path.
        text = self._layout.text
        ends = (match.end() - 1 for match in re.finditer(re.escape(f"{suffix}\0"), text))
        return list(filter(self.has, (text[text.rfind("\0", 0, end) + 1 : end] for end in ends)))

    def describe_entries(self, folder: str) -> list[tuple[str, bool, bool]]:
        """List the names in a real folder, and for each whether it is a symlink and a folder."""
        paths = {name: join(folder, name) for name in self.list_folder(folder)}
        return [(name, self.is_link(path), self.is_folder(path)) for name, path in paths.items()]

    def find_files_containing(self, word: bytes, *, with_hidden: bool = False) -> list[str]:
        """List the YAML and JSON files that hold `word`, less those that we rendered."""
        if word not in self._found:
            texts = self._marked if has_mark(word) else read_manifests(self.files)
            self._found[word] = [
                path
                for path, text in texts
                if word in text and self.has(path) and not text.startswith(_RENDERED)
            ]
        return [path for path in self._found[word] if with_hidden or "/." not in f"/{path}"]

    def find_submodule(self, path: str) -> str:
        """Return the folder of the submodule that a path is in, or "" if it is in none."""
        return next((folder for folder in self.submodules if is_within(path, folder)), "")

    def find_original(self, view: "Checkout", path: str) -> str | None:
        """Return our path of a file that `view` has, or None if it is from another checkout."""
        file = view.find(path)
        return file.path if file and self.find(file.path) is file else None

    def edit(self, changes: Mapping[str, bytes | None]) -> "Checkout":
        """Return another version, with files replaced, added, or for None removed."""
        if not changes:
            return self
        edited = {
            path: None if content is None else File.from_content(self.copies.scratch, path, content)
            for path, content in changes.items()
        }
        return self.with_files(edited)

    def with_files(self, changes: Mapping[str, File | None]) -> "Checkout":
        """Return another version, with these files in place of ours. None removes a file."""
        assert not self._layout.hides, "a view cannot be edited"
        version = replace(self, files=self.files.edit(changes))
        pairs = ((self.files.get(path), new) for path, new in changes.items())
        if all(old and new and not (old.is_link or new.is_link) for old, new in pairs):
            version._layout = self._layout
        return version

    def without(self, hides: Callable[[str], bool], rules: Hashable) -> "Checkout":
        """Return a view that lacks some paths. `hides` is asked only about paths that are used.

        The answers of `hides` must depend only on `rules`, on the paths and on the symlinks.
        """
        layout, view = self._layout, replace(self)
        assert not layout.hides
        view._layout = layout.views.setdefault(rules, Layout(layout.paths, cache(hides)))
        return view

    def select_folder(self, folder: str) -> "Checkout":
        """Return a view whose top is one of our folders."""
        if folder == ".":
            return self
        inner = {path[len(folder) + 1 :]: self.files[path] for path in self._iterate_under(folder)}
        return Checkout(self.copies, Listing(inner))

    def make_change(self, top: Path, path: str, old: bytes | None, new: bytes | None) -> FileChange:
        """Turn an edit of a stored file into a change of the work tree, with its line ends."""
        if path in self.files and (content := self.files[path].work_tree_content):
            old, new = content, new and re.sub(rb"\r?\n", b"\r\n", new)
        return FileChange(str(top / path), old, new)

    def fill(self, path: str) -> None:
        """Copy the file at a path or the entries of the folder, and the symlinks on the way."""
        real, passed = self.follow(path)
        with self._lock:
            for step in (*passed, real or "."):
                self._copy(step)
            if real and not self.has(real) and real not in self._filled_folders:
                self._filled_folders.add(real)
                for entry in (join(real, name) for name in self.list_folder(real)):
                    (self.fill if self.is_link(entry) else self._copy)(entry)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(sorted(self.files))

    @cached_property
    def _marked(self) -> list[tuple[str, bytes]]:
        return self.search.read_marked(self.files)

    def _find(self, path: str) -> File | None:
        hides = self._layout.hides
        return self.files[path] if path in self.files and not (hides and hides(path)) else None

    def _iterate_under(self, folder: str) -> Iterator[str]:
        every = self._layout.paths
        start, end = 0, len(every)
        if folder != ".":
            start, end = bisect_left(every, f"{folder}/"), bisect_left(every, f"{folder}0")
        paths = map(every.__getitem__, range(start, end))
        return filter(self.has, paths) if self._layout.hides else paths

    def _holds_any(self, folder: str) -> bool:
        return any(self._iterate_under(folder))

    def _follow(self, path: str) -> tuple[str | None, tuple[str, ...]]:
        if (file := self.find(path)) and not file.is_link:
            return path, ()
        if path.startswith("/"):
            return None, ()
        # Start from the parent if that is a real folder, as it nearly always is.
        parent, _, name = path.rpartition("/")
        is_plain = parent and self._layout.followed.get(parent) == (parent, ())
        real, steps = (parent, [name]) if is_plain else (".", path.split("/")[::-1])
        passed, links = list[str](), 0
        while steps:
            step = steps.pop()
            if self.find(real) or (step == ".." and real == ".") or links > _MOST_LINKS:
                return None, tuple(passed)
            if step == "..":
                passed.append(real)
                real = posixpath.dirname(real) or "."
            elif step in ("", "."):
                continue
            elif (file := self.find(inner := join(real, step))) and file.is_link:
                passed.append(inner)
                links += 1
                target = os.fsdecode(file.read())
                if target.startswith("/"):
                    return None, tuple(passed)
                steps += target.split("/")[::-1]
            elif file or self._holds_any(inner):
                real = inner
            else:
                return None, tuple(passed)
        return real, tuple(passed)

    def _copy(self, path: str) -> None:
        """Put one file, symlink or empty folder on disk, with the folders above it."""
        with self._lock:
            if path in self._on_disk:
                return
            self._copy(posixpath.dirname(path) or ".")
            target = f"{self.folder}/{path}"
            if self.has(path):
                self.files[path].copy_to(target)
            else:
                os.mkdir(target)
            self._on_disk.add(path)


def is_within(path: str, folder: str) -> bool:
    """Say whether a path of the checkout is `folder` or lies in it.

    >>> is_within("apps/web", "apps"), is_within("apps2", "apps"), is_within("apps", ".")
    (True, False, True)
    """
    return folder == "." or f"{path}/".startswith(f"{folder}/")


def list_kustomizations(paths: Iterable[str]) -> list[str]:
    """Return the paths that are named as a kustomization is."""
    near = (path for path in paths if path.endswith(files.KUSTOMIZATIONS))
    return [path for path in near if posixpath.basename(path) in files.KUSTOMIZATIONS]


def join(folder: str, name: str) -> str:
    """Return the path in the checkout of a name in a folder.

    >>> join(".", "web"), join("apps", "./web")
    ('web', 'apps/web')
    """
    name = name.removeprefix("./")
    return name if folder == "." else f"{folder}/{name}"
