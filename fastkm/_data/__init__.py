"""Checked input, behind one interface."""

from typing import Any

from ._dense import DenseRows
from ._partition import Partition
from ._rows import Rows
from ._sparse import SparseRows, as_csr, is_sparse
from ._validate import as_centers, as_matrix, as_weights

__all__ = ["DenseRows", "Partition", "Rows", "as_centers", "as_rows"]

METRICS = ("euclidean", "cosine")


def as_rows(X: Any, sample_weight: Any, threads: int, metric: str = "euclidean") -> Rows:
    """What the user passed, ready for passes. Use it in a `with` block, which explains NaN."""
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {METRICS}, not {metric!r}.")
    kind, array = (
        (SparseRows, as_csr(X)) if is_sparse(X) else (DenseRows, as_matrix(X, threads=threads))
    )
    return kind(array, as_weights(sample_weight, array.shape[0]), threads, metric == "cosine")
