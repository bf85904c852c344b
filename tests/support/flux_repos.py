"""Small Git repositories that Flux would deploy, and what the real `flux build` makes of them."""

import json
import os
import tempfile

from tests.support import argocd_repos
from tests.support.objects import config_map, dump, load, sha, stamps_in, thing, workload
from tests.support.programs import read_tree, replace_in, require, run

STAMPS = "krm-reloader.stamps.yaml"
CFG = "configmap.krm-reloader.dev/cfg"
WEB = dump(workload())
CONFIG = dump(config_map(data={"color": "red"}))
RED, BLUE = ({CFG: sha({"color": color})} for color in ("red", "blue"))


def kustomization(name, path=None, *, namespace="flux-system", source="flux-system", **spec):
    spec = {
        "interval": "1h",
        "path": path or f"./{name}",
        "prune": True,
        "sourceRef": {"kind": "GitRepository", "name": source},
        **spec,
    }
    api = "kustomize.toolkit.fluxcd.io/v1"
    return thing(api, "Kustomization", name, namespace=namespace, spec=spec)


def helm_release(name="shop", namespace=None, **spec):
    """A release whose values name the ConfigMap cfg."""
    spec = {"chartRef": {"kind": "OCIRepository", "name": name}, "values": {"from": "cfg"}, **spec}
    return thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, namespace=namespace, spec=spec)


def merge_patch(kind, **spec):
    return {"target": {"kind": kind}, "patch": dump(thing("any/v1", kind, "any", spec=spec))}


def folder(name, files=None, **fields):
    """The files of a folder, and a kustomization that lists them. By default WEB and CONFIG."""
    files = {"web.yaml": WEB, "cfg.yaml": CONFIG} if files is None else files
    listed = {**files, "kustomization.yaml": dump({"resources": list(files), **fields})}
    return {f"{name}/{path}": text for path, text in listed.items()}


def cluster(*objects, name="prod"):
    return {f"clusters/{name}/apps.yaml": dump(*objects)}


def stamps_by_workload(objects):
    """Return the stamps of each object that has any, those in a release's post-renderers too."""
    found = {}
    for data in objects:
        renderers = (data.get("spec") or {}).get("postRenderers", [])
        patches = [load(p["patch"]) for r in renderers for p in r["kustomize"]["patches"]]
        if stamps := stamps_in([data, patches]):
            metadata = data["metadata"]
            found["/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))] = stamps
    return found


class Repository(argocd_repos.Repository):
    """Adds ways to edit the files, and to see what a command changed."""

    def __init__(self, folder, files, remote=argocd_repos.URL):
        require("kustomize")
        super().__init__(folder, files, remote)

    def error(self, *arguments):
        """Return the message of a command that must fail, and change no file."""
        before = self.files()
        done = self.run(*arguments, code=1)
        assert (done.stdout, self.files()) == ("", before)
        assert "internal error" not in done.stderr
        return done.stderr

    def edit(self, path, old="red", new="blue"):
        replace_in(self.folder / path, old, new)

    def files(self):
        tree = read_tree(self.folder)
        return {path: data for path, data in tree.items() if not path.startswith(".git/")}

    def stamp(self, *arguments):
        """Run `repo stamp`, and return the paths that it changed."""
        before = self.files()
        self.run("stamp", *arguments)
        after = self.files()
        return sorted(path for path in before | after if before.get(path) != after.get(path))

    def restarts(self, *arguments):
        changes = json.loads(self.run("plan", "--format=json", *arguments).stdout)["changes"]
        return {change["name"]: change["restarts"] for change in changes}

    def flux_build(self, app, root="."):
        """Return what the real program builds of a Kustomization, without its own labels."""
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            print(dump(app), file=file, flush=True)
            name, namespace = app["metadata"]["name"], app["metadata"]["namespace"]
            flags = ["--dry-run", f"--kustomization-file={file.name}", f"--namespace={namespace}"]
            path = os.path.normpath(self.folder / root / app["spec"]["path"].lstrip("/"))
            done = run("flux", "build", "kustomization", name, f"--path={path}", *flags)
        objects = load(done.stdout)
        for metadata in (data["metadata"] for data in objects):
            for key in ("name", "namespace"):
                del metadata["labels"][f"kustomize.toolkit.fluxcd.io/{key}"]
            if not metadata["labels"]:
                del metadata["labels"]
        return objects

    def flux_stamps(self, *apps):
        return stamps_by_workload(data for app in apps for data in self.flux_build(app))
