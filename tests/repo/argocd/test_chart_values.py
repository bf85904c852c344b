"""Stamps that `repo stamp` commits in the values of a chart that Argo CD deploys."""

import json
import re

import pytest
import yaml

from tests.support.argocd_repos import URL, application, source
from tests.support.chart_servers import package, serving
from tests.support.charts_with_values import CHART, CONFIG, template
from tests.support.flux_repos import Repository
from tests.support.objects import config_map, dump, thing
from tests.support.programs import require, run

pytestmark = pytest.mark.usefixtures("shared_builds")

STAMP = "configmap.krm-reloader.dev/tiny"
DEFAULTS = "level: info\npodAnnotations: {} # for the pods\n"


@pytest.fixture(autouse=True)
def _helm():
    require("helm")


def config(edition=3, **spec):
    spec = {"edition": edition, **spec}
    return {".krm-reloader.yaml": dump(thing("krm-reloader.dev/v1", "Reloader", "repo", spec=spec))}


def chart(templates=None, defaults=DEFAULTS, folder="chart"):
    return {
        f"{folder}/Chart.yaml": CHART,
        f"{folder}/values.yaml": defaults,
        f"{folder}/templates/config.yaml": CONFIG,
        f"{folder}/templates/web.yaml": templates or template("web"),
    }


def app(name="web", **helm):
    return application(name, source("chart", **({"helm": helm} if helm else {})), namespace=name)


def under_root(**apps):
    root = application("root", source("apps"), namespace="argocd")
    return {"root.yaml": root} | {f"apps/{name}.yaml": text for name, text in apps.items()}


def read(repository, path):
    return (repository.folder / path).read_text()


def stamp_once(repository, *arguments):
    """Stamp, and show that a second run has nothing to do. Returns the changed paths."""
    changed = repository.stamp(*arguments)
    repository.run("check", *arguments)
    return changed


def pod_annotations(repository, *value_files):
    options = (f"--values={name}" for name in value_files)
    output = run("helm", "template", "chart", *options, cwd=repository.folder).stdout
    return {
        data["metadata"]["name"]: data["spec"]["template"]["metadata"]["annotations"]
        for data in yaml.safe_load_all(output)
        if data["kind"] == "Deployment"
    }


def test_the_charts_own_values_follow_the_config(tmp_path):
    repository = Repository(tmp_path, config() | chart() | {"web.yaml": app()})
    assert "chart/values.yaml" in repository.run("check", code=3).stdout
    assert stamp_once(repository) == ["chart/values.yaml"]
    assert read(repository, "chart/values.yaml") == (
        "level: info\n"
        "podAnnotations: # for the pods\n"
        "  # Stamps by krm-reloader. Before them, this value was: {}\n"
        f'  {STAMP}: "a21065df112a3d9477acec843fd8735195e6b204dbbb936b4e1d7e5fb837c2f4"\n'
    )
    repository.commit()
    before = pod_annotations(repository)
    repository.edit("chart/values.yaml", "info", "debug")
    assert repository.stamp() == ["chart/values.yaml"]
    assert pod_annotations(repository)["web"][STAMP] != before["web"][STAMP]
    assert repository.restarts()["web"] == "yes"
    repository.edit("chart/templates/web.yaml", "- configMapRef: {name: tiny}", "")
    repository.stamp()
    assert read(repository, "chart/values.yaml") == DEFAULTS.replace("info", "debug")


def test_edition_2_commits_nothing_and_removes_nothing(tmp_path):
    stamped = f"podAnnotations:\n  {STAMP}: '{'a' * 64}'\n"
    repository = Repository(tmp_path, config(2) | chart(defaults=stamped) | {"web.yaml": app()})
    assert "stamps-homeless" in repository.run("stamp").stderr
    assert read(repository, "chart/values.yaml") == stamped


def test_the_last_value_file_comes_first_and_keeps_the_users_annotations(tmp_path):
    files = {"chart/a.yaml": "level: a\n", "chart/b.yaml": "podAnnotations:\n  mine: x\n"}
    web = app(valueFiles=["a.yaml", "b.yaml"], valuesObject={"level": "c"})
    settings = config(strategy="env-vars")
    repository = Repository(tmp_path, settings | chart() | files | under_root(web=web))
    assert stamp_once(repository) == ["chart/b.yaml"]
    assert list(pod_annotations(repository, "chart/b.yaml")["web"]) == [STAMP, "mine"]


@pytest.mark.parametrize("inline", ["valuesObject:", "values: |"])
def test_the_inline_values_of_an_application_that_another_app_applies(tmp_path, inline):
    helm = f"    helm:\n      {inline}\n        level: debug\n"
    web = app().replace("  source:\n", f"  source:\n{helm}")
    repository = Repository(tmp_path, config() | chart() | under_root(web=app("other") + web))
    repository.run(
        "stamp",
    )
    text = read(repository, "apps/web.yaml")
    added = rf'        podAnnotations:\n          {STAMP}: "\w+"\n'
    assert re.search(re.escape(helm) + added, text)
    repository.run("check")
    repository.run("check", "apps")


def test_an_application_that_nothing_applies_is_not_edited(tmp_path):
    files = {"web.yaml": app(valuesObject={"level": "debug"})}
    assert stamp_once(Repository(tmp_path, config() | chart() | files)) == ["chart/values.yaml"]


def test_stamps_that_an_app_leaves_behind_for_the_plugin_stop_no_run(tmp_path):
    files = chart() | chart(folder="other") | {"web.yaml": app()}
    repository = Repository(tmp_path, config() | files)
    repository.stamp()
    plugin = application("web", source("chart", plugin={"name": "krm-reloader"}))
    other = application("other", source("other"), namespace="other")
    repository.write({"web.yaml": plugin + other})
    assert repository.stamp() == ["other/values.yaml"]


def test_a_chart_from_a_repository_with_a_values_source(tmp_path):
    annotated = template("web", own="{reloader.stakater.com/auto: 'true'}")
    local = {path.removeprefix("chart/"): text for path, text in chart(annotated).items()}
    package(tmp_path / "served", local, "1.0.0")
    with serving(tmp_path / "served") as served:
        helm = {"valueFiles": ["$values/prod.yaml"]}
        remote = {"repoURL": served.url, "chart": "tiny", "targetRevision": "1.0.0", "helm": helm}
        web = application("web", remote, {"repoURL": URL, "ref": "values"})
        files = config() | {"web.yaml": web, "prod.yaml": "level: debug\n"}
        repository = Repository(tmp_path / "repo", files)
        assert stamp_once(repository, "--allow-remote") == ["prod.yaml"]
    stamped = read(repository, "prod.yaml")
    repository.edit("web.yaml", "1.0.0", "2.0.0")
    repository.edit("prod.yaml", "debug", "trace")
    for command in ("stamp", "check"):
        assert (
            "has committed stamps, which cannot be checked"
            in repository.run(command, code=1).stderr
        )
    assert "app-unavailable" in repository.run("stamp", "--ignore-apps=*/web").stderr
    assert read(repository, "prod.yaml") == stamped.replace("debug", "trace")


@pytest.mark.parametrize(
    ("flags", "error"), [([], "committed stamps"), (["--no-restart"], "entries in the baseline")]
)
def test_a_missing_chart_fails_check_once_its_app_is_stamped_or_spared(tmp_path, flags, error):
    annotated = chart(template("web", own="{reloader.stakater.com/auto: 'true'}"))
    helm = {"valuesObject": {"level": "debug"}}
    remote = {"repoURL": "https://charts.example", "chart": "tiny", "targetRevision": "1.0.0"}
    files = config() | annotated | under_root(web=application("web", remote | {"helm": helm}))
    repository = Repository(tmp_path, files)
    repository.run("check")
    repository.stamp("--checkout=https://charts.example/tiny=chart", *flags)
    assert f"has {error}, which cannot be checked" in repository.run("check", code=1).stderr


def test_a_source_that_the_chart_makes_and_checksums_is_left_to_the_chart(tmp_path):
    summed = '{{ toJson (merge (dict "checksum/config" (sha256sum "a")) .Values.podAnnotations) }}'
    files = config() | chart(template("web", summed)) | {"web.yaml": app()}
    assert Repository(tmp_path, files).stamp() == []


def test_an_umbrella_chart_with_an_alias(tmp_path):
    listed = [{"name": "tiny", "version": "1.0.0", "repository": "file://../sub", "alias": "db"}]
    umbrella = {
        "chart/Chart.yaml": f"{CHART.replace('tiny', 'all')}dependencies: {json.dumps(listed)}\n",
        "chart/values.yaml": "db:\n  level: debug\n",
    }
    repository = Repository(tmp_path, config() | chart(folder="sub") | umbrella | {"a.yaml": app()})
    assert stamp_once(repository) == ["chart/values.yaml"]
    assert STAMP in yaml.safe_load(read(repository, "chart/values.yaml"))["db"]["podAnnotations"]


def test_the_sources_of_a_fetched_dependency_are_left_to_that_chart(tmp_path):
    listed = [{"name": "tiny", "version": "1.0.0", "repository": "https://charts.invalid"}]
    umbrella = {
        "chart/Chart.yaml": f"{CHART.replace('tiny', 'all')}dependencies: {json.dumps(listed)}\n",
        "chart/values.yaml": "level: debug\n",
        "chart/templates/api.yaml": template("api"),
    }
    vendored = chart(folder="chart/charts/tiny")
    repository = Repository(tmp_path, config() | vendored | umbrella | {"a.yaml": app()})
    stamp_once(repository)
    assert {name: [*found] for name, found in pod_annotations(repository).items()} == {
        "api": [STAMP],
        "web": [],
    }


def application_set(generator, **helm):
    generated = yaml.safe_load(app("{{name}}", **helm))
    spec = {"generators": [generator], "template": {k: generated[k] for k in ("metadata", "spec")}}
    return dump(thing("argoproj.io/v1alpha1", "ApplicationSet", "all", spec=spec))


BOTH = {"list": {"elements": [{"name": "prod"}, {"name": "staging"}]}}


def test_a_shared_file_counts_only_while_all_its_apps_need_the_same_stamps(tmp_path):
    files = {"set.yaml": application_set(BOTH, valueFiles=["all.yaml"]), "chart/all.yaml": "a: b\n"}
    repository = Repository(tmp_path, config() | chart() | files)
    assert stamp_once(repository) == ["chart/all.yaml"]
    differing = application_set(BOTH, valueFiles=["all.yaml"], values="level: {{name}}")
    repository.write({"set.yaml": differing})
    repository.run("check", code=3)
    warning = repository.run("stamp").stderr
    assert "chart/all.yaml is read by apps that need different stamps; give each app its" in warning
    assert (read(repository, "chart/all.yaml"), repository.stamp()) == ("a: b\n", [])
    own = application_set(BOTH, valueFiles=["all.yaml", "{{name}}.yaml"], values="level: {{name}}")
    repository.write({"set.yaml": own, "chart/prod.yaml": "", "chart/staging.yaml": "# none\n"})
    assert stamp_once(repository) == ["chart/prod.yaml", "chart/staging.yaml"]


def test_a_file_that_an_unseen_app_may_read_is_not_edited(tmp_path):
    files = {"web.yaml": app(), "set.yaml": application_set({"clusters": {}})}
    repository = Repository(tmp_path, config() | chart() | files)
    assert "may also be read by argocd/all (set)" in repository.run("stamp").stderr
    assert read(repository, "chart/values.yaml") == DEFAULTS


def test_a_file_that_the_child_of_an_ignored_app_reads_is_not_edited(tmp_path):
    files = {"web.yaml": app()} | under_root(staging=app("staging", values="level: debug"))
    repository = Repository(
        tmp_path, config(repo={"entries": ["web.yaml", "root.yaml"]}) | chart() | files
    )
    warnings = repository.run("stamp", "--ignore-apps=argocd/root").stderr
    assert "may also be read by argocd/root, which krm-reloader cannot render" in warnings
    assert read(repository, "chart/values.yaml") == DEFAULTS


def test_a_file_that_an_app_outside_the_entry_reads_is_not_edited(tmp_path):
    files = {"prod/a.yaml": app("prod"), "staging/a.yaml": app("staging", values="level: debug")}
    repository = Repository(tmp_path, config() | chart() | files)
    warnings = repository.run("stamp", "prod").stderr
    assert "argocd/staging, which is not under your ENTRY arguments" in warnings
    assert read(repository, "chart/values.yaml") == DEFAULTS


def test_an_app_from_a_parent_chart(tmp_path):
    parent = {
        "root.yaml": application("root", source("parent"), namespace="argocd"),
        "parent/Chart.yaml": CHART,
        "parent/templates/web.yaml": app(valuesObject={"level": "debug"}),
    }
    repository = Repository(tmp_path, config() | chart() | parent)
    repository.write({"parent/values-staging.yaml": "level: trace\n"})
    apps = "the apps generated with the values file parent/values-staging.yaml, whose"
    assert apps in repository.run("stamp").stderr
    (tmp_path / "parent/values-staging.yaml").unlink()
    assert stamp_once(repository) == ["chart/values.yaml"]


@pytest.mark.parametrize(
    "last",
    [
        "password: ENC[AES256_GCM,data:a]\nsops: {mac: a}\n",
        "podAnnotations: &shared {mine: x}\nother: *shared\n",
        # Helm reads this file, which is nested past our limit.
        f"deep: {'[' * 250}{']' * 250}\n",
    ],
)
def test_a_file_that_must_not_be_edited_passes_the_stamps_to_the_next_place(tmp_path, last):
    files = {"chart/last.yaml": last, "web.yaml": app(valueFiles=["last.yaml"])}
    assert stamp_once(Repository(tmp_path, config() | chart() | files)) == ["chart/values.yaml"]


def test_values_that_would_hide_the_stamps_get_the_stamps(tmp_path):
    web = app(valueFiles=["a.yaml"], valuesObject={"podAnnotations": None})
    files = config() | chart() | {"chart/a.yaml": "level: a\n"} | under_root(web=web)
    assert stamp_once(Repository(tmp_path, files)) == ["apps/web.yaml"]


def test_annotations_in_a_string(tmp_path):
    templates = template("web", "{{ tpl .Values.annotations . | nindent 8 }}")
    files = chart(templates, "annotations: |\n  mine: {{ .Release.Name }}\n")
    files |= {"chart/a.yaml": "level: a\n", "web.yaml": app(valueFiles=["a.yaml"])}
    repository = Repository(tmp_path, config() | files)
    assert stamp_once(repository) == ["chart/values.yaml"]
    assert list(pod_annotations(repository)["web"]) == ["mine", STAMP]


OTHER = template("api").replace("name: tiny}", "name: other}") + "---\n" + dump(config_map("other"))


def test_workloads_that_share_a_path_restart_together(tmp_path):
    files = config() | chart(template("web") + OTHER) | {"web.yaml": app()}
    repository = Repository(tmp_path, files)
    warning = repository.run("stamp").stderr
    assert "Deployment/api, Deployment/web" in warning
    assert "restart together" in warning
    assert "Not checked" not in repository.run("check").stdout
    repository.commit()
    before = repository.files()
    repository.write(config(ignoreWorkloads=["Deployment/api"]))
    repository.edit("chart/values.yaml", "info", "debug")
    assert "which this run excludes" in repository.run("stamp").stderr
    assert repository.files()["chart/values.yaml"] == before["chart/values.yaml"].replace(
        b"info", b"debug"
    )


def test_the_stamp_of_a_source_in_an_unseen_app_is_kept(tmp_path):
    both = template("web") + "        - configMapRef: {name: other}\n"
    other = {"other.yaml": application("other", source("other"), namespace="web")}
    files = chart(both) | {"web.yaml": app(), "other/a.yaml": dump(config_map("other"))} | other
    repository = Repository(tmp_path, config() | files)
    repository.stamp()
    before = pod_annotations(repository)["web"]
    repository.edit("chart/values.yaml", "info", "debug")
    stamp_once(repository, "--ignore-apps=argocd/other")
    after = pod_annotations(repository)["web"]
    assert [name for name in before if before[name] != after[name]] == [STAMP]


def test_apps_limits_the_files_that_are_written(tmp_path):
    files = {f"{name}.yaml": app(name, valueFiles=[f"{name}.yaml"]) for name in ("a", "b")}
    files |= {"chart/a.yaml": "level: info\n", "chart/b.yaml": "level: info\n"}
    repository = Repository(tmp_path, config() | chart() | files)
    repository.stamp()
    repository.edit("chart/templates/config.yaml", "LEVEL", "MODE")
    assert stamp_once(repository, "--apps=argocd/a") == ["chart/a.yaml"]


def test_a_chart_that_prints_the_time_and_random_names(tmp_path):
    hook = template("a{{ randAlpha 9 | lower }}", "{}", "Job", "{helm.sh/hook: pre-install}")
    timed = template("timed", "{at: a{{ now | unixEpoch }}}", "DaemonSet").partition("   envFrom")[
        0
    ]
    files = chart(template("web") + hook + timed.rstrip() + "\n") | {"web.yaml": app()}
    assert Repository(tmp_path, config() | files).stamp() == ["chart/values.yaml"]


def test_a_path_stays_while_it_works_and_check_fails_when_it_stops_working(tmp_path):
    repository = Repository(tmp_path, config() | chart() | {"web.yaml": app()})
    repository.stamp()
    both = "{{ toJson (merge (dict) (.Values.web).podAnnotations .Values.podAnnotations) }}"
    repository.write({"chart/templates/web.yaml": template("web", both)})
    repository.edit("chart/values.yaml", "level:", "web: {podAnnotations: {}}\nlevel:")
    repository.run("check")
    repository.write({"chart/templates/web.yaml": template("web", "{}")})
    done = repository.run("check", code=3)
    assert "the chart has no value that sets annotations" in done.stderr + done.stdout
    repository.stamp()
    assert STAMP not in read(repository, "chart/values.yaml")


def test_values_paths_overrides_the_search(tmp_path):
    files = chart(template("web", "{{ toJson .Values.marks }}")) | {"web.yaml": app()}
    repository = Repository(tmp_path, config() | files)
    assert "repo.valuesPaths" in repository.run("stamp").stderr
    repository.write(config(repo={"valuesPaths": {"Deployment/w*": "marks"}}))
    assert stamp_once(repository) == ["chart/values.yaml"]
    for wrong, cure in [
        ({"web": "marks"}, "Kind/name"),
        ({"a/b": "a[]"}, "not a path into a chart's values"),
    ]:
        repository.write(config(repo={"valuesPaths": wrong}))
        assert cure in repository.error("stamp")


@pytest.mark.parametrize(
    ("file", "kind"), [(".values/web.yaml", "configmap"), ("values.yaml", "secretproviderclass")]
)
def test_any_stamp_makes_a_missing_chart_an_error(tmp_path, file, kind):
    remote = {"repoURL": "https://127.0.0.1:1", "chart": "tiny", "targetRevision": "1.0.0"}
    remote["helm"] = {"valueFiles": [f"$values/{file}"]}
    web = application("web", remote, {"repoURL": URL, "ref": "values"})
    values = dump({"podAnnotations": {f"{kind}.krm-reloader.dev/tiny": "a" * 64}})
    repository = Repository(tmp_path, config() | {"web.yaml": web, file: values})
    assert "[chart-unavailable]" in repository.error("stamp")


def test_a_bump_that_one_checkout_renders_on_both_sides_is_a_maybe(tmp_path):
    url = "https://127.0.0.1:1"
    needs = [{"name": "tiny", "version": "2.0.0", "repository": url}]
    umbrella = {"apiVersion": "v2", "name": "u", "version": "1.0.0", "dependencies": needs}
    files = chart(template("web", "{version: {{ .Chart.Version }} }"))
    files |= {"u/Chart.yaml": dump(umbrella), "u.yaml": application("u", source("u"))}
    for name, version in (("bumped", "2.0.0"), ("untouched", "3.0.0")):
        remote = {"repoURL": url, "chart": "tiny", "targetRevision": version}
        files[f"{name}.yaml"] = application(name, remote, namespace=name)
    repository = Repository(tmp_path, files)
    for file in ("u/Chart.yaml", "bumped.yaml"):
        repository.edit(file, "2.0.0", "2.1.0")
    report = repository.json("plan", f"--checkout={url}/tiny=chart")
    restarts = {c["app"]: c["restarts"] for c in report["changes"] if c["name"] == "web"}
    assert restarts == {"argocd/bumped": "maybe", "argocd/u": "maybe"}
    assert [note for note in report["notes"] if "2.1.0" in note]
    assert not [note for note in report["notes"] if "3.0.0" in note]


def test_a_cron_job_with_no_place_for_stamps_needs_no_action(tmp_path):
    spec = {
        "jobTemplate": {
            "spec": {"template": yaml.safe_load(template("a", "{}"))["spec"]["template"]}
        }
    }
    files = chart(dump(thing("batch/v1", "CronJob", "report", spec=spec))) | {"web.yaml": app()}
    assert (
        "(CronJob/report): no action is needed" in Repository(tmp_path, files).run("check").stderr
    )
