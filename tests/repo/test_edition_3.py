"""The rules of edition 3, and the corrected rules for a HelmRelease, in whole repositories."""

from tests.support.flux_repos import (
    CONFIG,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    helm_release,
    kustomization,
)
from tests.support.objects import dump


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
