"""What Git says about a work tree. This module loads quickly, so a run can ask Git first."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.index import Index


class WorkTree(NamedTuple):
    """`revision` is HEAD. `staged_paths` has the paths of `staged`, as an ordered set.

    `irregular` has the paths that are changed, new, deleted, in a merge conflict, symlinks or
    submodules. Its value is `git.SUBMODULE` for a submodule.
    """

    top: Path
    config: git.Config
    revision: str
    staged: Index
    staged_paths: dict[str, None]
    irregular: dict[str, str]


def find_work_tree(folder: Path) -> WorkTree:
    """Ask Git about the work tree that holds a folder."""
    return read_work_tree(git.find_top(folder))


def read_work_tree(top: Path) -> WorkTree:
    """Ask Git about the work tree with this top folder."""
    with ThreadPoolExecutor() as pool:
        touched, new = pool.submit(git.list_touched, top), pool.submit(git.list_new, top)
        config, revision = git.read_config(top), git.find_commit(top, "HEAD")
        staged = git.read_index(top)
        paths, special = dict.fromkeys(staged.list_paths()), staged.list_special()
    irregular = dict.fromkeys([*new.result(), *touched.result()], "") | special
    return WorkTree(top, config, revision, staged, paths, irregular)
