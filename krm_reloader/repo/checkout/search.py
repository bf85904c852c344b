"""Find the manifests that hold a word, without reading unrelated files on every run.

The searches of the `repo` commands are for Flux's objects, Argo CD's objects and our stamps. A
file that mentions one of those is *marked*. The cache keeps the marked files for each group of rows
in Git's index, and the other files of a known group are not read again.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock

from krm_reloader.manifests.files import SUFFIXES
from krm_reloader.render.store import Store
from krm_reloader.repo.checkout.files import File, is_blob
from krm_reloader.repo.checkout.index import Index
from krm_reloader.repo.checkout.listing import Listing

# A search for a word that holds none of these works too, but reads every manifest.
_MARKS = (
    b"fluxcd",
    b"FluxInstance",
    b"argoproj",
    b"ignoreDifferences",
    b"krm-reloader",
    b"KRM_RELOADER",
)


@dataclass(eq=False)
class WordSearch:
    """Searches all versions of one work tree. `key` names that repository's entry in `store`."""

    work_tree: Listing = field(default_factory=Listing)
    index: Index = field(default_factory=Index)
    store: Store = field(default_factory=Store)
    key: str = ""
    _is_marked: dict[File, bool] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    def read_marked(self, files: Listing) -> list[tuple[str, bytes]]:
        """Return the marked YAML and JSON files of a version, sorted, each with text to search."""
        with self._lock:
            near = [path for path in self._marked_paths if path not in files.changes]
            for path, file in _select_manifests(files, files.changes):
                if file not in self._is_marked:
                    self._is_marked[file] = has_mark(file.peek())
                near += [path] * self._is_marked[file]
        return [(path, _as_ascii(files[path].read())) for path in sorted(near)]

    @cached_property
    def _marked_paths(self) -> list[str]:
        """The marked manifests of the index. The caller must search any changed file itself."""
        key = f"marked files {_MARKS} {self.key}"
        known, found = json.loads(self.store.get(key) or "{}"), {}
        for group in self.index.cut_groups():
            name = hashlib.sha256(os.fsencode(group.rows)).hexdigest()
            found[name] = known.get(name) or self._search_group(group)
        if found.keys() != known.keys():
            self.store.put(key, json.dumps(found).encode())
        files = self.work_tree
        marked = [path for paths, _ in found.values() for path in paths]
        differing = [p for _, paths in found.values() for p in paths if p not in files.changes]
        return marked + [path for path in differing if has_mark(files[path].peek())]

    def _search_group(self, group: Index) -> tuple[list[str], list[str]]:
        """Return a group's marked manifests, and those whose content on disk is not their blob."""
        files, marked, differing = self.work_tree, list[str](), list[str]()
        for path, blob in group.list_blobs(SUFFIXES).items():
            if path in files.changes or not is_blob(content := files[path].peek(), blob):
                differing.append(path)
            elif has_mark(content):
                marked.append(path)
        return marked, differing


def read_manifests(files: Listing) -> Iterator[tuple[str, bytes]]:
    """Yield every YAML and JSON file, sorted, with text to search."""
    return (
        (path, _as_ascii(file.peek())) for path, file in _select_manifests(files, sorted(files))
    )


def _select_manifests(files: Listing, paths: Iterable[str]) -> Iterator[tuple[str, File]]:
    named = (path for path in paths if path.endswith(SUFFIXES) and path in files)
    return ((path, files[path]) for path in named if not files[path].is_link)


def has_mark(content: bytes) -> bool:
    """Say whether a text mentions Flux, Argo CD or our stamps."""
    return any(map(_as_ascii(content).__contains__, _MARKS))


def _as_ascii(content: bytes) -> bytes:
    """Without its NULs, UTF-16 can be searched as ASCII."""
    return content.replace(b"\0", b"")
