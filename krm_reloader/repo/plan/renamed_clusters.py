"""A cluster is named by its folder or its neighbours, so a commit can change the name alone."""

from collections.abc import Sequence

from krm_reloader.repo.apps.model import BuiltApp, RepoApp
from krm_reloader.yamltext.nodes import value_at


def match_renamed_clusters(olds: Sequence[BuiltApp], news: Sequence[BuiltApp]) -> list[BuiltApp]:
    """Give each cluster that is only in the base the name of the new one that is most like it."""
    before, after = _by_cluster(olds), _by_cluster(news)
    likeness = {
        (old, new): _likeness(before[old], after[new])
        for old in sorted(before.keys() - after.keys())
        for new in sorted(after.keys() - before.keys())
    }
    names: dict[str, str] = {}
    for old, new in sorted(likeness, key=likeness.__getitem__, reverse=True):
        if likeness[old, new] and old not in names and new not in names.values():
            names[old] = new

    def renamed(app: RepoApp) -> RepoApp:
        cluster, destination = (names.get(name, name) for name in (app.cluster, app.destination))
        return app._replace(cluster=cluster, destination=destination)

    return [
        built._replace(app=renamed(built.app), ancestors=tuple(map(renamed, built.ancestors)))
        for built in olds
    ]


def _by_cluster(apps: Sequence[BuiltApp]) -> dict[str, dict[str, RepoApp]]:
    found: dict[str, dict[str, RepoApp]] = {}
    for app in (built.app for built in apps if not built.app.is_bootstrap):
        found.setdefault(app.target_cluster, {})[app.name] = app
    return found


def _likeness(olds: dict[str, RepoApp], news: dict[str, RepoApp]) -> int:
    """Count the apps of one name and destination, and twice those that are equal."""
    count = 0
    for name in olds.keys() & news.keys():
        old, new = olds[name].declaration.data, news[name].declaration.data
        if value_at(old, ("spec", "destination")) == value_at(new, ("spec", "destination")):
            count += 1 + (old == new)
    return count
