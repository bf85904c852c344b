"""Make a checkout of the work tree, or of one of its revisions."""

import os
import stat
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.copies import Checkout, Copies
from krm_reloader.repo.checkout.files import File, Origin
from krm_reloader.repo.checkout.search import WordSearch
from krm_reloader.results import failure


def open_work_tree(top: Path, copies: Copies) -> Checkout:
    """List what would be committed of a work tree, or every file of a folder that is not one."""
    if not (top / ".git").exists():
        origin = Origin(str(top), copies.scratch)
        found = (path for path in top.rglob("*") if path.is_symlink() or path.is_file())
        links = {path.relative_to(top).as_posix(): path.is_symlink() for path in found}
        return Checkout(copies, {path: File(origin, path, links[path]) for path in links})
    config, files, submodules = git.read_config(top), dict[str, File](), list[str]()
    _add_files(top, "", config, copies.scratch, files, submodules)
    remotes = tuple(
        url for name, url in config if name.startswith("remote.") and name[-4:] == ".url"
    )
    # A filter such as git-crypt gives a blob another content once the filter is set up.
    filters = sorted({name for name, _ in config if name.startswith("filter.")})
    search = WordSearch(copies.builds.store, ascii((remotes, filters)))
    revision = git.find_commit(top, "HEAD")
    return Checkout(copies, files, remotes, revision, top, tuple(submodules), search)


def _add_files(
    top: Path,
    prefix: str,
    config: git.Config,
    scratch: Path,
    files: dict[str, File],
    submodules: list[str],
) -> None:
    """Add what `git add --all` would commit in the repository at `prefix`, and its submodules."""
    folder = top / prefix
    if git.is_on(config, "core.sparsecheckout"):
        message = (
            "is a sparse checkout, so apps that are not checked out would look deleted; run git "
            "sparse-checkout disable"
        )
        raise failure("git-failed", message, file=str(folder))
    origin = Origin(str(top), scratch, partial(_is_normalized, folder, prefix, config))
    unchanged, others = git.list_files(folder)
    # Without core.symlinks, Git checks a symlink out as a file that holds its target.
    link = git.LINK if git.is_on([("core.symlinks", "true"), *config], "core.symlinks") else ""
    for mode, blob, name in unchanged:
        files[prefix + name] = File(origin, prefix + name, mode == link, blob, True)
    for mode, blob, name in others:
        kind = _find_kind(folder, name)
        if kind in (stat.S_IFREG, stat.S_IFLNK):
            files[prefix + name] = File(origin, prefix + name, kind == stat.S_IFLNK, blob)
        elif kind == stat.S_IFDIR and (folder / name / ".git").exists():
            submodules.append(prefix + name)
            inner = git.read_config(folder / name)
            _add_files(top, f"{prefix}{name}/", inner, scratch, files, submodules)
        elif kind == stat.S_IFDIR and mode == git.SUBMODULE:
            submodules.append(prefix + name)


def _is_normalized(folder: Path, prefix: str, config: git.Config, path: str) -> bool:
    return git.is_normalized(folder, path.removeprefix(prefix), config)


def _find_kind(top: Path, path: str) -> int:
    """Return the type of a file, or 0 if it is gone. A path through a symlink counts as gone."""
    folder = os.path.dirname(f"{top}/{path}")
    try:
        kind = stat.S_IFMT(os.lstat(f"{top}/{path}").st_mode)
    except OSError:
        return 0
    return kind if os.path.realpath(folder) == folder else 0


def open_revision(top: Path, revision: str, current: Checkout, changed: Iterable[str]) -> Checkout:
    """Return a revision, which shares with the work tree each file that is not among `changed`.

    A submodule is taken as it is checked out.
    """
    scratch, changed = current.copies.scratch, set(changed)
    files, wanted = dict[str, File](), list[git.Entry]()
    for entry in git.list_revision(top, revision):
        mode, _, path = entry
        if mode == git.SUBMODULE:
            files |= {inner: current.files[inner] for inner in current.list_under(path)}
        elif path in current.files and path not in changed:
            files[path] = current.files[path]
        else:
            wanted.append(entry)
    if wanted:
        origin = Origin(mkdtemp(dir=scratch), scratch)
        git.export(top, wanted, origin.folder)
        for _, blob, path in wanted:
            files[path] = File(origin, path, os.path.islink(f"{origin.folder}/{path}"), blob, True)
    return replace(current, files=files, revision=revision)
