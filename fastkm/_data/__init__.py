"""Checked rows, behind one interface: dense, sparse, in frames or on Dask workers."""

from typing import Any

from .local import local_rows
from .rows import Rows
from .source import Source
from .validate import is_dask
lazy from .dask import DaskRows

__all__ = ["Rows", "Source", "as_rows", "as_source", "is_dask", "refuse_dask"]

METRICS = ("euclidean", "cosine")


def as_source(X: Any, sample_weight: Any, threads: int, metric: str = "euclidean") -> Source:
    """What the user passed, ready for passes. Use it in a `with` block, which explains NaN."""
    kind = DaskRows if is_dask(X) else local_rows
    return kind(X, sample_weight, threads, _is_cosine(metric))


def as_rows(X: Any, sample_weight: Any, threads: int, metric: str = "euclidean") -> Rows:
    """The same, for a table on this machine."""
    return local_rows(X, sample_weight, threads, _is_cosine(metric))


def refuse_dask(X: Any, caller: str, instead: str) -> None:
    if is_dask(X):
        raise TypeError(f"{caller} needs rows on this machine, but X is a Dask array: {instead}.")


def _is_cosine(metric: str) -> bool:
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {METRICS}, not {metric!r}.")
    return metric == "cosine"
