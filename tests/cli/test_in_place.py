"""`stamp --in-place` changes every file or none, and loses no edit."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from krm_reloader import ReloaderError
from krm_reloader.manifests.inplace import FileChange, replace_files
from tests.support.folders import FILES, STAMPS
from tests.support.objects import (
    container,
    dump,
    load,
    reloader_config,
    stamps_in,
    template,
    workload,
)
from tests.support.programs import cli, read_tree, run, write_tree


def test_in_place_writes_only_the_files_that_change(folder):
    untouched = (folder / "b/cfg.yml").stat()
    assert cli("stamp", "--in-place", folder).stdout == ""
    assert stamps_in(load((folder / "a.yaml").read_text())) == STAMPS
    assert (folder / "b/cfg.yml").stat().st_ino == untouched.st_ino
    first = read_tree(folder), (folder / "a.yaml").stat().st_ino
    cli("stamp", "--in-place", folder)
    assert (read_tree(folder), (folder / "a.yaml").stat().st_ino) == first
    assert sorted(first[0]) == sorted(FILES)


def test_modes_and_symlinks_survive(folder, tmp_path):
    target = (folder / "a.yaml").rename(tmp_path / "elsewhere.yaml")
    (folder / "a.yaml").symlink_to(target)
    target.chmod(0o640)
    cli("stamp", "--in-place", folder)
    assert (folder / "a.yaml").is_symlink()
    assert (target.stat().st_mode & 0o777, stamps_in(load(target.read_text()))) == (0o640, STAMPS)


def test_an_error_in_one_file_changes_none(folder):
    before = read_tree(write_tree(folder, {"z.yaml": dump(workload(template(container(env=1))))}))
    assert f"{folder}/z.yaml:" in cli("stamp", "--in-place", folder, code=1).stderr
    assert read_tree(folder) == before


def test_a_read_only_file_changes_none(folder):
    before = read_tree(folder)
    (folder / "c.yaml").chmod(0o444)
    assert "c.yaml: cannot be written" in cli("stamp", "--in-place", folder, code=1).stderr
    assert read_tree(folder) == before


def test_running_out_of_room_changes_no_file(folder):
    before = read_tree(write_tree(folder, {"c.yaml": FILES["c.yaml"] + "#" * 5000}))
    done = subprocess.run(
        ["krm-reloader", "stamp", "--in-place", folder],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, read_tree(folder)) == (1, before)
    assert "so krm-reloader wrote no files" in done.stderr


AT_EVENT = """
import os, signal, sys
from krm_reloader.__main__ import main
# A shell starts a background job, and so its tests, with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
event, number, action = sys.argv[1:4]
seen = []
def hook(name, arguments):
    if name == event:
        seen.append(name)
        if len(seen) == int(number):
            if action == "fail":
                raise OSError(5, "Input/output error")
            if action.isdigit():
                os.kill(os.getpid(), int(action))
            else:
                with open(action, "a") as saved:
                    saved.write("# saved\\n")
sys.addaudithook(hook)
del sys.argv[1:4]
main()
"""


@pytest.mark.parametrize(
    ("event", "number", "action", "code", "written"),
    [
        ("tempfile.mkstemp", 3, signal.SIGINT.value, 130, False),
        ("os.rename", 2, signal.SIGINT.value, 130, True),
        ("os.rename", 2, "fail", 1, False),
        ("tempfile.mkstemp", 3, signal.SIGTERM.value, 130, False),
        ("os.rename", 2, signal.SIGHUP.value, 130, True),
    ],
    ids=["Ctrl-C while preparing", "Ctrl-C between renames", "a rename fails", "TERM", "HUP"],
)
def test_an_interruption_leaves_all_files_old_or_all_new(
    folder, tmp_path, event, number, action, code, written
):
    expected = write_tree(tmp_path / "expected", FILES)
    if written:
        cli("stamp", "--in-place", expected)
    done = interrupted(folder, event, number, action, code=code)
    assert len(done.stderr.splitlines()) == 1
    assert read_tree(folder) == read_tree(expected)


def interrupted(folder, event, number, action, *flags, code):
    command = ["stamp", "--in-place", *flags, folder]
    # The tests may run under nohup, whose children all ignore a hangup.
    script = f"import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL){AT_EVENT}"
    return run(sys.executable, "-c", script, event, number, action, *command, code=code)


@pytest.mark.parametrize("edited", ["app/a.yaml", "app/b/cfg.yml", "config"])
def test_an_edit_to_any_file_that_was_read_stops_the_run(folder, tmp_path, edited):
    before = read_tree(write_tree(tmp_path, {"config": dump(reloader_config())}))
    flag = f"--config={tmp_path / 'config'}"
    done = interrupted(folder, "tempfile.mkstemp", 3, tmp_path / edited, flag, code=1)
    assert f"{edited}: was edited during this run" in done.stderr
    assert read_tree(tmp_path) == before | {edited: before[edited] + b"# saved\n"}


def test_an_edit_between_two_renames_takes_the_first_back(folder):
    before = read_tree(folder)
    interrupted(folder, "os.rename", 1, folder / "c.yaml", code=1)
    assert read_tree(folder) == before | {"c.yaml": before["c.yaml"] + b"# saved\n"}


def test_the_next_run_removes_what_a_kill_left_and_spares_a_live_run(folder):
    interrupted(folder, "os.rename", 2, signal.SIGKILL.value, code=-signal.SIGKILL)
    assert len(read_tree(folder)) > len(FILES)
    kept = {f".krm-reloader-{os.getpid()}-abcdefgh.tmp": "", ".krm-reloader-notes.tmp": ""}
    write_tree(folder, {**kept, "b/.krm-reloader-abcdefgh.tmp": "from the first release"})
    cli("stamp", "--in-place", folder)
    assert sorted(read_tree(folder)) == sorted([*FILES, *kept])


def test_a_hangup_is_ignored_under_nohup(folder):
    action = ["tempfile.mkstemp", 3, signal.SIGHUP.value]
    run("nohup", sys.executable, "-c", AT_EVENT, *action, "stamp", "--in-place", folder)
    assert stamps_in(load((folder / "a.yaml").read_text())) == STAMPS


def three_changes(folder):
    write_tree(folder, {"deleted": "1", "replaced": "2"})
    return [
        FileChange(str(folder / "created"), None, b"0"),
        FileChange(str(folder / "deleted"), b"1", None),
        FileChange(str(folder / "replaced"), b"2", b"3"),
    ]


def test_files_are_created_and_deleted_and_that_can_be_undone(tmp_path):
    changes = three_changes(tmp_path)
    before = read_tree(tmp_path)
    replace_files(changes)
    assert read_tree(tmp_path) == {"created": b"0", "replaced": b"3"}
    assert (tmp_path / "created").stat().st_mode == (tmp_path / "replaced").stat().st_mode
    replace_files([FileChange(file, old=new, new=old) for file, old, new in changes])
    assert read_tree(tmp_path) == before


@pytest.mark.parametrize("name", ["created", "deleted", "replaced"])
@pytest.mark.parametrize("is_removed", [False, True])
def test_a_file_that_is_not_as_expected_stops_every_change(tmp_path, name, is_removed):
    changes = three_changes(tmp_path)
    if is_removed and name != "created":
        (tmp_path / name).unlink()
    else:
        (tmp_path / name).write_text("" if is_removed else "edited")
    before = read_tree(tmp_path)
    with pytest.raises(ReloaderError) as caught:
        replace_files(changes)
    assert (caught.value.results[0].code, read_tree(tmp_path)) == ("file-edited", before)
