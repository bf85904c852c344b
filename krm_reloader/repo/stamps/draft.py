"""Turn the chosen stamps into the new content of files."""

from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations import LOCATION_CLASSES
from krm_reloader.repo.locations.location import Draft, FileEdit
from krm_reloader.repo.stamps.choose import Choice
from krm_reloader.results import failure


def draft_edits(checkout: Checkout, choice: Choice) -> list[FileEdit]:
    """Return the files that must change. The committed stamps are stale if there is such a file."""
    draft = Draft(
        checkout,
        choice.kustomizations,
        [(p.location, p.edit) for p in choice.placements],
        choice.chart_values,
    )
    for kind in LOCATION_CLASSES:
        kind.write(draft, [(at, edit) for at, edit in draft.placed if type(at) is kind])
    edits = sorted(edit for edit in draft.edits.values() if edit.old != edit.new)
    for edit in edits:
        if (checkout.root / edit.path).is_symlink():
            message = "is a symlink, so stamps would reach its other users; make it a file"
            raise failure("file-symlink", message, file=edit.path)
    return edits
