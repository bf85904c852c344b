import pytest

from krm_reloader import ReloaderError
from tests.support.objects import (
    Run,
    config_map,
    container,
    reloader_config,
    resource_list,
    secret,
    stamps_in,
    template,
    thing,
    workload,
)

CACHE_ROW = {"group": "example.com", "kind": "Cache", "podTemplates": ["spec.shards[].template"]}
SHARDS = [{"template": template()}, {"template": template(container(secrets=["sec"]))}]
CACHE = thing("example.com/v1", "Cache", "c", spec={"shards": SHARDS})
BROKER_ROW = {
    "group": "example.com",
    "kind": "Broker",
    "podAnnotations": "spec.podMetadata.annotations",
    "references": [
        {"kind": "Secret", "path": "spec.auth.secretName"},
        {"kind": "ConfigMap", "path": "spec.configMaps[]"},
    ],
}


def test_each_template_gets_the_stamps_of_its_own_references():
    shards = Run(config_map(), secret(), CACHE, kinds=[CACHE_ROW]).last["spec"]["shards"]
    assert [list(stamps_in(shard)) for shard in shards] == [
        ["STAKATER_CFG_CONFIGMAP"],
        ["STAKATER_SEC_SECRET"],
    ]


def test_a_function_config_can_add_a_kind():
    listed = resource_list(config_map(), secret(), CACHE, config=reloader_config(kinds=[CACHE_ROW]))
    assert len(Run(listed).stamps) == 2


@pytest.mark.parametrize("strategy", ["env-vars", "last-reloaded-from"])
def test_a_map_of_annotations_takes_annotations_whatever_the_strategy(strategy):
    broker = thing("example.com/v1", "Broker", "b", spec={"configMaps": ["cfg"]})
    run = Run(config_map(), broker, kinds=[BROKER_ROW], strategy=strategy)
    assert list(run.last["spec"]["podMetadata"]["annotations"]) == [
        "configmap.krm-reloader.dev/cfg"
    ]
    assert run.warnings == []


def test_a_users_row_replaces_a_built_in_one():
    row = {"group": "apps", "kind": "Deployment", "podTemplates": ["spec.template"], "optIn": True}
    assert Run(config_map(), workload(), kinds=[row]).unchanged


@pytest.mark.parametrize(
    "path", ["spec..template", "spec.shards[0].template", "spec.shards[", "", ".spec", "a b"]
)
def test_a_malformed_path_is_an_error_that_shows_it(path):
    with pytest.raises(ReloaderError) as error:
        Run(CACHE, kinds=[{**CACHE_ROW, "podTemplates": [path]}])
    assert str(error.value).startswith(
        f'error: setting kinds[0].podTemplates[0]: "{path}" is not a field path'
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"group": "g", "kind": "K"}, "set exactly one of podTemplates, podAnnotations"),
        ({**CACHE_ROW, "podTemplate": "x"}, 'did you mean "podTemplates"?'),
        ({**CACHE_ROW, "podTemplates": "x"}, "has the wrong type; make it a list"),
        ({**BROKER_ROW, "references": [{"path": "a"}]}, 'lacks the field "kind"; set it to'),
        ({**BROKER_ROW, "podAnnotations": "a[]"}, "must end in a field name"),
    ],
)
def test_a_malformed_row_is_an_error(row, message):
    with pytest.raises(ReloaderError) as error:
        Run(CACHE, kinds=[row])
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("row", "shown"),
    [
        ({**CACHE_ROW, "podTemplates": ["spec.shard[].template"]}, "spec.shard[].template"),
        ({**BROKER_ROW, "kind": "Cache"}, "spec.auth.secretName or spec.configMaps[]"),
    ],
)
def test_a_row_that_finds_nothing_is_a_warning(row, shown):
    run = Run(CACHE, kinds=[row])
    assert run.unchanged
    assert f"matches no field at {shown}" in run.warnings[0]


def test_one_misspelt_reference_among_good_ones_is_a_warning():
    spec = {"configMaps": ["cfg"], "auth": {"secretNames": "sec"}}
    run = Run(config_map(), thing("example.com/v1", "Broker", "b", spec=spec), kinds=[BROKER_ROW])
    assert run.warnings == [
        "your entry for this kind in the setting kinds matches no field at spec.auth.secretName; "
        'did you mean "secretNames"?'
    ]


def test_a_group_with_a_version_is_an_error():
    with pytest.raises(ReloaderError, match=r'write only the group, "example\.com"'):
        Run(CACHE, kinds=[{**CACHE_ROW, "group": "example.com/v1"}])
