"""Each algorithm's recipe, and restarts."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ._data import DenseRows, Partition, as_centers
from ._lloyd import Outcome, StoppingRule, lloyd
from ._seeding import kmeans_plusplus
from ._settings import Settings, generator
from ._types import Array, Generator


class Solution(NamedTuple):
    centers: Array
    labels: Array
    sizes: Array
    inertia: float
    n_empty: int
    n_iter: int
    converged: bool

    @classmethod
    def of(cls, partition: Partition, outcome: Outcome) -> Solution:
        p = partition
        return cls(p.centers, p.labels, p.tally.sizes, p.inertia, p.tally.n_empty, *outcome)


def fit(rows: DenseRows, settings: Settings) -> Solution:
    """The solution of lowest inertia over all starts."""
    rows.require(settings.k)
    if not (isinstance(settings.init, str) or callable(settings.init)):
        return _descend(rows, _given(rows, settings.init, settings.k), settings)
    rng = generator(settings.random_state)
    starts = settings.n_init or (1 if settings.init == "k-means++" else 10)
    solutions = (_descend(rows, _seed(rows, settings, rng), settings) for _ in range(starts))
    return min(solutions, key=lambda solution: solution.inertia)


def _descend(rows: DenseRows, centers: Array, settings: Settings) -> Solution:
    partition = Partition(rows, centers)
    outcome = lloyd(partition, settings.stop)
    if isinstance(settings.init, str):
        outcome = number_in_order(partition, outcome, settings.stop)
    return Solution.of(partition, outcome)


def _seed(rows: DenseRows, settings: Settings, rng: Generator) -> Array:
    if callable(settings.init):
        state = np.random.RandomState(rng.integers(2**32))
        return _given(rows, settings.init(rows.read_only(), settings.k, random_state=state), settings.k)
    if settings.init == "random":
        return rows.take(rows.draw(settings.k, rng))
    return rows.take(kmeans_plusplus(rows, settings.k, rng))


def _given(rows: DenseRows, init: object, k: int) -> Array:
    centers = as_centers(init, "init", rows.dtype)
    if centers.shape != (k, rows.d):
        what = f"clusters {k}" if len(centers) != k else f"features of the data {rows.d}"
        raise ValueError(
            f"The shape of the initial centers {centers.shape} does not match the number of {what}."
        )
    return centers


def number_in_order(partition: Partition, outcome: Outcome, stop: StoppingRule) -> Outcome:
    """Sort the centres. Tied rows then change sides, so the iterations may have to go on."""
    while True:
        order = _order(partition)
        if (order[1:] > order[:-1]).all():
            return outcome
        if not partition.edit(order, in_place=True).moved:
            return outcome
        more = lloyd(partition, stop._replace(max_iter=stop.max_iter - outcome.n_iter))
        outcome = Outcome(outcome.n_iter + more.n_iter, more.converged)


def _order(partition: Partition) -> Array:
    """Lexicographic, on a grid far finer than a cluster and far coarser than rounding."""
    centers, radius = partition.centers, math.sqrt(partition.tally.variance())
    per_cell = 2.0 ** (30 - math.frexp(radius)[1]) if radius else 1.0
    width = 8
    while True:
        keys = np.rint(centers[:, :width].astype(np.float64) * per_cell)
        order = np.lexsort(keys.T[::-1])
        if width >= centers.shape[1] or np.diff(keys[order], axis=0).any(axis=1).all():
            return order
        width *= 8
