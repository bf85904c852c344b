"""Edition 3 under the real helm-controller: our render of a release, and the stamps in it."""

import contextlib
import json

import pytest

from krm_reloader.repo.repository import Request, open_repository
from krm_reloader.settings.load import Layer, load
from krm_reloader.yamltext.scalars import typed
from tests.e2e.flux import SOURCE_API, flux, helm_release
from tests.e2e.flux_site import Site
from tests.support import objects
from tests.support.chart_servers import package, registry
from tests.support.flux_repos import folder
from tests.support.objects import config_map, dump, secret, thing
from tests.support.programs import run, write_tree
from tests.support.releases import EDITION_3, chart

SHOWN = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: shown}
data:
  values: {{ toJson .Values | quote }}
  release: {{ printf "%s %s %s" .Release.Name .Release.Namespace .Chart.Version | quote }}
"""
CHART = {path.removeprefix("chart/"): text for path, text in chart().items()} | {
    "templates/shown.yaml": SHOWN,
    "prod.yaml": "fromFile: prod\nworkloads: {web: {uses: cfg}, db: {}}\n",
}
SETTINGS = config_map(data={"color": "red"})
PORTS = [{"name": "http", "containerPort": 80}, {"name": "metrics", "containerPort": 80}]
TEXTS = {"number": "12", "quoted": "'12'", "list": "{a,true}", "commas": "a,b", "word": "x"}
VALUES = {
    "values": {"top": "inline", "shared": {"inline": 1, "won": "inline"}, "gone": None},
    "valuesFrom": [
        {"kind": "ConfigMap", "name": "values"},
        {"kind": "ConfigMap", "name": "absent", "valuesKey": "none", "optional": True},
        *(
            {"kind": "Secret", "name": "texts", "valuesKey": key, "targetPath": path, **more}
            for key, path, more in [
                ("word", "shared.won", {}),
                ("number", "shared.second", {}),
                ("word", "top", {}),
                ("quoted", r"dotted\.key.text", {}),
                ("list", "items[1].list", {}),
                ("commas", "literal", {"literal": True}),
            ]
        ),
    ],
    "postRenderers": [
        {
            "kustomize": {
                "images": [{"name": "web", "newTag": "2"}],
                "patches": [
                    {
                        "target": {"name": "db"},
                        "patch": dump([{"op": "add", "path": "/spec/paused", "value": False}]),
                    }
                ],
            }
        }
    ],
    "commonMetadata": {"labels": {"team": "shop"}, "annotations": {"note": "kept"}},
}


@pytest.fixture(scope="module")
def controllers(cluster, server, tmp_path_factory):
    with flux(cluster, tmp_path_factory.mktemp("flux")) as started:
        server.publish_chart(write_tree(tmp_path_factory.mktemp("chart"), CHART))
        yield started


@pytest.fixture
def site(controllers, repository, namespace, server):
    return Site(controllers, repository, namespace, server.charts_url)


def start(site, release, *others):
    files = folder("shop", {"all.yaml": dump(release, *others), "cfg.yaml": dump(SETTINGS)})
    files |= {f"chart/{path}": text for path, text in CHART.items()}
    site.start(files | {".krm-reloader.yaml": EDITION_3}, site.app())


def from_git(**spec):
    source = {"kind": "GitRepository", "name": "flux-system"}
    release = helm_release("shop", "./chart", **spec)
    release["spec"]["chart"]["spec"]["sourceRef"] = source
    return release


def render_here(site):
    """Every address that the repository names is a server of this test."""
    request = Request(site.repository.folder, lambda _: load([Layer({"edition": "3"})], bytes))
    with open_repository(request._replace(allow_remote=True)) as repository:
        (release,) = (b for b in repository.build_apps(repository.checkout) if b.app.is_release)
        assert not release.build.gap
        return [typed(resource.data) for resource in release.build.resources]


@pytest.mark.parametrize("origin", ["http", "oci", "git"])
def test_our_render_equals_the_manifest_that_helm_stored(site, origin, tmp_path):
    values = config_map("values", {"values.yaml": "big: 1000000\nshared: {file: yes}\n"})
    others = [values, config_map("absent"), secret("texts", TEXTS)]
    with contextlib.ExitStack() as stack:
        release = from_git(**VALUES) if origin == "git" else helm_release("shop", "shop", **VALUES)
        files = ["./chart/values.yaml", "./chart/prod.yaml"] if origin == "git" else ["prod.yaml"]
        release["spec"]["chart"]["spec"]["valuesFiles"] = files
        if origin == "oci":
            server = stack.enter_context(registry(tmp_path / "registry"))
            server.push(*package(tmp_path / "packed", CHART, "1.0.0"))
            spec = {"url": f"{server.url}/shop", "ref": {"semver": "1.x"}, "insecure": True}
            others.append(
                thing(SOURCE_API, "OCIRepository", "shop", spec=spec | {"interval": "1h"})
            )
            del release["spec"]["chart"]
            release["spec"]["chartRef"] = {"kind": "OCIRepository", "name": "shop"}
        start(site, release, *others)
        site.repository.repo("stamp", "--allow-remote")
        site.deploy("shop", stamp=False)
        ours = render_here(site)
    kubeconfig = f"--kubeconfig={site.cluster.kubeconfig}"
    stored = run("helm", "get", "manifest", "shop", "-n", site.namespace, kubeconfig).stdout
    by_name = sorted(filter(None, objects.load(stored)), key=lambda d: d["metadata"]["name"])
    assert sorted(ours, key=lambda data: data["metadata"]["name"]) == by_name
    assert list(objects.stamps_in(ours)) == ["configmap.krm-reloader.dev/cfg"]


@pytest.mark.parametrize("web", [{}, {"ports": [PORTS[0], PORTS[1] | {"protocol": "UDP"}]}])
def test_an_edit_restarts_only_the_workload_that_uses_the_source(site, web):
    """Two ports of one number make the patch RFC 6902."""
    values = {"workloads": {"web": web}}
    start(site, from_git(values=values, driftDetection={"mode": "enabled"}))
    assert site.deploy("shop") == {"web": 1, "db": 1}
    site.edit("shop/cfg.yaml")
    assert site.deploy("shop") == {"web": 2, "db": 1}
    assert site.deploy("shop") == {"web": 2, "db": 1}
    assert not site.has_drifted()
    assert site.release_version() == 2


@pytest.mark.parametrize("strategy", ["ChartVersion", "Revision"])
def test_an_edited_chart_restarts_what_the_plan_says(site, strategy):
    def deploy_and_compare(before):
        changes = json.loads(site.repository.repo("plan", "--format=json").stdout)["changes"]
        site.deploy(stamp=False)
        site.flux.reconcile(site.namespace, f"helmchart/{site.namespace}-shop")
        after = site.deploy("shop", stamp=False)
        # The chart has no replicas, so the plan shows a new pod template as an update.
        planned = {c["name"] for c in changes if c["kind"] == "Deployment" and "skipped" not in c}
        assert planned == {name for name in after if after[name] != before[name]}
        return after

    release = from_git()
    release["spec"]["chart"]["spec"]["reconcileStrategy"] = strategy
    start(site, release)
    revisions = site.deploy("shop", stamp=False)
    site.edit("chart/templates/workloads.yaml", "web:1", "web:2")
    revisions = deploy_and_compare(revisions)
    assert revisions["web"] == (1 if strategy == "ChartVersion" else 2)
    site.edit("chart/templates/workloads.yaml", "web:2", "web:3")
    site.edit("chart/Chart.yaml", "1.0.0", "1.0.1")
    assert deploy_and_compare(revisions)["web"] == revisions["web"] + 1
