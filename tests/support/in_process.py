"""Run a command line in the tests' own process, which is quicker than starting Python."""

import contextlib
import functools
import os
import subprocess
import tempfile

import typer.main

from krm_reloader.cli.app import run_app
from krm_reloader.cli.console import Console

# Typer would build the same parser again for each of the thousands of runs in this process.
typer.main.get_command = functools.cache(typer.main.get_command)


@contextlib.contextmanager
def _captured(descriptor):
    saved = os.dup(descriptor)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), descriptor)
        try:
            yield file
        finally:
            os.dup2(saved, descriptor)
            os.close(saved)


def run_here(*arguments, cwd, code=0):
    """Run a command, and check its exit code unless `code` is None."""
    words, console = list(map(str, arguments)), Console()
    with contextlib.chdir(cwd), _captured(1) as out, _captured(2) as errors:
        found = console.guard(lambda: run_app(words, console.say))
        out.seek(0), errors.seek(0)
        done = subprocess.CompletedProcess(words, found, out.read(), errors.read())
    assert code in (None, found), done.stdout + done.stderr
    return done
