"""Tasks take turns, and overlap only where one of them waits."""

import sys
import threading
import time
from contextlib import closing
from functools import partial

import pytest

from krm_reloader import processes
from krm_reloader.turns import TurnPool, hold, wait_for

# Only a deadlock takes this long.
TIMEOUT = 60


def test_tasks_that_do_not_wait_run_in_order_and_never_overlap():
    steps = []

    def work(number):
        steps.append(number)
        # This lets any other thread run, as reading a file does.
        time.sleep(0.001)
        steps.append(number)

    with closing(TurnPool(3)) as pool:
        for future in [pool.submit(partial(work, number)) for number in range(20)]:
            future.result(TIMEOUT)
    assert steps == sorted([*range(20)] * 2)


def test_the_next_task_runs_while_a_task_waits_for_a_program(tmp_path):
    code = f"import os, time\nwhile not os.path.exists({str(tmp_path / 'go')!r}): time.sleep(0.01)"
    program = partial(processes.run, [sys.executable, "-c", code], "python", timeout=TIMEOUT)
    with closing(TurnPool(2)) as pool:
        waiting = pool.submit(program)
        pool.submit((tmp_path / "go").touch)
        assert waiting.result().returncode == 0


def test_the_next_task_runs_while_a_task_waits_for_a_lock():
    lock = threading.Lock()
    lock.acquire()

    def wait():
        with hold(lock):
            return "held"

    with closing(TurnPool(2)) as pool:
        waiting = pool.submit(wait)
        pool.submit(lock.release)
        assert waiting.result(TIMEOUT) == "held"


@pytest.mark.parametrize("waits", [True, False])
def test_a_task_can_use_a_pool_of_its_own(waits):
    def nest():
        with closing(TurnPool(2)) as inner:
            future = inner.submit(lambda: "inner")
            return wait_for(future) if waits else "dropped"

    with closing(TurnPool(2)) as pool:
        assert pool.submit(nest).result(TIMEOUT) == ("inner" if waits else "dropped")


def test_a_task_that_fails_passes_the_turn_on():
    with closing(TurnPool(1)) as pool:
        failed, later = pool.submit(lambda: 1 / 0), pool.submit(lambda: "later")
        assert isinstance(failed.exception(TIMEOUT), ZeroDivisionError)
        assert later.result(TIMEOUT) == "later"
