"""Make a checkout of the work tree, or of one of its revisions."""

import os
import stat
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp

from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.copies import Checkout, Copies
from krm_reloader.repo.checkout.files import File, Origin
from krm_reloader.repo.checkout.index import Index
from krm_reloader.repo.checkout.listing import IndexedFiles, Listing
from krm_reloader.repo.checkout.search import WordSearch
from krm_reloader.repo.checkout.work_tree import WorkTree, read_work_tree
from krm_reloader.results import failure


def open_folder(top: Path, copies: Copies) -> Checkout:
    """List what would be committed of a work tree, or every file of a folder that is not one."""
    if (top / ".git").exists():
        return open_work_tree(read_work_tree(top), copies)
    origin = Origin(str(top), copies.scratch)
    found = (path for path in top.rglob("*") if path.is_symlink() or path.is_file())
    links = {path.relative_to(top).as_posix(): path.is_symlink() for path in found}
    return Checkout(copies, Listing({path: File(origin, path, links[path]) for path in links}))


def open_work_tree(tree: WorkTree, copies: Copies) -> Checkout:
    """List what `git add --all` would commit in a work tree and in its submodules."""
    # Each repository by the prefix of its paths. A submodule comes after the repository around it.
    trees, others, submodules = [("", tree)], dict[str, File | None](), list[str]()
    list_blobs = cache(lambda: index.list_blobs())
    origin = Origin(str(tree.top), copies.scratch, list_blobs, partial(_is_normalized, trees))
    for prefix, (folder, config, _, _, _, irregular) in trees:
        if git.is_on(config, "core.sparsecheckout"):
            message = (
                "is a sparse checkout, so apps that are not checked out would look deleted; run "
                "git sparse-checkout disable"
            )
            raise failure("git-failed", message, file=str(folder))
        for name, mode in irregular.items():
            path, kind = prefix + name, _find_kind(folder, name)
            is_file = kind in (stat.S_IFREG, stat.S_IFLNK)
            others[path] = File(origin, path, kind == stat.S_IFLNK) if is_file else None
            if kind == stat.S_IFDIR and (folder / name / ".git").exists():
                submodules.append(path)
                trees.append((f"{path}/", read_work_tree(folder / name)))
            elif kind == stat.S_IFDIR and mode == git.SUBMODULE:
                submodules.append(path)
    index = Index("".join(inner.staged.move_to(prefix).rows for prefix, inner in trees))
    paths = dict.fromkeys(index.list_paths()) if trees[1:] else tree.staged_paths
    remotes = tuple(
        url for name, url in tree.config if name.startswith("remote.") and name[-4:] == ".url"
    )
    # A filter such as git-crypt gives a blob another content once the filter is set up.
    filters = sorted({name for name, _ in tree.config if name.startswith("filter.")})
    files = Listing(others, IndexedFiles(origin, paths))
    search = WordSearch(files, index, copies.builds.store, ascii((remotes, filters)))
    return Checkout(copies, files, remotes, tree.revision, tree.top, tuple(submodules), search)


def _is_normalized(trees: list[tuple[str, WorkTree]], path: str) -> bool:
    prefix, tree = next(found for found in reversed(trees) if path.startswith(found[0]))
    return git.is_normalized(tree.top, path.removeprefix(prefix), tree.config)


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
    absent, wanted = set(current.files), list[git.Entry]()
    for entry in git.list_revision(top, revision):
        mode, _, path = entry
        if mode == git.SUBMODULE:
            absent.difference_update(current.list_under(path))
        elif path in absent and path not in changed:
            absent.remove(path)
        else:
            wanted.append(entry)
    files: dict[str, File | None] = dict.fromkeys(absent)
    if wanted:
        blobs = {path: blob for _, blob, path in wanted}
        origin = Origin(mkdtemp(dir=scratch), scratch, lambda: blobs)
        git.export(top, wanted, origin.folder)
        for path in blobs:
            is_link = os.path.islink(f"{origin.folder}/{path}")
            files[path] = File(origin, path, is_link, is_unchanged=True)
    version = current.with_files(files)
    version.revision = revision
    return version
