"""Tables on this machine: dense or sparse."""

from importlib import import_module
from typing import Any

import numpy as np

from .dense import DenseRows
from .rows import Rows
from .sparse import SparseRows, as_csr
from .validate import as_matrix, as_weights, is_sparse


def local_rows(
    X: Any, sample_weight: Any, threads: int, spherical: bool, whole: bool = True
) -> Rows:
    """Checked rows. Unless they are the `whole` table, their weights may all be zero."""
    kind, array = (
        (SparseRows, as_csr(X, threads))
        if is_sparse(X)
        else (DenseRows, as_matrix(X, threads=threads))
    )
    return kind(array, as_weights(sample_weight, array.shape[0], whole), threads, spherical)


def stack(parts: list[Any]) -> Any:
    """Dense or sparse tables, one under the other. SciPy has no float16."""
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)
    sparse = import_module("scipy.sparse")
    parts = [part.astype(np.float32) if part.dtype == np.float16 else part for part in parts]
    return sparse.vstack([sparse.csr_array(part) for part in parts], "csr")
