"""Bad input ends in one clear error, exit 1, and no partial manifests."""

import resource
import subprocess

import pytest

from tests.support.damage import PADDING, as_resource_list
from tests.support.objects import (
    config_map,
    container,
    dump,
    load,
    reloader_config,
    resource_list,
    template,
    workload,
)
from tests.support.programs import cli

APP = dump(config_map(), workload())
SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: s}\n"
ENV = "Deployment/web spec.template.spec.containers[0].env"
CHECK = "check the indentation, quotes and brackets here"


def with_env(env):
    return dump(config_map(), workload(template(container(env=env))))


MESSAGES = {
    "syntax": (
        "a: 1\n b: 2\n",
        f"<stdin>:2: not valid YAML: mapping values are not allowed in this context; "
        f"{CHECK} [syntax-invalid]",
    ),
    "tab": (
        "a:\n\tb: 2\n",
        "<stdin>:2: not valid YAML: found character that cannot start any token while scanning "
        "for the next token; indent with spaces, not tabs [syntax-invalid]",
    ),
    "no space after a colon in brackets": (
        "a: 1\nb: {c: d, e:}\n",
        "<stdin>:2: not valid YAML: found unexpected ':' while scanning a plain scalar; "
        "add a space after the colon, or put the text in quotes [syntax-invalid]",
    ),
    "json": (
        '{"a": 1,\n "b" 2}',
        "<stdin>:2: not valid JSON: expected a colon; fix the syntax here [syntax-invalid]",
    ),
    "encoding": (
        b"a: 1\nb: \xe9\n",
        "<stdin>:2: is not valid UTF-8; save the file as UTF-8 [encoding-invalid]",
    ),
    "no mark": (
        "a: 1".encode("utf-16-le"),
        "<stdin>: is binary, or UTF-16 with no byte order mark; "
        "save it as UTF-8 [encoding-invalid]",
    ),
    "env is a mapping": (
        with_env({"A": "b"}),
        f"<stdin>:24: {ENV}: is a mapping; make it a list [field-invalid]",
    ),
    "an entry is text": (
        with_env(["A=b"]),
        f"<stdin>:25: {ENV}[0]: is a scalar; make it a mapping [field-invalid]",
    ),
    "a value is a mapping": (
        dump(config_map(data={"a.yaml": {"x": 1}}), workload()),
        '<stdin>:6: ConfigMap/cfg data["a.yaml"]: is a mapping; make it a string [field-invalid]',
    ),
    "items is text": (
        "apiVersion: v1\nkind: List\nitems: x\n",
        "<stdin>:3: List items: is a scalar; make it a list [field-invalid]",
    ),
}


@pytest.mark.parametrize(("text", "message"), MESSAGES.values(), ids=MESSAGES)
def test_the_whole_message(text, message):
    done = cli(stdin=text, code=1)
    assert (len(done.stdout), done.stderr) == (0, f"krm-reloader: error: {message}\n")


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("a: {{ b }} c\n", "render any {{ template }} first"),
        ("a:\xa0b\nc: d\n", "turn no-break spaces (U+00A0) into spaces"),
        ("```yaml\na: b\n```\n", "remove the Markdown fences"),
        ('// note\n{\n"a": 1}\n', "remove the // comments"),
    ],
)
def test_a_syntax_error_names_its_likely_cause(text, hint):
    assert cli(stdin=text, code=1).stderr.endswith(f"{CHECK}, and {hint} [syntax-invalid]\n")


@pytest.mark.parametrize("text", ["", " \n", "---\n# Source: nothing\n---\n", "\ufeff"])
def test_blank_input_is_an_error_unless_allowed(text):
    assert "--allow-empty" in cli(stdin=text, code=1).stderr
    assert cli("--allow-empty", stdin=text).stdout == text


@pytest.mark.parametrize(
    ("bad", "config"),
    [(workload(template(container(env="x"))), None), (workload(), reloader_config(keys="some"))],
)
def test_a_resource_list_comes_back_unchanged_with_the_error(bad, config):
    text = dump(resource_list(config_map(), workload(name="good"), bad, config=config))
    done = cli(stdin=text, code=1)
    assert done.stdout.startswith(text)
    (result,) = load(done.stdout)[0]["results"]
    assert result["severity"] == "error"
    assert result["message"] in done.stderr


def test_a_name_cannot_drive_the_terminal():
    done = cli(stdin=dump(workload(name="a\x1b[2J\nerror: b\u202e")))
    assert r"Deployment/a\x1b[2J\nerror: b\u202e " in done.stderr
    assert done.stderr.rstrip("\n").isprintable()


def bomb(line):
    return "a0: &a0 {x: y}\n" + "".join(
        f"a{n}: &a{n} {line(f'*a{n - 1} ')}\n" for n in range(1, 300)
    )


DEPTH, NODES = "limit of 200 levels", "limit of 1,000,000 nodes"
PAST_A_LIMIT = {
    "flow": ("x: " + "[" * 500_000 + "]" * 500_000 + "\n", DEPTH),
    "flow with hidden brackets": ("x: " + '["]", ' * 300 + "1" + "]" * 300 + "\n", DEPTH),
    "pairs in flow": ("x: " + "[a: " * 110 + "1" + "]" * 110 + "\n", DEPTH),
    "dashes": ("x:\n" + "- " * 100_000 + "1\n", DEPTH),
    "indentation": ("".join(f"{' ' * n}x:\n" for n in range(300)), DEPTH),
    "depth through aliases": (bomb(lambda alias: f"[{alias}]"), DEPTH),
    "alias bomb": (bomb(lambda alias: f"[{', '.join([alias] * 9)}]"), NODES),
    "merge bomb": (
        bomb(lambda alias: f"{{a: {{<<: {alias}}}, b: {{<<: [{alias}, {alias}]}}}}"),
        NODES,
    ),
    "cycle": ("x: &a [*a]\n", "a cycle"),
    "merge cycle": ("x: &a {<<: *a}\n", "a cycle"),
}


def capped(data):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    done = subprocess.run(
        ["krm-reloader"], input=data, capture_output=True, preexec_fn=cap, timeout=120
    )
    return done.returncode, done.stdout, done.stderr.decode()


@pytest.mark.parametrize("wrap", [str, as_resource_list])
@pytest.mark.parametrize(("body", "message"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_a_limit_holds_in_2_gib_even_for_an_object_that_does_not_matter(wrap, body, message):
    code, output, error = capped((PADDING + wrap(SERVICE + body)).encode())
    assert (code, output) == (1, b"")
    assert message in error


def test_deep_json_is_refused():
    assert DEPTH in capped(b'{"a":' * 100_000)[2]


def test_too_much_input_is_refused():
    code, output, error = capped(b"#" * (256 * 1024 * 1024 + 1))
    assert (code, output, error) == (
        1,
        b"",
        "krm-reloader: error: <stdin>: the input is over the limit of 256 MiB; split it "
        "[input-too-large]\n",
    )


def test_what_is_just_within_the_limits_is_stamped():
    deep = "x: " + "[" * 199 + "]" * 199 + "\n"
    assert "STAKATER" in cli(stdin=APP + deep).stdout
    shared = "- a: &a [" + "1, " * 999 + "]\n"
    user = "- b: [" + "*a, " * 600 + "]\n"
    assert "STAKATER" in cli(stdin=as_resource_list(APP) + shared + user * 3).stdout
