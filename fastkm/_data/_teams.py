"""Sorts rows into teams of neighbours, which can rule out most centres together."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .. import _kernels, _parallel
from .._types import Array
from ._rows import Rows

if TYPE_CHECKING:
    from .._kernels._baseline import Labels, Teams

CLUSTERS_PER_DISTRICT = 16  # a team that spans clusters should span near ones
TEAMS_PER_CLUSTER = 8  # in a stripe of rows: fewer keeps it in cache, more keeps teams pure
SORT_CYCLES = 8


def form_teams(rows: Rows, labels: Labels, centers: Array) -> Teams:
    """Teams as small as their slack has room for: eight bytes a row and a quarter of X."""
    k, block = len(centers), _parallel.BLOCK_ROWS
    room = 8 + rows.d * rows.array.itemsize // 4
    size = -(-4 * k // (room * block)) * block
    districts = rows.like(centers).labels(centers[::CLUSTERS_PER_DISTRICT])
    order, roster = districts.argsort(kind="stable"), np.empty(rows.n, np.intp)
    stripe = TEAMS_PER_CLUSTER * size * k
    sort = partial(_kernels.active.list_by_label, labels, order, roster, stripe)
    rows.split(sort, SORT_CYCLES, step=stripe)
    teams = _kernels.active.Teams(labels, k, size, roster)
    rows.split(teams.enlist, SORT_CYCLES, step=size)
    return teams
