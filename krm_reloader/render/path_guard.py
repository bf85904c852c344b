"""A repository's files, and the rule that no path leaves them."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from krm_reloader.manifests import files
from krm_reloader.manifests.files import Text
from krm_reloader.regex import regex
from krm_reloader.render.model import Policy
from krm_reloader.results import failure

URL = regex(r"[A-Za-z][A-Za-z0-9+.-]*://")


class PathGuard:
    """Resolves the paths of one render, and remembers them so that they can be copied.

    `asked` collects every file that was read, every folder that was listed, and every path that
    was found absent. A render gives the same result for as long as all of those stay the same.
    """

    def __init__(
        self,
        root: Path,
        shown_from: Path | None = None,
        asked: set[Path] | None = None,
        fill: Callable[[str], None] | None = None,
    ) -> None:
        self.fill = fill
        self.asked = set() if asked is None else asked
        self.root = Path(os.path.realpath(root))
        self._prefix = os.path.join(self.root, "")
        self._shown_from = os.path.realpath(shown_from) if shown_from else self.root
        self._real_paths: dict[str, str] = {}

    @classmethod
    def from_policy(cls, policy: Policy, asked: set[Path] | None = None) -> "PathGuard":
        """Make the guard of a policy's root."""
        return cls(policy.root, policy.shown_from, asked, policy.fill)

    def shown(self, path: Path) -> str:
        """Spell a path for a message."""
        relative = os.path.relpath(path, self._shown_from)
        return "./-" if relative == "-" else relative

    def read(self, path: Path) -> Text:
        """Read a file that has been resolved."""
        with path.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            if size > files.MAX_BYTES:
                raise files.too_large(self.shown(path))
            return files.decode(stream.read(), self.shown(path))

    def resolve(self, folder: Path, name: str, what: str) -> Path | None:
        """Return the real path of `name` in `folder`, or None if nothing is there.

        `what` says in an error who named it.
        """
        if "\0" in name:
            return None
        # Go drops `x/..` before it follows symlinks, and the renderers are written in Go.
        path = os.path.normpath(os.path.join(folder, name))
        self._fill(path)
        try:
            real, exists = os.path.realpath(path, strict=True), True
        except UnicodeEncodeError:
            # No file can have a name that the file system's encoding lacks.
            return None
        except OSError:
            real, exists = os.path.realpath(path), False
        if not self._holds(real):
            cure = "keep the app's files inside the repository"
            raise failure("path-outside", f'{what} "{name}" points outside the repository; {cure}')
        self.asked.update(map(Path, {path, real}))
        if not exists:
            return None
        self._real_paths[path] = real
        return Path(real)

    def folder(self, path: Path) -> Path:
        """Return the real path of an app's folder."""
        real = self.resolve(self.root, os.fspath(path), "the app's folder")
        if real is None or not real.is_dir():
            message = "is not a folder; check the app's path"
            raise failure("render-failed", message, file=self.shown(self.root / path))
        return real

    def follow(self, path: Path) -> Path | None:
        """Return the real path of an entry in a real folder, or None for a broken symlink."""
        if path.is_symlink():
            return self.resolve(Path(self._shown_from), self.shown(path), "the symlink")
        self.asked.add(path)
        self._real_paths[str(path)] = str(path)
        return path

    def list_folder(self, folder: Path) -> list[Path]:
        """Return the entries of a real folder, sorted."""
        self._fill(str(folder))
        self.asked.add(folder)
        return sorted(folder.iterdir())

    def walk(self, top: Path) -> Iterator[tuple[str, list[str]]]:
        """Yield a real folder and each folder under it in sorted order, with its files' names."""
        self._fill(str(top))
        for parent, folders, names in os.walk(top):
            folders.sort()
            for name in folders:
                self._fill(os.path.join(parent, name))
            yield parent, sorted(names)

    def files_under(self, top: Path) -> list[Path]:
        """List the files that a program finds by following symlinks, none of which may lead out."""
        found, pending, seen = [], [top], {top}
        while pending:
            for entry in self.list_folder(pending.pop()):
                real = self.follow(entry)
                if real and real.is_file():
                    found.append(entry)
                elif real and real.is_dir() and real not in seen:
                    seen.add(real)
                    pending.append(real)
        return found

    def copy_resolved(self, parent: Path) -> Path:
        """Copy just the paths resolved so far, with their symlinks. Return the copy's root."""
        copy = parent / "checkout" / self.root.name
        made: set[str] = set()
        for path, real in self._real_paths.items():
            target = os.path.join(copy, real[len(self._prefix) :])
            is_file = os.path.isfile(real)
            folder = os.path.dirname(target) if is_file else target
            if folder not in made:
                os.makedirs(folder, exist_ok=True)
                made.add(folder)
            if is_file:
                shutil.copyfile(real, target)
            if path != real and self._holds(path):
                self._copy_symlinks(Path(path), copy)
        return copy

    def _copy_symlinks(self, path: Path, copy: Path) -> None:
        folder = self.root
        for step in path.relative_to(self.root).parts:
            entry, folder = folder / step, Path(os.path.realpath(folder / step))
            if not self._holds(str(folder)):
                return
            link = copy / entry.relative_to(self.root)
            if entry != folder and not link.is_symlink():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(copy / folder.relative_to(self.root))

    def _fill(self, path: str) -> None:
        if self.fill:
            self.fill(path)

    def _holds(self, path: str) -> bool:
        return os.path.join(path, "").startswith(self._prefix)
