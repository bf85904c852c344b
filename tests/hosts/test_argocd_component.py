"""deploy/argocd, applied to the manifests of a real Argo CD."""

import shutil

import pytest

from tests.support.objects import (
    dump,
    load,
)
from tests.support.programs import bundle, run, write_tree
from tests.support.sidecar import DEPLOY, PLUGIN


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Argo CD's objects by kind and name, without the component and with it."""
    folder = tmp_path_factory.mktemp("install")
    write_tree(folder, {"install.yaml": bundle("argocd-ha-install.yaml")})
    shutil.copytree(DEPLOY, folder / "krm-reloader")
    plain = {"namespace": "argocd", "resources": ["install.yaml"]}
    image = {"name": "registry.example.com/krm-reloader-argocd", "newTag": "0.3.0"}

    def build(kustomization):
        write_tree(folder, {"kustomization.yaml": dump(kustomization)})
        objects = load(run("kustomize", "build", folder).stdout)
        return {(data["kind"], data["metadata"]["name"]): data for data in objects}

    return build(plain), build({**plain, "components": ["krm-reloader"], "images": [image]})


def test_the_plugin_renders_only_apps_that_name_it():
    assert PLUGIN["spec"].keys() == {"generate", "parameters"}


def test_only_the_repo_server_changes_and_it_mounts_the_plugin(builds):
    before, after = builds
    config, server = (data for key, data in after.items() if data != before.get(key))
    assert server["metadata"]["name"] == "argocd-repo-server"
    assert load(config["data"]["plugin.yaml"]) == [PLUGIN]
    volume = {"name": "krm-reloader-plugin", "configMap": {"name": config["metadata"]["name"]}}
    assert volume in server["spec"]["template"]["spec"]["volumes"]


def test_the_sidecar_comes_second_and_shares_only_what_argo_cd_needs(builds):
    key = ("Deployment", "argocd-repo-server")
    before, after = (data[key]["spec"]["template"]["spec"] for data in builds)
    *others, ours = after["containers"]
    assert others == before["containers"]
    assert ours["image"] == "registry.example.com/krm-reloader-argocd:0.3.0"
    assert ours["securityContext"]["runAsUser"] == 999
    theirs = {volume["name"] for volume in before["volumes"]}
    assert {m["name"]: m["mountPath"] for m in ours["volumeMounts"] if m["name"] in theirs} == {
        "var-files": "/var/run/argocd",
        "plugins": "/home/argocd/cmp-server/plugins",
    }


def test_an_api_server_accepts_the_repo_server(builds, cluster):
    server = builds[1]["Deployment", "argocd-repo-server"]
    server = {**server, "metadata": {**server["metadata"], "namespace": "default"}}
    done = cluster.apply(dump(server), "--dry-run=server")
    assert done.stdout == "deployment.apps/argocd-repo-server created (server dry run)\n"
