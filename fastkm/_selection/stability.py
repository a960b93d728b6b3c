"""How well clusterings of resampled rows agree."""

from itertools import combinations

import numpy as np

from .._data import Rows
from .._engine import nearest
from .._runtime.random import generator
from .._runtime.types import Array
from .curve import trace

RESAMPLES = 6  # more steadies the figures, and takes as much longer


def stability(rows: Rows, ks: list[int], seed: int) -> Array:
    """For each K, the mean adjusted Rand index between resamples, or zero if that is less.

    Rows get random weights (Rubin's Bayesian bootstrap), so that any K has rows enough.
    """
    rng, weights = generator(seed), np.ones(rows.n) if rows.weights is None else rows.weights
    with rows:
        resamples = (weights * rng.numpy.exponential(size=rows.n) for _ in range(RESAMPLES))
        curves = [trace(rows.like(rows.array, each), ks, rng) for each in resamples]
        labellings = ([nearest.labels(rows, curve[k].centers) for curve in curves] for k in ks)
        shares = weights / weights.sum()
        scores = [
            [_agreement(*pair, shares) for pair in combinations(each, 2)] for each in labellings
        ]
    return np.asarray(np.mean(scores, axis=1).clip(0, 1))


def _agreement(first: Array, second: Array, shares: Array) -> float:
    """Hubert and Arabie's index, over pairs of rows that are drawn by their shares."""
    cells = np.unique(first * np.int64(second.max() + 1) + second, return_inverse=True)[1]
    same_row = shares @ shares
    a, b, both = (
        np.square(np.bincount(x, shares)).sum() - same_row for x in (first, second, cells)
    )
    chance = a * b / max(1 - same_row, 1e-300)
    room = (a + b) / 2 - chance
    return float((both - chance) / room) if room > 1e-12 else 1.0
