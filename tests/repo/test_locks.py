"""`repo lock`, and locks as an input of the other repo commands."""

import pytest
import yaml

from tests.support.argocd_repos import Repository, application, config_map, deployment, source
from tests.support.objects import dump, load, secret, stamps_in
from tests.support.programs import cli, read_tree, replace_in, require

pytestmark = pytest.mark.usefixtures("shared_builds")

KEY = {"KRM_RELOADER_HMAC_KEY": "golden"}
CONFIG = "apiVersion: krm-reloader.dev/v1\nkind: Reloader\nmetadata: {name: r}\nspec: "
SECRET_USER = deployment(uses="db").replace("configMapRef", "secretRef")
EXTERNAL = (
    "apiVersion: external-secrets.io/v1\nkind: ExternalSecret\nmetadata: {name: db}\nspec: {}\n"
)
STAMPS = "apps/web/krm-reloader.stamps.yaml"


@pytest.fixture(autouse=True)
def _kustomize():
    require("kustomize")


def export(password="hunter2", other="1"):
    return dump(
        secret(name="db", data={"password": password}, namespace="shop"),
        secret(name="other", data={"password": other}, namespace="shop"),
    )


def flux_app(path):
    spec = {
        "path": path,
        "targetNamespace": "shop",
        "sourceRef": {"kind": "GitRepository", "name": "flux-system"},
    }
    head = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"}
    return dump({**head, "metadata": {"name": "web", "namespace": "flux-system"}, "spec": spec})


def flux_repository(folder, *clusters):
    files = {}
    for cluster, path in zip(clusters, ["apps/web", "apps/second"], strict=False):
        files |= {
            f"clusters/{cluster}/web.yaml": flux_app(f"./{path}"),
            f"{path}/kustomization.yaml": "resources:\n- web.yaml\n- db.yaml\n",
            f"{path}/web.yaml": SECRET_USER,
            f"{path}/db.yaml": EXTERNAL,
        }
    return Repository(folder, files | {".krm-reloader.yaml": CONFIG + "{repo: {locks: [l.yaml]}}"})


def update(repository, text, *more, code=0):
    return repository.run("lock", "--update=l.yaml", *more, stdin=text, env=KEY, code=code)


def test_a_rotation_becomes_a_commit_and_nothing_else_does(tmp_path):
    repository = flux_repository(tmp_path, "prod")
    assert "create the lock with repo lock --update" in repository.run("stamp", code=1).stderr
    update(repository, export())
    repository.run("stamp")
    repository.commit()
    before = read_tree(tmp_path)
    assert b"other" not in before["l.yaml"]
    (workload,) = repository.json("explain")["workloads"]
    assert [(s["coverage"], s["locked"]) for s in workload["sources"]] == [("content", True)]
    update(repository, export(other="2"))
    assert read_tree(tmp_path)["l.yaml"] == before["l.yaml"]
    update(repository, export("rotated"))
    repository.run("check", code=3)
    repository.run("stamp")
    assert (tmp_path / STAMPS).read_bytes() != before[STAMPS]
    (change,) = repository.json("plan")["changes"]
    assert change["restarts"] == "yes"
    assert "Secret db" in change["reasons"][0]
    assert "password" in change["reasons"][0]


@pytest.mark.parametrize(
    ("text", "more", "words"),
    [
        ("", [], "this run received no export"),
        ("", ["--export=-"], "[input-empty]"),
        ("apiVersion: v1\nkind: List\nitems: []\n", [], "[lock-export-invalid]"),
        (dump(secret(name="other", namespace="shop")), [], "[lock-source-gone]"),
    ],
)
def test_a_failed_export_changes_nothing(tmp_path, text, more, words):
    repository = flux_repository(tmp_path, "prod")
    update(repository, export())
    before = (tmp_path / "l.yaml").read_text()
    assert words in update(repository, text, *more, code=1).stderr
    assert (tmp_path / "l.yaml").read_text() == before


def test_a_failed_first_export_writes_no_lock(tmp_path):
    assert "kubectl get" in update(flux_repository(tmp_path, "prod"), "", code=1).stderr
    assert not (tmp_path / "l.yaml").exists()


def test_a_lock_serves_only_its_own_cluster(tmp_path):
    repository = flux_repository(tmp_path, "prod", "staging")
    assert "clusters/prod, clusters/staging" in update(repository, export(), code=2).stderr
    update(repository, export(), "--cluster=clusters/prod")
    update(repository, export())
    assert (
        "use another file"
        in update(repository, export(), "--cluster=clusters/staging", code=2).stderr
    )
    workloads = repository.json("explain")["workloads"]
    assert [w["sources"][0]["coverage"] for w in workloads] == ["content", "pointer"]
    assert "[lock-unused]" in repository.run("explain", "clusters/staging").stderr
    replace_in(tmp_path / "l.yaml", "clusters/prod", "clusters/gone")
    assert "[lock-cluster]" in repository.run("stamp", code=1).stderr
    replace_in(tmp_path / "l.yaml", "cluster: clusters/gone\n", "")
    assert "does not say which cluster" in repository.run("stamp", code=1).stderr


def plugin_repository(folder, files=(), **parameters):
    own = [{"name": name, "string": value} for name, value in parameters.items()]
    plugin = {"name": "krm-reloader"}
    user = {**plugin, "parameters": [{"name": "lock", "string": "../l.yaml"}, *own]}
    apps = application("platform", source("platform", plugin=plugin))
    apps += application("web", source("web", plugin=user))
    tree = {"apps.yaml": apps, "platform/cm.yaml": config_map(), "web/web.yaml": deployment()}
    return Repository(folder, tree | dict(files))


def plugin_stamps(folder):
    """Run the plugin on the app `web`, as Argo CD does."""
    env = {
        "ARGOCD_APP_NAME": "web",
        "ARGOCD_APP_NAMESPACE": "shop",
        "ARGOCD_APP_SOURCE_PATH": "web",
        "ARGOCD_APP_PARAMETERS": '[{"name": "lock", "string": "../l.yaml"}]',
    }
    return stamps_in(load(cli("argocd", "generate", cwd=folder / "web", env=env).stdout)[0])


def test_a_plugin_app_restarts_for_the_config_map_of_another(tmp_path):
    repository = plugin_repository(tmp_path, onMissing="error")
    update(repository, "")
    repository.commit()
    first = plugin_stamps(tmp_path)
    assert list(first) == ["STAKATER_SETTINGS_CONFIGMAP"]
    repository.run("check")
    repository.write({"platform/cm.yaml": config_map(mode="new")})
    assert "l.yaml: stale (ConfigMap/shop/settings)" in repository.run("check", code=3).stdout
    assert "The lock l.yaml is out of date" in repository.run("plan").stdout
    by_lock = repository.run("lock").stdout
    repository.run("stamp")
    assert (tmp_path / "l.yaml").read_text() == by_lock
    assert plugin_stamps(tmp_path) != first
    changes = repository.json("plan")["changes"]
    assert [c["name"] for c in changes if c["restarts"] == "yes"] == ["web"]
    assert "generated from Git" in update(repository, export(), code=1).stderr


def test_a_lock_from_git_holds_no_pointer(tmp_path):
    files = {"platform/cm.yaml": config_map(mode="<path:secret/data/a#b>")}
    repository = plugin_repository(tmp_path, files)
    update(repository, "", "--allow-empty")
    assert yaml.safe_load((tmp_path / "l.yaml").read_text())["sources"] == []


def test_a_secret_from_git_is_checked_only_with_the_key(tmp_path):
    files = {"platform/cm.yaml": export(), "web/web.yaml": SECRET_USER}
    repository = plugin_repository(tmp_path, files)
    update(repository, "")
    repository.run("check", env=KEY)
    other_key = {"KRM_RELOADER_HMAC_KEY": "other"}
    assert "[lock-key]" in repository.run("stamp", env=other_key, code=1).stderr
    repository.write({"platform/cm.yaml": export("rotated")})
    assert "[lock-not-checked]" in repository.run("check").stderr
    repository.run("check", env=KEY, code=3)


def test_an_export_leaves_out_what_a_lock_from_git_holds(tmp_path):
    repository = plugin_repository(tmp_path, {"web/db.yaml": SECRET_USER.replace("web", "api")})
    update(repository, "")
    live = export() + "---\n" + config_map().replace("name:", "namespace: shop\n  name:")
    (lock,) = load(repository.run("lock", stdin=live, env=KEY).stdout)
    assert [entry["name"] for entry in lock["sources"]] == ["db"]


def test_a_plugin_app_may_not_name_the_lock_of_another_cluster(tmp_path):
    repository = plugin_repository(tmp_path)
    update(repository, "")
    replace_in(tmp_path / "l.yaml", "cluster: ", "cluster: other-")
    assert "[lock-cluster]" in repository.run("check", code=1).stderr


def test_an_app_that_is_unseen_keeps_its_sources_in_the_lock(tmp_path):
    repository = flux_repository(tmp_path, "prod")
    update(repository, export())
    before = (tmp_path / "l.yaml").read_text()
    repository.write({"apps/web/kustomization.yaml": "resources: [https://git.example/a]\n"})
    update(repository, export())
    assert (tmp_path / "l.yaml").read_text() == before
