"""Warn where a user's row under `kinds` or `producers` finds nothing, which is likely a typo."""

from difflib import get_close_matches

from krm_reloader.kinds.paths import Path, find, parse_path
from krm_reloader.kinds.rows import Kind
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result, field_path
from krm_reloader.stamping.targets import TARGET_CLASSES


def check_row(row: Kind, objects: list[Resource]) -> list[Result]:
    """Check a row against all the objects of its kind."""
    if not objects:
        return []
    results = []
    for part in row.parts:
        # Of each group of paths, some object must have at least one.
        groups = [[reference.path for reference in part.references] or [()]]
        groups += [[path] for path in TARGET_CLASSES[part.target].expected_paths(row, part)]
        for group in groups:
            results += _unused([part.at + path for path in group], objects, "kinds")
    return results


def check_producer_row(row: Data, resources: list[Resource]) -> list[Result]:
    """Check the paths that decide a producer's content."""
    objects = [r for r in resources if (r.group, r.kind) == (row["group"], row["kind"])]
    item = parse_path(row["each"]) if "each" in row else ()
    paths = [parse_path(path) for path in (*row.get("hashed", ()), *row.get("unordered", ()))]
    paths += [item + parse_path(path) for path in row.get("keys", ())]
    return _unused(paths, objects, "producers") if objects and paths else []


def _unused(paths: list[Path], objects: list[Resource], setting: str) -> list[Result]:
    """Warn if no object has any of the paths, or if one of them looks misspelt."""
    nothing = f"your entry for this kind in the setting {setting} matches no field at"
    if not any(_is_used(path, objects) for path in paths):
        message = f"{nothing} {' or '.join(map(field_path, paths))}; check the path"
        return [objects[0].warning("path-unused", message)]
    return list(filter(None, (_misspelt(path, paths, objects, nothing) for path in paths)))


def _misspelt(
    path: Path, paths: list[Path], objects: list[Resource], nothing: str
) -> Result | None:
    """One of several references may be unused. It is a typo if a similar field stands there."""
    depth = next((d for d in range(len(path)) if not _is_used(path[: d + 1], objects)), None)
    if depth is None or (step := path[depth]) is None:
        return None
    taken = {name for other in paths for name in other}
    for resource in objects:
        for _, parent in find(resource.data, path[:depth]):
            names = [name for name in parent if isinstance(name, str) and name not in taken]
            if near := get_close_matches(step, names, 1, 0.85):
                message = f'{nothing} {field_path(path)}; did you mean "{near[0]}"?'
                return resource.warning("path-unused", message)
    return None


def _is_used(path: Path, objects: list[Resource]) -> bool:
    for resource in objects:
        with resource.checked():
            if find(resource.data, path):
                return True
    return False
