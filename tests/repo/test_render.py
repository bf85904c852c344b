"""Which files `repo render` writes, keeps and removes."""

from tests.support.argocd_repos import application, source
from tests.support.flux_repos import (
    Repository,
    cluster,
    folder,
    kustomization,
)
from tests.support.objects import container, dump, secret, template, workload

REMOTE_CHART = {"repoURL": "https://charts.example", "chart": "web", "targetRevision": "1.0.0"}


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
    warnings = repository.run("render", "--out", tmp_path / "out").stderr
    assert "writes no file for its app" in warnings
    assert not list(tmp_path.glob("out/**/web.yaml"))
