"""No program that we start outlives its time limit, or us."""

import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from krm_reloader import processes
from krm_reloader.manifests import files
from krm_reloader.results import ReloaderError

# The grandchild holds a named pipe open for as long as it lives.
FAMILY = ["sh", "-c", '(echo up; exec sleep 600) > "$0" & wait']
IN_A_THREAD = """
import signal, sys
from concurrent.futures import ThreadPoolExecutor
from krm_reloader import __main__, processes

def command():
    with ThreadPoolExecutor() as pool:
        return pool.submit(processes.run, sys.argv[1:], "sh", timeout=60).result()

__main__._run = command
__main__.main()
"""
# The worker starts first, so only the worker receives the signal, and the main thread sleeps on.
MISSING_THE_SIGNAL = IN_A_THREAD.replace(
    "        return pool",
    """\
        pool.submit(int).result()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGINT])
        return pool""",
).replace("ThreadPoolExecutor()", "ThreadPoolExecutor(1)")


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


def is_closed(stream):
    return select.select([stream], [], [], 30)[0] and stream.read() == b""


def test_input_and_both_outputs_pass_whole():
    data = os.urandom(1 << 20)
    done = processes.run(["sh", "-c", "cat; echo oh >&2; exit 3"], "sh", stdin=data)
    assert (done.stdout, done.stderr, done.returncode) == (data, b"oh\n", 3)
    assert processes.run(["true"], "true", stdin=data).returncode == 0


def test_a_timeout_kills_the_grandchild_and_no_other_program(pipe):
    with ThreadPoolExecutor() as pool, processes.start(["cat"]) as other:
        slow = pool.submit(processes.run, [*FAMILY, pipe], "sh", timeout=1)
        with pipe.open("rb") as stream:
            assert stream.readline() == b"up\n"
            with pytest.raises(processes.TimedOut, match="sh was stopped at the time limit of 1 s"):
                slow.result()
            assert is_closed(stream)
        assert other.communicate(b"alive")[0] == b"alive"
    assert processes.run(["echo", "next"], "echo").stdout == b"next\n"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("code", [IN_A_THREAD, MISSING_THE_SIGNAL], ids=["plain", "missed"])
def test_the_grandchild_ends_with_our_process(pipe, number, code):
    with subprocess.Popen(
        [sys.executable, "-c", code, *FAMILY, pipe],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as ours:
        with pipe.open("rb") as stream:
            assert stream.readline() == b"up\n"
            ours.send_signal(number)
            assert is_closed(stream)
        assert ours.wait(30) == (-9 if number == signal.SIGKILL else 130)


def test_an_ignored_signal_during_a_write_does_not_stop_the_next_program():
    code = """
import signal
from krm_reloader import processes, signals
signal.signal(signal.SIGHUP, signal.SIG_IGN)
signals.handle_signals()
with signals.hold_signals():
    signal.raise_signal(signal.SIGHUP)
print(processes.run(["echo", "next"], "echo").stdout)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "b'next\\n'\n"


def test_the_pipe_for_signals_is_not_read_in_place_of_a_closed_stdin():
    words = ["sh", "-c", "exec krm-reloader <&-"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=30)
    assert (done.returncode, "<stdin>: cannot be read" in done.stderr) == (1, True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has prctl")
def test_a_run_that_ends_leaves_no_orphan():
    """The first process adopts orphans, as argocd-cmp-server does in the sidecar."""
    adopter = """
import ctypes, os, subprocess, sys
PR_SET_CHILD_SUBREAPER = 36
assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
subprocess.run([sys.executable, "-c", sys.argv[1], "true"], check=True)
os.wait()
"""
    command = IN_A_THREAD.replace(".result()", ".result().returncode")
    done = subprocess.run([sys.executable, "-c", adopter, command], capture_output=True, text=True)
    assert "ChildProcessError" in done.stderr


@pytest.mark.parametrize("script", ["yes", "yes >&2"])
def test_endless_output_is_refused_at_the_input_limit(monkeypatch, script):
    monkeypatch.setattr(files, "MAX_BYTES", 1 << 20)
    with pytest.raises(ReloaderError, match="<yes>: the input is over the limit of 1 MiB"):
        processes.run(["sh", "-c", script], "yes")
