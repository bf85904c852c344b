"""Rendering: the template language, what it sees, and the ConfigMap that it fills."""

import pytest

from krm_reloader import ReloaderError, stamp
from krm_reloader.configfiles.formats.base import FileError
from krm_reloader.configfiles.templates import render
from tests.support.objects import (
    Run,
    config_map,
    container,
    dump,
    error_of,
    key_ref,
    sha,
    template,
    workload,
)

LOCAL = {"config.kubernetes.io/local-config": "true"}
RULE = {"configMap": "cfg", "key": "a.env", "templates": ["base"]}
VALUES = {"z": True, "items": [1.5, None], "text": 'é😀"\\ %} {{', "lines": "1\nB=2"}


def base(text, name="base", key="a.env", **more):
    return config_map(name, {key: text}, annotations=LOCAL, **more)


def user(name="web", memory="1Gi", **more):
    resources = {"limits": {"memory": memory, "cpu": "2"}, "requests": {"cpu": "250m"}}
    pods = template(container(config_maps=["cfg"], resources=resources))
    return workload(pods, name=name, **more)


def failure(*objects, **rule):
    return error_of(dump(*objects), {"configFiles": [RULE | rule]})


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ values.z }} {{ values.items[0] }}{{ values.items[1] }}\r\n", "true 1.5\r\n"),
        ("{{ values.text }}", VALUES["text"]),
        ("{% for name in values %}{{ name }} {% endfor %}", "items lines text z "),
        ("{{ values.none | default(3) }}", "3"),
        ("{{ values.items }} {{ {'a': values.z} }}", '[1.5, null] {"a": true}'),
        ("{{ values.items[1] | tojson }} {{ values.x | d(none) | tojson }}", "null null"),
        ("{% if values.x is defined %}{{ values.x | tojson }}{% endif %}", ""),
        ("{% if 'x' in values %}{{ values.x | tojson }}{% endif %}", ""),
        ("{% if not values.z %}{{ values.x | tojson }}{% endif %}", ""),
        ("{% for key in ['x', 'z'] if key in values %}{{ values[key] }}{% endfor %}", "true"),
        ("{{ values.get('x', 1) }} {{ values['y'] | default(2) }}", "1 2"),
        ("{{ [values] | map(attribute='x', default=1) | join }}", "1"),
        ("{{ [values] | selectattr('x', 'defined') | list | length }}", "0"),
        ("{% if values.z %}{% set n = 1 %}{% endif %}{{ n | tojson }}", "1"),
        ("{% macro m(a) %}{{ a | tojson }}{% endmacro %}{{ [m(1), range(1)[0]] | join }}", "10"),
        ("{{ values.lines | tojson }}", '"1\\nB=2"'),
        ("{{ values.lines | safe }}", "1\nB=2"),
        ("{% macro m() %}{{ values.z }}\n{% endmacro %}{{ m() | safe }}", "true\n"),
    ],
)
def test_a_template_prints_plain_data(source, text):
    assert render(source, {"values": VALUES}, True) == text


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "{{ values.typo }}",
            "`values.typo` is undefined; the names available in values are: items, lines, text, z",
        ),
        (
            "{% if other %}{% endif %}",
            "the names available in a template are: containers, values, workload",
        ),
        ("{{ containers.app }}", "no workload in the input uses this ConfigMap"),
        *(
            (
                f"{{{{ values.typo | {name} }}}}",
                "is undefined; the names available in values are: items",
            )
            for name in ("tojson", "length", "urlencode", "e", "indent", "pprint", "chain([])")
        ),
        ("{{ [1, values['typo']] | join(',') }}", "`values.typo` is undefined"),
        ("{{ {'a': values.typo} | tojson }}", "`values.typo` is undefined"),
        ("{{ [values] | map(attribute='typo') | join }}", "`values.typo` is undefined"),
        ("{% for each in [values] %}{{ each.typo | tojson }}{% endfor %}", "`values.typo` is"),
        (
            "{{ value | tojson }}",
            "`value` is undefined; the names available in a template are: containers",
        ),
        ("{{ containers | length }}", "no workload in the input uses this ConfigMap"),
        ("{{ values.keys }}", "is undefined"),
        ("{{ values.__class__ }}", "is undefined"),
        ("{{ values.items.append(1) }}", "no method named append"),
        (
            "A={{ values.lines }}",
            r"possibly values.lines\), and the extra lines could add parameters",
        ),
        ("{% include 'other' %}", "cannot include"),
        ("{{ now() }}", "now is unknown"),
        ("{{ [1] | random }}", "random is unknown"),
        ("{{ debug() }}", "debug is unknown"),
        ("{{ 1 +", "fix the syntax"),
        ("{{ range(10 ** 9) | list }}", "too many elements"),
        ("{{ 'a' * 10 ** 10 }}", "exceeds the limit"),
        ("{{ 'a' * 1048577 }}", "larger than 1 MiB"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "steps"),
    ],
)
def test_a_bad_template_is_refused_with_a_cure(source, message):
    with pytest.raises(FileError, match=message):
        render(source, {"values": VALUES}, True)


@pytest.mark.parametrize(
    "source",
    [
        pytest.param("{% set n = namespace() %}{% set n.n = n %}{{ n }}", id="holds itself"),
        pytest.param("{{ 1" + "+1" * 300_000 + " }}", id="endless sum"),
    ],
)
def test_a_template_that_crashes_the_engine_is_an_error_at_its_place(source):
    assert failure(base(source)) == (
        'error: <text>:8: ConfigMap/base data["a.env"]: the template: needs more than 5 seconds '
        "or 1 GiB of memory, or recurses forever; simplify the template"
    )


def test_the_config_map_is_made_in_its_users_namespace_annotated_and_hashed():
    source = (
        "{% set app = containers.app %}WHO={{ workload.kind }}/{{ workload.namespace }}\n"
        "SIZES={{ app.requests.memory }},{{ app.requests.cpu }},{{ app.limits.cpu }}\n"
    )
    run = Run(base(source), user(namespace="shop"), configFiles=[RULE])
    data = {"a.env": "WHO=Deployment/shop\nSIZES=1073741824,0.25,2\n"}
    annotations = {"krm-reloader.dev/templates": "base", "krm-reloader.dev/content-hash": sha(data)}
    assert run.last == config_map("cfg", data, namespace="shop", annotations=annotations)
    assert run.stamps == {"STAKATER_CFG_CONFIGMAP": sha(data)}
    assert run.warnings == []


def test_deleting_an_override_reverts_the_parameter():
    first = Run(base("A=1\n"), configFiles=[RULE | {"set": {"A": 2}}])
    assert first.last["data"] == {"a.env": "A=2\n"}
    assert Run(first.text, configFiles=[RULE]).last["data"] == {"a.env": "A=1\n"}


def test_without_a_key_every_key_is_rendered_and_the_later_template_wins():
    scripts = config_map("base", {"a.sh": "old", "b.sh": "echo {{ values.a }}"}, annotations=LOCAL)
    rule = {"configMap": "cfg", "templates": ["base", "team"], "values": {"a": "1\n2"}}
    run = Run(scripts, base("new", "team", "a.sh"), config_map(), configFiles=[rule])
    assert run.last["data"] == {"a": "1", "a.sh": "new", "b.sh": "echo 1\n2"}


MEMORY = "A={{ containers.app.limits.memory }}\n"


def test_a_workload_that_uses_another_key_is_no_user():
    other = workload(template(container("job", env=[key_ref("cfg", "a")])), name="other")
    run = Run(base(MEMORY), user(), user("twin", "1024Mi"), other, config_map(), configFiles=[RULE])
    assert run.last["data"]["a.env"] == "A=1073741824\n"


@pytest.mark.parametrize(
    ("objects", "rule", "message"),
    [
        ([base(MEMORY), user(), user("big", "2G")], {}, "Deployment/web and Deployment/big both"),
        ([base(MEMORY), user(memory="lots")], {}, "resources.limits.memory: is not a quantity"),
        ([base("\n{{ containers.db }}"), user()], {}, "line 2 for Deployment/web: `containers.db`"),
        ([base("A=1\nB 2")], {}, "line 2 once rendered: is not valid dotenv"),
        ([base("")], {"templates": ["base", "team"]}, "ConfigMap team is not in the input"),
        ([config_map()], {}, "ConfigMap base is not in the input"),
        ([base("", key="b.env")], {}, 'has no key a.env; did you mean "b.env"?'),
        ([config_map()], {"templates": ["cfg"]}, "cannot also be a template"),
        ([base("", sops={"mac": "x"})], {}, "is encrypted by SOPS"),
        ([base(""), user(namespace="a"), user(namespace="b")], {}, "is used in a and b"),
        ([base("", namespace="a"), base("", namespace="b")], {}, "matches 2 objects"),
    ],
)
def test_rendering_fails_rather_than_guess(objects, rule, message):
    assert message in failure(*objects, **rule)


def test_a_later_rule_cannot_edit_what_an_earlier_one_took_as_a_template():
    rules = [RULE, {"configMap": "base", "key": "a.env", "set": {"A": 2}}]
    with pytest.raises(
        ReloaderError, match="ConfigMap base is a template of another configFiles rule"
    ):
        stamp(dump(config_map("base", {"a.env": "A=1"})), {"configFiles": rules})


def built(text="A=1\n", hashed="A=1\n"):
    annotations = {
        "krm-reloader.dev/templates": "base",
        "krm-reloader.dev/content-hash": sha({"a.env": hashed}),
    }
    return config_map("cfg", {"a.env": text}, annotations=annotations)


@pytest.mark.parametrize(
    ("given", "overrides", "warnings"),
    [
        (built(), {"A": 1}, []),
        (
            built(),
            {"A": 2},
            ["because an earlier run rendered that file from templates that are not in the input"],
        ),
        (built("A=3\n"), {}, ["the ConfigMap was edited after it was rendered"]),
    ],
)
def test_a_built_config_map_stays_as_it_is(given, overrides, warnings):
    run = Run(given, configFiles=[RULE | {"set": overrides}])
    assert run.unchanged
    assert all(part in whole for part, whole in zip(warnings, run.warnings, strict=True))
