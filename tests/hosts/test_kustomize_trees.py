"""Compare stamps with what kustomize wires in at the end, on random trees of overlays.

The function relies on annotations that are internal to kustomize, so this guards upgrades too.
"""

import itertools
import os
import random
import re

import pytest

from tests.support.objects import (
    config_map,
    container,
    dump,
    exec_config,
    load,
    sha,
    stamps_in,
    template,
    workload,
)
from tests.support.programs import cli, kustomize_build, run, write_tree

NAMES = ["cfg", "cfg", "env", "a-cfg"]
SUFFIX = re.compile(r"-[2456789bcdfghkmt]{10}$")


class Tree:
    """Each ConfigMap has content of its own, so a hash tells which one was chosen."""

    def __init__(self, rng):
        self.rng = rng
        self.numbers = itertools.count()
        self.files = {}

    def layer(self, depth):
        rng, folder = self.rng, f"layer{next(self.numbers)}"
        bases = [f"../{self.layer(depth - 1)}" for _ in range(rng.randint(1, 2) if depth else 0)]
        own = [self.workload() for _ in range(rng.randint(0 if depth else 1, 1))]
        kustomization = {"resources": [*bases, "own.yaml"]}
        for name in sorted(set(rng.sample(NAMES, rng.randint(0, 1 if depth else 2)))):
            value = f"v{next(self.numbers)}"
            if rng.random() < 0.6:
                own.append(config_map(name, {"id": value}))
            else:
                options = {"disableNameSuffixHash": rng.random() < 0.3}
                made = {"name": name, "literals": [f"id={value}"], "options": options}
                kustomization.setdefault("configMapGenerator", []).append(made)
        for field, values in (
            ("namePrefix", ["a-", "b-", "c-"]),
            ("nameSuffix", ["-x", "-y"]),
            ("namespace", ["n1", "n2"]),
        ):
            if rng.random() < (0.7 if field == "namePrefix" else 0.35):
                kustomization[field] = rng.choice(values)
        self.files[f"{folder}/own.yaml"] = dump(*own)
        self.files[f"{folder}/kustomization.yaml"] = dump(kustomization)
        return folder

    def workload(self):
        used = sorted(set(self.rng.sample(NAMES, 2)))
        return workload(template(container(config_maps=used)), name=f"w{next(self.numbers)}")


def wired_stamps(objects):
    """Return each Deployment's stamps, and those that its final references call for."""

    def place(manifest):
        return manifest["metadata"].get("namespace", "default")

    maps = {
        (place(o), o["metadata"]["name"]): o["data"] for o in objects if o["kind"] == "ConfigMap"
    }
    for deployment in objects:
        if deployment["kind"] != "Deployment":
            continue
        refs = deployment["spec"]["template"]["spec"]["containers"][0]["envFrom"]
        names = [ref["configMapRef"]["name"] for ref in refs]
        wanted = {
            f"configmap.krm-reloader.dev/{SUFFIX.sub('', name)}": sha(maps[place(deployment), name])
            for name in names
            if (place(deployment), name) in maps
        }
        yield stamps_in(deployment), wanted


@pytest.mark.parametrize("batch", range(int(os.environ.get("KRM_RELOADER_SEEDS", "2"))))
def test_every_stamp_is_the_hash_of_what_kustomize_wires_in(tmp_path, batch):
    config = exec_config(strategy="annotations", namespace="default")
    compared = 0
    for seed in range(batch * 30, batch * 30 + 30):
        tree = Tree(random.Random(seed))
        top = tree.layer(tree.rng.randint(1, 2))
        folder = write_tree(tmp_path / str(seed), tree.files)
        if run("kustomize", "build", folder / top, code=None).returncode:
            continue  # kustomize itself refuses this tree
        with (folder / top / "kustomization.yaml").open("a") as file:
            file.write(dump({"transformers": [dump(config)]}))
        built = kustomize_build(folder / top).stdout
        for stamps, wanted in wired_stamps(load(built)):
            assert stamps == wanted, seed
            compared += len(wanted)
        if seed % 5 == 0:
            cli("check", "--strategy=annotations", "--namespace=default", stdin=built)
    assert compared > 25


def test_a_reference_that_kustomize_leaves_dangling_is_missing(tmp_path):
    """Only the base has a namespace, so the overlay's generated name never reaches the pod."""
    config, dangling = exec_config(strategy="annotations", onMissing="error"), 0
    for seed in range(24):
        rng = random.Random(seed)
        base, overlay = ({"namespace": rng.choice(["n1", "default"])} for _ in range(2))
        base = base if rng.random() < 0.7 else {}
        generator = {"name": "cfg", "literals": ["id=1"], **(overlay if rng.random() < 0.4 else {})}
        top = {"resources": ["../base"], "configMapGenerator": [generator]}
        top |= {"namePrefix": "a-"} if rng.random() < 0.3 else {}
        top |= {"namespace": "n2"} if rng.random() < 0.2 else {}
        files = {
            "base/app.yaml": dump(workload()),
            "base/kustomization.yaml": dump({"resources": ["app.yaml"], **base}),
            "plain/kustomization.yaml": dump(top),
            "function/kustomization.yaml": dump({**top, "transformers": [dump(config)]}),
        }
        folder = write_tree(tmp_path / str(seed), files)
        ((_, wanted),) = wired_stamps(load(run("kustomize", "build", folder / "plain").stdout))
        done = kustomize_build(folder / "function", code=0 if wanted else 1)
        if wanted:
            assert stamps_in(load(done.stdout)) == wanted, seed
        else:
            assert "ConfigMap cfg is not in the input" in done.stderr, seed
            assert (
                "namePrefix" in top
                or "give the generator and the workload the same namespace" in done.stderr
            ), seed
            dangling += 1
    assert 5 < dangling < 20
