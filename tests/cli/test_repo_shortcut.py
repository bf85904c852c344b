"""The shortcut of the `repo` commands reads a command line as the full parser does."""

import pytest

from krm_reloader.cli.app import run_app
from krm_reloader.cli.repo import plan, stamp
from krm_reloader.cli.repo.shortcut import run_directly


@pytest.fixture
def calls(monkeypatch):
    made = []

    def note(invocation, *arguments, **named):
        if invocation.work_tree:
            invocation.work_tree.exception()
        made.append((invocation.options, invocation.repo_options, arguments, named))
        return 3

    for module, name in ((plan, "run_plan"), (stamp, "run_stamp")):
        monkeypatch.setattr(module, name, note)
    return made


@pytest.mark.parametrize(
    "line",
    [
        "check",
        "stamp --require-added --quiet --edition=3 --namespaces=a --namespaces=b",
        "check --no-cache --allow-host=a --allow-host=b --checkout=a=b --config=c --allow-remote",
        "plan",
        "plan --base=main --verbose",
    ],
)
def test_both_make_the_same_call(calls, line):
    assert run_directly(line.split()) == run_app(["repo", *line.split()], print) == 3
    assert calls[0] == calls[1]


@pytest.mark.parametrize(
    "line",
    ["", "explain", "check --help", "check apps", "check --base=a", "check --config --no-cache"],
)
def test_all_else_is_left_to_the_full_parser(calls, line):
    assert (run_directly(line.split()), calls) == (None, [])
