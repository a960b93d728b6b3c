"""Keeps a tally in line with the labels, in an order that the thread count cannot change."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .. import _parallel
from . import _cost
from ._rows import Rows

if TYPE_CHECKING:
    from .._kernels._baseline import Labels, Tally

MOVES_PER_STRIPE = 64  # for each cluster: fewer spreads sums over more threads, and merges more
MOST_STRIPES = 128


def update_sums(rows: Rows, labels: Labels, tally: Tally, k: int, moved: int) -> None:
    """Add the rows that moved, then sum afresh the clusters that this has worn."""
    _follow(rows, labels, tally, k, moved)
    while tally.review():
        _follow(rows, labels, tally, k, sum(rows.split(partial(labels.mark_worn, tally), 1)))


def _follow(rows: Rows, labels: Labels, tally: Tally, k: int, moved: int) -> None:
    """Stripes of rows, cut by the number of moves alone, have a table each.

    Within a stripe, threads share out the clusters.
    """
    cycles, table = moved * _cost.exact(rows.width), tally.table
    if cycles < 2 * _parallel.SHORTEST_TASK:
        labels.follow(tally, table, 0, rows.n, 0, k)
        return
    tasks = int(cycles // _parallel.SHORTEST_TASK)
    repaid = moved * rows.width // (MOVES_PER_STRIPE * k * rows.d)
    stripes = _parallel.ranges(rows.n, min(repaid, tasks // 2, MOST_STRIPES))
    tasks = max(min(tasks, rows.threads), int(cycles // _parallel.LONGEST_TASK))
    shares = _parallel.ranges(k, -(-tasks // len(stripes)), step=1)
    tables = [table, *np.zeros((len(stripes) - 1, len(table)))]
    arguments = [
        (tally, own, *stripe, *share)
        for own, stripe in zip(tables, stripes, strict=True)
        for share in shares
    ]
    _parallel.run(labels.follow, arguments, rows.threads)
    for own in tables[1:]:
        table += own
