"""One pass over rows on this machine, against centres that stay where they are."""

from functools import partial

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime import cost
from .._runtime.types import Array
from .packing import probe


def labels(rows: Rows, centers: Array) -> Array:
    """Each row's nearest centre."""
    packed, out = probe(rows, centers), np.empty(rows.n, np.int32)
    cycles = cost.scoring(packed.precision, len(centers), rows.width)
    rows.split(partial(_kernels.active.label, packed, out), cycles)
    return out


def inertia(rows: Rows, centers: Array) -> float:
    """The weighted sum of squared distances to the nearest centre."""
    packed, potential = probe(rows, centers), _kernels.active.Potential(rows.kernel)
    cycles = cost.scoring(packed.precision, len(centers), rows.width) + cost.exact(rows.width)
    rows.split(partial(potential.absorb, packed, True), cycles)
    return potential.total()


def distances(rows: Rows, centers: Array) -> Array:
    """The distance from each row to each centre."""
    k, kernels = len(centers), _kernels.active
    out = np.empty((rows.n, k), np.result_type(rows.dtype, centers))
    cycles = cost.scoring(cost.DOUBLE, k, rows.width) + k
    if rows.sparse:
        rows.split(partial(kernels.sparse_distances, probe(rows, centers), out), cycles)
    else:
        rows.split(kernels.PairwiseDistances(rows.kernel, centers, out).measure, cycles)
    return out
