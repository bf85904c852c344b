"""Build the settings of a run from layers: config objects, flags, plain mappings."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from krm_reloader.kinds.built_in import BUILT_IN
from krm_reloader.kinds.producers import SOURCE_OBJECTS
from krm_reloader.kinds.tools import is_lock
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import FieldError
from krm_reloader.manifests.files import Text
from krm_reloader.manifests.reading import Manifest
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import ReloaderError, Result, failure, suggestion
from krm_reloader.settings.table import SETTINGS, Origin, Settings
from krm_reloader.settings.values import Glob, kind_spellings

API_VERSION = "krm-reloader.dev/v1"
KIND = "Reloader"
# The names of a repository's config. The first that exists is read.
CONFIGS = (".krm-reloader.yaml", ".krm-reloader.yml")
KEY_VARIABLE = "KRM_RELOADER_HMAC_KEY"
KEY_FILE_VARIABLE = "KRM_RELOADER_HMAC_KEY_FILE"

_ENVELOPE = ("apiVersion", "kind", "metadata")


class Layer(NamedTuple):
    """Settings by name, as data or as text, and where they were given."""

    values: Mapping[str, Any]
    origin: Origin = Origin()


def config_layer(config: Resource) -> Layer:
    """Read a `Reloader` object, or a ConfigMap that holds settings."""
    bodies = {(API_VERSION, KIND): "spec", ("v1", "ConfigMap"): "data"}
    body = bodies.get((config.api_version, config.kind))
    if body is None:
        cure = f"use apiVersion {API_VERSION} with kind {KIND}, or a v1 ConfigMap"
        raise config.error("setting-invalid", f"is not a krm-reloader config object; {cure}")
    for key in config.data:
        if key not in (*_ENVELOPE, body) and (body == "spec" or key in (*SETTINGS, "spec")):
            raise config.error(
                "setting-invalid", f"unknown field; settings go under {body}", (str(key),)
            )
    with config.checked():
        return Layer(fields.mapping(config.data, body, ()), Origin(config, (body,)))


def config_layer_in(texts: list[Text], path: str) -> Layer:
    """Read the one config object that a file holds."""
    objects = [found for text in texts for found in Manifest(text.text, text.file).resources()]
    if len(objects) != 1:
        cure = f"apiVersion {API_VERSION}, kind {KIND} and the settings under spec"
        message = (
            f"contains {len(objects)} objects; a config file must contain exactly one object, "
            f"with {cure}"
        )
        raise failure("setting-invalid", message, file=path)
    return config_layer(objects[0])


def lock_in(text: Text) -> Resource:
    """Return the one Lock that a file holds."""
    objects = Manifest(text.text, text.file).resources()
    if len(objects) != 1 or not is_lock(objects[0]):
        message = "is not a lock file; pass a file that the command krm-reloader lock wrote"
        raise failure("lock-invalid", message, file=text.file)
    return objects[0]


def load(layers: Iterable[Layer], hmac_key: Callable[[], bytes] = bytes) -> Settings:
    """Apply the layers, lowest first. The error names every setting that is wrong."""
    settings = Settings()
    errors: list[Result] = []
    for layer in layers:
        for name, value in layer.values.items():
            errors += _apply(settings, str(name), value, layer.origin)
    settings.hmac_key = hmac_key() if settings.hmac else b""
    errors = errors or [
        settings.result("error", "setting-invalid", (n,), why) for n, why in _conflicts(settings)
    ]
    if errors:
        raise ReloaderError(*errors)
    settings.warnings = [
        settings.result("warning", "setting-ineffective", (n,), why) for n, why in _doubts(settings)
    ]
    return settings


def _apply(settings: Settings, name: str, value: Any, origin: Origin) -> list[Result]:
    setting = SETTINGS.get(name)
    if setting is None:
        cure = suggestion(name.replace("reloadStrategy", "strategy"), SETTINGS)
        return [
            origin.result("error", "setting-invalid", (name,), f'unknown setting "{name}"; {cure}')
        ]
    if value is None:
        return []
    faults: list[FieldError] = []
    try:
        value = setting.type.read(value)
    except* ValueError as group:
        faults += [FieldError((), str(error)) for error in group.exceptions]
    except* FieldError as group:
        faults += [error for error in group.exceptions if isinstance(error, FieldError)]
    if not faults:
        merged = settings.annotation_keys | value if name == "annotationKeys" else value
        setattr(settings, setting.attribute, merged)
        settings.origins[name] = origin
    return [
        origin.result("error", "setting-invalid", (name, *fault.route), fault.message)
        for fault in faults
    ]


def _conflicts(settings: Settings) -> Iterable[tuple[str, str]]:
    if settings.follow_rotation and settings.edition < 3:
        yield "followRotation", "needs edition 3; set edition: 3"
    if settings.follow_rotation and settings.hmac:
        cause = (
            "cannot be combined with hmac, because External Secrets Operator computes the hash "
            "and does not have the HMAC key"
        )
        yield "followRotation", f"{cause}; turn off followRotation or hmac"
    if settings.hash == "reloader":
        if settings.hmac:
            yield (
                "hmac",
                "cannot be combined with hash: reloader, because Reloader's hash uses no key; "
                "remove one of the two settings",
            )
        if any("dynamic" in rule or "static" in rule for rule in settings.config_files):
            cure = (
                "because Reloader's hash covers the whole ConfigMap; remove the dynamic and "
                "static lists from the configFiles rules, or remove hash: reloader"
            )
            yield (
                "configFiles",
                f"a rule's dynamic and static lists cannot be combined with hash: reloader, {cure}",
            )
    elif settings.hmac and not settings.hmac_key:
        yield (
            "hmac",
            (
                f"needs an HMAC key; set {KEY_VARIABLE} to the key, or set "
                f"{KEY_FILE_VARIABLE} to the path of a key file"
            ),
        )
    workloads = [*(kind for _, kind in BUILT_IN), *(row.kind for row in settings.kinds)]
    for word in settings.ignored_workload_types:
        if not any(word in kind_spellings(kind) for kind in workloads):
            plurals = [kind_spellings(kind)[1] for kind in workloads]
            yield "ignoredWorkloadTypes", f'unknown value "{word}"; {suggestion(word, plurals)}'
    workloads += ["ReplicaSet", "PodTemplate"]
    yield from _unknown_kinds("ignoreWorkloads", settings.ignore_workloads, workloads)
    limited = (glob.workload for glob in settings.ignore_sources if glob.workload)
    yield from _unknown_kinds("ignoreSources", limited, workloads)
    sources = [*(kind for _, kind in SOURCE_OBJECTS), *(row["kind"] for row in settings.producers)]
    yield from _unknown_kinds("ignoreSources", settings.ignore_sources, sources)


def _unknown_kinds(name: str, globs: Iterable[Glob], kinds: list[str]) -> Iterable[tuple[str, str]]:
    for glob in globs:
        if glob.kind.isalnum() and glob.kind not in map(str.lower, kinds):
            yield name, f'unknown kind "{glob.kind}"; {suggestion(glob.kind, kinds)}'


def _doubts(settings: Settings) -> Iterable[tuple[str, str]]:
    for name in ("namespacesToIgnore", "namespaceSelector"):
        if settings.namespaces and getattr(settings, SETTINGS[name].attribute):
            yield (
                name,
                (
                    "has no effect because the setting namespaces is also set; remove one of "
                    "the two settings"
                ),
            )
    if settings.hash == "reloader" and any(glob.key for glob in settings.ignore_sources):
        yield (
            "ignoreSources",
            "lists a single key of a ConfigMap or Secret, so the stamp will not match the hash "
            "that the Reloader controller computes; ignore the whole ConfigMap or Secret, or "
            "remove hash: reloader",
        )
