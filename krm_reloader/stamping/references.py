"""Find the references that a pod spec, or a fragment of one, makes."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from krm_reloader.kinds.live_config import SIDECAR, LiveRule
from krm_reloader.kinds.rows import ReferencePath
from krm_reloader.manifests import fields
from krm_reloader.manifests.fields import Data
from krm_reloader.stamping.live_mounts import rule_for_mount
from krm_reloader.yamltext.nodes import Route
from krm_reloader.yamltext.secret_text import reveal

# Whether a source, by kind and name, has a key.
HasKey = Callable[[str, str, str], bool]

# The index of every init container. It is large so that the ordinary containers sort first.
INIT = 1 << 30
_CSI_DRIVER = "secrets-store.csi.k8s.io"
_KEY_REFS = (("configMapKeyRef", "ConfigMap"), ("secretKeyRef", "Secret"))
_WHOLE_REFS = (("configMapRef", "ConfigMap"), ("secretRef", "Secret"))
_IN_ENV = "reads it into an env var"


class Reference(NamedTuple):
    """One place where a pod names a source.

    `keys` are those that it shows to the pod (None for all), and `required` those that must exist.
    `frozen` says why a running pod would not see an edit, if it would not. `container` is the
    index of the one that uses it: `INIT` for an init container, None for none. `namespace` is
    set where it differs from the workload's, and `live` where an edit needs no restart. `volume`
    is the index of its volume in the pod, if it is in one. `is_annotation` says that an annotation
    makes the reference, so that the pod template may not hold the name.
    """

    kind: str
    name: str
    route: Route
    keys: frozenset[str] | None = None
    optional: bool = False
    required: frozenset[str] = frozenset()
    frozen: str = ""
    container: int | None = None
    volume: int | None = None
    namespace: str = ""
    live: LiveRule | None = None
    is_env_from: bool = False
    is_annotation: bool = False


class _Projection(NamedTuple):
    """What one source puts in a volume. `files` maps paths to keys where `items` are given."""

    reference: Reference
    files: dict[str, str] | None


class _Mount(NamedTuple):
    """One container's mount of a volume."""

    container: int | None
    sub_path: str
    frozen: str
    live: LiveRule | None = None


_UNMOUNTED = [_Mount(None, "", "")]


def in_pod_spec(
    spec: Data, at: Route, has_key: HasKey, merged: Sequence[tuple[Route, Data]] = ()
) -> list[Reference]:
    """Return every reference of a pod spec. The specs in `merged` can mount its volumes too."""
    references: list[Reference] = []
    mounts: dict[str, list[_Mount]] = {}
    for route, container, index in _containers(spec, at):
        references += _in_container(container, route, index)
        _add_mounts(mounts, container, route, index)
    for other_at, other in merged:
        for route, container, index in _containers(other, other_at):
            _add_mounts(mounts, container, route, INIT if index == INIT else None)
    for route, volume in fields.mappings(spec, "volumes", at):
        if projections := _in_volume(volume, route):
            for mount in _with_sidecar(mounts.get(fields.text(volume, "name", route), _UNMOUNTED)):
                references += _through(mount, projections, volume, int(route[-1]), has_key)
    return references


def _containers(spec: Data, at: Route) -> list[tuple[Route, Data, int]]:
    return [
        (route, container, INIT if field == "initContainers" else int(route[-1]))
        for field in ("containers", "initContainers")
        for route, container in fields.mappings(spec, field, at)
    ]


def _add_mounts(
    mounts: dict[str, list[_Mount]], container: Data, at: Route, index: int | None
) -> None:
    for place, mount in fields.mappings(container, "volumeMounts", at):
        name = fields.text(mount, "name", place)
        read = _read_mount(mount, place, index)
        if live := rule_for_mount(container, mount, is_init=index == INIT):
            read = read._replace(live=live)
        mounts.setdefault(name, []).append(read)


def _with_sidecar(mounts: list[_Mount]) -> list[_Mount]:
    """A sidecar that watches a volume reloads every container that can see its files change."""
    sidecar = next((m.live for m in mounts if m.live and m.live.code == SIDECAR), None)
    if not sidecar:
        return mounts
    return [mount if mount.frozen else mount._replace(live=sidecar) for mount in mounts]


def in_shape(shape: ReferencePath, value: Any, at: Route) -> list[Reference]:
    """Return the references in a value that a row of the kinds table points at."""
    if shape.shape in ("name", "camel"):
        if not isinstance(value, str):
            raise fields.wrong_type(at, "a string", value)
        if shape.shape == "camel":
            return _in_camel_string(value, at)
        return [Reference(shape.kind, value, at)] if value else []
    if not isinstance(value, dict):
        raise fields.wrong_type(at, "a mapping", value)
    readers: dict[str, Callable[[], Any]] = {
        "keySelector": lambda: _key_reference(shape.kind, value, at, None),
        "env": lambda: _in_env_var(value, at, None),
        "envFrom": lambda: _in_env_from(value, at, None),
        "container": lambda: _in_container(value, at, None),
        "volume": lambda: in_volume(value, at),
        "projection": lambda: (
            projection.reference for projection in _in_projection(value, at, "name")
        ),
    }
    return list(readers[shape.shape]())


def _in_container(container: Data, at: Route, index: int | None) -> list[Reference]:
    references: list[Reference] = []
    for route, variable in fields.mappings(container, "env", at):
        if "valueFrom" in variable:
            references += _in_env_var(variable, route, index)
    for route, entry in fields.mappings(container, "envFrom", at):
        references += _in_env_from(entry, route, index)
    return references


def _in_env_var(variable: Data, at: Route, container: int | None) -> Iterator[Reference]:
    value_from, at = fields.mapping(variable, "valueFrom", at), (*at, "valueFrom")
    for field, kind in _KEY_REFS:
        if field in value_from:
            selector = fields.mapping(value_from, field, at)
            yield from _key_reference(kind, selector, (*at, field), container)


def _key_reference(kind: str, selector: Data, at: Route, container: int | None) -> list[Reference]:
    name, key = fields.text(selector, "name", at), fields.text(selector, "key", at)
    optional = fields.flag(selector, "optional", at)
    keys = frozenset([key]) if key else None
    required = keys if keys and not optional else frozenset()
    return [Reference(kind, name, at, keys, optional, required, _IN_ENV, container)] if name else []


def _in_env_from(entry: Data, at: Route, container: int | None) -> Iterator[Reference]:
    for field, kind in _WHOLE_REFS:
        if field in entry:
            ref, route = fields.mapping(entry, field, at), (*at, field)
            if name := fields.text(ref, "name", route):
                optional = fields.flag(ref, "optional", route)
                yield Reference(
                    kind,
                    name,
                    route,
                    optional=optional,
                    frozen=_IN_ENV,
                    container=container,
                    is_env_from=True,
                )


def in_volume(volume: Data, at: Route) -> list[Reference]:
    """Return the references of a volume whose mounts are not known."""
    return [projection.reference for projection in _in_volume(volume, at)]


def _in_volume(volume: Data, at: Route) -> list[_Projection]:
    projections = _in_projection(volume, at, "secretName")
    if "projected" in volume:
        projected = fields.mapping(volume, "projected", at)
        for route, source in fields.mappings(projected, "sources", (*at, "projected")):
            projections += _in_projection(source, route, "name")
    if "csi" in volume:
        csi, route = fields.mapping(volume, "csi", at), (*at, "csi")
        if fields.text(csi, "driver", route) == _CSI_DRIVER:
            attributes = fields.mapping(csi, "volumeAttributes", route)
            if name := fields.text(attributes, "secretProviderClass", (*route, "volumeAttributes")):
                projections.append(_Projection(Reference("SecretProviderClass", name, route), None))
    return projections


def _in_projection(parent: Data, at: Route, secret_name: str) -> list[_Projection]:
    projections = []
    for field, kind, name_field in (
        ("configMap", "ConfigMap", "name"),
        ("secret", "Secret", secret_name),
    ):
        if field not in parent:
            continue
        source, route = fields.mapping(parent, field, at), (*at, field)
        items = [
            (_normalised(fields.text(item, "path", place)), fields.text(item, "key", place))
            for place, item in fields.mappings(source, "items", route)
        ]
        keys = frozenset(key for _, key in items) or None
        optional = fields.flag(source, "optional", route)
        required = keys if keys and not optional else frozenset()
        if name := fields.text(source, name_field, route):
            reference = Reference(kind, name, route, keys, optional, required)
            projections.append(_Projection(reference, dict(items) or None))
    return projections


def _normalised(path: str) -> str:
    return posixpath.normpath(path) if "/" in path else path


def _read_mount(mount: Data, at: Route, container: int | None) -> _Mount:
    sub_path = _normalised(fields.text(mount, "subPath", at))
    frozen = (
        "mounts it in an init container, which may copy the file once at startup"
        if container == INIT
        else ""
    )
    if fields.text(mount, "subPathExpr", at):
        return _Mount(container, "", "mounts it through subPathExpr")
    if sub_path in ("", "."):
        return _Mount(container, "", frozen)
    return _Mount(container, sub_path, "mounts it through subPath")


def _through(
    mount: _Mount, projections: list[_Projection], volume: Data, index: int, has_key: HasKey
) -> list[Reference]:
    """Return the references that one mount of a volume makes."""
    container, path, frozen, live = mount
    references = [projection.reference for projection in projections]
    keys = [reference.keys for reference in references]
    if path:
        behind = [_behind(path, projection) for projection in projections]
        found = (
            seen
            if projection.files
            else has_key(projection.reference.kind, projection.reference.name, path)
            for projection, seen in zip(projections, behind, strict=True)
        )
        if any(found) or any(_covers(path, other) for other in _other_files(volume)):
            keys = list(behind)
    return [
        reference._replace(keys=seen, frozen=frozen, container=container, volume=index, live=live)
        for reference, seen in zip(references, keys, strict=True)
    ]


def _behind(sub_path: str, projection: _Projection) -> frozenset[str]:
    if projection.files is None:
        return frozenset([sub_path])
    return frozenset(key for path, key in projection.files.items() if _covers(sub_path, path))


def _covers(sub_path: str, path: str) -> bool:
    return f"{path}/".startswith(f"{sub_path}/")


def _other_files(volume: Data) -> Iterator[str]:
    """Yield the files of a projected volume that come from neither ConfigMap nor Secret."""
    for source in (volume.get("projected") or {}).get("sources") or []:
        for field, body in (source or {}).items():
            if field not in ("configMap", "secret") and isinstance(body, dict):
                items = body.get("items")
                for item in items if isinstance(items, list) else [body]:
                    if isinstance(item, dict) and isinstance(item.get("path"), str):
                        yield _normalised(item["path"])


def _in_camel_string(text: str, at: Route) -> list[Reference]:
    """Read `configmap:name/key@path`, or `VAR=secret:name/key`.

    >>> [(r.kind, r.name, r.keys) for r in _in_camel_string("VAR=secret:db/password", ())]
    [('Secret', 'db', frozenset({'password'}))]
    """
    match = re.fullmatch(
        r"(?:[^=]*=)?(configmap|secret):([^/@]+)(?:/([^@]+))?(?:@.*)?", reveal(text)
    )
    if not match:
        return []
    kind = "Secret" if match[1] == "secret" else "ConfigMap"
    keys = frozenset([text[slice(*match.span(3))]]) if match[3] else None
    name = text[slice(*match.span(2))]
    return [Reference(kind, name, at, keys, False, keys or frozenset(), "reads it only at startup")]


def keys_in_use(references: list[Reference]) -> frozenset[str] | None:
    """Return the keys that any of the references shows to the pod, or None if one shows all."""
    keys: frozenset[str] = frozenset()
    for reference in references:
        if reference.keys is None:
            return None
        keys |= reference.keys
    return keys


def container_for(references: list[Reference]) -> int | None:
    """Pick the container that Reloader v1 would stamp for a source. None means the first."""
    volume = min((r.volume for r in references if r.volume is not None), default=None)
    for wanted in (volume, None):
        users = [r.container for r in references if r.volume == wanted and r.container is not None]
        if users:
            return None if min(users) == INIT else min(users)
    return None
