"""A wrong type anywhere gives a plan or an error with a place, and never a crash."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from krm_reloader.manifests.quantities import quantity
from krm_reloader.results import ReloaderError
from tests.support.plan_pairs import PAIRS
from tests.support.planning import as_json, as_markdown, exported, plan

WRONG = [
    None,
    "",
    "x",
    7,
    True,
    [],
    {},
    ["x"],
    [[]],
    [{}],
    [None],
    {"a": "b"},
    {None: []},
    [{"name": "a"}],
]
OWNED = {"f:spec": {"f:ports": {'k:{"port":80}': {}}, "f:accessModes": {}}, "f:data": {"f:a": {}}}
MANAGED = {
    "metadata.managedFields": [{"operation": "Apply", "manager": "kubectl", "fieldsV1": OWNED}],
    "status": {"phase": "Bound", "capacity": {"storage": "1Gi"}},
}


def slots(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from slots(value[key])


@settings(max_examples=1000)
@given(
    st.sampled_from(PAIRS),
    st.sampled_from(["manifest", "record", "fields"]),
    st.booleans(),
    st.data(),
)
def test_a_wrong_type_is_planned_or_located(pair, origin, server_side, data):
    old, new = copy.deepcopy((pair.old, pair.new))
    if origin != "manifest":
        old = [exported(item, MANAGED, record=origin == "record") for item in old]
    for side in data.draw(st.sampled_from([[old], [new], [old, new]])):
        parent, key = data.draw(st.sampled_from(list(slots(side))))
        parent[key] = copy.deepcopy(data.draw(st.sampled_from(WRONG)))

    try:
        changes = plan(old, new, server_side=server_side).changes
    except ReloaderError as error:
        faults = error.results
    else:
        faults = ()
        assert as_json(changes)
        assert as_markdown(changes)

    assert all(item.file and item.line for item in faults)


def test_a_collection_as_a_key_is_an_error_that_does_not_show_it():
    text = "apiVersion: a.example/v1\nkind: A\nmetadata: {name: a}\nspec: {%s: 1}"

    with pytest.raises(
        ReloaderError, match=r"side:1: A/a: has a key that is not a string; put it in quotes$"
    ):
        plan(text % "a", text % "[hunter2]")


def test_nesting_at_the_limit_is_planned():
    text = (
        "apiVersion: a.example/v1\nkind: A\nmetadata: {name: a}\nspec: "
        + "{a: [" * 98
        + "%s"
        + "]}" * 98
    )

    assert [item.action for item in plan(text % 1, text % 2).changes] == ["update"]


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("0.5", "500m"),
        ("1024Mi", "1Gi"),
        ("1.5Gi", "1536Mi"),
        ("1000", "1k"),
        ("0.0001", "1m"),
        ("0Gi", "0"),
        ("1e999999999", "1e999999999"),
        ("much", "much"),
    ],
)
def test_quantities_get_one_spelling_and_other_text_stays(text, spelling):
    assert quantity(text) == spelling
