"""Open the repository for a `repo` command, and print the command's messages."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from krm_reloader.cli.console import ERROR, UsageError, emit
from krm_reloader.cli.context import config_file_layer, console_for, flag_layer, hmac_key
from krm_reloader.cli.flags import Options, as_arguments
from krm_reloader.cli.repo.options import DEFAULTS, RepoOptions
from krm_reloader.cli.repo.shorten import shorten_warnings
from krm_reloader.render.charts.addresses import is_host
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.checkout.work_tree import WorkTree
from krm_reloader.repo.repository import BaselineMode, Repository, Request, open_repository
from krm_reloader.reports.terminal import as_operand
from krm_reloader.results import ReloaderError, Result, printable
from krm_reloader.settings.load import CONFIGS, Layer, config_layer_in, load
from krm_reloader.settings.table import Settings

_RULE_SETTINGS = ("edition", "strategy", "hash", "hmac", "keys")


class Invocation(NamedTuple):
    """The command line of one `repo` command. `work_tree` is set if Git was already asked."""

    options: Options
    repo_options: RepoOptions
    work_tree: Future[WorkTree] | None = None

    @contextmanager
    def open(
        self,
        new_lock: str = "",
        *,
        previews_charts: bool = False,
        baseline: BaselineMode = BaselineMode.KEEP,
    ) -> Iterator[Repository]:
        """Open the work tree around the current folder."""
        request = self._make_request(new_lock)._replace(
            previews=lambda _: previews_charts, baseline=baseline
        )
        try:
            tree = self.work_tree.result() if self.work_tree else None
            with open_repository(request, tree) as repository:
                yield repository
        except ReloaderError as error:
            raise ReloaderError(*self.shorten(error.results)) from None
        finally:
            self._show_progress("")

    def report(self, repository: Repository, results: Iterable[Result]) -> None:
        """Print warnings, or fail for a warning that `deny` lists."""
        self._show_progress("")
        console_for(self.options).report(self.shorten(repository.settings.judged(results)))

    def report_failures(
        self, repository: Repository, apps: Iterable[BuiltApp], others: Sequence[Result] = ()
    ) -> int:
        """Print the errors of the apps that failed and any `others`, and return the exit code."""
        errors = [*repository.list_errors(apps), *self.shorten(others)]
        console_for(self.options).report(map(_drop_build_line, errors))
        return ERROR if errors else 0

    def shorten(self, results: Iterable[Result]) -> list[Result]:
        """Keep the warnings to one screen, unless with `--verbose`."""
        distinct = list(dict.fromkeys(map(_drop_build_line, results)))
        return distinct if self.options.verbose else shorten_warnings(distinct)

    def say(self, text: str) -> None:
        """Print to stdout, unless with `--quiet`."""
        self._show_progress("")
        emit("" if self.options.quiet else text)

    def spell_command(self, *words: str) -> str:
        """Spell another `repo` command with the same options, for the user to run."""
        options = [*as_arguments(self.options), *self.repo_options.spell()]
        entries = map(as_operand, self.repo_options.entries or ())
        return printable(shlex.join(["krm-reloader", "repo", *words, *options, *entries]))

    def _show_progress(self, progress: str) -> None:
        if os.isatty(2) and not self.options.quiet:
            with suppress(OSError):
                os.write(2, f"\r{progress:<40}\r".encode())

    def _make_request(self, new_lock: str) -> Request:
        given = self.repo_options
        pairs = [checkout.rpartition("=") for checkout in given.checkouts or ()]
        if not all(name and path for name, _, path in pairs):
            raise UsageError("--checkout takes NAME=PATH, such as flux-system=kubernetes")
        if not all(map(is_host, given.allowed_hosts or ())):
            raise UsageError("--allow-host takes one HOST or HOST:PORT, with no scheme or path")
        flags = self.options.settings
        others = {name: value for name, value in flags.items() if name not in _RULE_SETTINGS}
        earlier = self._replace(options=self.options._replace(settings=others))
        return Request(
            folder=Path.cwd(),
            load_settings=self._load_settings,
            load_earlier_settings=earlier._load_settings if others != flags else None,
            entries=given.entries or (),
            checkouts={name: path for name, _, path in pairs},
            allow_remote=given.allow_remote,
            allowed_hosts=given.allowed_hosts or (),
            timeout=given.timeout,
            uses_cache=not given.no_cache,
            allow_empty=self.options.allow_empty,
            hmac_key=hmac_key,
            locks=self.options.lock,
            new_lock=new_lock,
            apps=_split(given.apps),
            ignored_apps=_split(given.ignored_apps),
            is_verbose=self.options.verbose,
            progress=lambda built, known: self._show_progress(f"Building apps: {built} of {known}"),
            on_download=lambda chart: self._show_progress(f"Downloading chart {chart.name:.22}"),
        )

    def _load_settings(self, checkout: Checkout) -> Settings:
        layers = [Layer(DEFAULTS)]
        if self.options.config is not None:
            layers.append(config_file_layer(self.options.config))
        elif name := next(filter(checkout.has, CONFIGS), None):
            layers.append(config_layer_in([checkout.read(name)], name))
        return load([*layers, flag_layer(self.options)], hmac_key)


def _split(globs: list[str] | None) -> list[str]:
    return [glob for given in globs or () for glob in given.split(",")]


def _drop_build_line(result: Result) -> Result:
    """Drop a line number that counts in a build's output, which the user never sees."""
    return result._replace(line=None) if result.file.startswith("<") else result
