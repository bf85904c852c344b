"""Stamps for a HelmRelease, whose chart we never render."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from krm_reloader.kinds.rows import SOURCE_KINDS, Kind, Part
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.patterns import is_name, matcher, matches_whole
from krm_reloader.stamping.references import Reference
from krm_reloader.stamping.selection import Annotated, Annotation, Choices, choose, joined
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.resolving import viewpoint
from krm_reloader.stamping.stamps import (
    Stamp,
    annotation_name,
    is_stamp_annotation,
    quote_annotation,
)
from krm_reloader.stamping.targets.annotation_map import annotation_stamps
from krm_reloader.stamping.targets.target import Addition, Target, part_routes
from krm_reloader.yamltext.nodes import Route, TextError, value_at, with_value
from krm_reloader.yamltext.parse import parse_yaml
from krm_reloader.yamltext.render import dump
from krm_reloader.yamltext.secret_text import reveal

WORKLOADS = "krm-reloader.dev/workloads"
# The first line of each patch in the entry that `repo stamp` writes in edition 3.
PATCH_MARK = "# Written by `krm-reloader repo stamp`.\n"

# kustomize ignores the patch's own kind and name, so the name is free to mark the entry as ours.
_MARK = "krm-reloader"
_PATCH_HEAD = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": _MARK}}
# Never a Job: its template is immutable, and Helm's hooks go through post-renderers too.
PATCHED_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
_SELECTOR = {"group": "apps", "kind": f"({'|'.join(PATCHED_KINDS)})"}
_ANNOTATIONS = ("spec", "template", "metadata", "annotations")
_PATCH = ("kustomize", "patches", 0)


class PostRenderer(Target):
    """One entry at the end of a HelmRelease's post-renderers, which annotates the chart's pods."""

    def __init__(self, release: Resource, route: Route, fixed: int) -> None:
        super().__init__(route, fixed, [])
        self.variables_route = route
        spec = fields.mapping(release.data, "spec", ())
        self.namespace = fields.text(spec, "targetNamespace", ("spec",))
        parent = value_at(release.data, route[:-1]) or {}
        self._entries = fields.sequence(parent, str(route[-1]), route[:-1])
        self._selector = dict(_SELECTOR)
        if pattern := _workloads_pattern(release):
            self._selector["name"] = pattern

    def _read_values(self, release: Resource, catalog: Catalog) -> None:
        from krm_reloader.stamping.targets.release_values import ReleaseValues

        self._values = ReleaseValues(release, catalog.namespace_of(release), catalog)
        self.release = "{Namespace}/{Name}".format_map(self._values.release)
        view, catalog = viewpoint(release).moved_to(self.namespace), catalog.for_pods_of(release)
        stamped = {stamp.name for stamp in self.present()}
        self.references = [
            Reference(kind, name, self._values.strings[name], namespace=self.namespace)
            for name in filter(is_name, self._values.strings)
            for kind in SOURCE_KINDS
            # A source that has a stamp and is not in the input may only be out of view.
            if catalog.find(kind, name, view) or annotation_name(kind, name) in stamped
        ]

    @classmethod
    def find(
        cls, resource: Resource, kind: Kind, part: Part, catalog: Catalog | None
    ) -> Iterator[Target]:
        # With none of these it is only a kustomize patch, whose list would replace its base's.
        if fields.mapping(resource.data, "spec", ()).keys() & {"chart", "chartRef", "interval"}:
            for route, fixed, references in part_routes(resource.data, part):
                target = cls(resource, route, fixed)
                if catalog:
                    target._read_values(resource, catalog)
                target.references += references
                yield target

    @staticmethod
    def stamps_in_entry(key: Any, value: Any) -> dict[str, Any]:
        text = value_at(value, (*_PATCH, "patch")) if isinstance(value, dict) else None
        if not isinstance(text, str) or _MARK not in text:
            return {}
        with suppress(TextError):
            roots = [document.root for document in parse_yaml(reveal(text))]
            stamps = value_at(roots, (0, *_ANNOTATIONS))
            if isinstance(stamps, dict) and all(map(is_stamp_annotation, stamps)):
                # An entry that holds anything more is the user's, and must not be replaced.
                selector = value_at(value, (*_PATCH, "target"))
                is_ours = roots == [_patch(stamps)] and value == _entry(selector, text)
                return stamps if is_ours else {}
        return {}

    def pod_annotations(self, resource: Resource) -> Sequence[Annotated]:
        # The values can also annotate the chart's own sources, where these two belong.
        for_sources = ("/match", "/ignore")
        return [
            found._replace(
                values={k: v for k, v in found.values.items() if not str(k).endswith(for_sources)}
            )
            for found in self._values.annotations
        ]

    def choices(self, on_workload: list[Annotated], keys: dict[str, str]) -> Choices:
        in_values = [choose([annotated], (), keys) for annotated in self._values.annotations]
        return joined(choose(on_workload, (), keys), in_values)

    def present(self) -> list[Stamp]:
        return [
            Stamp(self.route, name, value if isinstance(value, str) else "")
            for entry in self._entries
            for name, value in self.stamps_in_entry(None, entry).items()
        ]

    def has_exactly(self, stamps: list[Stamp]) -> bool:
        return self._with_stamps(stamps) == self._entries

    def place(
        self, dependencies: list[Dependency], strategy: str, namespace: str, clashes: list[Stamp]
    ) -> list[Stamp]:
        return annotation_stamps(self.route, dependencies)

    def write(self, data: Data, stamps: list[Stamp]) -> Data:
        entries = self._with_stamps(stamps)
        return data if entries == self._entries else self._put(data, entries)

    def additions(self, stamps: list[Stamp]) -> list[Addition]:
        if not stamps:
            return []
        ours = (i for i, entry in enumerate(self._entries) if is_our_entry(entry))
        entry = self._with_stamps(stamps)[-1:]
        return [Addition(self.route, _MARK, entry, next(ours, None), (*_PATCH, "target"))]

    def _with_stamps(self, stamps: list[Stamp]) -> list[Any]:
        """Return the user's entries, and then ours. An entry that is right keeps its text."""
        own = [entry for entry in self._entries if not is_our_entry(entry)]
        if not stamps:
            return own
        wanted = {name: quote_annotation(name, value) for _, name, value in sorted(stamps)}
        for entry in self._entries:
            is_selected_alike = value_at(entry, (*_PATCH, "target")) == self._selector
            if is_selected_alike and self.stamps_in_entry(None, entry) == wanted:
                return [*own, entry]
        return [*own, _entry(self._selector, dump(_patch(wanted)))]


def is_our_entry(entry: Any) -> bool:
    """Say whether a post-renderer holds our stamps and nothing else, in the form of any edition."""
    return is_per_workload(entry) or bool(PostRenderer.stamps_in_entry(None, entry))


def is_per_workload(entry: Any) -> bool:
    """Say whether a post-renderer is ours, with a patch for each workload."""
    patches = value_at(entry, _PATCH[:-1])
    if not (patches and isinstance(patches, list) and entry == {"kustomize": {"patches": patches}}):
        return False
    return all(str(value_at(patch, ("patch",))).startswith(PATCH_MARK) for patch in patches)


def is_selected_by(release: Resource, workload: Resource) -> bool:
    """Say whether a release's `workloads` annotation, if it has one, selects a chart's workload."""
    pattern = _workloads_pattern(release)
    return not pattern or matches_whole(pattern, workload.name)


def _workloads_pattern(release: Resource) -> str:
    if pattern := release.annotation(WORKLOADS).strip():
        matcher(pattern, Annotation(pattern, release, ("metadata", "annotations", WORKLOADS)))
    return pattern


def _patch(stamps: Data) -> Any:
    return with_value(_PATCH_HEAD, _ANNOTATIONS, stamps)


def _entry(selector: Any, patch: str) -> Data:
    return {"kustomize": {"patches": [{"target": selector, "patch": patch}]}}
