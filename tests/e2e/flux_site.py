"""A repository that Flux's controllers deploy, and what they made of it."""

import json

from tests.e2e.controllers import revisions
from tests.e2e.flux import SOURCE_API, kustomization
from tests.support.objects import dump, thing
from tests.support.programs import replace_in


class Site:
    """A repository laid out as `flux bootstrap` does, all in one namespace."""

    def __init__(self, controllers, repository, namespace, charts_url):
        self.flux, self.cluster = controllers, controllers.cluster
        self.repository, self.namespace, self.charts_url = repository, namespace, charts_url
        self.apps = []

    def start(self, files, *apps, root=(), beside=()):
        """Write the files, with `apps` and `beside` under a root Kustomization."""

        def source(kind, name, **spec):
            spec = {"interval": "1h", **spec}
            return thing(SOURCE_API, kind, name, namespace=self.namespace, spec=spec)

        self.apps = [app["metadata"]["name"] for app in apps]
        git = source(
            "GitRepository", "flux-system", url=self.repository.url, ref={"branch": "main"}
        )
        own = dump(git, kustomization("flux-system", "./cluster", self.namespace, **dict(root)))
        charts = source("HelmRepository", "charts", url=self.charts_url)
        entry = {"cluster/flux-system.yaml": own, "cluster/apps.yaml": dump(charts, *apps, *beside)}
        self.repository.write(entry | files)
        self.repository.push()
        self.bootstrap = own

    def app(self, name="shop", **spec):
        return kustomization(
            name, f"./{name}", self.namespace, targetNamespace=self.namespace, **spec
        )

    def edit(self, file, old="red", new="blue"):
        replace_in(self.repository.folder / file, old, new)

    def deploy(self, *releases, stamp=True):
        """Stamp, push, and reconcile from the source down. Return the revisions."""
        if stamp:
            self.repository.repo("stamp")
            self.repository.repo("check")
        commit = self.repository.push()
        if self.bootstrap:
            self.cluster.apply(self.bootstrap, server_side=True)
            self.bootstrap = None
        self.flux.reconcile(self.namespace, "gitrepository/flux-system")
        for name in ("flux-system", *self.apps):
            status = self.flux.reconcile(self.namespace, f"kustomization/{name}")
            assert status["lastAppliedRevision"].endswith(commit)
        for name in releases:
            self.flux.reconcile(self.namespace, f"helmrelease/{name}")
        return revisions(self.cluster, self.namespace)

    def get(self, name):
        return self.cluster.get(name, "-n", self.namespace)

    def release_version(self):
        return self.get("helmrelease/shop")["status"]["history"][0]["version"]

    def has_drifted(self):
        status = self.flux.reconcile(self.namespace, "helmrelease/shop")
        return {item["type"]: item["status"] for item in status["conditions"]}["Drifted"] == "True"

    def planned_restarts(self):
        self.repository.repo("stamp")
        changes = json.loads(self.repository.repo("plan", "--format=json").stdout)["changes"]
        return {change["name"] for change in changes if change["restarts"] != "no"}
