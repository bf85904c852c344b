"""Config that the program reloads by itself gets no stamp under edition 2."""

import pytest

from krm_reloader.kinds.live_config import LIVE_RULES
from tests.support.objects import Run, config_map, container, key_ref, template, thing, workload
from tests.support.programs import ROOT

VOLUMES = [{"name": "v", "configMap": {"name": "cfg"}}]


def mounting(image, path="/cfg", *, mount=(), **more):
    mounts = [{"name": "v", "mountPath": path, **dict(mount)}]
    return {**container(volumeMounts=mounts, **more), "image": image}


def pods(*containers, **spec):
    return workload(template(*containers, volumes=VOLUMES, **spec))


APP = mounting("app:1")
SIDECAR = mounting("example.com/x/configmap-reload:v1", "/watch", args=["-volume-dir=/watch/"])
LISTING = {"configmap.reloader.stakater.com/reload": "cfg"}

NO_RESTART = {
    "a sidecar": pods(APP, SIDECAR),
    "a sidecar with no arguments": pods(APP, mounting("prometheus-config-reloader@sha256:00")),
    "a watched file": pods(APP, mounting("config-reloader:1", args=["--config-file", "/cfg/a"])),
    "a native sidecar": pods(APP, initContainers=[{**SIDECAR, "restartPolicy": "Always"}]),
    "Argo CD's known hosts": pods(mounting("quay.io/argoproj/argocd:v3", "/app/config/ssh")),
    "Loki's runtime config": pods(mounting("grafana/loki:3", "/etc/loki/runtime-config")),
    "Mimir's runtime config": pods(mounting("grafana/mimir:2", "/var/mimir")),
    "Tempo's runtime config": pods(mounting("grafana/tempo:2", "/runtime-config")),
    "dashboards": pods(mounting("grafana/grafana", "/var/lib/grafana/dashboards/team")),
    "init scripts": pods(mounting("postgres:17", "/docker-entrypoint-initdb.d/")),
    "one init script": pods(
        mounting("mysql:9", "/docker-entrypoint-initdb.d/a.sql", mount={"subPath": "a"})
    ),
    "Alertmanager": thing(
        "monitoring.coreos.com/v1", "Alertmanager", "a", spec={"configMaps": ["cfg"]}
    ),
}
RESTART = {
    "no sidecar": pods(APP),
    "it watches another path": pods(APP, {**SIDECAR, "args": ["-volume-dir=/other"]}),
    "it only runs at the start": pods(APP, initContainers=[SIDECAR]),
    "read through env too": pods({**APP, "env": [key_ref("cfg", "a")]}, SIDECAR),
    "read through subPath": pods(mounting("app:1", mount={"subPath": "a"}), SIDECAR),
    "an init container may copy it": pods(APP, SIDECAR, initContainers=[APP]),
    "a reload list names it": pods(APP, SIDECAR, annotations=LISTING),
    "Loki's main config": pods(mounting("grafana/loki:3", "/etc/loki/config")),
    "another program at that path": pods(mounting("app:1", "/etc/loki/runtime-config")),
    "a dashboard through subPath": pods(
        mounting("grafana", "/var/lib/grafana/dashboards/a.json", mount={"subPath": "a"})
    ),
    "Prometheus": thing(
        "monitoring.coreos.com/v1", "Prometheus", "p", spec={"configMaps": ["cfg"]}
    ),
}


@pytest.mark.parametrize("given", NO_RESTART.values(), ids=NO_RESTART)
def test_it_loses_its_stamp_only_under_edition_2(given):
    old = Run(config_map(), given)
    assert (len(old.stamps), old.codes) == (1, ["edition-outdated"])
    new = Run(old.text, edition=2)
    assert (new.last, new.codes) == (given, [])


@pytest.mark.parametrize("given", RESTART.values(), ids=RESTART)
def test_in_doubt_it_restarts(given):
    old, new = Run(config_map(), given), Run(config_map(), given, edition=2)
    assert (len(new.stamps), new.text, old.codes) == (1, old.text, [])


def test_an_immutable_source_never_reloads():
    assert Run(config_map(immutable=True), pods(APP, SIDECAR), edition=2).stamps


@pytest.mark.parametrize("rule", LIVE_RULES, ids=lambda rule: rule.source)
def test_the_docs_give_each_rule_with_its_source(rule):
    project = rule.source.partition(":")[0]
    (line,) = [
        line
        for line in (ROOT / "docs/editions.md").read_text().splitlines()
        if f"{project}: " in line and f"`{rule.image.removesuffix(':*')}`" in line + "``"
        if all(f"`{field}`" in line for *_, field in rule.fields)
    ]
    assert all(f"`{path}`" in line for path in rule.paths)
