"""What Git says about a work tree. This module loads quickly, so a run can ask Git first."""

from pathlib import Path
from typing import NamedTuple

from krm_reloader.repo.checkout import git


class WorkTree(NamedTuple):
    """`unchanged` and `others` are the two answers of `git.list_files`. `revision` is HEAD."""

    top: Path
    config: git.Config
    revision: str
    unchanged: dict[str, str]
    others: list[git.Entry]


def find_work_tree(folder: Path) -> WorkTree:
    """Ask Git about the work tree that holds a folder."""
    return read_work_tree(git.find_top(folder))


def read_work_tree(top: Path) -> WorkTree:
    """Ask Git about the work tree with this top folder."""
    return WorkTree(top, git.read_config(top), git.find_commit(top, "HEAD"), *git.list_files(top))
