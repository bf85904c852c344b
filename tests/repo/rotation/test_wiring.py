"""`followRotation` in the `repo` commands. The stamps file here is a golden vector."""

import json

import pytest

from tests.support.external_secrets import (
    HASH_KEY,
    OWN_DATA,
    PASSWORD,
    external_secret,
    store,
    template_from,
)
from tests.support.flux_repos import (
    CONFIG,
    STAMPS,
    Repository,
    cluster,
    folder,
    kustomization,
    stamps_by_workload,
)
from tests.support.objects import (
    config_map,
    container,
    dump,
    key_ref,
    load,
    template,
    thing,
    workload,
)
from tests.support.programs import ROOT, require
from tests.support.rotation_repos import chart, config
from tests.support.rotation_repos import release as any_release

pytestmark = pytest.mark.usefixtures("shared_builds")

APP = kustomization("app", targetNamespace="shop")
DB = external_secret("db", OWN_DATA)
GENERATOR = {"sourceRef": {"generatorRef": {"kind": "Password", "name": "db"}}}
ANNOTATION = "secret.krm-reloader.dev/db"
GOLDEN = (ROOT / "tests/fixtures/rotation-stamps.yaml").read_text()


def release(*arguments, **options):
    return any_release(*arguments, source={"namespace": "flux-system"}, **options)


def app(name, *objects, **fields):
    return folder(name, {"objects.yaml": dump(*objects)}, **fields)


class Site(Repository):
    """By default one app, with the ExternalSecret db and a release whose `web` uses it."""

    def __init__(self, path, *objects, apps=(APP,), files=(), **settings):
        require("helm")
        own = app("app", *(objects or (DB, release())))
        given = cluster(*apps) | own | chart() | config(**settings) | dict(files)
        super().__init__(path, {name: text for name, text in given.items() if text is not None})

    def explain(self, *arguments):
        """Return the coverage and the code of each use of a Secret, by workload and Secret."""
        report = json.loads(self.run("explain", "--format=json", *arguments).stdout)
        return {
            f"{row['name']}/{source['name']}": (
                source["coverage"],
                source.get("rotation", {}).get("code"),
            )
            for row in report["workloads"]
            for source in row["sources"]
            if source["kind"] == "Secret"
        }

    def settle(self, *arguments):
        changed = self.stamp(*arguments)
        self.run("check", *arguments)
        return changed

    def built(self, declared=APP):
        return {(o["kind"], o["metadata"]["name"]): o for o in self.flux_build(declared)}

    def entries(self, name="shop", declared=APP):
        listed = self.built(declared)["HelmRelease", name]["spec"].get("valuesFrom", [])
        return [(entry["name"], entry.get("targetPath", "").partition(".")[0]) for entry in listed]

    def patched_files(self):
        return {path for path, data in self.files().items() if HASH_KEY.encode() in data}


def test_golden_stamps_file(tmp_path):
    site = Site(tmp_path)
    assert site.settle() == [f"app/{STAMPS}", "app/kustomization.yaml"]
    assert site.files()[f"app/{STAMPS}"].decode() == GOLDEN
    assert site.explain() == {"shop-web/db": ("live", None)}
    assert "live      Secret/db" in site.run("explain", "--format=table").stdout


@pytest.mark.parametrize("has_kustomization", [True, False])
def test_the_patches_are_removed_to_the_same_bytes(tmp_path, has_kustomization):
    own = {"kind": "ConfigMap", "name": "absent", "optional": True}
    labelled = external_secret("api", metadata={"labels": {"team": "shop"}})
    plain = workload(template(container(secrets=["api"])), name="plain")
    objects = (DB, labelled, release(web=["db", "api"], valuesFrom=[own]), plain)
    files = {} if has_kustomization else {"app/kustomization.yaml": None}
    site = Site(tmp_path, *objects, files=files, followRotation=False)
    original = site.files()
    site.settle()
    before = site.files()
    site.edit(".krm-reloader.yaml", "false", "true")
    site.run("check", code=3)
    site.settle()
    assert site.entries() == [("absent", ""), ("api", "web"), ("db", "web")]
    assert stamps_by_workload(site.built().values()).keys() == {"shop/plain"}
    site.edit(".krm-reloader.yaml", "true", "false")
    site.settle()
    assert site.files() == before
    site.stamp("--follow-rotation")
    site.run("unstamp")
    assert site.files() == original


def test_each_secret_reaches_exactly_its_users(tmp_path):
    releases = release(web=["db", "api"], worker=["api"]), release("admin", web=[], worker=["db"])
    site = Site(tmp_path, DB, external_secret("api"), external_secret("unused"), *releases)
    site.settle()
    assert site.entries() == [("api", "web"), ("api", "worker"), ("db", "web")]
    assert site.entries("admin") == [("db", "worker")]
    assert "target" not in site.built()["ExternalSecret", "unused"]["spec"]


def test_plan_shows_the_restarts_and_render_has_the_patches(tmp_path):
    site = Site(tmp_path / "git", followRotation=False)
    site.settle()
    site.commit()
    for path, old, new in [
        (".krm-reloader.yaml", "false", "true"),
        ("app/objects.yaml", ".password", ".user"),
    ]:
        site.edit(path, old, new)
        site.settle()
        plan = site.run("plan", "--format=json").stdout
        changes = json.loads(plan)["changes"]
        assert {change["name"] for change in changes if change["restarts"] != "no"} == {"shop-web"}
        assert "can start before" not in plan
        site.commit()
    site.run("render", "--out", tmp_path / "out")
    (file,) = (tmp_path / "out").rglob("app.yaml")
    assert load(file.read_text()) == list(site.built().values())


def test_a_guarded_stamp_fits_the_annotations_that_the_hash_brings(tmp_path):
    twice = [key_ref("cfg", "color"), key_ref("cfg", "color")]
    values = {"web": {"secrets": ["db"], "env": twice}}
    files = chart("(.podAnnotations | default nil)")
    site = Site(tmp_path, DB, release(values=values), *load(CONFIG), files=files)
    site.settle()
    assert (
        "op: add"
        in site.built()["HelmRelease", "shop"]["spec"]["postRenderers"][0]["kustomize"]["patches"][
            0
        ]["patch"]
    )


def with_provider(**provider):
    return store() | {"spec": {"provider": provider}}


def chart_makes(kind):
    return {"chart/templates/own.yaml": dump(thing("v1", kind, "own"))}


ONCE = {"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"}
IGNORING = kustomization("app", targetNamespace="shop", ignore=[{"paths": ["/spec/valuesFrom"]}])
LOGIN = {"auth": {"jwt": {"serviceAccountRef": {"name": "own"}}}}
PUSH = {"selector": {"secret": {"name": "db"}}, "data": [{"match": {"remoteRef": {}}}]}
MADE_BY_CHART = {"chart/templates/secret.yaml": dump(external_secret())}
UNINSTALL = {"remediation": {"strategy": "uninstall"}}
ELSEWHERE = {**DB, "metadata": {"name": "db", "namespace": "other"}}
DELIMITERS = {"extraArgs": {"template-left-delimiter": "[["}}
OPERATOR = release("external-secrets", web=[], values=DELIMITERS)
EXCEPTIONS = {
    "generator": ([external_secret(dataFrom=[GENERATOR]), release()], {}),
    "not-refreshed": ([external_secret(refreshPolicy="OnChange"), release()], {}),
    "merged": ([external_secret(target={"creationPolicy": "Merge"}), release()], {}),
    "immutable": ([external_secret(target={"immutable": True}), release()], {}),
    "template-unseen": ([external_secret("db", template_from("configMap", "a")), release()], {}),
    "made-by-chart": ([release(annotations={"reloader.stakater.com/auto": "true"})], MADE_BY_CHART),
    "no-values-path": ([DB, release()], chart("dict")),
    "no-values-path: null": (
        [DB, release(values={"web": {"secrets": ["db"], "podAnnotations": None}})],
        {},
    ),
    "uninstalls": ([DB, release(upgrade=UNINSTALL)], {}),
    "no-release": ([DB, workload(template(container(secrets=["db"])))], {}),
    "not-rendered": ([DB, release(annotations={"krm-reloader.dev/chart": "skip"})], {}),
    "may-be-absent": (
        [external_secret(target={"deletionPolicy": "Delete"}), release(values={"optional": True})],
        {},
    ),
    "pushed": (
        [DB, release(), thing("external-secrets.io/v1alpha1", "PushSecret", "p", spec=PUSH)],
        {},
    ),
    "not-applied: secret": ([external_secret(metadata={"annotations": ONCE}), release()], {}),
    "not-applied: release": ([DB, release(annotations=ONCE)], {}),
    "not-applied: ignored": ([DB, release()], cluster(IGNORING)),
    "waits-for-release: login": (
        [DB, release(), with_provider(aws=LOGIN)],
        chart_makes("ServiceAccount"),
    ),
    "waits-for-release: copy": (
        [
            external_secret("db", dataFrom=[{"extract": {"key": "own"}}]),
            release(),
            with_provider(kubernetes={"remoteNamespace": "shop"}),
        ],
        chart_makes("Secret"),
    ),
    "other-delimiters": ([DB, release(), OPERATOR], {}),
}


def assert_pointer(site, code):
    site.stamp()
    assert set(site.explain().values()) == {("pointer", code)}
    assert not site.patched_files()


@pytest.mark.parametrize("case", EXCEPTIONS)
def test_an_exception_stays_a_pointer_and_nothing_is_patched(tmp_path, case):
    objects, files = EXCEPTIONS[case]
    site = Site(tmp_path, *objects, files=files)
    assert_pointer(site, case.partition(":")[0])
    assert ANNOTATION.encode() in b"".join(site.files().values()) or case in (
        "no-release",
        "not-rendered",
    )


def test_a_secret_in_another_namespace_or_cluster_stays_a_pointer(tmp_path):
    placed = release(targetNamespace="other", releaseName="shop")
    assert_pointer(
        Site(tmp_path / "a", ELSEWHERE, placed, apps=[kustomization("app")]), "other-namespace"
    )
    remote = {"kubeConfig": {"secretRef": {"name": "edge"}}}
    apps = [
        kustomization("app", targetNamespace="flux-system"),
        kustomization("edge", targetNamespace="flux-system", **remote),
    ]
    site = Site(tmp_path / "b", release(**remote), apps=apps, files=app("edge", DB))
    assert_pointer(site, "other-cluster")


def test_a_secret_that_does_not_rotate_by_itself_is_no_blocker(tmp_path):
    site = Site(tmp_path, external_secret(refreshInterval="0"), release())
    assert json.loads(site.run("explain", "--format=json").stdout)["canRemoveController"] == "yes"
    assert (
        "a rotation does not restart the pods: its ExternalSecret has"
        in site.run("explain", "--format=table").stdout
    )


WAITING = kustomization("other", targetNamespace="shop", dependsOn=[{"name": "app"}])
WAITED = kustomization("app", targetNamespace="shop", wait=True)
CHECK = {"kind": "HelmRelease", "name": "shop", "namespace": "shop"}
CALLS_SHOP = with_provider(vault={"server": "http://shop.shop.svc:8200"})


@pytest.mark.parametrize(
    ("own", "other", "declared", "is_followed"),
    [
        ([], [DB], WAITED, False),
        ([], [DB], APP, True),
        ([], [DB], kustomization("app", targetNamespace="shop", healthChecks=[CHECK]), False),
        ([DB], [store()], WAITED, False),
        ([DB], [release("external-secrets", web=[])], WAITED, False),
        (
            [DB, release("external-secrets", web=[], dependsOn=[{"name": "shop"}])],
            [config_map()],
            APP,
            False,
        ),
        ([DB, CALLS_SHOP], [config_map()], APP, False),
        ([DB, store()], [config_map()], WAITED, True),
    ],
)
def test_nothing_that_the_secret_needs_may_wait_for_the_release(
    tmp_path, own, other, declared, is_followed
):
    site = Site(tmp_path, release(), *own, apps=[declared, WAITING], files=app("other", *other))
    expected = ("live", None) if is_followed else ("pointer", "waits-for-release")
    assert site.explain() == {"shop-web/db": expected}


@pytest.mark.parametrize(
    ("code", "secret", "values", "files"),
    [
        ("fields-unknown", external_secret("db", {"data": {"a": "{{ toJson . }}"}}), {}, {}),
        ("shared-path", DB, {}, chart("$.Values.podAnnotations")),
        (
            "some-keys",
            external_secret(),
            {"web": {"env": [key_ref("db", "user", kind="secret")]}},
            {},
        ),
        (
            None,
            external_secret(data=PASSWORD),
            {"web": {"env": [key_ref("db", "password", kind="secret")]}},
            {},
        ),
    ],
)
def test_explain_says_when_the_restart_is_wider(tmp_path, code, secret, values, files):
    site = Site(tmp_path, secret, release(values=values), files=files)
    assert site.explain() == {"shop-web/db": ("live", code)}


def test_an_ignored_secret_is_left_out(tmp_path):
    assert Site(tmp_path, ignoreSources=["Secret/db"]).settle() == []


def test_a_generator_in_any_app_that_builds_the_same_file_stops_the_patch(tmp_path):
    generate = [{"op": "replace", "path": "/spec/dataFrom", "value": [GENERATOR]}]
    patches = [{"target": {"kind": "ExternalSecret"}, "patch": json.dumps(generate)}]
    twin = kustomization("twin", "./app", targetNamespace="twin", patches=patches)
    assert_pointer(Site(tmp_path / "a", apps=[APP, twin]), "generator")
    overlay = {"twin/kustomization.yaml": dump({"resources": ["../app"], "patches": patches})}
    apps = [APP, kustomization("twin", targetNamespace="twin")]
    site = Site(tmp_path / "b", apps=apps, files=overlay)
    site.settle()
    assert set(site.explain().values()) <= {("pointer", "shared"), ("pointer", "generator")}
    assert not site.patched_files()


def test_variables_pass_through_the_patch(tmp_path):
    metadata = {"labels": {"zone": "${ZONE}"}, "annotations": {"price": "$${PRICE}"}}
    secrets = [
        external_secret("${APP}", metadata=metadata),
        external_secret("url", {"data": {"URL": "{{ .password }}@${ZONE}"}}),
    ]
    variables = {"postBuild": {"substitute": {"APP": "db", "ZONE": "east"}}}
    declared = kustomization("app", targetNamespace="shop", **variables)
    site = Site(tmp_path, *secrets, release(web=["db", "url"]), apps=[declared])
    site.settle()
    copied = site.built(declared)["ExternalSecret", "db"]["spec"]["target"]["template"]["metadata"]
    assert (copied["labels"]["zone"], copied["annotations"]) == ("east", {"price": "${PRICE}"})
    site.edit("clusters/prod/apps.yaml", "east", "west")
    assert site.settle() == [f"app/{STAMPS}"]


@pytest.fixture
def two_apps(tmp_path):
    """The ExternalSecret is in the app `other`, and both apps have their patch."""
    site = Site(tmp_path, release(), apps=[APP, WAITING], files=app("other", DB))
    site.settle()
    assert site.patched_files() == {f"app/{STAMPS}", f"other/{STAMPS}"}
    return site


def test_both_patches_are_kept_while_the_run_cannot_see_or_leaves_alone(two_apps):
    for arguments in (
        ["--ignore-apps=flux-system/app"],
        ["--ignore-apps=flux-system/other"],
        ["--ignore-workloads=Deployment/shop-web"],
        ["--apps=flux-system/other", "--no-follow-rotation"],
    ):
        assert two_apps.stamp(*arguments) == [], arguments
    two_apps.edit("app/objects.yaml", "./chart", "./absent")
    assert two_apps.stamp() == []


def test_no_entry_is_written_for_a_hash_that_the_run_may_not_write(tmp_path):
    site = Site(tmp_path, release(), apps=[APP, WAITING], files=app("other", DB))
    site.settle("--apps=flux-system/app")
    assert not site.patched_files()


def test_a_secret_that_gains_a_generator_loses_both_patches(two_apps):
    (two_apps.folder / "other/objects.yaml").write_text(dump(external_secret(dataFrom=[GENERATOR])))
    assert_pointer(two_apps, "generator")


def test_no_restart_leaves_the_patches_for_later(tmp_path):
    site = Site(tmp_path)
    assert site.stamp("--no-restart") == [".krm-reloader.baseline.yaml"]
    assert site.stamp() == []
    (blocker,) = json.loads(site.run("explain", "--format=json").stdout)["blockers"]
    assert blocker["name"] == "shop-web"
    site.stamp("--drop-baseline")
    assert site.files()[f"app/{STAMPS}"].decode() == GOLDEN
    site.commit()
    site.edit("app/objects.yaml", "{{ .password }}", "{{.password}}")
    assert site.stamp("--no-restart") == []


def test_a_suspended_app_gets_no_first_patch_and_keeps_a_committed_patch(two_apps):
    suspended = kustomization("other", targetNamespace="shop", suspend=True)
    (two_apps.folder / "clusters/prod/apps.yaml").write_text(dump(APP, suspended))
    assert two_apps.stamp() == []
    two_apps.run("unstamp")
    assert_pointer(two_apps, "app-waits")
