"""Read files, folders and stdin as text."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

from krm_reloader.results import ReloaderError, failure
from krm_reloader.yamltext.whole_text import BOM

STDIN = "<stdin>"
MAX_BYTES = 256 * 1024 * 1024
SUFFIXES = (".yaml", ".yml", ".json")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")

# Python's own "utf-16" and "utf-32" would write a big-endian file back as little-endian.
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


class Text(NamedTuple):
    """A file's content. `text` keeps any byte order mark, so it encodes to the same bytes."""

    file: str
    text: str
    encoding: str = "utf-8"

    def encoded(self) -> bytes:
        """Return the bytes of the file."""
        return self.text.encode(self.encoding)


def read(paths: Sequence[str], exclude: Sequence[str] = ()) -> list[Text]:
    """Read files, the manifests under folders in sorted order, and stdin for `-` or no path.

    Folders are read without what `exclude` matches. Its patterns are those of a .gitignore.
    """
    texts: list[Text] = []
    room = MAX_BYTES
    files: dict[str, str] = {}
    for path in paths or ["-"]:
        is_folder = path != "-" and os.path.isdir(path)
        for file in _manifests_under(path, exclude) if is_folder else [path]:
            files.setdefault(file if file == "-" else os.path.realpath(file), file)
    for file in files.values():
        data = _read_input(file, room)
        room -= len(data)
        texts.append(decode(data, STDIN if file == "-" else file))
    return texts


def _manifests_under(top: str, exclude: Sequence[str]) -> list[str]:
    is_excluded = _matcher(exclude, top)
    found, visited = [], set()
    for folder, subfolders, names in os.walk(top, onerror=_refuse_folder, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited:
            subfolders.clear()
        visited.add(real)
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".") and not is_excluded(os.path.join(folder, name), "/")
        )
        paths = (os.path.join(folder, name) for name in names if _is_manifest(name))
        found += [path for path in paths if not is_excluded(path, "")]
    for path in found:
        _refuse_special_file(path)
    return sorted(found, key=lambda path: path.split(os.sep))


def compile_exclude(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Return a test of whether the setting `exclude` matches a relative path."""
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except (ValueError, re.error):
        message = "the setting exclude has an invalid pattern; use .gitignore syntax"
        raise failure("setting-invalid", message) from None


def _matcher(patterns: Sequence[str], top: str) -> Callable[[str, str], bool]:
    """Return a test of a path and its ending, as seen from `top` or from the current folder."""
    if not patterns:
        return lambda _path, _ending: False
    matches = compile_exclude(patterns)
    is_outside = os.path.relpath(top).split(os.sep)[0] == os.pardir
    starts = [top] if is_outside else [top, os.curdir]
    return lambda path, ending: any(
        matches(os.path.relpath(path, start) + ending) for start in starts
    )


def _is_manifest(name: str) -> bool:
    return name in KUSTOMIZATIONS or (name.lower().endswith(SUFFIXES) and name[0] != ".")


def _refuse_special_file(path: str) -> None:
    """Reading a pipe or a device can block for ever, and leaving it out could lose manifests."""
    if not os.path.isfile(path) and os.path.exists(path) and not os.path.samefile(path, os.devnull):
        cure = "to skip it, pass --exclude. To read it, pass its path on the command line"
        raise failure("file-unreadable", f"is not a regular file; {cure}", file=path)


def is_chart_template(file: str) -> bool:
    """Say whether a file lies under the `templates` folder of a Helm chart."""
    return any(
        os.path.basename(folder) == "templates"
        and os.path.isfile(os.path.join(os.path.dirname(folder), "Chart.yaml"))
        for folder in _parents(os.path.abspath(file))
    )


def _parents(path: str) -> Iterator[str]:
    while path != (path := os.path.dirname(path)):
        yield path


def _refuse_folder(error: OSError) -> None:
    raise _unreadable(error.filename, error)


def _unreadable(file: str, error: OSError) -> ReloaderError:
    message = f"cannot be read ({error.strerror}); check the path and its permissions"
    return failure("file-unreadable", message, file=file)


def _read_input(file: str, room: int) -> bytes:
    name = STDIN if file == "-" else file
    try:
        with open(0 if file == "-" else file, "rb", closefd=file != "-") as stream:
            data = _read_at_most(stream, room + 1)
    except OSError as error:
        raise _unreadable(name, error) from None
    if len(data) > room:
        raise too_large(name)
    return data


def _read_at_most(stream: BinaryIO, limit: int) -> bytes:
    chunks = []
    while limit > 0 and (chunk := stream.read(min(limit, 1 << 24))):
        chunks.append(chunk)
        limit -= len(chunk)
    return b"".join(chunks)


def too_large(file: str) -> ReloaderError:
    """Make the error for input past the limit."""
    message = f"the input is over the limit of {MAX_BYTES >> 20} MiB; split it"
    return failure("input-too-large", message, file=file)


def read_bytes(path: str) -> bytes:
    """Read a file with half the system calls of `open`, which shows over thousands of files."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(partial(os.read, descriptor, 1 << 16), b""))
    finally:
        os.close(descriptor)


def decode(data: bytes, file: str) -> Text:
    r"""Decode UTF-8, or what a byte order mark announces.

    >>> decode(b"\xfe\xff\x00a", "app.yaml")
    Text(file='app.yaml', text='\ufeffa', encoding='utf-16-be')
    """
    encoding = "utf-8"
    if data[:1] in b"\x00\xfe\xff":
        announced = (name for name in _WIDE_ENCODINGS if data.startswith(BOM.encode(name)))
        encoding = next(announced, encoding)
    if encoding == "utf-8" and b"\0" in data[:2]:
        message = "is binary, or UTF-16 with no byte order mark; save it as UTF-8"
        raise failure("encoding-invalid", message, file=file)
    try:
        return Text(file, data.decode(encoding), encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "ignore").count("\n") + 1
        message = f"is not valid {encoding.upper()}; save the file as UTF-8"
        raise failure("encoding-invalid", message, file=file, line=line) from None
