"""The one Lloyd loop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._data import Assignment


class StoppingRule(NamedTuple):
    max_iter: int
    tol: float  # see `_is_negligible`
    watch: Callable[[Assignment], None] | None = None  # called after each iteration
    stride: float = 1  # above one, centres overshoot their means, which converges sooner


class Outcome(NamedTuple):
    n_iter: int
    converged: bool


def lloyd(partition: Assignment, stop: StoppingRule) -> Outcome:
    """Move every centre to its rows' mean and assign every row, until the rule is met."""
    max_iter, tol, watch, stride = stop
    refill(partition)
    for n_iter in range(1, max_iter + 1):
        centers, shift = partition.tally.advance(partition.centers, stride)
        if _is_perfect(partition):
            return Outcome(n_iter, converged=True)
        settled = _is_negligible(partition, shift, tol)
        if stride == 1 and (settled or n_iter == max_iter) and partition.refresh_sums():
            centers, shift = partition.tally.advance(partition.centers, stride)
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
        elif settled:
            return Outcome(n_iter, converged=True)
    return Outcome(max_iter, converged=max_iter > 0 and not moved)


def _is_perfect(partition: Assignment) -> bool:
    """Whether every direction is on a centre but for rounding, which a move would only stir."""
    tally, rows = partition.tally, partition.rows
    return rows.unit and tally.error + tally.gain <= rows.resolution * tally.weight


def _is_negligible(partition: Assignment, shift: float, tol: float) -> bool:
    """Whether a move is small beside the spread of all rows, and beside that within clusters.

    The first is scikit-learn's rule. Alone, it lets a few distant rows end any fit at once.
    """
    tally, rows = partition.tally, partition.rows
    if shift == 0:
        return True
    return tally.gain * rows.n_features <= tol * tally.error and shift <= tol * partition.variance


def refill(partition: Assignment) -> None:
    """Put the centres of empty clusters on the farthest rows."""
    while partition.tally.n_empty:
        farthest = partition.farthest(partition.tally.n_empty)
        centers = partition.centers.copy()
        centers[np.flatnonzero(partition.tally.weights == 0)[: len(farthest)]] = farthest
        if not len(farthest) or not partition.move(centers):
            return  # fewer distinct rows than clusters
