"""Argo CD with our plugin beside its repo server, and a client of its REST API."""

import contextlib
import json
import urllib.error
import urllib.parse
import urllib.request

from tests.e2e.controllers import install_crds, is_listening, running, wait_for
from tests.support.objects import config_map, dump, secret, thing
from tests.support.programs import ROOT, require

API = "argoproj.io/v1alpha1"
IN_CLUSTER = "https://kubernetes.default.svc"
REDIS, API_SERVER, REPO_SERVER, CONTROLLER_METRICS = 6379, 8080, 8081, 8082


class RefusalError(Exception):
    """Argo CD answered with an error."""


def application(name, repository, path, namespace, **source):
    spec = {
        "project": "default",
        "source": {"repoURL": repository.url, "targetRevision": "main", "path": path, **source},
        "destination": {"server": IN_CLUSTER, "namespace": namespace},
    }
    return thing(API, "Application", name, namespace="argocd", spec=spec)


class ArgoCD:
    def __init__(self, cluster):
        self.cluster = cluster

    def call(self, path, body=None, method=None):
        request = urllib.request.Request(
            f"http://127.0.0.1:{API_SERVER}/api/v1/{path}",
            data=None if body is None else json.dumps(body).encode(),
            headers={"Content-Type": "application/json"},
            method=method,
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=300) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            raise RefusalError(error.read().decode()) from None

    def save(self, app):
        self.call("applications?upsert=true&validate=false", app)

    def manifests(self, app):
        """Return what the repo server renders. The API masks the values of Secrets."""
        self.save(app)
        name = app["metadata"]["name"]
        rendered = self.call(f"applications/{name}/manifests").get("manifests") or []
        return [json.loads(text) for text in rendered]

    def generate(self, application_set):
        answer = self.call("applicationsets/generate", {"applicationSet": application_set})
        return answer.get("applications") or []

    def announced_parameters(self, app):
        source = app["spec"]["source"]
        query = {"source": source, "appName": app["metadata"]["name"], "appProject": "default"}
        url = urllib.parse.quote(source["repoURL"], safe="")
        details = self.call(f"repositories/{url}/appdetails", query)
        return details["plugin"]["parametersAnnouncement"]

    def refresh(self, name, mode="normal"):
        """Compare the cluster with the newest commit, and return the app's status."""
        return self.call(f"applications/{name}?refresh={mode}")["status"]

    def sync(self, name, commit):
        """Sync to a commit with pruning, and return the status of a comparison after that."""

        def operation():
            app = self.cluster.get("application", name, "-n", "argocd")
            return {} if "operation" in app else app["status"]["operationState"]

        self.refresh(name)
        self.call(f"applications/{name}/sync", {"revision": commit, "prune": True})
        done = wait_for(lambda: (state := operation()).get("finishedAt") and state, operation)
        assert done["phase"] == "Succeeded", done
        assert commit in (done["syncResult"].get("revisions") or [done["syncResult"]["revision"]])
        return self.refresh(name)


def _configure(cluster):
    anything = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    labels = {"app.kubernetes.io/part-of": "argocd"}
    settings = [
        config_map("argocd-cm", {}, labels=labels),
        config_map("argocd-rbac-cm", {}, labels=labels),
        secret("argocd-secret", {"server.secretkey": "for-tests"}, labels=labels),
        thing(API, "AppProject", "default", spec=anything),
    ]
    install_crds(cluster, *(f"{kind}s.argoproj.io" for kind in ("application", "appproject")))
    cluster.kubectl("create", "namespace", "argocd")
    cluster.apply(dump(*settings), "-n", "argocd")


@contextlib.contextmanager
def argocd(cluster, folder):
    for program in ("argocd", "git-verify-wrapper.sh", "redis-server", "helm", "kustomize"):
        require(program)
    _configure(cluster)
    sockets = folder / "plugins"
    sockets.mkdir()
    env = {
        "ARGOCD_FAKE_IN_CLUSTER": "true",
        "ARGOCD_GPG_ENABLED": "false",
        "ARGOCD_PLUGINSOCKFILEPATH": sockets,
        "ARGOCD_TLS_DATA_PATH": folder,
        "ARGOCD_SSH_DATA_PATH": folder,
    }

    def component(name, *arguments, is_ready):
        named = {**env, "ARGOCD_BINARY_NAME": f"argocd-{name}"}
        return running(cluster, folder / name, "argocd", *arguments, env=named, is_ready=is_ready)

    def listens(port):
        return lambda: is_listening(port)

    redis, loopback = f"--redis=127.0.0.1:{REDIS}", "--address=127.0.0.1"
    client = (redis, f"--repo-server=127.0.0.1:{REPO_SERVER}", "--namespace=argocd")
    plugin = f"--config-dir-path={ROOT / 'deploy/argocd'}"
    store = ("redis-server", "--bind", "127.0.0.1", "--save", "")
    with (
        running(cluster, folder / "redis", *store, is_ready=listens(REDIS)),
        component("cmp-server", plugin, is_ready=(sockets / "krm-reloader.sock").exists),
        component(
            "repo-server",
            *(redis, loopback, "--metrics-address=127.0.0.1"),
            is_ready=listens(REPO_SERVER),
        ),
        component(
            "server",
            *(*client, loopback, "--insecure", "--disable-auth", "--dex-server=127.0.0.1:5556"),
            is_ready=listens(API_SERVER),
        ),
        component("application-controller", *client, is_ready=listens(CONTROLLER_METRICS)),
    ):
        yield ArgoCD(cluster)
