"""Reloader's annotations: one row for each case of their precedence."""

import sys

import pytest

from krm_reloader import ReloaderError
from tests.support.objects import (
    Run,
    config_map,
    container,
    dump,
    key_ref,
    secret,
    sha,
    stamps_by_name,
    template,
    thing,
    workload,
)
from tests.support.programs import run as run_program

AUTO, SEARCH, MATCH, IGNORE = (
    f"reloader.stakater.com/{n}" for n in ("auto", "search", "match", "ignore")
)
CM_AUTO, SECRET_AUTO = "configmap.reloader.stakater.com/auto", "secret.reloader.stakater.com/auto"
CM_RELOAD, SECRET_RELOAD = (
    "configmap.reloader.stakater.com/reload",
    "secret.reloader.stakater.com/reload",
)
CM_EXCLUDE = "configmaps.exclude.reloader.stakater.com/reload"
SECRET_EXCLUDE = "secrets.exclude.reloader.stakater.com/reload"


def tracked(run):
    return " ".join(key.partition("/")[2] for key in run.stamps)


def scene(on_workload=None, on_pods=None, on_cfg=None, **settings):
    """The pod uses cfg and sec. Nothing refers to spare."""
    pods = template(container(config_maps=["cfg"], secrets=["sec"]), annotations=on_pods)
    sources = (
        config_map(annotations=on_cfg),
        config_map("spare", annotations={MATCH: "true"}),
        secret(),
    )
    return Run(
        *sources, workload(pods, annotations=on_workload), strategy="annotations", **settings
    )


# on the workload, on its pods, on cfg; then what is tracked with autoReloadAll off, and on
PRECEDENCE = {
    "nothing": ({}, {}, {}, "", "cfg sec"),
    "auto": ({AUTO: "true"}, {}, {}, "cfg sec", "cfg sec"),
    "auto on the pods": ({}, {AUTO: "true"}, {}, "cfg sec", "cfg sec"),
    "auto in Go's other words": ({CM_AUTO: "1", SECRET_AUTO: "T"}, {}, {}, "cfg sec", "cfg sec"),
    "auto false": ({AUTO: "false"}, {}, {}, "", ""),
    "auto unreadable opts out": ({AUTO: "yes"}, {}, {}, "", ""),
    "auto empty says nothing": ({AUTO: ""}, {}, {}, "", "cfg sec"),
    "typed auto": ({SECRET_AUTO: "true"}, {}, {}, "sec", "cfg sec"),
    "typed false opts out one kind": ({CM_AUTO: "false"}, {}, {}, "", "sec"),
    "typed false, generic true": ({AUTO: "true", CM_AUTO: "false"}, {}, {}, "cfg sec", "cfg sec"),
    "typed true, generic false": ({AUTO: "false", CM_AUTO: "true"}, {}, {}, "cfg", "cfg"),
    "the workload's map wins": ({AUTO: "false"}, {AUTO: "true"}, {}, "", ""),
    "even with an empty value": ({AUTO: ""}, {AUTO: "true"}, {}, "", "cfg sec"),
    "a map is chosen for each kind": (
        {CM_RELOAD: "spare"},
        {AUTO: "true"},
        {},
        "spare sec",
        "cfg spare sec",
    ),
    "a list needs no reference": ({CM_RELOAD: "spare"}, {}, {}, "spare", "cfg spare sec"),
    "a list beats auto false": ({AUTO: "false", SECRET_RELOAD: "sec"}, {}, {}, "sec", "sec"),
    "a list is trimmed": ({}, {CM_RELOAD: " cfg,\n spare ,,"}, {}, "cfg spare", "cfg spare sec"),
    "a list is for one kind": ({SECRET_RELOAD: "cfg"}, {}, {}, "", "cfg sec"),
    "search needs match": ({SEARCH: "true"}, {}, {}, "", "cfg sec"),
    "search and match": ({SEARCH: "true"}, {}, {MATCH: "true"}, "cfg", "cfg sec"),
    "match alone": ({}, {}, {MATCH: "true"}, "", "cfg sec"),
    "search is exactly true": ({SEARCH: "True"}, {}, {MATCH: "true"}, "", "cfg sec"),
    "match is exactly true": ({SEARCH: "true"}, {}, {MATCH: "1"}, "", "cfg sec"),
    "search beats auto false": ({SEARCH: "true", AUTO: "false"}, {}, {MATCH: "true"}, "cfg", "cfg"),
    "search and auto add up": (
        {SEARCH: "true", SECRET_AUTO: "true"},
        {},
        {MATCH: "true"},
        "cfg sec",
        "cfg sec",
    ),
    "exclude beats auto": ({AUTO: "true", SECRET_EXCLUDE: "x, sec"}, {}, {}, "cfg", "cfg"),
    "exclude beats a list": ({CM_RELOAD: "cfg", CM_EXCLUDE: "cfg"}, {}, {}, "", "sec"),
    "exclude on the pods counts": ({AUTO: "true"}, {CM_EXCLUDE: "cfg"}, {}, "sec", "sec"),
    "exclude on the workload counts": ({CM_EXCLUDE: "cfg"}, {AUTO: "true"}, {}, "sec", "sec"),
    "exclude is literal": ({AUTO: "true", CM_EXCLUDE: "c.*"}, {}, {}, "cfg sec", "cfg sec"),
    "ignore beats everything": (
        {AUTO: "true", CM_RELOAD: "cfg"},
        {},
        {IGNORE: "true"},
        "sec",
        "sec",
    ),
    "ignore is exactly true": ({AUTO: "true"}, {}, {IGNORE: "True"}, "cfg sec", "cfg sec"),
    "ignore does nothing on a workload": ({IGNORE: "true"}, {}, {}, "", "cfg sec"),
}


@pytest.mark.parametrize("row", PRECEDENCE.values(), ids=PRECEDENCE)
def test_precedence(row):
    *annotations, opted_in, by_default = row
    assert tracked(scene(*annotations, autoReloadAll=False)) == opted_in
    assert tracked(scene(*annotations)) == by_default


@pytest.mark.parametrize(
    ("entry", "name", "matches"),
    [
        ("foo|bar", "foo-x", True),
        ("foo|bar", "x-bar", True),
        ("a.b", "a-b", True),
        ("*", "anything", True),
        ("*-cfg", "app-cfg", True),
        ("app-*", "app-db", False),
        ("app", "app-db", False),
        ("[[:alpha:]]+", "abc", True),
        ("(a+)+b", "a" * 200, False),
    ],
)
def test_patterns_have_gos_meaning(entry, name, matches):
    listing = workload(template(container()), annotations={CM_RELOAD: entry})
    assert bool(Run(config_map(name), listing).stamps) == matches


@pytest.mark.parametrize("entry", ["(?!x).*", "[a", "a(b"])
def test_an_invalid_pattern_is_an_error_that_names_the_object(entry, capfd):
    with pytest.raises(
        ReloaderError,
        match=r"Deployment/web metadata.annotations\[.*not a valid regular expression",
    ):
        Run(workload(template(container()), annotations={CM_RELOAD: entry}))
    assert capfd.readouterr().err == ""


def test_plain_names_do_not_load_the_pattern_library():
    text = dump(config_map(), workload(annotations={CM_RELOAD: "cfg,other"}))
    code = "import sys, krm_reloader as k; k.stamp(sys.stdin.read()); print('re2' in sys.modules)"
    assert run_program(sys.executable, "-c", code, stdin=text).stdout == "False\n"


def test_a_listed_source_is_hashed_whole():
    pods = template(container(env=[key_ref("cfg", "a")]))
    run = Run(config_map(data={"a": "1", "b": "2"}), workload(pods, annotations={CM_RELOAD: "cfg"}))
    assert list(run.stamps.values()) == [sha({"a": "1", "b": "2"})]


def test_a_list_stays_in_its_namespace():
    listing = workload(template(container()), namespace="a", annotations={CM_RELOAD: ".*"})
    assert Run(config_map(namespace="b"), listing).unchanged


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ({CM_RELOAD: "cfg"}, "p-cfg"),
        ({CM_RELOAD: "cf[g]"}, "p-cfg"),
        ({AUTO: "true", CM_EXCLUDE: "cfg"}, ""),
    ],
)
def test_lists_match_earlier_names(annotations, expected):
    renamed = config_map(
        "p-cfg", annotations={"internal.config.kubernetes.io/previousNames": "cfg"}
    )
    run = Run(
        renamed, workload(annotations=annotations), strategy="annotations", autoReloadAll=False
    )
    assert tracked(run) == expected


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [("auto", "true", "c"), ("reload", "c", "c"), ("auto", "false", "")],
)
def test_provider_classes_have_annotations_of_their_own(name, value, expected):
    csi = {"driver": "secrets-store.csi.k8s.io", "volumeAttributes": {"secretProviderClass": "c"}}
    pods = template(container(), volumes=[{"name": "v", "csi": csi}])
    source = thing(
        "secrets-store.csi.x-k8s.io/v1", "SecretProviderClass", "c", spec={"provider": "v"}
    )
    user = workload(pods, annotations={f"secretproviderclass.reloader.stakater.com/{name}": value})
    assert tracked(Run(source, user, strategy="annotations", autoReloadAll=False)) == expected


@pytest.mark.parametrize("name", ["auto", AUTO, "auto-annotation"])
def test_annotation_keys_renames_what_is_read(name):
    settings = {"autoReloadAll": False, "annotationKeys": {name: "example.com/go"}}
    assert tracked(scene({"example.com/go": "true"}, **settings)) == "cfg sec"
    old = scene({AUTO: "true"}, **settings)
    assert old.unchanged
    assert old.warnings == [
        (
            "has no effect, because the setting annotationKeys renames this annotation; use "
            '"example.com/go"'
        )
    ]


@pytest.mark.parametrize(
    ("place", "key", "value", "warning"),
    [
        (
            "on_workload",
            "configmap.exclude.reloader.stakater.com/reload",
            "x",
            f'did you mean "{CM_EXCLUDE}"?',
        ),
        (
            "on_pods",
            "secrets.reloader.stakater.com/reload",
            "x",
            f'did you mean "{SECRET_RELOAD}"?',
        ),
        ("on_workload", "reloader.stakater.io/auto", "true", f'did you mean "{AUTO}"?'),
        ("on_workload", CM_RELOAD, "app-*", 'not a glob; did you mean "app-.*"?'),
        ("on_workload", CM_EXCLUDE, "app-.*", "is matched as an exact name, not as a pattern"),
        ("on_workload", AUTO, "yes", '"yes" counts as false'),
        (
            "on_workload",
            IGNORE,
            "true",
            (
                "put it on a ConfigMap or Secret, or opt a workload out by setting its "
                'Reloader auto annotation to "false"'
            ),
        ),
        (
            "on_workload",
            "deployment.reloader.stakater.com/pause-period",
            "5m",
            "has no effect, because",
        ),
        (
            "on_pods",
            "krm-reloader.dev/owner",
            "x",
            "move it to the workload's own metadata.annotations",
        ),
        (
            "on_cfg",
            AUTO,
            "true",
            "move it to the annotations of the workload or its pod template",
        ),
        ("on_cfg", MATCH, "True", 'only "true" turns this annotation on'),
    ],
)
def test_a_near_miss_gets_the_right_spelling_or_the_reason(place, key, value, warning):
    (message,) = scene(**{place: {key: value}}).warnings
    assert warning in message


def test_correct_and_unrelated_annotations_get_no_warning():
    annotations = {AUTO: "true", CM_RELOAD: r"c\w*,.*g,*fg", "prometheus.io/config-reloader": "x"}
    assert scene(annotations, on_cfg={"krm-reloader.dev/content-hash": "x"}).warnings == []


@pytest.mark.parametrize(
    ("key", "cure"),
    [
        ("configmap.reloader.stakater.com/exclude", f'did you mean "{CM_EXCLUDE}"?'),
        ("secret.reloader.stakater.com/exclude", f'did you mean "{SECRET_EXCLUDE}"?'),
        ("reloader.stakater.com/pause-period", "cannot pause a rollout; remove the annotation"),
        ("reloader.stakater.com/reload", f'did you mean "{CM_RELOAD}" or "{SECRET_RELOAD}"?'),
    ],
)
def test_a_suggestion_keeps_the_meaning(key, cure):
    (message,) = scene({key: "x"}).warnings
    assert message.endswith(cure)


def test_a_pattern_that_matches_nothing_is_a_warning_and_no_error():
    (message,) = scene({SECRET_RELOAD: "vault-.*"}, onMissing="error").warnings
    assert message.startswith('the pattern "vault-.*" matches no Secret in the input')
    assert scene({SECRET_RELOAD: "vault-.*"}, onMissing="ignore").warnings == []


@pytest.mark.parametrize("strategy", ["env-vars", "annotations", "last-reloaded-from"])
def test_a_patterns_stamps_stay_while_its_sources_are_out_of_view(strategy):
    user = workload(template(container()), annotations={CM_RELOAD: "app-.*"})
    stamped = Run(config_map("app-x"), config_map("app-y"), user, strategy=strategy)
    alone = Run(stamped.last, strategy=strategy)
    assert stamped.stamps
    assert alone.unchanged
    assert alone.warnings[0].startswith("ConfigMap app-x is not in the input")


@pytest.mark.parametrize(
    ("pattern", "names"),
    [("ab?", "a ab"), ("ab{0}", "a"), ("a.c", "a-c a.c"), ("b|ab", "ab b"), ("(?i)AB", "ab")],
)
def test_a_pattern_is_tried_on_every_name_that_it_could_match(pattern, names):
    sources = map(config_map, ["a", "ab", "a-c", "a.c", "b"])
    user = workload(template(container()), annotations={CM_RELOAD: pattern})
    assert tracked(Run(*sources, user, strategy="annotations")) == names


@pytest.mark.parametrize("entry", ["made", ".*ade"])
def test_a_list_finds_a_generated_source_in_a_finished_build(entry):
    user = workload(template(container()), annotations={CM_RELOAD: entry})
    run = Run(config_map("made-2456789bcd"), user, strategy="annotations")
    assert (tracked(run), run.warnings) == ("made-2456789bcd", [])


@pytest.mark.parametrize("entry", ["ConfigMap/cfg@Deployment/w*", "ConfigMap/cfg/a@*/web"])
def test_an_ignored_source_can_be_limited_to_some_workloads(entry):
    pods = template(container(env=[key_ref("cfg", "a")]))
    run = Run(config_map(), workload(pods), workload(pods, name="api"), ignoreSources=entry)
    assert list(stamps_by_name(run.text)) == ["api"]
