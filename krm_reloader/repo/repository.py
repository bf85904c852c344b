"""A work tree, opened for one command: its copies, its config, and its apps."""

import os
import posixpath
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from krm_reloader.manifests import files
from krm_reloader.manifests.inplace import remove_leftover, replace_files
from krm_reloader.manifests.resource import Resource
from krm_reloader.processes import DEFAULT_TIMEOUT
from krm_reloader.render.cache import BuildCache
from krm_reloader.render.charts import ChartResolver, RemoteCharts
from krm_reloader.render.model import Policy, RemoteChart
from krm_reloader.render.once import Once
from krm_reloader.render.store import Store, open_store
from krm_reloader.repo.apps.cluster_locks import EMPTY_LOCK, check_locks
from krm_reloader.repo.apps.clusters import Cluster, group_by_cluster
from krm_reloader.repo.apps.failures import list_errors
from krm_reloader.repo.apps.model import BuiltApp, Controller
from krm_reloader.repo.apps.walk import Progress, walk
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import Checkout, Copies, is_within
from krm_reloader.repo.checkout.versions import open_folder, open_work_tree
from krm_reloader.repo.checkout.work_tree import WorkTree, find_work_tree
from krm_reloader.repo.flux import Flux
from krm_reloader.repo.flux.carrying import mark_carried_variables
from krm_reloader.repo.flux.ignored_variables import mark_variable_users
from krm_reloader.repo.flux.releases import HelmReleases
from krm_reloader.repo.flux.resource_sets import ResourceSets
from krm_reloader.repo.locations.location import FileEdit
from krm_reloader.results import ReloaderError, Result, failure
from krm_reloader.settings.load import lock_in
from krm_reloader.settings.table import Settings


class BaselineMode(Enum):
    """What `repo stamp` does where the rules give other stamps than the committed ones."""

    # Write the stamps, unless the workload's entry in the baseline still counts.
    KEEP = auto()
    # `--no-restart`: record an entry.
    TAKE = auto()
    # `--drop-baseline`: write the stamps.
    DROP = auto()


class Request(NamedTuple):
    """What the command line says. Its paths start from `folder`.

    `new_lock` is the lock that the command writes, which may be named before it exists.
    """

    folder: Path
    load_settings: Callable[[Checkout], Settings]
    entries: Sequence[str] = ()
    checkouts: Mapping[str, str] = {}
    allow_remote: bool = False
    allowed_hosts: Sequence[str] = ()
    timeout: float = DEFAULT_TIMEOUT
    uses_cache: bool = True
    allow_empty: bool = False
    hmac_key: Callable[[], bytes] = bytes
    locks: Sequence[str] = ()
    new_lock: str = ""
    apps: Sequence[str] = ()
    ignored_apps: Sequence[str] = ()
    is_verbose: bool = False
    baseline: BaselineMode = BaselineMode.KEEP
    # Loads the settings without the flags that change the rules, if any such flag is given.
    load_earlier_settings: Callable[[Checkout], Settings] | None = None
    # Which HelmReleases to render for detail, in an edition that stamps a release as a whole.
    previews: Callable[[Resource], bool] = lambda _: False
    progress: Progress = lambda *_: None
    on_download: Callable[[RemoteChart], None] = lambda _: None


@dataclass
class Repository:
    """`checkout` is the copy of the work tree under `top`. `results` are from finding the roots."""

    request: Request
    top: Path
    checkout: Checkout
    results: list[Result] = field(default_factory=list)
    _other_checkouts: Once = field(default_factory=Once)

    @cached_property
    def settings(self) -> Settings:
        """The settings of the work tree."""
        return self.load_settings(self.checkout)

    @cached_property
    def charts(self) -> ChartResolver:
        """The charts from outside the checkout, which all of its versions share."""
        request = self.request
        remotes = RemoteCharts(
            request.allowed_hosts, open_store(), uses_logins=True, on_download=request.on_download
        )
        paths = {url: (request.folder / path).resolve() for url, path in request.checkouts.items()}
        return ChartResolver(remotes, paths)

    def copy_for_thread(self) -> "Repository":
        """Return a repository that shares our settings and charts, and has its own `results`."""
        twin = replace(self)
        twin.settings, twin.charts = self.settings, self.charts
        return twin

    def load_settings(self, checkout: Checkout) -> Settings:
        """Load the settings of a version of the work tree, with that version's locks."""
        settings = self.request.load_settings(checkout)
        for index, name in enumerate(settings.repo.get("locks", [])):
            path = _find_path(self.top, self.top, name)
            if path is None or not checkout.has(path):
                message = (
                    f"{name} does not exist, or is ignored by Git; create the lock with repo lock "
                    "--update"
                )
                at = ("repo", "locks", index)
                raise ReloaderError(settings.result("error", "lock-invalid", at, message))
            settings.locks.append(lock_in(checkout.read(path)))
        for name in self.request.locks:
            path = _find_path(self.top, self.request.folder, name)
            if path is None or not self.checkout.has(path):
                settings.locks += map(lock_in, files.read([name]))
            elif checkout.has(path):
                settings.locks.append(lock_in(checkout.read(path)))
        return settings

    def check_locks(self, clusters: Sequence[Cluster]) -> list[Result]:
        """Fail unless each lock serves one of the clusters, or warn if an ENTRY may be why."""
        names = [cluster.name for cluster in clusters]
        faults = check_locks(self.settings.locks, names, sees_all=not self.request.entries)
        return self.settings.judged(faults)

    def build_apps(
        self, checkout: Checkout, *, may_fail: bool = False, is_bare: bool = False
    ) -> list[BuiltApp]:
        """Build every app of a version of the work tree.

        An app that fails ends the run. With `may_fail` it is returned, with its errors. With
        `is_bare`, a HelmRelease is rendered without our own post-renderer.
        """
        entries = self.list_entries(self.settings)
        for entry in entries:
            if not checkout.list_under(entry):
                message = "does not exist, or is ignored by Git; check the ENTRY argument"
                raise failure("entry-invalid", message, file=entry)
        apps = self.walk(checkout, self.settings, entries, is_bare=is_bare)
        for fault in (fault for built in apps for fault in built.errors):
            if fault.code == "program-missing":
                raise ReloaderError(fault)
        if not may_fail and (errors := self.list_errors(apps)):
            raise ReloaderError(*errors)
        for glob in self.request.apps:
            if not any(built.applied_by.app.matches([glob]) for built in apps):
                cure = (
                    "pass a glob that matches NAMESPACE/NAME (repo explain --format table shows "
                    "the names)"
                )
                raise failure("no-apps", f'--apps "{glob}" matches no app; {cure}')
        if not apps and not self.request.allow_empty:
            message = (
                "contains no Flux Kustomization, Argo CD Application or ApplicationSet; pass your "
                "root apps as ENTRY arguments. For plain manifests, run krm-reloader stamp or "
                'krm-reloader check, without "repo"'
            )
            error = failure("no-apps", message, file=", ".join(entries) or str(self.top))
            raise ReloaderError(*self.results, *error.results)
        return apps

    def walk(
        self,
        checkout: Checkout,
        settings: Settings,
        entries: Sequence[str],
        *,
        is_bare: bool = False,
    ) -> list[BuiltApp]:
        """Build the apps of any version. An app that fails has its errors with it."""
        workspace = Workspace(
            checkout,
            self._map_checkouts(checkout, settings),
            settings,
            policy=self._make_policy(),
            hmac_key=self.request.hmac_key,
            previews=self.request.previews,
            is_bare=is_bare,
        )
        ignored = [*self.request.ignored_apps, *self.settings.repo.get("ignoreApps", ())]
        apps = walk(workspace, _make_controllers, entries, ignored, self.request.progress)
        if settings.edition >= 3:
            apps = mark_carried_variables(apps)
        apps = mark_variable_users(checkout, apps) if ignored else apps
        if globs := self.request.apps:
            apps = [
                built._replace(is_selected=built.applied_by.app.matches(globs)) for built in apps
            ]
        self.results = self.results or list(dict.fromkeys(workspace.results))
        return apps

    def list_errors(self, apps: Iterable[BuiltApp]) -> list[Result]:
        """Return the errors of the apps that failed, as they are printed."""
        return list_errors(apps, is_verbose=self.request.is_verbose)

    def check_output_path(self, name: str) -> None:
        """Fail if an output is in a submodule, or a symlink of the checkout leads it outside."""
        path = self.request.folder / name
        if submodule := self.checkout.find_submodule(_find_path(self.top, path, ".") or ""):
            message = f"is in the submodule {submodule}; use a path outside the submodule"
            raise failure("path-outside", message, file=name)
        for step in (path, *path.parents):
            link = _find_path(self.top, step.parent, ".")
            if link and self.checkout.has(posixpath.normpath(f"{link}/{step.name}")):
                target = _find_path(self.top, step, ".")
                if target is None or is_within(target, ".git"):
                    message = (
                        "goes through a symlink to a path outside the repository; pass the "
                        "symlink's target instead"
                    )
                    raise failure("path-outside", message, file=name)

    def write(self, edits: Sequence[FileEdit]) -> None:
        """Make all of the edits in the work tree, or none. A file keeps its line ends."""
        for edit in edits:
            self.check_output_path(os.path.relpath(self.top / edit.path, self.request.folder))
        replace_files([self.checkout.make_change(self.top, e.path, e.old, e.new) for e in edits])

    def decide(self, apps: Sequence[BuiltApp]) -> list[Cluster]:
        """Group apps into clusters. A cluster's `outcome` has the stamps that the rules give."""
        return group_by_cluster(apps, self.settings)

    def list_entries(self, settings: Settings) -> list[str]:
        """Return the command line's entries, or else the config's, as paths in the checkout."""
        given = [(self.request.folder, entry) for entry in self.request.entries]
        paths = []
        for start, entry in given or [(self.top, e) for e in settings.repo.get("entries", [])]:
            path = _find_path(self.top, start, entry)
            if path is None:
                message = "is outside the repository; pass a file or folder inside the repository"
                raise failure("path-outside", message, file=entry)
            paths.append(path)
        return list(dict.fromkeys(paths))

    def _make_policy(self) -> Policy:
        # The controllers' own flags are not in sight, so lift the load restrictions as they could.
        return Policy(
            self.top,
            remote=self.request.allow_remote,
            remote_prefixes=("",) if self.request.allow_remote else (),
            load_anywhere=True,
            timeout=self.request.timeout,
            charts=self.charts,
        )

    def _map_checkouts(
        self, checkout: Checkout, settings: Settings
    ) -> dict[str, tuple[Checkout, str]]:
        mapped = {}
        for name, given in self.request.checkouts.items():
            path = (self.request.folder / given).resolve()
            if path.is_file() and path.suffix == ".tgz":
                continue
            if not path.is_dir():
                message = f"is not a folder or a chart's .tgz; check --checkout {name}=PATH"
                raise failure("entry-invalid", message, file=given)
            folder = _find_path(self.top, path, ".")
            if folder and checkout.list_under(folder):
                mapped[name] = checkout, folder
                continue
            other = self._other_checkouts.do(path, partial(open_folder, path, checkout.copies))
            mapped[name] = other, "."
        for name, given in settings.repo.get("checkouts", {}).items():
            # A pull request can edit the config, and must not make us read the machine's files.
            folder = _find_path(self.top, self.top, given)
            if folder is None and name not in mapped:
                message = (
                    "is outside the repository, which is not allowed for a path in the config "
                    f"file; pass --checkout {name}=PATH on the command line instead"
                )
                at = ("repo", "checkouts", name)
                raise ReloaderError(settings.result("error", "path-outside", at, message))
            mapped.setdefault(name, (checkout, posixpath.normpath(folder or ".")))
        return mapped


def _make_controllers(workspace: Workspace) -> list[Controller]:
    flux = Flux(workspace)
    controllers: list[Controller] = [
        flux,
        ResourceSets(workspace),
        HelmReleases(workspace, flux.artifacts),
    ]
    if not workspace.checkout.find_files_containing(b"argoproj.io/"):
        return controllers
    from krm_reloader.repo.argocd.application_tree import ArgoCD

    return [*controllers, ArgoCD(workspace)]


def _find_path(top: Path, start: Path, name: str) -> str | None:
    """Turn a path from `start` into a path in the checkout, or None if it leads outside."""
    path = Path(os.path.realpath(start / name.replace("\0", "?")))
    return path.relative_to(top).as_posix() if path.is_relative_to(top) else None


@contextmanager
def open_repository(request: Request, tree: WorkTree | None = None) -> Iterator[Repository]:
    """Open the work tree around the request's folder, and remove every copy afterwards."""
    tree = tree or find_work_tree(request.folder)
    top = tree.top
    with ExitStack() as stack:
        try:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="krm-reloader-"))
        except OSError:
            raise failure(
                "render-failed", "cannot create a temporary folder; set TMPDIR to a writable folder"
            ) from None
        with suppress(OSError):
            stack.enter_context(_sweeper(scratch))
        # The renderers' own folders go inside, so that they are swept too.
        stack.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
        tempfile.tempdir = scratch
        builds = BuildCache(open_store() if request.uses_cache else Store())
        checkout = open_work_tree(tree, Copies(Path(scratch).resolve(), builds))
        stack.enter_context(builds.entries.bundle(checkout.search.key))
        temporary = checkout.list_ending(".tmp")
        checkout = checkout.edit({p: None for p in temporary if remove_leftover(str(top / p))})
        new_lock = request.new_lock and _find_path(top, request.folder, request.new_lock)
        if new_lock and not checkout.list_under(new_lock):
            checkout = checkout.edit({new_lock: EMPTY_LOCK})
        yield Repository(request, top, checkout)


def _sweeper(folder: str) -> "subprocess.Popen[bytes]":
    """Start a shell that removes a folder when its stdin closes, even if we are killed."""
    return subprocess.Popen(
        ["sh", "-c", 'read -r _; rm -rf "$1" || { sleep 2; rm -rf "$1"; }', "sh", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
