"""Build nodes from libyaml's events.

PyYAML's own composer recurses, refuses a reused anchor name and forgets where aliases stood.
"""

import re
from typing import Any

import yaml
from yaml import MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent
from yaml._yaml import CParser

from krm_reloader.yamltext.anchors import Anchors
from krm_reloader.yamltext.merges import apply_merges
from krm_reloader.yamltext.nodes import (
    MAX_DEPTH,
    Bare,
    Document,
    Mapping,
    Sequence,
    Tagged,
    TextError,
    too_deep,
)
from krm_reloader.yamltext.scalars import MERGE, NUMBER_STARTS, WORDS

_CORE_TAG = "tag:yaml.org,2002:"
# Signs of what often lies behind a syntax error that libyaml reports somewhere else.
_HINTS = (
    (r"\{\{", "render any {{ template }} first"),
    (r"(?m)(?:^ *-?|:)\xa0", "turn no-break spaces (U+00A0) into spaces"),
    (r"(?m)^```", "remove the Markdown fences"),
    (r"(?m)^//", "remove the // comments"),
)


def parse_events(text: str, offset: int, depth: int) -> list[Document]:
    """Parse each document of `text`, which lies `depth` levels down and `offset` into a whole."""
    documents = []
    next_event = CParser(text).get_event
    try:
        while event := next_event():
            if type(event) is yaml.DocumentStartEvent and event.start_mark:
                document = Document(text, offset)
                last = _compose(document, next_event, MAX_DEPTH - depth)
                document.extent = (event.start_mark.index, last.end_mark.index)
                documents.append(document)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, offset) from None
    except yaml.reader.ReaderError as error:
        position = len(text.encode()[: error.position].decode(errors="ignore"))
        message = "contains a control character that YAML forbids; remove or escape it"
        raise TextError(offset + position, message) from None
    except UnicodeDecodeError:
        raise TextError(
            offset, "contains a YAML tag whose %-escapes are not UTF-8; fix the tag"
        ) from None
    return documents


def _syntax_error(error: yaml.MarkedYAMLError, text: str, offset: int) -> TextError:
    # libyaml's `problem` and `context` are fixed phrases, so they quote nothing.
    mark: Any = error.problem_mark
    if error.context_mark and (mark.index >= len(text) or "scanning" in (error.context or "")):
        mark = error.context_mark
    if "nesting depth" in (error.problem or ""):
        return too_deep(offset + mark.index)
    cure = "check the indentation, quotes and brackets here"
    if text[mark.index : mark.index + 1] == "\t" or "tab character" in (error.problem or ""):
        cure = "indent with spaces, not tabs"
    elif "unexpected ':'" in (error.problem or ""):
        cure = "add a space after the colon, or put the text in quotes"
    else:
        cure += "".join(f", and {hint}" for sign, hint in _HINTS if re.search(sign, text))
    what = " ".join(filter(None, [error.problem, error.context]))
    return TextError(offset + mark.index, f"not valid YAML: {what}; {cure}")


def _compose(document: Document, next_event: Any, max_depth: int) -> Any:
    """Read one document's events, and return the last.

    This loop can be most of a large run, so it calls little.
    """
    anchors = Anchors(document, max_depth)
    node: Any = Sequence()
    node.body, node.flow = 0, False
    children: list[Any] = []
    spans: list[int] = []
    stack: list[tuple[Any, list[Any], list[int], Any]] = []
    text, word = document.text, WORDS.get
    while True:
        event = next_event()
        kind = type(event)
        if kind is ScalarEvent:
            value = event.value
            start, end = event.start_mark.index, event.end_mark.index
            if event.style or event.tag:
                value = _tagged(event) if event.tag else value
                if event.style in ("|", ">"):
                    document.blocks[end] = (start, node)
            elif not value:
                value = None
                if start == end and spans and not node.flow and text[start - 1] not in ":-?":
                    # libyaml puts the value that `? key` leaves out at the next token.
                    start = end = spans[-1]
            elif value[0] in NUMBER_STARTS:
                value = Bare(value)
            else:
                value = word(value, value)
            if event.anchor:
                anchors.define(event.anchor, start, value)
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            value = node
            value.spans = spans
            end = event.end_mark.index if value.flow else spans[-1]
            if kind is SequenceEndEvent:
                value.extend(children)
            else:
                pairs = iter(children)
                value.update(zip(pairs, pairs))  # noqa: B905
                value.written = None
                if 2 * len(value) != len(children) or "<<" in value:
                    apply_merges(value, children, document)
            node, children, spans, opening = stack.pop()
            start = opening.start_mark.index
        elif kind is MappingStartEvent or kind is yaml.SequenceStartEvent:
            stack.append((node, children, spans, event))
            if len(stack) > max_depth:
                raise too_deep(document.absolute(event.start_mark.index))
            node = Mapping() if kind is MappingStartEvent else Sequence()
            node.body, node.flow = event.end_mark.index, event.flow_style
            children, spans = [], []
            if event.anchor:
                anchors.define(event.anchor, event.start_mark.index, node)
            continue
        elif kind is yaml.AliasEvent:
            start, end = event.start_mark.index, event.end_mark.index
            ancestors = [*(frame[0] for frame in stack[1:]), node]
            # Each of a document's `items` is an object, with an allowance of its own.
            listed = len(stack) > 2 and stack[1][1][-1:] == ["items"]
            owner = ancestors[2 if listed and max_depth == MAX_DEPTH else 0]
            value = anchors.follow(event.anchor, start, ancestors, len(children), owner)
        else:
            document.root = children[0]
            document.start, document.end = spans
            return event
        children.append(value)
        spans += (start, end)


def _tagged(event: Any) -> Any:
    name = event.tag.removeprefix(_CORE_TAG)
    if name in ("str", "!"):
        return event.value
    if name == "null":
        return None
    if name == "merge" and event.value == MERGE:
        return MERGE
    if name in ("int", "float", "bool"):
        return Bare(event.value)
    value = Tagged(event.value)
    value.tag = event.tag
    return value
