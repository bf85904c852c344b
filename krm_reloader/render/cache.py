"""Keep the output of builds, and use it again for as long as all that they read stays the same.

What a build reads is known only after the build. So there are two kinds of entry:

1. Under a digest of the app's options: the lists of paths that its recent builds read.
2. Under a digest of the options and of the content at those paths: the output, with the versions of
   the programs and the fingerprints of the fetched charts that made the output.

A path is stored from the root of its repository, so a clone in another folder has the same keys.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from krm_reloader.manifests.files import Text
from krm_reloader.regex import regex
from krm_reloader.render.charts import get_chart
from krm_reloader.render.dispatch import render_twice
from krm_reloader.render.entries import Entries
from krm_reloader.render.fingerprints import digest, flatten, identify_own_code, identify_program
from krm_reloader.render.kustomize_guard import KustomizeGuard
from krm_reloader.render.model import (
    JSONNET_SUFFIX,
    App,
    Chart,
    Helm,
    Kustomize,
    Policy,
    RemoteChart,
    Unavailable,
)
from krm_reloader.render.once import Once
from krm_reloader.render.path_guard import PathGuard
from krm_reloader.render.programs import ProgramError
from krm_reloader.render.store import Store
from krm_reloader.results import ReloaderError, Result
from krm_reloader.turns import hold

# Says what is at each path under a root. With the flag, a folder's entries are part of the answer.
Describe = Callable[[Path, Sequence[str], bool], list[object]]

# For each of `_Trace.roots`, sorted paths from that root.
_Inputs = list[list[str]]
_T = TypeVar("_T")

_MOST_INPUT_LISTS = 8
# Helm's words when the fault is in the chart or its values. Any other failure, such as a full disk,
# may not happen again, and is never kept.
_CHART_FAULT = regex(
    r"helm: Error: (?:execution error at|parse error at|template: |YAML parse error on"
    r"|values don't meet the specifications|\S+/templates/\S+:\d+)"
)


class Rendered(NamedTuple):
    """An app's manifests, the paths that were looked at for them, and Helm's second render."""

    texts: Sequence[Text]
    inputs: Sequence[str] = ()
    again: Sequence[Text] = ()
    # The charts that the render got from outside its repository.
    charts: Sequence[RemoteChart] = ()

    def find_wrong_charts(self, policy: Policy) -> frozenset[Result]:
        """Return a warning for each chart that `--checkout` gave in another version."""
        warnings = (w for remote in self.charts for w in get_chart(remote, policy).warnings)
        return frozenset(w for w in warnings if w.code == "chart-version-differs")


class _Output(NamedTuple):
    """An entry of the second kind, as JSON. `again` is None if it equals `texts`."""

    programs: dict[str, str]
    charts: list[tuple[Sequence[Any], str]]
    texts: Sequence[Sequence[str]]
    again: Sequence[Sequence[str]] | None
    errors: list[str]


class _Trace(NamedTuple):
    """The key of one request, and how to look at its inputs.

    `roots` are the app's own repository, and those of its `$ref` value files.
    """

    key: str
    roots: list[Path]
    describe: Describe
    with_entries: bool

    def key_output(self, inputs: _Inputs) -> str:
        """Return the key of the output for these paths, as they are now."""
        states = list(map(self.describe, self.roots, inputs, repeat(self.with_entries)))
        return digest((self.key, inputs, states))

    def misses(self, inputs: _Inputs) -> bool:
        """Say whether a build found a file that the key lacks, as macOS finds `A` for `a`."""
        return any(
            state is None and os.path.exists(root / path)
            for root, paths in zip(self.roots, inputs, strict=True)
            for path, state in zip(paths, self.describe(root, paths, False), strict=True)
        )


@dataclass
class _ChartRecorder:
    """Gets charts as `policy` allows, and notes their fingerprints."""

    policy: Policy
    fingerprints: dict[RemoteChart, str] = field(default_factory=dict)

    def get(self, remote: RemoteChart, _: Policy, /) -> Chart:
        chart = get_chart(remote, self.policy)
        # A chart's warnings decide whether a dependency is given another version.
        self.fingerprints[remote] = f"{chart.fingerprint} {bool(chart.warnings)}"
        return chart


class BuildCache:
    """The builds of this run, and those in `store`. Any thread may use it."""

    def __init__(self, store: Store | None = None) -> None:
        self.store = store or Store()
        self.entries = Entries(self.store)
        self._once = Once()
        self._building: dict[str, Lock] = {}

    def render(self, app: App, policy: Policy, describe: Describe) -> Rendered:
        """Return what `render_twice` would return, or raise what it would raise."""
        # Only a build that cannot use a remote base or value file is kept after this run.
        try:
            return self._render(app, policy, describe, may_use_remotes=False)
        except Unavailable:
            if not policy.remote_prefixes:
                raise
        return self._render(app, policy, describe, may_use_remotes=True)

    def list_inputs(self, folder: str, policy: Policy, describe: Describe) -> list[str]:
        """List the paths from the root that a folder's kustomization names, up to any error."""
        key = digest((identify_own_code(), "inputs", folder, policy.helm_charts))
        trace = _Trace(key, [policy.root], describe, with_entries=policy.helm_charts)
        for inputs, _ in self._find(trace):
            return inputs[0]
        read: set[Path] = set()
        with suppress(ReloaderError):
            guard = PathGuard.from_policy(policy, read)
            KustomizeGuard(guard, policy).check(guard.folder(policy.root / folder), None)
            self._keep(trace, read, True, is_lasting=True)
        return [_name_path(trace.roots, path)[1] for path in read]

    def remember(
        self, request: object, make: Callable[[], _T], program: str = "", timeout: float = 0
    ) -> _T:
        """Return the JSON data that `make` gives, which depends only on `request` and `program`."""
        version = self._identify(program, timeout) if program else "no program"
        key = digest((identify_own_code(), version, request))
        found: list[_T] | None = self.entries.load(key)
        if found is None:
            found = [make()]
            self.entries.save(key, found, is_lasting=bool(version))
        return found[0]

    def _render(
        self, app: App, policy: Policy, describe: Describe, *, may_use_remotes: bool
    ) -> Rendered:
        roots = list(dict.fromkeys([policy.root, *_list_refs(app)]))
        rules = (may_use_remotes, policy.helm_charts, policy.load_anywhere, policy.shown_from)
        request = flatten((type(app.options).__name__, app, rules), partial(_name_path, roots))
        key = digest((identify_own_code(), request))
        # Without Helm, kustomize reads only the files that a kustomization names.
        with_entries = policy.helm_charts or not isinstance(app.options, Kustomize)
        trace = _Trace(key, roots, describe, with_entries)
        if found := self._find_current(trace, policy):
            return found
        # Two walks may need one build at the same time. The second walk then waits for the first.
        known = self._load_input_lists(trace)
        name = trace.key_output(known[0]) if known else key
        with hold(self._building.setdefault(name, Lock())):
            if found := self._find_current(trace, policy):
                return found
            read = set(app.options.value_paths) if isinstance(app.options, Helm) else set[Path]()
            output = self._build(app, policy, read, may_use_remotes=may_use_remotes)
            is_lasting = not may_use_remotes and all(output.programs.values())
            self._keep(trace, read, output, is_lasting=is_lasting)
        return _unpack(output, list(map(str, read)))

    def _find_current(self, trace: _Trace, policy: Policy) -> Rendered | None:
        for inputs, entry in self._find(trace):
            if self._is_current(output := _Output(*entry), policy):
                pairs = zip(map(str, trace.roots), inputs, strict=True)
                paths = [f"{root}/{p}".removesuffix("/.") for root, some in pairs for p in some]
                return _unpack(output, paths)
        return None

    def _find(self, trace: _Trace) -> Iterator[tuple[_Inputs, Any]]:
        """Yield each earlier output whose inputs are as they were, after those inputs."""
        for inputs in self._load_input_lists(trace):
            if entry := self.entries.load(trace.key_output(inputs)):
                yield inputs, entry

    def _keep(self, trace: _Trace, read: set[Path], output: object, *, is_lasting: bool) -> None:
        named = sorted(_name_path(trace.roots, path) for path in read)
        inputs = [[path for n, path in named if n == index] for index in range(len(trace.roots))]
        if any(index < 0 for index, _ in named) or trace.misses(inputs):
            return
        self.entries.save(trace.key_output(inputs), output, is_lasting=is_lasting)
        if inputs not in (known := self._load_input_lists(trace)):
            self.entries.save(
                trace.key, [inputs, *known][:_MOST_INPUT_LISTS], is_lasting=is_lasting
            )

    def _load_input_lists(self, trace: _Trace) -> list[_Inputs]:
        return self.entries.load(trace.key) or []

    def _build(
        self, app: App, policy: Policy, read: set[Path], *, may_use_remotes: bool
    ) -> _Output:
        charts = _ChartRecorder(policy)
        allowed = policy if may_use_remotes else policy._replace(remote=False, remote_prefixes=())
        texts, again, errors = list[Text](), list[Text](), list[str]()
        try:
            texts, again = render_twice(app, allowed._replace(charts=charts), read)
        except ProgramError as error:
            errors = [_hide_root(policy.root, result.message) for result in error.results]
            if not isinstance(app.options, Helm) or not any(map(_CHART_FAULT.match, errors)):
                raise _make_error(errors) from None
        programs = _list_programs(app, read, has_second_render=bool(again))
        return _Output(
            {name: self._identify(name, policy.timeout) for name in programs},
            list(charts.fingerprints.items()),
            texts,
            None if again == texts else again,
            errors,
        )

    def _is_current(self, output: _Output, policy: Policy) -> bool:
        """Check the programs and the charts. Getting a chart also repeats its warnings."""
        if any(
            self._identify(name, policy.timeout) != was for name, was in output.programs.items()
        ):
            return False
        charts = _ChartRecorder(policy)
        expected = {RemoteChart(*fields): fingerprint for fields, fingerprint in output.charts}
        for remote, fingerprint in expected.items():
            with suppress(ReloaderError):
                charts.get(remote, policy)
            if charts.fingerprints.get(remote) != fingerprint:
                return False
        return True

    def _identify(self, program: str, timeout: float) -> str:
        if self.store.folder is None:
            return ""
        return self._once.do(program, lambda: identify_program(program, self.store, timeout))


def _name_path(roots: Sequence[Path], path: Path) -> tuple[int, str]:
    """Return a path from the first root that holds it, or with the index -1 if none does."""
    text = str(path)
    for index, root in enumerate(map(str, roots)):
        if text == root or text.startswith(f"{root}/"):
            return index, text[len(root) + 1 :] or "."
    return -1, text


def _list_refs(app: App) -> Iterator[Path]:
    if isinstance(options := app.options, Helm):
        named = (*options.value_files, *options.default_value_files, *options.set_files.values())
        yield from (Path(os.path.realpath(file.checkout)) for file in named if file.checkout)


def _list_programs(app: App, read: set[Path], *, has_second_render: bool) -> Iterator[str]:
    if isinstance(app.options, Helm) or has_second_render:
        yield "helm"
    if isinstance(app.options, Kustomize):
        yield "kustomize"
    elif not isinstance(app.options, Helm) and any(p.suffix == JSONNET_SUFFIX for p in read):
        yield "jsonnet"


def _unpack(output: _Output, inputs: Sequence[str]) -> Rendered:
    if output.errors:
        raise _make_error(output.errors)
    texts = [Text(*text) for text in output.texts]
    again = texts if output.again is None else [Text(*text) for text in output.again]
    return Rendered(texts, inputs, again, [RemoteChart(*fields) for fields, _ in output.charts])


def _hide_root(root: Path, message: str) -> str:
    """Spell the paths in a program's message from the top of the checkout, and not of its copy."""
    return message.replace(f"{root}/", "").replace(f"{root.name}/", "")


def _make_error(lines: list[str]) -> ProgramError:
    return ProgramError(*(Result("error", line).with_code("render-failed") for line in lines))
