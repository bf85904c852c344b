"""`repo plan`: from what the controllers apply of a revision to what the work tree gives."""

from collections.abc import Iterator
from contextlib import suppress

from krm_reloader.plan import Plan, join_plans, plan
from krm_reloader.plan.change import Change
from krm_reloader.plan.reasons import Verb, Why, join_names
from krm_reloader.repo.apps.clusters import Cluster, group_by_cluster
from krm_reloader.repo.apps.model import Build, BuiltApp, Gap
from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.versions import open_revision
from krm_reloader.repo.flux.variables import entries_of
from krm_reloader.repo.locks import refresh_locks
from krm_reloader.repo.plan.early_restarts import find_early_restarts
from krm_reloader.repo.plan.renamed_clusters import match_renamed_clusters
from krm_reloader.repo.plan.sides import make_sides
from krm_reloader.repo.plan.unrendered_changes import (
    find_unrendered_changes,
    is_chart_document,
    merge_changes,
)
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.stamps.choose import Choice, choose_stamps
from krm_reloader.reports.terminal import counted
from krm_reloader.results import ReloaderError, Result

_MOST_APPS = 3


def plan_repository(repository: Repository, base: str) -> Plan:
    """Plan from the merge base of HEAD and `base`."""
    commit = git.find_merge_base(repository.top, base)
    news = _build_work_tree(repository)
    changed = git.list_changed(repository.top, commit)
    checkout = open_revision(repository.top, commit, repository.checkout, changed)
    settings = repository.settings
    # The change may be the one that fixes the config.
    with suppress(ReloaderError):
        settings = repository.load_settings(checkout)
    entries = repository.list_entries(settings)
    present = [built for built in entries if checkout.list_under(built)]
    olds = repository.walk(checkout, settings, present) if present or not entries else []
    results = list(_warn_of_incomplete_base(repository, commit, changed, olds))
    olds = match_renamed_clusters(olds, news)
    olds, news = _keep_comparable(olds, news), _keep_comparable(news, olds)
    before = group_by_cluster(olds, settings, news)
    after = group_by_cluster(news, repository.settings, olds)
    files = sorted({*changed, *(set(checkout.paths) ^ set(repository.checkout.paths))})
    files = [file for file in files if not is_chart_document(file, repository.checkout)]
    pairs = list(zip(before, after, strict=True))
    whole = join_plans([_plan_cluster(old, new, files) for old, new in pairs])
    choice = choose_stamps(repository, after)
    results += choice.results
    results += [result for old, new in pairs for result in find_early_restarts(old, new)]
    notes = []
    if stale := _list_stale_apps(choice):
        names = join_names(stale, _MOST_APPS)
        stamps = f"committed stamps of {counted(len(stale), 'app')} are stale or missing ({names})"
        message = f"{stamps}; run krm-reloader repo stamp"
        notes.append(f"The {message}.")
        results.append(Result("warning", f"the {message}").with_code("stamps-stale"))
    key = repository.request.hmac_key
    for cluster in after:
        for edit in refresh_locks(cluster, repository.checkout, key, results):
            message = "is out of date, so its users do not restart; run krm-reloader repo stamp"
            notes.append(f"The lock {edit.path} {message}.")
            results.append(Result("warning", message, file=edit.path).with_code("stamps-stale"))
    results = repository.settings.judged([*results, *whole.results])
    return whole._replace(results=results, notes=[*whole.notes, *notes])


def _plan_cluster(old: Cluster, new: Cluster, files: list[str]) -> Plan:
    """Plan one cluster. `files` are those that differ between the two versions."""
    whole = plan(*make_sides(old, new), server_side=True)
    more = list(find_unrendered_changes(old, new, files))
    # Of two apps that give one object, the plan of the cluster has only the last.
    for name in sorted({first.app.name for first, _, _ in (*old.overlaps, *new.overlaps)}):
        sides = make_sides(old.keep_only(name), new.keep_only(name))
        more += plan(*sides, server_side=True).changes
    values = {
        value
        for built in (*old.apps, *new.apps)
        for source in built.build.variables.sources
        if source.kind == "Secret"
        for _, value in entries_of(source)
        if value.strip()
    }
    changes = [_without_values(change, values) for change in merge_changes(whole.changes, more)]
    shared = {resource.ref for _, _, resource in (*old.overlaps, *new.overlaps)}
    results = [
        result
        for result in whole.results
        if result.code != "plan-duplicate-object" or result.resource not in shared
    ]
    unseen = [new.name_app(built) for built in new.apps if built.build.gap or built.errors]
    return whole._replace(changes=changes, results=results, is_of_apps=True, unseen_apps=unseen)


def _without_values(change: Change, values: set[str]) -> Change:
    """A reason quotes an old and a new value, and Flux may have put a Secret's into those."""
    reasons = []
    for reason in change.reasons:
        fields = dict(reason.fields)
        quoted = (str(fields[side]) for side in ("old", "new") if reason.kind is Why.VALUE)
        if any(value.strip() in text for text in quoted for value in values):
            reason = Why.FIELD(reason.rank, field=fields["field"], verb=Verb.CHANGED)
        reasons.append(reason)
    return change._replace(reasons=reasons)


def _build_work_tree(repository: Repository) -> list[BuiltApp]:
    try:
        return repository.build_apps(repository.checkout)
    except ReloaderError as error:
        # These are kustomize's words for a `test` operation that fails.
        if not any("testing value" in result.message for result in error.results):
            raise
        message = "a stamps file may not fit what it patches any more; run krm-reloader repo stamp"
        hint = Result("error", message).with_code("stamps-stale")
        raise ReloaderError(*error.results, hint) from None


def _warn_of_incomplete_base(
    repository: Repository, commit: str, changed: list[str], olds: list[BuiltApp]
) -> Iterator[Result]:
    for built in olds:
        if built.errors:
            message = (
                f"the app {built.name} fails to build at the base, so its objects count as new"
            )
            yield Result("warning", message).with_code("base-incomplete")
    if not (changed and (repository.top / ".gitmodules").exists()):
        return
    for path in set(changed).intersection(git.list_submodules(repository.top, commit)):
        message = "is a submodule that differs from the base, and its changes are not planned"
        yield Result("warning", message, file=path).with_code("base-incomplete")


def _keep_comparable(apps: list[BuiltApp], others: list[BuiltApp]) -> list[BuiltApp]:
    """Leave out what the other side could not build, which would seem created or deleted."""
    unseen = {built.key for built in others if built.build.gap and not built.build.resources}
    reason = "it cannot be had on the other side of the plan"
    return [
        built._replace(build=Build(gap=Gap(reason, built.build.inputs)))
        if built.key in unseen and built.build.resources
        else built
        for built in apps
        if not any(app.key in unseen for app in built.ancestors)
    ]


def _list_stale_apps(choice: Choice) -> list[str]:
    """Name the apps that `repo stamp` would change, unless the repository commits no stamps."""
    if not any(
        user.workload.present for placement in choice.placements for user in placement.users
    ):
        return []
    return sorted(
        {
            user.app_label
            for _, edit, users in choice.placements
            for user in users
            # One stamp too many may come from a base, where `repo stamp` cannot remove it.
            if not set(edit.stamps) <= set(user.workload.present)
        }
    )
