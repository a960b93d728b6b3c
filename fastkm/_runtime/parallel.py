"""The only thread pool. The caller works too, so calls nest and Ctrl-C is seen between tasks."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from queue import Empty, SimpleQueue
from typing import Any

from .._kernels import _cpu
from .._kernels.core import pool
from .threads import default_threads

DEFAULT = 0  # as a thread count for `split`: small jobs never pay for asking the system

# For tasks that start in Python, in processor cycles. The kernels share their own steps out.
SHORTEST_TASK = 350_000  # passing the GIL to a thread costs about this much
LONGEST_TASK = 200_000_000  # bounds the wait for Ctrl-C
TASKS_PER_THREAD = 6  # more evens out the load, and holds the GIL more often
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
        self.size, self.growing = 0, threading.Lock()
        self.usual = 1  # the default number of threads, when it was last looked up
        pool.forget()

    def grow(self, helpers: int) -> None:
        if self.size < helpers:
            # Where the system has no thread to spare, those there do the work.
            with self.growing, suppress(RuntimeError):
                while self.size < min(helpers, pool.MOST_WORKERS):
                    number: SimpleQueue[int] = SimpleQueue()
                    threading.Thread(None, self.serve, "fastkm", [number], daemon=True).start()
                    number.put(pool.enrol())
                    self.size += 1

    def invite(self, job: _Job[Any], helpers: int) -> None:
        self.grow(helpers)
        for _ in range(count := min(helpers, self.size)):
            self.jobs.put(job)
        pool.call(count)

    def serve(self, number: SimpleQueue[int]) -> None:
        _cpu.keep_denormals()
        worker = number.get()
        while True:
            pool.wait(worker)
            with suppress(Empty):  # Ctrl-C may have left a job without its call
                while True:
                    self.jobs.get_nowait().work(BaseException)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Pool.__init__, _pool))


def hire(threads: int, wakes: bool) -> int:
    """How many threads a kernel may use. Only a step that `wakes` them repays asking the system."""
    if not wakes:
        return threads or _pool.usual
    if not threads:
        threads = _pool.usual = default_threads()
    _pool.grow(threads - 1)
    return threads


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


def split[T](
    task: Callable[[int, int], T],
    n: int,
    cycles: float,
    threads: int,
    step: int = BLOCK_ROWS,
) -> list[T]:
    """Run ``task(start, stop)`` over 0..n, a job of about `cycles`.

    Where the cuts fall depends on `threads`, so a task must not add up floats.
    """
    threads = threads or (default_threads() if cycles >= SHORTEST_TASK else 1)
    count = 1 if threads == 1 else min(cycles // SHORTEST_TASK, threads * TASKS_PER_THREAD)
    count = max(count, cycles // LONGEST_TASK + 1)
    if count == 1:
        return [task(0, n)]
    if count > threads:
        count -= count % -threads
    return run(task, ranges(n, int(count), step), threads)


def suits_one_thread_each(cycles: float, threads: int) -> bool:
    """Whether jobs with steps this long are too short to split, yet mostly free of the GIL."""
    return threads > 1 and SHORTEST_TASK / 6 < cycles < min(8 * threads, 64) * SHORTEST_TASK
