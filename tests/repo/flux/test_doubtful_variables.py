"""Variables from a Secret, and from an object that is not in Git."""

import pytest

from tests.support.flux_repos import (
    Repository,
    cluster,
    kustomization,
)
from tests.support.objects import container, dump, template, thing, workload


def with_variables(*names):
    sources = [{"kind": "Secret", "name": name} for name in names]
    app = kustomization("web", postBuild={"substituteFrom": sources})
    pods = template(container(image="web:${TAG}"))
    variables = thing("v1", "Secret", "vars", namespace="flux-system", stringData={"TAG": "red"})
    return cluster(app, variables) | {"web/web.yaml": dump(workload(pods))}


def test_a_plan_quotes_no_variable_of_a_secret(tmp_path):
    repository = Repository(tmp_path, with_variables("vars"))
    repository.edit("clusters/prod/apps.yaml")
    shown = repository.run("plan").stdout
    assert "image changes" in shown
    assert "web:blue" not in shown


@pytest.mark.parametrize(
    ("names", "verdict"), [(["absent", "vars"], "yes"), (["vars", "absent"], "unknown")]
)
def test_a_later_source_of_variables_that_is_not_in_git_leaves_doubt(tmp_path, names, verdict):
    report = Repository(tmp_path, with_variables(*names)).json("explain")
    assert report["canRemoveController"] == verdict
