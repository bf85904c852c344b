"""What unquoted scalars mean, and how to write a string so that every dialect reads a string."""

import re
from typing import Any

from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import Bare, Quoted, Tagged
from krm_reloader.yamltext.secret_text import SecretText

MERGE = Bare("<<")
NUMBER_STARTS = frozenset("0123456789+-.")


def _spellings(*words: str) -> list[str]:
    return [form for word in words for form in (word, word.title(), word.upper())]


TRUE_WORDS = frozenset(_spellings("true", "yes", "on", "y"))
FALSE_WORDS = frozenset(_spellings("false", "no", "off", "n"))
WORDS: dict[str, Bare | None] = {
    **dict.fromkeys(["", "~", *_spellings("null")]),
    **{word: Bare(word) for word in TRUE_WORDS | FALSE_WORDS},
    "<<": MERGE,
}

_NEEDS_NO_QUOTES = regex(r"[A-Za-z][\w./-]*", re.ASCII)
_ONE_WORD = r"(?a)<<|-?[\w.+][\w.+-]*(?:[: ][\w.+-]+)*"
_INTEGERS = (
    (r"[-+]?0x[0-9a-fA-F]+", 16),
    (r"[-+]?0b[01]+", 2),
    (r"[-+]?0o?[0-7]+", 8),
    (r"[-+]?[0-9]{1,400}", 10),
)
_FLOAT = r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
_UNPRINTABLE = (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF)
_ESCAPES = {code: f"\\u{code:04x}" for code in _UNPRINTABLE} | str.maketrans(
    {"\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\"}
)


def unquoted(text: str) -> str | None:
    """Return the node for a scalar that has no quotes and is not empty."""
    return Bare(text) if text[0] in NUMBER_STARTS else WORDS.get(text, text)


def typed(value: Any) -> Any:
    """Return plain Python data, reading bare scalars as kustomize does.

    That is YAML 1.2 with old-style octals, so `on` stays a string. Keys stay text.
    """
    if isinstance(value, dict):
        return {"null" if key is None else str(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, Bare):
        return _typed_scalar(value)
    return str(value) if isinstance(value, str) else value


def _typed_scalar(text: str) -> bool | int | float | str:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    digits = text.replace("_", "")
    for pattern, base in _INTEGERS:
        if re.fullmatch(pattern, digits):
            return int(digits, base)
    if re.fullmatch(_FLOAT, digits) and abs(float(digits)) != float("inf"):
        return float(digits)
    return str(text)


def is_same_scalar(one: Any, other: Any) -> bool:
    """Say whether two scalars have one meaning in every dialect. A collection is only itself."""
    if not isinstance(one, str) or not isinstance(other, str):
        return one is other
    is_alike = isinstance(one, Bare) == isinstance(other, Bare)
    return one == other and is_alike and getattr(one, "tag", "") == getattr(other, "tag", "")


def double_quoted(text: str) -> str:
    """Quote `text` in the way that JSON and YAML share."""
    if text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    return f'"{text.translate(_ESCAPES)}"'


def spell(value: Any, *, json: bool = False) -> str:
    """Write a scalar on one line, fit for block and flow context alike."""
    if not isinstance(value, str):
        return _spell_non_string(value)
    if isinstance(value, SecretText):
        # YAML is written only for the user's files, and never for a report.
        return spell(value.real, json=json)
    if isinstance(value, Bare) and re.fullmatch(_ONE_WORD, value):
        return value
    if isinstance(value, Tagged):
        tag = value.tag if re.fullmatch(r"(?a)![\w-]+", value.tag) else f"!<{value.tag}>"
        return f"{tag} {double_quoted(value)}"
    if json or isinstance(value, Bare):
        return double_quoted(value)
    if not isinstance(value, Quoted) and value not in WORDS and _NEEDS_NO_QUOTES.fullmatch(value):
        return value
    if '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return double_quoted(value)


def _spell_non_string(value: bool | float | None) -> str:
    if value is None:
        return "null"
    text = str(value).lower()
    # YAML 1.1 takes an exponent without a dot for a string.
    return text.replace("e", ".0e") if isinstance(value, float) and "." not in text else text
