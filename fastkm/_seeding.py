"""First centres: greedy k-means++ (Arthur and Vassilvitskii, 2007), in a few passes."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from . import _kernels, _parallel
from ._data import Rows, _cost
from ._types import Array, Generator

GROWTH = 0.34  # centres added by a pass, as a share of those there; more leaves the odds staler
LARGEST_BATCH = 128  # a batch's candidates are compared with each other, on one thread
JUDGES = 6  # rows that rate the candidates, per centre and trial; more is better and slower
FEWEST_JUDGED = 16  # fewer centres get as many judges as this many


class Seeds:
    """A growing set of centres, and each row's squared distance D² to the nearest."""

    def __init__(self, rows: Rows, centers: Array, precision: int) -> None:
        self.rows = rows
        self.precision = precision
        self.count = 0
        self.potential = _kernels.active.Potential(rows.kernel)
        self.add(centers)

    def add(self, centers: Array) -> None:
        rows = self.rows
        screen = rows.screen(centers, self.precision)
        exact_share = len(centers) / (len(centers) + self.count)
        cycles = _cost.scoring(self.precision, len(centers), rows.width)
        cycles += exact_share * _cost.exact(rows.width)
        rows.split(partial(self.potential.absorb, screen, not self.count), cycles)
        self.count += len(centers)

    def propose(self, count: int, trials: int, rng: Generator) -> Array:
        """Up to `count` rows, each the best of `trials` that were drawn by weight times D²."""
        n = trials * count + trials * (count - 1) // 3  # some will be too near an earlier choice
        judges = min(self.rows.n, JUDGES * trials * max(self.count, FEWEST_JUDGED))
        luck = rng.random(3 * n + judges)
        candidates = self.potential.draw(luck[n : 2 * n])[luck[2 * n : 3 * n].argsort()]
        gains = self._gains(candidates, self.potential.draw(luck[3 * n :])) if trials > 1 else luck
        return self.potential.choose(candidates, gains, luck, trials)[:count]

    def _gains(self, candidates: Array, judges: Array) -> Array:
        """How much of the potential each candidate would save, judged by rows drawn by D²."""
        rows, n = self.rows, len(judges)
        screen = rows.screen(rows.take(candidates), self.precision)
        task = partial(self.potential.gains, screen, judges)
        cycles = n * _cost.scoring(self.precision, len(candidates), rows.width)
        return _parallel.add_up(task, n, cycles, rows.threads)


def kmeans_plusplus(rows: Rows, k: int, rng: Generator, trials: int | None = None) -> Array:
    """Indices of k rows. They repeat only where there are fewer distinct rows."""
    batches = [rows.draw(1, rng)]
    trials = trials or 2 + int(math.log(k))
    seeds = Seeds(rows, rows.take(batches[0]), rows.precision_for(k))
    while seeds.count < k and seeds.potential.total() > 0:
        count = min(k - seeds.count, 1 + int(GROWTH * seeds.count), LARGEST_BATCH)
        batches.append(seeds.propose(count, trials, rng))
        if seeds.count + len(batches[-1]) == k:
            return np.concatenate(batches)
        seeds.add(rows.take(batches[-1]))
    return np.resize(np.concatenate(batches), k)
