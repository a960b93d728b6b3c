"""Checked input, behind one interface."""

from typing import Any

from .._types import Array
from ._dense import DenseRows
from ._local import local_rows
from ._partition import Partition
from ._rows import Rows, are_counts
from ._source import Assignment, Source
from ._validate import as_centers, is_dask
lazy from ._dask import DaskRows
lazy from ._dask_partition import DaskPartition

__all__ = [
    "Assignment",
    "DenseRows",
    "Partition",
    "Rows",
    "Source",
    "are_counts",
    "as_centers",
    "as_rows",
    "as_source",
    "assign",
    "is_dask",
    "refuse_dask",
]

METRICS = ("euclidean", "cosine")


def as_source(X: Any, sample_weight: Any, threads: int, metric: str = "euclidean") -> Source:
    """What the user passed, ready for passes. Use it in a `with` block, which explains NaN."""
    if not is_dask(X):
        return as_rows(X, sample_weight, threads, metric)
    return DaskRows(X, sample_weight, threads, _is_cosine(metric))


def as_rows(X: Any, sample_weight: Any, threads: int, metric: str = "euclidean") -> Rows:
    """The same, for a table on this machine."""
    return local_rows(X, sample_weight, threads, _is_cosine(metric))


def assign(rows: Source, centers: Array, reused: bool = True) -> Assignment:
    """Label every row with its nearest centre, where the rows are."""
    if isinstance(rows, Rows):
        return Partition(rows, centers, reused)
    return DaskPartition(rows, centers)


def refuse_dask(X: Any, caller: str, instead: str) -> None:
    if is_dask(X):
        raise TypeError(f"{caller} needs rows on this machine, but X is a Dask array: {instead}.")


def _is_cosine(metric: str) -> bool:
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {METRICS}, not {metric!r}.")
    return metric == "cosine"
