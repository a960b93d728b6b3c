"""Rows on this machine assigned to their nearest centres: the state that a pass updates."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime import cost, parallel
from .._runtime.types import Array
from .assignment import Assignment
from .groups import drift_share, form_groups
from .packing import pack, probe
from .sums import start_with_sums, sum_worn, update_sums
lazy from .._kernels.targets.baseline import Bounds, Counts, PackedCenters, RowGroups

SETTLED = 0.35  # share of rows moved by a pass, below which row groups would stay together
SCATTERED = 2.0  # moves per row after which row groups are formed anew


class LocalAssignment(Assignment):
    """Labels, the pruner that spares most rows a new look, and the sums of the clusters.

    `work` estimates the cycles spent, and `row_cycles` those of scoring one row in full.
    """

    rows: Rows
    copies = 1  # that will exist at once, and must share the memory that a fit may add
    _own_sums = False  # whether a subclass keeps them, so that a pass must leave them alone
    _small_cycles: float  # of a pass that is one kernel call; otherwise zero
    _cycles: float  # for each row, in a typical pass
    _packed: PackedCenters | None = None  # the present centres
    _moves_in_groups: int | None = None
    _drift_share: float = 1

    def __init__(self, rows: Rows, centers: Array, reused: bool = True) -> None:
        """Unless `reused`, no other pass is expected, so nothing is prepared for one."""
        kernels = _kernels.active
        self.rows, self.centers, self.work = rows, centers, 0.0
        self.sums = kernels.ClusterSums(rows.kernel, centers)
        self.kernel_labels = kernels.Labels(rows.kernel)
        bounds = kernels.Bounds(self.kernel_labels)
        self._pruner: Bounds | RowGroups = bounds
        packed = probe(rows, centers, reused)
        self._set_precision(packed.precision)
        if self._small_cycles:
            bounds.start(packed, 0, rows.n, self.sums)
            if self.sums.review():
                self._sum_worn()
        else:
            if reused:
                packed.read(rows.codes(self.precision))
            elif self.precision == cost.BYTES:
                self.row_cycles += cost.coding(rows.d) + cost.CLOSE_CALLS
            self._packed = packed
            self._record(self._first_pass(partial(bounds.start, packed)))
        self.moved = rows.n

    @property
    def labels(self) -> Array:
        return self.kernel_labels.array

    @property
    def packed(self) -> PackedCenters:
        return self._packed or pack(self.rows, self.centers, self.precision)

    def move(self, centers: Array, regroup: bool = True) -> int:
        if self._small_cycles:
            self.moved = _kernels.active.pass_small(
                self._pruner, self.sums, self.centers, centers, self.precision
            )
            self.centers = centers
            self.work += self._small_cycles
            if self.sums.review():
                self._sum_worn()
        else:
            if regroup and self._groups_pay and self.moved < SETTLED * self.rows.n:
                self._keep_groups(centers)
            self._pass(centers)
        return self.moved

    def edit(
        self, kept: Array, added: Array | None = None, in_place: bool = False
    ) -> LocalAssignment:
        """The assignment to centres `kept`, in that order, and then the `added` ones.

        Sums and bounds carry over, so only rows that the change can reach are scored again.
        """
        rows, kernels, k = self.rows, _kernels.active, len(self.centers)
        before = self.centers.take(kept, axis=0)
        centers = before if added is None else np.concatenate([before, added])
        sums = kernels.ClusterSums(rows.kernel, centers, self.sums, kept)
        labels = self.kernel_labels if in_place else kernels.Labels(rows.kernel)
        pruner = self._pruner.successor(labels, len(centers))
        numbers = kernels.renumbering(kept, k, len(centers))
        slacks = k / pruner.size if isinstance(pruner, kernels.RowGroups) else 0  # for each row
        inherit = partial(pruner.inherit, self._pruner, kept, numbers)
        rows.split(inherit, cost.LOOSENING + 3 * slacks, 0, pruner.size)
        edited = self if in_place else object.__new__(type(self))  # copy.copy is slow
        vars(edited).update(
            vars(self),
            centers=before,
            sums=sums,
            kernel_labels=labels,
            _pruner=pruner,
            _packed=None,
        )
        if len(centers) != k:
            edited._set_precision(self.precision, len(centers))
        edited.move(centers, regroup=False)
        return edited

    def reorder(self, order: Array) -> int:
        return self.edit(order, in_place=True).moved

    def farthest(self, count: int) -> Array:
        return self.rows.take(self.outliers(count)[1])

    def outliers(self, count: int) -> tuple[Array, Array]:
        """The squared distances and indices of the `farthest` rows."""
        squares, indices = self._greatest(self.packed, cost.exact(self.rows.width))
        order = np.lexsort((indices, -squares))[:count]
        order = order[squares[order] > self.rows.resolution]
        return squares[order], indices[order]

    def heaviest(self) -> tuple[Array, Array]:
        """The weight and the index of each cluster's heaviest row."""
        return self._greatest(None, 1)

    def refresh_sums(self) -> bool:
        if rounded := self.sums.clear_rounded(self.rows.kernel, self.heaviest()[1]):
            self._sum_worn()
        return rounded

    def _greatest(self, packed: PackedCenters | None, row_cycles: float) -> tuple[Array, Array]:
        task = partial(self.kernel_labels.greatest, len(self.centers), packed)
        if len(parts := self.rows.split(task, row_cycles)) == 1:
            return parts[0]
        keys, indices = map(np.array, zip(*parts, strict=True))
        return keys.max(axis=0), indices[keys.argmax(axis=0), np.arange(len(self.centers))]

    def _first_pass(self, task: Callable[..., Counts]) -> list[Counts]:
        return start_with_sums(self.rows, task, self.sums, len(self.centers), self.row_cycles)

    def _pass(self, centers: Array) -> None:
        rows, pruner, kernels = self.rows, self._pruner, _kernels.active
        drift = kernels.CenterDrift(self.centers, centers, self.sums, self._drift_share)
        self.centers = centers
        if isinstance(pruner, kernels.RowGroups):
            pruner.clear_moves()
        else:
            cycles = drift.looks * cost.exact(rows.d)
            parallel.split(drift.survey, len(centers), cycles, rows.threads, step=1)
        packed = self._packed
        if not (packed and packed.precision == self.precision and drift.repack(packed)):
            packed = self._packed = pack(rows, centers, self.precision)
        scan = partial(pruner.scan, packed, drift)
        self._record(rows.split(scan, self._cycles, self.row_cycles, pruner.size))

    def _record(self, parts: list[Counts]) -> None:
        """Bring the sums in line with the labels, and learn from what the pass cost."""
        rows = self.rows
        counts = parts[0] if len(parts) == 1 else map(sum, zip(*parts, strict=True))
        moved, scored, pairs, exact = counts
        self.moved = int(moved)
        self._update_sums()
        listed = pairs / (scored or 1)
        scoring = cost.scoring(self.precision, listed, rows.width)
        self._cycles = cost.LOOSENING + scoring * scored / rows.n
        self.work += self._fixed_cycles + self._cycles * rows.n + moved * cost.exact(rows.width)
        # The rows that bounds leave are the closer calls, so they count for less.
        if cost.too_coarse(self.precision, exact / (scored + rows.n / 4), listed, rows.width):
            self._set_precision(self.precision + 1)

    def _update_sums(self) -> None:
        update_sums(self.rows, self.kernel_labels, self.sums, len(self.centers), self.moved)

    def _sum_worn(self) -> None:
        sum_worn(self.rows, self.kernel_labels, self.sums, len(self.centers))

    def _set_precision(self, precision: int, k: int = 0) -> None:
        """Also work out what passes over k centres will cost, in cycles for each row."""
        rows, k = self.rows, k or len(self.centers)
        self.precision = precision
        full = self.row_cycles = cost.scoring(precision, k, rows.width)
        fixed = self._fixed_cycles = cost.PYTHON + cost.moving(k, rows.d)
        brief = rows.n * full + fixed < parallel.SHORTEST_TASK / 2
        if brief and self._moves_in_groups is None and not self._own_sums:
            self._small_cycles = fixed + rows.n * full / 2
            return
        scattered_reads = not (brief or rows.sparse or rows.on_disk)
        self._groups_pay = scattered_reads and cost.groups_pay(precision, k, rows.width)
        self._small_cycles, self._cycles = 0, full / 2

    def _keep_groups(self, centers: Array) -> None:
        if self._moves_in_groups is not None and self._moves_in_groups < SCATTERED * self.rows.n:
            self._moves_in_groups += self.moved
            return
        del self._pruner  # frees its memory first
        coded = self.precision == cost.BYTES
        self._pruner = form_groups(self.rows, self.kernel_labels, centers, coded, self.copies)
        self._drift_share = drift_share(self.rows, centers, self.sums)
        self._moves_in_groups, self._cycles = 0, self.row_cycles
