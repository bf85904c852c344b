"""`argocd convert` moves a source's block into the plugin's parameter, and changes nothing else."""

import pytest
import yaml

from krm_reloader.argocd.plugin.convert import convert_texts
from krm_reloader.manifests.files import Text
from tests.support import argocd_repos
from tests.support.argocd_sources import CHART_FILE, rendered
from tests.support.objects import dump, load, thing
from tests.support.programs import cli, require, write_tree

APPLICATION = """\
# The shop
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop}
spec:
  source:
    path: app   # its chart
    helm:
      # Renovate reads this.
      parameters:
      - {name: tag, value: "089"}

      valuesObject: {debug: on, note: "on"}
      values: |
        lost: 1
    targetRevision: main
  project: default
"""
CONVERTED = """\
# The shop
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop}
spec:
  source:
    path: app   # its chart
    targetRevision: main
    plugin:
      name: krm-reloader
      parameters:
      - name: source
        string: |
          helm:
            # Renovate reads this.
            parameters:
            - {name: tag, value: "089"}

            valuesObject: {debug: on, note: "on"}
            values: |
              lost: 1
  project: default
"""
PLUGIN = {"name": "krm-reloader"}


def application(**spec):
    return dump(thing("argoproj.io/v1alpha1", "Application", "shop", spec=spec))


def application_set(source, **more):
    spec = {"template": {"spec": {"source": source}}, **more}
    return dump(thing("argoproj.io/v1alpha1", "ApplicationSet", "shop", spec=spec))


def convert(text, file="/apps.yaml"):
    [new], results = convert_texts([Text(str(file), text)])
    return new.text, [result.message for result in results if result.severity == "warning"]


def parameter_of(source):
    return source["plugin"]["parameters"][0]["string"]


def test_files_are_printed_or_rewritten_with_their_comments_once(tmp_path):
    file = write_tree(tmp_path, {"app.yaml": APPLICATION}) / "app.yaml"
    assert cli("argocd", "convert", file).stdout == CONVERTED
    assert file.read_text() == APPLICATION
    assert "Application/shop spec.source" in cli("argocd", "convert", file, "--in-place").stderr
    assert file.read_text() == CONVERTED
    assert convert(CONVERTED) == (CONVERTED, [])


def test_the_converted_source_renders_the_same(tmp_path):
    require("helm")
    write_tree(tmp_path, {"app/Chart.yaml": CHART_FILE, "app/templates/a": "{{ toYaml .Values }}"})
    before, after = (yaml.safe_load(text)["spec"]["source"] for text in (APPLICATION, CONVERTED))
    expected = [{"debug": True, "note": "on", "tag": "089"}]
    assert rendered(tmp_path, before) == rendered(tmp_path, after) == expected


def test_a_block_that_leans_on_an_anchor_is_written_out():
    text = application(info="X", source={"path": "a", "helm": {"valueFiles": "Y"}})
    new, _ = convert(text.replace("X", "&files [a.yaml]").replace("Y", "*files"))
    assert load(parameter_of(load(new)[0]["spec"]["source"])) == [
        {"helm": {"valueFiles": ["a.yaml"]}}
    ]


def test_each_source_that_renders_is_switched():
    sources = [{"ref": "values"}, {"path": "a", "directory": {"recurse": False}}, {"chart": "b"}]
    assert load(convert(application(sources=sources))[0])[0]["spec"]["sources"] == [
        {"ref": "values"},
        {"path": "a", "plugin": PLUGIN},
        {"chart": "b", "plugin": PLUGIN},
    ]
    hydrator = {"drySource": {"path": "a"}, "syncSource": {"path": "b"}}
    assert load(convert(application(sourceHydrator=hydrator))[0])[0]["spec"]["sourceHydrator"] == {
        "drySource": {"path": "a", "plugin": PLUGIN},
        "syncSource": {"path": "b"},
    }


@pytest.mark.parametrize("value", ["089", 'it\'s "a": #b\\', "no"])
def test_a_template_gives_the_same_string_inside_the_parameter(value):
    def block(word):
        return {
            "valueFiles": [f"{word}.yaml"],
            "parameters": [{"value": word, "name": "a"}],
            "values": f"  a: {word}\n\n  b: 1\n",
            "valuesObject": {"a": [[word]]},
        }

    template = '{{ index .labels "a" }}'
    new, _ = convert(application_set({"path": "a", "helm": block(template)}))
    text = parameter_of(load(new)[0]["spec"]["template"]["spec"]["source"])
    assert load(text.replace(template, value)) == [{"helm": block(value)}]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (
            application(source={"helm": {"valueFiles": ["$values/a"]}}),
            "a file from the source $values",
        ),
        (application(source={"helm": {"valueFiles": ["https://example.com/a"]}}), "from a URL"),
        (application(source={"plugin": {"name": "sops"}}), "another plugin"),
        (application(source={"kustomize": {"version": "v4"}}), "version of kustomize"),
        (application(source={"helm": {"skipCrds": True, "valuefiles": []}}), '"valueFiles"?'),
        (application_set({"helm": {"values": "{{ toYaml .a }}"}}), "depends on indentation"),
        (
            application_set(
                {"helm": {"values": "{{values}}"}},
                generators=[{"list": {"elements": [{"values": "a: 1\nb: 2"}]}}],
            ),
            "writes several lines",
        ),
        (
            application(source={"path": "a"}).replace(
                "metadata:\n",
                "metadata:\n  annotations: {argocd-image-updater.argoproj.io/image-list: a}\n",
            ),
            "Image Updater",
        ),
        (
            application_set({"path": "a"}, templatePatch="spec: {source: {helm: {}}}"),
            "templatePatch",
        ),
        (
            application_set(
                {"path": "a"},
                generators=[
                    {"list": {"template": {"spec": {"source": {"helm": {"values": "a"}}}}}}
                ],
            ),
            "generator has its own template",
        ),
        (
            "apiVersion: argoproj.io/v1alpha1\n{{- if .a }}\nkind: Application\n",
            "the file is a template",
        ),
        (application().replace("shop", "{{ .Release.Name }}"), "the file is a template"),
    ],
)
def test_a_source_that_cannot_switch_is_left_alone(text, reason):
    new, [warning] = convert(text)
    assert new == text
    assert reason in warning


def test_an_override_file_that_sets_a_type_keeps_the_app_from_switching(tmp_path):
    files = {".git/HEAD": "", "apps/a/.argocd-source-shop.yaml": "kustomize: {images: [a:1]}"}
    file = write_tree(tmp_path, files) / "apps.yaml"
    for text in (application(source={"path": "apps/a/"}), application_set({"path": "apps/{{a}}"})):
        new, [warning] = convert(text, file)
        assert new == text
        assert "apps/a/.argocd-source-shop.yaml has a kustomize block" in warning
    assert convert(application(source={"path": "apps/b"}), file)[1] == []


def test_a_source_that_lends_files_may_render_nothing():
    new, _ = convert(application(sources=[{"ref": "values", "path": "a"}]))
    (source,) = load(new)[0]["spec"]["sources"]
    assert source["plugin"]["parameters"] == [{"name": "allowEmpty", "string": "true"}]


def test_a_comment_at_the_margin_keeps_the_comments_of_its_block():
    new, _ = convert(
        APPLICATION.replace("      parameters:", "# At the margin.\n      parameters:")
    )
    text = parameter_of(load(new)[0]["spec"]["source"])
    assert "  # Renovate reads this.\n# At the margin.\n" in text


def test_a_chart_template_that_starts_with_a_brace_is_printed_with_a_warning(tmp_path):
    template = "{{- if .Values.enabled -}}\n" + APPLICATION + "{{- end -}}\n"
    write_tree(tmp_path, {"Chart.yaml": CHART_FILE, "templates/web.yaml": template})
    done = cli("argocd", "convert", tmp_path)
    assert template in done.stdout
    assert "the file is a template, not YAML; convert it by hand [not-converted]" in done.stderr


@pytest.mark.parametrize(
    "settings",
    [None, {"keys": "all", "strategy": "env-vars", "ignoreSources": ["Secret/a"], "repo": {}}],
)
def test_switching_an_app_with_committed_stamps_restarts_nothing(tmp_path, settings):
    require("kustomize")
    files = {
        "apps/web.yaml": argocd_repos.application("web", argocd_repos.source("web")),
        "web/kustomization.yaml": "resources: [all.yaml]\n",
        "web/all.yaml": f"{argocd_repos.config_map()}---\n{argocd_repos.deployment()}",
    }
    if settings:
        config = thing("krm-reloader.dev/v1", "Reloader", "config", spec=settings)
        files[".krm-reloader.yaml"] = dump(config)
    repository = argocd_repos.Repository(tmp_path, files)
    repository.run("stamp")
    repository.commit()
    cli("argocd", "convert", "--in-place", "apps", cwd=tmp_path)
    assert "name: edition" in (tmp_path / "apps/web.yaml").read_text()
    repository.run("stamp")
    repository.run("plan", "--fail-on", "restart")
