"""The two operations on a collection's text: replace a child, and exchange a run of entries."""

from typing import Any

from krm_reloader.yamltext.layout import Layout
from krm_reloader.yamltext.nodes import Collection, Document, Mapping, Sequence, written_keys
from krm_reloader.yamltext.render import Block, Flow, ends_in_literal
from krm_reloader.yamltext.splices import Splice


class Splicer(Layout):
    """Gathers splices, each in the style of the text around it.

    Where two fall on one position, the one for the node that starts later goes first: it is the
    inner one.
    """

    def __init__(self, document: Document, unended: bool) -> None:
        super().__init__(document)
        self.splices: list[Splice] = []
        self._unended = unended

    def replace_root(self, value: Any) -> None:
        """Write `value` in the place of the whole document."""
        root, end = self.document.root, self.document.end
        if root.flow:
            self._put(self.document.start, end, self.flow_style(root).value(value))
            return
        start = self.entry_start(root, 0)
        column = self.column(start)
        first, *others = Block().lines(value, column) or [" " * column + Flow().value(value)]
        lines = [first[column:], *others]
        self._put_lines(start, self.line_end(end), lines, start, _outside(value, column))

    def replace(self, parent: Collection, child: int, value: Any) -> None:
        """Write `value` in the place of one child, and keep the comment that follows it."""
        start, end = parent.spans[2 * child : 2 * child + 2]
        if isinstance(parent, Mapping) and child % 2 == 0:
            self._put(start, end, f"{Flow().value(value)} ")
        elif parent.flow:
            self._replace_in_flow(parent, child, value)
        else:
            self._replace_in_block(parent, child, value)

    def _replace_in_flow(self, parent: Collection, child: int, value: Any) -> None:
        start, end = parent.spans[2 * child : 2 * child + 2]
        style = self.flow_style(parent)
        indent = "" if style.step is None else self.indentation(start)
        if start < end or isinstance(parent, Sequence):
            self._put(start, end, style.value(value, indent))
        elif colon := self.after_colon(parent, child // 2):
            self._put(colon, colon, f" {style.value(value, indent)}")
        else:
            # A key with no colon may span lines, but a key with a colon may not.
            (entry,) = style.entries({written_keys(parent)[child // 2]: value}, indent)
            self._put(self.entry_start(parent, child // 2), parent.spans[2 * child - 1], entry)

    def _replace_in_block(self, parent: Collection, child: int, value: Any) -> None:
        start, end = parent.spans[2 * child : 2 * child + 2]
        style, column = self.block_style(parent), self.column(self.entry_start(parent, 0))
        stop = self.line_end(end)
        if isinstance(parent, Sequence):
            head, body = style.item(value, column + 2)
            head, outside = f" {head}", _outside([value], column)
            indicator = self.entry_start(parent, child) + 1
        else:
            head, body = style.value(value, column)
            outside = _outside({"": value}, column)
            colon = self.after_colon(parent, child // 2)
            if colon is None:
                self._put_lines(stop, stop, [f"{' ' * column}:{head}", *body], start, outside)
                return
            indicator = colon
        # A collection that becomes empty goes back to its key's line, as in `labels: {}`.
        is_emptied = value in ({}, []) and self.text[indicator:start].isspace()
        if not body and not is_emptied and start < end and self.column(start) > column:
            head = head[1:]
        else:
            start = indicator
        if stop == end:
            self._put_lines(start, end, [head, *body], start, outside)
            return
        self._put(start, end, head)
        if body:
            self._put_lines(stop, stop, body, start, outside)

    def exchange(self, node: Collection, removed: range, added: Any) -> None:
        """Put the entries of `added` in the place of those in `removed`. Either may be empty."""
        count = len(node.spans) // (4 if isinstance(node, Mapping) else 2)
        exchange = self._exchange_in_flow if node.flow else self._exchange_in_block
        exchange(node, removed, added, removed.stop < count)

    def _exchange_in_block(self, node: Collection, removed: range, added: Any, more: bool) -> None:
        first = self.entry_start(node, 0)
        column = self.column(first)
        lines, outside = self.block_style(node).lines(added, column), _outside(added, column)
        if removed.start == 0 and not self._has_own_line(first):
            # The first entry shares its line with a dash, which must stay.
            if more:
                text = "\n".join([*lines, " " * column])[column:]
                self._put(first, self.entry_start(node, removed.stop), text, node.body)
            else:
                end = self.line_end(self.entry_end(node, removed.stop - 1))
                self._put_lines(first, end, [lines[0][column:], *lines[1:]], node.body, outside)
            return
        spans = [
            (self.line_start(self.entry_start(node, i)), self.line_end(self.entry_end(node, i)))
            for i in removed
        ]
        if lines:
            at = spans[0][0] if spans else self._insertion_point(node, removed.start, added)
            self._put_lines(at, at, lines, node.body, outside)
        for start, end in spans:
            self._put(start, end, "", node.body)

    def _has_own_line(self, position: int) -> bool:
        # A piece cut from a sequence has a space where its dash was.
        return position != self.document.start and self.opens_line(position)

    def _insertion_point(self, node: Collection, index: int, added: Any) -> int:
        if index == 0:
            return self.line_start(self.entry_start(node, 0))
        at = self.line_end(self.entry_end(node, index - 1))
        # Parsers disagree on a block scalar that ends a file unterminated, so it is best left last.
        if self._unended and at == len(self.text) and at in self.document.blocks:
            last = self.entry_start(node, index - 1)
            nested = isinstance(added, dict) and not any(isinstance(v, str) for v in added.values())
            if nested and self._has_own_line(last):
                return self.line_start(last)
        return at

    def _exchange_in_flow(self, node: Collection, removed: range, added: Any, more: bool) -> None:
        style = self.flow_style(node)
        if not node.spans:
            outer = "" if style.step is None else self.indentation(node.body)
            self._put(node.body, node.body, style.inside(added, outer))
            return
        first = self.entry_start(node, 0)
        indent = self.indentation(first) if self.opens_line(first) else None
        comma = f",{style.space}" if indent is None else f",\n{indent}"
        entries = style.entries(added, indent or "")
        if removed.start == 0:
            if more:
                end, entries = self.entry_start(node, removed.stop), [*entries, ""]
            else:
                end = self.entry_end(node, removed.stop - 1)
            self._put(first, end, comma.join(entries), node.body)
            return
        at = self.entry_end(node, removed.start - 1)
        self._put(at, at, "".join(comma + entry for entry in entries), node.body)
        for index in removed:
            gap, start = self.entry_end(node, index - 1), self.entry_start(node, index)
            if "#" in self.text[gap:start]:
                separator = self.next_token(gap)
                self._put(separator, separator + 1, " ", node.body)
                gap = start
            self._put(gap, self.entry_end(node, index), "", node.body)

    def _put(self, start: int, end: int, text: str, owner: int | None = None) -> None:
        self.splices.append(Splice(start, end, -(start if owner is None else owner), text))

    def _put_lines(
        self, start: int, end: int, lines: list[str], owner: int, outside: int | None
    ) -> None:
        self.splices.append(Splice(start, end, -owner, "\n".join(lines) + "\n", outside))


def _outside(entries: Any, column: int) -> int | None:
    return column if ends_in_literal(entries) else None
