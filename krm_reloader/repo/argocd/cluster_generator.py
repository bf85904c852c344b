"""The cluster generator, answered from the clusters that the config lists."""

from collections.abc import Sequence

from krm_reloader.manifests.fields import Data
from krm_reloader.repo.argocd.parameter_sets import flatten, normalize
from krm_reloader.settings.selectors import read_selector, selects
from krm_reloader.settings.table import Settings
from krm_reloader.yamltext.nodes import Route

IN_CLUSTER = {"name": "in-cluster", "server": "https://kubernetes.default.svc"}

# Argo CD finds its clusters by this label, so each has it.
_SECRET_TYPE = {"argocd.argoproj.io/secret-type": "cluster"}


def list_clusters(settings: Settings) -> list[Data] | None:
    """Return `repo.clusters`, where `in-cluster` needs no server. None if it is not set."""
    rows = settings.repo.get("clusters")
    # A row that only gives variables describes a cluster of Flux.
    clusters = [row for row in rows or () if row.keys() != {"name", "variables"}]
    if rows is None or (rows and not clusters):
        return None
    return [IN_CLUSTER | one if one["name"] == IN_CLUSTER["name"] else one for one in clusters]


def generate_from_clusters(
    generator: Data, at: Route, clusters: Sequence[Data], *, go: bool
) -> list[Data]:
    """Return a set for each cluster that the generator selects. `go` nests their keys."""
    selector = read_selector(generator, at)
    sets = []
    for cluster in clusters:
        metadata = {"labels": {**_SECRET_TYPE, **cluster.get("labels", {})}}
        if cluster.get("annotations"):
            metadata["annotations"] = cluster["annotations"]
        if selects(selector, metadata["labels"]):
            parameters = {**_identify(cluster), "metadata": metadata}
            sets.append(parameters if go else flatten(parameters))
    # The cluster that Argo CD runs in needs no Secret, and without one it has no labels.
    if not selector and all(parameters["server"] != IN_CLUSTER["server"] for parameters in sets):
        sets.append(_identify(IN_CLUSTER))
    return sets


def _identify(cluster: Data) -> Data:
    name = cluster.get("name", "")
    return {
        "name": name,
        "nameNormalized": normalize(name),
        "server": cluster.get("server", ""),
        "project": cluster.get("project", ""),
    }
