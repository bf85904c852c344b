"""A variable that changes outside Git restarts its users, under Flux's real controllers."""

import pytest

from tests.e2e.controllers import deployment, revisions
from tests.e2e.flux import flux, helm_release
from tests.e2e.flux_site import Site
from tests.support.objects import config_map, container, dump, key_ref, reloader_config, template


def reading(name, key):
    return deployment(name, template(container(env=[key_ref("cfg", key)])))


@pytest.fixture(scope="module")
def controllers(cluster, tmp_path_factory):
    with flux(cluster, tmp_path_factory.mktemp("flux")) as started:
        yield started


def test_a_variable_outside_git_restarts_only_its_users(controllers, repository, namespace, server):
    site = Site(controllers, repository, namespace, server.charts_url)
    source = {"kind": "GitRepository", "name": "flux-system"}
    release = helm_release("shop", "shop")
    release["spec"]["chart"]["spec"] = {"chart": "./chart", "sourceRef": source}
    settings = config_map(data={"level": "[log]\nlevel=${LEVEL}\n", "host": "${HOST}"})
    objects = dump(settings, release, reading("level", "level"), reading("host", "host"))
    files = {
        ".krm-reloader.yaml": dump(reloader_config(edition=3)),
        "shop/all.yaml": objects,
        "shop/kustomization.yaml": "resources: [all.yaml]\n",
        "chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        "chart/templates/all.yaml": dump(
            reading("chart-level", "level"), reading("chart-host", "host")
        ),
    }

    def set_level(value):
        values = {"LEVEL": value, "HOST": "shop.example.com"}
        site.cluster.apply(dump(config_map("outside", values, namespace=namespace)))

    set_level("info")
    outside = {"substituteFrom": [{"kind": "ConfigMap", "name": "outside"}]}
    site.start(files, site.app(postBuild=outside))
    assert site.deploy("shop") == {"level": 1, "host": 1, "chart-level": 1, "chart-host": 1}

    values = ['a: b # 8080 \'x "y"', "8080", "", "one\ntwo", "  padded\r\n"]
    for revision, value in enumerate(values, 2):
        set_level(value)
        for name in ("kustomization/shop", "helmrelease/shop"):
            site.flux.reconcile(namespace, name)
        expected = {"level": revision, "host": 1, "chart-level": revision, "chart-host": 1}
        assert revisions(site.cluster, namespace) == expected, value
        assert value.replace("\n", "").strip() in site.get("configmap/cfg")["data"]["level"]
    repository.repo("check")
