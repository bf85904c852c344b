"""The commands and their help. The work is done elsewhere."""

import io
import json
import os
from collections.abc import Callable
from contextlib import redirect_stderr
from enum import StrEnum
from typing import Annotated

import typer

from krm_reloader import __version__
from krm_reloader.cli import argocd, lock, plan, reporting, stamping
from krm_reloader.cli.console import UsageError, emit
from krm_reloader.cli.context import console_for
from krm_reloader.cli.flags import Options
from krm_reloader.cli.repo.commands import commands as repo_commands
from krm_reloader.cli.shared import (
    ExplainForm,
    ExplainFormat,
    OnlySource,
    OnlyWorkload,
    with_options,
)
from krm_reloader.settings.baseline_schema import BASELINE_SCHEMA
from krm_reloader.settings.lock_schema import LOCK_SCHEMA
from krm_reloader.settings.schema import config_schema

app = typer.Typer(
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

Output = StrEnum("Output", ["manifests", "patches"])
Schema = StrEnum("Schema", ["config", "lock", "baseline"])

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="PATH",
        help="Files and folders of manifests, which are all read together. Default: stdin.",
    ),
]


@app.callback(invoke_without_command=True)
@with_options
def main(
    context: typer.Context,
    options: Options,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> int | None:
    """Stamp each workload with a hash of the ConfigMaps and Secrets that it uses.

    A stamp is an env var or annotation in the pod template, so Kubernetes restarts the pods when
    a stamp changes. With no command, krm-reloader reads manifests or a ResourceList on stdin, and
    prints them with stamps.

    Exit codes: 0 success, 1 error, 2 wrong usage, 3 check or plan found a problem. Each warning
    and error ends with a code. The project's docs/messages.md explains each code.
    """
    if version:
        emit(f"krm-reloader {__version__}\n")
        return 0
    if context.invoked_subcommand:
        return None
    if os.isatty(0):
        emit(f"{context.get_help()}\n")
        return 0
    return stamping.stamp([], options)


@app.command()
@with_options
def stamp(
    options: Options,
    paths: Paths = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", "-i", help="Edit the files instead of printing them.")
    ] = False,
    output: Annotated[
        Output,
        typer.Option(
            help="What to print: the stamped manifests, or kustomize patches that add the stamps."
        ),
    ] = Output.manifests,
) -> int:
    """Stamp the manifests in files and folders, and print them."""
    if output is Output.manifests:
        return stamping.stamp(paths or [], options, in_place=in_place)
    if in_place:
        raise UsageError(
            "--output patches only prints to stdout, so it cannot be used with --in-place; remove "
            "one of the two options"
        )
    return console_for(options).guard(lambda: reporting.patches(paths or [], options))


@app.command()
@with_options
def check(options: Options, paths: Paths = None) -> int:
    """Check the stamps, and exit 3 if any is missing or out of date."""
    return console_for(options).guard(lambda: reporting.check(paths or [], options))


@app.command()
@with_options
def explain(
    options: Options,
    paths: Paths = None,
    form: ExplainFormat = ExplainForm.table,
    workload: OnlyWorkload = None,
    source: OnlySource = None,
) -> int:
    """Show which ConfigMaps and Secrets restart each workload."""
    return console_for(options).guard(
        lambda: reporting.explain(paths or [], options, form, workload, source)
    )


@app.command()
def schema(
    of: Annotated[
        Schema, typer.Argument(metavar="[config|lock|baseline]", help="The schema to print.")
    ] = Schema.config,
) -> None:
    """Print the JSON Schema of the config, lock or baseline file."""
    stored = {Schema.lock: LOCK_SCHEMA, Schema.baseline: BASELINE_SCHEMA}
    emit(json.dumps(stored.get(of) or config_schema(), indent=2) + "\n")


plan.register(app)
app.add_typer(repo_commands, name="repo")
lock.register(app)
argocd.register(app)


def run_app(arguments: list[str], say: Callable[[str], None]) -> int:
    """Run a command line, and return its exit code. `say` gets the parser's complaints."""
    code = 0
    with redirect_stderr(io.StringIO()) as complaints:
        try:
            app(arguments, prog_name="krm-reloader")
        except SystemExit as end:
            code = int(end.code or 0)
    if complaints.getvalue():
        say(complaints.getvalue())
    return code
