"""Write to stdout, stderr and the log file, and turn any failure into a message and a code."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress

from krm_reloader.results import ReloaderError, Result, failure

ERROR = 1
USAGE = 2
FINDING = 3
_INTERRUPTED = 130


class UsageError(Exception):
    """The command line is wrong."""


class Console:
    """Where a command's messages go."""

    def __init__(
        self, *, verbose: bool = False, quiet: bool = False, log_file: str | None = None
    ) -> None:
        self._shown = {"error": True, "warning": not quiet, "info": verbose}
        self._log_file = log_file

    def report(self, results: Iterable[Result]) -> None:
        """Print results to stderr, and append them to the log file."""
        self.say("".join(_line(result) for result in results if self._shown[result.severity]))

    def say(self, text: str) -> None:
        """Print text to stderr, and append it to the log file."""
        data = text.encode(errors="backslashreplace")
        with suppress(OSError):
            _write_all(2, data)
        if self._log_file is None:
            return
        try:
            with open(self._log_file, "ab") as log:
                log.write(data)
        except OSError as error:
            file, self._log_file = self._log_file, None
            message = f"cannot be written ({error.strerror}); give --log-file another path"
            raise failure("file-unwritable", message, file=file) from None

    def wrong_usage(self, error: UsageError) -> int:
        """Say what is wrong with the command line, and return the exit code for that."""
        self.report(failure("usage-wrong", str(error)).results)
        return USAGE

    def guard(self, command: Callable[[], int]) -> int:
        """Run a command and return its exit code. No failure ends in a traceback."""
        try:
            return command()
        except ReloaderError as error:
            self.report(error.results)
        except UsageError as error:
            return self.wrong_usage(error)
        except KeyboardInterrupt:
            self.report(failure("run-interrupted", "interrupted").results)
            return _INTERRUPTED
        except Exception as error:
            self.report(failure("run-failed", _unexpected(error)).results)
        return ERROR


def _line(result: Result) -> str:
    code = f" [{result.code}]" if result.code else ""
    return f"krm-reloader: {result}{code}\n"


def emit(output: str | bytes) -> None:
    """Write to stdout: text as UTF-8 whatever the locale."""
    try:
        _write_all(
            1, output.encode(errors="backslashreplace") if isinstance(output, str) else output
        )
    except OSError as error:
        raise failure(
            "file-unwritable",
            f"could not write all of the output ({error.strerror}); do not apply the partial "
            "output",
        ) from None


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            import select

            select.select([], [descriptor], [])


def _unexpected(error: Exception) -> str:
    """Say where a bug struck, but not the exception's text, which could quote a Secret."""
    if isinstance(error, MemoryError):
        return "ran out of memory; split the input, or raise the memory limit"
    if isinstance(error, ImportError):
        return f"cannot load {error.name}; install krm-reloader again"
    if isinstance(error, OSError) and error.strerror:
        return (
            f"an operating system error stopped the run ({error.strerror}); any output is "
            "incomplete"
        )
    trace, place = error.__traceback__, ""
    while trace:
        file = trace.tb_frame.f_code.co_filename
        if "krm_reloader" in file:
            place = f"krm_reloader{file.rpartition('krm_reloader')[2]}:{trace.tb_lineno}"
        trace = trace.tb_next
    return f"internal error ({type(error).__name__} at {place}); please report it"
