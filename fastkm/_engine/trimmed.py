"""Trimmed k-means: the rows farthest from their centres are in no cluster's sums."""

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime.types import Array
from .local import LocalAssignment
from .summed import SummedLabels


class TrimmedAssignment(SummedLabels):
    def __init__(self, rows: Rows, centers: Array, share: float) -> None:
        self.rows, self._share = rows, share
        self._nearest = LocalAssignment(rows, centers)
        self._trim(afresh=True)

    @property
    def labels(self) -> Array:
        return self._nearest.labels

    @property
    def trimmed(self) -> Array:
        return self.kernel_labels.array < 0

    def move(self, centers: Array) -> int:
        self._nearest.move(centers)
        return self._trim()

    def reorder(self, order: Array) -> int:
        moved = self._nearest.reorder(order)
        self._trim(afresh=True)
        return moved

    def _trim(self, afresh: bool = False) -> int:
        nearest, potential = self._nearest, _kernels.active.Potential(self.rows.kernel)
        self._packed = nearest.packed
        potential.absorb(self._packed, 1, nearest.labels)
        labels = nearest.labels.copy()
        labels[farthest_share(potential.squares, self.rows.weights, self._share)] = -1
        return self._take_labels(nearest.centers, labels, afresh)


def farthest_share(squares: Array, weights: Array | None, share: float) -> Array:
    """The farthest rows, as many as weigh no more than `share` of all. Ties go by index."""
    n = len(squares)
    allowed = share * (n if weights is None else weights.sum()) * (1 + 1e-12)
    count = min(int(share * n * (1 + 1e-12 if weights is None else 2)) + 1, n)
    while True:
        far = np.flatnonzero(squares >= np.partition(squares, n - count)[n - count])
        if weights is None:
            beyond = squares[far] > squares[far].min()
            if beyond.sum() <= allowed:  # no need to sort
                return np.concatenate([far[beyond], far[~beyond]])[: int(allowed)]
        if weights is None or count == n or weights[far].sum() > allowed:
            far = far[np.argsort(-squares[far], kind="stable")]
            totals = np.arange(1, len(far) + 1) if weights is None else weights[far].cumsum()
            return far[: totals.searchsorted(allowed, "right")]
        count = min(4 * count, n)
