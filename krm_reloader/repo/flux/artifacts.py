"""The files that Flux would have of a Flux source, such as a checkout less what is ignored."""

import glob
import posixpath
import re
from collections.abc import Iterator, Mapping
from threading import Lock
from typing import NamedTuple

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.render.globs import DOUBLESTAR, GO_PATH, matcher
from krm_reloader.render.model import unavailable
from krm_reloader.repo.apps.model import Lookup
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.checkout.files import File
from krm_reloader.repo.checkout.urls import Address
from krm_reloader.repo.flux import sourceignore
from krm_reloader.yamltext.nodes import Route, value_at

SOURCE_GROUP = "source.toolkit.fluxcd.io"
GENERATOR_GROUP = "source.extensions.fluxcd.io"
BOOTSTRAP_NAME = "flux-system"
# What is left of a variable that is not in Git, or that is encrypted.
UNFILLED = re.compile(r"\$\{|sops-[0-9a-f]{16}")
UNFILLED_REASON = "holds a variable whose value is not in Git; give the value under repo.variables"

_DEEPEST = 10


class SourceRef(NamedTuple):
    """Names a GitRepository, an OCIRepository, a Bucket or an ExternalArtifact."""

    kind: str
    namespace: str
    name: str

    @classmethod
    def read(cls, data: Data, at: Route, namespace: str) -> "SourceRef":
        """Read a reference that an object in `namespace` holds."""
        kind, own, name = (fields.text(data, key, at) for key in cls._fields)
        return cls(kind or "GitRepository", own or namespace, name)

    def __str__(self) -> str:
        return "/".join(self)

    def find(self, lookup: Lookup) -> Resource | None:
        """Return the object that the reference names, if an app provides it."""
        found = lookup(SOURCE_GROUP, self.kind, self.namespace)
        return next((resource for resource in found if resource.name == self.name), None)

    def make_address(self, found: Resource | None = None) -> Address:
        """Return the names of the Flux source, with the URL and the ref of its object."""
        url, ref = (value_at(found and found.data, ("spec", key)) for key in ("url", "ref"))
        names = (str(self), f"{self.namespace}/{self.name}", self.name)
        return Address(url if isinstance(url, str) else "", ref, names)


Files = dict[str, File]


class Artifacts:
    """Makes each artifact once. `own` has the `own_sources` of each cluster's bootstrap."""

    def __init__(self, workspace: Workspace) -> None:
        self.own: dict[str, dict[SourceRef, str]] = {}
        self._workspace = workspace
        self._lock = Lock()
        self._kept: dict[tuple[Checkout, str, str, bool], Checkout] = {}
        self._assembled: list[Checkout] = []

    def of(self, flux_source: SourceRef, cluster: str, lookup: Lookup) -> Checkout:
        """Return a source's artifact, or raise `Unavailable`."""
        with self._lock:
            return self._make(flux_source, cluster, lookup, 0)

    def _assemble(self, files: Files) -> Checkout:
        for artifact in self._assembled:
            if artifact.files == files:
                return artifact
        self._assembled.append(Checkout(self._workspace.checkout.copies, files))
        return self._assembled[-1]

    def _make(self, flux_source: SourceRef, cluster: str, lookup: Lookup, depth: int) -> Checkout:
        if depth > _DEEPEST:
            raise unavailable(f"its source {flux_source} is made from itself")
        found, own = flux_source.find(lookup), self.own.get(cluster, {})
        addresses = [(other.make_address(other.find(lookup)), top) for other, top in own.items()]
        if flux_source.name == BOOTSTRAP_NAME and flux_source.kind != "ExternalArtifact":
            addresses.append((flux_source.make_address(), "."))
        if place := self._workspace.urls.find(flux_source.make_address(found), addresses):
            ignore = value_at(found.data, ("spec", "ignore")) if found else ""
            artifact = self._drop_ignored(
                *place, str(ignore or ""), flux_source.kind == "GitRepository"
            )
            for other, start, end in _list_includes(found, flux_source.namespace):
                included = self._make(other, cluster, lookup, depth + 1)
                added = {
                    _join(end, path): file for path, file in _select_files(included, start).items()
                }
                artifact = self._assemble(_select_files(artifact, ".") | added)
            return artifact
        if flux_source.kind == "ExternalArtifact":
            for generator in lookup(GENERATOR_GROUP, "ArtifactGenerator", flux_source.namespace):
                with generator.checked():
                    spec = fields.mapping(generator.data, "spec", ())
                    for at, made in fields.mappings(spec, "artifacts", ("spec",)):
                        if made.get("name") == flux_source.name:
                            aliases = _read_aliases(spec, flux_source.namespace)
                            inputs = {
                                alias: self._make(aliases[alias], cluster, lookup, depth + 1)
                                for alias in aliases.keys() & _list_used_aliases(made, at)
                            }
                            return self._assemble(_copy_files(made, at, inputs))
        if UNFILLED.search(str(flux_source)):
            raise unavailable(f"its spec.sourceRef {UNFILLED_REASON}")
        cure = f"pass --checkout {flux_source.name}=PATH"
        raise unavailable(f"its source {flux_source} is not this checkout; {cure}")

    def _drop_ignored(self, checkout: Checkout, folder: str, ignore: str, is_git: bool) -> Checkout:
        key = (checkout, folder, ignore, is_git)
        if key not in self._kept:
            top = checkout.select_folder(folder)
            self._kept[key] = top.without(sourceignore.read_rules(top, ignore, is_git=is_git))
        return self._kept[key]


def _join(*paths: str) -> str:
    """Join paths, and keep the result inside its root, as Flux does.

    >>> _join("./apps/", "../../web"), _join("/", "")
    ('web', '.')
    """
    return posixpath.normpath("/".join(["/.", *paths])).lstrip("/") or "."


def _select_files(artifact: Checkout, folder: str) -> Files:
    """Return the files in a folder, by their paths from it."""
    inner = artifact.select_folder(_join(folder))
    return {path: inner.files[path] for path in inner.paths}


def _list_includes(
    flux_source: Resource | None, namespace: str
) -> list[tuple[SourceRef, str, str]]:
    """Return each repository that a GitRepository includes, from which folder, and to which."""
    if flux_source is None:
        return []
    with flux_source.checked():
        includes = []
        for at, item in fields.mappings(
            fields.mapping(flux_source.data, "spec", ()), "include", ("spec",)
        ):
            other = SourceRef.read(fields.mapping(item, "repository", at), at, namespace)
            end = fields.text(item, "toPath", at) or other.name
            includes.append((other, fields.text(item, "fromPath", at), end))
        return includes


def _read_aliases(spec: Data, namespace: str) -> dict[str, SourceRef]:
    return {
        fields.text(item, "alias", at): SourceRef.read(item, at, namespace)
        for at, item in fields.mappings(spec, "sources", ("spec",))
    }


def _list_used_aliases(artifact: Data, at: Route) -> set[str]:
    copies = fields.mappings(artifact, "copy", at)
    return {fields.text(copy, "from", route)[1:].partition("/")[0] for route, copy in copies}


def _copy_files(artifact: Data, at: Route, inputs: Mapping[str, Checkout]) -> Files:
    """Carry out the `copy` list of one artifact of an ArtifactGenerator."""
    made: Files = {}
    for route, copy in fields.mappings(artifact, "copy", at):
        alias, _, pattern = fields.text(copy, "from", route)[1:].partition("/")
        if alias not in inputs:
            raise fields.FieldError((*route, "from"), "names no alias of spec.sources; add it")
        end = fields.text(copy, "to", route).removeprefix("@artifact")
        excluded = [
            matcher(str(item), DOUBLESTAR) for item in fields.sequence(copy, "exclude", route)
        ]
        strategy = fields.text(copy, "strategy", route)
        for path, target in _list_copies(inputs[alias], pattern, end):
            names = (path, posixpath.basename(path), path.removeprefix(pattern.rstrip("*")))
            if any(matches(name) for matches in excluded for name in names):
                continue
            if strategy == "Extract" or (strategy == "Merge" and target in made):
                cure = f"pass --checkout {artifact['name']}=PATH"
                raise unavailable(f"its artifact is made with the strategy {strategy}; {cure}")
            made[target] = inputs[alias].files[path]
    return made


def _list_copies(flux_source: Checkout, pattern: str, end: str) -> Iterator[tuple[str, str]]:
    """Yield each path that a pattern selects, and its path in the artifact."""
    start = _join(pattern)
    if pattern.endswith("/**") and not glob.has_magic(folder := pattern.removesuffix("/**")):
        yield from (
            (_join(folder, path), _join(end, path)) for path in _select_files(flux_source, folder)
        )
    elif glob.has_magic(pattern):
        # Flux uses Go's `fs.Glob` here, and copies each folder that matches with all of its files.
        matches, depth = matcher(start, GO_PATH), start.count("/") + 1
        chosen = (path for path in flux_source.paths if matches("/".join(path.split("/")[:depth])))
        yield from ((path, _join(end, path)) for path in chosen)
    elif flux_source.has(start):
        yield start, _join(end, posixpath.basename(start) if end.endswith("/") else "")
    else:
        # As with `cp -r`, a folder is copied into the destination under its own name.
        name = posixpath.basename(start)
        yield from (
            (_join(start, path), _join(end, name, path))
            for path in _select_files(flux_source, start)
        )
