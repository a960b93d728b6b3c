"""First centres: greedy k-means++, in a few passes."""

import math

import numpy as np

from .. import _kernels
from .._data import Rows
from .._engine.local import LocalAssignment
from .._engine.packing import precision_for
from .._runtime.random import RandomGenerator
from .._runtime.types import Array
lazy from .._kernels.targets.baseline import Seeds

NO_BETTER = 0.9  # share of the distortion around the mean, above which seeds are pulled to it
TRUST = 0.2  # of a pulled seed's distance from the mean that is left
MOST_TRIALS = 1 << 20  # for one centre: they are all in memory at once


def kmeans_plusplus(rows: Rows, k: int, rng: RandomGenerator, trials: int | None = None) -> Array:
    """Indices of k rows. They repeat only where there are fewer distinct rows."""
    seeds = _no_seeds(rows, precision_for(rows, k))
    negligible = rows.resolution * rows.total_weight if rows.spherical else 0
    return seeds.extend(k, trials or 2 + int(math.log(k)), rng, negligible)


def pull_to_mean(assignment: LocalAssignment) -> None:
    """Pull seeds towards the mean, if they fit the rows hardly better than it does.

    Such seeds are mostly noise, as short texts are, and the shortest would take nearly all rows.
    """
    sums, centers = assignment.sums, assignment.centers
    if assignment.rows.spherical or assignment.inertia <= NO_BETTER * sums.variance() * sums.weight:
        return
    mean = np.average(sums.means(centers), axis=0, weights=sums.weights).astype(centers.dtype)
    assignment.move(TRUST * centers + (1 - TRUST) * mean)


def seeds_at(
    rows: Rows, centers: Array, precision: int, coded: bool = True, labels: Array | None = None
) -> Seeds:
    """Each row's squared distance D² to the nearest of `centers`, ready to draw from.

    Unless `coded`, the rows are not left with a copy in bytes. Known `labels` save a search.
    """
    seeds = _no_seeds(rows, precision, coded)
    seeds.add(centers, labels)
    return seeds


def _no_seeds(rows: Rows, precision: int, coded: bool = True) -> Seeds:
    codes = rows.codes(precision) if coded else None
    return _kernels.active.Seeds(rows.kernel, precision, codes)
