"""Clusters described in the units and names of a table."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ._data import refuse_dask
from ._data._frames import as_frame
from ._data._sparse import as_csr
from ._data._validate import is_sparse
from ._protocol import not_fitted
from ._table import Table, number, plain, shown_rows
from ._types import Array

if TYPE_CHECKING:
    from ._estimator import KMeans

MOST_COLUMNS = 12  # printed; the arrays hold them all


class Summary(NamedTuple):
    """Each cluster's size and share of the rows, and its mean and range in each column.

    `means`, `minima` and `maxima` have a row for each cluster and a column for each name in
    `columns`. Missing values are left out; NaN stands where a cluster has no others.
    """

    columns: list[str]
    sizes: Array
    shares: Array
    means: Array
    minima: Array
    maxima: Array

    def to_dict(self) -> dict[str, Array]:
        """Return the figures as columns, for ``pandas.DataFrame`` or ``polars.DataFrame``."""
        table = {"cluster": np.arange(len(self.sizes)), "size": self.sizes, "share": self.shares}
        for j, name in enumerate(self.columns):
            for figure, values in ("mean", self.means), ("min", self.minima), ("max", self.maxima):
                table[f"{name} {figure}"] = values[:, j]
        return table

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> Table:
        names = self.columns[:MOST_COLUMNS]
        header = ["cluster", "size", "share", *map(plain, names)]
        rows = [
            ["..."] * len(header)
            if i is None
            else [str(i), f"{self.sizes[i]:,}", f"{self.shares[i]:.1%}"]
            + [self._cell(i, j) for j in range(len(names))]
            for i in shown_rows(len(self.sizes))
        ]
        hidden = len(self.columns) - len(names)
        more = f" {hidden} more columns are in to_dict()." if hidden else ""
        return Table(header, rows, "Columns show: mean (least to greatest)." + more)

    def _cell(self, i: int, j: int) -> str:
        mean, least, most = (number(a[i, j]) for a in (self.means, self.minima, self.maxima))
        return mean and f"{mean} ({least} to {most})"


def summary(model: KMeans, X: Any) -> Summary:
    """Describe the clusters by X: any table with the training rows, in the same order."""
    if not hasattr(model, "cluster_centers_"):
        raise not_fitted(model)
    refuse_dask(X, "summary", "pass X.compute(), or group its rows by labels_ in Dask")
    if is_sparse(X):
        return _sparse_summary(model, as_csr(X, threads=1))
    n, names, columns = _numeric_columns(X)
    labels = _labels(model, X, n)
    sizes = np.bincount(labels, minlength=len(model.cluster_centers_))
    order, used = np.argsort(labels, kind="stable"), sizes > 0
    starts = (sizes.cumsum() - sizes)[used]
    means, minima, maxima = np.full((3, len(sizes), len(names)), np.nan)
    for j, column in enumerate(columns):
        values = np.ma.filled(column[order].astype(np.float64, copy=False), np.nan)
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            sums = np.add.reduceat(np.where(known, values, 0), starts)
            means[used, j] = sums / np.add.reduceat(known, starts, dtype=np.int64)
        minima[used, j] = np.fmin.reduceat(values, starts)
        maxima[used, j] = np.fmax.reduceat(values, starts)
    return Summary(names, sizes, sizes / n, means, minima, maxima)


def _sparse_summary(model: KMeans, csr: Any) -> Summary:
    """The same from the stored values alone. Every other entry counts as zero."""
    (n, d), k = csr.shape, len(model.cluster_centers_)
    labels = _labels(model, csr, n)
    sizes = np.bincount(labels, minlength=k)
    cells = np.repeat(labels * np.int64(d), np.diff(csr.indptr)) + csr.indices
    values, known = csr.data.astype(np.float64), ~np.isnan(csr.data)
    zeros = np.repeat(sizes, d) - np.bincount(cells, minlength=k * d)
    counts = zeros + np.bincount(cells[known], minlength=k * d)
    minima, maxima = np.tile(np.where(zeros, 0, np.nan), (2, 1))
    with np.errstate(invalid="ignore"):
        means = np.bincount(cells[known], values[known], k * d) / counts
    np.fmin.at(minima, cells, values)
    np.fmax.at(maxima, cells, values)
    figures = (figure.reshape(k, d) for figure in (means, minima, maxima))
    return Summary([f"x{j}" for j in range(d)], sizes, sizes / n, *figures)


def _labels(model: KMeans, X: Any, n: int) -> Array:
    """Only `fit` leaves the labels of all rows. For other models, X must be in their units."""
    if hasattr(model, "_stream"):
        return model.predict(X)
    if not hasattr(model, "labels_"):
        labels = model.predict(X)
        sizes = np.bincount(labels, minlength=len(model.cluster_centers_))
        if not np.array_equal(sizes, getattr(model, "cluster_sizes_", sizes)):
            raise ValueError(
                "A model from a sweep keeps no labels, so summary needs the rows that were swept. "
                "For other units, first fit KMeans(k, init=model.cluster_centers_) on those rows."
            )
        return labels
    labels = np.asarray(model.labels_)  # they may be lazy
    if len(labels) != n:
        raise ValueError(
            f"X has {n} rows, but the model was fitted on {len(labels)}: summary needs "
            "the training rows, in the same order."
        )
    return labels


def _numeric_columns(X: Any) -> tuple[int, list[str], Iterable[Array]]:
    """The number of rows, and the names and values of the columns that hold numbers."""
    if (frame := as_frame(X)) is not None:
        import narwhals

        kept = [
            s for s in frame.iter_columns() if s.dtype.is_numeric() or s.dtype == narwhals.Boolean
        ]
        values = (series.cast(narwhals.Float64).to_numpy() for series in kept)
        return len(frame), [str(series.name) for series in kept], values
    array = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if array.ndim != 2 or array.dtype.kind not in "fiub":
        raise ValueError(
            "summary needs a data frame or a 2-D array of numbers, but X is a "
            f"{type(X).__name__} that reads as shape {array.shape} and type {array.dtype}."
        )
    return len(array), [f"x{j}" for j in range(array.shape[1])], array.T
