"""Each cluster's figures in each column of a table, in passes that Ctrl-C can part."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
lazy import narwhals

from .. import _kernels
from .._data.convert import is_small_float
from .._data.frames import as_frame
from .._data.sparse import as_csr
from .._data.validate import as_matrix, is_sparse
from .._data.vectors import as_vectors
from .._runtime.types import Array
from .matching import parts

MOST_CATEGORIES = 50  # of a column: the commonest

# Yields pieces of a table as rows, columns and values, which broadcast against each other.
type Pieces = Callable[[], Iterator[tuple[Array, Any, Array]]]


class Figures(NamedTuple):
    means: Array
    minima: Array
    maxima: Array
    contrasts: Array


def figures(
    pieces: Pieces, d: int, labels: Array, weights: Array, totals: Array, sparse: bool
) -> Figures:
    """Missing values are left out, and those that `sparse` rows lack are zero."""
    k = len(totals)

    def places(rows: Array, columns: Any) -> Array:
        return np.ravel(np.add(labels.take(rows).astype(np.intp) * d, columns, dtype=np.intp))

    cells: Array = np.zeros((k * d, 8))
    minima, maxima, anchors, stored, missed, known, sums, squares = cells.T
    minima[:] = maxima[:] = np.nan
    for rows, columns, values in pieces():
        _kernels.active.widen_ranges(cells, places(rows, columns), values.ravel())
    anchors[:] = np.where(np.isfinite(minima), minima, 0)  # sums about them keep their digits
    for rows, columns, values in pieces():
        each = np.broadcast_to(weights[rows], values.shape).ravel()
        _kernels.active.add_moments(cells, places(rows, columns), values.ravel(), each)
    with np.errstate(all="ignore"):
        has_zeros = sparse & (stored < np.repeat(np.bincount(labels, minlength=k), d))
        zeros = has_zeros * np.maximum(np.repeat(totals, d) - known - missed, 0)
        means = anchors * (known / (known + zeros)) + sums / (known + zeros)
        shifts = means - anchors
        errors = squares - 2 * shifts * sums + known * shifts**2 + zeros * means**2
    np.fmin(minima, 0, out=minima, where=has_zeros)
    np.fmax(maxima, 0, out=maxima, where=has_zeros)
    means, minima, maxima, errors, known = (
        each.reshape(k, d) for each in (means, minima, maxima, errors, known + zeros)
    )
    return Figures(means, minima.copy(), maxima.copy(), contrasts(means, errors, known))


def contrasts(means: Array, errors: Array, weights: Array) -> Array:
    """Each cluster's mean less that of the other rows, over the column's standard deviation."""
    with np.errstate(all="ignore"):
        gaps: Array = means - np.fmin.reduce(means, axis=0)  # exactly zero in a constant column
        total: Array = weights.sum(axis=0)
        gaps -= np.nansum(weights * gaps, axis=0) / total
        squares: Array = errors + weights * gaps**2
        spread: Array = np.sqrt(np.nansum(squares, axis=0) / total)
        gaps *= total / (total - weights) / spread
    gaps[~np.isfinite(gaps)] = 0
    return gaps


def categories_of(
    X: Any, labels: Array, weights: Array, totals: Array
) -> Iterator[tuple[str, list[str], Array]]:
    """The commonest values of each text or categorical column, and their shares of each cluster."""
    frame, k = as_frame(X), len(totals)
    for series in () if frame is None else frame.iter_columns():
        if type(series.dtype).__name__ not in ("String", "Categorical", "Enum"):
            continue
        text = series.filter(~series.is_null()).cast(narwhals.String).alias("value")
        counted = text.value_counts(name="count").sort("count", "value", descending=[True, False])
        if 2 * len(counted) > len(text) > MOST_CATEGORIES or not len(text):
            continue  # names or free text
        values = counted["value"].head(MOST_CATEGORIES).to_list()
        codes = text.replace_strict(
            values, range(len(values)), default=len(values), return_dtype=narwhals.Int64
        )
        present, width = ~series.is_null().to_numpy(), len(values) + 1
        table = np.bincount(
            labels[present] * np.intp(width) + codes.to_numpy(), weights[present], k * width
        )
        with np.errstate(invalid="ignore"):
            yield str(series.name), values, table.reshape(k, width)[:, :-1] / totals[:, None]


def numbers_of(X: Any) -> tuple[int, list[str], Pieces]:
    """The number of rows, and the names and values of the columns that hold numbers."""
    if (frame := as_frame(X)) is not None:
        kept = [
            s for s in frame.iter_columns() if s.dtype.is_numeric() or s.dtype == narwhals.Boolean
        ]

        def of_frame() -> Iterator[tuple[Array, Any, Array]]:
            for part in parts(len(frame), 1):
                rows = np.arange(*part.indices(len(frame)))
                for j, series in enumerate(kept):
                    yield rows, j, series[part].cast(narwhals.Float64).to_numpy()

        return len(frame), [str(series.name) for series in kept], of_frame

    table: Any = as_csr(X, threads=1) if is_sparse(X) else _as_array(X)
    n, d = table.shape

    def of_sparse() -> Iterator[tuple[Array, Any, Array]]:
        for part in parts(n, table.nnz // n):
            piece = table[part]
            rows = np.arange(*part.indices(n)).repeat(np.diff(piece.indptr))
            yield rows, piece.indices, piece.data.astype(float)

    def of_dense() -> Iterator[tuple[Array, Any, Array]]:
        for part in parts(n, d):
            values = np.ma.filled(table[part].astype(np.float64, copy=False), np.nan)
            yield np.arange(*part.indices(n))[:, None], np.arange(d), values

    return n, [f"x{j}" for j in range(d)], of_sparse if is_sparse(X) else of_dense


def _as_array(X: Any) -> Array:
    vectors = as_vectors(X)
    array = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X if vectors is None else vectors)
    if array.dtype == object:
        with suppress(ValueError, TypeError):
            array = as_matrix(X, omits=True)
    if array.ndim != 2 or not (array.dtype.kind in "fiub" or is_small_float(array.dtype)):
        raise ValueError(
            "summary needs a data frame or a 2-D array of numbers, but X is a "
            f"{type(X).__name__} that reads as shape {array.shape} and type {array.dtype}."
        )
    return array
