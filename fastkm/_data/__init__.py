"""Checked rows, behind one interface: dense, sparse, in frames or on Dask workers."""

from typing import Any

from .dense import DenseRows
from .incomplete import with_missing
from .local import local_rows
from .rows import Rows
from .source import Source
from .validate import as_matrix, as_weights, is_dask, is_sparse
lazy from .dask import DaskRows

__all__ = ["Rows", "Source", "as_rows", "as_source", "is_dask", "refuse_dask"]

METRICS = ("euclidean", "cosine")


def as_source(
    X: Any, sample_weight: Any, threads: int, metric: str = "euclidean", nan_policy: str = "raise"
) -> Source:
    """What the user passed, ready for passes. Use it in a `with` block, which explains NaN."""
    if nan_policy == "raise" and is_dask(X):
        return DaskRows(X, sample_weight, threads, _is_cosine(metric))
    return as_rows(X, sample_weight, threads, metric, nan_policy)


def as_rows(
    X: Any, sample_weight: Any, threads: int, metric: str = "euclidean", nan_policy: str = "raise"
) -> Rows:
    """The same, for a table on this machine."""
    if nan_policy == "raise":
        return local_rows(X, sample_weight, threads, _is_cosine(metric))
    if nan_policy != "omit":
        raise ValueError(f"nan_policy must be one of ('raise', 'omit'), not {nan_policy!r}.")
    refuse_dask(X, 'nan_policy="omit"', "compute it, or fill in its missing values")
    if _is_cosine(metric) or is_sparse(X):
        other = "sparse rows" if is_sparse(X) else 'metric="cosine"'
        raise ValueError(f'nan_policy="omit" does not work with {other}: fill in missing values.')
    array = as_matrix(X, threads=threads, omits=True)
    return with_missing(DenseRows(array, as_weights(sample_weight, len(array)), threads, False))


def refuse_dask(X: Any, caller: str, instead: str) -> None:
    if is_dask(X):
        raise TypeError(f"{caller} needs rows on this machine, but X is a Dask array: {instead}.")


def _is_cosine(metric: str) -> bool:
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {METRICS}, not {metric!r}.")
    return metric == "cosine"
