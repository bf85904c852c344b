"""The parameters that an ApplicationSet's generators yield, with the types that Go gives them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.reading import Manifest
from krm_reloader.repo.apps.go_templates import as_json
from krm_reloader.results import failure

_MAX_NAME_LENGTH = 253


def parse_sets(text: str, file: str) -> list[Data]:
    """Read YAML or JSON that holds one set of parameters, or a list of them.

    >>> parse_sets("- {a: 1}\\n- {a: x}", "envs.yaml")
    [{'a': 1}, {'a': 'x'}]
    """
    documents = Manifest(text, file).documents
    content = as_json(documents[0].root) if documents else []
    sets = content if isinstance(content, list) else [content]
    if not all(isinstance(parameters, dict) for parameters in sets):
        message = (
            "does not contain valid generator parameters; write a mapping, or a list of mappings"
        )
        raise failure("applicationset-invalid", message, file=file)
    return sets


def flatten(parameters: Data) -> dict[str, str]:
    """Join nested keys with dots, and print the values as Go does.

    >>> flatten({"a": {"b": [True, 2.5]}, "c": 1500000, "d": None})
    {'a.b.0': 'true', 'a.b.1': '2.5', 'c': '1.5e+06', 'd': '<nil>'}
    """
    return {key: _format_scalar(leaf) for key, leaf in _list_leaves(parameters, "")}


def _list_leaves(collection: Data | list[Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in collection.items() if isinstance(collection, dict) else enumerate(collection):
        if isinstance(value, (dict, list)):
            yield from _list_leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _format_scalar(scalar: str | float | None) -> str:
    if isinstance(scalar, str):
        return scalar
    if scalar is None:
        return "<nil>"
    if isinstance(scalar, bool):
        return str(scalar).lower()
    # Every number of JSON is a float64 in Go.
    number = Decimal(repr(float(scalar))).normalize()
    if -4 <= number.adjusted() < 6:
        return f"{number:f}"
    return f"{number.scaleb(-number.adjusted()):f}e{number.adjusted():+03}"


def normalize(name: str) -> str:
    """Make a DNS name, as the `…Normalized` parameters hold.

    >>> normalize("_My_App.v2/")
    'my-app.v2'
    """
    return re.sub("[^-a-z0-9.]", "-", name.lower())[:_MAX_NAME_LENGTH].strip("-.")
