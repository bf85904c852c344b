"""End a run with every clean-up when it gets SIGINT, SIGTERM or SIGHUP."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]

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


@contextmanager
def hold_signals() -> Iterator[None]:
    """Hold back Ctrl-C and a polite kill until the block ends.

    A signal mask would not do: any other thread could still receive the signal.
    """
    held: list[int] = []
    handlers = _set_handlers(lambda caught, _: held.append(caught))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in held:
            signal.raise_signal(caught)


def _set_handlers(handler: Callable[[int, object], None]) -> dict[int, Any]:
    """Handle each signal, unless it is ignored, as under nohup. Return the earlier handlers."""
    return {
        number: signal.signal(number, handler)
        for number in _STOP_SIGNALS
        if signal.getsignal(number) != signal.SIG_IGN
    }


def _interrupt(_number: int, _frame: object) -> None:
    # A closing terminal can send SIGHUP twice.
    _set_handlers(lambda _number, _frame: None)
    # A thread that waits for a program would hold up the clean-up until the program's time limit.
    if processes := sys.modules.get("krm_reloader.processes"):
        processes.interrupt()
    raise KeyboardInterrupt
