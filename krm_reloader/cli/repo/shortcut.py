"""Start `repo stamp`, `repo check` and `repo plan` without the full parser, as a hook calls them.

With a full cache, setting the parser up would be a fifth of such a run. Every argument must be a
switch or have the form `--option=value`. Anything else is left to the full parser.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from krm_reloader.cli.flags import read_shared_options
from krm_reloader.cli.repo.options import RepoOptions
from krm_reloader.repo.checkout.work_tree import find_work_tree

_SWITCHES = {"--allow-remote": "allow_remote", "--no-cache": "no_cache"}
_LISTS = {"--allow-host": "allowed_hosts", "--checkout": "checkouts"}


def run_directly(arguments: list[str]) -> int | None:
    """Run the arguments after `repo` and return the exit code, or None for the full parser."""
    command, *words = arguments or [""]
    if command not in ("stamp", "check", "plan") or not all(w.startswith("--") for w in words):
        return None
    given: dict[str, Any] = {}
    shared, base, require_added = [], "HEAD", False
    for word in words:
        flag, equals, value = word.partition("=")
        if word in _SWITCHES:
            given[_SWITCHES[word]] = True
        elif equals and flag in _LISTS:
            given.setdefault(_LISTS[flag], []).append(value)
        elif equals and flag == "--base" and command == "plan":
            base = value
        elif word == "--require-added" and command != "plan":
            require_added = True
        else:
            shared.append(word)
    # An option that is followed by its value would take the wrong word here.
    if not all(read_shared_options([word]) for word in shared):
        return None
    options = read_shared_options(shared)
    assert options

    # Git looks at every file while the rest of our code loads.
    work_tree = ThreadPoolExecutor().submit(lambda: find_work_tree(Path.cwd()))
    from krm_reloader.cli.context import console_for

    def run() -> int:
        from krm_reloader.cli.repo.invocation import Invocation

        invocation = Invocation(options, RepoOptions(**given), work_tree)
        if command == "plan":
            from krm_reloader.cli.plan_output import Form
            from krm_reloader.cli.repo.plan import run_plan

            return run_plan(invocation, base, Form.table, None)
        from krm_reloader.cli.repo.stamp import run_stamp
        from krm_reloader.repo.repository import BaselineMode

        is_check = command == "check"
        return run_stamp(
            invocation, BaselineMode.KEEP, require_added=require_added, is_check=is_check
        )

    return console_for(options).guard(run)
