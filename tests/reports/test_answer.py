"""The answer to "Can I remove the controller?", on small repositories."""

import json

import pytest

from tests.support import argocd_repos, baselines, releases
from tests.support.flux_repos import Repository, cluster, folder, helm_release, kustomization
from tests.support.objects import Run, config_map, container, dump, template, thing, workload
from tests.support.programs import write_tree
from tests.support.reporting import AUTO, agent, data_on, report_on, table

USES_DB = template(container(secrets=["db"]))
WEB = workload(annotations=AUTO)


def external_secret(name="db", **spec):
    store = {"kind": "ClusterSecretStore", "name": "store"}
    spec = {"secretStoreRef": store, "dataFrom": [{"extract": {"key": name}}], **spec}
    return thing("external-secrets.io/v1", "ExternalSecret", name, spec=spec)


def make_repository(path, **objects_by_namespace):
    files = cluster(*(kustomization(name, targetNamespace=name) for name in objects_by_namespace))
    for name, objects in objects_by_namespace.items():
        files |= folder(name, {"all.yaml": dump(*objects)})
    return Repository(path, files)


def ask(repository, *flags):
    """Return the verdict, and each blocker's name, source and code."""
    data = json.loads(repository.run("explain", "--format=json", *flags).stdout)
    found = {(b["name"], b["source"], b["code"]) for b in data["blockers"]}
    return data["canRemoveController"], found


def read_answer(repository, *flags):
    return " ".join(repository.run("explain", *flags).stdout.split())


def test_a_yes_says_what_is_left_to_do(tmp_path):
    repository = make_repository(tmp_path, shop=[config_map(), WEB])
    assert repository.run("explain").stdout == (
        "Can I remove the controller?\n"
        "Yes, but write the stamps first. After that, no workload needs Reloader.\n"
        "Covered: 1.\n\n"
        "Some stamps are missing or stale. Run: krm-reloader repo stamp\n"
        "  Add --no-restart if the running pods already have this config.\n"
    )
    repository.stamp()
    assert "Yes: no workload needs Reloader once the stamps are deployed." in read_answer(
        repository
    )
    for flag in ("--format=table", "--workload=web", "--source=cfg"):
        assert "content ConfigMap/cfg all" in read_answer(repository, flag)


@pytest.mark.parametrize(
    "flag", ["--namespaces=shop", "--namespaces-to-ignore=blog", "--apps=*/shop"]
)
def test_the_answer_is_about_what_is_in_scope(tmp_path, flag):
    release = helm_release("blog", values={"podAnnotations": AUTO})
    repository = make_repository(tmp_path, shop=[config_map(), WEB], blog=[release])
    assert ask(repository)[0] == "no"
    if "namespaces" in flag:
        assert ask(repository, flag) == ("unknown", {("blog", None, "chart-not-rendered")})
        assert "may also deploy outside its target namespace" in read_answer(repository, flag)
        repository.write(baselines.config(2, repo={"reviewed": ["HelmRelease/blog/*"]}))
    assert ask(repository, flag) == ("yes", set())
    advice = "to the objects that are out of scope, give it these flags: --namespaces=blog"
    assert advice in read_answer(repository, flag)


@pytest.mark.parametrize("spec", [{}, {"targetNamespace": "blog"}])
def test_ignoring_a_workload_does_not_dismiss_an_unseen_app_of_that_name(spec):
    objects = config_map(), workload(), kustomization("blog", **spec)
    found = data_on(*objects, ignoreWorkloads=["*/blog"], edition=2)
    assert found["canRemoveController"] == "unknown"


def test_an_unseen_app_may_deploy_to_any_namespace():
    def answer(*unseen):
        seen = config_map(namespace="shop"), workload(namespace="shop")
        return data_on(*seen, *unseen, namespaces=["shop"], edition=2)["canRemoveController"]

    assert answer(helm_release(namespace="other", targetNamespace="shop")) != "yes"
    assert answer(helm_release(namespace="other")) == "unknown"
    assert answer(kustomization("blog", targetNamespace="blog")) == "unknown"
    assert answer(agent(namespace="other", annotations=AUTO)) == "yes"
    assert answer(kustomization("anywhere")) == "unknown"


def test_a_cron_job_is_no_blocker_and_a_secret_outside_git_is_named(tmp_path):
    values = {"podAnnotations": AUTO, "envFrom": [{"secretRef": {"name": n}} for n in ("db", "x")]}
    job = thing(
        "batch/v1", "CronJob", "report", spec={"jobTemplate": {"spec": {"template": USES_DB}}}
    )
    objects = [external_secret(), workload(USES_DB), helm_release("api", values=values), job]
    repository = make_repository(tmp_path, shop=objects)
    assert ask(repository) == (
        "no",
        {
            ("web", "Secret/db", "source-produced"),
            ("api", "Secret/db", "source-produced"),
            ("api", "Secret/x", "source-missing"),
            ("api", None, "chart-not-rendered"),
        },
    )
    answer = read_answer(repository)
    assert "No: Reloader is still needed for 2 workloads." in answer
    assert "HelmRelease/shop/api: Secret/x" in answer


def test_reloader_is_confined_to_the_blockers(tmp_path):
    blocked = [external_secret(), workload(USES_DB)]
    repository = make_repository(tmp_path, a=blocked, b=blocked, shop=[config_map(), WEB])
    assert ": --namespaces=a,b --resources-to-ignore=configmaps " in read_answer(repository)


@pytest.mark.parametrize("spec", [{"refreshInterval": "0"}, {"refreshPolicy": "CreatedOnce"}])
def test_a_secret_that_does_not_rotate_is_no_blocker(tmp_path, spec):
    repository = make_repository(tmp_path, shop=[external_secret(**spec), workload(USES_DB)])
    assert ask(repository) == ("yes", set())


def test_argo_cd_fills_in_no_flux_variable(tmp_path):
    files = folder("web", {"all.yaml": dump(config_map(data={"URL": "${HOST}"}), workload())})
    files["apps/web.yaml"] = argocd_repos.application("web", argocd_repos.source("web"))
    assert ask(Repository(tmp_path, files)) == ("yes", set())


def test_what_does_not_opt_in_is_not_tracked():
    pods = agent(spec={"secretRef": {"name": "db"}})
    shown = table(report_on(config_map(), workload(), pods, autoReloadAll=False))
    assert "\nYes: " in shown
    assert shown.endswith("\nNot tracked: 2.\n")


@pytest.mark.parametrize(("more", "verdict"), [({}, "yes"), ({"replicas": 2}, "unknown")])
def test_a_kind_has_pods_only_if_one_of_its_objects_shows_a_sign(more, verdict):
    first = thing("example.com/v1", "Widget", "a", spec={"secretRef": {"name": "db"}})
    second = thing("example.com/v1", "Widget", "b", spec=more)
    policy = first | {"apiVersion": "gateway.envoyproxy.io/v1", "kind": "EnvoyExtensionPolicy"}
    assert data_on(config_map(), WEB, first, second, policy)["canRemoveController"] == verdict


def test_a_reviewed_object_is_no_blocker_and_its_sources_still_count(tmp_path):
    objects = [external_secret(), config_map(), helm_release(), agent(annotations=AUTO)]
    repository = make_repository(tmp_path, shop=objects)
    assert ask(repository)[0] == "unknown"
    repository.write(
        baselines.config(2, repo={"reviewed": ["HelmRelease/shop/*", "Agent/*/agent"]})
    )
    assert ask(repository) == ("yes", set())
    repository.edit("shop/all.yaml", "from: cfg", "from: db")
    assert ask(repository) == ("no", {("shop", "Secret/db", "source-produced")})


def test_a_source_that_is_left_to_a_chart_without_a_checksum_blocks(tmp_path):
    def make(name, pods, annotations=None):
        values = {"workloads": {"web": {"uses": "own", "podAnnotations": pods}}}
        chart = {"chartRef": {"kind": "OCIRepository", "name": "shop"}, "values": values}
        source = {"url": "oci://registry.example.com/shop", "ref": {"tag": "1.0.0"}}
        return releases.ReleaseRepository(
            tmp_path / name,
            releases.release(annotations=annotations, **chart),
            thing("source.toolkit.fluxcd.io/v1", "OCIRepository", "shop", spec=source),
        )

    repository = make("plain", {})
    fetch = "Fix: krm-reloader repo fetch --allow-host registry.example.com"
    assert fetch in read_answer(repository)
    assert "--checkout REPOSITORY/CHART=PATH" in read_answer(repository)
    assert ask(repository) == ("unknown", {("shop", None, "chart-unavailable")})

    outside = write_tree(tmp_path / "outside", releases.chart()) / "chart"
    (outside / "templates/own.yaml").write_text(dump(config_map("own")))
    flag = f"--checkout=oci://registry.example.com/shop={outside}"
    assert ask(repository, flag) == ("no", {("web", "ConfigMap/own", "left-to-chart")})
    assert "Deployment/shop/web release: shop/shop" in read_answer(
        repository, flag, "--format=table"
    )
    assert ask(repository, flag, "--no-auto-reload-all") == ("yes", set())
    assert ask(make("checksum", {"checksum/config": "ab" * 32}), flag) == ("yes", set())
    assert ask(make("cured", {}, AUTO), flag) == ("yes", set())


def test_edition_2_says_which_workloads_of_a_release_restart(tmp_path):
    repository = releases.ReleaseRepository(tmp_path, releases.release(values={"from": "cfg"}))
    data = json.loads(repository.run("explain", "--edition=2", "--format=json").stdout)
    assert data["workloads"][0]["restarts"] == ["Deployment/db", "Deployment/web"]
    assert data["canRemoveController"] == "unknown"
    shown = read_answer(repository, "--edition=2", "--format=table")
    assert "a new stamp restarts: Deployment/db, Deployment/web" in shown


def test_a_variable_from_outside_git_cannot_reach_a_spared_workload(tmp_path):
    variables = {"substituteFrom": [{"kind": "ConfigMap", "name": "variables"}]}
    files = cluster(kustomization("shop", postBuild=variables)) | baselines.config()
    objects = dump(config_map(data={"URL": "${HOST}"}), WEB)
    repository = Repository(tmp_path, files | folder("shop", {"all.yaml": objects}))
    repository.stamp("--no-restart")
    assert ask(repository) == ("no", {("web", "ConfigMap/cfg", "baseline-blocks")})
    assert "Fix: run repo stamp --drop-baseline" in read_answer(repository)
    repository.stamp("--drop-baseline")
    assert ask(repository) == ("yes", set())


def test_a_release_beside_the_controller_would_restart_twice():
    beside = {"hash": "reloader", "strategy": "env-vars", "edition": 2}
    assert Run(config_map(), helm_release(), **beside).codes == ["restarts-twice"]
    assert Run(config_map(), WEB, **beside).codes == []


def test_many_blockers_fit_one_screen():
    sources = [external_secret(), config_map(data={"a": "<path:a#b>"})]
    uses = [USES_DB, template(container(secrets=["gone"])), template()]
    objects = [workload(pods, name=f"w{n}-{i}") for n, pods in enumerate(uses) for i in range(40)]
    answer = table(report_on(*sources, *objects, helm_release(), agent(annotations=AUTO)))
    lines = answer[answer.index("Can I remove") :].splitlines()
    assert len(lines) <= 35
    assert sum(line.startswith("  Fix: ") for line in lines) == 5


def test_a_chart_that_is_missing_may_put_a_workload_in_the_namespace_asked_about(tmp_path):
    needs = [{"name": "a", "version": "1.0.0", "repository": f"oci://127.0.0.1:{n}"} for n in "12"]
    chart = dump({"apiVersion": "v2", "name": "u", "version": "1.0.0", "dependencies": needs})
    apps = (argocd_repos.application(n, argocd_repos.source(n), namespace=n) for n in ("u", "shop"))
    files = {"apps.yaml": "".join(apps), "u/Chart.yaml": chart}
    repository = Repository(tmp_path, files | {"shop/all.yaml": dump(config_map(), WEB)})
    answer = read_answer(repository, "--namespaces=shop")
    assert "Unknown: 1 object may still need Reloader." in answer
    assert "repo fetch --allow-host 127.0.0.1:1 --allow-host 127.0.0.1:2" in answer


def test_the_advice_to_lock_says_what_repo_lock_needs(tmp_path):
    repository = make_repository(tmp_path, shop=[workload(USES_DB, name=name) for name in "abcdef"])
    answer = read_answer(repository)
    assert "needs an HMAC key in KRM_RELOADER_HMAC_KEY, and --cluster NAME" in answer
    assert "Deployment/shop/e: Secret/db (and Deployment/shop/f)" in answer
