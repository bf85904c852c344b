"""Move a chart's files between a folder and memory, and read and edit its YAML files."""

import json
from pathlib import Path
from typing import Any

from krm_reloader.manifests import files
from krm_reloader.render.archives import unpack
from krm_reloader.render.go_yaml import Readings
from krm_reloader.render.model import CHART_FILE, ChartFiles
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.render.programs import scratch
from krm_reloader.results import failure
from krm_reloader.yamltext.render import Flow

IGNORE_FILE = ".helmignore"

_ANY_VERSION = ">=0.0.0-0"
_ENTRY_SIZE = 512


def read_folder(guard: PathGuard, top: Path) -> ChartFiles:
    """Read every file under a real folder. Like Helm, follow symlinks."""
    found, room = {}, files.MAX_BYTES
    pending = [("", [top])]
    while pending:
        prefix, parents = pending.pop()
        for entry in guard.list_folder(parents[-1]):
            real = None if entry.name == ".git" else guard.follow(entry)
            if real is None:
                continue
            if (room := room - max(real.stat().st_size, _ENTRY_SIZE)) < 0:
                raise files.too_large(guard.shown(top))
            if real.is_file():
                found[prefix + entry.name] = real.read_bytes()
            elif real.is_dir() and real not in parents:
                pending.append((f"{prefix}{entry.name}/", [*parents, real]))
    return found


def write_folder(chart: ChartFiles, folder: Path) -> Path:
    """Write a chart's files into a new folder, and return the folder."""
    for parent in {folder, *((folder / name).parent for name in chart)}:
        parent.mkdir(parents=True, exist_ok=True)
    for name, content in chart.items():
        (folder / name).write_bytes(content)
    return folder


def package(chart: ChartFiles, timeout: float, version: str = "") -> ChartFiles:
    """Return the files that Helm would pack, which leaves out what `.helmignore` names.

    Fails if the chart's version is not in the range `version`.
    """
    # `helm package` refuses a chart that lacks a dependency, and building a parent does not.
    name = read_field(chart, "name") or "chart"
    needs = {"name": name, "version": version or _ANY_VERSION, "repository": "file://../chart"}
    parent = {"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [needs]}
    with scratch(timeout) as private:
        write_folder(chart, private.folder / "chart")
        folder = write_folder({CHART_FILE: json.dumps(parent).encode()}, private.folder / "parent")
        private.run(folder, "helm dependency build", ["--skip-refresh", "."])
        return unpack(b"".join(path.read_bytes() for path in folder.glob("charts/*.tgz")))


def read_yaml(chart: ChartFiles, name: str, shown_folder: str = "") -> Readings:
    """Parse one of a chart's files. An absent file is empty."""
    return Readings.of(files.decode(chart.get(name, b"\n") or b"\n", shown_folder + name))


def read_field(chart: ChartFiles, field: str) -> str:
    """Return a field of `Chart.yaml`, such as `version`."""
    return "".join(read_yaml(chart, CHART_FILE).strings(field)[-1:])


def read_mapping(data: Readings) -> dict[str, Any]:
    """Return the first document of a file, which must be a mapping or empty."""
    if data.nodes and not isinstance(data.nodes[0], dict):
        raise failure("render-failed", "is not a YAML mapping; fix the file", file=data.file)
    return data.nodes[0] if data.nodes else {}


def with_version(chart: ChartFiles, version: str) -> ChartFiles:
    """Return the chart under another version. `helm template` has no option for that."""
    metadata = {**read_mapping(read_yaml(chart, CHART_FILE)), "version": version}
    return {**chart, CHART_FILE: Flow().value(metadata).encode(errors="replace")}
