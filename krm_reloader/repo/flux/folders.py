"""What Flux builds of a folder that has no kustomization."""

import os
import posixpath
from collections.abc import Iterator

from krm_reloader.manifests.files import KUSTOMIZATIONS
from krm_reloader.repo.checkout.copies import Checkout, join


def kustomization_in(checkout: Checkout, folder: str) -> str | None:
    """Return the path of the folder's kustomization file."""
    return next(filter(checkout.is_file, (join(folder, name) for name in KUSTOMIZATIONS)), None)


def listed_by_flux(checkout: Checkout, folder: str, prefix: str = ".") -> Iterator[str]:
    """Yield the YAML files at any depth. A folder with a kustomization stands for its files."""
    real, _ = checkout.follow(folder)
    for entry in sorted(checkout.list_folder(real or folder), key=os.fsencode):
        name, path = posixpath.join(prefix, entry), join(real or folder, entry)
        if checkout.has(path):
            if name.endswith((".yaml", ".yml")):
                yield name
        elif kustomization_in(checkout, path):
            yield name
        else:
            yield from listed_by_flux(checkout, path, name)
