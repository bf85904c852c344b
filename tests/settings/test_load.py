import pytest

from tests.support.objects import (
    Run,
    config_map,
    dump,
    error_of,
    reloader_config,
    resource_list,
    thing,
    workload,
)

APP = dump(config_map(), workload())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stratgy": "x"}, 'stratgy: unknown setting "stratgy"; did you mean "strategy"?'),
        (
            {"auto-reload-all": "x"},
            'auto-reload-all: unknown setting "auto-reload-all"; did you mean "autoReloadAll"?',
        ),
        (
            {"strategy": "annotation"},
            'strategy: unknown value "annotation"; did you mean "annotations"?',
        ),
        ({"keys": "none"}, 'keys: unknown value "none"; use one of: used, all'),
        ({"keys": ["all"]}, "keys: takes one value, not a list or a mapping"),
        ({"hmac": "maybe"}, 'hmac: unknown value "maybe"; use true or false'),
        ({"namespaces": {"a": 1}}, "namespaces: takes a list, not a mapping"),
        (
            {"namespaces": "team-*"},
            'namespaces: "team-*" is not a valid namespace name; use lowercase letters, digits '
            "and hyphens",
        ),
        (
            {"resourcesToIgnore": "secretz"},
            'resourcesToIgnore: unknown value "secretz"; did you mean "secrets"?',
        ),
        (
            {"ignoredWorkloadTypes": "cronjbs"},
            'ignoredWorkloadTypes: unknown value "cronjbs"; did you mean "cronjobs"?',
        ),
        (
            {"ignoreSources": "Secrets/a"},
            'ignoreSources: unknown kind "secrets"; did you mean "Secret"?',
        ),
        (
            {"ignoreWorkloads": "web"},
            'ignoreWorkloads: "web" is not a Kind/name pattern; write it like Deployment/web-*',
        ),
        (
            {"annotationKeys": {"aut": "a/b"}},
            'annotationKeys: unknown annotation "aut"; did you mean "auto"?',
        ),
        ({"followRotation": True}, "followRotation: needs edition 3; set edition: 3"),
        (
            {"hash": "reloader", "hmac": True},
            "hmac: cannot be combined with hash: reloader, because Reloader's hash uses no key; "
            "remove one of the two settings",
        ),
    ],
)
def test_the_whole_message(settings, message):
    assert error_of(APP, settings) == f"error: setting {message}"


@pytest.mark.parametrize(
    "selector", ["a in (b", "a b", "a=b c", "=b", "a,,b", "a>x", "a in b", "!a=b"]
)
def test_a_bad_selector_names_its_setting(selector):
    assert error_of(APP, {"namespaceSelector": selector}).startswith(
        "error: setting namespaceSelector: "
    )


@pytest.mark.parametrize("bad", ["", "a b", "-a", "a" * 64])
def test_a_bad_id_names_its_setting(bad):
    assert error_of(APP, {"id": bad}).startswith(f'error: setting id: "{bad}" is not a valid id')


def test_every_wrong_setting_is_reported_with_its_line():
    text = dump(resource_list(config=reloader_config(keys="x", onMissing="y")))
    assert [line.split(": ")[1:3] for line in error_of(text).splitlines()] == [
        ["<text>:10", "Reloader/reloader spec.keys"],
        ["<text>:11", "Reloader/reloader spec.onMissing"],
    ]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            thing("example.com/v1", "Reloader", "r"),
            "use apiVersion krm-reloader.dev/v1 with kind Reloader",
        ),
        ({**reloader_config(), "strategy": "annotations"}, "settings go under spec"),
        (config_map(spec={}), "settings go under data"),
        (config_map(data={"kinds": "[a"}), "data.kinds: line 1: not valid YAML"),
    ],
)
def test_a_wrong_config_object(config, message):
    assert message in error_of(dump(resource_list(config=config)))


def test_a_config_map_gives_lists_with_commas_and_nested_settings_as_yaml():
    data = {
        "namespaces": "other, default",
        "autoReloadAll": "false",
        "annotationKeys": "auto: example.com/auto\nsearch: example.com/search\n",
        "kinds": "- {group: example.com, kind: Deployment, podTemplates: [spec.template]}",
    }
    custom = workload(api_version="example.com/v1", annotations={"example.com/auto": "true"})
    assert Run(
        resource_list(config_map(), custom, config=config_map("function-input", data))
    ).stamps


def test_a_rotations_hash_cannot_be_keyed():
    settings = {"edition": 3, "followRotation": True, "hmac": True}
    assert "followRotation: cannot be combined with hmac" in error_of(APP, settings)
