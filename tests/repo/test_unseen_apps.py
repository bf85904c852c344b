"""What the repo commands do where they cannot build, or were not told, everything."""

import pytest

from tests.support.argocd_repos import URL, application, config_map, deployment, source
from tests.support.flux_repos import (
    CONFIG,
    STAMPS,
    WEB,
    Repository,
    cluster,
    folder,
    helm_release,
    kustomization,
)
from tests.support.objects import container, dump, secret, template, thing, workload
from tests.support.programs import run

REMOTE_CHART = {"repoURL": "https://charts.example", "chart": "web", "targetRevision": "1.0.0"}
WITH_VALUES = {**REMOTE_CHART, "helm": {"valueFiles": ["$values/web/*.yaml"]}}
LOCAL_CHART = {"chart": "./charts/web", "sourceRef": {"kind": "GitRepository", "name": "a"}}


@pytest.mark.parametrize(
    ("files", "edit"),
    [
        (
            {
                "app.yaml": application("web", WITH_VALUES, {"repoURL": URL, "ref": "values"}),
                "web/values.yaml": "color: red\n",
            },
            ["web/values.yaml"],
        ),
        ({"app.yaml": application("web", REMOTE_CHART)}, ["app.yaml", "1.0.0", "2.0.0"]),
        (
            {
                **cluster(kustomization("web")),
                "web/kustomization.yaml": "resources: [https://git.example/a, ../base]\n",
                **folder("base"),
            },
            ["base/cfg.yaml"],
        ),
        (
            {
                **cluster(kustomization("app")),
                "app/a.yaml": dump(helm_release("web", chart={"spec": LOCAL_CHART})),
                "charts/web/values.yaml": "color: red\n",
            },
            ["charts/web/values.yaml"],
        ),
    ],
    ids=["value file", "chart version", "beside a remote base", "chart in the repository"],
)
def test_a_change_to_what_is_not_rendered_may_restart(tmp_path, files, edit):
    repository = Repository(tmp_path, {**files, "other/notes.txt": "red"})
    repository.edit("other/notes.txt")
    assert repository.restarts() == {}
    repository.edit(*edit)
    assert repository.restarts() == {"web": "maybe"}


def test_an_unseen_app_is_named_in_the_plan_and_can_be_denied(tmp_path):
    repository = Repository(tmp_path, {"app.yaml": application("web", REMOTE_CHART)})
    assert "could not look into 1 app (argocd/web)" in repository.run("plan").stdout
    assert "[app-unavailable]" in repository.error("check", "--deny=app-unavailable")


def test_applications_are_built_through_their_overlays(tmp_path):
    patch = "- {op: replace, path: /spec/source/path, value: prod}"
    files = {
        **folder("argocd/base", {"web.yaml": application("web", source("dev"))}),
        "argocd/dev/kustomization.yaml": "resources: [../base]\n",
        "argocd/prod/kustomization.yaml": dump(
            {"resources": ["../base"], "patches": [{"target": {"name": "web"}, "patch": patch}]}
        ),
    }
    repository = Repository(tmp_path, files | folder("dev") | folder("prod"))
    assert {f"dev/{STAMPS}", f"prod/{STAMPS}"} <= set(repository.stamp())


def test_clusters_that_share_their_roots_are_told_apart(tmp_path):
    files = folder("clusters/base", {"apps.yaml": dump(kustomization("web"))}) | folder("web")
    for name in ("prod", "staging"):
        files[f"clusters/{name}/kustomization.yaml"] = "resources: [../base]\n"
    assert "2 apps in 2 clusters" in Repository(tmp_path, files).run("stamp").stdout


def test_the_folder_of_a_flux_instance_is_one_cluster(tmp_path):
    spec = {"sync": {"path": "clusters/prod"}}
    files = {
        "flux.yaml": dump(thing("fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec=spec)),
        "clusters/prod/apps/web.yaml": dump(kustomization("web")),
        "clusters/prod/infra/cfg.yaml": dump(kustomization("cfg")),
        "web/web.yaml": WEB,
        "cfg/cfg.yaml": CONFIG,
    }
    assert Repository(tmp_path, files).stamp() == ["web/web.yaml"]


def test_a_template_of_another_tool_is_passed_over(tmp_path):
    template_text = "apiVersion: argoproj.io/v1alpha1\nkind: Application\n{% if a %}\n"
    files = {"app.yaml": application("web", source("web")), "ansible/a.yaml": template_text}
    assert "is a template" in Repository(tmp_path, files | folder("web")).run("stamp").stderr


def test_a_renamed_cluster_still_shows_its_restarts(tmp_path):
    repository = Repository(tmp_path, cluster(kustomization("web")) | folder("web"))
    repository.stamp()
    repository.commit()
    (tmp_path / "clusters/prod").rename(tmp_path / "clusters/production")
    repository.edit("web/cfg.yaml")
    repository.stamp()
    assert repository.restarts() == {"web": "yes", "cfg": "no"}


def test_each_of_two_apps_with_one_workload_is_planned(tmp_path):
    apps = application("a", source("a")) + application("b", source("b"))
    files = {f"{name}/web.yaml": f"{deployment()}---\n{config_map()}" for name in "ab"}
    repository = Repository(tmp_path, {"apps.yaml": apps, **files})
    repository.edit("a/web.yaml", "web:1", "web:2")
    assert "[apps-overlap]" in repository.run("plan", "--fail-on=restart", code=3).stderr


def with_variables(*names):
    sources = [{"kind": "Secret", "name": name} for name in names]
    app = kustomization("web", postBuild={"substituteFrom": sources})
    pods = template(container(image="web:${TAG}"))
    variables = thing("v1", "Secret", "vars", namespace="flux-system", stringData={"TAG": "red"})
    return cluster(app, variables) | {"web/web.yaml": dump(workload(pods))}


def test_a_plan_quotes_no_variable_of_a_secret(tmp_path):
    repository = Repository(tmp_path, with_variables("vars"))
    repository.edit("clusters/prod/apps.yaml")
    shown = repository.run("plan").stdout
    assert "image changes" in shown
    assert "web:blue" not in shown


@pytest.mark.parametrize(
    ("names", "verdict"), [(["absent", "vars"], "yes"), (["vars", "absent"], "unknown")]
)
def test_a_later_source_of_variables_that_is_not_in_git_leaves_doubt(tmp_path, names, verdict):
    report = Repository(tmp_path, with_variables(*names)).json("explain")
    assert report["canRemoveController"] == verdict


@pytest.mark.parametrize("user", [workload(), helm_release()], ids=["Deployment", "HelmRelease"])
def test_the_stamp_of_a_source_in_an_unseen_app_stays(tmp_path, user):
    apps = cluster(kustomization("web"), kustomization("cfg", source="team"))
    repository = Repository(tmp_path / "own", apps | folder("web", {"web.yaml": dump(user)}))
    Repository(tmp_path / "team", {"cfg/cfg.yaml": CONFIG})
    assert f"web/{STAMPS}" in repository.stamp("--checkout=team=../team")
    assert repository.stamp() == []
    assert "Not checked: 1 stamp" in repository.run("check").stdout


def test_stamping_one_entry_does_not_stop_the_build_of_another(tmp_path):
    files = {
        **cluster(kustomization("web", "base"), name="dev"),
        **cluster(kustomization("web", "prod"), name="prod"),
        **folder("base", {"release.yaml": dump(helm_release()), "cfg.yaml": CONFIG}),
        "prod/kustomization.yaml": dump(
            {
                "resources": ["../base"],
                "patches": [{"patch": CONFIG.replace("red", "green")}],
            }
        ),
    }
    repository = Repository(tmp_path, files)
    repository.stamp()
    before = run("kustomize", "build", tmp_path / "prod").stdout
    repository.edit("base/cfg.yaml")
    assert "with every ENTRY" in repository.run("stamp", "clusters/dev").stderr
    assert run("kustomize", "build", tmp_path / "prod").stdout == before


def test_a_stamp_that_reaches_a_renamed_copy_gets_a_warning(tmp_path):
    files = {
        **cluster(kustomization("web")),
        **folder("base"),
        "canary/kustomization.yaml": "resources: [../base]\nnameSuffix: -canary\n",
        "web/kustomization.yaml": "resources: [../base, ../canary]\nnamespace: shop\n",
    }
    assert "web-canary: also gets the stamp" in Repository(tmp_path, files).run("stamp").stderr


def test_the_stamps_line_moves_behind_a_later_transformer(tmp_path):
    repository = Repository(tmp_path, cluster(kustomization("web")) | folder("web"))
    repository.stamp()
    fields = {"prefix": "p-", "fieldSpecs": [{"path": "metadata/name"}]}
    repository.write({"web/p.yaml": dump(thing("builtin", "PrefixTransformer", "p", **fields))})
    repository.edit("web/kustomization.yaml", f"- {STAMPS}\n", f"- {STAMPS}\n- p.yaml\n")
    repository.stamp()
    assert (tmp_path / "web/kustomization.yaml").read_text().endswith(f"- p.yaml\n- {STAMPS}\n")


def test_a_checkout_that_is_not_what_a_controller_gets(tmp_path):
    repository = Repository(tmp_path, cluster(kustomization("web")) | folder("web"))
    run("git", "config", "core.sparseCheckout", "true", cwd=tmp_path)
    assert "sparse checkout" in repository.error("stamp")


def test_a_render_removes_only_the_files_of_its_own_entries(tmp_path):
    files = {f"{name}.yaml": application(name, source("web")) for name in "ab"}
    repository, out = Repository(tmp_path / "repo", files | folder("web")), tmp_path / "out"

    def rendered(*entries):
        done = repository.run("render", "--out", out, *entries)
        return sorted(path.stem for path in out.rglob("*.yaml")), done.stdout + done.stderr

    rendered("a.yaml")
    assert rendered("b.yaml")[0] == ["a", "b"]
    repository.write({"a.yaml": application("c", REMOTE_CHART)})
    names, said = rendered("a.yaml")
    assert (names, "[out-stale]" in said) == (["a", "b"], True)
    repository.write({"a.yaml": application("c", source("web"))})
    names, said = rendered("a.yaml")
    assert (names, "a.yaml: removed" in said) == (["b", "c"], True)


def test_a_generators_encrypted_file_is_not_rendered_and_sops_keys_do_not_count(tmp_path):
    files = {
        **cluster(kustomization("web")),
        "web/web.yaml": dump(workload(template(container(secrets=["sec"])))),
        "web/sec.yaml": dump(secret(data={"a": "ENC[AES256_GCM,data:x]", "sops_mac": "1"})),
    }
    repository = Repository(tmp_path / "repo", files)
    repository.stamp()
    repository.write(
        {"web/sec.yaml": dump(secret(data={"a": "ENC[AES256_GCM,data:x]", "sops_mac": "2"}))}
    )
    assert repository.stamp() == []
    assert "gets no file" in repository.run("render", "--out", tmp_path / "out").stderr
    assert not list(tmp_path.glob("out/**/web.yaml"))


def test_a_stamps_file_may_not_generate_an_app(tmp_path):
    generator = {"git": {"repoURL": URL, "revision": "HEAD", "files": [{"path": "web/*.yaml"}]}}
    spec = {"destination": {"namespace": "{{path.filename}}"}, "source": source("web")}
    made = {"metadata": {"name": "{{path.filename}}"}, "spec": spec}
    generated = {"generators": [generator], "template": made}
    files = {
        "set.yaml": dump(thing("argoproj.io/v1alpha1", "ApplicationSet", "web", spec=generated)),
        "web/kustomization.yaml": "resources: [../base]\n",
        **folder("base"),
    }
    assert "narrow the generator" in Repository(tmp_path, files).error("stamp")
