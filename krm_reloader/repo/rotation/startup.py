"""What must be ready before what, when Flux builds a cluster from nothing.

A release that reads a Secret's hash cannot be installed before the Secret exists. So nothing that
the Secret needs may wait for that release.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from krm_reloader.kinds.paths import find, parse_path
from krm_reloader.kinds.producers import EXTERNAL_SECRET, SECRET_STORES, STORE_REFS
from krm_reloader.manifests import fields
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.repo.rotation.external_secret import name_secret
from krm_reloader.yamltext.nodes import strings_in, value_at

_LOGIN_KINDS = ("ConfigMap", "ExternalSecret", "Secret", "ServiceAccount")
_OPERATOR_IMAGE = regex(r"(?:[\w.:-]+/)+external-secrets[:@]\S+")
# The first label of a host's name, as in https://vault.vault.svc:8200.
_SERVICE_IN_URL = regex(r"\w+://([a-z0-9-]+)")


class _Step(NamedTuple):
    """An object becomes ready, or else the objects of the app that it declares are applied."""

    resource: Resource
    is_ready: bool


class Startup:
    """The order in which one cluster's objects start.

    `owners` gives each object the Kustomization or HelmRelease that applies it, or None. `uses`
    gives each HelmRelease the ExternalSecrets that its workloads need.
    """

    def __init__(
        self,
        owners: Mapping[Resource, Resource | None],
        uses: Mapping[Resource, Sequence[Resource]],
    ) -> None:
        self._owners = owners
        self._uses = uses
        self._needs: dict[_Step, list[_Step]] = {}

    def waits_for(self, external_secret: Resource, release: Resource) -> bool:
        """Say whether an ExternalSecret, its store or the operator waits for a HelmRelease."""
        pending = [_Step(external_secret, True)]
        seen = set(pending)
        while pending:
            step = pending.pop()
            if step not in self._needs:
                with step.resource.checked():
                    self._needs[step] = list(self._list_needs(*step))
            new = set(self._needs[step]) - seen
            seen |= new
            pending += new
        return _Step(release, False) in seen

    @cached_property
    def operators(self) -> list[Resource]:
        """The Deployments of External Secrets Operator, and the HelmReleases named after it."""
        return [resource for resource in self._owners if _is_operator(resource)]

    def _list_needs(self, resource: Resource, is_ready: bool) -> Iterator[_Step]:
        if owner := self._owners.get(resource):
            yield _Step(owner, False)
        if is_ready:
            yield _Step(resource, False)
            waited = self._list_waited_for(resource)
        else:
            waited = self._find_listed(resource, "dependsOn")
        yield from (_Step(other, True) for other in waited)

    def _list_waited_for(self, resource: Resource) -> Iterator[Resource]:
        group_kind = (resource.group, resource.kind)
        if group_kind == EXTERNAL_SECRET:
            yield from self.operators
            for path in STORE_REFS:
                for _, reference in find(resource.data, parse_path(f"spec.{path}")):
                    kind = value_at(reference, ("kind",)) or "SecretStore"
                    for store in self._find(
                        kind, value_at(reference, ("name",)), resource.namespace
                    ):
                        yield store
                        yield from self._list_copied_secrets(resource, store)
        elif group_kind in SECRET_STORES:
            yield from self._list_store_inputs(resource)
        elif resource.kind == "HelmRelease":
            yield from self._uses.get(resource, ())
        elif resource.kind == "Kustomization":
            if fields.flag(fields.mapping(resource.data, "spec", ()), "wait", ("spec",)):
                yield from (other for other, owner in self._owners.items() if owner is resource)
            yield from self._find_listed(resource, "healthChecks")

    def _list_store_inputs(self, store: Resource) -> Iterator[Resource]:
        """Yield the server that a store calls, and the objects that the store logs in with."""
        words = set(strings_in(value_at(store.data, ("spec", "provider"))))
        hosts = {host for word in words for host in _SERVICE_IN_URL.findall(word)}
        for other in self._owners:
            if other.kind in _LOGIN_KINDS:
                is_input = _name_made(other) in words and _is_visible(store, other.namespace)
            else:
                is_input = other.kind in ("Service", "HelmRelease") and other.name in hosts
            if is_input:
                yield other

    def _list_copied_secrets(self, external: Resource, store: Resource) -> Iterator[Resource]:
        """Yield what makes the Secrets that an ExternalSecret reads from the cluster itself."""
        provider = value_at(store.data, ("spec", "provider", "kubernetes"))
        if provider is None:
            return
        namespace = value_at(provider, ("remoteNamespace",)) or "default"
        words = set(
            strings_in([value_at(external.data, ("spec", f)) for f in ("data", "dataFrom")])
        )
        for other in self._owners:
            is_secret = other.kind in ("Secret", "ExternalSecret") and other.namespace == namespace
            if is_secret and ("find" in words or _name_made(other) in words):
                yield other

    def _find_listed(self, app: Resource, field: str) -> Iterator[Resource]:
        if app.group.endswith(".toolkit.fluxcd.io"):
            for _, entry in fields.mappings(fields.mapping(app.data, "spec", ()), field, ("spec",)):
                namespace = entry.get("namespace") or app.namespace
                yield from self._find(entry.get("kind") or app.kind, entry.get("name"), namespace)

    def _find(self, kind: object, name: object, namespace: object) -> list[Resource]:
        namesakes = self._by_name.get((str(kind), str(name)), [])
        return [resource for resource in namesakes if _is_visible(resource, namespace)]

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Resource]]:
        found: dict[tuple[str, str], list[Resource]] = {}
        for resource in self._owners:
            found.setdefault((resource.kind, resource.name), []).append(resource)
        return found


def _name_made(resource: Resource) -> str:
    return name_secret(resource) if resource.kind == "ExternalSecret" else resource.name


def _is_visible(resource: Resource, namespace: object) -> bool:
    # kustomize gives a namespace even to a ClusterSecretStore, since it does not know the kind.
    return resource.kind == "ClusterSecretStore" or resource.namespace in ("", namespace)


def _is_operator(resource: Resource) -> bool:
    if resource.kind == "HelmRelease":
        chart = value_at(resource.data, ("spec", "chart", "spec", "chart"))
        names = (resource.name, chart, value_at(resource.data, ("spec", "chartRef", "name")))
        return "external-secrets" in names
    is_deployment = resource.kind == "Deployment"
    return is_deployment and any(map(_OPERATOR_IMAGE.fullmatch, strings_in(resource.data)))
