"""Build every app without its committed stamps, so that patches are made for what they patch."""

from collections.abc import Collection

from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.checkout.copies import Checkout, list_kustomizations
from krm_reloader.repo.locations import LOCATION_CLASSES, stamps_file
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.rotation import may_hold_patches
from krm_reloader.repo.stamps.choose import choose_stamps
from krm_reloader.repo.stamps.draft import draft_edits


def build_without_stamps(repository: Repository, *, may_fail: bool) -> list[BuiltApp]:
    """Build the apps. An app whose base is another app's folder gets the new stamps of that base.

    The outer app's patches must fit the inner app's patches, since kustomize applies both.
    With `may_fail`, an app that fails is returned with its errors.
    """
    checkout, edition = repository.checkout, repository.settings.edition
    apps = repository.build_apps(
        take_stamps_out(checkout, edition), may_fail=may_fail, is_bare=True
    )
    stamped = stamps_file.list_stamped(checkout)
    shared = stamped.union(*(built.build.locator.kustomizations for built in apps))
    if not any((shared & b.build.inputs).difference(b.build.locator.kustomizations) for b in apps):
        return apps
    choice = choose_stamps(repository, repository.decide(apps))
    stamped -= choice.kustomizations
    own = {built.key: set(built.build.locator.kustomizations) for built in apps}
    for placement in choice.placements:
        stamped.add(placement.location.path)
        for user in placement.users:
            own[user.built.applied_by.key].add(placement.location.path)
    bases = {built.key: (stamped & built.build.inputs) - own[built.key] for built in apps}
    # An overlay has more stamped bases than any of its bases has, so bases are rebuilt first.
    for index, count in enumerate(sorted(set(map(len, bases.values())) - {0})):
        if index:
            choice = choose_stamps(repository, repository.decide(apps))
        keys = {key for key, paths in bases.items() if len(paths) == count}
        paths = {path for key in keys for path in bases[key]}
        paths |= set(map(stamps_file.path_beside, list_kustomizations(paths)))
        edits = draft_edits(checkout, choice._replace(kustomizations=set()))
        edited = checkout.edit({edit.path: edit.new for edit in edits if edit.path in paths})
        rebuilt = repository.build_apps(
            take_stamps_out(edited, edition, spared=paths), may_fail=may_fail, is_bare=True
        )
        by_key = {built.key: built for built in rebuilt if built.applied_by.key in keys}
        apps = [by_key.get(built.key, built) for built in apps]
    return apps


def take_stamps_out(checkout: Checkout, edition: int, spared: Collection[str] = ()) -> Checkout:
    """Return a copy of the checkout whose builds show no stamps, but for the `spared` files."""
    changes = [
        kind.take_out(checkout).items() for kind in LOCATION_CLASSES if kind.edition <= edition
    ]
    if may_hold_patches(checkout):
        from krm_reloader.repo.rotation.edits import take_out_patches

        changes.append(take_out_patches(checkout).items())
    # A submodule's stamps belong to another repository, and stay as they are.
    own = (
        (path, new) for some in changes for path, new in some if not checkout.find_submodule(path)
    )
    return checkout.edit({path: new for path, new in own if path not in spared})
