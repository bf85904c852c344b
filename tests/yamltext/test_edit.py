"""The exact text that edits give."""

import pytest

from krm_reloader.yamltext.nodes import Quoted, TextError, value_at, with_value, without_value
from krm_reloader.yamltext.whole_text import WholeText

ENTRY = {"name": "S", "value": Quoted("1")}


def edit(text, change):
    source = WholeText(text)
    document = source.documents()[0]
    return source.edited([(document, change(document.root))])


def append(root):
    return with_value(root, ("env",), [*(root.get("env") or []), ENTRY])


APPENDS = {
    "compact list": ("env:\n- name: A\n", 'env:\n- name: A\n- name: S\n  value: "1"\n'),
    "wide list": ("env:\n  - name: A\n", 'env:\n  - name: A\n  - name: S\n    value: "1"\n'),
    "new list, as wide as its neighbour": (
        "a: 1\nargs:\n  - x\n",
        'a: 1\nargs:\n  - x\nenv:\n  - name: S\n    value: "1"\n',
    ),
    "empty flow list": ("env: [] # c\n", 'env: # c\n- name: S\n  value: "1"\n'),
    "empty list in flow": ("{env: []}", '{env: [{name: S, value: "1"}]}'),
    "null with a comment": ("env: # c\nb: 1\n", 'env: # c\n- name: S\n  value: "1"\nb: 1\n'),
    "tilde": ("env: ~\n", 'env:\n- name: S\n  value: "1"\n'),
    "trailing comments": (
        "env:\n- name: A # c\n# d\n",
        'env:\n- name: A # c\n- name: S\n  value: "1"\n# d\n',
    ),
    "after a block scalar": (
        "a: |+\n  x\n\n",
        'a: |+\n  x\n\nenv:\n- name: S\n  value: "1"\n',
    ),
    "no final newline": ("a: é😀", 'a: é😀\nenv:\n- name: S\n  value: "1"'),
    "an unterminated block scalar stays last": (
        "a: 1\nb: |\n  x",
        'a: 1\nenv:\n- name: S\n  value: "1"\nb: |\n  x',
    ),
    "an unterminated block scalar keeps its value": (
        "env:\n- value: |\n    x",
        'env:\n- value: |-\n    x\n- name: S\n  value: "1"',
    ),
    "CRLF and a BOM": ("\ufeffa: 1\r\n", '\ufeffa: 1\r\nenv:\r\n- name: S\r\n  value: "1"\r\n'),
    "compact JSON": ('{"a":1}', '{"a":1,"env":[{"name":"S","value":"1"}]}'),
    "pretty JSON": (
        '{\n\t"env": []\n}\n',
        '{\n\t"env": [\n\t\t{\n\t\t\t"name": "S",\n\t\t\t"value": "1"\n\t\t}\n\t]\n}\n',
    ),
    "JSON with a surrogate pair": (
        '{"a": "\\ud83d\\ude00"}',
        '{"a": "\\ud83d\\ude00", "env": [{"name": "S", "value": "1"}]}',
    ),
    "an anchor's alias keeps the old value": (
        "env: &e\n- name: A\nother: *e # c\n",
        'env: &e\n- name: A\n- name: S\n  value: "1"\nother: # c\n- name: A\n',
    ),
    "an alias is written out, with its scalars as they were": (
        "base: &e\n- mode: 0644\n  on: '089'\nenv: *e\n",
        "base: &e\n- mode: 0644\n  on: '089'\n"
        'env:\n- mode: 0644\n  on: "089"\n- name: S\n  value: "1"\n',
    ),
    "a merged key is overridden after the merge": (
        "base: &b {env: [x]}\n<<: *b\n",
        'base: &b {env: [x]}\n<<: *b\nenv:\n- x\n- name: S\n  value: "1"\n',
    ),
    "the last of a repeated key": (
        "env: [a]\nenv: [b]\n",
        'env: [a]\nenv: [b, {name: S, value: "1"}]\n',
    ),
}


@pytest.mark.parametrize(("before", "after"), APPENDS.values(), ids=APPENDS)
def test_appending(before, after):
    assert edit(before, append) == after


REMOVALS = {
    "comments around stay": ("a: 1\n# c\ngone: 2\n# d\n", "a: 1\n# c\n# d\n"),
    "flow": ("{a: 1, gone: 2, b: 3}", "{a: 1, b: 3}"),
    "no final newline": ("a: 1\ngone: 2", "a: 1"),
    "a block scalar does not gain a comment": ("a: |\n  x\ngone: 2\n    # c\n", "a: |\n  x\n# c\n"),
    "a block scalar does not gain blank lines": (
        "a: |+\n  x\ngone: 2\n\nb: 1\n",
        "a: |+\n  x\nb: 1\n",
    ),
    "a block scalar keeps its line break": ("a: |\n  x\ngone: 2", "a: |\n  x\n"),
    "an alias outlives its anchor": ("a: 1\ngone: &g x\nb: *g\n", "a: 1\nb: x\n"),
}


@pytest.mark.parametrize(("before", "after"), REMOVALS.values(), ids=REMOVALS)
def test_removing(before, after):
    assert edit(before, lambda root: without_value(root, ("gone",), keep=0)) == after


ODD_PLACES = {
    "a key with no colon": ("{\n  a\n  }\n", "a", "{\n  a: x\n  }\n"),
    "a key of two lines with no colon": ("{a\n b}", "a b", '{"a b": x}'),
}


@pytest.mark.parametrize(("before", "key", "after"), ODD_PLACES.values(), ids=ODD_PLACES)
def test_setting_a_value_in_an_odd_place(before, key, after):
    assert edit(before, lambda root: with_value(root, (key,), "x")) == after


@pytest.mark.parametrize("text", ["089", "on", "1e5", "12:30", "=", "<<", "~", "", "a: b", "0o17"])
def test_a_string_that_a_dialect_would_misread_is_quoted(text):
    edited = edit("a: x\n", lambda root: with_value(root, ("a",), text))
    assert edited == f'a: "{text}"\n'
    assert value_at(WholeText(edited).documents()[0].root, ("a",)) == text


ODD_LAYOUTS = {
    "a comment with no space before it": (
        "# top\nenv: []# touching\na: &a {b: 010}\nc: *a\n",
        '# top\nenv: # touching\n- name: S\n  value: "1"\na: &a {b: 010}\nc: *a\n',
    ),
    "a tab on a blank line": (
        "---\r\n  env:\r\n  - name: plain\r\n         \t\r\n...\r\n",
        '---\r\n  env:\r\n  - name: plain\r\n  - name: S\r\n    value: "1"\r\n\r\n...\r\n',
    ),
}


@pytest.mark.parametrize(("before", "after"), ODD_LAYOUTS.values(), ids=ODD_LAYOUTS)
def test_a_document_too_odd_to_splice_is_written_anew(before, after):
    assert edit(before, append) == after


@pytest.mark.parametrize("rest", ["a: +1", "a: {b: c, # lost\n  d: e}", "a: |\n  b\n  \t\n  c"])
def test_a_rewrite_that_would_change_a_value_or_lose_a_comment_is_refused(rest):
    with pytest.raises(
        TextError, match="krm-reloader cannot edit this YAML without changing its meaning"
    ):
        edit(f"env: []# touching\n{rest}\n", append)
