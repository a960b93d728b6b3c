"""A partition of a Dask array: labels and bounds on the workers, and one tally here."""

from __future__ import annotations

from functools import partial

import numpy as np

from .. import _kernels
from .._types import Array
from . import _chunk
from ._dask import DaskRows
from ._dense import DenseRows
from ._source import Assignment, Source


class DaskPartition(Assignment):
    """Does what `Partition` does for the Lloyd loop. A move is one round of tasks."""

    rows: DaskRows
    _anchors: Array  # that all chunks take their sums about

    def __init__(self, rows: Source, centers: Array) -> None:
        assert isinstance(rows, DaskRows)
        self.rows = rows
        self.moved = rows.n
        self._start(centers)

    @property
    def labels(self) -> Array:
        return self.rows.labels(self.centers)

    def move(self, centers: Array) -> int:
        changes = self.rows.add_up(partial(_chunk.move, self.centers, centers, self._anchors))
        return self._follow(centers, changes)

    def reorder(self, order: Array) -> int:
        changes = self.rows.add_up(partial(_chunk.reorder, self.centers, order, self._anchors))
        head, self._anchors = self.rows.survey.head, self._anchors[order]
        self.tally = _kernels.active.Tally(head.kernel, self._anchors, self.tally, order)
        return self._follow(self.centers[order], changes)

    def farthest(self, count: int) -> Array:
        found = self.rows.each(partial(_chunk.farthest, self.centers, self._anchors, count))
        squares, clusters, values = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(-squares, kind="stable")
        firsts = np.sort(np.unique(clusters[order], return_index=True)[1])
        return np.asarray(values[order[firsts[:count]]])

    def _follow(self, centers: Array, changes: Array) -> int:
        self.centers, self.moved = centers, int(changes[-1])
        self.tally.table[:] += changes[:-1]
        if self.tally.review():
            self._start(centers)
        return self.moved

    def _start(self, centers: Array) -> None:
        """Sum all rows about the centres or, where that loses their digits, about their means."""
        head, kernels = self.rows.survey.head, _kernels.active
        self.centers = self._anchors = centers
        while True:
            sums = self.rows.add_up(partial(_chunk.start, centers, self._anchors))[:-1]
            self.tally = kernels.Tally(head.kernel, self._anchors)
            self.tally.table[:] = sums
            if not self.tally.review():
                return
            anchors = self._anchors.astype(np.float64)
            unscaled = kernels.Tally(DenseRows(anchors, None, 1, False).kernel, anchors)
            unscaled.table[:] = sums
            self._anchors = unscaled.means(anchors)[0]
