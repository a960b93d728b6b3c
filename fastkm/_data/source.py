"""What the algorithms ask of rows, wherever they are: a pass, and a sample."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from .. import _kernels
from .._kernels import _cpu
from .._runtime import parallel
from .._runtime.random import RandomGenerator
from .._runtime.threads import default_threads
from .._runtime.types import Array
from . import validate

GATHER_CYCLES = 12  # a value, from beyond the cache

type Draw[R] = Callable[[R, int, RandomGenerator], R]


def widened(vectors: Array, columns: Array | None, n_features: int) -> Array:
    """Vectors in `columns`, with zeros in the others."""
    if columns is None:
        return vectors
    wide = np.zeros((len(vectors), n_features), vectors.dtype)
    wide[:, columns] = vectors
    return wide


class Source[Local = Any]:
    """A checked table and its weights. With `spherical`, each row counts as scaled to length one.

    A `with` block turns the kernels' report of NaN or overflow into an error that says where.
    """

    n: int
    d: int
    n_features: int  # more than d, after `narrowed`
    dtype: type[np.floating[Any]]  # of centres
    width: int  # dense columns that would cost as much as a typical row
    spherical: bool
    columns: Array | None = None  # that are left after `narrowed`
    sparse = False
    incomplete = False  # whether values are missing
    on_disk = False  # then passes go through the rows in order, and keep no copy of them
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
        return 0 if not self.spherical else 2.0**-80 if self.dtype is np.float64 else 2.0**-44

    @property
    @abstractmethod
    def total_weight(self) -> float: ...

    @property
    @abstractmethod
    def observations(self) -> float:
        """Whole weights count rows. Others are worth Kish's effective sample size."""

    @abstractmethod
    def first(self) -> Array:
        """A row that can be a centre: with `spherical`, one that is not zero."""

    @abstractmethod
    def local(self) -> Local:
        """All rows, on this machine. For tables that are known to be small."""

    @abstractmethod
    def drawn(self, draw: Draw[Local], size: int, rng: RandomGenerator) -> Local:
        """About `size` rows on this machine, chosen by `draw` where the rows are."""

    @abstractmethod
    def read_only(self) -> Any:
        """The rows, for a user's callable."""

    @abstractmethod
    def extremes(self) -> Array:
        """Dense rows that include each column's least and greatest value."""

    @abstractmethod
    def explain(self) -> ValueError:
        """The error for a value that is not finite or too large."""

    def __enter__(self) -> Self:
        self._float_mode = _cpu.keep_denormals()
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _cpu.restore_mode(self._float_mode)
        if kind is _kernels.active.NotFinite:
            raise self.explain() from None

    def narrowed(self, *vectors: Array, also: Iterable[Array] = ()) -> Self:
        """Sparse rows less the columns that neither they nor `vectors` use, if those are most.

        `also` holds the numbers of columns to keep.
        """
        return self

    def narrow(self, vectors: Array) -> Array:
        """Vectors in these rows' columns."""
        if (columns := self.columns) is None:
            return vectors
        narrow = np.empty((len(vectors), self.d), vectors.dtype)

        def gather(start: int, stop: int) -> None:
            vectors[start:stop].take(columns, 1, narrow[start:stop], "clip")

        parallel.split(gather, len(vectors), narrow.size * GATHER_CYCLES, self.threads, step=1)
        return narrow

    def widen(self, vectors: Array) -> Array:
        return widened(vectors, self.columns, self.n_features)

    def require(self, k: int) -> None:
        """Refuse rows that cannot make k clusters."""
        if k > self.n:
            raise ValueError(f"n_samples={self.n} should be >= n_clusters={k}.")
        if self.spherical and self.total_weight == 0:
            raise ValueError("Every row of positive weight is zero, so none has a direction.")

    def check_spread(self, inertia: float, *others: Array) -> None:
        """A vanishing inertia is a perfect fit or an underflow. `others` stand for earlier rows."""
        weight = self.total_weight / self.n
        if inertia <= self.n * max(weight, 1) * validate.SMALLEST_SQUARE and not self.spherical:
            validate.check_spread([self.extremes(), *others], min(weight, 1))

    def on_one_thread(self) -> Self:
        alone = copy.copy(self)
        alone._threads = 1
        vars(alone).pop("kernel", None)
        return alone
