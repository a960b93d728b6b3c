"""What the algorithms ask of rows, wherever they are: a pass, and a sample."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from .. import _kernels, _parallel
from .._kernels import _cpu
from .._threads import default_threads
from .._types import Array, Luck
from . import _validate
lazy from .._kernels._baseline import Tally
lazy from ._rows import Rows

GATHER_CYCLES = 12  # a value, from beyond the cache

type Draw = Callable[[Rows, int, Luck], Rows]


def widened(centers: Array, columns: Array | None, n_features: int) -> Array:
    """Centres in `columns`, with zeros in the others."""
    if columns is None:
        return centers
    wide = np.zeros((len(centers), n_features), centers.dtype)
    wide[:, columns] = centers
    return wide


class Assignment(ABC):
    """Rows assigned to centres, as the Lloyd loop sees them. `Partition` explains each part."""

    rows: Source
    centers: Array
    tally: Tally
    moved: int
    _variance: float | None = None

    @property
    @abstractmethod
    def labels(self) -> Array: ...

    @abstractmethod
    def move(self, centers: Array) -> int: ...

    @abstractmethod
    def reorder(self, order: Array) -> int: ...

    @abstractmethod
    def farthest(self, count: int) -> Array: ...

    @abstractmethod
    def refresh_sums(self) -> bool:
        """Sum afresh where rounding could show in a mean, as -1e-17 for 0; return if anywhere."""

    @property
    def inertia(self) -> float:
        return self.tally.inertia(self.centers)

    def exact_means(self, dtype: Any = None) -> Array:
        """Means that are fit to be returned. This may sum rows afresh."""
        self.refresh_sums()
        return self.tally.means(np.asarray(self.centers, dtype))

    @property
    def variance(self) -> float:
        """The mean over columns of the rows' weighted variance."""
        if self._variance is None:
            self._variance = self.tally.variance() / self.rows.n_features
        return self._variance


class Source(ABC):
    """A checked table and its weights. With `unit`, each row counts as scaled to length one.

    A `with` block turns the kernels' report of NaN or overflow into an error that says where.
    """

    n: int
    d: int
    n_features: int  # more than d, after `narrowed`
    dtype: type[np.floating[Any]]  # of centres
    width: int  # dense columns that would cost as much as a typical row
    unit: bool
    columns: Array | None = None  # that are left after `narrowed`
    _threads: int

    @property
    def threads(self) -> int:
        self._threads = self._threads or default_threads()
        return self._threads

    @property
    def resolution(self) -> float:
        """The squared distance up to which rounding may part a direction from its centre.

        Running sums keep some 40 bits, and float32 centres 23.
        """
        return 0 if not self.unit else 2.0**-80 if self.dtype is np.float64 else 2.0**-44

    @property
    @abstractmethod
    def total_weight(self) -> float: ...

    @property
    @abstractmethod
    def observations(self) -> float:
        """Whole weights count rows. Others are worth Kish's effective sample size."""

    @abstractmethod
    def first(self) -> Array:
        """A row that can be a centre: with `unit`, one that is not zero."""

    @abstractmethod
    def local(self) -> Rows:
        """All rows, on this machine. For tables that are known to be small."""

    @abstractmethod
    def drawn(self, draw: Draw, size: int, rng: Luck) -> Rows:
        """About `size` rows on this machine, chosen by `draw` where the rows are."""

    @abstractmethod
    def read_only(self) -> Any:
        """The rows, for a user's callable."""

    @abstractmethod
    def labels(self, centers: Array) -> Array:
        """Each row's nearest centre."""

    @abstractmethod
    def inertia(self, centers: Array) -> float:
        """The weighted sum of squared distances to the nearest centre."""

    @abstractmethod
    def distances(self, centers: Array) -> Array:
        """The distance from each row to each centre."""

    @abstractmethod
    def _extremes(self) -> Array:
        """Dense rows that include each column's least and greatest value."""

    @abstractmethod
    def _explain(self) -> ValueError:
        """The error for a value that is not finite or too large."""

    def __enter__(self) -> Self:
        self._float_mode = _cpu.keep_denormals()
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _cpu.restore_mode(self._float_mode)
        if kind is _kernels.active.NotFinite:
            raise self._explain() from None

    def narrowed(self, *centers: Array, also: Iterable[Array] = ()) -> Self:
        """Sparse rows less the columns that neither they nor `centers` use, if those are most.

        `also` holds the numbers of columns to keep.
        """
        return self

    def narrow(self, centers: Array) -> Array:
        """Centres in these rows' columns."""
        if (columns := self.columns) is None:
            return centers
        narrow = np.empty((len(centers), self.d), centers.dtype)

        def gather(start: int, stop: int) -> None:
            centers[start:stop].take(columns, 1, narrow[start:stop], "clip")

        _parallel.split(gather, len(centers), narrow.size * GATHER_CYCLES, self.threads, step=1)
        return narrow

    def widen(self, centers: Array) -> Array:
        return widened(centers, self.columns, self.n_features)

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

    def check_spread(self, inertia: float, *others: Array) -> None:
        """A vanishing inertia is a perfect fit or an underflow. `others` stand for earlier rows."""
        weight = self.total_weight / self.n
        if inertia <= self.n * max(weight, 1) * _validate.SMALLEST_SQUARE and not self.unit:
            _validate.check_spread([self._extremes(), *others], min(weight, 1))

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
        alone._threads = 1
        return alone
