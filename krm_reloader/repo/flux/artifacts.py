"""The files that Flux would have of a Flux source, such as a checkout less what is ignored."""

from collections.abc import Iterator
from contextlib import nullcontext
from threading import Lock
from typing import NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.render.model import unavailable
from krm_reloader.repo.apps.model import Feed, Lookup
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.checkout.files import File
from krm_reloader.repo.checkout.listing import Listing
from krm_reloader.repo.checkout.urls import Address, RepositoryTop
from krm_reloader.repo.flux import sourceignore
from krm_reloader.repo.flux.artifact_generators import (
    generate_artifact,
    join_inside,
    list_used_sources,
)
from krm_reloader.yamltext.nodes import Route, value_at
from krm_reloader.yamltext.scalars import TRUE_WORDS

SOURCE_GROUP = "source.toolkit.fluxcd.io"
GENERATOR_GROUP = "source.extensions.fluxcd.io"
BOOTSTRAP_NAME = "flux-system"
# What is left of a variable that is not in Git, or that is encrypted.
UNFILLED = regex(r"\$\{|sops-[0-9a-f]{16}")
UNFILLED_REASON = (
    "contains a variable whose value is not in Git; set the variable in repo.variables"
)

_DEEPEST = 10
_SPEC = ("spec",)


class SourceRef(NamedTuple):
    """Names a GitRepository, an OCIRepository, a Bucket or an ExternalArtifact."""

    kind: str
    namespace: str
    name: str

    @classmethod
    def read(cls, data: Data, at: Route, namespace: str) -> "SourceRef":
        """Read a reference that an object in `namespace` holds."""
        kind, own, name = [fields.text(data, key, at) for key in cls._fields]
        return cls(kind or "GitRepository", own or namespace, name)

    def __str__(self) -> str:
        return "/".join(self)

    def find(self, lookup: Lookup) -> Resource | None:
        """Return the object that the reference names, if an app provides it."""
        found = lookup(SOURCE_GROUP, self.kind, self.namespace)
        return next((resource for resource in found if resource.name == self.name), None)

    def read_feed(self, lookup: Lookup) -> Feed:
        """Return how commits reach the apps of this Flux source."""
        found = self.find(lookup)
        url, ref, _ = self.make_address(found)
        branch = str(value_at(ref, ("name",)) or value_at(ref, ("branch",)) or "")
        waits = ""
        for upstream in (self, *self._list_generator_inputs(lookup)):
            resource = upstream.find(lookup)
            if resource and str(value_at(resource.data, ("spec", "suspend"))) in TRUE_WORDS:
                waits = f"the {upstream.kind} {upstream.namespace}/{upstream.name} is resumed"
        return Feed(url, branch.removeprefix("refs/heads/"), waits, str(self))

    def make_address(self, found: Resource | None = None) -> Address:
        """Return the names of the Flux source, with the URL and the ref of its object."""
        spec = found and found.data.get("spec")
        url, ref = value_at(spec, ("url",)), value_at(spec, ("ref",))
        names = (str(self), f"{self.namespace}/{self.name}", self.name)
        return Address(url if isinstance(url, str) else "", ref, names)

    def _list_generator_inputs(self, lookup: Lookup) -> Iterator["SourceRef"]:
        """Yield the Flux sources from which an ArtifactGenerator makes this ExternalArtifact."""
        if self.kind == "ExternalArtifact":
            for generator in lookup(GENERATOR_GROUP, "ArtifactGenerator", self.namespace):
                with generator.checked():
                    used = list_used_sources(fields.mapping(generator.data, "spec", ()), self.name)
                    yield from (SourceRef.read(item, at, self.namespace) for at, item in used)


Files = dict[str, File]


class Artifacts:
    """Makes each artifact once. `own` has the `own_sources` of each cluster's bootstrap."""

    def __init__(self, workspace: Workspace) -> None:
        self.own: dict[str, dict[SourceRef, str]] = {}
        self._workspace = workspace
        self._lock = Lock()
        self._kept: dict[object, Checkout] = {}
        self._assembled: list[Checkout] = []

    def make(self, flux_source: SourceRef, cluster: str, lookup: Lookup) -> Checkout:
        """Return a source's artifact, or raise `Unavailable`."""
        with self._lock:
            return self._make(flux_source, cluster, lookup, 0)

    def _assemble(self, files: Files) -> Checkout:
        for artifact in self._assembled:
            if artifact.files.changes == files:
                return artifact
        self._assembled.append(Checkout(self._workspace.checkout.copies, Listing(files)))
        return self._assembled[-1]

    def _make(self, flux_source: SourceRef, cluster: str, lookup: Lookup, depth: int) -> Checkout:
        if depth > _DEEPEST:
            raise unavailable(
                f"its Flux source {flux_source} is generated from itself, which is a cycle"
            )

        def get_other(reference: Data, at: Route) -> Checkout:
            other = SourceRef.read(reference, at, flux_source.namespace)
            return self._make(other, cluster, lookup, depth + 1)

        found, own = flux_source.find(lookup), self.own.get(cluster, {})
        addresses = [(other.make_address(other.find(lookup)), top) for other, top in own.items()]
        if flux_source.name == BOOTSTRAP_NAME and flux_source.kind != "ExternalArtifact":
            addresses.append((flux_source.make_address(), "."))
        if top := self._workspace.urls.find(flux_source.make_address(found), addresses):
            with found.checked() if found else nullcontext():
                spec = fields.mapping(found.data, "spec", ()) if found else {}
                artifact = self._drop_ignored(top, spec, flux_source.kind == "GitRepository")
                for at, item in fields.mappings(spec, "include", _SPEC):
                    reference = fields.mapping(item, "repository", at)
                    start = fields.text(item, "fromPath", at)
                    end = fields.text(item, "toPath", at) or fields.text(reference, "name", at)
                    included = _move_files(get_other(reference, at), start, end)
                    artifact = self._assemble(_move_files(artifact, ".", ".") | included)
            return artifact
        if flux_source.kind == "ExternalArtifact":
            for generator in lookup(GENERATOR_GROUP, "ArtifactGenerator", flux_source.namespace):
                with generator.checked():
                    spec = fields.mapping(generator.data, "spec", ())
                    if (files := generate_artifact(spec, flux_source.name, get_other)) is not None:
                        return self._assemble(files)
        if UNFILLED.search(str(flux_source)):
            raise unavailable(f"its spec.sourceRef {UNFILLED_REASON}")
        cure = f"pass a local copy with --checkout {flux_source.name}=PATH"
        raise unavailable(
            f"its Flux source {flux_source} does not point to this repository; {cure}"
        )

    def _drop_ignored(self, top: RepositoryTop, spec: Data, is_git: bool) -> Checkout:
        ignore = fields.text(spec, "ignore", _SPEC)
        sparse = tuple(
            str(p).removeprefix("./") for p in fields.sequence(spec, "sparseCheckout", _SPEC)
        )
        key = (top, ignore, sparse, is_git)
        if key not in self._kept:
            view = top.checkout.select_folder(top.folder)
            self._kept[key] = sourceignore.hide_ignored(view, ignore, is_git=is_git, sparse=sparse)
        return self._kept[key]


def _move_files(artifact: Checkout, start: str, end: str) -> Files:
    """Return the files in the folder `start`, with the paths that they would have under `end`."""
    inner = artifact.select_folder(join_inside(start))
    return {join_inside(end, path): inner.files[path] for path in inner.paths}
