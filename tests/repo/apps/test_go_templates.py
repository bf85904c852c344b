import pytest

from krm_reloader.repo.apps.go_templates import GoTemplateError, execute
from tests.support.programs import require

PARAMETERS = {
    "name": "Feat/Long_branch.name",
    "normalize": "a key",
    "big": 1500000,
    "null": None,
    "nested": {"list": [{"a": 1}, {"a": 2}]},
    "values": {"a": {"b": "c"}},
    "metadata": {"labels": {"env": "prod"}},
}
ALWAYS = {
    "  {{ .name }}\r\n\n": "  Feat/Long_branch.name\r\n\n",
    "{{ normalize .name }} {{ .name | normalize | upper }}": (
        "feat-long-branch.name FEAT-LONG-BRANCH.NAME"
    ),
    "{{ .normalize }} normalize {{ `normalize }} .a.b` }}": "a key normalize normalize }} .a.b",
    "{{/* it's .a.b */}}{{ 1.5 }} {{ .big }}": "1.5 1.5e+06",
    "{{ slugify .name }}": "feat-long-branch-name",
    "{{ .name | slugify 12 }} {{ slugify 9 .name }} {{ slugify 3 .name }}": (
        "feat-long feat-long fea"
    ),
    "{{ .name | slugify 12 false }} {{ slugify 10 false .name }}": "feat-long-br feat-long",
    "{{ range $i, $x := .nested.list }}{{ $x.a }}{{ .a }}{{ $.metadata.labels.env }}{{ end }}": (
        "11prod22prod"
    ),
    '{{ dig "nested" "absent" "fallback" . }}': "fallback",
    '{{ index .metadata.labels "env" }}[{{ index .metadata.labels "absent" }}]': "prod[]",
    '{{ index .values "a" "b" }}[{{ index .values "absent" }}]': "c[]",
    "{{ toYaml .metadata }}": "labels:\n  env: prod",
    '{{ (fromYaml "a: {b: c}").a.b }}': "c",
    '{{ $v := semver "1.2.3" }}{{ $v.Minor }}': "2",
    '{{ define "own" }}<{{ . }}>{{ end }}{{ template "own" .big }}': "<1.5e+06>",
    '{{ .null | default "none" }}': "none",
}
ABSENT = {
    "{{ .absent }}": "<no value>",
    "{{ if .absent.deeper.still }}yes{{ else }}no{{ end }}": "no",
    '{{ .nested.absent | default "x" }}': "x",
    "{{ .Files }} {{ .Values }} {{ $.Release }}": "<no value> <no value> <no value>",
}


@pytest.fixture(autouse=True)
def _helm():
    require("helm")


@pytest.mark.parametrize(("strict", "cases"), [(True, ALWAYS), (False, ALWAYS | ABSENT)])
def test_templates_give_what_argo_cd_gives(strict, cases):
    [results] = execute([(list(cases), PARAMETERS)], strict=strict)
    assert dict(zip(cases, results, strict=True)) == cases


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ('a\n{{ .nested.absent | default "x" }}', ".nested.absent is absent"),
        ("{{ .name | nosuch }}", 'function "nosuch" not defined, in `{{ .name | nosuch }}`'),
        ("{{ if .name }}", "unexpected EOF"),
        ('{{ fail "no region: set one" }}', "no region: set one"),
        ('{{ env "HOME" }}', 'function "env" not defined'),
        ('{{ expandenv "$HOME" }}', 'function "expandenv" not defined'),
        ('{{ tpl "{{ .name }}" . }}', 'function "tpl" not defined'),
        ('{{ .Files.Get "Chart.yaml" }}', ".Files.Get"),
    ],
)
def test_a_failing_template_is_named(template, message):
    with pytest.raises(GoTemplateError) as raised:
        execute([(["{{ .name }}", template], PARAMETERS)], strict=True)
    assert message in str(raised.value)
    assert "set/templates" not in str(raised.value)
