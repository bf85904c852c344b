"""The files of a checkout. Each is read at most once, so a run sees one version of each file."""

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import mkdtemp
from threading import RLock
from typing import NamedTuple

from krm_reloader.manifests.files import read_bytes
from krm_reloader.results import ReloaderError, failure

# A larger file is never held in memory unless it is asked for, and keeps its line ends.
_LARGEST_IN_MEMORY = 4 << 20
_SHA256_LENGTH = 64

_lock = RLock()


class Origin(NamedTuple):
    """The folder that holds some files, and a private folder for copies of the large files.

    `list_blobs` returns the id that Git has for each path. `is_normalized` says whether Git would
    turn CRLF into LF when it adds the file at a path.
    """

    folder: str
    scratch: Path
    list_blobs: Callable[[], Mapping[str, str]] = dict
    is_normalized: Callable[[str], bool] = lambda _: False


class File:
    """A file or a symlink, which all versions of a checkout share for as long as it is unchanged.

    `path` is from its origin's folder. `is_unchanged` means that Git takes the file to be its blob.
    """

    __slots__ = ("__dict__", "_origin", "is_link", "is_unchanged", "path")

    # What the work tree has, if Git would store other line ends.
    work_tree_content: bytes | None = None
    _content: bytes | None = None
    _copy = ""
    _digest = ""

    def __init__(
        self, origin: Origin, path: str, is_link: bool, is_unchanged: bool = False
    ) -> None:
        self._origin = origin
        self.path = path
        self.is_link = is_link
        self.is_unchanged = is_unchanged

    @classmethod
    def from_content(cls, scratch: Path, path: str, content: bytes) -> "File":
        """Make a file that an edit adds."""
        file = cls(Origin("", scratch), path, is_link=False)
        file._content = content
        return file

    def read(self) -> bytes:
        """Return the content as Git would store it, or the target of a symlink."""
        with _lock:
            self._load()
            return Path(self._copy).read_bytes() if self._content is None else self._content

    def peek(self) -> bytes:
        """Return the bytes for a search, without keeping them in memory."""
        if self._content is not None or self._copy:
            return self.read()
        try:
            return read_bytes(f"{self._origin.folder}/{self.path}")
        except OSError as error:
            raise self._make_error(error) from None

    def digest(self) -> str:
        """Return a digest of the content. A blob's id would miss what a Git filter changes."""
        if not self._digest:
            with _lock:
                self._load()
                if self._content is None:
                    with open(self._copy, "rb") as stream:
                        self._digest = hashlib.file_digest(stream, "sha256").hexdigest()
                else:
                    self._digest = hashlib.sha256(self._content).hexdigest()
        return self._digest

    def copy_to(self, target: str) -> None:
        """Put the file on disk. Every copy after the first is a hard link."""
        with _lock:
            self._load()
            try:
                if self._content is None:
                    os.link(self._copy, target)
                elif self.is_link:
                    os.symlink(self._content, target)
                else:
                    with open(target, "wb") as stream:
                        stream.write(self._content)
                    self._copy, self._content = target, None
            except OSError as error:
                raise self._make_error(error) from None

    def _load(self) -> None:
        if self._content is not None or self._copy:
            return
        source = f"{self._origin.folder}/{self.path}"
        try:
            if self.is_link:
                self._content = os.readlink(os.fsencode(source))
                return
            if os.stat(source).st_size <= _LARGEST_IN_MEMORY:
                self._content = self._normalize(read_bytes(source))
            else:
                copy = os.path.join(mkdtemp(dir=self._origin.scratch), "file")
                self._copy = shutil.copyfile(source, copy)
        except OSError as error:
            raise self._make_error(error) from None

    def _normalize(self, content: bytes) -> bytes:
        """Controllers get a file from Git, so they never see the line ends of a work tree."""
        if b"\r\n" not in content:
            return content
        blob = self._origin.list_blobs().get(self.path, "")
        if is_blob(content, blob):
            return content
        stored = content.replace(b"\r\n", b"\n")
        is_known = self.is_unchanged and is_blob(stored, blob)
        if not is_known and not self._origin.is_normalized(self.path):
            return content
        self.work_tree_content = content
        return stored

    def _make_error(self, error: OSError) -> ReloaderError:
        message = (
            f"cannot be copied ({error.strerror}); check its permissions and the free disk space"
        )
        return failure("file-unreadable", message, file=self.path)


def is_blob(content: bytes, blob: str) -> bool:
    """Say whether Git gives this id to the content.

    >>> is_blob(b"", "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391")
    True
    """
    algorithm = hashlib.sha256 if len(blob) == _SHA256_LENGTH else hashlib.sha1
    stored = b"blob %d\0%b" % (len(content), content)
    return algorithm(stored, usedforsecurity=False).hexdigest() == blob
