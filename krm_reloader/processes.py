"""Start other programs so that none outlives its time limit, or our process.

Each program runs in the process group of a watchdog. The watchdog is a shell that waits for a pipe
from us to close, and then kills its whole group. The kernel closes the pipe however we end, even by
SIGKILL. Idle watchdogs are used again, so most programs cost no second start.
"""

import atexit
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from krm_reloader import signals
from krm_reloader.manifests import files
from krm_reloader.results import ReloaderError, Result
from krm_reloader.turns import give_up_turn

DEFAULT_TIMEOUT = 120

_CHUNK = 1 << 16
_BACKGROUND_NICENESS = 10
_interrupted = threading.Event()
_watchdogs: set["subprocess.Popen[bytes]"] = set()
_idle_watchdogs: list["subprocess.Popen[bytes]"] = []


class TimedOut(ReloaderError):
    """A program did not finish in time, and was killed."""


def run(
    words: Sequence[str],
    name: str,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    is_background: bool = False,
) -> "subprocess.CompletedProcess[bytes]":
    """Run a program to its end. Messages call it `name`, such as `helm template`.

    With `is_background`, the program gets a lower priority than ours.
    Raises `TimedOut`, `input-too-large` as soon as the program has printed too much, and `OSError`
    if the program cannot be started.
    """
    deadline = time.monotonic() + timeout
    with start(words, cwd=cwd, env=env, stderr=subprocess.PIPE) as process:
        if is_background:
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + _BACKGROUND_NICENESS)
        try:
            stdout, stderr = _exchange(process, stdin, deadline, name)
            exit_code = process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            cure = "if it just needs more time, raise --timeout"
            message = f"{name} was stopped at the time limit of {timeout:g} s; {cure}"
            raise TimedOut(Result("error", message).with_code("program-timeout")) from None
    if _interrupted.is_set():
        raise KeyboardInterrupt
    return subprocess.CompletedProcess(words, exit_code, stdout, stderr)


@contextmanager
def start(words: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a program with pipes for stdin and stdout. `options` are those of `Popen`.

    If the program still runs when the block ends, it is killed together with its children.
    """
    if _interrupted.is_set():
        raise KeyboardInterrupt
    watchdog = _take_watchdog()
    group = watchdog.pid if watchdog else None
    try:
        pipe = subprocess.PIPE
        process = subprocess.Popen(words, stdin=pipe, stdout=pipe, process_group=group, **options)
        try:
            give_up_turn()
            yield process
        finally:
            if process.returncode is None:
                process.kill()
                if watchdog:
                    _kill_group(watchdog)
            # Closing stdin fails if the program has left some of it unread.
            with suppress(OSError), process:
                pass
            process.wait()
    finally:
        if watchdog:
            _idle_watchdogs.append(watchdog)


def python_calling(function: str) -> list[str]:
    """Return the command for a second Python that calls `package.module.function`."""
    module, _, name = function.rpartition(".")
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import {name}; {name}()"
    return [sys.executable or "python3", "-I", "-c", code, *map(str, sys.path)]


def interrupt() -> None:
    """Kill every running program, and start no more. Ctrl-C does not reach their groups."""
    _interrupted.set()
    for watchdog in list(_watchdogs):
        with suppress(OSError):
            os.killpg(watchdog.pid, signal.SIGKILL)


@atexit.register
def end_watchdogs() -> None:
    """Leave no orphan at exit. In a container, process 1 may never collect orphans."""
    for watchdog in list(_watchdogs):
        _kill_group(watchdog)


def _take_watchdog() -> "subprocess.Popen[bytes] | None":
    """Return an idle watchdog or a new one, or None on a system that has no shell."""
    with suppress(IndexError):
        while (watchdog := _idle_watchdogs.pop()).poll() is not None:
            _kill_group(watchdog)
        return watchdog
    try:
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", "read -r _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            process_group=0,
        )
    except OSError:
        return None
    _watchdogs.add(watchdog)
    return watchdog


def _kill_group(watchdog: "subprocess.Popen[bytes]") -> None:
    _watchdogs.discard(watchdog)
    with watchdog, suppress(OSError):
        # Once the watchdog has been waited for, its number may belong to another process.
        if watchdog.returncode is None:
            os.killpg(watchdog.pid, signal.SIGKILL)


def _exchange(
    process: "subprocess.Popen[bytes]", stdin: bytes, deadline: float, name: str
) -> tuple[bytes, bytes]:
    """Feed the program and collect its output. `communicate` would set no limit on the size."""
    assert process.stdin
    assert process.stdout
    assert process.stderr
    unsent, room = memoryview(stdin), files.MAX_BYTES
    stdout: list[bytes] = []
    stderr: list[bytes] = []
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.PollSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        pipes = set(selector.get_map())
        if signals.wakeup_pipe is not None:
            selector.register(signals.wakeup_pipe, selectors.EVENT_READ)
        while not pipes.isdisjoint(selector.get_map()):
            if (seconds_left := deadline - time.monotonic()) <= 0:
                raise subprocess.TimeoutExpired(name, 0)
            for key, _ in selector.select(min(seconds_left, DEFAULT_TIMEOUT)):
                if key.fd == signals.wakeup_pipe:
                    raise KeyboardInterrupt
                if key.fileobj is process.stdin:
                    try:
                        unsent = unsent[os.write(key.fd, unsent[:_CHUNK]) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        selector.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(key.fd, _CHUNK):
                    key.data.append(chunk)
                    if (room := room - len(chunk)) < 0:
                        raise files.too_large(f"<{name}>")
                else:
                    selector.unregister(key.fileobj)
    return b"".join(stdout), b"".join(stderr)
