"""Turn the chosen stamps into the new content of files."""

from collections.abc import Iterator
from functools import cache

from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations import LOCATION_CLASSES
from krm_reloader.repo.locations.location import Draft, FileEdit
from krm_reloader.repo.locations.stamps_file import path_beside
from krm_reloader.repo.stamps.baseline.file import write_entries
from krm_reloader.repo.stamps.choose import Choice
from krm_reloader.repo.stamps.hidden import find_files_beyond
from krm_reloader.repo.stamps.releases import choose_releases
from krm_reloader.results import failure
from krm_reloader.yamltext.secret_text import has_secret


def draft_edits(checkout: Checkout, choice: Choice) -> list[FileEdit]:
    """Return the files that must change. The committed stamps are stale if there is such a file."""
    sees_all = not choice.view.is_partial and not choice.view.has_named_apps
    read = {path for built in choice.apps if built.is_selected for path in built.build.inputs}

    @cache
    def find_beyond() -> set[str]:
        return find_files_beyond(checkout, choice.apps) if choice.view.is_partial else set()

    rotation_edits = choice.rotation.list_edits() if choice.rotation else ()
    draft = Draft(
        checkout,
        choice.kustomizations,
        [*((p.location, p.edit) for p in choice.placements), *rotation_edits],
        is_hidden=lambda path: path in choice.view.hidden or path in find_beyond(),
        releases=choose_releases(checkout, choice.apps, choice.deployed, choice.kustomizations),
        is_decided=lambda path: (sees_all or path in read) and not checkout.find_submodule(path),
        chart_values=choice.chart_values,
    )
    for kind in LOCATION_CLASSES:
        kind.write(draft, [(at, edit) for at, edit in draft.placed if type(at) is kind])
    write_entries(draft, choice.baseline.entries)
    edits = sorted(edit for edit in draft.edits.values() if edit.old != edit.new)
    for edit in edits:
        if checkout.is_link(edit.path):
            message = (
                "is a symlink, so writing stamps to it would also change everything else that "
                "uses its target; replace the symlink with a regular file"
            )
            raise failure("file-symlink", message, file=edit.path)
    return list(_hide_secret_names(edits, choice))


def _hide_secret_names(edits: list[FileEdit], choice: Choice) -> Iterator[FileEdit]:
    """A stamps file names its workloads, and a parent may have put a Secret's text in the names."""
    apps = (built for built in choice.apps if has_secret(built.app.declaration.data))
    hidden = {path_beside(path) for built in apps for path in built.build.locator.kustomizations}
    return (edit._replace(subjects=[]) if edit.path in hidden else edit for edit in edits)
