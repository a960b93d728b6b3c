"""One pass over rows on this machine, against centres that stay where they are."""

import numpy as np

from .. import _kernels
from .._data import Rows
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


def squares(rows: Rows, centers: Array) -> Array:
    """Each row's squared distance to the nearest centre."""
    potential = _kernels.active.Potential(rows.kernel)
    potential.absorb(probe(rows, centers))
    potential.total()  # refuses what is not finite
    return potential.squares


def distances(rows: Rows, centers: Array) -> Array:
    """The distance from each row to each centre."""
    out = np.empty((rows.n, len(centers)), np.result_type(rows.dtype, centers))
    _kernels.active.PairwiseDistances(rows.kernel, centers).write(out)
    return out
