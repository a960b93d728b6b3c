"""Rows made fit for judging density: rounding and repetition would both pass for clusters."""

from typing import NamedTuple

import numpy as np

from .._data import Rows
from .._data.dense import DenseRows
from .._data.rows import are_counts
from .._runtime.random import RandomGenerator
from .._runtime.types import Array

MOST_VALUES = 1 << 22  # held as a dense array: more sees smaller clusters among wide rows
FEWEST_ROWS = 256  # however wide they are
UNFOLDED_ROWS = 4096  # more finds shallower dips in a table of frequencies
INSPECTED_ROWS = 512  # for a grid; more finds finer ones, which matter less
SHORTEST_SCALE = 4  # a column with fewer values may hold categories rather than measurements
FEWEST_COMPLETE = 0.25  # share of the rows
FEW_POINTS = 8  # so few distinct rows of categories are clusters in their own right


class DipRows(NamedTuple):
    """Distinct rows in random order, spread out over the cells that they were rounded to."""

    points: Array
    weights: Array  # of mean one
    blur: float  # the squared distance that the spreading adds, on average

    @classmethod
    def of(cls, sample: Rows, rng: RandomGenerator) -> DipRows:
        points, weights = values(_completed(sample, rng) if sample.incomplete else sample)
        points = points.astype(np.float64, copy=False)  # differences can leave float32's range
        steps, all_rounded, has_ties = _rounding(points)
        if all_rounded and are_counts(weights):
            points, weights = _unfold(points, weights)
        elif has_ties and not all_rounded:
            points, weights = _deduplicated(points, weights, rng)
        order = rng.numpy.permutation(len(points))
        points, weights = points[order], weights[order]
        rounded = np.flatnonzero(steps)
        points[:, rounded] += (rng.numpy.random((len(points), len(rounded))) - 0.5) * steps[rounded]
        return cls(points, weights / weights.mean(), float(steps @ steps) / 12)

    def halves(self, threads: int) -> list[Rows]:
        parts = zip(np.array_split(self.points, 2), np.array_split(self.weights, 2), strict=True)
        return [DenseRows(*part, threads, spherical=False) for part in parts]


def values(sample: Rows) -> tuple[Array, Array]:
    """The coordinates and weights of a sample's rows that have weight, or of as many as fit."""
    weights = np.ones(sample.n) if sample.weights is None else sample.weights
    kept = np.flatnonzero(weights)
    count = min(len(kept), _most_rows(sample.d))
    kept = kept[np.arange(count) * len(kept) // count]
    return sample.take(kept), weights[kept]


def _completed(sample: Rows, rng: RandomGenerator) -> Rows:
    """The complete rows or, if those are few, all with values drawn from their columns.

    Filling in means would put rows on lines of their own, which would pass for clusters.
    """
    missing = np.isnan(sample.array)
    if (complete := ~missing.any(axis=1)).mean() >= FEWEST_COMPLETE:
        return sample.subset(complete.nonzero()[0])
    array = np.array(sample.array)
    donors = missing.argsort(axis=0, kind="stable")
    rows, columns = missing.nonzero()
    drawn = (rng.random(len(rows)) * (~missing).sum(axis=0)[columns]).astype(np.intp)
    sources: Array = donors[drawn, columns]
    array[rows, columns] = array[sources, columns]
    return sample.like(array, sample.weights)


def _most_rows(d: int) -> int:
    return max(MOST_VALUES // d, FEWEST_ROWS)


def _rounding(points: Array) -> tuple[Array, bool, bool]:
    """Each column's grid step or zero, whether all have one, and whether rows may repeat."""
    count = min(len(points), INSPECTED_ROWS)
    points = points[np.arange(count) * len(points) // count]
    gaps = np.diff(np.sort(points.T, axis=1), axis=1)
    steps = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
    n_gaps = (gaps > 0).sum(axis=1)
    n_steps = ((gaps > 0) & (gaps < 1.01 * steps[:, None])).sum(axis=1)
    on_grid = (n_gaps > 0) & (2 * n_steps >= n_gaps)
    few = n_gaps.max() < FEW_POINTS and len({row.tobytes() for row in points}) <= FEW_POINTS
    if few or not on_grid[n_gaps > 0].all():
        on_grid &= n_steps >= SHORTEST_SCALE - 1
    all_rounded = bool(on_grid.any() and on_grid[n_gaps > 0].all())
    return np.where(on_grid, steps, 0.0), all_rounded, bool(n_gaps.max() < count - 1)


def _unfold(points: Array, counts: Array) -> tuple[Array, Array]:
    """The rows behind a table of frequencies."""
    total = counts.sum()
    n = int(min(total, max(UNFOLDED_ROWS, len(points)), _most_rows(points.shape[1])))
    chosen = np.searchsorted(counts.cumsum(), (np.arange(n) + 0.5) * (total / n))
    return points[chosen], np.ones(n)


def _deduplicated(points: Array, weights: Array, rng: RandomGenerator) -> tuple[Array, Array]:
    """A copy of a row adds to its weight, but is no further evidence."""
    keys = ((points - points[0]) * rng.random(points.shape[1])).sum(axis=1)
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return points[first], np.bincount(group, weights)
