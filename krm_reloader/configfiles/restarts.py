"""Step 4: the parameters that need a restart, and the bytes that are hashed for them.

An empty section, mapping or list counts as a parameter. It needs no restart if a `dynamic` path
lies below it.

Users commit these hashes to Git, so the bytes may never change. They replace the value of the
file's key in the ConfigMap's hash. `N(text)` is the netstring of UTF-8 text, as defined in
docs/stamp-format.md. tests/configfiles/test_restarts.py has a vector for each format.

The first line is `parameters/1 FORMAT`. Then each parameter that needs a restart adds
`N(path) N(value)`, sorted bytewise by path and then by value, with no final line break.

- `path` is `N(.name)` or `N(#index)` for each step, with names spelled as in the file.
- `value` is `N(stretch.rank) N(kind) N(text)`.
- `stretch` starts at 0, and rises by one before and after each line whose position matters. Those
  lines are an include, an ini flag that is indented further than the value above it, `#---` in
  properties, and a dotenv value that contains `$`.
- `rank` is 0 in YAML, JSON and TOML. In other formats, `rank` starts at 0 for each name, and rises
  whenever the name appears again with another spelling, kind or text. In ini, `rank` counts across
  sections, and the prefixes `skip-`, `enable-` and `disable-` are spellings of the same name.

`kind` and `text` depend on the format:

- ini: `kind` is `text`, `flag` or `empty`, with the prefix `2 ` in a section's second appearance,
  and so on. An include line is a `directive`. `text` is as written, with any quotes, or `{}` for
  `empty`.
- postgresql: `kind` is `text`, or `directive` for an include. `text` is as written, without the
  outer quotes.
- properties: `kind` is `text`, or `raw` if the value is not written in ASCII. A non-ASCII name and
  a space go before the kind. `#---` and a byte order mark (`#BOM`) are each a `directive`. `text`
  is unescaped, but is as written for `raw`.
- dotenv: `kind` is `text` or `flag`, with the prefix `export ` if the line has that word. `text` is
  as written, with any quotes.
- yaml, json: `kind` is `empty`, `plain` or `string`. `plain` is for null, and for an unquoted
  scalar that is a YAML 1.1 boolean or starts with ASCII other than a letter, `/` or `_`. In a file
  of several documents, `kind` has the prefix `stream `. Further prefixes follow from the top down:
  `DEPTH?TAG ` for each plain or tagged key, and `DEPTH!tag ` for each tag. `text` is the scalar's
  text, `null`, `{}` or `[]`.
- toml: `kind` is `string`, `integer`, `float`, `boolean`, `time` or `empty`. `text` is the value:
  a decimal integer, the shortest float as Python writes it, or ISO 8601 to the microsecond.
"""

import re
from collections.abc import Iterator

from krm_reloader.configfiles import parameter_paths as paths
from krm_reloader.configfiles.formats.base import File, Parameter
from krm_reloader.configfiles.rules import FileRule
from krm_reloader.regex import regex
from krm_reloader.stamping.hashes import netstrings
from krm_reloader.stamping.sources.coverage import Parameters

_MENTION = regex(r"\$\{([^${}]*+)|\$(\w++)|%\(([^%()]*+)\)", re.ASCII)


def needing_restart(file: File, rule: FileRule) -> Parameters:
    """Return the values that need a restart, and the bytes that are hashed for the file."""
    kept = _kept(file, rule)
    values: dict[str, list[str]] = {}
    for parameter in kept:
        values.setdefault(file.spell(parameter.path), []).append(parameter.shown)
    joined = {path: ", ".join(shown) for path, shown in values.items()}
    return Parameters(joined, hashed_form(file.name, kept))


def hashed_form(format_name: str, parameters: list[Parameter]) -> bytes:
    """Return the stored form of the parameters.

    >>> hashed_form("ini", [Parameter(("port",), "text", "1")])
    b'parameters/1 ini\\n8:5:.port,,17:3:0.0,4:text,1:1,,'
    """
    return f"parameters/1 {format_name}\n".encode() + netstrings(_records(parameters))


def _kept(file: File, rule: FileRule) -> list[Parameter]:
    static, dynamic = rule.patterns("static"), rule.patterns("dynamic")
    only_static = "dynamic" not in rule.given
    pending: list[int] = []
    live: dict[str, list[int]] = {}
    for index, parameter in enumerate(file.parameters):
        path, rival = parameter.path, parameter.rival
        is_live = path in dynamic or (only_static and not parameter.opaque and bool(path))
        # A live parameter that enters an empty section must not restart the pods either.
        is_live = is_live or (parameter.kind.endswith("empty") and dynamic.lie_under(path))
        is_static = path in static or (rival and (*path[:-1], rival) in static)
        if is_live and not is_static:
            for name in {paths.dotted(path), rival}:
                live.setdefault(file.fold(name), []).append(index)
        else:
            pending.append(index)
    # A value such as ${port} changes with the parameter that it mentions.
    kept = set(pending)
    while pending:
        for name in _mentions(file.parameters[pending.pop()].text):
            found = set(live.pop(file.fold(name), ())) - kept
            kept |= found
            pending += found
    return [file.parameters[index] for index in sorted(kept)]


def _mentions(text: str) -> Iterator[str]:
    for match in _MENTION.finditer(text):
        inside = "".join(match.groups(""))
        yield from re.findall(r"[\w.-]+", inside, re.ASCII) + re.findall(r"\w+", inside, re.ASCII)


def _records(parameters: list[Parameter]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each parameter's path and value, and its position where the order matters."""
    stretch = 0
    rivals: dict[str, tuple[int, tuple[object, ...]]] = {}
    for parameter in parameters:
        stretch += parameter.pinned
        identity = (parameter.path[-1:], parameter.kind, parameter.text)
        rank, before = rivals.get(parameter.rival, (0, identity))
        rank += before != identity
        if parameter.rival:
            rivals[parameter.rival] = (rank, identity)
        steps = (f"#{step}" if isinstance(step, int) else f".{step}" for step in parameter.path)
        yield _joined(*steps), _joined(f"{stretch}.{rank}", parameter.kind, parameter.text)
        stretch += parameter.pinned


def _joined(*texts: str) -> bytes:
    parts = (text.encode() for text in texts)
    return b"".join([b"%d:%b," % (len(part), part) for part in parts])
