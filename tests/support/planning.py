"""Run plan, in this process or as a user does."""

import json

from krm_reloader.inputs import Input
from krm_reloader.manifests.files import Text
from krm_reloader.plan.change import Plan
from krm_reloader.plan.output import json_report, markdown, table
from krm_reloader.plan.planner import plan as make_plan
from krm_reloader.plan.sides import Side
from krm_reloader.settings.load import Layer
from krm_reloader.settings.table import Origin
from tests.support.objects import config_map, dump, thing
from tests.support.plan_pairs import edited
from tests.support.programs import cli, write_tree

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
CFG, NEW_CFG = config_map(data={"a": "1"}), config_map(data={"a": "2"})
RELEASE = thing(
    "helm.toolkit.fluxcd.io/v2",
    "HelmRelease",
    "shop",
    spec={"chartRef": {"kind": "OCIRepository", "name": "chart"}, "values": {"tag": "1.0"}},
)
USING_RELEASE = edited(RELEASE, {"spec.values.mounts": [{"name": "cfg"}]})
FROM_CFG = [{"kind": "ConfigMap", "name": "cfg"}]
KUSTOMIZATION = thing(
    "kustomize.toolkit.fluxcd.io/v1",
    "Kustomization",
    "apps",
    spec={"path": "a", "postBuild": {"substituteFrom": FROM_CFG}},
)


def exported(data, changes=(), *, namespace="prod", record=True):
    """Return an object as the server might hold it, after `changes` by others."""
    live = edited(data, {"metadata.uid": "u", "metadata.namespace": namespace, **dict(changes)})
    if record:
        live["metadata"].setdefault("annotations", {})[LAST_APPLIED] = json.dumps(data)
    return live


def _text(side):
    return side if isinstance(side, str) else dump(*side)


def plan(old, new, *, server_side=False, **settings):
    """Return the `Plan` for two texts or lists of objects."""
    inputs = [Input([Text("side", _text(item))], everything=True) for item in (old, new)]
    loaded = inputs[1].settings([], [Layer(settings, Origin())], bytes)
    olds, news = (item.resources(loaded) for item in inputs)
    return make_plan(Side(olds, loaded), Side(news, loaded), server_side=server_side)


def said(old, new, **options):
    """Return the reasons of each change under `action Kind name`."""
    changes = plan(old, new, **options).changes
    return {f"{item.action} {item.kind} {item.name}": sentences(item) for item in changes}


def run_plan(folder, old, new, *arguments, **options):
    write_tree(folder, {"old.yaml": _text(old), "new.yaml": _text(new)})
    return cli("plan", "old.yaml", "new.yaml", *arguments, cwd=folder, **options)


def changes_of(folder, old, new, *arguments):
    return json.loads(run_plan(folder, old, new, "--format", "json", *arguments).stdout)["changes"]


def sentences(change):
    return list(map(str, change.reasons))


def as_json(changes, notes=()):
    return json_report.format_json(Plan(changes, notes=notes))


def as_markdown(changes, notes=()):
    return markdown.format_markdown(Plan(changes, notes=notes))


def as_table(changes, screen, notes=()):
    return table.format_table(Plan(changes, notes=notes), screen)
