"""What Argo CD, with no plugin, does with stamps that are committed in a chart's values."""

import pytest

from tests.e2e.argocd import application
from tests.e2e.controllers import revisions
from tests.support.charts_with_values import CHART, template
from tests.support.objects import config_map, dump, thing
from tests.support.programs import replace_in

CONFIG = thing("krm-reloader.dev/v1", "Reloader", "repo", spec={"edition": 3})
BYSTANDER = template("bystander", "{{ toJson .Values.bystander.podAnnotations }}")
FILES = {
    ".krm-reloader.yaml": dump(CONFIG),
    "chart/Chart.yaml": CHART,
    "chart/values.yaml": "podAnnotations: {}\nbystander:\n  podAnnotations: {}\n",
    "chart/templates/web.yaml": template("web"),
    "chart/templates/bystander.yaml": BYSTANDER.replace("name: tiny}", "name: other}"),
    "config/tiny.yaml": dump(config_map("tiny", {"color": "red"}), config_map("other")),
    "values/prod.yaml": "podAnnotations:\n  mine: x\n",
}


@pytest.mark.parametrize("place", ["values/prod.yaml", "apps/shop.yaml", "chart/values.yaml"])
def test_only_a_config_commit_makes_a_revision(argo, cluster, server, repository, namespace, place):
    repository.write(FILES)
    app = application(namespace, repository, "chart", namespace)
    chart = app["spec"].pop("source")
    if place == "values/prod.yaml":
        server.publish_chart(repository.folder / "chart")
        chart = {"repoURL": server.charts_url, "chart": "tiny", "targetRevision": "1.0.0"}
        chart["helm"] = {"valueFiles": ["$values/values/prod.yaml"]}
    elif place == "apps/shop.yaml":
        chart["helm"] = {"valuesObject": {"podAnnotations": {"mine": "x"}}}
    config = {"repoURL": repository.url, "targetRevision": "main", "path": "config"}
    app["spec"]["sources"] = [config | {"ref": "values"}, chart]
    root = application(f"{namespace}-root", repository, "apps", "argocd")
    repository.write({"root.yaml": dump(root), "apps/shop.yaml": dump(app)})
    repository.push()
    argo.save(root)

    def stamp_and_sync():
        repository.repo("stamp", "--allow-remote")
        edited = repository.git("diff", "--name-only").split()
        commit = repository.push()
        assert argo.sync(f"{namespace}-root", commit)["sync"]["status"] == "Synced"
        assert argo.sync(namespace, commit)["sync"]["status"] == "Synced"
        repository.repo("check")
        return edited, revisions(cluster, namespace)

    assert stamp_and_sync() == ([place], {"web": 1, "bystander": 1})
    replace_in(repository.folder / "config/tiny.yaml", "red", "blue")
    repository.repo("check", code=3)
    assert stamp_and_sync() == (sorted([place, "config/tiny.yaml"]), {"web": 2, "bystander": 1})
    repository.write({"README.md": "Shop\n"})
    assert stamp_and_sync() == ([], {"web": 2, "bystander": 1})
