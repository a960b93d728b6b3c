"""Identical rows as one weighted row, which is what makes a photograph cheap."""

from functools import partial

import numpy as np

from .. import _kernels
from .._data import Rows
from .._data.dense import DenseRows
from .._runtime import parallel
from .._runtime.types import Array

STRIPE_ROWS = 1 << 17  # handled by one task: more finds more repeats, fewer stays in cache
PROBED_ROWS = 8192
FEWEST_REPEATS = 0.05  # share of the probed rows; with fewer, the table is left alone
MOST_LEFT = 0.5  # the largest share of the rows that the stripes may leave


def deduplicated(rows: Rows) -> Rows | None:
    """The same table in far fewer, weighted rows, if it has many repeats of narrow rows."""
    if rows.n < STRIPE_ROWS or not isinstance(rows, DenseRows) or rows.on_disk:
        return None
    if rows.d * rows.array.itemsize > _kernels.active.WIDEST_DEDUPLICATED:
        return None
    probed = rows.subset(np.arange(PROBED_ROWS) * rows.n // PROBED_ROWS)
    if len(_distinct(probed, 1)[0]) > (1 - FEWEST_REPEATS) * PROBED_ROWS:
        return None
    count = rows.n // STRIPE_ROWS
    indices, weights = _distinct(rows, count)
    if len(indices) > MOST_LEFT * rows.n:
        return None
    fewer = rows.subset(indices, weights)
    while count > 1:  # stripes repeat each other too
        count //= 8
        fewer = fewer.subset(*_distinct(fewer, count))
    return fewer


def _distinct(rows: Rows, count: int) -> tuple[Array, Array]:
    """The indices and weights of the distinct rows within each of `count` stripes."""
    task = partial(_kernels.active.distinct, rows.kernel)
    parts = parallel.run(task, parallel.ranges(rows.n, count), rows.threads)
    indices, weights = map(np.concatenate, zip(*parts, strict=True))
    return indices, weights
