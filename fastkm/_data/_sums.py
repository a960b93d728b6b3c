"""Keeps a tally in line with the labels, in an order that the thread count cannot change."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .. import _parallel
from .._types import Array
from . import _cost
from ._rows import Rows
lazy from .._kernels._baseline import Labels, Tally

Stripes = tuple[tuple[int, int], ...]

MOVES_PER_STRIPE = 64  # for each cluster: fewer spreads sums over more threads, and merges more
MOST_STRIPES = 128
# A move over adding a row, since it changes two clusters and waits: for the cache, or for memory.
SCATTER_COST = 4, 8
CACHED_VALUES = _cost.CACHE_BYTES // 4


def update_sums(rows: Rows, labels: Labels, tally: Tally, k: int, moved: int) -> None:
    """Add the rows that moved, then sum afresh the clusters that this has worn."""
    follow(rows, labels, tally, k, moved)
    if tally.review():
        sum_worn(rows, labels, tally, k)


def sum_worn(rows: Rows, labels: Labels, tally: Tally, k: int) -> None:
    update_sums(rows, labels, tally, k, sum(rows.split(partial(labels.mark_worn, tally), 1)))


def start_with_sums[T](
    rows: Rows, start: Callable[..., T], tally: Tally, k: int, row_cycles: float
) -> list[T]:
    """Run a first pass, which also sums the rows if there are stripes enough for the threads.

    The sums are the same either way, and this way the rows are fetched once.
    """
    stripes = _stripes(rows, k, rows.n)
    if len(stripes) < max(2 * rows.threads, rows.n * row_cycles / _parallel.LONGEST_TASK):
        return rows.split(start, row_cycles)
    blank = _blank_tables(tally, stripes)
    tasks = [(*stripe, tally, own) for stripe, own in zip(stripes, [None, *blank], strict=True)]
    results = _parallel.run(start, tasks, rows.threads)
    tally.add(blank)
    return results


def follow(rows: Rows, labels: Labels, tally: Tally, k: int, moved: int) -> None:
    """Within a stripe, threads share out the clusters."""
    cycles = moved * _cost.exact(rows.width)
    if moved < rows.n:
        cycles *= SCATTER_COST[rows.n * rows.width > CACHED_VALUES]
    if cycles < 2 * _parallel.SHORTEST_TASK:
        labels.follow(tally, None, 0, rows.n, 0, k)
        return
    stripes = _stripes(rows, k, moved)
    tasks = max(
        min(cycles // _parallel.SHORTEST_TASK, rows.threads), cycles // _parallel.LONGEST_TASK
    )
    shares = _parallel.ranges(k, -int(-tasks // len(stripes)), step=1)
    blank = _blank_tables(tally, stripes)
    arguments = [
        (tally, own, *stripe, *share)
        for own, stripe in zip([None, *blank], stripes, strict=True)
        for share in shares
    ]
    _parallel.run(labels.follow, arguments, rows.threads)
    tally.add(blank)


def _stripes(rows: Rows, k: int, moved: int) -> Stripes:
    """Ranges of rows with a table each, cut by the number of moves alone."""
    tasks = int(moved * _cost.exact(rows.width) // (2 * _parallel.SHORTEST_TASK))
    repaid = moved * rows.width // (MOVES_PER_STRIPE * k * rows.d)
    return _parallel.ranges(rows.n, min(repaid, tasks, MOST_STRIPES))


def _blank_tables(tally: Tally, stripes: Stripes) -> Array:
    """One for each stripe but the first, which adds to the tally's own."""
    return np.zeros((len(stripes) - 1, len(tally.table)))
