"""The options that every command shares, and Stakater Reloader's spellings of them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from krm_reloader.cli.console import UsageError
from krm_reloader.settings.annotation_keys import RELOADER_FLAGS
from krm_reloader.settings.table import SETTINGS
from krm_reloader.settings.values import BOOLEAN, read_boolean


class Options(NamedTuple):
    """What the shared options say. `settings` holds the text of each setting's flag, by name."""

    settings: Mapping[str, Any] = {}
    config: str | None = None
    log_file: str | None = None
    verbose: bool = False
    quiet: bool = False
    allow_empty: bool = False
    lock: Sequence[str] = ()


_BY_FLAG = {setting.flag: setting for setting in SETTINGS.values()}
_SWITCHES = {"--verbose": "verbose", "--quiet": "quiet", "--allow-empty": "allow_empty"}
_FILES = {"--config": "config", "--log-file": "log_file"}
_ALWAYS = "always has that feature turned on"
_NO_WATCH = "does not watch the cluster"
_NO_PAUSE = "cannot pause a rollout, because it does not run in the cluster"
_NO_SERVER = "does not run as a server"
CONTROLLER_FLAGS = {
    "--is-Argo-Rollouts": _ALWAYS,
    "--enable-csi-integration": _ALWAYS,
    "--reload-on-create": _ALWAYS,
    "--reload-on-delete": _NO_WATCH,
    "--sync-after-restart": _NO_WATCH,
    "--webhook-url": _NO_WATCH,
    "--pause-deployment-annotation": _NO_PAUSE,
    "--pause-deployment-time-annotation": _NO_PAUSE,
    "--enable-ha": _NO_SERVER,
    "--enable-pprof": _NO_SERVER,
    "--pprof-addr": _NO_SERVER,
    "--log-level": "uses --verbose and --quiet to choose which messages to print",
    "--log-format": (
        "always prints plain text on stderr, and also puts structured results in a ResourceList"
    ),
}


def log_file(arguments: list[str]) -> str | None:
    """Find `--log-file` in a command line that may be wrong, so that the log can say so."""
    found = None
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        flag, equals, value = argument.partition("=")
        if argument == "--":
            break
        if flag == "--log-file":
            found = value if equals else following
    return found


def respelled(arguments: list[str]) -> list[str]:
    """Rewrite Reloader's flags, and Go's `--flag=true`, as the options that `--help` lists."""
    rewritten: list[str] = []
    rest = iter(arguments)
    for argument in rest:
        flag, equals, value = argument.partition("=")
        if argument == "--":
            return [*rewritten, argument, *rest]
        if flag in CONTROLLER_FLAGS:
            why = CONTROLLER_FLAGS[flag]
            raise UsageError(
                f"{flag} is a flag of the Stakater Reloader controller, and krm-reloader {why}; "
                "remove the flag"
            )
        if flag == "--reload-strategy":
            argument = f"--strategy{equals}{value}"
        elif flag.startswith("--") and flag[2:] in RELOADER_FLAGS:
            key = value if equals else next(rest, "")
            argument = f"--annotation-keys={RELOADER_FLAGS[flag[2:]]}={key}"
        elif equals and flag in _BY_FLAG and _BY_FLAG[flag].type is BOOLEAN:
            try:
                argument = flag if read_boolean(value) else f"--no-{flag[2:]}"
            except ValueError as error:
                raise UsageError(f"{flag}: {error}") from None
        rewritten.append(argument)
    return rewritten


def plain_options(arguments: list[str]) -> Options | None:
    """Read a filter run's options. None leaves commands, help and mistakes to the full parser."""
    if os.isatty(0) or "_KRM_RELOADER_COMPLETE" in os.environ:
        return None
    return read_shared_options(arguments)


def read_shared_options(arguments: list[str]) -> Options | None:
    """Read arguments that are all shared options. Return None if one of them is anything else."""
    settings: dict[str, Any] = {}
    others: dict[str, Any] = {}
    rest = iter(arguments)
    for argument in rest:
        flag, equals, attached = argument.partition("=")
        switch = _BY_FLAG.get(argument.replace("--no-", "--", 1))
        if argument in _SWITCHES:
            others[_SWITCHES[argument]] = True
        elif switch and switch.type is BOOLEAN:
            settings[switch.name] = argument == switch.flag
        elif (value := attached if equals else next(rest, None)) is None:
            return None
        elif flag in _FILES:
            others[_FILES[flag]] = value
        elif (setting := _BY_FLAG.get(flag)) and setting.type is not BOOLEAN:
            earlier = settings.get(setting.name, [])
            settings[setting.name] = [*earlier, value] if setting.type.repeats else value
        else:
            return None
    return Options(settings, **others)


def as_arguments(options: Options) -> list[str]:
    """Spell the options that decide stamps, for a command that the user is told to run."""
    arguments = [] if options.config is None else [f"--config={options.config}"]
    arguments += [f"--lock={path}" for path in options.lock]
    for name, value in options.settings.items():
        flag = SETTINGS[name].flag
        if isinstance(value, bool):
            arguments.append(flag if value else f"--no-{flag[2:]}")
        else:
            arguments += [
                f"{flag}={item}" for item in (value if isinstance(value, list) else [value])
            ]
    return arguments
