"""What runs on a Dask worker, for one chunk of rows.

Every task is a function of its arguments alone, so Dask may run it anywhere and any number of
times. What a `Chunk` remembers between tasks only saves work.
"""

import copy
import re
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._kernels import _cpu
from .._types import Array
from ._local import local_rows
from ._partition import Partition
from ._rows import Rows, are_counts
from ._source import Draw
from ._sums import follow


class NotFinite(ValueError):
    """Stands in for the kernels' error, whose build another machine may be unable to load."""


class Facts(NamedTuple):
    n: int
    error: Exception | None = None
    first: Any = None  # row, as it is stored
    weight: float = 0
    squares: float = 0  # of the weights
    heaviest: float = 1
    are_counts: bool = True


class Share(Partition):
    """A chunk's partition. `changes` holds what the last pass adds to sums about `anchors`."""

    _own_sums = True

    def __init__(self, rows: Rows, centers: Array, anchors: Array) -> None:
        self.anchors = anchors
        self._table: Array | float = 0.0
        self._blank = self._blank_tally(rows, centers)
        super().__init__(rows, centers)

    def reorder(self, order: Array) -> int:
        self.anchors = self.anchors[order]
        self._blank = self._blank_tally(self.rows, self.centers)
        self._table = np.reshape(self._table, (len(order), -1))[order].ravel()
        return super().reorder(order)

    def _blank_tally(self, rows: Rows, centers: Array) -> Any:
        tally = _kernels.active.Tally(rows.kernel, centers)
        tally.anchors = self.anchors
        return tally

    def _start(self, task: Callable[..., Any]) -> list[Any]:
        self.tally = self._blank  # a first pass may sum the rows as it goes
        return super()._start(task)

    def _update_sums(self) -> None:
        tally, self._blank = self._blank, self._blank_tally(self.rows, self.centers)
        follow(self.rows, self._labels, tally, len(self.centers), self.moved)
        self.changes = tally.table.copy()
        # The chunk's own sums only guide its bounds, so worn ones need not be summed afresh.
        self._table = tally.table[:] = self._table + self.changes
        tally.review()
        self.tally = tally


class Chunk:
    """Goes with a chunk of a Dask array for as long as a fit lasts."""

    def __init__(self, unit: bool, values: Any, weights: Array | None = None) -> None:
        self.weights, self.unit = weights, unit
        self._seen: Callable[[], Any] | None = weakref.ref(values)
        self._kept: dict[str, Any] = {}
        try:
            self.facts = self._survey(values) if values.shape[0] else Facts(0)
        except (ValueError, TypeError) as error:  # reported once the rows before are counted
            self.facts = Facts(values.shape[0], error.with_traceback(None))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_seen": None, "_kept": {}}

    def opened(self, values: Any) -> tuple[Chunk, Rows]:
        """The rows, and who may keep them: this chunk only if Dask keeps the values too."""
        keeper = self
        if self._seen is None or self._seen() is not values:
            self._seen, self._kept = weakref.ref(values), {}
            keeper = copy.copy(self)
        if (rows := keeper._kept.get("rows")) is None:
            rows = keeper._kept["rows"] = self._open(values)
        return keeper, rows

    def share(self, rows: Rows, centers: Array, anchors: Array) -> Share:
        """The partition by `centers`. Labels are exact, so a new one equals one that was kept."""
        share: Share | None = self._kept.pop("share", None)
        if share and all(
            map(np.array_equal, (share.centers, share.anchors), (centers, anchors), strict=False)
        ):
            return share
        return Share(rows, centers, anchors)

    def keep(self, share: Share) -> None:
        self._kept["share"] = share

    def report(self, share: Share) -> Array:
        """What the share's last pass did to the sums, and last how many rows it moved."""
        result = np.append(share.changes, share.moved)
        self.keep(share)
        return result

    def _open(self, values: Any) -> Rows:
        return local_rows(values, self.weights, 1, self.unit, whole=False)

    def _survey(self, values: Any) -> Facts:
        rows = self._open(values)
        facts = Facts(rows.n, None, rows.subset(rows.first_index()).array, rows.n, rows.n)
        if (weights := rows.weights) is None:
            return facts
        return facts._replace(
            weight=rows.total_weight,
            squares=float(weights @ weights),
            heaviest=1 if self.weights is None else float(np.max(self.weights)),
            are_counts=are_counts(weights),
        )


def run[T](task: Callable[[Chunk, Rows], T], chunk: Chunk, values: Any) -> T:
    task = copy.deepcopy(task)  # arrays that came over the network may be unaligned
    mode = _cpu.keep_denormals()
    try:
        return task(*chunk.opened(values))
    except _kernels.active.NotFinite:
        raise NotFinite from None
    finally:
        _cpu.restore_mode(mode)


def start(centers: Array, anchors: Array, chunk: Chunk, rows: Rows) -> Array:
    """Report the sums of all rows."""
    share = Share(rows, centers, anchors)
    return chunk.report(share)


def move(before: Array, centers: Array, anchors: Array, chunk: Chunk, rows: Rows) -> Array:
    """Report how the sums change as the centres move."""
    share = chunk.share(rows, before, anchors)
    share.move(centers)
    return chunk.report(share)


def reorder(centers: Array, order: Array, anchors: Array, chunk: Chunk, rows: Rows) -> Array:
    """The same, as the clusters are renumbered and tied rows change sides."""
    share = chunk.share(rows, centers, anchors)
    share.reorder(order)
    return chunk.report(share)


def farthest(
    centers: Array, anchors: Array, count: int, chunk: Chunk, rows: Rows
) -> tuple[Array, Array, Array]:
    """The chunk's farthest rows: their squared distances, clusters and values."""
    share = chunk.share(rows, centers, anchors)
    squares, indices = share.outliers(count)
    result = squares, share.labels[indices], rows.take(indices)
    chunk.keep(share)
    return result


def heaviest(centers: Array, anchors: Array, chunk: Chunk, rows: Rows) -> tuple[Array, Array]:
    """The weight and the values of each cluster's heaviest row."""
    share = chunk.share(rows, centers, anchors)
    weights, indices = share.heaviest()
    chunk.keep(share)
    return weights, rows.take(indices)


def inertia(centers: Array, chunk: Chunk, rows: Rows) -> float:
    return rows.inertia(centers)


def sample(draw: Draw, size: int, seed: int, chunk: Chunk, rows: Rows) -> tuple[Any, Array]:
    """About `size` rows, and their weights."""
    return whole(chunk, draw(rows, size, _kernels.active.Luck(seed)) if size < rows.n else rows)


def whole(chunk: Chunk, rows: Rows) -> tuple[Any, Array]:
    return rows.array, np.ones(rows.n) if rows.weights is None else rows.weights


def extremes(chunk: Chunk, rows: Rows) -> Array:
    values = rows._extremes()
    return np.array([values.min(axis=0), values.max(axis=0)], np.float64)


def explanation(chunk: Chunk, rows: Rows) -> ValueError:
    return rows._explain()


def against(
    centers: Array, unit: bool, starts: Array, empty: Array, values: Any, block_id: tuple[int, ...]
) -> Array:
    """A chunk's labels or, where `empty` has two dimensions, its distances."""
    if not values.shape[0]:
        return empty
    centers = centers.copy()  # aligned
    try:
        with local_rows(values, None, 1, unit) as rows:
            return rows.labels(centers) if empty.ndim == 1 else rows.distances(centers)
    except (ValueError, TypeError) as error:
        if np.isnan(first_row := starts[block_id[0]]):
            raise type(error)(f"In chunk {block_id[0]}, {error}") from None
        raise renumbered(error, int(first_row)) from None


def renumbered(error: Exception, first_row: int) -> Exception:
    """A chunk's error, with its row counted from the start of the whole table."""
    return type(error)(re.sub(r"(?<=in row )\d+", lambda m: str(first_row + int(m[0])), str(error)))
