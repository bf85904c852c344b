"""A sparse checkout would make apps seem deleted."""

from tests.support.flux_repos import (
    Repository,
    cluster,
    folder,
    kustomization,
)
from tests.support.programs import run


def test_a_checkout_that_is_not_what_a_controller_gets(tmp_path):
    repository = Repository(tmp_path, cluster(kustomization("web")) | folder("web"))
    run("git", "config", "core.sparseCheckout", "true", cwd=tmp_path)
    assert "sparse checkout" in repository.error("stamp")
