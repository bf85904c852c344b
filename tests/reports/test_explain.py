import json
import os
import pty
import re
import subprocess

import pytest

from tests.support.objects import (
    config_map,
    container,
    dump,
    key_ref,
    sha,
    template,
    thing,
    workload,
)
from tests.support.programs import BUNDLES, bundle, cli

WEB = workload(
    template(container(secrets=["tls", "gone", "noisy"], env=[key_ref("cfg", "a")])),
    namespace="shop",
    annotations={"secrets.exclude.reloader.stakater.com/reload": "noisy"},
)
APP = dump(
    config_map(data={"a": "1", "b": "2"}),
    thing("v1", "Secret", "tls"),
    WEB,
    workload(name="worker", spec={"paused": True}),
    workload(name="migrate", kind="Job", api_version="batch/v1"),
)


def explain(*flags, text=APP, **options):
    return cli("explain", "--quiet", *flags, stdin=text, **options)


def test_the_table():
    assert (
        explain().stdout
        == """\
  COVERAGE  SOURCE         KEYS
Deployment/shop/web
  content   ConfigMap/cfg  a
  missing   Secret/gone    all
  excluded  Secret/noisy   all
              because it is listed in the workload's Reloader exclude annotation
  pointer   Secret/tls     all
              uncertain: it is empty, so something outside Git may fill it in
Deployment/worker
  content   ConfigMap/cfg  all
  note: it is paused, so no pod restarts until you resume it
Job/migrate
  skipped: a Job is stamped only if it has a Reloader annotation

Can I remove the controller?
No: Reloader is still needed for 1 workload.
Covered: 1. Not tracked: 1.

A ConfigMap or Secret is not in the input (1):
  Deployment/shop/web: Secret/gone
  Fix: add the missing object, or run repo lock --export FILE --update LOCK, and
    list the file LOCK in the repo.locks setting.
A ConfigMap or Secret may have data in the cluster that is not in Git (1):
  Deployment/shop/web: Secret/tls: it is empty, so something outside Git may
    fill it in
  Fix: if the object's data comes only from Git, list the object in the
    ignoreSources setting; otherwise run repo lock --export FILE --update LOCK,
    and list the file LOCK in the repo.locks setting.

repo lock needs an HMAC key in KRM_RELOADER_HMAC_KEY, and --cluster NAME if the
repository has several clusters.
To limit Reloader to the objects listed above, give it these flags:
  --namespaces=shop --resources-to-ignore=configmaps
"""
    )


def test_the_json():
    web, _, job = json.loads(explain("--format=json").stdout)["workloads"]
    assert (web["kind"], web["namespace"], web["name"], web["skipped"]) == (
        "Deployment",
        "shop",
        "web",
        None,
    )
    assert web["sources"][0] == {
        "kind": "ConfigMap",
        "name": "cfg",
        "keys": ["a"],
        "coverage": "content",
        "optional": False,
        "hash": sha({"a": "1"}),
        "via": ["spec.template.spec.containers[0].env[0].valueFrom.configMapKeyRef"],
    }
    assert [(s["coverage"], s["keys"], s["hash"]) for s in web["sources"][1:]] == [
        ("missing", None, None),
        ("excluded", None, None),
        ("pointer", None, sha({})),
    ]
    assert (job["skipped"], job["sources"]) == (
        "a Job is stamped only if it has a Reloader annotation",
        [],
    )


def test_the_graph():
    assert (
        explain("--format=mermaid", "--source=cfg").stdout
        == """\
flowchart LR
  w0["Deployment/shop/web"]
  s0(["ConfigMap/cfg"])
  s0 -->|"a"| w0
  w1["Deployment/worker"]
  s1(["ConfigMap/cfg"])
  s1 --> w1
"""
    )


@pytest.mark.parametrize(
    ("flag", "names"),
    [
        ("--workload=web", ["web"]),
        ("--workload=deployment/w*", ["web", "worker"]),
        ("--workload=Deployment/shop/web", ["web"]),
        ("--source=ConfigMap/cfg", ["web", "worker"]),
        ("--source=ConfigMap/cfg/b", ["worker"]),
        ("--source=gone", ["web"]),
    ],
)
def test_narrowing(flag, names):
    assert [
        row["name"] for row in json.loads(explain("--format=json", flag).stdout)["workloads"]
    ] == names


def test_a_source_ends_with_who_restarts():
    assert explain("--source=noisy").stdout.endswith("Editing it restarts 0 workloads.\n")
    assert explain("--source=ConfigMap/cfg/a").stdout.endswith(
        "Editing it restarts 1 workload:\n  Deployment/shop/web\n"
        "These workloads get a new stamp, but their running pods do not restart:\n"
        "  Deployment/worker: is paused, so no pod restarts until you resume it\n"
    )


def test_narrowing_to_nothing_is_an_error():
    assert 'did you mean "Deployment/web"?' in explain("--workload=Deployment/wbe", code=1).stderr


def test_it_names_the_parameters_that_restart():
    text = dump(
        config_map(data={"a.json": '{"live": 1, "port": 2}'}),
        workload(template(container(), volumes=[{"name": "v", "configMap": {"name": "cfg"}}])),
    )
    rule = "--config-files=[{configMap: cfg, key: a.json, dynamic: [live]}]"
    assert (
        "in the file a.json, these parameters trigger a restart: port\n"
        in explain(rule, text=text).stdout
    )


@pytest.mark.parametrize("name", BUNDLES)
def test_the_corpus_fits_80_columns_with_every_name_whole(name):
    table = explain(text=bundle(name), env={"COLUMNS": "80"}).stdout
    assert max(map(len, table.splitlines())) <= 80
    for row in json.loads(explain("--format=json", text=bundle(name)).stdout)["workloads"]:
        assert row["name"] in table
        assert row["skipped"] or all(source["name"] in table for source in row["sources"])


HOSTILE = 'x"]\n  click w0 href `<b>[red]\x1b[2J%%{init}%% #35; __a__'
HOSTILE_APP = dump(
    config_map(HOSTILE, data={HOSTILE: "1"}),
    workload(template(container(env=[key_ref(HOSTILE, HOSTILE)])), name=HOSTILE),
)


def test_names_stay_text_in_the_graph():
    lines = explain("--format=mermaid", text=HOSTILE_APP).stdout.splitlines()
    label = r'"(?:[A-Za-z0-9 /.,()-]|#\d+;)+"'
    assert len(lines) == 4
    assert re.fullmatch(
        rf"  w0\[{label}\]  s0\(\[{label}\]\)  s0 -->\|{label}\| w0", "".join(lines[1:])
    )


@pytest.mark.parametrize("form", ["table", "json"])
def test_names_stay_text_in_a_terminal(form):
    printed = explain(f"--format={form}", text=HOSTILE_APP).stdout
    assert "[red]" in printed
    assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_follows_the_terminal_and_no_color(no_color, coloured):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run(
        ["krm-reloader", "explain", "--quiet"],
        input=APP.encode(),
        stdout=theirs,
        env=env,
        check=True,
    )
    printed = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[" in printed) == coloured


def rollout(**more):
    return thing("argoproj.io/v1alpha1", "Rollout", "r", **more)


def test_a_workload_that_cannot_be_stamped_needs_the_controller():
    annotations = {"reloader.stakater.com/rollout-strategy": "restart"}
    text = dump(config_map(), rollout(annotations=annotations, spec={"template": template()}))
    assert "A workload cannot be stamped (1):\n  Rollout/r: " in cli("explain", stdin=text).stdout


def test_a_rollout_is_restarted_through_what_it_refers_to():
    referrer = rollout(spec={"workloadRef": {"kind": "Deployment", "name": "web"}})
    shown = cli("explain", stdin=dump(config_map(), workload(), referrer)).stdout
    assert "\nYes: " in shown


def test_a_pattern_that_matches_nothing_needs_the_controller():
    user = workload(annotations={"secret.reloader.stakater.com/reload": "vault-.*"})
    shown = cli("explain", stdin=dump(config_map(), user)).stdout
    assert "not in the input (1):\n  Deployment/web: Secret/vault-.*\n" in shown
