"""What is chosen for a HelmRelease as a whole: whether its post-renderer stays as committed."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress

from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.location import StampLocation
from krm_reloader.repo.locations.post_renderer import InPostRenderer, list_our_entries
from krm_reloader.repo.stamps.kept import Deployed
from krm_reloader.reports.patches import has_repeated_items
from krm_reloader.results import ReloaderError, Result
from krm_reloader.stamping.targets.post_renderer import (
    PATCHED_KINDS,
    is_per_workload,
    is_selected_by,
)


def find_unseen_releases(checkout: Checkout, apps: Sequence[BuiltApp]) -> dict[Hashable, str]:
    """Return the location's key and the name of each unseen release that has committed stamps."""
    return {
        location.key: built.name
        for built in apps
        if built.app.is_release and built.build.gap
        if list_our_entries((location := built.locate_declaration()).read(checkout))
    }


def choose_releases(
    checkout: Checkout, apps: Sequence[BuiltApp], deployed: Sequence[Deployed], decided: set[str]
) -> list[tuple[StampLocation, bool]]:
    """Return each release of the checkout that the run may edit, and whether its entry is kept.

    `decided` are the kustomizations whose stamps files the run writes anew.
    """
    users: dict[tuple[str, str], list[Deployed]] = {}
    for user in deployed:
        users.setdefault(user.built.key, []).append(user)
    groups: dict[Hashable, tuple[StampLocation, list[BuiltApp]]] = {}
    for built in apps:
        if built.app.is_release and (location := built.locate_declaration()).holds_any_object:
            groups.setdefault(location.key, (location, []))[1].append(built)
    unseen = find_unseen_releases(checkout, apps)
    chosen = []
    for key, (location, releases) in groups.items():
        own = [user for built in releases for user in users.get(built.key, ())]
        is_selected = any(built.is_selected for built in releases)
        if not is_selected and location.path not in decided:
            continue
        is_kept = key in unseen or not is_selected or _keeps_old_entry(checkout, location, own)
        chosen.append((location, is_kept))
    return chosen


def _keeps_old_entry(checkout: Checkout, location: StampLocation, users: list[Deployed]) -> bool:
    """Edition 2's entry stays while it gives each workload the right stamps: no upgrade is due."""
    if not _has_old_entry(checkout, location):
        return False
    is_harmless = all(u.kept or not has_repeated_items(u.workload.resource.data) for u in users)
    return is_harmless and all(set(user.stamps) == set(user.committed) for user in users)


def _has_old_entry(checkout: Checkout, location: StampLocation) -> bool:
    entries = []
    with suppress(ReloaderError):
        entries = list_our_entries(location.read(checkout))
    return bool(entries) and not any(map(is_per_workload, entries))


def regains_items(checkout: Checkout, user: Deployed) -> bool:
    """Say whether splitting edition 2's entry gives a workload the list items that it dropped."""
    return (
        isinstance(user.location, InPostRenderer)
        and has_repeated_items(user.workload.resource.data)
        and _has_old_entry(checkout, user.location.release)
    )


def warn_old_entries(deployed: Sequence[Deployed]) -> Iterator[Result]:
    """Warn about each release that is stamped as a whole, where its preview shows harm in that."""
    for user in deployed:
        for preview in user.built.previews if user.stamps else ():
            if preview.app.declaration.place == user.workload.resource.place:
                yield from warn_dropped_items(preview)


def list_patched_workloads(built: BuiltApp) -> list[Resource]:
    """Return the workloads of a rendered chart that edition 2's one patch reaches."""
    release, chart = built.app.declaration, built.build.release
    objects = chart.objects if chart else ()
    return [r for r in objects if r.kind in PATCHED_KINDS and is_selected_by(release, r)]


def warn_dropped_items(built: BuiltApp) -> Iterator[Result]:
    """Warn where edition 2's merge patch drops a list item from a workload of the chart."""
    release = built.app.declaration
    for resource in list_patched_workloads(built):
        if has_repeated_items(resource.data):
            message = (
                "its stamps are applied with a merge patch, which drops a duplicate port, env var "
                f"or host alias from {resource.kind} {resource.name}; set edition: 3, which adds "
                "the stamps without changing anything else"
            )
            yield release.warning("stamp-drops-items", message)
