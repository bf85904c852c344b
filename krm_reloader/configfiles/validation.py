"""Step 3: check a file's parameters against a schema, in plain words. This runs in the worker."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from jsonschema import ValidationError
from referencing.exceptions import Unresolvable

from krm_reloader.configfiles.formats import file_type
from krm_reloader.configfiles.formats.base import FileError, Written
from krm_reloader.configfiles.schemas import NOTHING, spelt_alike, validator_for
from krm_reloader.results import suggestion
from krm_reloader.yamltext.nodes import Route

_LONGEST = 200
_OF_ITEMS = ("items", "prefixItems", "contains")
_TYPES = {
    "integer": "a whole number",
    "boolean": "true or false",
    "object": "a section or mapping",
    "array": "a list",
    "null": "null",
}
_CURES = {
    "maximum": "use {} or less",
    "minimum": "use {} or more",
    "exclusiveMaximum": "use less than {}",
    "exclusiveMinimum": "use more than {}",
    "multipleOf": "use a multiple of {}",
    "const": "use {}",
    "enum": "use one of {}",
    "pattern": "make it match {}",
    "minLength": "use {} characters or more",
    "maxLength": "use {} characters or fewer",
    "minItems": "give {} values or more",
    "maxItems": "give {} values or fewer",
    "uniqueItems": "give each value once",
    "anyOf": "make it match one of {}",
    "oneOf": "make it match exactly one of {}",
    "not": "use a value that does not match {}",
}


class Fault(NamedTuple):
    """A parameter that breaks the schema. `message` follows its name."""

    path: Route
    message: str


def faults(tree: Any, schema: Any, format_name: str, is_stream: bool = False) -> list[Fault]:
    """Return all that is wrong with a file. Raises `FileError` if the schema is.

    A schema that does not describe a list is for each document of a stream.
    """
    try:
        schema, data = spelt_alike(schema, tree, file_type(format_name).fold)
        validator = validator_for(schema)
        if not is_stream or _describes_list(schema):
            return _faults_in(data, validator)
        return [
            Fault((index, *path), message)
            for index, document in enumerate(data)
            for path, message in _faults_in(document, validator)
        ]
    except Unresolvable as error:
        raise FileError(
            f"has a $ref to {error.ref}, which is not in the schema; fix the $ref"
        ) from None
    except RecursionError:
        raise FileError("has a $ref that leads back to itself; break the cycle") from None
    except (re.error, ArithmeticError, AttributeError, TypeError, ValueError) as error:
        cure = (
            "check that each pattern is a valid regular expression, that keywords such as "
            "multipleOf have valid numbers, and that each $ref points at a schema"
        )
        raise FileError(f"cannot be applied ({str(error)[:_LONGEST]}); {cure}") from None


def _faults_in(data: Any, validator: Any) -> list[Fault]:
    found = {fault for error in validator.iter_errors(data) for fault in _described(error)}
    return sorted(found, key=lambda fault: (list(map(str, fault.path)), fault.message))


def _describes_list(schema: Any) -> bool:
    given = schema if isinstance(schema, dict) else {}
    return given.get("type") == "array" or not given.keys().isdisjoint(_OF_ITEMS)


def _described(error: ValidationError) -> Iterator[Fault]:
    path, keyword = tuple(error.absolute_path), str(error.validator)
    rule: Any = error.validator_value
    value: Any = error.instance
    schema: Any = error.schema
    if keyword == "required" and isinstance(rule, list):
        message = 'is missing, but the schema lists it as "required"; add it'
        yield from (Fault((*path, name), message) for name in rule if name not in value)
    elif keyword == "additionalProperties":
        known, patterns = schema.get("properties", {}), schema.get("patternProperties", ())
        for name in value:
            if name not in known and not any(re.search(regex, name) for regex in patterns):
                cure = _cut(suggestion(name, known)) if known else "remove it"
                yield Fault((*path, name), f'is unknown to the schema ("{keyword}"); {cure}')
    elif schema == NOTHING:
        yield Fault(path, "is forbidden by the schema; remove it")
    elif error.validator is None:
        yield Fault(
            path,
            (
                f"contains {_shown(value)}, which is forbidden because its schema is false; remove "
                "that value"
            ),
        )
    else:
        # In draft 4, a flag beside a bound makes it exclusive.
        if schema.get(f"exclusive{keyword.title()}") is True:
            keyword = f"exclusive{keyword.title()}"
        cure = _CURES[keyword].format(_shown(rule)) if keyword in _CURES else _cut(error.message)
        if keyword == "type":
            names = rule if isinstance(rule, list) else [rule]
            cure = "use " + " or ".join(_TYPES.get(str(name), f"a {name}") for name in names)
        what = f'is {_shown(value)}, which violates the schema\'s "{keyword}"'
        about = f" ({_cut(schema['description'])})" if "description" in schema else ""
        yield Fault(path, f"{what}; {cure}{about}")


def _shown(value: Any) -> str:
    if isinstance(value, Written):
        return "a bare flag" if value.repeats[-1] is None else _cut(value) or "empty"
    return _cut(json.dumps(value, ensure_ascii=False, default=str))


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
