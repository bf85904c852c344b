"""Changes in Git to what a plan cannot render: an unseen app, or a HelmRelease's own chart."""

import posixpath
from collections.abc import Iterator, Sequence

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.change import Change
from krm_reloader.plan.reasons import Reason, Why
from krm_reloader.plan.restarts.unseen_pods import FLUX_TIMING
from krm_reloader.regex import regex
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.checkout.copies import Checkout, is_within
from krm_reloader.yamltext.nodes import value_at

# Where Flux's objects give a chart's path, and its source.
_CHART_SPECS = {
    ("helm.toolkit.fluxcd.io", "HelmRelease"): ("spec", "chart", "spec"),
    ("source.toolkit.fluxcd.io", "HelmChart"): ("spec",),
}
_DOCUMENT = regex(r"(?:README|LICENSE|CHANGELOG|OWNERS)(?:\.md|\.txt|\.md\.gotmpl)?")


def is_chart_document(file: str, checkout: Checkout) -> bool:
    """Say whether a file is a chart's README or the like, which no template of the chart reads."""
    folder, name = posixpath.split(file)
    if not (_DOCUMENT.fullmatch(name) and checkout.has(posixpath.join(folder, "Chart.yaml"))):
        return False
    paths = checkout.list_under(folder or ".")
    return not any(b".Files" in checkout.files[path].read() for path in paths if path != file)


def find_unrendered_changes(
    old: Cluster, new: Cluster, files: Sequence[str], checkout: Checkout
) -> Iterator[Change]:
    """Yield a `maybe` for each unrendered app or chart whose spec or files change."""
    is_new_commit = bool(files)
    files = [file for file in files if not is_chart_document(file, checkout)]
    earlier = {built.name: built for built in old.apps}
    for built in new.apps:
        was = earlier.get(built.name)
        if was is None or built.app.is_release or not (built.build.gap or was.build.gap):
            continue
        declaration = built.app.declaration
        gaps = filter(None, [built.build.gap, was.build.gap])
        inputs = {path for gap in gaps for path in gap.inputs}
        edited = [file for file in files if any(is_within(file, path) for path in inputs)]
        reasons = _describe_files(edited)
        if _drop_timing(declaration) != _drop_timing(was.app.declaration):
            reasons.append(Why.SPEC())
        if reasons:
            reasons.append(Why.NOT_RENDERED(why="it is not rendered"))
            yield _make_maybe(declaration, built.app.own_namespace, new.name_app(built), reasons)
    existing = {resource.ref for resource in old.resources}
    rendered = {built.app.declaration.place for built in new.apps if built.build.release}
    for resource in new.resources:
        spec = value_at(resource.data, _CHART_SPECS.get((resource.group, resource.kind), ("",)))
        if resource.ref not in existing or resource.place in rendered or not isinstance(spec, dict):
            continue
        if value_at(spec, ("sourceRef", "kind")) != "GitRepository":
            continue
        is_ours = _reads_this_checkout(resource, spec, new)
        paths = _list_chart_paths(spec, is_ours)
        # The source's root may be any folder of the checkout.
        reasons = _describe_files([f for f in files if any(f"/{p}/" in f"/{f}/" for p in paths)])
        if is_ours and is_new_commit and spec.get("reconcileStrategy") == "Revision":
            reasons.append(Why.EVERY_COMMIT())
        if reasons:
            reasons.append(Why.NOT_RENDERED(why="its chart is not rendered"))
            yield _make_maybe(resource, resource.namespace, new.name_app_of(resource), reasons)


def merge_changes(changes: list[Change], more: Sequence[Change]) -> list[Change]:
    """Add changes to a plan's. If the plan already has the object, add to that change's reasons."""
    by_object = {(c.app, c.kind, c.namespace, c.name): c for c in changes}
    for change in more:
        key = (change.app, change.kind, change.namespace, change.name)
        known = by_object.setdefault(key, change)
        if known is not change and known.action == "update" and change.restarts == "maybe":
            is_told = known.restarts == "maybe"
            files = (
                r for r in change.reasons if not is_told or r.kind in (Why.FILES, Why.EVERY_COMMIT)
            )
            by_object[key] = known.add_reasons(files)._replace(restarts="maybe")
    return list(by_object.values())


def _drop_timing(declaration: Resource) -> dict[str, object]:
    spec = declaration.data.get("spec")
    given = spec.items() if isinstance(spec, dict) else ()
    return {field: value for field, value in given if ("spec", field) not in FLUX_TIMING}


def _reads_this_checkout(resource: Resource, spec: Data, cluster: Cluster) -> bool:
    """Say whether a chart is in the checkout, or comes from the source of the chart's own app."""
    built = cluster.origins[resource.place].built
    if any(p.app.declaration.place == resource.place and p.build.inputs for p in built.previews):
        return True
    own = value_at(built.app.declaration.data, ("spec", "sourceRef"))
    return all(
        (value_at(spec, ("sourceRef", field)) or resource.namespace)
        == (value_at(own, (field,)) or built.app.own_namespace)
        for field in ("kind", "name", "namespace")
    )


def _list_chart_paths(spec: Data, is_ours: bool) -> list[str]:
    """Return the folder and value files of a chart that comes from a Git repository."""
    value_files = spec.get("valuesFiles")
    given = [spec.get("chart"), *(value_files if isinstance(value_files, list) else ())]
    paths = [
        posixpath.normpath(f"/./{path}").lstrip("/") for path in given if isinstance(path, str)
    ]
    at_top = ["Chart.yaml", "values.yaml", "charts", "templates"] if is_ours and "" in paths else []
    return [*filter(None, paths), *at_top]


def _describe_files(files: list[str]) -> list[Reason]:
    verb = "changes" if len(files) == 1 else "change"
    return [Why.FILES(files=tuple(files), verb=verb)] if files else []


def _make_maybe(resource: Resource, namespace: str, app: str, reasons: list[Reason]) -> Change:
    return Change(resource.kind, namespace, resource.name, "update", reasons, "maybe", app=app)
