"""Stamps for the workloads of a HelmRelease: one post-renderer, with a patch for each workload.

Users commit the entry, so its text may never change: see docs/charts.md#helmreleases.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.location import Draft, StampLocation, refuse_stamps
from krm_reloader.repo.locations.object_edits import ObjectEdit
from krm_reloader.repo.locations.patching import apply_patch, selects
from krm_reloader.reports.patches import has_repeated_items, make_patch, target_for
from krm_reloader.stamping.stamps import Stamp
from krm_reloader.stamping.targets.post_renderer import PATCH_MARK, is_our_entry
from krm_reloader.stamping.targets.target import Addition
from krm_reloader.yamltext.nodes import TextError, value_at, with_value, without_value
from krm_reloader.yamltext.parse import parse_yaml
from krm_reloader.yamltext.render import dump

_ENTRIES = ("spec", "postRenderers")
_PATCHES = ("kustomize", "patches")
# What is left of a variable or a value that Git does not show.
_STAND_IN = regex(r"\$\{|sops-[0-9a-f]{16}|krm-reloader-unknown")


@dataclass(frozen=True)
class InPostRenderer(StampLocation):
    """`release` is the location of the HelmRelease whose chart renders `resource`."""

    release: StampLocation
    # Whether the release has another workload of this kind and name, in another namespace.
    has_namesake: bool
    # Why helm-controller may render the workload differently, if it may.
    may_differ: str
    edition = 3

    @property
    def key(self) -> Hashable:
        return self.release.key, *self.target.values()

    @property
    def holder(self) -> Hashable:
        return self.release.key

    @property
    def target(self) -> Data:
        """An object has only the namespace that its template wrote, so most targets have none."""
        fields = ("group", "kind", "name", *["namespace"] * self.has_namesake)
        return {key: value for key, value in target_for(self.resource).items() if key in fields}

    def read(self, checkout: Checkout) -> Resource:
        return self.read_from(self.release.read(checkout))

    def read_from(self, release: Resource) -> Resource:
        """Return `resource` with the stamps that a version of its HelmRelease gives it."""
        data = self.resource.data
        for entry in list_our_entries(release):
            for patch in value_at(entry, _PATCHES):
                # A patch that does not fit any more gives no stamp: it makes the release fail.
                with suppress(TextError, ValueError):
                    if selects(patch.get("target"), self.resource):
                        body = next(iter(parse_yaml(patch["patch"]))).root
                        data = apply_patch(data, body)
        return self.resource.with_data(data)

    @staticmethod
    def strip(data: Data) -> Data:
        is_release = data.get("kind") == "HelmRelease"
        return EntryEdit([]).apply_to(data) if is_release else data

    @classmethod
    def write(cls, draft: Draft, placed: Sequence[tuple[Self, ObjectEdit]]) -> None:
        by_release: dict[Hashable, list[tuple[Self, ObjectEdit]]] = {}
        for location, edit in placed:
            by_release.setdefault(location.release.key, []).append((location, edit))
        for release, is_kept in draft.releases:
            if is_kept:
                entries = list_our_entries(release.read(draft.checkout))
            else:
                entries = make_entries(by_release.get(release.key, ()))
            if not entries or entries != list_our_entries(release.resource):
                draft.placed.append((release, EntryEdit(entries)))


class EntryEdit(NamedTuple):
    """Gives a HelmRelease these post-renderers of ours, after the user's own."""

    entries: list[Data]
    stamps: Sequence[Stamp] = ()

    def apply(self, resource: Resource) -> Data:
        return self.apply_to(resource.data)

    def apply_to(self, data: Data) -> Data:
        listed = _list_entries(data)
        wanted = [*(entry for entry in listed if not is_our_entry(entry)), *self.entries]
        if wanted == listed:
            return data
        return Data(
            with_value(data, _ENTRIES, wanted) if wanted else without_value(data, _ENTRIES, keep=1)
        )

    def list_additions(self, resource: Resource) -> list[Addition]:
        ours = (i for i, entry in enumerate(_list_entries(resource.data)) if is_our_entry(entry))
        identity = (*_PATCHES, 0, "target")
        return [Addition(_ENTRIES, "", [e], next(ours, None), identity) for e in self.entries]


def locate_in_release(
    resource: Resource,
    siblings: Iterable[Resource],
    declared: Resource,
    release: StampLocation,
    may_differ: str,
) -> StampLocation:
    """Say where the stamps of a rendered object go. `declared` is its HelmRelease as applied."""
    if release.obstacle or not release.holds_any_object:
        skip = "annotate the HelmRelease with krm-reloader.dev/chart: skip"
        return refuse_stamps(
            resource, release.obstacle or f"its HelmRelease is generated by another chart; {skip}"
        )
    if skips_post_renderers(resource, declared):
        return refuse_stamps(
            resource,
            "its HelmRelease has postRenderStrategy: nohooks, so stamps cannot be added to "
            "hooks; remove that setting",
        )
    if _STAND_IN.search(resource.name):
        return refuse_stamps(
            resource,
            "its name contains a variable whose value is not in Git; set the variable in "
            "repo.variables",
        )
    names = Counter((sibling.kind, sibling.name) for sibling in siblings)
    has_namesake = names[resource.kind, resource.name] > 1
    return InPostRenderer(release.path, resource, release, has_namesake, may_differ)


def skips_post_renderers(resource: Resource, release: Resource) -> bool:
    """Say whether an object is a hook that the release's post-renderers are not given."""
    strategy = value_at(release.data, ("spec", "postRenderStrategy"))
    return strategy == "nohooks" and "helm.sh/hook" in resource.annotations


def make_entries(placed: Iterable[tuple[InPostRenderer, ObjectEdit]]) -> list[Data]:
    """Return the one entry for the workloads of a release, or no entry if none has a stamp."""
    patches = []
    for location, edit in sorted(placed, key=lambda pair: [*pair[0].target.values()]):
        resource = location.resource
        # RFC 6902 operations fail on a render that differs, which is worse than a dropped null.
        is_exact = not location.may_differ or has_repeated_items(resource.data)
        if body := make_patch(resource, edit.list_additions(resource), exact=is_exact):
            patches.append({"target": location.target, "patch": PATCH_MARK + dump(body)})
    return [with_value(None, _PATCHES, patches)] if patches else []


def list_our_entries(release: Resource) -> list[Data]:
    """Return the post-renderers that hold stamps, of edition 2 or 3."""
    return list(filter(is_our_entry, _list_entries(release.data)))


def _list_entries(data: Data) -> list[Any]:
    entries = value_at(data, _ENTRIES)
    return entries if isinstance(entries, list) else []
