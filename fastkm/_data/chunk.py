"""One chunk of a Dask array, on the worker that holds it.

Every task is a function of its arguments alone, so Dask may run it anywhere and any number of
times. What a `Chunk` remembers between tasks only saves work.
"""

import copy
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._kernels import _cpu
from .._runtime.random import generator
from .._runtime.types import Array
from .local import local_rows
from .origin import chunk_start
from .rows import Rows, are_counts
from .source import Draw

type Task[T] = Callable[[Chunk, Rows], T]


class NotFinite(ValueError):
    """Stands in for the kernels' error, whose build another machine may be unable to load."""


class Facts(NamedTuple):
    n: int
    is_refused: bool = False
    first: Any = None  # row, as it is stored
    weight: float = 0
    squares: float = 0  # of the weights
    heaviest: float = 1
    are_counts: bool = True


class Chunk:
    """Goes with a chunk of a Dask array for as long as a fit lasts."""

    def __init__(self, spherical: bool, values: Any, weights: Array | None = None) -> None:
        self.weights, self.spherical = weights, spherical
        self.kept: dict[str, Any] = {}  # for as long as Dask keeps these very values
        self._seen: Callable[[], Any] | None = weakref.ref(values)
        try:
            self.facts = self._survey(values) if values.shape[0] else Facts(0)
        except ValueError, TypeError:  # explained once the rows before are counted
            self.facts = Facts(values.shape[0], is_refused=True)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_seen": None, "kept": {}}

    def opened(self, values: Any) -> tuple[Chunk, Rows]:
        """The rows, and who may keep them: this chunk only if Dask keeps the values too."""
        keeper = self
        if self._seen is None or self._seen() is not values:
            self._seen, self.kept = weakref.ref(values), {}
            keeper = copy.copy(self)
        if (rows := keeper.kept.get("rows")) is None:
            rows = keeper.kept["rows"] = self._open(values)
        return keeper, rows

    def explain(self, values: Any, first_row: int) -> Exception:
        """The error for a value that cannot be read or is not finite."""
        with chunk_start.set(first_row):
            try:
                return self._open(values).explain()
            except (ValueError, TypeError) as error:
                return error.with_traceback(None)

    def _open(self, values: Any) -> Rows:
        return local_rows(values, self.weights, 1, self.spherical, whole=False)

    def _survey(self, values: Any) -> Facts:
        rows = self._open(values)
        first = rows.subset(rows.first_index()).array
        if (weights := rows.weights) is None:
            return Facts(rows.n, first=first, weight=rows.n, squares=rows.n)
        return Facts(
            rows.n,
            first=first,
            weight=rows.total_weight,
            squares=float(weights @ weights),
            heaviest=1 if self.weights is None else float(np.max(self.weights)),
            are_counts=are_counts(weights),
        )


def run[T](task: Task[T], chunk: Chunk, values: Any) -> T:
    task = copy.deepcopy(task)  # arrays that came over the network may be unaligned
    mode = _cpu.keep_denormals()
    try:
        return task(*chunk.opened(values))
    except _kernels.active.NotFinite:
        raise NotFinite from None
    finally:
        _cpu.restore_mode(mode)


def sample(draw: Draw[Rows], size: int, seed: int, chunk: Chunk, rows: Rows) -> tuple[Any, Array]:
    """About `size` rows, and their weights."""
    return whole(chunk, draw(rows, size, generator(seed)) if size < rows.n else rows)


def whole(chunk: Chunk, rows: Rows) -> tuple[Any, Array]:
    return rows.array, np.ones(rows.n) if rows.weights is None else rows.weights


def extremes(chunk: Chunk, rows: Rows) -> Array:
    values = rows.extremes()
    return np.array([values.min(axis=0), values.max(axis=0)], np.float64)
