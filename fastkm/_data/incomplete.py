"""Dense rows in which NaN marks a missing value."""

from functools import cached_property, partial

import numpy as np

from .. import _kernels
from .._runtime import parallel
from .._runtime.types import Array
from .convert import TILE_VALUES
from .dense import DenseRows
from .origin import Origin
from .rows import Rows
lazy from .._kernels.targets import baseline


class IncompleteRows(DenseRows):
    """A row taken as a centre has `fill`, the columns' means, for what it lacks."""

    incomplete = True

    def __init__(self, array: Array, weights: Array | None, threads: int, fill: Array) -> None:
        super().__init__(array, weights, threads, spherical=False)
        self.fill, self.width = fill, 2 * self.d

    @cached_property
    def kernel(self) -> baseline.Rows:
        hire, fill = partial(parallel.hire, self._threads), np.nan_to_num(self.fill)
        return _kernels.active.Rows(self.array, self.weights, None, hire, fill)

    def like(self, array: Array, weights: Array | None = None) -> Rows:
        return IncompleteRows(array, weights, self.threads, self.fill)

    def read_only(self) -> Array:
        """With the gaps filled, so that any row can be a centre."""
        return self.take(np.arange(self.n))

    def require(self, k: int) -> None:
        super().require(k)
        if (unseen := np.isnan(self.fill)).any():
            raise ValueError(f"X has no value in column {unseen.argmax()}: drop that column.")

    def explain(self) -> ValueError:
        return Origin("X", omits=True).explain(self.array)


def with_missing(rows: DenseRows) -> DenseRows:
    """The same rows, allowed to lack values. One that lacks them all gets no weight."""
    array, step = rows.array, max(TILE_VALUES // rows.d, 1)
    if array.dtype.kind in "iu":
        return rows
    weights = np.ones(rows.n) if rows.weights is None else rows.weights.copy()

    def survey(start: int) -> tuple[Array, Array, np.bool]:
        tile, each = array[start : start + step].astype(np.float64), weights[start : start + step]
        known = tile == tile
        each *= known.any(axis=1)
        np.copyto(tile, 0, where=~known)
        with np.errstate(all="ignore"):  # the first pass reports what is too large
            return np.einsum("i,ij", each, tile), np.einsum("i,ij", each, known), known.all()

    found = parallel.run(survey, [(start,) for start in range(0, rows.n, step)], rows.threads)
    sums, totals, complete = zip(*found, strict=True)
    if all(complete):
        return rows
    with np.errstate(all="ignore"):
        seen = np.sum(totals, axis=0)
        fill = (np.sum(sums, axis=0) / seen).astype(rows.dtype).astype(np.float64)
    if not np.isfinite(fill[seen > 0]).all():
        raise Origin("X", omits=True).explain(array)
    unweighted = rows.weights is None and weights.all()
    return IncompleteRows(array, None if unweighted else weights, rows.threads, fill)
