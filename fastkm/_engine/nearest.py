"""One pass over rows on this machine, against centres that stay where they are."""

from functools import partial

import numpy as np

from .. import _kernels
from .._data import Rows
from .._runtime import cost
from .._runtime.types import Array
from .packing import find_pivots, probe


def labels(rows: Rows, centers: Array) -> Array:
    """Each row's nearest centre."""
    packed, out = probe(rows, centers), np.empty(rows.n, np.int32)
    _kernels.active.label(packed, out, find_pivots(rows, centers, packed))
    return out


def inertia(rows: Rows, centers: Array) -> float:
    """The weighted sum of squared distances to the nearest centre."""
    potential = _kernels.active.Potential(rows.kernel)
    potential.absorb(probe(rows, centers))
    return potential.total()


def distances(rows: Rows, centers: Array) -> Array:
    """The distance from each row to each centre."""
    k, kernels = len(centers), _kernels.active
    out = np.empty((rows.n, k), np.result_type(rows.dtype, centers))
    if rows.sparse:
        cycles = cost.scoring(cost.DOUBLE, k, rows.width) + k
        rows.split(partial(kernels.sparse_distances, probe(rows, centers), out), cycles)
    else:
        kernels.PairwiseDistances(rows.kernel, centers, out)
    return out
