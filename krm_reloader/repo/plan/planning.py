"""`repo plan`: from what the controllers apply of a revision to what the work tree gives."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import partial

from krm_reloader.plan.change import Change, Plan, join_plans
from krm_reloader.plan.planner import plan
from krm_reloader.plan.reasons import join_names, name_object
from krm_reloader.repo.apps.clusters import Cluster, group_by_cluster
from krm_reloader.repo.apps.model import AppKey, Build, BuiltApp
from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.checkout.versions import open_revision
from krm_reloader.repo.locks import refresh_locks
from krm_reloader.repo.plan.baseline import BaselineChange, compare_baselines
from krm_reloader.repo.plan.early_restarts import find_early_restarts, find_unpackaged_edits
from krm_reloader.repo.plan.releases import (
    ReleaseChange,
    compare_releases,
    hold_back_charts,
    match_releases,
    open_previews,
)
from krm_reloader.repo.plan.renamed_clusters import match_renamed_clusters
from krm_reloader.repo.plan.sides import keep_comparable, make_sides
from krm_reloader.repo.plan.unrendered_changes import (
    find_unrendered_changes,
    merge_changes,
)
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.stamps.choose import Choice
from krm_reloader.repo.stamps.draft import draft_edits
from krm_reloader.repo.stamps.run import survey_repository
from krm_reloader.reports.terminal import counted
from krm_reloader.results import ReloaderError, Result
from krm_reloader.settings.table import Settings
from krm_reloader.turns import TurnPool

_MOST_APPS = 3
_CURE = "run krm-reloader repo stamp"


def plan_repository(
    repository: Repository, base: str, *, notes_stale_files: bool
) -> tuple[Plan, list[BuiltApp]]:
    """Plan from the merge base of HEAD and `base`. Also return the apps that fail to build.

    Stale stamps and locks always get a warning. With `notes_stale_files`, they get a note too.
    """
    commit = git.find_merge_base(repository.top, base)
    twin = repository.copy_for_thread()
    with closing(TurnPool(2)) as pool:
        # kustomize is slow to build an edited app with its stamps. Meanwhile, build the apps
        # without their stamps to learn which stamps are stale, and ask Git for the base.
        stamped = pool.submit(partial(twin.build_apps, repository.checkout, may_fail=True))
        survey = pool.submit(partial(survey_repository, repository))
        changed = git.list_changed(repository.top, commit)
        checkout = open_revision(repository.top, commit, repository.checkout, changed)
        news, choice = stamped.result(), survey.result()
    # `choice` may have been made before the other task had found all of its charts.
    locks, charts = repository.check_locks(choice.clusters), repository.charts.results
    warnings = [*locks, *twin.results, *repository.results, *charts, *choice.results]
    failed = _explain_failures(news, choice)
    settings, olds = _build_base(repository, checkout)
    results = list(_warn_of_incomplete_base(repository, commit, changed, olds))
    olds = [built._replace(build=Build()) if built.errors else built for built in olds]
    olds = match_renamed_clusters(olds, news)
    olds, news = match_releases(olds, news), match_releases(news, olds)
    olds, news = keep_comparable(olds, news), keep_comparable(news, olds)
    before = group_by_cluster(olds, settings, news)
    after = group_by_cluster(news, repository.settings, olds)
    files = sorted({*changed, *(set(checkout.paths) ^ set(repository.checkout.paths))})
    pairs = list(zip(before, after, strict=True))
    baseline = compare_baselines(checkout, repository.checkout, choice)
    whole = join_plans(
        [_plan_cluster(old, new, files, repository.checkout, baseline) for old, new in pairs]
    )
    results += dict.fromkeys(warnings)
    results += [result for old, new in pairs for result in find_early_restarts(old, new)]
    stale = list(_warn_of_stale_files(repository, choice, after, results))
    results = repository.settings.judged([*results, *(r for r, _ in stale), *whole.results])
    notes = [*whole.notes, *baseline.list_notes(), *(n for _, n in stale if notes_stale_files)]
    return whole._replace(results=results, notes=notes), failed


def _build_base(repository: Repository, base: Checkout) -> tuple[Settings, list[BuiltApp]]:
    """Return the settings and the apps of the base revision."""
    settings = repository.settings
    # The change may be the one that fixes the config.
    with suppress(ReloaderError):
        settings = repository.load_settings(base)
    entries = repository.list_entries(settings)
    present = [entry for entry in entries if base.list_under(entry)]
    return settings, repository.walk(base, settings, present) if present or not entries else []


def _plan_cluster(
    old: Cluster, new: Cluster, files: list[str], checkout: Checkout, baseline: BaselineChange
) -> Plan:
    """Plan one cluster. `files` are those that differ between the two versions."""
    releases = compare_releases(old.apps, new.apps, files)
    before, after = make_sides(old, new, releases)
    after = after._replace(is_spared=partial(baseline.is_spared, new.name))
    whole = plan(before, after, server_side=True)
    more = list(find_unrendered_changes(old, new, files, checkout))
    # Of two apps that give one object, the plan of the cluster has only the last.
    for name in sorted({first.app.name for first, _, _ in (*old.overlaps, *new.overlaps)}):
        sides = make_sides(old.keep_only(name), new.keep_only(name), releases)
        more += plan(*sides, server_side=True).changes
    # Two renders of an untouched release differ only in what is random.
    untouched = {r.new.app.plain_name for r in releases.values() if r.is_untouched}
    changes = [c for c in merge_changes(whole.changes, more) if c.release not in untouched]
    olds, news = ([p for built in side.apps for p in built.previews] for side in (old, new))
    previews = compare_releases(olds, news, files)
    by_name = {r.new.app.plain_name: r for r in (*releases.values(), *previews.values())}
    changes = hold_back_charts(changes, releases.values())
    changes, warnings = _add_previews(changes, old, new, previews)
    changes = list(baseline.explain_restarts(new.name, changes))
    shared = {resource.ref for _, _, resource in (*old.overlaps, *new.overlaps)}
    results = [
        result
        for result in [*whole.results, *warnings, *find_unpackaged_edits(old, new, releases)]
        if result.code != "plan-duplicate-object" or result.resource not in shared
    ]
    unseen = [built for built in new.apps if built.build.gap and not built.app.is_release]
    left_out = {c.name_app(b) for c in (old, new) for b in c.apps if not b.is_selected}
    return whole._replace(
        changes=[change for change in changes if change.app not in left_out],
        results=results,
        notes=[*whole.notes, *_note_doubtful_charts(old, new, changes, by_name)],
        is_of_apps=True,
        unseen_objects=[n if new.is_alone else f"{n} in {new.name}" for n in whole.unseen_objects],
        unseen_apps=[new.name_app(b) for b in unseen if b.is_selected],
    )


def _note_doubtful_charts(
    old: Cluster, new: Cluster, changes: list[Change], releases: Mapping[str, ReleaseChange]
) -> Iterator[str]:
    """Say where a chart in the plan may not be the chart in the cluster."""
    touched = {change.release or change.app for change in changes}
    touched |= {name for name, release in releases.items() if not release.is_untouched}
    earlier = {built.key: built.build.wrong_charts for built in old.apps}
    bumped = {built.key for built in new.apps if built.build.wrong_charts != earlier.get(built.key)}
    for cluster in (old, new):
        for built in (one for app in cluster.apps for one in (app, *app.previews)):
            name = built.app.plain_name if built.app.is_release else cluster.name_app(built)
            if name in touched or built.key in bumped:
                for warning in sorted(built.build.wrong_charts, key=str):
                    yield f"The plan may be wrong, since {warning.message}."
    for name, release in releases.items():
        if release.late_edits:
            yield f"The plan may be incomplete for the HelmRelease {name}: {release.late_edits}."


def _add_previews(
    changes: list[Change], old: Cluster, new: Cluster, previews: Mapping[AppKey, ReleaseChange]
) -> tuple[list[Change], list[Result]]:
    """Before edition 3, add to a release's change which of its workloads restart."""
    releases = {key: release for key, release in previews.items() if not release.is_untouched}
    if not releases:
        return changes, []
    opened = (open_previews(side, set(releases)) for side in (old, new))
    inside = plan(*make_sides(next(opened), next(opened), releases), server_side=True)
    held = hold_back_charts(inside.changes, releases.values())
    restarting = [c for c in held if c.restarts != "no" or c.action == "refused"]

    def add_workloads(change: Change) -> Change:
        readers = [r for why in change.reasons for r in dict(why.fields).get("readers", ())]
        own = {
            app.plain_name
            for app in (release.new.app for release in releases.values())
            if (change.kind, change.full_name) == (app.declaration.kind, app.plain_name)
            or name_object(app.declaration) in readers
        }
        workloads = [workload for workload in restarting if workload.release in own]
        return change._replace(workloads=workloads) if own and change.restarts != "no" else change

    missed = [result for result in inside.results if result.code == "restart-missed"]
    return list(map(add_workloads, changes)), missed


def _explain_failures(apps: list[BuiltApp], unstamped: Choice) -> list[BuiltApp]:
    """Return the apps that fail. If an app builds without its stamps, add that they are stale."""
    broken = {built.key for built in unstamped.apps if built.errors}
    hint = Result(
        "error", f"a stamps file no longer matches the manifests that it patches; {_CURE}"
    )
    hints = [hint.with_code("stamps-stale")]
    return [
        built if built.key in broken else built._replace(errors=[*built.errors, *hints])
        for built in apps
        if built.errors
    ]


def _warn_of_incomplete_base(
    repository: Repository, commit: str, changed: list[str], olds: list[BuiltApp]
) -> Iterator[Result]:
    for built in olds:
        if built.errors:
            message = (
                f"the app {built.name} fails to build at the base revision, so the plan shows all "
                "its objects as new"
            )
            yield Result("warning", message).with_code("base-incomplete")
    if not (changed and (repository.top / ".gitmodules").exists()):
        return
    for path in set(changed).intersection(git.list_submodules(repository.top, commit)):
        message = (
            "is a submodule that changed since the base revision, but the plan does not include "
            "the submodule's changes"
        )
        yield Result("warning", message, file=path).with_code("base-incomplete")


def _warn_of_stale_files(
    repository: Repository, choice: Choice, clusters: list[Cluster], results: list[Result]
) -> Iterator[tuple[Result, str]]:
    """Yield a warning and a note for stale stamps, and for each lock that is out of date."""
    # Before edition 3, which has a baseline, a repository with no stamps has not adopted them yet.
    if repository.settings.edition >= 3 or any(user.committed for user in choice.deployed):
        paths = {edit.path for edit in draft_edits(repository.checkout, choice)}
        apps = [c.name_app(b) for c in clusters for b in c.apps if paths & b.build.inputs]
        if paths:
            whose = f" of {counted(len(apps), 'app')}" if apps else ""
            names = join_names(sorted(apps or paths), _MOST_APPS)
            message = f"committed stamps{whose} are stale or missing ({names}); {_CURE}"
            yield Result("warning", f"the {message}").with_code("stamps-stale"), f"The {message}."
    for cluster in choice.clusters:
        for edit in refresh_locks(
            cluster, repository.checkout, repository.request.hmac_key, results
        ):
            message = (
                f"is out of date, so the workloads that depend on it will not restart; {_CURE}"
            )
            warning = Result("warning", message, file=edit.path).with_code("stamps-stale")
            yield warning, f"The lock {edit.path} {message}."
