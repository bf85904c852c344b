"""ResourceSets of Flux Operator are apps, with the objects that the operator's own CLI builds."""

import pytest

from tests.support.flux_repos import STAMPS, Repository, cluster, folder, kustomization
from tests.support.objects import config_map, dump, load, thing
from tests.support.programs import run

API = "fluxcd.controlplane.io/v1"
TENANT = kustomization("<< inputs.tenant >>", "./tenants/<< inputs.tenant >>")
SHOP = folder("tenants/shop")


def resource_set(**spec):
    return thing(API, "ResourceSet", "my-tenants", namespace="flux-system", spec=spec)


def provider(name, kind="Static", /, **values):
    spec = {"type": kind, "defaultValues": values}
    place = {"namespace": "flux-system", "labels": {"for": "tenants"}}
    return thing(API, "ResourceSetInputProvider", name, **place, spec=spec)


def named(name):
    return {"apiVersion": API, "kind": "ResourceSetInputProvider", "name": name}


def settings(name, **data):
    return config_map(name, data, namespace="shop")


@pytest.mark.parametrize("others", [[], [kustomization("other")]], ids=["alone", "beside a root"])
def test_the_apps_of_a_set_are_stamped_and_planned(tmp_path, others):
    tenants = resource_set(inputs=[{"tenant": "shop"}], resources=[TENANT])
    other = {"other/cm.yaml": dump(config_map("other"))}
    repository = Repository(tmp_path, cluster(tenants, *others) | SHOP | other)
    assert f"tenants/shop/{STAMPS}" in repository.stamp()
    assert repository.json("explain")["canRemoveController"] == "yes"
    repository.commit()
    repository.edit("tenants/shop/web.yaml", "image: app", "image: newer")
    assert repository.restarts() == {"web": "yes"}


@pytest.mark.parametrize(
    ("providers", "reason"),
    [
        ([provider("a", "GitHubPullRequest")], "its inputs come from the GitHubPullRequest"),
        ([], "no ResourceSetInputProvider in Git is named a"),
        ([provider("a")], "it uses inputs.id from a Static ResourceSetInputProvider"),
    ],
)
def test_a_set_with_inputs_that_git_does_not_hold_is_unseen(tmp_path, providers, reason):
    tenants = resource_set(inputsFrom=[named("a")], resources=[settings("pr-<< inputs.id >>")])
    done = Repository(tmp_path, cluster(tenants, *providers)).run("explain")
    assert reason in " ".join(done.stdout.split())


def test_a_failing_template_is_named_and_not_quoted(tmp_path):
    failing = settings("a", password="hunter2 << inputs.absent >>")
    tenants = resource_set(inputs=[{"a": "b"}], resources=[failing])
    message = Repository(tmp_path, cluster(tenants)).error("stamp")
    assert ".absent is absent" in message
    assert "hunter2" not in message


OFF = {"fluxcd.controlplane.io/reconcile": "<< if inputs.on >>enabled<< else >>disabled<< end >>"}
TEMPLATE = """\
<<- range $name := inputs.names >>
---
apiVersion: v1
kind: ConfigMap
metadata: {name: << $name >>, namespace: shop}
data:
  helm: "{{ .Values.a }}"
  values: |
    <<- inputs.nested | toYaml | nindent 4 >>
<<- end >>
"""
SETS = {
    "no inputs": {"resources": [settings("plain", a="1", b="two\nlines\n")]},
    "inline": {
        "commonMetadata": {"labels": {"team": "shop"}},
        "inputs": [
            {"name": "A b.c", "count": 2, "on": True},
            {"name": "other", "count": 3, "on": False},
        ],
        "resources": [
            settings("<< inputs.name | slugify >>", count="<< inputs.count | quote >>"),
            settings("shared", by="<< inputs.name >>: << inputs.provider.name >>"),
            config_map("on-<< inputs.count >>", {"a": "b"}, namespace="shop", annotations=OFF),
            thing(
                "a.io/v1", "A", "a", namespace="shop", spec={"count": "<< inputs.count | int >>"}
            ),
        ],
    },
    "template": {
        "inputs": [{"names": ["a", "b"], "nested": {"x": [1, "y"]}}],
        "resourcesTemplate": TEMPLATE,
    },
    "steps": {
        "inputs": [{"name": "a"}],
        "steps": [{"name": n, "resources": [settings(f"{n}-<< inputs.name >>")]} for n in "pq"],
    },
    "providers": {
        "inputs": [{"name": "inline"}],
        "inputsFrom": [named("") | {"selector": {"matchLabels": {"for": "tenants"}}}],
        "resources": [settings("<< inputs.name >>", by='<< get inputs.provider "kind" >>')],
    },
    "permute": {
        "inputStrategy": {"name": "Permute"},
        "inputs": [{"name": "x"}, {"name": "y"}],
        "inputsFrom": [named("first-one"), named("second")],
        "resources": [
            settings("c-<< inputs.id >>", a="<< inputs.my_tenants.name >> << inputs.second.name >>")
        ],
    },
}


@pytest.mark.parametrize("spec", SETS.values(), ids=SETS)
def test_a_set_expands_as_in_flux_operator(tmp_path, spec):
    providers = [provider("first-one", name="one"), provider("second", name="two")]
    (tmp_path / "providers.yaml").write_text(dump(*providers))
    flags = [f"--inputs-from-provider={tmp_path}/providers.yaml"] if "inputsFrom" in spec else []
    tenants = resource_set(**spec)
    done = run("flux-operator", "build", "resourceset", "-f", "-", *flags, stdin=dump(tenants))
    theirs = load(done.stdout)
    for metadata in (data["metadata"] for data in theirs):
        labels = metadata.pop("labels", {}).items()
        if kept := {key: value for key, value in labels if not key.startswith("resourceset.")}:
            metadata["labels"] = kept
    repository = Repository(tmp_path / "git", cluster(tenants, *providers))
    ours = [d for d in repository.rendered(tmp_path / "out") if d["apiVersion"] != API]
    assert theirs
    assert [data for data in ours if data not in theirs] == []
    assert len(ours) == len(theirs)
