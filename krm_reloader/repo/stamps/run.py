"""The one way through `repo stamp`. `repo check` takes the same way, and writes nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.locations.location import FileEdit
from krm_reloader.repo.repository import BaselineMode, Repository
from krm_reloader.repo.stamps.baseline.refusal import refuse_stale_workloads
from krm_reloader.repo.stamps.build import build_without_stamps
from krm_reloader.repo.stamps.choose import Choice, choose_stamps
from krm_reloader.repo.stamps.draft import draft_edits
from krm_reloader.repo.stamps.unchecked import refuse_unchecked_stamps
from krm_reloader.results import ReloaderError, Result


class StampRun(NamedTuple):
    """What a run chose, the edits that follow, and the warnings of drafting and verifying them."""

    choice: Choice
    edits: list[FileEdit]
    results: list[Result]
    # The errors of a dry run, for stamps that it could not check.
    errors: list[Result]


def stamp_repository(
    repository: Repository, *, is_dry_run: bool, other_edits: Sequence[FileEdit] = ()
) -> StampRun:
    """Build, decide, choose written or kept, verify, write. All files are written, or none."""
    apps = build_without_stamps(repository, may_fail=is_dry_run)
    clusters = repository.decide(apps)
    choice = choose_stamps(repository, clusters)
    _refuse_config_edits(repository, choice)
    errors = [
        error
        for cluster in choice.clusters
        for error in refuse_unchecked_stamps(repository.checkout, cluster, choice.baseline.entries)
    ]
    if repository.request.baseline is BaselineMode.TAKE and not repository.request.apps:
        errors += refuse_stale_workloads(repository, choice)
    if errors and not is_dry_run:
        raise ReloaderError(*errors)
    edits, results = [*other_edits, *draft_edits(repository.checkout, choice)], list[Result]()
    for cluster in choice.clusters:
        if all(built.is_selected for built in cluster.apps if built.build.plugin_runs):
            edits += _refresh_locks(repository, cluster, results)
    if edits and not is_dry_run:
        from krm_reloader.repo.stamps.verify import verify_edits

        # A warning that `deny` lists stops the run before anything is written.
        repository.settings.judged([*choice.results, *results, *choice.unchecked_warnings])
        results += repository.settings.judged(verify_edits(repository, choice, edits))
        repository.write(edits)
    return StampRun(choice, edits, results, errors)


def survey_repository(repository: Repository) -> Choice:
    """Take the first three steps, for a command that only reports."""
    apps = build_without_stamps(repository, may_fail=True)
    return choose_stamps(repository, repository.decide(apps))


def _refresh_locks(
    repository: Repository, cluster: Cluster, results: list[Result]
) -> list[FileEdit]:
    if not cluster.locks:
        return []
    from krm_reloader.repo.locks import refresh_locks

    edits = list(refresh_locks(cluster, repository.checkout, repository.request.hmac_key, results))
    if repository.request.baseline is not BaselineMode.TAKE:
        return edits
    message = (
        "is out of date, but was not updated, because --no-restart cannot prevent restarts in apps "
        "that use the Argo CD plugin; run repo stamp, which updates this lock file and restarts "
        "the affected workloads in those apps"
    )
    results += [Result("warning", message, file=e.path).with_code("stamps-stale") for e in edits]
    return []


def _refuse_config_edits(repository: Repository, choice: Choice) -> None:
    if any(cluster.outcome.rewritten or cluster.outcome.created for cluster in choice.clusters):
        message = (
            "edits a ConfigMap, but repo stamp can write only stamps; deploy the output of repo "
            "render instead"
        )
        raise ReloaderError(
            repository.settings.result("error", "setting-invalid", ("configFiles",), message)
        )
