"""Parse YAML: by lines where that is certain to be right, and else with libyaml."""

from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import Document
from krm_reloader.yamltext.parse_simple import parse_simple

_ONLY_COMMENTS = regex(r"(?: *+(?:#[ -~]*+)?\n){0,20}")


def parse_yaml(
    text: str, offset: int = 0, *, depth: int = 0, placed: bool = True
) -> list[Document]:
    r"""Parse each document of `text`, which lies `depth` levels down and `offset` into a whole.

    Unless `placed`, the nodes may get their positions only in `Document.placed`.

    >>> [document.root for document in parse_yaml("a: 010\n---\n[b, ~]\n")]
    [{'a': '010'}, ['b', None]]
    """
    document = parse_simple(text, offset, placed=placed)
    return [document] if document else parse_in_full(text, offset, depth)


def parse_in_full(text: str, offset: int, depth: int) -> list[Document]:
    """Parse a text that is known not to be simple."""
    if _ONLY_COMMENTS.fullmatch(text):
        return []
    # Loading PyYAML is a quarter of a small run.
    from krm_reloader.yamltext.parse_events import parse_events

    return parse_events(text, offset, depth)
