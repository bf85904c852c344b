"""Threads that take turns, so that they overlap only while they wait for other programs.

Python runs one thread at a time, and switches threads at every file operation. Those switches cost
more than a build that comes from the cache.

The *turn* is one lock for the whole process. The thread that has the turn runs one task after
another. When a task has to wait, its thread gives the turn up, and finishes that task without the
turn. So a task that has started never needs the turn in order to finish.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

_T = TypeVar("_T")

_turn = threading.Lock()
_thread = threading.local()


class TurnPool:
    """Runs tasks in the order of their submission, in at most `size` threads."""

    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size)
        self._tasks: deque[tuple[Future[Any], Callable[[], Any]]] = deque()

    def submit(self, task: Callable[[], _T]) -> Future[_T]:
        """Add a task."""
        future: Future[_T] = Future()
        self._tasks.append((future, task))
        self._threads.submit(self._take_turn)
        return future

    def close(self) -> None:
        """Drop the tasks that have not started, and wait for the others."""
        self._tasks = deque()
        give_up_turn()
        self._threads.shutdown(cancel_futures=True)

    def _take_turn(self) -> None:
        _turn.acquire()
        _thread.has_turn = True
        while _thread.has_turn and (tasks := self._tasks):
            settle(*tasks.popleft())
        give_up_turn()


def wait_for(future: Future[_T]) -> _T:
    """Return a future's result. A task that has to wait for the result gives up its turn."""
    if not future.done():
        give_up_turn()
    return future.result()


@contextmanager
def hold(lock: "threading.Lock") -> Iterator[None]:
    """Hold a lock. A task that has to wait for the lock gives up its turn."""
    if lock.locked():
        give_up_turn()
    with lock:
        yield


def settle(future: Future[_T], task: Callable[[], _T]) -> None:
    """Run a task, and give the future its result or its error."""
    try:
        future.set_result(task())
    except BaseException as error:
        future.set_exception(error)


def give_up_turn() -> None:
    """Let the next task start, if this thread has the turn. Call this before any long wait."""
    if getattr(_thread, "has_turn", False):
        _thread.has_turn = False
        _turn.release()
