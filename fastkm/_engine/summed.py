"""Labels on this machine with their clusters' sums, whatever rule gives the labels."""

from functools import partial

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime import cost
from .._runtime.types import Array
from .assignment import Assignment
from .packing import pack
lazy from .._kernels.targets.baseline import ClusterSums, Labels, PackedCenters


class SummedLabels(Assignment):
    rows: Rows
    kernel_labels: Labels
    precision = cost.SINGLE
    _packed: PackedCenters | None = None  # the present centres

    @property
    def labels(self) -> Array:
        return self.kernel_labels.array

    @property
    def packed(self) -> PackedCenters:
        return self._packed or pack(self.rows, self.centers, self.precision)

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
            self._review()
        return rounded

    def _greatest(self, packed: PackedCenters | None, row_cycles: float) -> tuple[Array, Array]:
        task = partial(self.kernel_labels.greatest, len(self.centers), packed)
        if len(parts := self.rows.split(task, row_cycles)) == 1:
            return parts[0]
        keys, indices = map(np.array, zip(*parts, strict=True))
        return keys.max(axis=0), indices[keys.argmax(axis=0), np.arange(len(self.centers))]

    def _blank_sums(self) -> ClusterSums:
        return _kernels.active.ClusterSums(self.rows.kernel, self.centers)

    def _start_afresh(self) -> None:
        self.sums, self.kernel_labels = self._blank_sums(), _kernels.active.Labels(self.rows.kernel)

    def _update_sums(self) -> None:
        self.kernel_labels.follow(self.sums, self.moved)
        self._review()

    def _review(self) -> None:
        while self.sums.review():
            self._sum_worn()

    def _sum_worn(self) -> None:
        self.kernel_labels.follow(self.sums, self.kernel_labels.mark_worn(self.sums))

    def _take_labels(self, centers: Array, labels: Array, afresh: bool = False) -> int:
        """For rules that label the rows themselves. A row labelled -1 is in no sum."""
        self.centers = centers
        if afresh:
            self._start_afresh()
        self.moved = self.kernel_labels.assign(labels, afresh)
        self._update_sums()
        return self.moved
