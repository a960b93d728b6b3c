"""Trimmed k-means: the rows farthest from their centres are in no cluster's sums."""

import math
from functools import cached_property

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime import cost
from .._runtime.types import Array
from .local import LocalAssignment
from .packing import pack
from .summed import SummedLabels
lazy from .._kernels.targets.baseline import PackedCenters

BORDER = 0.12  # share of the rows that are measured after a small move


class TrimmedAssignment(SummedLabels):
    _border: Border | None = None

    def __init__(self, rows: Rows, centers: Array, share: float) -> None:
        self.rows, self._allowed = rows, allowed_weight(rows, share)
        self._nearest = LocalAssignment(rows, centers)
        self._trim(afresh=True)

    @property
    def labels(self) -> Array:
        return self._nearest.labels

    @property
    def trimmed(self) -> Array:
        beyond, weights = self.kernel_labels.array < 0, self.rows.weights
        return beyond if weights is None else beyond & (weights > 0)

    def move(self, centers: Array) -> int:
        self._nearest.move(centers)
        return self._trim()

    def reorder(self, order: Array) -> int:
        moved = self._nearest.reorder(order)
        self._trim(afresh=True)
        return moved

    def _trim(self, afresh: bool = False) -> int:
        nearest, border = self._nearest, self._border
        self._packed, labels = nearest.packed, nearest.labels
        if afresh or border is None or not border.holds_for(nearest.centers):
            squares = _squares(self.rows, nearest.packed, labels)
            trimmed = farthest_within(squares, self.rows.weights, self._allowed)
            if not afresh and len(trimmed):
                self._border = Border(self.rows, nearest.centers, squares, trimmed)
        else:
            trimmed = border.trimmed(nearest.centers, labels, self._allowed)
        self._border = None if afresh else self._border
        own, labels[trimmed] = labels.take(trimmed), -1  # for a moment: a copy would cost a pass
        moved = self._take_labels(nearest.centers, labels, afresh)
        labels[trimmed] = own
        return moved


class Border:
    """The rows near the cut between those that are kept and those that are trimmed.

    No distance changes by more than the largest drift, nor does the cut. So while that is under
    half of the border's width, every other row stays on its side.
    """

    def __init__(self, rows: Rows, centers: Array, squares: Array, trimmed: Array) -> None:
        far: Array = squares.take(trimmed)
        cut, some = math.sqrt(far.min()), np.sqrt(squares[:: len(squares) // 1024 + 1])
        gaps: Array = np.abs(some - cut)
        width: float = np.sort(gaps).item(int(BORDER * len(gaps)))
        low, high = max(cut - width, 0) ** 2, (cut + width) ** 2
        self.rows, self.centers, self.beyond = rows, centers, trimmed.compress(far > high)
        self.members: Array = ((low <= squares) & (squares <= high)).nonzero()[0]
        squares[trimmed] = 0
        kept: Array = squares.take(self.members)
        jump = cut - math.sqrt(kept.max(initial=0))  # to the farthest row that is kept
        self.drift = (width - jump - 1e-6 * cut) / 2

    @cached_property
    def near(self) -> Rows:
        return self.rows.subset(self.members)

    def holds_for(self, centers: Array) -> bool:
        steps = np.subtract(centers, self.centers, dtype=np.float64)
        return bool(np.sqrt(np.vecdot(steps, steps).max()) < self.drift)

    def trimmed(self, centers: Array, labels: Array, allowed: float) -> Array:
        weights, near = self.rows.weights, self.near
        allowed -= len(self.beyond) if weights is None else weights[self.beyond].sum()
        squares = _squares(near, pack(near, centers, cost.SINGLE), labels[self.members])
        within = self.members.take(farthest_within(squares, near.weights, allowed))
        return np.append(self.beyond, within)


def allowed_weight(rows: Rows, share: float) -> float:
    return share * rows.total_weight * (1 + 1e-12)  # so that 0.29 of 100 rows is 29


def require_kept(rows: Rows, share: float, k: int) -> None:
    """Refuse to trim so much that fewer than k rows are enough, and some centre has none."""
    weights, allowed = rows.weights, allowed_weight(rows, share)
    if weights is None:
        kept = rows.n - int(allowed)
    elif rows.total_weight - allowed > (k - 1) * weights.max():
        return
    else:
        totals = np.sort(weights).cumsum()
        kept = rows.n - int(totals.searchsorted(allowed, "right"))
    if kept < k:
        raise ValueError(f"trim={share} keeps {kept} of {rows.n} rows, too few for n_clusters={k}.")


def _squares(rows: Rows, packed: PackedCenters, labels: Array) -> Array:
    potential = _kernels.active.Potential(rows.kernel)
    potential.absorb(packed, 1, labels)
    return potential.squares


def farthest_within(squares: Array, weights: Array | None, allowed: float) -> Array:
    """The farthest rows, as many as weigh no more than is `allowed`. Ties go by index."""
    n = len(squares)
    count = min(int(allowed if weights is None else 2 * n * allowed / (weights.sum() or 1)) + 1, n)
    while True:
        least: float = np.partition(squares, n - count).item(n - count)
        far: Array = np.flatnonzero(squares >= least)
        if weights is None:
            beyond = squares[far] > squares[far].min()
            if beyond.sum() <= allowed:  # no need to sort
                far = np.append(far.compress(beyond), far.compress(~beyond))
                return far[: int(allowed)]
        if weights is None or count == n or weights[far].sum() > allowed:
            far = far.take((-squares.take(far)).argsort(kind="stable"))
            totals = np.arange(1, len(far) + 1) if weights is None else weights[far].cumsum()
            return far[: totals.searchsorted(allowed, "right")]
        count = min(4 * count, n)
