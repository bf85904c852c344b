"""The entry point. A plain filter run never loads the command-line library."""

import gc
import os
import sys
from contextlib import suppress

from krm_reloader.cli.console import Console, UsageError
from krm_reloader.signals import handle_signals


def main() -> None:
    """Run the command line, and end the process."""
    # A run makes many objects and hardly a cycle, so collecting only costs time. So does
    # tearing the interpreter down.
    gc.disable()
    handle_signals()
    code = Console().guard(_run)
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError):
            stream.flush()
    if processes := sys.modules.get("krm_reloader.processes"):
        processes.end_watchdogs()
    os._exit(code)


def _run() -> int:
    from krm_reloader.cli import flags

    console = Console(log_file=flags.log_file(sys.argv[1:]))
    try:
        arguments = flags.respelled(sys.argv[1:])
        options = flags.plain_options(arguments)
        if options is not None:
            from krm_reloader.cli.stamping import stamp

            return stamp([], options)
        if arguments[:1] == ["repo"]:
            from krm_reloader.cli.repo.shortcut import run_directly

            if (code := run_directly(arguments[1:])) is not None:
                return code
        from krm_reloader.cli.app import run_app

        return run_app(arguments, console.say)
    except UsageError as error:
        return console.wrong_usage(error)


if __name__ == "__main__":
    main()
