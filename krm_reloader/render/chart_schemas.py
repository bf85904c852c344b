"""Keep Helm's check of the values from reading other files.

Helm follows a `$ref` in `values.schema.json` to any file or URL, and has no option against it.
"""

import json
import posixpath
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from krm_reloader.manifests import files
from krm_reloader.regex import regex
from krm_reloader.render.archives import read_members
from krm_reloader.render.model import ChartFiles
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.results import failure

_SCHEMA, _ARCHIVE = "values.schema.json", ".tgz"
_HEADER_SIZE = 512
_LINKS = ("$ref", "$dynamicRef", "$recursiveRef", "$schema")
# A place in the schema itself, or a draft of JSON Schema, which Helm has built in.
_HARMLESS = regex(r"#|https?://json-schema\.org/|\Z")
_CURE = "set skipSchemaValidation to true, so that Helm does not read the schema"


def check_schemas(guard: PathGuard, paths: Iterable[Path]) -> None:
    """Refuse a schema of the chart or its subcharts, packed or not, that refers outside itself."""
    for path in paths:
        if not path.name.endswith((_SCHEMA, _ARCHIVE)):
            continue
        file = guard.shown(path)
        try:
            if path.stat().st_size > files.MAX_BYTES:
                raise files.too_large(file)
            is_harmless = _stands_alone(path.name, path.read_bytes())
        except (ValueError, RecursionError, OSError):
            message = f"is not a valid schema or packed chart; fix it, or {_CURE}"
            raise failure("render-refused", message, file=file) from None
        if not is_harmless:
            message = (
                "contains a values schema that refers to another file or a URL, which "
                f"krm-reloader does not allow; {_CURE}"
            )
            raise failure("render-refused", message, file=file)


def without_linked_schemas(chart: ChartFiles) -> ChartFiles:
    """Leave out the schemas that refer outside themselves. A schema never changes the output."""
    kept = dict(chart)
    for name, content in chart.items():
        with suppress(ValueError, RecursionError):
            if posixpath.basename(name) == _SCHEMA and not _stands_alone(name, content):
                del kept[name]
    return kept


def _stands_alone(name: str, content: bytes) -> bool:
    """Say whether a schema, or every schema in an archive, refers only to itself."""
    pending, room = [(name, content)], files.MAX_BYTES
    while pending:
        name, content = pending.pop()
        if name.endswith(_ARCHIVE):
            members = list(read_members(content, room))
            room -= sum(len(inner) + _HEADER_SIZE for _, inner in members)
            pending += members
        elif name.endswith(_SCHEMA):
            pairs: list[tuple[str, Any]] = []
            json.loads(content.strip() or b"{}", object_pairs_hook=pairs.extend)
            links = (value for key, value in pairs if key in _LINKS and isinstance(value, str))
            if not all(map(_HARMLESS.match, links)):
                return False
    return True
