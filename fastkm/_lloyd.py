"""The one Lloyd loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._data import Assignment


class StoppingRule(NamedTuple):
    max_iter: int
    tol: float  # on the centres' squared shift, relative to the mean variance of the columns
    watch: Callable[[Assignment], None] | None = None  # called after each iteration
    stride: float = 1  # above one, centres overshoot their means, which converges sooner


class Outcome(NamedTuple):
    n_iter: int
    converged: bool


def lloyd(partition: Assignment, stop: StoppingRule) -> Outcome:
    """Move every centre to its rows' mean and assign every row, until the rule is met."""
    max_iter, tol, watch, stride = stop
    refill(partition)
    negligible = tol and tol * partition.variance
    for n_iter in range(1, max_iter + 1):
        centers, shift = partition.tally.means(partition.centers, stride)
        if shift == 0:
            return Outcome(n_iter, converged=True)
        moved = partition.move(centers)
        if watch:
            watch(partition)
        if partition.tally.n_empty:
            refill(partition)
            if partition.tally.n_empty:  # every row is on a centre
                return Outcome(n_iter, converged=True)
            moved = 1
        elif shift <= negligible:
            return Outcome(n_iter, converged=True)
    return Outcome(max_iter, converged=max_iter > 0 and not moved)


def refill(partition: Assignment) -> None:
    """Put the centres of empty clusters on the farthest rows."""
    while partition.tally.n_empty:
        farthest = partition.farthest(partition.tally.n_empty)
        centers = partition.centers.copy()
        centers[np.flatnonzero(partition.tally.weights == 0)[: len(farthest)]] = farthest
        if not len(farthest) or not partition.move(centers):
            return  # fewer distinct rows than clusters
