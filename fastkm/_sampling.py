"""Weighted samples that stand in for all rows."""

from functools import partial

import numpy as np

from . import _kernels, _parallel
from ._data import Rows, Source
from ._seeding import kmeans_plusplus, seeds_at
from ._types import Array, Luck
lazy from ._kernels._baseline import Potential

WORTH_SAMPLING = 2  # times the sample's size, from which a sample saves more than it costs
SCOUTS_PER_CENTER = 8  # rows that place the rough centres for a summary
SLIGHT = 1 / 8  # share of the rows, below which a summary leaves room for the byte codes of all
LIFT_CYCLES = 2
DRAWS_PER_TASK = 8192


def sample(rows: Source, size: int, rng: Luck) -> Rows:
    """About `size` rows drawn by weight, with the same total weight; all of a small table."""
    if rows.n <= WORTH_SAMPLING * size:
        return rows.local()
    return rows.drawn(_by_weight, size, rng)


def summary(rows: Source, size: int, k: int, rng: Luck) -> Rows:
    """Like `sample`, but a small distant group is sure to be in it. It costs a pass.

    Half of the draws go by squared distance to k rough centres, and weigh less to match.
    """
    if rows.n <= WORTH_SAMPLING * size:
        return rows.local()
    n_scouts = max(SCOUTS_PER_CENTER * k, 256)
    scouts = sample(rows, n_scouts, rng)
    rough = scouts.take(kmeans_plusplus(scouts, k, rng, trials=1))
    # A centre that has only its own scout may lie in such a group, and would hide it.
    support = np.bincount(scouts.labels(rough), scouts.weights, k)
    rough = rough[support > 1.5 * support.sum() / n_scouts]
    return rows.drawn(partial(_by_distance, rough), size, rng)


def _by_weight(rows: Rows, size: int, rng: Luck) -> Rows:
    if rows.weights is None:  # one from each of `size` runs, so sorted rows are covered evenly
        edges = np.arange(size + 1) * rows.n // size
        runs = np.diff(edges)
        return rows.subset(edges[:-1] + (rng.random(size) * runs).astype(np.intp), runs * 1.0)
    potential = _kernels.active.Potential(rows.kernel)
    rows.split(partial(potential.lift, 1, True), LIFT_CYCLES)
    return _draw(rows, potential, size, rng)


def _by_distance(rough: Array, rows: Rows, size: int, rng: Luck) -> Rows:
    potential = seeds_at(rows, rough, rows.precision_for(len(rough)), size < SLIGHT * rows.n)
    distortion = potential.total() / rows.total_weight
    rows.split(partial(potential.lift, distortion or 1, False), LIFT_CYCLES)
    return _draw(rows, potential, size, rng)


def _draw(rows: Rows, potential: Potential, size: int, rng: Luck) -> Rows:
    """Rows drawn by their potential, each weighing as much as the rows that it stands for."""
    seed, step = rng.seed(), potential.total() / size

    def task(start: int, stop: int) -> tuple[Array, Array]:
        indices, counts = np.unique(potential.draw(seed, size, start, stop), return_counts=True)
        return indices, counts * (step / potential.squares[indices])

    ranges = _parallel.ranges(size, min(size // DRAWS_PER_TASK, _parallel.MOST_FIXED_TASKS))
    parts = _parallel.run(task, ranges, rows.threads)
    return rows.subset(*map(np.concatenate, zip(*parts, strict=True)))
