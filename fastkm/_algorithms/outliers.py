"""A first guess at the rows that a trimmed fit will leave out, before there are centres."""

import numpy as np

from .._data import Rows
from .._engine import nearest
from .._engine.trimmed import farthest_within
from .._runtime.random import RandomGenerator

LANDMARKS = (24, 4)  # at least, and for each cluster: fewer take a small cluster for outliers


def without_outliers(rows: Rows, share: float, k: int, rng: RandomGenerator) -> Rows:
    """All but the rows that lie farthest from others, which are drawn at random.

    The middle of three separate draws counts, so that being drawn does not save an outlier.
    """
    count = min(max(LANDMARKS[0], LANDMARKS[1] * k), rows.n // 4 + 1)
    draws = rows.draw(3 * count, rng).reshape(3, count)
    squares = [nearest.squares(rows, rows.take(drawn)) for drawn in draws]
    kept = np.ones(rows.n, bool)
    kept[farthest_within(np.sort(squares, axis=0)[1], rows.weights, share * rows.total_weight)] = (
        False
    )
    return rows.subset(kept.nonzero()[0])
