"""Work that several threads need, and that only one thread does."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

from krm_reloader.turns import settle, wait_for

_T = TypeVar("_T")


class Once:
    """Does each piece of work in the first thread that asks. The others wait for its outcome."""

    def __init__(self) -> None:
        self._outcomes: dict[Hashable, Future[Any]] = {}

    def do(self, key: Hashable, work: Callable[[], _T]) -> _T:
        """Return what the work returned, or raise what it raised."""
        if key not in self._outcomes:
            mine: Future[_T] = Future()
            if self._outcomes.setdefault(key, mine) is mine:
                settle(mine, work)
        outcome: Future[_T] = self._outcomes[key]
        return wait_for(outcome)
