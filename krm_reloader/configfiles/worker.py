"""Run templates and schemas in a second process, whose time and memory have a limit.

The engine's step limit is not enough: a value that holds itself crashes the template engine, and a
pattern in a schema can backtrack for years.
"""

import pickle
import subprocess
import sys
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

from krm_reloader import processes
from krm_reloader.configfiles.formats.base import FileError

_SECONDS = 5
_MEMORY = 1 << 30
_EXHAUSTED = f"needs more than {_SECONDS} seconds or 1 GiB of memory, or recurses forever"


class Worker:
    """The second process, which starts at the first call."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._running = ExitStack()

    def call(self, function: str, *arguments: Any, cure: str) -> Any:
        """Call `module.function` of this package. Raises its `FileError`, or one with `cure`."""
        process = self._process = self._process or self._start()
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (OSError, EOFError, RecursionError, pickle.UnpicklingError):
            self.close()
            raise FileError(f"{_EXHAUSTED}; {cure}") from None
        if isinstance(answer, FileError):
            raise answer
        return answer

    def close(self) -> None:
        """End the process, if there is one."""
        self._running.close()
        self._process = None

    def _start(self) -> subprocess.Popen[bytes]:
        words = processes.python_calling(f"{__name__}.serve")
        with suppress(OSError):
            process = self._running.enter_context(processes.start(words, stderr=subprocess.DEVNULL))
            if process.stdout and process.stdout.read(1):
                return process
        self.close()
        raise FileError(
            f"must be evaluated in a child process, but {sys.executable} did not start; check the "
            "system's limit on processes"
        )


def serve() -> None:
    """Answer calls until stdin ends. Passing a limit ends the process."""
    _limit_memory()
    sys.stdout.buffer.write(b"+")
    while True:
        sys.stdout.buffer.flush()
        function, arguments = pickle.load(sys.stdin.buffer)
        module, _, name = function.rpartition(".")
        called = getattr(import_module(f"{__package__}.{module}"), name)
        _limit_time()
        try:
            answer = called(*arguments)
        except FileError as error:
            answer = error
        _limit_time()
        pickle.dump(answer, sys.stdout.buffer)


def _limit_memory() -> None:
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))


def _limit_time() -> None:
    """Count processor time where the system can, so that a busy machine gives the same result."""
    import signal

    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, _SECONDS)
    else:
        import faulthandler

        faulthandler.dump_traceback_later(_SECONDS, exit=True)
