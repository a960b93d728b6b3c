"""Weighted samples that stand in for all rows."""

from functools import partial

import numpy as np

from .. import _kernels
from .._data import Rows, Source
from .._engine.nearest import labels
from .._engine.packing import pack, precision_for
from .._runtime import cost
from .._runtime.random import RandomGenerator
from .._runtime.types import Array
from .seeding import kmeans_plusplus, seeds_at
lazy from .._kernels.targets.baseline import Potential

WORTH_SAMPLING = 2  # times the sample's size, from which a sample saves more than it costs
PILOT_ROWS_PER_CENTER = 8  # rows that place the rough centres for a coreset
SLIGHT = 1 / 8  # share of the rows, below which a coreset leaves room for the byte codes of all


def is_worth_sampling(n: int, size: int) -> bool:
    return n > WORTH_SAMPLING * size


def sample(rows: Source[Rows], size: int, rng: RandomGenerator) -> Rows:
    """About `size` rows drawn by weight, with the same total weight; all of a small table."""
    if not is_worth_sampling(rows.n, size):
        return rows.local()
    return rows.drawn(_by_weight, size, rng)


def coreset(rows: Source[Rows], size: int, k: int, rng: RandomGenerator) -> Rows:
    """Like `sample`, but a small distant group is sure to be in it. It costs a pass.

    Half of the draws go by squared distance to k rough centres, and weigh less to match. With
    k of one, the pass is short, and finds only what lies far from the middle.
    """
    if not is_worth_sampling(rows.n, size):
        return rows.local()
    if k == 1:
        return rows.drawn(_by_distance_to_origin, size, rng)
    size_of_pilot = max(PILOT_ROWS_PER_CENTER * k, 256)
    pilot = sample(rows, size_of_pilot, rng)
    rough = pilot.take(kmeans_plusplus(pilot, k, rng, trials=1))
    # A centre that has only its own row may lie in such a group, and would hide it.
    support = np.bincount(labels(pilot, rough), pilot.weights, k)
    rough = rough[support > 1.5 * support.sum() / size_of_pilot]
    return rows.drawn(partial(_by_distance, rough), size, rng)


def _by_distance_to_origin(rows: Rows, size: int, rng: RandomGenerator) -> Rows:
    """A lightweight coreset (Bachem, Lucic and Krause, 2018)."""
    if rows.spherical:  # no direction lies far out
        return _by_weight(rows, size, rng)
    potential = _kernels.active.Potential(rows.kernel)
    potential.absorb(pack(rows, rows.kernel.origin, cost.SINGLE))
    return _lifted(rows, potential, size, rng)


def _by_weight(rows: Rows, size: int, rng: RandomGenerator) -> Rows:
    if rows.weights is None:  # one from each of `size` runs, so sorted rows are covered evenly
        edges = np.arange(size + 1) * rows.n // size
        runs = np.diff(edges)
        return rows.subset(edges[:-1] + (rng.random(size) * runs).astype(np.intp), runs * 1.0)
    potential = _kernels.active.Potential(rows.kernel)
    potential.lift(1)
    return rows.subset(*potential.draw(rng.seed(), size))


def _by_distance(rough: Array, rows: Rows, size: int, rng: RandomGenerator) -> Rows:
    potential = seeds_at(rows, rough, precision_for(rows, len(rough)), size < SLIGHT * rows.n)
    return _lifted(rows, potential, size, rng)


def _lifted(rows: Rows, potential: Potential, size: int, rng: RandomGenerator) -> Rows:
    potential.lift(potential.total() / rows.total_weight or 1)
    return rows.subset(*potential.draw(rng.seed(), size))
