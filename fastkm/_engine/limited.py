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
FAR_MORE = 8  # times a sample's rows, from which a scan to correct its prices pays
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
        if earlier and rows.n > FAR_MORE * earlier.rows.n:
            self._correct(centers, earlier)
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

    def _correct(self, centers: Array, sample: LimitedAssignment) -> None:
        """Price a sample again, against limits that allow for how all rows differ from it."""
        least, most, loads, _ = self.limits
        excess = np.bincount(self._scan(centers).labels, loads, len(centers)) - self._quotas
        if (self._quotas > excess).all():
            self._quotas -= excess
            low, high = least - excess, most - excess
            pricing = _kernels.active.Pricing(sample.rows.kernel, len(centers), sample.limits.loads)
            pricing.scan(probe(sample.rows, centers), self._prices)
            _kernels.active.Transport(pricing, self._prices, self._quotas, low, high).solve()
            at_limits = [self._quotas <= low, self._quotas >= high]  # exactly, as prices require
            self._quotas = np.select(at_limits, [least, most], self._quotas + excess)

    def _cheapest(self, centers: Array) -> Array:
        pricing, (least, most, *_) = self._scan(centers), self.limits
        return _kernels.active.Transport(pricing, self._prices, self._quotas, least, most).solve()

    def _scan(self, centers: Array) -> Pricing:
        rows = self.rows
        self._packed = probe(rows, centers)
        self._prices -= self._prices[-1]
        if self._pricing is None:
            self._pricing = _kernels.active.Pricing(rows.kernel, len(centers), self.limits.loads)
            self._scans = 0
        self._pricing.scan(self._packed, self._prices)
        self._scans += 1
        is_due = self._scans == 2 or self._scans % REGROUP == 0
        if is_due and not (rows.sparse or rows.on_disk):
            self._pricing.regroup()
        return self._pricing
