"""A partition of a Dask array: labels and bounds on the workers, and one tally here."""

from functools import partial

import numpy as np

from .. import _kernels
from .._types import Array
from . import _chunk
from ._dask import DaskRows
from ._source import Assignment, Source


class DaskPartition(Assignment):
    """Does what `Partition` does for the Lloyd loop. A move is one round of tasks."""

    rows: DaskRows
    _anchors: Array  # that all chunks take their sums about

    def __init__(self, rows: Source, centers: Array) -> None:
        assert isinstance(rows, DaskRows)
        self.rows = rows
        self.moved = rows.n
        self.centers = centers
        self.tally = _kernels.active.Tally(rows.survey.head.kernel, centers)
        self._sum_afresh()

    @property
    def labels(self) -> Array:
        return self.rows.labels(self.centers)

    def move(self, centers: Array) -> int:
        changes = self.rows.add_up(partial(_chunk.move, self.centers, centers, self._anchors))
        return self._follow(centers, changes)

    def reorder(self, order: Array) -> int:
        changes = self.rows.add_up(partial(_chunk.reorder, self.centers, order, self._anchors))
        head, self._anchors = self.rows.survey.head, self._anchors[order]
        self.tally = _kernels.active.Tally(head.kernel, self.centers, self.tally, order)
        return self._follow(self.centers[order], changes)

    def farthest(self, count: int) -> Array:
        found = self.rows.each(partial(_chunk.farthest, self.centers, self._anchors, count))
        squares, clusters, values = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(-squares, kind="stable")
        firsts = np.sort(np.unique(clusters[order], return_index=True)[1])
        chosen: Array = order.take(firsts[:count])
        return np.asarray(values.take(chosen, axis=0))

    def refresh_sums(self) -> bool:
        found = self.rows.each(partial(_chunk.heaviest, self.centers, self._anchors))
        weights, values = found[0]
        for other_weights, other_values in found[1:]:
            values = np.where((other_weights > weights)[:, None], other_values, values)
            weights = np.maximum(weights, other_weights)
        members = _kernels.active.Rows(values)
        if rounded := self.tally.clear_rounded(members, np.arange(len(values))):
            self._sum_afresh()
        return rounded

    def _follow(self, centers: Array, changes: Array) -> int:
        self.centers, self.moved = centers, int(changes[-1])
        self.tally.table[:] += changes[:-1]
        if self.tally.review():
            self._sum_afresh()
        return self.moved

    def _sum_afresh(self) -> None:
        """Sum all rows about the tally's anchors, and again for as long as that moves them."""
        while True:
            self._anchors = self.tally.anchors
            start = partial(_chunk.start, self.centers, self._anchors)
            self.tally.table[:] = self.rows.add_up(start)[:-1]
            if not self.tally.review():
                return
