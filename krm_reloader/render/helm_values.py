"""Turn a chart's values into Helm's options, none of which can name a file outside."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from krm_reloader.render.charts.folders import read_mapping
from krm_reloader.render.globs import is_glob, matching_files
from krm_reloader.render.go_yaml import Readings
from krm_reloader.render.model import Helm, HelmFile, Policy, unavailable
from krm_reloader.render.path_guard import URL, PathGuard
from krm_reloader.render.programs import Scratch
from krm_reloader.render.remotes import is_allowed, is_remote_file
from krm_reloader.results import ReloaderError, failure
from krm_reloader.yamltext.render import Flow

_VALUE_FILE, _SET_FILE = "the value file", "the file parameter's path"


def value_options(
    guard: PathGuard, folder: Path, options: Helm, policy: Policy, private: Scratch, cwd: Path
) -> Iterator[str]:
    """Yield the options for a Helm that runs in `cwd`, which is `folder` or a copy of it."""
    for file in [*find_value_files(guard, folder, options, policy), *options.value_paths]:
        yield "--values=" + _spelt(file, cwd, _VALUE_FILE, escape='"')
    for name, text in (("parameter", options.values), ("extra", options.extra_values)):
        if text:
            inline = private.folder / f"values-{name}.yaml"
            inline.write_text(text, encoding="utf-8", errors="replace")
            yield f"--values={inline}"
    for name, value in options.set_values.items():
        yield f"--set={name}={escaped(value)}"
    for name, value in options.set_strings.items():
        yield f"--set-string={name}={escaped(value)}"
    for name, entry in options.set_files.items():
        # Helm would read `a=/etc/passwd,b` as two parameters.
        if re.search(r"[=,]|\\\Z", name):
            message = f'the file parameter "{name}" has = or a comma in its name; rename it'
            raise failure("render-refused", message)
        found = _locate(guard, folder, entry, policy, _SET_FILE)
        if found is None:
            raise missing_file(_SET_FILE, entry.name)
        yield f"--set-file={name}=" + _spelt(found, cwd, _SET_FILE, escape="\\")


def merge_defaults(guard: PathGuard, folder: Path, options: Helm, policy: Policy) -> bytes:
    """Merge `default_value_files` into the text of a new `values.yaml`, as Flux does."""
    merged: dict[str, Any] = {}
    for entry in options.default_value_files:
        found = _locate(guard, folder, entry, policy, _VALUE_FILE)
        if isinstance(found, Path):
            merged = _merge(merged, read_mapping(Readings.of(guard.read(found))))
        elif not options.ignore_missing_value_files:
            raise missing_file(_VALUE_FILE, entry.name)
    return Flow().value(merged).encode(errors="replace")


def _merge(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return {**base, **{key: _merge(base.get(key), value) for key, value in over.items()}}


def escaped(value: str) -> str:
    r"""Escape the commas in a parameter's value as Argo CD does. `{a,b}` is a list, and stays.

    >>> print(escaped("a,b"), escaped(r"a\,b"), escaped("{a,b}"))
    a\,b a\,b {a,b}
    """
    if value.startswith("{") and value.endswith("}"):
        return value
    return re.sub(r"(?<!\\),", r"\\,", value)


def missing_file(what: str, name: str) -> ReloaderError:
    """Make the error for a file that an app names in vain."""
    cure = "use a path that is relative to the app's folder"
    return failure("render-failed", f'{what} "{name}" is not a file; {cure}')


def find_value_files(
    guard: PathGuard, folder: Path, options: Helm, policy: Policy
) -> list[Path | str]:
    """Expand globs. A file that is also named outright keeps that place, and a repeat its first."""
    named = {
        entry: _locate(guard, folder, entry, policy, _VALUE_FILE)
        for entry in options.value_files
        if URL.match(entry.name) or not is_glob(entry.name)
    }
    files: list[Path | str] = []
    for entry in options.value_files:
        if entry in named:
            found = list(filter(None, [named[entry]]))
            files += found
        else:
            found = [*matching_files(*_start(guard, folder, entry), _VALUE_FILE)]
            files += [path for path in found if path not in named.values()]
        if not found and not options.ignore_missing_value_files:
            raise missing_file(_VALUE_FILE, entry.name)
    return list(dict.fromkeys(files))


def _start(guard: PathGuard, folder: Path, entry: HelmFile) -> tuple[PathGuard, Path, str]:
    """Return the repository of a file, the folder from which its path starts, and that path."""
    if entry.checkout:
        other = PathGuard(entry.checkout, asked=guard.asked, fill=guard.fill)
        return other, other.root, entry.name.lstrip("/")
    if entry.name.startswith("/"):
        return guard, guard.root, entry.name.lstrip("/")
    return guard, folder, entry.name


def _locate(
    guard: PathGuard, folder: Path, entry: HelmFile, policy: Policy, what: str
) -> Path | str | None:
    """Return a real path, a URL that is allowed, or None if there is no such file."""
    if URL.match(entry.name):
        if is_remote_file(entry.name) and is_allowed(entry.name, policy.remote_prefixes):
            return entry.name
        # The URL is not shown: it may hold a password.
        raise unavailable(
            f"{what} is a URL, which krm-reloader does not download; commit the file, and refer "
            "to it by its path"
        )
    repository, start, name = _start(guard, folder, entry)
    path = repository.resolve(start, name, what)
    return path if path and path.is_file() else None


def _spelt(file: Path | str, cwd: Path, what: str, escape: str) -> str:
    """Write a file for an option that Helm splits at commas, and in which `escape` is special."""
    name = file if isinstance(file, str) else f"./{os.path.relpath(file, cwd)}"
    if "," in name or escape in name or not name.isprintable():
        shown = "by URL" if isinstance(file, str) else f'"{name.removeprefix("./")}"'
        fault = "has a comma, a quote, a backslash or a control character in its file path"
        raise failure("render-refused", f"{what} {shown} {fault}; rename it")
    return name
