"""The types of settings. Each reads YAML data or a flag's text, or raises ValueError."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from krm_reloader.kinds.rows import SOURCE_KINDS
from krm_reloader.manifests.fields import Data
from krm_reloader.results import suggestion
from krm_reloader.settings.annotation_keys import DEFAULT_KEYS, RELOADER_FLAGS
from krm_reloader.yamltext.scalars import FALSE_WORDS, TRUE_WORDS
from krm_reloader.yamltext.secret_text import reveal

ID_PATTERN = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
ID_CURE = (
    "use up to 63 letters, digits, hyphens, underscores and dots, and start and end with a letter "
    "or digit"
)
GO_TRUE = frozenset(["1", "t", "T", "true", "TRUE", "True"])
GO_FALSE = frozenset(["0", "f", "F", "false", "FALSE", "False"])

_NAMESPACE = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_ANNOTATION_KEY = rf"(?:[a-z0-9][a-z0-9.-]*/)?{ID_PATTERN}"
_STRINGS = {"type": ["array", "string"], "items": {"type": "string"}}


class Type(NamedTuple):
    """How a setting is read, shown in `--help`, and described in JSON Schema."""

    read: Callable[[Any], Any]
    metavar: str
    schema: Data
    repeats: bool = False


class Glob(NamedTuple):
    """`Kind/name` or `Kind/name/key`, each part a shell pattern. `kind` is in lower case.

    `workload` limits an entry of `ignoreSources` to the workloads that it matches.
    """

    kind: str
    name: str
    key: str | None
    workload: "Glob | None" = None

    def matches(self, kinds: Iterable[str], names: Iterable[str]) -> bool:
        """Say whether it fits one of an object's kinds and one of its names."""
        return any(fnmatchcase(kind.lower(), self.kind) for kind in kinds) and any(
            fnmatchcase(reveal(name), self.name) for name in names
        )


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError("takes one value, not a list or a mapping")
    return str(value).strip()


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        raise ValueError("takes a list, not a mapping")
    items = value if isinstance(value, list) else [value]
    parts = (part.strip() for item in items if item is not None for part in _text(item).split(","))
    return [part for part in parts if part]


def choice(*words: str) -> Type:
    """One of `words`."""

    def read(value: Any) -> str:
        if _text(value) not in words:
            raise ValueError(f'unknown value "{value}"; {suggestion(_text(value), words)}')
        return _text(value)

    return Type(read, "|".join(words), {"enum": list(words)})


def read_boolean(value: Any) -> bool:
    """Read YAML's words for a boolean, and Go's."""
    if _text(value) not in TRUE_WORDS | GO_TRUE | FALSE_WORDS | GO_FALSE:
        raise ValueError(f'unknown value "{value}"; use true or false')
    return _text(value) in TRUE_WORDS | GO_TRUE


def _matching(pattern: str, what: str, cure: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if not re.fullmatch(pattern, _text(value)):
            raise ValueError(f'"{value}" is not {what}; {cure}')
        return _text(value)

    return read


def list_of(read: Callable[[str], Any], metavar: str) -> Type:
    """A list, or its items with commas between."""
    return Type(lambda value: tuple(map(read, _texts(value))), f"{metavar},...", _STRINGS, True)


def kind_spellings(kind: str) -> tuple[str, ...]:
    """Return a kind's singular and plural in lower case, as Reloader's flags take them."""
    word = kind.lower()
    return word, word + ("es" if word.endswith(("s", "ch")) else "s")


def read_source_kind(word: str) -> str:
    """Return the kind that `configmaps` and the like stand for."""
    for kind in SOURCE_KINDS:
        if word.lower() in kind_spellings(kind):
            return kind
    plurals = [kind_spellings(kind)[1] for kind in SOURCE_KINDS]
    raise ValueError(f'unknown value "{word}"; {suggestion(word, plurals)}')


def glob_reader(*, keys: bool) -> Callable[[str], Glob]:
    """Read `Kind/name`, and with `keys` also `Kind/name/key` and a final `@Kind/name`.

    >>> glob_reader(keys=True)("Secret/db/token@Deployment/web").workload
    Glob(kind='deployment', name='web', key=None, workload=None)
    """

    def read(text: str) -> Glob:
        if keys and re.fullmatch(r"[^@]+/[^@]+@[^@/]+/[^@/]+", text):
            source, workload = text.split("@")
            return read(source)._replace(workload=glob_reader(keys=False)(workload))
        parts = text.split("/")
        if not all(parts) or not 2 <= len(parts) <= 2 + keys:
            example = "Secret/db-* or Secret/db/password" if keys else "Deployment/web-*"
            raise ValueError(f'"{text}" is not a Kind/name pattern; write it like {example}')
        return Glob(parts[0].lower(), parts[1], parts[2] if len(parts) > 2 else None)

    return read


def read_code(word: str) -> str:
    """Return the code of a warning."""
    from krm_reloader.codes import WARNINGS

    if word not in WARNINGS:
        raise ValueError(f'"{word}" is not the code of a warning; {suggestion(word, WARNINGS)}')
    return word


def _read_selector(value: Any) -> Any:
    from krm_reloader.settings.selectors import parse_selector

    items = value if isinstance(value, list) else [value]
    return parse_selector(",".join(filter(None, map(_text, items))))


def _read_annotation_keys(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        items = value if isinstance(value, list) else [value]
        lines = _texts([_text(item).strip("{}").replace("\n", ",") for item in items])
        value = dict([*re.split(r"\s*[=:]\s*", line, maxsplit=1), ""][:2] for line in lines)
    names = {**{name: name for name in DEFAULT_KEYS}, **RELOADER_FLAGS}
    names.update({key: name for name, key in DEFAULT_KEYS.items()})
    read_key = _matching(_ANNOTATION_KEY, "an annotation key", "write it like example.com/auto")
    renamed = {}
    for name, key in value.items():
        if name not in names:
            raise ValueError(f'unknown annotation "{name}"; {suggestion(str(name), DEFAULT_KEYS)}')
        renamed[names[name]] = read_key(key or "")
    return renamed


def nested(name: str, read: Callable[[Any], Any]) -> Type:
    """A list or mapping that the schema of that `name` checks. As text, it is YAML."""

    def checked(value: Any) -> Any:
        from krm_reloader.settings.nested import checked_rows

        return read(checked_rows(name, value))

    return Type(checked, "YAML", {"$ref": f"#/$defs/{name}"})


read_namespace = _matching(
    _NAMESPACE, "a valid namespace name", "use lowercase letters, digits and hyphens"
)

EDITION = Type(lambda value: int(choice("1", "2", "3").read(value)), "1|2|3", {"enum": [1, 2, 3]})
read_change = _matching(
    r"[^/:]+/.+:.+", "a Kind/name:field.path pattern", "write it like Secret/db:data.password"
)
BOOLEAN = Type(read_boolean, "", {"type": "boolean"})
NAMESPACE = Type(lambda value: _text(value) and read_namespace(value), "NAME", {"type": "string"})
ID = Type(
    _matching(ID_PATTERN, "a valid id", ID_CURE),
    "ID",
    {"type": "string", "pattern": f"^{ID_PATTERN}$"},
)
SELECTOR = Type(_read_selector, "SELECTOR", _STRINGS, True)
ANNOTATION_KEYS = Type(
    _read_annotation_keys,
    "NAME=KEY,...",
    {
        "type": "object",
        "propertyNames": {"enum": [*DEFAULT_KEYS, *DEFAULT_KEYS.values(), *RELOADER_FLAGS]},
        "additionalProperties": {"type": "string"},
    },
    True,
)
