"""The build cache's JSON values by key: the values of this run, and the values in a `Store`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from krm_reloader.render.store import Store

_LARGEST_BUNDLED = 16 << 10


class Entries:
    """Any thread may load and save."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._values: dict[str, Any] = {}
        self._bundled: dict[str, Any] = {}
        # The small values that this run took from the store or put in the store.
        self._small: dict[str, Any] = {}

    def load(self, key: str) -> Any:
        """Return the value, or None."""
        if key in self._values:
            return self._values[key]
        if key in self._bundled:
            self._small[key] = self._values[key] = self._bundled[key]
        elif data := self._store.get(f"build {key}"):
            self._note_stored(key, json.loads(data), len(data))
        return self._values.get(key)

    def save(self, key: str, value: object, *, is_lasting: bool) -> None:
        """Keep a value for this run. With `is_lasting`, keep the value for later runs too."""
        self._values[key] = value
        if is_lasting and self._store.folder:
            data = json.dumps(value).encode()
            self._store.put(f"build {key}", data)
            self._note_stored(key, value, len(data))

    @contextmanager
    def bundle(self, repository: str) -> Iterator[None]:
        """Read the small values that a repository's runs use from one file, and update that file.

        Opening a file for each value would take longer than the rest of a cached build. Every value
        has its own file too, so a bundle that is lost or incomplete only costs time.
        """
        key = f"bundle {repository}"
        self._bundled = bundled = json.loads(self._store.get(key) or "{}")
        try:
            yield
        finally:
            small = self._small
            is_outdated = any(bundled.get(k, value) is not value for k, value in small.items())
            if is_outdated or len(small.keys() - bundled.keys()) * 10 > len(small):
                self._store.put(key, json.dumps(small).encode())

    def _note_stored(self, key: str, value: object, size: int) -> None:
        self._values[key] = value
        if size <= _LARGEST_BUNDLED or key in self._bundled:
            self._small[key] = value
