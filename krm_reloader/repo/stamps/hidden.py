"""Find the kustomizations that an unseen app may build, or an app below an unseen app."""

import posixpath
import re
from collections.abc import Hashable, Iterable

from krm_reloader.manifests.files import SUFFIXES
from krm_reloader.repo.apps.kustomizations import list_inputs
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.checkout.copies import Checkout, list_kustomizations
from krm_reloader.results import ReloaderError

_DECLARES_APPS = re.compile(r"kustomize\.toolkit\.fluxcd\.io/v|argoproj\.io/v")
_PATH = re.compile(r"""\bpath["']?: *["']?([^\s"',}]+)""")


def find_hidden_kustomizations(checkout: Checkout, apps: Iterable[BuiltApp]) -> dict[Hashable, str]:
    """Return each such kustomization, with the name of the unseen app.

    An unseen app's files were not built and may be damaged, so they are searched as text.
    """
    found: dict[str, str] = {}
    for built in apps:
        pending = list(built.build.gap.inputs if built.build.gap else ())
        while pending:
            path = pending.pop()
            if path not in found and checkout.has(path):
                found[path] = built.name
                for folder in _list_declared_folders(checkout, path):
                    own = list_inputs(checkout, folder)
                    pending += own if list_kustomizations(own) else checkout.list_under(folder)
    return {path: found[path] for path in list_kustomizations(found)}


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
