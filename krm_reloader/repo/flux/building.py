"""Build one Kustomization: kustomize with the spec's fields, then variables, then metadata."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.render import App, Kustomize, Unavailable
from krm_reloader.render.go_yaml import Readings
from krm_reloader.repo.apps.model import Build, Gap, Lookup, RepoApp
from krm_reloader.repo.apps.workspace import Rendered, Workspace
from krm_reloader.repo.checkout.copies import Checkout, join
from krm_reloader.repo.flux.artifacts import UNFILLED, UNFILLED_REASON
from krm_reloader.repo.flux.folders import find_kustomization, list_build_inputs, list_resources
from krm_reloader.repo.flux.lenient import list_corrections
from krm_reloader.repo.flux.substitution import Substitution
from krm_reloader.repo.locations.location import StampLocation, refuse_stamps
from krm_reloader.repo.locations.own_file import InOwnFile
from krm_reloader.repo.locations.stamps_file import InStampsFile
from krm_reloader.results import first_fault
from krm_reloader.yamltext.nodes import value_at, with_value
from krm_reloader.yamltext.render import Flow

_SPEC = ("spec",)
_RENAMES = {"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"}


@dataclass(eq=False)
class FluxBuild:
    """One app's build. It is also the `Locator` of the objects that it gives."""

    _app: RepoApp
    _artifact: Checkout
    _workspace: Workspace

    def run(self, lookup: Lookup) -> Build:
        """Return what kustomize-controller would apply."""
        if gap := self._find_unfilled_path():
            return Build(gap=gap)
        options = self._make_options()
        is_empty = not (self._kustomization or self._listed or options.append["components"])
        try:
            rendered = Rendered([]) if is_empty else self._render(self._folder, options)
        except Unavailable as error:
            return Build(gap=Gap(first_fault(error), self.list_inputs()))
        output = "".join(text.text for text in rendered.texts)
        filled = self.substitution.run(output, lookup)
        resources = list(map(_drop_sops_keys, add_common_metadata(filled, self._spec)))
        return Build(
            resources=resources,
            inputs=self._find_originals(
                self._artifact.copies.locate(p)[1] for p in rendered.inputs
            ),
            locator=self,
            variables=self.substitution.describe_use(),
            provenance=self.substitution.find_provenance(resources),
        )

    @cached_property
    def kustomizations(self) -> list[str]:
        """The kustomizations that can take a stamps file."""
        folders = [self._folder] if self._kustomization else self._subfolders
        return list(filter(None, map(self._find_own_kustomization, folders)))

    def list_stamp_holders(self) -> frozenset[str]:
        """Return every path of the checkout that `locate` could name."""
        files = (join(self._folder, name) for name in self._listed)
        return self._find_originals(filter(self._artifact.has, files)).union(self.kustomizations)

    def locate(self, resource: Resource) -> StampLocation:
        """Say where the stamps of one of the build's objects go."""
        built = self.substitution.read_original(resource)
        if self._kustomization:
            return _make_location(InStampsFile, self._find_original(self._kustomization), built)
        for part, found in self._by_origin.get((built.group, built.kind, built.name), []):
            if not self._spec.get("targetNamespace") and found.namespace != built.namespace:
                continue
            if part in self._subfolders:
                return _make_location(InStampsFile, self._find_own_kustomization(part), found)
            return _make_location(InOwnFile, self._find_original(part), found)
        obstacle = (
            "it is created by a kustomize component or a patch, so it has no file to stamp; add "
            "a kustomization.yaml to the app's folder"
        )
        return refuse_stamps(built, obstacle)

    @cached_property
    def substitution(self) -> Substitution:
        """How the build's variables are filled in."""
        return Substitution(self._app, self._workspace)

    @property
    def _spec(self) -> Data:
        spec: Data = self._app.declaration.data["spec"]
        return spec

    @cached_property
    def _kustomization(self) -> str | None:
        return find_kustomization(self._artifact, self._folder)

    @cached_property
    def _listed(self) -> list[str]:
        return [] if self._kustomization else list(list_resources(self._artifact, self._folder))

    @cached_property
    def _subfolders(self) -> list[str]:
        return list(filter(self._artifact.is_folder, (join(self._folder, n) for n in self._listed)))

    def _find_unfilled_path(self) -> Gap | None:
        """Report a `path` or a component that holds a variable whose value Git does not show."""
        path = fields.text(self._spec, "path", _SPEC)
        components = fields.sequence(self._spec, "components", _SPEC)
        folders = [path, *(f"{path}/{component}" for component in components)]
        if not any(map(UNFILLED.search, folders)):
            return None
        # The variable may stand for any text, so each file under the text before it may be read.
        starts = (posixpath.dirname(UNFILLED.split(f"./{folder}/")[0]) for folder in folders)
        inputs = set[str]()
        for start in map(posixpath.normpath, starts):
            inputs.update(
                self._artifact.list_under(start), list_build_inputs(self._artifact, start)
            )
        field = "path" if UNFILLED.search(path) else "components"
        reason = f"its spec.{field} {UNFILLED_REASON}"
        return Gap(reason, self._find_originals(inputs))

    def list_inputs(self) -> frozenset[str]:
        """Return the files of the checkout that a build would read, had it all that it needs."""
        components = (
            posixpath.join(self._folder, name) for name in self._make_options().append["components"]
        )
        folders = map(posixpath.normpath, (self._folder, *components))
        return self._find_originals(
            p for folder in folders for p in list_build_inputs(self._artifact, folder)
        )

    @cached_property
    def _folder(self) -> str:
        path = fields.text(self._spec, "path", _SPEC)
        relative = posixpath.normpath(path.lstrip("/") or ".")
        if self._artifact.leads_out(relative):
            message = f'"{path}" points outside the repository; use a path inside the repository'
            raise self._app.declaration.error("path-outside", message, ("spec", "path"))
        folder, _ = self._artifact.follow(relative)
        if folder is None or self._artifact.has(folder):
            source = value_at(self._spec, ("sourceRef", "name"))
            message = (
                f'"{path}" is not a folder in the Flux source; check the path and '
                ".sourceignore, or pass the Flux source's root folder with --checkout "
                f"{source}=PATH"
            )
            raise self._app.declaration.error("render-failed", message, ("spec", "path"))
        return folder

    def _make_options(self) -> Kustomize:
        spec = self._spec
        replace = self._corrections | {
            name: fields.text(spec, key, _SPEC) for key, name in _RENAMES.items() if spec.get(key)
        }
        if not self._kustomization:
            replace["resources"] = self._listed
        if spec.get("buildMetadata"):
            replace["buildMetadata"] = fields.sequence(spec, "buildMetadata", _SPEC)
        elif self._kustomization and not self._own.strings("resources"):
            # Flux adds this so that kustomize accepts a kustomization with nothing in it.
            replace["buildMetadata"] = ["originAnnotations"]
        append: dict[str, list[Any]] = {
            "patches": [
                {key: patch[key] for key in ("patch", "target") if key in patch}
                for _, patch in fields.mappings(spec, "patches", _SPEC)
            ],
            "components": list(map(str, fields.sequence(spec, "components", _SPEC))),
        }
        if merges := fields.sequence(spec, "patchesStrategicMerge", _SPEC):
            append["patchesStrategicMerge"] = list(map(Flow(json=True).value, merges))
        if operations := fields.mappings(spec, "patchesJson6902", _SPEC):
            append["patchesJson6902"] = [
                {"target": patch.get("target"), "patch": Flow(json=True).value(patch.get("patch"))}
                for _, patch in operations
            ]
        return Kustomize(
            replace=replace,
            append=append,
            images=[
                self._merge_image(image) for _, image in fields.mappings(spec, "images", _SPEC)
            ],
            ignore_missing_components=fields.flag(spec, "ignoreMissingComponents", _SPEC),
        )

    @cached_property
    def _own(self) -> Readings:
        path = self._kustomization
        return Readings.of(self._artifact.read(path)) if path else Readings([], "")

    @cached_property
    def _corrections(self) -> dict[str, Any]:
        return list_corrections(next(iter(self._own.nodes), None))

    def _merge_image(self, image: Data) -> Data:
        """Lay an item of `images` over the kustomization's own item of that name."""
        items = self._corrections.get("images") or self._own.at("images").nodes
        own: Data = next(
            (item for item in items if value_at(item, ("name",)) == image.get("name")), {}
        )
        if image.get("newTag") or image.get("digest"):
            own = {key: value for key, value in own.items() if key not in ("newTag", "digest")}
        return own | {key: value for key, value in image.items() if value}

    def _render(self, folder: str, options: Kustomize) -> Rendered:
        root = self._artifact.folder
        return self._workspace.render(App(root / folder, options), self._workspace.policy(root))

    def _find_original(self, path: str) -> str | None:
        return self._workspace.checkout.find_original(self._artifact, path)

    def _find_originals(self, paths: Iterable[str]) -> frozenset[str]:
        return frozenset(filter(None, map(self._find_original, paths)))

    def _find_own_kustomization(self, folder: str) -> str | None:
        file = find_kustomization(self._artifact, folder)
        return self._find_original(file) if file else None

    @cached_property
    def _by_origin(self) -> dict[tuple[str, str, str], list[tuple[str, Resource]]]:
        """Return what each file and subfolder gives, by its final group, kind and name."""
        prefix, suffix = (self._spec.get(key) or "" for key in ("namePrefix", "nameSuffix"))
        found: dict[tuple[str, str, str], list[tuple[str, Resource]]] = {}
        for part in (join(self._folder, name) for name in self._listed):
            is_folder = part in self._subfolders
            texts = (
                self._render(part, Kustomize()).texts if is_folder else [self._artifact.read(part)]
            )
            for resource in (r for text in texts for r in self._workspace.read(text)):
                key = (resource.group, resource.kind, f"{prefix}{resource.name}{suffix}")
                found.setdefault(key, []).append((part, resource))
        return found


def add_common_metadata(resources: list[Resource], spec: Data) -> list[Resource]:
    """Return the objects with the labels and annotations of a spec's `commonMetadata`."""
    common = fields.mapping(spec, "commonMetadata", _SPEC)
    for section in ("labels", "annotations"):
        if added := fields.mapping(common, section, ("spec", "commonMetadata")):
            resources = [_add_metadata(resource, section, added) for resource in resources]
    return resources


def _make_location(
    kind: type[StampLocation], path: str | None, resource: Resource
) -> StampLocation:
    if path is None:
        return refuse_stamps(resource, "its files are in another repository")
    return kind(path, resource)


def _drop_sops_keys(resource: Resource) -> Resource:
    """Flux decrypts a generator's env file first, so SOPS' own entries never become keys."""
    data = resource.data.get("data")
    if resource.kind != "Secret" or not isinstance(data, dict) or "sops_mac" not in data:
        return resource
    kept = {key: value for key, value in data.items() if not str(key).startswith("sops_")}
    return resource.with_data(with_value(resource.data, ("data",), kept))


def _add_metadata(resource: Resource, section: str, added: Data) -> Resource:
    with resource.checked():
        present = fields.mapping(resource.metadata, section, ("metadata",))
    return resource.with_data(with_value(resource.data, ("metadata", section), present | added))
