"""Find how the config that a workload uses differs between the sides: by source, key, parameter."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from krm_reloader.manifests.resource import Resource
from krm_reloader.plan.reasons import Reason, Verb, Why, choose_verb, compare_entries
from krm_reloader.plan.restarts.cosmetic import CosmeticFields
from krm_reloader.results import shown_key
from krm_reloader.stamping.dependencies import Dependency, by_name
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.coverage import Coverage
from krm_reloader.stamping.sources.resolving import stem
from krm_reloader.stamping.sources.source import Source
from krm_reloader.yamltext.nodes import value_at
from krm_reloader.yamltext.secret_text import has_secret

_MOST_NAMES, _MOST_PARAMETERS = 10, 5
_PLURALS = {Verb.CHANGED: "change", Verb.ADDED: "are added", Verb.REMOVED: "are removed"}


class SourceEdit(NamedTuple):
    """How one source's content differs, in the keys that a workload uses."""

    source: Source
    parts: tuple[Reason, ...]  # The keys and parameters that need a restart
    live_files: tuple[str, ...]  # The keys in which no changed parameter needs a restart
    is_ignored: bool  # `ignoreChanges` covers every key of `parts`.
    is_ciphertext: bool  # Every key of `parts` is encrypted on both sides.


class DependencyPair(NamedTuple):
    """A workload's dependency in NEW, the matching dependency in OLD, and the edits between."""

    old: Dependency | None
    new: Dependency
    edits: list[SourceEdit]

    @property
    def former_name(self) -> str:
        """The source's name in OLD, if the source was renamed."""
        return self.old.name if self.old and self.old.name != self.new.name else ""


def describe_keys(old: Source, new: Source, keys: Mapping[str, Verb], most: int) -> list[Reason]:
    """Say what happens to a source's keys. For a ConfigMap's files, name the parameters."""
    if new.kind == "Secret" and new.content.keyed:
        return _describe_names("key", {shown_key(key): verb for key, verb in keys.items()}, most)
    in_files = {}
    if all(
        s.resource.kind == "ConfigMap" and not (s.is_stand_in or s.is_locked) for s in (old, new)
    ):
        before, after = old.content.values, new.content.values
        for key in sorted(keys.keys() & before.keys() & after.keys()):
            # A parameter's name can come from a Secret, through a variable.
            texts = [
                value_at(source.resource.data, (field, key))
                for source in (old, new)
                for field in ("data", "binaryData")
            ]
            if has_secret([key, texts]):
                continue
            if edits := _describe_parameters(key, before[key], after[key]):
                in_files[key] = Why.IN_FILE(key=key, edits=edits)
    whole = {key: verb for key, verb in keys.items() if key not in in_files}
    files = list(in_files.values())
    if most and len(files) > most:
        files[most:] = [Why.MORE_FILES(count=len(files) - most)]
    return [*_describe_names("key" if new.content.keyed else "field", whole, most), *files]


def _describe_names(noun: str, verbs: Mapping[str, Verb], most: int) -> list[Reason]:
    """Group keys, fields or parameters by what happens to them: "keys a, b are added"."""
    found = []
    for verb, plural in _PLURALS.items():
        if names := tuple(name for name in verbs if verbs[name] is verb):
            kind, words = (Why.MANY_NAMES, plural) if len(names) > 1 else (Why.ONE_NAME, verb)
            found.append(kind(noun=noun, names=names, most=most, verb=words))
    return found


@lru_cache(maxsize=256)
def _describe_parameters(key: str, old: bytes, new: bytes) -> tuple[Reason, ...]:
    """Name the parameters that differ, but not their values. Empty if a side does not parse."""
    from krm_reloader.configfiles.parameter_diff import changed_parameters

    try:
        parameters = changed_parameters(key, old.decode(), new.decode())
    except UnicodeDecodeError:
        return ()
    if parameters is None or not all(parameter.name for parameter in parameters):
        return ()
    verbs = {parameter.name: choose_verb(parameter.old, parameter.new) for parameter in parameters}
    return tuple(_describe_names("parameter", verbs, _MOST_PARAMETERS) or [Why.ONLY_LAYOUT()])


def are_ciphertext(old: Source, new: Source, keys: Iterable[str]) -> bool:
    """Say whether SOPS or Sealed Secrets encrypted each of these keys, on both sides."""
    return all(_is_encrypted(source, key) for key in keys for source in (old, new))


def _is_encrypted(source: Source, key: str) -> bool:
    value = source.content.values.get(key)
    is_sealed = source.resource.kind == "SealedSecret" and source.content.keyed
    return value is not None and source.is_stand_in and (is_sealed or value.startswith(b"ENC["))


class SourceComparer:
    """Compares two versions of a source once, however many workloads use the source."""

    def __init__(self, old: Catalog, new: Catalog, ignore_changes: Sequence[str]) -> None:
        # For a source in NEW, the keys that someone else put into the live object.
        self.keys_of_others: dict[Resource, set[str]] = {}
        self._old, self._new, self._ignore_changes = old, new, ignore_changes
        self._compare_once = cache(self._compare)

    def pair(self, old: list[Dependency], new: list[Dependency]) -> list[DependencyPair]:
        """Match dependencies by name, or by name without a hash suffix, or by their first field."""
        names = set(map(by_name, new))
        by_own_name = {by_name(dependency): dependency for dependency in old}
        gone = [dependency for dependency in old if by_name(dependency) not in names]
        by_stem = {(item.kind, stem(item.name)): item for item in gone}
        by_field = {(item.kind, item.references[0].route): item for item in gone}
        pairs = []
        for after in new:
            before = (
                by_own_name.get(by_name(after))
                or by_stem.get((after.kind, stem(after.name)))
                or by_field.get((after.kind, after.references[0].route))
            )
            edits = self._find_edits(before, after) if before else []
            pairs.append(DependencyPair(before, after, edits))
        return pairs

    def _find_edits(self, old: Dependency, new: Dependency) -> list[SourceEdit]:
        # One name can have two objects: an export holds a producer and the Secret that it made.
        earlier = {(source.resource.kind, source.is_locked): source for source in old.sources}
        edits = (
            self._compare_once(before, source, new.coverage)
            for source in new.sources
            if (before := earlier.get((source.resource.kind, source.is_locked)))
        )
        return [edit for edit in edits if edit.parts or edit.live_files]

    def _compare(self, old: Source, new: Source, coverage: Coverage) -> SourceEdit:
        as_bytes = Coverage(coverage.keys)
        olds, news = self._old.hasher, self._new.hasher
        keys = compare_entries(olds.covered(old, as_bytes), news.covered(new, as_bytes))
        of_others = self.keys_of_others.get(new.resource, ())
        keys = {key: verb for key, verb in keys.items() if key not in of_others}
        live_files, in_files = [], {}
        for key in sorted(coverage.by_parameter & keys.keys()):
            before = olds.parameters.get((old.resource, key))
            after = news.parameters.get((new.resource, key))
            if before and after and before.canonical == after.canonical:
                live_files.append(key)
                del keys[key]
            elif before and after and (verbs := compare_entries(before.values, after.values)):
                edits = tuple(_describe_names("parameter", verbs, _MOST_NAMES))
                in_files[key] = Why.IN_FILE(key=key, edits=edits)
        others = {key: verb for key, verb in keys.items() if key not in in_files}
        parts = (*describe_keys(old, new, others, _MOST_NAMES), *in_files.values())
        is_ignored = all(map(CosmeticFields(new.resource, self._ignore_changes).ignores_key, keys))
        return SourceEdit(new, parts, (*live_files,), is_ignored, are_ciphertext(old, new, keys))
