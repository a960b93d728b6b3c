"""A column of vectors, as embeddings are stored, read as a table with a row for each vector."""

from importlib import import_module
from typing import Any

import numpy as np

from .._runtime.types import Array

VECTORS = np.ndarray, list, tuple


def as_vectors(X: Any, name: str = "X") -> Any:
    """The rows of a series of vectors, or of a frame with no other column; otherwise None.

    They are an array, which shares the column's memory where that is in one piece, or a list.
    """
    library = type(X).__module__.partition(".")[0]
    if library not in ("pyarrow", "polars", "pandas") and not isinstance(X, np.ndarray):
        return None
    column = _only_column(X, library)
    if not holds_vectors(column):
        return None
    if library == "polars":
        return _from_polars(column, name)
    if library == "pyarrow" or hasattr(column.dtype, "pyarrow_dtype"):
        return _from_arrow(column, name)
    rows: list[Any] = list(column)
    lengths = [len(row) if isinstance(row, VECTORS) else -1 for row in rows]
    _common_length(np.array(lengths), name)
    return rows


def holds_vectors(column: Any) -> bool:
    if len(getattr(column, "shape", (0,))) != 1:
        return False
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype):
        return dtype.kind == "O" and isinstance(next(iter(column), 0), VECTORS)
    kind = getattr(column, "type", None) or getattr(dtype, "pyarrow_dtype", dtype)
    name = type(getattr(kind, "storage_type", kind)).__name__
    return "List" in name or name == "Array"


def is_vector_frame(X: Any) -> bool:
    return holds_vectors(_only_column(X, type(X).__module__.partition(".")[0]))


def _only_column(X: Any, library: str) -> Any:
    if not hasattr(type(X), "shape") or len(X.shape) != 2 or X.shape[1] != 1:
        return X
    if library == "pandas":
        return X.iloc[:, 0]
    return X.to_series() if library == "polars" else X.column(0) if library == "pyarrow" else X


def _from_polars(column: Any, name: str) -> Any:
    if type(column.dtype).__name__ == "List":
        lengths = column.list.len().cast(int).fill_null(-1).to_numpy()
        column = column.list.to_array(_common_length(lengths, name))
    return column.to_numpy()


def _from_arrow(column: Any, name: str) -> Any:
    pyarrow = import_module("pyarrow")
    if not isinstance(column, pyarrow.Array | pyarrow.ChunkedArray):
        column = pyarrow.array(column)
    if isinstance(column, pyarrow.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    column = getattr(column, "storage", column)
    lengths = import_module("pyarrow.compute").list_value_length(column).fill_null(-1).to_numpy()
    width = _common_length(lengths, name)
    return column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), width)


def _common_length(lengths: Array, name: str) -> int:
    """A length of -1 stands for a missing vector."""
    if not len(lengths):
        raise ValueError(f"{name} has 0 sample(s) while a minimum of 1 is required.")
    if lengths.min() < 0:
        raise ValueError(f"{name} has no vector in row {lengths.argmin()}: drop such rows.")
    if row := (lengths != lengths[0]).argmax():
        raise ValueError(
            f"The rows of {name} differ in length: row 0 has {lengths[0]} values, and row {row} "
            f"has {lengths[row]}."
        )
    return int(lengths[0])
