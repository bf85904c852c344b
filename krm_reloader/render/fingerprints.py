"""Digests for the keys of the cache: of options, of our own code, and of other programs."""

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import krm_reloader
from krm_reloader.render.programs import scratch
from krm_reloader.render.store import Store
from krm_reloader.results import ReloaderError
from krm_reloader.yamltext.secret_text import SecretText

# The packages whose code decides what a render or a Go template returns.
_RENDERING_PACKAGES = ("render", "manifests", "yamltext", "repo/apps")
# A smaller file may be a version manager's shim, which stays the same when the version changes.
_SMALLEST_PROGRAM = 10 << 20


def digest(value: object) -> str:
    """Return a digest of a value that is made of strings, numbers, lists and tuples."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def flatten(value: object, name_path: Callable[[Path], object]) -> object:
    """Turn options into input for `digest`, with `name_path` in place of each path.

    The class of a scalar is kept, since it is all that tells YAML's `true` from `"true"`.
    """
    if type(value) in (str, bool, int):
        return value
    if isinstance(value, (list, tuple)):
        return [flatten(item, name_path) for item in value]
    if isinstance(value, SecretText):
        return "secret", flatten(value.real, name_path), ascii(value)
    if isinstance(value, Path):
        return name_path(value)
    if isinstance(value, Mapping):
        return "mapping", [(flatten(k, name_path), flatten(v, name_path)) for k, v in value.items()]
    return type(value).__name__, getattr(value, "tag", ""), ascii(value)


@cache
def identify_own_code() -> str:
    """Return our version. The code itself counts too, for an install from between two releases."""
    top = Path(krm_reloader.__file__).parent
    sources = hashlib.sha256()
    for package in _RENDERING_PACKAGES:
        for path in sorted((top / package).rglob("*.py")):
            sources.update(path.read_bytes())
    return f"{krm_reloader.__version__} {sources.hexdigest()}"


def identify_program(name: str, store: Store, timeout: float) -> str:
    """Return the version of `kustomize`, `helm` or `jsonnet`, or "" if it cannot be learned."""
    try:
        if name == "jsonnet":
            import _jsonnet

            return str(_jsonnet.version)
        path = os.path.realpath(shutil.which(name) or "")
        status = os.stat(path)
        # Helm takes a tenth of a second to start, so the answer of each file is kept.
        key = f"version {path} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"
        is_program = status.st_size >= _SMALLEST_PROGRAM and os.path.basename(path) == name
        if is_program and (known := store.get(key)):
            return known.decode()
        with scratch(timeout) as private:
            [printed] = private.run(private.folder, f"{name} version", [])
    except (ImportError, OSError, ReloaderError):
        return ""
    # Two builds from source may print the same version.
    version = digest((printed.text, status.st_size))
    if is_program:
        store.put(key, version.encode())
    return version
