"""One small repository for each stamp location, and the pod templates that it deploys."""

import json

from tests.support import argocd_repos, charts_with_values
from tests.support.flux_repos import Repository, cluster, folder, kustomization
from tests.support.objects import dump, load, reloader_config
from tests.support.programs import require, run
from tests.support.releases import ReleaseRepository

BASELINE = ".krm-reloader.baseline.yaml"
RESTART = "configmap.krm-reloader.dev/KRM_RELOADER_RESTART"
APP = kustomization("app", targetNamespace="shop")


def config(edition=3, **spec):
    return {".krm-reloader.yaml": dump(reloader_config(edition=edition, **spec))}


def entries(repository):
    path = repository.folder / BASELINE
    return load(path.read_text())[0]["workloads"] if path.exists() else []


def spared(repository):
    return [entry["name"] for entry in entries(repository)]


def templates_of(objects):
    """Return each Deployment's pod template, as text."""
    found = (data for data in objects if data["kind"] == "Deployment")
    return {d["metadata"]["name"]: json.dumps(d["spec"]["template"], sort_keys=True) for d in found}


class InStampsFile(Repository):
    """`web` uses the ConfigMap in `source`, which holds the word red."""

    source = "app/cfg.yaml"

    def __init__(self, path, files=()):
        super().__init__(path / "git", cluster(APP) | folder("app") | config() | dict(files))

    def templates(self):
        return templates_of(self.flux_build(APP))


class InOwnFile(InStampsFile):
    def __init__(self, path, files=()):
        super().__init__(path, files)
        (self.folder / "app/kustomization.yaml").unlink()
        self.commit()


class InPostRenderer(ReleaseRepository):
    source = "app/cfg.yaml"

    def templates(self):
        return templates_of(self.deployed().values())


class InChartValues(Repository):
    source = "chart/values.yaml"

    def __init__(self, path, files=()):
        require("helm")
        chart = {
            "chart/Chart.yaml": charts_with_values.CHART,
            "chart/values.yaml": "level: red\npodAnnotations: {} # for the pods\n",
            "chart/templates/config.yaml": charts_with_values.CONFIG,
            "chart/templates/web.yaml": charts_with_values.template("web"),
        }
        app = {"web.yaml": argocd_repos.application("web", argocd_repos.source("chart"))}
        super().__init__(path / "git", config() | chart | app | dict(files))

    def templates(self):
        return templates_of(load(run("helm", "template", "chart", cwd=self.folder).stdout))


LOCATIONS = (InStampsFile, InOwnFile, InPostRenderer, InChartValues)


def commit_stamps(repository, *arguments):
    """Stamp and commit. Return the workloads whose pod templates that changes."""
    before = repository.templates()
    repository.stamp(*arguments)
    repository.commit()
    assert repository.stamp() == []
    return sorted(name for name, text in repository.templates().items() if text != before[name])
