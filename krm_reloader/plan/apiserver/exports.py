"""Read a live export: what the server and others put there, and what the last apply did."""

import json
from fnmatch import fnmatchcase
from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.yamltext.nodes import MAX_DEPTH, Bare, value_at

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
SERVER_SET = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")

# The field managers that apply manifests. Controllers also apply, but only their own fields.
_APPLIERS = ("kubectl", "argocd-controller", "kustomize-controller", "helm", "helm-controller")
# Where each tool records the release or application that deployed an object.
_DEPLOYER_MARKS = (
    ("annotations", "meta.helm.sh/release-name"),
    ("annotations", "argocd.argoproj.io/tracking-id"),
    ("annotations", "config.k8s.io/owning-inventory"),
    ("labels", "kustomize.toolkit.fluxcd.io/name"),
)
# What a cluster makes without naming an owner, as kind and name.
_CLUSTER_MADE = (
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("Secret", "sh.helm.release.*"),
    ("Service", "kubernetes"),
    ("ServiceAccount", "default"),
    ("PersistentVolumeClaim", "*-*-[0-9]*"),
    ("Namespace", "default"),
    ("Namespace", "kube-*"),
    ("ClusterRole*", "system:*"),
    *((kind, "*") for kind in ("Endpoints", "EndpointSlice", "Event", "Lease", "Node")),
)


def looks_live(resource: Resource) -> bool:
    """Say whether an object has been through an API server."""
    return LAST_APPLIED in resource.annotations or any(map(resource.metadata.get, SERVER_SET))


def read_last_applied(resource: Resource, *, server_side: bool) -> Data | None:
    """Return the fields that the last apply set, or None if the export does not tell."""
    readers = (_read_annotation, _read_managed_fields)
    first, second = reversed(readers) if server_side else readers
    return first(resource) or second(resource) or None


def _read_annotation(resource: Resource) -> Data | None:
    try:
        data = json.loads(
            resource.annotation(LAST_APPLIED), parse_int=Bare, parse_float=Bare, parse_constant=Bare
        )
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) and _is_shallow(data) else None


def _is_shallow(data: Data) -> bool:
    level: list[Any] = [data]
    for _ in range(MAX_DEPTH):
        groups = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for group in groups for child in group if isinstance(child, dict | list)]
        if not level:
            return True
    return False


def _list_applies(resource: Resource) -> list[Data]:
    """Return the managed fields of server-side applies, by deploying tools if there are any."""
    entries = resource.metadata.get("managedFields")
    if not isinstance(entries, list):
        return []
    found = [
        entry
        for entry in entries
        if isinstance(entry, dict) and entry.get("operation") == "Apply"
        if not entry.get("subresource")
    ]
    return [entry for entry in found if entry.get("manager") in _APPLIERS] or found


def _read_managed_fields(resource: Resource) -> Data | None:
    applies = _list_applies(resource)
    owned = _select_owned(resource.data, applies[0].get("fieldsV1")) if applies else None
    return owned if isinstance(owned, dict) else None


def _select_owned(value: Any, fields: Any) -> Any:
    """Return the part of `value` that a set of managed fields names."""
    if not isinstance(fields, dict):
        return None
    names = {key[2:]: below for key, below in fields.items() if str(key).startswith("f:")}
    if names or isinstance(value, dict):
        return {
            name: _select_owned(value_at(value, (name,)), below) for name, below in names.items()
        }
    if not isinstance(value, list):
        return value
    if not fields:
        return _drop_scalars(value)
    wanted = {_read_item_key(str(key)): below for key, below in fields.items()}
    names_used = {tuple(name for name, _ in key) for key in wanted if key}
    items = []
    for item in value:
        if not isinstance(item, dict):
            continue
        for used in names_used:
            key = tuple((name, str(item.get(name))) for name in used)
            if isinstance(own := _select_owned(item, wanted.get(key)), dict):
                items.append(own | dict(key))
    return items


def _drop_scalars(value: Any) -> Any:
    """Drop the scalars from a list that is owned as a whole: any could be a server's default."""
    if isinstance(value, dict):
        kept = (key for key in value if key == "name" or isinstance(value[key], dict | list))
        return {key: _drop_scalars(value[key]) for key in kept}
    return [_drop_scalars(item) for item in value] if isinstance(value, list) else value


def _read_item_key(text: str) -> tuple[tuple[str, str], ...]:
    """Read the key of a list's item in managed fields.

    >>> _read_item_key('k:{"port":80,"protocol":"TCP"}')
    (('port', '80'), ('protocol', 'TCP'))
    """
    try:
        return tuple((k, str(v)) for k, v in json.loads(text.removeprefix("k:")).items())
    except (ValueError, AttributeError, RecursionError):
        return ()


def find_deployers(resource: Resource) -> set[str]:
    """Return who deployed an object: the names of releases or apps, or else of the tools."""
    found = ((key, value_at(resource.metadata, (field, key))) for field, key in _DEPLOYER_MARKS)
    named = {f"{key}={text.partition(':')[0]}" for key, text in found if isinstance(text, str)}
    tools = {str(entry.get("manager")) for entry in _list_applies(resource)}
    return named or tools | (resource.annotations.keys() & {LAST_APPLIED})


def is_made_by_others(resource: Resource, ours: set[str]) -> bool:
    """Say whether a live object was deployed by someone who is not one of the deployers `ours`."""
    if resource.metadata.get("ownerReferences"):
        return True
    if ours:
        return ours.isdisjoint(find_deployers(resource))
    return not find_deployers(resource) and any(
        fnmatchcase(resource.kind, kind) and fnmatchcase(resource.name, name)
        for kind, name in _CLUSTER_MADE
    )
