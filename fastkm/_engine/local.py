"""Rows on this machine assigned to their nearest centres: the state that a pass updates."""

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime import cost
from .._runtime.types import Array
from .groups import drift_share, form_groups
from .packing import find_pivots, pack, probe
from .summed import SummedLabels
lazy from .._kernels.targets.baseline import Counts, Pruner

SETTLED = 0.35  # share of rows moved by a pass, below which row groups would stay together
SCATTERED = 2.0  # moves per row after which row groups are formed anew


class LocalAssignment(SummedLabels):
    """Labels, the pruner that spares most rows a new look, and the sums of the clusters.

    `work` estimates the cycles spent, and `row_cycles` those of scoring one row in full.
    """

    copies = 1  # that will exist at once, and must share the memory that a fit may add
    _cycles: float  # for each row, in a typical pass
    _moves_in_groups: int | None = None
    _drift_share: float = 1

    def __init__(self, rows: Rows, centers: Array, reused: bool = True) -> None:
        """Unless `reused`, no other pass is expected, so nothing is prepared for one."""
        kernels = _kernels.active
        self.rows, self.centers, self.work = rows, centers, 0.0
        self.sums = self._blank_sums()
        self.kernel_labels = kernels.Labels(rows.kernel)
        bounds = kernels.Bounds(self.kernel_labels)
        self._pruner: Pruner = bounds
        self._packed = probe(rows, centers, reused)
        self._set_precision(self._packed.precision)
        pivots = find_pivots(rows, centers, self._packed)
        self._is_flat = pivots is not None
        self._record(bounds.start(self._packed, self.sums, pivots))
        self._review()

    def move(self, centers: Array, regroup: bool = True) -> int:
        settled = self.is_trained or self._is_flat or self.moved < SETTLED * self.rows.n
        if regroup and self._groups_pay and settled:
            self._keep_groups()
        drift = _kernels.active.CenterDrift(self.centers, centers, self.sums, self._drift_share)
        packed, self.centers = self._packed, centers
        if not (packed and packed.precision == self.precision and drift.repack(packed)):
            packed = self._packed = pack(self.rows, centers, self.precision)
        self._record(self._pruner.scan(packed, drift, self._cycles))
        self._update_sums()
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
        pruner = self._pruner.successor(labels, kept, k, len(centers))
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

    def _record(self, counts: Counts) -> None:
        """Learn from what a pass cost."""
        self.moved, scored, pairs, exact = counts
        n, width, listed = self.rows.n, self.rows.width, pairs / (scored or 1)
        self._cycles = cost.LOOSENING + cost.scoring(self.precision, listed, width) * scored / n
        self.work += self._fixed_cycles + self._cycles * n + self.moved * cost.exact(width)
        # The rows that bounds leave are the closer calls, so they count for less.
        if exact and cost.too_coarse(self.precision, exact / (scored + n / 4), listed, width):
            self._set_precision(self.precision + 1)

    def _set_precision(self, precision: int, k: int = 0) -> None:
        """Also work out what passes over k centres will cost, in cycles for each row."""
        rows, k = self.rows, k or len(self.centers)
        self.precision = precision
        self.row_cycles = cost.scoring(precision, k, rows.width)
        self._fixed_cycles, self._cycles = cost.PYTHON + cost.moving(k, rows.d), self.row_cycles / 2
        in_any_order = not (rows.sparse or rows.on_disk)
        self._groups_pay = in_any_order and cost.groups_pay(precision, rows.n, k, rows.width)

    def _keep_groups(self) -> None:
        rows, centers = self.rows, self.centers
        if self._moves_in_groups is not None and self._moves_in_groups < SCATTERED * rows.n:
            self._moves_in_groups += self.moved
            return
        self._pruner.note_depths()
        del self._pruner  # frees its memory first
        coded = self.precision == cost.BYTES
        self._pruner = form_groups(
            rows, self.kernel_labels, centers, coded, self.copies, self._is_flat
        )
        self._drift_share = drift_share(rows, self.sums.means(centers), self.sums)
        self._moves_in_groups, self._cycles = 0, self.row_cycles
