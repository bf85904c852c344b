"""Start a controller as a plain process, and read what the cluster made of its work."""

import contextlib
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.objects import container, template, workload
from tests.support.programs import require

PATIENCE_SECONDS = 240


def wait_for(probe, explain):
    """Return the first true result of `probe`. On a timeout, fail with what `explain` returns."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up waiting: {explain()}"
        time.sleep(0.5)
    return result


def folder_from(variable):
    """Return the folder that an environment variable names, or skip."""
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set: see docs/testing.md")
    return Path(os.environ[variable])


def install_crds(cluster, *names, subfolder=""):
    """Apply the folder of CRDs, and wait until the API server serves those named."""

    def missing():
        served = cluster.kubectl("api-resources", "--output=name", code=None).stdout.split()
        return set(names) - set(served)

    cluster.kubectl("apply", "--server-side", "-f", folder_from("KRM_RELOADER_CRDS") / subfolder)
    wait_for(lambda: not missing(), missing)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(cluster, home, program, *arguments, is_ready, env=()):
    """Run a program with `home` for its files and its log, and none of the user's variables."""
    (home / "tmp").mkdir(parents=True)
    own = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home / "tmp"}
    log = home / "log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [require(program), *map(str, arguments)],
            env={**own, "KUBECONFIG": cluster.kubeconfig, **dict(env)},
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        wait_for(lambda: process.poll() is not None or is_ready(), log.read_text)
        assert process.poll() is None, log.read_text()
        yield
    finally:
        process.kill()
        process.wait()


def deployment(name="web", pods=None, **more):
    """A workload that has no replica, and so is ready with no kubelet."""
    pods = pods or template(container(config_maps=["cfg"]))
    pods = {**pods, "metadata": {**pods["metadata"], "labels": {"app": name}}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}}
    return workload(pods, name=name, spec=spec, **more)


def revisions(cluster, namespace):
    """Return each Deployment's revision by name, once the controller manager has caught up."""

    def deployments():
        return cluster.get("deployments", "-n", namespace)["items"]

    def settled():
        listed = deployments()
        is_seen = all(
            item["status"].get("observedGeneration") == item["metadata"]["generation"]
            for item in listed
        )
        return is_seen and listed

    return {
        item["metadata"]["name"]: int(
            item["metadata"]["annotations"]["deployment.kubernetes.io/revision"]
        )
        for item in wait_for(settled, deployments)
    }
