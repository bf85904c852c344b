"""Decide which of a target's dependencies are tracked, and hash the keys that count."""

from operator import attrgetter

from krm_reloader.kinds.live_config import INIT_SCRIPT
from krm_reloader.manifests import fields
from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result
from krm_reloader.settings.table import Settings
from krm_reloader.settings.values import Glob
from krm_reloader.stamping import exclusions
from krm_reloader.stamping.carried import CarriedKey
from krm_reloader.stamping.checks.missing import MissingSources
from krm_reloader.stamping.dependencies import Dependency
from krm_reloader.stamping.live_mounts import rule_for_field
from krm_reloader.stamping.provenance import has_own_checksum
from krm_reloader.stamping.references import keys_in_use
from krm_reloader.stamping.selection import Choice
from krm_reloader.stamping.sources.catalog import Catalog
from krm_reloader.stamping.sources.coverage import Coverage
from krm_reloader.stamping.sources.resolving import stem
from krm_reloader.stamping.sources.source import Namesakes
from krm_reloader.stamping.targets import Target

_is_env_from = attrgetter("is_env_from")


class Tracker:
    """Gives the dependencies of one run their state and hashes. Warnings go to `results`."""

    def __init__(self, catalog: Catalog, settings: Settings, results: list[Result]) -> None:
        self.missing = MissingSources(catalog, settings)
        self._catalog = catalog
        self._provenance = catalog.provenance.find
        self._settings = settings
        self._results = results
        self._hashes_all_keys = settings.keys == "all" or settings.hash == "reloader"
        # Many workloads can share a source that has many copies or keys.
        self._answers: dict[object, tuple[Namesakes, frozenset[str] | None, str]] = {}

    def track(
        self,
        workload: Resource,
        target: Target,
        dependency: Dependency,
        choice: Choice,
        by_default: bool,
    ) -> Dependency:
        """Return the dependency as tracked, missing or excluded.

        `by_default` says whether the workload tracks the sources that no annotation asks for.
        """
        settings, references = self._settings, dependency.references
        keys = None if self._hashes_all_keys else keys_in_use(references)
        is_asked_for = dependency.is_listed or (by_default if choice.auto is None else choice.auto)
        globs = exclusions.matching_globs(dependency, workload, settings)
        sources = dependency.sources
        code = exclusions.code_for_name(dependency, choice, is_asked_for, globs, settings)
        if not code:
            sources, keys, code = self._counted(sources, keys, is_asked_for, globs)
            code = code or self._live_code(workload, dependency)
        if code in ("", "not-opted-in") and self._is_from_own_chart(workload, dependency, choice):
            has_checksum = has_own_checksum(target.pod_annotations(workload))
            is_left = has_checksum or self._provenance(workload).is_chart_fetched
            if is_left and self._catalog.edition.has("left-to-chart"):
                code, dependency = "left-to-chart", dependency._replace(has_checksum=has_checksum)
        if code:
            return exclusions.excluded(dependency, keys, code)
        if sources is not dependency.sources:
            dependency = dependency._replace(sources=sources)
        self._note_missing(workload, dependency, globs)
        coverage = Coverage(keys, frozenset(), any(map(_is_env_from, references)))
        if not sources:
            return dependency._replace(coverage=coverage)
        rotation = self._provenance(workload).rotations.get(dependency.name)
        if rotation and dependency.kind == "Secret":
            dependency = dependency._replace(rotation=rotation)
            if rotation.is_followed:
                return dependency._replace(coverage=coverage, state="tracked")
        if self._is_renamed_by_edits(dependency, keys):
            return exclusions.excluded(dependency, keys, "name-hashed")
        if self._catalog.locks and not sources.has_all_keys and not globs:
            self._check_narrowed(workload, dependency, keys)
        if target.variables_route and self._provenance(workload).fill_in:
            dependency = dependency._replace(carried=self._find_carried(workload, sources, keys))
            texts = tuple((name, key.text) for name, key in dependency.carried.items())
            coverage = coverage._replace(carried_texts=texts)
        return self._hashed(workload, dependency, coverage)

    def _find_carried(
        self, workload: Resource, sources: Namesakes, keys: frozenset[str] | None
    ) -> dict[str, CarriedKey]:
        """Return the used keys whose variables Flux fills in along with the workload's."""
        source, *others = sources
        known = self._provenance(source.resource)
        if others or source.is_stand_in or known.fill_in != self._provenance(workload).fill_in:
            return {}
        # Reloader's hash, and the hash of a config file's parameters, cover the real content.
        if self._settings.hash == "reloader":
            return {}
        parsed = self._catalog.hasher.parameters
        return {
            name: key
            for name, key in known.carried.items()
            if (keys is None or name in keys) and (source.resource, name) not in parsed
        }

    def _counted(
        self,
        sources: Namesakes,
        keys: frozenset[str] | None,
        is_asked_for: bool,
        globs: tuple[Glob, ...],
    ) -> tuple[Namesakes, frozenset[str] | None, str]:
        """Return the objects and keys that count, and the code of why if none does."""
        question = (sources, keys, is_asked_for, globs)
        if question not in self._answers:
            sources, code = exclusions.selected(sources, is_asked_for, self._settings)
            if globs:
                keys, key_code = exclusions.without_ignored(keys, sources, globs)
                code = key_code or code
            self._answers[question] = sources, keys, code
        return self._answers[question]

    def _is_from_own_chart(
        self, workload: Resource, dependency: Dependency, choice: Choice
    ) -> bool:
        """Say whether the workload's chart makes a source, and no annotation asks to track it."""
        chart, sources = self._provenance(workload).chart, dependency.sources
        if not chart or not sources or dependency.is_listed or choice.auto:
            return False
        if choice.search and exclusions.selected(sources, False, self._settings)[0]:
            return False
        return all(self._provenance(source.resource).chart == chart for source in sources)

    def _is_renamed_by_edits(self, dependency: Dependency, keys: frozenset[str] | None) -> bool:
        """Say whether an edit changes a name that the workload holds, and so needs no stamp."""
        first = dependency.sources[0]
        if not first.gets_suffix and stem(first.name) == first.name:
            return False
        is_in_workload = not all(reference.is_annotation for reference in dependency.references)
        if not is_in_workload or not self._catalog.edition.has("name-hashed"):
            return False
        from krm_reloader.stamping.sources.hashed_names import is_renamed_by_edits

        return all(
            is_renamed_by_edits(source, keys, self._provenance(source.resource).variable_texts)
            for source in dependency.sources
        )

    def _live_code(self, workload: Resource, dependency: Dependency) -> str:
        """Return the code of why no reference to a source needs a restart, if none does."""
        rules = []
        for reference in dependency.references:
            rule = reference.live or rule_for_field(workload, reference.route)
            if rule is None:
                return ""
            rules.append(rule)
        # The kubelet never refreshes the files of an immutable source.
        is_immutable = any(s.resource.data.get("immutable") == "true" for s in dependency.sources)
        if is_immutable and any(rule.code != INIT_SCRIPT for rule in rules):
            return ""
        is_in_force = self._catalog.edition.allows(max(rule.edition for rule in rules))
        return rules[0].code if is_in_force else ""

    def _hashed(self, workload: Resource, dependency: Dependency, coverage: Coverage) -> Dependency:
        catalog, sources = self._catalog, dependency.sources
        if catalog.hasher.parameters:
            coverage = coverage._replace(
                by_parameter=self._by_parameter(workload, dependency, coverage.keys)
            )
        if catalog.hasher.random_keys and catalog.hasher.is_all_random(sources, coverage):
            return exclusions.excluded(dependency, coverage.keys, "source-random")
        hashes = catalog.hasher.hashes(sources, coverage)
        is_unread = dependency.is_optional and sources.lacks_all(coverage.keys)
        if is_unread and catalog.edition.has("optional-source-without-keys"):
            hashes = frozenset()
        doubt = ""
        if catalog.provenance.given:
            objects = (workload, *(source.resource for source in sources))
            if self._carries_every_variable(dependency, coverage):
                objects = (workload,)
            doubt = next(filter(None, (self._provenance(found).doubt for found in objects)), "")
        return dependency._replace(coverage=coverage, state="tracked", hashes=hashes, doubt=doubt)

    def _carries_every_variable(self, dependency: Dependency, coverage: Coverage) -> bool:
        source, carried = dependency.sources[0], dependency.carried
        changed = self._provenance(source.resource).variable_texts or {}
        used = changed.keys() & source.content.among(coverage.keys)
        return bool(carried) and all(key in carried and carried[key].is_complete for key in used)

    def _note_missing(
        self, workload: Resource, dependency: Dependency, globs: tuple[Glob, ...]
    ) -> None:
        for reference in dependency.references:
            if not dependency.sources:
                if not reference.optional:
                    self.missing.add(dependency, workload, reference.route)
            elif reference.required and (
                absent := [
                    key
                    for key in reference.required
                    if not dependency.sources.may_have(key)
                    and not exclusions.is_ignored(key, globs)
                ]
            ):
                self.missing.add(dependency, workload, reference.route, absent)

    def _check_narrowed(
        self, workload: Resource, dependency: Dependency, keys: frozenset[str] | None
    ) -> None:
        """Warn if a workload needs keys that its lock was made without."""
        if keys is None or dependency.required_keys - dependency.sources.keys:
            message = (
                f"uses keys of {dependency.kind} {dependency.name} that are not in the lock file, "
                "so changing those keys will not restart this workload; update the lock file"
            )
            route = dependency.references[0].route
            self._results.append(workload.warning("lock-incomplete", message, route))

    def _by_parameter(
        self, workload: Resource, dependency: Dependency, keys: frozenset[str] | None
    ) -> frozenset[str]:
        """Return the config files whose live edits the pod can see, and warn about the others."""
        live = set()
        files = (
            (source, key)
            for source in dependency.sources
            for key in source.content.values
            if (source.resource, key) in self._catalog.hasher.parameters
            and (keys is None or key in keys)
        )
        for source, key in files:
            frozen = [
                reference
                for reference in dependency.references
                if reference.frozen and (reference.keys is None or key in reference.keys)
            ]
            with source.resource.checked():
                immutable = fields.flag(source.resource.data, "immutable", ())
            if not frozen and not immutable:
                live.add(key)
                continue
            why = f"the pod {frozen[0].frozen}" if frozen else "the ConfigMap is immutable"
            message = (
                f"running pods cannot see edits to {key} in ConfigMap {source.name}, because "
                f"{why}; every edit therefore restarts the workload, even an edit to a parameter "
                "that the configFiles rule marks as needing no restart"
            )
            route = (frozen or dependency.references)[0].route
            self._results.append(workload.warning("live-edit-unseen", message, route))
        return frozenset(live)
