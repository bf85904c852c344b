"""The command, its formats, and its page of the manual."""

import base64
import re
import sys

import pytest
from markdown_it import MarkdownIt

from krm_reloader.plan.change import Change
from krm_reloader.plan.reasons import Rank, make_reason
from krm_reloader.reports.terminal import Screen
from tests.support.more_plan_pairs import LARGE_PAIRS, MORE_PAIRS
from tests.support.objects import config_map, container, dump, template, thing, workload
from tests.support.plan_pairs import IMAGE, PAIRS, edited, env
from tests.support.planning import (
    as_markdown,
    as_table,
    changes_of,
    exported,
    plan,
    run_plan,
)
from tests.support.programs import ROOT, cli, copy_example, require, run, write_tree

MANUAL = (ROOT / "docs/plan.md").read_text()
WEB = workload(template(container()))
CHANGES = {
    "update": {"spec.replicas": 2},
    "restart": IMAGE,
    "refused": {"spec.selector.matchExpressions": [{"key": "app", "operator": "Exists"}]},
}


@pytest.mark.parametrize(
    ("action", "flags", "code"),
    [
        ("refused", [], 0),
        ("refused", ["--fail-on", "refused"], 3),
        ("restart", ["--fail-on", "refused"], 0),
        ("refused", ["--fail-on", "restart"], 3),
        ("restart", ["--fail-on", "restart"], 3),
        ("update", ["--fail-on", "restart"], 0),
    ],
)
def test_fail_on_sets_the_exit_code_and_still_prints(tmp_path, action, flags, code):
    done = run_plan(tmp_path, [WEB], [edited(WEB, CHANGES[action])], *flags, code=code)

    assert done.stdout.startswith(action)


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("table", "No changes.\n"),
        ("json", '{\n  "changes": []\n}\n'),
        ("markdown", "### Plan: no changes\n"),
    ],
)
def test_no_change_is_said_in_each_format(tmp_path, form, text):
    write_tree(tmp_path, {"a.yaml": dump(WEB)})

    assert cli("plan", "-", tmp_path, "--format", form, stdin=dump(WEB)).stdout == text


def test_both_sides_on_stdin_is_wrong_usage():
    assert "cannot both be stdin" in cli("plan", "-", "-", code=2).stderr


@pytest.mark.parametrize("name", ["old.yaml", "new.yaml"])
@pytest.mark.parametrize(
    "text", ["", "Error: no such chart\n", "a: [", "kind: A\napiVersion: v1\nmetadata: []"]
)
def test_a_side_that_is_empty_or_broken_is_an_error_with_its_name(tmp_path, name, text):
    sides = {"old.yaml": [WEB], "new.yaml": [WEB], name: text}

    done = run_plan(tmp_path, *sides.values(), code=1)

    assert done.stderr.startswith(f"krm-reloader: error: {name}")
    assert done.stdout == ""


def test_an_empty_side_is_planned_on_request(tmp_path):
    assert changes_of(tmp_path, "", [WEB], "--allow-empty") == [
        {
            "kind": "Deployment",
            "namespace": "default",
            "name": "web",
            "action": "create",
            "reasons": [],
            "restarts": "no",
            "cosmetic": False,
        }
    ]


@pytest.mark.parametrize("form", ["table", "json", "markdown"])
def test_no_format_shows_a_secret_or_the_value_of_a_variable(tmp_path, form):
    def side(value):
        pods = template(container(secrets=["sec"], env=env(TOKEN=value), args=[value]))
        frozen = thing("v1", "Secret", "frozen", stringData={"a": value}, immutable=True)
        return [thing("v1", "Secret", "sec", stringData={"a": value}), frozen, workload(pods)]

    old = [exported(item) for item in side("canary-old")]

    done = run_plan(tmp_path, old, side("canary-new"), "--format", form, "--verbose")

    assert "key a changes" in done.stdout
    assert not re.search(
        f"canary|{base64.b64encode(b'canary').decode()}", done.stdout + done.stderr
    )


HOSTILE = [
    "@octocat #1 :tada: www.example.com a@example.com",
    "[x](https://example.com) ![x](y) <img src=x> &amp;",
    "a | b\n# c\n\n- d",
    "` `` ``` \\` *a* _b_ ~~c~~ $x$",
    "\x1b[2J\x9b2J\u202e[bold]x[/bold]",
]


def hostile_changes(text):
    def side(value):
        pods = template(container(text, config_maps=[text], image=text + value))
        custom = thing("a.example/v1", text, text, spec={text: value})
        return [
            config_map(text, {text: value}, namespace=text),
            workload(pods, name=text, namespace=text),
            custom,
        ]

    return plan(side("1"), side("2")).changes


@pytest.mark.parametrize("text", HOSTILE)
def test_names_are_inert_in_markdown(text):
    blocks = MarkdownIt("commonmark").enable("table").parse(as_markdown(hostile_changes(text)))

    inline = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline"}
    prose = " ".join(token.content for token in inline if token.type == "text")
    assert re.fullmatch(r"(?:[\w ,;:()]|\.(?!\w))*", prose)
    assert not re.search(r":\w", prose)
    assert [block.type for block in blocks].count("list_item_open") == 7


@pytest.mark.parametrize("text", HOSTILE)
def test_names_are_inert_on_a_terminal(text):
    lines = as_table(hostile_changes(text), Screen()).split("\n")

    assert all(line.isprintable() for line in lines)
    assert all(len(line.lstrip(" -").split()) == 1 for line in lines if len(line) > 80)
    assert [line.split()[0] for line in lines if line[:1].strip()] == [
        "restart",
        "update",
        "update",
        "Plan:",
    ]


def test_colour_marks_only_the_action():
    text = as_table([Change("A", "", "b", "create", [])], Screen(colour=True))

    assert text.startswith("\x1b[32mcreate\x1b[0m   A b\n")


def test_a_comment_that_is_too_long_keeps_its_refusals_and_counts_the_rest():
    changes = [Change("A", "n", "first", "refused", [make_reason("why")])]
    changes += [
        Change("A", "n", f"b{i}", "update", [make_reason(f"because {i}", Rank.FIELD)] * 20)
        for i in range(1000)
    ]

    text = as_markdown(changes)

    assert len(text) < 65536
    assert "`n/first`" in text
    assert "(8 more reasons not shown)" in text
    assert f"{1000 - text.count('`n/b')} more changes do not fit" in text


def test_a_long_list_of_reasons_keeps_the_note_at_its_end():
    change = Change(
        "A", "", "b", "update", [*[make_reason("cause", Rank.FIELD)] * 30, make_reason("is paused")]
    )

    assert "- is paused\n         - and 18 more" in as_table([change], Screen())


def test_other_commands_do_not_load_the_planner():
    code = "import sys, krm_reloader.cli.app; print(*sys.modules)"

    modules = run(sys.executable, "-c", code).stdout

    assert "krm_reloader.cli.plan" in modules
    assert "krm_reloader.plan" not in modules


@pytest.mark.parametrize(
    ("command", "output"),
    re.findall(r"```console\n\$ (.*)\n([\s\S]*?)```\n", MANUAL),
    ids=lambda text: text[-24:],
)
def test_the_manual_shows_real_output(command, output):
    assert run("bash", "-c", command, cwd=ROOT, env={"COLUMNS": "80"}).stdout == output


def test_the_manual_counts_the_pairs():
    count = len(PAIRS) + len(MORE_PAIRS) + len(LARGE_PAIRS)

    assert f"applies {count} pairs" in (ROOT / "docs/testing.md").read_text()


def test_the_manuals_recipe_plans_two_git_revisions(tmp_path):
    require("kustomize")
    example, repository = copy_example("plan", tmp_path), tmp_path / "repository"
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com")
    write_tree(repository, {"prod/kustomization.yaml": "resources: [shop.yaml]\n"})
    run(*git, "init")
    for side in ("old", "new"):
        write_tree(repository, {"prod/shop.yaml": (example / side / "shop.yaml").read_text()})
        run(*git, "add", ".")
        run(*git, "commit", "-m", side)
    [recipe] = re.findall(r"```bash\n([\s\S]*?)```", MANUAL)

    run("bash", "-c", recipe, cwd=repository, env={"BASE": "HEAD~", "OVERLAY": "prod"}, code=3)

    expected = cli("plan", example / "old", example / "new", "--format", "markdown").stdout
    assert (repository / "plan.md").read_text() == expected
