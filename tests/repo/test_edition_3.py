"""The rules of edition 3, and the corrected rules for a HelmRelease, in whole repositories."""

from tests.support.flux_repos import (
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    kustomization,
)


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
