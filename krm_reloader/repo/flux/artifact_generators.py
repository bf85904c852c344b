"""Work out which files an ArtifactGenerator copies into an ExternalArtifact."""

import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.regex import regex
from krm_reloader.render.globs import DOUBLESTAR, GO_PATH, is_glob, matcher
from krm_reloader.render.model import unavailable
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.checkout.files import File
from krm_reloader.repo.flux import sourceignore
from krm_reloader.yamltext.nodes import Route

# Gives the artifact of an item of `spec.sources`, which lies at the route.
GetArtifact = Callable[[Data, Route], Checkout]

_SPEC = ("spec",)
_CAPTURE = regex(r"\{(\w+)\}")


def generate_artifact(spec: Data, name: str, get_artifact: GetArtifact) -> dict[str, File] | None:
    """Return the files of the artifact with this name, or None if the generator makes no such."""

    def open_address(text: str, at: Route) -> tuple[Checkout, str]:
        alias, _, path = text.removeprefix("@").partition("/")
        for route, item in fields.mappings(spec, "sources", _SPEC):
            if item.get("alias") == alias:
                return get_artifact(item, route), path
        raise FieldError(
            at, "uses an alias that is not in spec.sources; add the alias to spec.sources"
        )

    matches: list[dict[str, str]] = [{}]
    if pattern := fields.text(spec, "pathPattern", _SPEC):
        matches = list(_match_folders(*open_address(pattern, (*_SPEC, "pathPattern"))))
    for at, artifact in fields.mappings(spec, "artifacts", _SPEC):
        for captures in matches:
            if _fill(fields.text(artifact, "name", at), captures).lower() != name:
                continue
            made: dict[str, File] = {}
            for route, copy in fields.mappings(artifact, "copy", at):
                start, end = (_fill(fields.text(copy, k, route), captures) for k in ("from", "to"))
                origin, start = open_address(start, (*route, "from"))
                exclude = list(map(str, fields.sequence(copy, "exclude", route)))
                strategy = fields.text(copy, "strategy", route)
                for path, target in _list_copies(origin, start, end, exclude):
                    if strategy == "Extract" or (strategy == "Merge" and target in made):
                        reason = (
                            f"its ArtifactGenerator uses the copy strategy {strategy}, which "
                            "krm-reloader does not support"
                        )
                        raise unavailable(f"{reason}; pass --checkout {name}=PATH")
                    made[target] = origin.files[path]
            is_ignored = sourceignore.compile_rules({})
            return {path: file for path, file in made.items() if not is_ignored(path)}
    return None


def list_used_sources(spec: Data, name: str) -> list[tuple[Route, Data]]:
    """Return the items of `spec.sources` that the artifact with this name copies from."""
    aliases = {
        fields.text(copy, "from", route).removeprefix("@").partition("/")[0]
        for at, artifact in fields.mappings(spec, "artifacts", _SPEC)
        if matcher(_CAPTURE.sub("*", fields.text(artifact, "name", at)), GO_PATH)(name)
        for route, copy in fields.mappings(artifact, "copy", at)
    }
    items = fields.mappings(spec, "sources", _SPEC)
    return [(at, item) for at, item in items if fields.text(item, "alias", at) in aliases]


def join_inside(*paths: str) -> str:
    """Join paths, and keep the result inside its root, as Flux does.

    >>> join_inside("./apps/", "../../web"), join_inside("/", "")
    ('web', '.')
    """
    return posixpath.normpath("/".join(["/.", *paths])).lstrip("/") or "."


def _match_folders(artifact: Checkout, pattern: str) -> Iterator[dict[str, str]]:
    """Yield the captures of each folder that a pattern such as `apps/{app}` matches."""
    import re2

    parts = _CAPTURE.split(pattern)
    regex = re2.compile("([^/]+)".join(map(re2.escape, parts[::2])))
    depth = pattern.count("/") + 1
    paths = (path.split("/") for path in artifact.list_under(posixpath.dirname(parts[0]) or "."))
    for folder in dict.fromkeys("/".join(steps[:depth]) for steps in paths if len(steps) > depth):
        if match := regex.fullmatch(folder):
            yield dict(zip(parts[1::2], match.groups(), strict=True))


def _fill(text: str, captures: dict[str, str]) -> str:
    return _CAPTURE.sub(lambda found: captures.get(found[1], found[0]), text)


def _list_copies(
    origin: Checkout, pattern: str, end: str, exclude: list[str]
) -> Iterator[tuple[str, str]]:
    """Yield each path that one item of `copy` selects, and its path in the new artifact."""
    start, end = join_inside(pattern), end.removeprefix("@artifact")
    if origin.has(start):
        if not _is_excluded(start, exclude):
            yield start, join_inside(end, posixpath.basename(start) if end.endswith("/") else "")
        return
    # `base` is the part before the first wildcard.
    base = re.sub(r"[^/]*[*?[].*", "", start).removesuffix("/") or "."
    matches, depth = matcher(start, GO_PATH), start.count("/") + 1
    for path in origin.list_under(base):
        inner = path.removeprefix(f"{base}/")
        # A folder that a glob matches is copied whole, and a folder that is excluded is left whole.
        parts = [inner, *map(str, PurePosixPath(inner).parents[:-1])]
        if any(_is_excluded(p, exclude) or _is_excluded(f"{base}/{p}", exclude) for p in parts):
            continue
        if not is_glob(start):
            # As with `cp -r`, a folder is copied into the destination under its own name.
            yield path, join_inside(end, posixpath.basename(start), inner)
        elif matches("/".join(path.split("/")[:depth])):
            yield path, join_inside(end, inner if start == f"{base}/**" else path)


def _is_excluded(path: str, patterns: list[str]) -> bool:
    return any(
        matcher(pattern, DOUBLESTAR)(path if "/" in pattern else posixpath.basename(path))
        for pattern in patterns
    )
