"""Stamps in the file that declares the workload, for an app that has no kustomization."""

from collections.abc import Sequence
from typing import Self

from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.writing import write
from krm_reloader.repo.locations.location import Draft, StampLocation
from krm_reloader.repo.locations.object_edits import ObjectEdit
from krm_reloader.results import ObjectRef


class InOwnFile(StampLocation):
    """`path` is the file that holds `resource`."""

    holds_any_object = True

    @classmethod
    def write(cls, draft: Draft, placed: Sequence[tuple[Self, ObjectEdit]]) -> None:
        by_file: dict[str, dict[ObjectRef, list[ObjectEdit]]] = {}
        for location, edit in placed:
            by_file.setdefault(location.path, {}).setdefault(location.resource.ref, []).append(edit)
        for path, edits in by_file.items():
            text = draft.read(path)
            manifest = Manifest(text.text, text.file)
            changed = []
            for resource in manifest.resources():
                edited = resource
                for edit in edits.get(resource.ref, ()):
                    edited = edited.with_data(edit.apply(edited))
                if edited.data != resource.data:
                    changed.append(edited)
            subjects = [str(resource.ref) for resource in changed]
            draft.put(path, text._replace(text=write(manifest, changed)), subjects)
