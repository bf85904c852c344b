"""Give a typer command the options that all share, built from the table of settings."""

import inspect
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Annotated, Any

import typer

from krm_reloader.cli.flags import Options
from krm_reloader.settings.table import SETTINGS, Setting
from krm_reloader.settings.values import BOOLEAN

ExplainForm = StrEnum("ExplainForm", ["answer", "table", "json", "mermaid"])

TIMEOUT_OPTION = typer.Option(
    min=1, metavar="SECONDS", help="The time limit for each run of kustomize, Helm or Jsonnet."
)

# The options of `explain`, with or without `repo`.
ExplainFormat = Annotated[ExplainForm | None, typer.Option("--format", help="The output format.")]
OnlyWorkload = Annotated[
    str | None, typer.Option(metavar="[KIND/[NAMESPACE/]]NAME", help="Show only this workload.")
]
OnlySource = Annotated[
    str | None,
    typer.Option(
        metavar="[KIND/]NAME[/KEY]",
        help="Show which workloads restart if this ConfigMap, Secret or key changes.",
    ),
]


def _parameter(name: str, kind: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


def _general(name: str, metavar: str | None, text: str) -> inspect.Parameter:
    option = typer.Option(None, f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    return _parameter(name, (str if metavar else bool) | None, option)


def _for_setting(setting: Setting, default: str | None) -> inspect.Parameter:
    text = setting.description
    if default:
        text = text.replace(f"Default: {setting.default}.", f"Default: {default}.")
    words = [str(word) for word in setting.type.schema.get("enum", [])]
    is_switch = setting.type is BOOLEAN
    option = typer.Option(
        None,
        f"{setting.flag}/--no-{setting.flag[2:]}" if is_switch else setting.flag,
        metavar="WORD" if words else setting.type.metavar or None,
        help=text,
        autocompletion=(lambda: words) if words else None,
        show_default=False,
    )
    kind = bool if is_switch else list[str] if setting.type.repeats else str
    return _parameter(setting.name, kind | None, option)


_GENERAL = [
    _general(
        "config",
        "FILE",
        "Read settings from this file. The file must contain one object of kind Reloader or "
        "ConfigMap.",
    ),
    _parameter(
        "lock",
        list[str] | None,
        typer.Option(
            None,
            "--lock",
            metavar="FILE",
            help=(
                "Read a lock file, which supplies the hashes of ConfigMaps and Secrets that are "
                "not in the input. Repeatable."
            ),
        ),
    ),
    _general("verbose", None, "Also print info messages."),
    _general("quiet", None, "Print no warnings."),
    _general("log_file", "FILE", "Also append the stderr messages to this file."),
    _general("allow_empty", None, "Accept input that has no objects."),
]


def with_options(
    command: Callable[..., int | None], defaults: Mapping[str, str] = {}
) -> Callable[..., None]:
    """Replace a command's `options` parameter by the shared options, and exit with its result.

    Options before a subcommand's name count too, but later options win. `defaults` are those of the
    command that differ from the table's, for its help.
    """
    signature = inspect.signature(command, eval_str=True)
    own = [
        parameter
        for parameter in signature.parameters.values()
        if parameter.name not in ("options", "context")
    ]
    context = inspect.Parameter(
        "context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context
    )
    flags = [_for_setting(setting, defaults.get(name)) for name, setting in SETTINGS.items()]
    parameters = [context, *own, *_GENERAL, *flags]

    def wrapper(context: typer.Context, **given: Any) -> None:
        outer: Options = context.obj or Options()
        settings = {name: given.pop(name) for name in SETTINGS}
        general = {parameter.name: given.pop(parameter.name) for parameter in _GENERAL}
        context.obj = outer._replace(
            settings={
                **outer.settings,
                **{k: v for k, v in settings.items() if v not in (None, [])},
            },
            **{name: value for name, value in general.items() if value not in (None, [])},
        )
        if "context" in signature.parameters:
            given["context"] = context
        code = command(options=context.obj, **given)
        if code is not None:
            raise typer.Exit(code)

    wrapper.__name__, wrapper.__doc__ = command.__name__, command.__doc__
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return wrapper
