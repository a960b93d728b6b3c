"""Predicts a fit's speed-up on more cores than this machine has, by replaying its tasks.

The fit is cut into tasks as for N threads, and they run on one. Their times are then scheduled on N
cores, with the serial time between jobs and the measured costs of handing work over. A pass is no
quicker than its rows can be read at the stated bandwidth. The prediction for two threads stands
beside their real time. Caches that cores share or lack are not modelled.
"""

import argparse
import heapq
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from fastkm import KMeans
from fastkm._data import as_rows
from fastkm._engine.local import LocalAssignment
from fastkm._kernels.core import pool
from fastkm._runtime import cost, parallel

from . import data
from .markdown import heading, line, milliseconds
from .timing import print_setting
from .worker import timed

CASES = {
    "1,000,000 x 128, K=256": (partial(data.patches, 1_000_000, 8, 16, channels=1), 256),
    "100,000 x 32, K=64": (partial(data.patches, 100_000, 4, 8, channels=1), 64),
}


class Job(NamedTuple):
    tasks: list[float]
    in_python: bool


class Costs(NamedTuple):
    """In seconds: to give a job to one more worker, and to pass it the GIL for a Python task."""

    handover: float
    gil: float


def measure_costs() -> Costs:
    rows = as_rows(np.zeros((4096, 2)), None, 2)
    shared = median(timed(rows.gather, np.arange(512))[0] for _ in range(2000))
    alone = rows.on_one_thread()
    alone = median(timed(alone.gather, np.arange(512))[0] for _ in range(2000))
    naps = [(1e-3,)] * 2
    gil = median(timed(parallel.run, time.sleep, naps, 2)[0] for _ in range(50))
    gil -= median(timed(time.sleep, 1e-3)[0] for _ in range(50))
    return Costs(max(shared - alone / 2, 0), max(gil, 0))


class Recording:
    """The jobs of one fit, in passes: runs of jobs, with the bytes that they read from memory."""

    def __init__(self, fit: Callable[[], object]) -> None:
        self.passes: list[tuple[list[Job], float]] = []
        self.jobs: list[Job] = []
        self.nested, self.overhead = False, 0.0
        record = LocalAssignment._record

        def after_pass(assignment: LocalAssignment, counts: tuple) -> None:
            if not self.nested:
                self._end_pass(self._traffic(assignment, *counts[:2]))
            record(assignment, counts)

        with patch.object(parallel, "run", self._run):
            with patch.object(LocalAssignment, "_record", after_pass):
                pool.record(True)
                self.seconds = timed(fit)[0] - self.overhead
            self._end_pass(0)
            pool.record(False)

    def predict(self, cores: int, costs: Costs, bandwidth: float) -> float:
        seconds = self.serial
        for jobs, traffic in self.passes:
            seconds += max(sum(_schedule(job, cores, costs) for job in jobs), traffic / bandwidth)
        return seconds

    @property
    def serial(self) -> float:
        return self.seconds - sum(sum(job.tasks) for jobs, _ in self.passes for job in jobs)

    def _traffic(self, assignment: LocalAssignment, moved: int, scored: int) -> float:
        rows = assignment.rows
        row = rows.d * rows.array.itemsize
        read = scored * (rows.d if assignment.precision == cost.BYTES else row) + moved * row
        read += rows.n * (16 + row * (moved == rows.n))  # bounds, and before a first pass a copy
        return read if rows.array.nbytes > cost.CACHE_BYTES else 0

    def _collect(self) -> None:
        """Its own time is no part of the fit's."""
        start = time.perf_counter()
        for place, began, ended in pool.record(True):
            if place == 0:
                self.jobs.append(Job([], in_python=False))
            self.jobs[-1].tasks.append((ended - began) * 1e-9)
        self.overhead += time.perf_counter() - start

    def _end_pass(self, traffic: float) -> None:
        self._collect()
        self.passes.append((self.jobs, traffic))
        self.jobs = []

    def _run(self, task: Callable, arguments: list[tuple], threads: int) -> list:
        if self.nested or threads == 1 or len(arguments) == 1:
            return [task(*each) for each in arguments]
        self._collect()
        self.nested = True
        seconds, results = zip(*(timed(task, *each) for each in arguments), strict=True)
        self.nested = False
        pool.record(True)
        self.jobs.append(Job(list(seconds), in_python=True))
        return list(results)


def _schedule(job: Job, cores: int, costs: Costs) -> float:
    """Each task goes to the first core that is free. Workers are invited one after another."""
    workers = min(cores, len(job.tasks))
    if job.in_python:
        free = [costs.gil * i for i in range(workers)]
    else:  # an invitation is one of the four cache misses of a handover
        free = [costs.handover * (0.75 + i / 4) for i in range(workers - 1, 0, -1)] or [0.0]
        free = sorted(free + free[:1] * (workers > 1))
    for seconds in job.tasks:
        heapq.heapreplace(free, free[0] + seconds)
    return max(free)


def fitter(X: np.ndarray, k: int, algorithm: str, threads: int) -> Callable[[], KMeans]:
    return partial(KMeans(k, algorithm=algorithm, random_state=0, n_threads=threads).fit, X)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=16)
    parser.add_argument("--bandwidth", type=float, default=80, help="of the memory, in GB/s")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    cores, bandwidth, costs = options.cores, options.bandwidth * 1e9, measure_costs()
    print_setting()
    print(f"- a handover takes {costs.handover * 1e6:.1f} µs, and the GIL {costs.gil * 1e6:.0f} µs")
    two = ["Two threads", "Predicted"]
    heading("Table", "Algorithm", "One thread, ms", *two, f"Predicted on {cores}", "Serial share")
    for title, (load, k) in CASES.items():
        X = load()
        for algorithm in "auto", "fast":
            fit = partial(fitter, X, k, algorithm)
            runs = []
            for _ in range(options.repeats):
                one, both = (timed(fit(n))[0] for n in (1, 2))
                few, many = Recording(fit(2)), Recording(fit(cores))
                gains = few.seconds / few.predict(2, costs, bandwidth)
                most = min(many.seconds, few.seconds) / many.predict(cores, costs, bandwidth)
                runs.append((one, one / both, gains, most, many.serial / many.seconds))
            one, *speedups, serial = np.median(runs, axis=0)
            cells = [f"{speedup:.2f}x" for speedup in speedups]
            line(title, algorithm, milliseconds(one), *cells, f"{serial:.1%}")


if __name__ == "__main__":
    main()
