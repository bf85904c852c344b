"""An archive cannot name a place outside its folder, or unpack past the input limit."""

import gzip
import io
import tarfile

import pytest

from krm_reloader.manifests import files
from krm_reloader.render.archives import ArchiveError, pack, unpack

CHART = {"Chart.yaml": b"name: a"}


def archive_with(name, **fields):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a/Chart.yaml"))
        member = tarfile.TarInfo(name)
        for field, value in fields.items():
            setattr(member, field, value)
        archive.addfile(member)
    return packed.getvalue()


@pytest.mark.parametrize("name", ["a/../b", "a//etc/b", "a/b/../../c", "a\\..\\b", "b", "a/."])
def test_a_path_outside_is_refused(name):
    with pytest.raises(ArchiveError, match="outside its top folder"):
        unpack(archive_with(name))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_a_link_or_a_device_is_an_empty_file(kind):
    assert unpack(archive_with("a/b", type=kind, linkname="../../secret"))["b"] == b""


@pytest.mark.parametrize(
    ("archive", "reason"),
    [
        (b"", "not a valid, complete"),
        (pack(CHART)[:-9], "not a valid, complete"),
        (gzip.compress(b"text" * 200), "not a valid, complete"),
        (pack({"values.yaml": b""}), "no Chart.yaml"),
        (pack({**CHART, "a": b"", "a/b": b""}), "a file and a folder"),
        (pack({**CHART, "a" * 256: b""}), "invalid name"),
        (pack({**CHART, "zeros": bytes(1 << 20)}), "more than the limit"),
        (archive_with("a/b", pax_headers={"GNU.sparse.realsize": "9" * 12}), "more than the limit"),
    ],
    ids=range(8),
)
def test_a_damaged_archive_is_refused(monkeypatch, archive, reason):
    monkeypatch.setattr(files, "MAX_BYTES", 1 << 20)
    with pytest.raises(ArchiveError, match=reason):
        unpack(archive)
