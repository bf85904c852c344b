"""The options that every `repo` command has."""

from typing import Annotated, NamedTuple

import typer

from krm_reloader.cli.shared import Timeout
from krm_reloader.processes import DEFAULT_TIMEOUT

# The settings whose defaults differ from those of the other commands.
DEFAULTS = {"edition": "2", "strategy": "annotations"}


class RepoOptions(NamedTuple):
    """Each field is an argument or an option of every `repo` command."""

    entries: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ENTRY",
            help=(
                "Files and folders that declare your root apps. Default: the setting "
                "repo.entries, or else the root apps are found automatically."
            ),
        ),
    ] = None
    apps: Annotated[
        list[str] | None,
        typer.Option(
            "--apps",
            metavar="GLOB",
            help="Write and report only these apps, as NAMESPACE/NAME. Repeatable.",
        ),
    ] = None
    ignored_apps: Annotated[
        list[str] | None,
        typer.Option(
            "--ignore-apps",
            metavar="GLOB",
            help="Do not build these apps, and leave their committed stamps unchanged. Repeatable.",
        ),
    ] = None
    checkouts: Annotated[
        list[str] | None,
        typer.Option(
            "--checkout",
            metavar="NAME=PATH",
            help=(
                "Use a local copy in place of a remote one. For a Flux source or a Git "
                "repository, NAME is its name or URL, and PATH is a folder. For a chart, NAME is "
                "REPOSITORY/CHART, and PATH is a folder or a .tgz file. Repeatable."
            ),
        ),
    ] = None
    allow_remote: Annotated[
        bool,
        typer.Option(
            "--allow-remote",
            help="Allow downloads of remote kustomize bases and charts, from any host.",
        ),
    ] = False
    allowed_hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--allow-host",
            metavar="HOST",
            help="Allow downloads of charts from this host. Repeatable.",
        ),
    ] = None
    timeout: Timeout = DEFAULT_TIMEOUT
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither read nor write the cache of builds.")
    ] = False

    def spell(self) -> list[str]:
        """Spell the options, without the entries, for a command that the user is told to run."""
        return [
            *(f"--apps={glob}" for glob in self.apps or ()),
            *(f"--ignore-apps={glob}" for glob in self.ignored_apps or ()),
            *(f"--checkout={given}" for given in self.checkouts or ()),
            *(["--no-cache"] if self.no_cache else []),
            *(["--allow-remote"] if self.allow_remote else []),
            *(f"--allow-host={host}" for host in self.allowed_hosts or ()),
            *([f"--timeout={self.timeout}"] if self.timeout != DEFAULT_TIMEOUT else []),
        ]
