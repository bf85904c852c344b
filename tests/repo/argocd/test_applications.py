"""The repo commands on repositories that Argo CD deploys."""

import json

import pytest
import yaml

from tests.support.argocd_repos import (
    CHART,
    URL,
    Repository,
    application,
    chart,
    config_map,
    deployment,
    source,
)
from tests.support.chart_servers import serving
from tests.support.programs import cli, read_tree, require, run, write_tree

pytestmark = pytest.mark.usefixtures("shared_builds")

STAMP = "configmap.krm-reloader.dev/settings"
WEB = {"web/app.yaml": deployment(), "web/settings.yaml": config_map()}
KUSTOMIZED = {**WEB, "web/kustomization.yaml": "resources: [app.yaml, settings.yaml]\n"}


@pytest.fixture(autouse=True)
def _programs():
    require("helm")
    require("kustomize")


@pytest.fixture
def repository(tmp_path):
    return lambda files, **options: Repository(tmp_path / "checkout", files, **options)


def coverage(report):
    return {
        (workload["app"], workload["name"]): [entry["coverage"] for entry in workload["sources"]]
        for workload in report["workloads"]
    }


def reasons(report):
    return {entry["name"]: entry["reason"] for entry in report["unseen"]}


def restarts(plan):
    return [change["name"] for change in plan["changes"] if change["restarts"] == "yes"]


def of_kind(objects, kind):
    return [data for data in objects if data["kind"] == kind]


def stamps(workload):
    return workload["spec"]["template"]["metadata"].get("annotations", {})


def plugin(**parameters):
    entries = [{"name": name, "string": value} for name, value in parameters.items()]
    return {"name": "krm-reloader", "parameters": entries}


def test_a_kustomize_app_gets_stamps_that_survive_argo_cds_overrides(repository):
    overrides = {"namePrefix": "eu-", "namespace": "other", "commonLabels": {"team": "a"}}
    repo = repository(
        {**KUSTOMIZED, "a.yaml": application("a", source("web", kustomize=overrides))}
    )
    repo.run("check", code=3)
    repo.run("stamp")
    repo.run("check")
    for edit in (["nameprefix", "eu-"], ["namespace", "other"]):
        run("kustomize", "edit", "set", *edit, cwd=repo.folder / "web")
    built = yaml.safe_load_all(run("kustomize", "build", repo.folder / "web").stdout)
    [workload] = of_kind(built, "Deployment")
    assert list(stamps(workload)) == ["configmap.krm-reloader.dev/eu-settings"]


def test_a_directory_app_is_stamped_in_its_own_files_from_a_sibling_apps_source(repository):
    apps = application("web", source("web")) + application("platform", source("platform"))
    repo = repository(
        {
            "root.yaml": application("root", source("apps"), namespace="argocd"),
            "apps/all.yaml": apps,
            "web/app.yaml": deployment(),
            "platform/settings.yaml": config_map(),
        }
    )
    before = read_tree(repo.folder / "web")
    repo.run("stamp")
    assert read_tree(repo.folder / "web").keys() == before.keys()
    assert list(stamps(yaml.safe_load((repo.folder / "web/app.yaml").read_text()))) == [STAMP]
    repo.commit()
    repo.write({"platform/settings.yaml": config_map(mode="new")})
    assert restarts(repo.json("plan")) == []
    repo.run("stamp")
    assert restarts(repo.json("plan")) == ["web"]


def test_a_directory_app_does_not_read_our_files(repository, tmp_path):
    everything = source(".", directory={"recurse": True, "exclude": "{web/app*,web/[ks][ue]*}"})
    config = "apiVersion: krm-reloader.dev/v1\nkind: Reloader\nmetadata: {name: repo}\nspec: {}\n"
    apps = application("root", everything) + application("web", source("web"))
    repo = repository({**KUSTOMIZED, "apps.yaml": apps, ".krm-reloader.yaml": config})
    assert "config-applied" in repo.run("stamp").stderr
    repo.write({".krm-reloader.yaml": f"# +argocd:skip-file-rendering\n{config}"})
    assert "warning" not in repo.run("check").stderr
    kinds = {data["kind"] for data in repo.rendered(tmp_path / "out")}
    assert kinds == {"Application", "ConfigMap", "Deployment"}


def test_a_chart_with_values_from_a_ref_is_stamped_only_by_repo_render(repository, tmp_path):
    helm = {"valueFiles": ["$values/prod.yaml"]}
    app = application("web", source("web", helm=helm), {"repoURL": URL, "ref": "values"})
    repo = repository({**chart("web"), "prod.yaml": "mode: prod\n", "app.yaml": app})
    before = read_tree(repo.folder / "web")
    repo.run("stamp")
    assert read_tree(repo.folder / "web") == before
    explained = repo.run("explain", "--format", "json")
    assert "repo render" in explained.stdout + explained.stderr
    assert json.loads(explained.stdout)["canRemoveController"] != "yes"
    objects = repo.rendered(tmp_path / "out")
    assert of_kind(objects, "ConfigMap")[0]["data"] == {"MODE": "prod"}
    assert list(stamps(*of_kind(objects, "Deployment"))) == [STAMP]


def test_a_charts_random_value_moves_no_stamp(repository, tmp_path):
    files = chart("web")
    files["web/templates/settings.yaml"] += "  TOKEN: x{{ randAlpha 20 }}\n"
    repo = repository({**files, "app.yaml": application("web", source("web"))})
    first, second = (of_kind(repo.rendered(tmp_path / out), "Deployment") for out in "ab")
    assert first == second
    assert list(stamps(*first)) == [STAMP]


def test_of_duplicates_the_last_source_counts(repository, tmp_path):
    app = application("web", source("web"), source("override"))
    repo = repository({**WEB, "override/settings.yaml": config_map(mode="last"), "app.yaml": app})
    [kept] = of_kind(repo.rendered(tmp_path / "out"), "ConfigMap")
    assert kept["data"] == {"MODE": "last"}
    assert "object-repeated" in repo.run("stamp").stderr
    repo.write({"web/settings.yaml": config_map(mode="never-applied")})
    repo.run("check")


def test_the_hydrators_dry_source_wins_and_takes_its_override_file(repository):
    hydrator = {"drySource": source("web"), "syncSource": {"targetBranch": "prod", "path": "out"}}
    app = application("web", source("absent"), sourceHydrator=hydrator)
    overrides = {"web/.argocd-source-web.yaml": "kustomize: {nameSuffix: -x}\n"}
    repo = repository({**KUSTOMIZED, **overrides, "app.yaml": app})
    assert coverage(repo.json("explain")) == {("argocd/web", "web-x"): ["content"]}


def test_sources_resolve_within_a_destination_whether_by_name_or_by_server(repository):
    config = {
        "apiVersion": "krm-reloader.dev/v1",
        "kind": "Reloader",
        "spec": {"repo": {"clusters": [{"name": "eu", "server": "https://eu"}]}},
    }
    apps = [
        application("platform", source("platform"), destination={"name": "eu"}),
        application("near", source("near"), destination={"server": "https://eu/"}),
        application("far", source("far"), destination={"name": "us"}),
    ]
    repo = repository(
        {
            ".krm-reloader.yaml": yaml.safe_dump(config),
            "apps.yaml": "".join(apps),
            "platform/settings.yaml": config_map(),
            "near/app.yaml": deployment("near"),
            "far/app.yaml": deployment("far"),
        }
    )
    found = {name: sources for (_, name), sources in coverage(repo.json("explain")).items()}
    assert found == {"near": ["content"], "far": ["missing"]}


@pytest.mark.parametrize("with_parents", [False, True])
def test_each_argo_cd_has_an_in_cluster_of_its_own(repository, with_parents):
    files = {"prod/settings.yaml": config_map()}
    for name in ("prod", "staging"):
        files[f"{name}/app.yaml"] = deployment(name)
        files[f"apps/{name}/web.yaml"] = application("web", source(name))
        if with_parents:
            files[f"roots/{name}.yaml"] = application(name, source(f"apps/{name}"))
    found = coverage(repository(files).json("explain"))
    assert sorted((name, sources) for (_, name), sources in found.items()) == [
        ("prod", ["content"]),
        ("staging", ["missing"]),
    ]


def test_plan_and_the_plugin_agree_about_a_source_in_another_app(repository):
    apps = application("web", source("web", plugin=plugin()))
    apps += application("platform", source("platform"))
    repo = repository(
        {"apps.yaml": apps, "web/app.yaml": deployment(), "platform/settings.yaml": config_map()}
    )
    before = cli("argocd", "generate", cwd=repo.folder / "web").stdout
    repo.write({"platform/settings.yaml": config_map(mode="new")})
    repo.run("stamp")
    assert cli("argocd", "generate", cwd=repo.folder / "web").stdout == before
    assert restarts(repo.json("plan")) == []
    assert coverage(repo.json("explain")) == {("argocd/web", "web"): ["missing"]}


def test_an_app_that_names_the_plugin_is_stamped_with_its_own_parameters(repository, tmp_path):
    named = plugin(source="helm: {values: 'mode: own'}", config="../reloader.yaml")
    config = "apiVersion: krm-reloader.dev/v1\nkind: Reloader\nspec: {hash: reloader}\n"
    app = application("web", source("web", plugin=named))
    repo = repository({**chart("web"), "reloader.yaml": config, "app.yaml": app})
    variables = {
        "ARGOCD_APP_PARAMETERS": json.dumps(named["parameters"]),
        "ARGOCD_APP_NAMESPACE": "shop",
        "ARGOCD_APP_SOURCE_PATH": "web",
    }
    generated = cli("argocd", "generate", cwd=repo.folder / "web", env=variables).stdout
    [theirs] = of_kind(filter(None, yaml.safe_load_all(generated)), "Deployment")
    [ours] = of_kind(repo.rendered(tmp_path / "out"), "Deployment")
    assert ours["spec"] == theirs["spec"]
    assert "STAKATER_SETTINGS_CONFIGMAP" in json.dumps(ours)
    repo.write({"web/templates/settings.yaml": config_map(mode="new")})
    assert restarts(repo.json("plan")) == ["web"]


def test_what_cannot_be_had_is_unseen_with_the_reason(repository, tmp_path):
    other = "https://git.example/other"
    apps = [
        application("foreign", source("web", repoURL=other.replace("//", "//me:hunter2@"))),
        application("vault", source("web", plugin={"name": "vault"})),
        application("pinned", source("web", targetRevision="v1.2.0"), namespace="pinned"),
    ]
    repo = repository({**WEB, "apps.yaml": "".join(apps)})
    report = repo.json("explain")
    assert report["canRemoveController"] == "unknown"
    assert f"--checkout {other}=PATH" in reasons(report)["foreign"]
    assert 'plugin "vault"' in reasons(report)["vault"]
    assert "v1.2.0" in reasons(report)["pinned"]
    assert "hunter2" not in json.dumps(report)
    write_tree(tmp_path / "other", WEB)
    mapped = repo.json("explain", "--checkout", f"{other}={tmp_path / 'other'}")
    assert coverage(mapped)["argocd/foreign", "web"] == ["content"]


def test_an_app_that_fails_to_build_is_an_error_that_names_it(repository):
    apps = application("web", source("web")) + application("broken", source("absent"))
    repo = repository({**WEB, "apps.yaml": apps})
    assert "broken" in repo.run("stamp", code=1).stderr
    assert (repo.folder / "web/app.yaml").read_text() == deployment()


def test_a_set_in_a_fork_expands_as_far_as_the_checkout_can_answer(repository):
    template = yaml.safe_load(application("{{ .path.basename }}", source("{{ .path.path }}")))
    generators = [
        {"git": {"repoURL": URL, "revision": "HEAD", "directories": [{"path": "w*"}]}},
        {"pullRequest": {"github": {}}},
    ]
    application_set = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "ApplicationSet",
        "metadata": {"name": "all"},
        "spec": {"goTemplate": True, "generators": generators, "template": template},
    }
    files = {**WEB, "set.yaml": yaml.safe_dump(application_set)}
    report = repository(files, remote="https://git.example/fork/deploy").json("explain")
    assert coverage(report) == {("argocd/web", "web"): ["content"]}
    assert reasons(report) == {
        "all": "its pullRequest generator needs data from the Git host, "
        "which krm-reloader does not query"
    }


def test_a_chart_of_applications_is_a_root_and_is_a_guess_unless_it_is_named(repository):
    templated = application("{{ .Chart.Name }}", source("web"))
    repo = repository({**WEB, "apps/Chart.yaml": CHART, "apps/templates/web.yaml": templated})
    guessed, named = repo.json("explain"), repo.json("explain", "apps")
    assert coverage(guessed) == coverage(named) == {("argocd/web", "web"): ["content"]}
    assert "default values" in reasons(guessed)["apps"]
    assert named["canRemoveController"] == "yes"


def test_a_kustomization_of_applications_is_built_when_it_is_the_entry(repository):
    patch = {"op": "replace", "path": "/spec/source/path", "value": "web"}
    patches = [{"target": {"kind": "Application"}, "patch": json.dumps([patch])}]
    files = {
        "base/kustomization.yaml": "resources: [web.yaml]\n",
        "base/web.yaml": application("web", source("to-be-patched")),
        "prod/kustomization.yaml": yaml.safe_dump({"resources": ["../base"], "patches": patches}),
    }
    report = repository({**WEB, **files}).json("explain", "prod")
    assert coverage(report) == {("argocd/web", "web"): ["content"]}


def test_charts_are_fetched_only_with_allow_remote(repository, tmp_path):
    served = write_tree(tmp_path / "served", chart("web"))
    home = {"HOME": str(tmp_path / "home")}
    with serving(served) as server:
        run("helm", "package", "web", cwd=served, env=home)
        run("helm", "repo", "index", ".", "--url", server.url, cwd=served, env=home)
        remote = {"repoURL": server.url, "chart": "web", "targetRevision": "1.0.0"}
        remote["helm"] = {"valueFiles": ["$values/prod.yaml"]}
        needs = {"name": "web", "version": "1.0.0", "repository": server.url}
        umbrella = {"apiVersion": "v2", "name": "u", "version": "1.0.0", "dependencies": [needs]}
        apps = application("remote", remote, {"repoURL": URL, "ref": "values"}, namespace="a")
        apps += application("umbrella", source("umbrella"), namespace="b")
        repo = repository(
            {
                "apps.yaml": apps,
                "prod.yaml": "mode: prod\n",
                "umbrella/Chart.yaml": json.dumps(umbrella),
            }
        )
        unseen = reasons(repo.json("explain"))
        assert ["--allow-remote" in unseen[name] for name in ("remote", "umbrella")] == [True, True]
        for command in (["stamp"], ["check"], ["plan"], ["render", "--out", tmp_path / "none"]):
            repo.run(*command)
        assert server.requests == []
        objects = repo.rendered(tmp_path / "out", "--allow-remote")
    modes = sorted(data["data"]["MODE"] for data in of_kind(objects, "ConfigMap"))
    assert modes == ["default", "prod"]
    assert [list(stamps(data)) for data in of_kind(objects, "Deployment")] == [[STAMP], [STAMP]]
    assert run("git", "status", "--porcelain", cwd=repo.folder).stdout == ""


def test_a_chart_of_applications_that_no_app_installs_is_unseen(repository):
    files = {**WEB, "root.yaml": application("used", source("used"))}
    for name in ("used", "by-terraform"):
        files[f"{name}/Chart.yaml"] = CHART
        files[f"{name}/templates/web.yaml"] = application(f"web-{name}", source("web"))
    repo = repository(files)
    report = repo.json("explain")
    assert coverage(report) == {("argocd/web-used", "web"): ["content"]}
    assert list(reasons(report)) == ["by-terraform"]
    assert report["canRemoveController"] == "unknown"
    assert repo.json("explain", "root.yaml")["canRemoveController"] == "yes"


def test_an_app_below_a_guess_that_fails_is_unseen_with_helms_reason(repository):
    files = {**chart("web"), "web/templates/x.yaml": "{{ .Values.absent.deeper }}"}
    files |= {"apps/Chart.yaml": CHART, "apps/templates/a.yaml": application("web", source("web"))}
    assert "nil pointer" in reasons(repository(files).json("explain"))["web"]


def test_a_kustomization_with_a_random_chart_takes_stamps_that_stay(repository):
    files = chart("web/charts/web")
    files["web/charts/web/templates/settings.yaml"] += "  TOKEN: x{{ randAlpha 20 }}\n"
    files["web/charts/web/templates/web.yaml"] += "        args: [x{{ randAlpha 20 }}]\n"
    files["web/charts/web/templates/hook.yaml"] = (
        "apiVersion: example.com/v1\nkind: Hook\nmetadata: {name: a}\nca: x{{ randAlpha 20 }}\n"
    )
    files["web/kustomization.yaml"] = "helmCharts: [{name: web, releaseName: web}]\n"
    repo = repository({**files, "app.yaml": application("web", source("web"))})
    assert "source-random" in repo.run("stamp").stderr
    assert STAMP in (repo.folder / "web/krm-reloader.stamps.yaml").read_text()
    repo.run("check")


@pytest.mark.parametrize(
    ("block", "files", "added"),
    [
        (
            {"directory": {"recurse": True}},
            {"web/deep/README": ""},
            {"web/deep/new.yaml": deployment("new")},
        ),
        (
            {"helm": {"valueFiles": ["/values/**/*.yaml"]}},
            {**chart("web"), "values/a.yaml": "mode: a", "values/deep/README": ""},
            {"values/deep/new.yaml": "mode: new"},
        ),
        (
            {},
            {**chart("web/charts/web"), "web/kustomization.yaml": "helmCharts: [{name: web}]"},
            {"web/charts/web/templates/new.yaml": deployment("new")},
        ),
    ],
    ids=["directory", "glob", "helmCharts"],
)
def test_plan_sees_a_file_that_is_deleted_from_a_subfolder(repository, block, files, added):
    repo = repository({**files, **added, "app.yaml": application("web", source("web", **block))})
    for path in added:
        (repo.folder / path).unlink()
    assert repo.json("plan")["changes"]


def test_many_apps_with_one_fault_give_a_short_report(repository):
    files = chart("web")
    files["web/templates/web.yaml"] += "        - secretRef: {name: {{ .Release.Name }} }\n"
    apps = [application(f"a{n}", source("web"), namespace=f"n{n}") for n in range(12)]
    repo = repository({**files, "apps.yaml": "".join(apps)})
    explained = repo.run("explain")
    assert explained.stderr.count("[stamps-homeless]") == 1
    assert "cannot be committed (Deployment/web): " in explained.stderr
    assert explained.stderr.count("is not in the input") == 10
    assert "<argocd/a0>: Deployment/n0/web" in explained.stderr
    assert "and 2 more messages with this code" in explained.stderr
    assert "(and 7 more)" in explained.stdout
    assert "The stamps cannot be committed (12):" in explained.stdout
    assert "pods not visible" not in explained.stdout
    assert repo.run("check", "--verbose").stderr.count("is not in the input") == 12


def test_an_unreadable_file_is_not_counted_as_another_app(repository):
    files = {"root.yaml": application("root", source("apps")), **chart("web")}
    repo = repository({**files, "apps/web.yaml": application("web", source("web")) + "bad: [\n"})
    error = repo.run("check", code=1).stderr
    assert "the app argocd/root in the cluster in-cluster cannot be built" in error


def test_plan_does_not_send_a_charts_user_to_repo_stamp(repository):
    repo = repository({**chart("web"), "app.yaml": application("web", source("web"))})
    repo.write({"web/values.yaml": "mode: new\n"})
    [change] = repo.json("plan")["changes"]
    assert change["reasons"][-1].endswith(
        "Deployment web: the repository has no file in which to commit the workload's stamps"
    )


def test_a_root_that_powershell_saved_is_found(repository):
    repo = repository(WEB)
    (repo.folder / "app.yaml").write_text(application("web", source("web")), encoding="utf-16")
    assert coverage(repo.json("explain")) == {("argocd/web", "web"): ["content"]}


def test_an_application_with_no_name_is_an_error(repository):
    repo = repository({**WEB, "app.yaml": application(None, source("web"))})
    assert "metadata.name: is missing" in repo.run("check", code=1).stderr


def test_an_app_name_that_no_file_can_have_is_no_crash(repository):
    repo = repository({**WEB, "app.yaml": application("zoë", source("web"))})
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "Workloads checked: 1" in repo.run("stamp", env=ascii_only).stdout


def test_a_chart_sees_the_version_and_apis_that_the_config_gives_its_cluster(repository, tmp_path):
    local = {"name": "in-cluster", "kubeVersion": "v1.29.4-eks-1", "apiVersions": ["x.example/v1"]}
    config = {"apiVersion": "krm-reloader.dev/v1", "kind": "Reloader"}
    config["spec"] = {"repo": {"clusters": [local]}}
    seen = '{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "x.example/v1" }}'
    hydrator = {"drySource": source("web")}
    apps = application("a", source("web")) + application(
        "b", sourceHydrator=hydrator, namespace="b"
    )
    files = {**chart("web"), "web/templates/settings.yaml": config_map(mode=seen)}
    repo = repository({**files, "apps.yaml": apps, ".krm-reloader.yaml": yaml.safe_dump(config)})
    synced, hydrated = of_kind(repo.rendered(tmp_path / "out"), "ConfigMap")
    assert synced["data"]["MODE"] == "v1.29.4 true"
    assert hydrated["data"]["MODE"].endswith(" false")
