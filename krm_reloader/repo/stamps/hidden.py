"""Find the files that an unseen app may build, or an app below an unseen app."""

import posixpath
from collections.abc import Hashable, Iterable, Iterator, Sequence

from krm_reloader.manifests.files import SUFFIXES
from krm_reloader.regex import regex
from krm_reloader.repo.apps.kustomizations import list_inputs
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.checkout.copies import Checkout, list_kustomizations
from krm_reloader.results import ReloaderError

_DECLARES_APPS = regex(r"kustomize\.toolkit\.fluxcd\.io/v|argoproj\.io/v")
_PATH = regex(r"""\bpath["']?: *["']?([^\s"',}]+)""")


def find_hidden_files(checkout: Checkout, apps: Iterable[BuiltApp]) -> dict[Hashable, str]:
    """Return each such file, with the name of the unseen app."""
    seen: set[str] = set()
    return {
        path: built.name
        for built in apps
        if built.build.gap
        for path in _follow_files(checkout, built.build.gap.inputs, seen)
    }


def find_files_beyond(checkout: Checkout, apps: Sequence[BuiltApp]) -> set[str]:
    """Return what apps may build that the run did not meet, such as those of another ENTRY."""
    met = {path for built in apps for path in (built.app.file, *built.build.inputs)}
    words = (b"kustomize.toolkit.fluxcd.io", b"argoproj.io/")
    declaring = {path for word in words for path in checkout.find_files_containing(word)}
    return set(_follow_files(checkout, declaring - met, set()))


def _follow_files(checkout: Checkout, paths: Iterable[str], seen: set[str]) -> Iterator[str]:
    """Yield some files, and the files of the apps that those files declare.

    The files were not built and may be damaged, so they are searched as text.
    """
    pending = list(paths)
    while pending:
        path = pending.pop()
        if path not in seen and checkout.has(path):
            seen.add(path)
            yield path
            for folder in _list_declared_folders(checkout, path):
                own = list_inputs(checkout, folder)
                pending += own if list_kustomizations(own) else checkout.list_under(folder)


def _list_declared_folders(checkout: Checkout, path: str) -> list[str]:
    """Return the folders that the Kustomizations and Applications in a file may build."""
    try:
        text = checkout.read(path).text if path.endswith(SUFFIXES) else ""
    except ReloaderError:
        return []
    paths = _PATH.findall(text) if _DECLARES_APPS.search(text) else ()
    folders = {posixpath.normpath(path) for path in paths}
    # The top of a source is no sign that the source is this repository.
    return [folder for folder in folders if folder != "." and checkout.list_under(folder)]
