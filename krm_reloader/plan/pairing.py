"""Match each object of NEW with the object of OLD that an apply would update."""

from typing import NamedTuple

from krm_reloader.kinds.scopes import crd_scopes, is_cluster_scoped
from krm_reloader.manifests.reading import GroupKind
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apiserver import exports
from krm_reloader.plan.reasons import join_names
from krm_reloader.results import Result

_Scopes = dict[GroupKind, bool]


class _Identity(NamedTuple):
    """An object's group, kind and name, and its namespace, which is empty if cluster-scoped."""

    name: tuple[str, str, str]
    namespace: str


class Pair(NamedTuple):
    """An object on either side or both, and the namespace that it lands in."""

    old: Resource | None
    new: Resource | None
    namespace: str

    @property
    def resource(self) -> Resource:
        """The newest version."""
        resource = self.new or self.old
        assert resource
        return resource

    @property
    def is_live(self) -> bool:
        """Whether OLD is an export. If NEW has the same server fields, they were left in Git."""
        old, new = self.old, self.new
        if not old or not exports.looks_live(old):
            return False
        if not new or not exports.looks_live(new):
            return True
        return any(old.metadata.get(key) != new.metadata.get(key) for key in exports.SERVER_SET)


def pair_objects(
    old: list[Resource], new: list[Resource], namespace: str, results: list[Result]
) -> list[Pair]:
    """Return NEW's objects with their matches, then OLD's other objects that the manifests made."""
    crds = crd_scopes([*old, *new])
    olds, news = (_index_objects(side, namespace, crds, results) for side in (old, new))
    matches = {key: olds.pop(key) for key in news if key in olds}
    unmatched = {key: resource for key, resource in news.items() if key not in matches}
    for new_key, old_key in _match_across_namespaces(olds, unmatched, namespace).items():
        matches[new_key] = olds.pop(old_key)
    pairs = [_make_pair(matches.get(key), resource, key, crds) for key, resource in news.items()]
    ours = {mark for match in matches.values() for mark in exports.find_deployers(match)}
    for key, resource in olds.items():
        pair = _make_pair(resource, None, key, crds)
        if not (pair.is_live and exports.is_made_by_others(resource, ours)):
            pairs.append(pair)
    return pairs


def _match_across_namespaces(
    olds: dict[_Identity, Resource], news: dict[_Identity, Resource], namespace: str
) -> dict[_Identity, _Identity]:
    """Match objects of one name where a side names no namespace, and only one match fits."""
    by_name: dict[tuple[str, ...], list[_Identity]] = {}
    for key in olds:
        by_name.setdefault(key.name, []).append(key)
    claims: dict[_Identity, list[_Identity]] = {}
    for key, resource in news.items():
        candidates = by_name.get(key.name, [])
        if not resource.namespace and not namespace:
            _refuse_ambiguity(resource, [olds[candidate] for candidate in candidates])
        else:
            # If an exported object has no namespace, its kind is cluster-scoped.
            candidates = [
                candidate
                for candidate in candidates
                if not olds[candidate].namespace
                and (not namespace or exports.looks_live(olds[candidate]))
            ]
        if len(candidates) == 1:
            claims.setdefault(candidates[0], []).append(key)
    return {keys[0]: old_key for old_key, keys in claims.items() if len(keys) == 1}


def _make_pair(old: Resource | None, new: Resource | None, key: _Identity, crds: _Scopes) -> Pair:
    pair = Pair(old, new, key.namespace)
    named = next((side.namespace for side in (new, old) if side and side.namespace), "")
    group, kind, _ = key.name
    # Without its CRD, only an export or a name like ClusterIssuer shows a custom kind's scope.
    sounds_global = kind.startswith("Cluster") and kind != "Cluster" and (group, kind) not in crds
    if key.namespace and (named or pair.is_live or sounds_global):
        return pair._replace(namespace=named)
    return pair


def _index_objects(
    resources: list[Resource], namespace: str, crds: _Scopes, results: list[Result]
) -> dict[_Identity, Resource]:
    found: dict[_Identity, Resource] = {}
    for resource in resources:
        is_global = is_cluster_scoped(resource.group, resource.kind, crds)
        place = "" if is_global else resource.namespace or namespace or "default"
        key = _Identity((resource.group, resource.kind, resource.name), place)
        if key in found and found[key].data != resource.data:
            message = (
                "is defined more than once, and the plan uses only the last copy; remove the "
                "other copies, or run kustomize build first"
            )
            results.append(resource.warning("plan-duplicate-object", message))
        found[key] = resource
    return found


def _refuse_ambiguity(resource: Resource, candidates: list[Resource]) -> None:
    if len(candidates) > 1 and any(map(exports.looks_live, candidates)):
        places = join_names(sorted(candidate.namespace for candidate in candidates), 5)
        raise resource.error(
            "plan-namespace-ambiguous",
            f"has no namespace, and the cluster export has an object with this name in {places}; "
            "choose a namespace with --namespace",
        )
