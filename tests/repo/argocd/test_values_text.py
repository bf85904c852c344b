"""The committed form of stamps in a chart's values. Never change a golden vector."""

import random

import pytest

from krm_reloader.repo.locations.chart_values.text import (
    PathStamps,
    UneditableError,
    set_stamps,
)
from tests.support.styles import Writer
from tests.support.values_edits import check_values_edit

HASH = "0123456789abcdef0123456789abcdef01234567"
STAMP = f'secret.krm-reloader.dev/db: "{HASH}"'
NOTE = "# Stamps by krm-reloader. Before them, this value was:"

# The values path, the text without the stamp, and the text with it.
MAPPINGS = [
    ("a", "level: 1\n", f"level: 1\na:\n  {STAMP}\n"),
    ("a.b", "a:\n    x: 1 # c\n\n# end\n", f"a:\n    x: 1 # c\n    b:\n      {STAMP}\n\n# end\n"),
    ("a", "a:\n  mine: x\nz: 1\n", f"a:\n  mine: x\n  {STAMP}\nz: 1\n"),
    ("a", "a: {mine: x}\n", f"a: {{mine: x, {STAMP}}}\n"),
    ("a", "a: {}\nz: 1\n", f"a:\n  {NOTE} {{}}\n  {STAMP}\nz: 1\n"),
    ("a", "a: {}  # c\n  # b: c\n", f"a:  # c\n  {NOTE} {{}}\n  {STAMP}\n  # b: c\n"),
    ("a", "a: []\n", f"a:\n  {NOTE} []\n  {STAMP}\n"),
    ("a", "a: ~\n", f"a:\n  {NOTE} ~\n  {STAMP}\n"),
    ("a", "a:\nz: 1\n", f"a:\n  {NOTE}\n  {STAMP}\nz: 1\n"),
    ("a.b", "a: {}\n", f"a:\n  {NOTE} {{}}\n  b:\n    {STAMP}\n"),
    ("a", "a: {}\r\nz: 1\r\n", f"a:\r\n  {NOTE} {{}}\r\n  {STAMP}\r\nz: 1\r\n"),
    ("a", "a: {}", f"a:\n  {NOTE} {{}}\n  {STAMP}"),
    ("a", "z: 1", f"z: 1\na:\n  {STAMP}"),
    ("a", "", f"a:\n  {STAMP}\n"),
    ("a", "---\n# none yet\n", f"---\n# none yet\na:\n  {STAMP}\n"),
    ("a", "{}\n", f'{{"a": {{"secret.krm-reloader.dev/db": "{HASH}"}}}}\n'),
    ("a", '{"z": 1}\n', f'{{"z": 1, "a": {{"secret.krm-reloader.dev/db": "{HASH}"}}}}\n'),
    ("a", "x: 1\n---\nz: 1\n", f"x: 1\n---\nz: 1\na:\n  {STAMP}\n"),
    ("b.a", "x: &x {z: 1}\nb:\n  <<: *x\n", f"x: &x {{z: 1}}\nb:\n  <<: *x\n  a:\n    {STAMP}\n"),
]
STRINGS = [
    ("a", "z: 1\n", f"z: 1\na: |\n  {STAMP}\n"),
    ("a", 'a: ""\nz: 1\n', f'a: |\n  {NOTE} ""\n  {STAMP}\nz: 1\n'),
    ("a", "a: {}\n", f"a: |\n  {NOTE} {{}}\n  {STAMP}\n"),
    ("a", "a: |-\n    b: {{ .c }}\n\nz: 1\n", f"a: |-\n    b: {{{{ .c }}}}\n    {STAMP}\n\nz: 1\n"),
]
# The same for values that lie inside a document, at `helm.values`.
INLINE = [
    ("a", "helm: {}\n", f"helm:\n  {NOTE} {{}}\n  values:\n    a:\n      {STAMP}\n"),
    (
        "a",
        "helm:\n  values: |-\n     a: {} # c\n     z: 1\n",
        f"helm:\n  values: |-\n     a: # c\n       {NOTE} {{}}\n       {STAMP}\n     z: 1\n",
    ),
]


def stamps_at(path, is_text=False):
    return {tuple(path.split(".")): PathStamps({"secret.krm-reloader.dev/db": HASH}, is_text)}


@pytest.mark.parametrize(
    ("path", "plain", "stamped", "is_text", "at"),
    [
        *((*vector, False, ()) for vector in MAPPINGS),
        *((*vector, True, ()) for vector in STRINGS),
        *((*vector, False, ("helm", "values")) for vector in INLINE),
    ],
)
def test_golden_vectors(path, plain, stamped, is_text, at):
    assert set_stamps(plain, stamps_at(path, is_text), at=at) == stamped
    assert set_stamps(stamped, {}, at=at) == plain
    older = stamped.replace(HASH, "f" * 40).replace("/db", "/gone")
    assert set_stamps(older, stamps_at(path, is_text), at=at) == stamped


def test_two_paths_under_one_empty_parent_come_out_again():
    stamps = stamps_at("a.x.annotations") | stamps_at("a.y.annotations")
    assert set_stamps(set_stamps("a: {}\n", stamps), {}) == "a: {}\n"


def test_a_stamp_that_moves_keeps_its_line():
    text = f"a:\n  {STAMP}\nz: 1\n"
    assert set_stamps(text.replace(HASH, "f" * 40), stamps_at("a")) == text


def test_an_annotation_that_the_user_adds_later_stays():
    edited = f"a:\n  {NOTE} {{}}\n  {STAMP}\n  mine: x\n"
    assert set_stamps(edited, {}) == f"a:\n  {NOTE} {{}}\n  mine: x\n"
    assert set_stamps(set_stamps(edited, {}), stamps_at("a")).endswith(f"  mine: x\n  {STAMP}\n")


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        ("a", "a: &x {mine: x}\nb: *x\n", "anchor"),
        ("b", "a: &x {mine: x}\nb: *x\n", "anchor"),
        ("a.c", "a: &x {mine: x}\nb:\n  <<: *x\n", "anchor"),
        ("b.c", "a: &x {c: {mine: x}}\nb:\n  <<: *x\n", "anchor"),
        ("a", "a: &x\nb: *x\n", "block-style"),
        ("a.b", "a: [1]\n", "the wrong YAML type"),
        ("a.b", "a: {b: {}, c: 1}\n", "block-style"),
        ("a", "- a\n", "the wrong YAML type"),
    ],
)
def test_refusals(path, text, reason):
    with pytest.raises(UneditableError, match=reason):
        set_stamps(text, stamps_at(path))


def test_any_style_of_yaml_is_edited_rightly_or_refused():
    edited = [check_values_edit(Writer(random.Random(seed)).document()) for seed in range(400)]
    assert sum(edited) > 50
