"""What kustomizations include, found without building them."""

import posixpath
from contextlib import suppress

from krm_reloader.manifests.files import KUSTOMIZATIONS
from krm_reloader.manifests.reading import Manifest
from krm_reloader.render import Policy
from krm_reloader.repo.checkout.copies import Checkout, is_within, list_kustomizations
from krm_reloader.results import ReloaderError

_ONLY_LISTING = {"apiVersion", "kind", "metadata", "namespace", "resources"}


def list_inputs(checkout: Checkout, folder: str) -> set[str]:
    """Return the files and folders that a folder's kustomization names, up to its first error.

    Remote bases are passed over.
    """
    copies, root = checkout.copies, checkout.folder
    policy = Policy(root, remote_prefixes=("",), load_anywhere=True, fill=copies.fill)
    return set(copies.builds.list_inputs(folder, policy, copies.describe)) - {folder or "."}


def find_overlays(checkout: Checkout, roots: set[str], built: set[str]) -> dict[str, set[str]]:
    """Find the overlays through which a person or a script applies the files in `roots`.

    An overlay is a kustomization that no other includes and that is not among the `built` paths.
    Returns the folder of each overlay, with the files of `roots` that the overlay includes.
    """
    if not roots:
        return {}
    named = {
        path: list_inputs(checkout, posixpath.dirname(path)) - {path}
        for path in checkout.list_named(*KUSTOMIZATIONS)
        if path not in built and "/." not in f"/{path}"
    }
    included = set().union(*named.values())
    return {
        posixpath.dirname(path) or ".": paths & roots
        for path, paths in named.items()
        if path not in included and paths & roots and _changes_roots(checkout, path, paths)
    }


def _changes_roots(checkout: Checkout, kustomization: str, named: set[str]) -> bool:
    """A kustomization that only lists the files in its folder changes nothing."""
    folder = posixpath.dirname(kustomization) or "."
    fields: set[str] = set()
    for path in (kustomization, *list_kustomizations(named)):
        with suppress(ReloaderError):
            for document in Manifest(checkout.read(path).text, path).documents:
                if isinstance(document.root, dict):
                    if path == kustomization and document.root.get("kind") == "Component":
                        return False
                    fields.update(document.root)
    return bool(fields - _ONLY_LISTING) or not all(is_within(path, folder) for path in named)
