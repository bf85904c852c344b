"""Check the nested settings against their JSON Schema, in the words of our other errors."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.results import suggestion
from krm_reloader.settings.nested_schemas import NESTED
from krm_reloader.yamltext.nodes import Route, TextError
from krm_reloader.yamltext.scalars import typed
from krm_reloader.yamltext.whole_text import WholeText

_TYPE_NAMES = {"array": "a list", "object": "a mapping", "boolean": "true or false"}


def checked_rows(name: str, value: Any) -> Any:
    """Return the rows of a setting as typed data. Raises a group of `FieldError`."""
    if isinstance(value, str):
        value = _parse(value)
    rows = typed(value)
    if faults := schema_faults(NESTED[name], rows):
        raise ExceptionGroup(name, faults)
    return rows


def schema_faults(schema: Data, value: Any) -> list[FieldError]:
    """Return each way in which typed data does not fit one of our schemas."""
    if faults := list(_find_odd_keys(value, ())):
        return faults
    errors = Draft202012Validator(schema).iter_errors(value)
    return list({(f.route, f.message): f for error in errors for f in _describe(error)}.values())


def _find_odd_keys(value: Any, route: Route) -> Iterator[FieldError]:
    """YAML allows a key to be empty, a list or a mapping. The validator expects none of these."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key is None or isinstance(key, dict | list):
                yield FieldError(route, "has a key that is not a string; put it in quotes")
            else:
                yield from _find_odd_keys(item, (*route, key))


def _parse(text: str) -> Any:
    source = WholeText(text)
    try:
        documents = source.documents()
    except TextError as error:
        raise ValueError(f"line {source.line(error.position)}: {error.message}") from None
    if len(documents) > 1:
        raise ValueError("contains several YAML documents; write a single YAML list")
    return documents[0].root if documents else []


def _describe(error: ValidationError) -> Iterator[FieldError]:
    route = tuple(error.absolute_path)
    rule: Any = error.validator_value
    value: Any = error.instance
    schema: Any = error.schema
    if "pattern" in schema and "description" in schema:
        yield FieldError(route, schema["description"])
    elif error.validator == "additionalProperties":
        for key in value:
            if key not in schema["properties"]:
                cure = suggestion(key, schema["properties"])
                yield FieldError((*route, key), f'unknown field "{key}"; {cure}')
    elif error.validator == "required":
        for key in rule:
            if key not in value:
                yield FieldError(route, f'lacks the field "{key}"; add it')
    elif error.validator == "enum":
        yield FieldError(
            route, f'unknown value "{value}"; {suggestion(str(value), map(str, rule))}'
        )
    elif error.validator == "type":
        names = (_TYPE_NAMES.get(n, f"a {n}") for n in (rule if isinstance(rule, list) else [rule]))
        yield FieldError(route, f"has the wrong type; make it {' or '.join(names)}")
    elif error.validator in ("minItems", "minLength"):
        yield FieldError(route, "is empty; fill it in or remove it")
    else:
        yield FieldError(route, error.message)
