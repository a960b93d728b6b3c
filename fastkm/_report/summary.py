"""Clusters described in the units and names of a table."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
lazy import narwhals

from .._data import refuse_dask
from .._data.convert import is_small_float
from .._data.frames import as_frame
from .._data.sparse import as_csr
from .._data.validate import is_sparse
from .._data.vectors import as_vectors
from .._runtime.errors import not_fitted, plain
from .._runtime.public import PICKLE_FORMAT, public, stored_format
from .._runtime.types import Array
from .matching import labels_of, parts
from .table import Table, digits_to_part, number, shown_rows

# Given each row's offset in a table of clusters by columns, yields pieces of (cells, values).
type Pieces = Callable[[Callable[[slice], Array]], Iterator[tuple[Array, Array]]]

MOST_COLUMNS = 12  # printed; the arrays hold them all


@public
class Summary(NamedTuple):
    """Each cluster's size and share of the rows, and its mean and range in each column.

    `means`, `minima` and `maxima` have a row for each cluster and a column for each name in
    `columns`. Missing values are left out; NaN stands where a cluster has no others.

    Examples
    --------
    >>> X = [[0], [2], [9]]
    >>> KMeans(2).fit(X).summary(X).means.tolist()
    [[1.0], [9.0]]
    """

    columns: list[str]
    sizes: Array
    shares: Array
    means: Array
    minima: Array
    maxima: Array

    def to_dict(self) -> dict[str, Array]:
        """Return the figures as columns, for ``pandas.DataFrame`` or ``polars.DataFrame``.

        Examples
        --------
        >>> X = [[0], [2], [9]]
        >>> KMeans(2).fit(X).summary(X).to_dict()["x0 mean"].tolist()
        [1.0, 9.0]
        """
        table = {"cluster": np.arange(len(self.sizes)), "size": self.sizes, "share": self.shares}
        for j, name in enumerate(self.columns):
            for figure, values in ("mean", self.means), ("min", self.minima), ("max", self.maxima):
                table[f"{name} {figure}"] = values[:, j]
        return table

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def __getstate__(self) -> dict[str, int]:
        return {"format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, int]) -> None:
        stored_format(state)

    def _table(self) -> Table:
        names = self.columns[:MOST_COLUMNS]
        header = ["cluster", "size", "share", *map(plain, names)]
        shown = shown_rows(len(self.sizes))
        means = self.means[[i for i in shown if i is not None], : len(names)]
        digits = [digits_to_part(column) for column in means.T]
        rows = [
            ["..."] * len(header)
            if i is None
            else [str(i), f"{self.sizes[i]:,}", f"{self.shares[i]:.1%}"]
            + [self._cell(i, j, n) for j, n in enumerate(digits)]
            for i in shown
        ]
        hidden = len(self.columns) - len(names)
        more = f" {hidden} more columns are in to_dict()." if hidden else ""
        return Table(header, rows, "Columns show: mean (least to greatest)." + more)

    def _cell(self, i: int, j: int, digits: int) -> str:
        mean, least, most = (
            number(a[i, j], digits) for a in (self.means, self.minima, self.maxima)
        )
        return mean and f"{mean} ({least} to {most})"


def summarize(model: Any, X: Any, threads: int) -> Summary:
    """Describe the clusters by X: any table with the training rows."""
    if not hasattr(model, "cluster_centers_"):
        raise not_fitted(model)
    refuse_dask(X, "summary", "pass X.compute(), or group its rows by labels_ in Dask")
    n, names, pieces = _numbers_of(X)
    labels, k, d = labels_of(model, X, n, threads), len(model.cluster_centers_), len(names)
    sizes = np.bincount(labels, minlength=k)

    def offsets(part: slice) -> Array:
        return labels[part] * np.intp(d)

    minima, maxima = np.full((2, k * d), np.nan)
    sums, known, stored = np.zeros((3, k * d))
    for cells, values in pieces(offsets):
        np.fmin.at(minima, cells, values)
        np.fmax.at(maxima, cells, values)
    anchors = np.where(np.isfinite(minima), minima, 0)  # sums about them keep their digits
    with np.errstate(invalid="ignore", over="ignore"):
        for cells, values in pieces(offsets):
            if is_sparse(X):
                np.add.at(stored, cells, 1.0)
            if (missing := np.isnan(values)).any():
                cells, values = cells[~missing], values[~missing]
            np.add.at(sums, cells, values - anchors[cells])
            np.add.at(known, cells, 1.0)
        zeros = np.repeat(sizes, d) - stored if is_sparse(X) else stored
        means = anchors * (known / (known + zeros)) + sums / (known + zeros)
    np.fmin(minima, 0, out=minima, where=zeros > 0)
    np.fmax(maxima, 0, out=maxima, where=zeros > 0)
    return Summary(names, sizes, sizes / n, *(a.reshape(k, d) for a in (means, minima, maxima)))


def _numbers_of(X: Any) -> tuple[int, list[str], Pieces]:
    """The number of rows, and the names and values of the columns that hold numbers."""
    if (frame := as_frame(X)) is not None:
        kept = [
            s for s in frame.iter_columns() if s.dtype.is_numeric() or s.dtype == narwhals.Boolean
        ]

        def of_frame(offsets: Callable[[slice], Array]) -> Iterator[tuple[Array, Array]]:
            for part in parts(len(frame), 1):
                first = offsets(part)
                for j, series in enumerate(kept):
                    yield first + j, series[part].cast(narwhals.Float64).to_numpy()

        return len(frame), [str(series.name) for series in kept], of_frame

    table: Any = as_csr(X, threads=1) if is_sparse(X) else _as_array(X)
    n, d = table.shape

    def of_sparse(offsets: Callable[[slice], Array]) -> Iterator[tuple[Array, Array]]:
        for part in parts(n, table.nnz // n):
            rows = table[part]
            yield offsets(part).repeat(np.diff(rows.indptr)) + rows.indices, rows.data.astype(float)

    def of_dense(offsets: Callable[[slice], Array]) -> Iterator[tuple[Array, Array]]:
        for part in parts(n, d):
            values = np.ma.filled(table[part].astype(np.float64, copy=False), np.nan)
            yield (offsets(part)[:, None] + np.arange(d)).ravel(), values.ravel()

    return n, [f"x{j}" for j in range(d)], of_sparse if is_sparse(X) else of_dense


def _as_array(X: Any) -> Array:
    vectors = as_vectors(X)
    array = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X if vectors is None else vectors)
    if array.ndim != 2 or not (array.dtype.kind in "fiub" or is_small_float(array.dtype)):
        raise ValueError(
            "summary needs a data frame or a 2-D array of numbers, but X is a "
            f"{type(X).__name__} that reads as shape {array.shape} and type {array.dtype}."
        )
    return array
