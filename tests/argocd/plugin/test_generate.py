"""The commands of plugin.yaml, run as argocd-cmp-server runs them, with real renderers."""

import functools
import json
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from krm_reloader.settings.table import SETTINGS
from tests.support.objects import (
    config_map,
    dump,
    load,
    reloader_config,
    resource_list,
    sha,
    stamps_by_name,
    thing,
    workload,
)
from tests.support.programs import ROOT, require, run, write_tree
from tests.support.sidecar import (
    ANNOTATED,
    APP,
    APP_TYPES,
    CHART,
    DEPLOY,
    FOLDER,
    KUSTOMIZATION,
    LIBRARY,
    LOCAL,
    PLUGIN,
    STAMPED,
    Sidecar,
    chart_file,
    needing,
    path_with,
    without_renderers,
)


@pytest.fixture
def sidecar(tmp_path):
    return Sidecar(tmp_path)


class TestEveryApp:
    @APP_TYPES
    def test_is_rendered_and_stamped_and_leaves_no_temporary_file(self, sidecar, files):
        assert sidecar.stamps(files) == STAMPED
        assert os.listdir(sidecar.tmp) == ["keep"]

    def test_a_kustomization_wins_over_a_chart_beside_it(self, sidecar):
        assert sidecar.stamps({**KUSTOMIZATION, "Chart.yaml": chart_file()}) == STAMPED

    @pytest.mark.parametrize(
        "files",
        [
            {"kustomization.yaml": "resources: []\nnamePrefix: a\n"},
            {"Chart.yaml": chart_file(), "templates/a.yaml": "# nothing\n"},
            {},
            {"a.yaml": "apiVersion: v1\nkind: List\nitems: []\n"},
            {"a.yaml": dump(config_map(annotations=LOCAL))},
        ],
        ids=["kustomization", "chart", "folder", "empty list", "only local-config"],
    )
    def test_an_empty_render_fails(self, sidecar, files):
        assert "renders no objects, so Argo CD could prune all" in sidecar.error(files)

    def test_the_operator_or_the_app_may_allow_an_empty_render(self, sidecar):
        assert sidecar.generate({}, "--allow-empty").stdout == ""
        assert sidecar.generate({}, allowEmpty="true").stdout == ""

    @pytest.mark.parametrize(
        ("files", "command", "words"),
        [
            ({"kustomization.yaml": "resources: [gone.yaml]\n"}, "kustomize build", "gone.yaml"),
            ({**CHART, "templates/b.yaml": '{{ fail "no size" }}'}, "helm template", "no size"),
        ],
    )
    def test_a_failed_render_relays_the_renderers_message(self, sidecar, files, command, words):
        first, rest = sidecar.error(files).split("\n", 1)
        assert first == f"{command} failed with exit code 1"
        assert words in rest

    def test_a_missing_renderer_is_named(self, sidecar, tmp_path):
        assert sidecar.error(CHART, env=without_renderers(tmp_path)) == (
            "helm cannot be run (No such file or directory); install it, and put it on the PATH"
        )

    def test_the_destination_is_the_namespace_of_objects_that_name_none(self, sidecar):
        ours, theirs = config_map(namespace="prod"), config_map(data={"a": "2"}, namespace="test")
        files = {"app.yaml": dump(ours, theirs, workload())}
        assert sidecar.stamps(files) == STAMPED
        assert sidecar.stamps(namespace="test") == {
            "web": {"STAKATER_CFG_CONFIGMAP": sha({"a": "2"})}
        }


class TestParameters:
    @pytest.mark.parametrize("text", ["null", "", "[]", '[{"name": "strategy", "string": ""}]'])
    def test_may_be_empty(self, sidecar, text):
        assert sidecar.stamps(FOLDER, env={"ARGOCD_APP_PARAMETERS": text}) == STAMPED

    @APP_TYPES
    def test_no_variable_of_argo_cd_is_needed(self, sidecar, files):
        require("helm"), require("kustomize")
        done = run(*PLUGIN["spec"]["generate"]["command"], cwd=write_tree(sidecar.app, files))
        assert stamps_by_name(done.stdout) == STAMPED

    def test_settings_come_as_strings_arrays_and_maps(self, sidecar):
        ours = workload(annotations={"example.com/auto": "true"})
        files = {"app.yaml": dump(config_map(), ours, workload(name="other"))}
        stamps = sidecar.stamps(
            files,
            strategy="annotations",
            autoReloadAll="false",
            namespaces=["test", "prod"],
            annotationKeys={"reloader.stakater.com/auto": "example.com/auto"},
        )
        assert stamps == ANNOTATED

    @pytest.mark.parametrize(
        ("flags", "parameters", "expected"),
        [
            ([], {"config": "../annotations.yaml"}, ANNOTATED),
            (["--config=../annotations.yaml"], {}, ANNOTATED),
            (["--config=../annotations.yaml"], {"config": "../env-vars.yaml"}, STAMPED),
            ([], {"config": "../annotations.yaml", "strategy": "env-vars"}, STAMPED),
            (["--strategy=annotations"], {"strategy": "env-vars"}, ANNOTATED),
        ],
    )
    def test_win_over_config_files_and_lose_to_flags(self, sidecar, flags, parameters, expected):
        strategies = ("annotations", "env-vars")
        configs = {
            f"../{strategy}.yaml": dump(reloader_config(strategy=strategy))
            for strategy in strategies
        }
        assert sidecar.stamps({**FOLDER, **configs}, *flags, **parameters) == expected

    @pytest.mark.parametrize(
        ("parameters", "message"),
        [
            ({"valuefile": "a"}, 'parameter valuefile: is unknown; did you mean "valueFiles"?'),
            (
                {"strategy": "annotation"},
                'parameter strategy: unknown value "annotation"; did you mean "annotations"?',
            ),
            ({"recurse": "maybe"}, 'parameter recurse: unknown value "maybe"; use true or false'),
            (
                {"config": ["a"]},
                (
                    'parameter config: takes one value; put the value in the parameter\'s "string" '
                    "field"
                ),
            ),
            (
                {"values": "password: hunter2"},
                "parameter values: applies only to a chart, and this app is a plain folder; "
                "remove the parameter",
            ),
            (
                {"config": ".."},
                'the config file ".." is not a file; use a path that is relative to the '
                "app's folder",
            ),
        ],
    )
    def test_a_wrong_one_is_named_with_its_cure(self, sidecar, parameters, message):
        assert sidecar.error(FOLDER, **parameters) == message

    @pytest.mark.parametrize(
        ("text", "words"),
        [
            ('[{"name": "values", "string": "hunter2"', "is not a JSON list of parameters"),
            ('{"values": "hunter2"}', "is not a JSON list of parameters"),
            ('[{"string": "hunter2"}]', "is not a JSON list of parameters"),
            (
                '[{"name": "id", "value": "hunter2"}]',
                'put the parameter\'s value in "string", "array" or "map"',
            ),
            ('[{"name": "id", "string": "a", "array": ["b"]}]', 'sets more than one of "string'),
            ('[{"name": "id", "string": "a"}, {"name": "id", "string": "b"}]', "is set twice"),
        ],
    )
    def test_malformed_json_is_refused_without_being_quoted(self, sidecar, text, words):
        message = sidecar.error(FOLDER, env={"ARGOCD_APP_PARAMETERS": text})
        assert words in message
        assert "hunter2" not in message

    @pytest.mark.parametrize(
        ("files", "own"),
        [
            (KUSTOMIZATION, []),
            (CHART, ["valueFiles", "values", "releaseName", "skipSchemaValidation"]),
            (FOLDER, ["recurse"]),
        ],
    )
    def test_those_announced_fit_the_app_and_are_accepted(self, sidecar, files, own):
        command = PLUGIN["spec"]["parameters"]["dynamic"]["command"]
        announced = json.loads(run(*command, cwd=write_tree(sidecar.app, files)).stdout)
        assert [entry["name"] for entry in announced] == [
            "source",
            "config",
            "lock",
            "allowEmpty",
            *own,
            *SETTINGS,
        ]
        empty = {"string": "", "array": [], "map": {}}
        assert (
            sidecar.stamps(**{a["name"]: empty[a["collectionType"]] for a in announced}) == STAMPED
        )


class TestPlainFolder:
    def test_keeps_every_byte_of_a_manifest(self, sidecar):
        text = "# a note\napiVersion: v1\nkind: Service\nmetadata: {name:   'web'}  # more\n"
        assert sidecar.generate({"a.yaml": text}).stdout == text

    def test_yaml_and_json_files_are_one_set(self, sidecar):
        files = {"a.json": json.dumps(config_map()), "b.yml": dump(workload())}
        assert sidecar.stamps(files) == STAMPED

    @pytest.mark.parametrize(
        ("recurse", "names"), [("false", ["hidden", "top"]), ("true", ["hidden", "deep", "top"])]
    )
    def test_folders_below_are_read_only_on_request(self, sidecar, recurse, names):
        paths = {"top": "top.yaml", "hidden": ".hidden.yaml", "deep": "a/b/deep.yaml"}
        files = {path: dump(config_map(name)) for name, path in paths.items()}
        assert sidecar.names(files, recurse=recurse) == names

    def test_files_that_are_not_manifests_are_passed_over(self, sidecar):
        others = {
            "values.yaml": "replicas: 3\n",
            "list.yaml": "- a\n",
            "template.yaml": "a: {{ b }}: [\n",
            "empty.yaml": "",
            "package.json": '{"name": "shop"}',
            ".argocd-source.yaml": "plugin: {name: krm-reloader}\n",
            "upper.YAML": dump(config_map("upper")),
            "notes.txt": dump(config_map("notes")),
            "skipped.yaml": "# +argocd:skip-file-rendering\n" + dump(config_map("skipped")),
        }
        assert sidecar.names({**FOLDER, **others}) == ["cfg", "web"]

    @pytest.mark.parametrize(
        ("name", "text", "message"),
        [
            ("b.yaml", "apiVersion: v1\nkind: Secret\nmetadata: [\n", "b.yaml:3: not valid YAML"),
            ("b.json", '{"a": ', "b.json:1: not valid JSON"),
            ("b.yaml", "kind: Secret\n", "b.yaml:1: is not a Kubernetes object"),
            ("b.yaml", "apiVersion: v1\nkind:\nmetadata: {}\n", "b.yaml:1: is not a Kubernetes"),
            ("b.yaml", dump(thing("v1", "Service", "a"), {"a": "b"}), "b.yaml:6: is not a Kube"),
            ("b.json", json.dumps([config_map()]), "b.json:1: is not a Kubernetes object"),
            (
                "b.yaml",
                dump(resource_list()),
                "b.yaml:1: is a ResourceList, which cannot be applied to a cluster",
            ),
            ("b.jsonnet", "{}", "b.jsonnet: must evaluate to an object"),
        ],
    )
    def test_a_file_whose_objects_would_be_lost_fails(self, sidecar, name, text, message):
        assert sidecar.error({**FOLDER, name: text}).startswith(message)

    @pytest.mark.parametrize(
        "config",
        [reloader_config(strategy="annotations"), config_map("ours", {"strategy": "annotations"})],
    )
    def test_the_config_file_is_used_and_not_deployed(self, sidecar, config):
        done = sidecar.generate({**FOLDER, "reloader.yaml": dump(config)}, config="./reloader.yaml")
        assert [data["metadata"]["name"] for data in load(done.stdout)] == ["cfg", "web"]
        assert stamps_by_name(done.stdout) == ANNOTATED

    def test_a_config_that_no_parameter_names_is_left_out_with_a_warning(self, sidecar):
        done = sidecar.generate({**FOLDER, "reloader.yaml": dump(reloader_config())})
        assert len(load(done.stdout)) == 2
        assert done.stderr == (
            "krm-reloader: warning: reloader.yaml:1: Reloader/reloader: has no effect; to use "
            "these settings, set the plugin parameter config to the path of this file "
            "[config-unused]\n"
        )

    @pytest.mark.parametrize("place", [0, 1, 2])
    @pytest.mark.parametrize("as_list", [False, True])
    def test_local_config_is_left_out(self, sidecar, place, as_list):
        objects = [config_map(), workload()]
        objects.insert(place, config_map("local", {"a": "1\n2\n"}, annotations=LOCAL))
        listed = [{"apiVersion": "v1", "kind": "List", "items": objects}] if as_list else objects
        output = load(sidecar.generate({"a.yaml": dump(*listed)}).stdout)
        kept = output[0]["items"] if as_list else output
        assert [data["metadata"]["name"] for data in kept] == ["cfg", "web"]

    def test_a_local_template_renders_a_config_file_and_is_not_deployed(self, sidecar):
        source = config_map("base", {"a": "{{ values.size }}"}, annotations=LOCAL)
        files = {"app.yaml": dump(workload()), "base.yaml": dump(source)}
        rules = "[{configMap: cfg, templates: [base], values: {size: 1}}]"
        output = sidecar.generate(files, configFiles=rules).stdout
        assert sorted(data["metadata"]["name"] for data in load(output)) == ["cfg", "web"]
        assert stamps_by_name(output) == STAMPED

    def test_a_symlink_inside_the_repository_is_read_and_a_broken_one_is_not(self, sidecar):
        write_tree(sidecar.root, {"common/app.yaml": APP})
        (sidecar.app / "app.yaml").symlink_to("../../common/app.yaml")
        (sidecar.app / "broken.yaml").symlink_to("gone.yaml")
        (sidecar.app / "loop").symlink_to(".")
        assert sidecar.stamps(recurse="true") == STAMPED


class TestKustomization:
    def test_a_base_elsewhere_in_the_repository_is_stamped_after_the_overlay(self, sidecar):
        write_tree(sidecar.root / "base", KUSTOMIZATION)
        patch = {"patch": dump(config_map(data={"a": "2"}))}
        overlay = {"resources": ["../../base"], "namePrefix": "p-", "patches": [patch]}
        assert sidecar.stamps({"kustomization.yaml": dump(overlay)}) == {
            "p-web": {"STAKATER_P_CFG_CONFIGMAP": sha({"a": "2"})}
        }

    def test_an_inline_built_in_transformer_works(self, sidecar):
        fields = [{"path": "metadata/labels", "create": True}]
        inline = {**thing("builtin", "LabelTransformer", "a", fieldSpecs=fields), "labels": {}}
        text = dump({"resources": ["app.yaml"], "transformers": [dump(inline)]})
        assert sidecar.stamps({**FOLDER, "kustomization.yaml": text}) == STAMPED

    def test_an_exec_function_does_not_run(self, sidecar, tmp_path):
        mark = tmp_path / "ran"
        function = {"config.kubernetes.io/function": f"exec: {{path: touch, args: [{mark}]}}"}
        files = {
            **FOLDER,
            "kustomization.yaml": "resources: [app.yaml]\ntransformers: [fn.yaml]\n",
            "fn.yaml": dump(thing("example.com/v1", "Touch", "a", annotations=function)),
        }
        assert 'needs the kustomize plugin "Touch"' in sidecar.error(files)
        assert not mark.exists()


@pytest.fixture
def chart_server(tmp_path):
    """The URL of a chart repository on loopback that holds lib."""
    source, served = write_tree(tmp_path / "lib", LIBRARY), tmp_path / "served"
    run("helm", "package", source, "--destination", served)
    run("helm", "repo", "index", served)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(params=["helm3", "helm4"])
def each_helm(request, tmp_path):
    return path_with(tmp_path, helm=Path(require(request.param)))


class TestChart:
    def test_sees_the_release_and_the_cluster(self, sidecar, each_helm):
        facts = (
            "list .Release.Name .Release.Namespace .Capabilities.KubeVersion.Version"
            ' (.Capabilities.APIVersions.Has "example.com/v1/Cache")'
        )
        assert sidecar.shown(facts, env=each_helm) == "[shop prod v1.31.2 true]"

    @pytest.mark.parametrize(
        "options", [{"releaseName": "blue"}, {"env": {"ARGOCD_APP_NAME": "team_blue"}}]
    )
    def test_the_release_is_named_by_a_parameter_or_the_bare_app_name(self, sidecar, options):
        assert sidecar.shown(".Release.Name", **options) == "blue"

    def test_values_win_over_later_files_which_win_over_earlier(self, sidecar, each_helm):
        files = {
            "values.yaml": "{a: 0, b: 0, c: 0, d: 0}",
            "../values/prod.yaml": "{b: 1, c: 1, d: 1}",
            "-f": "{c: 2, d: 2}",
        }
        shown = sidecar.shown(
            "list .Values.a .Values.b .Values.c .Values.d",
            files,
            env=each_helm,
            valueFiles=["../values/prod.yaml", "-f"],
            values="d: 3",
        )
        assert shown == "[0 1 2 3]"

    def test_crds_and_hooks_are_included(self, sidecar):
        crd = thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "caches.example.com")
        hook = config_map("hook", annotations={"helm.sh/hook": "pre-install"})
        files = {**CHART, "crds/a.yaml": dump(crd), "templates/hook.yaml": dump(hook)}
        assert sidecar.names(files) == ["caches.example.com", "cfg", "web", "hook"]

    def test_a_dependency_in_the_repository_is_built(self, sidecar, each_helm):
        write_tree(sidecar.root / "lib", LIBRARY)
        files = {"Chart.yaml": needing("file://../../lib"), "templates/a.yaml": dump(workload())}
        assert sidecar.stamps(files, env=each_helm) == STAMPED

    def test_a_locked_dependency_is_fetched_and_no_cache_outlives_the_run(
        self, sidecar, each_helm, chart_server, tmp_path
    ):
        homes = ("HOME", "XDG_CACHE_HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME")
        env = {**each_helm, **dict.fromkeys(homes, str(tmp_path / "shared"))}
        files = {"Chart.yaml": needing(chart_server), "templates/a.yaml": dump(workload())}
        assert sidecar.stamps(files, env=env) == STAMPED
        assert not (sidecar.app / "charts").exists()
        run("helm", "dependency", "update", sidecar.app, env={"HOME": str(tmp_path / "own")})
        (sidecar.app / "charts/lib-1.0.0.tgz").unlink()
        assert (sidecar.app / "Chart.lock").exists()
        assert sidecar.stamps(env=env) == STAMPED
        assert not (tmp_path / "shared").exists()
        assert os.listdir(sidecar.tmp) == ["keep"]

    def test_a_repository_alias_is_refused(self, sidecar):
        assert sidecar.error({"Chart.yaml": needing("@stable")}).startswith(
            "Chart.yaml: a chart dependency's repository is not a supported URL; use a URL"
        )

    def test_values_are_checked_against_a_schema_that_stands_alone(self, sidecar):
        schema = {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "properties": {"size": {"$ref": "#/definitions/size"}},
            "definitions": {"size": {"type": "integer"}},
        }
        files = {**CHART, "values.schema.json": json.dumps(schema)}
        assert sidecar.stamps(files, values="size: 1") == STAMPED
        assert "want integer" in sidecar.error(values="size: big")

    def test_helms_warnings_which_quote_values_are_not_logged(self, sidecar):
        files = {**CHART, "values.yaml": "db: {login: {password: hunter2}}\n"}
        write_tree(sidecar.app, files)
        assert "hunter2" in run("helm", "template", sidecar.app, "--set=db.login=none").stderr
        assert sidecar.generate(values="db: {login: none}").stderr == ""

    def test_the_example_application_renders_as_the_example_script_does(self, sidecar):
        [application] = load((DEPLOY / "application.yaml").read_text())
        source = application["spec"]["source"]
        assert source["plugin"]["name"] == PLUGIN["metadata"]["name"]
        env = {
            "ARGOCD_APP_NAMESPACE": application["spec"]["destination"]["namespace"],
            "ARGOCD_APP_SOURCE_PATH": source["path"],
            "ARGOCD_APP_PARAMETERS": json.dumps(source["plugin"]["parameters"]),
        }
        sidecar.app = ROOT / source["path"]
        output = sidecar.generate(env=env).stdout
        assert stamps_by_name(output) == {
            "shop": {"configmap.krm-reloader.dev/shop": sha({"LOG_LEVEL": "warn"})}
        }
        assert run(str(ROOT / "examples/argocd/generate.sh")).stdout == output
