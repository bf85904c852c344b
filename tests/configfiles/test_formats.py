"""Reading, setting and layering, format by format."""

import re
import tomllib

import pytest

from krm_reloader.configfiles.formats import file_type, format_of
from krm_reloader.configfiles.formats.base import FileError
from krm_reloader.configfiles.parameter_paths import PathError
from tests.support.programs import ROOT, run

FIXTURES = ROOT / "tests" / "fixtures" / "configfiles"


def with_set(name, text, path, value):
    file = file_type(name)(text)
    return file.with_values({file.route(file.steps(path), value): value}).text


@pytest.mark.parametrize(
    ("name", "before", "path", "value", "after"),
    [
        ("ini", "[s]\na  = 1 # why\n", "s.a", 2, "[s]\na  = 2 # why\n"),
        ("ini", "[s]\na = 1\n\n# t\n[t]\n", "s.b", 2, "[s]\na = 1\nb = 2\n\n# t\n[t]\n"),
        ("ini", "[s]\r\na=1", "t.b", True, "[s]\r\na=1\r\n\r\n[t]\r\nb=true\r\n"),
        ("ini", "[S]\nloose-max-x=1\n", "s.max_x", 2, "[S]\nloose-max-x=2\n"),
        ("ini", "[s]\na=1\nb=1\na=2\n", "s.a", 3, "[s]\nb=1\na=3\n"),
        ("ini", "[s]\na=1\nb=1\n", "s.a", ["x", "y"], "[s]\na=x\na=y\nb=1\n"),
        ("ini", "[s]\nflag\n", "s.flag", True, "[s]\nflag\n"),
        ("ini", "[s]\nflag\n", "s.flag", False, "[s]\nflag=false\n"),
        ("ini", "[s]\na = 1\n", "s.flag", {}, "[s]\na = 1\nflag\n"),
        ("ini", "[s]\na=1\n!include /x\n", "s.b", 2, "[s]\na=1\nb=2\n!include /x\n"),
        ("ini", "[s]\n# kept\na=1\n[t]\nb=1\n", "s", None, "# kept\n[t]\nb=1\n"),
        ("ini", "[s]\na=1\n", "t.a", None, "[s]\na=1\n"),
        ("ini", "[s]\na=1\n", "s.a", "x#y", '[s]\na="x#y"\n'),
        ("ini", "[s]\na=1\n", "top", 1, "top=1\n[s]\na=1\n"),
        ("ini", "[s]\na=1\n", "s.a.b", 1, "[s]\na=1\na.b=1\n"),
        ("ini", "[a.b]\nc=1\n", "a.b.d", 2, "[a.b]\nc=1\nd=2\n"),
        ("ini", "[s]\na=1\n", "s.a", "x ;y", '[s]\na="x ;y"\n'),
        ("ini", "[s]\nbin=1\nskip-bin\nb=1\n", "s.bin", 1, "[s]\nskip-bin\nb=1\nbin=1\n"),
        ("ini", "[s]\nx=1\nenable_x=1\n", "s.x", 2, "[s]\nx=2\nenable_x=1\n"),
        ("ini", "[s]\na =\n  x>=1\n  y\n", "s.b", 2, "[s]\na =\n  x>=1\n  y\nb=2\n"),
        ("properties", "a=1\n#---\nb=1\n", "c", 2, "a=1\nc=2\n#---\nb=1\n"),
        ("properties", "a=1\n#---\nb=1\n", "b", 2, "a=1\n#---\nb=2\n"),
        ("yaml", "a: yes\n", "a", "yes", 'a: "yes"\n'),
        ("yaml", "b: !env X\n", "b", "X", "b: X\n"),
        ("yaml", "b: [!env X]\n", "b", ["X"], "b: [X]\n"),
        ("postgresql", "Port 1 # why\n", "port", 2, "Port 2 # why\n"),
        ("postgresql", "a = 1\r\na='2'", "a", "3MB", "a='3MB'"),
        ("postgresql", "#a = 1\nb = 1\n", "x.y", "it's", "#a = 1\nb = 1\nx.y = 'it''s'\n"),
        ("postgresql", "a'1'\n", "b", True, "a'1'\nb true\n"),
        ("yaml", "a: [on]\n", "a", ["on"], 'a: ["on"]\n'),
        ("toml", "[s]\na = 1\n\n# t\n[t] # u\n", "s.b", 2, "[s]\na = 1\nb = 2\n\n# t\n[t] # u\n"),
        ("toml", "a = 1\n# s\n[s]\nb = 1\n# t\n[t]\n", "s", None, "a = 1\n# t\n[t]\n"),
        ("toml", 'a = """\n# s\n[s]"""\nb = 1\n', "b", 2, 'a = """\n# s\n[s]"""\nb = 2\n'),
        ("ini", "a = '1MB'\n", "a", "2MB", "a = '2MB'\n"),
        ("ini", "a = 1\n", "b.c", "'%m [%p]'", "a = 1\nb.c = '%m [%p]'\n"),
        ("ini", "a = 1\n", '["b"].c', 1, "a = 1\n\n[b]\nc = 1\n"),
        ("properties", "a.b : 1,\\\n  2\n# c\n", "a.b", 3, "a.b : 3\n# c\n"),
        ("properties", "a=1\n", "b[0] c", " é\nx=1", "a=1\nb[0]\\ c=\\ \\u00E9\\nx=1\n"),
        ("properties", "a=1\\", "b", 2, "a=1\\\n\nb=2\n"),
        ("dotenv", "export A=1 # why\n", "A", "x y", "export A='x y' # why\n"),
        ("dotenv", "export A=1\n", "B", "$(id)\nC=1", 'export A=1\nexport B="\\$(id)\\nC=1"\n'),
        ("dotenv", 'A="1\n2"\nB=1\n', "A", None, "B=1\n"),
        ("yaml", "a:   1 # why\nb: 0644\n", "a", "on", 'a:   "on" # why\nb: 0644\n'),
        ("yaml", "a: |\n  x", "b", 2, "a: |-\n  x\nb: 2"),
        ("ini", "a=1\n", "a", "é\xa0x", "a=é\xa0x\n"),
        ("yaml", "a.b: 1\n", "a.b", 2, "a.b: 2\n"),
        ("yaml", "x: 1\n", "a.b", 2, "x: 1\na:\n  b: 2\n"),
        ("yaml", "x: 1\n", '["a.b"]', 2, "x: 1\na.b: 2\n"),
        ("yaml", "l:\n- p: 1\n- p: 2\n", "l[1].p", 3, "l:\n- p: 1\n- p: 3\n"),
        ("yaml", "a: 1\n---\na: 2\n", "[1].a", 3, "a: 1\n---\na: 3\n"),
        ("yaml", "# only this", "a", 1, "# only this\na: 1\n"),
        ("yaml", "a:\n  b: 1\n  c: 2\n", "a.b", None, "a:\n  c: 2\n"),
        ("yaml", "\ufeffa: 1\r\n", "b", "x\ny: 1", "\ufeffa: 1\r\nb: |-\r\n  x\r\n  y: 1\r\n"),
        ("json", '{\n\t"a": 1.50\n}\n', "b", '"', '{\n\t"a": 1.50,\n\t"b": "\\""\n}\n'),
        ("toml", "[s]\na = 1 # why\nb = 0x10\n", "s.a", "x", '[s]\na = "x" # why\nb = 0x10\n'),
        ("toml", "[s]\r\na = 1\r\n", "s.b", [1], "[s]\r\na = 1\r\nb = [1]\r\n"),
        ("toml", "[[s]]\na = 1\n[[s]]\na = 2\n", "s[0].a", True, "[[s]]\na = true\n[[s]]\na = 2\n"),
        ("toml", "b.a = 1\nc = 2\n", "b.t.x", 3, "b.a = 1\nb.t = {x = 3}\nc = 2\n"),
        ("toml", "b.a = 1\nc = 2\n", "b.a", None, "c = 2\n"),
        ("toml", "[[l]]", "l[0].a", 1, "[[l]]\na = 1\n"),
        ("toml", "a = 1\nb = 2\n", "a", None, "b = 2\n"),
    ],
)
def test_setting_changes_only_that_text_and_only_once(name, before, path, value, after):
    assert with_set(name, before, path, value) == after
    assert with_set(name, after, path, value) == after


@pytest.mark.parametrize(
    ("name", "text", "path", "value", "message"),
    [
        ("ini", "[s]\n", "s.a", "1\n[t]", "contains a line break"),
        ("ini", "[s]\n", "s.a=1", 1, "is not a valid name"),
        ("ini", "[s]\n", "s.!include /x", {}, "is not a valid name"),
        ("ini", "[s]\n", '["t]\\n[u"].a', 1, "is not a valid section name"),
        ("ini", "[s]\n", "s", 1, "is a section"),
        ("ini", "[s]\n", "s.a", [[1]], "takes a value or a list"),
        ("dotenv", "", "A=1\nB", 1, "is not a valid variable name"),
        ("properties", "", "a", [1], "takes one value"),
        ("postgresql", "", "a.b.c", 1, "is not a valid name"),
        ("postgresql", "", "a", "\0", "null character"),
        ("yaml", "a: 1\n", "a.b", 1, "cannot be set, because a is a single value"),
        (
            "yaml",
            "l: [1, 2]\n",
            "l[0]",
            None,
            "cannot be removed by its index, because each run would remove one more list item",
        ),
        ("yaml", "l: [1]\n", "l[1]", 1, "matches no list item"),
        ("yaml", "a.b: 1\na: {b: 1}\n", "a.b", 2, r'write \["a"\]\["b"\] or \["a.b"\]'),
        ("yaml", "a: 1\n---\na: 2\n", "a", 3, "several YAML documents"),
        ("toml", "", "a", [None], "contains a null"),
        ("json", "{}", "a..b", 1, "is not a path"),
    ],
)
def test_an_override_that_the_file_cannot_take_is_refused(name, text, path, value, message):
    with pytest.raises(PathError, match=message):
        with_set(name, text, path, value)


@pytest.mark.parametrize(
    ("name", "text", "path", "value", "message"),
    [
        ("ini", "[db-1]\na=1\n[db_1]\na=2\n", "db-1.a", 3, r"could mean \[db-1\] or \[db_1\]"),
        ("ini", "[db-1]\n[db_1]\n", "db-1", None, "could mean"),
        ("ini", "[s]\nApp=1\napp=2\n", "s.app", 3, "could mean App or app"),
        ("ini", "[s]\na = x\n  y\n", "s.a", 3, "multi-line value"),
        ("ini", "[s]\na =\n  x>=1\n", "s.a", None, "multi-line value"),
        ("properties", "a=1\n#---\na=2\n", "a", 3, "several documents"),
    ],
)
def test_an_override_that_could_reach_another_value_is_refused(name, text, path, value, message):
    with pytest.raises(FileError, match=message):
        with_set(name, text, path, value)


@pytest.mark.parametrize(
    "piece", ["[a.t{0}]\nx = 1\n[b{0}]\n", "a.b.t{0} = 1\n", "[[a.p]]\n[[b.q]]\n"]
)
def test_a_toml_table_in_too_many_pieces_is_read_and_not_edited(piece):
    text = "top = 1\n" + "".join(map(piece.format, range(1001)))
    assert with_set("toml", text, "top", 1) == text
    with pytest.raises(FileError, match="too many separate parts"):
        with_set("toml", text, "top", 2)


@pytest.mark.parametrize("piece", ["[a.t{0}]\n", "[[a]]\n[a.b.c]\n[[d]]\n", "[t{0}]\na.b = 1\n"])
def test_many_toml_tables_that_are_each_in_one_piece_are_edited(piece):
    tables = "".join(map(piece.format, range(1001)))
    edited = with_set("toml", f"top = 1\n{tables}", "top", 2)
    assert tomllib.loads(edited) == tomllib.loads(f"top = 2\n{tables}")


def test_only_the_first_layer_of_properties_may_have_several_documents():
    properties = file_type("properties")
    with pytest.raises(
        FileError, match="cannot be merged onto an earlier template; list this template first"
    ):
        properties("a=1\n").overlaid(properties("#---\na=2\n"))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "text", "line", "message"),
    [
        ("ini", "[s]\nmax_connections 500\n", 2, "write name = value"),
        ("ini", "[s]\r\n[t\r\n", 2, "write name = value"),
        ("ini", "s=1\n[s]\n", 2, "a section with the same name as a parameter"),
        ("properties", "a=1\\\n2\npath=c:\\users\n", 3, "malformed"),
        ("properties", "a=\\ud83d", 1, "malformed"),
        ("dotenv", "A=1\nB='open\n", 2, "not valid dotenv"),
        ("yaml", "a: 1\na: 2\n", 2, "repeats a key"),
        ("yaml", "a:\n\tb: 1\n", 2, "indent with spaces"),
        ("json", '{"a": 1,\n}', 2, "not valid JSON"),
        ("json", "{}\n{}", 2, "contains more than one JSON value"),
        ("toml", "a = 1\nb =\n", 2, "not valid TOML"),
        pytest.param("yaml", BOMB, 18, "alias", id="aliases"),
        pytest.param("toml", "a" + ".a" * 100_000 + "=1", 0, "nested deeper", id="long key"),
        pytest.param("toml", "a=" + "[" * 5000, 0, "nested deeper", id="deep"),
        pytest.param("ini", "#" * (1 << 20) + "\n", 0, "larger than 1 MiB", id="large"),
        pytest.param("ini", f"[{'s' * 500_000}]\n" + "a\n" * 99, 0, "16 MiB", id="long paths"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(name, text, line, message):
    with pytest.raises(FileError, match=message) as caught:
        file_type(name)(text)
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("name", "first", "later", "merged"),
    [
        (
            "ini",
            "[s]\n# why\na = 1\nr = 1\nr = 2\n",
            "[s]\nr='x'\nflag\n[t]\n!includedir /d\n",
            "[s]\n# why\na = 1\nr = 'x'\nflag\n\n[t]\n!includedir /d\n",
        ),
        ("postgresql", "a'1'\ninclude 'x'\n", "A=b\ninclude y\n", "a b\ninclude 'x'\ninclude y\n"),
        ("properties", "a 1\nb=1\n", "a==2\nc:3", "a==2\nb=1\nc:3\n"),
        ("dotenv", "A=1 # why\n", 'A="$B"\nexport C=1', 'A="$B" # why\nexport C=1\n'),
        (
            "yaml",
            "a:\n  x: 1 # why\n  l: [1, 2]\n",
            "a: {l: [3], y: 0644}\n",
            "a:\n  x: 1 # why\n  l: [3]\n  y: 0644\n",
        ),
        ("ini", "[s]\nbin=a\nskip-bin\n", "[s]\nbin=b\n", "[s]\nskip-bin\nbin=b\n"),
        ("yaml", "a: yes\nb: X\n", 'a: "yes"\nb: !env X\n', 'a: "yes"\nb: !env "X"\n'),
        ("yaml", "a: [1]\n", "a: {b: 1}\n", "a: {b: 1}\n"),
        ("json", '{"a": {"x": 1}}', '{"a": {"y": null}}', '{"a": {"x": 1, "y": null}}'),
        ("toml", "[a]\nx = 1 # why\n", "a.y = 2024-01-01\n", "[a]\nx = 1 # why\ny = 2024-01-01\n"),
    ],
)
def test_a_later_layer_overrides_parameter_by_parameter(name, first, later, merged):
    assert file_type(name)(first).overlaid(file_type(name)(later)).text == merged


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("my.cnf", "ini"),
        (".env", "dotenv"),
        ("A.YML", "yaml"),
        ("nginx.conf", ""),
        ("postgresql.conf", "postgresql"),
    ],
)
def test_a_keys_ending_gives_the_format(key, name):
    assert format_of(key) == name


def test_no_pattern_repeats_a_group_possessively():
    """Debian 12's Python 3.11.2 matches `(?:x)*+` wrongly, and `(?>(?:x)*)` rightly."""
    modules = (ROOT / "krm_reloader" / "configfiles").rglob("*.py")
    assert [path.name for path in modules if re.search(r"\)[*+?]\+", path.read_text())] == []


def test_java_reads_an_edited_properties_file_as_we_do():
    text = (FIXTURES / "app.properties").read_text(encoding="utf-8")
    text = with_set("properties", "\\\n#a comment\n" + text, "#new key:", " \\é😀\r\nx=1")
    printed = run("java", FIXTURES / "PrintProperties.java", stdin=text).stdout
    pairs = (line.split("=") for line in printed.splitlines())
    theirs = {bytes.fromhex(key).decode(): bytes.fromhex(value).decode() for key, value in pairs}
    assert theirs["#new key:"] == " \\é😀\r\nx=1"
    assert file_type("properties")(text).tree == theirs


@pytest.mark.parametrize("value", ["a b", "$HOME `id`", 'it\'s "$x" \\', "é#;*", ""])
def test_a_shell_reads_a_dotenv_value_as_it_was_set(value):
    text = with_set("dotenv", "A=1\n", "A", value)
    assert run("sh", stdin=text + 'printf %s "$A"').stdout == value
