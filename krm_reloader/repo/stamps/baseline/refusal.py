"""`--no-restart` refuses a workload whose pods may be waiting for a restart."""

from collections.abc import Iterator
from dataclasses import replace

from krm_reloader.repo.checkout import git
from krm_reloader.repo.checkout.versions import open_revision
from krm_reloader.repo.repository import BaselineMode, Repository
from krm_reloader.repo.stamps.baseline.digests import list_changed_sources, make_entry
from krm_reloader.repo.stamps.baseline.file import Entry, read_earlier_entries, read_entries
from krm_reloader.repo.stamps.build import build_without_stamps
from krm_reloader.repo.stamps.choose import Choice, choose_stamps
from krm_reloader.repo.stamps.kept import Deployed, Kept
from krm_reloader.results import ReloaderError, Result
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.stamps import LAST_RELOADED_FROM, stamp_names

# A workload's cluster, namespace, kind and name.
Identity = tuple[str, ...]


def refuse_stale_workloads(repository: Repository, choice: Choice) -> Iterator[Result]:
    """Yield an error for each newly spared workload whose stamps were already stale at `HEAD`."""
    checkout, request, recorded = repository.checkout, repository.request, choice.baseline.recorded
    has_history = any(user.committed for user in recorded) or read_earlier_entries(checkout)
    if not (checkout.revision and has_history):
        return
    changed = git.list_changed(repository.top, checkout.revision)
    head = open_revision(repository.top, checkout.revision, checkout, changed)
    # A flag such as --edition may be the very change that is to be spared.
    for load in filter(None, (request.load_settings, request.load_earlier_settings)):
        asked = request._replace(load_settings=load, baseline=BaselineMode.KEEP, allow_empty=True)
        if recorded:
            stale = _find_stale_workloads(replace(repository, request=asked, checkout=head))
            recorded = [user for user in recorded if not stale.isdisjoint(_list_identities(user))]
    for user in recorded:
        message = (
            "already had stale stamps at HEAD, so its pods may still be running with old config; "
            f"run repo stamp --apps {user.built.applied_by.app.plain_name}, and add --no-restart "
            "only if the pods need no restart"
        )
        yield user.workload.resource.result("error", "baseline-refused", message)


def _find_stale_workloads(repository: Repository) -> set[Identity]:
    """Return the workloads that `repo stamp` would restart, less those that never had stamps.

    Stamps do not show which HMAC key made them. If no keyed stamp is right, the key is taken to be
    new, and a workload is stale only if it differs in another stamp too.
    """
    try:
        apps = build_without_stamps(repository, may_fail=True)
        choice = choose_stamps(repository, repository.decide(apps))
        entries = read_entries(repository.checkout)
    except ReloaderError:
        # The work tree may hold the cure for a commit that cannot be read.
        return set()
    stored: dict[Identity, list[Entry]] = {}
    for entry in entries:
        stored.setdefault((entry.cluster, *entry.workload), []).append(entry)
    final = {id(user): p.edit.stamps for p in choice.placements for user in p.users}
    stale: dict[Identity, bool] = {}
    is_key_new = True
    for user in choice.deployed:
        now = make_entry(user, user.cluster.name)
        own = [e for e in stored.get(_identify(user), ()) if e.committed == now.committed]
        if not (own or user.committed) or user.location.obstacle:
            continue
        keyed = list(filter(_is_keyed, user.workload.dependencies)) if _has_key(user) else []
        keyed_names = {name for d in keyed for name in _list_names(d)}
        stamps = final.get(id(user), user.stamps)
        changed = {stamp.name for stamp in {*stamps} ^ {*user.committed}}
        if own and changed:
            changed = list_changed_sources(own[0], now, user, is_partial=choice.view.is_partial)
            changed -= _list_fetched_sources(user) - dict(own[0].sources).keys()
        if keyed and not changed & keyed_names and user.kept in (None, Kept.SPARED):
            is_key_new = False
        if changed:
            stale[_identify(user)] = changed <= keyed_names
    return {key for key, is_only_keyed in stale.items() if not (is_only_keyed and is_key_new)}


def _list_identities(user: Deployed) -> list[Identity]:
    """Before edition 3, a HelmRelease has the stamps of its workloads."""
    app = user.built.app
    release = (user.cluster.name, app.own_namespace, "HelmRelease", app.declaration.name)
    return [_identify(user), *[release] * app.is_release]


def _identify(user: Deployed) -> Identity:
    resource = user.workload.resource
    return tuple(
        map(str.__str__, (user.cluster.name, resource.namespace, resource.kind, resource.name))
    )


def _list_fetched_sources(user: Deployed) -> set[str]:
    """Name the sources that come from fetched charts, which an earlier run may have lacked."""
    provenance = user.cluster.outcome.catalog.provenance
    return {
        f"{dependency.kind}/{dependency.name}"
        for dependency in user.workload.dependencies
        if any(provenance.find(source.resource).is_chart_fetched for source in dependency.sources)
    }


def _has_key(user: Deployed) -> bool:
    return bool(user.cluster.settings.hmac_key)


def _is_keyed(dependency: Dependency) -> bool:
    is_secret = dependency.kind == "Secret" and bool(dependency.hashes)
    return is_secret and any(source.holds_values for source in dependency.sources)


def _list_names(dependency: Dependency) -> list[str]:
    """Return what a source is called in an entry and in stamps."""
    kind, name = dependency.kind, dependency.name
    return [f"{kind}/{name}", *stamp_names(kind, name), LAST_RELOADED_FROM]
