"""Trimmed k-means: the rows farthest from their centres are in no cluster's sums."""

import math

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime.types import Array
from .local import LocalAssignment
from .summed import SummedLabels

NEAR_ROWS, NEAR_SHARE = 4096, 1 / 32  # that one thread may be left to choose among
MOST_HALVINGS = 40  # of the range around the cut, which tied rows would never leave


class TrimmedAssignment(SummedLabels):
    _cut = 0.0  # the distance of the farthest row that is kept

    def __init__(self, rows: Rows, centers: Array, share: float) -> None:
        self.rows, self._allowed = rows, allowed_weight(rows, share)
        self._nearest = LocalAssignment(rows, centers)
        self._border = _kernels.active.Border(self._nearest.kernel_labels)
        # Were the cut farther out, the trimmed rows alone would have more inertia than all.
        self._trim(2 * math.sqrt(self._nearest.inertia / rows.total_weight / share), afresh=True)

    @property
    def labels(self) -> Array:
        return self._nearest.labels

    @property
    def trimmed(self) -> Array:
        beyond, weights = self.kernel_labels.array < 0, self.rows.weights
        return beyond if weights is None else beyond & (weights > 0)

    def move(self, centers: Array) -> int:
        self._nearest.move(centers)
        steps = np.subtract(centers, self.centers, dtype=np.float64)
        return self._trim(math.sqrt(np.vecdot(steps, steps).max()))

    def reorder(self, order: Array) -> int:
        moved = self._nearest.reorder(order)
        self._trim(0, afresh=True)
        return moved

    def _trim(self, drift: float, afresh: bool = False) -> int:
        """No distance has changed by more than `drift`, and so neither has the cut."""
        self.centers, self._packed = self._nearest.centers, self._nearest.packed
        near, low, allowed = self._near_the_cut(drift + 1e-9 * (drift + self._cut))
        distances, weights = self._border.distances.take(near), self.rows.weights
        far = farthest_within(distances, None if weights is None else weights.take(near), allowed)
        distances[far] = 0
        self._cut = distances.max(initial=low).item()  # rounded weights may let all go
        if afresh:
            self._start_afresh()
        self.moved = self._border.trim(self.kernel_labels, near.take(far), afresh)
        self._update_sums()
        return self.moved

    def _near_the_cut(self, drift: float) -> tuple[Array, float, float]:
        """A few rows around the cut, the distance where they begin, and the weight left to trim."""
        border, low, high = self._border, max(self._cut - drift, 0), self._cut + drift
        beyond, count = border.follow(self.packed, self._cut, drift)
        for _ in range(MOST_HALVINGS):
            if count <= max(NEAR_SHARE * self.rows.n, NEAR_ROWS):
                break
            beyond, count = border.divide(low, middle := (low + high) / 2)
            if beyond <= self._allowed:
                high = middle
            else:
                beyond, count = border.divide(low := middle, high)
        return border.near_rows(count), low, self._allowed - beyond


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


def farthest_within(squares: Array, weights: Array | None, allowed: float) -> Array:
    """The farthest rows, as many as weigh no more than is `allowed`. Ties go by index."""
    n = len(squares)
    count = min(int(allowed if weights is None else 2 * n * allowed / (weights.sum() or 1)) + 1, n)
    while n:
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
    return np.arange(0)
