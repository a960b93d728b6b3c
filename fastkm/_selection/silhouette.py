"""Each row's silhouette width, without a table of all distances."""

import numpy as np

from .._data import Rows
from .._engine import nearest
from .._runtime.types import Array

BLOCK_VALUES = 1 << 15  # in the rows that all others are measured against at once, to stay in cache
BLOCK_ROWS = (64, 4096)  # the fewest and the most
BLOCK_CLUSTERS = 16  # which bounds the table of sums


def silhouettes(rows: Rows, labels: Array, weights: Array, selves: Array) -> Array:
    """`labels` count from zero. A row leaves the weight in `selves` out of its own cluster."""
    order, totals = labels.argsort(kind="stable"), np.bincount(labels, weights)
    ends: list[int] = np.bincount(labels).cumsum().tolist()
    size = min(max(BLOCK_VALUES // rows.d, BLOCK_ROWS[0]), BLOCK_ROWS[1])
    within, rival, begun = np.zeros(rows.n), np.full(rows.n, np.inf), np.zeros(rows.n)
    start = 0
    with np.errstate(divide="ignore", invalid="ignore"):
        while start < rows.n:
            first = int(labels.take(order.item(start)))
            stop = min(start + size, ends[min(first + BLOCK_CLUSTERS, len(ends)) - 1])
            block, last = order[start:stop], int(labels.take(order.item(stop - 1)))
            cuts = np.minimum(ends[first : last + 1], stop) - start
            sums = nearest.summed_distances(rows, rows.take(block), weights[block], cuts)
            sums[:, 0] += begun
            done = last + (ends[last] == stop) - first  # the last cluster may go on
            begun = sums[:, done:].sum(axis=1)
            if done:
                low, high = ends[first - 1] * (first > 0), ends[first + done - 1]
                members: Array = order[low:high]
                means, own = sums[:, :done] / totals[first : first + done], labels[members] - first
                within[members], means[members, own] = sums[members, own], np.inf
                np.fmin(rival, np.fmin.reduce(means, axis=1), out=rival)
            start = stop
        others = totals[labels] - selves
        within /= others
        widths = (rival - within) / np.maximum(rival, within)
    return np.asarray(np.where((others > 0) & np.isfinite(widths), widths, 0))
