"""Clusters of limited size: the cheapest assignment that keeps to the limits."""

from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime.types import Array
from .packing import probe
from .rounding import evened, within_limits
from .summed import SummedLabels
lazy from .._kernels.targets.baseline import Pricing

REGROUP = 8  # scans between groupings of the rows; fewer sort more, and more leave groups mixed
FAR_MOVE = 0.01  # share of the inertia that it gains, from which old prices are worse than none


class Limits(NamedTuple):
    least: Array
    most: Array
    loads: Array | None  # what each row adds to a size, unless that is one
    even: bool = False  # then whole rows may leave sizes as far apart as the heaviest row

    @property
    def are_alike(self) -> bool:
        return not (np.ptp(self.least) or np.ptp(self.most))

    def total_load(self, n: int) -> float:
        return n if self.loads is None else float(self.loads.sum())


class LimitedAssignment(SummedLabels):
    """Each centre has a price, which changes little between iterations.

    By weight a few rows would have to be split, so the limits hold only once it has concluded.
    """

    _pricing: Pricing | None = None
    _scans: int

    def __init__(
        self, rows: Rows, centers: Array, limits: Limits, earlier: LimitedAssignment | None = None
    ) -> None:
        self.rows, self.limits = rows, limits
        self._prices: Array = earlier._prices.copy() if earlier else np.zeros(len(centers) + 1)
        self._quotas: Array = earlier._quotas.copy() if earlier else limits.least.copy()
        if limits.loads is None:  # those from a sample are not whole
            self._quotas = self._quotas.round()
        self.move(centers, afresh=True)

    def move(self, centers: Array, afresh: bool = False) -> int:
        if not afresh and self.sums.gain > FAR_MOVE * self.sums.error:
            self._prices[:] = 0
        self._take_labels(centers, self._cheapest(centers), afresh)
        # No price need exceed the sum of the rows' squares. One that is left from centres far
        # away would round the distances off.
        rows = self.rows
        if np.ptp(self._prices) * rows.total_weight > 2 * rows.n * self.sums.inertia(centers):
            self._prices[:], moved = 0, self.moved
            self.moved = moved + self._take_labels(centers, self._cheapest(centers))
        return self.moved

    def reorder(self, order: Array) -> int:
        self._prices[:-1], self._quotas, self._packed = (
            self._prices[order],
            self._quotas[order],
            None,
        )
        self._pricing = None
        numbers = order.argsort().astype(np.int32)
        self._take_labels(self.centers[order], numbers[self.labels], afresh=True)
        return 0

    def farthest(self, count: int) -> Array:
        """No cluster stays empty: the limits see to that."""
        return self.centers[:0]

    def conclude(self) -> None:
        least, most, loads, even = self.limits
        if loads is not None:
            given = self.rows, self.centers, self.labels, loads
            labels = evened(*given) if even else within_limits(*given, least, most)
            self._take_labels(self.centers, labels)
            self.centers, self._packed = self.refresh_means(), None

    def _cheapest(self, centers: Array) -> Array:
        kernels, rows, (least, most, loads, _) = _kernels.active, self.rows, self.limits
        self._packed = probe(rows, centers)
        self._prices -= self._prices[-1]
        if self._pricing is None:
            self._pricing, self._scans = kernels.Pricing(rows.kernel, len(centers), loads), 0
        self._pricing.scan(self._packed, self._prices)
        self._scans += 1
        is_due = self._scans == 2 or self._scans % REGROUP == 0
        if is_due and not (rows.sparse or rows.on_disk):
            self._pricing.regroup()
        return kernels.Transport(self._pricing, self._prices, self._quotas, least, most).solve()
