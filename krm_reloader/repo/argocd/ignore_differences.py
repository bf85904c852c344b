"""Read `ignoreDifferences`, in an Application or in the ConfigMap argocd-cm."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from krm_reloader.kinds.paths import Path
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import IgnoredField, parse_pointer
from krm_reloader.regex import regex
from krm_reloader.render.globs import GOBWAS, matcher
from krm_reloader.repo.apps.root_files import list_searched
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.results import ReloaderError

CUSTOMIZATIONS = "resource.customizations"

_ARGO_CD_MANAGER = "argocd-controller"
# The field managers of Kubernetes itself, which never write a field of a pod template.
_CONTROL_PLANE_MANAGERS = {"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"}

_STRING = r'"[^"\\]*"'
_ARGUMENTS = r'(?>(?:"(?>(?:[^"\\]|\\.)*)"|[^()"]|\({}\))*)'
_JQ_TOKEN = regex(
    rf"""\.(?P<name> [A-Za-z_]\w* | {_STRING} )
    | \[ \s* (?P<index> \d* | {_STRING} ) \s* \]
    | (?P<select> select\( {_ARGUMENTS.format(_ARGUMENTS.format(_ARGUMENTS.format("")))} \) )
    | [\s|?] | \.(?!\.)""",
    re.VERBOSE,
)


class Rule(NamedTuple):
    """One item of `ignoreDifferences`. `setting` says where it is, for a message."""

    data: Data
    setting: str
    # False if the rule may be for another Argo CD, or may not be deployed at all.
    is_certain: bool = True

    def list_fields(self, resource: Resource, *, is_respected: bool) -> Iterator[IgnoredField]:
        """Yield the fields of an object that the rule covers.

        `is_respected` says that a sync leaves such a field as it is in the cluster.
        """
        if not self._selects(resource):
            return
        paths = [
            (parse_pointer(text), True) for text in self._list("jsonPointers") if text[:1] == "/"
        ]
        paths += map(parse_jq_path, self._list("jqPathExpressions"))
        # Only the cluster knows which fields a manager owns.
        managers = set(self._list("managedFieldsManagers")) - _CONTROL_PLANE_MANAGERS
        paths += [((), _ARGO_CD_MANAGER in managers)] if managers else []
        for path, is_exact in paths:
            if is_exact and self.is_certain:
                yield IgnoredField(path, self.setting, "kept" if is_respected else "no-sync")
            else:
                yield IgnoredField(path, self.setting, "unknown")

    def _selects(self, resource: Resource) -> bool:
        return all(
            matcher(str(self.data.get(key) or ""), GOBWAS)(getattr(resource, key))
            for key in ("kind", "group")
        ) and all(
            self.data.get(key) in (None, "", getattr(resource, key))
            for key in ("name", "namespace")
        )

    def _list(self, key: str) -> Sequence[str]:
        items = self.data.get(key)
        return list(map(str, items)) if isinstance(items, list) else ()


def parse_jq_path(expression: str) -> tuple[Path, bool]:
    """Return the path under which a jq expression selects, and whether it selects all of that path.

    >>> parse_jq_path('.metadata.annotations["a.b/c"]')
    (('metadata', 'annotations', 'a.b/c'), True)
    >>> parse_jq_path('.containers[]? | select(.name | test("a)")) | .env')
    (('containers', None, 'env'), False)
    >>> parse_jq_path(".spec | to_entries"), parse_jq_path(".spec.a, .spec.b")
    ((('spec',), False), ((), False))
    """
    path: list[str | None] = []
    position, is_exact = 0, True
    while token := _JQ_TOKEN.match(expression, position):
        position = token.end()
        is_exact &= not token["select"]
        if (step := token["name"] or token["index"]) is not None:
            path.append(step.strip('"') or None)
    rest = expression[position:]
    # These operators start another path from the top.
    return (() if "," in rest or "//" in rest else tuple(path)), is_exact and not rest


def search_global_rules(workspace: Workspace) -> list[Rule]:
    """Find argocd-cm's rules in any file, for an Argo CD that no app of the checkout installs."""
    checkout, rules = workspace.checkout, list[Rule]()
    for path in list_searched(workspace, checkout.find_files_containing(b"ignoreDifferences")):
        with suppress(ReloaderError):
            if CUSTOMIZATIONS in (text := checkout.read(path).text):
                roots = [document.root for document in Manifest(text, path).documents]
                rules += find_global_rules(roots, f"ignoreDifferences in {path}", is_certain=False)
    return rules


def find_global_rules(node: Any, setting: str, *, is_certain: bool) -> Iterator[Rule]:
    """Yield the rules of argocd-cm's keys, which may be at any depth, as in a chart's values."""
    if isinstance(node, list):
        node = dict(enumerate(node))
    for key, value in node.items() if isinstance(node, dict) else ():
        by_kind = {}
        if key == CUSTOMIZATIONS:
            overrides = _parse_mapping(value).items()
            by_kind = {kind: _parse_mapping(v).get("ignoreDifferences") for kind, v in overrides}
        elif (kind := str(key).removeprefix(f"{CUSTOMIZATIONS}.ignoreDifferences.")) != str(key):
            by_kind = {"*/*" if kind == "all" else kind.replace("_", "/"): value}
        else:
            yield from find_global_rules(value, setting, is_certain=is_certain)
        for name, text in by_kind.items():
            group, _, kind = str(name).rpartition("/")
            yield Rule(_parse_mapping(text) | {"group": group, "kind": kind}, setting, is_certain)


def _parse_mapping(value: Any) -> Data:
    if isinstance(value, str):
        with suppress(ReloaderError):
            value = next((document.root for document in Manifest(value, "").documents), None)
    return value if isinstance(value, dict) else {}
