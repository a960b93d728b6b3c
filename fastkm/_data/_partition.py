"""Rows assigned to centres: the state that a pass brings up to date."""

from __future__ import annotations

import copy
from functools import partial

import numpy as np

from .. import _kernels, _parallel
from .._types import Array
from . import _cost
from ._dense import DenseRows

FILTER_CYCLES = 3  # to loosen one row's bounds
MOVES_PER_STRIPE = 64  # for each cluster: fewer spreads sums over more threads, and merges more
MOST_STRIPES = 128


class Partition:
    """Every row labelled with its nearest centre, and each cluster's sums."""

    def __init__(self, rows: DenseRows, centers: Array) -> None:
        self.rows = rows
        self.centers = centers
        self.tally = _kernels.active.Tally(centers)
        self._bounds = _kernels.active.Bounds(rows.kernel)
        screen = rows.probe(centers, reused=True)
        self.precision = screen.precision
        if self.precision == _cost.BYTES:
            screen = rows.screen(centers, self.precision)
        self._row_cycles = _cost.scoring(self.precision, len(centers), rows.d)
        self._settle(rows.split(partial(self._bounds.start, screen), self._row_cycles))

    @property
    def labels(self) -> Array:
        return self._bounds.labels

    @property
    def inertia(self) -> float:
        return self.tally.inertia(self.centers)

    def move(self, centers: Array) -> int:
        """Follow the centres to new places; return how many rows changed cluster."""
        rows, k = self.rows, len(centers)
        plan = _kernels.active.Plan(self.centers, centers, self.tally, self._bounds.slack())
        _parallel.split(plan.survey, k, plan.looks * _cost.exact(rows.d), rows.threads, step=1)
        self.centers = centers
        scan = partial(self._bounds.scan, rows.screen(centers, self.precision), plan)
        cycles = FILTER_CYCLES + self._row_cycles * self._scored_share
        return self._settle(rows.split(scan, cycles, self._row_cycles))

    def edit(self, kept: Array, added: Array | None = None, in_place: bool = False) -> Partition:
        """The partition by centres `kept`, in that order, and then the `added` ones.

        Only rows that the change can reach are scored again.
        """
        centers = before = self.centers.take(kept, axis=0)
        if added is not None:
            centers = np.concatenate([before, added])
            before = np.concatenate([before, np.full_like(added, np.nan)])
        numbers = np.full(len(self.centers), len(centers), np.int32)
        numbers[kept] = np.arange(len(kept))
        tally = _kernels.active.Tally(centers)
        tally.inherit(self.tally, kept)
        edited = self if in_place else copy.copy(self)
        if not in_place:
            edited._bounds = _kernels.active.Bounds(self.rows.kernel)
        self.rows.split(partial(edited._bounds.inherit, self._bounds, numbers), FILTER_CYCLES)
        edited.tally, edited.centers, edited._scored_share = tally, before, 0.5
        edited._row_cycles = _cost.scoring(self.precision, len(centers), self.rows.d)
        edited.move(centers)
        return edited

    def farthest(self, count: int) -> Array:
        """Up to `count` rows that lie off their centres, farthest first and one a cluster."""
        parts = self.rows.split(partial(self._bounds.farthest, self.centers), FILTER_CYCLES)
        squares, indices = map(np.array, zip(*parts, strict=True))
        indices = np.take_along_axis(indices, squares.argmax(axis=0)[None], axis=0)[0]
        squares = squares.max(axis=0)
        order = np.lexsort((indices, -squares))[:count]
        return self.rows.take(indices[order[squares[order] > 0]])

    def _settle(self, counts: list[tuple[int, int, int]]) -> int:
        """Bring the sums in line with the labels, and learn from what the pass cost."""
        moved, scored, exact = counts[0] if len(counts) == 1 else map(sum, zip(*counts, strict=True))
        rows, k = self.rows, len(self.centers)
        self.moved = moved
        self._scored_share = scored / rows.n
        # Rows that bounds leave are the closer calls, so judge a precision over a good many.
        if exact > scored and _cost.too_coarse(self.precision, exact / (scored + rows.n / 4), k, rows.d):
            self.precision += 1
            self._row_cycles = _cost.scoring(self.precision, k, rows.d)
        self._follow(moved)
        while self.tally.review():
            self._follow(sum(rows.split(partial(self._bounds.mark_worn, self.tally), 1)))
        return moved

    def _follow(self, moved: int) -> None:
        """Sum the rows that moved, in an order that the thread count cannot change.

        Stripes of rows, cut by the number of moves alone, have a table each. Within a stripe,
        threads share out the clusters.
        """
        rows, k, table = self.rows, len(self.centers), self.tally.table
        tasks = int(moved * _cost.exact(rows.d) // _parallel.SHORTEST_TASK)
        if tasks < 2:
            self._bounds.follow(self.tally, table, 0, rows.n, 0, k)
            return
        stripes = _parallel.ranges(rows.n, min(moved // (MOVES_PER_STRIPE * k), tasks // 4, MOST_STRIPES))
        shares = _parallel.ranges(k, -(-min(tasks, rows.threads) // len(stripes)), step=1)
        tables = [table, *np.zeros((len(stripes) - 1, len(table)))]
        arguments = [
            (self.tally, own, *stripe, *share)
            for own, stripe in zip(tables, stripes, strict=True)
            for share in shares
        ]
        _parallel.run(self._bounds.follow, arguments, rows.threads)
        for own in tables[1:]:
            table += own
