"""Which of an Application's sources are rendered, and with what."""

import pytest

from tests.support.argocd_repos import URL, application, chart, deployment, source
from tests.support.flux_repos import CONFIG, STAMPS, WEB, Repository, folder

WITH_ANNOTATIONS = deployment().replace(
    "      labels:", "      annotations: {{ .Values.podAnnotations | toJson }}\n      labels:"
)


def test_among_several_sources_one_with_no_path_gives_no_manifests(tmp_path):
    files = {"argo/app.yaml": application("web", source("web"), {"repoURL": URL})}
    repository = Repository(tmp_path, files | folder("web") | {"sample.yaml": WEB})
    assert repository.stamp() == [f"web/{STAMPS}", "web/kustomization.yaml"]


@pytest.mark.parametrize(
    ("runs", "files", "stamped"),
    [
        ("kustomize", folder("web"), f"web/{STAMPS}"),
        ("directory", {"web/web.yaml": WEB, "web/cfg.yaml": CONFIG}, "web/web.yaml"),
        ("helm", chart("web") | {"web/templates/web.yaml": WITH_ANNOTATIONS}, "web/values.yaml"),
    ],
)
def test_a_plugin_is_built_as_what_the_config_says_it_runs(tmp_path, runs, files, stamped):
    app = application("web", source("web", plugin={"name": "ours"}))
    repository = Repository(
        tmp_path, files | {"argo/app.yaml": app, "root.yaml": application("root", source("argo"))}
    )
    assert "list the plugin in the setting repo.plugins" in repository.run("explain").stderr
    written = repository.stamp("--edition=3", f"--repo={{plugins: {{ours: {runs}}}}}")
    assert [path for path in written if path != "web/kustomization.yaml"] == [stamped]
