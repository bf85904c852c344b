"""Find Stakater Reloader among a repository's apps, and read its settings as ours."""

import posixpath
from argparse import ArgumentError, ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from krm_reloader.manifests.fields import Data
from krm_reloader.manifests.resource import Resource
from krm_reloader.regex import regex
from krm_reloader.render.values_paths import parse_values
from krm_reloader.repo.apps.clusters import Cluster
from krm_reloader.repo.apps.model import BuiltApp
from krm_reloader.repo.argocd.applications import list_app_sources, list_value_files
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.repo.flux.releases.values import merge_values
from krm_reloader.results import ReloaderError
from krm_reloader.settings.annotation_keys import RELOADER_FLAGS
from krm_reloader.settings.table import SETTINGS, flag_name
from krm_reloader.settings.values import GO_TRUE
from krm_reloader.yamltext.nodes import overlaid, value_at, with_value
from krm_reloader.yamltext.secret_text import has_secret

# External Secrets has a project of the same name.
_ADDRESS = regex(r"(?!.*external-secrets)(?:.*/)?reloader(?:[:@].*)?")
# The settings that Reloader has under the same flag, with the chart's value for each.
_SCOPES = {
    "namespaces": "namespaces",
    "namespacesToIgnore": "ignoreNamespaces",
    "namespaceSelector": "namespaceSelector",
    "resourceLabelSelector": "resourceLabelSelector",
    "resourcesToIgnore": "",
    "ignoredWorkloadTypes": "",
}
_SWITCHES = {
    "autoReloadAll": "--auto-reload-all",
    "ignoreSecrets": "--resources-to-ignore=secrets",
    "ignoreConfigMaps": "--resources-to-ignore=configmaps",
    "ignoreJobs": "--ignored-workload-types=jobs",
    "ignoreCronJobs": "--ignored-workload-types=cronjobs",
}
_CUSTOM_ANNOTATIONS = {
    "auto": "auto-annotation",
    "search": "auto-search-annotation",
    "match": "search-match-annotation",
    "ignore": "ignore-annotation",
    "configmap": "configmap-annotation",
    "secret": "secret-annotation",
    "configmap_auto": "configmap-auto-annotation",
    "secret_auto": "secret-auto-annotation",
}


class Reloader(NamedTuple):
    """The `settings` to copy from the controllers in `apps`.

    `left_out` names the settings that differ between the controllers, or that Git does not show.
    """

    apps: list[str]
    settings: Data
    left_out: list[str]


def find_reloader(clusters: Sequence[Cluster], checkout: Checkout) -> Reloader | None:
    """Return settings that restart at least what any of the deployed controllers restarts."""
    found = [
        (cluster.name_app(built), _read_flags(flags))
        for cluster in clusters
        for built in cluster.apps
        for flags in _list_controllers(cluster, built, checkout)
    ]
    if not found:
        return None
    each = [settings for _, settings in found]
    joined: Data = {"autoReloadAll": any(settings["autoReloadAll"] for settings in each)}
    left_out = []
    for name in (*_SCOPES, "annotationKeys"):
        values = [settings.get(name) for settings in each]
        if name == "namespaces" and all(values):
            values = [",".join(sorted({n for value in values for n in str(value).split(",")}))]
        if any(values) and values.count(values[0]) == len(values) and _is_valid(name, values[0]):
            joined[name] = values[0]
        elif any(values):
            left_out.append(name)
    return Reloader(list(dict.fromkeys(app for app, _ in found)), joined, left_out)


def _list_controllers(cluster: Cluster, built: BuiltApp, checkout: Checkout) -> Iterator[list[str]]:
    """Yield the flags of each controller that an app deploys."""
    for resource in (r for r in built.build.resources if r.kind == "Deployment"):
        namespace = cluster.add_namespace(resource, built).namespace
        for container in _list_at(resource.data, "spec", "template", "spec", "containers"):
            if _ADDRESS.fullmatch(str(value_at(container, ("image",)))):
                yield _list_container_flags(container, namespace)
    if built.build.gap and not built.build.resources:
        # An invalid declaration has its own error.
        with suppress(ReloaderError):
            for values in _list_chart_values(cluster, built, checkout):
                yield _list_chart_flags(value_at(values, ("reloader",)), built.app.namespace)


def _list_container_flags(container: Any, namespace: str) -> list[str]:
    flags = [_show(word) for key in ("command", "args") for word in _list_at(container, key)]
    for variable in _list_at(container, "env"):
        watched = (
            namespace if value_at(variable, ("valueFrom",)) else value_at(variable, ("value",))
        )
        if watched and value_at(variable, ("name",)) == "KUBERNETES_NAMESPACE":
            flags.append(f"--namespaces={_show(watched)}")
    return flags


def _list_chart_values(cluster: Cluster, built: BuiltApp, checkout: Checkout) -> Iterator[Data]:
    """Yield the values that an unseen HelmRelease or Application gives Reloader's chart."""

    def lookup(group: str, kind: str, namespace: str) -> list[Resource]:
        wanted = (group, kind, namespace)
        return [r for r in cluster.resources if (r.group, r.kind, r.namespace) == wanted]

    app, spec = built.app, built.app.declaration.data.get("spec")
    if app.is_release:
        chart = value_at(spec, ("chart", "spec", "chart")) or value_at(spec, ("chartRef", "name"))
        namespace = value_at(spec, ("chartRef", "namespace")) or app.own_namespace
        for source in lookup("source.toolkit.fluxcd.io", "OCIRepository", namespace):
            if source.name == value_at(spec, ("chartRef", "name")):
                chart = value_at(source.data, ("spec", "url"))
        if _ADDRESS.fullmatch(str(chart)):
            yield merge_values(app, lookup).values
    elif app.declaration.kind == "Application":
        for app_source in list_app_sources(app.declaration):
            if _ADDRESS.fullmatch(app_source["chart"] or app_source["repoURL"]):
                yield _merge_source_values(app_source, checkout)


def _merge_source_values(source: Data, checkout: Checkout) -> Data:
    paths = (posixpath.normpath(path).lstrip("/") for ref, path in list_value_files(source) if ref)
    layers = [parse_values(checkout.read(path).text) for path in paths if checkout.is_file(path)]
    inline = value_at(source, ("helm", "valuesObject"))
    layers.append(inline or parse_values(str(value_at(source, ("helm", "values")) or "")))
    for parameter in _list_at(source, "helm", "parameters"):
        route = tuple(str(value_at(parameter, ("name",))).split("."))
        layers.append(with_value({}, route, value_at(parameter, ("value",))))
    merged: Data = {}
    for layer in layers:
        merged = overlaid(merged, layer) if isinstance(layer, dict) else merged
    return merged


def _list_chart_flags(values: Any, namespace: str) -> list[str]:
    """Return the flags that Reloader's chart makes of the values under `reloader`."""
    values = values if isinstance(values, dict) else {}
    flags = [flag for key, flag in _SWITCHES.items() if _show(values.get(key)).lower() == "true"]
    for name, key in _SCOPES.items():
        if words := values.get(key):
            listed = words if isinstance(words, list) else [words]
            flags.append(f"{flag_name(name)}={','.join(map(_show, listed))}")
    for key, flag in _CUSTOM_ANNOTATIONS.items():
        if annotation := value_at(values, ("custom_annotations", key)):
            flags.append(f"--{flag}={_show(annotation)}")
    if _show(values.get("watchGlobally")).lower() == "false" and not values.get("namespaces"):
        flags.append(f"--namespaces={_show(namespace)}")
    return flags


def _read_flags(flags: list[str]) -> Data:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--auto-reload-all", nargs="?", const="true", dest="autoReloadAll")
    for name in _SCOPES:
        parser.add_argument(flag_name(name), action="append", nargs="?", const="", dest=name)
    for flag, name in RELOADER_FLAGS.items():
        parser.add_argument(f"--{flag}", nargs="?", dest=name)
    given: Data = {}
    with suppress(ArgumentError):
        given = {name: v for name, v in vars(parser.parse_known_args(flags)[0]).items() if v}
    settings: Data = {
        name: ",".join(word.strip('"') for word in given[name]) for name in _SCOPES.keys() & given
    }
    settings["annotationKeys"] = {n: given[n] for n in RELOADER_FLAGS.values() if n in given}
    return settings | {"autoReloadAll": given.get("autoReloadAll") in GO_TRUE}


def _is_valid(name: str, value: Any) -> bool:
    try:
        SETTINGS[name].type.read(value)
    except (ValueError, ExceptionGroup):
        return False
    return "$" not in str(value)


def _show(value: Any) -> str:
    """Text from a Secret must not reach the config, so it shows as its placeholder."""
    return str.__str__(value) if has_secret(value) and isinstance(value, str) else str(value)


def _list_at(data: Any, *route: str) -> list[Any]:
    found = value_at(data, route)
    return found if isinstance(found, list) else []
