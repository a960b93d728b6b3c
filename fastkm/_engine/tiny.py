"""Tables so small that scoring every row costs less than the calls that would skip some."""

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime.types import Array
from .summed import SummedLabels


class TinyAssignment(SummedLabels):
    def __init__(self, rows: Rows, centers: Array) -> None:
        self.rows, self.kernel_labels = rows, _kernels.active.Labels(rows.kernel)
        self.move(centers, afresh=True)

    def move(self, centers: Array, afresh: bool = False) -> int:
        self.centers = centers
        if afresh:
            self.sums = self._blank_sums()
        self.moved = self.kernel_labels.relabel(self.sums, centers, afresh)
        self._review()
        return self.moved

    def reorder(self, order: Array) -> int:
        before = self.labels.copy()
        self.move(self.centers.take(order, 0), afresh=True)
        return int(np.count_nonzero(order.take(self.labels) != before))
