"""Choose the patches that a run commits, once it is known which workloads' stamps are kept."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Place, Resource
from krm_reloader.render.values_paths.comparison import find_annotation_routes
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.location import StampLocation
from krm_reloader.repo.locations.object_edits import ObjectEdit
from krm_reloader.repo.locations.stamps_file import path_beside
from krm_reloader.repo.rotation import release_patch, secret_patch
from krm_reloader.repo.rotation.decide import (
    Decision,
    choose_inputs,
    decide_rotations,
    mark_rotations,
)
from krm_reloader.repo.rotation.edits import (
    CommittedPatch,
    PatchKey,
    ReleaseEdit,
    Removal,
    SecretEdit,
    make_key,
    read_committed,
)
from krm_reloader.repo.rotation.external_secret import HashInputs, name_secret
from krm_reloader.repo.rotation.objects import Copy, Patchable, find_patchable
from krm_reloader.repo.rotation.reasons import CannotFollowError
from krm_reloader.repo.rotation.release_patch import HashEntry
from krm_reloader.repo.stamps.kept import Deployed, ReadCommitted, View
from krm_reloader.stamping.sources.resolving import viewpoint
from krm_reloader.stamping.stamps import annotation_name
from krm_reloader.yamltext.nodes import Route, strings_in, value_at, with_value


@dataclass(eq=False)
class Wiring:
    """The patches of a repository.

    `decided` are the kustomizations whose stamps files the run writes anew. Without
    `may_restart`, a committed hash stays as it is, since a new digest would restart its users.
    """

    objects: Mapping[Place | None, Patchable]
    committed: Mapping[PatchKey, CommittedPatch]
    decisions: Sequence[Decision]
    deployed: Sequence[Deployed]
    decided: Collection[str]
    view: View
    may_restart: bool

    def list_edits(self) -> Iterator[tuple[StampLocation, ObjectEdit]]:
        """Yield each object of the checkout that gets a patch or loses one, with its edit."""
        for key, patchable in self._by_key.items():
            location, (first, *_) = patchable.location, patchable.copies
            if patchable.is_kept and location.path not in self.decided:
                continue
            if inputs := self._inputs.get(key):
                yield (
                    location,
                    SecretEdit(_list_additions(first.resource, location.resource, inputs)),
                )
            elif entries := self._entries.get(key):
                yield location, ReleaseEdit(entries)
            elif patchable.committed:
                yield location, Removal()

    def patch(self, built: Resource, data: Data) -> Data:
        """Add the patch of an object of a build to `data`, which is a version of that object."""
        patchable = self.objects.get(built.place)
        key = make_key(patchable.location) if patchable else None
        if key in self._inputs:
            return secret_patch.add_hash(data, _list_additions(built, built, self._inputs[key]))
        return release_patch.add_entries(data, self._entries[key]) if key in self._entries else data

    def expect(self, bare: Resource, rebuilt: Resource) -> tuple[Resource, Resource]:
        """Return an object as a rebuild must show it, and the rebuilt object to compare with."""
        data = self.patch(bare, bare.data)
        if data is bare.data:
            return bare, rebuilt
        return bare.with_data(data), rebuilt.with_data(secret_patch.drop_note(rebuilt.data))

    def list_annotations(self, user: Deployed) -> set[str]:
        """Name the annotations that a workload gets through its release's values."""
        entries = self._find_entries(user.built.app.declaration.place)
        return {
            annotation_name("Secret", decision.entry.secret)
            for decision in self._by_reached.get(user.workload.resource.place, ())
            if decision.entry and decision.entry in entries
        }

    def relocate(self, user: Deployed) -> Deployed:
        """Show a post-renderer the map of annotations that the hashes give a pod template.

        A guarded patch would otherwise test that the map is absent, and fail the release.
        """
        entries = self._find_entries(user.built.app.declaration.place)
        resource = user.location.resource
        is_kept_user = user.kept and any(_names(resource, entry) for entry in entries)
        if not is_kept_user and not self.list_annotations(user):
            return user
        data = resource.data
        for route in find_annotation_routes(user.workload):
            data = with_value(data, route, value_at(data, route) or {})
        return user._replace(location=replace(user.location, resource=resource.with_data(data)))

    def _find_entries(self, release: Place | None) -> list[HashEntry]:
        patchable = self.objects.get(release)
        return self._entries.get(make_key(patchable.location), []) if patchable else []

    @cached_property
    def _by_key(self) -> dict[PatchKey, Patchable]:
        return {make_key(p.location): p for p in self.objects.values() if not p.location.obstacle}

    @cached_property
    def _by_reached(self) -> dict[Place | None, list[Decision]]:
        found: dict[Place | None, list[Decision]] = {}
        for decision in self.decisions:
            for place in decision.reaches:
                found.setdefault(place, []).append(decision)
        return found

    @cached_property
    def _entries(self) -> dict[PatchKey, list[HashEntry]]:
        """The entries of each release's `valuesFrom`."""
        kept = {user.workload.resource.place for user in self.deployed if user.kept}
        found: dict[PatchKey, set[HashEntry]] = {}
        for decision in self.decisions:
            if decision.entry and decision.use.workload.place not in kept:
                release = self.objects[decision.use.release]
                found.setdefault(make_key(release.location), set()).add(decision.entry)
        for key, release in self._by_key.items():
            for entry in release.committed.entries if release.committed else ():
                if release.is_kept or any(self._keeps(copy, entry) for copy in release.copies):
                    found.setdefault(key, set()).add(entry)
        return {key: sorted(entries) for key, entries in found.items()}

    def _keeps(self, release: Copy, entry: HashEntry) -> bool:
        """Say whether a committed entry stays, for a kept workload or an unseen Secret."""
        cluster, resource = release
        sources = cluster.outcome.catalog.find("Secret", entry.secret, viewpoint(resource))
        # An entry for a Secret that cannot have the hash would block every upgrade.
        if not (self._find_producers(release, entry) if sources else self.view.is_partial):
            return False
        if any(b.build.gap for b in cluster.apps if b.app.declaration.place is resource.place):
            return True
        return any(
            (user.kept or not sources) and _names(user.workload.resource, entry)
            for user in self.deployed
            if user.built.app.declaration.place is resource.place
        )

    def _find_producers(self, release: Copy, entry: HashEntry) -> list[Patchable]:
        catalog = release.cluster.outcome.catalog
        sources = catalog.find("Secret", entry.secret, viewpoint(release.resource))
        return [self.objects[s.resource.place] for s in sources if s.resource.place in self.objects]

    @cached_property
    def _inputs(self) -> dict[PatchKey, HashInputs]:
        """What each ExternalSecret hashes. A hash stays while any release reads the hash."""
        needed = {
            make_key(secret.location)
            for key, entries in self._entries.items()
            for release in self._by_key[key].copies
            for entry in entries
            for secret in self._find_producers(release, entry)
        }
        rewritten = {path_beside(path) for path in self.decided if path not in self.view.hidden}
        read_by_others = {
            entry.secret
            for key, patch in self.committed.items()
            if key not in self._by_key and patch.file not in rewritten
            for entry in patch.entries
        }
        found = {}
        for key, secret in self._by_key.items():
            inputs = secret.committed.inputs if secret.committed else None
            is_read = inputs and any(
                name_secret(c.resource) in read_by_others for c in secret.copies
            )
            if not secret.is_kept:
                if key not in needed and not is_read:
                    continue
                if self.may_restart or not inputs:
                    with suppress(CannotFollowError):
                        inputs = choose_inputs(secret)
            if inputs:
                found[key] = inputs
        return found


def prepare_wiring(
    checkout: Checkout, clusters: Sequence[Cluster], view: View, read: ReadCommitted | None
) -> tuple[list[Cluster], partial[Wiring]]:
    """Decide which rotations to follow, and return the clusters with those decisions.

    Also return a function that makes the `Wiring`, to call once the stamps are chosen.
    """
    committed = read_committed(checkout)
    following = [cluster for cluster in clusters if cluster.settings.follow_rotation]
    searched = clusters if following or committed else ()
    objects = find_patchable(checkout, searched, committed, view, read)
    decisions = decide_rotations(following, objects)
    marked = [mark_rotations(cluster, decisions) for cluster in clusters]
    return marked, partial(Wiring, objects, committed, decisions)


def _names(workload: Resource, entry: HashEntry) -> bool:
    return entry.secret in strings_in(workload.data)


def _list_additions(applied: Resource, written: Resource, inputs: HashInputs) -> dict[Route, str]:
    try:
        return secret_patch.list_additions(applied, written, inputs)
    except CannotFollowError as error:
        message = (
            "must keep writing a hash to its Secret, because a HelmRelease that this run excludes "
            f"reads that hash. krm-reloader cannot keep the hash there, because {error.reason}"
        )
        raise applied.error("stamp-not-applied", message) from None
