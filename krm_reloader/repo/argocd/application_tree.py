"""Follow Applications and ApplicationSets from the roots, and give each app its cluster."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.repo.apps.model import AppKey, Build, Gap, Lookup, RepoApp
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.argocd.application_build import build_application, list_application_inputs
from krm_reloader.repo.argocd.application_sets import expand
from krm_reloader.repo.argocd.applications import (
    APPLICATION,
    declares_apps,
    read_destination,
    read_name,
)
from krm_reloader.repo.argocd.apply_rules import read_apply_rules
from krm_reloader.repo.argocd.cluster_generator import IN_CLUSTER, list_clusters
from krm_reloader.repo.argocd.generators import UnansweredError
from krm_reloader.repo.argocd.ignore_differences import Rule, find_global_rules, search_global_rules
from krm_reloader.repo.argocd.repo_urls import RepoUrls, ask_for_checkout
from krm_reloader.repo.argocd.roots import DEFAULT_NAMESPACE, Found, Root, find_roots
from krm_reloader.repo.checkout.copies import Checkout
from krm_reloader.results import ObjectRef, ReloaderError

_NOT_INSTALLED = (
    "this chart creates Applications, but no Application in the repository installs the chart"
)
_WRITE_ROOT = "commit an Application that installs the chart with your values"
_GUESSED = (
    f"{_NOT_INSTALLED}, so it is rendered with its default values; {_WRITE_ROOT}, or pass the "
    "chart's folder as an ENTRY argument"
)
_UNCLAIMED = f"{_NOT_INSTALLED}; {_WRITE_ROOT}, or pass your root apps as ENTRY arguments"


class ArgoCD:
    """Argo CD as a `Controller`.

    A repository may serve several clusters that each run Argo CD, and each calls itself
    `in-cluster`. One Argo CD cannot hold two Applications of one name. So if two folders or two
    parents declare the same name, they belong to different clusters.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._clusters = list_clusters(workspace.settings)
        self._urls = RepoUrls(workspace.urls)
        self._made_up: dict[Resource, Found] = {}
        # The Applications that descend from a chart with guessed values, and so may fail to build.
        self._guessed: set[Resource] = set()
        self._emitted: dict[Resource, list[ObjectRef]] = {}
        self._first_parents: dict[tuple[str, ObjectRef], str] = {}
        # The cluster whose Argo CD has each app, and the rules in each such cluster's argocd-cm.
        self._hosts: dict[AppKey, str] = {}
        self._global_rules: dict[str, list[Rule]] = {}

    def find_roots(self, entries: Sequence[str]) -> list[RepoApp]:
        """Return the apps that the entries declare, or that any file does."""
        roots, unreadable = find_roots(self._workspace, entries)
        self._made_up |= {r.declaration: r.found for r in roots if r.found is not Found.DECLARED}
        self._guessed |= {r.declaration for r in roots if r.found is Found.GUESSED}
        self._urls.learn_from([r.declaration for r in roots if r.found is Found.DECLARED])
        apart = _find_folders_with_namesakes(roots)
        apps = []
        for declaration, file, found in roots:
            folder = posixpath.dirname(file) or "."
            local = folder if folder in apart else IN_CLUSTER["name"]
            if found is Found.UNCLAIMED:
                name = f"{folder} (chart)"
                apps.append(RepoApp(self, declaration, name, local, "", file, Gap(_UNCLAIMED)))
            else:
                declared = self._make_apps(declaration, local, DEFAULT_NAMESPACE)
                apps += [app._replace(file=file) for app in declared]
        folders = {posixpath.dirname(root.file) for root in roots if root.found is Found.DECLARED}
        for bad in unreadable:
            folder = posixpath.dirname(bad.path)
            is_among_roots = folder in folders or (bool(entries) and not bad.is_template)
            local = folder if folder in apart else IN_CLUSTER["name"]
            apps.append(bad.make_app(self, local, is_among_roots=is_among_roots))
        return apps

    def find_children(self, parent: RepoApp, resource: Resource) -> list[RepoApp] | None:
        """Return the apps of an Application or ApplicationSet that `parent` applies."""
        if (resource.kind, resource.name) == ("ConfigMap", "argocd-cm"):
            rules = find_global_rules(
                resource.data, "ignoreDifferences in argocd-cm", is_certain=True
            )
            self._global_rules[parent.cluster] = list(rules)
        if not declares_apps(resource):
            return None
        apps = self._make_apps(resource, self._name_cluster_below(parent), parent.namespace)
        if parent.declaration in self._guessed:
            self._guessed.update(app.declaration for app in apps)
        return apps

    def build(self, app: RepoApp, lookup: Lookup) -> Build:
        """Render an Application's sources."""
        may_fail = app.declaration in self._guessed
        built = build_application(app, self._workspace, self._urls, may_fail=may_fail)
        declarations = list(filter(declares_apps, built.resources))
        self._emitted[app.declaration] = [declaration.ref for declaration in declarations]
        found = self._made_up.get(app.declaration)
        if found:
            self._urls.learn_from(declarations)
        return (
            built._replace(gap=Gap(_GUESSED, built.gap.inputs if built.gap else frozenset()))
            if found is Found.GUESSED
            else built
        )

    def read_apply_rules(self, app: RepoApp) -> ApplyRules:
        """Return how Argo CD applies an app. That is not known for a root that Git lacks."""
        if app.declaration in self._made_up:
            return ApplyRules("Argo CD")
        rules = self._global_rules.get(self._hosts.get(app.key, ""))
        return read_apply_rules(app, self._rules_in_files if rules is None else rules)

    def list_inputs(self, app: RepoApp, lookup: Lookup) -> frozenset[str]:
        """Return the folders and files that the Application's sources name."""
        return list_application_inputs(app, self._workspace, self._urls)

    @cached_property
    def _rules_in_files(self) -> list[Rule]:
        return search_global_rules(self._workspace)

    def _name_cluster_below(self, parent: RepoApp) -> str:
        """Name the cluster whose Argo CD takes the parent's Applications."""
        keys = [(parent.cluster, ref) for ref in self._emitted.get(parent.declaration, ())]
        if any(self._first_parents.get(key, parent.name) != parent.name for key in keys):
            return f"{parent.cluster} of {parent.name}"
        self._first_parents |= dict.fromkeys(keys, parent.name)
        return parent.cluster

    def _make_apps(
        self, declaration: Resource, local: str, default_namespace: str
    ) -> list[RepoApp]:
        """`local` is the cluster that holds the declaration."""
        namespace = declaration.namespace or default_namespace or DEFAULT_NAMESPACE
        try:
            return self._read_apps(declaration, local, namespace)
        except ReloaderError as error:
            name = f"{namespace}/{declaration.name}"
            name += "" if declaration.kind == APPLICATION else " (set)"
            return [RepoApp(self, declaration, name, local, "", error=error)]

    def _read_apps(self, declaration: Resource, local: str, namespace: str) -> list[RepoApp]:
        applications, unanswered = [declaration], list[str]()
        if declaration.kind != APPLICATION:
            timeout, cache = self._workspace.timeout, self._workspace.checkout.copies.builds
            applications, unanswered = expand(
                declaration, self._find_generator_checkout, self._clusters, timeout, cache
            )
        apps = [
            RepoApp(
                self,
                application,
                f"{namespace}/{read_name(application)}",
                *read_destination(application, self._clusters or (), local),
            )
            for application in applications
        ]
        self._hosts |= {app.key: local for app in apps}
        if unanswered:
            name = f"{namespace}/{declaration.name} (set)"
            apps.append(RepoApp(self, declaration, name, local, "", gap=Gap("; ".join(unanswered))))
        return apps

    def _find_generator_checkout(self, url: str) -> Checkout:
        found = self._urls.find(url)
        if found is None:
            raise UnansweredError(f"its git generator cannot run, because {ask_for_checkout(url)}")
        return found.checkout.select_folder(found.folder)


def _find_folders_with_namesakes(roots: list[Root]) -> set[str]:
    """Return each folder that declares a root whose name another folder declares too."""
    declared = {
        (root.declaration.ref, posixpath.dirname(root.file) or ".")
        for root in roots
        if root.found is not Found.UNCLAIMED
    }
    counts = Counter(ref for ref, _ in declared)
    return {folder for ref, folder in declared if counts[ref] > 1}
