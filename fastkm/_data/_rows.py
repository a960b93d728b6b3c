"""What the algorithms ask of rows on this machine, however they are stored."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from .. import _kernels, _parallel
from .._types import Array, Generator
from . import _cost, _validate

if TYPE_CHECKING:
    from .._kernels._baseline import Screen

T = TypeVar("T")


class Rows(ABC):
    """A checked table and its weights. With `unit`, each row counts as scaled to length one.

    A `with` block turns the kernels' report of NaN or overflow into an error that says where.
    """

    sparse = False
    on_disk = False  # then passes go through the rows in order, and keep no copy of them
    width: int  # dense columns that would cost as much as a typical row

    def __init__(self, array: Any, weights: Array | None, threads: int, unit: bool) -> None:
        self.array = array
        self.weights = weights
        self.threads = threads
        self.unit = unit
        self.n, self.d = array.shape
        self.dtype = np.float64 if array.dtype.itemsize == 8 else np.float32
        source = self._source()
        self.factors = self._unit_factors(source) if unit else None
        spread = partial(_parallel.split, threads=threads)
        self.kernel = _kernels.active.Rows(source, self.weights, self.factors, spread)

    @abstractmethod
    def like(self, array: Any, weights: Array | None = None) -> Rows:
        """Other rows, to be treated as these are."""

    @abstractmethod
    def read_only(self) -> Any:
        """The rows, for a user's callable."""

    @abstractmethod
    def screen(self, centers: Array, precision: int) -> Screen:
        """Prepare centres for one of many passes."""

    @abstractmethod
    def probe(self, centers: Array, reused: bool) -> Screen:
        """Prepare centres in the precision that suits them, for one pass or for many."""

    @abstractmethod
    def precision_for(self, k: int) -> int:
        """The precision that is likely to suit k centres."""

    @abstractmethod
    def _source(self) -> Any:
        """Set `width`, and return the table as the kernels take it."""

    @abstractmethod
    def _values(self, indices: Array) -> Array:
        """Some rows as a dense array."""

    @abstractmethod
    def _gather(self, indices: Array) -> Any:
        """Some rows, stored as these are."""

    @abstractmethod
    def _extremes(self) -> Array:
        """Dense rows that include each column's least and greatest value."""

    @abstractmethod
    def _explain(self) -> ValueError:
        """The error for a value that is not finite or too large."""

    @abstractmethod
    def _measurer(self, centers: Array, out: Array) -> Callable[[int, int], None]:
        """A task that writes distances to `out`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is _kernels.active.NotFinite:
            raise self._explain() from None

    def require(self, k: int) -> None:
        """Refuse rows that cannot make k clusters."""
        if k > self.n:
            raise ValueError(f"n_samples={self.n} should be >= n_clusters={k}.")
        if self.unit and self.total_weight == 0:
            raise ValueError("Every row of positive weight is zero, so none has a direction.")

    def check_centers(self, centers: Array) -> None:
        """Refuse a fit whose centres `predict` would refuse."""
        if not _kernels.active.magnitude(centers) <= _validate.LARGEST_VALUE:
            raise self._explain()

    def check_spread(self, inertia: float) -> None:
        """A vanishing inertia is either a perfect fit or an underflow."""
        weight = self.total_weight / self.n
        if inertia <= self.n * max(weight, 1) * _validate.SMALLEST_SQUARE and not self.unit:
            _validate.check_spread(self._extremes(), min(weight, 1))

    def admit(self, centers: Array) -> Array:
        """Centres from outside, scaled to length one where they should be and are not."""
        if not self.unit:
            return centers
        factors = np.empty(len(centers))
        _kernels.active.unit_factors(centers, factors, 0, len(centers))
        if not factors.all():
            raise ValueError(f"Centre {factors.argmin()} is zero, so it has no cosine to any row.")
        factors[np.abs(factors - 1) < np.finfo(centers.dtype).eps + self.d * 2.0**-52] = 1
        return np.asarray(centers * factors[:, None], centers.dtype)

    def on_one_thread(self) -> Self:
        alone = copy.copy(self)
        alone.threads = 1
        return alone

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
        values = self._values(indices)
        if self.factors is not None:
            values = values * self.factors[indices, None]
        return np.ascontiguousarray(values, self.dtype)

    def draw(self, count: int, rng: Generator) -> Array:
        """Indices of rows, by weight, and without repeats while there are enough."""
        if self.weights is None:
            if count == 1:
                return np.array([int(rng.random() * self.n)])
            return rng.choice(self.n, count, replace=False)
        odds = self.weights / self.weights.sum()
        distinct = min(count, int(np.count_nonzero(odds)))
        return np.resize(rng.choice(self.n, distinct, replace=False, p=odds), count)

    def subset(self, indices: Array, weights: Array | None = None) -> Rows:
        """A copy of some rows, with their own weights or with new ones."""
        if weights is None and self.weights is not None:
            weights = self.weights[indices]
        return self.like(self._gather(indices), weights)

    def labels(self, centers: Array) -> Array:
        """Each row's nearest centre."""
        screen = self.probe(centers, reused=False)
        labels = np.empty(self.n, np.int32)
        cycles = _cost.scoring(screen.precision, len(centers), self.width)
        self.split(partial(_kernels.active.label, screen, labels), cycles)
        return labels

    def inertia(self, centers: Array) -> float:
        """The weighted sum of squared distances to the nearest centre."""
        screen = self.probe(centers, reused=False)
        potential = _kernels.active.Potential(self.kernel)
        cycles = _cost.scoring(screen.precision, len(centers), self.width) + _cost.exact(self.width)
        self.split(partial(potential.absorb, screen, True), cycles)
        return potential.total()

    def distances(self, centers: Array) -> Array:
        """The distance from each row to each centre."""
        k = len(centers)
        out = np.empty((self.n, k), np.result_type(self.dtype, centers))
        self.split(self._measurer(centers, out), _cost.scoring(_cost.DOUBLE, k, self.width) + k)
        return out

    def _unit_factors(self, source: Any) -> Array:
        """What scales each row to length one. A zero row has no direction, so it gets no weight."""
        factors = np.empty(self.n)
        self.split(partial(_kernels.active.unit_factors, source, factors), _cost.exact(self.width))
        if not factors.all():
            self.weights = (factors != 0) * (1.0 if self.weights is None else self.weights)
        return factors
