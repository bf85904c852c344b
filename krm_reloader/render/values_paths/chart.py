"""Read what a chart's files say about its values: the defaults, the schema and the templates."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from krm_reloader.manifests.fields import Data
from krm_reloader.render.archives import ArchiveError, unpack
from krm_reloader.yamltext.nodes import TextError, overlaid
from krm_reloader.yamltext.whole_text import WholeText


class Chart(NamedTuple):
    """A chart or a subchart.

    `templates` is the text of all its templates, with those of the library charts that it uses.
    `subcharts` are named by their key in the values, which is the alias if there is an alias.
    """

    defaults: Data
    schema: Any
    templates: str
    subcharts: Mapping[str, "Chart"]

    def merge_values(self, values: Data) -> Data:
        """Return `values` on top of the defaults of the chart and of its subcharts."""
        inherited = {key: subchart.merge_values({}) for key, subchart in self.subcharts.items()}
        merged: Data = overlaid(overlaid(inherited, self.defaults), values)
        return merged


def read_chart(files: Mapping[str, bytes]) -> Chart:
    """Read a chart's files, by their paths from its folder. A subchart may be packed.

    A file that cannot be read counts as empty, since Helm reports such a file when it renders.
    """
    templates = [
        content.decode(errors="replace")
        for name, content in sorted(files.items())
        if name.startswith("templates/")
    ]
    listed = [
        dependency
        for name in ("Chart.yaml", "requirements.yaml")
        for dependency in _parse_file(files, name).get("dependencies") or ()
        if isinstance(dependency, dict)
    ]
    subcharts: dict[str, Chart] = {}
    for subchart_files in _split_subcharts(files):
        subchart, metadata = read_chart(subchart_files), _parse_file(subchart_files, "Chart.yaml")
        name = metadata.get("name")
        if metadata.get("type") == "library":
            templates.append(subchart.templates)
        elif name:
            keys = [entry.get("alias") or name for entry in listed if entry.get("name") == name]
            subcharts |= dict.fromkeys(map(str, keys or [name]), subchart)
    schema = None
    with suppress(ValueError, RecursionError):
        schema = json.loads(files.get("values.schema.json", b"{}"))
    return Chart(_parse_file(files, "values.yaml"), schema, "\n".join(templates), subcharts)


def parse_values(text: str) -> Data:
    """Parse a value file. As in Helm, a later document is merged over an earlier document."""
    values: Data = {}
    with suppress(TextError):
        for document in WholeText(text).documents():
            if isinstance(document.root, dict):
                values = overlaid(values, document.root)
    return values


def _parse_file(files: Mapping[str, bytes], name: str) -> Data:
    return parse_values(files.get(name, b"").decode(errors="replace"))


def _split_subcharts(files: Mapping[str, bytes]) -> Iterator[Mapping[str, bytes]]:
    folders: dict[str, dict[str, bytes]] = {}
    for path, content in sorted(files.items()):
        match path.split("/", 2):
            case ["charts", folder, name]:
                folders.setdefault(folder, {})[name] = content
            case ["charts", name] if name.endswith(".tgz"):
                with suppress(ArchiveError):
                    yield unpack(content)
    yield from folders.values()
