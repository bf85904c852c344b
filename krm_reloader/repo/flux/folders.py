"""What Flux builds of a folder, with or without a kustomization."""

import os
import posixpath
from collections.abc import Iterator

from krm_reloader.manifests.files import KUSTOMIZATIONS
from krm_reloader.repo.apps.kustomizations import list_inputs
from krm_reloader.repo.checkout.copies import Checkout, join


def find_kustomization(checkout: Checkout, folder: str) -> str | None:
    """Return the path of the folder's kustomization file."""
    return next(filter(checkout.is_file, (join(folder, name) for name in KUSTOMIZATIONS)), None)


def list_resources(checkout: Checkout, folder: str, prefix: str = ".") -> Iterator[str]:
    """Yield the YAML files at any depth. A folder with a kustomization stands for its files."""
    real, _ = checkout.follow(folder)
    for child in sorted(checkout.list_folder(real or folder), key=os.fsencode):
        name, path = posixpath.join(prefix, child), join(real or folder, child)
        if checkout.has(path):
            if name.endswith((".yaml", ".yml")):
                yield name
        elif find_kustomization(checkout, path):
            yield name
        else:
            yield from list_resources(checkout, path, name)


def list_build_inputs(checkout: Checkout, folder: str) -> frozenset[str]:
    """Return the files and folders that the build of a folder names, up to its first error."""
    if not checkout.is_folder(folder):
        return frozenset()
    parts = [folder]
    if not find_kustomization(checkout, folder):
        parts = [join(folder, name) for name in list_resources(checkout, folder)]
    folders = filter(checkout.is_folder, parts)
    return frozenset(parts).union(*(list_inputs(checkout, part) for part in folders))
