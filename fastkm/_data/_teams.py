"""Sorts rows into teams of neighbours, which can rule out most centres together."""

import math
from functools import partial

import numpy as np

from .. import _kernels, _parallel
from .._types import Array
from ._rows import Rows
lazy from .._kernels._baseline import Labels, Tally, Teams

CLUSTERS_PER_DISTRICT = 16  # a team that spans clusters should span near ones
TEAMS_PER_CLUSTER = 8  # in a stripe of rows: fewer keeps it in cache, more keeps teams pure
SORT_CYCLES = 8
FELT = 1.5  # less skips more centres in training, and misses more of the rows that should move
FEWEST_WIDE_COLUMNS = 24  # below this, the worst case is too near the usual one to gain by
GAUGED = 9  # clusters, whose median stands for all


def felt_share(rows: Rows, centers: Array, tally: Tally) -> float:
    """How much of a centre's drift its distances are taken to change by: all, for exact labels.

    In d dimensions a step is mostly across the line to a row, and only about 1/√d along it. Rows
    may fill fewer dimensions than columns, which shows in the gaps between centres: in a plane, a
    squared gap is six times a cluster's distortion.
    """
    if not rows.rough or rows.d < FEWEST_WIDE_COLUMNS:
        return 1
    gauged = np.arange(GAUGED) * len(centers) // GAUGED
    gaps = np.sort(rows.like(centers).distances(centers[gauged]), axis=0)[:2].max(axis=0)
    with np.errstate(all="ignore"):  # a cluster without spread sorts last
        ratios = gaps.astype(np.float64) ** 2 * tally.weights[gauged] / tally.cluster_errors[gauged]
    flatness = float(np.sort(ratios)[GAUGED // 2]) / 6
    return max(FELT / math.sqrt(rows.d), flatness) if flatness < 1 else 1


def form_teams(rows: Rows, labels: Labels, centers: Array, coded: bool, copies: int) -> Teams:
    """The smallest teams for which `copies` of the slack fit a quarter of X and 8 bytes a row."""
    k, block, itemsize = len(centers), _parallel.BLOCK_ROWS, rows.array.itemsize
    full = coded and itemsize == 2  # the codes of float16 take the half of X that a fit may add
    room = 8 + (0 if full else rows.d * itemsize // (4 * copies))
    size = -(-4 * k // (room * block)) * block
    districts = rows.like(centers).labels(centers[::CLUSTERS_PER_DISTRICT])
    order, roster = districts.argsort(kind="stable"), np.empty(rows.n, np.intp)
    stripe = TEAMS_PER_CLUSTER * size * k
    sort = partial(_kernels.active.list_by_label, labels, order, roster, stripe)
    rows.split(sort, SORT_CYCLES, step=stripe)
    teams = _kernels.active.Teams(labels, k, size, roster)
    rows.split(teams.enlist, SORT_CYCLES, step=size)
    return teams
