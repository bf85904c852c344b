"""Which ExternalSecrets can write a hash, and what the hash covers."""

import pytest

from krm_reloader import ReloaderError
from krm_reloader.repo.rotation.external_secret import (
    combine_hash_inputs,
    list_secret_keys,
    rotates_by_itself,
)
from krm_reloader.repo.rotation.go_template import find_fields
from krm_reloader.repo.rotation.reasons import TEXTS, CannotFollowError
from tests.support.external_secrets import (
    EXTRACT,
    HASH_KEY,
    OWN_DATA,
    PASSWORD,
    SHAPES,
    TEMPLATES,
    external_secret,
    hash_inputs,
    read,
    template_from,
)
from tests.support.programs import ROOT

GENERATOR = {"sourceRef": {"generatorRef": {"kind": "Password", "name": "db"}}}


def with_text(text):
    return external_secret(template={"data": {"A": text}})


def reason(data, *arguments, **options):
    with pytest.raises(CannotFollowError) as error:
        hash_inputs(data, *arguments, **options)
    return error.value.reason


@pytest.mark.parametrize("name", SHAPES)
def test_the_hash_covers_the_fields_that_can_reach_the_secret(name):
    data, fields, is_wider = SHAPES[name]
    inputs = hash_inputs(data)
    assert (inputs.fields, inputs.is_wider) == (fields, is_wider)


@pytest.mark.parametrize(
    ("code", "rotates", "data"),
    [
        ("generator", True, external_secret(dataFrom=[*EXTRACT, GENERATOR])),
        ("generator", True, external_secret(data=[{**PASSWORD[0], **GENERATOR}])),
        ("generator", False, external_secret(dataFrom=[GENERATOR], refreshPolicy="OnChange")),
        ("random-template", True, with_text("{{ randAlphaNum 32 }}")),
        ("random-template", True, with_text('{{ (genCA "ca" 365).Key }}')),
        ("not-refreshed", False, external_secret(refreshPolicy="OnChange")),
        ("not-refreshed", False, external_secret(refreshPolicy="CreatedOnce")),
        ("not-refreshed", False, external_secret(refreshInterval="0")),
        ("not-refreshed", False, external_secret(refreshInterval="0h0m0s")),
        ("not-refreshed", True, external_secret(refreshInterval="${INTERVAL}")),
        ("not-refreshed", True, external_secret(refreshPolicy="${POLICY}")),
        ("immutable", False, external_secret(target={"immutable": True})),
        ("merged", True, external_secret(target={"creationPolicy": "Merge"})),
        ("merged", True, external_secret(target={"creationPolicy": "CreateOrMerge"})),
        ("not-patchable", True, external_secret(target={"manifest": {"kind": "Secret"}})),
        ("not-patchable", True, external_secret(api="external-secrets.io/v1alpha1")),
        ("not-patchable", True, external_secret(template={"engineVersion": "v1"})),
        ("not-patchable", True, external_secret(template={"mergePolicy": "${POLICY}"})),
        ("not-patchable", True, external_secret(template={"data": {HASH_KEY: "mine"}})),
        ("not-patchable", True, external_secret() | {"sops": {"mac": "ENC[x]"}}),
        ("template-unseen", True, external_secret(template=template_from("configMap", "other"))),
    ],
)
def test_an_external_secret_that_is_not_safe_to_patch_gives_a_reason(code, rotates, data):
    assert reason(data).code == code
    assert rotates_by_itself(read(data)) == rotates


@pytest.mark.parametrize("interval", ["1h", "0h30m", "1.5h", "10s"])
def test_the_older_api_and_any_positive_interval_are_followed(interval):
    data = external_secret(api="external-secrets.io/v1beta1", refreshInterval=interval)
    assert hash_inputs(data) == hash_inputs(external_secret())
    assert rotates_by_itself(read(data))


def test_a_variable_that_git_does_not_hold_would_change_the_secret_and_not_the_hash():
    data = with_text("{{ .user }}@${HOST}")
    assert reason(data, has_variables=lambda: True).code == "template-variable"
    assert hash_inputs(data).fields == {"user"}


def test_no_reason_quotes_a_template_from_a_secret():
    data = external_secret(template=template_from("secret", "url"))
    assert "genHunter2" not in str(reason(data, {"url": "{{ genHunter2 }}"}))


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("no action . $ .a", set()),
        ("{{.a}}{{- .b -}}{{ .c.d }}", {"a", "b", "c"}),
        ('{{ printf "%s .b }} " .a }} {{ `.c` }} {{/* .d . */}}{{- /* . */ -}}', {"a"}),
        ("{{ (.a | fromJson).b }} {{ $x := .c }}{{ $x.d }}", {"a", "c"}),
        ("{{ index . `a-b` }}{{ index $ \"c\" }}{{ '.' }}{{ 1.5 }}", {"a-b", "c"}),
        ("{{ with .a }}{{ . }}{{ .b }}{{ $.c }}{{ else }}{{ .d }}{{ end }}{{ .e }}", set("acde")),
        ("{{ range .a }}{{ if . }}{{ . }}{{ else }}{{ . }}{{ end }}{{ end }}", {"a"}),
        ("{{ with .a }}{{ else with .b }}{{ . }}{{ end }}", {"a", "b"}),
        ("{{ with .a }}{{ else }}{{ . }}{{ end }}", None),
        ("{{ with .a }}{{ toJson $ }}{{ end }}", None),
        ("{{ with . }}{{ .a }}{{ end }}", None),
        ("{{ range $key, $value := . }}{{ end }}", None),
        ("{{ index . .a }}", None),
        ('{{ index . "a\\x62" }}', None),
        ('{{ define "t" }}{{ .a }}{{ end }}', None),
        ("{{ .${APP}_key }}", None),
    ],
)
def test_the_fields_that_a_template_reads(text, fields):
    assert find_fields(text) == fields


@pytest.mark.parametrize("text", ['{{ index . "a$$b" }}', "{{ .sops-c423011040866ad6 }}"])
def test_a_field_that_flux_could_change_widens_the_hash(text):
    assert hash_inputs(with_text(text)).is_wider


def test_the_digest_follows_what_shapes_the_secret_and_nothing_else():
    def digest(template, templates=TEMPLATES, **spec):
        return hash_inputs(external_secret(template=template, **spec), templates).digest

    from_file = template_from("configMap", "url")
    changed = [
        digest(OWN_DATA),
        digest({"data": {"OTHER": "{{ .password }}"}}),
        digest({"data": {"PASSWORD": "{{ .password }}!"}}),
        digest({**OWN_DATA, "mergePolicy": "Merge"}),
        digest(from_file),
        digest(from_file, {"url": "{{ .user }}"}),
    ]
    assert len(set(changed)) == len(changed)
    defaults = {"engineVersion": "v2", "mergePolicy": "Replace", "type": "Opaque"}
    labelled = {**OWN_DATA, **defaults, "metadata": {"labels": {"a": "b"}}}
    assert digest(labelled, refreshInterval="5m") == changed[0]


def test_one_patch_for_two_apps_covers_the_fields_of_both():
    one, other = hash_inputs(with_text("{{ .a }}")), hash_inputs(with_text("{{ .b }}"))
    assert combine_hash_inputs([one, one]) == one
    combined = combine_hash_inputs([one, other])
    assert combined.fields == {"a", "b"}
    assert combined.digest not in (one.digest, other.digest)
    assert combine_hash_inputs([one, hash_inputs(external_secret())]).fields is None


def test_the_keys_of_a_secret_are_known_unless_the_store_names_them():
    keys = {name: list_secret_keys(read(SHAPES[name].data)) for name in SHAPES}
    assert (keys["data"], keys["replace"]) == ({"password"}, {"PASSWORD"})
    assert keys["data-from"] is keys["merge"] is keys["from-literal"] is None


@pytest.mark.parametrize(
    "template", ["text", {"data": ["a"]}, {"data": {"a": {}}}, {"templateFrom": [{"secret": "a"}]}]
)
def test_a_field_of_the_wrong_type_is_an_error_that_names_it(template):
    with pytest.raises(ReloaderError, match=r"spec\.target\.template"):
        hash_inputs(external_secret(template=template))


def test_the_docs_list_every_code():
    page = (ROOT / "docs/secrets.md").read_text()
    assert [code for code in TEXTS if f"`{code}`" not in page] == []
