"""Build a copy that has the new stamps, and compare it with the build that they were made for."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.apps.kustomizations import list_inputs
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations import LOCATION_CLASSES, stamps_file
from krm_reloader.repo.locations.location import FileEdit
from krm_reloader.repo.locations.post_renderer import InPostRenderer, list_our_entries
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.rotation.stand_in import is_guess
from krm_reloader.repo.stamps.choose import Choice
from krm_reloader.repo.stamps.kept import Deployed
from krm_reloader.repo.stamps.releases import regains_items, warn_dropped_items
from krm_reloader.results import ReloaderError, Result, failure
from krm_reloader.stamping.stamps import Stamp
from krm_reloader.yamltext.nodes import with_value, without_value

_TRANSFORMATIONS = "alpha.config.kubernetes.io/transformations"
_CODE = "stamp-not-applied"
_LOST = (
    "would not get its stamps in a test build, so no files were written; look for a patch that "
    "overwrites the stamped field, or an ignore rule (such as .sourceignore) that excludes the "
    "stamps file"
)
_NEW_APP = (
    "would be generated as a new app, because its generator's file pattern matches a stamps "
    "file. No files were written; narrow the generator's pattern"
)
_ALTERED = (
    "would change in fields other than its stamps, so no files were written; look in the stamps "
    "files for a patch whose target matches the name or namespace that this object has before "
    "kustomize renames it, or exclude the workload with ignoreWorkloads"
)


def verify_edits(repository: Repository, choice: Choice, edits: list[FileEdit]) -> list[Result]:
    """Return an error for each stamp that would not arrive, and for any other change.

    A stamp that would also reach another workload gets a warning.
    """
    checkout = repository.checkout
    for path in git.list_ignored(repository.top, [e.path for e in edits if e.old is None]):
        message = "is ignored by Git, so it would never be committed; fix .gitignore"
        raise failure(_CODE, message, file=path)
    # Edition 2 stamps a release as a whole. Its chart, if it can be had, shows what that drops.
    request = repository.request._replace(previews=lambda release: bool(list_our_entries(release)))
    try:
        rebuilt = replace(repository, request=request).build_apps(
            checkout.edit({edit.path: edit.new for edit in edits})
        )
    except ReloaderError as error:
        message = (
            f"an app fails to build once {stamps_file.NAME} is added, so no files were written"
        )
        raise ReloaderError(Result("error", message).with_code(_CODE), *error.results) from None
    dropped = [
        r for built in rebuilt for shown in built.previews for r in warn_dropped_items(shown)
    ]
    return [
        *_compare_builds(checkout, choice, rebuilt),
        *dropped,
        *_warn_other_overlays(checkout, choice, edits),
    ]


def _compare_builds(
    checkout: Checkout, choice: Choice, rebuilt: Sequence[BuiltApp]
) -> Iterator[Result]:
    wanted = {
        user.workload.resource.place: placement.edit.stamps
        for placement in choice.placements
        for user in (*placement.users, *placement.stampless)
    }
    after = {built.key: built.build.resources for built in rebuilt}
    known = {built.key for built in choice.apps}
    workloads = {user.workload.resource.place: user for user in choice.deployed}
    # The plugin replaces any stamp that is committed for its workloads.
    outcomes = (run.outcome for cluster in choice.clusters for run in cluster.plugin_outcomes)
    by_plugin = {workload.resource.place for outcome in outcomes for workload in outcome.workloads}
    for built in rebuilt:
        if built.key not in known:
            yield built.app.declaration.result("error", _CODE, _NEW_APP)
    for built in choice.apps:
        olds, news = built.build.resources, after.get(built.key, ())
        renamed = (old for old, new in zip(olds, news, strict=False) if old.ref != new.ref)
        if len(olds) != len(news) or any(_is_stable(built, old) for old in renamed):
            yield built.app.declaration.result("error", _CODE, _ALTERED)
            continue
        for bare, rebuilt_object in zip(olds, news, strict=True):
            old, new = bare, _copy_transformations(bare, rebuilt_object)
            if choice.rotation:
                old, new = choice.rotation.expect(old, new)
            if old.place in by_plugin:
                continue
            if user := workloads.get(old.place):
                if user.kept and regains_items(checkout, user):
                    # Edition 2's entry may stay, and drop the items as it did before.
                    continue
                hashes = choice.rotation.list_annotations(user) if choice.rotation else set()
                yield from _compare_workload(
                    user, old, new, user.fill_in(wanted.get(old.place, [])), hashes
                )
            elif old.data != new.data and _strip(old) != _strip(new) and _is_stable(built, old):
                yield old.result("error", _CODE, _ALTERED if old is bare else _LOST)


def _copy_transformations(old: Resource, new: Resource) -> Resource:
    """With `buildMetadata`, kustomize lists every transformer in an annotation, and so ours too."""
    if _TRANSFORMATIONS not in new.annotations:
        return new
    route = ("metadata", "annotations", _TRANSFORMATIONS)
    if listed := old.annotations.get(_TRANSFORMATIONS):
        return new.with_data(with_value(new.data, route, listed))
    return new.with_data(without_value(new.data, route, keep=1))


def _is_stable(built: BuiltApp, resource: Resource) -> bool:
    """Say whether every build gives the same object. A chart can print random text, or the time."""
    is_random = resource in built.build.randomness.objects
    return not is_random and not any(c.changes_with_time(resource) for c in built.build.charts)


def _strip(resource: Resource) -> Data:
    return reduce(lambda data, kind: kind.strip(data), LOCATION_CLASSES, resource.data)


def _drop_nulls(node: Any) -> Any:
    """Leave out each null, as a merge patch does."""
    if isinstance(node, dict):
        return {key: _drop_nulls(value) for key, value in node.items() if value is not None}
    if isinstance(node, list):
        return [_drop_nulls(item) for item in node if item is not None]
    return node


def _compare_workload(
    user: Deployed, old: Resource, new: Resource, wanted: list[Stamp], hashes: set[str]
) -> Iterator[Result]:
    """`hashes` name the annotations that the workload must get from its release's `valuesFrom`."""
    if not wanted and not hashes and old.data == new.data:
        return
    unstamp = user.make_edit([])
    present = user.workload.read_stamps(new)
    # Taking stamps out can leave an empty map behind, so both versions get the stamps first.
    before, after = (
        unstamp.apply(version.with_data(user.make_edit(present).apply(version)))
        for version in (old, new)
    )
    if isinstance(user.location, InPostRenderer) and user.location.may_differ:
        before, after = _drop_nulls(before), _drop_nulls(after)
    if not set(wanted) <= set(present) or not hashes <= {stamp.name for stamp in present}:
        yield old.result("error", _CODE, _LOST)
    elif before != after and _is_stable(user.built, old):
        yield old.result("error", _CODE, _ALTERED)
    elif (
        not (user.kept or user.built.build.charts)
        and old.data != new.data
        and (others := sorted(s.name for s in {*present} - {*wanted} if not is_guess(s.value)))
    ):
        message = (
            f"is a copy of another workload and inherits that workload's stamp {others[0]}, so it "
            "restarts whenever the original does; move the original to a base that no app "
            "deploys directly, and give each copy a name prefix or suffix"
        )
        yield new.warning("stamps-combined", message)


def _warn_other_overlays(
    checkout: Checkout, choice: Choice, edits: list[FileEdit]
) -> Iterator[Result]:
    """Warn about each stamped kustomization that includes an edited file and was not rebuilt."""
    paths = {edit.path for edit in edits}
    for path in sorted(stamps_file.list_stamped(checkout) - choice.kustomizations):
        if shared := paths & list_inputs(checkout, posixpath.dirname(path)):
            message = (
                f"is a kustomization that this run did not build, but it includes {min(shared)}, "
                "which this run changes. The kustomization's own stamps may no longer apply; run "
                "repo stamp with all your root apps as ENTRY arguments"
            )
            yield Result("warning", message, file=path).with_code("stamps-stale")
