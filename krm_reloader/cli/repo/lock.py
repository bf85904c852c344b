"""Run `repo lock`: choose the cluster, read the export if there is one, and write the lock."""

import os
from typing import NamedTuple

from krm_reloader.cli.console import UsageError
from krm_reloader.cli.context import hmac_key, read_input
from krm_reloader.cli.lock import LockOutput
from krm_reloader.cli.repo.invocation import Invocation
from krm_reloader.inputs import Input
from krm_reloader.locking import lock_file
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo import locks
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.repository import Repository
from krm_reloader.repo.stamps.build import take_stamps_out
from krm_reloader.reports.terminal import counted
from krm_reloader.results import failure, printable
from krm_reloader.stamping.sources.locks import LockEntry, read_lock


class LockOptions(NamedTuple):
    """The options of `repo lock`. `export` is a path, or `-` for stdin."""

    export: str | None
    cluster: str
    name: str
    update: LockOutput


def run_lock(invocation: Invocation, repository: Repository, asked: LockOptions) -> int:
    """Print or rewrite one cluster's lock."""
    options, update, key = invocation.options, asked.update, hmac_key()
    if update.file:
        repository.check_output_path(update.file)
    export, replaced = _read_export(invocation, asked.export), update.replaced
    old = replaced.lock if replaced else None
    apps = repository.build_apps(take_stamps_out(repository.checkout, repository.settings.edition))
    cluster = _choose_cluster({c.name: c for c in repository.decide(apps)}, asked.cluster, replaced)
    if export:
        exported, left_out = update.exported(export, cluster.settings, key, options)
        entries, missing = locks.list_from_export(cluster, exported)
        missing += left_out
        if any(built.build.gap for built in apps) or repository.request.entries:
            entries = update.kept(entries, exported)
    else:
        exported, entries, missing = {}, locks.list_from_git(cluster, key, old), []
        if not (entries or old or options.allow_empty):
            message = (
                "there is nothing to lock: stdin is empty, and no app that uses the Argo CD "
                "plugin needs a ConfigMap or Secret from another app; pipe in the output of: "
                "kubectl get secrets,configmaps --all-namespaces -o yaml"
            )
            raise failure("lock-export-invalid", message)
        # Git says for certain that a source is gone.
        replaced = replaced and replaced._replace(prune=True)
    invocation.report(repository, missing)
    head = lock_file.Head(asked.name, cluster.name, is_from_git=export is None)
    key_id = lock_file.key_id_for(entries, key)
    update.write(lock_file.lock_text(entries, exported, key_id, replaced, head))
    if update.file:
        invocation.say(_describe(update.file, cluster.name, entries, old))
    return 0


def _describe(file: str, cluster: str, entries: list[LockEntry], old: Resource | None) -> str:
    """Say what was locked, and which sources changed. Only their names are printed."""
    changes = locks.compare_entries(read_lock(old) if old else [], entries)
    lines = [f"{label}: {change}" for label, change in changes.items()]
    lines.append(f"Locked {counted(len(entries), 'object')} of the cluster {cluster} in {file}.")
    if not changes:
        lines.append("No ConfigMap or Secret changed.")
    elif old:
        lines.append("To restart the workloads that use the changed objects, run repo stamp.")
    else:
        lines.append(
            "The new lock file changes the stamps of workloads that use these objects. To avoid "
            "restarts, run repo stamp --no-restart."
        )
    return "".join(f"{printable(line)}\n" for line in lines)


def _read_export(invocation: Invocation, path: str | None) -> Input | None:
    """Read the export. With no `--export`, a terminal or a blank stdin means that there is none."""
    if path is not None:
        return read_input([path], invocation.options)
    if os.isatty(0):
        return None
    piped = read_input([], invocation.options._replace(allow_empty=True))
    return piped if piped.texts[0].text.strip() else None


def _choose_cluster(
    clusters: dict[str, Cluster], name: str, replaced: lock_file.Replaced | None
) -> Cluster:
    earlier = replaced.lock.data.get("cluster", "") if replaced else ""
    if name and earlier and name != earlier:
        raise UsageError(
            f"the lock file is for the cluster {earlier}; use another file for the cluster {name}"
        )
    name = name or earlier
    if not name and len(clusters) == 1:
        return next(iter(clusters.values()))
    if name not in clusters:
        raise UsageError(
            f"each lock file covers one cluster; pass --cluster with one of: {', '.join(clusters)}"
        )
    return clusters[name]
