"""Private copies of a work tree and of its revisions. Builds read these, never the work tree."""

import os
import posixpath
import re
import shutil
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from krm_reloader.manifests import files
from krm_reloader.manifests.files import Text
from krm_reloader.repo.checkout import git
from krm_reloader.results import failure

RENDERED_HEADER = "# Written by `krm-reloader repo render`."

_URL = re.compile(r"(?:[a-z+]+://)?(?:[^@/]*@)?([^:/]+)(?::\d+(?=/))?[:/]+(.*?)(?:\.git)?/*")


class Checkout(NamedTuple):
    """A read-only copy under `root`. `paths` lists its files and symlinks, with `/`, sorted."""

    root: Path
    paths: tuple[str, ...]
    remotes: tuple[str, ...] = ()
    revision: str = ""
    # The work tree that was copied.
    top: Path | None = None

    def read(self, path: str) -> Text:
        """Read a file, under its path in the checkout."""
        real = (self.root / path).resolve()
        if not real.is_relative_to(self.root) or not real.is_file():
            cure = "commit the file itself"
            message = f"is a symlink to nothing in the checkout; {cure}"
            raise failure("path-outside", message, file=path)
        return files.decode(real.read_bytes(), path)

    def read_committed(self, path: str) -> Text:
        """Read a file as `revision` has it. The text is empty if the revision lacks the file."""
        found = git.read_file(self.top, self.revision, path) if self.top and self.revision else b""
        return files.decode(found, path)

    def has(self, path: str) -> bool:
        """Say whether the checkout has a file or a symlink at this path."""
        index = bisect_left(self.paths, path)
        return self.paths[index : index + 1] == (path,)

    def list_under(self, folder: str) -> list[str]:
        """List the paths in a folder at any depth, or the file of that path. The top is `.`."""
        return [path for path in self.paths if is_within(path, folder)]

    def find_files_containing(self, word: bytes) -> list[str]:
        """List the YAML and JSON files that hold `word`, unless hidden or rendered by us."""
        return [
            path
            for path in self.paths
            if path.endswith(files.SUFFIXES)
            and "/." not in f"/{path}"
            and not os.path.islink(full := os.path.join(self.root, path))
            # Without its NULs, UTF-16 can be searched as ASCII.
            and word in (content := Path(full).read_bytes().replace(b"\0", b""))
            and not content.startswith(RENDERED_HEADER.encode())
        ]

    def edit(self, changes: Mapping[str, bytes | None]) -> "Checkout":
        """Return another copy, with files replaced, added, or for None removed."""
        if not changes:
            return self
        kept = {path: self.root / path for path in self.paths if path not in changes}
        root = link_files(kept, self.root.parent)
        written = {path: data for path, data in changes.items() if data is not None}
        for path, data in written.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(data)
        return self._replace(root=root, paths=tuple(sorted({*kept, *written})))


def copy_work_tree(top: Path, scratch: Path) -> Checkout:
    """Copy what would be committed of a work tree, or every file of a folder that is not one."""
    if (top / ".git").exists():
        paths, remotes, revision = (
            git.list_files(top),
            git.list_remotes(top),
            git.find_commit(top, "HEAD"),
        )
    else:
        found = (path for path in top.rglob("*") if path.is_symlink() or path.is_file())
        paths, remotes, revision = [path.relative_to(top).as_posix() for path in found], (), ""
    root = _new_folder(scratch)
    _make_parents(root, paths)
    for path in paths:
        try:
            shutil.copyfile(top / path, root / path, follow_symlinks=False)
        except OSError as error:
            message = f"cannot be copied ({error.strerror}); check its mode and the free space"
            raise failure("file-unreadable", message, file=path) from None
    return Checkout(root, tuple(sorted(paths)), remotes, revision, top)


def copy_revision(top: Path, revision: str, current: Checkout, changed: Iterable[str]) -> Checkout:
    """Copy a revision, sharing with the work tree's copy each file that is not among `changed`.

    A submodule is taken as it is checked out.
    """
    root = _new_folder(current.root.parent)
    unchanged = set(current.paths).difference(changed)
    paths = git.export(top, revision, root, unchanged)
    paths += [
        path for folder in git.list_submodules(top, revision) for path in current.list_under(folder)
    ]
    _link({path: current.root / path for path in paths if path in unchanged}, root)
    return current._replace(root=root, paths=tuple(sorted(paths)), revision=revision)


def link_files(sources: Mapping[str, Path], scratch: Path) -> Path:
    """Make a folder of hard links to files of other copies, and return it."""
    root = _new_folder(scratch)
    _link(sources, root)
    return root


def is_within(path: str, folder: str) -> bool:
    """Say whether a path of the checkout is `folder` or lies in it.

    >>> is_within("apps/web", "apps"), is_within("apps2", "apps"), is_within("apps", ".")
    (True, False, True)
    """
    return folder == "." or f"{path}/".startswith(f"{folder}/")


def list_kustomizations(paths: Iterable[str]) -> list[str]:
    """Return the paths that are named as a kustomization is."""
    return [path for path in paths if posixpath.basename(path) in files.KUSTOMIZATIONS]


def is_same_repository(first: str, second: str) -> bool:
    """Say whether two URLs name one repository, whatever the protocol.

    >>> is_same_repository("git@example.com:Team/fleet.git", "ssh://git@example.com:22/team/fleet")
    True
    >>> is_same_repository("https://example.com/team/fleet", "https://example.com/team/fleet2")
    False
    """
    matches = [_URL.fullmatch(url.lower()) for url in (first, second)]
    return first == second or len({match.groups() if match else object() for match in matches}) == 1


def _new_folder(scratch: Path) -> Path:
    return Path(mkdtemp(dir=scratch)).resolve()


def _make_parents(root: Path, paths: "list[str] | Mapping[str, Path]") -> None:
    for folder in {os.path.dirname(path) for path in paths}:
        os.makedirs(os.path.join(root, folder), exist_ok=True)


def _link(sources: Mapping[str, Path], root: Path) -> None:
    _make_parents(root, sources)
    for path, source in sources.items():
        os.link(source, os.path.join(root, path), follow_symlinks=False)
