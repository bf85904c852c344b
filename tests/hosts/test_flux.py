"""The two routes for Flux: patches, applied here by real kustomize, and committed stamps."""

import pytest

from krm_reloader.yamltext.nodes import with_value
from tests.support.objects import (
    config_map,
    container,
    custom_kinds,
    dump,
    load,
    sha,
    stamps_by_name,
    stamps_in,
    template,
    workload,
)
from tests.support.programs import (
    BUNDLES,
    ROOT,
    bundle,
    cli,
    copy_example,
    replace_in,
    run,
    write_tree,
)

EXAMPLE = ROOT / "examples/flux"
CUSTOM = {f"{sample['apiVersion']}/{sample['kind']}": sample for sample, _ in custom_kinds()}
RAY, CNPG = CUSTOM["ray.io/v1/RayCluster"], CUSTOM["postgresql.cnpg.io/v1/Cluster"]


def build(folder, **options):
    return run("kustomize", "build", folder, **options)


def base_of(text, tmp_path):
    return write_tree(
        tmp_path / "base", {"all.yaml": text, "kustomization.yaml": "resources: [all.yaml]\n"}
    )


def wrap(base, *flags):
    """Write a kustomization beside `base` that applies the patches made from it."""
    patches = cli("stamp", "--output=patches", *flags, stdin=build(base).stdout).stdout
    return write_tree(
        base.parent / "wrapper", {"kustomization.yaml": f"resources: [../{base.name}]\n{patches}"}
    )


def assert_patches_equal_stamping(base, *flags):
    direct = load(cli("--strategy=annotations", *flags, stdin=build(base).stdout).stdout)
    assert load(build(wrap(base, *flags)).stdout) == direct
    return stamps_in(direct)


@pytest.mark.parametrize("name", BUNDLES)
def test_patches_give_the_corpus_the_same_objects_as_stamping(tmp_path, name):
    text = bundle(name).replace(
        "kind: RayCluster\nmetadata:\n",
        "kind: RayCluster\nmetadata:\n  annotations: {reloader.stakater.com/auto: 'true'}\n",
    )
    assert bool(assert_patches_equal_stamping(base_of(text, tmp_path))) == ("ingress" not in name)


def test_patches_work_on_a_prefixed_overlay(tmp_path):
    example = copy_example("kustomize", tmp_path)
    replace_in(example / "overlay/kustomization.yaml", "transformers:\n- reloader.yaml\n", "")
    assert list(assert_patches_equal_stamping(example / "overlay")) == [
        "configmap.krm-reloader.dev/shop-settings"
    ]


def test_patches_work_on_every_custom_kind_and_carry_claims(tmp_path):
    base = base_of(dump(config_map(), *CUSTOM.values()), tmp_path)
    assert assert_patches_equal_stamping(base, "--id=team", "--namespaces=default")


def test_a_patch_hits_no_namesake(tmp_path):
    quiet = template(container())
    others = workload(quiet, name="a-b"), workload(quiet, name="a.b", namespace="other")
    assert assert_patches_equal_stamping(
        base_of(dump(config_map(), workload(name="a.b"), *others), tmp_path)
    )


def test_a_patch_replaces_an_env_stamp_that_the_base_holds(tmp_path):
    stale = with_value(
        CNPG, ("spec", "env"), [{"name": "STAKATER_CFG_CONFIGMAP", "value": "a" * 64}]
    )
    assert assert_patches_equal_stamping(base_of(dump(config_map(), stale), tmp_path))


def patched_after_change(tmp_path, old, new, **options):
    wrapper = wrap(base_of(dump(config_map(), old), tmp_path))
    base_of(dump(new), tmp_path)
    return build(wrapper, **options)


GROUPS = ("spec", "workerGroupSpecs")
NOTES = ("template", "metadata", "annotations")
RAY_WITH_NOTES = with_value(RAY, (*GROUPS, 1, *NOTES), {"a": "1"})
CNPG_WITH_ENV = with_value(CNPG, ("spec", "env"), [{"name": "A", "value": "1"}])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            workload(),
            workload(
                template(
                    container("new", env=[{"name": "A"}]), container(), annotations={"gained": "1"}
                )
            ),
        ),
        (RAY_WITH_NOTES, with_value(RAY_WITH_NOTES, (*GROUPS, 1, *NOTES, "gained"), "1")),
        (CNPG_WITH_ENV, with_value(CNPG, ("spec", "env"), [{"name": "GAINED"}, {"name": "A"}])),
    ],
)
def test_an_old_patch_keeps_what_the_base_gained(tmp_path, old, new):
    patched = patched_after_change(tmp_path, old, new).stdout
    assert stamps_in(load(patched))
    assert load(cli("--resources-to-ignore=configmaps", stdin=patched).stdout) == [new]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (RAY, RAY_WITH_NOTES),
        (RAY, with_value(RAY, GROUPS, RAY["spec"]["workerGroupSpecs"][::-1])),
        (CNPG, CNPG_WITH_ENV),
    ],
)
def test_an_old_patch_stops_the_build_rather_than_overwrite(tmp_path, old, new):
    assert "test" in patched_after_change(tmp_path, old, new, code=1).stderr


def test_the_examples_patches_are_current():
    patches = load(cli("stamp", "--output=patches", stdin=build(EXAMPLE / "base").stdout).stdout)[
        0
    ]["patches"]
    assert load((EXAMPLE / "patched/kustomization.yaml").read_text())[0]["patches"] == patches
    assert load((EXAMPLE / "flux-kustomization.yaml").read_text())[0]["spec"]["patches"] == patches
    stamps = {"configmap.krm-reloader.dev/settings": sha({"LOG_LEVEL": "info"})}
    assert stamps_by_name(build(EXAMPLE / "patched").stdout) == {"web": stamps}


def test_committed_stamps_are_checked_and_mended(tmp_path):
    committed = copy_example("flux", tmp_path) / "committed"
    assert cli("check", committed).stderr == ""
    replace_in(committed / "app.yaml", "LOG_LEVEL: info", "LOG_LEVEL: debug")
    cli("check", committed, code=3)
    cli("stamp", "--in-place", committed)
    stamps = {"STAKATER_SETTINGS_CONFIGMAP": sha({"LOG_LEVEL": "debug"})}
    assert stamps_by_name(build(committed).stdout) == {"web": stamps}


def test_no_stamps_give_an_empty_list():
    assert cli("stamp", "--output=patches", stdin=dump(config_map())).stdout == "patches: []\n"


def test_patches_cannot_carry_config_file_edits():
    text = dump(config_map(data={"a.json": '{"x": 1}'}), workload())
    rule = "--config-files=[{configMap: cfg, key: a.json, set: {x: 2}}]"
    failed = cli("stamp", "--output=patches", rule, stdin=text, code=1)
    assert failed.stdout == ""
    assert "patches can only output stamps; use stamp --in-place" in failed.stderr


def base_and_copy(tmp_path, namespace):
    """A build that holds a base as it is, and again in `prod` with other config."""
    base_of(dump(config_map(namespace=namespace), workload(namespace=namespace)), tmp_path)
    patch = {"patch": dump(config_map(namespace=namespace, data={"a": "2"}))}
    copy = {"resources": ["../base"], "namespace": "prod", "patches": [patch]}
    both = {"resources": ["../base", "../copy"]}
    files = {"copy/kustomization.yaml": dump(copy), "both/kustomization.yaml": dump(both)}
    return write_tree(tmp_path, files) / "both"


def test_a_copy_in_a_namespace_keeps_its_own_stamp(tmp_path):
    assert assert_patches_equal_stamping(base_and_copy(tmp_path, None))


def test_namesakes_that_may_share_a_patch_get_a_warning_that_check_settles(tmp_path):
    both = base_and_copy(tmp_path, "staging")
    done = cli("stamp", "--output=patches", stdin=build(both).stdout)
    assert "kustomize applies the stamp patches of both workloads to the copy" in done.stderr
    cli("check", "--strategy=annotations", stdin=build(wrap(both)).stdout, code=3)
