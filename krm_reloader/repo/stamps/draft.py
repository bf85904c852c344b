"""Turn the chosen stamps into the new content of files."""

from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations import LOCATION_CLASSES
from krm_reloader.repo.locations.location import Draft, FileEdit
from krm_reloader.repo.stamps.choose import Choice
from krm_reloader.results import failure


def draft_edits(checkout: Checkout, choice: Choice) -> list[FileEdit]:
    """Return the files that must change. The committed stamps are stale if there is such a file."""
    sees_all = not choice.view.is_partial and not choice.view.has_named_apps
    read = {path for built in choice.apps if built.is_selected for path in built.build.inputs}
    draft = Draft(
        checkout,
        choice.kustomizations,
        [(placement.location, placement.edit) for placement in choice.placements],
        choice.view.hidden,
        is_decided=lambda path: (sees_all or path in read) and not checkout.find_submodule(path),
        chart_values=choice.chart_values,
    )
    for kind in LOCATION_CLASSES:
        kind.write(draft, [(at, edit) for at, edit in draft.placed if type(at) is kind])
    edits = sorted(edit for edit in draft.edits.values() if edit.old != edit.new)
    for edit in edits:
        if checkout.is_link(edit.path):
            message = "is a symlink, so stamps would reach its other users; make it a file"
            raise failure("file-symlink", message, file=edit.path)
    return edits
