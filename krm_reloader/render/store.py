"""The cache's folder: bytes by key, private to the user and bounded in size.

Any number of runs may share the folder. No method fails: an entry that is damaged or cannot be read
is absent, and an entry that cannot be written is dropped.
"""

import fcntl
import hashlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from krm_reloader.turns import give_up_turn

MAX_BYTES = 1 << 30

_DIGEST_SIZE = hashlib.sha256().digest_size
_BLOCK_SIZE = 4096


class Store:
    """The entries in `folder`. With no folder, the store holds nothing."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder

    def get(self, key: str) -> bytes | None:
        """Return the entry, and mark it as recently used."""
        if not self.folder:
            return None
        name = _file_name(key)
        path = f"{self.folder}/entries/{name}"
        try:
            with open(path, "rb", buffering=0) as stream:
                content = stream.readall()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        data = content[_DIGEST_SIZE:]
        return data if content[:_DIGEST_SIZE] == _checksum(name, data) else None

    def put(self, key: str, data: bytes) -> None:
        """Write the entry in one step, so that another run sees all of it or none."""
        if not self.folder:
            return
        entries, name = self.folder / "entries", _file_name(key)
        with suppress(OSError):
            descriptor, temporary = tempfile.mkstemp(dir=entries)
            try:
                with open(descriptor, "wb") as stream:
                    stream.writelines([_checksum(name, data), data])
                os.replace(temporary, entries / name)
            except BaseException:
                os.unlink(temporary)
                raise
            # A trim looks at every entry. So all runs keep a tally, with one byte for each block
            # that they wrote since the last trim.
            with open(self.folder / "tally", "ab", buffering=0) as tally:
                tally.write(bytes(len(data) // _BLOCK_SIZE + 1))
                if tally.tell() * _BLOCK_SIZE > MAX_BYTES // 16:
                    tally.truncate(0)
                    _trim(entries)

    @contextmanager
    def lock(self, key: str, timeout: float) -> Iterator[None]:
        """Wait while another run makes the entry, but for no more than `timeout` seconds."""
        with ExitStack() as stack:
            if self.folder:
                # Keys share 4,096 lock files, because a lock file cannot be removed safely.
                with suppress(OSError):
                    path = self.folder / "locks" / _file_name(key)[:3]
                    _wait_for_lock(stack.enter_context(path.open("ab")).fileno(), timeout)
            yield


def open_store() -> Store:
    """Open the user's cache, or an empty store if there is no folder that is ours alone."""
    try:
        # The named folder may be the user's own, with other files and a wider mode.
        folder = _cache_folder() / "v1"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.lstat()
        if folder.is_symlink() or status.st_uid != os.getuid():
            return Store()
        if status.st_mode & 0o077:
            folder.chmod(0o700)
    except (OSError, RuntimeError):
        return Store()
    with suppress(OSError):
        (folder / "entries").mkdir(exist_ok=True)
        (folder / "locks").mkdir(exist_ok=True)
        # The cache may lie inside a checkout, as some CI systems require.
        if not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n")
    return Store(folder)


def _cache_folder() -> Path:
    if named := os.environ.get("KRM_RELOADER_CACHE"):
        return Path(named).absolute()
    if os.path.isabs(caches := os.environ.get("XDG_CACHE_HOME", "")):
        return Path(caches, "krm-reloader")
    return (
        Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "krm-reloader"
    )


def _file_name(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()


def _checksum(file_name: str, data: bytes) -> bytes:
    return hashlib.sha256(file_name.encode() + data).digest()


def _wait_for_lock(descriptor: int, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        give_up_turn()
        time.sleep(0.05)


def _trim(entries: Path) -> None:
    """Remove the entries that were used least recently, until the rest fit."""
    found = []
    for entry in list(os.scandir(entries)):
        with suppress(OSError):
            status = entry.stat()
            found.append((status.st_mtime_ns, max(status.st_size, _BLOCK_SIZE), entry.path))
    room = MAX_BYTES
    for _, size, path in sorted(found, reverse=True):
        if (room := room - size) < 0:
            with suppress(OSError):
                os.unlink(path)
