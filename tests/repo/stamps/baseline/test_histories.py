"""In random histories, a pod template changes when its config does, and at no other time.

Two clusters build one folder. `web` uses a ConfigMap of that folder, which holds a variable of each
cluster. `api` uses an optional ConfigMap that each cluster has in a folder of its own.
"""

import os
import random
import re

import pytest

from tests.support.baselines import BASELINE, config
from tests.support.flux_repos import STAMPS, Repository, cluster, folder, kustomization
from tests.support.objects import config_map, container, dump, load, template, workload
from tests.support.programs import run

CLUSTERS = ("eu", "us")
PODS = [(name, pod) for name in CLUSTERS for pod in ("web", "api")]
OPTIONAL = container(envFrom=[{"configMapRef": {"name": "own", "optional": True}}])
CHOICES = {
    "color": ("red", "blue"),
    **{f"{name} level": ("info", "debug") for name in CLUSTERS},
    **{f"{name} own": ("a", "b", None) for name in CLUSTERS},
}


def write_files(state):
    """Each value has a file of its own, so that only equal keys conflict in a merge."""
    files = {"shared/cfg.yaml": dump(config_map(data={"a": state["color"], "b": "${LEVEL}"}))}
    for name in CLUSTERS:
        variables = {"substitute": {"LEVEL": state[f"{name} level"]}}
        shared = kustomization("shared", targetNamespace="shop", postBuild=variables)
        files |= cluster(shared, kustomization(name, targetNamespace="shop"), name=name)
        own = state[f"{name} own"]
        files[f"{name}/own.yaml"] = dump(config_map("own" if own else "unused", {name: own or ""}))
    return files


def read_config(state, name, pod):
    return (state["color"], state[f"{name} level"]) if pod == "web" else state[f"{name} own"]


class History(Repository):
    def __init__(self, path, seed):
        self.random = random.Random(seed)
        self.state = {key: choices[0] for key, choices in CHOICES.items()}
        pods = dump(workload(), workload(template(OPTIONAL), name="api"))
        shared = folder("shared", {"pods.yaml": pods, "cfg.yaml": ""})
        super().__init__(path, config() | shared | write_files(self.state))
        self.git("branch", "-M", "main")

    def git(self, *words, code=0):
        author = ("-c", "user.name=t", "-c", "user.email=t@example.com")
        return run("git", *author, *words, cwd=self.folder, code=code).stdout

    def configs(self):
        return {(name, pod): read_config(self.state, name, pod) for name, pod in PODS}

    def templates(self):
        """Return each workload's patch, with its cluster's variable filled in."""
        files = self.files()
        is_listed = STAMPS.encode() in files["shared/kustomization.yaml"]
        listed = load(files[f"shared/{STAMPS}"]) if is_listed else []
        patches = {data["target"]["name"]: data["patch"] for data in listed}
        return {
            (name, pod): patches.get(pod, "").replace("${LEVEL}", self.state[f"{name} level"])
            for name, pod in PODS
        }

    def change(self):
        """Commit an edit, which is often a revert. Return the pods that were spared for it."""
        before, templates = self.configs(), self.templates()
        key = self.random.choice(sorted(CHOICES))
        value = self.random.choice([v for v in CHOICES[key] if v != self.state[key]])
        self.state = self.state | {key: value}
        self.write(write_files(self.state))
        is_spared = self.random.random() < 0.5
        self.run("stamp", *["--no-restart"] * is_spared)
        self.commit()
        edited, restarted = differ(before, self.configs()), differ(templates, self.templates())
        if is_spared:
            # Flux itself fills in a variable that a committed stamp carries.
            assert restarted == (edited if "level" in key and restarted else set())
        else:
            assert edited <= restarted <= with_neighbours(edited)
        return key, edited - restarted, restarted

    def merge(self):
        """Change a branch and main, and merge the branch as the docs say."""
        base = self.state
        self.git("switch", "-qC", "branch")
        key, spared, restarted_on_branch = self.change()
        theirs, their_configs = self.state, self.configs()
        self.git("switch", "-q", "main")
        self.state = base
        self.change()
        before, templates = self.configs(), self.templates()
        self.git("merge", "--no-commit", "--no-ff", "branch", code=None)
        for path in self.git("diff", "--name-only", "--diff-filter=U").split():
            self.resolve(path)
        self.state = self.state | {key: theirs[key]}
        self.write(write_files(self.state))
        self.run("stamp")
        self.git("add", "-A")
        self.git("commit", "-qm", "Merge")
        after, restarted = self.configs(), differ(templates, self.templates())
        edited = differ(before, after)
        assert edited - {pod for pod in spared if after[pod] == their_configs[pod]} <= restarted
        assert restarted <= with_neighbours(edited) | restarted_on_branch

    def resolve(self, path):
        if path == BASELINE:
            file = self.folder / path
            file.write_text(re.sub(r"(?m)^[<=>]{7}.*\n", "", file.read_text()))
        else:
            self.git("checkout", self.random.choice(["--ours", "--theirs"]), path, code=None)


def differ(before, after):
    return {pod for pod in PODS if before[pod] != after[pod]}


def with_neighbours(pods):
    """Clusters that build one folder share its stamps."""
    return {(name, pod) for _, pod in pods for name in CLUSTERS}


@pytest.mark.parametrize("seed", range(int(os.environ.get("KRM_RELOADER_HISTORIES", "2"))))
def test_a_pod_template_changes_exactly_when_its_config_does(tmp_path, seed):
    history = History(tmp_path, seed)
    history.run("stamp", "--no-restart")
    history.commit()
    assert set(history.templates().values()) == {""}
    for _ in range(8):
        history.merge() if history.random.random() < 0.3 else history.change()
    history.run("check")
