"""Why a source, or some of its keys, is left out of a workload's stamps."""

from fnmatch import fnmatchcase

from krm_reloader.manifests.resource import Resource
from krm_reloader.settings.selectors import selects
from krm_reloader.settings.table import Settings
from krm_reloader.settings.values import Glob
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.selection import Choice
from krm_reloader.stamping.sources.coverage import Coverage
from krm_reloader.stamping.sources.resolving import earlier_names
from krm_reloader.stamping.sources.source import Namesakes, Source
from krm_reloader.yamltext.secret_text import reveal

# By the code that `explain` gives.
REASONS = {
    "kind-ignored": "the setting resourcesToIgnore lists its kind",
    "source-ignored": "it is listed in the setting ignoreSources",
    "keys-ignored": "the setting ignoreSources lists every key that the workload uses",
    "exclude-annotation": "it is listed in the workload's Reloader exclude annotation",
    "left-to-controller": (
        'the setting hash is "reloader", so it is left for the Reloader controller to track'
    ),
    "not-opted-in": "no Reloader annotation on the workload asks to track it",
    "opted-out": "the workload's Reloader annotations turn off restarts for it",
    "ignore-annotation": "it has Reloader's ignore annotation",
    "not-selected": "its labels do not match the setting resourceLabelSelector",
    "no-match-annotation": (
        "the workload has Reloader's search annotation, and this object lacks Reloader's match "
        "annotation"
    ),
    "source-random": (
        "every key that the workload uses is random, or contains the chart version or the release "
        "revision"
    ),
    "name-hashed": "its name ends in a hash of its content, so an edit already restarts the pods",
    "left-to-chart": (
        "it comes from the workload's own Helm chart, either directly or through an operator"
    ),
    "reloader-sidecar": "a sidecar reloads it without a restart",
    "watched-config": "the application reloads it without a restart",
    "init-script": "it is an init script, which the database runs only on its first start",
}


def excluded(dependency: Dependency, keys: frozenset[str] | None, code: str) -> Dependency:
    """Return the dependency as left out, for one of `REASONS`."""
    return dependency._replace(
        coverage=Coverage(keys), state="excluded", code=code, reason=REASONS[code]
    )


def matching_globs(
    dependency: Dependency, workload: Resource, settings: Settings
) -> tuple[Glob, ...]:
    """Return the entries of `ignoreSources` that match a workload's dependency."""
    if not settings.ignore_sources:
        return ()
    sources = dependency.sources
    kinds = {dependency.kind, *sources.object_kinds}
    names = {dependency.name, *sources.earlier_names, *sources.object_names}
    workload_names = [workload.name, *earlier_names(workload)]
    return tuple(
        glob
        for glob in settings.ignore_sources
        if glob.matches(kinds, names)
        and (not glob.workload or glob.workload.matches([workload.kind], workload_names))
    )


def code_for_name(
    dependency: Dependency,
    choice: Choice,
    is_asked_for: bool,
    globs: tuple[Glob, ...],
    settings: Settings,
) -> str:
    """Return the code of why everything behind a name is left out, or "" if it is not."""
    sources = dependency.sources
    if dependency.kind in settings.resources_to_ignore:
        return "kind-ignored"
    if globs and any(glob.key is None for glob in globs):
        return "source-ignored"
    if choice.excluded and choice.excluded & {dependency.name, *sources.earlier_names}:
        return "exclude-annotation"
    if settings.hash == "reloader" and (
        dependency.kind == "SecretProviderClass" or sources.has_stand_in
    ):
        return "left-to-controller"
    if is_asked_for or choice.search:
        return ""
    return "not-opted-in" if choice.auto is None else "opted-out"


def selected(sources: Namesakes, is_asked_for: bool, settings: Settings) -> tuple[Namesakes, str]:
    """Return the objects behind a name that count, and the code of why if none does."""
    codes = [_code_for_source(source, is_asked_for, settings) for source in sources]
    if not any(codes):
        return sources, ""
    kept = Namesakes(source for source, code in zip(sources, codes, strict=True) if not code)
    return kept, "" if kept else codes[0]


def _code_for_source(source: Source, is_asked_for: bool, settings: Settings) -> str:
    if not source.has_metadata:
        return ""
    keys, annotations = settings.annotation_keys, source.metadata("annotations")
    if annotations.get(keys["ignore"]) == "true":
        return "ignore-annotation"
    selector = settings.resource_label_selector
    if selector and not selects(selector, source.metadata("labels")):
        return "not-selected"
    return "" if is_asked_for or annotations.get(keys["match"]) == "true" else "no-match-annotation"


def is_ignored(key: str, globs: tuple[Glob, ...]) -> bool:
    """Say whether `ignoreSources` leaves a key out."""
    return any(fnmatchcase(reveal(key), glob.key or "*") for glob in globs)


def without_ignored(
    keys: frozenset[str] | None, sources: Namesakes, globs: tuple[Glob, ...]
) -> tuple[frozenset[str] | None, str]:
    """Return the keys that `ignoreSources` leaves, and a code if the pod names no other."""
    if keys is not None:
        kept = frozenset(key for key in keys if not is_ignored(key, globs))
        return (kept, "") if kept else (keys, "keys-ignored")
    kept = frozenset(key for key in sources.keys if not is_ignored(key, globs))
    return (None if kept == sources.keys else kept), ""
