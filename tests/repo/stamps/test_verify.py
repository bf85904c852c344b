"""What the rebuild with the new stamps shows."""

from tests.support.argocd_repos import URL, source
from tests.support.flux_repos import (
    CONFIG,
    STAMPS,
    Repository,
    cluster,
    folder,
    helm_release,
    kustomization,
)
from tests.support.objects import dump, thing
from tests.support.programs import run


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
    assert "with all your root apps as ENTRY" in repository.run("stamp", "clusters/dev").stderr
    assert run("kustomize", "build", tmp_path / "prod").stdout == before


def test_a_stamp_that_reaches_a_renamed_copy_gets_a_warning(tmp_path):
    files = {
        **cluster(kustomization("web")),
        **folder("base"),
        "canary/kustomization.yaml": "resources: [../base]\nnameSuffix: -canary\n",
        "web/kustomization.yaml": "resources: [../base, ../canary]\nnamespace: shop\n",
    }
    warnings = Repository(tmp_path, files).run("stamp").stderr
    assert "web-canary: is a copy of another workload and inherits" in warnings


def test_the_stamps_line_moves_behind_a_later_transformer(tmp_path):
    repository = Repository(tmp_path, cluster(kustomization("web")) | folder("web"))
    repository.stamp()
    fields = {"prefix": "p-", "fieldSpecs": [{"path": "metadata/name"}]}
    repository.write({"web/p.yaml": dump(thing("builtin", "PrefixTransformer", "p", **fields))})
    repository.edit("web/kustomization.yaml", f"- {STAMPS}\n", f"- {STAMPS}\n- p.yaml\n")
    repository.stamp()
    assert (tmp_path / "web/kustomization.yaml").read_text().endswith(f"- p.yaml\n- {STAMPS}\n")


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
