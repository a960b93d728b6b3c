"""Each row's silhouette width, without a table of all distances."""

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime.types import Array

BLOCK_VALUES = 1 << 16  # in the rows that all others are measured against at once, to stay in cache
BLOCK_ROWS = (64, 2048)  # a multiple of the first, so that vectors are full, and at most
BLOCK_CLUSTERS = 16  # which bounds the tables of sums
MOST_TASKS = 128  # for each block, besides one a cluster


def silhouettes(rows: Rows, labels: Array, weights: Array, selves: Array) -> Array:
    """`labels` count from zero. A row leaves the weight in `selves` out of its own cluster.

    With the rows in the order of their clusters, each block is measured against itself and all
    later rows, and each distance counts for both of its rows.
    """
    order = labels.argsort(kind="stable")
    own: Array = np.unique(labels, return_inverse=True)[1].take(order)
    weights, n = weights.take(order), rows.n
    totals, ends = np.bincount(own, weights), np.bincount(own).cumsum()
    step, most = BLOCK_ROWS
    size = min(-(-BLOCK_VALUES // (rows.d * step)) * step, most)
    size, start = min(size, BLOCK_CLUSTERS * n // len(ends)), 0
    within, rival, begun = np.zeros(n), np.full(n, np.inf), np.zeros(n)
    with np.errstate(divide="ignore", invalid="ignore"):
        while start < n:
            first = own.item(start)
            left: Array = ends[first:] - start
            count = min(size, left.item(min(BLOCK_CLUSTERS, len(left)) - 1))
            stop = start + count
            across, down = _sums(rows, order[start:], weights[start:], left, count)

            down[0] += begun[start:stop]
            places = own[start:stop] - first, np.arange(count)
            within[start:stop], down[places] = down[places], np.inf
            down /= totals[first:, None]
            np.fmin(rival[start:stop], np.fmin.reduce(down), out=rival[start:stop])

            across[:, 0] += begun[stop:]
            done = int(left.searchsorted(count, "right"))  # the last cluster may go on
            begun[stop:] = across[:, done:].sum(axis=1)
            for run in range(done):
                np.fmin(rival[stop:], across[:, run] / totals.item(first + run), out=rival[stop:])
            del across, down
            start = stop
        others: Array = totals.take(own) - selves.take(order)
        within /= others
        widths: Array = (rival - within) / np.maximum(rival, within)
    widths[order] = np.where((others > 0) & np.isfinite(widths), widths, 0)
    return widths


def _sums(rows: Rows, order: Array, weights: Array, ends: Array, count: int) -> tuple[Array, Array]:
    """For a block of the first `count` rows: [later row][its cluster], and [cluster][its row]."""
    n, inside = len(order), int(ends.searchsorted(count)) + 1
    cuts: Array = np.union1d(np.arange(0, n, max(n // MOST_TASKS, 96)), ends)
    pairs = _kernels.active.PairwiseDistances(rows.kernel, rows.take(order[:count]))
    across, down = pairs.sums(order, weights, ends[:inside].clip(max=count), cuts)
    firsts: Array = cuts.searchsorted(np.append(0, ends[:-1]))
    return across[count:], np.add.reduceat(down, firsts)
