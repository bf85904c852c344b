"""Under the real Flux and Argo CD, the baseline restarts nothing and hides no change."""

import itertools
import json

import pytest

from tests.e2e.argocd import application
from tests.e2e.controllers import deployment, revisions, running
from tests.e2e.flux import flux, helm_release
from tests.e2e.flux_site import Site
from tests.support.baselines import BASELINE, config
from tests.support.charts_with_values import CHART, template
from tests.support.flux_repos import folder
from tests.support.objects import config_map, dump, stamps_in
from tests.support.programs import replace_in
from tests.support.releases import chart

CONFIG = dump(config_map(data={"color": "red"}))


@pytest.fixture(scope="module")
def controllers(cluster, tmp_path_factory):
    with flux(cluster, tmp_path_factory.mktemp("flux")) as started:
        yield started


@pytest.fixture
def site(controllers, repository, namespace, server):
    return Site(controllers, repository, namespace, server.charts_url)


def start(site, files=(), **spec):
    """`plain` is a Deployment in Git. The release has `web`, which uses cfg too, and `db`."""
    release = helm_release("shop", "./chart", values={"from": "cfg"}, **spec)
    release["spec"]["chart"]["spec"]["sourceRef"] = {"kind": "GitRepository", "name": "flux-system"}
    shop = folder("shop", {"all.yaml": dump(release, deployment("plain")), "cfg.yaml": CONFIG})
    site.start(shop | chart() | dict(files), site.app())


def let_reloader_write(cluster, home, namespace, names):
    """Have Reloader leave both its env var and its annotation on Deployments, and then stop."""
    counter = itertools.count()

    def has_written(count):
        for name in ("cfg", "tiny"):
            patch = json.dumps({"data": {"color": str(next(counter))}})
            words = ("patch", "configmap", name, "-n", namespace, "--type=merge", "-p", patch)
            cluster.kubectl(*words, code=None)
        found = (cluster.get("deployment", name, "-n", namespace) for name in names)
        return all(len(stamps_in(data["spec"])) == count for data in found)

    for count, strategy in enumerate(("env-vars", "annotations"), 1):
        flags = ("--auto-reload-all", f"--reload-strategy={strategy}")
        with running(
            cluster, home / strategy, "reloader", *flags, is_ready=lambda n=count: has_written(n)
        ):
            pass
    return revisions(cluster, namespace)


def bump(found, *names):
    return {name: revision + (name in names) for name, revision in found.items()}


def test_init_under_flux_with_reloaders_leftovers(site, tmp_path):
    start(site, driftDetection={"mode": "enabled"})
    site.deploy("shop", stamp=False)
    found = let_reloader_write(site.cluster, tmp_path, site.namespace, ["plain", "web"])
    site.repository.repo("init")
    assert (site.deploy("shop"), site.release_version()) == (found, 1)
    for version, edit in ((2, ("red", "blue")), (3, ("blue", "red"))):
        site.edit("shop/cfg.yaml", *edit)
        found = bump(found, "plain", "web")
        assert (site.deploy("shop"), site.release_version()) == (found, version)
    # An upgrade for another reason leaves Reloader's fields where they are.
    site.edit("shop/all.yaml", "from: cfg", "from: other")
    assert (site.deploy("shop"), site.release_version()) == (found, 4)
    site.cluster.kubectl(
        "set", "env", "deployment/plain", "STAKATER_CFG_CONFIGMAP-", "-n", site.namespace
    )
    assert revisions(site.cluster, site.namespace) == bump(found, "plain")


def test_raising_the_edition_under_flux(site):
    start(site, config(2))
    found = site.deploy("shop")
    site.repository.write(config(3))
    site.repository.repo("stamp", "--no-restart")
    assert (site.deploy("shop"), site.release_version()) == (found, 1)
    for version, edit in ((2, ("red", "blue")), (3, ("blue", "red"))):
        site.edit("shop/cfg.yaml", *edit)
        found = bump(found, "plain", "web")
        assert (site.deploy("shop"), site.release_version()) == (found, version)
    site.edit("shop/cfg.yaml", "red", "green")
    site.repository.repo("stamp", "--no-restart")
    assert (site.deploy("shop"), site.release_version()) == (found, 3)
    site.edit("shop/cfg.yaml", "green", "red")
    assert (site.deploy("shop"), site.release_version()) == (bump(found, "plain", "web"), 4)


def test_flux_applies_neither_of_our_files_from_the_top_folder(site):
    files = folder("shop", {"all.yaml": dump(deployment("plain")), "cfg.yaml": CONFIG})
    site.start(files, root={"targetNamespace": site.namespace})
    site.edit("cluster/flux-system.yaml", "path: ./cluster", "path: ./")
    site.bootstrap = site.bootstrap.replace("path: ./cluster", "path: ./")
    site.deploy(stamp=False)
    applied = site.get("kustomization/flux-system")["status"]["inventory"]
    site.repository.repo("init")
    assert (site.repository.folder / BASELINE).exists()
    assert site.deploy() == {"plain": 1}
    assert site.get("kustomization/flux-system")["status"]["inventory"] == applied


@pytest.mark.parametrize("start_with", ["init", "edition 2"])
def test_under_argo_cd(argo, cluster, repository, namespace, tmp_path, start_with):
    """The app's first source is the top folder, which holds the config and the baseline."""
    app = application(namespace, repository, ".", namespace)
    top = app["spec"].pop("source")
    app["spec"]["sources"] = [top, top | {"path": "chart"}]
    files = {"cfg.yaml": CONFIG, "tiny.yaml": dump(config_map("tiny", {"color": "red"}))}
    files |= {"plain.yaml": dump(deployment("plain")), "apps/shop.yaml": dump(app)}
    files |= {"chart/Chart.yaml": CHART, "chart/values.yaml": "podAnnotations: {}\n"}
    repository.write(files | {"chart/templates/web.yaml": template("web")})

    def sync(*command, out_of_sync=()):
        if command:
            repository.repo(*command)
            repository.repo("check")
        status = argo.sync(namespace, repository.push())
        differing = [item["name"] for item in status["resources"] if item["status"] != "Synced"]
        assert differing == list(out_of_sync)
        assert {item["kind"] for item in status["resources"]} == {"ConfigMap", "Deployment"}
        return revisions(cluster, namespace)

    repository.push()
    argo.save(app)
    if start_with == "init":
        sync()
        found = let_reloader_write(cluster, tmp_path, namespace, ["plain", "web"])
        # The chart renders empty annotations, so Argo CD's diff shows Reloader's annotation.
        assert sync("init", out_of_sync=["web"]) == found
    else:
        skip = "# +argocd:skip-file-rendering\n"
        repository.write({path: skip + text for path, text in config(2).items()})
        found = sync("stamp")
        replace_in(repository.folder / ".krm-reloader.yaml", "edition: 2", "edition: 3")
        assert sync("stamp", "--no-restart") == found
    for edit in (("red", "blue"), ("blue", "red")):
        for name in ("cfg.yaml", "tiny.yaml"):
            replace_in(repository.folder / name, *edit)
        found = bump(found, "plain", "web")
        assert sync("stamp") == found
    if start_with == "init":
        app["spec"]["syncPolicy"] = {"syncOptions": ["Replace=true"]}
        argo.save(app)
        assert sync() == bump(found, "plain", "web")
