"""`stamp` on files and folders, and what it does when writing fails."""

import json
import os
import re
import subprocess

import pytest
import yaml

from krm_reloader.manifests import files
from krm_reloader.manifests.writing import concatenate
from tests.support.folders import STAMPS
from tests.support.objects import (
    config_map,
    dump,
    load,
    reloader_config,
    sha,
    stamps_in,
    workload,
)
from tests.support.programs import cli, write_tree


def test_a_folder_is_one_set_in_sorted_order(folder):
    write_tree(folder, {"notes.txt": "a: [", ".git/x.yaml": "a: ["})
    printed = load(cli("stamp", folder, folder / "a.yaml").stdout)
    assert [manifest["metadata"]["name"] for manifest in printed] == ["web", "cfg", "c"]
    assert stamps_in(printed[0]) == stamps_in(printed[2]) == STAMPS


def test_json_and_yaml_files_join_into_one_stream(tmp_path):
    in_a_row = json.dumps(config_map()) + json.dumps(config_map("emoji", {"a": "😀"}))
    write_tree(
        tmp_path,
        {
            "a.json": in_a_row,
            "b.yaml": "%YAML 1.1\n---\n" + dump(workload()).rstrip(),
            "c.yaml": "\ufeffa: 1",
        },
    )
    printed = load(cli("stamp", tmp_path).stdout)
    assert (len(printed), printed[1]["data"], stamps_in(printed)) == (4, {"a": "😀"}, STAMPS)


def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return open(writing, "wb")


def full_disk():
    return open("/dev/full", "wb")


@pytest.mark.parametrize("command", ["stamp", "explain", "check", "--help"])
@pytest.mark.parametrize("opener", [closed_pipe, full_disk])
def test_output_that_cannot_be_written_fails_without_a_traceback(folder, opener, command):
    with opener() as output:
        done = subprocess.run(
            ["krm-reloader", command, folder], stdout=output, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 1
    assert re.fullmatch(
        r"(krm-reloader: error: .*\((Broken pipe|No space left on device)\).*\n)?", done.stderr
    )
    assert done.stderr or (opener, command) == (closed_pipe, "--help")


def test_a_path_that_is_absent_and_a_folder_that_is_empty_are_errors(tmp_path):
    assert "gone: cannot be read (No such file" in cli("stamp", tmp_path / "gone", code=1).stderr
    assert "contains no manifests" in cli("stamp", tmp_path, code=1).stderr


@pytest.mark.parametrize(
    ("kustomization", "warns"),
    [
        ("resources: [a.yaml]", False),
        ("resources: [b]", True),
        ("namePrefix: p-", True),
        ("resources: [a.yaml, ../other.yaml]", True),
    ],
)
def test_an_unbuilt_overlay_gets_a_warning(folder, kustomization, warns):
    write_tree(folder, {"kustomization.yaml": kustomization})
    assert ("build it first" in cli("stamp", folder).stderr) == warns


AS_SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16 from PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "end markers": lambda text: (text.replace("---\n", "...\n---\n") + "...\n").encode(),
    "comments on markers": lambda text: ("---\n" + text).replace("---\n", "--- # é\n").encode(),
}
CLEAN = (
    dump(workload())
    + "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: cfg}\ndata:\n  a: |\n    é\n    😀\n"
)
C_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


@pytest.mark.parametrize("save", AS_SAVED.values(), ids=AS_SAVED)
def test_files_as_people_save_them_get_the_same_stamps_and_keep_their_form(tmp_path, save):
    stamped = cli("--strategy=annotations", stdin=CLEAN).stdout
    assert sha({"a": "é\n😀\n"}) in stamped
    write_tree(
        tmp_path,
        {"app/a.yml": save(CLEAN), "config": save(dump(reloader_config(strategy="annotations")))},
    )
    flag = f"--config={tmp_path / 'config'}"
    assert cli(flag, stdin=save(CLEAN), env=C_LOCALE).stdout == save(stamped)
    cli("stamp", flag, "--in-place", tmp_path / "app", env=C_LOCALE)
    assert (tmp_path / "app/a.yml").read_bytes() == save(stamped)


def test_a_linked_folder_is_read_once_even_in_a_loop(tmp_path):
    write_tree(tmp_path, {"app/cfg.yaml": dump(config_map()), "more/web.yaml": dump(workload())})
    (tmp_path / "app/link").symlink_to("../more")
    (tmp_path / "more/back").symlink_to("../app")
    objects = load(cli("stamp", tmp_path / "app").stdout)
    assert [len(stamps_in(manifest)) for manifest in objects] == [0, 1]


def test_a_kustomization_with_no_file_ending_gets_the_warning_too(tmp_path):
    write_tree(tmp_path, {"Kustomization": "namePrefix: a-\n", "cfg.yaml": dump(config_map())})
    assert "build it first" in cli("stamp", tmp_path).stderr


def test_objects_in_a_plain_list_pass_through_with_a_warning():
    text = dump([config_map(), workload()])
    done = cli(stdin=text)
    assert (done.stdout, "put the objects under items in a kind: List" in done.stderr) == (
        text,
        True,
    )


@pytest.mark.parametrize(
    "opening", ["\n---\n", "\r\n\r\n--- # web\n", "\n", "  \n---\n", "  # note\n"]
)
def test_joining_files_adds_nothing_to_a_value_that_keeps_its_blank_lines(opening):
    first = "data:\n  a: |+\n    x\n\n"
    joined = concatenate([first, f"{opening}b: 1\n"])
    assert [*filter(None, yaml.safe_load_all(joined))] == [{"data": {"a": "x\n\n"}}, {"b": 1}]


def test_a_pipe_in_a_folder_is_an_error_unless_it_is_excluded(folder):
    os.mkfifo(folder / "pipe.yaml")
    (folder / "masked.yaml").symlink_to(os.devnull)
    assert "pipe.yaml: is not a regular file" in cli("stamp", folder, code=1).stderr
    assert len(load(cli("stamp", folder, "--exclude=pipe.yaml").stdout)) == 3


@pytest.mark.parametrize(
    ("patterns", "left"),
    [
        (["b"], "a.yaml c.yaml"),
        (["*.yml", "/c.yaml"], "a.yaml"),
        (["app/b/**"], "a.yaml c.yaml"),
        (["/*.y*ml", "!a.yaml"], "a.yaml cfg.yml"),
        (["/cfg.yml", "a.yaml/"], "a.yaml cfg.yml c.yaml"),
    ],
)
def test_exclude_counts_from_the_folder_and_from_the_current_one(
    folder, monkeypatch, patterns, left
):
    monkeypatch.chdir(folder.parent)
    texts = files.read(["app"], patterns)
    assert [os.path.basename(text.file) for text in texts] == left.split()


def test_exclude_can_come_from_a_config_in_a_pipe_and_spares_a_named_file(folder):
    write_tree(folder, {"broken.yaml": "a: ["})
    config = dump(reloader_config(exclude=["broken.yaml", "c.yaml"]))
    done = cli("stamp", "--config=/dev/stdin", folder, folder / "c.yaml", stdin=config)
    assert len(load(done.stdout)) == 3


CHART = {
    "chart/Chart.yaml": "name: x\n",
    "chart/templates/if.yaml": "{{- if .Values.on }}\nkind: ConfigMap\n{{- end }}\n",
    "chart/templates/a/name.yaml": "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Name }}\n",
    "chart/templates/plain.yaml": dump(workload(name="{{ .Name }}")),
}


def test_a_template_of_a_chart_is_passed_over_only_if_it_is_not_yaml(folder):
    done = cli("stamp", "--verbose", "--in-place", write_tree(folder, CHART))
    passed_over = re.findall(r"info: .*/(.*): is a Helm chart template", done.stderr)
    assert passed_over == ["name.yaml", "if.yaml"]
    assert stamps_in(load((folder / "chart/templates/plain.yaml").read_text())) == STAMPS
    (folder / "chart/Chart.yaml").unlink()
    assert "if.yaml:" in cli("stamp", folder, code=1).stderr
