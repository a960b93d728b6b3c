"""Sorts rows into teams of neighbours, which can rule out most centres together."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .. import _kernels, _parallel
from .._types import Array
from ._dense import DenseRows

if TYPE_CHECKING:
    from .._kernels._baseline import Labels, Teams

CLUSTERS_PER_DISTRICT = 16  # a team that spans clusters should span near ones
SORT_CYCLES = 8


def form_teams(rows: DenseRows, labels: Labels, centers: Array) -> Teams:
    """Teams as small as their slack has room for: eight bytes a row and a quarter of X."""
    k, block = len(centers), _parallel.BLOCK_ROWS
    room = 8 + (0 if isinstance(rows.array, np.memmap) else rows.d * rows.array.itemsize // 4)
    size = -(-4 * k // (room * block)) * block
    teams = _kernels.active.Teams(labels, k, size, _roster(rows, labels, centers))
    rows.split(partial(teams.inherit, None, np.empty(0, np.intp)), SORT_CYCLES, step=size)
    return teams


def _roster(rows: DenseRows, labels: Labels, centers: Array) -> Array:
    """All rows by cluster, near clusters together: a counting sort over stripes of rows."""
    kernels = _kernels.active
    districts = DenseRows(centers, None, rows.threads).labels(centers[::CLUSTERS_PER_DISTRICT])
    order = districts.argsort(kind="stable")
    tasks = rows.n * SORT_CYCLES // _parallel.SHORTEST_TASK
    stripes = _parallel.ranges(rows.n, min(rows.threads, tasks))
    counts = np.zeros((len(stripes), len(centers)), np.intp)
    arguments = [(own, *stripe) for own, stripe in zip(counts, stripes, strict=True)]
    _parallel.run(partial(kernels.count_labels, labels), arguments, rows.threads)
    sizes = counts[:, order].T
    counts[:, order] = (sizes.cumsum().reshape(sizes.shape) - sizes).T
    roster = np.empty(rows.n, np.intp)
    _parallel.run(partial(kernels.list_by_label, labels, roster), arguments, rows.threads)
    return roster
