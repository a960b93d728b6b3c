"""Rows assigned to centres: the state that a pass brings up to date."""

from __future__ import annotations

import copy
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .. import _kernels, _parallel
from .._types import Array
from . import _cost
from ._dense import DenseRows
from ._teams import form_teams

if TYPE_CHECKING:
    from .._kernels._baseline import Bounds, Teams

FILTER_CYCLES = 3  # to loosen one row's bounds
MOVES_PER_STRIPE = 64  # for each cluster: fewer spreads sums over more threads, and merges more
MOST_STRIPES = 128
CALL_CYCLES = 15_000  # of the Python around one pass
SETTLED = 0.35  # share of rows moved by a pass, below which teams would stay together
REGROUP = 2.0  # moves per row after which teams have scattered


class Partition:
    """Every row labelled with its nearest centre, and each cluster's sums."""

    def __init__(self, rows: DenseRows, centers: Array) -> None:
        kernels = _kernels.active
        self.rows = rows
        self.centers = centers
        self.tally = kernels.Tally(centers, rows.unit)
        self._labels = kernels.Labels(rows.kernel)
        self._skipper: Bounds | Teams = kernels.Bounds(self._labels)
        self._moves_in_teams = 0
        self.work = 0.0  # cycles spent, by a count that ignores threads and timing
        screen = rows.probe(centers, reused=True)
        self.precision = screen.precision
        if self.precision == _cost.BYTES:
            screen = rows.screen(centers, self.precision)
        self._set_costs()
        self._settle(rows.split(partial(self._skipper.start, screen), self._full_cycles))

    @property
    def labels(self) -> Array:
        return self._labels.array

    @property
    def inertia(self) -> float:
        return self.tally.inertia(self.centers)

    def move(self, centers: Array) -> int:
        """Follow the centres to new places; return how many rows changed cluster."""
        rows, kernels = self.rows, _kernels.active
        plan = kernels.Plan(self.centers, centers, self.tally)
        self.centers = centers
        if self._small:  # one task, without the cost of planning more
            plan.survey(0, len(centers))
            screen = kernels.Screen(rows.kernel, centers, self.precision)
            self.moved = self._skipper.scan(screen, plan, 0, rows.n)[0]
            return self._update_sums()
        if self._teams_pay and self.moved < SETTLED * rows.n:
            self._keep_teams()
        skipper = self._skipper
        if isinstance(skipper, kernels.Teams):
            skipper.clear_moves()
        else:
            looking = plan.looks * _cost.exact(rows.d)
            _parallel.split(plan.survey, len(centers), looking, rows.threads, step=1)
        scan = partial(skipper.scan, rows.screen(centers, self.precision), plan)
        return self._settle(rows.split(scan, self._cycles, self._full_cycles, skipper.size))

    def edit(self, kept: Array, added: Array | None = None, in_place: bool = False) -> Partition:
        """The partition by centres `kept`, in that order, and then the `added` ones.

        Sums and bounds carry over, so only rows that the change can reach are scored again.
        """
        rows, kernels = self.rows, _kernels.active
        centers = before = self.centers.take(kept, axis=0)
        if added is not None:
            centers = np.concatenate([before, added])
            before = np.concatenate([before, np.full_like(added, np.nan)])
        numbers = np.full(len(self.centers), len(centers), np.int32)
        numbers[kept] = np.arange(len(kept))
        tally = kernels.Tally(centers, rows.unit)
        tally.inherit(self.tally, kept)
        labels = self._labels if in_place else kernels.Labels(rows.kernel)
        rows.split(partial(labels.inherit, self._labels, numbers), 1)
        skipper = self._skipper.blank(labels, len(centers))
        rows.split(partial(skipper.inherit, self._skipper, kept), FILTER_CYCLES, step=skipper.size)
        edited = self if in_place else copy.copy(self)
        edited.centers, edited.tally = before, tally
        edited._labels, edited._skipper = labels, skipper
        edited._set_costs()
        edited._teams_pay, pay = False, edited._teams_pay  # some rows have no cluster to sort by
        edited.move(centers)
        edited._teams_pay = pay
        return edited

    def losses(self) -> Array:
        """About how much the inertia would rise if each centre alone were removed."""
        rows = self.rows
        task = partial(_kernels.active.losses, rows.screen(self.centers, self.precision))
        self.work += rows.n * self._full_cycles
        return _parallel.add_up(task, rows.n, rows.n * self._full_cycles, rows.threads)

    def farthest(self, count: int) -> Array:
        """Up to `count` rows that lie off their centres, farthest first and one a cluster."""
        task = partial(self._labels.farthest, self.centers)
        squares, indices = map(
            np.array, zip(*self.rows.split(task, _cost.exact(self.rows.d)), strict=True)
        )
        indices = np.take_along_axis(indices, squares.argmax(axis=0)[None], axis=0)[0]
        squares = squares.max(axis=0)
        order = np.lexsort((indices, -squares))[:count]
        return self.rows.take(indices[order[squares[order] > 0]])

    def _set_costs(self) -> None:
        k, d = len(self.centers), self.rows.d
        self._full_cycles = _cost.scoring(self.precision, k, d)
        self._cycles = self._full_cycles / 2
        self._small = (
            self.rows.n * self._full_cycles < _parallel.SHORTEST_TASK / 4
            and self.precision != _cost.BYTES
            and isinstance(self._skipper, _kernels.active.Bounds)
        )
        self._teams_pay = _cost.teams_pay(self.precision, k, d)

    def _keep_teams(self) -> None:
        self._moves_in_teams += self.moved
        scattered = self._moves_in_teams > REGROUP * self.rows.n
        if scattered or not isinstance(self._skipper, _kernels.active.Teams):
            del self._skipper  # frees its memory first
            self._skipper = form_teams(self.rows, self._labels, self.centers)
            self._moves_in_teams, self._cycles = 0, self._full_cycles

    def _settle(self, parts: list[tuple[int, int, int, int]]) -> int:
        """Bring the sums in line with the labels, and learn from what the pass cost."""
        rows = self.rows
        counts = parts[0] if len(parts) == 1 else map(sum, zip(*parts, strict=True))
        self.moved, scored, pairs, exact = counts
        listed = pairs / (scored or 1)
        self._cycles = (
            FILTER_CYCLES + _cost.scoring(self.precision, listed, rows.d) * scored / rows.n
        )
        # The rows that bounds leave are the closer calls, so they count for less.
        if exact > scored and _cost.too_coarse(
            self.precision, exact / (scored + rows.n / 4), listed, rows.d
        ):
            self.precision += 1
            self._set_costs()
        return self._update_sums()

    def _update_sums(self) -> int:
        self.work += (
            CALL_CYCLES + self._cycles * self.rows.n + self.moved * _cost.exact(self.rows.d)
        )
        self._follow(self.moved)
        while self.tally.review():
            self._follow(sum(self.rows.split(partial(self._labels.mark_worn, self.tally), 1)))
        return self.moved

    def _follow(self, moved: int) -> None:
        """Sum the rows that moved, in an order that the thread count cannot change.

        Stripes of rows, cut by the number of moves alone, have a table each. Within a stripe,
        threads share out the clusters.
        """
        rows, k, table = self.rows, len(self.centers), self.tally.table
        tasks = 0 if self._small else int(moved * _cost.exact(rows.d) // _parallel.SHORTEST_TASK)
        if tasks < 2:
            self._labels.follow(self.tally, table, 0, rows.n, 0, k)
            return
        stripes = _parallel.ranges(
            rows.n, min(moved // (MOVES_PER_STRIPE * k), tasks // 4, MOST_STRIPES)
        )
        shares = _parallel.ranges(k, -(-min(tasks, rows.threads) // len(stripes)), step=1)
        tables = [table, *np.zeros((len(stripes) - 1, len(table)))]
        arguments = [
            (self.tally, own, *stripe, *share)
            for own, stripe in zip(tables, stripes, strict=True)
            for share in shares
        ]
        _parallel.run(self._labels.follow, arguments, rows.threads)
        for own in tables[1:]:
            table += own
