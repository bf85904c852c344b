"""`repo init` and `repo unstamp`."""

import pytest

from tests.support import argocd_repos
from tests.support.baselines import (
    APP,
    BASELINE,
    LOCATIONS,
    InOwnFile,
    InPostRenderer,
    InStampsFile,
    config,
    spared,
)
from tests.support.flux_repos import CONFIG, WEB, Repository, cluster, folder, kustomization
from tests.support.objects import container, dump, load, secret, template, thing, workload
from tests.support.releases import release

pytestmark = pytest.mark.usefixtures("shared_builds")

OUR_CONFIG = ".krm-reloader.yaml"
CHART_URL = "oci://127.0.0.1:1/stakater/charts/reloader"
VALUES = {
    "autoReloadAll": True,
    "ignoreJobs": True,
    "ignoreNamespaces": "a,b",
    "custom_annotations": {"auto": "example.com/auto"},
}
COPIED = {
    "edition": 3,
    "autoReloadAll": True,
    "ignoredWorkloadTypes": "jobs",
    "namespacesToIgnore": "a,b",
    "annotationKeys": {"auto": "example.com/auto"},
}


def without_config(repository):
    (repository.folder / OUR_CONFIG).unlink()
    repository.commit()
    return repository


def settings(repository):
    return load(repository.files()[OUR_CONFIG])[0]["spec"]


def controller(*flags, **more):
    pods = template(container(image="ghcr.io/stakater/reloader:v1.4.0", args=list(flags), **more))
    return dump(workload(pods, name="reloader"))


def with_controller(text):
    return folder("app", {"web.yaml": WEB, "cfg.yaml": CONFIG, "reloader.yaml": text})


@pytest.mark.parametrize("make", LOCATIONS)
def test_init_an_edit_stamp_and_unstamp_give_back_the_bytes(tmp_path, make):
    repository = without_config(make(tmp_path))
    original, templates = repository.files(), repository.templates()
    done = repository.run("init")
    assert len((done.stdout + done.stderr).splitlines()) <= 60
    assert "remove" not in done.stdout.lower()
    assert "stamps cannot cover, run: krm-reloader repo explain\n" in done.stdout
    assert repository.files().keys() - original.keys() == {OUR_CONFIG, BASELINE}
    assert (settings(repository), repository.templates()) == ({"edition": 3}, templates)
    repository.edit(repository.source, "red", "blue")
    repository.stamp()
    assert "restarts 1 workload:\n  Deployment/" in repository.run("unstamp").stdout
    repository.edit(repository.source, "blue", "red")
    assert repository.files() == original


def test_a_deployments_flags_are_copied(tmp_path):
    flags = ["--log-level=info", "--auto-reload-all", "--ignored-workload-types", "jobs"]
    flags += ["--namespaces-to-ignore=a,b", "--auto-annotation=example.com/auto"]
    repository = without_config(InStampsFile(tmp_path, with_controller(controller(*flags))))
    assert "Settings copied from Reloader in flux-system/app" in repository.run("init").stdout
    assert settings(repository) == COPIED


def test_the_controllers_default_is_to_restart_only_what_opts_in(tmp_path):
    watched = [{"name": "KUBERNETES_NAMESPACE", "valueFrom": {"fieldRef": {}}}]
    repository = without_config(InStampsFile(tmp_path, with_controller(controller(env=watched))))
    repository.run("init")
    assert settings(repository) == {"edition": 3, "autoReloadAll": False, "namespaces": "shop"}
    assert spared(repository) == []


def test_a_releases_values_are_copied_without_its_chart(tmp_path):
    spec = {"url": CHART_URL, "ref": {"tag": "1.0.0"}}
    source = thing("source.toolkit.fluxcd.io/v1", "OCIRepository", "chart", spec=spec)
    chart = {"kind": "OCIRepository", "name": "chart"}
    other = release("watcher", chartRef=chart, values={"reloader": VALUES})
    repository = without_config(InPostRenderer(tmp_path, None, other, source))
    printed = repository.run("init").stdout
    assert settings(repository) == COPIED
    assert (
        "Not in the baseline file, because krm-reloader cannot render them yet: 1 release "
        "(shop/watcher)" in printed
    )
    assert "krm-reloader repo stamp --no-restart --allow-host=127.0.0.1:1\n" in printed
    assert "Can I remove the controller?" in printed
    assert "cannot render 1 HelmRelease. " in repository.run("unstamp").stdout


def test_an_applications_values_are_copied_without_its_chart(tmp_path):
    parameters = [{"name": "reloader.autoReloadAll", "value": "true"}]
    helm = {
        "values": dump({"reloader": VALUES | {"autoReloadAll": False}}),
        "parameters": parameters,
    }
    source = {"repoURL": "https://127.0.0.1:1", "chart": "reloader", "targetRevision": "1.0.0"}
    files = {"apps.yaml": argocd_repos.application("watcher", source | {"helm": helm})}
    repository = Repository(tmp_path, files)
    repository.run("init")
    assert settings(repository) == COPIED


def test_settings_that_differ_or_come_from_a_secret_are_not_copied(tmp_path):
    variables = {"substituteFrom": [{"kind": "Secret", "name": "sec"}]}
    apps = [APP, kustomization("other", targetNamespace="other", postBuild=variables)]
    hidden = "--resource-label-selector=${password}"
    files = cluster(*apps, secret(namespace="flux-system"))
    files |= with_controller(controller("--namespaces-to-ignore=a", hidden))
    files |= folder("other", {"reloader.yaml": controller("--auto-reload-all=true", hidden)})
    repository = without_config(InStampsFile(tmp_path, files))
    assert "installs: namespacesToIgnore, resourceLabelSelector." in repository.run("init").stdout
    assert settings(repository) == {"edition": 3, "autoReloadAll": True}


def test_the_config_keeps_the_options_so_that_later_runs_agree(tmp_path):
    files = cluster(APP, kustomization("broken")) | {"broken/a.yaml": "{"}
    repository = without_config(InStampsFile(tmp_path, files))
    repository.error("init")
    repository.run("init", "--ignore-apps=*/broken", "--keys=all", "clusters/prod")
    stored = {"entries": ["clusters/prod"], "ignoreApps": ["*/broken"]}
    assert settings(repository) == {"edition": 3, "keys": "all", "repo": stored}
    repository.run("check")


def test_init_says_that_it_spares_an_uncommitted_edit(tmp_path):
    repository = InStampsFile(tmp_path)
    repository.edit(repository.source)
    printed = repository.run("init").stdout
    assert "uncommitted edits to app/cfg.yaml are treated as already deployed" in printed


def test_a_users_own_config_is_neither_overwritten_nor_removed(tmp_path):
    repository = InStampsFile(tmp_path, config(2))
    original = repository.files()
    assert "Left .krm-reloader.yaml unchanged. It uses edition 2" in repository.run("init").stdout
    assert spared(repository) == ["web"]
    (repository.folder / BASELINE).write_text("<<<<<<< damaged")
    assert "restarts no workload" in repository.run("unstamp").stdout
    assert repository.files() == original
    assert "nothing to remove" in repository.run("unstamp").stdout


@pytest.mark.parametrize("flags", [["--strategy=env-vars"], ["--id=a", "--namespaces=shop"]])
def test_unstamp_covers_an_app_that_it_cannot_build(tmp_path, flags):
    repository = InOwnFile(tmp_path)
    original = repository.files()
    assert repository.stamp(*flags) == ["app/web.yaml"]
    printed = repository.run("unstamp", "--ignore-apps=*/app", flags[0]).stdout
    assert "cannot render 1 app" in printed
    assert repository.files() == original


def test_unstamp_takes_the_post_renderer_out_of_a_releases_own_file(tmp_path):
    repository = InPostRenderer(tmp_path, has_kustomization=False)
    original = repository.files()
    assert repository.stamp() == ["app/release.yaml"]
    repository.run("unstamp")
    assert repository.files() == original


def test_flux_does_not_apply_our_files_from_the_top_folder(tmp_path):
    top = kustomization("flux-system", "./")
    repository = Repository(tmp_path, {"sync.yaml": dump(top), "web.yaml": WEB, "cfg.yaml": CONFIG})
    before = repository.flux_build(top)
    repository.run("init")
    assert (spared(repository), repository.flux_build(top)) == (["web"], before)


def test_only_a_remote_base_needs_allow_remote(tmp_path):
    files = cluster(APP) | folder("app", {}, resources=["https://127.0.0.1:1/base.yaml"])
    assert "--no-restart --allow-remote\n" in Repository(tmp_path, files).run("init").stdout
