"""Find the manifests that hold a word, without reading unrelated files on every run.

The searches of the `repo` commands are for Flux's objects, Argo CD's objects and our stamps. The
cache keeps the ids of the Git blobs that mention none of those, and such files are not read again.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from threading import Lock

from krm_reloader.manifests.files import SUFFIXES
from krm_reloader.render.store import Store
from krm_reloader.repo.checkout.files import File, hash_blob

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
    _seen: set[File] = field(default_factory=set)
    _marked: set[File] = field(default_factory=set)
    _lock: Lock = field(default_factory=Lock)

    def find(self, files: Mapping[str, File], word: bytes) -> list[str]:
        """List the YAML and JSON files that hold `word`, sorted."""
        if any(mark in word for mark in _MARKS):
            with self._lock:
                if not self._seen.issuperset(files.values()):
                    self._mark(set(files.values()) - self._seen)
                near = [file for file in self._marked if files.get(file.path) is file]
            return sorted(file.path for file in near if word in _as_ascii(file.read()))
        manifests = _list_manifests(files.values())
        return sorted(file.path for file in manifests if word in _as_ascii(file.peek()))

    def _mark(self, new: set[File]) -> None:
        key = f"unmarked blobs {_MARKS} {self.key}"
        # Only the first version, the work tree, has many new files.
        store = Store() if self._seen else self.store
        known = set((store.get(key) or b"").decode().split())
        listed = _list_manifests(new)
        learned = set()
        for file in (f for f in listed if not (f.is_unchanged and f.blob in known)):
            content = file.peek()
            if any(map(_as_ascii(content).__contains__, _MARKS)):
                self._marked.add(file)
            elif file.is_unchanged and hash_blob(content, like=file.blob) == file.blob:
                learned.add(file.blob)
        self._seen.update(new)
        if learned:
            learned |= known.intersection(file.blob for file in listed)
            store.put(key, " ".join(learned).encode())


def _list_manifests(files: Iterable[File]) -> list[File]:
    return [file for file in files if file.path.endswith(SUFFIXES) and not file.is_link]


def _as_ascii(content: bytes) -> bytes:
    """Without its NULs, UTF-16 can be searched as ASCII."""
    return content.replace(b"\0", b"")
