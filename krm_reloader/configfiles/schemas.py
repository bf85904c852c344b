"""Make a validator from a user's JSON Schema: one that fetches nothing and reads untyped text."""

import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry

from krm_reloader.configfiles.formats.base import FileError, Written
from krm_reloader.configfiles.parameter_paths import Fold
from krm_reloader.results import field_path

Keyword = Callable[[Any, Any, Any, Any], Iterator[ValidationError]]

NOTHING: dict[str, Any] = {"not": {}}

_TRUTHS = dict.fromkeys(["true", "on", "yes", "1"], True) | dict.fromkeys(
    ["false", "off", "no", "0"], False
)
_NUMBERS = (
    (r"[-+]?[0-9]{1,400}", int),
    (r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?", float),
)
_OF_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_OF_TEXTS = ("pattern", "minLength", "maxLength")
_OF_LISTS = ("items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems")


def validator_for(schema: Any) -> Any:
    """Return a validator of the draft that the schema names, or else of 2020-12."""
    named = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    draft = validators.validator_for(schema if named else {}, default=Draft202012Validator)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        at = field_path(tuple(error.absolute_path)) or "the top level"
        what = error.cause if error.validator == "format" and error.cause else error.message[:200]
        raise FileError(f"is not a valid JSON Schema at {at}: {what}; fix the schema") from None
    known = {**draft.VALIDATORS, "multipleOf": _multiple_of}
    keywords = {
        name: _reading_text(name, known[name], known["anyOf"] if name == "oneOf" else known[name])
        for name in ("type", "enum", "const", "oneOf", *_OF_NUMBERS, *_OF_TEXTS, *_OF_LISTS)
        if name in known and (name != "oneOf" or "anyOf" in known)
    }
    extend: Any = validators.extend
    return extend(draft, keywords)(_local(schema), registry=Registry())


def _multiple_of(validator: Any, rule: Any, value: Any, _: Any) -> Iterator[ValidationError]:
    """Divide the decimals as they are written: in binary, 0.3 is no multiple of 0.1."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(rule)):
        yield ValidationError(f"{value} is not a multiple of {rule}")


def _local(schema: Any) -> Any:
    """Refuse remote references. Drop `$schema`, which would restore the stock keywords."""
    if isinstance(schema, list):
        return [_local(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    for name in ("$ref", "$dynamicRef"):
        if isinstance(schema.get(name), str) and not schema[name].startswith("#"):
            cure = (
                "schemas are never downloaded, so copy that schema under $defs and refer to "
                "#/$defs/NAME"
            )
            raise FileError(f"refers to {schema[name]}; {cure}")
    for name in ("properties", "patternProperties"):
        if isinstance(schema.get(name), dict):
            # jsonschema does not say which parameter met a plain `false`.
            entries = {key: NOTHING if sub is False else sub for key, sub in schema[name].items()}
            schema = schema | {name: entries}
    dropped = {"$schema"} if isinstance(schema.get("$schema"), str) else set()
    return {key: _local(sub) for key, sub in schema.items() if key not in dropped}


def spelt_alike(schema: Any, tree: Any, fold: Fold) -> tuple[Any, Any]:
    """Give each name one spelling in both, so that `max-connections` cannot slip past a schema."""
    spellings: dict[str, str] = {}

    def spelt(name: Any) -> Any:
        return spellings.setdefault(fold(name), name) if isinstance(name, str) else name

    def in_schema(node: Any, keyword: str) -> Any:
        if isinstance(node, list):
            return [spelt(item) if keyword == "required" else in_schema(item, "") for item in node]
        if not isinstance(node, dict):
            return node
        if keyword == "properties":
            return {spelt(name): in_schema(child, "") for name, child in node.items()}
        return {name: in_schema(child, name) for name, child in node.items()}

    def in_tree(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        return {spellings.get(fold(name), name): in_tree(child) for name, child in node.items()}

    return in_schema(schema, ""), in_tree(tree)


def _reading_text(name: str, stock: Keyword, for_text: Keyword) -> Keyword:
    """Extend a keyword to untyped text: it passes as a string, a number or a boolean."""

    def keyword(validator: Any, rule: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        if not isinstance(value, Written):
            yield from stock(validator, rule, value, schema) or ()
        elif name == "oneOf":
            # "500" is an integer and a string, which is no fault of the file.
            yield from for_text(validator, rule, value, schema)
        elif name in _OF_LISTS:
            yield from stock(validator, rule, list(map(Written.of, value.repeats)), schema) or ()
        elif name != "type" or "array" not in rule:
            for text in value.repeats:
                readings = _readings(name, text)
                tried = [list(stock(validator, rule, read, schema) or ()) for read in readings]
                if tried and all(tried):
                    yield ValidationError(tried[0][0].message, instance=Written.of(text))

    return keyword


def _readings(keyword: str, text: str | None) -> list[Any]:
    if keyword in _OF_TEXTS:
        return [text or ""]
    numbers = [read(text) for form, read in _NUMBERS if text and re.fullmatch(form, text)][:1]
    if keyword in _OF_NUMBERS:
        return numbers
    truth = True if text is None else _TRUTHS.get(text.lower())
    return [text or "", *numbers, *([] if truth is None else [truth])]
