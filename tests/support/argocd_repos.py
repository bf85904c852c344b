"""Small Git repositories that Argo CD would deploy, and the repo commands run in them."""

import json

import yaml

from tests.support.in_process import run_here
from tests.support.programs import cli, run, write_tree

URL = "https://git.example/shop/deploy.git"
IN_CLUSTER = "https://kubernetes.default.svc"
CHART = "apiVersion: v2\nname: web\nversion: 1.0.0\n"


def config_map(name="settings", mode="old"):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  MODE: {mode}\n"


def deployment(name="web", uses="settings"):
    return f"""\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  selector:
    matchLabels: {{app: {name}}}
  template:
    metadata:
      labels: {{app: {name}}}
    spec:
      containers:
      - name: main
        image: web:1
        envFrom:
        - configMapRef:
            name: {uses}
"""


def chart(folder):
    """A chart whose value `mode` goes into the ConfigMap of its Deployment."""
    return {
        f"{folder}/Chart.yaml": CHART,
        f"{folder}/values.yaml": "mode: default\n",
        f"{folder}/templates/settings.yaml": config_map(mode="{{ .Values.mode }}"),
        f"{folder}/templates/web.yaml": deployment(),
    }


def source(path, **fields):
    return {"repoURL": URL, "path": path, "targetRevision": "HEAD", **fields}


def application(name, *sources, namespace="shop", destination=None, **spec):
    if sources:
        spec |= {"source": sources[0]} if len(sources) == 1 else {"sources": list(sources)}
    destination = {"namespace": namespace, **(destination or {"server": IN_CLUSTER})}
    document = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": name, "namespace": "argocd"},
        "spec": {"project": "default", "destination": destination, **spec},
    }
    return yaml.safe_dump(document, explicit_start=True)


class Repository:
    """A repository with one commit of `files`."""

    def __init__(self, folder, files, remote=URL):
        self.folder = write_tree(folder, files)
        self._git("init", "-q")
        if remote:
            self._git("remote", "add", "origin", remote)
        self.commit()

    def commit(self):
        self._git("add", "-A")
        self._git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "Change")

    def write(self, files):
        write_tree(self.folder, files)

    def run(self, *arguments, code=0, cwd=".", **options):
        """Run a command. With no `env` or `stdin` it runs in this process, which is quicker."""
        if options:
            return cli("repo", *arguments, cwd=self.folder / cwd, code=code, **options)
        return run_here("repo", *arguments, cwd=self.folder / cwd, code=code)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--format", "json").stdout)

    def rendered(self, out, *arguments):
        """Return every object that `repo render` writes."""
        self.run("render", "--out", out, *arguments)
        files = sorted(out.rglob("*.yaml"))
        return [data for file in files for data in yaml.safe_load_all(file.read_text()) if data]

    def _git(self, *arguments):
        run("git", *arguments, cwd=self.folder)
