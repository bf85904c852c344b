"""Make the explain report in this process, which is quicker than running the command."""

from krm_reloader import pipeline
from krm_reloader.inputs import Input
from krm_reloader.manifests.files import Text
from krm_reloader.reports.explain import explain
from krm_reloader.reports.explain_json import as_data
from krm_reloader.reports.explain_table import as_table
from krm_reloader.reports.terminal import Screen
from krm_reloader.settings.load import Layer
from tests.support.objects import dump, thing

AUTO = {"reloader.stakater.com/auto": "true"}


def loaded(*objects, **settings):
    given = Input([Text("app.yaml", dump(*objects))], custom_kinds=True)
    settings = given.settings([], [Layer(settings)], bytes)
    return given.resources(settings), settings


def report_on(*objects, **settings):
    resources, settings = loaded(*objects, **settings)
    return explain(pipeline.run(resources, settings), settings)


def data_on(*objects, **settings):
    return as_data(report_on(*objects, **settings))


def table(report, **options):
    return as_table(report, Screen(200), **options)


def helm_release(name="portal", **values):
    spec = {"chartRef": {"kind": "OCIRepository", "name": name}, "values": values}
    return thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec=spec)


def kustomization(name="shop", **spec):
    api_version = "kustomize.toolkit.fluxcd.io/v1"
    return thing(api_version, "Kustomization", name, namespace="flux-system", spec=spec)


def agent(**more):
    return thing("example.com/v1", "Agent", "agent", **more)
