"""Where the parts of a parsed document lie in its text, and which style they have."""

import re

from krm_reloader.regex import regex
from krm_reloader.yamltext.nodes import Collection, Document, Mapping, Sequence
from krm_reloader.yamltext.render import Block, Flow

BREAKS = "\n\r\x85\u2028\u2029"

_KEY_OF_SEQUENCE = regex(r"\n( *+)((?:- )?)[\w./-]++:\r?\n\1( *+)- ")
_FILLER = regex(r"(?>(?:[ \t\r\n]++|#[^\r\n]*+)*)")


class Layout:
    """Questions about one document's text. The parser's positions anchor every answer."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.text = document.text

    def line_start(self, position: int) -> int:
        """Return the start of the line that holds `position`."""
        start = self.text.rfind("\n", 0, position) + 1
        before = self.text[start:position]
        if before.isprintable():
            return start
        return start + 1 + max(before.rfind(char) for char in BREAKS)

    def line_end(self, end: int) -> int:
        """Return the start of the first line after a node that ends at `end`."""
        text = self.text
        if end in self.document.blocks:
            return end
        if text.startswith("\n", end):
            return end + 1
        match = re.compile(f"\r\n|[{BREAKS}]|\\Z").search(text, end)
        return match.end() if match else end

    def column(self, position: int) -> int:
        """Return the column of `position`, from 0."""
        return position - self.line_start(position)

    def indentation(self, position: int) -> str:
        """Return the white space that opens the line of `position`."""
        line = self.text[self.line_start(position) : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def opens_line(self, position: int) -> bool:
        """Say whether only white space stands before `position` on its line."""
        while position and self.text[position - 1] in " \t":
            position -= 1
        return not position or self.text[position - 1] in BREAKS

    def next_token(self, position: int) -> int:
        """Return the first position from `position` on that is neither space nor comment."""
        while True:
            match = _FILLER.match(self.text, position)
            end = match.end() if match else position
            passed = self.text[position : end + 1]
            rare = [i for char in BREAKS[2:] if (i := passed.find(char)) >= 0]
            if not rare:
                return end
            position += min(rare) + 1

    def entry_start(self, node: Collection, index: int) -> int:
        """Return where an entry starts: at its key, its dash or its `?`."""
        if index > 0:
            start = self.next_token(self.entry_end(node, index - 1))
            return self.next_token(start + 1) if node.flow else start
        if node.flow:
            return self.next_token(node.body)
        # libyaml starts a sequence that is level with its key after the dash.
        late = isinstance(node, Sequence) and self.text[node.body] != "-"
        return node.body - late

    def entry_end(self, node: Collection, index: int) -> int:
        """Return where an entry's value ends."""
        return node.spans[4 * index + 3] if isinstance(node, Mapping) else node.spans[2 * index + 1]

    def after_colon(self, node: Mapping, index: int) -> int | None:
        """Return the position after an entry's colon, or None if it has none."""
        key_end, value_start = node.spans[4 * index + 1 : 4 * index + 3]
        colon = self.next_token(key_end)
        return colon + 1 if colon < value_start else None

    def block_style(self, node: Collection) -> Block:
        """Indent a new sequence as the first one near `node` is indented."""
        sample = _KEY_OF_SEQUENCE.search(self.text, max(0, node.body - 400), node.body + 4000)
        return Block(min(4, max(0, len(sample[3]) - len(sample[2]))) if sample else 0)

    def flow_style(self, node: Collection) -> Flow:
        """Write JSON inside JSON, and spread over lines what already is."""
        root = self.document.root
        if not isinstance(root, (Mapping, Sequence)) or not root.flow or not root.spans:
            return Flow(json=self.document.json)
        first = root.spans[0]
        json = self.document.json or self.text[first] == '"'
        compact = json and isinstance(root, Mapping) and root.spans[2] == root.spans[1] + 1
        spread = json and self.opens_line(first) and self.opens_line((node.spans or [first])[0])
        step = self.indentation(first).removeprefix(self.indentation(root.body)) if spread else None
        return Flow(json, "" if compact else " ", step)
