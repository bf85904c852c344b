"""Read a plain folder by Argo CD's rules."""

from collections.abc import Iterator
from pathlib import Path

from krm_reloader.manifests import files
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.render import jsonnet
from krm_reloader.render.globs import GOBWAS, matcher
from krm_reloader.render.model import JSONNET_SUFFIX, Directory
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.results import ReloaderError

SKIP_MARKER = "+argocd:skip-file-rendering"

_SUFFIXES = (".yaml", ".yml", ".json", JSONNET_SUFFIX)
_SIGNS = ("apiVersion:", "kind:", "metadata:")


def read(guard: PathGuard, folder: Path, options: Directory, timeout: float) -> list[Text]:
    """Return the files that are meant as manifests, in sorted order, with Jsonnet evaluated."""
    texts: dict[Path, Text] = {}
    room = files.MAX_BYTES
    for path in _chosen(guard, folder, options):
        try:
            text = guard.read(path)
        except ReloaderError:
            if path.name.endswith(_SUFFIXES):
                raise
            # With the extension filter off, a folder may hold images and other binary files.
            continue
        room -= len(text.text)
        if room < 0:
            raise files.too_large(text.file)
        if SKIP_MARKER in text.text:
            continue
        if path.name.endswith(JSONNET_SUFFIX) or _is_meant_as_manifest(text):
            texts[path] = text
    if programs := [path for path in texts if path.name.endswith(JSONNET_SUFFIX)]:
        texts |= jsonnet.evaluate(guard, folder, programs, options, timeout)
    return list(texts.values())


def _chosen(guard: PathGuard, folder: Path, options: Directory) -> Iterator[Path]:
    """Yield each file that passes the filters. Of several links to one file, the first counts."""
    included = matcher(options.include, GOBWAS) if options.include else None
    excluded = matcher(options.exclude, GOBWAS) if options.exclude else None
    seen = set(options.skip)
    for path in _entries(guard, folder, options.recurse):
        name = path.relative_to(folder).as_posix()
        if not options.any_extension and not name.endswith(_SUFFIXES):
            continue
        if (excluded and excluded(name)) or (included and not included(name)):
            continue
        real = guard.follow(path)
        if real and real not in seen and real.is_file():
            seen.add(real)
            yield path


def _entries(guard: PathGuard, folder: Path, recurse: bool) -> Iterator[Path]:
    """Hidden files count, and no symlink to a folder is followed."""
    for entry in guard.list_folder(folder):
        if entry.is_symlink() or not entry.is_dir():
            yield entry
        elif recurse:
            yield from _entries(guard, entry, recurse)


def _is_meant_as_manifest(text: Text) -> bool:
    """Tell a manifest, even a broken one, from a file of values or of some tool's settings."""
    if all(sign in text.text for sign in _SIGNS):
        return True
    try:
        roots = [document.root for document in Manifest(text.text, text.file).documents]
    except ReloaderError:
        return text.file.endswith(".json") or ("apiVersion" in text.text and "kind" in text.text)
    return any(map(_has_kind, roots))


def _has_kind(root: object) -> bool:
    if isinstance(root, list):
        return any(isinstance(item, dict) and {"apiVersion", "kind"} <= set(item) for item in root)
    return isinstance(root, dict) and "kind" in root
