"""What Git says about a work tree. This module loads quickly, so a run can ask Git first."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.index import Index


class WorkTree(NamedTuple):
    """`revision` is HEAD. `added` has the paths in `staged`, as an ordered set.

    `doubted` has the paths that need a closer look, because they are changed, new, deleted, in a
    merge conflict, symlinks or submodules. Such a path has its mode, unless it is a regular file.
    """

    top: Path
    config: git.Config
    revision: str
    staged: Index
    added: dict[str, None]
    doubted: dict[str, str]


def find_work_tree(folder: Path) -> WorkTree:
    """Ask Git about the work tree that holds a folder."""
    return read_work_tree(git.find_top(folder))


def read_work_tree(top: Path) -> WorkTree:
    """Ask Git about the work tree with this top folder."""
    with ThreadPoolExecutor() as pool:
        touched, new = pool.submit(git.list_touched, top), pool.submit(git.list_new, top)
        config, revision = git.read_config(top), git.find_commit(top, "HEAD")
        staged = git.read_index(top)
        added, special = dict.fromkeys(staged.list_paths()), staged.list_special()
    doubted = dict.fromkeys([*new.result(), *touched.result()], "") | special
    return WorkTree(top, config, revision, staged, added, doubted)
