"""The options that every `repo` command has."""

from typing import Annotated, NamedTuple

import typer

# The settings whose defaults differ from those of the other commands.
DEFAULTS = {"edition": "2", "strategy": "annotations"}


class RepoOptions(NamedTuple):
    """Each field is an argument or an option of every `repo` command."""

    entries: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ENTRY",
            help="Files and folders of root apps. "
            "Default: repo.entries, or else the roots are found.",
        ),
    ] = None
    checkouts: Annotated[
        list[str] | None,
        typer.Option(
            "--checkout",
            metavar="NAME=PATH",
            help="The folder that holds a source, by name or URL.",
        ),
    ] = None
    allow_remote: Annotated[
        bool, typer.Option("--allow-remote", help="Fetch remote bases and charts.")
    ] = False

    def spell(self) -> list[str]:
        """Spell the options, without the entries, for a command that the user is told to run."""
        return [
            *(f"--checkout={given}" for given in self.checkouts or ()),
            *(["--allow-remote"] if self.allow_remote else []),
        ]
