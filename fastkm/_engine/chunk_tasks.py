"""What a Dask worker does with one chunk and the centres."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data import Rows
from .._data.chunk import Chunk
from .._data.local import local_rows
from .._data.origin import chunk_start
from .._runtime.types import Array
from . import nearest
from .local import LocalAssignment
lazy from .._kernels.targets.baseline import ClusterSums


class ChunkAssignment(LocalAssignment):
    """`changes` holds what the last pass adds to sums about `anchors`, which all chunks share."""

    def __init__(self, rows: Rows, centers: Array, anchors: Array) -> None:
        self.anchors = anchors
        self._table: Array | float = 0.0
        super().__init__(rows, centers)

    def reorder(self, order: Array) -> int:
        self.anchors = self.anchors[order]
        self._table = np.reshape(self._table, (len(order), -1))[order].ravel()
        return super().reorder(order)

    def report(self) -> Array:
        """What the last pass did to the sums, and last how many rows it moved."""
        return np.append(self.changes, self.moved)

    def _blank_sums(self) -> ClusterSums:
        sums = super()._blank_sums()
        sums.anchors = self.anchors
        return sums

    def _update_sums(self) -> None:
        self.sums = self._blank_sums()
        super()._update_sums()

    def _review(self) -> None:
        self.changes = self.sums.table.copy()
        # The chunk's own sums only guide its bounds, so worn ones need not be summed afresh.
        self._table = self.sums.table[:] = self._table + self.changes
        self.sums.review()


def start(centers: Array, anchors: Array, chunk: Chunk, rows: Rows) -> Array:
    """Report the sums of all rows."""
    assignment = ChunkAssignment(rows, centers, anchors)
    report = assignment.report()
    chunk.kept["assignment"] = assignment
    return report


def on_assignment[T](
    task: Callable[[ChunkAssignment], T], centers: Array, anchors: Array, chunk: Chunk, rows: Rows
) -> T:
    """Run a task on the assignment to `centers`. Labels are exact, so a new one equals one kept."""
    kept: ChunkAssignment | None = chunk.kept.pop("assignment", None)
    if not (
        kept and np.array_equal(kept.centers, centers) and np.array_equal(kept.anchors, anchors)
    ):
        kept = ChunkAssignment(rows, centers, anchors)
    result = task(kept)
    chunk.kept["assignment"] = kept
    return result


def move(centers: Array, assignment: ChunkAssignment) -> Array:
    assignment.move(centers)
    return assignment.report()


def reorder(order: Array, assignment: ChunkAssignment) -> Array:
    assignment.reorder(order)
    return assignment.report()


def farthest(count: int, assignment: ChunkAssignment) -> tuple[Array, Array, Array]:
    """The chunk's farthest rows: their squared distances, clusters and values."""
    squares, indices = assignment.outliers(count)
    return squares, assignment.labels[indices], assignment.rows.take(indices)


def heaviest(assignment: ChunkAssignment) -> tuple[Array, Array]:
    """The weight and the values of each cluster's heaviest row."""
    weights, indices = assignment.heaviest()
    return weights, assignment.rows.take(indices)


def inertia(centers: Array, chunk: Chunk, rows: Rows) -> float:
    return nearest.inertia(rows, centers)


def against(
    centers: Array, spherical: bool, starts: Array, empty: Array, values: Any, block_id: Any
) -> Array:
    """A chunk's labels or, where `empty` has two dimensions, its distances."""
    if not values.shape[0]:
        return empty
    measure, first_row = (
        nearest.labels if empty.ndim == 1 else nearest.distances,
        starts[block_id[0]],
    )
    try:
        with (
            chunk_start.set(int(np.nan_to_num(first_row))),
            local_rows(values, None, 1, spherical) as rows,
        ):
            return measure(rows, centers.copy())  # aligned
    except (ValueError, TypeError) as error:
        if np.isnan(first_row):
            raise type(error)(f"In chunk {block_id[0]}, {error}") from None
        raise
