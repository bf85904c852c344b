"""Which part of a source a hash covers, and the hash of that part, made once for a run."""

from collections.abc import Mapping
from typing import NamedTuple

from krm_reloader.manifests.resource import Resource
from krm_reloader.results import Result, shown_key
from krm_reloader.settings.table import Settings
from krm_reloader.stamping.editions import Edition
from krm_reloader.stamping.hashes import content_hash, reloader_hash
from krm_reloader.stamping.sources.source import Namesakes, Source


class Parameters(NamedTuple):
    """The parameters of a config file, such as `mysqld.port`, whose change needs a restart.

    `canonical` is hashed in the place of the file's bytes: see docs/config-files.md.
    """

    values: dict[str, str]
    canonical: bytes


# By ConfigMap and key.
ParameterViews = Mapping[tuple[Resource, str], Parameters]
# For each source, the keys that differ between two renders of one chart.
RandomKeys = Mapping[Resource, frozenset[str]]


class Coverage(NamedTuple):
    """Which keys of a source are hashed (None for all), and which as parsed config files.

    `is_env_from` says that the pod takes it through `envFrom`, which passes over `binaryData`.
    `carried_texts` are hashed in place of the values of their keys.
    """

    keys: frozenset[str] | None
    by_parameter: frozenset[str] = frozenset()
    is_env_from: bool = False
    carried_texts: tuple[tuple[str, str], ...] = ()


# Hashed in front of a null or a binary value, to tell it from text. UTF-8 never holds 0xFF.
# `_NULL` is followed by any value that the key has in a Secret's `data`. `_BINARY` is followed by
# the value, and is used only under `envFrom`. Both are part of the stamp format from edition 2.
_NULL, _BINARY = b"\xffnull:", b"\xffbinary:"


class SourceHasher:
    """Hashes the covered keys of a run's sources. Warnings about them go to `results`."""

    def __init__(
        self,
        settings: Settings,
        edition: Edition,
        results: list[Result],
        parameters: ParameterViews,
        random_keys: RandomKeys,
    ) -> None:
        self.parameters = parameters
        self.random_keys = random_keys
        self._settings = settings
        self._edition = edition
        self._results = results
        self._hashes: dict[tuple[Namesakes, Coverage], frozenset[str]] = {}

    def covered(self, source: Source, coverage: Coverage) -> dict[str, bytes]:
        """Return exactly what the hash covers."""
        values = source.content.among(coverage.keys)
        if random := self.random_keys.get(source.resource):
            values = {key: value for key, value in values.items() if key not in random}
        if coverage.carried_texts:
            values = values | {key: text.encode() for key, text in coverage.carried_texts}
        for key in coverage.by_parameter:
            if key in values and (parameters := self.parameters.get((source.resource, key))):
                values = values | {key: parameters.canonical}
        return values

    def random_among(self, source: Source, coverage: Coverage) -> list[str]:
        """Return the keys that would be hashed, if they did not differ on each render."""
        random = self.random_keys.get(source.resource)
        return sorted(source.content.among(coverage.keys).keys() & random) if random else []

    def is_all_random(self, sources: Namesakes, coverage: Coverage) -> bool:
        """Warn about random keys, and say whether they leave nothing to hash."""
        has_random = False
        for source in sources:
            if keys := self.random_among(source, coverage):
                has_random = True
                message = (
                    f"the stamps leave out {', '.join(map(shown_key, keys))}, because they skip "
                    "any key whose value is random or contains the chart version or the release "
                    "revision; to track such a key, give it a fixed value in the chart's values, "
                    "or point the chart at an existing ConfigMap or Secret"
                )
                self._results.append(source.resource.warning("source-random", message))
        return has_random and not any(self.covered(source, coverage) for source in sources)

    def hashes(self, sources: Namesakes, coverage: Coverage) -> frozenset[str]:
        """Return the distinct hashes of the objects behind a name."""
        key = (sources, coverage)
        if key not in self._hashes:
            self._hashes[key] = frozenset([self._hash(s, coverage) for s in sources if s.is_hashed])
        return self._hashes[key]

    def _hash(self, source: Source, coverage: Coverage) -> str:
        settings, values = self._settings, self.covered(source, coverage)
        for key, route in source.content.undecoded.items():
            if key in values:
                message = (
                    "is not base64, so it is hashed as plain text; if this value is a "
                    "placeholder, run krm-reloader after the placeholder is filled in, or changes "
                    "to the real value will not restart pods"
                )
                self._results.append(source.resource.warning("not-base64", message, route))
        if settings.hash == "reloader":
            return reloader_hash(values, source.content.binary)
        content = source.content
        nulls = {key: _NULL + under for key, under in content.nulls.items() if key in values}
        for key, _ in coverage.carried_texts:
            # An empty variable makes the value null, and the hash must not follow the variable.
            nulls.pop(key, None)
        if nulls and self._edition.has("null-is-not-empty"):
            values = values | nulls
        binary = content.binary & values.keys() if coverage.is_env_from else ()
        if binary and self._edition.has("binary-keys-under-env-from"):
            values = values | {key: _BINARY + values[key] for key in binary}
        # A lock's digests are keyed already, so that stamping needs no key.
        is_keyed = source.kind == "Secret" and source.holds_values
        return content_hash(values, settings.hmac_key if is_keyed else b"")
