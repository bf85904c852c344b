"""Where the walk starts, and which cluster each app belongs to."""

from tests.support.argocd_repos import application, source
from tests.support.flux_repos import (
    CONFIG,
    STAMPS,
    WEB,
    Repository,
    folder,
    kustomization,
)
from tests.support.objects import dump, thing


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
