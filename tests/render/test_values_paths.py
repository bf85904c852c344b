import json

import pytest

from krm_reloader.manifests.reading import Manifest
from krm_reloader.render.programs import ProgramError
from krm_reloader.render.values_paths import Release, ValuesPath, find_values_paths, read_chart
from krm_reloader.render.values_paths.chart import parse_values
from krm_reloader.settings.load import load
from tests.support.charts_with_values import CHART, template
from tests.support.programs import read_tree, run, write_tree


def copied(value):
    return f"{{{{ toJson ({value}) }}}}"


@pytest.fixture
def search(tmp_path):
    """Search a chart with the real Helm. Gives each workload's path or reason, and the renders."""

    def searching(templates, defaults="", values="", files=None, preferred=(), overrides=None):
        own = {"Chart.yaml": CHART, "values.yaml": defaults, "templates/all.yaml": templates}
        chart = write_tree(tmp_path / "chart", own | (files or {}))
        (tmp_path / "user.yaml").write_text(values)
        renders = []

        def render(extra):
            renders.append(extra)
            options = ("-f", tmp_path / "user.yaml", "-f", "-")
            done = run("helm", "template", chart, *options, stdin=extra, code=None)
            if done.returncode:
                raise ProgramError()
            return Manifest(done.stdout, "chart").resources()

        objects, again = render(""), render("") if "rand" in templates else []
        renders.clear()
        refs = {r.name: r.ref for r in objects if r.kind == "Deployment"}
        release = Release(
            read_chart(read_tree(chart)), parse_values(values), objects, again, render
        )
        forced = {refs[name]: route for name, route in (overrides or {}).items()}
        found = find_values_paths(
            release, refs.values(), load([]), preferred=preferred, overrides=forced
        )
        assert len(renders) <= 4
        searching.renders, searching.found = renders, {r.name: p for r, p in found.items()}
        return {
            ref.name: ".".join(path.route) if isinstance(path, ValuesPath) else str(path)
            for ref, path in found.items()
        }

    return searching


MERGED = "".join(
    template(n, copied(f"merge (dict) .Values.{n}.podAnnotations .Values.podAnnotations"))
    for n in ("web", "api")
)
MERGED_DEFAULTS = "podAnnotations: {}\nweb: {podAnnotations: {}}\napi: {podAnnotations: {}}\n"


def test_the_narrowest_path_wins_and_the_markers_are_the_same_each_time(search):
    narrow = {"web": "web.podAnnotations", "api": "api.podAnnotations"}
    assert search(MERGED, MERGED_DEFAULTS) == narrow
    first = search.renders
    search(MERGED, MERGED_DEFAULTS)
    assert search.renders == first
    assert len(first) == 2


def test_a_preferred_path_stays_while_it_works(search):
    found = search(MERGED, MERGED_DEFAULTS, preferred=[("podAnnotations",)])
    assert found == {"web": "podAnnotations", "api": "podAnnotations"}
    assert [ref.name for ref in search.found["web"].reaches] == ["web", "api"]
    assert len(search.renders) == 1
    assert search(MERGED, MERGED_DEFAULTS, preferred=[("gone",)])["web"] == "web.podAnnotations"


def test_an_override_is_the_only_path_of_its_workload(search):
    templates = template("web", copied(".Values.marks")) + template("api") + template("db")
    found = search(templates, overrides={"web": ("marks",), "db": ("typo",)})
    assert found == {
        "web": "marks",
        "api": "podAnnotations",
        "db": "the chart does not copy the value typo to the pod template",
    }


@pytest.mark.parametrize(
    ("annotations", "defaults", "route", "is_text"),
    [
        (copied(".Values.podAnnotations"), "", "podAnnotations", False),
        (copied(".Values.podAnnotations"), "podAnnotations: []", "podAnnotations", False),
        (copied(".Values.server.annotations"), "server: {}", "server.annotations", False),
        ("{{ tpl (toJson .Values.podAnnotations) . }}", "", "podAnnotations", False),
        (
            "{{ with .Values.annotations }}{{ tpl . $ | nindent 8 }}{{ end }}",
            "annotations: |\n  mine: '{{ .Release.Name }}'",
            "annotations",
            True,
        ),
        (
            "{{ if .Values.annotations }}{{ tpl .Values.annotations . | nindent 8 }}{{ end }}",
            "annotations:",
            "annotations",
            True,
        ),
    ],
)
def test_the_forms_of_a_value(search, annotations, defaults, route, is_text):
    assert search(template("web", annotations), defaults) == {"web": route}
    assert search.found["web"].is_text == is_text


def test_a_name_that_is_only_in_the_users_values_under_a_closed_schema(search):
    each = template(
        "{{ $name }}", copied('get ($c.pod | default dict) "annotations" | default dict')
    )
    templates = f"{{{{ range $name, $c := .Values.controllers }}}}\n{each}{{{{ end }}}}"
    schema = {
        "additionalProperties": False,
        "properties": {
            "sidecar": {"properties": {"image": {}}, "additionalProperties": False},
            "controllers": {"additionalProperties": {"$ref": "#/$defs/controller"}},
        },
        "$defs": {"controller": {"properties": {"pod": {"type": "object"}}}},
    }
    values = "controllers: {web: {containers: {}}, api: {replicas: 2}}\nsidecar: {image: a}"
    assert search(templates, "", values, {"values.schema.json": json.dumps(schema)}) == {
        "web": "controllers.web.pod.annotations",
        "api": "controllers.api.pod.annotations",
    }
    assert len(search.renders) == 1


def test_a_packed_subchart_under_two_aliases(search, tmp_path):
    sub = {
        "Chart.yaml": CHART.replace("tiny", "sub"),
        "templates/a.yaml": template("{{ .Chart.Name }}"),
    }
    run("helm", "package", write_tree(tmp_path / "sub", sub), "-d", tmp_path / "chart/charts")
    listed = [{"name": "sub", "version": "1.0.0", "alias": alias} for alias in ("one", "two")]
    files = {"Chart.yaml": f"{CHART}dependencies: {json.dumps(listed)}"}
    assert search("", files=files) == {"one": "one.podAnnotations", "two": "two.podAnnotations"}


def test_a_path_that_would_replace_the_users_annotations_loses_to_a_wider_path(search):
    templates = template(
        "web", copied(".Values.web.podAnnotations | default .Values.podAnnotations")
    )
    assert search(templates, "web: {}", "podAnnotations: {mine: a}") == {"web": "podAnnotations"}


@pytest.mark.parametrize(
    ("templates", "changed"),
    [
        (template("web") + template("setup", kind="Job"), "Job/setup"),
        (template("web", own=copied(".Values.podAnnotations")), "Deployment/web"),
        (
            template("web")
            + template("sum", "{sum: a{{ toJson .Values | sha256sum }}}", "DaemonSet"),
            "DaemonSet/sum",
        ),
    ],
)
def test_a_path_that_changes_more_than_pod_templates_is_refused(search, templates, changed):
    reason = search(templates)["web"]
    assert reason.startswith("adding an annotation to the value podAnnotations also changes ")
    assert reason.endswith(f" of {changed}")


def test_hooks_tests_and_random_values_are_no_obstacle(search):
    hook = template("setup", kind="Job", own="{helm.sh/hook: pre-install}")
    test = template("test", kind="Job", own="{helm.sh/hook: test}")
    random = template("random", "{a: a{{ randAlpha 9 }}}", "DaemonSet")
    assert search(template("web") + hook + test + random) == {"web": "podAnnotations"}
    assert {ref.name for ref in search.found["web"].reaches} == {"web", "setup"}


def test_a_field_that_holds_the_time_is_no_obstacle(search):
    timed = template("timed", "{at: a{{ now.UnixNano }}}", "DaemonSet")
    assert search(template("web") + timed) == {"web": "podAnnotations"}


def test_a_marker_that_fails_the_render_does_not_hide_the_others(search):
    refusal = '{{ if .Values.annotations }}{{ fail "no" }}{{ end }}\n'
    assert search(refusal + template("web")) == {"web": "podAnnotations"}
    refusal = refusal.replace("annotations", "podAnnotations")
    assert "fails to render" in search(refusal + template("web"))["web"]


def test_a_chart_that_copies_nothing_costs_no_render(search):
    assert "has no value that sets annotations" in search(template("web", "{}"))["web"]
    assert search.renders == []
