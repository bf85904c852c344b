"""End a run with every clean-up when it gets SIGINT, SIGTERM or SIGHUP."""

import os
import signal
import sys
from collections.abc import Callable

# Python runs a signal's handler only in the main thread. If the signal comes just as that thread
# starts to wait for a worker, the handler does not run until the worker is done. A worker that
# waits for a program therefore watches this pipe, which becomes readable on a signal.
wakeup_pipe: int | None = None


def handle_signals() -> None:
    """Turn the first signal into a `KeyboardInterrupt`, and ignore later signals."""
    global wakeup_pipe
    _set_handlers(_interrupt)
    if os.name == "posix":
        import fcntl

        # If stdin or stdout is closed, the pipe must not take its descriptor.
        ends = os.pipe()
        wakeup_pipe, write_end = (fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in ends)
        for end in ends:
            os.close(end)
        os.set_blocking(write_end, False)
        signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)


def _set_handlers(handler: Callable[[int, object], None]) -> None:
    """Set the handler of each signal, unless the signal is ignored, as under nohup."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def _interrupt(_number: int, _frame: object) -> None:
    # A closing terminal can send SIGHUP twice.
    _set_handlers(lambda _number, _frame: None)
    # A thread that waits for a program would hold up the clean-up until the program's time limit.
    if processes := sys.modules.get("krm_reloader.processes"):
        processes.interrupt()
    raise KeyboardInterrupt
