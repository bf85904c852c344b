"""Find the manifests that hold a word, without reading unrelated files on every run.

The searches of the `repo` commands are for Flux's objects, Argo CD's objects and our stamps. The
cache keeps the ids of the Git blobs that mention none of those, and such files are not read again.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from threading import Lock

from krm_reloader.manifests.files import SUFFIXES
from krm_reloader.render.store import Store
from krm_reloader.repo.checkout.files import File, hash_blob
from krm_reloader.repo.checkout.listing import Listing, UnchangedFiles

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
    """Searches all versions of one repository. `key` names that repository's entry in `store`."""

    store: Store = field(default_factory=Store)
    key: str = ""
    _marked_paths: list[str] | None = None
    _is_marked: dict[File, bool] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    def find(self, files: Listing, word: bytes) -> list[str]:
        """List the YAML and JSON files that hold `word`, sorted."""
        if not any(mark in word for mark in _MARKS):
            return sorted(p for p, file in _select_manifests(files, files) if _holds(file, word))
        with self._lock:
            if self._marked_paths is None:
                self._marked_paths = self._list_marked(files.unchanged)
            near = [path for path in self._marked_paths if path not in files.changes]
            for path, file in _select_manifests(files, files.changes):
                if file not in self._is_marked:
                    self._is_marked[file] = _has_mark(file.peek())
                near += [path] * self._is_marked[file]
        return sorted(path for path in near if word in _as_ascii(files[path].read()))

    def _list_marked(self, files: UnchangedFiles) -> list[str]:
        key = f"unmarked blobs {_MARKS} {self.key}"
        known = set((self.store.get(key) or b"").decode().split())
        blobs, marked, learned = files.blobs, [], set()
        for path in [p for p, blob in blobs.items() if p.endswith(SUFFIXES) and blob not in known]:
            content = files.get(path).peek()
            if _has_mark(content):
                marked.append(path)
            elif hash_blob(content, like=blobs[path]) == blobs[path]:
                learned.add(blobs[path])
        if learned:
            self.store.put(key, " ".join(learned | known.intersection(blobs.values())).encode())
        return marked


def _select_manifests(files: Listing, paths: Iterable[str]) -> Iterator[tuple[str, File]]:
    named = (path for path in paths if path.endswith(SUFFIXES) and path in files)
    return ((path, files[path]) for path in named if not files[path].is_link)


def _holds(file: File, word: bytes) -> bool:
    return word in _as_ascii(file.peek())


def _has_mark(content: bytes) -> bool:
    return any(map(_as_ascii(content).__contains__, _MARKS))


def _as_ascii(content: bytes) -> bytes:
    """Without its NULs, UTF-16 can be searched as ASCII."""
    return content.replace(b"\0", b"")
