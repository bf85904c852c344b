"""Write plan/apiserver/shapes.json and kinds/scopes.json from a real API server.

In shapes.json, `kinds` maps a group, kind and version to an entry of `types`. Types and merge keys
come from OpenAPI, and defaults from dry runs. A type with other defaults in another place has
variants, such as `JobSpec/2`. After an upgrade of Kubernetes, run `make shapes`, read the diff, and
run tests/e2e/run test_plan.py.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scripts.shapes.defaults import learn
from scripts.shapes.dry_runs import DryRun, dry_runs
from scripts.shapes.schemas import Data, Node, unfold
from tests.support.control_plane import Cluster, control_plane
from tests.support.programs import ROOT

# These plugins add what depends on the cluster, or reject an object before the webhook sees it.
_NO_ADMISSION = {
    "disable-admission-plugins": "DefaultTolerationSeconds,Priority,RuntimeClass,ServiceAccount,"
    "StorageObjectInUseProtection,TaintNodesByCondition"
}
# A kind's scope is worth knowing even if it is not yet served by default.
_EVERY_KIND = {"runtime-config": "api/all=true", "feature-gates": "AllAlpha=true,AllBeta=true"}


def _get(cluster: Cluster, url: str) -> Any:
    return json.loads(cluster.kubectl("get", "--raw", url).stdout)


def _discover(cluster: Cluster) -> Iterator[tuple[str, Data]]:
    """Yield each API version with each of its resources, a group's preferred version first."""
    groups = _get(cluster, "/apis")["groups"]
    versions = [version["groupVersion"] for group in groups for version in group["versions"]]
    for version in ["v1", *versions]:
        for resource in _get(cluster, _prefix(version))["resources"]:
            if "/" not in resource["name"]:
                yield version, resource


def _prefix(version: str) -> str:
    return f"/apis/{version}" if "/" in version else f"/api/{version}"


def scopes(cluster: Cluster) -> dict[str, list[str]]:
    """Return the cluster-scoped kinds by group."""
    found: dict[str, set[str]] = {}
    for version, resource in _discover(cluster):
        if not resource["namespaced"]:
            found.setdefault(version.rpartition("/")[0], set()).add(resource["kind"])
    return {group: sorted(found[group]) for group in sorted(found)}


def shapes(cluster: Cluster, dry_run: DryRun) -> Data:
    """Return the shapes of every kind that can be applied."""
    definitions = _get(cluster, "/openapi/v2")["definitions"]
    by_kind = {
        (f"{named['group']}/{named['version']}".removeprefix("/"), named["kind"]): name
        for name, schema in definitions.items()
        for named in schema.get("x-kubernetes-group-version-kind", ())
    }
    kinds: dict[str, dict[str, str]] = {}
    types: dict[str, Data] = {}
    for version, resource in _discover(cluster):
        if "patch" in resource["verbs"]:
            root = unfold({"$ref": by_kind[version, resource["kind"]]}, definitions)
            _probe(root, version, resource, dry_run)
            group, _, short_version = version.rpartition("/")
            kinds.setdefault(f"{group}/{resource['kind']}", {})[short_version] = _fold(root, types)
    release = _get(cluster, "/version")["gitVersion"]
    return {"kubernetes": release, "kinds": _sorted(kinds), "types": _sorted(types)}


def _probe(root: Node, version: str, resource: Data, dry_run: DryRun) -> None:
    namespace = "/namespaces/default" if resource["namespaced"] else ""
    url = f"{_prefix(version)}{namespace}/{resource['name']}"
    head = {"apiVersion": version, "kind": resource["kind"], "metadata": {"name": "probe"}}
    learn(root, lambda body: dry_run(url, head | body))
    # The answer's metadata is the probe's own name and managed fields, not a default.
    root.defaults["metadata"] = {}


def _fold(node: Node, types: dict[str, Data]) -> str:
    """Add a struct to `types` and return its name there, which is `JobSpec/2` for a variant."""
    if not node.children:
        return node.type
    fields: Data = {}
    defaults = dict(node.defaults)
    for name, child in node.children.items():
        child_type, traits = _fold(child, types), dict(child.traits)
        if isinstance(defaults.get(name), dict) and child.children:
            if "defaults" in types[child_type]:
                # The struct's own defaults fill it.
                defaults[name] = {}
            elif _is_empty(defaults[name]):
                del defaults[name]
                traits["emptyIsAbsent"] = True
        fields[name] = [child_type, traits] if traits else child_type
    entry = {"fields": fields} | ({"defaults": defaults} if defaults else {})
    name, variant = node.type, 1
    while types.setdefault(name, entry) != entry:
        variant += 1
        name = f"{node.type}/{variant}"
    return name


def _is_empty(value: Any) -> bool:
    return all(map(_is_empty, value.values())) if isinstance(value, dict) else not value


def _sorted(table: Data) -> Data:
    return dict(sorted(table.items()))


def _as_json(value: Any, levels: int) -> str:
    """Write one entry to a line for `levels` levels, so that a diff shows which types changed."""
    if not levels or not isinstance(value, dict):
        return json.dumps(value, separators=(",", ":"))
    lines = (f"{json.dumps(key)}:{_as_json(item, levels - 1)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def main() -> None:
    """Start two control planes in turn, and write a file from each."""
    package = ROOT / "krm_reloader"
    with (
        tempfile.TemporaryDirectory() as folder,
        control_plane(Path(folder), _NO_ADMISSION) as cluster,
        dry_runs(cluster) as dry_run,
    ):
        (package / "plan/apiserver/shapes.json").write_text(
            _as_json(shapes(cluster, dry_run), 2) + "\n"
        )
    with (
        tempfile.TemporaryDirectory() as folder,
        control_plane(Path(folder), _EVERY_KIND) as cluster,
    ):
        (package / "kinds/scopes.json").write_text(_as_json(scopes(cluster), 1) + "\n")


if __name__ == "__main__":
    main()
