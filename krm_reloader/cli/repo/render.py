"""Run `repo render`, and list the files that it removed."""

from pathlib import Path

from krm_reloader.cli.repo.invocation import Invocation
from krm_reloader.repo.render import warn_incomplete, write_rendered
from krm_reloader.repo.stamps.run import survey_repository
from krm_reloader.reports.terminal import counted
from krm_reloader.results import printable

# These warnings are about committing stamps, which a render does not do.
_NOT_FOR_RENDER = ("stamps-homeless", "stamps-combined")


def run_render(invocation: Invocation, out: str) -> int:
    """Write each app's manifests under a folder."""
    with invocation.open() as repository:
        choice = survey_repository(repository)
        results = [result for result in choice.results if result.code not in _NOT_FOR_RENDER]
        invocation.report(repository, [*results, *warn_incomplete(choice.clusters)])
        entries = repository.list_entries(repository.settings) if repository.request.entries else []
        count, removed, warnings = write_rendered(choice.clusters, Path(out), entries)
        invocation.report(repository, warnings)
    lines = [f"{path}: removed" for path in removed]
    lines.append(f"Wrote {counted(count, 'file')} under {out}.")
    invocation.say("".join(f"{printable(line)}\n" for line in lines))
    return 0
