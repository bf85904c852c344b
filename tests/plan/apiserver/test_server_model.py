"""The parts of the API server's model that need no server to check."""

import pytest

from krm_reloader.plan.apiserver.defaults import _BY_TYPE
from krm_reloader.plan.apiserver.kind_schemas import _load_data, load_schema
from krm_reloader.plan.apiserver.refusals import RESTRICTIONS, _parse_paths
from tests.support.more_plan_pairs import FLOW, WIDGETS
from tests.support.objects import config_map, thing
from tests.support.plan_pairs import APP, DEPLOYMENT, SERVICE, edited, env
from tests.support.planning import exported, plan, sentences

WIDGET = thing("example.com/v1", "Widget", "a", spec={"size": 1})
LARGE = config_map(data={"a": "x" * 300_000})


def outcome(old, new, **options):
    return [
        (change.action, " ".join(sentences(change))) for change in plan(old, new, **options).changes
    ]


def test_every_restriction_names_fields_that_the_generated_shapes_have():
    for restriction in RESTRICTIONS:
        for name in restriction.kinds.split():
            group, _, kind = name.partition("/")
            for path in _parse_paths(f"{restriction.fields} {restriction.allowed}"):
                shape = load_schema(f"{group}/v1", kind)
                for step in filter(None, path):
                    # ConfigMap and Secret share a restriction, and only the first has binaryData.
                    is_known = step in shape.fields or shape.values
                    assert is_known or (kind, step) == ("Secret", "binaryData"), (name, path)
                    shape = shape.child(step)


def test_every_computed_default_is_for_a_generated_type():
    assert _BY_TYPE.keys() <= _load_data()["types"].keys()


def test_nothing_of_the_dry_runs_own_metadata_became_a_default():
    types = _load_data()["types"]

    assert [name for name in types if "metadata" in types[name].get("defaults", ())] == []


@pytest.mark.parametrize(
    ("beside", "resource", "namespace"),
    [
        ([], FLOW, ""),
        ([], WIDGET, "prod"),
        ([WIDGETS], WIDGET, "prod"),
        ([edited(WIDGETS, {"spec.scope": "Cluster"})], WIDGET, ""),
        ([], WIDGET | {"kind": "ClusterWidget"}, ""),
        (
            [edited(WIDGETS, {"spec.names.kind": "ClusterWidget"})],
            WIDGET | {"kind": "ClusterWidget"},
            "prod",
        ),
    ],
)
def test_scope_comes_from_discovery_or_a_crd(beside, resource, namespace):
    base = [config_map(), *beside]

    [change] = plan(base, [*base, resource], namespace="prod").changes

    assert change.namespace == namespace


@pytest.mark.parametrize(
    ("annotations", "server_side", "action"),
    [
        ({}, False, "refused"),
        ({}, True, "create"),
        ({"argocd.argoproj.io/sync-options": "ServerSideApply=true"}, False, "create"),
    ],
)
def test_a_large_new_object_needs_a_server_side_apply(annotations, server_side, action):
    new = edited(LARGE, {"metadata.annotations": annotations})

    [(found, _)] = outcome([WIDGET], [WIDGET, new], server_side=server_side)

    assert found == action


def test_a_change_to_items_that_share_a_key_gets_a_note_under_a_client_side_apply():
    ports = [{"name": "a", "port": 53}, {"name": "b", "port": 53, "protocol": "UDP"}]
    old = edited(SERVICE, {"spec.ports": ports})
    new = edited(old, {"spec.ports.1.targetPort": 5353})

    assert "spec.ports has 53 more than once" in outcome([old], [new])[0][1]
    assert "more than once" not in outcome([old], [new], server_side=True)[0][1]
    assert "more than once" not in outcome([old], [edited(old, {"spec.type": "NodePort"})])[0][1]


@pytest.mark.parametrize(("server_side", "action"), [(False, "refused"), (True, "restart")])
def test_value_from_over_a_value_of_unknown_origin(server_side, action):
    live = exported(edited(DEPLOYMENT, {f"{APP}.env": env(A="hunter2")}), record=False)
    source = {"fieldRef": {"fieldPath": "metadata.name"}}
    new = edited(DEPLOYMENT, {f"{APP}.env": [{"name": "A", "valueFrom": source}]})

    [(found, reasons)] = outcome([live], [new], server_side=server_side)

    assert found == action
    assert "env[A] would have both value and valueFrom" in reasons
    assert "hunter2" not in reasons


@pytest.mark.parametrize("value", ["1", 1, "true", True, [], {}, ""])
def test_a_custom_resource_is_no_change_from_its_export(value):
    widget = edited(WIDGET, {"spec.size": value})

    assert outcome([exported(widget)], [widget]) == []
    assert outcome([exported(widget, record=False)], [widget]) == []
