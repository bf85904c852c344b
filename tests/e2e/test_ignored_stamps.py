"""The verdict of `repo explain` on a stamp that a controller is told to ignore is right."""

import json

import pytest

from tests.e2e.argocd import application
from tests.e2e.controllers import deployment, revisions
from tests.e2e.flux import flux
from tests.e2e.flux_site import Site
from tests.support.objects import config_map, dump
from tests.support.programs import replace_in

ANNOTATIONS = "/spec/template/metadata/annotations"
SETTINGS = dump(config_map(data={"color": "red"}))


@pytest.fixture(scope="module")
def controllers(cluster, tmp_path_factory):
    with flux(cluster, tmp_path_factory.mktemp("flux")) as started:
        yield started


def make_web():
    """A plan counts no restart for a Deployment with no replica."""
    web = deployment("web")
    web["spec"]["replicas"] = 1
    return web


def predict(repository):
    """Stamp an edit. Return the verdict, and whether the plan says that `web` restarts."""
    repository.repo("stamp")
    report, plan = (
        json.loads(repository.repo(command, "--format=json").stdout)
        for command in ("explain", "plan")
    )
    (web,) = (change for change in plan["changes"] if change["name"] == "web")
    return report["canRemoveController"], web["restarts"]


@pytest.mark.parametrize(
    ("annotations", "path", "expected"),
    [
        ({"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"}, "/spec/replicas", "no"),
        ({}, ANNOTATIONS, "no"),
        ({}, "/spec/replicas", "yes"),
    ],
    ids=["IfNotPresent", "ignore over the stamp", "ignore elsewhere"],
)
def test_under_flux(controllers, repository, namespace, server, annotations, path, expected):
    site, web = Site(controllers, repository, namespace, server.charts_url), make_web()
    web["metadata"]["annotations"] = annotations
    files = {"shop/web.yaml": dump(web), "shop/settings.yaml": SETTINGS}
    site.start(files, site.app(ignore=[{"paths": [path], "target": {"kind": "Deployment"}}]))
    assert site.deploy() == {"web": 1}
    site.edit("shop/settings.yaml")
    assert predict(repository) == (expected, expected)
    assert site.deploy() == {"web": 2 if expected == "yes" else 1}
    assert site.get("configmap/cfg")["data"] == {"color": "blue"}


@pytest.mark.parametrize(
    ("rule", "is_respected", "verdict", "restarts"),
    [
        ({"jsonPointers": [ANNOTATIONS]}, True, "no", "no"),
        ({"jqPathExpressions": [".spec.template.metadata.annotations"]}, True, "no", "no"),
        # The ConfigMap starts a sync, and that sync applies the stamp too.
        ({"jsonPointers": [ANNOTATIONS]}, False, "unknown", "yes"),
        ({"managedFieldsManagers": ["kube-controller-manager"]}, True, "yes", "yes"),
    ],
    ids=["pointer", "jq", "not respected", "manager"],
)
def test_under_argo_cd(argo, cluster, repository, namespace, rule, is_respected, verdict, restarts):
    app = application(namespace, repository, "app", namespace)
    options = ["RespectIgnoreDifferences=true"] if is_respected else []
    app["spec"]["ignoreDifferences"] = [{"group": "apps", "kind": "Deployment", **rule}]
    app["spec"]["syncPolicy"] = {"syncOptions": options}
    files = {"app/web.yaml": dump(make_web()), "app/settings.yaml": SETTINGS}
    repository.write(files | {"argocd/shop.yaml": dump(app)})
    repository.push()
    repository.repo("stamp")
    commit = repository.push()
    argo.save(app)
    argo.sync(namespace, commit)
    assert revisions(cluster, namespace) == {"web": 1}
    replace_in(repository.folder / "app/settings.yaml", "red", "blue")
    assert predict(repository) == (verdict, restarts)
    argo.sync(namespace, repository.push())
    assert revisions(cluster, namespace) == {"web": 2 if restarts == "yes" else 1}
    assert cluster.get("configmap/cfg", "-n", namespace)["data"] == {"color": "blue"}
