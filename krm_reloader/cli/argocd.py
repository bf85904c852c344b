"""The commands that Argo CD's plugin sidecar runs, and the one that switches apps to it."""

import json
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from krm_reloader.cli.console import Console, UsageError, emit
from krm_reloader.cli.context import config_file_layer, console_for, flag_layer, hmac_key
from krm_reloader.cli.flags import Options
from krm_reloader.cli.shared import TIMEOUT_OPTION, with_options
from krm_reloader.manifests import files
from krm_reloader.processes import DEFAULT_TIMEOUT
from krm_reloader.settings.load import load, lock_in

_commands = typer.Typer(
    help="Run as an Argo CD config management plugin.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


class LoadRestrictor(StrEnum):
    """The values of kustomize's option of that name."""

    ROOT_ONLY = "LoadRestrictionsRootOnly"
    NONE = "LoadRestrictionsNone"


def register(app: typer.Typer) -> None:
    """Add the `argocd` commands."""
    app.add_typer(_commands, name="argocd")


@_commands.command()
@with_options
def generate(
    options: Options,
    enable_helm: Annotated[
        bool, typer.Option("--enable-helm", help="Allow the helmCharts field in kustomizations.")
    ] = False,
    load_restrictor: Annotated[
        LoadRestrictor,
        typer.Option(
            metavar="WORD",
            help="LoadRestrictionsNone lets a kustomization read any file of its repository.",
        ),
    ] = LoadRestrictor.ROOT_ONLY,
    remote_prefix: Annotated[
        list[str] | None,
        typer.Option(
            metavar="URL",
            help=(
                "Allow kustomize to download remote bases and files whose URL starts with this "
                "prefix. Repeatable."
            ),
        ),
    ] = None,
    timeout: Annotated[int, TIMEOUT_OPTION] = DEFAULT_TIMEOUT,
) -> int:
    """Render the app in the current folder, and stamp it.

    The app is a kustomization, a chart or plain files. Argo CD passes the app's details in env
    vars such as ARGOCD_APP_PARAMETERS and ARGOCD_APP_NAMESPACE. The app's own settings override
    the --config file. Command-line flags override all other settings.
    """
    from krm_reloader.argocd.plugin.generate import generate as generate_stream
    from krm_reloader.argocd.plugin.request import read_request
    from krm_reloader.render import Policy

    console = console_for(options)

    def command() -> int:
        # An unset variable in plugin.yaml must not open every address.
        if "" in (remote_prefix or ()):
            raise UsageError("--remote-prefix is empty; set it to the start of the URLs to allow")
        request = read_request(Path.cwd(), os.environ)
        config = request.parameters.config
        configs = (options.config, _from_here(config) if config else None)
        layers = [
            request.destination(),
            *(config_file_layer(path) for path in configs if path is not None),
            request.parameters.settings,
            flag_layer(options),
        ]
        policy = Policy(
            request.root,
            remote=True,
            remote_prefixes=remote_prefix or (),
            helm_charts=enable_helm,
            load_anywhere=load_restrictor is LoadRestrictor.NONE,
            shown_from=Path.cwd(),
            timeout=timeout,
        )
        allow_empty = options.allow_empty or request.parameters.allow_empty
        settings = load(layers, hmac_key)
        locks = [*options.lock, *map(_from_here, request.parameters.locks)]
        settings.locks = [lock_in(text) for path in locks for text in files.read([path])]
        stream, results = generate_stream(request.app, policy, settings, allow_empty=allow_empty)
        console.report(results)
        emit(stream)
        return 0

    return console.guard(command)


def _from_here(path: Path) -> str:
    """Spell a path from the current folder, so that a file named `-` is not taken for stdin."""
    return os.path.join(".", os.path.relpath(path))


@_commands.command()
def parameters() -> None:
    """List the app's parameters as JSON, for Argo CD's UI."""
    from krm_reloader.argocd.plugin.announcements import announcements

    emit(json.dumps(announcements(Path.cwd()), indent=2) + "\n")


@_commands.command()
def convert(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="Files or folders that contain Applications or ApplicationSets, or - for stdin.",
        ),
    ],
    in_place: Annotated[
        bool, typer.Option("--in-place", help="Edit the files instead of printing them.")
    ] = False,
) -> None:
    """Switch Applications and ApplicationSets to the plugin.

    Each source's helm, kustomize or directory block moves into a plugin parameter named "source".
    If the plugin would render a source differently, that source is not converted, and a warning
    says why. If the repository has committed stamps or a .krm-reloader.yaml, the repository's
    krm-reloader settings are added as plugin parameters.
    """
    from krm_reloader.argocd.plugin.convert import convert_texts
    from krm_reloader.cli.repo.options import DEFAULTS
    from krm_reloader.manifests.inplace import FileChange, replace_files
    from krm_reloader.manifests.writing import concatenate

    console = Console(verbose=True)

    def command() -> int:
        if in_place and "-" in paths:
            raise UsageError("--in-place cannot edit stdin; pass files or folders as arguments")
        texts = files.read(paths)
        converted, results = convert_texts(texts, DEFAULTS)
        if in_place:
            pairs = zip(texts, converted, strict=True)
            replace_files(
                [FileChange(old.file, old.encoded(), new.encoded()) for old, new in pairs]
            )
        else:
            emit(concatenate([text.text for text in converted]))
        console.report(results)
        return 0

    raise typer.Exit(console.guard(command))
