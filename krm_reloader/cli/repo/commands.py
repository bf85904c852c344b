"""The `repo` commands and their options. The code of a command loads only when it runs."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from krm_reloader.cli.context import console_for
from krm_reloader.cli.flags import Options
from krm_reloader.cli.lock import LockOutput, Name, Prune, RotateKey, UpdateFile
from krm_reloader.cli.plan import FailOnOption, PlanFormat
from krm_reloader.cli.plan_output import Form as PlanForm
from krm_reloader.cli.repo.options import DEFAULTS, RepoOptions
from krm_reloader.cli.shared import (
    TIMEOUT_OPTION,
    ExplainFormat,
    OnlySource,
    OnlyWorkload,
    with_options,
)

if TYPE_CHECKING:
    from krm_reloader.cli.repo.invocation import Invocation

RequireAdded = Annotated[
    bool,
    typer.Option(
        "--require-added", help="Exit 3 if a file that krm-reloader created still needs git add."
    ),
]

# The flag and the help for each field of `RepoOptions`.
_FLAGS = {
    "entries": typer.Argument(
        metavar="ENTRY",
        help=(
            "Files and folders that declare your root apps. Default: the setting repo.entries. "
            "Without that setting, the root apps are found automatically."
        ),
    ),
    "apps": typer.Option(
        "--apps",
        metavar="GLOB",
        help=(
            "Write files and report results only for the apps whose NAMESPACE/NAME matches GLOB. "
            "Repeatable."
        ),
    ),
    "ignored_apps": typer.Option(
        "--ignore-apps",
        metavar="GLOB",
        help="Do not build these apps, and leave their committed stamps unchanged. Repeatable.",
    ),
    "checkouts": typer.Option(
        "--checkout",
        metavar="NAME=PATH",
        help=(
            "Use a local copy in place of a remote one. For a Flux source or a Git repository, "
            "NAME is its name or URL, and PATH is a folder. For a chart, NAME is "
            "REPOSITORY/CHART, and PATH is a folder or a .tgz file. Repeatable."
        ),
    ),
    "allow_remote": typer.Option(
        "--allow-remote",
        help="Allow downloads of remote kustomize bases and charts, from any host.",
    ),
    "allowed_hosts": typer.Option(
        "--allow-host", metavar="HOST", help="Allow downloads of charts from this host. Repeatable."
    ),
    "timeout": TIMEOUT_OPTION,
    "no_cache": typer.Option("--no-cache", help="Neither read nor write the cache of builds."),
}

commands = typer.Typer(
    rich_markup_mode=None,
    no_args_is_help=True,
    help="Work on a Git checkout that Flux or Argo CD deploys.",
)


def _add_command(function: Callable[..., int]) -> None:
    """Register a command. The shared options take the place of its first parameter."""

    def command(options: Options, **given: Any) -> int:
        from krm_reloader.cli.repo.invocation import Invocation

        shared = RepoOptions(**{name: given.pop(name) for name in RepoOptions._fields})
        return console_for(options).guard(lambda: function(Invocation(options, shared), **given))

    _, *own = inspect.signature(function).parameters.values()
    fields = inspect.signature(RepoOptions).parameters.values()
    flags = (p.replace(annotation=Annotated[p.annotation, _FLAGS[p.name]]) for p in fields)
    parameters = [*own, *flags]
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])
    command.__name__, command.__doc__ = function.__name__, function.__doc__
    command.__signature__ = signature  # type: ignore[attr-defined]
    commands.command()(with_options(command, DEFAULTS))


@_add_command
def init(invocation: "Invocation") -> int:
    """Set up the repository without restarting pods. Writes the config and baseline files."""
    from krm_reloader.cli.repo.init import run_init

    return run_init(invocation)


@_add_command
def stamp(
    invocation: "Invocation",
    require_added: RequireAdded = False,
    no_restart: Annotated[
        bool,
        typer.Option(
            "--no-restart",
            help=(
                "Restart nothing: record the current config in the baseline file instead of "
                "writing new stamps. Use this only if the pods already run with that config."
            ),
        ),
    ] = False,
    drop_baseline: Annotated[
        bool,
        typer.Option(
            "--drop-baseline",
            help=(
                "Stamp the workloads that are in the baseline file, and remove them from it. "
                "Their pods restart."
            ),
        ),
    ] = False,
) -> int:
    """Write the stamps into the repository."""
    from krm_reloader.cli.repo.stamp import choose_mode, run_stamp

    mode = choose_mode(no_restart=no_restart, drop_baseline=drop_baseline)
    return run_stamp(invocation, mode, require_added=require_added, is_check=False)


@_add_command
def check(invocation: "Invocation", require_added: RequireAdded = False) -> int:
    """Exit 3 if repo stamp would change a file."""
    from krm_reloader.cli.repo.stamp import run_stamp
    from krm_reloader.repo.repository import BaselineMode

    return run_stamp(invocation, BaselineMode.KEEP, require_added=require_added, is_check=True)


@_add_command
def explain(
    invocation: "Invocation",
    form: ExplainFormat = None,
    workload: OnlyWorkload = None,
    source: OnlySource = None,
) -> int:
    """Say whether you can remove Reloader. --format table lists each workload's dependencies."""
    from krm_reloader.cli.reporting import print_explained
    from krm_reloader.repo.explain import explain_repository

    with invocation.open(previews_charts=True) as repository:
        choice, report = explain_repository(repository)
        invocation.report(repository, choice.results)
        print_explained(report, form, workload, source, invocation.spell_command)
        return invocation.report_failures(repository, choice.apps)


@_add_command
def plan(
    invocation: "Invocation",
    base: Annotated[
        str,
        typer.Option(
            metavar="REV",
            help=(
                "The revision to compare with, such as main. Like a pull request, the plan shows "
                "only what has changed since your branch diverged from REV."
            ),
        ),
    ] = "HEAD",
    form: PlanFormat = PlanForm.table,
    fail_on: FailOnOption = None,
) -> int:
    """Show what your changes will restart, and why. Also show what the API server will refuse."""
    from krm_reloader.cli.repo.plan import run_plan

    return run_plan(invocation, base, form, fail_on)


@_add_command
def render(
    invocation: "Invocation",
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder to write to.")],
) -> int:
    """Write each app's stamped manifests to a file."""
    from krm_reloader.cli.repo.render import run_render

    return run_render(invocation, out)


@_add_command
def fetch(invocation: "Invocation") -> int:
    """Download the charts that the apps need into the cache."""
    from krm_reloader.cli.repo.fetch import run_fetch

    return run_fetch(invocation)


@_add_command
def unstamp(invocation: "Invocation") -> int:
    """Remove every stamp, the baseline file, and the config file that repo init wrote."""
    from krm_reloader.cli.repo.unstamp import run_unstamp

    return run_unstamp(invocation)


@_add_command
def lock(
    invocation: "Invocation",
    export: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="The output of kubectl get -o yaml: a file, or - for stdin."
        ),
    ] = None,
    cluster: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The cluster that the lock is for, if the repository has several."
        ),
    ] = "",
    file: UpdateFile = None,
    name: Name = "",
    prune: Prune = False,
    rotate_key: RotateKey = False,
) -> int:
    """Write a lock file from kubectl output on stdin. With no input, hash the objects in Git."""
    from krm_reloader.cli.repo.lock import LockOptions, run_lock

    asked = LockOptions(export, cluster, name, LockOutput(file, prune, rotate_key))
    with invocation.open(new_lock=file or "") as repository:
        return run_lock(invocation, repository, asked)
