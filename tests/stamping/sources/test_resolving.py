import pytest

from krm_reloader import ReloaderError
from tests.support.objects import Run, config_map, container, key_ref, sha, template, workload

CFG = "STAKATER_CFG_CONFIGMAP"
LOCAL = "config.kubernetes.io/local-config"


def in_namespace(namespace):
    return config_map(data={"in": str(namespace)}, namespace=namespace)


@pytest.mark.parametrize(
    ("own", "others", "setting", "found"),
    [
        ("a", ["a", "b", None], "", "a"),
        (None, ["default", "b"], "", "default"),
        ("default", [None, "b"], "", None),
        ("a", [None, "b"], "", None),
        (None, ["b"], "", "b"),
        (None, ["a", "b"], "b", "b"),
        ("b", [None], "b", None),
    ],
)
def test_a_reference_finds_its_namespace(own, others, setting, found):
    run = Run(*map(in_namespace, others), workload(namespace=own), namespace=setting)
    assert (run.stamps, run.warnings) == ({CFG: sha({"in": str(found)})}, [])


@pytest.mark.parametrize(
    ("own", "other", "setting"), [("a", "b", ""), ("a", None, "b"), (None, "a", "b")]
)
def test_a_source_in_another_namespace_is_missing(own, other, setting):
    run = Run(in_namespace(other), workload(namespace=own), namespace=setting)
    assert run.unchanged
    assert "is not in the input" in run.warnings[0]


@pytest.mark.parametrize(
    ("namespaces", "warning"), [("ab", "matches 2 objects"), ("aa", "2 times")]
)
def test_several_candidates_are_all_tracked_with_a_warning(namespaces, warning):
    def run(*values):
        maps = (
            config_map(data={"k": v}, namespace=n) for n, v in zip(namespaces, values, strict=True)
        )
        return Run(*maps, workload())

    assert len({run(*values).stamps[CFG] for values in ("12", "13", "32")}) == 3
    assert run("1", "2").stamps == run("2", "1").stamps
    assert warning in "".join(run("1", "2").warnings)


def test_an_earlier_name_beats_a_present_one():
    earlier = {"internal.config.kubernetes.io/previousNames": "cfg"}
    run = Run(config_map(), config_map("a-cfg", {"b": "2"}, annotations=earlier), workload())
    assert run.stamps == {"STAKATER_A_CFG_CONFIGMAP": sha({"b": "2"})}


@pytest.mark.parametrize(("value", "counts"), [("true", False), ("", False), ("false", True)])
def test_local_config_is_neither_source_nor_workload(value, counts):
    assert bool(Run(config_map(annotations={LOCAL: value}), workload()).stamps) == counts
    assert bool(Run(config_map(), workload(annotations={LOCAL: value})).stamps) == counts


def test_a_missing_source_is_reported_once_for_all_its_users():
    assert Run(workload(name="a"), workload(name="b")).warnings == [
        "ConfigMap cfg is not in the input, so changing it will not restart this workload; add it "
        "to the input, or list it in the setting ignoreSources (2 workloads need it)"
    ]


def test_missing_keys_are_reported_together():
    pods = template(container(env=[key_ref("cfg", "y"), key_ref("cfg", "x")]))
    assert Run(config_map(), workload(pods)).warnings == [
        "ConfigMap cfg has no key x, y; add the key, or mark the reference optional"
    ]


def test_on_missing_can_ignore_or_fail():
    assert Run(workload(), onMissing="ignore").warnings == []
    with pytest.raises(ReloaderError, match=r"Deployment/web .*configMapRef: ConfigMap cfg is not"):
        Run(workload(), onMissing="error")


def test_optional_sources_and_the_clusters_own_are_never_missing():
    pods = template(
        container(config_maps=["kube-root-ca.crt"], env=[key_ref("x", "k", optional=True)])
    )
    assert Run(workload(pods), onMissing="error").results == ()
