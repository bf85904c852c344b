"""What a run cannot see, or was told to leave alone, keeps its stamps and its rendered files."""

import random

import pytest

from tests.support.flux_repos import (
    BLUE,
    CONFIG,
    RED,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    helm_release,
    kustomization,
    stamps_by_workload,
)
from tests.support.objects import config_map, container, dump, load, template, workload
from tests.support.programs import read_tree

pytestmark = pytest.mark.usefixtures("shared_builds")

SHOP, BLOG = (kustomization(name, targetNamespace=name) for name in ("shop", "blog"))
TWO_APPS = cluster(SHOP, BLOG) | folder("shop") | folder("blog")
PLUGIN = {"generators": ["plugin.yaml"]}
KSOPS = "apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: {name: secrets}\n"


def rendered_stamps(out):
    return stamps_by_workload(data for text in read_tree(out).values() for data in load(text))


@pytest.mark.parametrize(
    "scope",
    [
        "--namespaces=blog",
        "--namespaces-to-ignore=shop",
        "--apps=*/blog",
        "--ignore-apps=flux-system/shop",
    ],
)
def test_what_is_out_of_scope_keeps_its_stamps_and_its_rendered_file(tmp_path, scope):
    repository, out = Repository(tmp_path / "git", TWO_APPS), tmp_path / "out"
    repository.run("render", "--out", out)
    repository.stamp("--namespaces=shop")
    repository.edit("shop/cfg.yaml")
    repository.edit("blog/cfg.yaml")
    assert repository.stamp(scope) == [f"blog/{STAMPS}", "blog/kustomization.yaml"]
    assert repository.flux_stamps(SHOP, BLOG) == {"shop/web": RED, "blog/web": BLUE}
    repository.run("check", scope)
    repository.run("render", "--out", out, scope)
    assert rendered_stamps(out) == {"shop/web": RED, "blog/web": BLUE}


@pytest.mark.parametrize("neighbour", [workload(name="api"), helm_release("api")])
def test_a_workload_is_kept_while_its_neighbour_in_the_stamps_file_moves(tmp_path, neighbour):
    files = {"web.yaml": WEB, "api.yaml": dump(neighbour), "cfg.yaml": CONFIG}
    repository = Repository(tmp_path, cluster(SHOP) | folder("shop", files))
    repository.stamp()
    repository.edit("shop/cfg.yaml")
    done = repository.run("stamp", "--ignore-workloads=*/api")
    assert "Not checked or updated: the stamps of 1 workload" in done.stdout
    assert repository.flux_stamps(SHOP) == {"shop/web": BLUE, "shop/api": RED}


def test_another_owner_keeps_its_claim_and_its_stamps(tmp_path):
    repository = Repository(tmp_path, TWO_APPS)
    repository.stamp("--id=team", "--namespaces=shop")
    repository.edit("shop/cfg.yaml")
    assert repository.stamp() == [f"blog/{STAMPS}", "blog/kustomization.yaml"]
    assert repository.stamp("--id=team") == [f"shop/{STAMPS}"]
    assert repository.flux_stamps(SHOP) == {"shop/web": BLUE}
    assert "owner" in (tmp_path / "shop" / STAMPS).read_text()


@pytest.mark.parametrize("is_optional", [False, True])
def test_only_the_stamp_of_a_source_that_may_be_unseen_stays(tmp_path, is_optional):
    pod = container(config_maps=["cfg"])
    pod["envFrom"].append({"configMapRef": {"name": "shared", "optional": is_optional}})
    base = kustomization("base", targetNamespace="shop")
    files = folder("shop", {"web.yaml": dump(workload(template(pod))), "cfg.yaml": CONFIG})
    files |= folder("base", {"shared.yaml": dump(config_map("shared"))})
    repository, out = Repository(tmp_path / "git", cluster(SHOP, base) | files), tmp_path / "out"
    repository.run("render", "--out", out)
    repository.stamp()
    before = repository.flux_stamps(SHOP)["shop/web"]
    repository.edit("shop/cfg.yaml")
    done = repository.run("stamp", "--ignore-apps=*/base")
    assert "1 stamp whose ConfigMap or Secret is not in the input" in done.stdout
    repository.run("render", "--out", out, "--ignore-apps=*/base")
    assert len(before) == 2
    assert repository.flux_stamps(SHOP) == rendered_stamps(out) == {"shop/web": before | BLUE}


@pytest.mark.parametrize("ignored", ["*/staging", "*/parent"])
def test_a_folder_that_an_unseen_app_may_build_too_keeps_its_stamps(tmp_path, ignored):
    prod, staging = (
        kustomization(name, "./web", postBuild={"substitute": {"COLOR": name}})
        for name in ("prod", "staging")
    )
    files = folder("web", {"web.yaml": WEB, "cfg.yaml": CONFIG.replace("red", "${COLOR}")})
    files |= cluster(prod) | cluster(kustomization("parent"), name="staging")
    repository = Repository(tmp_path, files | {"parent/apps.yaml": dump(staging)})
    repository.stamp()
    assert repository.stamp(f"--ignore-apps={ignored}") == []
    assert "[stamps-kept]" in repository.run("check", f"--ignore-apps={ignored}").stderr
    assert repository.stamp(f"--ignore-apps={ignored}", "--apps=*/prod") == [f"web/{STAMPS}"]


@pytest.mark.parametrize("scope", ["--ignore-apps=*/blog", "--apps=*/shop"])
def test_the_patch_of_another_apps_copy_stays_in_a_shared_stamps_file(tmp_path, scope):
    apps = [kustomization(name, "./web", targetNamespace=name) for name in ("shop", "blog")]
    repository = Repository(tmp_path, cluster(*apps) | folder("web"))
    repository.stamp()
    repository.edit("web/cfg.yaml")
    repository.stamp(scope, "--apps=*/shop")
    assert repository.flux_stamps(*apps) == {"shop/web": BLUE, "blog/web": RED}


def test_an_entry_keeps_the_patches_of_another_entry_and_drops_its_own(tmp_path):
    prod, test = (kustomization("web", targetNamespace=name) for name in ("prod", "test"))
    repository = Repository(tmp_path, cluster(prod) | cluster(test, name="test") | folder("web"))
    repository.stamp()
    repository.edit("web/cfg.yaml")
    repository.stamp("clusters/prod")
    assert repository.flux_stamps(prod, test) == {"prod/web": BLUE, "test/web": RED}
    repository.stamp("clusters/prod", "--ignore-sources=ConfigMap/cfg")
    assert repository.flux_stamps(prod, test) == {"test/web": RED}


@pytest.mark.parametrize("has_kustomization", [True, False])
def test_ignoring_the_app_of_some_variables_changes_nothing_of_their_users(
    tmp_path, has_kustomization
):
    web = kustomization("web", postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "v"}]})
    values = config_map("v", {"COLOR": "red"}, namespace="flux-system")
    files = folder("web", {"web.yaml": WEB, "cfg.yaml": CONFIG.replace("red", "${COLOR}")})
    files |= cluster(web, kustomization("values")) | folder("values", {"v.yaml": dump(values)})
    if not has_kustomization:
        del files["web/kustomization.yaml"]
    repository, out = Repository(tmp_path / "git", files), tmp_path / "out"
    repository.stamp()
    repository.run("render", "--out", out)
    rendered = read_tree(out)
    assert repository.stamp("--ignore-apps=*/values") == []
    done = repository.run("render", "--out", out, "--ignore-apps=*/values")
    assert "its variables come from the ignored app flux-system/values" in done.stderr
    assert read_tree(out) == rendered


def test_a_damaged_stamps_file_is_an_error_only_if_it_holds_stamps_to_keep(tmp_path):
    repository = Repository(tmp_path, TWO_APPS)
    repository.stamp()
    repository.edit(f"shop/{STAMPS}", "patch: |", "<<<<<<< HEAD\npatch: |")
    assert "restore the file from Git" in repository.error("stamp", "--namespaces=blog")
    assert repository.stamp() == [f"shop/{STAMPS}"]


def test_a_render_with_exclude_removes_no_file_of_what_it_excludes(tmp_path):
    files = cluster(SHOP) | cluster(BLOG, name="test") | folder("shop") | folder("blog")
    repository, out = Repository(tmp_path / "git", files), tmp_path / "out"
    repository.run("render", "--out", out)
    repository.run("render", "--out", out, "--exclude=clusters/test/")
    assert set(rendered_stamps(out)) == {"shop/web", "blog/web"}


@pytest.mark.parametrize("seed", range(12))
def test_damage_or_a_narrow_scope_removes_nothing(tmp_path, seed):
    """Two clusters, each with a parent app, a shared source, and apps with and without a file."""
    chance, names = random.Random(seed), ["parent", "config", "web", "plain"]
    files = {}
    for site in ("prod", "test"):
        apps = [kustomization(f"{site}-{name}", f"./{site}/{name}") for name in names]
        files |= cluster(*apps[:2], name=site) | folder(f"{site}/config", {"cfg.yaml": CONFIG})
        files |= folder(f"{site}/parent", {"apps.yaml": dump(*apps[2:])})
        files |= folder(f"{site}/web", {"web.yaml": WEB, "release.yaml": dump(helm_release())})
        files[f"{site}/plain/api.yaml"] = dump(workload(name="api"))
    repository, out = Repository(tmp_path / "git", files), tmp_path / "out"
    repository.stamp()
    repository.commit()
    repository.run("render", "--out", out)
    site, name = chance.choice(["prod", "test"]), chance.choice(names[:3])
    listing, any_file = f"{site}/{name}/kustomization.yaml", chance.choice(sorted(files))
    own = load((repository.folder / listing).read_text())[0]
    damage, scope = [
        ({any_file: f"\t{files[any_file]}"}, []),
        ({f"clusters/{site}/apps.yaml": files[f"clusters/{site}/apps.yaml"] + "\tx: y\n"}, []),
        ({listing: dump(own | PLUGIN), f"{site}/{name}/plugin.yaml": KSOPS}, []),
        ({listing: dump(own | {"resources": ["../absent"]})}, [f"--ignore-apps=*/{site}-{name}"]),
        ({listing: dump(own | {"resources": ["../absent"]})}, []),
        (
            {},
            chance.choice(
                [[f"--apps=*/{site}-{name}"], ["--namespaces=other"], [f"clusters/{site}"]]
            ),
        ),
    ][seed % 6]
    repository.write(damage)
    before, rendered = repository.files(), read_tree(out)
    for command in (["stamp"], ["render", "--out", out]):
        assert repository.run(*command, *scope, code=None).returncode in (0, 1)
    assert repository.files() == before
    assert {path: load(text) for path, text in read_tree(out).items()} == {
        path: load(text) for path, text in rendered.items()
    }


@pytest.mark.parametrize("user", [workload(), helm_release()], ids=["Deployment", "HelmRelease"])
def test_the_stamp_of_a_source_in_an_unseen_app_stays(tmp_path, user):
    apps = cluster(kustomization("web"), kustomization("cfg", source="team"))
    repository = Repository(tmp_path / "own", apps | folder("web", {"web.yaml": dump(user)}))
    Repository(tmp_path / "team", {"cfg/cfg.yaml": CONFIG})
    assert f"web/{STAMPS}" in repository.stamp("--checkout=team=../team")
    assert repository.stamp() == []
    assert "Not checked: 1 stamp" in repository.run("check").stdout
