"""Work on a Dask array: labels and bounds stay on the workers, and the sums come here."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import _kernels
from .._data.chunk import Task
from .._data.dask import DaskRows
from .._runtime.types import Array
from . import chunk_tasks
from .assignment import Assignment


def labels(rows: Any, centers: Array) -> Array:
    return _lazy(rows, centers, np.empty(0, np.int32), drop_axis=1)


def distances(rows: Any, centers: Array) -> Array:
    empty = np.empty((0, len(centers)), np.result_type(rows.dtype, centers))
    return _lazy(rows, centers, empty, chunks=(rows.array.chunks[0], (len(centers),)))


def inertia(rows: Any, centers: Array) -> float:
    total: float = sum(rows.each(partial(chunk_tasks.inertia, centers)))
    if total == math.inf:
        raise rows.explain()
    return total


def _lazy(rows: DaskRows, centers: Array, empty: Array, **layout: Any) -> Array:
    starts = np.cumsum([0, *rows.array.chunks[0]])
    task = partial(chunk_tasks.against, centers.copy(), rows.spherical, starts, empty)
    lazy: Array = rows.array.map_blocks(task, meta=empty, **layout)
    return lazy


class DaskAssignment(Assignment):
    """A move is one round of tasks."""

    rows: DaskRows
    _anchors: Array  # that all chunks take their sums about

    def __init__(self, rows: Any, centers: Array) -> None:
        self.rows = rows
        self.moved = rows.n
        self.centers = centers
        self.sums = _kernels.active.ClusterSums(rows.survey.head.kernel, centers)
        self._sum_afresh()

    @property
    def labels(self) -> Array:
        return labels(self.rows, self.centers)

    def move(self, centers: Array) -> int:
        changes = self.rows.add_up(self._task(partial(chunk_tasks.move, centers)))
        return self._follow(centers, changes)

    def reorder(self, order: Array) -> int:
        changes = self.rows.add_up(self._task(partial(chunk_tasks.reorder, order)))
        head, self._anchors = self.rows.survey.head, self._anchors[order]
        self.sums = _kernels.active.ClusterSums(head.kernel, self.centers, self.sums, order)
        return self._follow(self.centers[order], changes)

    def farthest(self, count: int) -> Array:
        found = self.rows.each(self._task(partial(chunk_tasks.farthest, count)))
        squares, clusters, values = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(-squares, kind="stable")
        firsts = np.sort(np.unique(clusters[order], return_index=True)[1])
        chosen: Array = order.take(firsts[:count])
        return np.asarray(values.take(chosen, axis=0))

    def refresh_sums(self) -> bool:
        found = self.rows.each(self._task(chunk_tasks.heaviest))
        weights, values = found[0]
        for other_weights, other_values in found[1:]:
            values = np.where((other_weights > weights)[:, None], other_values, values)
            weights = np.maximum(weights, other_weights)
        members = _kernels.active.Rows(values)
        if rounded := self.sums.clear_rounded(members, np.arange(len(values))):
            self._sum_afresh()
        return rounded

    def _task[T](self, task: Callable[[chunk_tasks.ChunkAssignment], T]) -> Task[T]:
        return partial(chunk_tasks.on_assignment, task, self.centers, self._anchors)

    def _follow(self, centers: Array, changes: Array) -> int:
        self.centers, self.moved = centers, int(changes[-1])
        self.sums.table[:] += changes[:-1]
        if self.sums.review():
            self._sum_afresh()
        return self.moved

    def _sum_afresh(self) -> None:
        """Sum all rows about the anchors, and again for as long as that moves them."""
        while True:
            self._anchors = self.sums.anchors
            start = partial(chunk_tasks.start, self.centers, self._anchors)
            self.sums.table[:] = self.rows.add_up(start)[:-1]
            if not self.sums.review():
                return
