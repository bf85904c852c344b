"""The filter, and the `stamp` command."""

from collections.abc import Iterator, Sequence

from krm_reloader import pipeline
from krm_reloader.cli.console import UsageError, emit
from krm_reloader.cli.context import console_for, read_input, settings_for
from krm_reloader.cli.flags import Options
from krm_reloader.inputs import Input
from krm_reloader.manifests.writing import concatenate
from krm_reloader.results import ReloaderError


def stamp(paths: Sequence[str], options: Options, *, in_place: bool = False) -> int:
    """Stamp files or stdin. Nothing is written until everything is decided."""
    if in_place and (not paths or "-" in paths):
        raise UsageError("--in-place cannot edit stdin; pass files or folders as arguments")
    console = console_for(options)

    def command() -> int:
        given = read_input(paths, options)
        try:
            settings = settings_for(given, options)
            shows_infos = options.verbose or any(m.envelope for m in given.manifests)
            outcome = pipeline.run(given.resources(settings), settings, with_infos=shows_infos)
            texts = given.written_in_parts(outcome)
        except ReloaderError as error:
            if not in_place and (failed := given.failed(error)):
                emit(failed.encoded())
            raise
        console.report(outcome.results)
        if in_place:
            from krm_reloader.reports.unchecked import no_workload

            console.report(settings.judged(no_workload(outcome)))
            _write_in_place(given, texts)
        elif len(texts) == 1:
            for part in texts[0]:
                emit(part.encode(given.texts[0].encoding))
        else:
            emit(concatenate(["".join(parts) for parts in texts]))
        return 0

    return console.guard(command)


def _write_in_place(given: Input, texts: list[Iterator[str]]) -> None:
    from krm_reloader.manifests.inplace import FileChange, replace_files

    changes = [
        FileChange(old.file, old.encoded(), "".join(parts).encode(old.encoding))
        for old, parts in zip(given.texts, texts, strict=True)
    ]
    changes += [FileChange(file, content, content) for file, content in given.other_files.items()]
    replace_files(changes)
