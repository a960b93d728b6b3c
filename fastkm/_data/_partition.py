"""Rows assigned to centres: the state that a pass brings up to date."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .. import _kernels, _parallel
from .._types import Array
from . import _cost
from ._rows import Rows
from ._source import Assignment
from ._sums import start_with_sums, sum_worn, update_sums
from ._teams import felt_share, form_teams
lazy from .._kernels._baseline import Bounds, Counts, Screen, Teams

SETTLED = 0.35  # share of rows moved by a pass, below which teams would stay together
SCATTERED = 2.0  # moves per row after which teams are formed anew


class Partition(Assignment):
    """Every row labelled with its nearest centre, and each cluster's sums.

    `moved` counts the rows that the last pass moved, and `work` estimates the cycles spent.
    """

    rows: Rows
    copies = 1  # that will exist at once, and must share the memory that a fit may add
    _own_sums = False  # whether a subclass keeps them, so that a pass must leave them alone
    _small_cycles: float  # of a pass, where planning tasks would take longer; otherwise zero
    _cycles: float  # for each row, in a typical pass
    _fixed_cycles: float
    _screen: Screen | None = None  # of the present centres
    _moves_in_teams: int | None = None
    _felt: float  # by teams, of a drift

    def __init__(self, rows: Rows, centers: Array, reused: bool = True) -> None:
        """Unless `reused`, no other pass is expected, so nothing is prepared for one."""
        kernels = _kernels.active
        self.rows = rows
        self.centers = centers
        self.tally = kernels.Tally(rows.kernel, centers)
        self.work = 0.0
        self._labels = kernels.Labels(rows.kernel)
        self._skipper: Bounds | Teams = kernels.Bounds(self._labels)
        screen = rows.probe(centers, reused)
        self._set_precision(screen.precision)
        if self._small_cycles:
            kernels.start_small(self._skipper, self.tally, screen)
        else:
            if reused:
                screen.read(rows.codes(self.precision))
            elif self.precision == _cost.BYTES:
                self._full_cycles += _cost.coding(rows.d) + _cost.CLOSE_CALLS
            self._screen = screen
            self._settle(self._start(partial(self._skipper.start, screen)))
        self.moved = rows.n

    @property
    def labels(self) -> Array:
        return self._labels.array

    def move(self, centers: Array, regroup: bool = True) -> int:
        """Follow the centres to new places; return how many rows changed cluster."""
        if self._small_cycles:
            self.moved = _kernels.active.pass_small(
                self._skipper, self.tally, self.centers, centers, self.precision
            )
            self.centers = centers
            self.work += self._small_cycles
        else:
            if regroup and self._teams_pay and self.moved < SETTLED * self.rows.n:
                self._keep_teams(centers)
            self._pass(centers)
        return self.moved

    def edit(self, kept: Array, added: Array | None = None, in_place: bool = False) -> Partition:
        """The partition by centres `kept`, in that order, and then the `added` ones.

        Sums and bounds carry over, so only rows that the change can reach are scored again.
        """
        rows, kernels, k = self.rows, _kernels.active, len(self.centers)
        centers = before = self.centers.take(kept, axis=0)
        if added is not None:
            centers = np.concatenate([before, added])
            before = centers.copy()
            before[len(kept) :] = np.nan
        numbers = kernels.renumbering(kept, k, len(centers))
        tally = kernels.Tally(rows.kernel, centers, self.tally, kept)
        labels = self._labels if in_place else kernels.Labels(rows.kernel)
        skipper = self._skipper.successor(labels, len(centers))
        inherit = partial(skipper.inherit, self._skipper, kept, numbers)
        slacks = k / skipper.size if isinstance(skipper, kernels.Teams) else 0  # for each row
        rows.split(inherit, _cost.LOOSENING + 3 * slacks, 0, skipper.size)
        edited = self if in_place else self._copy()
        edited.centers, edited.tally = before, tally
        edited._labels, edited._skipper, edited._screen = labels, skipper, None
        if len(centers) != k:
            edited._set_precision(self.precision)
        edited.move(centers, regroup=False)
        return edited

    def reorder(self, order: Array) -> int:
        """Renumber the clusters; return how many tied rows changed sides."""
        return self.edit(order, in_place=True).moved

    def losses(self) -> Array:
        """About how much the inertia would rise if each centre alone were removed."""
        rows = self.rows
        task = partial(_kernels.active.losses, self._present_screen())
        self.work += rows.n * self._full_cycles
        return _parallel.add_up(task, rows.n, rows.n * self._full_cycles, rows.threads)

    def farthest(self, count: int) -> Array:
        """Up to `count` rows that lie off their centres, farthest first and one a cluster."""
        return self.rows.take(self.outliers(count)[1])

    def outliers(self, count: int) -> tuple[Array, Array]:
        """The squared distances and indices of those rows."""
        squares, indices = self._greatest(self._present_screen(), _cost.exact(self.rows.width))
        order = np.lexsort((indices, -squares))[:count]
        order = order[squares[order] > self.rows.resolution]
        return squares[order], indices[order]

    def heaviest(self) -> tuple[Array, Array]:
        """The weight and the index of each cluster's heaviest row."""
        return self._greatest(None, 1)

    def refresh_sums(self) -> bool:
        if rounded := self.tally.clear_rounded(self.rows.kernel, self.heaviest()[1]):
            sum_worn(self.rows, self._labels, self.tally, len(self.centers))
        return rounded

    def _greatest(self, screen: Screen | None, row_cycles: float) -> tuple[Array, Array]:
        task = partial(self._labels.greatest, len(self.centers), screen)
        if len(parts := self.rows.split(task, row_cycles)) == 1:
            return parts[0]
        keys, indices = map(np.array, zip(*parts, strict=True))
        return keys.max(axis=0), indices[keys.argmax(axis=0), np.arange(len(self.centers))]

    def keep_some(self, odds: Array, per_square: float, seed: int) -> tuple[Array, Array]:
        """Rows drawn by weight times ``odds[label] + per_square * D²``, and their new weights."""
        rows = self.rows
        screen = self._present_screen() if per_square else None
        task = partial(_kernels.active.keep_some, self._labels, odds, screen, per_square, seed)
        parts = rows.split(task, _cost.exact(rows.width) if per_square else _cost.LOOSENING)
        kept, weights = map(np.concatenate, zip(*parts, strict=True))
        return kept, weights

    def _present_screen(self) -> Screen:
        return self._screen or self.rows.screen(self.centers, self.precision)

    def _copy(self) -> Partition:
        """``copy.copy`` takes as long as a small pass."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _start(self, task: Callable[..., Counts]) -> list[Counts]:
        return start_with_sums(self.rows, task, self.tally, len(self.centers), self._full_cycles)

    def _pass(self, centers: Array) -> None:
        rows, skipper, k = self.rows, self._skipper, len(centers)
        kernels, before, self.centers = _kernels.active, self.centers, centers
        if isinstance(skipper, kernels.Teams):
            plan = kernels.Plan(before, centers, self.tally, self._felt)
            skipper.clear_moves()
        else:
            plan = kernels.Plan(before, centers, self.tally)
            _parallel.split(plan.survey, k, plan.looks * _cost.exact(rows.d), rows.threads, step=1)
        screen = self._screen
        if not (screen and screen.precision == self.precision and screen.follow(centers, plan)):
            screen = self._screen = rows.screen(centers, self.precision)
        scan = partial(skipper.scan, screen, plan)
        self._settle(rows.split(scan, self._cycles, self._full_cycles, skipper.size))

    def _settle(self, parts: list[Counts]) -> None:
        """Bring the sums in line with the labels, and learn from what the pass cost."""
        rows = self.rows
        counts = parts[0] if len(parts) == 1 else map(sum, zip(*parts, strict=True))
        moved, scored, pairs, exact = counts
        self.moved = int(moved)
        self._update_sums()
        listed = pairs / (scored or 1)
        scoring = _cost.scoring(self.precision, listed, rows.width)
        self._cycles = _cost.LOOSENING + scoring * scored / rows.n
        self.work += self._fixed_cycles + self._cycles * rows.n + moved * _cost.exact(rows.width)
        # The rows that bounds leave are the closer calls, so they count for less.
        if _cost.too_coarse(self.precision, exact / (scored + rows.n / 4), listed, rows.width):
            self._set_precision(self.precision + 1)

    def _update_sums(self) -> None:
        update_sums(self.rows, self._labels, self.tally, len(self.centers), self.moved)

    def _set_precision(self, precision: int) -> None:
        """Also work out what passes will cost, in cycles for each row."""
        rows, k = self.rows, len(self.centers)
        self.precision = precision
        full = self._full_cycles = _cost.scoring(precision, k, rows.width)
        fixed = self._fixed_cycles = _cost.PYTHON + _cost.moving(k, rows.d)
        brief = rows.n * full + fixed < _parallel.SHORTEST_TASK / 2
        if brief and self._moves_in_teams is None and not self._own_sums:
            self._small_cycles = fixed + rows.n * full / 2
            return
        scattered_reads = not (brief or rows.sparse or rows.on_disk)
        self._teams_pay = scattered_reads and _cost.teams_pay(precision, k, rows.width)
        self._small_cycles, self._cycles = 0, full / 2

    def _keep_teams(self, centers: Array) -> None:
        if self._moves_in_teams is not None and self._moves_in_teams < SCATTERED * self.rows.n:
            self._moves_in_teams += self.moved
            return
        del self._skipper  # frees its memory first
        coded = self.precision == _cost.BYTES
        self._skipper = form_teams(self.rows, self._labels, centers, coded, self.copies)
        self._felt = felt_share(self.rows, centers, self.tally)
        self._moves_in_teams, self._cycles = 0, self._full_cycles
