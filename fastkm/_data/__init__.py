"""Checked input, behind one interface."""

from typing import Any

from ._dense import DenseRows
from ._partition import Partition
from ._validate import as_centers, as_matrix, as_weights

__all__ = ["DenseRows", "Partition", "as_centers", "as_rows"]

METRICS = ("euclidean", "cosine")


def as_rows(X: Any, sample_weight: Any, threads: int, metric: str = "euclidean") -> DenseRows:
    """What the user passed, ready for passes. Use it in a `with` block, which explains NaN."""
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {METRICS}, not {metric!r}.")
    array = as_matrix(X, threads=threads)
    return DenseRows(array, as_weights(sample_weight, len(array)), threads, metric == "cosine")
