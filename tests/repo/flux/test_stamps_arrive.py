"""`repo stamp` on the layouts that Flux users have. The real `flux build` shows what arrives."""

import pytest

from tests.support.flux_repos import (
    BLUE,
    CFG,
    CONFIG,
    RED,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    helm_release,
    kustomization,
    merge_patch,
)
from tests.support.objects import config_map, container, dump, load, sha, template, thing, workload

pytestmark = pytest.mark.usefixtures("shared_builds")

RELEASE = {"release.yaml": dump(helm_release()), "cfg.yaml": CONFIG}
COMPONENT = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
OWN_RENDERER = [{"kustomize": {"patches": [merge_patch("Deployment", replicas=2)]}}]
TO_BLUE = {"target": {"kind": "ConfigMap"}, "patch": dump(config_map(data={"color": "blue"}))}


@pytest.mark.parametrize(
    ("spec", "files", "expected"),
    [
        pytest.param({"targetNamespace": "shop"}, {}, {"shop/web": RED}, id="targetNamespace"),
        pytest.param(
            {"namePrefix": "a-", "nameSuffix": "-z"},
            {},
            {"a-web-z": {"configmap.krm-reloader.dev/a-cfg-z": RED[CFG]}},
            id="prefix and suffix",
        ),
        pytest.param({"patches": [TO_BLUE]}, {}, {"web": BLUE}, id="patches"),
        pytest.param(
            {"components": ["../blue", "../absent"], "ignoreMissingComponents": True},
            {"blue/kustomization.yaml": dump(COMPONENT | {"patches": [TO_BLUE]})},
            {"web": BLUE},
            id="components",
        ),
        pytest.param(
            {"postBuild": {"substitute": {"APP": "shop", "COLOR": "blue"}}},
            {
                "app/web.yaml": dump(workload(name="${APP}")),
                "app/cfg.yaml": CONFIG.replace("red", "${COLOR}"),
            },
            {"shop": BLUE},
            id="variables in a name and in a value",
        ),
        pytest.param(
            {"patches": [merge_patch("HelmRelease", postRenderers=OWN_RENDERER)]},
            folder("app", RELEASE),
            {"shop": RED},
            id="a post-renderer from a patch",
        ),
    ],
)
def test_a_stamp_arrives_under_each_field(tmp_path, spec, files, expected):
    app = kustomization("app", **spec)
    repository = Repository(tmp_path, cluster(app) | folder("app") | files)
    assert repository.stamp() == [f"app/{STAMPS}", "app/kustomization.yaml"]
    assert repository.flux_stamps(app) == expected


def test_a_parent_that_replaces_its_childrens_patches_erases_no_stamp(tmp_path):
    child = kustomization("app", patches=[TO_BLUE])
    inherited = merge_patch("Kustomization", patches=[merge_patch("Deployment", replicas=3)])
    root = kustomization("apps", patches=[inherited])
    files = cluster(root) | folder("apps", {"app.yaml": dump(child)}) | folder("app")
    repository = Repository(tmp_path, files)
    repository.stamp()
    (emitted,) = repository.flux_build(root)
    assert repository.flux_stamps(emitted) == {"web": RED}


def test_namesakes_in_folders_with_no_kustomization_are_stamped_in_their_files(tmp_path):
    apps = [kustomization(name, targetNamespace=f"team-{name}") for name in "ab"]
    text = f"# Ours\n{WEB}---\n{CONFIG}"
    files = {"a/app.yaml": text, "b/deep/app.yml": text.replace("red", "blue")}
    repository = Repository(tmp_path, cluster(*apps) | files)
    assert repository.stamp() == list(files)
    assert repository.flux_stamps(*apps) == {"team-a/web": RED, "team-b/web": BLUE}
    assert (tmp_path / "a/app.yaml").read_text().startswith("# Ours\n")
    assert repository.stamp() == []


def test_a_subfolders_kustomization_takes_its_stamps(tmp_path):
    app = kustomization("app", targetNamespace="shop", namePrefix="a-")
    files = folder("app/web", {"web.yaml": WEB}) | {"app/cfg.yaml": CONFIG}
    repository = Repository(tmp_path, cluster(app) | files)
    assert repository.stamp() == [f"app/web/{STAMPS}", "app/web/kustomization.yaml"]
    stamp = {"configmap.krm-reloader.dev/a-cfg": RED[CFG]}
    assert repository.flux_stamps(app) == {"shop/a-web": stamp}


def test_an_edit_moves_only_its_users_stamps_and_only_in_its_cluster(tmp_path):
    files = folder("other", {"web.yaml": dump(workload(name="other")), "cfg.yaml": CONFIG})
    for name in ("prod", "test"):
        user = kustomization("web", f"./{name}/web", dependsOn=[{"name": "cfg"}])
        other = kustomization("other", targetNamespace="other")
        files |= cluster(user, kustomization("cfg", f"./{name}/cfg"), other, name=name)
        files |= folder(f"{name}/web", {"web.yaml": WEB}) | {f"{name}/cfg/cfg.yaml": CONFIG}
    repository = Repository(tmp_path, files)
    done = repository.run("stamp")
    assert ("Found 6 apps in 2 clusters." in done.stdout, done.stderr) == (True, "")
    repository.edit("test/cfg/cfg.yaml")
    assert repository.stamp() == [f"test/web/{STAMPS}"]
    assert repository.flux_stamps(user) == {"web": BLUE}


def test_two_apps_of_one_folder_share_a_combined_hash(tmp_path):
    apps = [
        kustomization("app", postBuild={"substitute": {"COLOR": color}})
        for color in ("red", "green")
    ]
    files = cluster(apps[0]) | cluster(apps[1], name="test") | folder("app")
    repository = Repository(tmp_path, files | {"app/cfg.yaml": CONFIG.replace("red", "${COLOR}")})
    assert "[stamps-combined]" in repository.run("stamp").stderr
    before = repository.flux_stamps(apps[0])
    repository.edit("clusters/test/apps.yaml", "green", "blue")
    repository.stamp()
    assert len({before["web"][CFG], repository.flux_stamps(apps[0])["web"][CFG], RED[CFG]}) == 3


def test_two_apps_of_one_folder_in_two_namespaces_each_get_their_own(tmp_path):
    apps = [
        kustomization("a", "./app", targetNamespace="a"),
        kustomization("b", "./app", targetNamespace="b", patches=[TO_BLUE]),
    ]
    repository = Repository(tmp_path, cluster(*apps) | folder("app"))
    assert repository.run("stamp").stderr == ""
    assert repository.flux_stamps(*apps) == {"a/web": RED, "b/web": BLUE}


@pytest.mark.parametrize("name", ["web", "shop"])
def test_an_app_whose_base_is_another_app_gets_its_own_stamps(tmp_path, name):
    apps = kustomization("app", "./base"), kustomization("app", "./overlay")
    files = cluster(apps[0], name="test") | cluster(apps[1])
    files |= folder("base", RELEASE if name == "shop" else None)
    files["overlay/kustomization.yaml"] = dump({"resources": ["../base"], "patches": [TO_BLUE]})
    repository = Repository(tmp_path, files)
    for color in ("red", "green"):
        repository.edit("base/cfg.yaml", "red", color)
        repository.stamp()
        stamps = [repository.flux_stamps(app) for app in apps]
        assert stamps == [{name: {CFG: sha({"color": color})}}, {name: BLUE}]
    repository.run("check")


def test_the_stamps_leave_a_folder_that_becomes_a_base(tmp_path):
    repository = Repository(tmp_path, cluster(kustomization("base")) | folder("base", RELEASE))
    original = repository.files()["base/kustomization.yaml"]
    repository.stamp()
    app = kustomization("overlay")
    repository.write(cluster(app) | {"overlay/kustomization.yaml": "resources: [../base]\n"})
    repository.stamp()
    assert f"base/{STAMPS}" not in repository.files()
    assert repository.files()["base/kustomization.yaml"] == original
    assert repository.flux_stamps(app) == {"shop": RED}


@pytest.mark.parametrize(
    "fields",
    [
        {"resources": None},
        {"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]},
        {"ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]},
    ],
)
def test_what_a_merge_patch_would_drop_stays(tmp_path, fields):
    main = container(config_maps=["cfg"], **fields)
    files = folder("app", {"web.yaml": dump(workload(template(main))), "cfg.yaml": CONFIG})
    app = kustomization("app")
    repository = Repository(tmp_path, cluster(app) | files)
    repository.stamp()
    assert workload(template(main, annotations=RED)) in repository.flux_build(app)


def test_a_kind_that_needs_env_vars_gets_them(tmp_path):
    database = thing(
        "postgresql.cnpg.io/v1",
        "Cluster",
        "db",
        annotations={"reloader.stakater.com/auto": "true"},
        spec={"envFrom": [{"configMapRef": {"name": "cfg"}}]},
    )
    app = kustomization("app")
    files = folder("app", {"db.yaml": dump(database), "cfg.yaml": CONFIG})
    repository = Repository(tmp_path, cluster(app) | files)
    repository.stamp()
    assert repository.flux_stamps(app) == {"db": {"STAKATER_CFG_CONFIGMAP": RED[CFG]}}


def test_a_sops_secret_counts_by_its_ciphertext(tmp_path):
    values = {"password": "ENC[AES256_GCM,data:one]"}
    secret = thing("v1", "Secret", "cfg", stringData=values, sops={"mac": "ENC[AES256_GCM,data:m]"})
    files = {"web.yaml": WEB.replace("configMapRef", "secretRef"), "secret.yaml": dump(secret)}
    app = kustomization("app")
    repository = Repository(tmp_path, cluster(app) | folder("app", files))
    repository.stamp()
    before = repository.flux_stamps(app)
    repository.edit("app/secret.yaml", "data:one", "data:two")
    assert repository.stamp() == [f"app/{STAMPS}"]
    assert repository.flux_stamps(app)["web"] not in ({}, before["web"])


def test_images_and_common_metadata_are_built(tmp_path):
    """kustomize-controller 1.9 merges two entries of one image, where `flux` 2.8 replaces."""
    app = kustomization(
        "app",
        images=[{"name": "app", "newTag": "2"}],
        commonMetadata={"annotations": {"reloader.stakater.com/auto": "false"}},
    )
    own = [{"name": "app", "newName": "example.com/app"}]
    repository = Repository(tmp_path / "git", cluster(app) | folder("app", images=own))
    assert repository.stamp() == []
    repository.run("render", "--out", tmp_path / "out")
    _, web = load((tmp_path / "out/clusters/prod/flux-system/app.yaml").read_text())
    assert web["spec"]["template"]["spec"]["containers"][0]["image"] == "example.com/app:2"
