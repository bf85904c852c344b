"""What the operator and Flux do with the patches that `repo stamp` wrote for `followRotation`."""

import base64

import pytest

from tests.e2e.controllers import revisions, wait_for
from tests.e2e.external_secrets import external_secrets
from tests.e2e.flux import flux
from tests.e2e.flux_site import Site
from tests.support.external_secrets import FIELDS, HASH_KEY, OWN_DATA, external_secret, store
from tests.support.objects import dump, thing
from tests.support.rotation_repos import chart, config, release

OFTEN = {"refreshInterval": "2s"}
API_KEY = [{"secretKey": "key", "remoteRef": {"key": "api", "property": "key"}}]
DRIFT = {"driftDetection": {"mode": "enabled"}}
# `db` has a template that keeps only the password. `api` has no template.
OBJECTS = [
    external_secret("db", OWN_DATA, **OFTEN),
    external_secret("api", data=API_KEY, metadata={"labels": {"team": "shop"}}, **OFTEN),
    release("shop", web=["db", "api"], worker=["api"], **DRIFT),
    release("admin", web=["db"], **DRIFT),
]
WORKLOADS = ("shop-web", "shop-worker", "admin-web", "admin-worker")


@pytest.fixture(scope="module")
def controllers(cluster, tmp_path_factory):
    with (
        external_secrets(cluster, tmp_path_factory.mktemp("external-secrets")),
        flux(cluster, tmp_path_factory.mktemp("flux")) as started,
    ):
        yield started


class RotatingSite(Site):
    def begin(self, objects, *, has_kustomization=True, **settings):
        files = {"shop/objects.yaml": dump(*objects)}
        if has_kustomization:
            files["shop/kustomization.yaml"] = dump({"resources": ["objects.yaml"]})
        self.start(files | chart(replicas=0) | config(**settings), self.app())
        self.items = {"db": FIELDS, "api": {"key": "one", "unfetched": "one"}}
        self.cluster.apply(dump(store(**self.items)), "-n", self.namespace)

    def rotate(self, item, **fields):
        """Edit the store, which is not in Git, and wait until every Secret was refreshed since."""
        self.items[item] = self.items[item] | fields
        self.cluster.apply(dump(store(**self.items)), "-n", self.namespace)
        for _ in range(2):
            before = self.refresh_times()
            wait_for(lambda old=before: not old & self.refresh_times(), self.refresh_times)

    def refresh_times(self):
        items = self.get("externalsecrets")["items"]
        return {(item["metadata"]["name"], item["status"]["refreshTime"]) for item in items}

    def versions(self):
        """Return the version of each release that is ready. Flux writes conditions first."""
        return {
            item["metadata"]["name"]: item["status"]["history"][0]["version"]
            for item in self.get("helmreleases")["items"]
            if item["status"].get("history")
            for condition in item["status"].get("conditions", [])
            if (condition["type"], condition["status"]) == ("Ready", "True")
        }

    def expect(self, versions, counts):
        """Wait for Flux to act by itself, then show that it has nothing more to do."""
        wait_for(lambda: self.versions() == versions, lambda: self.get("helmreleases"))
        for name in versions:
            self.flux.reconcile(self.namespace, f"helmrelease/{name}")
        assert self.versions() == versions
        assert revisions(self.cluster, self.namespace) == dict(zip(WORKLOADS, counts, strict=True))

    def secret_data(self, name):
        data = self.get(f"secret/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}


@pytest.fixture
def site(controllers, repository, namespace, server):
    return RotatingSite(controllers, repository, namespace, server.charts_url)


@pytest.mark.parametrize("has_kustomization", [True, False])
def test_a_rotation_restarts_exactly_its_users_with_no_commit(site, has_kustomization):
    site.begin(OBJECTS, has_kustomization=has_kustomization)
    site.deploy()
    site.expect({"shop": 1, "admin": 1}, [1, 1, 1, 1])
    assert site.secret_data("db").keys() == {"PASSWORD", HASH_KEY}
    assert site.get("secret/api")["metadata"]["labels"]["team"] == "shop"

    site.rotate("db", password="two")
    site.expect({"shop": 2, "admin": 2}, [2, 1, 2, 1])
    site.rotate("api", key="two")
    site.expect({"shop": 3, "admin": 2}, [3, 2, 2, 1])

    site.rotate("db")
    site.rotate("db", note="dropped by the template")
    site.rotate("api", unfetched="two")
    site.cluster.kubectl("delete", "secret/db", "-n", site.namespace)
    site.rotate("db")
    site.expect({"shop": 3, "admin": 2}, [3, 2, 2, 1])
    assert not site.has_drifted()


def test_turning_it_on_editing_the_template_and_turning_it_off_each_restart_once(site):
    site.begin(OBJECTS, followRotation=False)
    site.deploy()
    site.expect({"shop": 1, "admin": 1}, [1, 1, 1, 1])
    before = site.secret_data("db"), site.secret_data("api")

    site.edit(".krm-reloader.yaml", "false", "true")
    site.deploy()
    site.expect({"shop": 2, "admin": 2}, [2, 2, 2, 1])

    site.edit("shop/objects.yaml", "{{ .password }}", "{{ .password | trim }}")
    site.deploy()
    site.expect({"shop": 3, "admin": 3}, [3, 2, 3, 1])

    site.edit(".krm-reloader.yaml", "true", "false")
    site.deploy()
    site.expect({"shop": 4, "admin": 4}, [4, 3, 4, 1])
    assert (site.secret_data("db"), site.secret_data("api")) == before


def test_a_generated_password_stays(site):
    api = "generators.external-secrets.io/v1alpha1"
    rules = {"length": 20, "noUpper": False, "allowRepeat": True}
    generated = {
        "sourceRef": {"generatorRef": {"apiVersion": api, "kind": "Password", "name": "db"}}
    }
    objects = [thing(api, "Password", "db", spec=rules), external_secret(dataFrom=[generated])]
    site.begin([*objects, *OBJECTS[1:]], followRotation=False)
    site.deploy()
    site.expect({"shop": 1, "admin": 1}, [1, 1, 1, 1])
    before = wait_for(lambda: site.get("externalsecret/db").get("status"), str)
    password = site.secret_data("db")

    site.edit(".krm-reloader.yaml", "false", "true")
    site.deploy()
    site.expect({"shop": 2, "admin": 1}, [2, 2, 1, 1])
    assert (site.secret_data("db"), site.get("externalsecret/db")["status"]) == (password, before)
