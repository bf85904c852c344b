"""The files that Flux would have of a source: a checkout less what is ignored, or copies of it."""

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
from krm_reloader.repo.checkout.copies import Checkout, is_same_repository
from krm_reloader.repo.checkout.files import File
from krm_reloader.repo.flux import sourceignore
from krm_reloader.yamltext.nodes import Route, value_at

SOURCE_GROUP = "source.toolkit.fluxcd.io"
GENERATOR_GROUP = "source.extensions.fluxcd.io"
BOOTSTRAP_NAME = "flux-system"
# What is left of a variable that is not in Git, or that is encrypted.
UNFILLED = re.compile(r"\$\{|sops-[0-9a-f]{16}")
UNFILLED_REASON = "holds a variable whose value is not in Git; give the value under repo.variables"

_PINS = ("tag", "semver", "commit", "digest")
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

    def mapped(self, workspace: Workspace, url: str = "") -> tuple[Checkout, str] | None:
        """Return what `--checkout` gives for the source, by its most exact name."""
        names = filter(None, [str(self), f"{self.namespace}/{self.name}", self.name, url])
        return next(filter(None, map(workspace.mapped, names)), None)


Files = dict[str, File]


class Artifacts:
    """Makes each artifact once. `own` gives, by cluster, the folder of each source of its roots."""

    def __init__(self, workspace: Workspace) -> None:
        self.own: dict[str, dict[SourceRef, str]] = {}
        self._workspace = workspace
        self._lock = Lock()
        self._kept: dict[tuple[Checkout, str, str, bool], Checkout] = {}
        self._assembled: list[Checkout] = []

    def of(self, source: SourceRef, cluster: str, lookup: Lookup) -> Checkout:
        """Return a source's artifact, or raise `Unavailable`."""
        with self._lock:
            return self._make(source, cluster, lookup, 0)

    def _assemble(self, files: Files) -> Checkout:
        for artifact in self._assembled:
            if artifact.files == files:
                return artifact
        self._assembled.append(Checkout(self._workspace.checkout.copies, files))
        return self._assembled[-1]

    def _make(self, source: SourceRef, cluster: str, lookup: Lookup, depth: int) -> Checkout:
        if depth > _DEEPEST:
            raise unavailable(f"its source {source} is made from itself")
        found = _find(source, lookup)
        place = source.mapped(self._workspace, _url(found)) or self._here(source, cluster, lookup)
        if place:
            ignore = value_at(found.data, ("spec", "ignore")) if found else ""
            artifact = self._less_ignored(*place, str(ignore or ""), source.kind == "GitRepository")
            for other, start, end in _includes(found, source.namespace):
                included = self._make(other, cluster, lookup, depth + 1)
                added = {_joined(end, path): file for path, file in _in(included, start).items()}
                artifact = self._assemble(_in(artifact, ".") | added)
            return artifact
        if source.kind == "ExternalArtifact":
            for generator in lookup(GENERATOR_GROUP, "ArtifactGenerator", source.namespace):
                with generator.checked():
                    spec = fields.mapping(generator.data, "spec", ())
                    for at, made in fields.mappings(spec, "artifacts", ("spec",)):
                        if made.get("name") == source.name:
                            aliases = _aliases(spec, source.namespace)
                            inputs = {
                                alias: self._make(aliases[alias], cluster, lookup, depth + 1)
                                for alias in aliases.keys() & _aliases_used(made, at)
                            }
                            return self._assemble(_generated(made, at, inputs))
        if UNFILLED.search(str(source)):
            raise unavailable(f"its spec.sourceRef {UNFILLED_REASON}")
        cure = f"pass --checkout {source.name}=PATH"
        raise unavailable(f"its source {source} is not this checkout; {cure}")

    def _here(self, source: SourceRef, cluster: str, lookup: Lookup) -> tuple[Checkout, str] | None:
        """Return this checkout if the source is the roots' own, or has its URL and revision."""
        checkout, own = self._workspace.checkout, self.own.get(cluster, {})
        if source in own or (source.name == BOOTSTRAP_NAME and source.kind != "ExternalArtifact"):
            return checkout, own.get(source, ".")
        found = _find(source, lookup)
        if not found or not _url(found):
            return None
        ref = value_at(found.data, ("spec", "ref"))
        for other, folder in own.items():
            twin = _find(other, lookup)
            if twin and is_same_repository(_url(twin), _url(found)):
                return (checkout, folder) if value_at(twin.data, ("spec", "ref")) == ref else None
        is_pinned = any(value_at(ref, (pin,)) for pin in _PINS)
        return (checkout, ".") if self._workspace.is_remote(_url(found)) and not is_pinned else None

    def _less_ignored(self, checkout: Checkout, folder: str, ignore: str, is_git: bool) -> Checkout:
        key = (checkout, folder, ignore, is_git)
        if key not in self._kept:
            top = checkout.select_folder(folder)
            self._kept[key] = top.without(sourceignore.read_rules(top, ignore, is_git=is_git))
        return self._kept[key]


def _find(source: SourceRef, lookup: Lookup) -> Resource | None:
    found = lookup(SOURCE_GROUP, source.kind, source.namespace)
    return next((resource for resource in found if resource.name == source.name), None)


def _url(source: Resource | None) -> str:
    url = value_at(source.data, ("spec", "url")) if source else ""
    return url if isinstance(url, str) else ""


def _joined(*paths: str) -> str:
    """Join paths, and keep the result inside its root, as Flux does.

    >>> _joined("./apps/", "../../web"), _joined("/", "")
    ('web', '.')
    """
    return posixpath.normpath("/".join(["/.", *paths])).lstrip("/") or "."


def _in(artifact: Checkout, folder: str) -> Files:
    """Return the files in a folder, by their paths from it."""
    inner = artifact.select_folder(_joined(folder))
    return {path: inner.files[path] for path in inner.paths}


def _includes(source: Resource | None, namespace: str) -> list[tuple[SourceRef, str, str]]:
    """Return each repository that a GitRepository includes, from which folder, and to which."""
    if source is None:
        return []
    with source.checked():
        includes = []
        for at, entry in fields.mappings(
            fields.mapping(source.data, "spec", ()), "include", ("spec",)
        ):
            other = SourceRef.read(fields.mapping(entry, "repository", at), at, namespace)
            end = fields.text(entry, "toPath", at) or other.name
            includes.append((other, fields.text(entry, "fromPath", at), end))
        return includes


def _aliases(spec: Data, namespace: str) -> dict[str, SourceRef]:
    return {
        fields.text(entry, "alias", at): SourceRef.read(entry, at, namespace)
        for at, entry in fields.mappings(spec, "sources", ("spec",))
    }


def _aliases_used(artifact: Data, at: Route) -> set[str]:
    copies = fields.mappings(artifact, "copy", at)
    return {fields.text(copy, "from", route)[1:].partition("/")[0] for route, copy in copies}


def _generated(artifact: Data, at: Route, inputs: Mapping[str, Checkout]) -> Files:
    """Carry out the `copy` list of one artifact of an ArtifactGenerator."""
    made: Files = {}
    for route, copy in fields.mappings(artifact, "copy", at):
        alias, _, pattern = fields.text(copy, "from", route)[1:].partition("/")
        if alias not in inputs:
            raise fields.FieldError((*route, "from"), "names no alias of spec.sources; add it")
        end = fields.text(copy, "to", route).removeprefix("@artifact")
        excluded = [
            matcher(str(entry), DOUBLESTAR) for entry in fields.sequence(copy, "exclude", route)
        ]
        strategy = fields.text(copy, "strategy", route)
        for path, target in _copies(inputs[alias], pattern, end):
            names = (path, posixpath.basename(path), path.removeprefix(pattern.rstrip("*")))
            if any(matches(name) for matches in excluded for name in names):
                continue
            if strategy == "Extract" or (strategy == "Merge" and target in made):
                cure = f"pass --checkout {artifact['name']}=PATH"
                raise unavailable(f"its artifact is made with the strategy {strategy}; {cure}")
            made[target] = inputs[alias].files[path]
    return made


def _copies(source: Checkout, pattern: str, end: str) -> Iterator[tuple[str, str]]:
    """Yield each path that a pattern selects, and its path in the artifact."""
    start = _joined(pattern)
    if pattern.endswith("/**") and not glob.has_magic(folder := pattern.removesuffix("/**")):
        yield from ((_joined(folder, path), _joined(end, path)) for path in _in(source, folder))
    elif glob.has_magic(pattern):
        # Flux uses Go's `fs.Glob` here, and copies each folder that matches with all of its files.
        matches, depth = matcher(start, GO_PATH), start.count("/") + 1
        chosen = (path for path in source.paths if matches("/".join(path.split("/")[:depth])))
        yield from ((path, _joined(end, path)) for path in chosen)
    elif source.has(start):
        yield start, _joined(end, posixpath.basename(start) if end.endswith("/") else "")
    else:
        # As with `cp -r`, a folder is copied into the destination under its own name.
        name = posixpath.basename(start)
        yield from ((_joined(start, path), _joined(end, name, path)) for path in _in(source, start))
