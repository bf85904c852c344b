"""The rules of edition 3, and the corrected rules for a HelmRelease, in whole repositories."""

import pytest

from krm_reloader.stamping.hashes import combined_hash
from tests.support.flux_repos import (
    CFG,
    CONFIG,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    helm_release,
    kustomization,
)
from tests.support.objects import config_map, dump, sha


def generated(tmp_path, literal, **spec):
    generator = [{"name": "cfg", "literals": [literal]}]
    files = folder("app", {"web.yaml": WEB}, configMapGenerator=generator)
    return Repository(tmp_path, cluster(kustomization("app", **spec)) | files)


def test_a_hashed_name_restarts_the_workload_with_no_stamp(tmp_path):
    repository = generated(tmp_path, "color=red")
    assert repository.stamp("--edition=3") == []
    repository.edit("app/kustomization.yaml")
    assert repository.restarts("--edition=3")["web"] == "yes"


def test_a_variable_behind_a_hashed_name_still_restarts_the_workload(tmp_path):
    repository = generated(tmp_path, "color=${COLOR}", postBuild={"substitute": {"COLOR": "red"}})
    assert f"app/{STAMPS}" in repository.stamp("--edition=3")
    repository.commit()
    repository.edit("clusters/prod/apps.yaml")
    repository.stamp("--edition=3")
    assert repository.restarts("--edition=3")["web"] == "yes"


def test_a_release_with_a_kube_config_is_stamped_for_the_other_clusters_source(tmp_path):
    edge = {"kubeConfig": {"secretRef": {"name": "edge"}}, "targetNamespace": "shop"}
    release = helm_release(namespace="flux-system", **edge)
    apps = cluster(kustomization("settings", **edge), kustomization("app"))
    files = folder("settings", {"cfg.yaml": CONFIG}) | folder("app", {"shop.yaml": dump(release)})
    repository = Repository(tmp_path, apps | files)
    assert f"app/{STAMPS}" in repository.stamp()
    repository.commit()
    repository.edit("settings/cfg.yaml")
    repository.run("check", code=3)
    assert repository.stamp() == [f"app/{STAMPS}"]
    assert repository.restarts()["shop"] == "yes"


def with_colors(*colors):
    """Clusters that share the folder `app`. Each has its own ConfigMap, or none."""
    files = folder("app", {"web.yaml": WEB})
    for n, color in enumerate(colors):
        apps = [kustomization(name, targetNamespace="shop") for name in ("app", f"cfg-n{n}")]
        files |= cluster(*apps[: 1 + bool(color)], name=f"n{n}")
        files |= {f"cfg-n{n}/cfg.yaml": CONFIG.replace("red", color)}
    return files


@pytest.mark.parametrize("colors", [("blue", "red"), ("red", "")])
def test_a_combined_stamp_says_which_app_has_which_value(tmp_path, colors):
    repository = Repository(tmp_path, with_colors(*colors))
    repository.stamp("--edition=3")
    pairs = ((str(n), color and sha({"color": color})) for n, color in enumerate(colors))
    assert combined_hash(pairs).encode() in repository.files()[f"app/{STAMPS}"]


def test_edition_2_combines_a_set_of_values(tmp_path):
    repository = Repository(tmp_path, with_colors("red", "blue"))
    repository.stamp()
    pairs = ((CFG, sha({"color": color})) for color in ("red", "blue"))
    assert combined_hash(pairs).encode() in repository.files()[f"app/{STAMPS}"]


@pytest.mark.parametrize("edition", [2, 3])
def test_a_combined_stamp_settles_while_one_source_is_unseen(tmp_path, edition):
    repository = Repository(tmp_path, with_colors("red", "blue"))
    flags = (f"--edition={edition}", "--ignore-apps=*/cfg-n1")
    repository.stamp(*flags)
    repository.run("check", *flags)
    repository.edit("cfg-n0/cfg.yaml")
    repository.run("check", *flags, code=3)


def test_the_first_warning_of_a_combined_stamp_names_the_app_that_needs_no_stamp(tmp_path):
    files = with_colors("red", "blue")
    ignored = config_map(
        data={"color": "blue"}, annotations={"reloader.stakater.com/ignore": "true"}
    )
    repository = Repository(tmp_path, files | {"cfg-n1/cfg.yaml": dump(ignored)})
    first, second = (
        repository.run(command, "--edition=3").stderr for command in ("stamp", "check")
    )
    assert "by flux-system/app (clusters/n0), flux-system/app (clusters/n1), but" in first
    assert first == second
