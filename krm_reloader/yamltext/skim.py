"""Cut a YAML stream into pieces, and pass over pieces without building nodes for them.

Nothing here decides what a text means. Each shortcut either proves its answer or declines, and
a parser still reads every piece: a cut in the wrong place leaves a piece that does not parse,
and the caller then parses the whole.
"""

import re
from functools import cache
from itertools import pairwise

from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import MAX_DEPTH, Document, Mapping, value_at
from krm_reloader.yamltext.parse import parse_yaml

Piece = tuple[int, str]

_DOCUMENT_START = regex(r"\n---(?=[ \t\r\n])")
_FIRST_KEY = r"(?:---(?= *\r?\n| +#))?(?>(?: *+(?:#.*+)?\r?\n)*)( *+)[A-Za-z]++:\s"
_MAYBE_ALIAS = r"\*(?<![A-Za-z0-9] \*)(?<![A-Za-z0-9]\*)[\w-]"
# A bracket that is not plainly closed before anything that could hide the closing one.
_MAYBE_OPEN = (("[", r"\[(?![^][{}\"'#!]*+\])"), ("{", r"\{(?![^][{}\"'#!]*+\})"))
_INDICATORS_TO_SPACES = bytes.maketrans(b"-?:\t", b"    ")


def has_plain_breaks(text: str) -> bool:
    """Say whether LF ends every line. The other functions here rely on that."""
    if "\r" in text and text.count("\r") != text.count("\r\n"):
        return False
    return text.isascii() or not any(char in text for char in "\x85\u2028\u2029")


def cut_documents(text: str) -> list[Piece]:
    """Cut before each `---`, which in column 0 starts a document whatever came before."""
    starts = [0, *(match.start() + 1 for match in _DOCUMENT_START.finditer(text))]
    return [(start, text[start:end]) for start, end in pairwise([*starts, len(text)])]


def cut_sequence(piece: str, offset: int, key: str) -> tuple[Document, list[Piece]] | None:
    """Cut out the block sequence under a top-level key.

    Returns the rest, parsed, with one `{}` in the sequence's place, and the text of each item
    with a space for its dash.
    """
    line = piece.find(f"\n{key}:")
    if line < 0:
        return None
    head = re.compile(rf"\n{key}:(?=\s)(?>(?: *+(?:#.*+)?\r?\n)+)( *+)-\s").match(piece, line)
    if not head:
        return None
    first, indent = head.start(1), head[1]
    starts, end = [], len(piece)
    for match in re.compile(rf"\n {{0,{len(indent)}}}+[^ \r\n#]").finditer(piece, first - 1):
        at = match.start() + 1
        if not piece.startswith((f"{indent}- ", f"{indent}-\n", f"{indent}-\r"), at):
            end = at
            break
        starts.append(at)
    stand_in = f"{indent}- {{}}\n"
    documents = parse_yaml(piece[:first] + stand_in + piece[end:], offset)
    if not starts or len(documents) != 1 or documents[0].aliases:
        return None
    rest = documents[0]
    items = value_at(rest.root, (key,))
    if not isinstance(items, list) or len(items) != 1 or not isinstance(items[0], Mapping):
        return None
    if items[0].body != first + len(indent) + len("- {"):
        return None
    rest.gap = (first + len(stand_in), end - first - len(stand_in))
    skip = len(indent) + 1
    return rest, [
        (offset + start, f"{indent} {piece[start + skip : stop]}")
        for start, stop in pairwise([*starts, end])
    ]


def top_level_words(piece: str, keys: tuple[str, ...]) -> dict[str, str] | None:
    """Return the one-word values of `keys` in a block mapping, or None if lines cannot tell.

    Every key of a block mapping starts a line at the same column. If all such lines are plain
    keys, a key that the parser finds is on the line that this finds. The converse can fail (the
    line may lie inside quotes), but then the mapping lacks that key altogether.
    """
    first = re.match(_FIRST_KEY, piece)
    if not first:
        return None
    lines = _lines_to_read(len(first[1]), keys).findall(f"\n{piece[first.start(1) :]}")
    words = dict(lines)
    return words if len(words) == len(lines) == len(keys) and "" not in words else None


@cache
def _lines_to_read(column: int, keys: tuple[str, ...]) -> re.Pattern[str]:
    """Match lines at `column` that hold one of `keys`, and with empty groups any doubtful line."""
    key = "|".join(keys)
    return re.compile(
        rf"\n{' ' * column}(?=[^ \r\n#])(?:({key}): ++([A-Za-z][\w./-]*+) *+\r?(?=\n)"
        rf"|(?!- |(?!(?:{key}):)[A-Za-z]++:\s))"
    )


def is_sound(piece: str) -> bool:
    """Say whether `piece` is certainly valid and within the limits, without making objects.

    Only a bracket that stays open, or a column of indentation, can add levels: two at most.
    """
    if ("*" in piece and re.search(_MAYBE_ALIAS, piece)) or "<<" in piece:
        return False
    brackets = sum(
        len(re.findall(pattern, piece)) for bracket, pattern in _MAYBE_OPEN if bracket in piece
    )
    columns = MAX_DEPTH // 2 - 4 - brackets
    data = f"\n{piece}".encode()
    if columns <= 0 or b"\n" + b" " * columns in data.translate(_INDICATORS_TO_SPACES):
        return False
    import yaml
    from yaml._yaml import CParser

    try:
        CParser(data).raw_parse()
    except yaml.YAMLError:
        return False
    return True
