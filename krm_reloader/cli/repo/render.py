"""Run `repo render`, and list the files that it removed."""

from pathlib import Path

from krm_reloader.cli.console import UsageError
from krm_reloader.cli.repo.invocation import Invocation
from krm_reloader.repo.render import choose_rendered_stamps, warn_incomplete, write_rendered
from krm_reloader.reports.terminal import counted
from krm_reloader.results import printable

# These warnings are about committing stamps, which a render does not do.
_NOT_FOR_RENDER = ("stamps-homeless", "stamps-combined", "stamps-kept")


def run_render(invocation: Invocation, out: str) -> int:
    """Write each app's manifests under a folder."""
    if not out:
        raise UsageError("--out is empty; name the folder to write to")
    with invocation.open() as repository:
        repository.check_output_path(out)
        choice = choose_rendered_stamps(repository, Path(out))
        results = [result for result in choice.results if result.code not in _NOT_FOR_RENDER]
        invocation.report(repository, [*results, *warn_incomplete(choice.clusters)])
        count, removed, warnings = write_rendered(repository, choice, Path(out))
        invocation.report(repository, warnings)
    lines = [f"{path}: removed" for path in removed]
    lines.append(f"Wrote {counted(count, 'file')} under {out}.")
    invocation.say("".join(f"{printable(line)}\n" for line in lines))
    return 0
