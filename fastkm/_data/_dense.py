"""Rows held in one array."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from .. import _kernels, _parallel
from .._types import Array, Generator
from . import _cost, _validate
from ._cost import BYTES

if TYPE_CHECKING:
    from .._kernels._baseline import Codes, Screen

T = TypeVar("T")

FEWEST_PROBED_ROWS = 1024  # below this, trying a precision costs more than a poor one does


class DenseRows:
    """A checked array that the kernels can read as it lies, and its weights."""

    def __init__(
        self, array: Array, weights: Array | None, threads: int, unit: bool = False
    ) -> None:
        self.array = array
        self.weights = weights
        self.threads = threads
        self.n, self.d = array.shape
        self.dtype = _validate.center_type(array)
        self.unit = unit
        self.factors = self._measure() if unit else None
        self.kernel = _kernels.active.Rows(array, self.weights, self.factors)
        self._codes: Codes | None = None

    def _measure(self) -> Array:
        """What scales each row to length one. A zero row has no direction, so it gets no weight."""
        factors = np.empty(self.n)
        self.split(partial(_kernels.active.unit_factors, self.array, factors), _cost.exact(self.d))
        if not factors.all():
            self.weights = (factors != 0) * (1.0 if self.weights is None else self.weights)
        return factors

    def admit(self, centers: Array) -> Array:
        """Centres from outside, scaled to length one where the metric needs it and they are not."""
        if not self.unit:
            return centers
        factors = self.like(centers).factors
        assert factors is not None
        if not factors.all():
            raise ValueError(f"Centre {factors.argmin()} is zero, so it has no cosine to any row.")
        factors[np.abs(factors - 1) < 8 * np.finfo(centers.dtype).eps] = 1
        return (centers * factors[:, None]).astype(centers.dtype)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is _kernels.active.NotFinite:
            raise _validate.explain_not_finite(self.array) from None

    def require(self, k: int) -> None:
        if k > self.n:
            raise ValueError(f"n_samples={self.n} should be >= n_clusters={k}.")
        if self.unit and self.total_weight == 0:
            raise ValueError("Every row of positive weight is zero, so none has a direction.")

    def check_centers(self, centers: Array) -> None:
        """Refuse a fit whose centres `predict` would refuse."""
        if not _kernels.active.magnitude(centers) <= _validate.LARGEST_VALUE:
            raise _validate.explain_not_finite(self.array)

    def check_spread(self, inertia: float) -> None:
        """A vanishing inertia is either a perfect fit or an underflow."""
        weight = self.total_weight / self.n
        if (
            self.dtype is np.float64
            and inertia <= self.n * max(weight, 1) * _validate.SMALLEST_SQUARE
        ):
            _validate.check_spread(self.array, min(weight, 1))

    def on_one_thread(self) -> DenseRows:
        alone = copy.copy(self)
        alone.threads = 1
        return alone

    def read_only(self) -> Array:
        """The rows, for a user's callable."""
        view = self.array.view()
        view.flags.writeable = False
        return view

    @property
    def total_weight(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    def split(
        self,
        task: Callable[[int, int], T],
        row_cycles: float,
        worst: float = 0,
        step: int = _parallel.BLOCK_ROWS,
    ) -> list[T]:
        """Run ``task(start, stop)`` over all rows."""
        n = self.n
        return _parallel.split(task, n, n * row_cycles, self.threads, step, n * worst)

    def take(self, indices: Array) -> Array:
        """Rows, as centres."""
        taken = (
            self.array[indices]
            if self.factors is None
            else self.array[indices] * self.factors[indices, None]
        )
        return np.asarray(taken, self.dtype)

    def draw(self, count: int, rng: Generator) -> Array:
        """Indices of rows, by weight, and without repeats while there are enough."""
        if self.weights is None:
            if count == 1:
                return np.array([int(rng.random() * self.n)])
            return rng.choice(self.n, count, replace=False)
        odds = self.weights / self.weights.sum()
        distinct = min(count, int(np.count_nonzero(odds)))
        return np.resize(rng.choice(self.n, distinct, replace=False, p=odds), count)

    def subset(self, indices: Array, weights: Array | None = None) -> DenseRows:
        """A copy of some rows, with their own weights or with new ones."""
        array = np.empty((len(indices), self.d), self.array.dtype)
        gather = partial(self.kernel.gather, indices, array)
        _parallel.split(gather, len(indices), len(indices) * 2 * _cost.exact(self.d), self.threads)
        if weights is None and self.weights is not None:
            weights = self.weights[indices]
        return self.like(array, weights)

    def like(self, array: Array, weights: Array | None = None) -> DenseRows:
        """Other rows, to be treated as these are."""
        return DenseRows(array, weights, self.threads, self.unit)

    def screen(self, centers: Array, precision: int) -> Screen:
        """Prepare centres for one of many passes."""
        if precision == BYTES and self._codes is None and not isinstance(self.array, np.memmap):
            codes = _kernels.active.Codes(self.kernel)
            self.split(codes.fill, _cost.exact(self.d))
            self._codes = codes
        return _kernels.active.Screen(self.kernel, centers, precision, self._codes)

    def probe(self, centers: Array, reused: bool) -> Screen:
        """Prepare centres in the lowest precision that settles most of a few rows."""
        k, kernels = len(centers), _kernels.active
        if self.n < FEWEST_PROBED_ROWS:
            return kernels.Screen(self.kernel, centers, _cost.SINGLE)
        reused &= not isinstance(self.array, np.memmap)
        screen = kernels.Screen(self.kernel, centers, _cost.lowest_precision(k, self.d, reused))
        while _cost.too_coarse(screen.precision, kernels.probe(screen), k, self.d):
            screen = kernels.Screen(self.kernel, centers, screen.precision + 1)
        return screen

    def precision_for(self, k: int) -> int:
        """The precision that will suit k centres, judged with rows in their place."""
        if self.n < FEWEST_PROBED_ROWS:
            return _cost.SINGLE
        return self.probe(self.take(np.arange(k) * self.n // k), reused=True).precision

    def labels(self, centers: Array) -> Array:
        """Each row's nearest centre."""
        screen = self.probe(centers, reused=False)
        labels = np.empty(self.n, np.int32)
        cycles = _cost.scoring(screen.precision, len(centers), self.d)
        self.split(partial(_kernels.active.label, screen, labels), cycles)
        return labels

    def inertia(self, centers: Array) -> float:
        """The weighted sum of squared distances to the nearest centre."""
        screen = self.probe(centers, reused=False)
        potential = _kernels.active.Potential(self.kernel)
        cycles = _cost.scoring(screen.precision, len(centers), self.d) + _cost.exact(self.d)
        self.split(partial(potential.absorb, screen, True), cycles)
        return potential.total()

    def distances(self, centers: Array) -> Array:
        """The distance from each row to each centre."""
        out = np.empty((self.n, len(centers)), np.result_type(self.dtype, centers))
        ruler = _kernels.active.Ruler(self.kernel, centers, out)
        self.split(ruler.measure, _cost.scoring(_cost.DOUBLE, len(centers), self.d) + len(centers))
        return out
