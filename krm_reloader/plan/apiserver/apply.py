"""Apply one object in memory, and return it before and after, as the API server would store it."""

from contextlib import suppress
from typing import Any, NamedTuple

from krm_reloader.kinds.producers import CONFIG_MAP, SECRET
from krm_reloader.manifests.fields import Data, FieldError
from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.apiserver import exports
from krm_reloader.plan.apiserver.differences import Difference, find_differences
from krm_reloader.plan.apiserver.kind_schemas import load_schema
from krm_reloader.plan.apiserver.merging import Merger
from krm_reloader.plan.apiserver.normalize import add_defaults, normalize
from krm_reloader.plan.apiserver.schema import FieldSchema
from krm_reloader.plan.apiserver.stamps import keep_our_stamps
from krm_reloader.plan.apply_rules import ApplyRules
from krm_reloader.results import ReloaderError
from krm_reloader.settings.annotation_keys import CONTENT_HASH
from krm_reloader.stamping.sources.source import Source
from krm_reloader.yamltext.nodes import Bare, Route, value_at

_NOT_CONTENT = ("apiVersion", "kind", "status", "sops")
_NOT_METADATA = ("name", "namespace", "selfLink", "deletionTimestamp", *exports.SERVER_SET)
# Bookkeeping annotations of the tools that build manifests, of the server, and of configFiles.
_NOT_ANNOTATIONS = (
    "internal.config.kubernetes.io/",
    "config.kubernetes.io/index",
    "config.kubernetes.io/path",
    "config.k8s.io/id",
    "deployment.kubernetes.io/revision",
    exports.LAST_APPLIED,
    CONTENT_HASH,
)


class Update(NamedTuple):
    """What an apply does to one object."""

    old: Resource
    new: Resource
    schema: FieldSchema
    rules: ApplyRules
    last: Data  # The manifest of the last apply, normalized
    wanted: Data  # The new manifest, normalized
    before: Data  # The stored object, with its defaults
    after: Data
    differences: list[Difference]
    kept: list[Route]  # Fields that leave the manifest, but stay in the stored object
    is_live: bool = False  # `old` is from a live export.
    lacks_last_applied: bool = False  # The export does not show which fields NEW removes.

    @property
    def is_custom(self) -> bool:
        """Whether the object is a custom resource."""
        return self.schema.parsed_as == "custom"


def is_source(resource: Resource) -> bool:
    """Say whether an object is a ConfigMap or a Secret."""
    return (resource.group, resource.kind) in (CONFIG_MAP, SECRET)


def is_same_manifest(old: Resource, new: Resource) -> bool:
    """Say whether two manifests are alike as written, so that there is nothing to plan."""
    # Scalars are text in `data`, where 1 equals "1". A custom resource tells them apart.
    return old.data == new.data and (
        load_schema(new.api_version, new.kind).parsed_as != "custom"
        or _has_same_types(old.data, new.data)
    )


def _has_same_types(old: Any, new: Any) -> bool:
    if isinstance(old, dict):
        return all(_has_same_types(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return all(map(_has_same_types, old, new))
    return isinstance(old, Bare) == isinstance(new, Bare)


def create(new: Resource, rules: ApplyRules) -> Update:
    """Return the creation of an object, as an update in which nothing differs."""
    schema, wanted = (
        load_schema(new.api_version, new.kind),
        _normalize_object(new, rules.server_side),
    )
    stored = add_defaults(wanted, schema)
    return Update(new, new, schema, rules, wanted, wanted, stored, stored, [], [])


def update(old: Resource, new: Resource, rules: ApplyRules, *, is_live: bool = False) -> Update:
    """Apply `new` to the live object `old`, or to the object that the manifest `old` created."""
    schema, server_side = load_schema(new.api_version, new.kind), rules.server_side
    last, wanted = (_normalize_object(side, server_side) for side in (old, new))
    before = add_defaults(last, schema)
    record: Resource | None = old
    if is_live:
        record, last = _read_record(old, server_side) or (None, keep_our_stamps(before))
        if is_source(new):
            _keep_unreadable(new, before, wanted)
    merger = Merger(server_side, is_live, lacks_last_applied=not record)
    after = add_defaults(merger.merge(before, last, wanted, schema), schema)
    if record and (new.group, new.kind) == SECRET and not rules.replaces:
        _keep_string_data(record, before, after, merger.removed)
    kept = [route for route in merger.removed if value_at(after, route) == value_at(before, route)]
    fresh = add_defaults(wanted, schema) if kept else {}
    kept = [at for at in kept if isinstance(value_at(after, at), str) and not value_at(fresh, at)]
    found = list(find_differences(before, after))
    if not is_live and old.api_version != new.api_version:
        found.insert(0, Difference(("apiVersion",), old.api_version, new.api_version))
    versions = last, wanted, before, after
    return Update(old, new, schema, rules, *versions, found, kept, is_live, not record)


def find_keys_of_others(update: Update) -> set[str]:
    """Return the keys of a live source that neither manifest has."""
    held = {key for field in ("data", "binaryData") for key in update.after.get(field, ())}
    given = Source(update.new.kind, update.new).content.values
    return held.difference(given, (route[-1] for route in update.kept))


def _read_record(old: Resource, server_side: bool) -> tuple[Resource, Data] | None:
    """Return the last applied manifest, raw and normalized. Ignore a record that is damaged."""
    if data := exports.read_last_applied(old, server_side=server_side):
        with suppress(ReloaderError, FieldError, UnicodeError):
            record = Resource(old.api_version, old.kind, data, None)
            return record, _normalize_object(record, server_side=True)
    return None


def _normalize_object(resource: Resource, server_side: bool) -> Data:
    data = {key: value for key, value in resource.data.items() if key not in _NOT_CONTENT}
    metadata = {key: value for key, value in resource.metadata.items() if key not in _NOT_METADATA}
    metadata["annotations"] = {
        key: value
        for key, value in resource.annotations.items()
        if not str(key).startswith(_NOT_ANNOTATIONS)
    }
    # Tools add their own labels. A manifest without labels must not seem to remove them.
    data["metadata"] = metadata | {"labels": metadata.get("labels") or {}}
    if is_source(resource):
        data |= _read_content(resource, server_side)
        data.pop("stringData", None)
    with resource.checked():
        form: Data = normalize(data, load_schema(resource.api_version, resource.kind))
    return form


def _read_content(resource: Resource, server_side: bool) -> Data:
    """Return the bytes of each key, however they were written."""
    content = Source(resource.kind, resource).content
    found: dict[str, dict[str, Any]] = {"data": {}, "binaryData": {}}
    for key, value in content.values.items():
        field = "binaryData" if key in content.binary else "data"
        texts = (value_at(resource.data, (name, key)) for name in (field, "stringData"))
        # A client-side apply reads null as "remove this key".
        is_null = not server_side and all(text is None for text in texts)
        found[field][key] = None if is_null else value.decode("latin-1")
    return found


def _keep_unreadable(new: Resource, before: Data, wanted: Data) -> None:
    """Assume that ciphertext and placeholders, which a tool replaces, equal the live values."""
    content = Source(new.kind, new).content
    unreadable = content.values if new.is_encrypted else content.undecoded
    for key in unreadable:
        for field in ("data", "binaryData"):
            if key in wanted[field] and key in before.get(field, ()):
                wanted[field][key] = before[field][key]


def _keep_string_data(record: Resource, before: Data, after: Data, removed: list[Route]) -> None:
    """Put back the keys that came through `stringData`: no apply knows them as `data`."""
    for *parent, key in removed:
        if parent == ["data"] and key not in (record.data.get("data") or ()):
            after.setdefault("data", {})[key] = before["data"][key]
