"""How roots, sources and variables are found."""

import base64

import pytest

from krm_reloader.repo.flux.sourceignore import compile_rules
from tests.support.flux_repos import (
    BLUE,
    CONFIG,
    RED,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    kustomization,
    merge_patch,
    stamps_by_workload,
)
from tests.support.objects import config_map, dump, reloader_config, thing
from tests.support.programs import write_tree

pytestmark = pytest.mark.usefixtures("shared_builds")

APP = kustomization("app")
STAMPED = [f"app/{STAMPS}", "app/kustomization.yaml"]
COLORED = folder("app") | {"app/cfg.yaml": CONFIG.replace("red", "${COLOR}")}


def source(name, kind="GitRepository", **spec):
    api = "source.toolkit.fluxcd.io/v1"
    return thing(api, kind, name, namespace="flux-system", spec=spec)


def under(top, files):
    return {f"{top}/{path}": text for path, text in files.items()}


def test_the_layout_of_flux_bootstrap_is_one_cluster(tmp_path):
    sync = dump(source("flux-system"), kustomization("flux-system", "./clusters/prod"))
    files = folder("clusters/prod/flux-system", {"gotk-sync.yaml": sync})
    done = Repository(tmp_path, files | cluster(APP) | folder("app")).run("stamp")
    assert done.stdout.endswith("2 apps in 1 cluster.\nStamps are current. Workloads checked: 1.\n")
    assert done.stderr == ""


def test_an_app_that_no_kustomization_lists_is_switched_off(tmp_path):
    files = cluster(kustomization("apps")) | folder("apps", {"app.yaml": dump(APP)})
    files |= {"apps/off.yaml": dump(kustomization("off"))} | folder("app") | folder("off")
    repository = Repository(tmp_path, files)
    assert repository.stamp() == STAMPED
    assert "Kustomization/flux-system/off: no parent app applies this app" in (
        repository.run("check", "--verbose").stderr
    )
    assert repository.stamp("apps/off.yaml") == [f"off/{STAMPS}", "off/kustomization.yaml"]


def test_entries_come_from_the_config_or_from_the_current_folder(tmp_path):
    files = cluster(APP) | cluster(kustomization("absent"), name="broken") | folder("app")
    files[".krm-reloader.yaml"] = dump(reloader_config(repo={"entries": ["clusters/prod"]}))
    repository = Repository(tmp_path, files)
    assert repository.stamp() == STAMPED
    assert "[app-failed]" in repository.run("check", "broken", cwd="clusters", code=1).stderr


def test_a_source_whose_root_is_a_subfolder_is_found(tmp_path):
    repository = Repository(tmp_path, under("kubernetes", cluster(APP) | folder("app")))
    assert repository.stamp() == [f"kubernetes/{path}" for path in STAMPED]


def test_a_source_in_another_checkout_counts_and_is_not_written(tmp_path):
    shared = kustomization("shared", source="shared")
    user = kustomization("app", dependsOn=[{"name": "shared"}])
    files = cluster(user, shared, source("shared", url="https://git.example/shared.git"))
    repository = Repository(tmp_path / "git", files | folder("app", {"web.yaml": WEB}))
    theirs = {"cfg.yaml": CONFIG, "db.yaml": WEB.replace("name: web", "name: db")}
    write_tree(tmp_path / "other", folder("shared", theirs))
    for name in ("shared", "git@git.example:shared"):
        done = repository.run("stamp", f"--checkout={name}=../other")
        assert "1 workload in flux-system/shared cannot be committed" in done.stderr
    assert repository.flux_stamps(user) == {"web": RED}
    assert not list((tmp_path / "other").rglob(STAMPS))


def test_an_artifact_generators_copy_is_stamped_where_it_came_from(tmp_path):
    made = {"name": "made", "copy": [{"from": "@git/app/**", "to": "@artifact/inner/"}]}
    spec = {"sources": [{"alias": "git", "name": "flux-system"}], "artifacts": [made]}
    api = "source.extensions.fluxcd.io/v1beta1"
    generator = thing(api, "ArtifactGenerator", "all", namespace="flux-system", spec=spec)
    app = kustomization("app", "./inner", sourceRef={"kind": "ExternalArtifact", "name": "made"})
    assert Repository(tmp_path, cluster(app, generator) | folder("app")).stamp() == STAMPED


def test_what_the_source_leaves_out_is_not_built(tmp_path):
    files = cluster(APP, source("flux-system", ignore="*.old.yaml"))
    files |= {"app/web.yaml": WEB, "app/cfg.yaml": CONFIG, "app/cfg.old.yaml": CONFIG}
    files |= {"app/chart/a.yaml": "{{ a }}: [", "app/.sourceignore": "\ufeffweb.yaml\nchart/"}
    repository = Repository(tmp_path, files | {"app/local.yaml": CONFIG, ".gitignore": "local.*"})
    # source-controller puts no symlink in an artifact, and a byte order mark spoils a pattern.
    (tmp_path / "app/link.yaml").symlink_to("cfg.yaml")
    assert repository.stamp() == ["app/web.yaml"]


@pytest.mark.parametrize(
    ("rules", "left_out"),
    [
        ({}, ["a/.sops.yaml", "a/logo.png"]),
        ({".sourceignore": "# None\n\n"}, ["a/.sops.yaml", "a/logo.png"]),
        ({".sourceignore": "b/\r\n"}, ["a/b/c.yaml"]),
        ({".sourceignore": "a\n!c.yaml"}, ["a/.sops.yaml", "a/logo.png", "a/c.yml"]),
        ({"a/.sourceignore": "/c.*"}, ["a/c.yml"]),
        ({".sourceignore": "c.*", "a/.sourceignore": "!*.yml"}, ["c.yaml", "a/b/c.yaml"]),
        ({".sourceignore": "[\n\\\n!\n/"}, []),
    ],
)
def test_sourceignore(rules, left_out):
    paths = ["c.yaml", "a/.sops.yaml", "a/logo.png", "a/c.yml", "a/b/c.yaml"]
    assert list(filter(compile_rules(rules), paths)) == left_out


def test_a_kube_config_leads_to_another_cluster(tmp_path):
    remote = kustomization("app", kubeConfig={"secretRef": {"name": "edge"}})
    files = cluster(remote, kustomization("cfg")) | {"cfg/cfg.yaml": CONFIG}
    assert Repository(tmp_path, files | folder("app", {"web.yaml": WEB})).stamp() == []


def with_variables(tmp_path, *objects, **post_build):
    references = [{"kind": data["kind"], "name": "vars"} for data in objects]
    app = kustomization("app", postBuild={"substituteFrom": references, **post_build})
    variables = kustomization("vars", targetNamespace="flux-system")
    files = cluster(app, variables) | COLORED | {"vars/all.yaml": dump(*objects)}
    return Repository(tmp_path / "git", files)


def test_later_variables_win_and_inline_ones_win_over_all(tmp_path):
    encoded = {"COLOR": base64.b64encode(b"bl\nue").decode()}
    objects = config_map("vars", {"COLOR": "green"}), thing("v1", "Secret", "vars", data=encoded)
    repository = with_variables(tmp_path, *objects)
    assert stamps_by_workload(repository.rendered(tmp_path / "out")) == {"web": BLUE}
    repository.edit(
        "clusters/prod/apps.yaml", "postBuild:", "postBuild:\n    substitute: {COLOR: red}"
    )
    assert stamps_by_workload(repository.rendered(tmp_path / "out")) == {"web": RED}


def test_an_encrypted_variable_counts_by_its_ciphertext_and_is_rendered_as_it_was(tmp_path):
    values = {"COLOR": "ENC[AES256_GCM,data:one]", "OTHER": "ENC[AES256_GCM,data:other]"}
    repository = with_variables(tmp_path, thing("v1", "Secret", "vars", stringData=values, sops={}))
    repository.stamp()
    repository.edit("vars/all.yaml", "data:other", "data:another")
    assert repository.stamp() == []
    repository.edit("vars/all.yaml", "data:one", "data:two")
    assert repository.stamp() == [f"app/{STAMPS}"]
    assert config_map(data={"color": "${COLOR}"}) in repository.rendered(tmp_path / "out")


def test_a_variable_that_git_does_not_hold_is_reported(tmp_path):
    app = kustomization("app", postBuild={"substituteFrom": [{"kind": "Secret", "name": "vars"}]})
    repository = Repository(tmp_path / "git", cluster(app) | COLORED)
    assert "variable" in repository.run("explain", "--format=table").stdout
    assert "[placeholders-kept]" in repository.run("render", "--out", tmp_path / "out").stderr


def test_a_root_that_applies_itself_has_its_own_patches_and_variables(tmp_path):
    root = kustomization("flux-system", "./clusters/${STAGE}")
    files = {"common/root.yaml": dump(root), "teams/a.yaml": dump(kustomization("a", "./${STAGE}"))}
    for stage in ("prod", "stg"):
        variables = merge_patch("Kustomization", postBuild={"substitute": {"STAGE": stage}})
        variables["target"]["name"] = "flux-system"
        listed = {"resources": ["../../common/root.yaml", "../../teams/a.yaml"]}
        files[f"clusters/{stage}/kustomization.yaml"] = dump(listed | {"patches": [variables]})
        files |= folder(stage)
    done = Repository(tmp_path, files).run("stamp")
    assert done.stdout.endswith(
        "4 apps in 2 clusters.\nStamps are current. Workloads checked: 2.\n"
    )
    assert done.stderr == ""


def test_two_kustomizations_may_build_the_folder_of_the_roots(tmp_path):
    files = folder("app")
    for name in ("prod", "stg"):
        files |= cluster(APP, kustomization("twin", f"clusters/{name}"), name=name)
        files[f"clusters/{name}/sync.yaml"] = dump(kustomization("flux-system", f"clusters/{name}"))
    assert "6 apps in 2 clusters" in Repository(tmp_path, files).run("stamp").stdout


@pytest.mark.parametrize(
    ("files", "entry", "stamped"),
    [
        (folder("app"), "app", STAMPED),
        ({"app/web.yaml": WEB, "app/cfg.yaml": CONFIG}, "app", ["app/web.yaml"]),
        ({"all.yaml": f"{WEB}---\n{CONFIG}"}, "all.yaml", ["all.yaml"]),
    ],
)
def test_an_entry_that_declares_no_app_is_one_app(tmp_path, files, entry, stamped):
    repository = Repository(tmp_path, files | {"notes/a.yaml": CONFIG})
    assert repository.stamp(entry) == stamped
    assert "Found 1 app" in repository.run("check", entry).stdout
    assert "[no-apps]" in repository.error("stamp", "notes")
