"""What Flux's controllers do with a repository that `repo stamp` has stamped."""

import json

import pytest

from tests.e2e.controllers import deployment, revisions, wait_for
from tests.e2e.flux import flux, helm_release
from tests.e2e.flux_site import Site
from tests.support.objects import (
    config_map,
    container,
    dump,
    load,
    secret,
    stamps_in,
    template,
    thing,
)
from tests.support.programs import run, write_tree

SETTINGS = dump(config_map(data={"color": "red"}))
UNUSED = dump(config_map("unused", {"color": "red"}))
WORKLOADS = dump(deployment("web"), deployment("bystander", template(container())))
RELEASE = {"values": {"settings": "cfg"}, "driftDetection": {"mode": "enabled"}}


@pytest.fixture(scope="module")
def controllers(cluster, server, tmp_path_factory):
    web = deployment("web", template(container(config_maps=["{{ .Values.settings }}"])))
    chart = {
        "Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        "templates/web.yaml": dump(web, deployment("worker", template(container()))),
    }
    with flux(cluster, tmp_path_factory.mktemp("flux")) as started:
        server.publish_chart(write_tree(tmp_path_factory.mktemp("chart"), chart))
        yield started


@pytest.fixture
def site(controllers, repository, namespace, server):
    return Site(controllers, repository, namespace, server.charts_url)


def shop(workloads, *, has_kustomization=True, **more):
    files = {"workloads.yaml": workloads, "settings.yaml": SETTINGS, "unused.yaml": UNUSED}
    if has_kustomization:
        files["kustomization.yaml"] = dump({"resources": list(files), **more})
    return {f"shop/{name}": text for name, text in files.items()}


def patch(kind, name, **spec):
    """A merge patch for the objects of a kind that `name` matches."""
    body = thing("any/v1", kind, "any", spec=spec)
    return {"target": {"kind": kind, "name": name}, "patch": dump(body)}


def post_renderer(annotation):
    marked = {"metadata": {"annotations": {annotation: "kept"}}}
    return [{"kustomize": {"patches": [patch("Deployment", "web", template=marked)]}}]


@pytest.mark.parametrize("has_kustomization", [True, False])
def test_a_config_map_beside_a_release_makes_one_upgrade(site, has_kustomization):
    release = dump(helm_release("shop", "shop", **RELEASE))
    site.start(shop(release, has_kustomization=has_kustomization), site.app())
    assert site.deploy("shop") == {"web": 1, "worker": 1}
    site.edit("shop/settings.yaml")
    assert site.planned_restarts() == {"shop"}
    assert site.deploy("shop") == {"web": 2, "worker": 2}
    assert site.release_version() == 2
    site.edit("shop/unused.yaml")
    assert site.planned_restarts() == set()
    assert site.deploy("shop") == {"web": 2, "worker": 2}
    assert not site.has_drifted()
    assert site.release_version() == 2


def test_drift_detection_sees_a_stamp_that_was_taken_off(site):
    release = helm_release("shop", "shop", **RELEASE | {"driftDetection": {"mode": "warn"}})
    site.start(shop(dump(release)), site.app())
    site.deploy("shop")
    assert not site.has_drifted()
    removal = '[{"op": "remove", "path": "/spec/template/metadata/annotations"}]'
    site.cluster.kubectl("patch", "deploy/web", "-n", site.namespace, "--type=json", "-p", removal)
    assert site.has_drifted()


def test_without_stamps_a_config_map_beside_a_release_restarts_nothing(site):
    site.start(shop(dump(helm_release("shop", "shop", **RELEASE))), site.app())
    site.deploy("shop", stamp=False)
    site.edit("shop/settings.yaml")
    assert site.deploy("shop", stamp=False) == {"web": 1, "worker": 1}


def test_the_workloads_annotation_narrows_a_release(site):
    release = helm_release("shop", "shop", **RELEASE)
    release["metadata"]["annotations"] = {"krm-reloader.dev/workloads": "w.b"}
    site.start(shop(dump(release)), site.app())
    site.deploy("shop")
    site.edit("shop/settings.yaml")
    assert site.deploy("shop") == {"web": 2, "worker": 1}


@pytest.mark.parametrize("written_by", ["release", "parent"])
def test_the_users_post_renderer_stays(site, written_by):
    own = {"postRenderers": post_renderer("example.com/own")}
    release = helm_release("shop", "shop", **RELEASE, **(own if written_by == "release" else {}))
    for_children = patch("Kustomization", "shop", patches=[patch("HelmRelease", ".*", **own)])
    root = {"patches": [for_children]} if written_by == "parent" else {}
    site.start(shop(dump(release)), site.app(), root=root)
    site.deploy("shop")
    site.edit("shop/settings.yaml")
    assert site.deploy("shop")["web"] == 2
    annotations = site.get("deploy/web")["spec"]["template"]["metadata"]["annotations"]
    assert annotations["example.com/own"] == "kept"


def test_a_source_that_values_from_names_is_stamped(site):
    values = dump(config_map("values", {"values.yaml": "settings: cfg\n"}))
    release = helm_release("shop", "shop", valuesFrom=[{"kind": "ConfigMap", "name": "values"}])
    site.start(shop(f"{values}---\n{dump(release)}"), site.app())
    site.deploy("shop")
    assert list(stamps_in(site.get("deploy/web")["spec"])) == ["configmap.krm-reloader.dev/cfg"]
    site.edit("shop/settings.yaml")
    assert site.deploy("shop")["web"] == 2
    assert site.release_version() == 2


def test_a_deployment_rolls_under_a_parent_that_patches_its_children(site):
    inherited = patch("Deployment", ".*", minReadySeconds=7, replicas=1)
    root = {"patches": [patch("Kustomization", "shop", patches=[inherited], namePrefix="prod-")]}
    erased = patch("Deployment", ".*", minReadySeconds=1)
    site.start(shop(WORKLOADS), site.app(patches=[erased]), root=root)
    assert site.deploy() == {"prod-web": 1, "prod-bystander": 1}
    assert site.get("deploy/prod-web")["spec"]["minReadySeconds"] == 7
    site.edit("shop/settings.yaml")
    assert site.planned_restarts() == {"prod-web"}
    assert site.deploy() == {"prod-web": 2, "prod-bystander": 1}
    site.edit("shop/unused.yaml")
    assert site.deploy() == {"prod-web": 2, "prod-bystander": 1}


def test_a_source_in_another_app_rolls_a_deployment(site):
    apps = site.app("settings"), site.app(dependsOn=[{"name": "settings"}])
    site.start({"shop/web.yaml": WORKLOADS, "settings/cfg.yaml": SETTINGS}, *apps)
    site.deploy()
    site.edit("settings/cfg.yaml")
    assert site.deploy() == {"web": 2, "bystander": 1}


def test_a_variable_rolls_the_deployment_whose_config_holds_it(site):
    files = shop(dump(deployment("${APP}"), deployment("bystander", template(container()))))
    files["shop/settings.yaml"] = dump(config_map(data={"a": "${COLOR}", "b": "${SIZE:=small}"}))
    variables = config_map("vars", {"COLOR": "red", "OTHER": "one"}, namespace=site.namespace)
    post_build = {
        "substitute": {"APP": "web", "INLINE": "large"},
        "substituteFrom": [{"kind": "ConfigMap", "name": "vars"}],
    }
    site.start(files, site.app(postBuild=post_build), beside=[variables])
    assert site.deploy() == {"web": 1, "bystander": 1}
    site.edit("cluster/apps.yaml", "COLOR: red", "COLOR: blue")
    assert site.deploy() == {"web": 2, "bystander": 1}
    site.edit("cluster/apps.yaml", "OTHER: one", "OTHER: two")
    assert site.deploy() == {"web": 2, "bystander": 1}
    site.edit("cluster/apps.yaml", "INLINE", "SIZE")
    assert site.deploy() == {"web": 3, "bystander": 1}
    assert site.get("configmap/cfg")["data"] == {"a": "blue", "b": "large"}


def site_with_a_variable(site, **spec):
    """Deploy an app whose parent holds its variable, change that, and return what plan warns."""
    files = shop(WORKLOADS) | {"shop/settings.yaml": SETTINGS.replace("red", "${COLOR}")}
    variables = config_map("vars", {"COLOR": "red"}, namespace=site.namespace)
    post_build = {"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}
    site.start(files, site.app(postBuild=post_build, **spec), beside=[variables])
    site.deploy()
    site.edit("cluster/apps.yaml")
    site.repository.repo("stamp")
    return site.repository.repo("plan").stderr


def color_at_the_restart(site):
    """Push, let Flux choose its own order, and return the config with which new pods start."""
    site.repository.push()
    site.flux.reconcile(site.namespace, "gitrepository/flux-system")
    wait_for(lambda: revisions(site.cluster, site.namespace)["web"] == 2, lambda: "no restart")
    return site.get("configmap/cfg")["data"]["color"]


def test_stamps_overtake_a_variable_of_a_slow_parent_as_the_plan_warns(site):
    assert "[restart-early]" in site_with_a_variable(site)
    suspension = ("--type=merge", "-p", '{"spec": {"suspend": true}}')
    site.cluster.kubectl("patch", "kustomization/flux-system", "-n", site.namespace, *suspension)
    assert color_at_the_restart(site) == "red"


def test_stamps_wait_for_a_variable_if_the_app_depends_on_its_parent(site):
    assert site_with_a_variable(site, dependsOn=[{"name": "flux-system"}]) == ""
    assert color_at_the_restart(site) == "blue"


def planned(site):
    changes = json.loads(site.repository.repo("plan", "--format=json").stdout)["changes"]
    return {change["name"]: change for change in changes}


@pytest.mark.parametrize("force", [True, False])
def test_force_recreates_a_job_as_planned(site, force):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "red"}]}
    job = thing("batch/v1", "Job", "job", spec={"template": {"spec": pod}})
    site.start(shop(f"{WORKLOADS}---\n{dump(job)}"), site.app(force=force))
    site.deploy()
    uid = site.get("job/job")["metadata"]["uid"]
    site.edit("shop/workloads.yaml")
    site.edit("shop/unused.yaml")
    assert planned(site)["job"]["action"] == ("restart" if force else "refused")
    if force:
        site.deploy()
    else:
        site.repository.push()
        site.flux.reconcile(site.namespace, "gitrepository/flux-system")
        wait_for(lambda: "field is immutable" in str(site.get("kustomization/shop")), str)
    assert (site.get("job/job")["metadata"]["uid"] != uid) == force
    assert site.get("configmap/unused")["data"]["color"] == ("blue" if force else "red")


@pytest.mark.parametrize("prune", [True, False])
def test_an_object_is_pruned_or_kept_as_planned(site, prune):
    site.start(shop(WORKLOADS), site.app(prune=prune))
    site.deploy()
    site.repository.write({"shop/unused.yaml": dump(config_map("other"))})
    is_kept = planned(site)["unused"].get("skipped", False)
    site.deploy()
    names = [item["metadata"]["name"] for item in site.get("configmaps")["items"]]
    assert ("unused" in names) == is_kept != prune


def test_a_change_waits_for_a_suspended_app_as_planned(site):
    site.start(shop(WORKLOADS), site.app(suspend=False))
    site.deploy()
    site.apps = []
    site.edit("cluster/apps.yaml", "suspend: false", "suspend: true")
    site.deploy()
    site.edit("shop/settings.yaml")
    site.repository.repo("stamp")
    assert planned(site)["web"]["waits"]
    assert site.deploy()["web"] == 1
    assert site.get("configmap/cfg")["data"]["color"] == "red"
    site.apps = ["shop"]
    site.edit("cluster/apps.yaml", "suspend: true", "suspend: false")
    assert site.planned_restarts() == {"shop"}
    assert site.deploy() == {"web": 2, "bystander": 1}


class Sops:
    """Encrypts with a new age key, which it also gives to the cluster."""

    def __init__(self, site):
        self.folder = site.repository.folder
        self.key = run("age-keygen").stdout
        self.spec = {"provider": "sops", "secretRef": {"name": "sops-age"}}
        site.cluster.apply(dump(secret("sops-age", {"age.agekey": self.key})), "-n", site.namespace)

    def encrypt(self, file, *flags):
        recipient = run("age-keygen", "-y", stdin=self.key).stdout.strip()
        run("sops", "encrypt", "--in-place", f"--age={recipient}", *flags, self.folder / file)

    def set(self, file, key, value):
        arguments = (self.folder / file, json.dumps(["stringData"]) + json.dumps([key]))
        run("sops", "set", *arguments, json.dumps(value), env={"SOPS_AGE_KEY": self.key})


ONLY_DATA = "--encrypted-regex=^(data|stringData)$"


def test_a_sops_secret_rolls_its_deployment(site):
    sops = Sops(site)
    web = deployment("web", template(container(secrets=["sec"])))
    files = shop(dump(web, deployment("bystander")))
    files["shop/unused.yaml"] = dump(thing("v1", "Secret", "sec", stringData={"password": "one"}))
    site.start(files, site.app(decryption=sops.spec))
    sops.encrypt("shop/unused.yaml", ONLY_DATA)
    assert site.deploy() == {"web": 1, "bystander": 1}
    sops.set("shop/unused.yaml", "password", "two")
    assert site.deploy() == {"web": 2, "bystander": 1}
    assert site.get("secret/sec")["data"] == secret(data={"password": "two"})["data"]
    site.edit("shop/settings.yaml")
    assert site.deploy() == {"web": 2, "bystander": 2}


def test_an_encrypted_variable_rolls_only_its_reader(site):
    sops = Sops(site)
    values = {"COLOR": "red", "OTHER": "one"}
    variables = thing("v1", "Secret", "vars", namespace=site.namespace, stringData=values)
    files = shop(WORKLOADS) | {"cluster/vars.yaml": dump(variables)}
    files["shop/settings.yaml"] = SETTINGS.replace("red", "${COLOR}")
    post_build = {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}
    site.start(files, site.app(postBuild=post_build), root={"decryption": sops.spec})
    sops.encrypt("cluster/vars.yaml", ONLY_DATA)
    site.deploy()
    sops.set("cluster/vars.yaml", "COLOR", "blue")
    assert site.deploy() == {"web": 2, "bystander": 1}
    assert site.get("configmap/cfg")["data"] == {"color": "blue"}
    sops.set("cluster/vars.yaml", "OTHER", "two")
    assert site.deploy() == {"web": 2, "bystander": 1}


def test_an_encrypted_generator_rolls_once(site):
    """Flux decrypts before it builds, so the Secret's name there differs from the one here."""
    sops = Sops(site)
    web = deployment("web", template(container(secrets=["sec"])))
    files = shop(dump(web), secretGenerator=[{"name": "sec", "envs": ["secret.env"]}])
    site.start(files | {"shop/secret.env": "PASSWORD=one\n"}, site.app(decryption=sops.spec))
    sops.encrypt("shop/secret.env")
    assert site.deploy() == {"web": 1}
    site.repository.write({"shop/secret.env": "PASSWORD=two\n"})
    sops.encrypt("shop/secret.env")
    assert site.deploy() == {"web": 2}


def test_repo_render_gives_what_the_controller_applies(site, tmp_path):
    forms = {
        "plain": "${COLOR}",
        "bare": "$COLOR",
        "escaped": "$${COLOR}",
        "default": "${ABSENT:=a}-${ABSENT:-b}-${EMPTY:=c}-${COLOR:=d}",
        "cut": "${COLOR:1:2}-${COLOR:1}-${#COLOR}x",
        "replaced": "${COLOR/e/E}-${COLOR//e/E}-${COLOR#g}-${COLOR%n}-${COLOR^^}-${COLOR^}",
        "lines": "${LINES}",
        "empty": "a${EMPTY}b",
    }
    disabled = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
    files = shop(WORKLOADS, namePrefix="own-", images=[{"name": "app", "newName": "own"}])
    files["shop/settings.yaml"] = dump(config_map(data=forms))
    files["shop/unused.yaml"] = dump(config_map("script", forms, annotations=disabled))
    app = site.app(
        nameSuffix="-prod",
        images=[{"name": "app", "newTag": "2"}],
        commonMetadata={"labels": {"team": "shop"}},
        postBuild={"substitute": {"COLOR": "green", "EMPTY": "", "LINES": "two\nlines"}},
    )
    site.start(files, app)
    site.deploy()
    site.repository.repo("render", "--out", tmp_path / "out")
    rendered = [
        item
        for file in (tmp_path / "out").rglob("*.yaml")
        for item in load(file.read_text())
        if item["kind"] in ("ConfigMap", "Deployment")
    ]
    assert len(rendered) == 4
    for item in rendered:
        live = site.get(f"{item['kind']}/{item['metadata']['name']}")
        assert item.get("data") == live.get("data")
        assert item["metadata"]["labels"].items() <= live["metadata"]["labels"].items()
        assert stamps_in(item) == stamps_in(live)
        if item["kind"] == "Deployment":
            ours, theirs = (side["spec"]["template"]["spec"]["containers"] for side in (item, live))
            assert ours[0].items() <= theirs[0].items()
