"""The stamps file, and its line in a kustomization. Users commit both: see docs/repo.md.

The file has one of kustomize's built-in PatchTransformers for each workload, so it needs no plugin
flag.

- The patches are sorted by kind, length of name, name and namespace. kustomize also matches a
  target by an object's earlier names, and this order applies the object's own patch last. A renamed
  copy can still inherit a stamp from its original, and `repo stamp` warns about that.
- kustomize runs `transformers` after it applies patches, the namespace and the name prefix, and
  Flux substitutes variables later. So a target has the final namespace and name, as regular
  expressions in which any `${VAR}` is escaped.
- A patch is usually a merge patch. RFC 6902 is used to edit a list, such as `postRenderers`, and
  where a merge would drop a null or a repeated env var. An RFC 6902 patch starts with `test`
  operations, so that a stale file fails the build instead of overwriting anything.
"""

import posixpath
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.files import KUSTOMIZATIONS, Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.locations.location import Draft, StampLocation
from krm_reloader.repo.locations.object_edits import ObjectEdit
from krm_reloader.repo.locations.patching import apply_patch
from krm_reloader.reports.patches import make_patch, rank_patch, target_for
from krm_reloader.results import ReloaderError, failure
from krm_reloader.stamping.targets.target import Addition
from krm_reloader.yamltext.nodes import TextError, value_at
from krm_reloader.yamltext.parse import parse_yaml
from krm_reloader.yamltext.render import dump

NAME = "krm-reloader.stamps.yaml"
# The second line keeps an Argo CD directory app from applying the file.
HEADER = (
    "# Written by `krm-reloader repo stamp`. Do not edit: run that command again.\n"
    "# +argocd:skip-file-rendering\n"
)


class StampPatch(NamedTuple):
    """The patch that stamps one workload, and its kustomize target."""

    target: Data
    body: Data | list[Data]


class InStampsFile(StampLocation):
    """`path` is the app's kustomization. `resource` is as its `transformers` see the workload."""

    holds_any_object = True

    @staticmethod
    def take_out(checkout: Checkout) -> Mapping[str, bytes | None]:
        emptied = set(checkout.list_named(NAME))
        # A kustomization may list a stamps file that someone has deleted.
        for path in checkout.list_named(*KUSTOMIZATIONS):
            if not checkout.is_link(path) and NAME.encode() in checkout.files[path].read():
                emptied.add(path_beside(path))
        return dict.fromkeys(emptied, b"")

    def read(self, checkout: Checkout) -> Resource:
        path, target, data = path_beside(self.path), target_for(self.resource), self.resource.data
        try:
            for patch in _read_patches(checkout.read(path)) if checkout.has(path) else ():
                if _identify(patch.target) == _identify(target):
                    data = apply_patch(data, patch.body)
        except ValueError:
            raise _refuse_damage(path) from None
        return self.resource if data is self.resource.data else self.resource.with_data(data)

    @classmethod
    def write(cls, draft: Draft, placed: Sequence[tuple[Self, ObjectEdit]]) -> None:
        by_object: dict[Hashable, tuple[Self, list[Addition]]] = {}
        for location, edit in placed:
            _, additions = by_object.setdefault(location.key, (location, []))
            additions += edit.list_additions(location.resource)
        patches: dict[str, list[StampPatch]] = {path: [] for path in draft.kustomizations}
        for location, additions in by_object.values():
            own = patches.setdefault(location.path, [])
            if body := make_patch(location.resource, additions, exact=True):
                own.append(StampPatch(target_for(location.resource), body))
        seen = {(at.path, _identify(target_for(at.resource))) for at, _ in by_object.values()}
        for kustomization, own in patches.items():
            _write_beside(draft, kustomization, own, seen)
        _remove_orphans(draft)


def _write_beside(
    draft: Draft, kustomization: str, patches: list[StampPatch], seen: set[Any]
) -> None:
    """`seen` has the kustomization and the target of each object whose patch the run decides."""
    path = path_beside(kustomization)
    old = draft.read(path) if draft.checkout.has(path) else None
    new = write_text(patches)
    if old and old.text != new and draft.is_hidden(kustomization):
        earlier = _read_patches(old)
        patches += [p for p in earlier if (kustomization, _identify(p.target)) not in seen]
        new = write_text(patches)
    listing = edit_line(draft.read(kustomization), is_listed=bool(patches))
    draft.put(kustomization, listing, ["transformers"])
    subjects = list_differences(old, new) if old or patches else []
    if subjects or not patches:
        draft.put(path, Text(path, new) if patches else None, subjects)


def _remove_orphans(draft: Draft) -> None:
    """Remove each stamps file that has no kustomization, as Flux would take it for manifests."""
    for path in draft.checkout.list_named(NAME):
        folder = posixpath.dirname(path)
        siblings = (posixpath.join(folder, other) for other in KUSTOMIZATIONS)
        if draft.is_decided(path) and not any(map(draft.checkout.has, siblings)):
            draft.put(path, None)


@lru_cache(maxsize=16)
def _read_patches(text: Text) -> list[StampPatch]:
    patches = []
    try:
        for document in Manifest(text.text, text.file, is_read_only=True).documents:
            target, body = (value_at(document.root, (field,)) for field in ("target", "patch"))
            if not isinstance(target, dict) or not isinstance(body, str):
                raise _refuse_damage(text.file)
            patches += [StampPatch(target, inner.root) for inner in parse_yaml(body, placed=False)]
    except (TextError, ReloaderError):
        raise _refuse_damage(text.file) from None
    return patches


def _identify(target: Data) -> tuple[str, ...]:
    return tuple(str(target.get(field)) for field in ("group", "kind", "namespace", "name"))


def _refuse_damage(path: str) -> ReloaderError:
    message = (
        "is damaged, and contains stamps that this run cannot regenerate; restore the file from "
        "Git (after a merge conflict, take either side), and run repo stamp again"
    )
    return failure("stamps-stale", message, file=path)


def list_stamped(checkout: Checkout) -> set[str]:
    """Return the kustomizations that have a stamps file."""
    return {
        path for path in checkout.list_named(*KUSTOMIZATIONS) if checkout.has(path_beside(path))
    }


def path_beside(kustomization: str) -> str:
    """Return the path of a kustomization's stamps file.

    >>> path_beside("apps/web/kustomization.yaml")
    'apps/web/krm-reloader.stamps.yaml'
    """
    return posixpath.join(posixpath.dirname(kustomization), NAME)


def write_text(patches: Iterable[StampPatch]) -> str:
    """Write a stamps file: a PatchTransformer for each patch, in a fixed order."""
    documents: dict[str, str] = {}
    for target, body in sorted(patches, key=_order_patch):
        name = _name_target(target)
        if name in documents:
            name += f" ({target.get('group')}/{target['version']})"
        documents[name] = dump(
            {
                "apiVersion": "builtin",
                "kind": "PatchTransformer",
                "metadata": {"name": name},
                "target": target,
                "patch": dump(body),
            }
        )
    return HEADER + "".join(f"---\n{document}" for document in documents.values())


def _name_target(target: Data) -> str:
    parts = filter(None, [target["kind"], target.get("namespace"), target["name"]])
    return re.sub(r"\\(.)", r"\1", "/".join(parts))


def _order_patch(patch: StampPatch) -> tuple[Any, ...]:
    target = patch.target
    name, namespace = target["name"], target.get("namespace", "")
    length, is_placed = rank_patch(name, namespace)
    return target["kind"], length, name, is_placed, namespace, str(target)


def list_differences(old: Text | None, new: str) -> list[str]:
    """Name the workloads whose patches differ. A formatter's changes to the file do not count.

    >>> patch = StampPatch({"kind": "Deployment", "version": "v1", "name": "web"}, {"a": "b"})
    >>> list_differences(None, write_text([patch]))
    ['Deployment/web']
    >>> with_crlf = Text(NAME, write_text([patch]).replace("\\n", "\\r\\n"))
    >>> list_differences(with_crlf, write_text([patch]))
    []
    """
    if old and old.text == new:
        return []
    after = _read_transformers(Text(NAME, new))
    try:
        before = _read_transformers(old) if old else {}
    except ReloaderError:
        return list(after) or ["invalid content"]
    names = [name for name in after | before if before.get(name) != after.get(name)]
    return names or ([] if list(before) == list(after) else ["order of the patches"])


def _read_transformers(text: Text) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for document in Manifest(text.text, text.file).documents:
        name = str(value_at(document.root, ("metadata", "name")))
        found.setdefault(name, []).append(document.root)
    return found


def edit_line(kustomization: Text, *, is_listed: bool) -> Text:
    """Return a kustomization that lists the stamps file or does not, with every other byte kept.

    >>> text = Text("kustomization.yaml", "resources: [web.yaml] # ours\\n")
    >>> print(edit_line(text, is_listed=True).text, end="")
    resources: [web.yaml] # ours
    transformers:
    - krm-reloader.stamps.yaml
    >>> edit_line(edit_line(text, is_listed=True), is_listed=False) == text
    True
    """
    if not is_listed and NAME not in kustomization.text:
        return kustomization
    manifest = Manifest(kustomization.text, kustomization.file)
    root = manifest.documents[0].root if manifest.documents else None
    listed = value_at(root, ("transformers",)) or []
    if not isinstance(root, dict) or not isinstance(listed, list):
        message = "must be a YAML mapping in which transformers is a list; fix the kustomization"
        raise failure("field-invalid", message, file=kustomization.file)
    others = [built for built in listed if posixpath.normpath(str(built)) != NAME]
    is_absent = others == listed
    # A transformer after ours could rename what the stamps were made for.
    is_last = not is_absent and others == listed[:-1]
    if is_last if is_listed else is_absent:
        return kustomization
    edited = {**root, "transformers": [*others, NAME] if is_listed else others}
    if not edited["transformers"]:
        del edited["transformers"]
    try:
        return kustomization._replace(
            text=manifest.source.edited([(manifest.documents[0], edited)])
        )
    except TextError as error:
        raise manifest.error(error) from None
