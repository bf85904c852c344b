"""Build the roots, and every app that they emit."""

import os
import posixpath
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from krm_reloader.manifests.resource import Resource
from krm_reloader.render import Unavailable
from krm_reloader.repo.apps import redaction
from krm_reloader.repo.apps.kustomizations import find_overlays
from krm_reloader.repo.apps.model import IGNORED, AppKey, Build, BuiltApp, Controller, Gap, RepoApp
from krm_reloader.repo.apps.root_files import list_searched
from krm_reloader.repo.apps.workspace import Workspace
from krm_reloader.repo.checkout.copies import is_within
from krm_reloader.results import ReloaderError, Result, failure, first_fault
from krm_reloader.turns import TurnPool, wait_for

# Told how many apps are built, and how many are known.
Progress = Callable[[int, int], None]
MakeControllers = Callable[[Workspace], list[Controller]]

_Question = tuple[str, str, str, str]
_Known = dict[_Question, list[Resource]]

_MOST_PASSES = 10
_DEEPEST = 50
_MOST_APPS = 10_000
_FAILED = "it fails to build"


class _Attempt(NamedTuple):
    """A build, and what it was told about the cluster."""

    declaration: Resource
    answers: _Known
    build: Build
    errors: Sequence[Result] = ()


def walk(
    workspace: Workspace,
    make_controllers: MakeControllers,
    entries: Sequence[str],
    ignored: Sequence[str],
    progress: Progress,
) -> list[BuiltApp]:
    """Return every app, each after its parent.

    If the roots are applied through a kustomize overlay, and there are no entries, the walk starts
    at that overlay. An app that one of the `ignored` globs matches is not built.
    """
    apps = _walk(make_controllers(workspace), entries, {}, ignored, progress)
    read = {path for built in apps for path in built.build.inputs}
    deployed = {path for built in apps if not built.app.is_bootstrap for path in built.build.inputs}
    roots = {built.app.file for built in apps if built.app.file and not entries}
    overlays = find_overlays(workspace.checkout, roots - deployed, read)
    searched = list_searched(workspace, (f"{folder}/" for folder in overlays))
    overlays = {folder: files for folder, files in overlays.items() if f"{folder}/" in searched}
    while overlays:
        through = _walk(make_controllers(workspace), entries, overlays, ignored, progress)
        starts = [built for built in through if not built.ancestors and built.app.file not in roots]
        failed = {posixpath.dirname(built.app.file) or "." for built in starts if built.build.gap}
        if not failed:
            return through
        message = (
            "is an overlay that may change the root apps, but it cannot be built; pass it as an "
            "ENTRY argument to see why"
        )
        warnings = (Result("warning", message, file=folder) for folder in sorted(failed))
        workspace.results += [warning.with_code("app-unavailable") for warning in warnings]
        # Before edition 3, no overlay counts unless all of them can be built.
        if workspace.settings.edition < 3 or failed.isdisjoint(overlays):
            break
        overlays = {folder: files for folder, files in overlays.items() if folder not in failed}
    return apps


def _walk(
    controllers: list[Controller],
    entries: Sequence[str],
    overlays: dict[str, set[str]],
    ignored: Sequence[str],
    progress: Progress,
) -> list[BuiltApp]:
    """Build from the entries, or from the overlays and the roots that no overlay includes.

    A build may need an object that another app emits, such as a ConfigMap of variables. So the
    walk is repeated with the objects of the last pass, until no build would get another answer.
    """
    roots = [root for controller in controllers for root in controller.find_roots(entries)]
    files = [root.file for root in roots if not root.is_plain_entry]
    roots = [
        r for r in roots if not (r.is_plain_entry and any(is_within(f, r.file) for f in files))
    ]
    if overlays:
        included = set().union(*overlays.values())
        roots = [root for root in roots if root.file not in included]
        found = (root for controller in controllers for root in controller.find_roots([*overlays]))
        roots += [root for root in found if not root.is_plain_entry]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = TurnPool((cores or 1) + 1)
    try:
        walker = _Walker(controllers, ignored, pool, progress)
        for _ in range(_MOST_PASSES):
            apps = walker.visit(roots)
            earlier, roots = roots, walker.settle_roots(roots, apps, were_found=not entries)
            if not walker.learn(apps) and roots == earlier:
                return _nest_previews(apps)
    finally:
        pool.close()
    message = (
        "the builds never reach a stable result, because apps keep changing each other's "
        "variables or Flux sources"
    )
    raise failure(
        "app-cycle", f"{message}; define each variable and each Flux source in only one app"
    )


def _nest_previews(apps: list[BuiltApp]) -> list[BuiltApp]:
    """Move each release that is only a preview from the list of apps to its parent."""
    previews: dict[AppKey, list[BuiltApp]] = {}
    for built in apps:
        if built.app.is_preview and built.build.release:
            previews.setdefault(built.applied_by.key, []).append(built)
    return [b._replace(previews=previews.get(b.key, ())) for b in apps if not b.app.is_preview]


@dataclass
class _Walker:
    _controllers: list[Controller]
    _ignored: Sequence[str]
    _pool: TurnPool
    _progress: Progress
    _known: _Known = field(default_factory=dict)
    _attempts: dict[AppKey, _Attempt] = field(default_factory=dict)
    # Each app as its parent emits it, and the root that the parent descends from.
    _emitted: dict[AppKey, tuple[RepoApp, RepoApp]] = field(default_factory=dict)

    def visit(self, roots: list[RepoApp]) -> list[BuiltApp]:
        """Build in parallel, and take the results in an order that does not depend on timing."""
        apps: dict[AppKey, BuiltApp] = {}
        pending: deque[tuple[RepoApp, tuple[RepoApp, ...], Future[_Attempt]]] = deque()
        started: dict[AppKey, tuple[RepoApp, bool]] = {}
        self._emitted = {}
        # Another app that builds the folder of such an app emits it too, which is no cycle.
        self_emitting: set[AppKey] = set()

        def start(app: RepoApp, ancestors: tuple[RepoApp, ...]) -> None:
            first, is_root = started.setdefault(app.key, (app, not ancestors))
            if first is app:
                pending.append((app, ancestors, self._pool.submit(partial(self._build, app))))
            elif first.declaration.data != app.declaration.data and not (is_root and ancestors):
                message = (
                    "is declared twice in one cluster, with different specs; keep one declaration"
                )
                error = app.declaration.error("app-duplicate", message)
                start(app._replace(name=f"{app.name} (again)", error=error), ancestors)
            if len(started) > _MOST_APPS:
                message = f"the repository has more than {_MOST_APPS:,} apps"
                cure = (
                    f"check whether the app {app.name} creates copies of itself, or pass fewer "
                    "root apps as ENTRY arguments"
                )
                raise failure("input-too-large", f"{message}; {cure}")

        for root in roots:
            start(root, ())
        while pending:
            app, ancestors, future = pending.popleft()
            attempt = self._attempts[app.key] = wait_for(future)
            line, declarations = (*ancestors, app), []
            for resource, children in self._find_children(app, attempt.build):
                if not any(child.is_preview for child in children):
                    declarations.append(resource)
                for child in children:
                    self._emitted.setdefault(child.key, (child, line[0]))
                    if child.key == app.key:
                        self_emitting.add(app.key)
                    elif child.key not in self_emitting:
                        start(_refuse_cycle(child, line), line)
            built = BuiltApp(app, attempt.build, ancestors, declarations, attempt.errors)
            apps[app.key] = built._replace(parent=apps[ancestors[-1].key] if ancestors else None)
            self._progress(len(apps), len(started))
        return list(apps.values())

    def settle_roots(
        self, roots: list[RepoApp], apps: list[BuiltApp], *, were_found: bool
    ) -> list[RepoApp]:
        """Drop each root that another app emits. Read a root that emits itself as emitted."""
        readers: dict[str, set[AppKey]] = {root.file: set() for root in roots if were_found}
        for built in apps:
            for file in built.build.inputs & readers.keys():
                readers[file].add((*built.ancestors, built.app)[0].key)
        given = {root.key: root for root in roots}
        kept = dict(given)
        for key, root in given.items():
            emitted, emitter = self._emitted.get(key, (root, root))
            # Roots of one file are read along with a root that emits itself.
            others = {other for other in readers.get(root.file, ()) if other in kept}
            others = {other for other in others if kept[other].file != root.file}
            if others or (emitter.key != key and emitter.key in kept):
                del kept[key]
            elif emitted.declaration.data != root.declaration.data:
                kept[key] = emitted._replace(file=root.file)
        return roots if kept == given else list(kept.values())

    def learn(self, apps: list[BuiltApp]) -> bool:
        """Note the objects of a pass, and say whether some build would now get another answer."""
        self._known = {}
        for built in apps:
            app = built.app
            for resource in () if app.is_preview else built.build.resources:
                namespace = resource.namespace or app.namespace
                question = (app.target_cluster, resource.group, resource.kind, namespace)
                self._known.setdefault(question, []).append(resource)
        return not all(self._is_current(self._attempts[built.key]) for built in apps)

    def _is_current(self, attempt: _Attempt) -> bool:
        return all(
            [r.data for r in self._known.get(question, [])] == [r.data for r in answer]
            for question, answer in attempt.answers.items()
        )

    def _build(self, app: RepoApp) -> _Attempt:
        earlier = self._attempts.get(app.key)
        if (
            earlier
            and earlier.declaration.data == app.declaration.data
            and self._is_current(earlier)
        ):
            return earlier
        answers: _Known = {}

        def lookup(group: str, kind: str, namespace: str) -> list[Resource]:
            question = (app.cluster, group, kind, namespace)
            return answers.setdefault(question, self._known.get(question, []))

        errors = app.error.results if app.error else ()
        if app.matches(self._ignored) and not app.is_bootstrap:
            errors, reason = (), IGNORED
        elif app.gap and not errors:
            return _Attempt(app.declaration, answers, Build(gap=app.gap))
        elif errors:
            reason = _FAILED
        else:
            try:
                return _Attempt(app.declaration, answers, redaction.build_app(app, lookup))
            except Unavailable as error:
                reason = first_fault(error)
            except ReloaderError as error:
                errors, reason = error.results, _FAILED
        inputs = app.gap.inputs if app.gap else frozenset()
        with suppress(ReloaderError):
            inputs = (
                inputs
                if app.error or app.gap
                else app.controller.list_inputs(redaction.reveal_app(app), lookup)
            )
        return _Attempt(app.declaration, answers, Build(gap=Gap(reason, inputs)), errors)

    def _find_children(
        self, app: RepoApp, build: Build
    ) -> Iterator[tuple[Resource, list[RepoApp]]]:
        parent = app._replace(cluster=app.target_cluster)
        for resource in () if app.is_preview else build.resources:
            for controller in self._controllers:
                if (children := redaction.find_children(controller, parent, resource)) is not None:
                    yield resource, children


def _refuse_cycle(child: RepoApp, line: tuple[RepoApp, ...]) -> RepoApp:
    """Return the child, or a failed app if it is its own ancestor or lies too deep."""
    keys = [app.key for app in line]
    if child.key in keys:
        names = " -> ".join(app.name for app in [*line[keys.index(child.key) :], child])
        message = (
            f"the apps create each other ({names}); remove one of these apps from its parent app"
        )
    elif len(line) > _DEEPEST:
        names = " -> ".join(app.name for app in [*line[-3:], child])
        message = (
            f"apps are nested more than {_DEEPEST} deep ({names}); remove one of these apps from "
            "its parent app"
        )
    else:
        return child
    return child._replace(name=f"{child.name} (again)", error=failure("app-cycle", message))
