"""Many small tables as one assignment, in which a row may go only to its own table's centres."""

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime import cost
from .._runtime.types import Array
from .packing import pack
from .summed import SummedLabels
lazy from .._kernels.targets.baseline import ClusterSums


class EmptyClusters(Exception):
    """Some tables need more than a stack does for them. The argument says which."""


class StackedAssignment(SummedLabels):
    """No table's sums depend on another's. So each has reached its own fixed point once all have.

    After each move, `steps` notes which tables' centres changed, and every table's inertia.
    """

    def __init__(self, rows: Rows, centers: Array, starts: Array) -> None:
        self.rows, self.starts, self.count = rows, starts, len(starts) - 1
        self.steps: list[tuple[Array, Array]] = []
        self._labels = np.empty(rows.n, np.int32)
        self._relabel(centers, np.ones(self.count, bool), afresh=True)

    def move(self, centers: Array) -> int:
        changed = (centers != self.centers).reshape(self.count, -1).any(axis=1)
        self._relabel(centers, changed)
        self.steps.append((changed, self.inertias))
        return self.moved

    @property
    def inertias(self) -> Array:
        return np.asarray(self.by_table(self.sums.inertias(self.centers)).sum(axis=1))

    @property
    def own_labels(self) -> Array:
        """Each table's from zero."""
        firsts = np.arange(self.count, dtype=np.int32) * (len(self.centers) // self.count)
        return np.subtract(self.labels, firsts.repeat(np.diff(self.starts)))

    def by_table(self, values: Array) -> Array:
        return values.reshape(self.count, -1, *values.shape[1:])

    def reorder(self, order: Array) -> int:
        """`order` must keep each centre within its table."""
        return self.move(self.centers[order])

    def farthest(self, count: int) -> Array:
        raise EmptyClusters((self.by_table(self.sums.weights) == 0).any(axis=1))

    def _blank_sums(self) -> ClusterSums:
        sums = super()._blank_sums()
        sums.is_stacked = True
        return sums

    def _relabel(self, centers: Array, changed: Array, afresh: bool = False) -> None:
        packed = pack(self.rows, centers, cost.SINGLE)
        _kernels.active.label_tables(packed, self.starts, changed, self._labels)
        self._take_labels(centers, self._labels, afresh)
