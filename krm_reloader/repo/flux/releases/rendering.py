"""Render a release with Helm, and find the keys that a committed stamp must not follow."""

from collections.abc import Mapping, Sequence

from krm_reloader.kinds.producers import CONFIG_MAP, SECRET
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.render import App, Helm
from krm_reloader.render.charts.versions import is_exact
from krm_reloader.render.model import CHART_FILE
from krm_reloader.render.random_values import random_keys
from krm_reloader.repo.apps.model import Build, Lookup, Randomness, RepoApp
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import join
from krm_reloader.repo.flux.releases.chart import FoundChart
from krm_reloader.repo.flux.releases.post_render import post_render
from krm_reloader.repo.flux.releases.values import MergedValues, merge_values
from krm_reloader.repo.locations.chart_values.source import ReleaseChart
from krm_reloader.results import ObjectRef
from krm_reloader.stamping.hashes import sha256_hex
from krm_reloader.stamping.provenance import Provenance
from krm_reloader.stamping.sources.source import Source
from krm_reloader.yamltext.nodes import strings_in, value_at
from krm_reloader.yamltext.render import dump

_SPEC = ("spec",)
_LONGEST_NAME = 53
_SOURCE_KINDS = (CONFIG_MAP, SECRET)


def render_release(app: RepoApp, found: FoundChart, lookup: Lookup, workspace: Workspace) -> Build:
    """Return the objects that helm-controller would apply."""
    merged = merge_values(app, lookup)
    with app.declaration.checked():
        options = _make_options(app, found, merged, workspace)
    root = found.files.folder
    helm_app, policy = App(root / found.path, options), workspace.policy(root)
    rendered = workspace.render(helm_app, policy)
    (output,) = (text._replace(file=f"<{app.name}>") for text in rendered.texts)
    objects = workspace.read(output)
    unsteady = _find_unsteady_keys(objects, helm_app, options, found, workspace)
    resources = post_render(app, output, objects, workspace)
    paths = (found.files.copies.locate(path)[1] for path in rendered.inputs)
    inputs = frozenset(
        filter(None, (workspace.checkout.find_original(found.files, p) for p in paths))
    )
    chart_file = workspace.checkout.find_original(found.files, join(found.path, CHART_FILE))
    chart = ReleaseChart(
        *(app.declaration.data, helm_app, policy, workspace, objects, ()),
        is_in_checkout=bool(inputs) and not options.chart,
        chart_file="" if options.chart else chart_file or "",
        follows_commits=found.follows_commits,
        may_differ=_explain_difference(options, merged),
        value_sources=merged.sources,
    )
    described = chart.describe_objects(app.name, output.text)
    fetched = {resource.ref for resource, known in described.items() if known.is_chart_fetched}
    return Build(
        resources=resources,
        inputs=inputs,
        randomness=Randomness({r: unsteady[r.ref] for r in resources if r.ref in unsteady}),
        provenance={
            resource: Provenance(
                chart=app.name,
                is_chart_fetched=resource.ref in fetched or not chart.is_in_checkout,
                release=app.declaration,
                doubt=_find_doubt(resource, merged),
                strategy="annotations",
            )
            for resource in resources
        },
        release=chart,
        wrong_charts=rendered.find_wrong_charts(policy),
    )


def name_release(release: Resource) -> str:
    """Return the name of the Helm release.

    >>> data = {"metadata": {"name": "web"}, "spec": {"targetNamespace": "shop"}}
    >>> name_release(Resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", data, None))
    'shop-web'
    """
    given, target = (
        fields.text(release.data["spec"], key, _SPEC) for key in ("releaseName", "targetNamespace")
    )
    name = given or "-".join(filter(None, [target, release.name]))
    return name if len(name) <= _LONGEST_NAME else f"{name[:40]}-{sha256_hex(name.encode())[:12]}"


def _make_options(
    app: RepoApp, found: FoundChart, merged: MergedValues, workspace: Workspace
) -> Helm:
    listed = workspace.settings.repo.get("clusters", ())
    cluster: Data = next((known for known in listed if known["name"] == app.target_cluster), {})
    upgrade = fields.mapping(app.declaration.data["spec"], "upgrade", _SPEC)
    return found.options._replace(
        release_name=name_release(app.declaration),
        namespace=app.namespace,
        values=dump(merged.values) if merged.values else "",
        kube_version=cluster.get("kubeVersion", ""),
        api_versions=cluster.get("apiVersions", ()),
        no_hooks=fields.flag(upgrade, "disableHooks", (*_SPEC, "upgrade")),
        skip_crds=True,
        skip_tests=True,
        # A stand-in may not fit the schema, and a schema changes no object.
        skip_schema_validation=True,
        as_flux=True,
    )


def _find_unsteady_keys(
    objects: Sequence[Resource], app: App, options: Helm, found: FoundChart, workspace: Workspace
) -> Mapping[ObjectRef, frozenset[str]]:
    """Find the keys that are random, or that hold the chart's version or the release's revision.

    A second render with another version and revision shows all three.
    """
    if not any((resource.group, resource.kind) in _SOURCE_KINDS for resource in objects):
        return {}
    probe = app._replace(options=options._replace(version_suffix="probe", revision=2))
    texts = workspace.render(probe, workspace.policy(found.files.folder)).texts
    return {resource.ref: keys for resource, keys in random_keys(objects, texts).items()}


def _explain_difference(options: Helm, merged: MergedValues) -> str:
    """Say why the release may have other objects in the cluster than in this render."""
    remote = options.chart
    if remote and not remote.digest and not is_exact(remote.version.replace("_", "+")):
        return "its chart's version is not pinned"
    return merged.doubt or next(iter(merged.stand_ins.values()), "")


def _find_doubt(resource: Resource, merged: MergedValues) -> str:
    """Say why a source, or the name of a source that a workload uses, may differ in the cluster."""
    if merged.doubt or not merged.stand_ins:
        return merged.doubt
    if (resource.group, resource.kind) in _SOURCE_KINDS:
        values = Source(resource.kind, resource).content.values.values()
        text = b" ".join(values).decode(errors="replace")
    else:
        text = " ".join(strings_in(value_at(resource.data, ("metadata", "name"))))
    return next((reason for word, reason in merged.stand_ins.items() if word in text), "")
