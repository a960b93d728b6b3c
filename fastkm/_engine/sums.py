"""Keeps the clusters' sums in line with the labels, in the same order on any threads."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._data.rows import Rows
from .._runtime import cost, parallel
from .._runtime.types import Array
lazy from .._kernels.targets.baseline import ClusterSums, Labels

Stripes = tuple[tuple[int, int], ...]

MOVES_PER_STRIPE = 64  # for each cluster: fewer spreads sums over more threads, and merges more
MOST_STRIPES = 128
# A move over adding a row, since it changes two clusters and waits: for the cache, or for memory.
SCATTER_COST = 4, 8
CACHED_VALUES = cost.CACHE_BYTES // 4


def update_sums(rows: Rows, labels: Labels, sums: ClusterSums, k: int, moved: int) -> None:
    """Add the rows that moved, then sum afresh the clusters that this has worn."""
    follow(rows, labels, sums, k, moved)
    if sums.review():
        sum_worn(rows, labels, sums, k)


def sum_worn(rows: Rows, labels: Labels, sums: ClusterSums, k: int) -> None:
    update_sums(rows, labels, sums, k, sum(rows.split(partial(labels.mark_worn, sums), 1)))


def start_with_sums[T](
    rows: Rows, start: Callable[..., T], sums: ClusterSums, k: int, row_cycles: float
) -> list[T]:
    """Run a first pass, which also sums the rows if there are stripes enough for the threads.

    The sums are the same either way, and this way the rows are fetched once.
    """
    stripes = _stripes(rows, k, rows.n)
    if len(stripes) < max(2 * rows.threads, rows.n * row_cycles / parallel.LONGEST_TASK):
        return rows.split(start, row_cycles)
    blank = _blank_tables(sums, stripes)
    tasks = [(*stripe, sums, own) for stripe, own in zip(stripes, [None, *blank], strict=True)]
    results = parallel.run(start, tasks, rows.threads)
    sums.add(blank)
    return results


def follow(rows: Rows, labels: Labels, sums: ClusterSums, k: int, moved: int) -> None:
    """Within a stripe, threads share out the clusters."""
    cycles = moved * cost.exact(rows.width)
    if moved < rows.n:
        cycles *= SCATTER_COST[rows.n * rows.width > CACHED_VALUES]
    if cycles < 2 * parallel.SHORTEST_TASK:
        labels.follow(sums, None, 0, rows.n, 0, k)
        return
    stripes = _stripes(rows, k, moved)
    tasks = max(
        min(cycles // parallel.SHORTEST_TASK, rows.threads), cycles // parallel.LONGEST_TASK
    )
    shares = parallel.ranges(k, -int(-tasks // len(stripes)), step=1)
    blank = _blank_tables(sums, stripes)
    arguments = [
        (sums, own, *stripe, *share)
        for own, stripe in zip([None, *blank], stripes, strict=True)
        for share in shares
    ]
    parallel.run(labels.follow, arguments, rows.threads)
    sums.add(blank)


def _stripes(rows: Rows, k: int, moved: int) -> Stripes:
    """Ranges of rows with a table each, cut by the number of moves alone."""
    tasks = int(moved * cost.exact(rows.width) // (2 * parallel.SHORTEST_TASK))
    repaid = moved * rows.width // (MOVES_PER_STRIPE * k * rows.d)
    return parallel.ranges(rows.n, min(repaid, tasks, MOST_STRIPES))


def _blank_tables(sums: ClusterSums, stripes: Stripes) -> Array:
    """One for each stripe but the first, which adds to the clusters' own."""
    return np.zeros((len(stripes) - 1, len(sums.table)))
