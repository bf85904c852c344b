"""Tell which fields are cosmetic: an object's own version labels, and those in `ignoreChanges`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import Route

_VERSION_KEYS = {
    *("app.kubernetes.io/version", "chart", "helm.sh/chart", "version"),
    "controller-gen.kubebuilder.io/version",
    "gateway.networking.k8s.io/bundle-version",
    "operator.prometheus.io/version",
}
_OWN_MAPS = (("metadata", "labels"), ("metadata", "annotations"))
# A plan compares a source's keys by their bytes, whichever of these holds them.
_CONTENT_FIELD = regex(r"\A(?:stringData|binaryData)(?=\.|\Z)")


class CosmeticFields:
    """The cosmetic fields of one object."""

    def __init__(self, resource: Resource, ignore_changes: Iterable[str]) -> None:
        self._paths = []
        for glob in ignore_changes:
            kind, _, rest = glob.partition("/")
            # A name can hold a colon, as `system:nodes` does, and so can a key in brackets.
            head, bracket, tail = rest.partition('["')
            name, _, path = head.rpartition(":")
            is_kind = fnmatchcase(resource.kind.lower(), kind.lower())
            if is_kind and fnmatchcase(resource.name, name):
                self._paths.append(_use_dots(path + bracket + tail))

    def __contains__(self, route: Route) -> bool:
        is_version = route[:-1] in _OWN_MAPS and route[-1] in _VERSION_KEYS
        return is_version or self.is_ignored(route)

    def is_ignored(self, route: Route) -> bool:
        """Say whether `ignoreChanges` names the field, or a parent of the field."""
        if not self._paths:
            return False
        fields = (".".join(map(str, route[:end])) for end in range(len(route), 0, -1))
        return any(
            fnmatchcase(_CONTENT_FIELD.sub("data", field), path)
            for field in fields
            for path in self._paths
        )

    def ignores_key(self, key: str) -> bool:
        """Say whether `ignoreChanges` names a key of a source, or of a SealedSecret."""
        return self.is_ignored(("data", key)) or self.is_ignored(("spec", "encryptedData", key))


def _use_dots(path: str) -> str:
    """Write a field path with dots only, since a glob reads brackets as a set of characters.

    >>> _use_dots('spec.containers[app].env[].labels["a.b/*"]'), _use_dots("stringData.token")
    ('spec.containers.app.env.*.labels.a.b/*', 'data.token')
    """
    dotted = re.sub(r'\["?([^\]"]*)"?\]', lambda step: f".{step[1] or '*'}", path)
    return _CONTENT_FIELD.sub("data", dotted)
