"""The `plan` command. Its modules load only when it runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from krm_reloader.cli.console import UsageError
from krm_reloader.cli.context import console_for, read_input, settings_for
from krm_reloader.cli.flags import Options
from krm_reloader.cli.plan_output import FailOn, Form, print_plan
from krm_reloader.cli.shared import with_options
from krm_reloader.manifests.files import STDIN
from krm_reloader.results import failure
from krm_reloader.stamping.editions import LATEST

if TYPE_CHECKING:
    from krm_reloader.plan.change import Plan

PlanFormat = Annotated[Form, typer.Option("--format", help="The output format.")]
FailOnOption = Annotated[
    FailOn | None,
    typer.Option(
        help=(
            'When to exit with status 3. With the value "refused", exit 3 if the API server would '
            'reject a change. With "restart", also exit 3 if any pod will or may restart.'
        )
    ),
]


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command()(with_options(plan))


def plan(
    options: Options,
    old: Annotated[
        str,
        typer.Argument(
            metavar="OLD",
            help=(
                "The current state: the deployed manifests, or the output of kubectl get -o yaml. "
                "A file, a folder, or - for stdin."
            ),
        ),
    ],
    new: Annotated[
        str | None,
        typer.Argument(
            metavar="NEW",
            help=(
                "The manifests that you will apply. If you pass an --old-* option, NEW defaults "
                "to OLD."
            ),
            show_default=False,
        ),
    ] = None,
    form: PlanFormat = Form.table,
    fail_on: FailOnOption = None,
    server_side: Annotated[
        bool,
        typer.Option(
            "--server-side",
            help="Predict the result of a server-side apply instead of a client-side apply.",
        ),
    ] = False,
    old_edition: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=LATEST,
            help=(
                "Preview a change of edition: N is the edition of the stamping rules that OLD is "
                "stamped with. NEW is stamped again with the current settings."
            ),
        ),
    ] = None,
    old_config: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help=(
                "Preview a change of settings: FILE is the config file that OLD is stamped with. "
                "NEW is stamped again with the current settings."
            ),
        ),
    ] = None,
    old_lock: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help=(
                "Preview an update of a lock file: FILE is the lock file that OLD is stamped with. "
                "NEW is stamped again with the current settings. Repeatable."
            ),
        ),
    ] = None,
) -> int:
    """Show which workloads a change will restart, and why.

    The plan also shows the changes that the API server will refuse.
    """
    old_options = None
    if old_edition or old_lock or old_config is not None:
        edition = {"edition": str(old_edition)} if old_edition else {}
        old_options = options._replace(
            config=options.config if old_config is None else old_config,
            settings={**options.settings, **edition},
            lock=old_lock or options.lock,
        )
    if new is None and not old_options:
        raise UsageError(
            "the argument NEW is missing; pass NEW, or pass --old-edition, --old-config or "
            "--old-lock"
        )
    if old == new == "-":
        raise UsageError("OLD and NEW cannot both be stdin; give one of them as a file")

    def command() -> int:
        planned = _plan_paths(old, new, options, old_options, server_side)
        return print_plan(planned, form, fail_on, options)

    return console_for(options).guard(command)


def _plan_paths(
    old: str, new: str | None, options: Options, old_options: Options | None, server_side: bool
) -> "Plan":
    from krm_reloader.plan.planner import plan as make_plan
    from krm_reloader.plan.sides import Side

    before = read_input([old], options, everything=True)
    after = before if new is None else read_input([new], options, everything=True)
    settings = settings_for(after, options)
    is_configured = old_options or any(manifest.function_config() for manifest in before.manifests)
    old_settings = settings_for(before, old_options or options) if is_configured else settings
    olds, news = before.resources(old_settings), after.resources(settings)
    for path, resources in ((old, olds), (new or old, news)):
        if not resources and not options.allow_empty:
            message = (
                "contains no Kubernetes objects; check this input, or pass --allow-empty if it "
                "should be empty"
            )
            raise failure("input-empty", message, file=STDIN if path == "-" else path)
    new_side = Side(news, settings, restamps=old_options is not None)
    return make_plan(Side(olds, old_settings), new_side, server_side=server_side)
