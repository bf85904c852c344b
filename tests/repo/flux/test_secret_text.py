"""No output holds text that came from a Secret, and stamps are the same as without that care."""

import random

import pytest

from tests.support.flux_repos import STAMPS, Repository, cluster, folder, kustomization, merge_patch
from tests.support.objects import (
    config_map,
    container,
    dump,
    key_ref,
    load,
    reloader_config,
    secret,
    template,
    thing,
    workload,
)
from tests.support.programs import read_tree
from tests.support.releases import ReleaseRepository, release

pytestmark = pytest.mark.usefixtures("shared_builds")

# Each operator below leaves "zq" or "xj" of both values, in some case. No message has either.
OLD, NEW = "zqzq.oldxj.zqxj", "zqxj.newzq.xjzq"
OPERATORS = ["", "//./-", "^^", "^", ":1:7", "%%.*", "##*.", ":=fallback"]
FROM_SECRET = {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}
REPORTS = [
    ("explain", "--verbose"),
    ("explain", "--format=table"),
    *(("explain", f"--format={form}") for form in ("json", "mermaid")),
    ("plan", "--verbose"),
    *(("plan", f"--format={form}") for form in ("json", "markdown")),
]
# The command prints this path. A temporary folder's random name could hold "zq" or "xj".
RENDER = ("render", "--out", "../out")
SHOUTING = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: own}
data:
  {{ upper .Values.color }}: x
  app.properties: "{{ .Values.color }}=1"
"""


def holder(value, kind="Secret"):
    make = secret if kind == "Secret" else config_map
    return {"clusters/prod/vars.yaml": dump(make("vars", {"pw": value}, namespace="flux-system"))}


def say(repository, *arguments):
    done = repository.run(*arguments, code=None)
    assert "internal error" not in done.stderr
    return done.stdout + done.stderr


def assert_silent(repository, commands):
    for command in commands:
        text = say(repository, *command)
        leaks = [line for line in text.lower().splitlines() if "zq" in line or "xj" in line]
        assert not leaks, command


def make_objects(chance, variable):
    """A workload and its sources, with expressions in a random half of many places."""

    def spot(plain):
        expression = f"${{{variable}{chance.choice(OPERATORS)}}}"
        return plain + expression if chance.random() < 0.5 else plain

    name, key, namespace, store = spot("cfg"), spot("key"), spot("shop"), spot("db")
    env = [key_ref(name, key), {"name": spot("VAR"), "value": spot("v")}]
    main = container(spot("app"), config_maps=[name, spot("absent")], secrets=[store], env=env)
    notes = {
        spot("note"): spot("x"),
        "configmap.reloader.stakater.com/reload": f"{name}, {spot('b.*')}",
    }
    pods = template(main | {"image": spot("app:1")}, annotations={spot("a"): spot("b")})
    data = {key: spot("v"), "app.properties": f"{spot('port')}=1\nhost={spot('h')}\n"}
    spec = {"secretStoreRef": {"name": spot("s")}, "dataFrom": [{"extract": {"key": spot("k")}}]}
    return [
        workload(pods, name=spot("web"), namespace=namespace, annotations=notes),
        config_map(name, data, namespace=namespace),
        thing("external-secrets.io/v1", "ExternalSecret", store, namespace=namespace, spec=spec),
        thing("example.com/v1", spot("Widget"), spot("w"), spec={"version": spot("1-")}),
    ]


def make_files(seed, kind):
    chance = random.Random(seed)
    post_build = {"substituteFrom": [{"kind": kind, "name": "vars"}]}
    passed = {"substitute": {"passed": f"${{pw{chance.choice(['', '^^', '//./-'])}}}"}}
    image = template(container(image="app:${pw^^}", env=[{"name": "${pw}", "value": "1"}]))
    extra = chance.choice([{}, {"namePrefix": "${pw%%.*}-"}, {"targetNamespace": "${pw##*.}"}])
    patches = [merge_patch("Deployment", template=image)]
    child = kustomization("child", postBuild=passed, patches=patches, **extra)
    strategy = chance.choice(["annotations", "env-vars", "last-reloaded-from"])
    return {
        ".krm-reloader.yaml": dump(reloader_config(edition=2, strategy=strategy)),
        **cluster(kustomization("web", postBuild=post_build)),
        **holder(OLD, kind),
        **folder("web", {"all.yaml": dump(*make_objects(chance, "pw"), child)}),
        **folder("child", {"all.yaml": dump(*make_objects(chance, "passed"))}),
    }


@pytest.mark.parametrize("seed", [3, 9])
def test_a_planted_value_reaches_the_stamps_and_no_output(tmp_path, seed):
    repository = Repository(tmp_path / "secret", make_files(seed, "Secret"))
    assert_silent(repository, [("check",), ("stamp", "--verbose")])
    repository.commit()
    repository.write(holder(NEW))
    out = tmp_path / "out"
    assert_silent(repository, [("check",), ("stamp",), *REPORTS, RENDER])

    twin = Repository(tmp_path / "plain", make_files(seed, "ConfigMap"))
    twin.stamp(), twin.commit(), twin.write(holder(NEW, "ConfigMap")), twin.stamp()
    twin.run("render", "--out", tmp_path / "plain-out")
    assert "zq" in say(twin, "plan").lower()

    def of_apps(files):
        return {path: data for path, data in files.items() if "web" in path or "child" in path}

    def verdicts(of):
        changes = of.json("plan")["changes"]
        return sorted((c["action"], c["restarts"]) for c in changes if c["name"] != "vars")

    assert of_apps(repository.files()) == of_apps(twin.files())
    assert of_apps(read_tree(out)) == of_apps(read_tree(tmp_path / "plain-out")) != {}
    assert verdicts(repository) == verdicts(twin)


def with_parent(tmp_path, objects, value=OLD, files=None):
    parent = folder("web", {"all.yaml": dump(*objects)})
    app = cluster(kustomization("web", postBuild=FROM_SECRET))
    return Repository(tmp_path, app | holder(value) | parent | folder("child") | (files or {}))


def test_a_plan_names_the_field_and_not_the_value(tmp_path):
    pods = template(container(image="web:${pw//./-}"))
    repository = with_parent(tmp_path, [workload(pods)])
    repository.write(holder(NEW))
    assert "containers[app].image changes\n" in repository.run("plan").stdout
    assert repository.restarts()["web"] == "yes"


@pytest.mark.parametrize(
    "spec",
    [
        {"path": "./${pw}"},
        {"components": ["../${pw}"]},
        {"patches": [{"patch": "${pw}: [1]"}]},
        {
            "patches": [
                {
                    "patch": "- {op: test, path: '/${pw}', value: 1}",
                    "target": {"kind": "Deployment"},
                }
            ]
        },
        {"sourceRef": {"kind": "GitRepository", "name": "${pw}"}},
        {"postBuild": {"substitute": {"${pw}": "1"}}},
    ],
)
def test_a_child_that_cannot_be_built_quotes_no_secret(tmp_path, spec):
    repository = with_parent(tmp_path, [kustomization("child", **spec)])
    assert "flux-system/child" in say(repository, "explain", "--format=table")
    assert_silent(repository, [("stamp", "--verbose"), ("explain", "--format=json"), ("plan",)])


@pytest.mark.parametrize("value", ["*zqxj", "!zqxj x", "zq: xj: 1", "{zq: xj}", "[zq, xj]"])
def test_a_value_that_is_yaml_itself_is_not_shown(tmp_path, value):
    widget = thing("example.com/v1", "Widget", "w", spec={"version": "${pw}"})
    repository = with_parent(tmp_path, [widget], value="{a: b}")
    repository.write(holder(value))
    assert_silent(repository, [("plan", "--verbose")])


def test_an_error_that_does_not_depend_on_the_secret_is_printed(tmp_path):
    broken = {"child/kustomization.yaml": "resources: [absent.yaml]\n"}
    child = kustomization("child", postBuild={"substitute": {"passed": "${pw}"}})
    assert "absent.yaml" in with_parent(tmp_path, [child], files=broken).error("stamp")


def test_a_path_and_an_apps_name_can_come_from_a_secret(tmp_path):
    child = kustomization("app-${pw}", "./${pw:0:0}child")
    repository = with_parent(tmp_path / "repository", [child])
    assert "child/krm-reloader.stamps.yaml" in repository.stamp()
    assert_silent(repository, [*REPORTS, RENDER])
    assert f"clusters/prod/flux-system/app-{OLD}.yaml" in read_tree(tmp_path / "out")


def with_values(value, kind, way):
    """A release whose image, ConfigMap and second workload hold a value of `kind`."""
    workloads = {"web": {"uses": "cfg", "image": f"web:{value}"}, f"db-{value}": {"uses": "cfg"}}
    values = {"workloads": workloads, "color": value}
    make = secret if kind == "Secret" else config_map
    source = {"kind": kind, "name": "vars"}
    files = {"chart/templates/own.yaml": SHOUTING}
    if way == "variable":
        declared = release(values=load(dump(values).replace(value, "${pw}"))[0])
        app = kustomization("app", targetNamespace="shop", postBuild={"substituteFrom": [source]})
        return declared, files | cluster(app) | holder(value, kind)
    data = {"values.yaml": dump(values), "pw": value}
    if way == "targetPath":
        source |= {"valuesKey": "pw", "targetPath": "workloads.web.image"}
    listed = {"resources": ["release.yaml", "cfg.yaml", "vars.yaml"]}
    files |= {"app/vars.yaml": dump(make("vars", data)), "app/kustomization.yaml": dump(listed)}
    return release(valuesFrom=[source]), files


@pytest.mark.parametrize("way", ["variable", "valuesFrom", "targetPath"])
def test_a_release_shows_no_value_of_a_secret(tmp_path, way):
    declared, files = with_values(OLD, "Secret", way)
    repository = ReleaseRepository(tmp_path / "secret", declared, files=files)
    assert_silent(repository, [("stamp", "--verbose")])
    declared, files = with_values(OLD, "ConfigMap", way)
    twin = ReleaseRepository(tmp_path / "plain", declared, files=files)
    twin.stamp()
    assert repository.files()[f"app/{STAMPS}"] == twin.files()[f"app/{STAMPS}"]
    repository.commit()
    repository.write(
        with_values(NEW, "Secret", way)[1]
        | {"app/kustomization.yaml": repository.files()["app/kustomization.yaml"].decode()}
    )
    assert_silent(repository, [("stamp",), ("explain", "--format=json"), ("plan", "--verbose")])
    assert "containers[main].image changes\n" in repository.run("plan").stdout


def test_a_chart_that_fails_on_a_secrets_value_is_not_quoted(tmp_path):
    declared, files = with_values(OLD, "Secret", "valuesFrom")
    files["chart/templates/own.yaml"] = "{{ fail (upper .Values.color) }}"
    repository = ReleaseRepository(tmp_path, declared, files=files)
    assert "is hidden, because" in say(repository, "stamp")
    assert_silent(repository, [("stamp", "--verbose"), ("explain", "--format=json")])
