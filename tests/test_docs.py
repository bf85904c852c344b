"""The docs' commands run and print what they show, and their tables agree with the code's."""

import re
import shutil
import sys
from textwrap import dedent

import pytest

from krm_reloader.cli.flags import CONTROLLER_FLAGS
from krm_reloader.kinds.built_in import ROWS
from krm_reloader.kinds.producers import ROWS as PRODUCERS
from krm_reloader.kinds.rows import read_row
from krm_reloader.results import field_path
from krm_reloader.settings.annotation_keys import DEFAULT_KEYS, RELOADER_FLAGS
from krm_reloader.settings.table import SETTINGS
from tests.support.programs import ROOT, cli, require, run

PAGES = {
    str(p.relative_to(ROOT)): p.read_text()
    for p in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}


def blocks(language):
    return [
        pytest.param(block, id=f"{page}-{number}")
        for page, text in PAGES.items()
        for number, block in enumerate(re.findall(rf"(?ms)^```{language}\n(.*?)^```", text))
    ]


IDENTITY = {
    f"GIT_{who}_{part}": "me" for who in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
}


def assert_prints(block, folder):
    """Run each command of a console block. A line with only "…" stands for lines left out."""
    for program in set(re.findall(r"(?m)(?:^\$|\|) (kustomize|kpt|helm|openssl) ", block)):
        require(program)
    for step in re.split(r"(?m)^\$ ", block)[1:]:
        command, _, shown = step.partition("\n")
        if entered := re.fullmatch(r"cd (\S+)", command):
            folder /= entered[1]
            continue
        if " repo " in command:
            require("kustomize")
            require("helm")
        script, env = f"exec 2>&1; {command}", {"COLUMNS": "80", **IDENTITY}
        done = run("bash", "-o", "pipefail", "-c", script, cwd=folder, code=None, env=env)
        printed, _, status = shown.partition("[exit ")
        pattern = r"(?:.*\n)+".join(map(re.escape, re.split(r"(?m)^…\n", printed)))
        assert re.fullmatch(pattern, done.stdout), f"$ {command}\n{done.stdout}"
        assert status == (f"{done.returncode}]\n" if done.returncode else "")


@pytest.mark.parametrize("block", blocks("console"))
def test_a_command_prints_what_the_docs_show(tmp_path, block):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert_prints(block, tmp_path)


@pytest.mark.parametrize("page", ["docs/flux.md", "docs/argocd-repo.md"])
def test_the_steps_of_a_guide_end_with_no_controller(tmp_path, page):
    example = re.search(r"`cp -r (examples/\S+) ", PAGES[page])[1]
    folder = shutil.copytree(ROOT / example, tmp_path / "shop")
    steps = re.findall(r"(?ms)^   ```console\n(.*?)^   ```", PAGES[page])
    assert_prints("$ git init -q\n$ krm-reloader repo fetch\n…\n" + dedent("".join(steps)), folder)
    assert not (folder / "apps/reloader").exists()
    cli("repo", "check", cwd=folder)


@pytest.mark.parametrize("block", blocks("python"))
def test_python_in_the_docs_runs(block):
    assert "krm-reloader.dev/shop" in run(sys.executable, "-c", block, cwd=ROOT).stdout


@pytest.mark.parametrize(
    "block", [b for b in blocks("yaml") if b.values[0].startswith("apiVersion: krm-reloader")]
)
def test_a_config_in_the_docs_loads(tmp_path, block):
    (tmp_path / "config.yaml").write_text(block)
    cli("--config", tmp_path / "config.yaml", stdin="a: 1")


def assert_exists(target, anchor):
    assert target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", target.read_text() if anchor else "")
    anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    assert not anchor or anchor in anchors


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        assert_exists((ROOT / page).parent / path if path else ROOT / page, anchor)


def test_every_page_that_a_message_a_help_text_or_a_comment_names_exists():
    files = [*ROOT.glob("krm_reloader/**/*.py"), ROOT / "action.yml"]
    text = "".join(file.read_text() for file in files)
    links = re.findall(r"\b(docs/[\w-]+\.md)#?([\w-]*)", text)
    assert links
    for path, anchor in links:
        assert_exists(ROOT / path, anchor)


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"({page})" not in PAGES["README.md"]] == ["README.md"]


def kinds_table():
    lines = ["| Group | Kind | Stamped | Targets | Stamps |", "|---|---|---|---|---|"]
    for kind in map(read_row, ROWS):
        targets = ", ".join(
            f"`{field_path(part.at + path)}`" for part in kind.parts for path in part.paths
        )
        fixed = {"podTemplates": "by strategy", "podAnnotations": "annotations"}
        stamps = kind.strategy or fixed.get(kind.parts[0].target, "env-vars")
        when = "opt-in" if kind.opt_in else "by default"
        when = f"from edition {kind.edition}" if kind.edition > 1 else when
        lines.append(f"| {kind.group} | {kind.kind} | {when} | {targets} | {stamps} |")
    return "\n".join(lines)


def test_the_table_of_kinds_is_the_codes():
    assert f"\n\n{kinds_table()}\n\n" in PAGES["docs/kinds.md"]


def test_the_table_of_settings_is_the_codes():
    shown = re.findall(r"(?m)^\| `(\w+)` \| `?([\w-]*)`? ?\|", PAGES["docs/settings.md"])
    defaults = [
        (n, "" if s.default is None else str(s.default).lower()) for n, s in SETTINGS.items()
    ]
    assert shown == defaults


@pytest.mark.parametrize("row", [r for r in PRODUCERS if r.get("hashed")], ids=lambda r: r["kind"])
def test_the_hashed_fields_of_a_producer_are_the_codes(row):
    fields = ", ".join(f"`{path}`" for path in row["hashed"] + row.get("unordered", []))
    assert re.search(
        rf"(?m)^\| {row['kind']}.*\| Fields: {re.escape(fields)} \|", PAGES["docs/stamp-format.md"]
    )


def test_the_migration_page_has_every_annotation_and_flag():
    wanted = [f"| `{key}` | `{name}` |" for name, key in DEFAULT_KEYS.items()]
    wanted += [f"`--{flag.removeprefix('--')}`" for flag in (*RELOADER_FLAGS, *CONTROLLER_FLAGS)]
    assert [text for text in wanted if text not in PAGES["docs/migration.md"]] == []


def test_the_demo_moves_one_stamp_and_not_the_other():
    *_, web, worker = run(sys.executable, ROOT / "examples/demo/demo.py").stdout.splitlines()
    assert re.fullmatch(r"web +(\w{12}) -> (?!\1)\w{12}  changed, restarts", web)
    assert re.fullmatch(r"worker +(\w{12}) -> \1  unchanged, keeps running", worker)
