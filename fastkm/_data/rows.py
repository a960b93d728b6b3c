"""What the algorithms ask of rows on this machine, however they are stored."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from .. import _kernels
from .._runtime import cost, parallel
from .._runtime.random import RandomGenerator
from .._runtime.types import Array
from .origin import row_name
from .source import Draw, Source
lazy from .._kernels.targets import baseline
lazy from .._kernels.targets.baseline import Codes


def are_counts(weights: Array) -> bool:
    """Whole weights stand for repeated rows. Others say only how much a row matters."""
    return bool((weights == np.rint(weights)).all())


class Rows(Source["Rows"]):
    """Rows that the kernels can read, so any of them can be looked up."""

    n_features = 0
    approximate = False  # see `approximated`

    def __init__(self, array: Any, weights: Array | None, threads: int, spherical: bool) -> None:
        self.array = array
        self.weights = weights
        self._threads = threads
        self.spherical = spherical
        self.n, self.d = array.shape
        self.n_features = self.n_features or self.d
        self.dtype = np.float64 if array.dtype.itemsize == 8 else np.float32
        self._table = self._source()
        self.factors = self._inverse_norms(self._table) if spherical else None

    @cached_property
    def kernel(self) -> baseline.Rows:
        """Made on first use, since it takes time for each column and these may yet be narrowed."""
        hire = partial(parallel.hire, self._threads)
        return _kernels.active.Rows(self._table, self.weights, self.factors, hire)

    @abstractmethod
    def like(self, array: Any, weights: Array | None = None) -> Rows:
        """Other rows, to be treated as these are."""

    def codes(self, precision: int) -> Codes | None:
        """The rows as bytes, where many passes in that precision would read them."""
        return None

    @abstractmethod
    def _source(self) -> Any:
        """Set `width`, and return the table as the kernels take it."""

    @abstractmethod
    def gather(self, indices: Array) -> Any:
        """A copy of some rows, stored as these are."""

    @property
    def total_weight(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    @property
    def observations(self) -> float:
        weights = self.weights
        if weights is None or are_counts(weights):
            return self.total_weight
        return float(weights.sum() ** 2 / (weights @ weights))

    def first(self) -> Array:
        return self.take(self.first_index())

    def first_index(self) -> Array:
        return np.array([0 if self.factors is None else (self.factors != 0).argmax()], np.intp)

    def approximated(self) -> Rows:
        """These rows for training: close calls may go either way, and unlikely moves be missed."""
        return self

    def local(self) -> Rows:
        return self

    def drawn(self, draw: Draw[Rows], size: int, rng: RandomGenerator) -> Rows:
        return draw(self, size, rng)

    def split[T](self, task: Callable[[int, int], T], row_cycles: float) -> list[T]:
        """Run ``task(start, stop)`` over all rows."""
        return parallel.split(task, self.n, self.n * row_cycles, self._threads)

    def take(self, indices: Array) -> Array:
        """Rows as dense floats, scaled where they are spherical."""
        return self.kernel.centers_at(indices)

    def draw(self, count: int, rng: RandomGenerator) -> Array:
        """Indices of rows, by weight, and without repeats while there are enough."""
        if self.weights is None:
            return np.resize(rng.numpy.choice(self.n, min(count, self.n), replace=False), count)
        odds = self.weights / self.weights.sum()
        distinct = min(count, int(np.count_nonzero(odds)))
        return np.resize(rng.numpy.choice(self.n, distinct, replace=False, p=odds), count)

    def subset(self, indices: Array, weights: Array | None = None) -> Rows:
        """A copy of some rows, with their own weights or with new ones."""
        if weights is None and self.weights is not None:
            weights = self.weights[indices]
        return self.like(self.gather(indices), weights)

    def _inverse_norms(self, source: Any) -> Array:
        """What scales each row to length one. A zero row has no direction, so it gets no weight."""
        factors = np.empty(self.n)
        with self:
            task = partial(_kernels.active.inverse_norms, source, factors)
            self.split(task, cost.exact(self.width))
        if factors.max() == np.inf:
            raise ValueError(
                f"X is too small to scale in {row_name(factors.argmax())}: rescale it."
            )
        if not factors.all():
            self.weights = (factors != 0) * (1.0 if self.weights is None else self.weights)
        return factors
