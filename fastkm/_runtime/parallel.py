"""The only thread pool. The caller works too, so calls nest and Ctrl-C is seen between tasks."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from queue import SimpleQueue
from typing import Any

import numpy as np

from .._kernels import _cpu
from .threads import default_threads
from .types import Array

DEFAULT = 0  # as a thread count for `split`: small jobs never pay for asking the system

# Work is estimated in processor cycles.
SHORTEST_TASK = 350_000  # waking a thread costs about this much
LONGEST_TASK = 200_000_000  # bounds the wait for Ctrl-C
TASKS_PER_THREAD = 6  # more evens out the load, and holds the GIL more often
MOST_FIXED_TASKS = 128
BLOCK_ROWS = 64  # the kernels' BLOCK: ranges of rows start on a multiple of it


class _Job[T]:
    """Tasks that any number of threads claim one by one."""

    def __init__(self, task: Callable[..., T], arguments: Sequence[tuple[Any, ...]]) -> None:
        # Held only here, so a job that a sleeping thread has yet to see keeps no arrays alive.
        self.waiting = [(i, task, each) for i, each in enumerate(arguments)][::-1]
        self.done: SimpleQueue[tuple[int, T | BaseException]] = SimpleQueue()

    def work(self, caught: type[BaseException]) -> None:
        while True:
            try:
                index, task, arguments = self.waiting.pop()
            except IndexError:
                return
            try:
                self.done.put((index, task(*arguments)))
            except caught as error:
                self.done.put((index, error))


class _Pool:
    """Daemon threads. concurrent.futures would refuse work once the main thread has ended."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Job[Any]] = SimpleQueue()
        self.size = 0

    def invite(self, job: _Job[Any], helpers: int) -> None:
        with suppress(RuntimeError):  # the system has no thread to spare: those there do the work
            while self.size < helpers:
                threading.Thread(target=self.serve, name="fastkm", daemon=True).start()
                self.size += 1
        for _ in range(min(helpers, self.size)):
            self.jobs.put(job)

    def serve(self) -> None:
        _cpu.keep_denormals()
        while True:
            self.jobs.get().work(BaseException)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Pool.__init__, _pool))


def run[T](task: Callable[..., T], arguments: Sequence[tuple[Any, ...]], threads: int) -> list[T]:
    """Return ``task(*each)`` for each tuple of arguments, in order."""
    if threads == 1 or len(arguments) == 1:
        return [task(*each) for each in arguments]
    job = _Job(task, arguments)
    results: list[Any] = [None] * len(arguments)
    try:
        _pool.invite(job, min(threads, len(arguments)) - 1)
        job.work(Exception)
        for _ in arguments:
            index, results[index] = job.done.get()
    finally:
        job.waiting.clear()
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


@lru_cache
def ranges(n: int, count: int, step: int = BLOCK_ROWS) -> tuple[tuple[int, int], ...]:
    """Cut 0..n into at most `count` ranges that start on multiples of `step`."""
    size = -(-n // (max(count, 1) * step)) * step
    return tuple(pairwise([*range(0, n, size), n]))


def add_up(task: Callable[[int, int], Array], n: int, cycles: float, threads: int) -> Array:
    """The sum of ``task(start, stop)`` over ranges that do not depend on `threads`."""
    if cycles < 2 * SHORTEST_TASK:
        return task(0, n)
    count = max(min(cycles // (2 * SHORTEST_TASK), MOST_FIXED_TASKS), cycles // LONGEST_TASK, 2)
    return np.asarray(np.add.reduce(run(task, ranges(n, int(count)), threads)))


def split[T](
    task: Callable[[int, int], T],
    n: int,
    cycles: float,
    threads: int,
    step: int = BLOCK_ROWS,
    worst: float = 0,
) -> list[T]:
    """Run ``task(start, stop)`` over 0..n, a job of about `cycles` and at most `worst`.

    Where the cuts fall depends on `threads`, so a task must not add up floats.
    """
    threads = threads or (default_threads() if cycles + worst >= SHORTEST_TASK else 1)
    count = 1 if threads == 1 else min(cycles // SHORTEST_TASK, threads * TASKS_PER_THREAD)
    count = max(count, max(cycles, worst) // LONGEST_TASK + 1)
    if count == 1:
        return [task(0, n)]
    if count > threads:
        count -= count % -threads
    return run(task, ranges(n, int(count), step), threads)


def suits_one_thread_each(cycles: float, threads: int) -> bool:
    """Whether jobs with steps this long are too short to split, yet mostly free of the GIL."""
    return threads > 1 and SHORTEST_TASK / 6 < cycles < min(8 * threads, 64) * SHORTEST_TASK
