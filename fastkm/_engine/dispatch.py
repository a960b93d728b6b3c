"""Sends work to where the rows are: this machine, or Dask's workers."""

from .._data import Rows, Source
from .._runtime import cost
from .._runtime.types import Array
from . import nearest
from .assignment import Assignment
from .local import LocalAssignment
from .tiny import TinyAssignment
from .trimmed import TrimmedAssignment
lazy from . import dask


def assign(rows: Source, centers: Array, reused: bool = True, trim: float = 0) -> Assignment:
    """Label and sum every row. Unless `reused`, no other pass is expected."""
    if not isinstance(rows, Rows):
        return dask.DaskAssignment(rows, centers)
    if trim:
        return TrimmedAssignment(rows, centers, trim)
    if not rows.sparse and cost.is_tiny(rows.n, len(centers), rows.d):
        return TinyAssignment(rows, centers)
    return LocalAssignment(rows, centers, reused)


def labels(rows: Source, centers: Array) -> Array:
    return nearest.labels(rows, centers) if isinstance(rows, Rows) else dask.labels(rows, centers)


def inertia(rows: Source, centers: Array) -> float:
    return nearest.inertia(rows, centers) if isinstance(rows, Rows) else dask.inertia(rows, centers)


def distances(rows: Source, centers: Array) -> Array:
    if isinstance(rows, Rows):
        return nearest.distances(rows, centers)
    return dask.distances(rows, centers)
