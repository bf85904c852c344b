"""The `lock` command, and what `repo lock` shares with it. Their modules load only when run."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from krm_reloader.cli.console import UsageError, emit
from krm_reloader.cli.context import console_for, hmac_key, read_input, settings_for
from krm_reloader.cli.flags import Options
from krm_reloader.cli.shared import with_options
from krm_reloader.inputs import Input
from krm_reloader.manifests import files
from krm_reloader.manifests.files import Text
from krm_reloader.results import ReloaderError, Result, failure
from krm_reloader.settings.load import lock_in
from krm_reloader.settings.table import Settings

if TYPE_CHECKING:
    from krm_reloader.locking.lock_file import Replaced
    from krm_reloader.stamping.sources.locks import LockEntry

UpdateFile = Annotated[
    str | None,
    typer.Option(
        "--update",
        metavar="FILE",
        help="Write to this lock file instead of stdout. The file is created if it does not exist.",
    ),
]
Name = Annotated[
    str, typer.Option("--name", metavar="NAME", help="The metadata.name of the Lock object.")
]
Prune = Annotated[
    bool,
    typer.Option(
        "--prune",
        help=(
            "Remove ConfigMaps and Secrets from the lock file if they are no longer in the "
            "exported manifests."
        ),
    ),
]
RotateKey = Annotated[
    bool,
    typer.Option(
        "--rotate-key",
        help=(
            "Accept an HMAC key that differs from the key that the lock file was made with. Every "
            "workload that uses a Secret in the lock file will restart."
        ),
    ),
]


class LockOutput:
    """Where a new lock goes: to stdout, or in the place of `file`."""

    def __init__(self, file: str | None, prune: bool, rotate_key: bool) -> None:
        if file is None and (prune or rotate_key):
            raise UsageError(
                "--prune and --rotate-key work only on an existing lock file; add --update FILE"
            )
        if file == "-":
            raise UsageError(
                "--update needs a file, not -; to print the lock to stdout, leave out --update"
            )
        self.file, self._prune, self._rotate_key = file, prune, rotate_key

    @cached_property
    def _old(self) -> Text | None:
        return files.read([self.file])[0] if self.file and os.path.isfile(self.file) else None

    @cached_property
    def replaced(self) -> "Replaced | None":
        """The lock that is in the file now."""
        from krm_reloader.locking.lock_file import Replaced

        return Replaced(lock_in(self._old), self._prune, self._rotate_key) if self._old else None

    def exported(
        self, export: Input, settings: Settings, key: bytes, options: Options
    ) -> "tuple[dict[str, LockEntry], list[Result]]":
        """Return the sources of an export, which must hold some unless the user says otherwise."""
        from krm_reloader.locking.lock_file import exported_entries
        from krm_reloader.stamping.sources.locks import read_lock

        entries, left_out = exported_entries(export.resources(settings), settings, key)
        if not (entries or self._prune or options.allow_empty):
            message = (
                "the exported manifests contain no ConfigMap or Secret to lock; check the command "
                "that exported them"
            )
            raise ReloaderError(*left_out, *failure("lock-export-invalid", message).results)
        if self.replaced and settings.edition < 3:
            # Leaving out a release's own source that is already locked would move a stamp.
            for label in entries.keys() & {entry.label for entry in read_lock(self.replaced.lock)}:
                entries[label] = entries[label]._replace(release="")
        return entries, left_out

    def kept(
        self, entries: "list[LockEntry]", exported: "dict[str, LockEntry]"
    ) -> "list[LockEntry]":
        """Add the old lock's entries, which unseen workloads may use, unless with `--prune`."""
        from krm_reloader.locking.lock_file import with_earlier

        replaced = self.replaced
        if replaced is None or self._prune:
            return entries
        return with_earlier(entries, exported, replaced.lock)

    def write(self, text: str) -> None:
        """Print the new lock, or put it in the file."""
        from krm_reloader.manifests.inplace import FileChange, replace_files

        if self.file is None:
            emit(text)
            return
        # If the folder cannot be made, writing the file says why.
        with suppress(OSError):
            Path(self.file).parent.mkdir(parents=True, exist_ok=True)
        old = self._old.encoded() if self._old else None
        replace_files([FileChange(self.file, old, text.encode())])


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command()(with_options(lock))


def lock(
    options: Options,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help=(
                "The ConfigMaps and Secrets to lock, such as the output of kubectl get -o yaml. "
                "Default: stdin."
            ),
        ),
    ] = None,
    users: Annotated[
        list[str] | None,
        typer.Option(
            "--for",
            metavar="PATH",
            help=(
                "Lock only the ConfigMaps and Secrets that the workloads in PATH use. Objects "
                "that PATH itself defines are left out."
            ),
        ),
    ] = None,
    file: UpdateFile = None,
    name: Name = "",
    prune: Prune = False,
    rotate_key: RotateKey = False,
) -> int:
    """Record the hashes of ConfigMaps and Secrets in a lock file.

    Use a lock file for ConfigMaps and Secrets that exist in the cluster but not in your manifests.
    """
    from krm_reloader.locking import lock_file
    from krm_reloader.reports.unchecked import unread_files

    update = LockOutput(file, prune, rotate_key)
    if "-" in (users or ()) and "-" in (paths or ["-"]):
        raise UsageError("only one input can be stdin; give the other as a file")
    console = console_for(options)

    def command() -> int:
        export = read_input(paths or [], options)
        given = read_input(users, options, custom_kinds=True) if users else export
        settings, key = settings_for(given, options), hmac_key()
        exported, warnings = update.exported(export, settings, key, options)
        entries = list(exported.values())
        if users:
            run = given.resources(settings), settings
            entries, missing, sees_all = lock_file.needed_entries(exported, [run])
            unread = unread_files(settings, given.passed_over)
            entries = entries if sees_all and not unread else update.kept(entries, exported)
            warnings += [*missing, *unread]
        console.report(settings.judged(warnings))
        key_id, head = lock_file.key_id_for(entries, key), lock_file.Head(name)
        update.write(lock_file.lock_text(entries, exported, key_id, update.replaced, head))
        return 0

    return console.guard(command)
