"""First centres: greedy k-means++, in a few passes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from . import _kernels, _parallel
from ._data import Rows, _cost
from ._types import Array, Luck
lazy from ._kernels._baseline import Seeds

DRAW_CYCLES = 900  # to draw a row by D² and fetch it from anywhere
MOST_TRIALS = 1 << 20  # for one centre: they are all in memory at once


def kmeans_plusplus(rows: Rows, k: int, rng: Luck, trials: int | None = None) -> Array:
    """Indices of k rows. They repeat only where there are fewer distinct rows."""
    seeds = _no_seeds(rows, rows.precision_for(k))
    negligible = rows.resolution * rows.total_weight if rows.unit else 0
    return seeds.extend(k, trials or 2 + int(math.log(k)), rng, negligible)


def seeds_at(
    rows: Rows, centers: Array, precision: int, coded: bool = True, labels: Array | None = None
) -> Seeds:
    """Each row's squared distance D² to the nearest of `centers`, ready to draw from.

    Unless `coded`, the rows are not left with a copy in bytes. Known `labels` save a search.
    """
    seeds = _no_seeds(rows, precision, coded)
    seeds.add(centers, labels)
    return seeds


def _no_seeds(rows: Rows, precision: int, coded: bool = True) -> Seeds:
    codes = rows.codes(precision) if coded else None
    return _kernels.active.Seeds(rows.kernel, precision, codes, partial(_share, rows, precision))


def _share(
    rows: Rows, precision: int, task: Callable[[int, int], Any], n: int, k: int, exact: float
) -> Any:
    cycles = _cost.scoring(precision, k, rows.width) + exact * _cost.exact(rows.width)
    if exact:  # a pass over all rows, which has nothing to add up
        return rows.split(task, cycles)
    return _parallel.add_up(task, n, n * (cycles + DRAW_CYCLES * (n < rows.n)), rows.threads)
