"""The git generator: parameters for each folder or file of a checkout that a pattern matches."""

import os
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.render.globs import GO_PATH, matcher
from krm_reloader.repo.argocd.parameter_sets import flatten, normalize, parse_sets
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.yamltext.nodes import Route


def generate_from_git(generator: Data, at: Route, checkout: Checkout, *, go: bool) -> list[Data]:
    """Return a set for each folder, or for each object in each file. `go` nests their keys."""
    prefix = fields.text(generator, "pathParamPrefix", at)
    if patterns := fields.mappings(generator, "directories", at):
        folders = _choose(_list_folders(checkout), patterns, matches_folder)
        return [_describe_path(folder, "", prefix, go=go) for folder in folders]
    patterns = fields.mappings(generator, "files", at)
    if not patterns:
        raise FieldError(at, "selects nothing; set directories or files")
    sets = []
    for path in _choose(_files(checkout), patterns, matches_file):
        if checkout.leads_out(str(path)):
            raise FieldError(
                at,
                f"matches {path}, which is a symlink to a path outside the repository; remove the "
                "symlink",
            )
        place = _describe_path(path.parent, path.name, prefix, go=go)
        for content in parse_sets(checkout.read(str(path)).text, str(path)) or [{}]:
            sets.append({**(content if go else flatten(content)), **place})
    return sets


def matches_folder(pattern: str, path: PurePosixPath) -> bool:
    """Match as Go's `path.Match` does, where `*` stays within one name.

    >>> [matches_folder("apps/*", PurePosixPath(path)) for path in ("apps/a", "apps/a/b")]
    [True, False]
    """
    return matcher(pattern, GO_PATH)(str(path))


def matches_file(pattern: str, path: PurePosixPath) -> bool:
    """Match as `git ls-files` does, where `*` crosses folders and a folder stands for its files.

    >>> [matches_file(glob, PurePosixPath("a/b/c.json")) for glob in ("a/*.json", "./a/", "b")]
    [True, True, False]
    """
    pattern = os.path.normpath(pattern)
    return path.is_relative_to(pattern) or fnmatchcase(str(path), pattern.replace("[^", "[!"))


def _choose(
    paths: Iterator[PurePosixPath],
    patterns: list[tuple[Route, Data]],
    matches: Callable[[str, PurePosixPath], bool],
) -> list[PurePosixPath]:
    included: list[str] = []
    excluded: list[str] = []
    for route, item in patterns:
        side = excluded if fields.flag(item, "exclude", route) else included
        side.append(fields.text(item, "path", route))
    chosen = (
        path
        for path in paths
        if any(matches(pattern, path) for pattern in included)
        and not any(matches(pattern, path) for pattern in excluded)
    )
    return sorted(chosen, key=str)


def _files(checkout: Checkout) -> Iterator[PurePosixPath]:
    paths = (path for path in checkout.paths if not checkout.is_folder(path))
    return map(PurePosixPath, paths)


def _list_folders(checkout: Checkout) -> Iterator[PurePosixPath]:
    """Git knows a folder only by its files, and Argo CD passes over hidden ones."""
    for folder in {folder for path in _files(checkout) for folder in path.parents}:
        if folder.parts and not any(part.startswith(".") for part in folder.parts):
            yield folder


def _describe_path(folder: PurePosixPath, filename: str, prefix: str, *, go: bool) -> Data:
    names = {"basename": folder.name or "."} | ({"filename": filename} if filename else {})
    names |= {f"{key}Normalized": normalize(name) for key, name in names.items()}
    segments = str(folder).split("/")
    if go:
        nested = {"path": {"path": str(folder), "segments": segments, **names}}
        return {prefix: nested} if prefix else nested
    stem = f"{prefix}.path" if prefix else "path"
    return {
        stem: str(folder),
        **{f"{stem}.{key}": name for key, name in names.items()},
        **{f"{stem}[{index}]": segment for index, segment in enumerate(segments)},
    }
