"""The two patches as edits that any stamp location can write, and as they are committed."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from krm_reloader.kinds.producers import HASH_KEY
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.manifests.writing import write
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations import stamps_file
from krm_reloader.repo.locations.location import StampLocation
from krm_reloader.repo.rotation import release_patch, secret_patch
from krm_reloader.repo.rotation.external_secret import HashInputs, read_hash_template
from krm_reloader.repo.rotation.release_patch import HashEntry
from krm_reloader.reports.patches import target_for
from krm_reloader.results import ReloaderError
from krm_reloader.stamping.checks.unseen import all_mappings
from krm_reloader.stamping.stamps import Stamp
from krm_reloader.stamping.targets.target import Addition
from krm_reloader.yamltext.nodes import Route, strings_in, value_at


class SecretEdit(NamedTuple):
    """Makes an ExternalSecret write its hash, by setting these values."""

    additions: dict[Route, str]
    stamps: Sequence[Stamp] = ()

    def apply(self, resource: Resource) -> Data:
        data = secret_patch.remove_hash(resource.data)
        return secret_patch.add_hash_with_note(data, self.additions)

    def list_additions(self, resource: Resource) -> list[Addition]:
        return [
            Addition(route[:-1], str(route[-1]), {str(route[-1]): value})
            for route, value in self.additions.items()
        ]


class ReleaseEdit(NamedTuple):
    """Gives a HelmRelease exactly these entries in its `valuesFrom`, after its own."""

    entries: list[HashEntry]
    stamps: Sequence[Stamp] = ()

    def apply(self, resource: Resource) -> Data:
        return release_patch.add_entries(release_patch.remove_entries(resource.data), self.entries)

    def list_additions(self, resource: Resource) -> list[Addition]:
        return [Addition(release_patch.VALUES_FROM, e.secret, [e.to_data()]) for e in self.entries]


class Removal(NamedTuple):
    """Takes either patch out of the object's own file."""

    stamps: Sequence[Stamp] = ()

    def apply(self, resource: Resource) -> Data:
        return release_patch.remove_entries(secret_patch.remove_hash(resource.data))

    def list_additions(self, resource: Resource) -> list[Addition]:
        return []


class CommittedPatch(NamedTuple):
    """A patch in the `file` of a checkout. That is a stamps file, or the object's own file."""

    file: str
    is_own_file: bool
    inputs: HashInputs | None
    entries: list[HashEntry]


# A folder of the checkout, and the target that selects an object there.
PatchKey = tuple[str, frozenset[tuple[str, str]]]


def make_key(location: StampLocation) -> PatchKey:
    """Return the key of a location's committed patch."""
    return _make_key(location.path, target_for(location.resource))


def _make_key(path: str, target: Data) -> PatchKey:
    # An object keeps its patch when it moves to a newer version of its API.
    fields = frozenset((key, str(value)) for key, value in target.items() if key != "version")
    return posixpath.dirname(path), fields


def read_committed(checkout: Checkout) -> dict[PatchKey, CommittedPatch]:
    """Return every patch for a rotation that a checkout holds, whether or not an app reads it."""
    found = {}
    for path in checkout.find_files_containing(HASH_KEY.encode()):
        # A file that is not valid YAML, such as a chart's template, holds no patch of ours.
        with suppress(ReloaderError):
            for target, body, own in _list_bodies(checkout, path):
                if patch := read_patch(body, path, is_own_file=own):
                    found[_make_key(path, target)] = patch
    return found


def read_patch(body: Any, file: str = "", *, is_own_file: bool = False) -> CommittedPatch | None:
    """Find what we added in an object, or in the body of a kustomize patch."""
    inputs = next(filter(None, map(read_hash_template, strings_in(body))), None)
    mappings = (mapping for _, mapping in all_mappings([body]))
    entries = list(filter(None, map(release_patch.read_entry, mappings)))
    return CommittedPatch(file, is_own_file, inputs, entries) if inputs or entries else None


def _list_bodies(checkout: Checkout, path: str) -> Iterator[tuple[Data, Any, bool]]:
    manifest = Manifest(checkout.read(path).text, path)
    if posixpath.basename(path) != stamps_file.NAME:
        for resource in manifest.resources():
            if Removal().apply(resource) != resource.data:
                yield target_for(resource), resource.data, True
        return
    for document in manifest.documents:
        target, patch = (value_at(document.root, (field,)) for field in ("target", "patch"))
        if isinstance(target, dict):
            yield target, [d.root for d in Manifest(str(patch), path).documents], False


def take_out_patches(checkout: Checkout) -> Mapping[str, bytes]:
    """Return the users' own files that hold a patch, as they are without the patch."""
    contents = {}
    for path in {patch.file for patch in read_committed(checkout).values() if patch.is_own_file}:
        text = checkout.read(path)
        manifest = Manifest(text.text, text.file)
        changed = [r.with_data(Removal().apply(r)) for r in manifest.resources()]
        contents[path] = text._replace(text=write(manifest, changed)).encoded()
    return contents
