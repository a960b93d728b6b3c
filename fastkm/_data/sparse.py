"""Rows held in a SciPy sparse array or matrix, which is never made dense."""

import copy
from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np

from .. import _kernels
from .._runtime import parallel
from .._runtime.types import Array
from . import convert, validate
from .dense import DenseRows
from .origin import Origin
from .rows import Rows
from .validate import is_sparse

MOST_COLUMNS = 2**31 - 1
SCATTER_COST = 4  # a stored value costs about as much as this many dense ones


def as_csr(X: Any, threads: int) -> Any:
    """Float rows with sorted, distinct columns. They share X's arrays where those will do."""
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind not in "fiub":
        validate.as_matrix(np.broadcast_to(np.zeros((), X.dtype), X.shape))  # raises the reason
    if X.shape[1] > MOST_COLUMNS:
        raise ValueError(f"X has {X.shape[1]} columns, and the limit is {MOST_COLUMNS}.")
    csr = X.tocsr()
    csr = type(csr)((csr.data, csr.indices, csr.indptr), shape=X.shape)  # checks may change it
    if not _is_canonical(csr, threads):
        csr.check_format(full_check=True)
        if not csr.has_canonical_format:  # summed in X's own type, as `toarray` does
            csr = csr.copy()
            csr.sum_duplicates()
    values = convert.readable(csr.data[:, None], Origin("X", csr=csr), threads)
    values = np.ascontiguousarray(values, validate.center_type(values)).ravel()
    return type(csr)((values, csr.indices, csr.indptr), shape=X.shape)


def _is_canonical(csr: Any, threads: int) -> bool:
    """SciPy's checks take three passes on one thread, so this vouches for the usual case."""
    if csr.indices.dtype != np.int32:
        return False
    columns, starts = np.ascontiguousarray(csr.indices), np.ascontiguousarray(csr.indptr, np.int32)
    check = partial(_kernels.active.columns_ascend, columns, starts, csr.shape[1])
    return all(parallel.split(check, csr.shape[0], csr.nnz + 10 * csr.shape[0], threads))


class SparseRows(Rows):
    """`array` comes from `as_csr`."""

    sparse = True

    def like(self, array: Any, weights: Array | None = None) -> Rows:
        kind = SparseRows if is_sparse(array) else DenseRows
        return kind(array, weights, self.threads, self.spherical)

    def narrowed(self, *vectors: Array, also: Iterable[Array] = ()) -> Self:
        if self.columns is not None or any(table.shape[1] != self.d for table in vectors):
            return self
        csr, used = self.array, np.zeros(self.d, bool)

        def mark(start: int, stop: int) -> None:
            used[csr.indices[start:stop]] = True

        def listed(start: int, stop: int) -> Array:
            for table in tables:
                _kernels.active.mark_nonzero(table, used, start, stop)
            return start + used[start:stop].nonzero()[0]

        used[:2] = True  # a plot needs two
        for kept in also:
            used[kept] = True
        parallel.split(mark, csr.nnz, csr.nnz * SCATTER_COST, self.threads)
        if csr.nnz > self.d / 2 < np.count_nonzero(used):
            return self
        tables = [table.astype(validate.center_type(table), copy=False) for table in vectors]
        cycles = self.d + sum(table.size for table in tables) / 4
        columns = np.concatenate(parallel.split(listed, self.d, cycles, self.threads), dtype="i")
        return self if len(columns) > self.d / 2 else self.restricted_to(columns)

    def restricted_to(self, columns: Array) -> Self:
        """These rows in `columns`, which must hold all their values."""

        def renumber(start: int, stop: int) -> None:
            indices[start:stop] = numbers[csr.indices[start:stop]]

        csr = self.array
        if csr.nnz < len(columns):
            indices = columns.searchsorted(csr.indices).astype(np.int32)
        else:
            numbers, indices = np.empty(self.d, np.int32), np.empty(csr.nnz, np.int32)
            numbers[columns] = np.arange(len(columns))
            parallel.split(renumber, csr.nnz, csr.nnz * SCATTER_COST, self.threads)
        narrow = copy.copy(self)
        narrow.array = type(csr)((csr.data, indices, csr.indptr), shape=(self.n, len(columns)))
        narrow.d, narrow.columns = len(columns), columns
        narrow._table = narrow._source()
        vars(narrow).pop("kernel", None)
        return narrow

    def read_only(self) -> Any:
        return self.array.copy()

    def _source(self) -> Any:
        csr = self.array
        self.width = SCATTER_COST * csr.nnz // self.n + 1
        columns = np.ascontiguousarray(csr.indices, np.int32)
        return csr.data, columns, np.ascontiguousarray(csr.indptr, np.int64), self.d, self.columns

    def gather(self, indices: Array) -> Any:
        return self.array[indices]

    def extremes(self) -> Array:
        return np.vstack([self.array.min(axis=0).toarray(), self.array.max(axis=0).toarray()])

    def explain(self) -> ValueError:
        names = None if self.columns is None else self.columns.tolist()
        return Origin("X", names, csr=self.array).explain(self.array.data[:, None])
