"""Write new values as text, in block style, flow style or JSON."""

from functools import lru_cache
from typing import Any, NamedTuple

from krm_reloader.yamltext.scalars import spell
from krm_reloader.yamltext.secret_text import reveal

_LONGEST_SIMPLE_KEY = 1000


class Flow(NamedTuple):
    """A way to write brackets. `step` indents a level, and is None for all on one line."""

    json: bool = False
    space: str = " "
    step: str | None = None

    def value(self, value: Any, indent: str = "") -> str:
        """Write `value` for a line that is indented by `indent`."""
        if not isinstance(value, (dict, list)):
            return spell(value, json=self.json)
        opener, closer = "{}" if isinstance(value, dict) else "[]"
        return opener + self.inside(value, indent) + closer

    def inside(self, value: dict[Any, Any] | list[Any], indent: str) -> str:
        """Write what stands between a collection's brackets."""
        if self.step is None or not value:
            return f",{self.space}".join(self.entries(value, indent))
        inner = indent + self.step
        return f"\n{inner}" + f",\n{inner}".join(self.entries(value, inner)) + f"\n{indent}"

    def entries(self, value: dict[Any, Any] | list[Any], indent: str) -> list[str]:
        """Write each entry of a collection."""
        if isinstance(value, list):
            return [self.value(item, indent) for item in value]
        return [
            f"{self._key(key)}:{self.space}{self.value(item, indent)}"
            for key, item in value.items()
        ]

    def _key(self, key: Any) -> str:
        text = Flow(self.json).value(key) if isinstance(key, (dict, list)) else self.value(key)
        return text if self.json or len(text) < _LONGEST_SIMPLE_KEY else f"? {text} "


class Block(NamedTuple):
    """A way to write block style. `dash` is how far a sequence stands in from its key."""

    dash: int = 0

    def lines(self, value: dict[Any, Any] | list[Any], column: int = 0) -> list[str]:
        """Write the entries of a collection at `column`, a line each, without line ends."""
        pad = " " * column
        lines: list[str] = []
        if isinstance(value, list):
            for item in value:
                head, body = self.item(item, column + 2)
                lines += (f"{pad}- {head}", *body)
            return lines
        for key, item in value.items():
            name = _block_key(key)
            if len(name) >= _LONGEST_SIMPLE_KEY:
                name = f"? {name}\n{pad}"
            if isinstance(item, str) and "\n" not in item:
                lines.append(f"{pad}{name}: {spell(item)}")
                continue
            head, body = self.value(item, column)
            lines += (f"{pad}{name}:{head}", *body)
        return lines

    def item(self, value: Any, column: int) -> tuple[str, list[str]]:
        """Write a sequence's item that starts at `column`: its first line, and the others."""
        if not _takes_lines(value):
            return _INLINE.value(value), []
        first, *others = self.lines(value, column)
        return first[column:], others

    def value(self, value: Any, column: int) -> tuple[str, list[str]]:
        """Write the value of a key at `column`: what follows the colon, and the lines below."""
        if _takes_lines(value):
            return "", self.lines(value, column + (self.dash if isinstance(value, list) else 2))
        if not _is_literal(value):
            return f" {_INLINE.value(value)}", []
        pad = " " * (column + 2)
        header = " |" + ("2" if value.lstrip("\n")[0] in " \t" else "")
        lines = [line and pad + line for line in value.removesuffix("\n").split("\n")]
        return header + ("" if value.endswith("\n") else "-"), lines


_INLINE = Flow()


def _block_key(key: Any) -> str:
    return _spelled_word(key) if type(key) is str else _INLINE.value(key)


_spelled_word = lru_cache(maxsize=256)(spell)


def dump(value: dict[Any, Any] | list[Any]) -> str:
    """Write a whole YAML document."""
    value = reveal(value)
    return "\n".join(Block().lines(value) or [_INLINE.value(value)]) + "\n"


def ends_in_literal(value: Any) -> bool:
    """Say whether `Block` ends the value of a key in a `|` scalar."""
    in_mapping = True
    while _takes_lines(value):
        in_mapping = isinstance(value, dict)
        value = next(reversed(value.values())) if in_mapping else value[-1]
    return in_mapping and _is_literal(value)


def _takes_lines(value: Any) -> bool:
    return isinstance(value, (dict, list)) and bool(value) and not getattr(value, "flow", False)


def _is_literal(value: Any) -> bool:
    return (
        type(value) is str
        and "\n" in value
        and not value.endswith("\n\n")
        and not value.isspace()
        and value.replace("\n", "").replace("\t", "").isprintable()
    )
