"""The ExternalSecrets and HelmReleases of a checkout, each with all that apps build from it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from krm_reloader.kinds.producers import EXTERNAL_SECRET
from krm_reloader.manifests.resource import Place, Resource
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.location import StampLocation, refuse_stamps
from krm_reloader.repo.rotation.edits import CommittedPatch, PatchKey, make_key, read_patch
from krm_reloader.repo.rotation.reasons import CannotFollowError
from krm_reloader.repo.stamps.kept import ReadCommitted, View
from krm_reloader.results import field_path
from krm_reloader.yamltext.nodes import Route

HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")


class Copy(NamedTuple):
    """An object as one app applies it."""

    cluster: Cluster
    resource: Resource

    @property
    def built(self) -> BuiltApp:
        """That app."""
        return self.cluster.origins[self.resource.place].built

    def check_applied(self, route: Route) -> None:
        """Raise `CannotFollowError` if the app's controller would not apply an edit at `route`."""
        rules = self.cluster.apply_rules(self.built).for_object(self.resource)
        causes = [rules.never_updates]
        for path, setting, _ in rules.ignored_fields(self.resource):
            if all(step in (None, own) for step, own in zip(path, route, strict=False)):
                causes.append(f"{setting} covers {field_path(route)}")
        if cause := next(filter(None, causes), ""):
            raise CannotFollowError("not-applied", f"{self.resource.kind}, since {cause}")


class Patchable(NamedTuple):
    """An object in the checkout. One patch reaches all of its `copies`.

    `is_kept` says that the run must leave the `committed` patch as it is. `overlay` names an app
    that builds on the same files in another way, so that a patch would reach that app too.
    """

    location: StampLocation
    copies: list[Copy]
    committed: CommittedPatch | None
    is_kept: bool
    overlay: str

    def check(self) -> None:
        """Raise `CannotFollowError` if no new patch can be committed."""
        if self.location.obstacle:
            raise CannotFollowError("not-committed", self.location.obstacle)
        if self.overlay:
            raise CannotFollowError("shared", self.overlay)


def find_patchable(
    checkout: Checkout,
    clusters: Iterable[Cluster],
    committed: Mapping[PatchKey, CommittedPatch],
    view: View,
    read: ReadCommitted | None,
) -> dict[Place | None, Patchable]:
    """Return the object in the checkout behind each ExternalSecret and HelmRelease of the apps.

    `read` gives an object as an earlier render wrote it, whose patch counts as committed.
    """
    groups: dict[object, tuple[StampLocation, list[Copy]]] = {}
    readers: dict[str, list[BuiltApp]] = {}
    for cluster in clusters:
        for built in cluster.apps:
            for path in () if built.app.is_release else built.build.inputs:
                readers.setdefault(path, []).append(built)
        for resource in cluster.resources:
            is_wanted = (resource.group, resource.kind) in (EXTERNAL_SECRET, HELM_RELEASE)
            if is_wanted and not cluster.outcome.catalog.provenance.find(resource).chart:
                location = cluster.locate(resource)
                if submodule := checkout.find_submodule(location.path):
                    location = refuse_stamps(resource, f"it is in the submodule {submodule}")
                elif not location.obstacle and not location.holds_any_object:
                    location = refuse_stamps(resource, "a chart makes it")
                key = resource.place if location.obstacle else location.key
                groups.setdefault(key, (location, []))[1].append(Copy(cluster, resource))
    found: dict[Place | None, Patchable] = {}
    for location, copies in groups.values():
        own = {copy.built.key for copy in copies}
        others = (built.name for built in readers.get(location.path, ()) if built.key not in own)
        is_hidden = location.path in view.hidden and not view.has_named_apps
        is_kept = is_hidden or not all(copy.built.is_selected for copy in copies)
        patch = read_patch(read(*copies[0], location).data) if read else None
        patch = patch or committed.get(make_key(location))
        patchable = Patchable(location, copies, patch, is_kept, next(others, ""))
        found |= {copy.resource.place: patchable for copy in copies}
    return found
