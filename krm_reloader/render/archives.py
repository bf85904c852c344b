"""Read and write a chart's `.tgz` in memory, so that no name in an archive can reach the disk."""

import io
import posixpath
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from krm_reloader.manifests import files
from krm_reloader.render.model import CHART_FILE, ChartFiles

_LONGEST_NAME, _LONGEST_PATH = 255, 1024


class ArchiveError(ValueError):
    """An archive is not a sound chart. The message completes "the archive ..."."""


def unpack(archive: bytes) -> ChartFiles:
    """Return a chart's files by their paths from its top folder.

    >>> unpack(pack({"Chart.yaml": b"name: web"}))
    {'Chart.yaml': b'name: web'}
    """
    found = dict(read_members(archive, files.MAX_BYTES))
    if CHART_FILE not in found:
        raise ArchiveError(f"has no {CHART_FILE} in its top folder")
    if any(str(folder) in found for name in found for folder in PurePosixPath(name).parents):
        raise ArchiveError("has a file and a folder with the same name")
    return found


def read_members(archive: bytes, room: int) -> Iterator[tuple[str, bytes]]:
    """Yield each file's path and content. As in Helm, a link counts as an empty file."""
    import gzip
    import tarfile

    too_large = ArchiveError(f"unpacks to more than the limit of {files.MAX_BYTES >> 20} MiB")
    try:
        plain = io.BytesIO()
        with gzip.open(io.BytesIO(archive)) as stream:
            while chunk := stream.read(1 << 20):
                if plain.write(chunk) and plain.tell() > room:
                    raise too_large
        plain.seek(0)
        with tarfile.open(fileobj=plain, mode="r|") as members:
            for member in members:
                # A sparse file is larger than its bytes in the archive.
                if member.size < 0 or (room := room - member.size) < 0:
                    raise too_large
                if not member.isdir():
                    content = members.extractfile(member) if member.isfile() else None
                    yield _path_in_chart(member.name), content.read() if content else b""
    except ArchiveError:
        raise
    except (ValueError, EOFError, OSError, RecursionError, tarfile.TarError, zlib.error):
        raise ArchiveError("is not a valid, complete .tgz file") from None


def _path_in_chart(name: str) -> str:
    """Drop the top folder. Helm takes a backslash for a slash."""
    path = posixpath.normpath(name.replace("\\", "/").partition("/")[2])
    steps = path.encode(errors="surrogateescape").split(b"/")
    if steps[0] in (b"", b".", b".."):
        raise ArchiveError("has a file outside its top folder")
    if "\0" in path or len(path) > _LONGEST_PATH or max(map(len, steps)) > _LONGEST_NAME:
        raise ArchiveError("has a file with an invalid name")
    return path


def pack(chart: ChartFiles) -> bytes:
    """Return an archive of a chart. The same files always give the same bytes."""
    import gzip
    import tarfile

    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as archive:
        for name, content in chart.items():
            member = tarfile.TarInfo(f"chart/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(plain.getvalue(), compresslevel=1, mtime=0)
