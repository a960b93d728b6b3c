"""Sorts rows into groups of neighbours, which can rule out most centres together."""

import math

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime import parallel
from .._runtime.types import Array
from . import nearest
lazy from .._kernels.targets.baseline import ClusterSums, Labels, RowGroups

CLUSTERS_PER_COARSE = 16  # a group that spans clusters should span near ones
GROUPS_PER_CLUSTER = 8  # in a stripe of rows: fewer keeps it in cache, more keeps groups pure
DRIFT_MARGIN = 1.5  # less skips more centres in training, and misses more rows that should move
GAUGED = 9  # clusters, whose median stands for all


def drift_share(rows: Rows, centers: Array, sums: ClusterSums) -> float:
    """How much of a centre's drift its distances are taken to change by: all, for exact labels.

    In d dimensions a step is mostly across the line to a row, and only about 1/√d along it. Rows
    may fill fewer dimensions than columns, which shows in the gaps between centres: in a plane, a
    squared gap is six times a cluster's distortion.
    """
    if not rows.approximate or rows.d <= DRIFT_MARGIN**2:
        return 1
    gauged = np.arange(GAUGED) * len(centers) // GAUGED
    gaps = np.sort(nearest.distances(rows.like(centers), centers[gauged]), axis=0)[:2].max(axis=0)
    with np.errstate(all="ignore"):  # a cluster without spread sorts last
        ratios = gaps.astype(np.float64) ** 2 * sums.weights[gauged] / sums.cluster_errors[gauged]
    flatness = float(np.sort(ratios)[GAUGED // 2]) / 6
    return max(DRIFT_MARGIN / math.sqrt(rows.d), flatness) if flatness < 1 else 1


def form_groups(
    rows: Rows, labels: Labels, centers: Array, coded: bool, copies: int, flat: bool
) -> RowGroups:
    """The smallest groups for which `copies` of the slack fit a quarter of X and 8 bytes a row.

    Where rows are `flat`, filling few dimensions, the gaps between centres give the first slack.
    """
    k, block, itemsize = len(centers), parallel.BLOCK_ROWS, rows.array.itemsize
    full = coded and itemsize == 2  # the codes of float16 take the half of X that a fit may add
    room = 8 + (0 if full else rows.d * itemsize // (4 * copies))
    size = -(-4 * k // (room * block)) * block
    coarse = nearest.labels(rows.like(centers), centers[::CLUSTERS_PER_COARSE])
    groups = _kernels.active.RowGroups(labels, k, size, np.empty(rows.n, np.intp))
    groups.form(
        coarse.argsort(kind="stable"), GROUPS_PER_CLUSTER * size * k, centers if flat else None
    )
    return groups
