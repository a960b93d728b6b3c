"""Centres checked and packed for scoring, in the precision that suits them and the rows."""

import math

import numpy as np

from .. import _kernels
from .._data import Rows, Source, validate
from .._runtime import cost
from .._runtime.types import Array
lazy from .._kernels.targets.baseline import PackedCenters, Pivots

# Below these, trying a precision costs more than a poor one does.
FEWEST_PROBED_ROWS = 1024
FEWEST_PROBED_PRODUCTS = 1 << 22  # of rows, columns and centres, which allow half as many rows
PIVOT_GAIN = 1.25  # by the cost model, from which pivots are used


def admit(rows: Source, centers: Array) -> Array:
    """Centres from outside, scaled to length one where they should be and are not."""
    return _kernels.active.scale_centers(centers) if rows.spherical else centers


def check_centers(rows: Source, centers: Array) -> None:
    """Refuse a fit whose centres `predict` would refuse."""
    if not _kernels.active.magnitude(centers) <= validate.LARGEST_VALUE:
        raise rows.explain()


def pack(rows: Rows, centers: Array, precision: int) -> PackedCenters:
    """For one of many passes."""
    codes = rows.codes(precision)
    return _kernels.active.PackedCenters(rows.kernel, centers, precision, codes, rows.approximate)


def probe(rows: Rows, centers: Array, reused: bool = False) -> PackedCenters:
    """In the lowest precision that settles most of a few rows, for one pass or for many."""
    if (precision := _plain_precision(rows, len(centers))) is not None:
        return _kernels.active.PackedCenters(rows.kernel, centers, precision)
    if not rows.approximate:  # or a result could depend on when another thread made the codes
        reused = reused or rows.codes(cost.SINGLE) is not None
    packed = _lowest(rows, centers, reused)
    return pack(rows, centers, cost.BYTES) if reused and packed.precision == cost.BYTES else packed


def _lowest(rows: Rows, centers: Array, reused: bool) -> PackedCenters:
    k, kernels = len(centers), _kernels.active
    lowest = cost.lowest_precision(k, rows.array, reused and not rows.on_disk, rows.approximate)
    packed = kernels.PackedCenters(rows.kernel, centers, lowest, None, rows.approximate)
    while cost.too_coarse(packed.precision, kernels.probe(packed), k, rows.d):
        packed = kernels.PackedCenters(rows.kernel, centers, packed.precision + 1)
    return packed


def find_pivots(rows: Rows, centers: Array, packed: PackedCenters) -> Pivots | None:
    """About √K centres that can rule out most others in a first pass, if that pays."""
    k, d = centers.shape
    count, full = math.isqrt(k), cost.scoring(packed.precision, k, d)
    if packed.precision == cost.BYTES or rows.sparse or rows.incomplete or rows.n < 512 * count:
        return None
    if full < 2 * PIVOT_GAIN * cost.scoring(cost.SINGLE, 2 * count, d):
        return None
    pivots = _kernels.active.Pivots(packed, centers.take(np.arange(count) * k // count, axis=0))
    return pivots if PIVOT_GAIN * pivots.cycles < full else None


def precision_for(rows: Rows, k: int) -> int:
    """The precision that is likely to suit k centres, going by rows in their place."""
    if (precision := _plain_precision(rows, k)) is not None:
        return precision
    return _lowest(rows, rows.take(np.arange(k) * rows.n // k), reused=True).precision


def _plain_precision(rows: Rows, k: int) -> int | None:
    """Where no probe is needed."""
    if rows.sparse:
        return cost.DOUBLE
    heavy = rows.n * rows.d * k >= FEWEST_PROBED_PRODUCTS
    return cost.SINGLE if rows.n * (1 + heavy) < FEWEST_PROBED_ROWS else None
