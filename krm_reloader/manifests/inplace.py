"""Replace, create and delete files so that either all of them change or none does."""

import os
import stat
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from krm_reloader.regex import regex
from krm_reloader.results import ReloaderError, failure
from krm_reloader.signals import hold_signals

# A temporary file's name holds the id of the process that wrote it, except in release 0.1.0.
_TEMPORARY = regex(r"\.krm-reloader-(?:([0-9]{1,9})-)?[a-z0-9_]{8}\.tmp")


class FileChange(NamedTuple):
    """What a file held when it was read, and what it is to hold. None stands for no file.

    With the same content twice, the file is only checked.
    """

    file: str
    old: bytes | None
    new: bytes | None


class _Swap(NamedTuple):
    """A change that is ready: the path to write, and temporary files with both contents."""

    change: FileChange
    path: str
    old_copy: str | None
    new_copy: str | None


def replace_files(changes: Sequence[FileChange]) -> None:
    """Make all of the changes, or none if any file no longer holds its `old` content.

    A replaced file keeps its mode, its owner and any symlink to it. Every new file is complete on
    disk before the first rename, and so is a copy of every old file. Call from the main thread.
    """
    for folder in {os.path.dirname(os.path.realpath(change.file)) for change in changes}:
        with suppress(OSError):
            for name in os.listdir(folder):
                remove_leftover(os.path.join(folder, name))
    temporary: list[str] = []
    try:
        swaps = [_prepare(change, temporary) for change in changes if change.new != change.old]
        for change in changes:
            _check_unedited(change)
        with hold_signals():
            _swap(swaps)
    finally:
        with hold_signals():
            for path in temporary:
                with suppress(OSError):
                    os.unlink(path)


def remove_leftover(path: str) -> bool:
    """Delete a file if it is the temporary file of a run that was killed. It may hold a Secret.

    Returns whether the file has the name of a temporary file of ours.
    """
    match = _TEMPORARY.fullmatch(os.path.basename(path))
    if match and not (match[1] and _is_another_run(int(match[1]))):
        with suppress(OSError):
            os.unlink(path)
    return bool(match)


def _is_another_run(process: int) -> bool:
    # In a container, each run can have the same id. On Windows, signal 0 is Ctrl-C.
    if process == os.getpid() or os.name != "posix":
        return False
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _check_unedited(change: FileChange) -> None:
    content = None
    try:
        if not stat.S_ISREG(os.stat(change.file).st_mode) and change.old == change.new:
            return  # A pipe cannot be read twice.
        with open(change.file, "rb") as stream:
            content = stream.read()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise _make_unwritable_error(change.file, error) from None
    if content != change.old:
        raise _make_edited_error(change.file)


def _prepare(change: FileChange, temporary: list[str]) -> _Swap:
    path = change.file if change.new is None else os.path.realpath(change.file)
    try:
        status = None if change.old is None else _check_writable(path)
        old_copy, new_copy = (
            None if content is None else _write_beside(path, status, content, temporary)
            for content in (change.old, change.new)
        )
    except OSError as error:
        if change.old is not None and not os.path.exists(path):
            raise _make_edited_error(change.file) from None
        raise _make_unwritable_error(change.file, error) from None
    return _Swap(change, path, old_copy, new_copy)


def _check_writable(path: str) -> os.stat_result:
    status = os.stat(path)
    # The root user can write any file, but a file with no write permission is protected on purpose.
    if not (stat.S_ISREG(status.st_mode) and status.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(0, "it is read-only or not a regular file")
    return status


def _write_beside(
    path: str, status: os.stat_result | None, content: bytes, temporary: list[str]
) -> str:
    """Write a temporary file with the mode and owner in `status`, or those of any new file."""
    with hold_signals():
        prefix = f".krm-reloader-{os.getpid()}-"
        handle, copy = tempfile.mkstemp(".tmp", prefix, os.path.dirname(path) or ".")
        temporary.append(copy)
    with open(handle, "wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(handle)
    if status and hasattr(os, "chown"):
        with suppress(PermissionError):
            os.chown(copy, status.st_uid, status.st_gid)
    os.chmod(copy, stat.S_IMODE(status.st_mode) if status else 0o666 & ~_read_umask())
    return copy


def _read_umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def _swap(swaps: list[_Swap]) -> None:
    done: list[_Swap] = []
    try:
        for swap in swaps:
            # Many renames take long enough for an editor to save between two of them.
            _check_unedited(swap.change)
            _move(swap.new_copy, swap.path)
            done.append(swap)
    except ReloaderError:
        for swap in done:
            _move(swap.old_copy, swap.path)
        raise


def _move(copy: str | None, path: str) -> None:
    try:
        if copy is None:
            os.unlink(path)
        else:
            os.replace(copy, path)
    except OSError as error:
        raise _make_unwritable_error(path, error) from None


def _make_edited_error(file: str) -> ReloaderError:
    message = "was edited during this run, so krm-reloader wrote no files; run the command again"
    return failure("file-edited", message, file=file)


def _make_unwritable_error(file: str, error: OSError) -> ReloaderError:
    cure = "check the permissions of the file and its folder, and the free disk space"
    message = f"cannot be written ({error.strerror}), so krm-reloader wrote no files; {cure}"
    return failure("file-unwritable", message, file=file)
