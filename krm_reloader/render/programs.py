"""Run a renderer: with no shell, none of the caller's secrets, and a home of its own."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from krm_reloader import processes
from krm_reloader.manifests import files
from krm_reloader.manifests.files import Text
from krm_reloader.results import ReloaderError, Result, failure

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", *_PROXIES, *map(str.lower, _PROXIES))


class ProgramError(ReloaderError):
    """A renderer failed. `results` holds its own words."""


class Scratch:
    """A folder for one render. Helm keeps its cache, config and plugins under it."""

    def __init__(self, folder: Path, git_protocols: str, timeout: float) -> None:
        self.folder = folder
        self._timeout = timeout
        self.environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.environment |= {
            "HOME": str(folder),
            "TMPDIR": str(folder),
            # kustomize fetches with git, should it see an address where we saw a path.
            "GIT_ALLOW_PROTOCOL": git_protocols,
            "GIT_TERMINAL_PROMPT": "0",
        }

    def run(self, cwd: Path, command: str, arguments: Sequence[str], times: int = 1) -> list[Text]:
        """Run a command such as `helm template`, several times at once. Return what each prints."""
        with ThreadPoolExecutor() as pool:
            run_once = partial(self._run_once, cwd, command, arguments)
            others = [pool.submit(run_once) for _ in range(times - 1)]
            return [run_once(), *(other.result() for other in others)]

    def call(
        self, cwd: Path, command: str, arguments: Sequence[str], variables: Mapping[str, str]
    ) -> "CompletedProcess[bytes]":
        """Run a command with just these variables, and leave its exit code to the caller."""
        words = [*command.split(), *arguments]
        try:
            return processes.run(words, command, timeout=self._timeout, cwd=cwd, env=variables)
        except OSError as error:
            message = (
                f"{words[0]} cannot be run ({error.strerror}); install it, and put it on the PATH"
            )
            raise failure("program-missing", message) from None
        except ValueError:
            message = (
                f"an option for {words[0]} contains a NUL or an invalid character; remove that "
                "character"
            )
            raise failure("render-refused", message) from None

    def _run_once(self, cwd: Path, command: str, arguments: Sequence[str]) -> Text:
        done = self.call(cwd, command, arguments, self.environment)
        if done.returncode < 0:
            # This says nothing about the app, so no caller may take it for the program's verdict.
            message = (
                f"{command} was killed by signal {-done.returncode}; check whether the machine "
                "ran out of memory"
            )
            raise failure("render-failed", message)
        # The warnings of a run that succeeds are dropped, because Helm's quote the values.
        if done.returncode:
            raise self._error(command, done.returncode, done.stderr)
        return files.decode(done.stdout, f"<{command}>")

    def _error(self, command: str, exit_code: int, stderr: bytes) -> ProgramError:
        # A path in our copy of the checkout is shown from the checkout's own name.
        words = stderr.decode(errors="replace").replace(f"{self.folder}/checkout/", "")
        program = command.partition(" ")[0]
        lines = [
            f"{command} failed with exit code {exit_code}",
            *(f"{program}: {line}" for line in words.splitlines() if line.strip()),
        ]
        return ProgramError(*(Result("error", line).with_code("render-failed") for line in lines))


@contextmanager
def scratch(timeout: float = processes.DEFAULT_TIMEOUT, *, git: bool = False) -> Iterator[Scratch]:
    """Make a private folder, and remove it afterwards. Only with `git` may a program clone."""
    try:
        temporary = TemporaryDirectory(prefix="krm-reloader-")
    except OSError:
        message = "cannot create a temporary folder; set TMPDIR, or mount an emptyDir at /tmp"
        raise failure("render-failed", message) from None
    with temporary as folder:
        yield Scratch(Path(os.path.realpath(folder)), "https:http:ssh" if git else "none", timeout)
