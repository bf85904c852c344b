"""Stakater Reloader and krm-reloader, given the same workloads, flags and edits."""

import contextlib
import hashlib
import itertools

import pytest

from tests.e2e.controllers import deployment, revisions, running, wait_for
from tests.support.objects import (
    config_map,
    container,
    dump,
    key_ref,
    load,
    secret,
    stamps_by_name,
    stamps_in,
    template,
    thing,
)
from tests.support.programs import cli

AUTO = "reloader.stakater.com/auto"
SEARCH = "reloader.stakater.com/search"
RELOAD = "configmap.reloader.stakater.com/reload"
EXCLUDE = "configmaps.exclude.reloader.stakater.com/reload"

# Each of these stands once on a workload and once on a pod template.
ANNOTATIONS = {
    "none": {},
    "auto": {AUTO: "true"},
    "auto-capital": {AUTO: "True"},
    "auto-one": {AUTO: "1"},
    "auto-yes": {AUTO: "yes"},
    "auto-empty": {AUTO: ""},
    "auto-false": {AUTO: "false"},
    "typed": {f"configmap.{AUTO}": "true"},
    "typed-secret": {f"secret.{AUTO}": "true"},
    "typed-false": {f"configmap.{AUTO}": "false"},
    "typed-false-auto": {f"configmap.{AUTO}": "false", AUTO: "true"},
    "typed-auto-false": {f"configmap.{AUTO}": "true", AUTO: "false"},
    "search": {SEARCH: "true"},
    "search-capital": {SEARCH: "True"},
    "list": {RELOAD: " cfg ,\nunreferenced"},
    "list-secret": {"secret.reloader.stakater.com/reload": "sec"},
    "list-auto-false": {RELOAD: "cfg", AUTO: "false"},
    "list-star": {RELOAD: "*-cfg"},
    "list-star-last": {RELOAD: "matched-*"},
    "list-alternatives": {RELOAD: "unref|ched-cfg"},
    "list-class": {RELOAD: "[[:alpha:]]{3}"},
    "list-ignored": {RELOAD: "ignored"},
    "exclude": {AUTO: "true", EXCLUDE: "cfg, other"},
    "exclude-pattern": {AUTO: "true", EXCLUDE: "c.*"},
    "exclude-secret": {AUTO: "true", "secrets.exclude.reloader.stakater.com/reload": "sec"},
    "renamed": {"example.com/auto": "true"},
}
# A workload's own annotations, then those of its pod template.
MIXED = {
    "mixed-false-true": ({AUTO: "false"}, {AUTO: "true"}),
    "mixed-list-auto": ({RELOAD: "unreferenced"}, {AUTO: "true"}),
    "mixed-exclude-auto": ({EXCLUDE: "cfg"}, {AUTO: "true"}),
}


def mounting(volume, **mount):
    """A pod whose second container mounts the volume."""
    reader = container("reader", volumeMounts=[{"name": "v", "mountPath": "/v", **mount}])
    return template(container(), reader, volumes=[{"name": "v", **volume}])


CFG_VOLUME = {"configMap": {"name": "cfg"}}
PROJECTED = {"projected": {"sources": [CFG_VOLUME, {"secret": {"name": "sec"}}]}}
REFERENCES = {
    "key": template(
        container(env=[key_ref("cfg", "a"), {**key_ref("sec", "a", kind="secret"), "name": "B"}])
    ),
    "second-container": template(container(), container("reader", config_maps=["cfg"])),
    "init": template(container(), initContainers=[container("init", config_maps=["cfg"])]),
    "volume": mounting(CFG_VOLUME),
    "secret-volume": mounting({"secret": {"secretName": "sec"}}),
    "projected": mounting(PROJECTED),
    "items": mounting({"configMap": {"name": "cfg", "items": [{"key": "a", "path": "a"}]}}),
    "sub-path": mounting(CFG_VOLUME, subPath="a"),
    "unmounted": template(container(), volumes=[{"name": "v", **CFG_VOLUME}]),
    "pull-secret": template(container(), imagePullSecrets=[{"name": "sec"}]),
}
EDITS = ["cfg/a", "cfg/b", "cfg/label", "sec/a", "matched-cfg/a", "ignored/a", "unreferenced/a"]


def workloads():
    def reading_all(annotations):
        reader = container(config_maps=["cfg", "matched-cfg", "ignored"], secrets=["sec"])
        return template(reader, annotations=annotations)

    for name, annotations in ANNOTATIONS.items():
        yield deployment(name, reading_all(None), annotations=annotations)
        yield deployment(f"{name}-on-pods", reading_all(annotations))
    for name, (own, of_pods) in MIXED.items():
        yield deployment(name, reading_all(of_pods), annotations=own)
    for name, pods in REFERENCES.items():
        yield deployment(name, pods, annotations={AUTO: "true"})
    yield deployment("stateful", kind="StatefulSet", annotations={AUTO: "true"})
    daemon = deployment("daemon", kind="DaemonSet", annotations={AUTO: "true"})
    del daemon["spec"]["replicas"]
    yield daemon


def sources(edited):
    """Return the sources after the edits, each of which is named `source/key`."""

    def data(name):
        return {key: "né;w" if f"{name}/{key}" in edited else "old" for key in ("a", "a.b", "b")}

    labels = {"tier": "web", "edited": str("cfg/label" in edited)}
    match, ignore = ({f"reloader.stakater.com/{key}": "true"} for key in ("match", "ignore"))
    return [
        config_map("cfg", data("cfg"), labels=labels, binaryData={"blob": "AP8Q"}),
        secret("sec", {"a.b": "\0"}, stringData=data("sec")),
        config_map("matched-cfg", data("matched-cfg"), annotations=match),
        config_map("ignored", data("ignored"), annotations=ignore),
        config_map("unreferenced", data("unreferenced")),
    ]


def templates(objects):
    return {
        item["metadata"]["name"]: item["spec"]["template"] for item in objects if "spec" in item
    }


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


class Reloader:
    """The controller, and a canary that shows when it has worked through its queues."""

    def __init__(self, cluster, kinds):
        self.cluster = cluster
        self.kinds = kinds
        self.namespace = cluster.new_namespace()
        cluster.kubectl("label", "namespace", self.namespace, "tier=web")
        self.counter = itertools.count()
        lists = {f"{kind}.reloader.stakater.com/reload": "canary" for kind in kinds}
        canary = deployment("canary", template(container()), annotations=lists)
        cluster.apply(dump(canary), "-n", self.namespace)

    def edit_canary(self):
        """Edit the canary's sources, and return the hash that the controller will write."""
        value = str(next(self.counter))
        made = (
            make("canary", {"a": value}, labels={"tier": "web"}) for make in (config_map, secret)
        )
        self.cluster.apply(dump(*made), "-n", self.namespace)
        return hashlib.sha1(f"a={value}".encode()).hexdigest()

    def canary_hashes(self):
        canary = self.cluster.get("deployment/canary", "-n", self.namespace)
        return list(stamps_in(canary).values())

    def is_watching(self):
        """What it lists at start-up is no edit to it, so this edits again on each call."""
        self.edit_canary()
        return len(self.canary_hashes()) == len(self.kinds)

    def catch_up(self):
        expected = [self.edit_canary()] * len(self.kinds)
        wait_for(lambda: self.canary_hashes() == expected, self.canary_hashes)


@contextlib.contextmanager
def reloader(cluster, home, *flags):
    ignores_secrets = "--resources-to-ignore=secrets" in flags
    controller = Reloader(cluster, ["configmap"] if ignores_secrets else ["configmap", "secret"])
    with running(cluster, home, "reloader", *flags, is_ready=controller.is_watching):
        yield controller


def stamped(objects, *flags):
    return cli("--edition=2", *flags, stdin=dump(*objects)).stdout


def live_templates(cluster, namespace):
    return templates(cluster.get("deployments,statefulsets,daemonsets", "-n", namespace)["items"])


# The differences that docs/migration.md lists, as (workload, edit).
UNUSED_KEYS = {("key", "cfg/b"), ("items", "cfg/b"), ("sub-path", "cfg/b")}
EXCLUDED_ON_PODS = {
    ("exclude-on-pods", "cfg/a"),
    ("exclude-on-pods", "cfg/b"),
    ("exclude-secret-on-pods", "sec/a"),
}
UNMOUNTED = {("unmounted", "cfg/a"), ("unmounted", "cfg/b")}
LISTED = UNUSED_KEYS | EXCLUDED_ON_PODS
LISTED_FOR_CONFIG_MAPS = {(name, edit) for name, edit in LISTED if edit != "sec/a"}


@pytest.mark.parametrize(
    ("flags", "only_by_controller"),
    [
        ("--auto-reload-all=false", LISTED),
        ("--auto-reload-all=true", LISTED),
        ("--auto-reload-all=false --resources-to-ignore=secrets", LISTED_FOR_CONFIG_MAPS),
        ("--auto-reload-all=false --resource-label-selector=tier:web", LISTED_FOR_CONFIG_MAPS),
    ],
    ids=["annotated", "all", "no-secrets", "selector"],
)
def test_the_controller_restarts_the_workloads_whose_stamps_move(
    cluster, namespace, tmp_path, flags, only_by_controller
):
    restarted, moved = play(cluster, namespace, tmp_path, flags.split())
    assert {("auto", "cfg/a"), ("stateful", "cfg/a"), ("daemon", "cfg/b")} <= restarted
    assert restarted - moved == only_by_controller
    assert moved - restarted == UNMOUNTED


def test_a_renamed_annotation_means_the_same_to_both(cluster, namespace, tmp_path):
    flags = ["--auto-reload-all=false", "--auto-annotation=example.com/auto"]
    restarted, moved = play(cluster, namespace, tmp_path, flags)
    assert ("renamed", "cfg/a") in restarted
    assert ("auto", "cfg/a") not in restarted
    assert restarted == moved


def play(cluster, namespace, home, flags):
    """Make each edit. Return the (workload, edit) that restarted, and those whose stamps moved."""
    restarted, moved = set(), set()
    cluster.apply(dump(*sources([]), *workloads()), "-n", namespace, server_side=True)

    def look(edited):
        rendered = stamped([*sources(edited), *workloads()], *flags)
        return live_templates(cluster, namespace), templates(load(rendered))

    with reloader(cluster, home, *flags) as controller:
        live, rendered = look([])
        for count, edit in enumerate(EDITS, 1):
            cluster.apply(dump(*sources(EDITS[:count])), "-n", namespace)
            controller.catch_up()
            old_live, old_rendered = live, rendered
            live, rendered = look(EDITS[:count])
            restarted |= {(name, edit) for name in changed(old_live, live)}
            moved |= {(name, edit) for name in changed(old_rendered, rendered)}
    return restarted, moved


@pytest.mark.parametrize("flag", ["--namespaces-to-ignore={}", "--namespace-selector=tier:web"])
def test_both_leave_the_same_namespaces_alone(cluster, tmp_path, flag):
    tiers = {cluster.new_namespace(): tier for tier in ("web", "batch")}
    watched, ignored = tiers

    def objects(color):
        for name, tier in tiers.items():
            yield thing("v1", "Namespace", name, labels={"tier": tier})
            yield config_map(data={"color": color}, namespace=name)
            yield deployment(name, namespace=name, annotations={AUTO: "true"})

    cluster.apply(dump(*objects("red")))
    with reloader(cluster, tmp_path, flag.format(ignored)) as controller:
        cluster.apply(dump(*objects("blue")))
        controller.catch_up()
    assert revisions(cluster, watched) | revisions(cluster, ignored) == {watched: 2, ignored: 1}
    assert list(stamps_by_name(stamped(objects("blue"), flag.format(ignored)))) == [watched]


def test_only_the_controller_runs_a_job_again(cluster, namespace, tmp_path):
    job = {"suspend": True, "template": template(restartPolicy="Never")}
    schedule = {"schedule": "@yearly", "jobTemplate": {"spec": job}}
    batch = [
        thing("batch/v1", "Job", "once", annotations={AUTO: "true"}, spec=job),
        thing("batch/v1", "CronJob", "yearly", annotations={AUTO: "true"}, spec=schedule),
    ]
    cluster.apply(dump(*sources([]), *batch), "-n", namespace)
    first_run = cluster.get("job/once", "-n", namespace)["metadata"]["uid"]
    with reloader(cluster, tmp_path) as controller:
        cluster.apply(dump(*sources(["cfg/a"])), "-n", namespace)
        controller.catch_up()
    jobs = [item["metadata"] for item in cluster.get("jobs", "-n", namespace)["items"]]
    assert [metadata["name"].split("-")[0] for metadata in jobs] == ["once", "yearly"]
    assert jobs[0]["uid"] != first_run
    assert stamps_in(cluster.get("cronjob/yearly", "-n", namespace)) == {}
    assert list(stamps_by_name(stamped([*sources([]), *batch]))) == ["yearly"]


def shared_app(edited):
    """Stamped sources and workloads, as two streams, for both tools to watch."""
    pods = {name: REFERENCES[name] for name in REFERENCES if name != "unmounted"}
    auto = [deployment(name, pods[name], annotations={AUTO: "true"}) for name in pods]
    listed = deployment("listed", template(container()), annotations={RELOAD: "cfg"})
    objects = load(stamped([*sources(edited), *auto, listed], "--hash=reloader"))
    return (
        dump(*(item for item in objects if "spec" not in item)),
        dump(*(item for item in objects if "spec" in item)),
    )


@pytest.mark.parametrize("first", ["controller", "apply"])
def test_with_the_reloader_hash_one_change_restarts_once(cluster, namespace, tmp_path, first):
    cluster.apply("---\n".join(shared_app([])), "-n", namespace)
    readers = {
        "cfg/a": set(revisions(cluster, namespace)) - {"secret-volume", "pull-secret"},
        "sec/a": {"key", "secret-volume", "projected"},
    }
    with reloader(cluster, tmp_path) as controller:
        for count, edit in enumerate(readers, 1):
            before = revisions(cluster, namespace)
            new_sources, new_workloads = shared_app(list(readers)[:count])
            if first == "apply":
                cluster.apply(new_workloads, "-n", namespace)
            cluster.apply(new_sources, "-n", namespace)
            controller.catch_up()
            cluster.apply(new_workloads, "-n", namespace)
            expected = {name: before[name] + (name in readers[edit]) for name in before}
            assert revisions(cluster, namespace) == expected


@pytest.mark.parametrize(
    ("flags", "edits"),
    [([], ["cfg/a"]), (["--hash=reloader"], ["cfg/a", "sec/a"])],
    ids=["the hash differs", "two sources at once"],
)
def test_when_the_controller_is_first_these_restart_twice(
    cluster, namespace, tmp_path, flags, edits
):
    web = deployment("web", REFERENCES["key"], annotations={AUTO: "true"})
    cluster.apply(stamped([*sources([]), web], *flags), "-n", namespace)
    with reloader(cluster, tmp_path) as controller:
        for count in range(len(edits)):
            cluster.apply(dump(*sources(edits[: count + 1])), "-n", namespace)
            controller.catch_up()
            revisions(cluster, namespace)
        cluster.apply(stamped([*sources(edits), web], *flags), "-n", namespace)
        assert revisions(cluster, namespace) == {"web": 3}


def test_a_server_side_apply_conflicts_once_the_controller_has_written(
    cluster, namespace, tmp_path
):
    def app(*edited):
        web = deployment("web", annotations={AUTO: "true"})
        return stamped([*sources(edited), web], "--hash=reloader")

    cluster.apply(app(), "-n", namespace, server_side=True)
    with reloader(cluster, tmp_path) as controller:
        cluster.apply(dump(*sources(["cfg/a"])), "-n", namespace, server_side=True)
        controller.catch_up()
    cluster.apply(app("cfg/a"), "-n", namespace, server_side=True)
    refused = cluster.apply(app("cfg/b"), "-n", namespace, server_side=True, code=1)
    assert "STAKATER_CFG_CONFIGMAP" in refused.stderr
    cluster.apply(app("cfg/b"), "-n", namespace, "--force-conflicts", server_side=True)
    assert revisions(cluster, namespace) == {"web": 3}
